"""Sums and products over a plate, reduced to statistics of the data alone where they can be."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import (
    Largest,
    Mean,
    Product,
    Smallest,
    Statistic,
    Total,
    mentions,
    varies,
)
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers, collected, product
from bayes_sym.numeric.inexact import Inexact
from bayes_sym.numeric.substitution import rebuilt

Value = Callable[[Expr], Expr]


def _separated(expr: Expr, facts: Facts, weight: Expr = S.One) -> Iterator[tuple[Expr, Expr]]:
    """`expr` as (constant along the plate, elementwise) pairs. A square of a sum stays whole."""
    for part in sp.Add.make_args(expr):
        inside: list[Expr] = []
        outside = [weight]
        for base, exponent in collected([(part, S.One)], facts):
            if base is S.Exp1 or (varies(exponent) and not varies(base)):
                for piece in sp.Add.make_args(exponent):
                    (inside if varies(piece) else outside).append(product([(base, piece)]))
            else:
                (inside if varies(base) else outside).append(product([(base, exponent)]))
        constant = sp.Mul(*outside)
        loose = next((f for f in inside if f.is_Add or isinstance(f, sp.log)), None)
        if isinstance(loose, sp.log):
            pairs = collected([(loose.args[0], S.One)], facts)
            if pairs != ((loose.args[0], S.One),) and all(facts.nonnegative(b) for b, _ in pairs):
                logs = (e if b is S.Exp1 else e * sp.log(b) for b, e in pairs)
                inside[inside.index(loose)] = loose = sp.Add(*logs)
            else:
                loose = next((f for f in inside if f.is_Add), None)
        wave = next(
            (f for f in inside if isinstance(f, sp.cos | sp.sin) and f.args[0].is_Add), None
        )
        if loose is None and wave is not None:
            inside[inside.index(wave)] = loose = sp.expand_trig(wave)
        if loose is None:
            yield constant, sp.Mul(*inside)
            continue
        others = sp.Mul(*(f for f in inside if f is not loose))
        for piece in sp.Add.make_args(loose):
            yield from _separated(piece * others, facts, constant)


def _features(expr: Expr, facts: Facts) -> dict[Expr, Expr]:
    found: dict[Expr, Expr] = {}
    for constant, function in _separated(expr, facts):
        found[function] = found.get(function, S.Zero) + constant
    return {function: c for function, c in found.items() if c != 0}


def _centred(function: Expr, n: Expr) -> Expr:
    return function - Mean(function, n)


def _orthogonal_squares(columns: list[tuple[Expr, Expr]], n: Expr, value: Value) -> list[Expr]:
    """sum((c1 f1 + c2 f2 + ...)^2) by Gram-Schmidt, so that the last sum is the residual one."""
    if not columns:
        return []
    (f, c), norm = columns[0], value(Total(columns[0][0] ** 2, n))
    slopes = [value(Total(f * g, n)) / norm if norm != 0 else S.Zero for g, _ in columns[1:]]
    rest = [(g - slope * f, d) for (g, d), slope in zip(columns[1:], slopes, strict=True)]
    whole = c + sp.Add(*(d * slope for (_, d), slope in zip(rest, slopes, strict=True)))
    return [norm * whole**2, *_orthogonal_squares(rest, n, value)]


def _is_plain(number: Expr) -> bool:
    return bool(number.is_Rational or (number.is_number and number.has(Inexact)))


def _sum_of_squares(line: Expr, n: Expr, facts: Facts, value: Value, scaled: bool) -> Expr:
    """sum((y - mu)^2) = sum((y - mean(y))^2) + n (mean(y) - mu)^2, for any number of columns."""
    features = _features(line, facts)
    offset = features.pop(S.One, S.Zero)
    order = sorted(features, key=lambda f: (features[f].is_number, sp.default_sort_key(f)))
    columns = [(f if offset == 0 else _centred(f, n), features[f]) for f in order]
    numbers = len(columns) > 1 and all(_is_plain(value(Total(f**2, n))) for f, _ in columns)
    # Symbolic sums nest as they are projected, which is worth it only to show a sign.
    if numbers or (
        scaled and len(columns) <= 4 and all(value(Total(f**2, n)).has(Total) for f, _ in columns)
    ):
        parts = _orthogonal_squares(columns, n, value)
    else:
        pairs = combinations_with_replacement(columns, 2)
        parts = [(1 if f == g else 2) * c * d * Total(f * g, n) for (f, c), (g, d) in pairs]
    if offset != 0:
        parts.append(n * (offset + sp.Add(*(c * Mean(f, n) for f, c in features.items()))) ** 2)
    return sp.Add(*parts)


def _is_separable(line: Expr, facts: Facts) -> bool:
    return not any(f.free_symbols & facts.unknowns for f in _features(line, facts))


def total(body: Expr, n: Expr, facts: Facts, value: Value = S) -> Expr:
    """The sum of `body` along a plate of length n. `value` puts data into a statistic."""
    parts = []
    for function, constant in _features(body, facts).items():
        factors = sp.Mul.make_args(function)
        sums = [
            f for f in factors if f.is_Pow and f.base.is_Add and f.exp.is_Integer and 1 < f.exp < 7
        ]
        if function is S.One:
            parts.append(constant * n)
        elif not sums or not _is_separable(sums[0].base, facts):
            parts.append(constant * Total(function, n))
        elif function == sums[0] and function.exp == 2:
            scaled = mentions(constant, facts.unknowns)
            parts.append(constant * _sum_of_squares(function.base, n, facts, value, scaled))
        else:
            rest = function / sums[0]
            terms = sp.Add.make_args(sp.expand_multinomial(sums[0], deep=False))
            parts.append(constant * total(sp.Add(*(t * rest for t in terms)), n, facts))
    return sp.Add(*parts)


def plate_product(powers: Powers, n: Expr, facts: Facts, value: Value = S) -> Powers:
    """The product of these factors along a plate of length n."""
    found: list[Power] = []
    for base, exponent in collected(powers, facts):
        if not varies(base):
            found.append((base, total(exponent, n, facts, value)))
        elif not varies(exponent):
            found.append((Product(base, n), exponent))
        elif not base.free_symbols.isdisjoint(facts.unknowns):  # nothing reduces this one
            found.append((Product(product([(base, exponent)]), n), S.One))
        else:
            for function, constant in _features(exponent, facts).items():
                found.append((Product(product([(base, function)]), n), constant))
    return tuple(found)


def extremum(kind: type[Statistic], body: Expr, n: Expr, facts: Facts) -> Expr:
    """The largest or smallest of `body` along a plate, with shifts and scales taken outside."""
    features = _features(body, facts)
    offset = features.pop(S.One, S.Zero)
    if not features:
        return offset
    if len(features) == 1:
        ((function, scale),) = features.items()
        if facts.positive(scale) or facts.positive(-scale):
            flipped = Smallest if kind is Largest else Largest
            return offset + scale * (kind if facts.positive(scale) else flipped)(function, n)
    return offset + kind(sp.Add(*(c * f for f, c in features.items())), n)


def reduced(expr: Expr, facts: Facts) -> Expr:
    """`expr` with each statistic in its standard form."""
    if not expr.args:
        return expr
    if not isinstance(expr, Statistic):
        return rebuilt(expr, [reduced(arg, facts) for arg in expr.args])
    body, n = reduced(expr.body, facts), expr.length
    if isinstance(expr, Largest | Smallest):
        return extremum(type(expr), body, n, facts)
    if isinstance(expr, Product):
        return product(plate_product(((body, S.One),), n, facts))
    if isinstance(expr, Mean) and list(_features(body, facts).items()) == [(body, S.One)]:
        return expr
    return total(body, n, facts) / (n if isinstance(expr, Mean) else 1)


def in_moments(expr: Expr, facts: Facts) -> Expr:
    """`expr` with every mean and centred sum written in raw sums, so that equal ones look equal."""
    if not expr.args:
        return expr
    if not isinstance(expr, Total | Mean):
        return rebuilt(expr, [in_moments(arg, facts) for arg in expr.args])
    n, body = expr.length, in_moments(expr.body, facts)
    hidden = {s: sp.Dummy() for s in body.atoms(Statistic)}
    body = sp.expand(body.xreplace(hidden), power_base=False, power_exp=False, log=False)
    body = body.xreplace({dummy: s for s, dummy in hidden.items()})
    sums = (c * (n if f is S.One else Total(f, n)) for f, c in _features(body, facts).items())
    return sp.Add(*sums) / (n if isinstance(expr, Mean) else 1)
