"""What may follow `~` besides a scalar family: tables, mixtures, truncations, written densities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.terms import Terms
from bayes_sym.families.record import Law


@dataclass(frozen=True)
class Categorical:
    """Values with their probabilities. With no values, `probabilities` is a vector for 1..K."""

    values: tuple[Expr, ...]
    probabilities: Expr


@dataclass(frozen=True)
class PointMass:
    value: Expr


@dataclass(frozen=True)
class Mixture:
    weights: Expr
    parts: tuple["Spec", ...]


@dataclass(frozen=True)
class Truncated:
    inner: "Spec"
    low: Expr
    high: Expr


@dataclass(frozen=True)
class Written:
    """Density(...) or Mass(...), in the name of the variable that it is declared for."""

    expr: Expr
    low: Expr
    high: Expr
    discrete: bool = False
    normalize: bool = True


@dataclass(frozen=True)
class Objective:
    """Flat() or Jeffreys(). With no range, it has the one that its children allow."""

    name: str
    ends: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Choice:
    """`first if condition else second`."""

    condition: sp.Basic
    first: "Spec"
    second: "Spec"


@dataclass(frozen=True)
class VectorLaw:
    """A vector or matrix family with its arguments, as the user named them."""

    name: str
    written: tuple[tuple[str, Expr], ...]
    is_derived: bool = False  # an answer that serves as a prior, which no user wrote


@dataclass(frozen=True)
class Derived:
    """Yesterday's posterior as today's prior: a normalised density in the symbol x."""

    x: Expr
    terms: Terms
    discrete: bool
    conditions: Region


Spec: TypeAlias = (
    Law
    | Categorical
    | PointMass
    | Mixture
    | Truncated
    | Written
    | Objective
    | Choice
    | VectorLaw
    | Derived
)


def expressions(item: Any) -> Iterator[sp.Basic]:
    """Every expression in a spec."""
    if isinstance(item, sp.Basic):
        yield item
    elif isinstance(item, Law):
        yield from (value for _, value in item.spelling)
    elif isinstance(item, Derived):
        yield from {s for term in item.terms for s in term.symbols} - {item.x}
    elif isinstance(item, tuple | Spec):
        parts = item if isinstance(item, tuple) else (getattr(item, f.name) for f in fields(item))
        yield from (expr for part in parts for expr in expressions(part))


def transformed(item: Any, change: Callable[[Any], Any]) -> Any:
    """A spec with `change` applied to every expression in it."""
    if isinstance(item, sp.Basic):
        return change(item)
    if isinstance(item, Law):
        written = transformed(item.spelling, change)
        if all(new[1] is old[1] for new, old in zip(written, item.spelling, strict=True)):
            return item
        law = item.family.law(**dict(written))
        return law if item.written else Law(law.family, law.args)
    if isinstance(item, Derived):
        values = {s: new for s in expressions(item) if (new := change(s)) != s}
        terms = tuple(new for term in item.terms if (new := term.put(values)))
        return replace(item, terms=terms, conditions=tuple(c.put(values) for c in item.conditions))
    if isinstance(item, tuple):
        return tuple(transformed(part, change) for part in item)
    if isinstance(item, Spec):
        return replace(
            item, **{f.name: transformed(getattr(item, f.name), change) for f in fields(item)}
        )
    return item
