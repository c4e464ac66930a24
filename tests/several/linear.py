"""Linear normal models, in several spellings and at every size, by plain linear algebra."""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

# (rows, columns): both sides of each size at which the engine changes its method.
SMALL = [(4, 1), (5, 2), (6, 3), (28, 2), (29, 2), (31, 2), (59, 1), (61, 1), (9, 5), (9, 6)]
LARGE = [(40, 25), (40, 26), (2500, 4), (2501, 4), (10_001, 1)]
SHAPE, SCALE = 3, 2  # of the inverse gamma prior of an unknown variance

DATA = {
    "matrix": "y ~ MultivariateNormal(X @ beta, v*Identity(n))",
    "precision": "y ~ MultivariateNormal(X @ beta, precision=Identity(n)/v)",
    "plate": "y[i] ~ Normal(X[i] @ beta, var=v) for i in 1..n",
    "named": "eta = X @ beta\ny ~ MultivariateNormal(eta, v*Identity(n))",
    "named, by element": "eta = X @ beta\ny[i] ~ Normal(eta[i], var=v) for i in 1..n",
    "named plate": "eta[i] = X[i] @ beta for i in 1..n\ny[i] ~ Normal(eta[i], var=v) for i in 1..n",
    "named twice": "Z = 2*X\neta = Z @ beta\ny[k] ~ Normal(eta[k]/2, var=v) for k in 1..n",
    "weights": "y[i] ~ Normal(X[i] @ beta + c[i], var=v/w[i]) for i in 1..n",
}
PRIORS = {
    "vector": "beta ~ MultivariateNormal(1, 3*v*Identity(p))",
    "plate": "beta[j] ~ Normal(1, var=3*v) for j in 1..p",
    "g": "beta ~ MultivariateNormal(1, 3*v*inv(X.T @ X))",
    "flat": "beta ~ Flat()",
    "flat plate": "beta[j] ~ Flat() for j in 1..p",
}
NOISES = {
    "constant": "",
    "observed": "v ~ Exponential(1)",
    "unknown": f"v ~ InverseGamma({SHAPE}, {SCALE})",
}


@dataclass
class Linear:
    """Given v, beta is normal with mean `mean` and covariance v * `spread`."""

    text: str
    values: dict
    prior: str
    noise: str

    @property
    def given_text(self):
        return f"X of the shape {self.values['X'].shape}"

    @property
    def is_proper(self):
        return "flat" not in self.prior

    @cached_property
    def whitened(self):
        """The design and the data, with the offsets and weights taken out."""
        root = np.sqrt(self.values.get("w", np.ones(len(self.values["y"]))))
        return self.values["X"] * root[:, None], (self.values["y"] - self.values.get("c", 0)) * root

    @cached_property
    def prior_precision(self):
        X = self.values["X"]
        return (X.T @ X if self.prior == "g" else np.eye(X.shape[1])) * self.is_proper / 3

    @cached_property
    def spread(self):
        X, _ = self.whitened
        return np.linalg.inv(X.T @ X + self.prior_precision)

    @cached_property
    def mean(self):
        X, y = self.whitened
        return self.spread @ (X.T @ y + self.prior_precision.sum(1))

    @cached_property
    def squares(self):
        (X, y), gap = self.whitened, self.mean - 1
        return np.sum((y - X @ self.mean) ** 2) + gap @ self.prior_precision @ gap

    @cached_property
    def variance(self):
        """The posterior of an unknown v."""
        n, p = self.values["X"].shape
        count = n if self.is_proper else n - p
        return stats.invgamma(SHAPE + count / 2, scale=SCALE + self.squares / 2)

    @property
    def mean_noise(self):
        return self.variance.mean() if self.noise == "unknown" else self.values["v"]

    def line(self, weights, extra=0):
        """The posterior of weights @ beta, plus noise of variance extra * v."""
        centre, unit = weights @ self.mean, weights @ self.spread @ weights + extra
        if self.noise != "unknown":
            return stats.norm(centre, np.sqrt(unit * self.values["v"]))
        shape, scale = self.variance.args[0], self.variance.kwds["scale"]
        return stats.t(2 * shape, centre, np.sqrt(unit * scale / shape))

    def log_evidence(self):
        """Prior times likelihood over posterior, at any one point."""
        (X, y), v = self.whitened, self.values.get("v", 1)
        found = stats.norm.logpdf(y, X @ self.mean, np.sqrt(v)).sum()
        found += np.log(self.values.get("w", 1)).sum() / 2
        before = v * np.linalg.inv(self.prior_precision)
        found += stats.multivariate_normal.logpdf(self.mean, np.ones(len(before)), before)
        found -= stats.multivariate_normal.logpdf(self.mean, self.mean, v * self.spread)
        if self.noise == "unknown":
            found += stats.invgamma.logpdf(v, SHAPE, scale=SCALE) - self.variance.logpdf(v)
        return found + (stats.expon.logpdf(v) if self.noise == "observed" else 0)


def case(rows, columns, data, prior, noise, seed=0, decimals=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)).round(decimals)
    values = {"X": X, "y": (X.sum(1) + rng.normal(size=rows)).round(decimals)}
    values["x0"] = rng.integers(1, 4, columns) / 2
    if data == "weights":
        values |= {"c": rng.integers(3, size=rows) / 2, "w": rng.choice([1.0, 2.0, 4.0], rows)}
    if noise != "unknown":
        values["v"] = 1.5
    lines = [
        "X: Matrix(n, p); x0: Vector(p)",
        NOISES[noise],
        PRIORS[prior],
        DATA[data],
        "new ~ Normal(x0 @ beta, var=v)",
    ]
    return Linear("\n".join(filter(None, lines)), values, prior, noise)


def draw(seed):
    rng = random.Random(seed)
    size = rng.choice(LARGE if rng.random() < 0.15 else SMALL)
    return case(*size, *(rng.choice(list(kinds)) for kinds in (DATA, PRIORS, NOISES)), seed)
