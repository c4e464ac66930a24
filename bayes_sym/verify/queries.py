"""The queries inside a claim: their answers, and the facts under which those were derived."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational

from bayes_sym.algebra.atoms import Element, Reading, component, mentions, varies
from bayes_sym.algebra.comparison import renamed_facts
from bayes_sym.algebra.constraints import Constraint, Region, boolean, within
from bayes_sym.algebra.data import Column, listed, read
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.errors import BayesSymError, ModelError, TooComplex
from bayes_sym.inference.answers import answered, bounds_on_plate
from bayes_sym.inference.binding import bound, needed
from bayes_sym.inference.network import Network
from bayes_sym.inference.question import Question, network_of
from bayes_sym.notation.given import Given
from bayes_sym.notation.latex_names import other_case
from bayes_sym.notation.program import Program, stem
from bayes_sym.notation.queries import Query
from bayes_sym.numeric.substitution import conditional, put
from bayes_sym.render.nodes import Quantity

_WITH_LEVEL = ("quantile", "interval", "hpd")


class Unsettled(TooComplex):
    """A query cannot be answered, so the claim is neither true nor false as far as is known."""


class InvalidLaw(ModelError):
    """The distribution that a claim names is none, with the values that it is given."""


def components(item: Expr) -> tuple[Expr, ...]:
    return tuple(item.args) if isinstance(item, Listed) else (item,)


def model_facts(program: Program, given: Given, variables: Iterable[str]) -> Facts:
    """What the model requires of its constants, and the ranges of these variables."""
    above = needed(program, variables).scope.declared
    constants = {n: v for n, v in given.values.items() if stem(n) not in program.scope.declared}
    plates = tuple(n for n, d in program.declarations.items() if d.plate and d.is_random)
    instance = bound(program, Given(constants, plates), (), program.declarations)
    try:
        facts = network_of(instance).joint().known()
    except BayesSymError:
        if variables:
            raise
        return Facts()  # the queries' own facts remain, and they are all that their answers use
    others = program.scope.declared - above
    return Facts(
        (
            c
            for c in facts.constraints
            if others.isdisjoint(stem(s.name) for s in c.gap.free_symbols)
        ),
        facts.integers,
    )


def without_ranges(facts: Facts, symbols: set[Expr]) -> Facts:
    if not symbols:
        return facts
    kept = (c for c in facts.constraints if symbols.isdisjoint(c.gap.free_symbols))
    return Facts(kept, facts.integers - symbols)


def _as_expression(answer: Any) -> Any:
    if isinstance(answer, sp.MatrixBase):
        return listed(read(answer, "")) if not answer.has(sp.nan, sp.oo) else Listed(*answer)
    if isinstance(answer, list | tuple):
        parts = [_as_expression(part) for part in answer]
        return parts[0] if len(parts) == 1 else Listed(*parts)  # a region of one piece is a pair
    return answer


@dataclass(frozen=True, eq=False)
class Asked:
    """A query, put to the model with what the whole claim is given.

    With `shows_support`, the density of a plate says where it is zero, as a scalar's always does.
    """

    program: Program
    outer: Given
    query: Query
    shows_support: bool = False

    @cached_property
    def _values(self) -> dict[Expr, Expr]:
        """The x of X = x. The query is answered in X, and then renamed."""
        declared, names = self.program.scope.declared, self.program.names
        return {
            sp.Symbol(name): value
            for name, value in self.query.given.values.items()
            if name in declared and getattr(value, "is_Symbol", False) and value.name not in names
        }

    @cached_property
    def renaming(self) -> dict[Expr, Expr]:
        """From the symbols of the engine's answer to those of the claim."""
        given = self.query.given
        values = (
            v for v in (*given.values.values(), *given.observed.values()) if isinstance(v, Expr)
        )
        parts = (self.query.target, *self.query.args, *given.events, *given.observed, *values)
        primed = {s for part in parts for s in part.free_symbols if s.name.endswith("'")}
        found = {s: sp.Symbol(s.name.rstrip("'")) for s in primed}
        found |= {x: found.get(value, value) for x, value in self._values.items()}
        formulas = [e for e, value in self.question.given.observed.items() if value is None]
        return found | {Reading(e): put(e, self.question.instance.constants) for e in formulas}

    @cached_property
    def letters(self) -> dict[Expr, Expr]:
        """For print: a capital for a variable and a small letter for its value, as in P(X <= x)."""
        found: dict[Expr, Expr] = {}
        for value, x in self.renaming.items():
            if str(value) == f"{x}'" and (other := other_case(x.name)) not in self.program.names:
                capital, small = map(sp.Symbol, sorted((x.name, other)))
                found |= {x: capital, value: small}
        return found

    def _is_derived(self, x: Expr) -> bool:
        return (d := self.program.declarations.get(x.name)) is not None and not d.is_random

    @cached_property
    def thresholds(self) -> set[str]:
        """The variables whose letters stand for plain values, as in P(X <= x). A number that the
        claim gives to such a letter observes nothing."""
        query = self.query
        parts = sp.Tuple(query.target, *query.args, *query.given.events)
        marked = {s.name[:-1] for s in parts.free_symbols if s.name.endswith("'")}
        return marked - {*query.given.symbolic, *query.given.values}

    @cached_property
    def ranged_by(self) -> dict[Expr, Expr]:
        """For each value x in the query, whose range it has: that of X + Y in P(X + Y <= x), else
        that of X, and none (0) if X has no part in it. One that is given is as it is observed."""
        event, found = sp.Tuple(self.query.target, *self.query.given.events), dict[Expr, Expr]()
        if self._is_of_law:
            return found
        primed = (s for s in sorted(event.free_symbols, key=str) if s.name.endswith("'"))
        pairs = [r.args[::way] for r in event.atoms(Relational) for way in (1, -1)]
        for value in primed:
            x = sp.Symbol(value.name.rstrip("'"))
            others = {other for side, other in pairs if side == value}
            other = others.pop() if len(others) == 1 else x
            names = {stem(s.name) for s in other.free_symbols}
            is_formula = names & self.program.scope.declared and "'" not in "".join(names)
            is_apart = x not in event.free_symbols and not self._is_derived(x)
            if x.name not in self.observed:
                found[x] = other if is_formula and not varies(other) else x
                found[x] = S.Zero if is_apart and found[x] == x else found[x]
        return found

    @cached_property
    def derived_points(self) -> list["Asked"]:
        """The density of each formula in `ranged_by`, since nothing else tells its range."""
        found = []
        for x, whose in self.ranged_by.items():
            if whose != 0 and (whose != x or self._is_derived(x)):
                point = x if whose == x else sp.Symbol(f"{x}'")
                density = Asked(self.program, self.outer, Query("pdf", whose, Given(), (point,)))
                with suppress(BayesSymError):  # with no density, x takes every value
                    found += [density] * bool(density.points)
        return found

    @cached_property
    def question(self) -> Question:
        own, outer = self.query.given, self.outer
        renamed = [x.name for x in self._values]
        values = {name: v for name, v in own.values.items() if name not in renamed}
        own = replace(own, values=values, symbolic=(*own.symbolic, *renamed))
        others = {name: v for name, v in outer.values.items() if name not in self.thresholds}
        outer = replace(outer, values=others)
        if self.query.kind == "pdf":  # in p(k), a given value of k is the point, not a condition
            points = {s.name for s in self.query.target.free_symbols}
            outer = replace(
                outer,
                values={name: v for name, v in outer.values.items() if name not in points},
                symbolic=tuple(name for name in outer.symbolic if name not in points),
            )
        given = outer.plus(own)
        return Question(self.program, given, self.query.target, warn=True, generic=self._is_of_law)

    @property
    def _is_of_law(self) -> bool:
        """A claim about the law of c*x is not about c = 0, where it has another kind."""
        return self.query.kind in ("pdf", "distribution")

    def _answer(self, question: Question) -> Any:
        query = self.query
        if query.kind == "pdf" and not self._is_plate and query.args[0] == query.target:
            whole = question.solution.target  # the density of a vector, at its own components
            if is_matrix(whole) and query.target.is_Symbol:
                places = range(1, len(whole) + 1)
                point = Listed(*(component(query.target.name, k) for k in places))
                query = query._replace(args=(point,))
        found = _as_expression(answered(question, query, shows_support=False))
        return put(found, self.renaming) if isinstance(found, sp.Basic) else found

    @cached_property
    def answer(self) -> Any:
        try:
            found = self._answer(self.question)
        except TooComplex as error:
            raise Unsettled(str(error)) from None
        if not self.plate_support:
            return found
        inside = boolean(self.plate_support.values())
        return conditional([(found, inside), (S.Zero, sp.true)])

    @cached_property
    def plate_support(self) -> dict[Constraint, Constraint]:
        """Each bound on an element of the plate whose density this is, and that on them all."""
        if not (self.shows_support and self.query.kind == "pdf" and self._is_plate):
            return {}
        name = str(self.query.target)
        if name in self.question.given.values:
            return {}
        return bounds_on_plate(name, self.length, self._plate_facts)

    @property
    def length(self) -> Expr:
        """Of the plate that it asks about."""
        return put(self.program.lengths[str(self.query.target)], self.question.instance.constants)

    @cached_property
    def _plate_facts(self) -> Facts:
        given = self.question.given.plus(Given(symbolic=(str(self.query.target),)))
        return network_of(bound(self.program, given, ())).joint().facts

    @property
    def _is_plate(self) -> bool:
        d = self.program.declarations.get(str(self.query.target))
        return bool(d and d.plate)

    @cached_property
    def _likelihood(self) -> Network:
        return network_of(bound(self.program, self.question.given, [self.query.target]))

    @cached_property
    def _raw_facts(self) -> Facts:
        self.answer  # noqa: B018 - the query's own errors come first
        if self.query.kind == "pdf" and self._is_plate:
            return self._plate_facts.given(self.plate_support.values())
        if self.query.kind in ("mle", "fisher_information"):
            return self._likelihood.joint().facts
        solution = self.question.solution
        facts, assumed = solution.joint.facts, self.doubted if self._is_of_law else solution.weights
        if not assumed:
            return facts
        weighed = {x for c in assumed for x in c.gap.free_symbols}
        own = [c for c in facts.constraints if weighed.isdisjoint(c.gap.free_symbols)]
        own += [*self.question.network.joint().facts.constraints, *solution.provisos]
        return Facts(own, facts.integers, facts.unknowns, facts.atomic)

    @cached_property
    def doubted(self) -> Region:
        """What a law was derived under, though the data may well break it: a count is not 0."""
        if not self._is_of_law or self._is_plate:
            return ()
        solution, declared = self.question.solution, self.program.scope.declared
        counts = {x for x in solution.joint.facts.integers if stem(x.name) in declared}
        return tuple(c for c in solution.weights if mentions(c.gap, counts))

    @cached_property
    def points(self) -> dict[Expr, bool]:
        """The symbols at which a density is taken, each with whether it is continuous."""
        if self.query.kind not in ("pdf", "distribution") or self._is_plate:
            return {}
        solution, facts = self.question.solution, self._raw_facts
        targets = list(solution.target) if is_matrix(solution.target) else [solution.target]
        at = components(self.query.args[0] if self.query.args else self.query.target)
        if len(at) != len(targets):
            at = tuple(targets)
        fixed = {x for factor in solution.joint.factors for x in factor.fixed}
        smooth = set(solution.joint.unknowns) - fixed - facts.integers
        return {
            put(x, self.renaming): not facts.is_integer(t) and not smooth.isdisjoint(t.free_symbols)
            for x, t in zip(at, targets, strict=True)
            if x.is_Symbol
        }

    @cached_property
    def facts(self) -> Facts:
        facts = renamed_facts(self._raw_facts, self.renaming)
        if self.query.kind in _WITH_LEVEL:
            levels = (level for level in self.query.args if level.free_symbols)
            return facts.given(c for level in levels for c in within(level, S.Zero, S.One, ">"))
        if not self.points:
            derived = self.derived_points
            whole = (x for a in derived for x in a.points if x in a.facts.integers)
            return without_ranges(facts, self.borrowed).declaring(whole)
        target = self.question.solution.target
        is_whole = all(map(self._raw_facts.is_integer, target if is_matrix(target) else [target]))
        return without_ranges(facts, self.borrowed).declaring(self.points if is_whole else ())

    @property
    def borrowed(self) -> set[Expr]:
        """The letters of variables that stand here for a value of something else."""
        at = (self.renaming[x] for x in self.query.args if x in self.renaming and self.points)
        named = {x for x in at if x != self.query.target and x.name not in self.observed}
        return named | {x for x, whose in self.ranged_by.items() if whose != x}

    @property
    def wholes(self) -> dict[Expr, Any]:
        """The entries of each vector and matrix in the query."""
        if self._is_plate and self.query.args:
            return {}
        is_likelihood = self.query.kind in ("mle", "fisher_information")
        found = (self._likelihood if is_likelihood else self.question.network).model.wholes
        return {x: whole for x, whole in found.items() if isinstance(whole, sp.MatrixBase)}

    @cached_property
    def observed(self) -> frozenset[str]:
        """The names of the variables that it is given as symbols."""
        given = self.question.given
        inside = (s.name for e in given.observed for s in e.free_symbols)
        plate = [str(self.query.target)] * self._is_plate
        return frozenset(map(stem, (*given.symbolic, *inside, *plate)))

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What stands right of the bar, as it was understood."""
        given = self.query.given
        values = {sp.Symbol(name): listed(value) for name, value in given.values.items()}
        pairs = [*((sp.Symbol(name), None) for name in given.symbolic), *values.items()]
        pairs += given.observed.items()
        equations = (e if v is None else sp.Eq(e, v, evaluate=False) for e, v in pairs)
        return (*equations, *given.events)

    @property
    def quantity(self) -> Expr:
        """Its name in print."""
        kind, target, _, args = self.query
        at = args[0] if args and args[0] != target else None
        if kind == "pdf":
            is_counted = self._is_plate and Element(str(target)) in self.facts.integers
            is_smooth = all(self.points.values()) if self.points else self._is_plate
            kind = "density" if is_smooth and not is_counted else "mass"
        targets = components(target) if at is None else (target,)
        targets, given = (
            tuple(part.xreplace(self.letters) for part in parts)
            for parts in (targets, self.conditions)
        )
        return Quantity(kind, targets, given, None if at is None else at.xreplace(self.letters))

    def at(self, values: Mapping[str, Any]) -> Any:
        """The answer derived afresh with numbers, in place of its constants and observed names."""
        given, program = self.question.given, self.program
        elements = {e.name for x in given.events for e in x.atoms(Element)}
        found: dict[str, Expr | Column] = {}
        for name in program.names - given.values.keys():
            shown = str(self._values.get(sp.Symbol(name), name))
            free = name in given.symbolic or stem(name) not in program.scope.declared
            if free and shown in values and name not in elements:
                found[name] = read(values[shown], name)
        parts = (*given.values.values(), *given.observed.values(), *given.events)
        new = {s.name for p in parts if isinstance(p, sp.Basic) for s in p.free_symbols}
        for name in (new - program.names - {*map(str, self._values.values())}) & values.keys():
            found[name] = read(values[name], name)  # as the s of x + y = s
        return self._answer(replace(self.question, given=given.plus(Given(found)), warn=False))


def as_density(program: Program, outer: Given, query: Query) -> Query:
    """P(k = j) for a whole-numbered k is its mass at j, where j too is whole."""
    event = query.target
    if query.kind != "prob" or not isinstance(event, sp.Eq):
        return query
    for target, point in (event.args, event.args[::-1]):
        names = {stem(s.name) for s in target.free_symbols}
        is_new = point.is_Symbol and stem(point.name) not in program.names
        is_random = not names.isdisjoint(program.scope.declared) and not varies(target)
        if is_new and is_random and point not in target.free_symbols:
            mass = Query("pdf", target, query.given, (point,))
            with suppress(BayesSymError):  # the event may have a probability all the same
                return query if any(Asked(program, outer, mass).points.values()) else mass
    return query
