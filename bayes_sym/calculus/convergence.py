"""Whether a sum or integral is finite, from how its kernel behaves at each end."""

from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Constraint, above, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import product
from bayes_sym.algebra.rational import coefficients, is_zero
from bayes_sym.calculus.integrand import Integrand
from bayes_sym.errors import TooComplex
from bayes_sym.numeric import divergence
from bayes_sym.numeric.nodes import bind, flattened
from bayes_sym.numeric.precision import check_time, infinite
from bayes_sym.numeric.special import Between, Cumulative, Indicator
from bayes_sym.numeric.substitution import put

_ALWAYS, _NEVER = above(S.One), above(S.NegativeOne)


class End(NamedTuple):
    """The integral is finite at an end exactly if `condition` holds. Otherwise it is sign * oo."""

    condition: Constraint
    sign: Expr = S.One


def _decay(rates: list[Expr], power: Expr, facts: Facts) -> Constraint | None:
    """For exp(-rate * growing term + ...) * t^(-1 - power) as t grows; the fastest term first."""
    if not rates:
        return above(power)
    signs = facts.signs(rates[0])
    if 0 not in signs:
        return above(rates[0])
    then = _decay(rates[1:], power, facts)
    truth = then and facts.entails(then)
    return None if truth is None else Constraint(rates[0], ">=" if truth else ">")


def _is_mild(base: Expr, w: Expr, x: Expr, facts: Facts) -> bool:
    """Does this factor grow more slowly than any power?"""
    bounded = isinstance(base, Cumulative | Between | Indicator | sp.sin | sp.cos)
    return facts.positive(w) and (
        bounded or (isinstance(base, sp.log) and base.args[0].is_rational_function(x))
    )


def _leading(base: Expr, x: Expr, facts: Facts) -> tuple[Expr, Expr] | None:
    """The c and e of the term c x^e that outgrows the others, in a sum of such terms."""
    terms = [part.as_coeff_exponent(x) for part in sp.Add.make_args(base)]
    if any(part.has(x) for term in terms for part in term):
        return None
    tops = (t for t in terms if all(t is u or facts.positive(t[1] - u[1]) for u in terms))
    return next((top for top in tops if facts.nonzero(top[0])), None)


def _at_infinity(p: Integrand, side: int, facts: Facts) -> End | None:
    rates: dict[Expr, Expr] = {}
    power, sign, sure, factorials = S.NegativeOne, S.One, True, S.Zero
    for kind, shape, w in p.kernel.features:
        polynomial = coefficients(shape[0], p.x, 12) if kind == "other" else None
        if kind in ("rise", "fall"):
            power -= w
            sign *= 1 if (kind == "rise") == (side > 0) else S.NegativeOne**w
        elif kind == "quadratic":
            power -= 2 * w
        elif polynomial and facts.nonzero(polynomial[-1]):
            power -= (len(polynomial) - 1) * w
            sign *= (polynomial[-1] * side ** (len(polynomial) - 1)) ** w
        elif polynomial and facts.positive(w):  # its degree may be lower, but no higher
            power, sure = power - (len(polynomial) - 1) * w, False
        elif kind == "other" and _is_mild(shape[0], w, p.x, facts):
            sure = False
        elif kind == "other" and side > 0 and (top := _leading(shape[0], p.x, facts)):
            power, sign = power - top[1] * w, sign * top[0] ** w
        elif kind == "monomial" and shape[0].is_number:
            rates |= (
                {shape[0]: rates.get(shape[0], 0) - w * side ** shape[0]} if shape[0] > 0 else {}
            )
        elif kind == "monomial" and side > 0 and facts.positive(shape[0]) and facts.positive(-w):
            rates[S.Zero], sure = S.One, False  # at least as fast as any power
        elif kind in ("square", "distance", "log-square"):
            order = {"square": S(2), "distance": S.One, "log-square": S.Zero}[kind]
            rates[order] = rates.get(order, 0) - w
        elif kind == "ratio" and side > 0 and facts.nonnegative(w):
            rates[S.One] = 1 - w
        elif kind == "gamma-rise" and side > 0:  # Gamma(x + c) is about Gamma(x) x^c
            power, factorials = power - w * shape[0], factorials + w
        elif kind != "cosine":
            return None
    if factorials != 0:
        rates[sp.Rational(1001, 1000)] = -factorials
    condition = _decay([rates[order] for order in sorted(rates, reverse=True)], power, facts)
    if condition is None or not (sure or facts.entails(condition)):
        return None
    return End(condition, sign)


def _at_point(p: Integrand, end: Expr, facts: Facts) -> End | None:
    rates: dict[Expr, Expr] = {}
    power, sign, sure = S.One, S.One, True
    poles: list[tuple[Expr, Expr]] = []  # the distance to a pole that may touch the end, its power
    for feature in p.kernel.features:
        kind, shape, w = feature
        if kind in ("rise", "fall", "quadratic", "other"):
            base = feature.power(p.x)[0]
            if kind == "other" and not coefficients(base, p.x, 12):
                is_bounded = (
                    facts.positive(w) and facts.positive(end) and _leading(base, p.x, facts)
                )
                if not (is_bounded or _is_mild(base, w, p.x, p.facts)):
                    return None
                sure = False
                continue
            value = put(base, {p.x: end})
            if kind in ("rise", "fall") and is_zero(value):
                power += w
                sign *= 1 if (kind == "rise") == (end == p.low) else S.NegativeOne**w
            elif not facts.nonzero(value):
                if facts.nonnegative(w):
                    sure = False
                elif kind in ("rise", "fall") and facts.nonnegative(value):
                    poles.append((value, w))
                else:
                    return None
            elif w.is_Integer and not facts.positive(value):
                sign *= value**w
        elif kind in ("monomial", "log-square") and not facts.nonzero(end):
            order = -shape[0] if kind == "monomial" else S.Zero
            if facts.positive(-order):
                continue
            if end != 0 or not order.is_number:
                return None
            rates[order] = w if end == p.high and order.is_odd else -w  # from the left, 1/x < 0
        elif kind == "exponent":
            return None
    if poles:
        (gap, w), *others = poles
        decides = sure and facts.positive(power) and facts.nonnegative(-power - w)
        return End(above(gap), sign) if decides and not (others or rates) else None
    condition = _decay([rates[order] for order in sorted(rates, reverse=True)], power, facts)
    if condition is None or not (sure or facts.entails(condition)):
        return None
    return End(condition, sign)


def _is_plain_number(p: Integrand) -> bool:
    return p.is_numeric and not any(f.shape[0].has(sp.Integral) for f in p.kernel.of("other"))


def _of_nest(p: Integrand) -> list[End] | None:
    """An integral of integrals is judged whole, since it may diverge along a ridge."""
    from bayes_sym.numeric.cubature import infinities

    expr, x = bind(product(p.kernel.powers), p.x)
    integrand, limits = flattened(expr, ((x, p.low, p.high),))
    try:
        if p.discrete:
            sides = [upper for upper, end in ((False, p.low), (True, p.high)) if infinite(end)]
            signs = {s for up in sides for s in divergence.at_end(expr, x, p.low, p.high, up)}
        elif integrand.has(sp.Integral):
            return None
        else:
            signs = set(infinities(integrand, limits))
    except TooComplex:
        check_time()
        return None
    return [End(_NEVER, S(sign)) for sign in signs]


def ends(p: Integrand) -> list[End] | None:
    """What the integral needs at each end; None if that cannot be told without numbers."""
    if p.is_numeric and not _is_plain_number(p):
        return _of_nest(p)
    found, facts = [], p.outer
    divisors = [
        f
        for f in p.kernel.of("rise", "fall", "quadratic", "other")
        if f.weight.is_number and f.weight < 0 and 0 in p.facts.signs(f.power(p.x)[0])
    ]
    if divisors and not p.discrete:
        if _is_plain_number(p):
            signs = divergence.inside(product(p.kernel.powers), p.x, p.low, p.high)
            found += [End(_NEVER, S(sign)) for sign in signs]
        elif any(f.kind != "other" and {-1, 1} <= p.facts.signs(f.power(p.x)[0]) for f in divisors):
            return None
    for _, (centre, spread), w in p.kernel.of("quadratic") if not p.discrete else ():
        # With no spread, the centre is a pole.
        lone = len(p.kernel.features) == 1 and facts.undecided(within(centre, p.low, p.high)) == ()
        if lone and facts.signs(spread) == {0, 1} and facts.nonnegative(-2 * w - 1):
            found.append(End(above(spread)))
    for end, side in ((p.low, -1), (p.high, 1)):
        if infinite(end):
            verdict = _at_infinity(p, side, facts)
        else:
            verdict = End(_ALWAYS) if p.discrete else _at_point(p, end, facts)
        if verdict is None and _is_plain_number(p):
            signs = divergence.at_end(product(p.kernel.powers), p.x, p.low, p.high, side > 0)
            found += [End(_NEVER, S(sign)) for sign in signs]
            continue
        if verdict is None:
            return None
        found.append(verdict)
        if facts.entails(verdict.condition) is None and facts.signs(verdict.sign) == {1}:
            facts = facts.given([verdict.condition])
    return found
