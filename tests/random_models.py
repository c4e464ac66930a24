"""Priors, likelihoods, observations and targets, composed at random into one-unknown models.

Nothing here uses bayes_sym: every part is written once as text and once as a function of arrays.
"""

import random
from types import SimpleNamespace

import numpy as np
from brute_force import Likelihood, Posterior, Prior, integral
from scipy import special, stats

INF = np.inf
COUNTS, READINGS = [0, 1, 2, 3, 5], [0.3, 0.8, 1.25, 2, 3.5]
CLOSE = [0.3, 0.35, 0.4]  # for a sharp likelihood, whose mean reaches them at several places


def _named(text, frozen, kinks=()):
    if hasattr(frozen.dist, "pmf"):
        values = np.arange(1000.0)
        return Prior(text, atoms=(values, frozen.pmf(values)))
    return Prior(text, frozen.pdf, *frozen.support(), kinks)


def simple_prior(rng, kind):
    a, b = rng.choice([0.5, 1, 1.5, 2, 3, 4.25, 7]), rng.choice([0.5, 1, 2, 2.5, 3, 6])
    m, n = rng.choice([-2, 0, 0.5, 1, 3]), rng.choice([4, 9, 30])
    options = {
        "unit": [
            (f"Beta({a}, {b})", stats.beta, a, b),
            (f"Beta({a}, {b + 1})", stats.beta, a, b + 1),
            ("Uniform(0, 1)", stats.uniform),
            ("Uniform(0.2, 0.7)", stats.uniform, 0.2, 0.5),
            ("Triangular(0, 0.3, 1)", stats.triang, 0.3),
            Prior("Density(1 + t^2, 0, 1)", lambda t: 0.75 * (1 + t * t), 0, 1),
            Prior("Density(sin(pi*t), 0, 1)", lambda t: np.pi / 2 * np.sin(np.pi * t), 0, 1),
            Prior("Density(1 if t < 0.5 else 3, 0, 1)", lambda t: 0.5 + (t >= 0.5), 0, 1),
        ],
        "positive": [
            (f"Gamma({a}, rate={b})", stats.gamma, a, 0, 1 / b),
            (f"Exponential({b})", stats.expon, 0, 1 / b),
            (f"InverseGamma({b + 1}, {a + 1})", stats.invgamma, b + 1, 0, a + 1),
            (f"LogNormal({m / 4}, sigma=0.5)", stats.lognorm, 0.5, 0, np.exp(m / 4)),
            (f"HalfNormal(sd={b})", stats.halfnorm, 0, b),
            (f"HalfCauchy({b})", stats.halfcauchy, 0, b),
            (f"Weibull({a + 1}, {b})", stats.weibull_min, a + 1, 0, b),
            (f"Rayleigh({b})", stats.rayleigh, 0, b),
            (f"Pareto({a}, {b + 1})", stats.pareto, b + 1, 0, a),
            (f"Lomax({b + 1}, {a + 3})", stats.lomax, b + 1, 0, a + 3),
            (f"ChiSquared({a + 1})", stats.chi2, a + 1),
            (f"Uniform(0.5, {b + 2})", stats.uniform, 0.5, b + 1.5),
        ],
        "real": [
            (f"Normal({m}, sd={b})", stats.norm, m, b),
            (f"Laplace({m}, {b})", stats.laplace, m, b),
            (f"StudentT({b + 1}, {m}, scale={a})", stats.t, b + 1, m, a),
            (f"Cauchy({m}, {b})", stats.cauchy, m, b),
            (f"Logistic({m}, {b})", stats.logistic, m, b),
            (f"Uniform({m - 3}, {m + b})", stats.uniform, m - 3, b + 3),
        ],
        "count": [
            (f"Poisson({a + 1})", stats.poisson, a + 1),
            (f"Geometric(1/{b + 1})", stats.geom, 1 / (b + 1)),
            (f"NegativeBinomial({a}, 0.25)", stats.nbinom, a, 0.25),
            (f"Binomial({n}, 0.4)", stats.binom, n, 0.4),
            (f"BetaBinomial({n}, {a}, {b})", stats.betabinom, n, a, b),
            (f"DiscreteUniform(1, {n})", stats.randint, 1, n + 1),
        ],
    }
    chosen = rng.choice(options[kind])
    if isinstance(chosen, Prior):
        return chosen
    text, family, *arguments = chosen
    return _named(text, family(*arguments), (m, 0.3))


def _truncated(prior, low, high):
    text = f"Truncated({prior.text}, {low}, {high})".replace("inf", "oo")
    values, masses = prior.atoms
    masses = masses * ((low <= values) & (values <= high))
    low, high = max(low, prior.low), min(high, prior.high)
    mass = masses.sum() + integral(prior.pdf, low, high, prior.kinks)
    if not mass:
        return prior
    return Prior(
        text, lambda t: prior.pdf(t) / mass, low, high, prior.kinks, (values, masses / mass)
    )


def _mixed(w, first, second):
    parts = ((w, first), (1 - w, second))
    return Prior(
        f"Mixture([{w}, {1 - w:.2g}], [{first.text}, {second.text}])",
        lambda t: sum(share * part.density(t) for share, part in parts),
        min(first.low, second.low),
        max(first.high, second.high),
        tuple(k for _, part in parts for k in (*part.kinks, part.low, part.high)),
        (
            np.concatenate([part.atoms[0] for _, part in parts]),
            np.concatenate([share * part.atoms[1] for share, part in parts]),
        ),
    )


WINDOWS = {
    "unit": [(0.25, 0.6), (0.5, 1), (0, 0.4)],
    "positive": [(1, INF), (0.75, 7), (0, 6.5)],
    "real": [(0, INF), (-1, 2), (-INF, 1)],
    "count": [(1, INF), (2, 12)],
}
IMPROPER = {
    "unit": [Prior("Density(1/t, 0, 1)", lambda t: 1 / t, 0, 1, proper=False)],
    "positive": [
        Prior("Flat(0, oo)", np.ones_like, 0, INF, proper=False),
        Prior("Density(1/t, 0, oo)", lambda t: 1 / t, 0, INF, proper=False),
    ],
    "real": [Prior("Flat(-oo, oo)", np.ones_like, -INF, INF, proper=False)],
}


def composed_prior(rng, kind):
    first = simple_prior(rng, kind)
    shape = rng.choice(["plain"] * 4 + ["truncated", "mixture"] * 2 + ["spike", "improper"])
    if shape == "truncated":
        return _truncated(first, *rng.choice(WINDOWS[kind]))
    if shape == "mixture":
        return _mixed(0.3, first, simple_prior(rng, kind))
    if shape == "spike":
        at = 5 if kind == "count" else 0.5
        return _mixed(0.4, Prior(f"PointMass({at})", atoms=(np.array([at]), np.ones(1))), first)
    return rng.choice(IMPROPER.get(kind, [first])) if shape == "improper" else first


def _from(low, law):
    """The law of the values above `low`."""
    return SimpleNamespace(
        pdf=lambda y: (y > low) * np.exp(_logpdf(law, y) - law.logsf(low)),
        cdf=lambda y: -np.expm1(law.logsf(max(y, low)) - law.logsf(low)),
        sf=lambda y: np.exp(law.logsf(max(y, low)) - law.logsf(low)),
    )


def _with_outliers(law, other):
    def method(name):
        return lambda y: 0.9 * getattr(law, name)(y) + 0.1 * getattr(other, name)(y)

    return SimpleNamespace(**{name: method(name) for name in ("pdf", "cdf", "sf")})


def _logpdf(law, y):
    return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


def _pdf(law, y):
    return np.exp(_logpdf(law, y)) if hasattr(law, "dist") else law.pdf(y)


# The text, the law of an observation given t, and values to observe.
LAWS = {
    "unit": [
        ("Binomial(6, t)", lambda t: stats.binom(6, t), COUNTS),
        ("Bernoulli(0.1 + 0.8*t)", lambda t: stats.bernoulli(0.1 + 0.8 * t), [0, 1]),
        ("Bernoulli(t^2)", lambda t: stats.bernoulli(t**2), [0, 1]),
        ("Binomial(8, (2 + t)/4)", lambda t: stats.binom(8, (2 + t) / 4), COUNTS),
        ("Geometric(t)", stats.geom, [1, 2, 4]),
        ("NegativeBinomial(2, t)", lambda t: stats.nbinom(2, t), COUNTS),
        ("Poisson(4*t)", lambda t: stats.poisson(4 * t), COUNTS),
        ("Normal(sin(15*t), sd=0.1)", lambda t: stats.norm(np.sin(15 * t), 0.1), CLOSE),
        ("Binomial(200, 3*t*(1 - t))", lambda t: stats.binom(200, 3 * t * (1 - t)), [130, 140]),
        ("Normal(t, sd=0.5)", lambda t: stats.norm(t, 0.5), READINGS[:3]),
    ],
    "positive": [
        ("Poisson(t)", stats.poisson, COUNTS),
        ("Poisson(t + 1.5)", lambda t: stats.poisson(t + 1.5), COUNTS),
        ("Truncated(Poisson(t), 1, oo)", lambda t: _from(0, stats.poisson(t)), COUNTS[1:]),
        ("Exponential(t)", lambda t: stats.expon(scale=1 / t), READINGS),
        ("Exponential(scale=t)", lambda t: stats.expon(scale=t), READINGS),
        ("Gamma(2.5, rate=t)", lambda t: stats.gamma(2.5, scale=1 / t), READINGS),
        ("Gamma(t, rate=2)", lambda t: stats.gamma(t, scale=0.5), READINGS),
        ("Weibull(2, t)", lambda t: stats.weibull_min(2, scale=t), READINGS),
        ("Normal(1, var=t)", lambda t: stats.norm(1, np.sqrt(t)), READINGS),
        ("Normal(1, sd=t)", lambda t: stats.norm(1, t), READINGS),
        ("Normal(t, sd=2)", lambda t: stats.norm(t, 2), READINGS),
        ("Normal(t*exp(1 - t), sd=0.08)", lambda t: stats.norm(t * np.exp(1 - t), 0.08), CLOSE),
        ("Uniform(0, t)", lambda t: stats.uniform(0, t), READINGS[:3]),
        ("Pareto(0.25, t)", lambda t: stats.pareto(t, scale=0.25), READINGS),
        ("Laplace(1, t)", lambda t: stats.laplace(1, t), READINGS),
    ],
    "real": [
        ("Normal(t, sd=1.5)", lambda t: stats.norm(t, 1.5), READINGS),
        ("Normal(1 - 2*t, sd=1)", lambda t: stats.norm(1 - 2 * t, 1), READINGS),
        ("Normal(t^2, sd=1)", lambda t: stats.norm(t**2, 1), READINGS),
        (
            "Mixture([0.9, 0.1], [Normal(t, sd=1), Normal(t, sd=5)])",
            lambda t: _with_outliers(stats.norm(t, 1), stats.norm(t, 5)),
            READINGS,
        ),
        ("Normal(t^3 - 2*t, sd=0.2)", lambda t: stats.norm(t**3 - 2 * t, 0.2), CLOSE),
        ("Laplace(t, 1)", lambda t: stats.laplace(t, 1), READINGS),
        ("Logistic(t, 1)", lambda t: stats.logistic(t, 1), READINGS),
        ("Cauchy(t, 1)", lambda t: stats.cauchy(t, 1), READINGS),
        ("Uniform(t - 2, t + 2)", lambda t: stats.uniform(t - 2, 4), READINGS[:4]),
        ("Binomial(6, expit(t))", lambda t: stats.binom(6, special.expit(t)), COUNTS),
        ("Poisson(exp(t))", lambda t: stats.poisson(np.exp(np.minimum(t, 500))), COUNTS),
        ("Bernoulli(Phi(t))", lambda t: stats.bernoulli(special.ndtr(t)), [0, 1]),
    ],
    "count": [
        ("Binomial(t, 0.3)", lambda t: stats.binom(t, 0.3), COUNTS[:4]),
        ("Poisson(t/2 + 1)", lambda t: stats.poisson(t / 2 + 1), COUNTS),
        ("DiscreteUniform(0, t)", lambda t: stats.randint(0, t + 1), COUNTS),
        ("Normal(t, sd=2)", lambda t: stats.norm(t, 2), READINGS),
        ("Gamma(t + 1, rate=2)", lambda t: stats.gamma(t + 1, scale=0.5), READINGS),
    ],
}


def likelihood(rng, kind):
    text, law, values = rng.choice(LAWS[kind])
    data = [rng.choice(values) for _ in range(rng.choice([1, 2, 3]))]
    how = rng.choice(["one", "plate"] * 2 + ["long", "above", "below", "rounded", "censored"])
    if how == "long":
        data = [rng.choice(values) for _ in range(20)]
        data = [round(y + rng.random() / 5, 2) for y in data] if values[0] == READINGS[0] else data
    y, kinks = data[0], [v + shift for v in (*values, *data, 1, 3, 4) for shift in (-2, 0, 2)]

    def between(t, a, b):
        own = law(t)
        return np.where(own.cdf(a) > 0.5, own.sf(a) - own.sf(b), own.cdf(b) - own.cdf(a))

    def plate(t):
        return np.prod([_pdf(law(t), point) for point in data], axis=0)

    one, many = f"y ~ {text}", f"y[i] ~ {text} for i in 1..n"
    if how == "above" and y < max(values):
        return Likelihood(one, f"y > {y}", lambda t: law(t).sf(y), kinks)
    if how == "below" and y < max(values):
        return Likelihood(one, f"y <= {y}", lambda t: law(t).cdf(y), kinks)
    if how == "rounded" and values[0] == READINGS[0]:
        k = int(y)
        return Likelihood(one, f"floor(y) = {k}", lambda t: between(t, k, k + 1), kinks)
    if how == "censored" and y < max(values):
        return Likelihood(
            f"{many}; z[j] ~ {text} for j in 1..2",
            f"y = {data}, z[j] > {y}",
            lambda t: plate(t) * law(t).sf(y) ** 2,
            kinks,
        )
    if how == "one":
        return Likelihood(one, f"y = {y}", lambda t: _pdf(law(t), y), kinks, y)
    return Likelihood(many, f"y = {data}", plate, kinks, data)


TARGETS = {
    "unit": {
        "(t - 0.4)^2": lambda t: (t - 0.4) ** 2,
        "1 - t^3": lambda t: 1 - t**3,
        "log(t)": np.log,
        "t/(1 - t)": lambda t: t / (1 - t),
        "2*t*(1 - t)": lambda t: 2 * t * (1 - t),
    },
    "positive": {
        "sqrt(t)": np.sqrt,
        "exp(-t)": lambda t: np.exp(-t),
        "t/(1 + t)": lambda t: t / (1 + t),
        "log(t)": np.log,
        "1/t": lambda t: 1 / t,
        "min(t, 2)": lambda t: np.minimum(t, 2),
    },
    "real": {
        "t^2": lambda t: t * t,
        "abs(t - 1)": lambda t: abs(t - 1),
        "3 - 2*t": lambda t: 3 - 2 * t,
        "expit(t)": special.expit,
        "max(t, 0)": lambda t: np.maximum(t, 0),
    },
    "count": {"2*t + 1": lambda t: 2 * t + 1, "abs(t - 3)": lambda t: abs(t - 3)},
}


class Case:
    """One random model, numbered by its seed, with its posterior by brute force."""

    def __init__(self, seed):
        rng = random.Random(seed)
        kind = rng.choice(["unit", "positive", "real"] * 2 + ["positive", "count"])
        self.prior, self.likelihood = composed_prior(rng, kind), likelihood(rng, kind)
        self.model = f"t ~ {self.prior.text}; {self.likelihood.text}"
        self.given = self.likelihood.given
        self.target = rng.choice(["t", rng.choice(list(TARGETS[kind]))])
        g = TARGETS[kind].get(self.target, lambda t: t)
        self.truth = Posterior(self.prior, self.likelihood, g)
