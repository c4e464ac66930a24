"""Expression nodes for what has no closed form: integrals, sums, roots and quantiles.

Each stays an exact expression under `subs`, and gives right digits under `evalf` or raises.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.relational import Relational

from bayes_sym.numeric import divergence
from bayes_sym.numeric.evaluate import Evaluated, evaluate, function_of, sign_of, signs_of
from bayes_sym.numeric.level_sets import Stretch, highest_region
from bayes_sym.numeric.precision import Real, mp, tier, to_relative
from bayes_sym.numeric.profile import Profile, profile
from bayes_sym.numeric.roots import Axis, bracketed, rising_root
from bayes_sym.numeric.series import series
from bayes_sym.numeric.sharpening import longest_number, vanishes
from bayes_sym.numeric.substitution import put
from bayes_sym.numeric.survey import Survey


def _infinity(
    expr: Expr, x: Expr, low: Expr, high: Expr, ends: list[bool], between: bool = False
) -> Real | None:
    signs = {sign for upper in ends for sign in divergence.at_end(expr, x, low, high, upper)}
    signs |= divergence.inside(expr, x, low, high) if between else set()
    return (mp.nan if len(signs) > 1 else mp.inf * signs.pop()) if signs else None


class Bound(sp.Symbol):
    """A variable of integration. It prints like the plain symbol, but no substitution meets it."""


def bind(expr: Expr, x: Expr) -> tuple[Expr, Expr]:
    """`expr` in a bound copy of x, and that copy."""
    bound = Bound(x.name)
    captures = any(x in node.free_symbols for node in expr.atoms(sp.Integral, sp.Sum, Opaque))
    while expr.has(bound) if captures else bound in expr.free_symbols:
        bound = Bound(bound.name + "'")
    return put(expr, {x: bound}), bound


class Opaque(Evaluated, Expr):
    """Keeps SymPy from integrating, or from evaluating merely to learn a sign."""

    __slots__ = ()

    def digits_at(self, values: dict[Expr, Expr], prec: int) -> Real:
        """The value to `prec` bits, with these values put in."""
        return put(self, values).digits(prec) if values else self.digits(prec)

    def digits(self, prec: int) -> Real:
        raise NotImplementedError

    def _to_relative(
        self, compute: Callable[[int], tuple[Real, Real]], prec: int, what: str
    ) -> Real:
        return to_relative(compute, prec, what, longest_number(self), lambda: vanishes(self))

    def zero_if(self) -> Expr | None:
        """A formula that, if it is identically zero, shows that this is zero."""
        return None

    def _eval_is_zero(self) -> None:
        return None

    _eval_is_extended_positive = _eval_is_extended_negative = _eval_is_finite = _eval_is_zero

    def _eval_nseries(self, x: Expr, *args: Any, **options: Any) -> Expr:
        # SymPy would expand an integrand term by term, wherever that is true or not.
        raise NotImplementedError(f"no expansion of {self} is known")

    _eval_lseries = _eval_as_leading_term = _eval_nseries

    def doit(self, **hints: Any) -> Any:
        return self

    def _eval_simplify(self, **options: Any) -> Any:
        return self


class _WithLimits(Opaque):
    __slots__ = ()

    def __new__(cls, function: Expr, *limits: Any) -> Any:
        # SymPy's constructor would fold every Piecewise in the function into one.
        node = Expr.__new__(cls, function, *(sp.Tuple(*limit) for limit in limits))
        node.is_commutative = True
        return node


class Quadrature(_WithLimits, sp.Integral):
    """An integral with no closed form."""

    def _eval_derivative(self, s: Expr) -> Expr | None:
        """SymPy differentiates each branch of an integrand, and so misses a jump that moves."""
        jumps = self.function.atoms(Relational, sp.sign)
        if any(jump.has(s) and jump.has(*self.variables) for jump in jumps):
            return None
        return super()._eval_derivative(s)

    def digits(self, prec: int) -> Real:
        *inner, (x, low, high) = self.limits
        expr = Quadrature(self.function, *inner) if inner else self.function
        if sign_of(high - low) != 1:
            return mp.zero
        integrand, limits = flattened(expr, ((x, low, high),))
        if len(limits) > 1:
            from bayes_sym.numeric.cubature import cubature

            return cubature(integrand, limits, prec)
        if (infinite := _infinity(expr, x, low, high, [False, True], True)) is not None:
            return infinite

        def compute(bits: int) -> tuple[Real, Real]:
            shape = profile(expr, x, low, high, bits)
            return shape.total, shape.size

        return self._to_relative(compute, prec, f"the integral over {x.name}")


@lru_cache(maxsize=256)
def flattened(expr: Expr, limits: tuple[Any, ...]) -> tuple[Expr, tuple[Any, ...]]:
    """Integrals that are factors of an integrand, as one integral with more variables."""
    factors = list(sp.Mul.make_args(expr))
    for k, factor in enumerate(factors):
        if isinstance(factor, Quadrature) and factor.free_symbols:
            fresh = {x: sp.Dummy(x.name) for x in factor.variables}
            factors[k] = put(factor.function, fresh)
            own = [tuple(put(part, fresh) for part in limit) for limit in factor.limits]
            return flattened(sp.Mul(*factors), (*own, *limits))
    return expr, limits


class Series(_WithLimits, sp.Sum):
    """A sum with no closed form."""

    def digits(self, prec: int) -> Real:
        *inner, (x, low, high) = self.limits
        expr = Series(self.function, *inner) if inner else self.function
        ends = [upper for upper, end in ((False, low), (True, high)) if not end.is_Integer]
        if (infinite := _infinity(expr, x, low, high, ends)) is not None:
            return infinite
        return self._to_relative(
            lambda bits: series(expr, x, low, high, tier(bits)), prec, f"the sum over {x}"
        )


class _Solved(Opaque):
    """A number defined by a function of a bound variable: args are (expr, x, low, high, ...)."""

    is_commutative = True

    def __new__(cls, *args: Any) -> Any:
        return Expr.__new__(cls, *map(sp.sympify, args))

    @property
    def bound_symbols(self) -> list[Expr]:
        return [self.args[1]]

    @property
    def free_symbols(self) -> set[Expr]:
        return {s for arg in self.args for s in arg.free_symbols} - {self.args[1]}

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _eval_subs(self, old: Expr, new: Expr) -> Expr | None:
        x = self.args[1]
        if old != x and x not in new.free_symbols:
            return None
        fresh = {x: sp.Dummy(x.name)}
        return self.func(*(part.xreplace(fresh)._subs(old, new) for part in self.args))

    def less(self, amount: Expr) -> Expr:
        """The same number less this amount, as a node of the same kind."""
        expr, x, low, high, *others = self.args
        return self.func(put(expr, {x: x + amount}), x, low - amount, high - amount, *others)

    def _asymmetry(self) -> Expr:
        expr, x = self.args[:2]
        return expr - put(expr, {x: -x})

    def _spans_zero(self) -> bool:
        return bool(evaluate(self.args[2]) <= 0 <= evaluate(self.args[3]))

    def _profile(self, bits: int) -> Profile:
        expr, x, low, high = self.args[:4]
        return profile(expr, x, low, high, bits)


class Root(_Solved):
    """Root(f, x, low, high): the one sign change of f between two finite points."""

    def zero_if(self) -> Expr | None:
        return put(self.args[0], {self.args[1]: sp.S.Zero}) if self._spans_zero() else None

    def digits(self, prec: int) -> Real:
        expr, x, low, high = self.args
        f = function_of(expr, x)

        def compute(bits: int) -> tuple[Real, Real]:
            with mp.workprec(bits + 20):
                a, b = evaluate(low, mp.prec), evaluate(high, mp.prec)
                scale = max(abs(a), abs(b))
                return bracketed(lambda u: f(u, bits), a, b, mp.ldexp(scale, -bits - 2)), scale

        return self._to_relative(compute, prec, f"the root in {x.name}")


class Apex(_Solved):
    """Apex(f, x, low, high): the one maximum of an f that has no derivative in closed form."""

    def zero_if(self) -> Expr | None:
        return self._asymmetry() if self._spans_zero() else None

    def digits(self, prec: int) -> Real:
        expr, x, low, high = self.args
        f = function_of(expr, x)

        def compute(bits: int) -> tuple[Real, Real]:
            with mp.workprec(2 * bits):
                a, b = evaluate(low, mp.prec), evaluate(high, mp.prec)
                h, scale = mp.ldexp(b - a, -bits // 2 - 4), max(abs(a), abs(b))

                def slope(u: Real) -> Real:
                    return f(u + h, 3 * bits // 2 + 20) - f(u - h, 3 * bits // 2 + 20)

                return bracketed(slope, a, b, mp.ldexp(scale, -bits - 2)), scale

        return self._to_relative(compute, prec, f"the mode of {x.name}")


class Preimage(_Solved):
    """Preimage(f, x, low, high, value, ...): where an increasing f reaches the value.

    Two more arguments may say roughly where that is, and how roughly.
    """

    def zero_if(self) -> Expr | None:
        expr, x, _, _, value, *_ = self.args
        return put(expr, {x: sp.S.Zero}) - value if self._spans_zero() else None

    def digits(self, prec: int) -> Real:
        expr, x, low, high, value, *hint = self.args
        # Where it costs no quadrature, the evaluator subtracts, and so sees across a plateau.
        expr, value = (expr, value) if expr.has(Opaque) else (expr - value, sp.S.Zero)
        f, axis = function_of(expr, x), Axis(low, high)

        def root(bits: int, start: Real, step: Real, tolerance: Real) -> Real:
            goal = evaluate(value, mp.prec)
            return rising_root(lambda u: f(axis.point(u)[0], bits) - goal, start, step, tolerance)

        def compute(bits: int) -> tuple[Real, Real]:
            with mp.workprec(bits + 30):
                start, step = mp.zero, mp.one
                if hint and mp.isfinite(u := axis.coordinate(evaluate(hint[0]))):
                    start, step = u, min(1, evaluate(hint[1]) / axis.point(u)[1])
                if expr.has(Quadrature):  # most of the way at a cheap precision
                    start = root(28, start, step / 2, mp.ldexp(step, -24))
                    step = mp.ldexp(step, -22)
                    place, jacobian = axis.point(start)
                    if abs(place) < step * jacobian and (
                        (gap := self.zero_if()) is not None and signs_of(gap) == {0}
                    ):
                        return mp.zero, mp.zero
                return axis.point(root(bits + 6, start, step, mp.ldexp(1, -bits - 2)))

        return self._to_relative(compute, prec, f"the root in {x.name}")

    def _eval_derivative(self, s: Expr) -> Expr:
        expr, x, _, _, value, *_ = self.args
        return put((value.diff(s) - expr.diff(s)) / expr.diff(x), {x: self})


class Quantile(_Solved):
    """Quantile(kernel, x, low, high, p): the point with the share p of the integral below it."""

    def zero_if(self) -> Expr | None:
        low, high, p = self.args[2:]
        return self._asymmetry() if low == -high and p == sp.S.Half else None

    def digits(self, prec: int) -> Real:
        x, low, high, p = self.args[1:]
        if p in (0, 1):
            return evaluate(high if p else low, prec)
        upper = evaluate(p) > 0.5

        def compute(bits: int) -> tuple[Real, Real]:
            shape = self._profile(bits)
            with shape.working():
                return shape.quantile(evaluate(1 - p if upper else p, mp.prec), upper)

        return self._to_relative(compute, prec, f"this quantile of {x.name}")


@lru_cache(maxsize=32)
def region_of(shape: Profile, level: Expr, slope: Expr) -> list[tuple[Stretch, Stretch]]:
    """The highest-density region of a profile, found once for all of its ends.

    The density is that of a function of x with this positive slope.
    """
    heights: Survey = shape
    if shape.x in slope.free_symbols:
        ends = shape.axes[0].low, shape.axes[-1].high
        heights = Survey(shape.expr / slope, shape.x, *ends, shape.bits, False, shape.axes)
    with shape.working():
        return highest_region(shape, heights, evaluate(level, mp.prec))


class RegionEnd(_Solved):
    """RegionEnd(kernel, x, low, high, level, k): end k, from 0, of the highest-density region.

    With one more argument, the region is where the kernel over that argument is highest.
    """

    def digits(self, prec: int) -> Real:
        x, _, _, level, k, *more = self.args[1:]
        slope = more[0] if more else sp.S.One

        def compute(bits: int) -> tuple[Real, Real]:
            shape = self._profile(bits + 10)
            stretch = region_of(shape, level, slope)[k // 2][k % 2]
            with shape.working():
                end: tuple[Real, Real] = stretch.axis.point(stretch.b if k % 2 else stretch.a)
            return end

        return self._to_relative(compute, prec, f"the highest-density region of {x.name}")
