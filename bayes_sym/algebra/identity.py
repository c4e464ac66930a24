"""Prove that two expressions without cases are equal, by putting their difference in a normal form.

An expression becomes a quotient of sums of monomials. A monomial is a rational function times
symbolic powers of irreducible bases, and each other function is written through one
representative of all those that a recurrence or a symmetry relates. Every rewrite is an identity
under the facts, so a difference that comes to zero is zero. One that does not may still be.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import gammas
from bayes_sym.algebra.atoms import Product, Statistic, Total
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import coefficients, factor_list, generators, is_zero
from bayes_sym.algebra.statistics import in_moments, reduced
from bayes_sym.numeric import build, special
from bayes_sym.numeric.held import Held, LargeGamma, LargePower
from bayes_sym.numeric.substitution import rebuilt

_MAX_MONOMIALS = 400
_MAX_SHIFT = 24  # steps of a recurrence, and the largest power that is multiplied out


class GiveUp(Exception):
    """The normal form is too long, or has a zero below the line."""


class Monomial(NamedTuple):
    coefficient: Expr
    powers: dict[Expr, Expr]  # base -> exponent; the base of an exponential is E

    @property
    def expr(self) -> Expr:
        powers = (  # SymPy's product would write 2^(10^9) out
            build.power(b, e)
            if b.is_Number and e.is_Rational
            else sp.Pow(b, e, evaluate=b is S.Exp1)
            for b, e in self.powers.items()
        )
        return sp.Mul(self.coefficient, *powers)

    def times(self, other: "Monomial", n: Expr | int = 1) -> "Monomial":
        """This times other^n."""
        powers = dict(self.powers)
        for base, exponent in other.powers.items():
            powers[base] = powers.get(base, S.Zero) + n * exponent
        return Monomial(self.coefficient * other.coefficient**n, powers)


Sum: TypeAlias = list[Monomial]
Quotient: TypeAlias = tuple[Sum, Sum]

_ONE = Monomial(S.One, {})


def _constant(expr: Expr) -> Expr | None:
    """The number that a rational function is, if it is one."""
    if expr.is_Rational:
        return expr
    coefficient, factors = factor_list(expr)
    return None if factors and coefficient != 0 else coefficient


def _rational_part(monomial: Monomial) -> Expr | None:
    """The monomial as a rational function, if all its exponents are whole numbers."""
    factors = [monomial.coefficient]
    for base, exponent in monomial.powers.items():
        n = _constant(exponent)
        if n is None or not n.is_Integer or abs(n) > (0 if base is S.Exp1 else 1000):
            return None
        factors.append(base**n)
    return sp.Mul(*factors)


def _gathered(monomials: Sum) -> Sum:
    """Like monomials added, and those that cancel dropped."""
    if len(monomials) > _MAX_MONOMIALS:
        raise GiveUp
    groups: list[tuple[Monomial, list[Expr]]] = []
    for monomial in monomials:
        for leader, parts in groups:
            if (part := _rational_part(monomial.times(leader, -1))) is not None:
                parts.append(part)
                break
        else:
            groups.append((Monomial(S.One, monomial.powers), [monomial.coefficient]))
    sums = ((sp.Add(*parts), leader.powers) for leader, parts in groups)
    return [Monomial(total, powers) for total, powers in sums if not is_zero(total)]


def _multiplied(a: Sum, b: Sum) -> Sum:
    products = [x.times(y) for x in a for y in b]
    return _gathered(products) if min(len(a), len(b)) > 1 else products


def _raised(quotient: Quotient, n: int) -> Quotient:
    top, bottom = quotient if n > 0 else quotient[::-1]
    if not bottom:
        raise GiveUp
    if len(bottom) == 1:
        top, bottom = [m.times(bottom[0], -1) for m in top], [_ONE]
    if len(top) == len(bottom) == 1:
        return [_ONE.times(top[0], abs(n))], bottom
    if abs(n) > _MAX_SHIFT:
        raise GiveUp
    result: Quotient = ([_ONE], [_ONE])
    for _ in range(abs(n)):
        result = _multiplied(result[0], top), _multiplied(result[1], bottom)
    return result


class Normaliser:
    """Normal forms under one set of facts. It remembers the representatives that it has chosen."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._bases: list[Expr] = []
        self._functions: dict[type, list[Expr]] = {}
        self._forms: dict[Expr, Quotient] = {}

    def same(self, a: sp.Basic, b: sp.Basic) -> bool:
        if a == b or not (isinstance(a, Expr) and isinstance(b, Expr)):
            return bool(a == b)
        # Asked of every number, `is_infinite` would have SymPy evaluate it, however long it is.
        is_infinite = any(x.has(sp.oo, -sp.oo, sp.zoo) and x.is_infinite for x in (a, b))
        return not is_infinite and not _gathered(self.form(a - b)[0])

    def form(self, expr: Expr) -> Quotient:
        if expr not in self._forms:
            self._forms[expr] = self._form(expr)
        return self._forms[expr]

    def _form(self, expr: Expr) -> Quotient:
        if expr.is_Add or expr.is_Mul:
            top, bottom = self.form(expr.args[0])
            for a, b in map(self.form, expr.args[1:]):
                if expr.is_Mul:
                    top, bottom = _multiplied(top, a), _multiplied(bottom, b)
                elif b == bottom:
                    top = top + a
                else:
                    top = _multiplied(top, b) + _multiplied(a, bottom)
                    bottom = _multiplied(bottom, b)
            return _gathered(top) if expr.is_Add else top, bottom
        if expr is S.Exp1 or isinstance(expr, sp.exp):
            return [self._exponential(self.plain(expr.as_base_exp()[1]))], [_ONE]
        if expr.is_Pow and expr.exp.is_Integer:
            return _raised(self.form(expr.base), int(expr.exp))
        if expr.is_Pow or isinstance(expr, LargePower):
            exponent = self.plain(expr.args[1])
            factors = self._factors(expr.args[0], self.facts.is_integer(expr.args[1]))
            return [self._monomial([(base, n * exponent) for base, n in factors])], [_ONE]
        if (other := _respelled(expr, self.facts)) is not None:
            return self.form(other)
        return [Monomial(self._function(expr) if expr.args else expr, {})], [_ONE]

    def plain(self, expr: Expr) -> Expr:
        """The normal form as an expression again, to stand inside a function."""
        top, bottom = (sp.Add(*(m.expr for m in part)) for part in self.form(expr))
        return top / bottom

    def _monomial(self, pairs: list[tuple[Expr, Expr]]) -> Monomial:
        found = _ONE
        for base, exponent in pairs:
            own = (
                self._exponential(exponent) if base is S.Exp1 else Monomial(S.One, {base: exponent})
            )
            found = found.times(own)
        return found

    def _exponential(self, exponent: Expr) -> Monomial:
        """e^(c log u + rest) is u^c e^rest."""
        powers = {}
        for log in dict.fromkeys(g for g in generators(exponent) if isinstance(g, sp.log)):
            if line := coefficients(exponent, log):
                exponent, powers[log.args[0]] = line[0], sp.Add(*line[1:])
        return Monomial(S.One, powers | {S.Exp1: exponent})

    def _factors(self, expr: Expr, any_sign: bool = False) -> Iterator[tuple[Expr, Expr]]:
        """Bases and exponents whose product is `expr`. At most one base may be negative."""
        top, bottom = self.form(expr)
        if not top:
            yield S.Zero, S.One
            return
        if len(top) == len(bottom) == 1 and (
            any_sign or all(map(self.facts.nonnegative, (*top[0].powers, *bottom[0].powers)))
        ):
            rational, powers = top[0].times(bottom[0], -1)
            yield from powers.items()
        else:
            rational = self.plain(expr)
        number, factors = factor_list(rational, True)
        doubtful = []
        for factor, n in factors:
            factor, multiple = self._base(factor)
            number *= multiple**n
            if any_sign or self.facts.nonnegative(factor):
                yield factor, S(n)
            elif n % 2 == 0:
                yield factor**2, S(n // 2)
            else:
                doubtful.append(factor**n)
        if doubtful or number < 0:
            yield sp.Mul(sp.sign(number), *doubtful), S.One
        if (number.p * number.q).bit_length() > 200:
            yield abs(number), S.One
        else:
            yield from ((S(p), S(n)) for p, n in abs(number).factors(limit=2**12).items())

    def _base(self, factor: Expr) -> tuple[Expr, Expr]:
        """The representative of a factor's multiples, and which multiple this is."""
        for known in self._bases:
            if known.free_symbols == factor.free_symbols and (c := _constant(factor / known)):
                return known, c
        sign = S.NegativeOne if self.facts.signs(factor) <= {-1, 0} else S.One
        self._bases.append(sign * factor)
        return sign * factor, sign

    def _known(self, function: Expr) -> Expr | None:
        for known in self._functions.get(type(function), ()):
            if len(known.args) == len(function.args) and all(
                map(self.same, known.args, function.args)
            ):
                return known
        return None

    def _shifted(self, function: Expr) -> Expr | None:
        """Gamma(a + m) or polygamma(r, a + m) through a representative at a, by recurrence."""
        *order, argument = function.args
        for known in self._functions.get(type(function), ()):
            m = _constant(self.plain(argument - known.args[-1]))
            if m is None or not m.is_Integer or abs(m) > _MAX_SHIFT or [*known.args[:-1]] != order:
                continue
            between = [self.plain(known.args[-1]) + j for j in range(min(m, 0), max(m, 0))]
            if not order:
                return known * sp.Mul(*between) ** sp.sign(m)
            (r,) = order
            steps = ((-1) ** r * sp.factorial(r) / x ** (r + 1) for x in between)
            return known + sp.sign(m) * sp.Add(*steps)
        return None

    def _function(self, function: Expr) -> Expr:
        if isinstance(function, sp.log):
            pairs = list(self._factors(function.args[0]))
            return sp.Add(*(n * sp.log(b, evaluate=b is S.Exp1) for b, n in pairs))
        if isinstance(function, Statistic) or hasattr(function, "bound_symbols"):
            return function
        if isinstance(function, sp.gamma | LargeGamma | sp.polygamma):
            found = self._shifted(function)
        else:
            found = self._known(function)
        if found is None and isinstance(function, special.Cumulative):
            other = self._known(function.complement())
            found = None if other is None else 1 - other
        if found is None:
            self._functions.setdefault(type(function), []).append(function)
        return function if found is None else found


def _respelled(function: Expr, facts: Facts) -> Expr | None:
    """A function in terms of the few that have a normal form."""
    if isinstance(function, sp.beta | sp.binomial | sp.factorial):
        return sp.Mul(*(build.gamma(a) ** n for a, n in gammas.as_gammas(function)))
    if isinstance(function, sp.erf | sp.erfc):
        tail = 2 * special.Phi(-sp.sqrt(2) * function.args[0])
        return tail if isinstance(function, sp.erfc) else 1 - tail
    if isinstance(function, sp.uppergamma) and facts.positive(function.args[0]):
        return build.gamma(function.args[0]) * special.GammaSF(*function.args[::-1])
    if isinstance(function, special.Between):
        return function.args[0] - function.args[1]
    if isinstance(function, Held):
        return function.args[0]
    if isinstance(function, sp.harmonic) and len(function.args) == 1:
        return sp.polygamma(0, function.args[0] + 1, evaluate=False) + sp.EulerGamma
    if isinstance(function, sp.floor) and facts.is_integer(function.args[0]):
        return function.args[0]
    if isinstance(function, Product) and facts.positive(function.body):
        return sp.exp(in_moments(Total(sp.log(function.body), function.length), facts))
    return None


def _in_raw_sums(expr: Expr, facts: Facts) -> Expr:
    if isinstance(expr, Statistic):
        return in_moments(reduced(expr, facts), facts)
    return rebuilt(expr, [_in_raw_sums(arg, facts) for arg in expr.args]) if expr.args else expr


def identical(a: Expr, b: Expr, facts: Facts) -> bool:
    """Is a = b proved, wherever the facts hold and both are defined?

    >>> n = sp.Symbol("n")
    >>> identical(sp.beta(n + 1, 2) / sp.beta(n, 2), n / (n + 2), Facts())
    True
    """
    if a == b or any(side.has(sp.nan, sp.zoo) for side in (a, b)):
        return bool(a == b)
    try:
        return Normaliser(facts).same(_in_raw_sums(a, facts), _in_raw_sums(b, facts))
    except GiveUp:
        return False
