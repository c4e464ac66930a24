"""What follows `~`, from its syntax tree or from Python arguments."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.matrices import Listed
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import (
    Categorical,
    Choice,
    Mixture,
    Objective,
    PointMass,
    Spec,
    Truncated,
    Written,
)
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.notation.expressions import Scope, condition, expression
from bayes_sym.notation.grammar import Tree


def _categorical(p: Any) -> Spec:
    if not isinstance(p, list):
        return Categorical((), p)
    values = tuple(value for value, _ in p)
    if len(set(values)) < len(values) or not values:
        raise ModelError("Categorical needs at least one value, and each value once.")
    return Categorical(values, Listed(*(probability for _, probability in p)))


def _objective(name: str) -> Callable[..., Spec]:
    def build(low: Expr | None = None, high: Expr | None = None) -> Spec:
        ends = (-sp.oo if low is None else low, sp.oo if high is None else high)
        return Objective(name, () if low is None and high is None else ends)

    return build


def _written(discrete: bool) -> Callable[..., Spec]:
    return lambda expr, low, high, normalize=True: Written(
        expr, low, high, discrete, bool(normalize)
    )


# name -> (builder, how to call it)
COMPOUNDS: dict[str, tuple[Callable[..., Spec], str]] = {
    "Categorical": (_categorical, "{value: probability}"),
    "PointMass": (lambda value: PointMass(value), "value"),
    "Mixture": (lambda weights, dists: Mixture(weights, tuple(dists)), "[w1, w2], [dist1, dist2]"),
    "Truncated": (
        lambda dist, low=-sp.oo, high=sp.oo: Truncated(dist, low, high),
        "dist, low, high",
    ),
    "Density": (_written(False), "expr, low, high"),
    "Mass": (_written(True), "expr, low, high"),
    "Flat": (_objective("Flat"), "low, high"),
    "Jeffreys": (_objective("Jeffreys"), ""),
}
_DISTRIBUTION_ARGUMENTS = {
    ("Mixture", 1),
    ("Mixture", "dists"),
    ("Truncated", 0),
    ("Truncated", "dist"),
}


def takes_distribution(name: str, place: int | str) -> bool:
    return (name, place) in _DISTRIBUTION_ARGUMENTS


def full_name(name: str) -> str:
    """The family that a name means, in any letter case and in its short forms."""
    if name in FAMILIES:
        return name
    names = {known: known for known in (*FAMILIES, *VECTOR_FAMILIES, *COMPOUNDS)}
    names |= {a: name for name, f in FAMILIES.items() for a in f.aliases}
    names |= {a: name for name, f in VECTOR_FAMILIES.items() for a in f.aliases}
    found = names.get(name) or {k.lower(): v for k, v in names.items()}.get(
        name.lower().replace("_", "")
    )
    if found is None:
        raise ModelError(
            f"{name} is not a family of distributions.{near_match(name, set(names.values()))}"
        )
    return found


def build(name: str, /, *positional: Any, **named: Any) -> Spec:
    """A spec from its arguments: expressions, specs, and a table as a list of pairs."""
    if name in COMPOUNDS:
        builder, usage = COMPOUNDS[name]
        try:
            return builder(*positional, **named)
        except TypeError:
            raise ModelError(f"these arguments do not fit {name}({usage}).") from None
    if name in VECTOR_FAMILIES:
        return VECTOR_FAMILIES[name].law(*positional, **named)
    if any(isinstance(value, Listed) for value in (*positional, *named.values())):
        raise ModelError(f"{name} takes numbers, not lists. For many values, write a plate.")
    return FAMILIES[name].law(*positional, **named)


def _argument(
    name: str, place: int | str, tree: Tree, scope: Scope, bound: Mapping[str, Spec]
) -> Any:
    if takes_distribution(name, place):
        return (
            [spec(part, scope, bound) for part in tree.parts]
            if name == "Mixture"
            else spec(tree, scope, bound)
        )
    if name == "Categorical" and tree.kind == "dict":
        return [tuple(expression(side, scope) for side in pair.parts) for pair in tree.parts]
    if place in ("normalize", 3) and name in ("Density", "Mass"):
        if tree.token.text.lower() not in ("true", "false"):
            raise tree.error("normalize must be True or False.")
        return tree.token.text.lower() == "true"
    return expression(tree, scope)


def spec(tree: Tree, scope: Scope, bound: Mapping[str, Spec]) -> Spec:
    """`bound` has the distributions that were passed in by name."""
    if tree.kind == "if":
        first, when, second = tree.parts
        return Choice(condition(when, scope), spec(first, scope, bound), spec(second, scope, bound))
    if tree.kind == "name" and tree.token.text in bound:
        return bound[tree.token.text]
    if tree.kind == "index" and tree.parts[0].kind == "name":  # Uniform[0, 1]
        tree = Tree("call", tree.token, tree.parts[1:])
    if tree.kind not in ("call", "name"):
        raise tree.error(
            "expected a distribution, such as Beta(a, b). For a formula, write = instead of ~."
        )
    try:
        name = full_name(tree.token.text)
        keys = [part.token.text for part in tree.parts if part.kind == "named"]
        if len(set(keys)) < len(keys):
            raise ModelError(f"{name} is given the same argument twice. Keep one.")
        plain = [part for part in tree.parts if part.kind != "named"]
        if plain != list(tree.parts[: len(plain)]):
            raise ModelError(f"in {name}(...), put the named arguments last.")
        positional = [_argument(name, k, part, scope, bound) for k, part in enumerate(plain)]
        named = {
            p.token.text: _argument(name, p.token.text, p.parts[0], scope, bound)
            for p in tree.parts[len(plain) :]
        }
        return build(name, *positional, **named)
    except ModelError as error:
        raise error if error.line else tree.error(str(error)) from None
