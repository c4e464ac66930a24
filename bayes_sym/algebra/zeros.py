"""Show that a number is zero, which no precision can. What is not shown to be zero may still be."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import TypeAlias

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.identity import identical
from bayes_sym.algebra.rational import coefficients, factor_list
from bayes_sym.numeric import landmarks, special
from bayes_sym.numeric.balls import to_real
from bayes_sym.numeric.build import power, times
from bayes_sym.numeric.evaluate import ascending, ball, rational, signs_of
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.nodes import Opaque, Quadrature, Series, flattened
from bayes_sym.numeric.precision import Indistinct, infinite
from bayes_sym.numeric.substitution import absolute, put, rebuilt

Limit: TypeAlias = Sequence[Expr]  # a variable and its two ends

_MAX_SIZE = 5000  # operations in a formula
_MAX_TERMS = 200  # of a finite sum that is written out
_MAX_CENTRES, _MAX_INTEGRALS, _MAX_VARIABLES = 6, 12, 3
_MAX_DEGREE = 8  # of a polynomial factor that is multiplied out
_MAX_DENOMINATOR = 10**6
_MAX_ANGLES = 64  # arctangents in a sum, counted with their multiples

_open: set[Expr] = set()  # the prover asks for signs, which may lead back to the same number


def _is_zero(expr: Expr) -> bool:
    # SymPy would evaluate each integral merely to learn that it is finite.
    names = {node: sp.Dummy() for node in expr.atoms(Opaque) if node.is_number}
    return identical(put(expr, names), S.Zero, Facts())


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


def _is_at_zero(node: Opaque) -> bool:
    return (condition := node.zero_if()) is not None and vanishes(condition, {})


def _solved(node: Opaque) -> Expr:
    """A root, a peak or a median as the short fraction that it is shown to be, if it is one."""
    if _is_at_zero(node):
        return S.Zero
    if node in _open or not hasattr(node, "less") or not (value := ball(node)).is_finite():
        return node
    guess = rational(to_real(value)).limit_denominator(_MAX_DENOMINATOR)
    return guess if value.overlaps(ball(guess)) and _is_at_zero(node.less(guess)) else node


def _respelled(expr: sp.Basic) -> sp.Basic:
    """`expr` with what the normal form takes for unrelated functions written in fewer."""
    if isinstance(expr, Opaque):
        return _solved(expr) if expr.is_number else expr
    if isinstance(expr, Held):
        return _respelled(expr.args[0])
    expr = rebuilt(expr, [*map(_respelled, expr.args)])
    if isinstance(expr, sp.Abs):
        return absolute(_upright(expr.args[0]))
    if isinstance(expr, sp.tan):
        return sp.sin(expr.args[0]) / sp.cos(expr.args[0])
    if isinstance(expr, sp.sinh | sp.cosh | sp.tanh):
        return expr.rewrite(sp.exp, deep=False)
    if expr.is_Pow and isinstance(expr.base, sp.cos) and expr.exp.is_Integer and expr.exp.is_even:
        return (1 - sp.sin(expr.base.args[0]) ** 2) ** (expr.exp // 2)
    if isinstance(expr, sp.log) and (turned := _turned_log(expr)) is not None:
        return turned
    if not getattr(expr, "is_number", False):
        return expr
    if isinstance(expr, special.Cumulative):
        return _elementary(expr)
    if expr.is_Pow and expr.base.is_Add and expr.exp.is_Rational and expr.exp.q == 2:
        return sp.sqrtdenest(expr)
    return _joined_angles(expr) if expr.is_Add else expr


def _turned_log(log: Expr) -> Expr | None:
    """log(a + b e^-u) as log(a e^u + b) - u."""
    terms = sp.Add.make_args(log.args[0])
    for part in (term.as_coeff_Mul()[1] for term in terms if len(terms) == 2):
        if isinstance(part, sp.exp) and part.args[0].could_extract_minus_sign():
            return sp.log(sp.Add(*(term / part for term in terms))) + part.args[0]
    return None


def _upright(expr: Expr) -> Expr:
    return -expr if expr.could_extract_minus_sign() else expr


def _centres(integrals: list[Expr]) -> list[Expr]:
    """The points that these integrals may be symmetric about."""
    found = [S.Zero]
    for integral in integrals:
        x, low, high = integral.limits[0]
        ends = [end for end in (low, high) if not infinite(end)]
        found += [sp.Add(*ends) / 2] * (len(ends) == 2) + ends
        sums = integral.function.atoms(sp.Add)
        zeros = ascending({z for part in sums for z in landmarks.zeros(part, x) if z.is_Rational})
        found += [(zeros[0] + zeros[-1]) / 2] if zeros else []
    return [c for c in dict.fromkeys(found) if c.is_number][:_MAX_CENTRES]


def _by_powers(integrand: Expr, t: Expr) -> list[Expr]:
    """An integrand as a sum, with one part for each power in its polynomial factor."""
    factors = sp.Mul.make_args(integrand)
    polynomial = [f for f in factors if coefficients(f, t, _MAX_DEGREE)]
    weights = coefficients(sp.Mul(*polynomial), t, _MAX_DEGREE)
    rest = sp.Mul(*(f for f in factors if f not in polynomial))
    return [weight * t**k * rest for k, weight in enumerate(weights)] if weights else [integrand]


def _outward(integral: Expr, centre: Expr, t: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
    """(integrand, from, to) in the distance t from the centre, on each side that has any."""
    x, low, high = integral.limits[0]
    for side, near, far in ((1, low - centre, high - centre), (-1, centre - high, centre - low)):
        if signs_of(far) - {-1, 0}:
            start = sp.Max(near, 0) if len(signs_of(near)) > 1 else ascending([near, S.Zero])[1]
            half = _respelled(put(integral.function, {x: centre + side * t}))
            yield from ((part, start, far) for part in _by_powers(half, t))


def _folded(expr: Expr, integrals: list[Expr], centre: Expr) -> Expr:
    """`expr` with a symbol for each half of an integral, shared by halves that are multiples."""
    t = sp.Dummy("t")
    known: dict[Expr, tuple[Expr, Expr, Expr]] = {}

    def named(integrand: Expr, low: Expr, high: Expr) -> Expr:
        if integrand == 0:
            return S.Zero
        scale, integrand = integrand.as_independent(t, as_Add=False)
        facts = Facts([above(t)])
        for (name, (other, *ends)), sign in product(known.items(), (1, -1)):
            if ends == [low, high] and identical(integrand, sign * other, facts):
                return sign * scale * name
        known[name := sp.Dummy()] = (integrand, low, high)
        return scale * name

    halves = {q: sp.Add(*(named(*half) for half in _outward(q, centre, t))) for q in integrals}
    return put(expr, halves)


def _images(
    body: Expr, limits: Sequence[Limit], names: Sequence[Expr]
) -> Iterator[tuple[Expr, Hashable]]:
    """`body` in these names, and their ends, under each reflection. The first is under none."""
    choices = [
        [(name, (low, high)), (-name, (-high, -low))]
        + [(low + high - name, (low, high))] * (not (infinite(low) or infinite(high)))
        for name, (_, low, high) in zip(names, limits, strict=True)
    ]
    for choice in product(*choices):
        images, box = zip(*choice, strict=True)
        yield put(body, {x: y for (x, *_), y in zip(limits, images, strict=True)}), box


def _identified(totals: Iterable[Expr]) -> dict[Expr, Expr]:
    """Each integral or sum that reflecting or exchanging variables turns into 0 or into another."""
    names = sp.symbols(f"t:{_MAX_VARIABLES}", cls=sp.Dummy)
    known: dict[tuple[object, Hashable], list[tuple[Expr, Expr]]] = defaultdict(list)
    found: dict[Expr, Expr] = {}
    for total in totals:
        body, limits = total.function, tuple(total.limits)
        if isinstance(total, Quadrature):
            body, limits = flattened(body, limits)
        if len(limits) > _MAX_VARIABLES or any(e.free_symbols for _, *ends in limits for e in ends):
            continue
        own = names[: len(limits)]
        form, box = next(_images(body, limits, own))
        known[type(total), box].append((_respelled(form), total))
        matches = (
            sign * other
            for order in permutations(limits)
            for image, box in _images(body, order, own)
            for (form, other), sign in product(known[type(total), box], (-1, 1))
            if (other != total or sign < 0) and _is_zero(_respelled(image) - sign * form)
        )
        if (match := next(matches, None)) is not None:
            found[total] = S.Zero if match == -total else put(match, found)
    return found


def _is_over_a_stretch(integral: Expr) -> bool:
    (_, low, high), *others = integral.limits
    is_plain = isinstance(integral, Quadrature) and not others and low.is_number and high.is_number
    return is_plain and signs_of(high - low) == {1}


def _in_logs(integral: Expr) -> Expr:
    """An integral over the positive numbers as one over their logs, where 1/x is a reflection."""
    x = integral.variables[0]
    integrand = put(integral.function, {sp.log(x): x, x: sp.exp(x)})
    return Quadrature(integrand * sp.exp(x), (x, -sp.oo, sp.oo))


def _outermost(expr: sp.Basic) -> set[Expr]:
    if isinstance(expr, Opaque):
        return {expr} if isinstance(expr, Quadrature | Series) else set()
    return set().union(*map(_outermost, expr.args))


def _shown_zero(expr: Expr) -> bool:
    expr = _respelled(expr)
    if isinstance(expr, sp.exp):
        return False
    totals = sorted(_outermost(expr), key=sp.default_sort_key)
    if len(totals) > _MAX_INTEGRALS:
        return _is_zero(expr)
    expr = put(expr, _identified(totals))
    if _is_zero(expr):
        return True
    single = sorted(filter(_is_over_a_stretch, _outermost(expr)), key=sp.default_sort_key)
    if single and any(_is_zero(_folded(expr, single, c)) for c in _centres(single)):
        return True
    logged = {q: _in_logs(q) for q in single if q.limits[0][1:] == (0, sp.oo)}
    return bool(logged) and _shown_zero(put(expr, logged))


def factored(total: Expr) -> Expr:
    """A sum over a common denominator, where what cancels in 1 - 1/(1 + e) does so exactly."""
    coefficient, factors = factor_list(total)
    return times(coefficient, *(power(base, S(n)) for base, n in factors))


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
