"""Products of powers of independent variables, whose means exist just where each factor's does.

Some are given a reading whose likelihood lies between 1/4 and 3/4. That changes no tail, but ties
the variables together, so that nothing closes.
"""

import random
from dataclasses import dataclass
from fractions import Fraction
from math import inf

# The law, whether it has both signs, and the open range of p in which E|x|^p is finite.
LAWS = [
    ("Normal(1, sd=1)", True, -1, inf),
    ("Normal(0, sd=1)", True, -1, inf),
    ("Cauchy(0, 1)", True, -1, 1),
    ("StudentT(3)", True, -1, 3),
    ("Laplace(0, 1)", True, -1, inf),
    ("Uniform(-1, 2)", True, -1, inf),
    ("Uniform(0, 1)", False, -1, inf),
    ("Beta(2, 3)", False, -2, inf),
    ("Gamma(3, rate=1)", False, -3, inf),
    ("Gamma(1/2, rate=1)", False, Fraction(-1, 2), inf),
    ("InverseGamma(2, 1)", False, -inf, 2),
    ("Pareto(1, 3/2)", False, -inf, Fraction(3, 2)),
    ("LogNormal(0, sigma=1)", False, -inf, inf),
    ("HalfCauchy(1)", False, -1, 1),
]


@dataclass
class Product:
    text: str
    given_text: str
    target: str
    is_finite: bool  # the mean of its absolute value
    is_signed: bool


def draw(seed):
    rng = random.Random(f"tails {seed}")
    lines, factors, is_finite, is_signed = [], [], True, False
    for name in "ab":
        law, both, low, high = rng.choice(LAWS)
        p = rng.choice([-2, -1, 1, 1, 2, 3] + [Fraction(1, 2), Fraction(-1, 2)] * (not both))
        lines.append(f"{name} ~ {law}")
        factors.append(f"{name}^({p})")
        is_finite &= low < p < high
        is_signed |= both and p % 2 == 1
    link = rng.choice([None, "a - b", "a*b", "a + b"])
    lines += [f"k ~ Bernoulli(1/4 + 1/(2 + 2*({link})^2))"] * bool(link)
    return Product("\n".join(lines), "k = 1" * bool(link), "*".join(factors), is_finite, is_signed)
