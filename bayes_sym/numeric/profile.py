"""Adaptive quadrature of one function of one variable, kept for later masses and quantiles.

Every peak gets panels of its own width, so that no Gauss rule can step over it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.gauss import gauss_rule
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.roots import Axis, bracketed
from bayes_sym.numeric.survey import Survey

MAX_PANELS = 4000
_FARTHEST = 2**24


@dataclass(frozen=True)
class Panel:
    """The stretch (a, b) of an axis. Until a rule is applied, `error` bounds its whole mass."""

    axis: Axis
    a: Real
    b: Real
    error: Real
    value: Real = 0
    integrated: bool = False
    step: Real = 0  # for an infinite panel, the length of the next piece to cut off


class Profile(Survey):
    """The integral of `expr` over (low, high) to `bits` bits."""

    def __init__(self, expr: Expr, x: Expr, low: Expr, high: Expr, bits: int) -> None:
        super().__init__(expr, x, low, high, bits, weighted=True)
        self._eps = mp.ldexp(1, -bits - 6)
        with self.working():
            self.panels = self._settled([p for axis in self.axes for p in self._layout(axis)])
            self.total = mp.fsum(p.value for p in self.panels)
            self.size = mp.fsum(abs(p.value) for p in self.panels)

    def _layout(self, axis: Axis) -> list[Panel]:
        edges = self.edges[axis]
        return [
            self._tail(axis, edges[0], edges[0] - edges[1]),
            *(self._panel(axis, a, b) for a, b in pairwise(edges)),
            self._tail(axis, edges[-1], edges[-1] - edges[-2]),
        ]

    def _panel(self, axis: Axis, a: Real, b: Real) -> Panel:
        if mp.isinf(a) or mp.isinf(b):
            return self._tail(axis, b, -mp.one) if mp.isinf(a) else self._tail(axis, a, mp.one)
        top = max(abs(self.sample(axis, u)) for u in (a, (a + b) / 2, b))
        return Panel(axis, a, b, 4 * top * (b - a))

    def _tail(self, axis: Axis, edge: Real, step: Real) -> Panel:
        if abs(edge) > _FARTHEST:
            raise TooComplex(
                f"the integral over {self.x.name} converges too slowly to evaluate, or diverges. "
                "Use a prior with lighter tails."
            )
        here, beyond = abs(self.sample(axis, edge)), abs(self.sample(axis, edge + step))
        if beyond and beyond >= here:
            error = 2**20 * beyond * abs(step) / self._eps
        else:
            error = 2**10 * here * max(1, abs(step) / (1 - beyond / here)) if here else mp.zero
        a, b = (edge, mp.inf) if step > 0 else (mp.ninf, edge)
        return Panel(axis, a, b, error, step=step)

    def _halves(self, panel: Panel) -> list[Panel]:
        axis, a, b, step = panel.axis, panel.a, panel.b, panel.step
        if step > 0:
            return [self._panel(axis, a, a + step), self._tail(axis, a + step, 2 * step)]
        if step < 0:
            return [self._tail(axis, b + step, 2 * step), self._panel(axis, b + step, b)]
        middle = (a + b) / 2
        if not a < middle < b:
            raise TooComplex(
                f"the integrand jumps in {self.x.name}. Write the jump as a conditional."
            )
        return [self._panel(axis, a, middle), self._panel(axis, middle, b)]

    def _improved(self, panel: Panel, allowed: Real) -> list[Panel]:
        axis, a, b = panel.axis, panel.a, panel.b
        if panel.integrated or panel.step:
            return self._halves(panel)
        left, centre, right = (self.sample(axis, u) for u in (a, (a + b) / 2, b))
        if abs(centre) < max(abs(left), abs(right)) * 1e-8:
            return self._halves(panel)
        bits = min(self.bits, mp.mag(panel.error) - mp.mag(allowed)) if allowed else self.bits
        nodes, weights, outward = gauss_rule(8 * (bits // 26 + 1), self.precision)
        middle, half = (a + b) / 2, (b - a) / 2
        values = [self.sample(axis, middle + half * node) for node in nodes]
        top = max(map(abs, (*values, left, centre, right)))
        if not top:
            return [replace(panel, error=mp.zero, integrated=True)]
        # The rule's polynomial is tested against both ends. Its integral has twice its digits
        # for an analytic function; half as many again are claimed.
        miss = max(
            abs(mp.fdot(outward, values) - right), abs(mp.fdot(outward, values[::-1]) - left)
        )
        error = half * miss * mp.sqrt(min(1, miss / top))
        return [Panel(axis, a, b, error, half * mp.fdot(weights, values), True)]

    def _settled(self, panels: list[Panel], floor: Real = 0) -> list[Panel]:
        """Refine until each error is small beside the panels' mass, or beside `floor`."""
        while panels:
            allowed = self._eps * max(floor, mp.fsum(abs(p.value) for p in panels))
            worst = max(p.error for p in panels)
            if worst <= allowed:
                break
            if len(panels) > MAX_PANELS:
                raise TooComplex(
                    f"the integral over {self.x.name} needs more than {MAX_PANELS} panels, so it "
                    "oscillates or jumps too often. Smooth the model or narrow the range."
                )
            bar = max(allowed, worst / 256)
            panels = [
                q for p in panels for q in (self._improved(p, allowed) if p.error > bar else [p])
            ]
        return panels

    def mass(self, axis: Axis, a: Real, b: Real, floor: Real = 0) -> Real:
        """The integral between two coordinates of one axis."""
        parts = [
            p if a <= p.a and p.b <= b else self._panel(axis, max(a, p.a), min(b, p.b))
            for p in self.panels
            if p.axis == axis and p.a < b and a < p.b
        ]
        return mp.fsum(p.value for p in self._settled(parts, floor))

    def quantile(self, share: Real, upper: bool) -> tuple[Real, Real]:
        """The point with this share of the mass below it (or above), and the scale of its error."""
        wanted = share * self.total
        allowed, left = wanted * self._eps, wanted
        stack = list(self.panels) if upper else self.panels[::-1]
        while True:
            panel = stack.pop()
            if panel.value > 64 * wanted:
                parts = self._halves(panel)
            elif panel.error > allowed:
                parts = self._improved(panel, allowed)
            elif panel.value < left - 4 * allowed:
                left -= panel.value
                continue
            else:
                break
            stack += parts if upper else parts[::-1]
        axis, edge, direction = panel.axis, panel.b if upper else panel.a, -1 if upper else 1

        def excess(u: Real) -> Real:
            part = self._panel(axis, min(edge, u), max(edge, u))
            return direction * (mp.fsum(p.value for p in self._settled([part], wanted)) - left)

        u = self._newton(excess, panel, edge + direction * (panel.b - panel.a) * left / panel.value)
        place, jacobian = axis.point(u)
        return place, wanted * jacobian / self.sample(axis, u) if self.sample(axis, u) else mp.inf

    def _newton(self, excess: Callable[[Real], Real], panel: Panel, u: Real) -> Real:
        """The root in a panel of an integral whose derivative is the integrand."""
        width = panel.b - panel.a
        for _ in range(12):
            if not (panel.a <= u <= panel.b and self.sample(panel.axis, u)):
                break
            step = excess(u) / self.sample(panel.axis, u)
            u -= step
            if (64 * step / width) ** 2 < self._eps:
                return u
        return bracketed(excess, panel.a, panel.b, width * self._eps)


def profile(expr: Expr, x: Expr, low: Expr, high: Expr, bits: int) -> Profile:
    """A shared Profile, with the precision rounded up so that near requests reuse it."""
    return _shared(expr, x, low, high, 40 if bits <= 40 else max(96, -(-bits // 32) * 32))


_shared = lru_cache(maxsize=48)(Profile)
