"""Small models whose weights, offsets and chances are constants, some at the edge of their range.

They need no oracle: a formula in the constants must agree with the question asked in numbers.
"""

import random
import re
from dataclasses import dataclass

import sympy as sp

# Each constant's values. Zero, negative and boundary values are where formulas fail.
VALUES = {
    "c": ["2", "-3/2", "1/2", "0", "1"],
    "d": ["3", "-1", "0"],
    "q": ["0", "1", "1/3", "4/5"],
    "r": ["0", "5/2", "1/3"],
    "s": ["1/2", "1", "7/2"],
    "m": ["1", "4", "7"],
}
LAWS = [
    "Normal(1, sd=1)",
    "Normal(d, sd=s)",
    "Gamma(3, rate=1)",
    "Gamma(s, rate=2)",
    "Exponential(s)",
    "Uniform(0, s)",
    "Beta(2, 3)",
    "Poisson(r)",
    "Poisson(3/2)",
    "Binomial(m, 3/10)",
    "Binomial(3, q)",
    "Bernoulli(q)",
    "DiscreteUniform(1, 3)",
    "Geometric(2/5)",
    "Mixture([q, 1 - q], [PointMass(0), Normal(1, sd=1)])",
]
READINGS = [
    "x = a + c*w",
    "x = c*a + w",
    "x = c*a + d*w",
    "x = a + sqrt(r)*w",
    "x = a + w + d",
    "x = a/s + w",
    "x ~ Normal(c*a, sd=1)",
    "x ~ Normal(a + d, sd=s)",
    "x ~ Bernoulli(q if a > 1/2 else 1/5)",
    "x ~ Poisson(r*a^2)",
]
TARGETS = [
    "a",
    "a",
    "a",
    "c*a",
    "a/c",
    "a + d",
    "d - a",
    "(a - d)/s",
    "a/m",
    "max(a, d)",
    "c*a + d",
]


@dataclass
class Weighted:
    text: str
    target: str
    given_text: str
    values: dict

    @property
    def with_values(self):
        return [part for part in (self.given_text, self.values) if part]


def draw(seed):
    rng = random.Random(f"constants {seed}")
    lines, given, target = [f"a ~ {rng.choice(LAWS)}"], "", rng.choice(TARGETS)
    if rng.random() < 0.65:
        reading = rng.choice(READINGS)
        noise = rng.choice(["Normal(0, sd=1)"] * 3 + ["Exponential(1)", "Bernoulli(1/3)"])
        lines += [f"w ~ {noise}"] * ("w" in reading) + [reading]
        given, target = f"x = {rng.choice([0, 1, 1])}", rng.choice(["a", "a", target])
    lines.append(f"t = {target}")
    names = sorted(set(re.findall(r"\b[cdqrsm]\b", " ".join(lines))))
    values = {name: sp.Rational(rng.choice(VALUES[name])) for name in names}
    if "/c" in target and values["c"] == 0:
        values["c"] = sp.S(2)
    return Weighted("\n".join(lines), "t", given, values)
