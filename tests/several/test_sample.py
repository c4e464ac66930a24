"""A seeded sample of the random models."""

from contextlib import suppress

import pytest

import bayes_sym as bs
from several.run import apply, case_of, checks

# Seeds on which every check is quick. Any other generator takes the first few.
SEEDS = {"networks": range(8), "continuous": (1, 6, 9)}
CHECKS = checks()


@pytest.mark.parametrize(
    "kind, seed", [(kind, seed) for kind in CHECKS for seed in SEEDS.get(kind, range(6))]
)
def test_random_model(kind, seed):
    case, answered = case_of(kind, seed), 0
    for check in CHECKS[kind]:
        with suppress(bs.TooComplex):
            apply(check, case, seed)
            answered += 1
    assert answered > len(CHECKS[kind]) / 2
