"""Compare two expressions numerically, over all that the facts allow."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Index, Label
from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.deadline import Deadline
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.samples import Sample, Sampler, Undefined
from bayes_sym.algebra.witnesses import CORNERS, EXTREMES, GENERIC, MILD, Spread
from bayes_sym.errors import BayesSymError, TooComplex
from bayes_sym.numeric.evaluate import evaluate, signs_of
from bayes_sym.numeric.held import LargePower
from bayes_sym.numeric.inexact import Inexact, is_within_error
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.substitution import put

DIGITS = 30
_BITS = 104  # a little over DIGITS
_GUARD = 12
_POINT_SHARE = 0.2  # of the time limit, for one point
_CLOSE_LOOKS = 3
_CLOSE_SHARE = 0.05
_NUDGE = sp.Rational(1, 10**9)
_SIMPLEST = [sp.S(step) for step in Spread.of("1 2 0 3 1/2 -1 4 5 1/3 3/4 3/2 -2 10 1/10").steps]

ROUND = (GENERIC, CORNERS, MILD, EXTREMES, CORNERS, EXTREMES)  # of points, over the whole range


def joined_facts(parts: Iterable[Facts]) -> Facts:
    parts = list(parts)
    return Facts((c for f in parts for c in f.constraints), (x for f in parts for x in f.integers))


def renamed_facts(facts: Facts, names: Mapping[Expr, Expr]) -> Facts:
    return Facts((c.put(names) for c in facts.constraints), (put(x, names) for x in facts.integers))


def primed(variables: Iterable[Expr]) -> dict[Expr, Expr]:
    """A second copy of each variable."""
    return {x: sp.Symbol(f"{x.name}'") for x in variables}


def entries(a: Any, b: Any) -> list[tuple[Expr, Expr]] | None:
    """Two scalars, or two vectors or matrices entry by entry. None if their shapes differ."""
    shapes = [side.shape if is_matrix(side) else (1, 1) for side in (a, b)]
    if shapes[0] != shapes[1] and not (1 in shapes[0] and shapes[0] == shapes[1][::-1]):
        return None
    return list(zip(*(side if is_matrix(side) else [side] for side in (a, b)), strict=True))


def _close(a: Real, b: Real, bits: int) -> bool:
    if not (mp.isfinite(a) and mp.isfinite(b)):
        return bool(a == b)
    return bool(abs(mp.fsub(a, b, prec=60)) <= mp.ldexp(max(abs(a), abs(b)), -bits))


def _number(value: Expr, bits: int) -> Real:
    number = evaluate(value, bits + _GUARD)
    # An infinity that was not written, or found by an integral, is a pole.
    if mp.isnan(number) or (mp.isinf(number) and not value.has(sp.oo, -sp.oo, Opaque)):
        raise Undefined
    return number


def same_number(a: Expr, b: Expr, bits: int = _BITS, thorough: bool = False) -> bool:
    """Are two exact values equal? A difference counts only if it stays at a higher precision.

    With `thorough`, a difference beyond those bits is looked for as far as balls can go.
    """
    if a.has(Label) or b.has(Label):
        return bool(a == b)
    if a.is_Rational and b.is_Rational:
        return bool(a == b)
    if (a - b).has(Inexact) and is_within_error(a - b):
        return True
    first = _number(a, bits), _number(b, bits)
    if _close(*first, bits):
        gap = a - b  # what is alike cancels exactly, however small the rest
        if a == b or gap.has(Opaque) or (gap.is_Add and not thorough):
            return True
        return 0 in signs_of(gap)
    second = _number(a, bits + 64), _number(b, bits + 64)
    if not all(_close(x, y, bits) for x, y in zip(first, second, strict=True)):
        raise Undefined
    return False


def _same_float(a: Expr, b: Expr, bits: int) -> bool | None:
    """None if one is 0: the other may be what rounding left of a difference."""
    x, y = _number(a, bits), _number(b, bits)
    return None if (x == 0) != (y == 0) else _close(x, y, bits)


@dataclass(frozen=True)
class Equation:
    """left = right, wherever the facts hold and both are defined.

    In the symbols of `dense` it need only hold almost everywhere, as between densities. `formulas`
    are the true and the claimed formula behind it: where only the first is real, it fails.
    """

    left: Expr
    right: Expr
    facts: Facts
    dense: frozenset[Expr] = frozenset()
    slow_bits: int | None = None  # a lower precision, for where each point is slow
    formulas: tuple[Expr, Expr] | None = None

    @cached_property
    def may_be_unreal(self) -> bool:
        """Does the claimed formula take a root or a logarithm of something of unknown sign?"""
        parts = self.formulas[1].atoms(sp.Pow, sp.log) if self.formulas else ()
        roots = (p for p in parts if not (p.is_Pow and self.facts.is_integer(p.exp)))
        return not all(self.facts.nonnegative(p.args[0]) for p in roots)

    @cached_property
    def is_rounded(self) -> bool:
        """Was a part of it computed in floats?"""
        return bool(sp.Tuple(self.left, self.right).has(sp.Float, Inexact))

    @cached_property
    def float_bits(self) -> int | None:
        """The bits that can be compared, if a side holds a Float."""
        floats = sp.Tuple(self.left, self.right).atoms(sp.Float)
        return max(min(x._prec for x in floats) - _GUARD, 1) if floats else None

    @cached_property
    def is_slow(self) -> bool:
        """Does each point cost a quadrature or a derivation?"""
        nodes = (node for side in (self.left, self.right) for node in sp.preorder_traversal(side))
        return any(isinstance(node, Opaque) or hasattr(node, "is_opaque") for node in nodes)

    @cached_property
    def bits(self) -> int:
        """Enough to feel the smallest constant that is written in it."""
        if self.slow_bits and self.is_slow:
            return self.slow_bits
        both = sp.Tuple(self.left, self.right)
        sizes = [(r.p * r.q).bit_length() for r in both.atoms(sp.Rational)]
        powers = (e for e in both.atoms(sp.exp, LargePower) if e.is_number and not e.has(Opaque))
        with suppress(TooComplex):  # one that is beyond every precision
            sizes += [abs(mp.mag(x)) for e in powers if mp.isnormal(x := evaluate(e, 10))]
        longest = int(max(sizes, default=0))
        return _BITS + (min(longest, 200) if self.is_slow else 100 + min(longest, 2000))

    def up_to_constant(self, variables: Iterable[Expr]) -> "Equation":
        """f(x) ∝ g(x) says that f(x) g(x') = f(x') g(x). It is empty if f or g is zero."""
        copies = primed(variables)
        facts = joined_facts([self.facts, renamed_facts(self.facts, copies)])
        dense = self.dense | {copies[x] for x in self.dense if x in copies}
        f, g = self.left, self.right
        left, right = f * put(g, copies), put(f, copies) * g
        return replace(self, left=left, right=right, facts=facts, dense=dense)

    def sampler(self, region: Region = ()) -> Sampler:
        return Sampler([self.left, self.right, *(c.gap for c in region)], self.facts.given(region))

    def has_truth_at(self, sample: Sample) -> bool:
        """Is the true formula defined there?"""
        try:
            return self.formulas is not None and sample.at(self.formulas[0]) is not None
        except (Undefined, BayesSymError, ArithmeticError):
            return False

    def is_unreal_at(self, sample: Sample) -> bool:
        """Is the true formula a real number there, and the claimed one a number that is not?"""
        try:
            values = [sample.at(formula) for formula in self.formulas or ()]
            if not values or not all(value.is_number for value in values):
                return False
            return not signs_of(values[1]) and bool(signs_of(values[0]))
        except (Undefined, BayesSymError, ArithmeticError):
            return False

    def _same_at(self, sample: Sample) -> bool | None:
        if self.may_be_unreal and self.is_unreal_at(sample):
            return False
        try:
            a, b = sample.at(self.left), sample.at(self.right)
            if self.float_bits is None:
                return same_number(a, b, self.bits, thorough=sample.thorough or not sample.values)
            return _same_float(a, b, self.float_bits)
        except (Undefined, BayesSymError, ArithmeticError):
            return False if self.is_unreal_at(sample) else None

    def holds_at(self, sample: Sample) -> bool | None:
        """None if a side has no value there, or none that can be computed."""
        same = self._same_at(sample)
        if same is False and (moved := self.dense & sample.values.keys()):
            for sign in (1, -1):
                steps = {x: sign * _NUDGE * (abs(sample.values[x]) or 1) for x in moved}
                near = sample.values | {x: sample.values[x] + step for x, step in steps.items()}
                if self._same_at(replace(sample, values=near)) is not False:
                    return None
        return same


@dataclass
class Search:
    """A hunt for a counterexample. `confirms` may turn one down, or by None rule its point out."""

    equation: Equation
    deadline: Deadline
    confirms: Callable[[Sample], bool | None] = lambda sample: True
    agreed: int = 0
    skipped: int = 0  # points that took too long
    gaps: int = 0  # points where the true formula has a value, and yet nothing was compared
    doubted: int = 0  # points where the sides differed, confirmed or not
    counterexample: Sample | None = None
    _ruled_out: int = 0
    _seen: list[Sample] = field(default_factory=list)

    @property
    def tested(self) -> int:
        return len(self._seen) - self._ruled_out

    def _test(self, sample: Sample) -> bool:
        holds = self.equation.holds_at(sample)
        if holds is False:
            if (is_confirmed := self.confirms(sample)) is None:
                self._ruled_out += 1
                return False
            self.counterexample = sample if is_confirmed else self.counterexample
        self.doubted += holds is False
        self.gaps += holds is None and self.equation.has_truth_at(sample)
        return bool(holds)

    def explore(self, region: Region, spreads: Sequence[Spread], tries: int = 4) -> int | None:
        """Test a point of the region for each spread. How many agreed; None if none was found."""
        sampler, reached, before = self.equation.sampler(region), False, self.agreed
        for k, spread in enumerate(spreads):
            if not reached and k >= 2 * len(ROUND):
                break
            for _ in range(tries):
                if self.counterexample or self.deadline.left <= 0:
                    break
                sample = self.deadline.attempt(partial(sampler.draw, spread), _POINT_SHARE)
                reached |= sample is not None
                if sample is None or sample in self._seen:
                    continue
                self._seen.append(sample)
                # With no symbols there is one point, which may take all the time.
                share = _POINT_SHARE if sample.values else 1
                holds = self.deadline.attempt(partial(self._test, sample), share)
                self.agreed += bool(holds)
                self.skipped += holds is None
                break
        return self.agreed - before if reached else None

    def look_closely(self) -> None:
        """Test the first points again, for a difference beyond the digits that were compared."""
        for sample in self._seen[:_CLOSE_LOOKS]:
            if not self.counterexample:
                closer = replace(sample, thorough=True)
                holds = self.deadline.attempt(partial(self.equation.holds_at, closer), _CLOSE_SHARE)
                if holds is False and self.confirms(closer):
                    self.counterexample = closer

    def simplify(self) -> None:
        """Make the counterexample's values as plain as they can be while it stays one."""
        best, sampler, changed = self.counterexample, self.equation.sampler(), True
        while changed and best:
            before = best
            for place in _places(best):
                options = (s for s in _simpler(best, *place) if sampler.allows(s))
                best = next((s for s in options if self.equation.holds_at(s) is False), best)
            changed = best is not before
        if best and best is not self.counterexample and self.confirms(best):
            self.counterexample = best


def _places(sample: Sample) -> list[tuple[Expr, int | None]]:
    scalars = [x for x in sample.values if x not in sample.lengths and not isinstance(x, Index)]
    entries = [(x, k) for k, row in enumerate(sample.rows) for x in row]
    return [*((x, None) for x in sorted(scalars, key=str)), *entries]


def _simpler(sample: Sample, x: Expr, row: int | None) -> Iterator[Sample]:
    old = sample.values[x] if row is None else sample.rows[row][x]
    if not old.is_Rational:
        return
    rounded = [sp.Rational(round(old * 10**k), 10**k) for k in range(4)]
    shorter = [v for v in rounded if v.q < old.q]
    for value in _SIMPLEST[: _SIMPLEST.index(old)] if old in _SIMPLEST else _SIMPLEST + shorter:
        rows = tuple(own | {x: value} if k == row else own for k, own in enumerate(sample.rows))
        yield replace(sample, values=sample.values | ({} if row else {x: value}), rows=rows)
        twins = [y for y, own in sample.values.items() if own == old and y not in sample.lengths]
        if row is None and len(twins) > 1:  # k = n = 2 can become 1 only together
            yield replace(sample, values=sample.values | dict.fromkeys(twins, value))
