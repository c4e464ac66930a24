"""Averages over data that have not yet been seen: overall, or for fixed true parameters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property
from math import factorial, inf
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational
from sympy.utilities.iterables import multiset_partitions

from bayes_sym.algebra.atoms import Element, Mean, Reading, Statistic, Total, mentions
from bayes_sym.algebra.constraints import Region, above, equal, regions
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, MatrixNode, is_matrix
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import in_moments
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, Terms, multiplied
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.means import absolutely, has_poles, with_poles_shown
from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution.deferred import Deferred
from bayes_sym.distribution.promises import is_made_up, kept
from bayes_sym.errors import ImproperPrior, ModelError, TooComplex
from bayes_sym.families.compound import PointMass, expressions
from bayes_sym.inference.answers import check_target
from bayes_sym.inference.forward import Forward, holding
from bayes_sym.inference.network import Network
from bayes_sym.inference.parameters import parameters_of, support_of, with_parameters_listed
from bayes_sym.inference.question import Question, network_of
from bayes_sym.inference.summaries import law_of
from bayes_sym.inference.table import outermost
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import stem
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import compare, conditional, joined, put

TRUTH = sp.Dummy("truth")  # stands for the target in what is averaged
_MAX_TRUTHS = 120  # values of discrete parameters that an answer lists one by one
_MAX_PLACES = 4000  # values of those and of the data, together
_MAX_DEGREE = 4  # in sums along a plate; the squared error of a sample variance has this degree


class Average(NamedTuple):
    value: Expr
    facts: Facts
    steps: tuple[Step, ...]
    parts: tuple[tuple[Expr, Expr, Expr], ...] = ()  # each term's coefficient, function and mean


def _monomials(h: Expr, variables: tuple[Expr, ...]) -> Iterator[tuple[Expr, Expr]]:
    """A polynomial multiplied out in the variables, with its constants left whole."""
    constants = {g: sp.Dummy() for g in h.atoms(sp.Add) if not mentions(g, variables)}
    back = {dummy: g for g, dummy in constants.items()}
    return ((put(c, back), f) for c, f in summands(sp.expand(put(h, constants)), variables))


def _in_either_order(joint: Joint, data: list[Expr]) -> Joint:
    """A total that does not close with the data first may close with the parameters first."""
    done = joint.eliminated(closed_only=True)
    if done.unknowns and data:
        other = joint.eliminated(data, closed_only=True).eliminated(closed_only=True)
        done = done if other.unknowns else other
    return done.eliminated()


def _children_first(joint: Joint) -> Joint:
    """A polynomial's mean given its parents is one of a family's moments, and so on upwards."""
    for x in reversed(joint.unknowns):
        joint = joint.eliminated(set(joint.unknowns) - {x}, closed_only=True)
        if x in joint.unknowns:
            break
    return joint


def before_seeing(question: Question) -> Question:
    """The question with its observations as symbols, and its constants as they were given."""
    given, declared = question.given, question.program.scope.declared
    if given.events:
        raise ModelError(
            'an estimator is a function of the data, so given must name them, as in "k".'
        )
    constants = {s.name: value for s, value in question.instance.constants.items()}
    constants |= {
        n: v for n, v in given.values.items() if isinstance(v, Column) and stem(n) not in declared
    }
    seen = (name for name in (*given.symbolic, *given.values) if stem(name) in declared)
    check_target(question.program, question.target)
    general = replace(
        question, given=Given(constants, tuple(seen), dict.fromkeys(given.observed)), warn=True
    )
    if is_matrix(general.solution.target):
        raise ModelError(
            f"{question.target} has several entries, and an estimator or an interval is for one"
            " quantity. Ask about each on its own."
        )
    return general


def is_constant(expr: sp.Basic, question: Question) -> bool:
    """Is it free of the data and of every unknown?"""
    declared = question.instance.whole.scope.declared
    return not any(
        s is TRUTH or isinstance(s, Reading) or stem(s.name) in declared for s in expr.free_symbols
    )


def _partitions(items: Sequence[Expr]) -> Iterator[list[tuple[Expr, ...]]]:
    """Every way to part the items into blocks, telling equal items apart."""
    for blocks in multiset_partitions(len(items)) if items else [[]]:
        yield [tuple(items[k] for k in block) for block in blocks]


def _has_cases(h: sp.Basic) -> bool:
    return bool(
        h.has(sp.Piecewise, sp.Max, sp.Min, sp.Abs, sp.floor, sp.ceiling, Relational, Deferred)
    )


def _may_hide_infinities(h: Expr, joint: Joint) -> bool:
    """The mean of x/y or x*y may be 0 for each y, and yet have no value."""
    several = len(h.free_symbols.intersection(joint.unknowns)) > 1
    return has_poles(h, joint) or (several and not _has_cases(h))


def _ends(x: Expr, joint: Joint, facts: Facts) -> tuple[float | Fraction, float | Fraction]:
    """Bounds on x that hold in every term of some factor."""
    low, high, *_ = facts.range(x)
    for factor in joint.factors if high - low == inf else ():
        if x in factor.symbols:
            places = ((*t.region, *(equal(*point) for point in t.points)) for t in factor.terms)
            ranges = [facts.given(region).range(x) for region in places]
            low = max(low, min(own.low for own in ranges))
            high = min(high, max(own.high for own in ranges))
    return low, high


def _places(variables: Sequence[Expr], joint: Joint, facts: Facts, limit: int) -> list[Term]:
    """Every way to give values to those variables that have few, up to `limit` ways in all."""
    found = [Term()]
    for x in variables:
        tables = ([dict(t.points).get(x, x) for t in f.terms] for f in joint.factors if f.terms)
        values = next((own for own in tables if not any(v.free_symbols for v in own)), None)
        if values is None and x in facts.integers:
            low, high = _ends(x, joint, facts)
            values = list(map(S, range(int(low), int(high) + 1))) if high - low < limit else None
        if values and len(set(values)) * len(found) <= limit:
            found = multiplied([found, [Term(points=((x, v),)) for v in dict.fromkeys(values)]])
    return found


def _upwards(term: Term) -> Term:
    """An infinite term made positive. Its weight stays, since it may be 0."""
    weight = ((base, 2 * exponent) for base, exponent in term.powers if base.free_symbols)
    return replace(term, powers=(*weight, (sp.oo, S.One)))


def _by_truth(terms: Terms, truths: list[Term], facts: Facts) -> Expr:
    """The sum of the terms, as one case for each of the truths."""
    groups = defaultdict(list)
    for term in terms:
        groups[frozenset(term.points)].append(term)
    branches = [
        (
            tidy(total(groups[frozenset(truth.points)], facts), facts, True),
            joined(sp.And, [compare("==", x, value) for x, value in truth.points]),
        )
        for truth in truths
    ]
    if any(value is S.NaN or value.has(sp.zoo) for value, _ in branches):
        return S.NaN
    return branches[0][0] if len({value for value, _ in branches}) == 1 else conditional(branches)


class Experiment:
    """`assumed` are further facts about the constants. With `proper`, so is a proper posterior."""

    def __init__(self, question: Question, assumed: Region = (), proper: bool = True) -> None:
        self.question, self.assumed, self.proper = question, assumed, proper

    def with_truth(self, values: Mapping[Expr, Expr]) -> "Experiment":
        """The same where these parameters are sure to have these values."""
        program = self.question.program
        declarations = {
            name: replace(d, rule=PointMass(values[d.symbol])) if d.symbol in values else d
            for name, d in program.declarations.items()
        }
        question = replace(self.question, program=replace(program, declarations=declarations))
        return Experiment(replace(question, warn=False), self.assumed, proper=False)

    @cached_property
    def _sampling(self) -> Network:
        """The question's network, with each parameter as a variable of its own."""
        question = self.question
        instance = with_parameters_listed(question.instance)
        return question.network if instance is question.instance else network_of(instance)

    @cached_property
    def parameters(self) -> list[Expr]:
        """What a frequentist holds fixed."""
        # An observed formula in the target is no constant here: z - a is b, if z = a + b.
        target = self.written_out(self._sampling.model.wanted[0])
        return parameters_of(self._sampling, target.free_symbols)

    @cached_property
    def _formulas(self) -> dict[Expr, Expr]:
        """The target and the observed formulas, by the symbols that stand for them."""
        instance = self.question.instance
        return {TRUTH: instance.wanted[0], **{v: e for e, v in instance.given.observed.items()}}

    def written_out(self, h: sp.Basic) -> sp.Basic:
        """`h` in random variables, with no name for a formula of them."""
        h = put(h, self._formulas)
        for d in reversed(list(self.question.instance.whole.declarations.values())):
            if isinstance(d.rule, Expr) and not d.plate and not d.rule.has(Listed, MatrixNode):
                h = put(h, {d.symbol: d.rule})
        return h

    def forward(self, fixed: bool = False) -> Forward:
        question = self.question
        instance, network, facts = (
            question.instance,
            question.network,
            question.solution.joint.facts,
        )
        if question.reduction:
            raise TooComplex(
                "this model is solved as matrices, for which averages over the data are not"
                " derived. Use the posterior's own mean and variance."
            )
        if network.improper and not fixed:
            raise ImproperPrior(
                f"the prior of {network.improper[0]} is improper, so there is no overall average."
                " Use risk(), or a proper prior."
            )
        if not self.proper and question.solution.provisos:
            sizes = (n for n in question.plates.values() if facts.positive(n))
            facts = network.joint().facts.given(map(above, sizes))
        known = Facts(
            (c for c in (*facts.constraints, *self.assumed) if is_constant(c.gap, question)),
            (x for x in facts.integers if is_constant(x, question)),
        )
        parameters = tuple(self.parameters) if fixed else ()
        return Forward(
            instance.whole, Given(instance.given.values), network.priors, parameters, known
        )

    def _joint(self, forward: Forward, h: sp.Basic) -> tuple[Joint, sp.Basic, list[Expr]]:
        plates = {d.symbol for d in forward.program.declarations.values() if d.plate}
        if mentions(put(h, {s: sp.Dummy() for s in outermost(h)}), plates):
            raise TooComplex(
                "the estimate has no formula in the data of a plate, so it cannot be averaged over"
                " them. Give a summary such as sum(y) as the data."
            )
        return forward.joint(h, self._formulas, self._formulas[TRUTH])

    def _has_law(self, statistic: Statistic) -> bool:
        declarations = self.question.instance.whole.declarations
        d = declarations.get(statistic.body.name) if isinstance(statistic.body, Element) else None
        alike = d and not any(e.has(Element) for e in expressions(d.rule))
        return bool(d and alike and law_of(statistic, d.rule, TRUTH))

    def element_mean(self, body: Expr, forward: Forward) -> Expr:
        """The mean at one place along a plate, given all outside the plates."""
        network = self.question.network
        scalars = holding(network, network.unknowns, ()).facts
        known = forward.known.given(c for c in scalars.constraints if not c.gap.has(Statistic))
        declarations = forward.program.declarations
        own = {d.symbol for d in declarations.values() if d.plate}
        known = Facts(
            (c for c in known.constraints if not mentions(c.gap, own)), scalars.integers - own
        )
        joint, body = forward.element(body, known)
        parts = _monomials(body, joint.unknowns)
        means = ((c, self._total(joint, [Term.of(f)], [Term()], [])[0]) for c, f in parts)
        return sp.Add(*(c * total(terms, joint.facts) for c, terms in means))

    def _by_moments(self, h: Expr, forward: Forward) -> Expr:
        """A polynomial in sums along plates, averaged over their elements; anything else as it is.

        Given all outside the plates, the cumulants of a sum are the sums of its terms' cumulants.
        """
        written = self.written_out(h)
        if not written.has(Statistic) or not forward.has_independent_elements(written):
            return h
        facts = self.question.network.joint().known()
        written = in_moments(written, facts)
        declared = forward.program.scope.declared
        sums = [
            s
            for s in dict.fromkeys(outermost(written))
            if any(e.name in declared for e in s.atoms(Element))
        ]
        slots = {sp.Dummy(): s for s in sums}
        polynomial = put(written, {s: slot for slot, s in slots.items()})
        if (
            not sums
            or not all(isinstance(s, Total) and not s.body.has(Statistic) for s in sums)
            or (len(sums) == 1 and self._has_law(sums[0]))
            or not polynomial.is_polynomial(*slots)
        ):
            return h
        parts = [
            (c, [slots[x] for x, k in f.as_powers_dict().items() if x != 1 for _ in range(k)])
            for c, f in _monomials(polynomial, tuple(slots))
        ]
        if any(len(factors) > _MAX_DEGREE for _, factors in parts):
            return h
        moment = cache(lambda body: self.element_mean(body, forward))

        @cache
        def cumulant(block: tuple[Total, ...]) -> Expr:
            if len({s.length for s in block}) > 1:
                return S.Zero
            one = sp.Add(
                *(
                    (-1) ** (len(own) - 1)
                    * factorial(len(own) - 1)
                    * sp.Mul(*(moment(sp.Mul(*(s.body for s in part))) for part in own))
                    for own in _partitions(block)
                )
            )
            return forward.along(sp.expand(one), block[0].length, facts)

        return sp.Add(
            *(c * sp.Mul(*map(cumulant, own)) for c, sums in parts for own in _partitions(sums))
        )

    def _truths(self, h: sp.Basic, fixed: bool) -> list[Term]:
        """The possible values of the parameters that have few, if they must be taken one by one."""
        if not fixed:
            return [Term()]
        support = Joint(tuple(support_of(self._sampling, self.parameters)), (), Facts())
        tables = {x for f in support.factors for x in f.fixed}
        listed = [x for x in self.parameters if x in tables or _has_cases(h)]
        facts = self._sampling.facts(self.parameters)
        places = _places(listed, support, facts, _MAX_TRUTHS)
        return [p for p in places if multiplied([[p], *(f.terms for f in support.factors)])]

    def _total(
        self, joint: Joint, terms: Terms, truths: list[Term], data: list[Expr]
    ) -> tuple[list[Term], tuple[Step, ...]]:
        """The sum or integral of these terms against a joint, for each of these truths."""
        used = frozenset().union(*(term.symbols for term in terms))
        places = [Term()]
        if any(_has_cases(term.value) or term.region for term in terms):
            # Values are put into a table of cases far more quickly than its cases are solved.
            hidden = [x for x in joint.unknowns if x in used]
            places = _places(hidden, joint, joint.known(), _MAX_PLACES // len(truths))
        whole = joint.times(multiplied([truths, places, terms]))
        is_moment = all(not t.region and t.value.is_polynomial(*joint.unknowns) for t in terms)
        done = _in_either_order(
            _children_first(whole) if is_moment and joint.unknowns else whole, data
        )
        totals: Terms = done.terms
        if len(terms) == 1 and not terms[0].region and _may_hide_infinities(terms[0].value, joint):
            totals = absolutely(joint.times(truths), terms[0].value, done)
        found = [
            replace(t, region=tuple(c for c in t.region if not joint.facts.entails(c)), dimension=0)
            for t in totals
        ]
        return found, done.steps

    def _checked(self, value: Expr, fixed: bool) -> Expr:
        """An average holds no datum, and no unknown but the parameters that were held fixed."""
        held = self.parameters if fixed else []

        def is_stray(x: Expr) -> bool:
            return x not in held and (is_made_up(x) or not is_constant(x, self.question))

        return value if value is S.NaN else kept(value, is_stray)

    def _at_poles(
        self, h: Expr, joint: Joint, truths: list[Term], data: list[Expr]
    ) -> Average | None:
        """The mean of (g - c)^k, if g has a pole that leaves g^k none: no constant c mends that."""
        base, power = h.as_base_exp()
        if not (base.is_Add and power.is_Integer and power > 0) or _has_cases(h):
            return None
        g = sp.Add(*(part for part in base.args if mentions(part, joint.unknowns)))
        if g == base or not has_poles(g, joint):
            return None
        terms, steps = self._total(
            joint, [Term.of(with_poles_shown(g**power, joint))], truths, data
        )
        value = _by_truth(terms, truths, joint.facts)
        return Average(value, joint.facts, steps) if value is S.NaN or infinite(value) else None

    def mean(self, h: Expr, fixed: bool = False) -> Average:
        """E[h] for a formula in TRUTH and the data; with `fixed`, for given parameters."""
        forward = self.forward(fixed)
        joint, inner, data = self._joint(forward, self._by_moments(h, forward))
        truths = self._truths(inner, fixed)
        if endless := self._at_poles(inner, joint, truths, data):
            return endless
        whole = (
            [(S.One, with_poles_shown(inner, joint))]
            if inner.has(sp.Piecewise) or not inner.is_polynomial(*joint.unknowns)
            else _monomials(inner, joint.unknowns)
        )
        parts: dict[Expr, Expr] = {}
        for constant, function in whole:
            parts[function] = parts.get(function, S.Zero) + constant
        parts = {f: c for f, c in parts.items() if c != 0}
        done = {
            f: (truths, ()) if f is S.One else self._total(joint, [Term.of(f)], truths, data)
            for f in parts
        }
        terms = [t for f, c in parts.items() for t in multiplied([done[f][0], [Term.of(c)]])]
        if len(parts) > 1 and any(t.is_infinite or t.value.has(sp.nan) for t in terms):
            # Infinite moments may cancel, as in E[(x - theta)^2] under a Cauchy prior.
            if not fixed:
                joint, inner, _ = forward.joint(self.mean(h, fixed=True).value, {})
            done, parts = {inner: self._total(joint, [Term.of(inner)], truths, [])}, {}
            terms = done[inner][0]
        if h.is_Pow and h.exp == 2:  # a square's parts may diverge with either sign
            terms = [_upwards(term) if term.is_infinite else term for term in terms]
        return Average(
            self._checked(_by_truth(terms, truths, joint.facts), fixed),
            joint.facts,
            tuple(step for _, steps in done.values() for step in steps),
            tuple((c, f, _by_truth(done[f][0], truths, joint.facts)) for f, c in parts.items()),
        )

    def chance(self, *events: sp.Basic, fixed: bool = False) -> Average:
        """The chance of one of these events, which must be disjoint."""
        joint, cases, _ = self._joint(self.forward(fixed), sp.Tuple(*events))
        truths = self._truths(cases, fixed)
        terms = [Term(region=region) for case in cases.args for region in regions(case)]
        terms, steps = self._total(joint, terms, truths, [])
        return Average(
            self._checked(_by_truth(terms, truths, joint.facts), fixed), joint.facts, steps
        )


def data_of(question: Question) -> list[Expr]:
    """An estimator's arguments: each observed scalar or summary, and each plate's mean."""
    instance, model = question.instance, question.network.model
    lengths, found = instance.whole.lengths, []
    for name in instance.given.symbolic:
        whole = model.wholes.get(sp.Symbol(name))
        if stem(name) not in instance.whole.scope.declared:
            continue
        if name in lengths and name in model.declarations and model.declarations[name].plate:
            found.append(Mean(Element(name), lengths[name]))
        elif isinstance(whole, sp.MatrixBase):
            found += list(whole)
        else:
            parts = [sp.Symbol(n) for n in model.declarations if stem(n) == name != n]
            found += parts or [sp.Symbol(name)]
    return [*found, *instance.given.observed.values()]
