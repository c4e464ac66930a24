"""The oracles read a formula as Python, so one text serves the model and the brute force."""

import ast
import math
from fractions import Fraction
from functools import cache, reduce

import numpy as np


class Plate(tuple):
    """A tuple that is counted from 1."""

    def __getitem__(self, k):
        return tuple.__getitem__(self, int(k) - 1)


class _Exact(ast.NodeTransformer):
    def visit_Constant(self, node):
        text = ast.Constant(str(node.value))
        return ast.Call(ast.Name("Fraction", ast.Load()), [text], [])


class _Elementwise(ast.NodeTransformer):
    def _call(self, name, node, *parts):
        return ast.Call(ast.Name(name, ast.Load()), [self.visit(part) for part in parts], [])

    def visit_IfExp(self, node):
        return self._call("where", node, node.test, node.body, node.orelse)

    def visit_BoolOp(self, node):
        return self._call(type(node.op).__name__, node, *node.values)


def _items(args):
    return args[0] if len(args) == 1 else args


_FRACTIONS = {
    "Fraction": Fraction,
    "floor": lambda x: Fraction(math.floor(x)),
    "mean": lambda y: Fraction(sum(y), len(y)),
    "prod": math.prod,
}
_ARRAYS = {
    "where": np.where,
    "And": np.logical_and,
    "Or": np.logical_or,
    "min": lambda *args: reduce(np.minimum, _items(args)),
    "max": lambda *args: reduce(np.maximum, _items(args)),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "oo": np.inf,
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "floor")},
}


@cache
def _code(text, reader):
    tree = reader().visit(ast.parse(text.replace("^", "**"), mode="eval"))
    return compile(ast.fix_missing_locations(tree), text, "eval")


def in_fractions(text, values):
    """The value of a formula or an event, exactly."""
    return eval(_code(text, _Exact), dict(_FRACTIONS), values)


def on_arrays(text, values):
    """The same for arrays of floats."""
    with np.errstate(all="ignore"):
        return eval(_code(text, _Elementwise), dict(_ARRAYS), values)
