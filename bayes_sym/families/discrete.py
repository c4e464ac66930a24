"""The families on the integers."""

from sympy import Max, Min, S, exp, factorial, oo
from sympy import beta as B

from bayes_sym.algebra.constraints import at_least
from bayes_sym.families.record import (
    CHANCE,
    COUNT,
    INTEGER,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    Family,
    finite_if,
)
from bayes_sym.numeric.build import binomial
from bayes_sym.numeric.special import BetaCDF, GammaCDF, GammaSF
from bayes_sym.numeric.substitution import compare, conditional, extreme

DISCRETE = (
    Family(
        "Bernoulli",
        {"p": PROBABILITY},
        lambda p: (0, 1),
        lambda x, p: p**x * (1 - p) ** (1 - x),
        discrete=True,
        aliases=("Bern",),
        mean=lambda p: p,
        variance=lambda p: p * (1 - p),
        total=lambda n, p: ("Binomial", n, p),
        scipy=lambda p: ("bernoulli", {"p": p}),
    ),
    Family(
        "DiscreteUniform",
        {"low": INTEGER, "high": INTEGER},
        lambda a, b: (a, b),
        lambda x, a, b: 1 / (b - a + 1),
        discrete=True,
        ordered=lambda a, b: [at_least(b, a)],
        mean=lambda a, b: (a + b) / 2,
        variance=lambda a, b: (b - a) * (b - a + 2) / 12,
        cdf=lambda x, a, b: (x - a + 1) / (b - a + 1),
        sf=lambda x, a, b: (b - x) / (b - a + 1),
        scipy=lambda a, b: ("randint", {"low": a, "high": b + 1}),
    ),
    Family(
        "Binomial",
        {"n": COUNT, "p": PROBABILITY},
        lambda n, p: (0, n),
        lambda x, n, p: binomial(n, x) * p**x * (1 - p) ** (n - x),
        discrete=True,
        aliases=("Bin", "Binom"),
        mean=lambda n, p: n * p,
        variance=lambda n, p: n * p * (1 - p),
        cdf=lambda x, n, p: BetaCDF(1 - p, n - x, x + 1),
        sf=lambda x, n, p: BetaCDF(p, x + 1, n - x),
        total=lambda m, n, p: ("Binomial", m * n, p),
        scipy=lambda n, p: ("binom", {"n": n, "p": p}),
    ),
    Family(
        "Poisson",
        {"rate": NONNEGATIVE},
        lambda r: (0, oo),
        lambda x, r: r**x * exp(-r) / factorial(x),
        discrete=True,
        aliases=("Pois", "Poi"),
        mean=lambda r: r,
        variance=lambda r: r,
        cdf=lambda x, r: GammaSF(r, x + 1),
        sf=lambda x, r: GammaCDF(r, x + 1),
        total=lambda n, r: ("Poisson", n * r),
        scipy=lambda r: ("poisson", {"mu": r}),
    ),
    Family(
        "Geometric",
        {"p": CHANCE},
        lambda p: (1, oo),
        lambda x, p: p * (1 - p) ** (x - 1),
        discrete=True,
        aliases=("Geom",),
        mean=lambda p: 1 / p,
        variance=lambda p: (1 - p) / p**2,
        cdf=lambda x, p: 1 - (1 - p) ** x,
        sf=lambda x, p: (1 - p) ** x,
        scipy=lambda p: ("geom", {"p": p}),
    ),
    Family(
        "NegativeBinomial",
        {"r": POSITIVE, "p": CHANCE},
        lambda r, p: (0, oo),
        lambda x, r, p: binomial(x + r - 1, x) * p**r * (1 - p) ** x,
        discrete=True,
        aliases=("NegBin", "NegBinomial"),
        mean=lambda r, p: r * (1 - p) / p,
        variance=lambda r, p: r * (1 - p) / p**2,
        cdf=lambda x, r, p: BetaCDF(p, r, x + 1),
        sf=lambda x, r, p: BetaCDF(1 - p, x + 1, r),
        total=lambda n, r, p: ("NegativeBinomial", n * r, p),
        scipy=lambda r, p: ("nbinom", {"n": r, "p": p}),
    ),
    Family(
        "BetaBinomial",
        {"n": COUNT, "a": POSITIVE, "b": POSITIVE},
        lambda n, a, b: (0, n),
        lambda x, n, a, b: binomial(n, x) * B(x + a, n - x + b) / B(a, b),
        discrete=True,
        mean=lambda n, a, b: n * a / (a + b),
        variance=lambda n, a, b: n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1)),
        scipy=lambda n, a, b: ("betabinom", {"n": n, "a": a, "b": b}),
    ),
    Family(
        "BetaNegativeBinomial",
        {"r": POSITIVE, "a": POSITIVE, "b": POSITIVE},
        lambda r, a, b: (0, oo),
        lambda x, r, a, b: binomial(x + r - 1, x) * B(a + r, b + x) / B(a, b),
        discrete=True,
        mean=lambda r, a, b: finite_if(r * b / (a - 1), a, 1),
        variance=lambda r, a, b: finite_if(
            r * b * (r + a - 1) * (b + a - 1) / ((a - 2) * (a - 1) ** 2), a, 2
        ),
        scipy=lambda r, a, b: ("betanbinom", {"n": r, "a": a, "b": b}),
    ),
    Family(
        "Hypergeometric",
        {"total": COUNT, "marked": COUNT, "draws": COUNT},
        lambda t, m, d: (extreme(Max, d + m - t, S.Zero), extreme(Min, m, d)),
        lambda x, t, m, d: binomial(m, x) * binomial(t - m, d - x) / binomial(t, d),
        discrete=True,
        ordered=lambda t, m, d: [at_least(t, m), at_least(t, d)],
        mean=lambda t, m, d: d * m / t,
        variance=lambda t, m, d: conditional(
            [
                (d * m * (t - m) * (t - d) / (t**2 * (t - 1)), compare(">", t, S.One)),
                (S.Zero, S.true),
            ]
        ),
        scipy=lambda t, m, d: ("hypergeom", {"M": t, "n": m, "N": d}),
    ),
)
