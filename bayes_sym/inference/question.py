"""A question to a model: build its joint, eliminate what closes, and check that an answer exists."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Pick, mentions
from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.matrices import Listed
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import lowest, shared_region, total
from bayes_sym.distribution.solution import Solution
from bayes_sym.errors import (
    ImpossibleObservation,
    ImproperPosterior,
    ImproperPrior,
    ModelError,
    UnusedDataWarning,
    near_match,
)
from bayes_sym.families.compound import Spec, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference.binding import Instance, bound, needed, unrolled
from bayes_sym.inference.network import Insufficient, Network
from bayes_sym.inference.objective import objective_priors
from bayes_sym.inference.resolution import resolved
from bayes_sym.notation.given import Given, from_mapping
from bayes_sym.notation.program import Program, stem


def network_of(instance: Instance, by_law: bool = False) -> Network:
    """Summaries enter by sufficiency if they can, then by their own law, then element by element."""
    while True:
        model = resolved(instance, by_law)
        try:
            return Network(model, objective_priors(model))
        except Insufficient as plate:
            instance = unrolled(model.instance, {stem(str(plate))}) if by_law else model.instance
            by_law = True


def observed_names(program: Program, given: Given) -> list[str]:
    """The model's variables that the given says something about."""
    names = [
        *given.values,
        *given.symbolic,
        *(s.name for e in (*given.observed, *given.events) for s in e.free_symbols),
    ]
    return [name for name in dict.fromkeys(map(stem, names)) if name in program.scope.declared]


def _verdict(joint: Joint, network: Network, observed: list[str]) -> tuple[Region, Region] | None:
    """The conditions for the data to be possible, and for the posterior to be proper. None if it is not."""
    facts = joint.facts
    terms = [
        replace(t, region=r)
        for t in joint.normalised.terms
        if (r := facts.undecided(t.region)) is not None
    ]
    if not terms:
        raise ImpossibleObservation(
            f"the model gives what is observed of {', '.join(observed)} no probability at all. Check the data against the supports of the priors."
        )
    sure = [term for term in terms if not term.region]
    terms = [t for t in terms if not sure or t.dimension <= lowest(sure)[0].dimension]
    finite, infinite = ([t for t in terms if t.is_infinite == kind] for kind in (False, True))
    if not finite or any(not term.region for term in infinite):
        return None
    possible = shared_region(terms)
    proper = [c for c in shared_region(finite) if c not in possible]
    for term in infinite:
        left = facts.given((*possible, *proper)).undecided(term.region)
        proper += [left[0].negated()] if left and len(left) == 1 else []
    return possible, facts.given(possible).essential(tuple(proper))


def _warn_if_unused(program: Program, targets: Iterable[str], observed: list[str]) -> None:
    relevant = needed(program, [*targets, *observed]).declarations
    reached = set(map(stem, targets))
    links = [
        {stem(name), *(stem(n) for n in d.uses if stem(n) in program.scope.declared)}
        for name, d in relevant.items()
    ]
    while more := {name for link in links if link & reached for name in link} - reached:
        reached |= more
    if observed and reached.isdisjoint(observed) and reached & program.scope.declared:
        used = {
            n for d in needed(program, observed).declarations.values() for n in d.uses
        } - program.scope.declared
        hint = next(
            (
                f" {name} is not declared.{m}"
                for name in sorted(used)
                if (m := near_match(name, reached))
            ),
            "",
        )
        warnings.warn(
            f"{', '.join(observed)} has no path to {', '.join(sorted(targets))}, so the answer is the prior.{hint}",
            UnusedDataWarning,
            stacklevel=7,
        )


@dataclass(frozen=True, eq=False)
class Question:
    """`target` is an expression, an event, or a Listed of expressions."""

    program: Program
    given: Given
    target: sp.Basic
    outward: Mapping[Expr, Expr] = field(default_factory=dict)
    warn: bool = False

    @cached_property
    def instance(self) -> Instance:
        return bound(self.program, self.given, [self.target])

    @cached_property
    def network(self) -> Network:
        return network_of(self.instance)

    @property
    def plates(self) -> Mapping[str, Expr]:
        return self.program.lengths

    @property
    def declared(self) -> Spec | None:
        (only, *others) = self.program.declarations.values()
        plain = (
            not (others or self.given or only.plate)
            and only.is_random
            and only.symbol == self.target
        )
        return only.rule if plain else None

    def check(self) -> None:
        """Raise the errors of bad arguments now."""
        self.solution  # noqa: B018

    def conditioning(self) -> tuple[sp.Basic, ...]:
        """What stands right of the bar."""
        given, declared = self.given, self.program.scope.declared
        found = [sp.Symbol(name) for name in given.symbolic if stem(name) in declared]
        for name, value in given.values.items():
            if stem(name) in declared:
                found.append(
                    sp.Symbol(name)
                    if isinstance(value, Column)
                    else sp.Eq(sp.Symbol(name), value, evaluate=False)
                )
        found += [
            e if v is None else sp.Eq(e, v, evaluate=False) for e, v in given.observed.items()
        ]
        return (*found, *given.events)

    def solve(self, network: Network, joint: Joint, may_be_improper: bool = False) -> Solution:
        (target,) = network.model.wanted
        observed = observed_names(self.program, self.given)
        joint = joint.eliminated(target.free_symbols & set(joint.unknowns), closed_only=True)
        verdict = _verdict(joint, network, observed)
        if verdict is None and observed and not may_be_improper:
            raise ImproperPosterior(
                f"the posterior is improper: the prior of {', '.join(network.improper) or 'an unknown'} "
                "is improper, and these data do not make its integral finite. Add data or use a proper prior."
            )
        possible, proper = verdict or ((), ())
        node = next((n for n in network.model.nodes if n.x == target and n.value is None), None)
        own = node.spec if node else None
        alone = node and all(
            p.role == "prior" and p.variables == node.symbols
            for p in network.pieces
            if any(not t.symbols.isdisjoint(node.symbols) for t in p.terms)
        )
        stated = (
            own
            if alone
            and not any(
                mentions(e, joint.facts.unknowns) or e.has(sp.Piecewise) for e in expressions(own)
            )
            else None
        )
        prefer = own.family if isinstance(own, Law) and own.family.name != "Uniform" else None
        return Solution(
            joint.assuming((*possible, *proper)),
            target,
            self.target,
            tuple(network.pieces),
            self.conditioning(),
            verdict is not None,
            proper,
            prefer,
            stated,
        )

    @cached_property
    def solution(self) -> Solution:
        solution = self.solve(self.network, self.network.joint())
        if self.warn:
            _warn_if_unused(
                self.program,
                [s.name for s in self.target.free_symbols],
                observed_names(self.program, self.given),
            )
        return solution

    def proper_joint(self) -> Joint:
        if not self.solution.proper:
            raise ImproperPrior(
                f"the prior of {', '.join(self.network.improper)} is improper, so it gives no probabilities. Condition on data, or use a proper prior."
            )
        return self.solution.joint

    def with_values(self, values: Mapping[Any, Any]) -> "Question":
        new = from_mapping(values, self.program.scope)
        given, program = self.given, self.program
        summaries = {name: d.rule for name, d in program.declarations.items() if not d.is_random}
        inside = {
            e.name
            for expr in (
                *new.observed,
                *(summaries[n] for n in new.values if n in summaries and n not in given.symbolic),
            )
            for e in expr.atoms(Element)
        }
        for name in new.values:
            if (
                stem(name) in program.scope.declared
                and name not in given.values
                and stem(name) not in observed_names(program, given)
                and name not in summaries
            ):
                raise ModelError(
                    f"{name} is random and not observed here, so it has no value to put in. Add it to given."
                )
        # Summaries take the place of the data that they summarise.
        given = replace(
            given,
            symbolic=tuple(
                n for n in given.symbolic if n not in inside or n not in program.scope.declared
            ),
        )
        return replace(self, given=given.plus(new), warn=False)

    def about(self, place: int) -> "Question":
        target = (
            self.target.args[place]
            if isinstance(self.target, Listed)
            else Pick(self.target, S(place + 1))
        )
        return replace(self, target=target, warn=False)

    def before_data(self) -> "Question":
        constants = {
            n: v for n, v in self.given.values.items() if stem(n) not in self.program.scope.declared
        }
        lengths = {s.name: v for s, v in self.instance.constants.items()}
        return replace(self, given=Given(lengths | constants), warn=False)

    def in_symbols(self) -> "tuple[Question, Mapping[str, Any]]":
        given = self.given
        names = (name for name in given.values if stem(name) in self.program.scope.declared)
        general = Given({}, (*given.symbolic, *names), dict.fromkeys(given.observed), given.events)
        values = {**given.values, **{str(e): v for e, v in given.observed.items() if v is not None}}
        return replace(self, given=general, warn=False), values


def check_values(program: Program, values: Given) -> None:
    """Refuse a name that is bound to a value but stands nowhere in the model."""
    for name in values.values:
        if stem(name) not in program.names:
            raise ModelError(
                f"{name} is not a name in this model.{near_match(name, program.names)}"
            )


def evidence(program: Program, given: Given) -> tuple[Expr, Joint, Network]:
    """The marginal likelihood: the mass or density of all that is observed."""
    if not observed_names(program, given):
        raise ModelError("the evidence needs something observed. Name a variable in given.")
    network = network_of(bound(program, given, ()), by_law=True)
    if network.improper:
        raise ImproperPrior(
            f"the prior of {', '.join(network.improper)} is improper, so the evidence has no scale. Use a proper prior."
        )
    joint = network.joint().eliminated()
    if not joint.terms:
        raise ImpossibleObservation(
            f"the model gives what is observed of {', '.join(observed_names(program, given))} no probability at all. Check the data."
        )
    return total(joint.terms, joint.facts), joint, network
