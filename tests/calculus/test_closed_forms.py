"""Textbook results that each rule should reach in closed form."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs
from bayes_sym.calculus import sympy_rule, worker
from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.given import parsed

NORMALS = "x ~ Normal(0, sd=1); y ~ Normal(0, sd=1); z ~ Normal(0, sd=1)"
UNIFORMS = "x ~ Uniform(0, 1); y ~ Uniform(0, 1); z ~ Uniform(0, 1)"
WAITS = "x ~ Exponential(a); y ~ Exponential(b)"
AT = {
    "a": sp.Rational(5, 2),
    "b": sp.Rational(7, 4),
    "n": 7,
    "p": sp.Rational(3, 10),
    "c": 2,
    "x": 3,
    "N": 12,
}


def value(expr):
    return expr.subs({s: AT[s.name] for s in expr.free_symbols}).evalf(30)


@pytest.mark.parametrize(
    ("model", "query", "book"),
    [
        (WAITS, "P(x < y)", "a/(a + b)"),
        (WAITS, "E[max(x, y)]", "1/a + 1/b - 1/(a + b)"),
        (WAITS, "E[abs(x - y)]", "1/a + 1/b - 2/(a + b)"),
        (UNIFORMS, "p(x + y + z = 1.2)", "33/50"),
        (UNIFORMS, "P(x^2 + y^2 < 1)", "pi/4"),
        (UNIFORMS, "P(y^2 > 4*x*z)", "5/36 + log(2)/6"),
        (NORMALS, "p(x*y = 1)", "besselk(0, 1)/pi"),
        (NORMALS, "P(x > 0 and x + y > 0)", "3/8"),
        ("t ~ Exponential(a)", "E[floor(t)]", "1/(exp(a) - 1)"),
        ("t ~ Exponential(a)", "p(t - floor(t) = p)", "a*exp(-a*p)/(1 - exp(-a))"),
        ("m ~ Cauchy(0, a); x ~ Cauchy(m, b)", "E[m | x]", "a*x/(a + b)"),
        ("t ~ Beta(1, 1); k ~ Binomial(n, t)", "E[t | k >= c]", "(n + c + 2)/(2*(n + 2))"),
        ("t ~ Uniform(-pi, pi)", "p(sin(t) = 0)", "1/pi"),
        ("t ~ Density(1/(t*log(t)^2), 2, oo)", "Median[t]", "4"),
        ("z ~ Logistic(a, b)", "P(z > c and z < 2*c)", "expit((2*c - a)/b) - expit((c - a)/b)"),
        ("k ~ Poisson(a)", "E[k^3]", "a^3 + 3*a^2 + a"),
        ("k ~ Poisson(a)", "E[1/(k + 1)]", "(1 - exp(-a))/a"),
        ("k ~ Poisson(a)", "E[k | k > 0]", "a/(1 - exp(-a))"),
        ("k ~ Binomial(n, p)", "E[1/(k + 1)]", "(1 - (1 - p)^(n + 1))/((n + 1)*p)"),
        ("t ~ Beta(a, b)", "Var[logit(t)]", "trigamma(a) + trigamma(b)"),
        ("t ~ Gamma(a, rate=b); y ~ Exponential(t)", "P(y > c)", "(b/(b + c))^a"),
        ("t ~ Uniform(0, 1); y ~ Uniform(0, t)", "f(y = p)", "-log(p)"),
        ("t ~ Uniform(0, 2*pi)", "p(sin(t) = 1/2)", "1/(pi*sqrt(3/4))"),
        (
            "M ~ BetaBinomial(N, a, b); x ~ Hypergeometric(N, M, n)",
            "E[M | x]",
            "x + (N - n)*(a + x)/(a + b + n)",
        ),
        (
            "t ~ Flat(); y[i] ~ Density(exp(t - y), t, oo) for i in 1..n",
            "E[t | min(y) = c]",
            "c - 1/n",
        ),
        ("t ~ Density(sin(pi*t), 0, 1)", "Var[t]", "1/4 - 2/pi^2"),
        ("k ~ Poisson(3)", "P((1 if k > 1 else 0) == 1)", "1 - 4*exp(-3)"),
    ],
)
def test_formula(model, query, book):
    ours = bs.Model(model).ask(query)
    assert not ours.has(sp.Integral, sp.Sum)
    assert abs(value(ours) / value(expression(parsed(book)[0], Scope())) - 1) < 1e-25


@pytest.mark.parametrize(
    ("model", "query", "family", "params"),
    [
        (NORMALS, "x/y", "Cauchy", "0, 1"),
        (NORMALS, "x^2 + y^2 + z^2", "Gamma", "3/2, 1/2"),
        (NORMALS, "sqrt(x^2 + y^2)", "Rayleigh", "1"),
        (NORMALS, "x | x + y + z = 3", "Normal", "1, 2/3"),
        (UNIFORMS, "max(x, y, z)", "Beta", "3, 1"),
        (WAITS, "min(x, y)", "Exponential", "a + b"),
        (
            "t ~ Beta(a, b); k ~ Binomial(n, t)",
            "t/(1 - t) | k = x",
            "BetaPrime",
            "a + x, b + n - x, 1",
        ),
        (
            "t ~ Beta(a, b); k ~ Binomial(n, t); j ~ Binomial(N, t)",
            "j | k = 2",
            "BetaBinomial",
            "N, a + 2, b + n - 2",
        ),
        (
            "t ~ Gamma(a, rate=b); y[i] ~ Poisson(t) for i in 1..n",
            "sum(y)",
            "NegativeBinomial",
            "a, b/(b + n)",
        ),
        (
            "t ~ InverseGamma(a, b); y[i] ~ Laplace(2, t) for i in 1..n",
            "t | y = [1, 2, 4]",
            "InverseGamma",
            "a + 3, b + 3",
        ),
        (
            "t ~ InverseGamma(a, b); y[i] ~ Weibull(2, sqrt(t)) for i in 1..n",
            "t | y = [1, 3]",
            "InverseGamma",
            "a + 2, b + 10",
        ),
        (
            (
                "t ~ Gamma(a, rate=b); y[i] ~ Exponential(t) for i in 1..n; s[i] = min(y[i], 3) for"
                " i in 1..n"
            ),
            "t | s = [1, 2, 3, 3]",
            "Gamma",
            "a + 2, b + 9",
        ),
        (
            "t ~ Gamma(a, rate=b); z[j] ~ Exponential(t) for j in 1..m",
            "t | z[j] > w[j], w = [3, 4]",
            "Gamma",
            "a, b + 7",
        ),
        ("t ~ VonMises(0, 3); y ~ VonMises(t, 4)", "t | y = pi/2", "VonMises", "atan(4/3), 5"),
        (
            "t ~ Jeffreys(); y ~ Multinomial(6, [t^2, 2*t*(1 - t), (1 - t)^2])",
            "t | y = [1, 2, 3]",
            "Beta",
            "9/2, 17/2",
        ),
        (
            "m ~ MultivariateNormal([0, 0], [[1, p], [p, 1]])",
            "m[1] | m[2] = c",
            "Normal",
            "p*c, 1 - p^2",
        ),
    ],
)
def test_named_family(model, query, family, params):
    found = bs.Model(model).ask(query)
    book = [value(expression(tree, Scope())) for tree in parsed(params)]
    assert found.family == family
    assert [float(value(v)) for v in found.params.values()] == pytest.approx(
        [float(v) for v in book], rel=1e-14
    )


def test_a_target_that_cannot_be_inverted():
    root = mpmath.findroot(lambda t: t + mpmath.exp(t) - 3, 1)
    density = bs.Model("t ~ Uniform(0, 2)").prior("t + exp(t)").pdf(3)
    assert float(density) == pytest.approx(float(1 / (2 * (1 + mpmath.exp(root)))), rel=1e-13)


def test_the_integrator_is_stopped_in_a_thread_and_not_asked_twice(monkeypatch):
    t, a, b = sp.symbols("t a b", positive=True)
    monkeypatch.setattr(worker, "TIME_LIMIT", 0.05)
    question = (t ** (a - 1) * (1 - t) ** (b - 1) * sp.sin(t), (t, 0, 1))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(sympy_rule._integrated, *question).result() is None
    assert not worker._idle
    hits = sympy_rule._integrated.cache_info().hits
    assert sympy_rule._integrated(*question) is None
    assert sympy_rule._integrated.cache_info().hits == hits + 1


def test_the_integrator_works_in_a_script_with_no_main_guard(tmp_path):
    script = tmp_path / "plain.py"
    script.write_text(
        "import bayes_sym as bs\nprint(bs.Model('t ~ Density(sin(t), 0, pi)').expect('t'))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["pi/2"]


def test_a_density_whose_kernel_is_negative():
    x = bs.Model("t ~ Uniform(0, 1); x ~ Uniform(0, t)").prior("x")
    ((low, high),) = x.hpd(0.5)
    for end in (x.median(), high):
        assert float(end * (1 - sp.log(end))) == pytest.approx(0.5)
    assert float(low) == 0


def test_a_quantile_beyond_an_atom_and_a_gap():
    prior = bs.Model("t ~ Mixture([0.4, 0.6], [PointMass(0.5), Pareto(2, 1)])").prior("t")
    assert float(prior.quantile(0.7)) == pytest.approx(4)


def test_a_bound_on_a_maximum_bounds_each_variable():
    model = bs.Model("z ~ Normal(0, sd=1); w ~ Normal(0, sd=1); m = max(z, w)")
    assert model.expect("z", "m < 0") == -sp.sqrt(2 / sp.pi)


def test_the_range_of_a_uniform_sample():
    model = bs.Model("a ~ Flat(); b ~ Flat(); y[i] ~ Uniform(a, b) for i in 1..n")
    mean = model.posterior("b - a", "y").mean()
    assert not mean.has(sp.Integral)
    assert model.expect("b - a", "y = [1, 2, 3, 4, 5]") == 4 * sp.Rational(4, 2)


@pytest.mark.parametrize("prior", ["Normal(0, sd=1)", "Cauchy(0, 1)", "Laplace(0, 1)"])
def test_truncated_data(prior):
    posterior = bs.Model(f"mu ~ {prior}; x ~ Truncated(Normal(mu, sd=1), 0, oo)").posterior(
        "mu", "x = 1"
    )
    density = {"N": stats.norm, "C": stats.cauchy, "L": stats.laplace}[prior[0]].pdf
    grid = np.linspace(-60, 20, 160_001)
    weights = density(grid) * np.exp(stats.norm.logpdf(1 - grid) - stats.norm.logcdf(grid))
    assert float(posterior.mean()) == pytest.approx(np.average(grid, weights=weights), abs=1e-5)


def test_jeffreys_prior_on_a_simplex():
    model = bs.Model("p ~ Jeffreys(); q ~ Jeffreys(); y ~ Multinomial(6, [p, q, 1 - p - q])")
    assert dict(model.posterior("q", "y = [1, 2, 3]").params) == {"a": sp.S(5) / 2, "b": 5}


def test_a_slight_bump_on_a_shoulder_is_a_piece_of_the_region():
    prior = "Mixture([0.3, 0.7], [Gamma(4.25, rate=0.5), LogNormal(0, sigma=0.5)])"
    posterior = bs.Model(f"t ~ {prior}; y ~ Poisson(t + 1.5)").posterior("t", "y = 5")
    ends = np.array(posterior.hpd(0.8), dtype=float).ravel()
    heights = 0.3 * stats.gamma.pdf(ends, 4.25, scale=2) + 0.7 * stats.lognorm.pdf(ends, 0.5)
    heights *= stats.poisson.pmf(5, ends + 1.5)
    assert heights == pytest.approx([heights[0]] * 4, rel=1e-9)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("density", ["1/t", "1 + 1/t", "(1 + t)^2/t^2"])
def test_a_log_over_its_own_argument(density, power):
    mean = bs.Model(f"t ~ Density({density}, 1/2, 4)").expect(f"log(t)^{power}")
    grid = np.linspace(0.5, 4, 200_001)[1::2]
    weights = sp.lambdify("t", sp.sympify(density))(grid)
    assert float(mean) == pytest.approx(np.average(np.log(grid) ** power, weights=weights))


def test_a_sine_of_an_exponentially_small_number():
    model = bs.Model("t ~ Density(sin(pi*t), 0, 0.4); y ~ Normal(t, sd=0.5)")
    grid = np.linspace(0, 0.4, 400_001)[1::2]
    weights = np.sin(np.pi * grid) * stats.norm.pdf(0.3, grid, 0.5)
    truth = np.cov(np.log(grid), aweights=weights, ddof=0)
    assert float(model.posterior("log(t)", "y = 0.3").variance()) == pytest.approx(truth)


def test_a_quantile_of_a_long_distribution_function():
    posterior = bs.Model("t ~ Uniform(-5, -1); y ~ Binomial(6, expit(t))").posterior("t", "y = 5")
    low, middle, high = stats.beta.cdf(
        stats.logistic.cdf([-5, float(posterior.median()), -1]), 5, 1
    )
    assert middle == pytest.approx((low + high) / 2)


@pytest.mark.parametrize(
    "model, query, expected",
    [
        ("x ~ Exponential(1); k ~ Geometric(1/2)", "P(k < x)", 1 / (2 * sp.E - 1)),
        ("k ~ Poisson(2); y ~ Uniform(k - 1, k + 1)", "P(y < 0)", sp.exp(-2) / 2),
        (
            "x ~ Mixture([1/2, 1/2], [PointMass(0), Uniform(0, 2)]); y ~ Uniform(0, 2)",
            "E[x + y | floor(x) == floor(y)]",
            sp.Rational(5, 4),
        ),
    ],
)
def test_a_range_that_ends_at_a_whole_part_keeps_its_last_step(model, query, expected):
    assert float(bs.Model(model).ask(query)) == pytest.approx(float(expected))


def test_a_negative_line_whose_slope_may_be_zero_keeps_its_sign():
    model = bs.Model(
        "h ~ Bernoulli(1/5); a ~ Laplace(0, 1); b ~ Uniform(0, 1); y ~ Laplace(h*(a - b), 1)"
    )
    squares, product = sp.Rational(7, 15) + 2, sp.Rational(2, 5)  # E[y^2] and E[a y]
    assert model.estimator("a", "y", "y/2").mse() == squares / 4 - product + 2
