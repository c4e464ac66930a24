"""The order in which a book writes a sum, a product and a condition, whatever the alphabet."""

from decimal import Context, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational

from bayes_sym.algebra.atoms import Element, Mean, Statistic, mentions, size
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.held import LargePower
from bayes_sym.numeric.long_numbers import abridged
from bayes_sym.numeric.precision import exclusive, mp
from bayes_sym.numeric.substitution import joined
from bayes_sym.render.nodes import Over, Plus, Quantity, Raised, Times, times

_MAX_PLACES = 16  # of an exact decimal


def places(number: Expr) -> int | None:
    """How many decimal places a rational has, if few."""
    return next((k for k in range(_MAX_PLACES + 1) if 10**k % number.q == 0), None)


def is_decimal(number: Expr) -> bool:
    """Was it more likely typed as 0.95 than as 19/20? Halves and quarters could be either."""
    return bool(number.is_Rational and number.q % 5 == 0 and places(number) is not None)


def decimal(number: Expr) -> str:
    exact = Context(prec=number.p.bit_length() + _MAX_PLACES + 1)
    return format(exact.divide(Decimal(number.p), Decimal(number.q)), "f")


def needs_rounding(value: Any, decimals: bool | None) -> bool:
    """Is it a number whose exact form does not show its size at a glance?"""
    if not getattr(value, "is_number", False) or value in (S.NaN, sp.oo, -sp.oo):
        return False
    if not value.is_Rational:
        return True
    return bool(
        abs(value.p) >= 10**9 or not (value.q == 1 or (decimals and (places(value) or 9) < 9))
    )


@exclusive
def rounded(number: Expr, digits: int) -> tuple[str, int]:
    """Digits and a power of ten. Close to 1, digits are added until they show the difference."""
    value = evaluate(number, 4 * digits + 50)
    if 0 < 1 - abs(value) < 0.01:
        digits += min(int(-mp.log10(1 - abs(value))) - 2, 8)
    digits = max(digits, len(str(int(abs(value)))) + 1) if 1 < abs(value) < 1e7 else digits
    text = mp.nstr(value, digits, strip_zeros=False, min_fixed=-5, max_fixed=8)
    mantissa, _, power = text.partition("e")
    return mantissa.rstrip("."), int(power or 0)


def unsigned(term: Expr) -> tuple[bool, Expr]:
    """Whether a term is written with a minus, and what follows the sign."""
    if isinstance(term, Times | Over) and term.args[0].is_Number and term.args[0] < 0:
        rest = [-term.args[0], *term.args[1:]]
        return True, times(*rest) if isinstance(term, Times) else Over(*rest)
    if term.is_Matrix:
        negative = isinstance(term, sp.MatMul) and unsigned(term.as_coeff_matrices()[0])[0]
        return negative, -term if negative else term
    coefficient, rest = term.as_coeff_Mul()
    if not (coefficient.is_Number and coefficient.is_extended_negative):
        return False, term
    if rest is S.One or coefficient is S.NegativeOne:
        return True, -coefficient if rest is S.One else rest
    return True, sp.Mul(-coefficient, *sp.Mul.make_args(rest), evaluate=False)


@lru_cache(maxsize=4096)
def _spelling(expr: Expr) -> tuple[tuple[str, ...], str]:
    """A cheap alphabetical key. The class and the numbers settle ties, so that it is stable."""
    names = sorted(symbol.name.lower() for symbol in expr.free_symbols if hasattr(symbol, "name"))
    rest = (
        str(abridged(n)) if n.is_Atom else type(n).__name__ for n in sp.preorder_traversal(expr)
    )
    return tuple(names), " ".join(rest)


def summands(expr: Expr) -> list[tuple[bool, Expr]]:
    """Signed terms with no leading minus where one can be avoided: b + n - k - 1, and 1 - x."""
    terms = [unsigned(term) for term in expr.args]
    if isinstance(expr, Plus):
        return terms

    def key(pair: tuple[bool, Expr]) -> tuple[object, ...]:
        negative, term = pair
        if term.is_Matrix:
            return negative, term.has(sp.Identity), -size(term), str(term)
        rest = term.as_coeff_Mul()[1]
        base, degree = rest.as_base_exp()
        degree = degree if base.is_Symbol and degree.is_Integer and degree > 0 else 1
        return (
            (term.is_Number, negative, term.has(Statistic, Element)),
            (-degree, size(rest) if degree == 1 else 0, _spelling(rest)),
        )

    terms.sort(key=key)
    first = next((pair for pair in terms if not pair[0]), terms[0])
    if len(terms) == 2 and terms[1] == (False, 1) and terms[0][1].has(sp.Pow, sp.exp):
        first = terms[1]  # 1 + x^2, but n + 1
    elif is_operator(first[1]) and terms[-1][1].is_Number and not terms[-1][0]:
        first = terms[-1]  # after a sum over data, a number would seem to be summed too
    terms.remove(first)
    return [first, *terms]


class Fraction(NamedTuple):
    """top/bottom, then the factors that stand `beside` it. Each is (base, exponent)."""

    negative: bool
    top: list[Power]
    bottom: list[Power]
    beside: list[Power]


def as_power(factor: Expr) -> Power:
    if isinstance(factor, sp.exp):
        return S.Exp1, factor.args[0]
    if factor.is_Pow or isinstance(factor, Raised | LargePower):
        return factor.args[0], factor.args[1]
    return factor, S.One


def is_operator(expr: Expr) -> bool:
    """Does it reach over whatever is written after it?"""
    return isinstance(expr, Statistic | sp.Integral | sp.Sum) and not isinstance(expr, Mean)


def _is_below(base: Expr, exponent: Expr, facts: Facts) -> bool:
    if base is S.Exp1 or not all(unsigned(part)[0] for part in sp.Add.make_args(exponent)):
        return False
    return bool(exponent.is_Number or (base.is_Add and not mentions(base, facts.unknowns)))


def _rank(pair: Power, facts: Facts) -> tuple[object, ...]:
    """Numbers, constants, then the variable's powers, exponentials, indicators and operators."""
    base, exponent = pair
    varying = mentions(base, facts.unknowns) or mentions(exponent, facts.unknowns)
    if base.is_number and exponent.is_number and base is not S.Exp1:
        kind = (
            0 if base.is_Rational and exponent == 1 else 1 if base.is_Atom or exponent != 1 else 6
        )
    elif is_operator(base) and exponent == 1:
        kind = 9
    elif isinstance(base, sp.Piecewise | special.Indicator | Quantity):
        kind = 8
    elif base is S.Exp1 or isinstance(base, sp.log | special.Cumulative):
        kind = 7
    elif isinstance(base, sp.binomial):
        kind = 2
    else:
        kind = 3 if base.is_Atom or isinstance(base, Mean) else 5 if base.is_Function else 4
    symbolic = not exponent.is_number
    return kind > 6 and kind, varying, symbolic, kind, base.has(Statistic, Element), _spelling(base)


def _merged(powers: list[Power]) -> list[Power]:
    """sqrt(2) sqrt(pi) is sqrt(2 pi), and 2^n pi^n is (2 pi)^n."""
    groups: dict[object, list[Power]] = {}
    for place, (base, exponent) in enumerate(powers):
        shared = exponent == S.Half or (base.is_number and not exponent.is_Integer)
        key = ("shared", exponent) if shared and base is not S.Exp1 else place
        groups.setdefault(key, []).append((base, exponent))
    return [
        own[0] if len(own) == 1 else (sp.Mul(*(base for base, _ in own), evaluate=False), own[0][1])
        for own in groups.values()
    ]


def _looking_positive(powers: list[Power], negative: bool, facts: Facts, free: bool) -> bool:
    """Turn factors round, in place: (1 - x)/log(1/x). A `free` sign may be absorbed."""
    odd = [(k, b) for k, (b, e) in enumerate(powers) if e.is_Integer and e % 2 and not b.is_number]
    logs = [(k, b) for k, b in odd if isinstance(b, sp.log) and b.args[0].is_Symbol]
    sums = [(k, b) for k, b in odd if b.is_Add and size(b, 12) < 12]
    mixed = [(k, b) for k, b in sums if any(unsigned(term)[0] for term in b.args)]
    wrong = [(k, b) for k, b in logs + mixed if facts.constraints and facts.signs(b) <= {-1, 0}]
    if free and len(wrong) % 2 and not negative:
        wrong = []
    for k, base in mixed:
        signs = [unsigned(t)[0] for t in base.args if free or not t.is_Number]
        mostly = all(signs) if free else 2 * sum(signs) > len(signs) > 1
        wrong += [(k, base)] * (mostly and (k, base) not in wrong and not facts.nonnegative(base))
    if free and negative and not wrong:
        wrong = [pair for pair in logs + mixed if not facts.nonnegative(pair[1])][:1]
    for k, base in wrong:
        turned = -base if base.is_Add else sp.log(1 / base.args[0], evaluate=False)
        powers[k] = (turned, powers[k][1])
    return negative != bool(len(wrong) % 2)


def fraction(expr: Expr, facts: Facts, decimals: bool, free: bool = True) -> Fraction:
    """A product as it is written. Unless `free`, it follows a sign that is already set."""
    number, powers = S.One, []
    for factor in sp.Mul.make_args(expr):
        if factor.is_Rational:
            number *= factor
        else:
            powers.append(as_power(factor))
    negative = _looking_positive(powers, number.p < 0, facts, free)
    number = abs(number)
    for k, (base, exponent) in enumerate(powers):
        if base.is_Add and exponent.is_even and all(unsigned(term)[0] for term in base.args):
            powers[k] = (-base, exponent)
    for k, (base, exponent) in enumerate(powers):
        if base.is_Integer and exponent == S.Half and number.q % base.p == 0:
            number, powers[k] = number * base, (base, -S.Half)  # SymPy cleared the denominator
    top = [(b, e) for b, e in powers if not _is_below(b, e, facts)]
    bottom = [(b, -e) for b, e in powers if _is_below(b, e, facts)]
    if decimals and number.q > 1 and number.p > 1 and is_decimal(number):
        top.append((number, S.One))
    else:
        top += [(sp.Integer(number.p), S.One)] * (number.p != 1)
        bottom += [(sp.Integer(number.q), S.One)] * (number.q != 1)
    top, bottom = (sorted(_merged(side), key=lambda p: _rank(p, facts)) for side in (top, bottom))
    tall = [pair for pair in top if _stands_beside(*pair)] if bottom else []
    if any(isinstance(base, sp.Integral | sp.Sum) for base, _ in bottom):
        tall = []
    return Fraction(negative, [pair for pair in top if pair not in tall], bottom, tall)


def has_fraction(expr: Expr) -> bool:
    return any(
        (node.is_Rational and node.q > 1)
        or isinstance(node, Over)
        or (node.is_Pow and node.exp.is_Number and node.exp < 0)
        for node in sp.preorder_traversal(expr)
    )


def gathered(exponent: Expr) -> Expr:
    """An exponent with what all its terms share in front: -(b + 1) x, and (n - 1)/2."""
    if not exponent.is_Add or exponent.has(sp.Pow) or size(exponent, 12) >= 12:
        return exponent
    shared = set.intersection(*(set(sp.Mul.make_args(t.as_coeff_Mul()[1])) for t in exponent.args))
    scales = [term.as_coeff_Mul()[0] for term in exponent.args]
    if not all(scale.is_Rational for scale in scales):
        return exponent
    sign = -1 if all(scale < 0 for scale in scales) else 1
    halves = all(scale.q == 2 for scale in scales)
    front = sp.Mul(sp.Rational(sign, 2 if halves else 1), *shared)
    if front == 1:
        return exponent
    rest = sp.Add(*(term / front for term in exponent.args))
    return sp.Mul(*sp.Mul.make_args(front), rest, evaluate=False)


def is_long_exponent(exponent: Expr) -> bool:
    """Is exp{...} easier to read than a superscript?"""
    return size(exponent, 9) > (2 if has_fraction(exponent) else 4) or any(
        map(is_operator, exponent.atoms(Statistic))
    )


def _stands_beside(base: Expr, exponent: Expr) -> bool:
    if base is S.Exp1:
        return is_long_exponent(exponent)
    if isinstance(base, sp.Integral | sp.Sum | sp.Piecewise | special.Indicator | sp.binomial):
        return True
    return bool(base.is_Add and exponent != S.Half and exponent != 1 and has_fraction(base))


def chains(condition: sp.Basic) -> list[list[object]]:
    """A conjunction as chains [x, "<=", theta, "<=", 1]. Any other part is a list of one."""
    found: list[list[object]] = []
    for part in condition.args if isinstance(condition, sp.And) else [condition]:
        if not isinstance(part, Relational):
            found.append([part])
            continue
        shift, rest = part.lhs.as_coeff_Add() if part.rhs == 0 else (S.Zero, part.lhs)
        own = [rest, part.rel_op, -shift] if shift else [part.lhs, part.rel_op, part.rhs]
        for k, other in enumerate(found):
            if len(other) == 3 and (joined := _chained(_rising(own), _rising(other))):
                found[k] = joined
                break
        else:
            found.append(own)
    return found


def _rising(link: list[object]) -> list[object]:
    left, op, right = link
    return [right, str(op).replace(">", "<"), left] if ">" in str(op) else link


def _chained(a: list[object], b: list[object]) -> list[object] | None:
    for low, high in ((a, b), (b, a)):
        middle = low[2]
        if "<" in str(a[1]) and "<" in str(b[1]) and middle == high[0] and not S(middle).is_number:
            return [*low, *high[1:]]
    return None


def flattened(expr: Expr) -> list[tuple[Expr, sp.Basic]]:
    """Cases within cases as one list, in which the first that holds counts."""
    found = []
    for value, when in expr.args:
        nested = isinstance(value, sp.Piecewise) and value.args[-1][1] is sp.true
        inner = flattened(value) if nested else [(value, sp.true)]
        found += [(own, joined(sp.And, [when, also])) for own, also in inner]
    return found


def main_branch(expr: Expr) -> tuple[Expr, sp.Basic] | None:
    """(formula, where), for a formula that is 0 or has no value elsewhere."""
    if isinstance(expr, sp.Piecewise) and len(expr.args) <= 2:
        value, where = expr.args[0]
        if len(expr.args) == 1 or (expr.args[1][1] is sp.true and expr.args[1][0] in (0, S.NaN)):
            return value, where
    return None


def with_phi(expr: Expr) -> Expr:
    """erf(x/sqrt(2))/2 + 1/2 as Phi(x)."""
    found = {
        f: 2 * special.Phi(z) - 1 if isinstance(f, sp.erf) else 2 * special.Phi(-z)
        for f in expr.atoms(sp.erf, sp.erfc)
        if size(z := sp.sqrt(2) * f.args[0]) < size(f.args[0]) or f.args[0].has(sp.sqrt(2))
    }
    return expr.xreplace(found) if found else expr
