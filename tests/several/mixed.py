"""Counts, atoms and continuous variables together, with supports that move and whole parts.

The oracle runs the model forward on Sobol points, each variable through its quantile function.
"""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

POINTS = 2**16
# Each law is a function of a uniform u and a parent p. A root's text holds no {p}.
LAWS = {
    "Poisson(1)": lambda u, p: stats.poisson.ppf(u, 1),
    "Geometric(1/2)": lambda u, p: stats.geom.ppf(u, 0.5),
    "Binomial(3, 1/3)": lambda u, p: stats.binom.ppf(u, 3, 1 / 3),
    "DiscreteUniform(-1, 2)": lambda u, p: np.floor(4 * u) - 1,
    "Exponential(1)": lambda u, p: -np.log1p(-u),
    "Normal(1/2, sd=1)": lambda u, p: 0.5 + stats.norm.ppf(u),
    "Uniform(0, 3)": lambda u, p: 3 * u,
    "Uniform(-1, 3/2)": lambda u, p: 2.5 * u - 1,
    "Mixture([1/2, 1/2], [PointMass(1), Uniform(0, 2)])": lambda u, p: np.where(u < 0.5, 4 * u, 1),
    "Poisson(abs({p}))": lambda u, p: stats.poisson.ppf(u, abs(p)),
    "Bernoulli(3/4 if {p} >= 1 else 1/5)": lambda u, p: 1.0 * (u < np.where(p >= 1, 0.75, 0.2)),
    "DiscreteUniform(0, floor(abs({p})) + 1)": lambda u, p: np.floor(u * (np.floor(abs(p)) + 2)),
    "Uniform({p} - 1, {p} + 1)": lambda u, p: p - 1 + 2 * u,
    "Uniform(0, abs({p}) + 1)": lambda u, p: (abs(p) + 1) * u,
    "Normal({p}, sd=1)": lambda u, p: p + stats.norm.ppf(u),
    "Exponential(1 + abs({p}))": lambda u, p: -np.log1p(-u) / (1 + abs(p)),
    "Mixture([1/4, 3/4], [PointMass({p}), Uniform(0, 2)])": lambda u, p: np.where(
        u < 0.75, u * 8 / 3, p
    ),
}
FORMULAS = [
    "{p}",
    "{p} + {q}",
    "{p} - 2*{q}",
    "{p}*{q}",
    "min({p}, {q})",
    "max({p}, {q})",
    "abs({p} - {q})",
    "floor({p}) + {q}",
    "ceil({p} - {q})",
    "max({p} - 1, 0)*{q}",
]
RELATIONS = ["<", "<=", ">", ">=", "==", "!="]
NAMES = {"min": np.minimum, "max": np.maximum, "abs": np.abs, "floor": np.floor, "ceil": np.ceil}


@dataclass
class Simulated:
    text: str
    draws: dict[str, Any]
    given_text: str = ""

    def formula(self, rng):
        p, q = rng.sample(sorted(self.draws), 2)
        return rng.choice(FORMULAS).format(p=p, q=q)

    def event(self, rng):
        other = rng.choice(["0", "1", "2", "1/2", rng.choice(sorted(self.draws))])
        return f"{self.formula(rng)} {rng.choice(RELATIONS)} {other}"

    def values(self, formula):
        """Rounded, so that (p + q) - q is p."""
        sides = formula.split(next((f" {r} " for r in RELATIONS if f" {r} " in formula), "|"))
        found = [np.round(eval(side, NAMES, self.draws), 11) for side in sides]
        relation = formula[len(sides[0]) : -len(sides[-1])]
        return (
            found[0] if len(sides) == 1 else eval(f"a{relation}b", {"a": found[0], "b": found[1]})
        )

    def expect(self, formula):
        """The mean, and the standard error that independent draws would have."""
        kept = self.values(self.given_text) if self.given_text else slice(None)
        values = 1.0 * self.values(formula)[kept]
        return values.mean(), values.std() / np.sqrt(len(values))


def draw(seed):
    rng = random.Random(f"mixed {seed}")
    names = "abc"[: rng.choice([2, 2, 3])]
    uniforms = stats.qmc.Sobol(len(names), seed=seed, bits=52).random(POINTS).T
    lines, draws = [], {}
    for name, u in zip(names, uniforms, strict=True):
        law = rng.choice([law for law in LAWS if draws or "{p}" not in law])
        parent = rng.choice(sorted(draws) or [None])
        lines.append(f"{name} ~ {law.format(p=parent)}")
        draws[name] = LAWS[law](u, draws.get(parent))
    case = Simulated("\n".join(lines), draws)
    given = case.event(rng)
    # An equation may be a density's condition too, so only one with a real chance is given.
    if rng.random() < 0.5 and case.values(given).mean() > 0.05 and " == " not in given:
        case.given_text = given
    return case
