"""Which routes compute each summary of a distribution in floats, best first."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label, Product
from bayes_sym.algebra.constraints import Region, above, boolean, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected, powers_of, product
from bayes_sym.algebra.terms import Term
from bayes_sym.arrays.formula import LOOSE, STRICT, Formula, names_of
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.lines import Unsupported
from bayes_sym.arrays.lump import Reach
from bayes_sym.arrays.routes import ByDigits, ByFormula, BySearch, BySliding, ByTable, Route
from bayes_sym.arrays.rows import Values
from bayes_sym.arrays.shapes import Stretch
from bayes_sym.arrays.tables import Part, Tables
from bayes_sym.calculus.kernel import Feature, Kernel
from bayes_sym.calculus.maximum import UNDECIDED
from bayes_sym.calculus.solving import Span
from bayes_sym.distribution import quantiles, regions, summaries
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import exclusive, infinite
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import compare, conditional, put

Stage: TypeAlias = Callable[[], Sequence[Route]]

X, BELOW, ABOVE, TAIL = sp.symbols("@x @below @above @tail")
_FLOORS = (1e-3, 1e-30, 1e-310)
_MOST_LUMPS = 12  # more terms than this on one range are added before they are tabulated


def _stretch(m: Marginal, spans: list[Span]) -> Stretch:
    _, low, high = spans[0]
    if len(spans) == 1:
        return Stretch(m.kernel(spans[0]), low, high, spans[0].term.powers)
    powers = [collected(span.term.powers, m.facts) for span in spans]
    shared = tuple(pair for pair in powers[0] if all(pair in other for other in powers))
    rest = sp.Add(*(product(pair for pair in own if pair not in shared) for own in powers))
    kernel = m.kernel(Span(Term(shared, spans[0].term.region), low, high))
    features = (*kernel.features, Feature("other", (rest,), S.One))
    return Stretch(Kernel(m.x, kernel.constant, features), low, high, (*shared, (rest, S.One)))


def _parts(m: Marginal) -> Iterator[Part]:
    """Terms on one range stay apart, each with its own peak, unless they may cancel."""
    named = m.law and not m.atoms and m.law.term(m.x)
    if m.law and named and not named.value.has(sp.Piecewise, sp.Abs):
        yield Part(_stretch(m, [Span(Term(named.powers), *m.law.support)]), (), 0)
        return
    groups: dict[tuple[Expr, Expr, Region, int], list[Span]] = {}
    for span in m.spans:
        groups.setdefault((*span[1:], span.term.region, span.term.dimension), []).append(span)
    for (low, high, region, dimension), spans in groups.items():
        facts = m.facts.given((*region, *within(m.x, low, high, ">=" if m.discrete else ">")))
        apart = len(spans) <= _MOST_LUMPS and all(facts.nonnegative(s.term.value) for s in spans)
        for own in [[span] for span in spans] if apart else [spans]:
            yield Part(_stretch(m, own), region, dimension)
    for value, terms in m.atoms.items():
        alike: dict[tuple[Region, int], list[Term]] = {}
        for term in terms:
            alike.setdefault((term.region, term.dimension), []).append(term)
        for key, same in alike.items():
            weight = ((sp.Add(*(term.value for term in same)), S.One),)
            yield Part((value, same[0].powers if len(same) == 1 else weight), *key)


class Plan:
    """Each route is derived and compiled when a row first needs it."""

    def __init__(self, marginal: Marginal) -> None:
        self.m, self.facts = marginal, marginal.joint.facts
        self.names = names_of([*marginal.symbols, *(c.gap for c in self.facts.constraints)])
        self._routes: dict[tuple[str, int], Sequence[Route]] = {}
        self._formulas: dict[str, list[Formula]] = {}

    @cached_property
    def requirements(self) -> Facts:
        """The facts, and that no factor t^y of the evidence is 0, though it cancels in results."""
        terms = self.m.constant if self.m.solution.conditioning else ()
        pairs = list(collected(terms[0].powers, self.facts)) if len(terms) == 1 else []
        pairs += [pair for b, _ in pairs if isinstance(b, Product) for pair in powers_of(b.body)]
        return self.facts.given(
            above(base + Indicator(-order, 0))
            for base, order in pairs
            if base.is_Symbol and self.facts.signs(base) == {0, 1} and 1 in self.facts.signs(order)
        )

    @cached_property
    def labels(self) -> set[str]:
        terms = [term for factor in self.m.joint.factors for term in factor.terms]
        parts = [part for t in terms for pair in (*t.powers, *t.points) for part in pair]
        parts += [c.gap for t in terms for c in t.region] + [self.m.target]
        return {label.name for part in parts for label in part.atoms(Label)}

    def at_once(self, summary: str, values: Values) -> list[Array] | None:
        """One row's answer, if a formula that is already compiled gives it."""
        for route in self._routes.get((summary, 0), ()):
            if isinstance(route, ByFormula) and summary != "hpd" and route.names <= values.keys():
                found = route.formula.floats(values, route.limit)
                if all(value == value for value in found):
                    return [np.float64(value) for value in found]
        return None

    def routes(self, summary: str) -> Iterator[Route]:
        for place, stage in enumerate(self._stages(summary)):
            if (summary, place) not in self._routes:
                self._routes[summary, place] = self._built(stage)
            yield from self._routes[summary, place]

    @exclusive
    def _built(self, stage: Stage) -> Sequence[Route]:
        try:
            return stage()
        except (Unsupported, TooComplex):
            return ()

    def _stages(self, summary: str) -> list[Stage]:
        def closed(kind: type[ByFormula], limit: float) -> Stage:
            return lambda: [kind(formula, limit) for formula in self._closed(summary)]

        def table() -> list[Route]:
            return self._by_table(summary)

        floats, digits = closed(ByFormula, LOOSE), closed(ByDigits, LOOSE)
        if summary in ("mean", "variance"):
            if self._is_named:  # a family's formula cancels only near zero, as a table's sum does
                return [floats, digits, table]
            if self.m.is_variable and not self.m.symbols:  # one table is quicker than a derivation
                return [table, digits]
            return [closed(ByFormula, STRICT), table, digits]
        if summary == "mode":
            return [self._usual_mode, floats, digits, table]
        if summary in ("quantile", "interval"):
            return [floats, self._by_search, lambda: self._at_ends(summary), table]
        if summary == "hpd":
            return [floats, self._by_sliding, table]
        return [closed(ByFormula, STRICT), table, floats, lambda: self._derived(summary)]

    @cached_property
    @exclusive
    def _is_named(self) -> bool:
        return self.m.is_variable and self.m.law is not None

    def _closed(self, summary: str) -> list[Formula]:
        """The summary's formula, if it has one that is quick to derive and free of integrals."""
        if summary not in self._formulas:
            self._formulas[summary] = []
            found, facts = self._expressions(summary)
            if found and not any(e is None or e.has(Opaque) for e in found):
                self._formulas[summary] = [Formula(found, facts, summary, summary == "logpdf")]
        return self._formulas[summary]

    def _expressions(self, summary: str) -> tuple[list[Expr], Facts]:
        m, facts = self.m, self.facts
        if summary in ("mean", "variance"):
            is_open = any(term.value.has(Opaque) for term in m.constant)
            is_listed = m.is_variable and not m.spans
            if (is_open or is_listed or not m.solution.proper) and not self._is_named:
                return [], facts
            return [getattr(summaries, summary)(m)], facts
        if summary == "mode":
            found = S.NaN if m.atoms else put(summaries.mode_formula(m), {UNDECIDED: S.NaN})
            return [found] * (found is not S.NaN), facts
        if summary in ("quantile", "interval", "hpd"):
            facts = facts.given(c for p in (BELOW, ABOVE, TAIL) for c in within(p, S.Zero, S.One))
            return self._quantiles(summary), facts
        if not m.law or not m.solution.proper:
            return [], facts
        if summary in ("cdf", "sf"):
            return [m.tail(X, summary == "sf")] if getattr(m.law.family, summary) else [], facts
        inside, term = within(X, *m.law.support), m.law.term(X)
        whole = [equal(X, sp.floor(X, evaluate=False))] * m.discrete
        cases = [(term.value, boolean([*inside, *whole]))] if term else []
        # What holds inside the support may be assumed, since the value is not used outside it.
        facts = facts.declaring([X] * m.discrete).given(inside)
        return [conditional([*cases, (S.Zero, sp.true)])], facts

    def _quantiles(self, summary: str) -> list[Expr]:
        m = self.m
        base, way = (m, 1) if m.law else quantiles.monotone_base(m) or (m, 1)
        law = base.law
        if not (law and law.family.quantile):
            return []
        if summary == "hpd":
            pieces = regions.highest_density(m, 1 - 2 * TAIL) if m.law else None
            return list(pieces[0]) if pieces else []

        def at(p: Expr) -> Expr:
            found = law.formula("quantile", p if way > 0 else 1 - p)
            return found if base is m else put(m.target, {base.target: found})

        if summary == "interval":
            return [at(TAIL), at(1 - TAIL)]
        lower, upper = (boolean([above(p), above(S.Half, p)]) for p in (BELOW, ABOVE))
        middle = at(S.Half), compare("==", BELOW, S.Half)
        return [conditional([(at(BELOW), lower), (at(1 - ABOVE), upper), middle])]

    def _by_sliding(self) -> list[Route]:
        tables = self._tables
        if not (tables and tables.is_unit and tables.shapes and tables.shapes[0].turns_once):
            return []
        return [BySliding(tables, interval) for interval in self._closed("interval")]

    def _usual_mode(self) -> list[Route]:
        """The first branch alone, which spares most rows the conditions of the others."""
        whole = [e for formula in self._closed("mode") for e in formula.expressions]
        usual = [conditional([e.args[0].args]) if isinstance(e, sp.Piecewise) else e for e in whole]
        # Hope is safe only where nan is the sole alternative, since nan fails every comparison.
        plain = [
            e
            for e in usual
            if len(e.atoms(sp.Piecewise)) < 2
            and not e.has(sp.Ne, sp.Not, sp.Or, sp.sign, Indicator)
        ]
        return [
            ByFormula(Formula([e], self.facts, "usual_mode", hopeful=True), LOOSE) for e in plain
        ]

    def _at_ends(self, summary: str) -> list[Route]:
        if summary != "quantile" or not self.m.law:
            return []
        ends = zip(self.m.ends, (compare("==", p, S.Zero) for p in (BELOW, ABOVE)), strict=True)
        return [ByFormula(Formula([conditional(list(ends))], self.facts, "ends"), LOOSE)]

    def _by_search(self) -> list[Route]:
        m, law = self.m, self.m.law
        if not (law and m.discrete and law.family.cdf and law.family.mean and law.family.variance):
            return []
        tails = Formula([m.tail(X, False), m.tail(X, True)], self.facts, "tails")
        start = Formula([law.formula("mean"), sp.sqrt(law.formula("variance"))], self.facts)
        return [BySearch(tails, start, STRICT * 8)]

    def _derived(self, summary: str) -> list[Route]:
        """The engine's own formula, for what no table holds: endless sums, improper priors."""
        m = self.m
        is_density = summary in ("pdf", "logpdf")
        if m.has_labels or (m.law and not self._closed(summary) and is_density):
            return []
        if formulas := self._closed(summary):
            return [ByDigits(formulas[0], LOOSE)]
        found = m.pdf(X) if is_density else m.tail(X, summary == "sf")
        if m.discrete and is_density:
            found = conditional([(found, compare("==", X, sp.floor(X))), (S.Zero, sp.true)])
        if found.has(Opaque):
            return []
        formula = Formula([found], self.facts, summary, summary == "logpdf")
        return [ByFormula(formula, LOOSE), ByDigits(formula, LOOSE)]

    @cached_property
    def _tables(self) -> Tables | None:
        m = self.m
        if not m.solution.proper or m.is_scattered:
            return None
        try:
            parts = list(_parts(m))
            return Tables(parts, m.facts, m.discrete) if parts else None
        except Unsupported:
            return None

    @property
    def _may_hide_a_tail(self) -> bool:
        """In exp(-x) + w/x^2, a tiny w is lost to rounding, and yet the mean is infinite."""
        for span in self.m.spans:
            kernel = self.m.kernel(span)
            sums = [f.shape[0] for f in kernel.of("other") if f.weight.is_positive]
            if (
                any(map(infinite, span[1:]))
                and not kernel.of("square", "monomial", "distance", "log-square")
                and any(total.is_Add and total.has(sp.exp) for total in sums)
            ):
                return True
        return False

    def _by_table(self, summary: str) -> list[Route]:
        tables = self._tables
        if tables is None or (summary == "hpd" and self.m.has_labels):
            return []
        if summary == "mode" and not (tables.discrete or all(s.slopes for s in tables.shapes)):
            return []
        order = {"mean": 1, "variance": 2}.get(summary, 0)
        if order and self._may_hide_a_tail:
            return []
        floors = _FLOORS[:1] if order or summary == "mode" else _FLOORS
        if not (tables.discrete and tables.shapes):
            floors = floors[:1] if summary in ("pdf", "logpdf") or not tables.shapes else floors
            return [ByTable(tables, summary, Reach(floor, order), 8192) for floor in floors]
        # A row whose list is too long to share the room with others is tried again alone.
        sizes = [(floor, chunk) for floor in floors for chunk in (512, 1)]
        return [ByTable(tables, summary, Reach(floor, order), chunk) for floor, chunk in sizes]
