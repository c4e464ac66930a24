"""Queries such as E[theta | k = 3], with round or square brackets."""

from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.matrices import Listed
from bayes_sym.notation.expressions import Scope, as_event, condition, expression
from bayes_sym.notation.given import Given, from_trees, in_question
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.tokens import tokens

# The head of a query -> its kind, which is the name of the method that answers it.
HEADS = {
    **dict.fromkeys(("p", "f"), "pdf"),
    **dict.fromkeys(("P", "Pr"), "prob"),
    **dict.fromkeys(("E", "LMS", "Mean"), "mean"),
    **dict.fromkeys(("MAP", "Mode"), "mode"),
    "Var": "variance",
    "SD": "std",
    "Median": "median",
    "MLE": "mle",
    "Fisher": "fisher_information",
    "Cov": "covariance",
    "Quantile": "quantile",
    "Interval": "interval",
    "HPD": "hpd",
}
_WITH_LEVEL = ("quantile", "interval", "hpd")


class Query(NamedTuple):
    """`kind` is "distribution" or a value of HEADS. For a density, `args` is the point."""

    kind: str
    target: sp.Basic
    given: Given
    args: tuple[Expr, ...] = ()


def _as_comparison(tree: Tree) -> Tree:
    if tree.kind != "named":
        return tree
    name, value = Tree("name", tree.token), tree.parts[0]
    if (
        value.kind in ("and", "or") and not value.bracketed
    ):  # E(a = 1 or b = 1) was read as a = (1 or b = 1)
        return value._replace(
            parts=(_as_comparison(tree._replace(parts=value.parts[:1])), *value.parts[1:])
        )
    return Tree("compare", tree.token._replace(text="="), (name, value))


def one_or_list(parts: list[Expr]) -> Expr:
    return parts[0] if len(parts) == 1 else Listed(*parts)


def query_of(tree: Tree, scope: Scope, names: frozenset[str]) -> Query | None:
    """The query that a call or an index is, if it is one. `names` are the model's."""
    head, indexed = tree.token.text, tree.kind == "index" and tree.parts[0].kind == "name"
    if head not in HEADS or not (indexed or tree.kind == "call"):
        return None
    items = list(tree.parts[indexed:])
    conditions = items.pop().parts if items and items[-1].kind == "given" else None
    if indexed and conditions is None and head in names and items and items[0].kind == "number":
        return None  # p[1], a component of the model's own p
    if not items:
        raise tree.error(f"{head} needs something to ask about, as in {head}[theta | k].")
    kind, given = HEADS[head], from_trees(conditions or (), scope)
    items = [_as_comparison(item) for item in items]
    if kind == "prob":
        scope, items = in_question(tree, scope), [as_event(item, scope) for item in items]
    if kind == "prob" and all(item.kind in ("compare", "and", "or", "not") for item in items):
        return Query(kind, condition(Tree("and", tree.token, tuple(items)), scope), given)
    if kind in ("pdf", "prob"):
        pairs = [
            item.parts if item.kind == "compare" and "=" in item.token.text[0] else (item, item)
            for item in items
        ]
        target, at = (
            one_or_list([expression(pair[side], scope) for pair in pairs]) for side in (0, 1)
        )
        return Query("pdf", target, given, (at,))
    values = [expression(item, replace(scope, index=None)) for item in items]
    if kind in _WITH_LEVEL:
        if len(values) > 2 or (kind == "quantile" and len(values) < 2):
            raise tree.error(f"write {head}[target, probability | given].")
        return Query(kind, values[0], given, tuple(values[1:]))
    return Query(kind, one_or_list(values), given)


def read_query(text: str, scope: Scope, names: frozenset[str]) -> Query:
    parser = Parser(tokens(text))
    trees = parser.listed()
    conditions = parser.listed() if parser.accept("|") else None
    parser.finish()
    if conditions is None and len(trees) == 1 and (query := query_of(trees[0], scope, names)):
        return query
    for tree in trees:
        if tree.kind in ("call", "index") and tree.parts and tree.parts[-1].kind == "given":
            hint = f"one of {', '.join(HEADS)}"
            raise tree.error(f"{tree.token.text} is not a query. Use {hint}.")
    target = one_or_list([expression(tree, scope) for tree in trees])
    return Query("distribution", target, from_trees(conditions or (), scope))
