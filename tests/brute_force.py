"""Random one-unknown models, each with its posterior by brute force in SciPy.

Nothing here uses bayes_sym's own densities: every part is written once as text and once as a
function.
"""

import random
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import integrate, special, stats

INF = np.inf


@dataclass
class Prior:
    text: str
    pdf: object
    low: float
    high: float
    kinks: tuple = ()
    atoms: tuple = ()  # (value, mass)


def _named(text, frozen, kinks=()):
    return Prior(text, frozen.pdf, *frozen.support(), kinks)


def simple_prior(rng, kind):
    a, b = rng.choice([0.5, 1, 1.5, 2, 3, 4.25, 7]), rng.choice([0.5, 1, 2, 2.5, 3, 6])
    m = rng.choice([-2, 0, 0.5, 1, 3])
    options = {
        "unit": [
            _named(f"Beta({a}, {b})", stats.beta(a, b)),
            _named("Uniform(0, 1)", stats.uniform()),
            _named("Uniform(0.2, 0.7)", stats.uniform(0.2, 0.5)),
            _named("Triangular(0, 0.3, 1)", stats.triang(0.3), (0.3,)),
            Prior("Density(1 + t^2, 0, 1)", lambda t: 0.75 * (1 + t * t), 0, 1),
            Prior("Density(sin(pi*t), 0, 1)", lambda t: np.pi / 2 * np.sin(np.pi * t), 0, 1),
        ],
        "positive": [
            _named(f"Gamma({a}, rate={b})", stats.gamma(a, scale=1 / b)),
            _named(f"Exponential({b})", stats.expon(scale=1 / b)),
            _named(f"InverseGamma({a + 5}, {b + 4})", stats.invgamma(a + 5, scale=b + 4)),
            _named(f"LogNormal({m / 4}, sigma=0.5)", stats.lognorm(0.5, scale=np.exp(m / 4))),
            _named(f"HalfNormal(sd={b})", stats.halfnorm(scale=b)),
            _named(f"Weibull({a + 1}, {b})", stats.weibull_min(a + 1, scale=b)),
            _named(f"Rayleigh({b})", stats.rayleigh(scale=b)),
            _named(f"Pareto({b}, {a + 6})", stats.pareto(a + 6, scale=b)),
            _named(f"Lomax({a + 6}, {b + 3})", stats.lomax(a + 6, scale=b + 3)),
            _named(f"ChiSquared({a + 1})", stats.chi2(a + 1)),
            _named(f"Uniform(0.5, {b + 2})", stats.uniform(0.5, b + 1.5)),
        ],
        "real": [
            _named(f"Normal({m}, sd={b})", stats.norm(m, b)),
            _named(f"Laplace({m}, {b})", stats.laplace(m, b), (m,)),
            _named(f"StudentT({a + 7}, {m}, scale={b})", stats.t(a + 7, m, b)),
            _named(f"Logistic({m}, {b})", stats.logistic(m, b)),
            _named(f"Uniform({m - 3}, {m + b})", stats.uniform(m - 3, b + 3)),
        ],
    }
    return rng.choice(options[kind])


def _area(f, low, high, kinks=()):
    marks = [-30, -8, -3, -1, 0, 0.01, 0.1, 0.5, 0.9, 1, 3, 8, 30, 300]
    cuts = sorted({low, high, *(k for k in (*kinks, *marks) if low < k < high)})
    options = {"epsabs": 0, "epsrel": 1e-11, "limit": 200, "full_output": 1}
    return sum(integrate.quad(f, a, b, **options)[0] for a, b in pairwise(cuts))


def composed_prior(rng, kind):
    first, second = simple_prior(rng, kind), simple_prior(rng, kind)
    shape = rng.choice(["plain", "plain", "truncated", "mixture", "spike"])
    if shape == "truncated":
        windows = {
            "unit": [(0.25, 0.6), (0.5, 1), (0, 0.4)],
            "real": [(0, INF), (-1, 2), (-INF, 1)],
        }
        low, high = rng.choice(windows.get(kind, [(1, INF), (0.75, 7), (0, 6.5)]))
        text = f"Truncated({first.text}, {low}, {high})".replace("inf", "oo")
        low, high = max(low, first.low), min(high, first.high)
        if low < high:
            mass = _area(first.pdf, low, high, first.kinks)
            return Prior(text, lambda t: first.pdf(t) / mass, low, high, first.kinks)

    def inside(prior, t):
        return prior.pdf(t) if prior.low <= t <= prior.high else 0

    if shape == "mixture":
        kinks = (*first.kinks, *second.kinks, first.low, first.high, second.low, second.high)
        return Prior(
            f"Mixture([0.3, 0.7], [{first.text}, {second.text}])",
            lambda t: 0.3 * inside(first, t) + 0.7 * inside(second, t),
            min(first.low, second.low),
            max(first.high, second.high),
            kinks,
        )
    if shape == "spike":
        text = f"Mixture([0.4, 0.6], [PointMass(0.5), {first.text}])"
        atoms = ((0.5, 0.4),)
        return Prior(text, lambda t: 0.6 * first.pdf(t), first.low, first.high, first.kinks, atoms)
    return first


def likelihood(rng, kind):
    """The declaration, the given, the likelihood as a function, and its kinks."""
    counts, readings = [0, 1, 2, 3, 5], [0.3, 0.8, 1.25, 2, 3.5]
    options = {
        "unit": [
            ("Binomial(6, t)", lambda t: stats.binom(6, t), counts),
            ("Bernoulli(0.1 + 0.8*t)", lambda t: stats.bernoulli(0.1 + 0.8 * t), [0, 1]),
            ("Bernoulli(t^2)", lambda t: stats.bernoulli(t**2), [0, 1]),
            ("Geometric(t)", stats.geom, [1, 2, 4]),
            ("NegativeBinomial(2, t)", lambda t: stats.nbinom(2, t), counts),
            ("Poisson(4*t)", lambda t: stats.poisson(4 * t), counts),
            ("Normal(t, sd=0.5)", lambda t: stats.norm(t, 0.5), readings[:3]),
        ],
        "positive": [
            ("Poisson(t)", stats.poisson, counts),
            ("Poisson(t + 1.5)", lambda t: stats.poisson(t + 1.5), counts),
            ("Exponential(t)", lambda t: stats.expon(scale=1 / t), readings),
            ("Exponential(scale=t)", lambda t: stats.expon(scale=t), readings),
            ("Gamma(2.5, rate=t)", lambda t: stats.gamma(2.5, scale=1 / t), readings),
            ("Gamma(t, rate=2)", lambda t: stats.gamma(t, scale=0.5), readings),
            ("Normal(1, var=t)", lambda t: stats.norm(1, np.sqrt(t)), readings),
            ("Normal(1, sd=t)", lambda t: stats.norm(1, t), readings),
            ("Normal(t, sd=2)", lambda t: stats.norm(t, 2), readings),
            ("Uniform(0, t)", lambda t: stats.uniform(0, t), readings[:3]),
            ("Pareto(0.25, t)", lambda t: stats.pareto(t, scale=0.25), readings),
            ("Laplace(1, t)", lambda t: stats.laplace(1, t), readings),
        ],
        "real": [
            ("Normal(t, sd=1.5)", lambda t: stats.norm(t, 1.5), readings),
            ("Normal(1 - 2*t, sd=1)", lambda t: stats.norm(1 - 2 * t, 1), readings),
            ("Normal(t^2, sd=1)", lambda t: stats.norm(t**2, 1), readings),
            ("Laplace(t, 1)", lambda t: stats.laplace(t, 1), readings),
            ("Cauchy(t, 1)", lambda t: stats.cauchy(t, 1), readings),
            ("Uniform(t - 2, t + 2)", lambda t: stats.uniform(t - 2, 4), readings[:4]),
            (
                "Binomial(6, expit(t))",
                lambda t: stats.binom(6, special.expit(max(t, -600))),
                counts,
            ),
            ("Poisson(exp(t))", lambda t: stats.poisson(np.exp(min(t, 500))), counts),
            ("Bernoulli(Phi(t))", lambda t: stats.bernoulli(special.ndtr(max(t, -35))), [0, 1]),
        ],
    }
    text, frozen, values = rng.choice(options[kind])
    data = [rng.choice(values) for _ in range(rng.choice([1, 2, 3]))]
    kinks = [y + shift for y in data for shift in (-2, 0, 2)]
    how = rng.choice(["one", "plate", "plate", "above", "below"])
    y = data[0]
    if how in ("above", "below") and y < max(values):
        side = "sf" if how == "above" else "cdf"
        given = f"y > {y}" if how == "above" else f"y <= {y}"
        return f"y ~ {text}", given, lambda t: getattr(frozen(t), side)(y), kinks

    def at(t, points):
        one = frozen(t)
        return np.prod(one.pmf(points) if hasattr(one.dist, "pmf") else one.pdf(points))

    if how == "plate":
        return f"y[i] ~ {text} for i in 1..n", f"y = {data}", lambda t: at(t, data), kinks
    return f"y ~ {text}", f"y = {y}", lambda t: at(t, y), kinks


# text, function, and the solutions t of function(t) = c
TARGETS = {
    "unit": [
        ("(t - 0.4)^2", lambda t: (t - 0.4) ** 2, lambda c: [0.4 - c**0.5, 0.4 + c**0.5]),
        ("1 - t^3", lambda t: 1 - t**3, lambda c: [(1 - c) ** (1 / 3)]),
        ("log(t)", np.log, lambda c: [np.exp(c)]),
    ],
    "positive": [
        ("sqrt(t)", np.sqrt, lambda c: [c * c]),
        ("exp(-t)", lambda t: np.exp(-t), lambda c: [-np.log(c)]),
        ("t/(1 + t)", lambda t: t / (1 + t), lambda c: [c / (1 - c)]),
        ("log(t)", np.log, lambda c: [np.exp(c)]),
    ],
    "real": [
        ("t^2", lambda t: t * t, lambda c: [-(c**0.5), c**0.5]),
        ("abs(t - 1)", lambda t: abs(t - 1), lambda c: [1 - c, 1 + c]),
        ("3 - 2*t", lambda t: 3 - 2 * t, lambda c: [(3 - c) / 2]),
        ("expit(t)", special.expit, lambda c: [special.logit(c)]),
    ],
}


class Case:
    """One random model, numbered by its seed."""

    def __init__(self, seed):
        rng = random.Random(seed)
        kind = rng.choice(["unit", "positive", "positive", "real"])
        self.prior = composed_prior(rng, kind)
        declaration, self.given, self.likelihood, kinks = likelihood(rng, kind)
        self.model = f"t ~ {self.prior.text}; {declaration}"
        identity = ("t", lambda t: t, lambda c: [c])
        self.target, self.g, self.solutions = rng.choice([identity] * 5 + TARGETS[kind])
        self.kinks = (*kinks, *self.prior.kinks, 0.4)
        self._known = {}
        self.evidence = self.integral(lambda t: 1)

    def weight(self, t):
        if t not in self._known:
            with np.errstate(all="ignore"):
                self._known[t] = np.nan_to_num(self.prior.pdf(t) * self.likelihood(t))
        return self._known[t]

    def integral(self, h, kinks=()):
        prior = self.prior
        atoms = sum(mass * self.likelihood(t) * h(t) for t, mass in prior.atoms)
        weighed = lambda t: self.weight(t) and self.weight(t) * h(t)  # noqa: E731
        return atoms + _area(weighed, prior.low, prior.high, (*self.kinks, *kinks))

    def moment(self, k, about=0):
        return self.integral(lambda t: (self.g(t) - about) ** k) / self.evidence

    def cdf(self, c):
        return self.integral(lambda t: self.g(t) <= c, self.solutions(c)) / self.evidence

    def pdf(self, c):
        """By the change of variable, with a numerical derivative."""
        inside = [t for t in self.solutions(c) if self.prior.low < t < self.prior.high]
        slopes = [
            abs(self.g(t * (1 + 1e-6)) - self.g(t * (1 - 1e-6))) / abs(2e-6 * t) for t in inside
        ]
        return sum(self.weight(t) / s for t, s in zip(inside, slopes, strict=True)) / self.evidence
