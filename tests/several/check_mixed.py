"""Means, probabilities and laws of formulas, against the model run forward."""

import bayes_sym as bs


def _close(answer, truth, what):
    (value, error), found = truth, float(answer.evalf(6))
    assert abs(found - value) < 4 * error + 1e-3, f"{what} is {value:.4f}, not {found:.4f}"


def mean(case, rng):
    formula = case.formula(rng)
    answer = bs.Model(case.text).expect(formula, case.given_text or None)
    _close(answer, case.expect(formula), f"E[{formula}]")


def chance(case, rng):
    event = case.event(rng)
    _close(bs.Model(case.text).prob(event, case.given_text or None), case.expect(event), event)


def distribution_function(case, rng):
    formula, at = case.formula(rng), rng.choice([-0.5, 0, 0.75, 1, 2.5])
    answer = bs.Model(case.text).posterior(formula, case.given_text or None).cdf(at)
    _close(answer, case.expect(f"{formula} <= {at}"), f"the CDF of {formula} at {at}")


CHECKS = {"mixed": [mean, chance, distribution_function]}
