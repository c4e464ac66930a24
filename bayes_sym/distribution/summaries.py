"""The mean, the variance and the modes of a marginal."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import above, boolean
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.calculus.candidates import rough
from bayes_sym.calculus.cases import alternatives
from bayes_sym.calculus.maximum import UNDECIDED, continuous_mode, discrete_mode
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.peaks import Peak, highest, numeric_peaks, places_of
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.quantiles import monotone_base
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import ascending, evaluate, rational
from bayes_sym.numeric.precision import infinite, mp
from bayes_sym.numeric.substitution import conditional, put

_MAX_COMPARED = 8  # values whose masses are compared in a formula
_NARROW = 1e-9  # a variance this small beside the squared mean


def _moment(m: Marginal, name: str, derive: Callable[[Marginal], Expr]) -> Expr:
    """The family's own formula. Naming a formula in several unknowns is the slower way."""
    derived = None if m.is_variable else derive(m)
    if derived is not None and not derived.has(sp.Integral, sp.Sum):
        return derived
    try:
        stated = m.law and m.law.formula(name)
    except TooComplex:
        if derived is None:
            raise
        stated = None
    return (
        tidy(stated, m.facts) if stated is not None else derive(m) if derived is None else derived
    )


def mean(m: Marginal) -> Expr:
    return _moment(m, "mean", lambda m: means.expect(m.joint, m.target))


def variance(m: Marginal) -> Expr:
    return _moment(m, "variance", _variance)


def _of_sum(m: Marginal) -> Expr | None:
    """The variances and covariances of a sum's terms, each tidied on its own."""
    parts = [(c, f) for c, f in summands(m.target, m.facts.unknowns) if f is not S.One]
    if len(parts) < 2 or len({frozenset(f.free_symbols) for _, f in parts}) < 2:
        return None
    centres, found = [means.expect(m.joint, f) for _, f in parts], S.Zero
    for i, j in combinations_with_replacement(range(len(parts)), 2):
        moment = means.expect(m.joint, parts[i][1] * parts[j][1])
        if any(map(means.may_be_infinite, (moment, centres[i], centres[j]))):
            return None
        covariance = tidy(moment - centres[i] * centres[j], m.facts, True)
        found += (1 if i == j else 2) * parts[i][0] * parts[j][0] * covariance
    return found


def _variance(m: Marginal) -> Expr:
    first, centre = mean(m), S.Zero
    if first is S.NaN or infinite(first):
        return abs(first)
    if (found := _of_sum(m)) is not None:
        return found
    second = means.expect(m.joint, m.target**2, expand=m.target.is_Add)
    if (second + first).is_number and first.has(sp.Integral, sp.Sum):
        # Each digit that cancels costs a finer quadrature. Moments about the mean do not cancel.
        with mp.workprec(60):
            near = evaluate(first, 60)
            is_narrow = evaluate(second, 60) < near**2 * (1 + _NARROW)
        if is_narrow:
            centre = rational(near)
            second = means.average(m.joint, (m.target - centre) ** 2)
    if isinstance(second, sp.Piecewise):
        branches = [
            (v if v is S.NaN or infinite(v) else v - first**2, when) for v, when in second.args
        ]
        return tidy(conditional(branches), m.facts)
    return (
        second
        if infinite(second)
        else tidy(second - (first - centre) ** 2, m.facts, size(second, 60) < 60)
    )


def _likeliest(m: Marginal) -> Expr:
    if len(m.atoms) > _MAX_COMPARED or any(map(m.may_meet, m.atoms)):
        return UNDECIDED
    weights = {value: total(terms, m.facts) for value, terms in m.atoms.items()}
    branches = []
    for value, weight in weights.items():
        rivals = [other for v, other in weights.items() if v != value]
        wins = [above(tidy(weight - other, m.facts)) for other in rivals]
        # An atom outranks a density only where it has any mass.
        is_guarded = m.spans and weight.is_Piecewise
        for own, where in alternatives(weight) if is_guarded else [(weight, ())]:
            has_mass = m.facts.given(where).plainer(above(own)) if m.spans else ()
            region = m.facts.undecided((*where, *has_mass, *wins))
            branches += [] if region is None else [(value, boolean(region))]
    return conditional([*branches, (UNDECIDED if m.spans else S.NaN, sp.true)])


def _mode_base(m: Marginal) -> Marginal | None:
    """The unknown whose mode the target carries: by a line, or for masses by any monotone map."""
    unknowns = m.target.free_symbols.intersection(m.joint.unknowns)
    if m.is_variable or len(unknowns) != 1:
        return None
    (x,) = unknowns
    if (line := coefficients(m.target, x)) and len(line) == 2 and m.facts.nonzero(line[1]):
        return m.of(x)
    base = monotone_base(m) if m.is_scattered else None
    return base[0] if base else None


def mode_formula(m: Marginal) -> Expr:
    """The mode, with nan at a tie and UNDECIDED where only numbers can tell."""
    if m.atoms:
        has_other_masses = m.is_scattered or (m.discrete and m.spans)
        return _likeliest(m) if m.symbols and not has_other_masses else UNDECIDED
    if (m.is_scattered or any(span.term.region for span in m.spans)) and (base := _mode_base(m)):
        inner = mode_formula(base)
        cases = inner.args if isinstance(inner, sp.Piecewise) else [(inner, sp.true)]
        return conditional(
            [
                (v if v in (UNDECIDED, S.NaN) else put(m.target, {base.target: v}), c)
                for v, c in cases
            ]
        )
    if m.is_scattered:
        return UNDECIDED
    if m.discrete:
        return discrete_mode(m.spans[0], m.x, m.facts) if len(m.spans) == 1 else UNDECIDED
    return continuous_mode(m.spans, m.x, m.facts) if len(m.spans) <= 12 else UNDECIDED


def modes(m: Marginal) -> list[Expr]:
    """Every highest point, for numbers. A flat top is an Interval."""
    formula = mode_formula(m)
    if not formula.has(UNDECIDED, S.NaN):
        return [formula]
    if (m.is_scattered or m.discrete) and (base := monotone_base(m)):
        return ascending(put(m.target, {base[0].target: value}) for value in modes(base[0]))
    if m.is_scattered:
        raise TooComplex(
            f"{m.solution.name} has endlessly many atoms off the integers. Ask for the mode of a"
            " whole-numbered formula."
        )
    if not m.atoms:
        return places_of(numeric_peaks(m.spans, m.x, m.discrete), m.solution.name)
    # An atom outranks a density. On the integers it adds to the mass of the stretch it lies in.
    peaks = numeric_peaks(m.spans, m.x, True) if m.discrete and m.spans else []
    for value, terms in m.atoms.items():
        around = [
            t.value for t, a, b in m.spans if m.discrete and value.is_Integer and a <= value <= b
        ]
        weight = put(sp.Add(*around), {m.x: value}) + sp.Add(*(term.value for term in terms))
        peaks = [peak for peak in peaks if peak.place != value] if around else peaks
        peaks.append(Peak(value, rough(weight, 150), weight))
    places = list(dict.fromkeys(places_of(highest(peaks, m.x), m.solution.name)))
    return places if m.has_labels else ascending(places)
