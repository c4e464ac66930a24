"""The LaTeX reader reads back what the printer writes, and refuses what it would have to guess."""

import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.numeric import special

a, b, x, n = sp.symbols("a b x n")
mu0, sigma2, y_new, odds = sp.symbols("mu0 sigma2 y_new odds")
NAMES = bs.Model("assume a > 0, b > 0, 0 < x < 1, n > 1, mu0 > 0, sigma2 > 0, y_new > 0, odds > 0")
COIN = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta); y[i] ~ Bernoulli(theta) for i in 1..m")

FORMULAS = [
    (
        x**a * (1 - x) ** (n - a) * sp.binomial(n, a) / sp.beta(a, b),
        "x^a*(1 - x)^(n - a)*binomial(n, a)/B(a, b)",
    ),
    (
        sp.exp(-((x - mu0) ** 2) / (2 * sigma2)) / sp.sqrt(2 * sp.pi * sigma2),
        "exp(-(x - mu0)^2/(2*sigma2))/sqrt(2*pi*sigma2)",
    ),
    (
        odds * y_new ** sp.Rational(3, 2) * sp.log(a) * sp.log(b) ** 2,
        "odds*y_new^(3/2)*log(a)*log(b)^2",
    ),
    (sp.factorial(n) * sp.gamma(a) * 2**x * sp.exp(-x / a) / 3, "n!*Gamma(a)*2^x*exp(-x/a)/3"),
    (
        sp.Abs(a - b) * sp.floor(n / 2) + sp.Max(a, b) - sp.Min(a, 1),
        "abs(a - b)*floor(n/2) + max(a, b) - min(a, 1)",
    ),
    (special.Phi(x) * special.PhiInverse(x), "Phi(x)*PhiInverse(x)"),
    (
        special.BetaCDF(x, a, b) + 2 * special.BetaQuantile(x, a, b),
        "BetaCDF(x, a, b) + 2*BetaQuantile(x, a, b)",
    ),
    (
        special.StudentCDF(a, n - 1) / special.StudentQuantile(x, n),
        "StudentCDF(a, n - 1)/StudentQuantile(x, n)",
    ),
    (
        special.GammaCDF(x, a) - special.GammaSF(b, a) * special.GammaQuantile(x, a + 1),
        "GammaCDF(x, a) - GammaSF(b, a)*GammaQuantile(x, a + 1)",
    ),
    (
        sp.polygamma(0, a) + sp.polygamma(1, a) * sp.polygamma(2, b),
        "digamma(a) + trigamma(a)*polygamma(2, b)",
    ),
    (
        sp.harmonic(n) * sp.harmonic(n, a + 1) + sp.zeta(n, a),
        "harmonic(n)*harmonic(n, a + 1) + zeta(n, a)",
    ),
    (
        sp.besseli(1, a) / sp.besselk(b, x) + special.Tricomi(a, b, x),
        "besseli(1, a)/besselk(b, x) + Tricomi(a, b, x)",
    ),
    (sp.hyper([a, 1], [b], x) + sp.expint(2, x), "hyper([a, 1], [b], x) + expint(2, x)"),
    (sp.sin(x) ** 2 * sp.atan(a) + sp.tanh(b), "sin(x)^2*atan(a) + tanh(b)"),
    (
        sp.Piecewise((a, (a > 1) & (b <= 2)), (sp.oo, (a < x) | (b > 3)), (b, True)),
        "a if a > 1 and b <= 2 else oo if a < x or b > 3 else b",
    ),
    (1 + sp.Piecewise((a, a > b), (0, True)), "1 + a*(a > b)"),
    (sp.Integral(x**a, (x, 0, b)) + sp.Sum(n, (n, 1, 4)), "b^(a + 1)/(a + 1) + 10"),
]


@pytest.mark.parametrize("expr, notation", FORMULAS, ids=[text for _, text in FORMULAS])
def test_a_printed_formula_is_read_back(expr, notation):
    assert NAMES.verify(f"({notation}) = ${bs.latex(expr)}$").status == "proved"
    assert NAMES.verify(f"({notation}) = {bs.text(expr)}").status == "proved"


@pytest.mark.parametrize("style", ["default", "mit", "stanford"])
@pytest.mark.parametrize(
    "text, subject",
    [
        ("mu ~ Normal(m, sd=tau); y[i] ~ LogNormal(mu, sigma=s) for i in 1..n", "mu | y"),
        ("v ~ InverseGamma(a, b); y[i] ~ Normal(m, var=v) for i in 1..n", "v | y"),
        ("r ~ Gamma(a, scale=c); y[i] ~ Poisson(r*t[i]) for i in 1..n", "r | y"),
        ("t ~ Pareto(m, a); y[i] ~ Uniform(0, t) for i in 1..n", "t | y"),
        ('h ~ Categorical({"u": 0.3, "v": 0.7}); x ~ Bernoulli({"u": p, "v": q}[h])', "h | x = 1"),
    ],
)
def test_a_printed_distribution_is_read_back(text, subject, style):
    model = bs.Model(text)
    printed = model.ask(subject).latex(style=style)
    assert model.verify(rf"{subject} $\sim {printed}$").status == "proved"


def test_a_printed_root_and_quantile_are_read_back():
    model = bs.Model("p ~ Mixture([1/2, 1/2], [Beta(6, 5), Beta(9, 4)])")
    for query in ("MAP[p]", "Median[p]"):
        assert model.verify(f"{query} = ${bs.latex(model.ask(query))}$").status == "proved"


@pytest.mark.parametrize(
    "right, marked, words",
    [
        (r"k/2n", "n", "may mean"),
        (r"\log 2\pi", r"\pi", "not clear what"),
        (r"2\frac{1}{2}", r"\frac", "side by side"),
        (r"\prod_i y_i / n", "/", "not clear what"),
        (r"\mathbb{E}\theta", r"\mathbb", "put brackets"),
        (r"\oint k", r"\oint", "not understood"),
        (r"\int k\,dt", r"\int", "both limits"),
        (r"\int_0^1 t", r"\int", "no differential"),
        (r"\frac{k+1}{n", "{n", "never closed"),
        (r"k^2^3", "^3", "double superscript"),
        (r"n!!", "!!", "not read"),
        (r"y_{(2)}", "y", "order statistics"),
        (r"\sum_{i=2}^m y_i", r"\sum", "from 1 to m"),
        (r"\bar{z}", r"\bar", "zbar is not a name"),
        (r"\input{k}", r"\input", "not understood"),
    ],
)
def test_what_is_unclear_is_refused_at_its_place(right, marked, words):
    opening = r"$\mathbb{E}[\theta \mid k] = "
    with pytest.raises(bs.ModelError, match=words) as caught:
        COIN.verify(f"{opening}{right}$")
    assert caught.value.column == len(opening) + right.index(marked) + 1


def test_a_gamma_needs_its_convention_from_the_model_or_the_claim():
    with pytest.raises(bs.ModelError, match="rate= or scale="):
        bs.Model("x ~ Exponential(b)").verify(r"$x \sim \mathrm{Gamma}(1, b)$")
    verdict = bs.Model("x ~ Gamma(a, scale=b)").verify(r"$x \sim \mathrm{Gamma}(a, b)$")
    assert verdict.read_as == "x ~ Gamma(a, scale=b)" and verdict
