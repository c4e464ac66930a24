"""Two and three continuous unknowns, with a switch now and then, integrated on a lattice.

The lattice is shifted at random three times, and the spread of the three answers is the error:
about 1e-10 for a smooth integrand and 1e-4 across an event.
"""

import random
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from several.formulas import on_arrays

# The number of points and the generator of a rank-1 lattice, by dimension.
LATTICES = {2: (28657, (1, 17711)), 3: (65536, (1, 19463, 17213))}
SHIFTS = 3
REACH = 3.0  # of the double-exponential coordinate


def _gamma(x, a, rate):
    return special.xlogy(a - 1, x) - rate * x + a * np.log(rate) - special.gammaln(a)


def _normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def _beta(x, a, b):
    return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)


def _binomial(k, n, p):
    return np.log(special.comb(n, k)) + special.xlogy(k, p) + special.xlog1py(n - k, -p)


# name: (how it is written, its log density or mass, its support)
FAMILIES = {
    "Beta": ("Beta({}, {})", _beta, ("0", "1")),
    "Uniform": (
        "Uniform({}, {})",
        lambda x, a, b: np.where((a <= x) & (x <= b), -np.log(b - a), -np.inf),
        ("{0}", "{1}"),
    ),
    "Gamma": ("Gamma({}, rate={})", _gamma, ("0", "oo")),
    "Exponential": ("Exponential({})", lambda x, rate: _gamma(x, 1, rate), ("0", "oo")),
    "LogNormal": (
        "LogNormal({}, sigma={})",
        lambda x, mu, s: _normal(np.log(x), mu, s) - np.log(x),
        ("0", "oo"),
    ),
    "Normal": ("Normal({}, sd={})", _normal, ("-oo", "oo")),
    "Laplace": ("Laplace({}, {})", lambda x, m, b: -abs(x - m) / b - np.log(2 * b), ("-oo", "oo")),
    "Cauchy": ("Cauchy({}, {})", stats.cauchy.logpdf, ("-oo", "oo")),
    "Poisson": ("Poisson({})", lambda k, r: special.xlogy(k, r) - r - special.gammaln(k + 1), None),
    "Binomial": ("Binomial({}, {})", _binomial, None),
    "Bernoulli": ("Bernoulli({})", lambda k, p: _binomial(k, 1, p), None),
}


class Law(NamedTuple):
    family: str
    args: tuple  # formulas

    def __str__(self):
        return FAMILIES[self.family][0].format(*self.args)

    def log(self, x, values):
        with np.errstate(all="ignore"):
            found = FAMILIES[self.family][1](x, *(on_arrays(arg, values) for arg in self.args))
        return np.where(np.isnan(found), -np.inf, found)

    def ends(self, values):
        return [on_arrays(end.format(*self.args), values) for end in FAMILIES[self.family][2]]


class Estimate(NamedTuple):
    value: float
    error: float

    def agrees(self, got):
        return abs(float(got) - self.value) <= self.error


@dataclass
class Continuous:
    """`priors` are by name, parents first. `data` maps a name to its law and its value or list."""

    priors: dict
    derived: dict  # name: formula
    data: dict
    events: list  # what is given besides the data
    kinds: dict  # of each continuous unknown: "unit", "positive" or "real"

    @property
    def unknowns(self):
        """The continuous ones. The switch, if there is one, is `h`."""
        return list(self.kinds)

    @property
    def text(self):
        lines = [f"{name} ~ {law}" for name, law in self.priors.items()]
        lines += [f"{name} = {formula}" for name, formula in self.derived.items()]
        for name, (law, value) in self.data.items():
            plate = isinstance(value, list)
            lines.append(f"{name}[i] ~ {law} for i in 1..n" if plate else f"{name} ~ {law}")
        return "\n".join(lines)

    @property
    def given_text(self):
        return ", ".join([f"{name} = {v}" for name, (_, v) in self.data.items()] + self.events)

    def with_derived(self, point):
        return {**point, **{name: on_arrays(f, point) for name, f in self.derived.items()}}

    def log_likelihood(self, point):
        """At a mapping from each unknown to a number or an array."""
        point = self.with_derived(point)
        return sum(law.log(x, point) for law, v in self.data.values() for x in np.atleast_1d(v))

    def log_density(self, point):
        """Prior times likelihood, at points in the priors' supports; -oo where an event fails."""
        found = sum(law.log(point[name], point) for name, law in self.priors.items())
        found = found + self.log_likelihood(point)
        for event in self.events:
            found = np.where(on_arrays(event, self.with_derived(point)), found, -np.inf)
        return found

    @cached_property
    def cloud(self):
        """The points by name, and their weights. The first axis runs over the shifts."""
        count, generator = LATTICES[len(self.kinds)]
        shifts = np.random.default_rng(0).random((len(generator), SHIFTS, 1))
        unit = (np.outer(generator, np.arange(count))[:, None, :] / count + shifts) % 1
        point, logs = {}, np.zeros((SHIFTS, count))
        if "h" in self.priors:
            unit, logs = np.tile(unit, 2), np.tile(logs, 2)
            point["h"] = np.repeat([0, 1], count) + logs
        with np.errstate(all="ignore"):
            for name, u in zip(self.kinds, unit, strict=True):
                t = REACH * (2 * u - 1)
                low, high = self.priors[name].ends(point)
                if np.all(np.isinf(low)):
                    x, slope = 2 * np.sinh(1.6 * t), 3.2 * np.cosh(1.6 * t)
                elif np.all(np.isinf(high)):
                    x = np.exp(2.4 * t - 1.2 * np.exp(-t) + 1)
                    slope = x * (2.4 + 1.2 * np.exp(-t))
                else:
                    share = special.expit(3 * np.sinh(t))
                    x = low + (high - low) * share
                    slope = (high - low) * share * (1 - share) * 3 * np.cosh(t)
                point[name], logs = x, logs + np.log(2 * REACH * slope)
            weights = np.nan_to_num(np.exp(logs + self.log_density(point)) / count, posinf=0)
        return self.with_derived(point), weights

    @staticmethod
    def _estimate(found, scale):
        return Estimate(found.mean(), 30 * np.ptp(found) + 1e-7 * scale)

    def evidence(self):
        totals = self.cloud[1].sum(axis=1)
        return self._estimate(totals, totals.mean())

    def expect(self, formula):
        """The posterior mean of a formula, or the probability of an event."""
        point, weights = self.cloud
        values = np.where(weights > 0, on_arrays(formula, point), 0.0)
        means, sizes = (
            (weights * v).sum(axis=1) / weights.sum(axis=1) for v in (values, abs(values))
        )
        return self._estimate(means, max(sizes.mean(), 1e-2))

    def formula(self, rng):
        """A formula in the unknowns whose mean and variance exist."""
        a, b = rng.sample(self.unknowns, 2)
        options = [a, a, f"{a} + {b}", f"{a} - {b}", f"{a}*{b}", f"min({a}, {b})"]
        options += [f"abs({a} - {b})", f"{a}/(1 + {b}^2)", f"({a} if {a} > {b} else 0)"]
        if self.kinds[a] != "real":
            options += [f"log({a})", f"{b}*exp(-{a})"]
        if "real" not in (self.kinds[a], self.kinds[b]):
            options += [f"{a}/({a} + {b})", f"log({a}*{b})"]
        return rng.choice(options + list(self.derived))

    def event(self, rng):
        a, b = rng.sample(self.unknowns, 2)
        return rng.choice(
            [
                f"{a} < {b}",
                f"{a} < {b}",
                f"{a} > 1/2",
                f"{a} + {b} > 1",
                f"{a}*{b} < 1/3",
                f"max({a}, {b}) < 0.8",
                f"({a} < 1/3 or {b} > 2/3)",
            ]
        )


def _value(rng, kind, kinds):
    """A formula in some of these unknowns with values of this kind, or a number if none serves."""
    unit, positive = ([x for x in kinds if kinds[x] in own] for own in ("unit", "unit positive"))
    pool = {"unit": unit, "positive": positive, "real": list(kinds)}[kind]
    if not pool:
        if kinds and kind != "real":
            total = " + ".join(rng.sample(list(kinds), min(2, len(kinds))))
            return f"expit({total})" if kind == "unit" else f"exp(({total})/4)"
        return {"unit": "1/2", "positive": rng.choice("12"), "real": rng.choice("01")}[kind]
    if len(pool) == 1 or rng.random() < 0.3:
        return rng.choice(pool)
    a, b = rng.sample(pool, 2)
    options = {
        "unit": [f"{a}*{b}", f"({a} + {b})/2", f"1 - {a}*{b}"],
        "positive": [f"{a}*{b}", f"{a} + {b}", f"{a} + 2*{b}"],
        "real": [f"{a} + {b}", f"{a} - {b}", f"{a}*{b}", f"{a} + 2*{b}"],
    }
    return rng.choice(options[kind])


def _prior(rng, kinds):
    """A law with light tails, and the kind of its values."""
    small = lambda: str(rng.randint(1, 4))  # noqa: E731
    options = [
        (Law("Beta", (small(), small())), "unit"),
        (Law("Uniform", ("0", "1")), "unit"),
        (Law("Uniform", ("0", rng.choice("234"))), "positive"),
        (Law("Gamma", (rng.choice("234"), rng.choice("12"))), "positive"),
        (Law("Exponential", (rng.choice("12"),)), "positive"),
        (Law("LogNormal", ("0", "1/2")), "positive"),
        (Law("Normal", (rng.choice("01"), rng.choice("12"))), "real"),
        (Law("Normal", ("0", "1")), "real"),
        (Law("Laplace", ("0", "1")), "real"),
    ]
    for parent, kind in kinds.items():
        options.append((Law("Normal", (parent, "1")), "real"))
        if kind != "real":
            options.append((Law("Uniform", ("0", parent)), kind))
            options.append((Law("Gamma", ("2", f"{parent} + 1")), "positive"))
    return rng.choice(options)


def _observation(rng, kinds, switch):
    def value(kind):
        own = _value(rng, kind, kinds)
        if switch and kind == "real" and rng.random() < 0.5:
            return f"h*({own})"
        return f"({own} if h == 1 else {_value(rng, kind, kinds)})" if switch else own

    reading = lambda: rng.choice([-1, 0, 0.5, 1, 1.5, 2])  # noqa: E731
    size = lambda: rng.choice([0.5, 1, 1.5, 2])  # noqa: E731
    options = [
        (Law("Binomial", ("4", value("unit"))), lambda: rng.randint(0, 4)),
        (Law("Bernoulli", (value("unit"),)), lambda: rng.randint(0, 1)),
        (Law("Poisson", (value("positive"),)), lambda: rng.randint(0, 3)),
        (Law("Exponential", (value("positive"),)), size),
        (Law("Gamma", ("2", value("positive"))), size),
        (Law("Normal", (value("real"), "1")), reading),
        (Law("Normal", (value("real"), "1")), reading),
        (Law("Normal", (value("real"), f"{value('positive')} + 1/2")), reading),
        (Law("Laplace", (value("real"), "1")), reading),
        (Law("Cauchy", (value("real"), "1")), reading),
        (Law("Uniform", ("0", f"{value('positive')} + 2")), size),
    ]
    return rng.choice(options)


def draw(seed):
    rng = random.Random(f"continuous {seed}")
    priors, kinds, derived, data = {}, {}, {}, {}
    if switch := rng.random() < 0.15:
        priors["h"] = Law("Bernoulli", (rng.choice(["1/2", "1/5"]),))
    for name in "abc"[: rng.choice([2, 2, 2, 3])]:
        priors[name], kind = _prior(rng, kinds)
        kinds[name] = kind
    known = dict(kinds)
    if rng.random() < 0.25:
        kind = rng.choice(["unit", "positive", "real"])
        derived["w"], known = _value(rng, kind, kinds), {"w": kind}
    law, datum = _observation(rng, known, switch)
    data["y"] = (
        law,
        [datum() for _ in range(rng.randint(2, 3))] if rng.random() < 0.3 else datum(),
    )
    if rng.random() < 0.35:
        law, datum = _observation(rng, kinds, False)
        data["k"] = (law, datum())
    case = Continuous(priors, derived, data, [], kinds)
    if rng.random() < 0.3 and case.expect(event := case.event(rng)).value > 0.05:
        return Continuous(priors, derived, data, [event], kinds)
    return case
