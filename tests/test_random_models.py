"""Random one-unknown models against brute force: with numbers, as formulas, and compiled.

`python tests/test_random_models.py 0 1000` runs a longer range of seeds and counts the outcomes.
"""

import sys
from collections import Counter

import numpy as np
import pytest
import sympy as sp
from random_models import Case

import bayes_sym as bs


def close(got, want, tolerance=1e-7):
    np.testing.assert_allclose(float(got), want, rtol=tolerance, atol=tolerance * 1e-2)


def check_moments(truth, posterior):
    mean = truth.moment(1)
    if np.isnan(mean):
        with pytest.raises(bs.UndefinedMoment):
            posterior.mean()
        return
    close(posterior.mean(), mean)
    close(posterior.variance(), truth.moment(2, mean) if np.isfinite(mean) else np.inf, 1e-6)


def check_quantile_and_tail(truth, posterior):
    """Returns a point in the bulk."""
    low = float(posterior.quantile(0.3))
    margin = 1e-9 * abs(low) + 1e-25
    assert truth.cdf(low - margin) - 1e-7 <= 0.3 <= truth.cdf(low + margin) + 1e-7
    point = low if low.is_integer() and len(truth.values) > 1 else float(f"{low * 1.03 + 1e-4:.7g}")
    close(posterior.cdf(point), truth.cdf(point))
    close(posterior.pdf(point), truth.mass(point) or truth.pdf(point), 1e-5)
    return point


def modes_of(posterior):
    try:
        return [float(posterior.mode())]
    except bs.AmbiguousMode:
        return []


def check_masses(truth, posterior):
    values = np.unique(truth.g(truth.values))[:200]
    masses = np.array([truth.mass(value) for value in values])
    best = values[masses > masses.max() * (1 - 1e-12)]
    assert modes_of(posterior) == ([*best] if len(best) == 1 else [])
    pieces = np.array(posterior.hpd(0.8), float)
    inside = np.array([any(a <= c <= b for a, b in pieces) for c in values])
    least = masses[inside & (masses > 0)].min()
    assert masses[inside].sum() >= 0.8 - 1e-12 > masses[masses > least * (1 + 1e-12)].sum()
    assert masses[~inside].max(initial=0) < least * (1 + 1e-12)


def check_mode_and_region(truth, posterior):
    grid = np.linspace(*(float(end) for end in posterior.interval(0.99)), 43)[1:-1]
    heights = np.array([truth.pdf(c) for c in grid])
    is_flat = len(set(np.round(heights / heights.max(), 7))) < np.sum(heights > 0)
    for mode in modes_of(posterior):
        steps = [side * size * (abs(mode) or 1) for side in (-1, 1) for size in (1e-12, 1e-9, 1e-6)]
        top = max(truth.pdf(mode + step) for step in steps)
        assert top >= heights.max() * (1 - 1e-5) or float(posterior.pdf(mode)) == np.inf
    try:
        pieces = np.array(posterior.hpd(0.8), float)
    except bs.AmbiguousMode:
        assert is_flat
        return
    # A piece at a pole may hold mass within the rounding of its ends.
    blur = (4e-16 * abs(pieces) + 1e-300) * [-1, 1]
    less, more = (sum(truth.cdf(b) - truth.cdf(a) for a, b in pieces + k * blur) for k in (-1, 1))
    assert less - 1e-6 < 0.8 < more + 1e-6
    inside = np.array([any(a <= c <= b for a, b in pieces) for c in grid])
    assert heights[~inside].max(initial=0) <= heights[inside].min(initial=np.inf) * 1.00001


def check_summaries(case, posterior):
    truth = case.truth
    check_moments(truth, posterior)
    point = check_quantile_and_tail(truth, posterior)
    if not len(truth.grid):
        check_masses(truth, posterior)
    elif not len(truth.values) and not case.target.startswith(("min", "max")):
        check_mode_and_region(truth, posterior)
    return point


def check_formulas(case, general, point):
    """Formulas derived for any y, with its value put in afterwards."""

    def number(formula):
        return float(formula.subs(sp.Symbol("y"), sp.Rational(str(case.likelihood.data))))

    mean = case.truth.moment(1)
    close(number(general.mean()), mean)
    if np.isfinite(mean):
        close(number(general.variance()), case.truth.moment(2, mean), 1e-6)
    close(number(general.cdf(point)), case.truth.cdf(point))


def outcome(seed):
    """Check one model against brute force, and say how it was answered."""
    case = Case(seed)
    model, evidence, data = bs.Model(case.model), case.truth.evidence, case.likelihood.data
    if evidence in (0, np.inf):
        with pytest.raises(bs.ImproperPosterior if evidence else bs.ImpossibleObservation):
            model.posterior(case.target, case.given)
        return "refused"
    posterior = model.posterior(case.target, case.given)
    if case.prior.proper:
        close(float(model.evidence(case.given)) / evidence, 1)
    point = check_summaries(case, posterior)
    if data is None:
        check_summaries(case, posterior.compile()())
    else:
        general = model.posterior(case.target, "y")
        check_summaries(case, general.compile()(y=data))
        if np.ndim(data) == 0:
            check_formulas(case, general, point)
    return "closed" if posterior.is_closed_form else "numeric"


@pytest.mark.parametrize("seed", range(16))
def test_posterior_matches_brute_force(seed):
    assert outcome(seed) in ("closed", "numeric", "refused")


if __name__ == "__main__":
    print(Counter(outcome(seed) for seed in range(*map(int, sys.argv[1:]))))
