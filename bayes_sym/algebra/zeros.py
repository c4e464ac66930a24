"""Show that a number is zero, which no precision can. What is not shown to be zero may still be."""

from collections.abc import Iterator, Mapping
from itertools import product

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.identity import identical
from bayes_sym.numeric import landmarks, special
from bayes_sym.numeric.evaluate import ascending, ball, signs_of
from bayes_sym.numeric.nodes import Opaque, Quadrature, Series
from bayes_sym.numeric.precision import Indistinct, infinite
from bayes_sym.numeric.substitution import absolute, put, rebuilt

_MAX_SIZE = 5000  # operations in a formula
_MAX_TERMS = 200  # of a finite sum that is written out
_MAX_CENTRES = 6
_MAX_ANGLES = 64  # arctangents in a sum, counted with their multiples

_open: set[Expr] = set()  # the prover asks for signs, which may lead back to the same number


def _is_zero(expr: Expr) -> bool:
    return identical(expr, S.Zero, Facts())


def _is_short(*numbers: Expr) -> bool:
    return all(n.is_Integer and 0 < n <= _MAX_TERMS for n in numbers)


def _elementary(function: special.Cumulative) -> Expr:
    """A distribution function at its own quantile, or at whole shapes, without the function."""
    x, *shapes = function.args
    for side, other in ((function, False), (function.complement(), True)):
        for inverse in side.args[0].atoms(special.Inverse):
            for p in (inverse.args[0], 1 - inverse.args[0]):
                if isinstance(side, special.Cumulative) and side.point_at(p) == side.args[0]:
                    return 1 - p if other else p
    if not _is_short(*shapes) or signs_of(x) != {1}:
        return function
    if isinstance(function, special.GammaCDF | special.GammaSF):
        above = sp.exp(-x) * sp.Add(*(x**k / sp.factorial(k) for k in range(shapes[0])))
        return 1 - above if function.rising else above
    if isinstance(function, special.BetaCDF) and signs_of(1 - x) == {1}:
        n = sum(shapes) - 1
        ways = range(shapes[0], n + 1)
        return sp.Add(*(sp.binomial(n, k) * x**k * (1 - x) ** (n - k) for k in ways))
    return function


def _joined_angles(total: Expr) -> Expr:
    """A sum of arctangents of fractions as one, by the product of the numbers 1 + ix."""
    pairs = [part.as_coeff_Mul() for part in total.args]
    angles = [(c, f) for c, f in pairs if isinstance(f, sp.atan) and f.args[0].is_Rational]
    if len(angles) < 2:
        return total
    unit = sp.gcd([c for c, _ in angles])
    if sum(abs(c) for c, _ in angles) > _MAX_ANGLES * unit:
        return total
    real, imaginary = S.One, S.Zero
    for c, angle in angles:
        x = sp.sign(c) * angle.args[0]
        for _ in range(abs(c / unit)):
            real, imaginary = real - imaginary * x, imaginary + real * x
    own = sp.Add(*(c * angle for c, angle in angles))
    one = sp.atan(imaginary / real) if real else sp.pi / 2
    turns = round(float(ball((own / unit - one) / sp.pi + 1))) - 1  # whole, so a rough value serves
    return total - own + unit * one + unit * turns * sp.pi


def _respelled(expr: sp.Basic) -> sp.Basic:
    """`expr` with what the normal form takes for unrelated functions written in fewer."""
    if isinstance(expr, Opaque):
        condition = expr.zero_if() if expr.is_number else None
        return S.Zero if condition is not None and vanishes(condition, {}) else expr
    expr = rebuilt(expr, [*map(_respelled, expr.args)])
    if isinstance(expr, sp.Abs):
        return absolute(_upright(expr.args[0]))
    if not getattr(expr, "is_number", False):
        return expr
    if isinstance(expr, special.Cumulative):
        return _elementary(expr)
    if expr.is_Pow and expr.base.is_Add and expr.exp.is_Rational and expr.exp.q == 2:
        return sp.sqrtdenest(expr)
    return _joined_angles(expr) if expr.is_Add else expr


def _upright(expr: Expr) -> Expr:
    return -expr if expr.could_extract_minus_sign() else expr


def _centres(integrals: list[Expr]) -> list[Expr]:
    """The points that these integrals may be symmetric about."""
    found = [S.Zero]
    for integral in integrals:
        x, low, high = integral.limits[0]
        ends = [end for end in (low, high) if not infinite(end)]
        found += [sp.Add(*ends) / 2] * (len(ends) == 2) + ends
        for factor in sp.Mul.make_args(integral.function):
            found += landmarks.zeros(factor.as_base_exp()[0], x)
    return [c for c in dict.fromkeys(found) if c.is_number][:_MAX_CENTRES]


def _outward(integral: Expr, centre: Expr, t: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
    """(integrand, from, to) in the distance t from the centre, on each side that has any."""
    x, low, high = integral.limits[0]
    for side, near, far in ((1, low - centre, high - centre), (-1, centre - high, centre - low)):
        if signs_of(far) - {-1, 0}:
            start = sp.Max(near, 0) if len(signs_of(near)) > 1 else ascending([near, S.Zero])[1]
            yield _respelled(put(integral.function, {x: centre + side * t})), start, far


def _folded(expr: Expr, integrals: list[Expr], centre: Expr) -> Expr:
    """`expr` with a symbol for each half of an integral, shared by halves that are multiples."""
    t = sp.Dummy("t")
    known: dict[Expr, tuple[Expr, Expr, Expr]] = {}

    def named(integrand: Expr, low: Expr, high: Expr) -> Expr:
        scale, integrand = integrand.as_independent(t, as_Add=False)
        facts = Facts([above(t)])
        for (name, (other, *ends)), sign in product(known.items(), (1, -1)):
            if ends == [low, high] and identical(integrand, sign * other, facts):
                return sign * scale * name
        known[name := sp.Dummy()] = (integrand, low, high)
        return scale * name

    halves = {q: sp.Add(*(named(*half) for half in _outward(q, centre, t))) for q in integrals}
    return put(expr, halves)


def _is_odd(total: Expr) -> bool:
    """Does reflecting one variable of an integral or a sum, or all, change only its sign?"""
    body, limits = total, list[sp.Tuple]()
    while isinstance(body, type(total)):
        body, limits = body.function, [*body.limits, *limits]
    mirrors = {
        x: -x if low == -high else low + high - x
        for x, low, high in limits
        if low == -high or not (infinite(low) or infinite(high))
    }
    if any(end.free_symbols for _, *ends in limits for end in ends):
        return False
    choices = [{x: image} for x, image in mirrors.items()] + [mirrors] * (len(mirrors) > 1)
    return any(_is_zero(_respelled(body + put(body, choice))) for choice in choices)


def _is_over_a_stretch(integral: Expr) -> bool:
    (_, low, high), *others = integral.limits
    return not others and low.is_number and high.is_number and signs_of(high - low) == {1}


def _shown_zero(expr: Expr) -> bool:
    expr = _respelled(expr)
    odd = [q for q in expr.atoms(Quadrature, Series) if _is_odd(q)]
    expr = put(expr, dict.fromkeys(odd, S.Zero))
    if _is_zero(expr):
        return True
    single = sorted(filter(_is_over_a_stretch, expr.atoms(Quadrature)), key=sp.default_sort_key)
    return bool(single) and any(_is_zero(_folded(expr, single, c)) for c in _centres(single))


def vanishes(expr: Expr, values: Mapping[Expr, Expr]) -> bool:
    """Is `expr`, where it is finite, shown to be zero once these values are put in?

    >>> vanishes(sp.log(6) - sp.log(2) - sp.log(3), {})
    True
    """
    expr = put(expr, values) if values else expr
    if expr.is_Number:
        return bool(expr.is_zero)
    if expr in _open or size(expr, _MAX_SIZE) >= _MAX_SIZE:
        return False
    _open.add(expr)
    try:
        return _shown_zero(expr)
    except Indistinct:  # of a part
        return False
    finally:
        _open.discard(expr)
