"""One stretch of a density, compiled: its ends, their powers, and the rest of its log."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Statistic, mentions, varies
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, product
from bayes_sym.algebra.rational import coefficients
from bayes_sym.arrays.changes import Changes, log_slope, slope
from bayes_sym.arrays.formula import Formula
from bayes_sym.arrays.lines import Lines, Program, Unsupported, Value
from bayes_sym.arrays.writer import Writer
from bayes_sym.calculus.kernel import Kernel
from bayes_sym.calculus.maximum import climb
from bayes_sym.calculus.solving import roots
from bayes_sym.numeric.landmarks import is_tangled

_ROUGH = (sp.Abs, sp.Piecewise, sp.Max, sp.Min, sp.sign)
_STEPS = (sp.floor, sp.ceiling)
_WAVES = (sp.sin, sp.cos, sp.tan)


class Stretch(NamedTuple):
    """A kernel between two ends. `powers` are the whole term as the model wrote it."""

    kernel: Kernel
    low: Expr
    high: Expr
    powers: Powers


def _sums(
    expr: sp.Basic, x: Expr, length: Expr | None = None
) -> Iterator[tuple[Expr, Expr | None]]:
    """The sums at whose zeros a kernel may have a narrow feature, each with its plate's length."""
    if not mentions(expr, (x,)) or isinstance(expr, sp.Integral):
        return
    is_exponent = isinstance(expr, sp.exp)
    length = expr.length if isinstance(expr, Statistic) else length
    for arg in expr.args:
        if (arg.is_Add or arg == x) and mentions(arg, (x,)) and not is_exponent:
            yield arg, length
        yield from _sums(arg, x, length)


def _zeros(gap: Expr, x: Expr, facts: Facts) -> list[Expr]:
    """Where `gap` vanishes; for a parabola that does not, its vertex."""
    if line := coefficients(gap, x, 2):
        if len(line) < 3:
            return [-line[0] / line[1]] if len(line) == 2 else []
        vertex = -line[1] / (2 * line[2])
        if not {-1, 1} <= facts.signs(gap):
            return [vertex]
        half = sp.Pow(vertex**2 - line[0] / line[2], S.Half, evaluate=False)
        return [vertex, vertex - half, vertex + half]
    if sum(mentions(arg, (x,)) for arg in gap.args) > 1 or not {-1, 1} <= facts.signs(gap):
        return []
    return [root for root, _ in roots(gap, x, facts) or ()]


def logs_of(expressions: Sequence[Expr], facts: Facts, x: Expr | None = None) -> Program:
    """A program for the log of each expression, with a bound on its absolute error."""
    lines, results = Lines(), []
    writer = Writer(lines, facts, {} if x is None else {x: Value(lines.input("@x"))})
    for size, sign in map(writer.log, expressions):
        code = f"kept({sign} >= 0, {size.code})" if sign else size.code
        results.append(f"({code}, {lines.error(size) or 0.0})")
    return lines.program("logs", f"[{', '.join(results)}]")


class Shape:
    """The density (x - low)^a (high - x)^b rest(x), as programs over rows of parameters.

    `constants` computes what does not depend on x, once a row. The powers at the ends are kept
    apart from the rest, since with a = -0.999 half of the mass lies below 1e-300.
    """

    def __init__(self, stretch: Stretch, facts: Facts, discrete: bool = False) -> None:
        kernel, low, high, powers = stretch
        self.x = x = kernel.x
        self.bounded = (not low.is_infinite, not high.is_infinite)
        inside = facts.given(within(x, low, high, ">=" if discrete else ">"))
        ends = {("rise", (-low,)): S.Zero, ("fall", (high,)): S.Zero}
        others = []
        for feature in kernel.features:
            if feature[:2] in ends and not discrete:
                ends[feature[:2]] += feature.weight
            else:
                others.append(feature)
        rest = product(feature.power(x) for feature in others)
        circle = [
            f
            for f in others
            if f.kind == "cosine" and all(self.bounded) and facts.nonnegative(low + 7 - high)
        ]
        if any(f.power(x)[k].has(*_WAVES) for f in others if f not in circle for k in (0, 1)):
            raise Unsupported  # no scan can promise to meet every peak of a wave
        if not discrete and any(mentions(part, (x,)) for part in rest.atoms(*_STEPS)):
            raise Unsupported  # a panel's nodes may straddle a narrow step
        self.is_rough = any(mentions(part, (x,)) for part in rest.atoms(*_ROUGH))
        self.has_rest = bool(others)
        self.is_tangled = is_tangled(rest, x)

        found = None if discrete or self.is_rough else climb(kernel, low, high, facts)
        self.turns_once = found is not None
        rise, fall = ends.values()
        self._named = {"low": low, "high": high, "rise": rise, "fall": fall}
        self._named |= {"rise+1": rise + 1, "fall+1": fall + 1}
        self._named = {f"@{name}": value for name, value in self._named.items()}

        self._facts = inside
        self.change = self._change(rest, checked=False)
        self.noise = self._change(rest, checked=True)
        self.slopes = self._slopes(rest)
        # Completing a square can make huge terms that cancel, so heights keep the model's form.
        self.height = logs_of([product(powers)], inside, x)
        self.turn = self._places("turn", [(found.root, None)] if found else [])
        marks = {(zero, n) for gap, n in set(_sums(rest, x)) for zero in _zeros(gap, x, inside)}
        self.landmarks = self._places("landmarks", sorted(marks, key=str))

        self.keys = list(self._named)
        self.constants = Formula(list(self._named.values()), facts, "constants")
        self.plates = {e.name for e in rest.atoms(Element)}

    def _hoist(self, expr: Expr) -> str:
        known = next((name for name, own in self._named.items() if own == expr), None)
        name = known or f"@c{len(self._named)}"
        self._named[name] = expr
        return name

    def _writer(self, lines: Lines, x: Value) -> Writer:
        return Writer(lines, self._facts, {self.x: x}, self._hoist)

    def _change(self, rest: Expr, checked: bool) -> Program:
        lines = Lines(checked)
        # x itself is seldom needed, so it comes as a function that computes it.
        places = Value(lines.input("@anchor")), Value(f"{lines.input('@x')}()", 1)
        writers = (self._writer(lines, place) for place in places)
        found = Changes(self.x, next(writers), next(writers), Value(lines.input("@step"))).of_log(
            rest
        )
        if checked:
            return lines.program("error_of_change", found.slack or "0.0")
        return lines.program("change_of_log_density", found.code)

    def _slopes(self, rest: Expr) -> Program | None:
        lines = Lines(checked=False)
        writer = self._writer(lines, Value(lines.input("@x")))
        try:
            first = log_slope(rest, self.x)
            codes = [writer.value(own).code for own in (first, slope(first, self.x))]
        except Unsupported:
            return None
        return lines.program("slopes", ", ".join(codes))

    def _places(self, name: str, places: list[tuple[Expr, Expr | None]]) -> Program:
        """A program for places that need not exist in every row, each with a last axis."""
        lines, codes = Lines(checked=False), []
        for place, length in places:
            writer = Writer(lines, Facts()).within(length if varies(place) else S.One)
            codes.append(writer.value(place).code)
        return lines.program(name, f"[{', '.join(codes)}]")

    @property
    def programs(self) -> list[Program]:
        return [self.constants.program, self.change, *filter(None, [self.slopes])]
