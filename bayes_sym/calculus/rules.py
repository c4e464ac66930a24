"""The order of the rules, and the removal of one variable from one term."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, at_least, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, collected
from bayes_sym.algebra.ranges import Range
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, merged
from bayes_sym.calculus import (
    expansion_rules,
    kernel_rules,
    parts_rules,
    substitution_rules,
    table_rules,
)
from bayes_sym.calculus.cases import is_indicator, split, switches
from bayes_sym.calculus.convergence import End, ends
from bayes_sym.calculus.integrand import Close, Integrand, Rule
from bayes_sym.calculus.solving import Span, as_bound, spans
from bayes_sym.calculus.sympy_rule import ask_sympy
from bayes_sym.numeric.scan import zeros_within
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import floor, put

SHORT_SUM = 24  # a sum this short is written out before any rule is tried
LONG_SUM = 2500  # and one this long, after they have all declined
_MAX_DEPTH = 5


def _values(span: Range, limit: int) -> range | None:
    return range(int(span.low), int(span.high) + 1) if span.high - span.low < limit else None


def _term_by_term(p: Integrand, limit: int) -> Step | None:
    length = p.high - p.low
    if not (length.is_Integer and length < limit):
        return None
    term = Term(p.powers)
    terms = [new for k in range(length + 1) if (new := term.put({p.x: p.low + k}))]
    return p.step("enumerate", "add the terms", merged(terms, p.outer))


def short_range(p: Integrand, close: Close) -> Step | None:
    """The ends are formulas, but lie in a short range. Each term is there if it is reached."""
    values = None if p.depth else _values(p.facts.range(p.x), SHORT_SUM)
    if values is None:
        return None
    term = Term(p.powers, within(p.x, p.low, p.high))
    terms = (term.put({p.x: S(k)}) for k in values)
    reached = [t for t in terms if t and p.outer.undecided(t.region) is not None]
    return p.step("enumerate", "add the terms", reached)


def short_sum(p: Integrand, close: Close) -> Step | None:
    """Ends in the constants wait for the other rules, which may give one formula for all."""
    in_unknowns = (p.low.free_symbols | p.high.free_symbols) <= p.outer.unknowns
    return _term_by_term(p, SHORT_SUM) or (short_range(p, close) if in_unknowns else None)


def long_sum(p: Integrand, close: Close) -> Step | None:
    """Only while other unknowns wait for it: an exact sum of many numbers runs to pages."""
    waiting = Term(p.powers).symbols & p.outer.unknowns - {p.x}
    return _term_by_term(p, LONG_SUM if waiting else 5 * SHORT_SUM)


INTEGRAL_RULES: tuple[Rule, ...] = (
    kernel_rules.certain_kernel,
    table_rules.elementary,
    table_rules.power_of_log,
    expansion_rules.exact_polynomial,
    kernel_rules.truncated_kernel,
    expansion_rules.symbolic_polynomial,
    parts_rules.by_parts,
    expansion_rules.log_factor,
    expansion_rules.sum_of_products,
    substitution_rules.shift_and_scale,
    table_rules.two_lorentzians,
    table_rules.partial_fractions,
    table_rules.frullani,
    parts_rules.against_wave,
    expansion_rules.polynomial_factor,
    parts_rules.against_exponential,
    expansion_rules.swap_order,
    parts_rules.against_tail,
    table_rules.special_integral,
    table_rules.quadrant,
    substitution_rules.inner_function,
    kernel_rules.doubtful_kernel,
    ask_sympy,
)
SUM_RULES: tuple[Rule, ...] = (
    kernel_rules.certain_kernel,
    short_sum,
    table_rules.elementary,
    kernel_rules.moments,
    kernel_rules.truncated_kernel,
    short_range,
    table_rules.power_sum,
    table_rules.bessel_sum,
    expansion_rules.generating_function,
    substitution_rules.shift_and_scale,
    expansion_rules.sum_of_products,
    expansion_rules.polynomial_factor,
    long_sum,
    kernel_rules.doubtful_kernel,
)


def _divergent(p: Integrand, needs: list[End]) -> list[Term]:
    """An infinite term for each end that may fail. Opposite infinities add up to nan."""
    terms = []
    for condition, sign in needs:
        if (
            p.outer.doubtful([condition]) != ()
            and (region := p.outer.undecided([condition.negated()])) is not None
        ):
            terms.append(Term((*p.kernel.constant, (sign, S.One), (sp.oo, S.One)), region))
    return terms


@lru_cache(maxsize=512)
def close(p: Integrand) -> Step | None:
    """The first rule that gives a closed form, under the conditions for convergence."""
    if p.depth > _MAX_DEPTH:
        return None
    first, *others = SUM_RULES if p.discrete else INTEGRAL_RULES
    if step := first(p, close):
        return step
    needs = [] if p.converges else ends(p)
    region: Region | None = ()
    infinite = []
    if needs is not None:
        region, infinite = p.outer.doubtful(end.condition for end in needs), _divergent(p, needs)
        if region is None:
            return p.step("diverge", "the integral diverges", infinite)
        p = p.given(region)
    for rule in (first, *others) if region else others:
        if step := rule(p, close):
            after = [
                term.on(region or ())
                for term in step.after
                if not (region and term.region) or p.outer.undecided(term.region) is not None
            ]
            return replace(step, after=after + infinite, conditions=region or ())
    return None


def _divides_by_a_constant(p: Integrand, node: Expr) -> bool:
    """Does the kernel's form divide by one that may be 0, as the odds q/(1 - q) do?"""
    powers = [*p.kernel.constant, *(power.args for power in node.atoms(sp.Pow))]
    return any(
        not (p.outer.nonzero(base) or p.outer.nonnegative(exponent))
        for base, exponent in powers
        if base.free_symbols | exponent.free_symbols <= Term(p.powers).symbols - {p.x}
    )


def _open(p: Integrand) -> Step:
    needs = ends(p)
    region = p.outer.doubtful(end.condition for end in needs or ())
    if region is None:
        return p.step("diverge", "the integral diverges", _divergent(p, needs or []))
    # An integral that holds another unknown is judged with the one over that unknown.
    is_inner = mentions(node := p.node(), p.outer.unknowns - {p.x})
    # The kernel's form cancels against its constant: a completed square in floats, and odds at 0.
    if is_inner or (p.discrete and _divides_by_a_constant(p, node)):
        step = p.step("open", "no closed form", [Term.of(p.node(collected(p.powers, p.facts)))])
    else:
        step = p.equals("open", "no closed form", node)
    after = [t.on(region) for t in step.after] + _divergent(p, needs or [])
    return replace(step, after=after, in_doubt=needs is None and not is_inner)


def _around_poles(term: Term, x: Expr, facts: Facts) -> list[Term]:
    """Split where a line below the fraction bar may vanish, so that a pole is always an end."""
    terms = [term]
    for base, exponent in collected(term.parted([x])[1]):
        if not (exponent.is_Integer and exponent < 0):
            continue
        signs = facts.given(term.region).signs(base)
        if x in facts.integers and 0 in signs and coefficients(base, x, 2):
            terms = [new for t in terms for new in _beside_a_mass(t, base, exponent, signs)]
        elif {-1, 1} <= signs and len(coefficients(base, x) or ()) == 2:
            terms = [t.on([above(sign * base)]) for t in terms for sign in (1, -1)]
    return terms


def _beside_a_mass(term: Term, base: Expr, exponent: Expr, signs: frozenset[int]) -> list[Term]:
    """On the integers a pole has mass of its own, so the sum is infinite if it is reached."""
    others = tuple(pair for pair in collected(term.powers) if pair[0] != base)
    sides = signs - {0}
    at_pole = (
        replace(term, powers=(*others, (S(sign), S.One), (sp.oo, S.One))).on([equal(base)])
        for sign in {side ** abs(int(exponent)) for side in sides or {1}}
    )
    return [*(term.on([above(side * base)]) for side in sides), *at_pole]


def finite_values(term: Term, x: Expr, facts: Facts) -> range | None:
    """The values of x, if the term's region gives it a short list of them."""
    if x not in facts.integers:
        return None
    own = Facts([c for c in term.region if c.gap.free_symbols == {x}], facts.integers)
    return _values(own.range(x), LONG_SUM)


def _by_count(span: Span, facts: Facts) -> list[Span] | None:
    """A sum from max(1, k) is a whole family's from k = 1 on, and has another formula before."""
    term, low, high = span
    if not (isinstance(low, sp.Max) and len(low.args) == 2):
        return None
    first, k = low.args
    if not (first.is_Integer and k in facts.integers):
        return None
    found = [Span(term.on([at_least(k, first)]), k, high)]
    if not facts.given(term.region).nonnegative(k + 1 - first):
        return [Span(term.on([above(first, k)]), first, high), *found]
    value = {k: first - 1}
    apart = term.put(value)
    return (
        [Span(apart.on([equal(k, first - 1)]), first, put(high, value)), *found] if apart else found
    )


def _plain_ends(span: Span, facts: Facts) -> list[Span]:
    """Split an end such as max(0, z) in another unknown z, since each case may close on its own."""
    term, low, high = span
    if not any(
        isinstance(end, sp.Max | sp.Min) and mentions(end, facts.unknowns) for end in (low, high)
    ):
        return _by_count(span, facts) or [span]
    cases = split(
        Term(region=term.region, points=((S.Zero, low), (S.One, high))), facts.unknowns, facts
    )
    return [
        Span(replace(term, region=case.region), *(end for _, end in case.points)) for case in cases
    ]


def pieces(term: Term, x: Expr, facts: Facts) -> list[Span]:
    """The term with its cases in x split, and x between two bounds in each."""
    parts = [p for part in split(term, (x,), facts) for p in _around_poles(part, x, facts)]
    return [
        own for part in parts for span in spans(part, x, facts) for own in _plain_ends(span, facts)
    ]


def _needs_listing(term: Term, x: Expr, count: int, facts: Facts) -> bool:
    """Is it simpler to try each value of x than to solve for its range?"""
    own = [c for c in term.region if mentions(c.gap, (x,))]
    bounds = [as_bound(c, x) for c in own]
    pins = (b[1] for b, c in zip(bounds, own, strict=True) if b and c.op == "==")
    if any(map(facts.is_integer, pins)):
        return False
    if count <= SHORT_SUM and any(len(c.gap.free_symbols & facts.unknowns) > 3 for c in own):
        return True  # in a long sum of dice, listed cases merge and solved ranges multiply
    return bool(switches(term, (x,))) or not all(b and facts.is_integer(b[1]) for b in bounds)


def _flat_square(p: Integrand) -> tuple[Region, Powers] | None:
    """Completing a square divides by its weight. Where that may be 0: where it is not, and the
    integrand without its square."""
    for _, (centre,), weight in p.kernel.of("square"):
        is_count = weight.free_symbols <= p.outer.integers  # there are data at all
        if (
            is_count
            or mentions(weight, p.outer.unknowns)
            or not sp.fraction(centre)[1].free_symbols
        ):
            return None
        curved = p.outer.undecided(p.outer.plainer(Constraint(weight, "!=")))
        exponent = sp.Add(*(e for b, e in p.powers if b is S.Exp1))
        divisors = (d.base for d in exponent.atoms(sp.Pow) if not p.outer.nonnegative(d.exp))
        if (
            curved
            and all(map(p.outer.nonzero, divisors))
            and (line := coefficients(exponent, p.x, 2))
        ):
            others = (pair for pair in p.powers if pair[0] is not S.Exp1)
            return curved, (*others, (S.Exp1, line[0] + line[1] * p.x))
    return None


def eliminate(
    term: Term, x: Expr, facts: Facts, closed_only: bool = False
) -> tuple[list[Term], list[Step]] | None:
    """Sum or integrate x out of a term. `facts` must not mention x."""
    if any(variable == x for variable, _ in term.points):
        return [replace(term, points=tuple(p for p in term.points if p[0] != x))], []
    values = finite_values(term, x, facts)
    if values is None and x in facts.integers and _needs_listing(term, x, LONG_SUM, facts):
        values = _values(facts.given(term.region).range(x), SHORT_SUM)  # its ends are formulas
    if values is not None and _needs_listing(term, x, len(values), facts):
        terms = [new for k in values if (new := term.put({x: S(k)}))]
        over = (x, S(values.start), S(values.stop - 1))
        return terms, [Step("enumerate", "add the terms", [term], terms, (), over, facts)]
    terms, steps = [], list[Step]()
    for part, low, high in pieces(term, x, facts):
        if low == high or part.is_infinite or any(base is S.NaN for base, _ in part.powers):
            # Only the place of an infinite term matters, so its other factors are dropped.
            new = part.put({x: low}) if low == high else _placed(part, x, low, high, facts)
            terms += [new] if new else []
            continue
        constant, varying = part.parted([x])
        p = Integrand(varying, x, low, high, facts.given(part.region))
        if flat := _flat_square(p):
            curved, powers = flat
            whole = part.on(within(x, low, high, ">=" if p.discrete else ">"))
            level = replace(whole, powers=(*constant, *powers))
            cases = [level.on([*curved[:k], c.negated()]) for k, c in enumerate(curved)]
            for case in (whole.on(curved), *cases):
                if (found := eliminate(case, x, facts, closed_only)) is None:
                    return None
                terms, steps = terms + found[0], steps + found[1]
            continue
        step = close(p)
        if step is None and closed_only:
            return None
        step = step or _open(p)
        steps.append(step)
        # A term that is 0 must go, or a later divergence of its other factors would give nan.
        after = (t for t in step.after if (S.Zero, S.One) not in t.powers)
        terms += [replace(part, powers=constant + t.powers).on(t.region) for t in after]
    return terms, steps


def _placed(term: Term, x: Expr, low: Expr, high: Expr, facts: Facts) -> Term | None:
    """An infinite term with x gone. Constraints on x that were not solved may hold nowhere."""
    constant, varying = term.parted([x])
    known = facts.given(term.region)
    signs = known.given(within(x, low, high, ">")).signs(Term(varying).value)
    sign = S.One if -1 not in signs else S.NegativeOne if 1 not in signs else S.NaN
    placed = replace(term, powers=(*constant, (sign, S.One)))
    gates = [base for base, _ in varying if is_indicator(base)]
    reached = known.undecided([above(_share(gates, x, low, high, known))] if gates else [])
    return None if reached is None else placed.on(reached)


def _share(gates: list[Expr], x: Expr, low: Expr, high: Expr, facts: Facts) -> Expr:
    """Positive just if these indicators are all 1 somewhere in the range of x."""
    every = sp.Mul(*gates)
    if x in facts.integers and sp.Tuple(every, low, high).free_symbols == {x}:
        # A sum would look only where its terms matter, and here the farthest one does.
        gaps = (gate.args[0] for gate in every.atoms(Indicator))
        cuts = [cut for gap in gaps for cut in zeros_within(gap, x, low, high)]
        near = {floor(cut) + k for cut in (*cuts, low, high, S.Zero) for k in range(-1, 3)}
        return sp.Add(*(put(every, {x: k}) for k in near if k.is_Integer and low <= k <= high))
    weighed = ((every, S.One), (1 + x**2, S.NegativeOne))
    return Integrand(weighed, x, low, high, facts).node(weighed)
