"""The distribution of one formula in a joint: its atoms, its density in pieces, and its family."""

from dataclasses import replace
from functools import cached_property

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label, mentions
from bayes_sym.algebra.constraints import above, at_least, boolean, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.terms import Term, Terms, merged
from bayes_sym.algebra.tidy import best_of, tidy
from bayes_sym.calculus import means
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.kernel import Kernel, kernel_of
from bayes_sym.calculus.outcomes import lowest, ratio
from bayes_sym.calculus.recognition import recognise
from bayes_sym.calculus.rules import SHORT_SUM, finite_values, pieces
from bayes_sym.calculus.solving import Span, as_bound, spans
from bayes_sym.distribution.solution import Solution
from bayes_sym.errors import TooComplex
from bayes_sym.families import FAMILIES
from bayes_sym.families.record import Law
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import compare, conditional, floor, put


class Marginal:
    """Everything is worked out when first asked for. Weights are relative to `constant`."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.joint, self.target = solution, solution.joint, solution.target
        target, joint = self.target, self.joint
        moving = any(
            x == target and value.free_symbols
            for f in joint.factors
            for t in f.terms
            for x, value in t.points
        )
        self.is_variable = target in joint.unknowns and not moving
        self.x = (
            target
            if self.is_variable
            else sp.Dummy(solution.name.name if solution.name.is_Symbol else "z")
        )
        self.discrete = joint.facts.is_integer(target)
        self.facts = (
            joint.facts
            if self.is_variable
            else joint.facts.declaring([self.x] * self.discrete, [self.x])
        )

    def of(self, x: Expr) -> "Marginal":
        """The marginal of one of the same joint's unknowns."""
        return Marginal(replace(self.solution, target=x, name=x, stated=None))

    @cached_property
    def eliminated(self) -> Joint:
        """The joint with only x left."""
        if self.is_variable:
            return self.joint.eliminated([self.x])
        kept = [replace(t, changed=0) for t in self._changed.terms if not self._is_patch(t)]
        return replace(self._changed, factors=(Factor(kept),))

    @cached_property
    def _changed(self) -> Joint:
        equation = Term(equations=((self.target - self.x, 0),))
        return replace(self.joint, facts=self.facts).times([equation]).eliminated()

    def _is_patch(self, term: Term) -> bool:
        """Is it a density's value at one point where its formula fails? That is no atom."""
        return term.changed > 0 and not self.discrete and self._atom(term) is not None

    def _patched(self, at: Expr) -> list[Term]:
        """The density's terms at a point where those of its formula have poles that cancel."""
        if self.is_variable:
            return []
        atoms = (self._atom(term) for term in self._changed.terms if self._is_patch(term))
        own = [atom[1] for atom in atoms if atom and atom[0] == at]
        values = (put(span.term.value, {self.x: at}) for span in self.spans if at in span[1:])
        if not (own and any(value.has(sp.nan, sp.zoo) for value in values)):
            return []
        return [term for term in own if term]

    @cached_property
    def constant(self) -> Terms:
        return (
            self.joint.normalised.terms
            if self.solution.proper
            else [Term(dimension=lowest(self.eliminated.terms)[0].dimension)]
        )

    @cached_property
    def terms(self) -> list[Term]:
        found = []
        sure = [term.dimension for term in self.constant if self.facts.undecided(term.region) == ()]
        for term in self.eliminated.terms:
            own = [c for c in term.region if mentions(c.gap, (self.x,))]
            rest = self.facts.undecided(c for c in term.region if c not in own)
            if (
                rest is not None
                and not term.is_infinite
                and term.dimension <= min(sure, default=term.dimension)
            ):
                found.append(replace(term, region=(*own, *rest)))
        return found

    def _atom(self, term: Term) -> tuple[Expr, Term | None] | None:
        x = self.x
        if x in dict(term.points):
            return dict(term.points)[x], replace(term, points=())
        for c in term.region:
            if (
                c.op == "=="
                and mentions(c.gap, (x,))
                and (bound := as_bound(c, x))
                and (self.discrete or not self.is_variable)
            ):
                rest = replace(term, region=tuple(o for o in term.region if o != c))
                if self.discrete and not self.facts.is_integer(bound[1]):
                    rest = rest.on([equal(x, floor(x))])
                return bound[1], rest.put({x: bound[1]})
        return None

    @cached_property
    def _parts(self) -> tuple[dict[Expr, list[Term]], list[Span]]:
        atoms: dict[Expr, list[Term]] = {}
        found: list[Span] = []
        smooth = [term for term in self.terms if self._atom(term) is None]
        for term in self.terms:
            if atom := self._atom(term):
                atoms.setdefault(atom[0], []).extend(filter(None, atom[1:]))
                continue
            values = finite_values(term, self.x, self.facts)
            few = values is not None and (
                len(values) <= SHORT_SUM
                and (len(self.terms) > 1 or self._law_of(term) is None)
                or switches(term, (self.x,))
                or len(smooth) > 4
            )
            if values is not None and few:
                for k in values:
                    atoms.setdefault(S(k), []).extend(filter(None, [term.put({self.x: S(k)})]))
            elif not self.is_scattered:
                found += pieces(term, self.x, self.facts)
        return {value: merged(terms, self.facts) for value, terms in atoms.items() if terms}, found

    @property
    def atoms(self) -> dict[Expr, list[Term]]:
        return self._parts[0]

    @property
    def spans(self) -> list[Span]:
        return self._parts[1]

    @cached_property
    def is_scattered(self) -> bool:
        """Has it endlessly many atoms off the integers, as k/2 has?"""
        if self.is_variable or self.discrete or pivots(self.target, self.facts):
            return False
        return any(self._atom(term) is None for term in self.terms)

    @cached_property
    def has_gaps(self) -> bool:
        """May it have no mass at some values between its ends that its spans include?"""
        if self.law:
            return False
        return self.is_scattered or any(span.term.value.has(Indicator) for span in self.spans)

    @property
    def has_labels(self) -> bool:
        return any(value.has(Label) for value in self.atoms)

    @property
    def has_density(self) -> bool:
        return not self.discrete and bool(self.spans)

    @cached_property
    def symbols(self) -> set[Expr]:
        """The constants and symbolic data that it depends on."""
        found = {
            s for factor in self.joint.factors for s in factor.symbols
        } | self.target.free_symbols
        return set(found).difference(self.joint.unknowns)

    def kernel(self, span: Span) -> Kernel:
        inside = within(self.x, span.low, span.high, ">=" if self.discrete else ">")
        return kernel_of(span.term.powers, self.x, self.facts.given((*span.term.region, *inside)))

    def _law_of(self, term: Term) -> Law | None:
        x, prefer = self.x, self.solution.prefer
        if switches(Term(region=term.region), (x,)):
            options = pieces(term, x, self.facts)
        else:
            options = spans(term, x, self.facts)
        if len(options) != 1 or options[0].term.region:
            return None
        (span,) = options
        if (own := switches(term, (x,))) and not all(isinstance(s, sp.Abs) for s in own):
            return None
        match = recognise(self.kernel(span), span.low, span.high, self.facts, prefer=prefer)
        return match.law if match and not match.conditions else None

    def _is_one_range(self, term: Term) -> bool:
        """x != 2 leaves two ranges, and one of them may be a lone value that takes no step."""
        own = (c for c in term.region if mentions(c.gap, (self.x,)))
        return all(c.op != "!=" and as_bound(c, self.x) for c in own)

    @cached_property
    def law(self) -> Law | None:
        if isinstance(self.solution.stated, Law):
            return self.solution.stated
        if not self.solution.proper:
            return None
        if self.is_variable and self.joint.unknowns == (self.x,):
            steps = self.joint.normalised.steps[len(self.joint.steps) :]
            if (
                len(steps) == len(self.terms) == len(self.eliminated.terms) == 1
                and steps[0].rule == "recognise"
                and not steps[0].conditions
            ):
                law: Law = steps[0].law
                if (
                    len(steps[0].after) == 1
                    and self.solution.prefer in (None, law.family)
                    and not switches(self.terms[0], (self.x,))
                    and self._is_one_range(self.terms[0])
                ):
                    return law
        if (
            0 < len(self.terms) <= 4
            and not any(map(self._atom, self.terms))
            and not self.is_scattered
        ):
            first, *others = self.terms
            if (found := self._law_of(first)) and all(self._law_of(t) == found for t in others):
                return found
        if not self.spans and set(self.atoms) == {0, 1}:
            return Law(FAMILIES["Bernoulli"], (self.mass(S.One),))
        return None

    def mass(self, value: Expr) -> Expr:
        return ratio(self.atoms.get(value, []), self.constant, self.facts)

    @cached_property
    def ends(self) -> tuple[Expr, Expr]:
        if self.law:
            return self.law.support
        lows, highs = ([*self.atoms, *(span[k] for span in self.spans)] for k in (1, 2))
        if self.is_scattered:
            span = self.joint.known().range(self.target)
            return S(span.low), S(span.high)
        low = -sp.oo if -sp.oo in lows else best_of(sp.Min, lows, self.facts)
        return low, sp.oo if sp.oo in highs else best_of(sp.Max, highs, self.facts)

    def _height(self, term: Term, at: Expr, inward: int) -> Expr:
        """A term's value at a point, or its limit where the formula has none."""
        value = put(term.value, {self.x: at})
        if not (value.has(sp.nan) or value.has(sp.zoo)):
            return value
        near, nearer = (
            put(term.value, {self.x: at + inward * sp.Rational(1, 2**k)}) for k in (300, 600)
        )
        if not near.is_number:
            return value.xreplace({sp.zoo: sp.oo})
        a, b = evaluate(near, 200), evaluate(nearer, 200)
        return sp.oo if b > a * (1 + 1e-9) else S.Zero if b <= a * (1 - 1e-9) else nearer

    def density_terms(self, at: Expr) -> list[Term]:
        found = []
        for term, low, high in self.spans:
            # Where two pieces meet, the point belongs to the right-hand one.
            starts = (other.low for other in self.spans if other.term is not term)
            inner = not (self.discrete or infinite(high) or high == self.ends[1])
            shared = inner and not all(infinite(a) or self.facts.nonzero(high - a) for a in starts)
            region = (
                *term.region,
                *[at_least(at, low)] * (low is not -sp.oo),
                *[(above if shared else at_least)(high, at)] * (high is not sp.oo),
            )
            if not any(c.truth() is False for c in region):
                value = (
                    self._height(term, at, -1 if at == high else 1)
                    if at.is_number or at in (low, high)
                    else None
                )
                powers = Term(term.powers).put({self.x: at}) if value is None else Term.of(value)
                if powers and value != 0:
                    found.append(
                        replace(powers, dimension=term.dimension).on(
                            c for c in region if c.truth() is None
                        )
                    )
        return found

    def pdf(self, at: Expr) -> Expr:
        """The mass of an atom, and elsewhere the density."""
        if infinite(at) or (self.discrete and at.is_number and not at.is_Integer):
            return S.Zero
        if self.is_scattered:
            return means.prob(self.joint, compare("==", self.target, at))
        if self.law and not self.atoms:
            law = self.law
            (only,) = filter(None, [law.term(self.x)])
            inside = within(at, *law.support)
            if any(c.truth() is False for c in inside):
                return S.Zero
            value = self._height(only, at, -1 if at == law.support[1] else 1)
            where = self.facts.undecided(inside)
            return (
                S.Zero
                if where is None
                else conditional(
                    [(tidy(value, self.facts.given(where)), boolean(where)), (S.Zero, sp.true)]
                )
            )
        smooth = (
            ratio(self._patched(at) or self.density_terms(at), self.constant, self.facts)
            if self.spans and not isinstance(at, Label)
            else S.Zero
        )
        hits = [
            (value, when)
            for value in self.atoms
            if (when := compare("==", at, value)) is not sp.false
        ]
        return conditional([*((self._at_atom(v), when) for v, when in hits), (smooth, sp.true)])

    def _at_atom(self, value: Expr) -> Expr:
        extra = self.density_terms(value) if self.discrete and not value.has(Label) else []
        extra += [t.on([equal(value, v)]) for v in self.may_meet(value) for t in self.atoms[v]]
        return ratio([*self.atoms[value], *extra], self.constant, self.facts)

    def may_meet(self, value: Expr) -> list[Expr]:
        """The other atoms that fall on this one for some values of the constants."""
        others = (v for v in self.atoms if v != value and (v.free_symbols or value.free_symbols))
        return [v for v in others if not self.facts.nonzero(v - value)]

    def tail(self, at: Expr, upper: bool, facts: Facts | None = None) -> Expr:
        """P(target <= at), or if `upper`, P(target > at)."""
        if infinite(at):
            return S(int(bool(at > 0) != upper))
        facts = facts or self.facts
        if self.discrete:
            at = tidy(floor(at), facts)
        law = self.law
        if law and getattr(law.family, "sf" if upper else "cdf"):
            low, high = law.support
            branches = []
            for outside, value in (
                (within(at, -sp.oo, low, ">" if self.discrete else ">="), upper),
                (within(at, high, sp.oo), not upper),
            ):
                end = low if value == upper else high
                if not infinite(end) and (where := facts.undecided(outside)) is not None:
                    if not where:
                        return S(int(value))
                    branches.append((S(int(value)), boolean(where)))
                    facts = facts.given([where[0].negated()])
            return conditional(
                [*branches, (tidy(law.formula("sf" if upper else "cdf", at), facts), sp.true)]
            )
        joint = self.joint.assuming(
            tuple(c for c in facts.constraints if c not in self.joint.facts.constraints)
        )
        return means.prob(joint, compare(">" if upper else "<=", self.target, at))

    def whole_density(self) -> Expr:
        """The density part up to a constant, as one expression between `ends`."""
        low, high = self.ends
        if len(self.spans) == 1 and (not self.atoms or self.spans[0][1:3] == (low, high)):
            kernel = self.kernel(self.spans[0])
            # The kernel of -log(x) is log(x), and its sign is in the constant.
            negative = self.facts.signs(Term(kernel.constant).value) <= {-1, 0}
            return Term(kernel.powers).value * (-1 if negative else 1)
        parts = []
        for term, a, b in self.spans:
            inside = (
                *term.region,
                *within(self.x, -sp.oo if a == low else a, sp.oo if b == high else b),
            )
            value = Term(collected(term.powers, self.facts)).value
            parts.append(conditional([(value, boolean(inside)), (S.Zero, sp.true)]))
        return sp.Add(*parts)

    def require_numbers(self, what: str) -> None:
        if self.symbols:
            names = ", ".join(sorted(map(str, self.symbols)))
            raise TooComplex(f"{what} needs numbers. Give values to {names} with subs().")
