"""Formulas against the way that books print them, and text against the notation's own reader."""

import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.given import parsed
from bayes_sym.numeric.nodes import Series

a, b, c, k, n, x, mu, sigma, tau, theta = sp.symbols("a b c k n x mu sigma tau theta")
X = sp.MatrixSymbol("X", n, k)
COIN = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
LATE = bs.Model("theta ~ Uniform(0, 1); x ~ Uniform(0, theta)")

BOOK = [
    (b + n - k, "b + n - k"),
    (1 - n / (n + c), r"1 - \frac{n}{c + n}"),
    (
        sp.exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sp.sqrt(2 * sp.pi) * sigma),
        r"\frac{1}{\sqrt{2 \pi}\,\sigma} \exp\left\{-\frac{(x - \mu)^2}{2 \sigma^2}\right\}",
    ),
    (
        theta**k * (1 - theta) ** (n - k) * sp.binomial(n, k),
        r"\binom{n}{k} \theta^k (1 - \theta)^{n - k}",
    ),
    (-1 / (theta * sp.log(x)), r"\frac{1}{\theta \log(1/x)}"),
    (sp.Symbol("sigma2") + sp.Symbol("s2"), r"s^2 + \sigma^2"),
    (sp.Symbol("s1") + sp.Symbol("s2"), "s_1 + s_2"),
    (sp.Symbol("sigma2") ** a, r"(\sigma^2)^a"),
    (sp.Symbol("theta_hat") - sp.Symbol("y_bar"), r"\hat{\theta} - \bar{y}"),
    (sp.Symbol("odds") - sp.Symbol("y_new"), r"\mathrm{odds} - y_{\mathrm{new}}"),
    (sp.erf(x / sp.sqrt(2)) / 2 + sp.S.Half, r"\Phi(x)"),
    (sp.betainc_regularized(a, b, 0, x), "I_{x}(a, b)"),
    (sp.Rational(57, 40000), "0.001425"),
    (sp.Rational(4, 7), r"\frac{4}{7}"),
    (sp.gamma(sp.Symbol("m", integer=True) + 1), "m!"),
    (1 / tau**2 + n / sigma**2, r"\frac{1}{\tau^2} + \frac{n}{\sigma^2}"),
    (sp.Inverse(X.T * X + sp.Symbol("lambda") * sp.Identity(k)), r"(X^\top X + \lambda I)^{-1}"),
    (sp.Integral(x**a, (x, 0, 1)), r"\int_0^1 x^a\,dx"),
    (Series(1 / k, (k, 1, n)), r"\sum_{k=1}^n \frac{1}{k}"),
]


@pytest.mark.parametrize(("expr", "printed"), BOOK, ids=[code for _, code in BOOK])
def test_latex_is_as_a_book_prints_it(expr, printed):
    assert bs.latex(expr) == printed


def test_a_support_stands_beside_its_formula_as_a_chain():
    assert (
        bs.latex(LATE.ask("f(theta | x)"))
        == r"\frac{1}{\theta \log(1/x)}, \quad x \le \theta \le 1"
    )
    assert bs.latex(LATE.ask("E[theta | x]")) == r"\frac{1 - x}{\log(1/x)}"


@pytest.mark.parametrize(
    "expr",
    [
        a / (b * c),
        a / b**2 - 1 / (a + b),
        (a - b) / (2 * c) - x * (1 - a),
        (-a - b) ** 2 / (-a - x) ** 3,
        a ** (-b - 1) * (1 + x) ** (-a) * sp.exp(-x / b - a / b),
        (a**b) ** c + a ** (b**c),
        sp.sqrt(2) * sp.sqrt(a) / (4 * sp.sqrt(sp.pi)),
        -sp.log(x) / a + a / 2 + sp.S.Half,
        sp.Rational(19, 20) * a + x / sp.Rational(2, 3) ** a,
        1 / sp.factorial(a) + sp.beta(a, b) / sp.gamma(c + 1),
        sp.Piecewise((a, (x > 0) & (x < 1)), (b, True)) * c,
    ],
    ids=str,
)
def test_text_reads_back_as_the_same_formula(expr):
    (tree,) = parsed(bs.text(expr))
    point = {a: sp.Rational(7, 3), b: sp.Rational(5, 4), c: 3, x: sp.Rational(2, 7)}
    assert abs((expression(tree, Scope()).subs(point) - expr.subs(point)).evalf(30)) < 1e-20


def test_styles_give_each_lecture_its_notation():
    steps = COIN.explain("E[theta | k]")
    assert r"\mathbb{E}[\Theta \mid K = k]" in steps.latex()
    assert r"p(k \mid \theta)" in steps.latex()
    assert r"f_{\Theta \mid K}(\theta \mid k)" in steps.latex(style="mit")
    flips = bs.Model("q ~ Beta(a, b); y[i] ~ Bernoulli(q) for i in 1..n")
    assert r"f(\mathbf{Y} \mid q)" in flips.explain("q | y").latex(style="stanford")
    assert r"\theta" not in steps.latex(symbols={"theta": r"\varrho"})
    with pytest.raises(bs.ModelError, match="Did you mean stanford"):
        steps.latex(style="standford")


def test_names_that_differ_only_in_case_stay_apart():
    code = bs.Model("N ~ Poisson(mu); n ~ Binomial(N, p)").explain("N | n").latex()
    assert r"\binom{N}{n}" in code


def test_a_model_shows_its_parameterisation():
    code = bs.Model("v ~ Gamma(a, scale=c); x ~ Normal(0, sd=s); t ~ Exponential(r)").latex()
    assert r"\text{scale} = c" in code
    assert r"\mathcal{N}(0, s^2) && \text{mean, variance}" in code
    assert r"\text{rate}" in code


def test_a_model_prints_as_notation_that_means_the_same():
    model = bs.Model("""
        h ~ Categorical({"low": 0.3, "high": 0.7})
        theta ~ Gamma(2, scale=c) if h == "low" else Truncated(Gamma(5, rate=1), 0, 4)
        y[j] ~ Poisson(x[j]*theta) for j in 1..n
        assume c > 1
    """)
    data = {"y": [2, 0], "x": [1, 2], "c": 3}
    assert bs.Model(repr(model)).prob('h == "low"', data) == model.prob('h == "low"', data)


def test_distributions_print_by_name_or_by_density():
    assert repr(COIN.ask("theta | k")) == "Beta(a + k, b + n - k)"
    assert repr(bs.Gamma(2, scale=3)) == "Gamma(2, scale=3)"
    assert repr(LATE.ask("theta | x")) == "f(theta | x) = 1/(theta*log(1/x)) for x <= theta <= 1"


def test_mixtures_and_truncations_print_as_such():
    mixed = bs.Model("q ~ Mixture([1/2, 1/2], [Beta(1, 2), Beta(2, 1)]); k ~ Bernoulli(q)")
    assert repr(mixed.ask("q | k = 1")) == "Mixture([1/3, 2/3], [Beta(2, 2), Beta(3, 1)])"
    cut = bs.Model("t ~ Exponential(1); x ~ Normal(t, sd=1)").ask("t | x")
    assert repr(cut) == "Truncated(Normal(x - 1, var=1), 0, oo)"


def test_a_log_does_not_seem_to_take_a_whole_fraction():
    assert bs.latex(x ** (sp.log(6) / 4)) == r"x^{(\log 6)/4}"


def test_a_summary_has_exact_and_rounded_values():
    table = bs.Beta(4, 3).summary()
    assert table["mode (MAP)"] == sp.Rational(3, 5)
    assert "[0.2228, 0.8819]" in repr(table)
    assert bs.Cauchy(0, 1).summary()["mean (LMS)"] == "none"
    assert bs.Uniform(0, 1).summary()["mode (MAP)"] == "not unique"
    assert bs.Categorical({"a": 0.2, "b": 0.8}).summary()["mode (MAP)"] == "b"
