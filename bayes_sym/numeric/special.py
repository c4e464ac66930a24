"""Special functions as SymPy nodes: distribution functions, their inverses, and the indicator."""

from functools import partial
from typing import Any, ClassVar

import sympy as sp
from sympy import Expr, S
from sympy.core.function import ArgumentIndexError

from bayes_sym.numeric import balls, cumulative
from bayes_sym.numeric.build import beta, gamma, power
from bayes_sym.numeric.evaluate import HOLDS, Evaluated, evaluate, holds, signs_of
from bayes_sym.numeric.expansions import Expandable
from bayes_sym.numeric.held import Special


def _is_inside(point: Expr, low: Expr, high: Expr) -> bool:
    return not point.is_number or signs_of(point - low) == signs_of(high - point) == {1}


def _is_zero(shape: Expr) -> Expr:
    """1 for a shape of 0, as at the edge of a discrete family's support, and otherwise 0."""
    return Indicator(-shape, S.Zero)


class Cumulative(Special):
    """A distribution function or its complement. The first argument is the point."""

    rising: ClassVar[bool] = True
    is_iterated = True
    ends: ClassVar[tuple[Expr, Expr]] = (-sp.oo, sp.oo)

    def is_smooth_at(self, end: Expr) -> bool:
        return _is_inside(end, *self.ends)

    def beside(self, end: Expr, side: int | None) -> Expr | None:
        low, high = self.ends
        is_upper = bool(end >= high)
        if end in self.ends and side != (1 if is_upper else -1):
            tail = self.tail(is_upper)
        else:
            tail = S.Zero
        return 1 - tail if is_upper == self.rising else tail

    def tail(self, upper: bool) -> Expr:
        """The mass above the point or below it, in functions that can be expanded at that end."""
        raise NotImplementedError

    def complement(self) -> Expr:
        """1 minus this, without the subtraction."""
        raise NotImplementedError

    def point_at(self, p: Expr) -> Expr:
        """The first argument at which this equals p."""
        raise NotImplementedError

    def slope(self) -> Expr:
        """The derivative in the first argument."""
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> Expr:
        if argindex != 1:
            raise ArgumentIndexError(self, argindex)
        return self.slope()


class Phi(Cumulative):
    """The standard normal distribution function."""

    compute = staticmethod(cumulative.normal_cdf)
    is_iterated = False

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        if isinstance(x, PhiInverse):
            return x.args[0]
        if x.is_Mul and len(x.args) == 2 and x.args[0] == -1 and isinstance(-x, PhiInverse):
            return 1 - (-x).args[0]
        return {S.Zero: S.Half, sp.oo: S.One, -sp.oo: S.Zero}.get(x)

    def complement(self) -> Expr:
        return Phi(-self.args[0])

    def point_at(self, p: Expr) -> Expr:
        return PhiInverse(p)

    def slope(self) -> Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def _eval_rewrite_as_erf(self, x: Expr, **hints: Any) -> Expr:
        return (1 + sp.erf(x / sp.sqrt(2))) / 2

    def _eval_rewrite_as_erfc(self, x: Expr, **hints: Any) -> Expr:
        return sp.erfc(-x / sp.sqrt(2)) / 2

    def tail(self, upper: bool) -> Expr:
        x = self.args[0] if upper else -self.args[0]
        return self.slope() * x / 2 * Tricomi(S.One, S(3) / 2, x**2 / 2)


class StudentCDF(Cumulative):
    """StudentCDF(x, df): the distribution function of Student's t."""

    compute = staticmethod(cumulative.student_cdf)

    @classmethod
    def eval(cls, x: Expr, df: Expr) -> Expr | None:
        if df == 1 and x.is_Rational:
            return S.Half + sp.atan(x) / sp.pi
        return {S.Zero: S.Half, sp.oo: S.One, -sp.oo: S.Zero}.get(x)

    def complement(self) -> Expr:
        return StudentCDF(-self.args[0], self.args[1])

    def point_at(self, p: Expr) -> Expr:
        return StudentQuantile(p, self.args[1])

    def slope(self) -> Expr:
        x, df = self.args
        return power(1 + x**2 / df, -(df + 1) / 2) / (sp.sqrt(df) * beta(df / 2, S.Half))

    def tail(self, upper: bool) -> Expr:
        x, df = self.args
        return BetaCDF(df / (df + x**2), df / 2, S.Half, evaluate=False).tail(False) / 2


class BetaCDF(Cumulative):
    """BetaCDF(x, a, b): the regularised incomplete beta function I_x(a, b)."""

    compute = staticmethod(cumulative.beta_cdf)
    ends = (S.Zero, S.One)

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.args[0], 1 - self.args[0], *self.args[1:])

    @classmethod
    def eval(cls, x: Expr, a: Expr, b: Expr) -> Expr | None:
        if x.is_Number and not 0 <= x <= 1:
            return S.One if x > 0 else S.Zero
        if x in (0, 1):
            return 1 - _is_zero(b) if x else _is_zero(a)
        if (a == 0) != (b == 0) and x.is_number:
            return S.One if a == 0 else S.Zero
        if b == 1 or a == 1:
            return power(x, a) if b == 1 else 1 - power(1 - x, b)
        if x == S.Half and a == b:
            return S.Half
        if x.is_Rational and a.is_Integer and b.is_Integer and a > 0 < b:
            n = int(a + b - 1)
            if n * x.q.bit_length() <= 600:
                ways = (
                    sp.binomial(n, j) * x.p**j * (x.q - x.p) ** (n - j) for j in range(a, n + 1)
                )
                return sp.Add(*ways) / x.q**n
        return None

    def complement(self) -> Expr:
        x, a, b = self.args
        return BetaCDF(1 - x, b, a)

    def point_at(self, p: Expr) -> Expr:
        return BetaQuantile(p, *self.args[1:])

    def slope(self) -> Expr:
        x, a, b = self.args
        return power(x, a - 1) * power(1 - x, b - 1) / beta(a, b)

    def tail(self, upper: bool) -> Expr:
        x, a, b = self.args
        x, a, b = (1 - x, b, a) if upper else (x, a, b)
        return power(x, a) / (a * beta(a, b)) * hyper([a, 1 - b], [a + 1], x)

    def _eval_rewrite_as_betainc(self, x: Expr, a: Expr, b: Expr, **hints: Any) -> Expr:
        return sp.betainc_regularized(a, b, 0, x)


class GammaCDF(Cumulative):
    """GammaCDF(x, a): the regularised lower incomplete gamma function P(a, x)."""

    compute = staticmethod(partial(cumulative.gamma_tail, upper=False))
    ends = (S.Zero, sp.oo)

    @classmethod
    def eval(cls, x: Expr, a: Expr) -> Expr | None:
        if x in (0, sp.oo) and a is not sp.oo:
            return S.One if x else _is_zero(a)
        return 1 - sp.exp(-x) if a == 1 else None

    def complement(self) -> Expr:
        return GammaSF(*self.args)

    def point_at(self, p: Expr) -> Expr:
        return GammaQuantile(p, self.args[1])

    def slope(self) -> Expr:
        x, a = self.args
        return power(x, a - 1) * sp.exp(-x) / gamma(a)

    def tail(self, upper: bool) -> Expr:
        x, a = self.args
        rest = sp.exp(-x) * Tricomi(S.One, a + 1, x) if upper else hyper([a], [a + 1], -x) / a
        return power(x, a) * rest / gamma(a)

    def _eval_rewrite_as_uppergamma(self, x: Expr, a: Expr, **hints: Any) -> Expr:
        return 1 - sp.uppergamma(a, x) / sp.gamma(a)


class GammaSF(Cumulative):
    """GammaSF(x, a): the regularised upper incomplete gamma function Q(a, x)."""

    rising = False
    compute = staticmethod(partial(cumulative.gamma_tail, upper=True))
    ends = (S.Zero, sp.oo)

    @classmethod
    def eval(cls, x: Expr, a: Expr) -> Expr | None:
        if x in (0, sp.oo) and a is not sp.oo:
            return S.Zero if x else 1 - _is_zero(a)
        return sp.exp(-x) if a == 1 else None

    def complement(self) -> Expr:
        return GammaCDF(*self.args)

    def point_at(self, p: Expr) -> Expr:
        return GammaQuantile(1 - p, self.args[1])

    def slope(self) -> Expr:
        return -GammaCDF(*self.args, evaluate=False).slope()

    def tail(self, upper: bool) -> Expr:
        return GammaCDF(*self.args, evaluate=False).tail(upper)

    def _eval_rewrite_as_uppergamma(self, x: Expr, a: Expr, **hints: Any) -> Expr:
        return sp.uppergamma(a, x) / sp.gamma(a)


class Between(Special):
    """Between(F(high), F(low)): their difference, taken in whichever tail keeps its digits."""

    @classmethod
    def eval(cls, larger: Expr, smaller: Expr) -> Expr | None:
        if not (isinstance(larger, Cumulative) and isinstance(smaller, Cumulative)):
            return larger - smaller
        if not (larger.free_symbols or smaller.free_symbols):
            if evaluate(smaller, 10) > 0.5:
                return smaller.complement() - larger.complement()
            return larger - smaller
        return None

    def _sympystr(self, printer: Any) -> str:
        return "({} - {})".format(*map(printer._print, self.args))

    def spelled_out(self) -> Expr:
        larger, smaller = self.args
        upper = smaller.complement() - larger.complement()
        far = sp.Gt(smaller, S.Half, evaluate=False)
        return sp.Piecewise((upper, far), (larger - smaller, True), evaluate=False)

    def fdiff(self, argindex: int = 1) -> Expr:
        return S.One if argindex == 1 else S.NegativeOne

    def doit(self, **hints: Any) -> Expr:
        return self.args[0] - self.args[1]

    def _approach(self, x: Expr, to: Expr, way: str) -> tuple[Expr, Expr | None]:
        return sp.nan, self.doit()


class Inverse(Special):
    """A quantile function. The first argument is the probability."""

    is_iterated = True
    inverts: ClassVar[type[Cumulative]]

    def is_smooth_at(self, end: Expr) -> bool:
        return _is_inside(end, S.Zero, S.One)

    def fdiff(self, argindex: int = 1) -> Expr:
        if argindex != 1:
            raise ArgumentIndexError(self, argindex)
        return 1 / self.inverts(self, *self.args[1:], evaluate=False).slope()

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.args[0], 1 - self.args[0], *self.args[1:])


class BetaQuantile(Inverse):
    """BetaQuantile(p, a, b): the x with I_x(a, b) = p."""

    compute = staticmethod(cumulative.beta_quantile)
    inverts = BetaCDF

    @classmethod
    def eval(cls, p: Expr, a: Expr, b: Expr) -> Expr | None:
        if p in (0, 1) or (p == S.Half and a == b):
            return p
        if b == 1:
            return power(p, 1 / a)
        return 1 - power(1 - p, 1 / b) if a == 1 else None


class GammaQuantile(Inverse):
    """GammaQuantile(p, a): the x with P(a, x) = p."""

    compute = staticmethod(cumulative.gamma_quantile)
    inverts = GammaCDF

    @classmethod
    def eval(cls, p: Expr, a: Expr) -> Expr | None:
        if p in (0, 1):
            return sp.oo if p else p
        return -sp.log(1 - p) if a == 1 else None


class _SymmetricInverse(Inverse):
    @property
    def operands(self) -> tuple[Expr, ...]:
        p = self.args[0]
        return (p, 1 - p, p - S.Half, *self.args[1:])

    @classmethod
    def eval(cls, p: Expr, *shape: Expr) -> Expr | None:
        if p.is_Rational and p < S.Half:
            return -cls(1 - p, *shape)
        return {S.Half: S.Zero, S.One: sp.oo}.get(p)


class PhiInverse(_SymmetricInverse):
    """The standard normal quantile."""

    compute = staticmethod(cumulative.normal_quantile)
    inverts = Phi
    is_iterated = False

    def _eval_rewrite_as_erf(self, p: Expr, **hints: Any) -> Expr:
        return sp.sqrt(2) * sp.erfinv(2 * p - 1)


class StudentQuantile(_SymmetricInverse):
    """StudentQuantile(p, df): the quantile of Student's t."""

    compute = staticmethod(cumulative.student_quantile)
    inverts = StudentCDF


class Tricomi(Special):
    """Tricomi(a, b, z): the confluent hypergeometric function U."""

    compute = staticmethod(balls.tricomi)
    point_index = 2

    def fdiff(self, argindex: int = 3) -> Expr:
        if argindex != 3:
            raise ArgumentIndexError(self, argindex)
        a, b, z = self.args
        return -a * Tricomi(a + 1, b + 1, z)

    def is_smooth_at(self, end: Expr) -> bool:
        return _is_inside(end, S.Zero, sp.oo)

    def beside(self, end: Expr, side: int | None) -> Expr | None:
        a, b, z = self.args
        return power(z, -a) * _ScaledTricomi(1 / z, a, b) if end is sp.oo else None


class _ScaledTricomi(Special):
    """_ScaledTricomi(1/z, a, b) is z^a U(a, b, z), whose derivatives at 0 give its asymptotics."""

    @classmethod
    def eval(cls, w: Expr, a: Expr, b: Expr) -> Expr | None:
        return S.One if w == 0 else None

    def is_smooth_at(self, end: Expr) -> bool:
        return bool(end == 0)

    def fdiff(self, argindex: int = 1) -> Expr:
        w, a, b = self.args
        return -a * (a - b + 1) * _ScaledTricomi(w, a + 1, b)


class hyper(Evaluated, Expandable, sp.hyper):  # noqa: N801 - printers find it by SymPy's name
    """SymPy's hypergeometric function, which does not know that it is a number when it is one."""

    point_index = 2

    @classmethod
    def eval(cls, ap: sp.Tuple, bq: sp.Tuple, z: Expr) -> Expr | None:
        return S.One if z == 0 else None

    def is_smooth_at(self, end: Expr) -> bool:
        return _is_inside(end, -sp.oo, S.One if len(self.ap) > len(self.bq) else sp.oo)

    def fdiff(self, argindex: int = 3) -> Expr:
        return super().fdiff(argindex).replace(sp.hyper, hyper)

    @property
    def is_number(self) -> bool:
        return not self.free_symbols


class Indicator(Special):
    """Indicator(gap, strict): 1 if gap > 0, or gap = 0 when not strict; otherwise 0."""

    jumps_at_zero = True

    def beside(self, end: Expr, side: int | None) -> Expr | None:
        signs = {side} if end == 0 else signs_of(end) if end.is_number else None
        return S.One if signs == {1} else S.Zero if signs == {-1} else None

    @classmethod
    def eval(cls, gap: Expr, strict: Expr) -> Expr | None:
        if gap.is_Rational:
            return S.One if gap.p > 0 or (gap.p == 0 and not strict) else S.Zero
        truth = holds(signs_of(gap), HOLDS[">" if strict else ">="]) if gap.is_number else None
        return None if truth is None else S(int(truth))
