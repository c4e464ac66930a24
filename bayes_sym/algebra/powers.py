"""Products as (base, exponent) pairs. An exponential is the pair (E, its argument)."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.facts import Facts
from bayes_sym.numeric import build
from bayes_sym.numeric.held import LargePower
from bayes_sym.numeric.substitution import absolute, conditional

Power: TypeAlias = tuple[Expr, Expr]
Powers: TypeAlias = tuple[Power, ...]

_NO_FACTS = Facts()


def scaled(a: Expr, b: Expr) -> Expr:
    return b if a is S.One else a if b is S.One else a * b


def powers_of(base: Expr, exponent: Expr = S.One, facts: Facts = _NO_FACTS) -> Iterator[Power]:
    """base^exponent, taken apart as far as the signs allow."""
    if base is S.One or exponent is S.Zero:
        return
    if isinstance(base, sp.exp):
        yield S.Exp1, scaled(base.args[0], exponent)
    elif base.is_Pow or isinstance(base, LargePower):
        inner, n = base.args
        if exponent.is_Integer or facts.nonnegative(inner) or facts.is_integer(exponent):
            yield from powers_of(inner, scaled(n, exponent), facts)
        elif n.is_Integer and n % 2 == 0:
            whole = n * exponent
            yield (inner if whole.is_Integer and whole % 2 == 0 else absolute(inner)), whole
        else:  # base itself is not negative, so neither is `inner`
            yield from powers_of(inner, scaled(n, exponent), facts)
    elif base.is_Mul:
        yield from _of_product(base, exponent, facts)
    elif isinstance(base, sp.Abs) and (inner := base.args[0]).is_Mul:
        for factor in inner.args:
            yield from powers_of(absolute(factor), exponent, facts)
    elif isinstance(base, sp.Abs) and not {-1, 1} <= (signs := facts.signs(base.args[0])):
        yield from powers_of(-base.args[0] if -1 in signs else base.args[0], exponent, facts)
    else:
        yield base, exponent


def _of_product(base: Expr, exponent: Expr, facts: Facts) -> Iterator[Power]:
    if exponent.is_Integer:
        for factor in base.args:
            yield from powers_of(factor, exponent, facts)
        return
    unsigned, sign = [], 1
    for factor in base.args:
        if facts.nonnegative(factor):
            yield from powers_of(factor, exponent, facts)
        elif factor.is_Pow and factor.exp.is_Integer and facts.nonnegative(-factor.base):
            sign = -sign
            yield from powers_of(-factor.base, factor.exp * exponent, facts)
        elif facts.nonnegative(-factor):
            sign = -sign
            yield from [(-factor, exponent)] if factor != -1 else ()
        else:
            unsigned.append(factor)
    if len(unsigned) == 1 and sign == 1:
        yield from powers_of(unsigned[0], exponent, facts)
    elif unsigned or sign < 0:
        yield sp.Mul(sign, *unsigned), exponent


def collected(powers: Iterable[Power], facts: Facts = _NO_FACTS) -> Powers:
    """Each base once, and the plain rational factors as one."""
    exponents: dict[Expr, list[Expr]] = {}
    number = S.One
    for pair in powers:
        for base, exponent in powers_of(*pair, facts):
            if base.is_Rational and exponent.is_Integer and abs(exponent) <= 2 and base != 0:
                number *= base**exponent
            elif base.is_Rational and base.p == 1:
                exponents.setdefault(1 / base, []).append(-exponent)
            else:
                exponents.setdefault(base, []).append(exponent)
    if number in exponents:
        exponents[number].append(S.One)
        number = S.One
    merged = [(base, sp.Add(*parts)) for base, parts in exponents.items()]
    return tuple(
        (b, e) for b, e in [(number, S.One), *merged] if e is not S.Zero and b is not S.One
    )


def raised(base: Expr, exponent: Expr) -> Expr:
    return build.exp(exponent) if base is S.Exp1 else build.power(base, exponent)


def product(powers: Iterable[Power]) -> Expr:
    return build.times(*(raised(base, exponent) for base, exponent in powers))


def inverted(powers: Iterable[Power]) -> Powers:
    return tuple((base, -exponent) for base, exponent in powers)


def exponential(argument: Expr, facts: Facts) -> Expr:
    """e^argument, with each c log(u) in it as u^c."""
    pairs: list[Power] = []
    for part in sp.Add.make_args(sp.expand_mul(argument) if argument.has(sp.log) else argument):
        logs = [factor for factor in sp.Mul.make_args(part) if isinstance(factor, sp.log)]
        pairs.append((logs[0].args[0], part / logs[0]) if len(logs) == 1 else (S.Exp1, part))
    return product(collected(pairs, facts))


def log_of(value: Expr, facts: Facts) -> Expr:
    """The log of a density or a probability, as a sum."""
    if isinstance(value, sp.Piecewise):
        return conditional([(log_of(branch, facts), when) for branch, when in value.args])
    pairs = collected([(value, S.One)], facts)
    if value == 0 or any(facts.signs(base) <= {-1, 0} for base, _ in pairs):
        return -sp.oo if value == 0 else sp.log(value)
    return sp.Add(*(e if b is S.Exp1 else e * sp.log(b) for b, e in pairs))
