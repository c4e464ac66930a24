"""A model from SymPy symbols and Distribution objects, in place of text."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import data
from bayes_sym.algebra.atoms import Element, Index
from bayes_sym.errors import ModelError
from bayes_sym.families.compound import Spec, transformed
from bayes_sym.notation.given import key_name
from bayes_sym.notation.program import OWN, Declaration, Plate, Program, as_written, assembled
from bayes_sym.numeric.substitution import compare, put

_ASSUMPTIONS = {"positive": ">", "nonnegative": ">=", "negative": "<", "nonpositive": "<="}


class IID(NamedTuple):
    """A plate: n independent draws from one distribution."""

    dist: Any
    n: Any


def from_python(value: Any, name: str) -> Expr:
    """A number, label, SymPy expression or nested list as an expression."""
    return data.listed(data.read(value, name))


def own_symbols(value: Any) -> dict[Expr, Expr]:
    """The user's symbols that carry assumptions, by their plain namesakes."""
    if isinstance(value, sp.Basic | sp.MatrixBase):
        return {
            sp.Symbol(s.name): s
            for s in value.free_symbols
            if type(s) is sp.Symbol and s != sp.Symbol(s.name)
        }
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return {plain: own for part in value for plain, own in own_symbols(part).items()}
    return dict(getattr(getattr(value, "source", None), "outward", {}))


def as_spec(value: Any, name: str) -> Spec:
    if not hasattr(value, "as_spec"):
        raise ModelError(
            f"{name} must be a distribution, such as bs.Beta(2, 3), not {type(value).__name__}."
        )
    spec: Spec = value.as_spec()
    if value.source.declared is not None:
        spec = transformed(spec, partial(put, values={value.source.target: OWN}))
    return spec


def assumed(outward: Mapping[Expr, Expr], declared: Any) -> list[sp.Basic]:
    """What the user's constants say of themselves, as in Symbol("a", positive=True)."""
    return [
        compare(op, plain, sp.S.Zero)
        for plain, own in outward.items()
        for word, op in _ASSUMPTIONS.items()
        if plain.name not in declared and own.assumptions0.get(word)
    ]


def program_of(model: Mapping[Any, Any]) -> Program:
    declarations = []
    for key, value in model.items():
        name = key_name(key)
        if isinstance(value, IID):
            plate = Plate(Index("i"), data.exact(value.n, f"the length of {name}"))
            element = partial(put, values={sp.Symbol(name): Element(name)})
            rule = transformed(as_spec(value.dist, name), element)
            declarations.append(Declaration(name, rule, plate))
        else:
            declarations.append(
                Declaration(
                    name, data.plain(value) if isinstance(value, Expr) else as_spec(value, name)
                )
            )
    facts = assumed(own_symbols(model), {d.name for d in declarations})
    return assembled(as_written(declarations), facts)
