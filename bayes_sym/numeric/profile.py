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
from bayes_sym.numeric.precision import Real, mp, tier
from bayes_sym.numeric.roots import Axis, bracketed
from bayes_sym.numeric.survey import Survey

MAX_PANELS = 4000
_FARTHEST = 2**24
_MAX_ORDER = 20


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

    @property
    def edge(self) -> Real:
        """Where an infinite panel starts."""
        return self.a if self.step > 0 else self.b


class Profile(Survey):
    """The integral of `expr` over (low, high) to `bits` bits."""

    def __init__(self, expr: Expr, x: Expr, low: Expr, high: Expr, bits: int) -> None:
        super().__init__(expr, x, low, high, bits, weighted=True)
        self._eps = mp.ldexp(1, -bits - 6)
        with self.working():
            self.panels = self._settled([p for axis in self.axes for p in self._layout(axis)])
            self.total = mp.fsum(p.value for p in self.panels)
            self.size = mp.fsum(abs(p.value) for p in self.panels)
            if self.doubt > self._eps * self.size:
                raise TooComplex(
                    f"the integrand in {x.name} cancels beyond every precision where it matters. "
                    "Write it without the subtraction."
                )

    def _layout(self, axis: Axis) -> list[Panel]:
        (first, before), (last, after) = self.peaks[axis][0], self.peaks[axis][-1]
        edges = [u for u in self.edges[axis] if first <= u <= last]
        return [
            self._tail(axis, first, -min(2 * before, 2)),
            *(self._panel(axis, a, b) for a, b in pairwise(edges)),
            self._tail(axis, last, min(2 * after, 2)),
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
        if panel.integrated or (panel.step and not self._is_regular(panel)):
            return self._halves(panel)
        bits = min(self.bits, mp.mag(panel.error) - mp.mag(allowed)) if allowed else self.bits
        if panel.step:
            return [self._whole_tail(panel, bits)]
        left, centre, right = (self.sample(axis, u) for u in (a, (a + b) / 2, b))
        if abs(centre) < max(abs(left), abs(right)) * 1e-8:
            return self._halves(panel)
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

    def _is_regular(self, tail: Panel) -> bool:
        """Does this tail end like a low power of the square root of the distance to the end?"""
        side = mp.sign(tail.step)
        if abs(tail.step) < 1:
            return False
        far = side * 2 * max(self.bits, side * tail.edge)
        here, beyond = (abs(self._at(tail.axis, far + side * k, True)) for k in (0, 2))
        order = mp.log(here / beyond) if here and beyond else 0
        return bool(0.5 < order < _MAX_ORDER and abs(order - mp.nint(order)) < 1e-12)

    def _whole_tail(self, tail: Panel, bits: int) -> Panel:
        """One rule in the angle whose cotangent is exp(u/2), where a regular tail is smooth."""
        axis, side = tail.axis, mp.sign(tail.step)
        edge = side * tail.edge
        half = mp.atan(mp.exp(-edge / 2)) / 2
        nodes, weights, outward = gauss_rule(8 * (bits // 20 + 1), self.precision)

        def height(u: Real) -> Real:
            return 4 * mp.cosh(u / 2) * self.sample(axis, side * u)

        def polynomial(u: Real) -> Real:
            z = mp.atan(mp.exp(-u / 2)) / half - 1
            shares = [w * (1 - node) / (z - node) for node, w in zip(nodes, outward, strict=True)]
            return mp.fdot(shares, values) / mp.fsum(shares)

        us = [-2 * mp.log(mp.tan(half * (1 + node))) for node in nodes]
        # All that was seen beyond the last node must agree with the rule's polynomial.
        seen = [side * u for u in self.samples[axis] if side * u > us[0]]
        values = [height(u) for u in us]
        miss = max(abs(polynomial(u) - height(u)) for u in (edge, 2 * max(self.bits, edge), *seen))
        return replace(
            tail, error=half * miss, value=half * mp.fdot(weights, values), integrated=True
        )

    def _settled(self, panels: list[Panel], floor: Real = 0) -> list[Panel]:
        """Refine until each error is small beside the panels' mass, or beside `floor`."""
        while panels:
            allowed = self._eps * max(floor, mp.fsum(abs(p.value) for p in panels))
            worst = max(p.error for p in panels)
            if worst <= allowed:
                break
            if len(panels) > MAX_PANELS + 60 * sum(map(len, self.peaks.values())):
                raise TooComplex(
                    f"the integral over {self.x.name} needs over {len(panels):,} panels, so it "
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
        if share < self.floor:
            raise TooComplex(
                f"the density of {self.x.name} cannot be followed as far as this tail. Ask for a "
                "milder one."
            )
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
            elif panel.step:
                parts = self._halves(panel)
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
    """A Profile to at least this precision, shared among requests."""
    return _shared(expr, x, low, high, tier(bits))


_shared = lru_cache(maxsize=48)(Profile)
