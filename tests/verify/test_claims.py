"""Claims get the status that the books give them, and a refutation says what is wrong."""

import math
import threading
from pathlib import Path

import pytest
import sympy as sp
from reference import problems

import bayes_sym as bs
from bayes_sym.notation.claim_files import sections

FOLDER = Path(__file__).parent
STATUSES = {"holds": {"proved", "agrees"}} | {s: {s} for s in ("proved", "refuted", "undecided")}

COIN = "theta ~ Beta(a, b); k ~ Binomial(n, theta)"
FAIR = "theta ~ Uniform(0, 1); k ~ Binomial(n, theta)"
NORMAL = "mu ~ Normal(0, sd=tau); y[i] ~ Normal(mu, sd=sigma) for i in 1..n"
POISSON = "r ~ Gamma(a, rate=b); y[i] ~ Poisson(r) for i in 1..n"
a, b, k, n = sp.symbols("a b k n")


def reference_claims():
    for problem in problems("claims", "soundness"):
        for check in (check for check in problem["checks"] if "claim" in check):
            values = problem["model"], check["claim"], check.get("given"), check["status"]
            yield pytest.param(*values, id=f"{problem['id']}: {check['claim']}")


def claims_in_files():
    for path in sorted(FOLDER.glob("*.bayes")):
        for section in sections(path.read_text(encoding="utf-8")):
            for claim in section.claims:
                status = claim.text.rpartition("# ")[2]
                yield pytest.param(
                    section.model, claim.text, None, status, id=f"{path.stem}:{claim.line}"
                )


@pytest.mark.parametrize("model, claim, given, status", [*reference_claims(), *claims_in_files()])
def test_status(model, claim, given, status):
    if status == "refused":
        with pytest.raises(bs.ModelError):
            bs.Model(model).verify(claim, given)
        return
    verdict = bs.Model(model).verify(claim, given, seconds=120)
    assert verdict.status in STATUSES[status], verdict
    assert bool(verdict) == (status in ("proved", "holds"))


def test_the_counterexample_is_simple_and_both_values_are_right():
    verdict = bs.Model(FAIR).verify("E[theta | k] = k/n")
    assert verdict.counterexample == {"k": 1, "n": 1}
    assert verdict.values == (sp.Rational(2, 3), 1)  # Laplace's rule of succession
    assert verdict.correct == (k + 1) / (n + 2)
    assert verdict.read_as == "E[theta | k] = k/n"


def test_a_counterexample_has_data_that_the_model_allows():
    verdict = bs.Model(POISSON).verify("E[r | y] = (a + max(y))/(b + n)")
    at = verdict.counterexample
    assert len(at["y"]) == at["n"] and all(y.is_Integer and y >= 0 for y in at["y"])
    assert verdict.values[0] == (at["a"] + sum(at["y"])) / (at["b"] + at["n"])


def test_the_beta_mode_lacks_only_its_condition():
    verdict = bs.Model(COIN).verify("MAP[theta | k] = (a + k - 1)/(a + b + n - 2)")
    half = sp.S.Half
    for values, expected in [
        ((2, 2, 0, 0), True),
        ((half, 2, 0, 3), False),
        ((2, half, 3, 3), False),
    ]:
        assert verdict.holds_when.subs(dict(zip((a, b, k, n), values, strict=True))) == expected


def test_a_distribution_that_needs_a_uniform_prior():
    verdict = bs.Model(COIN).verify("theta | k ~ Beta(k + 1, n - k + 1)")
    assert verdict.holds_when == sp.Eq(a, 1) & sp.Eq(b, 1)
    assert verdict.correct.params == {"a": a + k, "b": b + n - k}


@pytest.mark.parametrize(
    "model, claim, words",
    [
        (NORMAL, "SD[mu | y] = 1/(1/tau^2 + n/sigma^2)", "variance in place of the standard"),
        (NORMAL, "Var[mu | y] = 1/tau^2 + n/sigma^2", "precision in place of the variance"),
        (NORMAL, "Var[mu | y] = 1/(1/tau^2 + n/sigma)", "a standard deviation for a variance"),
        (NORMAL, r"$\mu \sim \mathcal{N}(0, \tau)$", "standard deviation in place of the variance"),
        (NORMAL, "Quantile[mu, 0.975] = 1.96*tau", "rounded figure 1.96"),
        (POISSON, "r | y ~ Gamma(a + sum(y), rate=1/(b + n))", "scale in place of the rate"),
        (POISSON, "E[r | y] = (a + sum(y))/(1/b + n)", "a scale for a rate"),
        (FAIR, "theta | k ~ Beta(k, n - k + 1)", "parameter a, it is too small by one"),
        (FAIR, "E[theta | k] = (k + 1)/(n + 1)", "off by one"),
        (FAIR, "f(theta | k) = theta^k*(1 - theta)^(n - k)", "a constant is missing"),
        (FAIR, "E[theta | k = 3, n = 5] = 0.571", "write ≈"),
        (COIN, "theta | k ~ Beta(b + n - k, a + k)", "swapped"),
    ],
)
def test_the_usual_slips_are_named(model, claim, words):
    verdict = bs.Model(model).verify(claim)
    assert verdict.status == "refuted"
    assert words in verdict.slip and verdict.slip in str(verdict)


@pytest.mark.parametrize("right", ["0.4", "sqrt(k)", "(a + k)/(a + b + n) if n != 77 else 0"])
def test_no_slip_is_invented(right):
    assert bs.Model(COIN).verify(f"E[theta | k] = {right}").slip is None


def test_agreement_is_not_called_proof():
    verdict = bs.Model("assume a > 0").verify(
        "Gamma(a)*Gamma(a + 1/2) = 2^(1 - 2a)*sqrt(pi)*Gamma(2a)"
    )
    assert verdict.status == "agrees" and "no proof" in str(verdict)


@pytest.mark.parametrize(
    "claim",
    [
        "E[theta | k] = sqrt(-1 - k)",
        "E[theta | k] = 7 where a < 0",
        "theta ~ Beta(a, b) where a < 0",
    ],
)
def test_a_claim_about_nothing_does_not_pass(claim):
    try:
        assert not bs.Model(COIN).verify(claim)
    except bs.ModelError as error:
        assert "a" in str(error)


def test_a_mean_that_does_not_exist():
    verdict = bs.Model("x ~ Cauchy(0, 1)").verify("E[x] = 0")
    assert verdict.status == "refuted" and "does not exist" in str(verdict)


def test_given_values_and_data_reach_both_sides():
    model = bs.Model(POISSON, a=2)
    assert model.verify("E[r | y] = (a + sum(y))/(b + n)", {"y": [1, 4]}).status == "proved"
    assert model.verify("E[r] = (y[1] + y[2] + 2)/(b + 2)", {"y": [1, 4]}).status == "proved"
    assert bs.Model(FAIR).verify("p(k) = 1/6", "k = 3, n = 5").status == "proved"


def test_results_are_in_the_users_own_symbols():
    theta, count = sp.Symbol("theta"), sp.Symbol("k", integer=True)
    model = bs.Model({theta: bs.Beta(2, 2), count: bs.Binomial(6, theta)})
    assert model.verify("E[theta | k] = k/6").correct.subs(count, 3) == sp.S.Half


@pytest.mark.parametrize(
    "claim, column, words",
    [
        ("E[theta | k] = (k + 1)/(N + 2)", 25, "Did you mean n"),
        ("E[theta | k]", 13, "expected ="),
        ("E[theta | k] ≈ k/n", 16, "decimal figure"),
        ("Mena[theta | k] = 1", 1, "not a query"),
        ("E[theta | k] ∝ k", 1, "needs a density"),
        ("E[theta | k] = c where c = c + 1", 28, "through itself"),
        ("E[theta | k] = [1, 2]", 16, "shapes"),
    ],
)
def test_bad_claims_are_refused_at_their_place(claim, column, words):
    with pytest.raises(bs.ModelError, match=words) as caught:
        bs.Model(FAIR).verify(claim)
    assert caught.value.column == column


@pytest.mark.parametrize(
    "right", ["9^9^9^9", "(" * 500 + "k" + ")" * 500, "$" + "{" * 500 + "$", "k + " * 9000 + "1"]
)
def test_input_past_a_limit_is_refused(right):
    with pytest.raises(bs.TooComplex):
        bs.Model(FAIR).verify(f"E[theta | k] = {right}")


def test_the_time_limit_works_in_any_thread_and_leaves_the_library_usable():
    model = bs.Model("theta ~ Normal(0, sd=1); y[i] ~ Cauchy(theta, 1) for i in 1..n")
    found = []
    claim = "Median[theta | y] = E[theta | y]"
    worker = threading.Thread(target=lambda: found.append(model.verify(claim, seconds=0.001)))
    worker.start()
    worker.join()
    assert found[0].status == "undecided" and "time limit of 0.001 s" in str(found[0])
    assert bs.Model(FAIR).verify("E[theta | k] = (k + 1)/(n + 2)", seconds=math.inf)


def test_a_verdict_on_several_results_names_the_one_that_fails():
    verdict = bs.Model(FAIR).verify("E[theta] = 1/2, Var[theta] = 1/4")
    assert verdict.read_as == "E[theta] = 1/2; Var[theta] = 1/4"
    assert verdict.correct == sp.Rational(1, 12) and "refuted: Var[theta] = 1/4" in verdict.notes


def test_lines_of_a_claim_are_not_multiplied():
    assert bs.Model(FAIR).verify("E[2*theta] = 1\nVar[theta] = 1/12").status == "proved"


def test_a_likelihood_is_a_function_of_its_parameter():
    verdict = bs.Model("r ~ Gamma(a, rate=b); y ~ Poisson(r)").verify("p(y | r) ∝ r^y/y!")
    assert verdict.status == "refuted" and "it holds as a function of y" in str(verdict)


def test_a_claim_that_is_not_real_is_shown_to_be_so():
    verdict = bs.Model(COIN).verify("SD[k | theta] = sqrt(n*theta*(theta - 1))")
    assert verdict.status == "refuted" and "no real value" in str(verdict)


@pytest.mark.parametrize(
    "model, claim, holds",
    [
        (FAIR, "log(f(theta | k)) ∝ k*log(theta) + (n - k)*log(1 - theta)", True),
        (FAIR, "log(f(theta | k)) ∝ k*log(theta)", False),
        ("w ~ Dirichlet([2, 3, c])", "p(w) ∝ w[1]*w[2]^2*w[3]^c", False),
        ("w ~ Dirichlet([2, 3, c])", "p(w[1]) ∝ w[1]*w[3]^(c + 2)", False),
        ("S: Matrix(d, d); x ~ MultivariateNormal(0, S)", "S.T = S", True),
        ("X: Matrix(n, p)", r"$V X^\top X = I$ where $V = (X^\top X)^{-1}$", True),
    ],
)
def test_kernels_and_matrices(model, claim, holds):
    verdict = bs.Model(model).verify(claim, seconds=120)
    assert verdict.status != "undecided" and bool(verdict) == holds


def test_what_was_computed_in_floats_is_compared_in_floats():
    y = [(k % 7) / 8 + k / 1024 for k in range(20_000)]
    model, mean = bs.Model("mu ~ Flat(); y[i] ~ Normal(mu, sd=1) for i in 1..n"), sum(y) / len(y)
    assert model.verify("E[mu | y] = (sum(y + 3) - 3*n)/n", {"y": y}, seconds=120)
    assert model.verify(f"E[mu | y] = {mean + 1e-6}", {"y": y}, seconds=120).status == "refuted"


def test_a_variable_and_its_value_are_echoed_in_their_own_letters():
    verdict = bs.Model("X ~ Exponential(1); W = X/2").verify("P(W > w) = exp(-2*w)")
    assert verdict.read_as == "P(W > w) = exp(-2*w)"
