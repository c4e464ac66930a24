"""Exact draws of each eliminated variable, given those that were eliminated after it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import sympy as sp
from scipy import stats
from sympy import Expr, S

from bayes_sym.algebra.constraints import Constraint, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term, Terms, put_all
from bayes_sym.arrays.formula import LOOSE, Formula
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.rows import Rows
from bayes_sym.calculus.cases import indicator
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.rules import eliminate, pieces
from bayes_sym.calculus.separation import whole_values
from bayes_sym.distribution.sampling import LARGEST_COUNT
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import (
    ImpossibleObservation,
    ImproperPosterior,
    ImproperPrior,
    ModelError,
    TooComplex,
)
from bayes_sym.families.compound import Derived
from bayes_sym.families.record import Law
from bayes_sym.inference.question import Question
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Program
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import check_time, mp
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import put

_LISTED = 64  # values of a discrete variable, up to which each is weighed on its own
_JUMPS = (sp.floor, sp.ceiling, sp.sign, sp.Piecewise, Indicator)


def _number(value: Expr, log: bool) -> float:
    with mp.workprec(80):
        number = evaluate(value, 70)
        return float(number if not log else mp.log(number) if number >= 0 else mp.nan)


class Drawn:
    """The values drawn so far, one draw to a row.

    A float would put a third on one side of a jump at a third, so `atoms` keeps the formula of
    each value that is one, with its rows.
    """

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.arrays: dict[Expr, Array] = {}
        self.atoms: dict[Expr, dict[Expr, Array]] = {}

    def at(
        self,
        exprs: Sequence[Expr],
        facts: Facts,
        rows: Array | None = None,
        log: bool = False,
        settled: frozenset[Expr] = frozenset(),
    ) -> Array:
        """The expressions, or their logs, in these rows: one to a line of the result."""
        check_time()
        rows = np.arange(self.size) if rows is None else rows
        found = np.empty((len(exprs), len(rows)))
        jumpy = {s for expr in exprs if expr.has(*_JUMPS) for s in expr.free_symbols}
        if (x := min(jumpy & self.atoms.keys() - settled, key=str, default=None)) is not None:
            left = np.ones(len(rows), bool)
            for value, own in self.atoms[x].items():
                if (here := np.isin(rows, own)).any():
                    exact = [put(expr, {x: value}) for expr in exprs]
                    found[:, here], left = self.at(exact, facts, rows[here], log), left & ~here
            if left.any():
                found[:, left] = self.at(exprs, facts, rows[left], log, settled | {x})
            return found
        formulas = []
        for k, expr in enumerate(exprs):
            if not expr.free_symbols:
                found[k] = _number(expr, log)
            elif expr.is_Symbol and not log:
                found[k] = self.arrays[expr][rows]
            else:
                formulas.append(k)
        if formulas:
            found[formulas] = self._computed([exprs[k] for k in formulas], facts, rows, log)
        return found

    def _computed(self, exprs: list[Expr], facts: Facts, rows: Array, log: bool) -> list[Array]:
        plain = _plain({s for expr in exprs for s in expr.free_symbols})
        known = Facts(_about(plain, facts), [plain[s] for s in plain if s in facts.integers])
        formula = Formula([put(expr, plain) for expr in exprs], known, log=log)
        return formula.over(Rows({v.name: self.arrays[s][rows] for s, v in plain.items()}), LOOSE)

    def store(self, x: Expr, rows: Array, values: Array) -> None:
        self.arrays.setdefault(x, np.full(self.size, np.nan))[rows] = values

    def pin(self, x: Expr, rows: Array, value: Expr, facts: Facts) -> None:
        self.store(x, rows, self.at([value], facts, rows)[0])
        if not facts.is_integer(value):
            own = self.atoms.setdefault(x, {})
            own[value] = np.concatenate([own.get(value, rows[:0]), rows])


def _plain(symbols: Iterable[Expr]) -> dict[Expr, Expr]:
    """Names that the compiler takes for scalars, and that no two symbols share."""
    return {s: sp.Symbol(f"v{k}") for k, s in enumerate(sorted(symbols, key=str))}


def _about(plain: dict[Expr, Expr], facts: Facts) -> tuple[Constraint, ...]:
    return tuple(c.put(plain) for c in facts.constraints if c.gap.free_symbols <= plain.keys())


def _lost(x: Expr) -> TooComplex:
    return TooComplex(
        f"{x} cannot be drawn exactly: given the draws of the others, its distribution is beyond"
        " what floats can hold. Use less extreme priors."
    )


class _Conditional:
    """The distribution of x, as atoms and stretches whose regions hold only the others."""

    def __init__(self, x: Expr, terms: Terms, facts: Facts, drawn: Drawn) -> None:
        self.x, self.facts, self.drawn = x, facts, drawn
        self.parts: list[Term] = []
        self.ranges: list[tuple[Constraint, ...]] = []
        self.ranks: list[tuple[int, int]] = []
        for term in terms:
            others = [(y, value) for y, value in term.points if y != x]
            own = replace(term, points=tuple(p for p in term.points if p[0] == x))
            # Where another variable is at an atom, the terms that are densities in it have no say.
            rank = term.dimension, -sum(y not in facts.integers for y, _ in others)
            for part, bounds in self._split(own):
                self.parts.append(part.on(equal(y, value) for y, value in others))
                self.ranges.append(bounds)
                self.ranks.append(rank)

    def _split(self, term: Term) -> list[tuple[Term, tuple[Constraint, ...]]]:
        x, values = self.x, whole_values(self.x, self.facts.given(term.region))
        if term.points:
            return [(term, ())]
        if values is not None and len(values) <= _LISTED:
            cases = ((term.put({x: S(k)}), S(k)) for k in values)
            return [(replace(case, points=((x, k),)), ()) for case, k in cases if case]
        found = []
        for part, low, high in pieces(term, x, self.facts):
            if low != high:
                found.append((part, within(x, low, high)))
            elif single := part.put({x: low}):
                found.append((replace(single, points=((x, low),)), ()))
        return found

    def _present(self) -> Array:
        """For each part and each row, whether the part counts there."""
        tests = list(dict.fromkeys(c for part in self.parts for c in part.region))
        truths = self.drawn.at([*map(indicator, tests)], Facts((), self.facts.integers)) > 0
        holds, everywhere = dict(zip(tests, truths, strict=True)), np.ones(self.drawn.size, bool)
        live = np.array(
            [np.all([everywhere, *(holds[c] for c in p.region)], 0) for p in self.parts]
        )
        order = sorted(set(self.ranks))
        ranks = np.where(live, np.array([*map(order.index, self.ranks)])[:, None], len(order))
        return live & (ranks == ranks.min(0))

    def draw(self) -> None:
        patterns, which = np.unique(self._present(), axis=1, return_inverse=True)
        for k, pattern in enumerate(patterns.T):
            chosen = np.flatnonzero(pattern)
            facts = self.facts.given(c for j in chosen for c in self.parts[j].region)
            terms = [replace(self.parts[j], region=self.ranges[j], dimension=0) for j in chosen]
            self._mixture(terms, facts, np.flatnonzero(which.ravel() == k))
        if np.isnan(self.drawn.arrays[self.x]).any():
            raise _lost(self.x)

    def _components(self, terms: Terms, facts: Facts) -> list[list[Term]]:
        """Sums of the terms that are not negative. A single term may be, as in 1 - e^-x."""
        atoms: dict[Expr, list[Term]] = {}
        for term in (term for term in terms if term.points):
            atoms.setdefault(term.points[0][1], []).append(term)
        spread = [term for term in terms if not term.points]
        if len(spread) > 1 and all(self._law(term, facts) for term in spread):
            is_mixture = all(facts.given(t.region).nonnegative(t.value) for t in spread)
            return [*atoms.values(), *([[term] for term in spread] if is_mixture else [spread])]
        return [*atoms.values(), *[spread] * bool(spread)]

    def _weight(self, terms: Terms, facts: Facts) -> Expr:
        if terms[0].points:
            return sp.Add(*(term.value for term in terms))
        sums = (eliminate(term, self.x, facts) for term in terms)
        return total([term for found in sums if found for term in found[0]], facts)

    def _mixture(self, terms: Terms, facts: Facts, rows: Array) -> None:
        if not terms:
            raise _lost(self.x)
        components, chosen = self._components(terms, facts), np.zeros(len(rows), int)
        if len(components) > 1:
            weights = [self._weight(own, facts) for own in components]
            logs = self.drawn.at(weights, facts, rows, log=True)
            if np.isnan(logs).any():  # an atom that corrects a stretch has a negative weight
                self._by_quantile(terms, facts, rows)
                return
            if not np.isfinite(logs.max(0)).all():
                raise _lost(self.x)
            chosen = np.argmax(logs - logs.max(0) + self.drawn.rng.gumbel(size=logs.shape), axis=0)
        for k in np.unique(chosen):
            self._component(components[k], facts, rows[chosen == k])

    def _law(self, term: Term, facts: Facts) -> Law | None:
        """The family that the term is, if SciPy can draw from it."""
        _, steps = eliminate(term, self.x, facts, closed_only=True) or ([], [])
        if len(steps) != 1 or steps[0].rule != "recognise":
            return None
        law: Law = steps[0].law
        # SciPy's von Mises runs round the circle for ever, where ours lives between -pi and pi.
        return law if law.family.scipy and law.family.name != "VonMises" else None

    def _component(self, terms: Terms, facts: Facts, rows: Array) -> None:
        if terms[0].points:
            self.drawn.pin(self.x, rows, terms[0].points[0][1], facts)
            return
        if len(terms) == 1 and (law := self._law(terms[0], facts)) and law.family.scipy:
            name, arguments = law.family.scipy(*law.args)
            exact = [S(value) for value in arguments.values()]
            arrays = zip(arguments, exact, self.drawn.at(exact, facts, rows), strict=True)
            whole = {
                key: np.rint(a).astype(int) if facts.is_integer(e) and abs(a).max() < 2**62 else a
                for key, e, a in arrays
            }
            with suppress(ValueError, TypeError):  # NumPy's generators refuse very large parameters
                values = getattr(stats, name).rvs(
                    **whole, size=len(rows), random_state=self.drawn.rng
                )
                if not law.family.discrete or np.all(np.abs(values) < LARGEST_COUNT):
                    self.drawn.store(self.x, rows, values)
                    return
        self._by_quantile(terms, facts, rows)

    def _by_quantile(self, terms: Terms, facts: Facts, rows: Array) -> None:
        """Any conditional at all, through the compiled inverse of its distribution function."""
        x, v = self.x, sp.Symbol("v")
        plain = _plain({s for term in terms for s in term.symbols} - {x})
        own = [
            replace(t, points=tuple((v, value) for _, value in t.points))
            for t in put_all(terms, {**plain, x: v})
        ]
        rule = Derived(v, tuple(own), x in facts.integers, _about(plain, facts))
        conditional = Distribution(Question(Program({"v": Declaration("v", rule)}), Given(), v))
        values = {name.name: self.drawn.arrays[s][rows] for s, name in plain.items()}
        try:
            found = conditional.compile()(values).sample(
                None if plain else len(rows), self.drawn.rng
            )
        except (ModelError, ImproperPrior, ImproperPosterior, ImpossibleObservation) as error:
            raise _lost(x) from error
        self.drawn.store(x, rows, found)


def draw_back(conditionals: Sequence[tuple[Expr, Terms, Facts]], drawn: Drawn) -> None:
    """Draw the variables of an elimination, the last one first."""
    for x, terms, facts in reversed(conditionals):
        _Conditional(x, terms, facts, drawn).draw()
