"""Rational functions kept in factored form, so that they cancel without being multiplied out.

SymPy's `cancel` and `factor` take milliseconds and expand everything. Here a sum is expanded
only past its common factors, and is divided by the factors already met.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from math import prod
from typing import Any, TypeAlias

import sympy as sp
from sympy import Expr
from sympy.polys.rings import PolyRing

from bayes_sym.algebra.atoms import mentions, size
from bayes_sym.numeric.build import power, times
from bayes_sym.numeric.precision import check_time

Polynomial: TypeAlias = Any
Factored: TypeAlias = tuple[Any, dict[Polynomial, int]]  # a coefficient, and exponents of factors

_MAX_TERMS = 600
_MAX_POWER = 12
_MAX_GENERATORS = 48


class TooLong(Exception):
    """Multiplying out would pass the limit on terms."""


@cache
def _ring(n: int) -> Any:
    return PolyRing([f"g{k}" for k in range(n)], sp.QQ)


def ring_for(count: int) -> Any:
    """A polynomial ring with at least `count` generators. Making one is slow, so few are made."""
    return _ring(1 if count <= 1 else 12 if count <= 12 else -(-count // 48) * 48)


def _is_small_power(expr: Expr) -> bool:
    return bool(
        expr.is_Pow
        and expr.exp.is_Integer
        and (abs(expr.exp) <= _MAX_POWER or not expr.base.is_Add)
    )


def generators(expr: Expr) -> Iterator[Expr]:
    """The subexpressions that `expr` is a rational function of."""
    if expr.is_Add or expr.is_Mul:
        for arg in expr.args:
            yield from generators(arg)
    elif _is_small_power(expr):
        yield from generators(expr.base)
    elif not expr.is_Rational:
        yield expr


def _irreducible(poly: Polynomial) -> tuple[Any, list[tuple[Polynomial, int]]]:
    """SymPy's factorisation, in only the generators used. Long coefficients would stall it."""
    used = [k for k, degree in enumerate(poly.degrees()) if degree]
    if len(used) > 8 or any(abs(c.numerator * c.denominator) > 10**40 for c in poly.values()):
        return sp.QQ.one, [(poly, 1)]
    small = _ring(len(used)).from_dict({tuple(m[k] for k in used): c for m, c in poly.items()})
    coefficient, pieces = small.factor_list()

    def widened(monomial: tuple[int, ...]) -> tuple[int, ...]:
        degrees = dict(zip(used, monomial, strict=True))
        return tuple(degrees.get(k, 0) for k in range(poly.ring.ngens))

    return coefficient, [
        (poly.ring.from_dict({widened(m): c for m, c in p.items()}), n) for p, n in pieces
    ]


def _may_divide(known: Polynomial, poly: Polynomial) -> bool:
    """A division that fails can run for minutes, so it is first tried on whole numbers."""
    if not all(map(int.__le__, known.degrees(), poly.degrees())):
        return False
    values = [
        sum(
            int(c) * prod((1009 + 106 * k * k) ** n for k, n in enumerate(powers) if n)
            for powers, c in whole.items()
        )
        for whole in (known, poly.clear_denoms()[1])
    ]
    return not values[0] or values[1] % values[0] == 0


class Factoriser:
    """Factors one expression, remembering the shortest spelling of each factor that it meets."""

    def __init__(self, expr: Expr, thorough: bool = False) -> None:
        self.symbols = list(dict.fromkeys(generators(expr)))
        if len(self.symbols) > _MAX_GENERATORS:
            raise TooLong
        self.ring = ring_for(len(self.symbols))
        self.gens = dict(zip(self.symbols, self.ring.gens, strict=False))
        self.thorough = thorough
        # For each factor: a spelling, and the multiple of the factor that it is.
        self.spellings: dict[Polynomial, tuple[Expr, Any]] = {
            g: (s, 1) for s, g in self.gens.items()
        }
        self.sums: list[Polynomial] = []
        self.done: dict[Expr, Factored] = {}

    def factored(self, expr: Expr) -> Factored:
        if expr.is_Rational:
            return sp.QQ(expr.p, expr.q), {}
        if expr in self.gens:
            return sp.QQ.one, {self.gens[expr]: 1}
        if expr not in self.done:
            self.done[expr] = self._sum(expr) if expr.is_Add else self._product(expr)
        return self.done[expr]

    def _product(self, expr: Expr) -> Factored:
        parts = [(expr.base, int(expr.exp))] if expr.is_Pow else [(arg, 1) for arg in expr.args]
        coefficient = sp.QQ.one
        factors: dict[Expr, int] = {}
        for part, n in parts:
            c, own = self.factored(part)
            if not c and n < 0:
                raise TooLong
            coefficient *= c**n
            for factor, m in own.items():
                factors[factor] = factors.get(factor, 0) + m * n
        return coefficient, {f: n for f, n in factors.items() if n}

    def _sum(self, expr: Expr) -> Factored:
        parts = [part for part in map(self.factored, expr.args) if part[0]]
        every = dict.fromkeys(factor for _, own in parts for factor in own)
        common = {f: n for f in every if (n := min(own.get(f, 0) for _, own in parts))}
        rests = [
            (c, {f: n for f in every if (n := own.get(f, 0) - common.get(f, 0))})
            for c, own in parts
        ]
        total = self.ring.zero
        for c, own in rests:
            total += self._expanded(c, own)
        if not total:
            return sp.QQ.zero, {}
        coefficient, factors = self._split(total)
        if len(factors) == 1 and set(factors.values()) == {1}:
            (factor,) = factors
            scale = sp.ilcm(1, *(int(c.denominator) for c, _ in rests))
            if len(factor) > 1 and (common or scale != 1):
                spelled = sp.Add(*(self.spelled((c * scale, own)) for c, own in rests))
                self._offer(factor, spelled, coefficient * scale)
            elif len(factor) > 1:
                self._offer(factor, expr, coefficient)
        for factor, n in factors.items():
            common[factor] = common.get(factor, 0) + n
        return coefficient, {f: n for f, n in common.items() if n}

    def _expanded(self, coefficient: Any, factors: dict[Polynomial, int]) -> Polynomial:
        total = self.ring.ground_new(coefficient)
        for factor, n in factors.items():
            if len(factor) > 1 and (
                n > 2 * _MAX_POWER or len(factor) ** min(n, 3) * len(total) > 8 * _MAX_TERMS
            ):
                raise TooLong
            total *= factor**n
        if len(total) > _MAX_TERMS:
            raise TooLong
        return total

    def _split(self, poly: Polynomial) -> Factored:
        factors: dict[Polynomial, int] = {}
        lowest = tuple(map(min, zip(*poly, strict=True)))
        if any(lowest):
            factors = {g: n for g, n in zip(self.ring.gens, lowest, strict=True) if n}
            poly = poly.quo_term((lowest, sp.QQ.one))
        degree = max(map(sum, poly))
        # A sparse polynomial of high degree, such as r^3000 - 1, only has long quotients.
        for known in self.sums if 1 < degree <= _MAX_POWER * len(poly) else ():
            while len(poly) > 1 and _may_divide(known, poly):
                check_time()
                quotient, remainder = poly.div(known)
                if remainder:
                    break
                poly, factors[known] = quotient, factors.get(known, 0) + 1
        pieces = [(poly, 1)]
        coefficient = sp.QQ.one
        if self.thorough and 1 < len(poly) <= 40 and 1 < max(map(sum, poly)) <= 12:
            coefficient, pieces = _irreducible(poly)
        for piece, n in pieces:
            content, piece = piece.primitive()
            if piece.LC < 0:
                content, piece = -content, -piece
            coefficient *= content**n
            if not piece.is_ground:
                factors[piece] = factors.get(piece, 0) + n
                if len(piece) > 1 and piece not in self.sums:
                    self.sums.append(piece)
        return coefficient, factors

    def _written_out(self, poly: Polynomial) -> Expr:
        return sp.Add(
            *(
                sp.Mul(
                    sp.QQ.to_sympy(c),
                    *(s**n for s, n in zip(self.symbols, powers, strict=False) if n),
                )
                for powers, c in poly.items()
            )
        )

    def _offer(self, factor: Polynomial, spelling: Expr, multiple: Any) -> None:
        cost = size(spelling)
        written_out = (
            len(factor)
            - 1
            + sum(
                sum(min(n, 2) for n in powers) - (abs(c) == 1)
                for powers, c in factor.items()
                if any(powers)
            )
            + sum(
                size(s) * sum(bool(p[k]) for p in factor)
                for k, s in enumerate(self.symbols)
                if s.args
            )
        )
        if cost <= written_out and (
            factor not in self.spellings or cost < size(self.spellings[factor][0])
        ):
            self.spellings[factor] = (spelling, multiple)

    def pairs(self, factored: Factored) -> tuple[Expr, tuple[tuple[Expr, int], ...]]:
        """The coefficient and the factors, as expressions."""
        coefficient, found = factored[0], []
        for factor, n in factored[1].items():
            if factor not in self.spellings:
                sign = -1 if sum(1 if c > 0 else -1 for c in factor.values()) < 0 else 1
                self.spellings[factor] = (self._written_out(factor * sign), sign)
            spelling, multiple = self.spellings[factor]
            coefficient /= sp.QQ.convert(multiple) ** n
            found.append((spelling, n))
        return sp.QQ.to_sympy(coefficient), tuple(found)

    def spelled(self, factored: Factored) -> Expr:
        coefficient, found = self.pairs(factored)
        return times(coefficient, *(power(base, sp.Integer(n)) for base, n in found))


@lru_cache(maxsize=4096)
def factor_list(expr: Expr, thorough: bool = False) -> tuple[Expr, tuple[tuple[Expr, int], ...]]:
    """A rational coefficient and (factor, whole exponent) pairs whose product is `expr`.

    Unless `thorough`, a sum is split only into factors that occur elsewhere in `expr`.
    """
    try:
        factoriser = Factoriser(expr, thorough)
        return factoriser.pairs(factoriser.factored(expr))
    except TooLong:
        return sp.S.One, ((expr, 1),)


def is_zero(expr: Expr) -> bool:
    """Is `expr` identically zero as a rational function?"""
    return bool(expr == 0 or (expr.args and factor_list(expr)[0] == 0))


def coefficients(expr: Expr, x: Expr, limit: int = 1) -> list[Expr] | None:
    """[c0, c1, ...] if `expr` is a polynomial in x of degree at most `limit`."""
    if expr == x:
        return [sp.S.Zero, sp.S.One]
    if not mentions(expr, (x,)):
        return [expr]
    if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= limit:
        args = [expr.base] * int(expr.exp)
    elif expr.is_Add or expr.is_Mul:
        args = expr.args
    else:
        return None
    parts = []
    for arg in args:
        part = coefficients(arg, x, limit)
        if part is None:
            return None
        parts.append(part)
    if expr.is_Add:
        return [sp.Add(*(p[k] for p in parts if k < len(p))) for k in range(max(map(len, parts)))]
    total = parts[0]
    for part in parts[1:]:
        if len(total) + len(part) - 2 > limit:
            return None
        total = [
            sp.Add(
                *(a * part[k - j] for j, a in enumerate(total) if a != 0 and 0 <= k - j < len(part))
            )
            for k in range(len(total) + len(part) - 1)
        ]
    return total
