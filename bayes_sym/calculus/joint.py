"""A joint density as a product of sums, and the elimination of its variables in a good order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions, varies
from bayes_sym.algebra.constraints import (
    Constraint,
    Region,
    above,
    at_least,
    within,
)
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import product
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, Terms, merged, multiplied, put_all
from bayes_sym.calculus.cases import overlaid
from bayes_sym.calculus.equations import generic, pivots, settled, solved
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.rules import eliminate
from bayes_sym.calculus.solving import as_bound, straightened

_MAX_PRODUCT = 256  # terms; past this, sums are left unexpanded for quadrature


@dataclass(frozen=True, eq=False)
class Factor:
    """A sum of terms."""

    terms: Terms

    @cached_property
    def symbols(self) -> frozenset[Expr]:
        return frozenset().union(*(term.symbols for term in self.terms))

    @cached_property
    def region(self) -> Region:
        """What holds wherever the factor is not zero."""
        region = shared_region(self.terms)
        for x, _ in self.terms[0].points if self.terms else ():
            values = [dict(term.points).get(x, x) for term in self.terms]
            region += (
                within(x, min(values), max(values)) if all(v.is_Rational for v in values) else ()
            )
        return region

    @cached_property
    def fixed(self) -> frozenset[Expr]:
        """The variables that have an atom."""
        return frozenset(x for term in self.terms for x, _ in term.points)

    @cached_property
    def dependents(self) -> frozenset[Expr]:
        """The symbols that the value of a fixed variable depends on."""
        return frozenset(s for t in self.terms for _, value in t.points for s in value.free_symbols)

    def parted(self, unknowns: frozenset[Expr]) -> tuple["Factor", ...]:
        """With its constant set aside, so that a long chain does not carry it along."""
        if len(self.terms) != 1 or self.terms[0].is_infinite or self.symbols.isdisjoint(unknowns):
            return (self,)
        constant, varying = self.terms[0].parted(unknowns)
        return Factor([Term(constant)]), Factor([replace(self.terms[0], powers=varying)])

    def folded(self) -> "Factor":
        """With the terms that share a region added into one, so that products stay short."""
        groups: dict[Term, list[Term]] = {}
        for term in self.terms:
            groups.setdefault(
                replace(term, powers=term.powers if term.is_infinite else ()), []
            ).append(term)
        return Factor(
            [
                (
                    own[0]
                    if len(own) == 1
                    else replace(shape, powers=((sp.Add(*(t.value for t in own)), S.One),))
                )
                for shape, own in groups.items()
            ]
        )

    def is_gaussian_in(self, x: Expr) -> bool:
        for term in self.terms:
            if any(mentions(c.gap, (x,)) for c in term.region):
                return False
            for base, exponent in term.parted([x])[1]:
                if base is S.Exp1:
                    if not all(coefficients(f, x, 2) for _, f in summands(exponent, (x,))):
                        return False
                elif not (exponent.is_Integer and exponent > 0 and coefficients(base, x, 4)):
                    return False
        return True


def _clash(terms: Terms, facts: Facts) -> bool:
    """May there be infinities of both signs, whatever the constants are?"""
    signs = [
        facts.given(term.region).signs(product(p for p in term.powers if p[0] is not sp.oo))
        for term in terms
        if term.is_infinite and all(mentions(c.gap, facts.unknowns) for c in term.region)
    ]
    return len(signs) > 1 and {-1, 1} <= frozenset().union(*signs)


@dataclass(frozen=True, eq=False)
class Joint:
    """An unnormalised density of the unknowns in `facts`, which are listed parents first.

    The constraints of `facts` are about constants and symbolic data only. `steps` are those that
    led here.
    """

    factors: tuple[Factor, ...]
    unknowns: tuple[Expr, ...]
    facts: Facts
    steps: tuple[Step, ...] = ()
    # For each eliminated variable, its density given those that remained, up to a constant.
    conditionals: tuple[tuple[Expr, Terms, Facts], ...] = ()

    def times(self, terms: Terms) -> "Joint":
        return replace(self, factors=(*self.factors, Factor(terms)))

    def weights(self, keep: Iterable[Expr]) -> Region:
        """That no constant which weighs the noise of an equation is 0."""
        gaps = (gap for factor in self.factors for t in factor.terms for gap, _ in t.equations)
        return tuple(c for gap in gaps for c in generic(gap, self.facts, keep))

    def known(self) -> Facts:
        """The facts, with the supports of the unknowns."""
        return self._local(self.factors, None)

    @cached_property
    def _continuous(self) -> frozenset[Expr]:
        return self.facts.unknowns.difference(self.facts.integers, *(f.fixed for f in self.factors))

    def _opened(self, region: Iterable[Constraint]) -> Region:
        """A continuous variable is almost never at an end of its range."""
        return tuple(
            (
                above(c.gap)
                if c.op == ">="
                and any(as_bound(c, x) for x in c.gap.free_symbols & self._continuous)
                else c
            )
            for c in region
        )

    def _local(self, factors: Sequence[Factor], symbols: frozenset[Expr] | None) -> Facts:
        near = (f for f in factors if symbols is None or not symbols.isdisjoint(f.symbols))
        atomic = {x for factor in factors for x in factor.fixed} - self.facts.integers
        facts = self.facts.declaring(atomic=atomic) if atomic else self.facts
        return facts.given(self._opened(c for factor in near for c in factor.region))

    def _bucket(self, x: Expr) -> tuple[list[Term], list[Factor], Facts]:
        """The product of the factors in x, the other factors, and what those others imply."""
        own = [factor for factor in self.factors if x in factor.symbols]
        others = [factor for factor in self.factors if x not in factor.symbols]
        facts = self._local(others, frozenset().union(*(factor.symbols for factor in own)))
        if prod(len(factor.terms) for factor in own) > _MAX_PRODUCT:
            own = [factor.folded() for factor in own]
        terms = multiplied(
            f.terms for f in sorted(own, key=lambda f: not f.terms or not f.terms[0].points)
        )
        return [new for term in terms for new in settled(term, facts)], others, facts

    def without_equations(self, keep: frozenset[Expr]) -> "Joint":
        joint = self
        if any(term.equations for factor in self.factors for term in factor.terms):
            facts = self.facts
            joint = replace(
                self,
                factors=tuple(
                    (
                        Factor([n for t in f.terms for n in settled(t, facts)])
                        if any(t.equations for t in f.terms)
                        else f
                    )
                    for f in self.factors
                ),
            )
        while gaps := [e[0] for f in joint.factors for t in f.terms for e in t.equations]:
            options = pivots(gaps[0], joint.known())
            easy = [x for x in options if coefficients(gaps[0], x)] or options
            steady = [x for x in easy if (coefficients(gaps[0], x) or [x])[-1].is_number] or easy[
                :1
            ]
            x = max(
                steady,
                key=lambda v: (
                    v not in keep,
                    -sum(v in f.symbols for f in joint.factors),
                    joint.unknowns.index(v),
                ),
            )
            terms, others, facts = joint._bucket(x)
            steps = [solved(term, x, facts) for term in terms]
            after = [
                n
                for t, step in zip(terms, steps, strict=True)
                for n in (step.after if step else [t])
            ]
            joint = replace(
                joint, factors=(*others, Factor(after)), steps=(*joint.steps, *filter(None, steps))
            )
        return joint

    def _without_floors(self, keep: frozenset[Expr]) -> "Joint":
        """The whole part of a continuous unknown as one more unknown, to be summed over."""
        free = self._continuous - keep
        terms = [t for f in self.factors for t in f.terms]
        parts = [e for t in terms for pair in t.powers for e in pair]
        gaps = (gap for t in terms for gap, _ in (*t.equations, *t.region) if gap.has(sp.floor))
        parts += [gap for gap in gaps if pivots(gap, self.facts)]
        for floor in (f for part in parts if part.args for f in part.atoms(sp.floor)):
            if mentions(floor, free) and not varies(floor):
                k, x = sp.Symbol(f"k{len(self.facts.unknowns)}'"), floor.args[0]
                factors = [Factor(put_all(f.terms, {floor: k})) for f in self.factors]
                # Where x divides by 0, no term that counts holds its floor.
                below = sp.fraction(sp.together(x))[1]
                poles = (
                    () if mentions(below, free) else self.facts.undecided([Constraint(below, "!=")])
                ) or ()
                cases = [Term(region=(*poles, at_least(x, k), above(k + 1, x)))]
                cases += [Term((), (c.negated(),), ((k, S.Zero),)) for c in poles]
                factors.append(Factor(cases))
                facts = self.facts.declaring([k], [k])
                joint = replace(
                    self, factors=tuple(factors), unknowns=(k, *self.unknowns), facts=facts
                )
                return joint.eliminated(keep | {k})
        return self

    def _candidates(self, keep: frozenset[Expr]) -> Iterator[Expr]:
        """Cheapest first: fixed variables, then few neighbours and cases, then normal kernels."""
        blocked = frozenset().union(*(factor.dependents for factor in self.factors))
        free = [x for x in self.unknowns if x not in keep and x not in blocked]
        if len(free) < 2:
            yield from free
            return
        touching: dict[Expr, list[Factor]] = {x: [] for x in free}
        for factor in self.factors:
            for x in factor.symbols & touching.keys():
                touching[x].append(factor)
        unknowns, order = frozenset(self.unknowns), {x: k for k, x in enumerate(self.unknowns)}

        def spread(x: Expr) -> int:
            return (
                len(frozenset().union(*(f.symbols for f in touching[x])) & unknowns)
                if len(touching[x]) < 20
                else len(touching[x])
            )

        def cost(x: Expr) -> tuple[int, int, int]:
            factors = touching[x]
            if any(
                x in dict(t.points) and dict(t.points)[x].free_symbols
                for f in factors
                for t in f.terms
            ):
                return 0, 0, -order[x]
            switched = any(len(f.terms) > 1 for f in factors)
            easy = (
                x in self.facts.integers if switched else all(f.is_gaussian_in(x) for f in factors)
            )
            return 2 - easy, spread(x), -order[x]

        if len(free) > 12:  # weighing every variable at every step would be quadratic
            free.sort(key=lambda x: (spread(x), -order[x]))
            yield from sorted(free[:3], key=cost)
            free = free[3:]
        yield from sorted(free, key=cost)

    def _each(
        self, terms: Terms, x: Expr, facts: Facts, closed_only: bool
    ) -> tuple[list[Term], list[Step]] | None:
        after, steps = [], []
        for term in terms:
            opened = replace(term, region=self._opened(term.region))
            if (result := eliminate(opened, x, facts, closed_only)) is None:
                return None
            after += [part for new in result[0] for part in straightened(new, facts)]
            steps += result[1]
        return after, steps

    def _less(self, x: Expr, closed_only: bool) -> "Joint | None":
        terms, others, facts = self._bucket(x)
        found = self._each(terms, x, facts, closed_only)
        # The poles of a sum's terms may cancel, and then only the sum has an integral.
        if found and _clash(found[0], facts) and (whole := overlaid(terms, facts)) != terms:
            found = self._each(terms := whole, x, facts, closed_only)
        if found is None:
            return None
        after, steps = found[0], [*self.steps, *found[1]]
        if len(terms) > 1 and len(steps) == len(self.steps):
            steps.append(Step("total", "sum over {0}", terms, after, (x,), facts=facts))
        left = tuple(v for v in self.unknowns if v != x)
        factors = (*others, *Factor(merged(after, facts)).parted(facts.unknowns))
        return Joint(
            factors, left, self.facts, tuple(steps), (*self.conditionals, (x, terms, facts))
        )

    def _sheared(self, keep: frozenset[Expr]) -> Iterator["Joint | None"]:
        """Where a bound ties x to y, try x - y as a variable in x's place, and y again."""
        free = set(self.unknowns).difference(
            keep, self.facts.integers, *(f.fixed for f in self.factors)
        )
        for gap in dict.fromkeys(c.gap for f in self.factors for t in f.terms for c in t.region):
            tied = sorted(gap.free_symbols & free, key=str)
            line = coefficients(gap, tied[0]) if len(tied) > 1 else None
            if line and line[1].is_number:
                x, d = tied[0], sp.Symbol(f"{tied[0].name}'")
                values = {x: d - line[0] / line[1]}
                factors = tuple(
                    Factor(put_all(f.terms, values)) if x in f.symbols else f for f in self.factors
                )
                unknowns = tuple(d if y == x else y for y in self.unknowns)
                step = Step("change of variable", "put {0} = {1}", (), (), (x, values[x]))
                sheared = Joint(
                    factors,
                    unknowns,
                    self.facts.declaring(unknowns=[d]),
                    (*self.steps, step),
                    (*self.conditionals, (x, [Term(points=((x, values[x]),))], self.facts)),
                )
                yield from (sheared._less(y, True) for y in tied[1:])

    def _case_by_case(self, keep: frozenset[Expr]) -> "Joint | None":
        """Let each term of a sum choose its own order, so that fewer integrals stay open."""
        free = [x for x in self.unknowns if x not in keep]
        sums = [
            f for f in self.factors if 1 < len(f.terms) <= 24 and not f.symbols.isdisjoint(free)
        ]
        if len(free) < 2 or not sums:
            return None
        rest = replace(self, factors=tuple(f for f in self.factors if f is not sums[0]), steps=())
        cases = [rest.times([term]).eliminated(keep) for term in sums[0].terms]
        terms = [term for case in cases for term in case.terms]
        if _clash(terms, self.facts):
            return None
        terms = merged(terms, self.facts)
        steps = (*self.steps, *(step for case in cases for step in case.steps))
        return Joint(
            (Factor(terms),), tuple(x for x in self.unknowns if x in keep), self.facts, steps
        )

    def eliminated(self, keep: Iterable[Expr] = (), closed_only: bool = False) -> "Joint":
        """The joint of the variables to keep, and if `closed_only`, of those that do not close."""
        kept = frozenset(keep)
        joint = (self if closed_only else self._without_floors(kept)).without_equations(kept)
        stuck: dict[Expr, list[Factor]] = {}
        while True:
            first = None
            for x in joint._candidates(kept):
                first = x if first is None else first
                own = [factor for factor in joint.factors if x in factor.symbols]
                if stuck.get(x) != own and (smaller := joint._less(x, True)):
                    joint = smaller
                    break
                stuck[x] = own
            else:
                if first is None:
                    return joint
                smaller = None if closed_only else joint._case_by_case(kept)
                smaller = smaller or next(filter(None, joint._sheared(kept)), None)
                if smaller is None and closed_only:
                    return joint
                joint = smaller or joint._less(first, False) or joint

    @cached_property
    def terms(self) -> list[Term]:
        """The product multiplied out."""
        terms = [
            new
            for term in multiplied(f.terms for f in self.factors)
            for new in settled(term, self.facts)
        ]
        return merged(terms, self.facts)

    @cached_property
    def normalised(self) -> "Joint":
        """What is left with every unknown eliminated: the normalising constant and its steps."""
        return self.eliminated()

    def assuming(self, region: Region) -> "Joint":
        """The same joint with more facts, keeping the normalising constant already found."""
        if not region:
            return self
        joint = replace(self, facts=self.facts.given(region))
        joint.__dict__["normalised"] = self.normalised
        return joint

    def is_in_doubt(self, later: "Joint") -> bool:
        """Did the way to this later joint leave a node that is not known to be finite?"""
        return any(step.in_doubt for step in later.steps[len(self.steps) :])
