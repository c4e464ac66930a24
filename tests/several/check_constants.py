"""A formula in the constants, with values put in, against the question asked with those values."""

import sympy as sp

import bayes_sym as bs


def _agree(case, ask, what, is_allowed=lambda at: True):
    """`ask` takes the model and what is given. Where numbers get no answer, any formula will do."""
    model = bs.Model(case.text)
    try:
        want = ask(model, case.with_values)
    except bs.BayesSymError:
        return
    try:
        formula = ask(model, case.given_text or None)
    except bs.ImpossibleObservation:
        assert 0 in case.values.values()  # the data may be possible only without noise
        return
    at = {sp.Symbol(name): value for name, value in case.values.items()}
    if not is_allowed(at):
        return
    point = dict.fromkeys(want.free_symbols | formula.free_symbols - at.keys(), sp.S.One)
    got, want = (e.subs(at).subs(point).evalf(12) for e in (formula, want))
    is_close = got == want or (got.is_finite and want.is_finite and abs(got - want) < 1e-9)
    assert is_close, f"{what} at {at} is {want}, not {got}: {formula}"


def _summary(name, *args):
    def check(case, rng):
        def ask(model, given):
            return getattr(model.posterior(case.target, given), name)(*args)

        def is_allowed(at):
            general = bs.Model(case.text).posterior(case.target, case.given_text or None)
            return all(condition.subs(at) for condition in general.conditions)

        _agree(case, ask, name, is_allowed)

    check.__name__ = name
    return check


def chance(case, rng):
    event = rng.choice(["t > 1", "t == 1", "t <= 0", "t == 0"])
    _agree(case, lambda model, given: model.prob(event, given), event)


def compiled_mode(case, rng):
    model = bs.Model(case.text)
    try:
        want = float(model.posterior(case.target, case.with_values).mode())
    except bs.BayesSymError:
        return
    try:
        general = model.posterior(case.target, case.given_text or None)
    except bs.ImpossibleObservation:
        return
    if all(condition.subs(case.values) for condition in general.conditions):
        got = general.compile()({name: float(v) for name, v in case.values.items()}).mode()
        assert abs(got - want) < 1e-6, f"the compiled mode at {case.values} is {want}, not {got}"


def likelihood(case, rng):
    # The maximum is over the prior's support, which a formula takes to be its usual one.
    is_usual = case.values.get("q") not in (0, 1) and case.values.get("r") != 0
    if case.given_text and is_usual:
        _agree(case, lambda model, given: model.mle("a", given), "the MLE")


def estimator_error(case, rng):
    rule, of = rng.choice(["map", "lms", "llms"]), rng.choice([None, "mse", "bias"])
    if case.given_text:
        _agree(case, lambda model, given: model.estimator("a", given, rule).measure(of), (rule, of))


SUMMARIES = [
    ("mean",),
    ("variance",),
    ("mode",),
    ("median",),
    ("pdf", sp.Rational(3, 7)),
    ("cdf", 1),
]
CHECKS = {
    "constants": [
        *(_summary(*summary) for summary in SUMMARIES),
        chance,
        compiled_mode,
        likelihood,
        estimator_error,
    ]
}
