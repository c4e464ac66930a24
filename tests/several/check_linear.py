"""Every public call on a linear normal model, against linear algebra."""

import numpy as np
from scipy import stats

import bayes_sym as bs

TOLERANCE = 1e-8


def near(got, want, asked):
    value = np.array(got.tolist() if hasattr(got, "tolist") else float(got), dtype=float)
    assert value.size == np.size(want), f"{asked} has the shape {value.shape}"
    value = value.reshape(np.shape(want))
    assert np.allclose(value, want, TOLERANCE, TOLERANCE / 100), f"{asked} is {want}, not {value}"


def coefficients(case, rng):
    found = bs.Model(case.text).posterior("beta", case.values)
    near(found.mean(), case.mean, "E[beta]")
    near(found.covariance(), case.mean_noise * case.spread, "Cov[beta]")
    near(found.mode(), case.mean, "MAP[beta]")
    is_long = case.values["X"].size > 10_000 or len(case.mean) > 25
    is_exact = all(entry.is_Rational for entry in found.mean())
    assert is_exact != is_long, "what is computed in floats is no Rational"


def readings(case, rng):
    model, X = bs.Model(case.text), case.values["X"]
    k, row = rng.randrange(X.shape[1]), rng.randrange(len(X))
    unit = np.eye(X.shape[1])
    options = {
        "new": case.line(case.values["x0"], 1),
        f"beta[{k + 1}]": case.line(unit[k]),
        "x0 @ beta": case.line(case.values["x0"]),
        f"2*beta[1] - beta[{k + 1}]/2": case.line(2 * unit[0] - unit[k] / 2),
    }
    if "eta = X" in case.text or "eta[i] =" in case.text and X[row].any():
        options[f"eta[{row + 1}] + beta[1]"] = case.line(X[row] + unit[0] + 1e-300)
    target = rng.choice([name for name, want in options.items() if want.var() > 0])
    found, want = model.posterior(target, case.values), options[target]
    near(found.mean(), want.mean(), f"E[{target}]")
    near(found.variance(), want.var(), f"Var[{target}]")
    near(found.cdf(1), want.cdf(1), f"P({target} <= 1)")
    if case.noise == "unknown":
        near(model.expect("v", case.values), case.variance.mean(), "E[v]")


def evidence_and_maximum(case, rng):
    model, (X, y) = bs.Model(case.text), case.whitened
    if case.is_proper:
        near(model.log_evidence(case.values), case.log_evidence(), "the log evidence")
    best = np.linalg.lstsq(X, y)[0]
    near(model.mle("beta", case.values), best, "MLE[beta]")
    if case.noise == "unknown":
        near(model.mle("v", case.values), np.mean((y - X @ best) ** 2), "MLE[v]")


def more_evidence(case, rng):
    """What is observed beside y, or is known of a coefficient, is not lost."""
    if case.noise == "unknown" or case.values["X"].size > 200:
        return
    model, x0, v = bs.Model(case.text), case.values["x0"], case.values["v"]
    gain = case.spread @ x0 / (x0 @ case.spread @ x0 + 1)
    got = model.expect("beta", {**case.values, "new": 2})
    near(got, case.mean + gain * (2 - x0 @ case.mean), "E[beta | new]")
    last, slope = len(x0), case.spread[-1, 0] / case.spread[0, 0]
    if last > 1:
        got = model.expect(f"beta[{last}]", [case.values, "beta[1] = 2"])
        near(got, case.mean[-1] + slope * (2 - case.mean[0]), f"E[beta[{last}] | beta[1]]")
    sd = np.sqrt(v * case.spread[0, 0])
    shift = sd * stats.truncnorm.mean((1 - case.mean[0]) / sd, np.inf)
    got = model.expect(f"beta[{last}]", [case.values, "beta[1] > 1"])
    near(got, case.mean[-1] + slope * shift, f"E[beta[{last}] | beta[1] > 1]")


def symbols_first(case, rng):
    model, want = bs.Model(case.text), case.line(case.values["x0"], 1)
    seen = "y, v" if case.noise == "observed" else "y"
    found = model.posterior("beta", seen)
    near(found.subs(case.values).mean(), case.mean, "by subs, E[beta]")
    rows = found.compile()(case.values)
    near(rows.mean(), case.mean, "compiled, E[beta]")
    near(rows.covariance(), case.mean_noise * case.spread, "compiled, Cov[beta]")
    evaluator = model.posterior("new", seen).compile()
    rows = evaluator(case.values)
    assert np.shape(rows.mean()) == (), "one set of data gives one mean"
    near(rows.interval(0.9)[1], want.ppf(0.95), "compiled, the interval of new")
    if case.values["X"].size <= 200:
        batch = evaluator({**case.values, "y": np.stack([case.values["y"]] * 3)})
        near(batch.mean(), np.full(3, want.mean()), "compiled for three samples, E[new]")


def draws(case, rng):
    found = bs.Model(case.text).sample(case.values, 250, rng.randrange(100), progress=False)
    error = np.sqrt(case.mean_noise * np.diag(case.spread) / 1000)
    gaps = (found["beta"].mean((0, 1)) - case.mean) / error
    assert np.abs(gaps).max() < 5, f"the draws of beta are {gaps} standard errors off"


CHECKS = {
    "linear": [coefficients, readings, evidence_and_maximum, more_evidence, symbols_first, draws]
}
