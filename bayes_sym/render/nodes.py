"""Expression nodes that exist to be read: SymPy would reorder or evaluate what they hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Region, boolean
from bayes_sym.algebra.powers import raised
from bayes_sym.numeric.substitution import conditional, put, rebuilt


class Shown(Expr):
    """Printed as it stands. `meaning` turns it into an ordinary expression."""

    is_commutative = True
    is_number = False

    @staticmethod
    def combine(*args: Any) -> Expr:
        raise NotImplementedError


class Times(Shown):
    """A product in this order, with a dot between its groups of factors."""

    combine = staticmethod(lambda *args: _ordinary(sp.Mul, sp.MatMul, args))


class Plus(Shown):
    """A sum in this order."""

    combine = staticmethod(lambda *args: _ordinary(sp.Add, sp.MatAdd, args))


class Over(Shown):
    """Over(top, bottom), with nothing cancelled."""

    combine = staticmethod(lambda top, bottom: top / bottom)


class Raised(Shown):
    """Raised(base, exponent), which merges with no other factor."""

    combine = staticmethod(raised)


class Grouped(Shown):
    """Its argument in brackets."""

    combine = staticmethod(lambda inner: inner)


class Substituted(Shown):
    """Substituted(formula, pairs): the formula's layout, with numbers where its symbols were."""

    combine = staticmethod(lambda formula, pairs: put(formula, dict(map(tuple, pairs))))


def _ordinary(scalar: type, matrix: type, args: tuple[Any, ...]) -> Expr:
    return (matrix if any(arg.is_Matrix for arg in args) else scalar)(*args)


def times(*factors: Expr) -> Expr:
    kept = [factor for factor in factors if factor != 1]
    return Times(*kept) if len(kept) > 1 else kept[0] if kept else S.One


def plus(*terms: Expr) -> Expr:
    kept = [term for term in terms if term != 0]
    return Plus(*kept) if len(kept) > 1 else kept[0] if kept else S.Zero


def substituted(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    return Substituted(formula, sp.Tuple(*(sp.Tuple(*pair) for pair in values.items())))


def indicator(region: Region) -> Expr:
    """1 on the region and 0 off it."""
    return conditional([(S.One, boolean(region)), (S.Zero, sp.true)])


class Quantity(sp.AtomicExpr):
    """A name such as f(theta | k) or E[theta | k], which no formula can look inside.

    `kind` is density, mass, prob, mean, variance, std, covariance, median, mode, lms, mle,
    fisher_information, quantile, interval, hpd, likelihood, norm or argmin; or shown, for what
    is printed but cannot be checked, such as one in data that only the model holds. `given` has
    symbols, equations and events. `at` is the point of a density or the level of a quantile.
    `value`, if it is known, is the formula that the name stands for.
    """

    __slots__ = ("at", "given", "kind", "targets", "value")
    is_commutative = True
    is_number = False

    def __new__(
        cls,
        kind: str,
        targets: Any,
        given: Any = (),
        at: Expr | None = None,
        value: Expr | None = None,
    ) -> Any:
        node = sp.AtomicExpr.__new__(cls)
        node.targets = tuple(targets) if isinstance(targets, tuple | list) else (targets,)
        node.kind, node.given, node.at, node.value = kind, tuple(given), at, value
        return node

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.kind, self.targets, self.given, self.at, self.value

    def _hashable_content(self) -> tuple[object, ...]:
        known = (S.NaN if part is None else part for part in (self.at, self.value))
        return self.kind, sp.Tuple(*self.targets), sp.Tuple(*self.given), *known

    def _sympystr(self, printer: Any) -> str:
        return f"{self.kind}{self.targets}"


@dataclass(frozen=True)
class Distributed:
    """The statement `targets | given ~ law`."""

    targets: tuple[Expr, ...]
    given: tuple[sp.Basic, ...]
    law: Any


@dataclass(frozen=True)
class Random:
    """A formula or an event about the random variables themselves, not about their values."""

    expr: sp.Basic


@dataclass(frozen=True)
class Rounded:
    """A number, or a list or matrix of them, to the style's digits."""

    value: Any


@dataclass(frozen=True)
class Valued:
    """A table's entry: exact if that is short, else rounded. `both` adds a fraction's digits."""

    value: Any
    both: bool = False


class Dots(sp.Symbol):
    """What stands for the terms or factors that are left out."""


def meaning(expr: sp.Basic) -> sp.Basic:
    """`expr` as an ordinary expression. A Quantity whose value is not known stays."""
    if isinstance(expr, Quantity):
        return expr if expr.value is None else meaning(expr.value)
    if not expr.args or not expr.has(Shown, Quantity, sp.Derivative):
        return expr
    args = [meaning(arg) for arg in expr.args]
    if isinstance(expr, sp.Derivative):
        return expr if args[0].has(Quantity) else args[0].diff(*expr.variables)
    return expr.combine(*args) if isinstance(expr, Shown) else rebuilt(expr, args)
