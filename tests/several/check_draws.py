"""Exact draws against the oracles' probabilities and moments."""

from collections import Counter
from fractions import Fraction

import numpy as np
from scipy import special

import bayes_sym as bs
from several.formulas import on_arrays

SIZE = 4000
BY_CHANCE = 1e-10  # of one comparison failing; 3,000 models make about a million
ERRORS = 7.5  # standard errors, which chance passes as seldom


def _as_often(rows, masses, asked):
    """Each value is drawn about as often as it should be, and no other ever is."""
    counts = Counter()
    for row, count in zip(*np.unique(rows, axis=0, return_counts=True), strict=True):
        counts[tuple(Fraction(x).limit_denominator(10**4) for x in row)] += count
    for value in counts.keys() | masses.keys():
        count, law = counts[value], (len(rows), float(masses.get(value, 0)))
        chance = min(special.bdtr(count, *law), special.bdtrc(count - 1, *law))
        assert chance > BY_CHANCE, f"{asked} = {value}: {count} draws, not {law[0] * law[1]:.0f}"


def draws_of_a_model(case, rng):
    seen = [condition[0] for condition in case.given if not isinstance(condition, str)]
    names = [name for name in case.unknowns + case.derived if name not in seen]
    if not names:
        return
    found = bs.Model(case.text).sample(case.given_text, SIZE // 4, rng.randrange(1000), False)
    columns = {name: found[name].ravel() for name in names}
    for plate in {"h", "y"} & found.keys():
        columns[f"{plate}[2]"] = found[plate][..., 1].ravel()
    for own in (list(columns), rng.choices(list(columns), k=2)):
        rows = np.array([columns[name] for name in own * 2], float).T
        _as_often(rows, case.masses(*own * 2), own * 2)


def draws_of_a_joint(case, rng):
    targets = [rng.choice(case.unknowns + case.derived), case.formula(rng)]
    found = bs.Model(case.text).posterior(targets, case.given_text)
    rows = np.array(found.sample(SIZE, rng.randrange(1000)), float)
    _as_often(rows, case.masses(*targets), targets)


def draws_on_a_grid(case, rng):
    """Only what closes is drawn, so no chain is run. Bounded formulas keep the errors normal."""
    names = case.unknowns + ["h"] * ("h" in case.priors)
    found = bs.Model(case.text).posterior(names, case.given_text)
    point = case.with_derived(
        dict(zip(names, found.sample(SIZE, rng.randrange(1000)).T, strict=True))
    )
    assert all(on_arrays(event, point).all() for event in case.events), "a draw breaks an event"
    formulas = [*names, case.formula(rng), case.formula(rng)]
    for bounded in [*(f"expit({f})" for f in formulas), case.event(rng), case.event(rng)]:
        want, values = case.expect(bounded), on_arrays(bounded, point)
        error = want.error + ERRORS * np.std(values) / SIZE**0.5 + ERRORS**2 / SIZE
        assert abs(values.mean() - want.value) < error, f"E[{bounded}]: {values.mean()}, not {want}"


CHECKS = {"networks": [draws_of_a_model, draws_of_a_joint], "continuous": [draws_on_a_grid]}
