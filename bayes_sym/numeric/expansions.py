"""Series and limits of our functions, for SymPy.

SymPy's defaults take any function for analytic everywhere, and so give wrong answers at the ends
of its range. Here a function is expanded only where it says that it is smooth, or through an
identity that holds beside an end. Elsewhere it refuses as SymPy does, with NotImplementedError.
"""

from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.function import PoleError


class Expandable:
    """Mixed into a function, of which only the argument at `point_index` may vary."""

    __slots__ = ()
    point_index = 0

    def is_smooth_at(self, end: Expr) -> bool:
        """Is it analytic in its point round this limit? A formula stands for its usual values."""
        return False

    def beside(self, end: Expr, side: int | None) -> Expr | None:
        """The same value in other functions, for a point that nears `end` from this side."""
        return None

    def _refusal(self) -> NotImplementedError:
        return NotImplementedError(f"no expansion of {self} is known here")

    def _approach(self: Any, x: Expr, to: Expr, way: str) -> tuple[Expr, Expr | None]:
        """The limit of the point as x goes to `to`, and unless it is smooth there, another form."""
        point = self.args[self.point_index]
        if sum(x in arg.free_symbols for arg in self.args) != 1 or x not in point.free_symbols:
            raise self._refusal()
        end = sp.limit(point, x, to, way)
        if end not in (sp.oo, -sp.oo):
            if end.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo, sp.oo, -sp.oo):
                raise self._refusal()
            if self.is_smooth_at(end):
                return end, None
        nearness = -end if end.is_infinite else sp.limit(1 / (point - end), x, to, way)
        if (other := self.beside(end, {sp.oo: 1, -sp.oo: -1}.get(nearness))) is None:
            raise self._refusal()
        return end, other

    def _at(self: Any, point: Expr) -> Expr:
        k = self.point_index
        return self.func(*self.args[:k], point, *self.args[k + 1 :])

    def _eval_rewrite_as_tractable(
        self: Any, *args: Expr, limitvar: Expr | None = None, **hints: Any
    ) -> Expr | None:
        node = self.func(*args)
        if limitvar not in node.free_symbols or not isinstance(node, Expandable):
            return node
        other = node._approach(limitvar, sp.oo, "-")[1]
        return node if other is None else other.rewrite("tractable", limitvar=limitvar)

    def _eval_nseries(self: Any, x: Expr, n: Any, logx: Any, cdir: Any = 0) -> Expr:
        end, other = self._approach(x, S.Zero, "-" if cdir == -1 else "+")
        if other is not None:
            return other.nseries(x, n=n, logx=logx, cdir=cdir)
        t = sp.Dummy("t")
        slope, coefficients = self._at(t), []
        step = self.args[self.point_index] - end
        for k in range(_terms_needed(step, x, n, logx)):
            coefficients.append(slope.subs(t, end) / sp.factorial(k))
            slope = slope.diff(t)
        return _power_series(coefficients, step, x, n, logx, cdir)

    def _eval_as_leading_term(self: Any, x: Expr, logx: Any, cdir: Any) -> Expr:
        end, other = self._approach(x, S.Zero, "-" if cdir == -1 else "+")
        if other is not None and other.has(sp.exp):
            raise PoleError(f"{self} is not like a power here")
        if other is None and (other := self._at(end)) == 0:
            step = self.args[self.point_index] - end
            other = self._at(t := sp.Dummy("t")).diff(t).subs(t, end) * step
        if other == 0 and self.is_smooth_at(end):
            raise self._refusal()
        return other.as_leading_term(x, logx=logx, cdir=cdir)


def _terms_needed(step: Expr, x: Expr, n: Any, logx: Any) -> int:
    """How many powers of a step that vanishes with x reach the order x^n."""
    try:
        order = step.leadterm(x, logx=logx)[1]
    except (ValueError, PoleError):
        order = S.Zero
    if not (order.is_number and order.is_positive):
        raise NotImplementedError(f"{step} is not like a power of {x}")
    return max(int(sp.ceiling(n / order)), 1)


def _power_series(
    coefficients: list[Expr], step: Expr, x: Expr, n: Any, logx: Any, cdir: Any
) -> Expr:
    """The sum of coefficients[k] step^k, to the order x^n."""
    step, total = step.nseries(x, n=n, logx=logx, cdir=cdir), S.Zero
    for coefficient in reversed(coefficients):
        total = sp.expand_mul(total * step + coefficient) + sp.Order(x**n, x)
    return total
