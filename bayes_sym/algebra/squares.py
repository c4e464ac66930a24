"""Completing the square, with every remainder kept as a square of a difference.

Raw coefficients would cancel for data near 1e9, and would hide the signs that later steps need.
"""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import scaled
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.tidy import tidy, tidy_powers


class Square(NamedTuple):
    """weight * (x - centre)^2 + the sum of `rest`."""

    weight: Expr
    centre: Expr
    rest: tuple[Expr, ...]


def summands(expr: Expr, variables: object, weight: Expr = S.One) -> Iterator[tuple[Expr, Expr]]:
    """`expr` as (constant, function of the variables) pairs, distributing only constants."""
    for part in sp.Add.make_args(expr):
        inside = [factor for factor in sp.Mul.make_args(part) if mentions(factor, variables)]
        outside = sp.Mul(weight, *(f for f in sp.Mul.make_args(part) if f not in inside))
        if len(inside) == 1 and inside[0].is_Add:
            yield from summands(inside[0], variables, outside)
        else:
            yield outside, sp.Mul(*inside)


def linear_form(expr: Expr, facts: Facts) -> Expr:
    """A linear function of the unknowns with each of them once, so that it does not nest."""
    groups: dict[Expr, list[Expr]] = {}
    for constant, function in summands(expr, facts.unknowns):
        groups.setdefault(function, []).append(constant)
    return sp.Add(*(scaled(tidy(sp.Add(*c), facts), f) for f, c in groups.items()))


def completed(parts: list[tuple[Expr, Expr]], x: Expr, facts: Facts) -> Square | None:
    """The sum of constant * function as a Square, if it is quadratic in x."""
    squares: list[tuple[Expr, Expr, Expr]] = []  # w (a x - r)^2
    slope, rest = [], []
    for weight, function in parts:
        line = coefficients(function.base, x) if function.is_Pow and function.exp == 2 else None
        if line:
            squares.append((weight, line[1], -line[0]))
            continue
        polynomial = coefficients(function, x, 2)
        if polynomial is None:
            return None
        c0, c1, c2 = (*polynomial, S.Zero, S.Zero)[:3]
        rest.append(weight * c0)
        slope.append(weight * c1)
        squares += [(weight * c2, S.One, S.Zero)] if c2 != 0 else []
    total = tidy(sp.Add(*(w * a**2 for w, a, _ in squares)), facts)
    if total == 0:
        return None
    centre = tidy_powers(
        [(sp.Add(*(w * a * r for w, a, r in squares)), S.One), (total, -S.One)], facts
    )
    squares.sort(key=lambda s: (mentions(s[2], facts.unknowns), not s[1].is_number))
    alike = len({w.as_coeff_Mul()[0].is_negative for w, _, _ in squares}) == 1
    if len(squares) <= 2 or (len(squares) <= 4 and alike and squares[0][1].is_number):
        # Merge two at a time: each merger leaves the square of their disagreement.
        w, a, r = squares[0]
        for k, (v, b, s) in enumerate(squares[1:], 2):
            both = total if k == len(squares) else tidy(w * a**2 + v * b**2, facts)
            rest.append(
                _squared(tidy_powers([(w * v, S.One), (both, -S.One)], facts), a * s - b * r, facts)
            )
            if k < len(squares):
                w, a, r = both, S.One, tidy((w * a * r + v * b * s) / both, facts)
    else:
        rest += [_squared(w, a * centre - r, facts) for w, a, r in squares]
    if (b := sp.Add(*slope)) != 0:
        rest += [tidy(b * centre, facts), tidy(-(b**2) / (4 * total), facts)]
        centre = tidy(centre - b / (2 * total), facts)
    return Square(total, centre, tuple(part for part in rest if part != 0))


def _squared(weight: Expr, difference: Expr, facts: Facts) -> Expr:
    difference = linear_form(difference, facts)
    return weight * (-difference if difference.could_extract_minus_sign() else difference) ** 2
