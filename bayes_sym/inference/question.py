"""A question to a model: build its joint, eliminate what closes, and check the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Pick, Reading, mentions
from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed
from bayes_sym.calculus.equations import generic, pivots
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution.promises import kept
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.distribution.solution import Solution
from bayes_sym.errors import (
    ImpossibleObservation,
    ImproperPrior,
    ModelError,
    near_match,
)
from bayes_sym.families.compound import Spec, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference import linear
from bayes_sym.inference.binding import Instance, bound, unrolled
from bayes_sym.inference.blocks import FloatBlock, as_vector
from bayes_sym.inference.existence import (
    atoms_in_force,
    conditions_for,
    is_in_doubt,
    refuse_improper,
    refuse_undefined,
)
from bayes_sym.inference.folding import Insufficient
from bayes_sym.inference.links import observed_names, warn_if_unused
from bayes_sym.inference.network import Network
from bayes_sym.inference.objective import objective_priors
from bayes_sym.inference.reduction import Reader, Reduction
from bayes_sym.inference.resolution import resolved
from bayes_sym.inference.summaries import solved_statistics, summarised
from bayes_sym.inference.table import outermost
from bayes_sym.notation.given import Given, from_mapping, key_name
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.guard import dependable
from bayes_sym.numeric.substitution import put


def network_of(
    instance: Instance, by_law: bool = False, reduction: Reduction | None = None
) -> Network:
    """Summaries enter by sufficiency, or else by their own law, or else element by element."""
    instance = reduction.instance if reduction else instance
    while True:
        model = resolved(instance, by_law)
        try:
            network = Network(model, objective_priors(model), reduction.term if reduction else None)
        except Insufficient as plate:
            instance = unrolled(model.instance, {stem(str(plate))}) if by_law else model.instance
            by_law = True
        else:
            network.improper += reduction.improper if reduction else ()
            return network


@dataclass(frozen=True, eq=False)
class Question:
    """`target` is an expression, an event, or a Listed of expressions."""

    program: Program
    given: Given
    target: sp.Basic
    outward: Mapping[Expr, Expr] = field(default_factory=dict)
    warn: bool = False
    standardised: bool = False  # of a vector solved as a block, ask for the scalar behind it
    generic: bool = False  # formulas have no cases for constants at the edge of their range

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Only the question is pickled: its answer is derived again."""
        return Question, (
            self.program,
            self.given,
            self.target,
            self.outward,
            False,
            self.standardised,
            self.generic,
        )

    @cached_property
    def instance(self) -> Instance:
        return bound(self.program, self.given, [self.target])

    @cached_property
    def reduction(self) -> Reduction | None:
        return linear.reduced(self.instance, estimates_errors=not self.standardised)

    @cached_property
    def network(self) -> Network:
        return network_of(self.instance, reduction=self.reduction)

    @property
    def plates(self) -> Mapping[str, Expr]:
        return self.instance.whole.lengths | self.program.lengths

    @property
    def declared(self) -> Spec | None:
        only, *others = self.program.declarations.values()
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

    def solve(self, network: Network, joint: Joint) -> Solution:
        (target,) = network.model.wanted
        observed = observed_names(self.program, self.given)
        keep = target.free_symbols & set(joint.unknowns)
        # A posterior is given for weights that are not 0, and `subs` derives it again for 0.
        weights = joint.weights(keep)
        if target.is_Add or target.is_Mul:
            is_smooth = bool(pivots(target, joint.facts))
            facts = joint.facts if is_smooth else Facts(joint.facts.constraints, (), joint.unknowns)
            declared = self.program.scope.declared  # a datum may well be 0
            weights += tuple(
                c
                for c in generic(target, facts)
                if declared.isdisjoint(stem(s.name) for s in c.gap.free_symbols)
            )
        if weights:
            joint = replace(joint, facts=joint.facts.given(weights))
        possible: Region = ()
        proper: Region = ()
        while True:  # with the conditions for being proper assumed, more may close
            reduced = joint.eliminated(keep, closed_only=True)
            verdict = conditions_for(reduced, observed)
            possible, more = verdict or ((), ())
            new = [c for old in more for c in joint.facts.plainer(old) if c not in proper]
            if not new:
                break
            proper += tuple(new)
            joint = replace(joint, facts=joint.facts.given(proper))
        refuse_improper(verdict, network, observed)
        refuse_undefined(reduced, target)
        on_atoms = atoms_in_force(reduced)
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
            reduced.assuming((*possible, *proper, *on_atoms)),
            target,
            self.target,
            tuple(network.pieces),
            self.conditioning(),
            verdict is not None,
            Facts((), joint.facts.integers).essential(proper),
            prefer,
            stated,
            hidden=frozenset(network.unknowns),
            in_doubt=verdict is not None and is_in_doubt(reduced, network),
            weights=weights + on_atoms,
        )

    @cached_property
    def solution(self) -> Solution:
        solution = self.solve(self.network, self.network.joint())
        if self.warn:
            warn_if_unused(
                self.program,
                [s.name for s in self.target.free_symbols],
                observed_names(self.program, self.given),
            )
        return (
            solution
            if self.standardised or not self.reduction
            else as_vector(solution, self.reduction)
        )

    def proper_joint(self) -> Joint:
        if not self.solution.proper:
            raise ImproperPrior(
                f"the prior of {', '.join(self.network.improper)} is improper, so it gives no"
                " probabilities. Condition on data, or use a proper prior."
            )
        return self.solution.joint

    def _through_formulas(self, new: Given) -> Given:
        """Given sum(y), a value for y fixes that sum, and tells no more than the sum does."""
        given, declared = self.given, self.program.scope.declared
        bare = [e for e, value in given.observed.items() if value is None]
        inner = {stem(s.name) for e in bare for s in e.free_symbols} & declared
        inner -= {stem(name) for name in (*given.values, *given.symbolic)}
        inner &= set(map(stem, new.values))
        if not inner:
            return new
        data = Question(self.program, Given({**given.values, **new.values}), S.Zero)
        own = [e for e in bare if any(stem(s.name) in inner for s in e.free_symbols)]
        observed = {e: data.value_of(e) for e in own}
        for formula, value in observed.items():
            if any(stem(s.name) in declared for s in value.free_symbols):
                raise ModelError(
                    f"only {formula} is observed, and these values do not fix it. Give its own"
                    f' value, as in subs({{"{formula}": 1}}).'
                )
        sizes = {s.name: value for s, value in data.instance.constants.items()}
        rest = {name: value for name, value in new.values.items() if stem(name) not in inner}
        return replace(new, values=sizes | rest).plus(Given(observed=observed))

    def with_values(self, values: Mapping[Any, Any]) -> "Question":
        new = from_mapping(values, self.program.scope)
        given, program = self.given, self.program
        new = self._through_formulas(new)
        summaries: dict[str, Expr] = {
            name: d.rule for name, d in program.declarations.items() if not d.is_random
        }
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
                    f"{name} is random and not observed here, so it has no value to put in. Add it"
                    " to given."
                )
        # Summaries take the place of the data that they summarise.
        given = replace(
            given,
            symbolic=tuple(
                n for n in given.symbolic if n not in inside or n not in program.scope.declared
            ),
        )
        return replace(self, given=given.plus(new), warn=False)

    def asking(self, target: sp.Basic) -> "Question":
        return replace(self, target=target, warn=False)

    def about(self, place: int) -> "Question":
        if isinstance(self.target, Listed) and len(self.target.args) == len(self.solution.target):
            return self.asking(self.target.args[place])
        row, column = divmod(place, int(self.solution.target.shape[1]))
        at = (row + 1, column + 1) if self.solution.target.shape[1] > 1 else (row + 1,)
        return self.asking(Pick(self.target, *map(S, at)))

    def value_of(self, expr: Expr) -> Expr:
        given, model = self.given, self.network.model
        scalars = {sp.Symbol(n): v for n, v in given.values.items() if not isinstance(v, Column)}
        summaries = {e: v for e, v in given.observed.items() if v is not None}
        expr = put(expr, summaries | {Reading(e): v for e, v in summaries.items()})
        expr = put(expr, {**scalars, **self.instance.constants})
        known = solved_statistics(model.summaries, Facts()) or {}
        for table in model.tables.values():
            expr = table.value(expr)
        entries = {
            s: model.resolve(s)
            for s in expr.free_symbols
            if stem(s.name) in model.columns and s.name != stem(s.name)
        }
        return put(
            expr, entries | {s: summarised(s, known, Facts()) for s in outermost(expr) if known}
        )

    def draws(self, size: int, rng: Any) -> Any:
        from bayes_sym.inference.draws import of_target

        return of_target(self, size, rng)

    def name_of(self, key: Any) -> str:
        return key_name(key)

    def inward(self, value: Any) -> Any:
        return put(value, {own: plain for plain, own in self.outward.items()})

    def shrinkage(self, of: str) -> Any:
        from bayes_sym.inference.large_samples import shrinkage

        return shrinkage(self, of)

    def normal_approximation(self, at: str) -> Any:
        from bayes_sym.inference.large_samples import normal_approximation

        return normal_approximation(self, at)

    def rank(self, key: Any) -> int:
        return len(Reader(self.instance).shapes.get(sp.Symbol(key_name(key)), ()))

    def in_floats(self, values: Mapping[Any, Any]) -> FloatBlock:
        import numpy as np

        arrays = {key_name(key): np.asarray(value, dtype=float) for key, value in values.items()}
        for name, array in arrays.items():
            if array.ndim > self.rank(name):
                raise ModelError(
                    f"a compiled regression takes one set of data at a time, but {name} has the"
                    f" shape {array.shape}. Loop over them."
                )
        question = self.with_values(
            {name: Column(name, a) if a.ndim else a for name, a in arrays.items()}
        )
        question = replace(question, standardised=True)
        found = question.reduction
        if found is None or found.algebra.symbolic:
            raise ModelError(
                "the regression needs values for all of"
                f" {', '.join(sorted(self.program.names - self.program.scope.declared))} and the"
                " data."
            )
        return FloatBlock(found.vector, found.mode, lambda: Distribution(question))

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
    instance = bound(program, given, ())
    network = network_of(instance, by_law=True, reduction=linear.reduced(instance))
    if network.improper:
        raise ImproperPrior(
            f"the prior of {', '.join(network.improper)} is improper, so the evidence has no scale."
            " Use a proper prior."
        )
    joint = network.joint().eliminated()
    if not joint.terms:
        raise ImpossibleObservation(
            f"the model gives what is observed of {', '.join(observed_names(program, given))} no"
            " probability at all. Check the data."
        )
    value = dependable(total(joint.terms, joint.facts))
    return kept(value, network.unknowns.__contains__), joint, network
