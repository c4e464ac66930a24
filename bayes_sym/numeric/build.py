"""Constructors that are quicker than SymPy's, and never write out a giant number."""

from collections import Counter
from functools import cmp_to_key

import sympy as sp
from sympy import Expr, S

from bayes_sym.numeric.held import Held, LargeGamma, LargePower, Special
from bayes_sym.numeric.precision import infinite

EXACT_BITS = 12_000  # longer exact numbers stay unevaluated; Python will not even print them
_EXACT_GAMMA = 1200
_ORDER = cmp_to_key(sp.Basic.compare)
_INERT = (sp.gamma, sp.beta, sp.binomial, sp.factorial, sp.log, sp.Max, sp.Min, Special)


def _is_long(base: Expr, exponent: Expr) -> bool:
    """Would SymPy's exact base^exponent be huge, or need a large number factorised?"""
    bits = 0
    for factor in sp.Mul.make_args(base):
        number = factor.base if factor.is_Pow and factor.exp.is_Rational else factor
        if number.is_Rational and (number.q != 1 or abs(number.p) > 1):
            bits += number.p.bit_length() + number.q.bit_length()
    if abs(exponent.p) * bits > EXACT_BITS * exponent.q:
        return bool(abs(exponent) != 1)
    return bool(bits and exponent.q > 1 and (exponent.q > 4 or bits > 200))


def is_inert(base: Expr) -> bool:
    """Has SymPy no rewrite for a power of this? Its search for one takes a millisecond."""
    if base.is_Mul:
        return all(map(is_inert, base.args))
    if base.is_Pow:
        return bool(base.exp.is_Integer and is_inert(base.base))
    if base.is_Add:
        return not (base.is_number or infinite(base.args[0]))
    return bool(
        base.is_Symbol
        or isinstance(base, _INERT)
        and not isinstance(base, LargePower)
        and not base.is_number
    )


def power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, left unevaluated where the exact number would be too long."""
    if exponent is S.One:
        return base
    if exponent.is_Rational and not base.is_Symbol and _is_long(base, exponent):
        return LargePower(base, exponent)
    if base is S.One:
        return base
    if exponent.is_Integer and exponent and not base.is_number and (base.is_Mul or base.is_Pow):
        if base.is_Mul:
            return times(*(power(factor, exponent) for factor in base.args))
        if is_inert(base.base):
            return power(base.base, base.exp * exponent)
    elif is_inert(base) and (exponent.free_symbols or exponent.is_Rational and exponent):
        return sp.Pow(base, exponent, evaluate=False)
    return sp.Pow(base, exponent)


def times(*parts: Expr) -> Expr:
    """The product. Where nothing can combine, SymPy's slow constructor is only given its order."""
    factors = [f for part in parts for f in sp.Mul.make_args(part)]
    bases = [_base(f) for f in factors]
    alone = {b for b, n in Counter(bases).items() if n == 1 and (type(b) is tuple or is_inert(b))}
    if not alone:
        return sp.Mul(*parts)
    rest = sp.Mul(*(f for f, b in zip(factors, bases, strict=True) if b not in alone))
    number, others = rest.as_coeff_mul()
    found = [*others, *(f for f, b in zip(factors, bases, strict=True) if b in alone)]
    if (
        number is S.Zero
        or (len(found) == 1 and (found[0].is_Add or number is S.One))
        or any(f.is_Number or f is S.ComplexInfinity or _base(f) in alone for f in others)
    ):
        return sp.Mul(*parts)
    return sp.Mul(*[number] * (number != 1), *sorted(found, key=_ORDER), evaluate=False)


def _base(factor: Expr) -> Expr | tuple[Expr]:
    """What SymPy gathers a factor by. Exponentials combine if they differ by a multiple."""
    if isinstance(factor, sp.exp) or factor is S.Exp1:
        return (factor.as_base_exp()[1].as_coeff_Mul()[1],)
    return factor.base if factor.is_Pow else factor


def _is_heavy_log(product: Expr) -> bool:
    coefficient, rest = product.as_coeff_Mul(rational=True)
    return (
        isinstance(rest, sp.log) and rest.is_number and _is_long(rest.args[0], S(int(coefficient)))
    )


def exp(x: Expr) -> Expr:
    """e^x. SymPy would turn exp(10^9 log 3) into a power and write it out."""
    if x.has(Held):
        return sp.exp(x, evaluate=False)
    powers, others = [], []
    for part in sp.Add.make_args(x):
        coefficient, rest = part.as_coeff_Mul()
        if isinstance(rest, sp.log):
            powers.append(power(rest.args[0], coefficient))
        else:
            others.append(part)
    x = sp.Add(*others) if powers else x
    if x.has(sp.log):  # it does the same inside a factor, whenever it rebuilds the exponential
        x = x.xreplace(
            {m: m.args[0] * Held(m.args[1]) for m in x.atoms(sp.Mul) if _is_heavy_log(m)}
        )
    found = sp.exp(x, evaluate=x.is_number or x.has(sp.oo, -sp.oo, sp.zoo, sp.I, sp.Piecewise))
    return sp.Mul(found, *powers) if powers else found


def gamma(x: Expr) -> Expr:
    """Gamma(x), left unevaluated for a large number."""
    is_large = x.is_Rational and abs(x) > _EXACT_GAMMA
    return LargeGamma(x) if is_large else sp.gamma(x, evaluate=x.is_Number)


def factorial(n: Expr) -> Expr:
    """n!, for any real n."""
    return gamma(n + 1) if n.is_Number else sp.factorial(n)


def beta(a: Expr, b: Expr) -> Expr:
    """B(a, b); a number where that is short."""
    if 1 in (a, b):
        return 1 / (a + b - 1)
    if not (a.is_Rational and b.is_Rational):
        return sp.beta(a, b, evaluate=a.is_Number and b.is_Number)
    for whole, other in sorted([(a, b), (b, a)]):
        if whole.is_Integer and 0 < whole <= 60:
            return sp.factorial(whole - 1) / sp.Mul(*(other + j for j in range(whole)))
    if max(a.q, b.q) <= 2 and a + b <= _EXACT_GAMMA:
        return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
    return sp.beta(a, b, evaluate=False)


def binomial(n: Expr, k: Expr) -> Expr:
    """The binomial coefficient, left as gamma functions for large numbers."""
    if not k.is_Number or not n.is_Number:
        # SymPy's constructor spends a millisecond asking after the signs of symbols.
        return S.One if k == 0 or k == n else n if k == 1 else sp.binomial(n, k, evaluate=False)
    if n.is_Integer and k.is_Integer and min(k, n - k) * n.p.bit_length() <= EXACT_BITS:
        return sp.binomial(n, k)
    return gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1))
