"""Signs and matrix properties that books leave unsaid, and what takes them back."""

import pytest
import sympy as sp

import bayes_sym as bs

sigma, sigma2, tau2, n, s1, s2, r, x = sp.symbols("sigma sigma2 tau2 n s1 s2 r x")
SQUARE = "x ~ Normal(0, var=sigma^2)"
QUOTIENT = "theta ~ Normal(0, var=tau2); x ~ Normal(theta, var=sigma2/n)"


def test_a_variance_that_is_a_square_has_a_positive_root():
    found = bs.Model(SQUARE).prior("x")
    assert found.std() == sigma and found.conditions == (sigma > 0,)
    assert bs.Normal(0, var=sigma**2).std() == sigma
    assert bs.Model("v = sigma^2; x ~ Normal(0, var=v)").prior("x").std() == sigma


@pytest.mark.parametrize(
    "line, sd",
    [
        ("assume sigma < 0", 2),
        ("assume sigma != 0", 2),
        ("assume sigma > -3", 2),
        ("assume sigma < 0 or sigma > 1", 2),
        ("assume sigma < t, t < 0", 2),
        ("u ~ Uniform(sigma, 0)", 2),
        ("assume sigma < 3", -2),  # it is still positive, so the formula is sigma itself
    ],
)
def test_what_the_model_says_comes_first(line, sd):
    assert bs.Model(f"{SQUARE}; {line}").prior("x").std().subs(sigma, -2) == sd


def test_a_value_comes_first():
    assert bs.Model(SQUARE, sigma=-2).prior("x").std() == 2
    assert bs.Model(SQUARE).prior("x").subs(sigma=-2).std() == 2
    assert (sigma2 < 0) in bs.Model(QUOTIENT, n=-2).posterior("theta", "x").conditions


def test_a_quotient_is_recognised_as_a_variance():
    found = bs.Model(QUOTIENT).posterior("theta", "x")
    assert found.family == "Normal" and {sigma2 > 0, n > 0} <= set(found.conditions)
    assert sp.cancel(found.mean() - n * tau2 * x / (n * tau2 + sigma2)) == 0


@pytest.mark.parametrize("length, given", [("J", "y"), ("2", "y[1]")])
def test_the_sizes_of_groups_are_positive(length, given):
    text = f"t ~ Normal(0, var=1); y[j] ~ Normal(t, var=sigma2/n[j]) for j in 1..{length}"
    assert bs.Model(text).posterior("t", given).family == "Normal"


def test_the_diagonal_of_a_covariance():
    model = bs.Model("x ~ MultivariateNormal([0, 0], [[s1^2, r*s1*s2], [r*s1*s2, s2^2]])")
    found = model.posterior("x[1]", "x[2] = 1")
    assert found.family == "Normal" and found.mean() == r * s1 / s2
    assert model.prior("x[2]").std() == s2


def test_the_noise_of_a_regression():
    model = bs.Model("""X: Matrix(n, p); b ~ MultivariateNormal(0, Identity(p))
        y ~ MultivariateNormal(X @ b, sigma^2*Identity(n))""")
    assert (sigma > 0) in model.posterior("b", "y").conditions


def test_an_exposure_may_be_zero():
    found = bs.Model("r ~ Gamma(a, rate=b); k ~ Poisson(r*t*u)").posterior("r", "k = 0")
    assert found.family == "Gamma" and (sp.Symbol("t") >= 0) in found.conditions


@pytest.mark.parametrize("argument", ["a + b", "-a*b", "exp(a)*b", "b*(a - 1)", "b^a"])
def test_no_sign_is_made_up(argument):
    model = bs.Model(f"x ~ Exponential({argument})")
    assert (sp.Symbol("a") > 0) not in model.prior("x").conditions


def test_a_variable_that_is_held_fixed_keeps_both_signs():
    model = bs.Model("mu ~ Normal(0, sd=1); y[i] ~ Normal(0, var=mu^2) for i in 1..n")
    assert model.ask("p(y | mu, n = 1)").subs("mu", -1).as_coeff_Mul()[0] > 0


@pytest.mark.parametrize("target", ["c*x", "c*v"])
def test_a_derived_prior_gives_no_sign(target):
    first = bs.Model("""x ~ Normal(0, sd=1); v ~ MultivariateNormal([0, 0], Identity(2))
        assume c != 0""").prior(target)
    second = bs.Model({"z": first}).prior("z" if target == "c*x" else "z[1]")
    assert second.std().subs("c", -2) == 2


def test_a_declared_covariance_is_symmetric():
    found = bs.Model("S: Matrix(2, 2); x ~ MultivariateNormal([0, 0], S)").posterior("x[1]", "x[2]")
    values = {"S[1, 1]": 2, "S[1, 2]": 1, "S[2, 2]": 4, "x[2]": 8}
    assert found.mean().subs({sp.Symbol(name): v for name, v in values.items()}) == 2


@pytest.mark.parametrize(
    "word, value", [("symmetric", [[1, 2], [3, 4]]), ("definite", [[1, 2], [2, 1]])]
)
def test_a_value_must_have_what_is_assumed(word, value):
    model = bs.Model(f"A: Matrix(d, d); assume {word}(A); x ~ MultivariateNormal(0, Identity(d))")
    assert model.posterior("A @ x", {"A": [[2, 1], [1, 2]]}).covariance()[0, 1] == 4
    with pytest.raises(bs.ModelError, match=word):
        model.posterior("A @ x", {"A": value})


@pytest.mark.parametrize("line", ["symmetric(X)", "definite(c)", "definite(X, X)"])
def test_only_a_square_matrix_has_a_property(line):
    with pytest.raises(bs.ModelError, match="square matrix"):
        bs.Model(f"X: Matrix(n, p); assume {line}; z ~ Normal(c, sd=1)")
