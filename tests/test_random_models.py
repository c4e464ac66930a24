"""Priors, likelihoods, truncations, mixtures and transforms composed at random.

`python tests/test_random_models.py 0 1000` runs a longer range of seeds and counts the outcomes.
"""

import sys
from collections import Counter

import numpy as np
import pytest
import sympy as sp
from brute_force import Case

import bayes_sym as bs


def close(got, want, tolerance=1e-7):
    assert float(got) == pytest.approx(want, rel=tolerance, abs=tolerance * 1e-2)


def check_mode_and_region(case, posterior):
    grid = np.linspace(*(float(end) for end in posterior.interval(0.99)), 41)
    heights = [case.pdf(c) for c in grid]
    mode = posterior.modes()[0]
    mode = float(mode.inf if isinstance(mode, sp.Interval) else mode)
    top = max(case.pdf(mode + step) for step in (-1e-9, 1e-9))
    assert top >= max(heights) * (1 - 1e-5) or posterior.pdf(posterior.modes()[0]) is sp.oo
    try:
        pieces = [[float(end) for end in piece] for piece in posterior.hpd(0.8)]
    except bs.AmbiguousMode:
        assert len(set(np.round(heights, 9))) < len(heights)
        return
    close(sum(case.cdf(b) - case.cdf(a) for a, b in pieces), 0.8, 1e-6)
    inside = np.array([any(a <= c <= b for a, b in pieces) for c in grid])
    assert (
        np.max(heights, where=~inside, initial=0)
        <= np.min(heights, where=inside, initial=1e99) * 1.00001
    )


def outcome(seed):
    """Check one model against brute force, and say how it was answered."""
    case = Case(seed)
    model = bs.Model(case.model)
    if not case.evidence:
        with pytest.raises(bs.ImpossibleObservation):
            model.posterior(case.target, case.given)
        return "refused"
    posterior = model.posterior(case.target, case.given)
    close(model.evidence(case.given) / case.evidence, 1)
    mean = case.moment(1)
    close(posterior.mean(), mean)
    close(posterior.variance(), case.moment(2, mean), 1e-6)
    if case.moment(2, mean) > 1e-12:
        point = float(f"{mean + 0.11 * case.moment(2, mean) ** 0.5:.7g}")
        close(posterior.cdf(point), case.cdf(point))
        close(posterior.pdf(point), case.pdf(point), 1e-5)
        low = float(posterior.quantile(0.3))
        assert (
            case.cdf(low - 1e-9 * abs(low)) - 1e-7 <= 0.3 <= case.cdf(low + 1e-9 * abs(low)) + 1e-7
        )
    if case.target == "t" and not case.prior.atoms:
        check_mode_and_region(case, posterior)
    return "closed" if posterior.is_closed_form else "numeric"


@pytest.mark.parametrize("seed", range(24))
def test_posterior_matches_brute_force(seed):
    assert outcome(seed) in ("closed", "numeric", "refused")


if __name__ == "__main__":
    print(Counter(outcome(seed) for seed in range(*map(int, sys.argv[1:]))))
