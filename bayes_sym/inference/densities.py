"""The density of one declaration as a sum of terms, with what its arguments must satisfy."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Statistic, mentions
from bayes_sym.algebra.constraints import Constraint, Region, at_least, regions, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.powers import collected, inverted
from bayes_sym.algebra.terms import Term, Terms, merged, put_all
from bayes_sym.algebra.witnesses import witnesses
from bayes_sym.calculus.cases import alternatives
from bayes_sym.calculus.outcomes import shared_region, total
from bayes_sym.calculus.rules import eliminate
from bayes_sym.errors import ModelError
from bayes_sym.families import compound
from bayes_sym.families.compound import Spec, expressions, transformed
from bayes_sym.families.record import (
    INTEGER,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    Domain,
    Law,
    Requirement,
)
from bayes_sym.families.vectors import ONE, VECTOR_FAMILIES
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.substitution import put

IMPOSSIBLE = Domain("in the table", lambda x: (at_least(-S.One),))
_ORDER = "order"  # a requirement of this name restricts the unknowns instead of faulting the model


def is_discrete(spec: Spec) -> bool | None:
    """True on the integers, False with a density, None for atoms elsewhere or at a formula."""
    if isinstance(spec, Law):
        return spec.family.discrete
    if isinstance(spec, compound.VectorLaw):
        return VECTOR_FAMILIES[spec.name].discrete
    if isinstance(spec, compound.Categorical | compound.PointMass):
        values = spec.values if isinstance(spec, compound.Categorical) else (spec.value,)
        return True if all(value.is_Integer for value in values) else None
    if isinstance(spec, compound.Truncated):
        return is_discrete(spec.inner)
    if isinstance(spec, compound.Mixture | compound.Choice):
        parts = spec.parts if isinstance(spec, compound.Mixture) else (spec.first, spec.second)
        kinds = {
            is_discrete(part)
            for part in parts
            if not isinstance(part, compound.PointMass | compound.Categorical)
        }
        if {True, False} <= kinds:
            raise ModelError(
                "a variable cannot mix a family on the integers with a density. Use PointMass for"
                " its atoms."
            )
        return (
            False
            if False in kinds
            else True
            if True in kinds or all(map(is_discrete, parts))
            else None
        )
    return getattr(spec, "discrete", False)


def _first_conditional(spec: Spec, x: Any) -> Expr | None:
    pending = list(expressions(spec))
    while pending:
        expr = pending.pop()
        if isinstance(expr, sp.Piecewise) and not mentions(expr, (x,)):
            return expr
        pending += () if isinstance(expr, Statistic | Opaque) else expr.args
    return None


def _signed(words: str, op: str) -> Domain:
    """The values that compare with 0 in this way."""
    return Domain(words, lambda gap: (Constraint(gap, op),))


@dataclass
class Builder:
    """Builds densities in x. A term with a density has dimension 1, and one with a mass has 0."""

    x: Any
    facts: Facts
    listed: bool = False  # write a Bernoulli variable as two atoms
    requirements: list[tuple[Requirement, Region]] = field(default_factory=list)
    improper: bool = False

    def require(self, subject: str, value: Expr, domain: Domain, where: Region) -> Region:
        self.requirements.append((Requirement(subject, value, domain), where))
        return tuple(c for c in domain.region(value) if not self.facts.given(where).entails(c))

    def terms(self, spec: Spec, where: Region = ()) -> list[Term]:
        if isinstance(spec, compound.Choice):
            options = [
                (part, r)
                for part, holds in ((spec.first, True), (spec.second, False))
                for r in regions(spec.condition, holds)
            ]
        elif (
            not isinstance(spec, compound.Mixture)
            and (switch := _first_conditional(spec, self.x)) is not None
        ):
            options = []
            for value, region in alternatives(switch):
                if value is S.NaN:
                    self.require(
                        f"the key of the lookup in {self.x}", S.Zero, IMPOSSIBLE, where + region
                    )
                else:
                    options.append(
                        (transformed(spec, partial(put, values={switch: value})), region)
                    )
        else:
            return [
                term
                for term in self._plain(spec, where)
                if not any(base is S.Zero and e.is_positive for base, e in term.powers)
            ]
        known, found = self.facts.given(where), []
        for part, region in options:
            if (new := known.undecided(region)) is not None:
                values = dict(filter(None, (c.assignment() for c in new)))
                part = transformed(part, partial(put, values=values)) if values else part
                found += [term.on(new) for term in self.terms(part, where + new)]
        return found

    def _plain(self, spec: Spec, where: Region) -> Iterator[Term]:
        x = self.x
        if isinstance(spec, Law):
            yield from self._law(spec, where)
        elif isinstance(spec, compound.PointMass):
            yield Term(points=((x, spec.value),))
        elif isinstance(spec, compound.Categorical):
            weights, region = self._weights(
                "Categorical", spec.probabilities, len(spec.values), where
            )
            for value, weight in zip(
                spec.values or map(S, range(1, len(weights) + 1)), weights, strict=False
            ):
                yield replace(Term.of(weight, region), points=((x, value),))
        elif isinstance(spec, compound.Mixture):
            weights, region = self._weights("Mixture", spec.weights, len(spec.parts), where)
            for weight, part in zip(weights, spec.parts, strict=True):
                yield from (
                    t.scaled(Term.of(weight).powers).on(region) for t in self.terms(part, where)
                )
        elif isinstance(spec, compound.Truncated):
            yield from self._truncated(spec, where)
        elif isinstance(spec, compound.Written):
            yield from self._written(spec, where)
        elif isinstance(spec, compound.Derived):
            for c in spec.conditions:
                self.require(
                    "a condition of the prior",
                    c.gap,
                    _signed(f"{c.op} 0", c.op),
                    where,
                )
            for term in put_all(spec.terms, {spec.x: x}):
                yield replace(term, points=tuple((x, value) for _, value in term.points))
        elif isinstance(spec, compound.VectorLaw):
            family = VECTOR_FAMILIES[spec.name]
            args = family.arguments(dict(spec.written), x.shape[0])
            region = tuple(c for r in family.requirements(args) for c in self.require(*r, where))
            yield replace(family.term(x, *args), dimension=int(not family.discrete)).on(region)
        elif isinstance(spec, compound.Objective):
            raise ModelError(
                f"{spec.name}() must stand alone after ~. For a range, write {spec.name}(low,"
                " high)."
            )

    def _law(self, law: Law, where: Region) -> Iterator[Term]:
        if any(map(is_matrix, law.args)):
            raise ModelError(
                f"{law.family.name} takes numbers, but is given a list. Index it, as in x[i],"
                " inside a plate."
            )
        region = tuple(c for r in law.requirements() for c in self.require(*r, where))
        for part in (
            p
            for _, value in law.spelling
            if not value.is_Symbol
            for p in value.atoms(sp.Pow, sp.log)
        ):
            if isinstance(part, sp.log) or (part.exp.is_Rational and not part.exp.is_Integer):
                domain = NONNEGATIVE if part.is_Pow and part.exp > 0 else POSITIVE
                region += self.require(f"the argument of {part}", part.args[0], domain, where)
        for c in law.ordering():
            words = f"in the order that {law.family.name}({', '.join(law.family.parameters)}) needs"
            self.require(_ORDER, c.gap, _signed(words, c.op), where)
            region += (c,) * (c.truth() is not True)
        if any(c.truth() is False for c in region) or not (term := law.term(self.x)):
            return
        term = replace(term, dimension=int(not law.family.discrete)).on(region)
        if not (self.listed and law.family.name == "Bernoulli"):
            yield term
            return
        for value, weight in ((S.Zero, 1 - law.args[0]), (S.One, law.args[0])):
            yield replace(Term.of(weight, region), points=((self.x, value),))

    def _weights(
        self, name: str, vector: Any, count: int, where: Region
    ) -> tuple[list[Expr], Region]:
        if not is_matrix(vector) or (count and len(vector) != count):
            raise ModelError(
                f"{name} needs a list of {count or 'its'} probabilities. Write them out, or give"
                f" {vector} a value."
            )
        region = tuple(
            c
            for p in vector
            for c in self.require(f"each probability of {name}", p, PROBABILITY, where)
        )
        whole = sp.expand(sp.Add(*vector))
        return list(vector), region + self.require(
            f"the sum of the probabilities of {name}", whole, ONE, where
        )

    def normalised(self, terms: Terms, where: Region, what: str) -> list[Term] | None:
        """The terms over their total; None if that is infinite."""
        x = self.x
        outer = self.facts.given(
            (*where, *(c for c in shared_region(terms) if not mentions(c.gap, (x,))))
        )
        sums = [
            t
            for term in terms
            for t in (eliminate(replace(term, dimension=0), x, outer) or ([], []))[0]
        ]
        sums = [
            replace(t, region=r)
            for t in merged(sums, outer)
            if (r := outer.undecided(t.region)) is not None
        ]
        finite = [term for term in sums if not term.is_infinite]
        if not sums:
            raise ModelError(f"{what} has no mass between its ends. Check the range.")
        if not finite or any(term.is_infinite and not term.region for term in sums):
            return None
        region = shared_region(finite)
        for c in region:
            self.require(
                _ORDER,
                c.gap,
                _signed(f"such that {what} has a finite, positive total", c.op),
                where,
            )
        constant = inverted(
            collected([(total(finite, outer.given(region)), S.One)], outer.given(region))
        )
        return [term.scaled(constant).on(region) for term in terms]

    def _truncated(self, spec: compound.Truncated, where: Region) -> list[Term]:
        window = Term(region=within(self.x, spec.low, spec.high))
        terms = [new for term in self.terms(spec.inner, where) if (new := term.times(window))]
        found = self.normalised(terms, where, "the truncated distribution")
        self.improper |= found is None
        return found or terms

    def _written(self, spec: compound.Written, where: Region) -> list[Term]:
        term = replace(
            Term.of(spec.expr, within(self.x, spec.low, spec.high)),
            dimension=int(not spec.discrete),
        )
        for end in (spec.low, spec.high) if spec.discrete else ():
            if end.is_Symbol:
                self.require("an end of Mass", end, INTEGER, where)
                self.facts = self.facts.declaring([end])
        inside = self.facts.given((*where, *term.region))
        if not inside.nonnegative(spec.expr) and spec.expr.free_symbols <= {self.x}:
            for point in witnesses([self.x], inside, 24):
                self.require(
                    f"the density of {self.x}, at {point[self.x]},",
                    put(spec.expr, point),
                    NONNEGATIVE,
                    where,
                )
        found = self.normalised([term], where, f"the density of {self.x}")
        self.improper |= found is None
        return found if found and spec.normalize else [term]


def restricts(requirement: Requirement) -> bool:
    """Does this requirement rule values out, as N >= draws does, and not fault the model?"""
    return requirement.subject == _ORDER or requirement.domain.whole
