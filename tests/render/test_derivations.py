"""Derivations hold the steps that a lecturer writes, and each step follows from the one before."""

import pytest
import sympy as sp

import bayes_sym as bs

COIN = "theta ~ Beta(a, b); k ~ Binomial(n, theta)"
NORMAL = "mu ~ Normal(m, sd=t); y[i] ~ Normal(mu, sd=s) for i in 1..n; y_new ~ Normal(mu, sd=s)"
LATE = "Theta ~ Uniform(0, 1); X ~ Uniform(0, Theta)"
RADAR = (
    'h ~ Categorical({"plane": 0.05, "bird": 0.95}); x ~ Bernoulli(0.99 if h == "plane" else 0.1)'
)
RIDGE = """
    X: Matrix(n, p)
    beta[j] ~ Normal(0, var=sigma^2/lambda) for j in 1..p
    y ~ MultivariateNormal(X @ beta, sigma^2*Identity(n))
"""

# A model, a query, and what its derivation must say.
CASES = [
    (COIN, "theta | k", ["Bayes' rule", "a Beta kernel", "Beta(a + k, b + n - k)"]),
    (COIN, "E[theta | k]", ["B(a + k + 1, b + n - k)", "w = n/(a + b + n)"]),
    (COIN, "MAP[theta | k]", ["(a + k - 1)/theta - (b + n - k - 1)/(1 - theta)", "If a + k > 1"]),
    (COIN, "MLE[theta | k]", ["k/theta - (n - k)/(1 - theta)", "= k/n"]),
    (COIN, "p(k)", ["total probability", "BetaBinomial(n, a, b)"]),
    (COIN, "E[theta | k = 3, n = 5, a = 1, b = 1]", ["(1 + 3)/(1 + 1 + 5)", "= 4/7", "≈ 0.5714"]),
    (COIN, "P(theta > 1/2 | k = 3, n = 5, a = 1, b = 1)", ["= 21/32"]),
    (COIN, "Interval[theta, 0.95 | k = 3, n = 5, a = 1, b = 1]", ["[0.2228, 0.8819]"]),
    (COIN + "; odds = theta/(1 - theta)", "odds | k", ["Jacobian", "BetaPrime"]),
    (NORMAL, "Var[mu | y]", ["mean(y) is a sufficient", "complete the square", "precisions add"]),
    (NORMAL, "y_new | y", ["Normal(mu_n, var=s^2 + tau_n^2)"]),
    (LATE, "E[Theta | X]", ["X <= Theta <= 1", "(1 - X)/log(1/X)"]),
    (LATE, "MAP[Theta | X]", ["falls with Theta"]),
    (RADAR, "h | x = 1", ["likelihood", "0.0495", "0.1445", "≈ 0.3426"]),
    ("T ~ Normal(m, sd=s); W ~ Normal(0, sd=1); X = T + W", "T | X", ["W = X - T"]),
    ("r ~ Gamma(a, rate=b); y[i] ~ Poisson(r) for i in 1..n", "p(y)", ["GammaFn(a + sum(y))"]),
    ("theta ~ Cauchy(0, 1); y ~ Normal(theta, sd=1)", "theta | y", ["closed form", "integral("]),
    ("q ~ Jeffreys(); k ~ Binomial(n, q)", "q | k", ["Jeffreys' rule"]),
    (
        "q ~ Mixture([1/2, 1/2], [Beta(1, 3), Beta(3, 1)]); k ~ Binomial(4, q)",
        "q | k = 1",
        ["Beta(2, 6), Beta(4, 4)"],
    ),
    (
        "m ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(m, var=v) for i in 1..n",
        "v | y",
        ["Integrate out m", "InverseGamma((n - 1)/2"],
    ),
    (
        "m ~ Mixture([1/2, 1/2], [PointMass(0), Normal(0, sd=2)]); x ~ Normal(m, sd=1)",
        "E[m | x]",
        ["1{m = 0}"],
    ),
    (
        "t ~ Beta(2, 2); x ~ Mixture([t, 1 - t], [PointMass(0), Normal(0, sd=1)])",
        "t | x = 0",
        ["Beta(3, 2)"],
    ),
    (NORMAL, "Var[mean(y)]", ["s^2"]),
    (RIDGE, "beta | y", ["inv(X.T @ X + lambda*Identity(p)) @ X.T @ y"]),
]


@pytest.mark.parametrize(("model", "query", "phrases"), CASES, ids=[case[1] for case in CASES])
def test_a_derivation_says_what_it_should_and_is_right(model, query, phrases):
    derivation = bs.Model(model).explain(query)
    words = " ".join(str(derivation).split())
    assert [phrase for phrase in phrases if phrase not in words] == []
    assert derivation.check().status == "agrees"


def test_the_proportional_sign_stands_only_where_a_constant_is_dropped():
    assert [step.relation for step in bs.Model(COIN).explain("theta | k").steps] == list("∝=∝==")
    bare = bs.Model("q ~ Uniform(0, 1); y[i] ~ Bernoulli(q) for i in 1..n").explain("q | y")
    assert [step.reason for step in bare.steps if step.relation == "∝"] == ["Bayes' rule"]


@pytest.mark.parametrize("query", ["mu | y", "E[mu | y]"])
def test_a_brief_derivation_is_shorter_and_still_right(query):
    full = bs.Model(NORMAL).explain(query)
    brief = bs.Derivation(full.shown("brief"))
    assert len(brief.steps) <= len(full.steps) - 4
    assert brief.check().status == "agrees"


def test_a_new_family_is_derived_with_no_template():
    model = bs.Model(
        "r ~ Gamma(a, rate=b); x ~ Density(r^3*x^2*exp(-r*x)/2, 0, oo, normalize=False)"
    )
    assert "Gamma(a + 3, rate=b + x)" in str(model.explain("r | x"))


def test_the_result_is_in_the_users_own_symbols():
    theta, k = sp.symbols("theta k")
    a = sp.Symbol("a", positive=True)
    post = bs.Model({theta: bs.Beta(a, a), k: bs.Binomial(4, theta)}).posterior(theta, k)
    assert sp.cancel(post.derivation("mean").result - (a + k) / (2 * a + 4)) == 0
    assert post.derivation("mean").check().status == "agrees"


def test_a_summary_alone_recalls_the_posterior_without_deriving_it():
    words = str(bs.Model(COIN).posterior("theta", "k").derivation("variance", alone=True))
    assert "Bayes' rule" not in words
    assert "Recall that theta | k ~ Beta(a + k, b + n - k)" in words


def test_added_derivations_keep_their_own_notation():
    late, ridge = bs.Model(LATE).explain("Theta | X"), bs.Model(RIDGE).explain("beta | y")
    assert (late + ridge).latex().split() == late.latex().split() + ridge.latex().split()


def test_jeffreys_prior_comes_from_the_information():
    words = str(bs.Model("q ~ Jeffreys(); k ~ Binomial(n, q)").prior("q").derivation())
    assert all(part in words for part in ("Binomial(n, q)", "1/(q*(1 - q))", "Beta(1/2, 1/2)"))


def test_the_lasso_ends_in_its_objective():
    model = bs.Model(RIDGE.replace("Normal(0, var=sigma^2/lambda)", "Laplace(0, sigma/lambda)"))
    assert "2*lambda*sigma * L1[beta]" in str(model.explain("MAP[beta | y]")).split("argmin")[1]


def test_bad_requests_name_the_remedy():
    post = bs.Model(COIN).posterior("theta", "k")
    with pytest.raises(bs.ModelError, match="Did you mean variance"):
        post.derivation("varience")
    with pytest.raises(bs.ModelError, match='"full" or "brief"'):
        post.derivation().latex(detail="short")
