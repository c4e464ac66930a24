"""The gate withholds what a faulty rule would have let through."""

import inspect

import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.calculus import means

MODEL = "a ~ Bernoulli(1/2); b ~ Binomial(2, (a + 1)/3)"


@pytest.mark.parametrize(
    "value, words",
    [
        (sp.Symbol("a") / 2, "still holds a"),
        (sp.Dummy("t"), "still holds t"),
        (sp.sqrt(2), "lies outside"),
        (sp.nan, "no real number"),
    ],
)
def test_a_broken_probability_is_withheld(monkeypatch, value, words):
    monkeypatch.setattr(means, "prob", lambda *_: value)
    with pytest.raises(bs.TooComplex, match=words):
        bs.Model(MODEL).prob("a + b > 1")


def test_a_negative_variance_is_withheld(monkeypatch):
    monkeypatch.setattr(means, "expect", lambda *_, **__: sp.S(2))
    with pytest.raises(bs.TooComplex, match="lies outside"):
        bs.Model(MODEL).posterior("(a + b)^2").variance()


def test_a_density_may_be_asked_at_its_own_name():
    prior = bs.Model("x ~ Exponential(1)").prior("x")
    for x in (sp.Symbol("x"), sp.Symbol("x", positive=True)):
        assert prior.pdf(x).subs("x", 1) == sp.exp(-1)


def test_every_answer_passes_the_gate():
    model = bs.Model(MODEL)
    owners = [model, model.prior("a"), model.prior(["a", "b"]), model.estimator("a", "b", "map")]
    owners.append(model.credible("a", "b"))
    for kind in map(type, owners):
        for name, member in inspect.getmembers(kind, inspect.isfunction):
            gives = str(inspect.signature(member).return_annotation)
            if not name.startswith("_") and ("sympy" in gives or "Matrix" in gives):
                assert member.__code__.co_filename.endswith("promises.py") or any(
                    f.__code__.co_filename.endswith("promises.py") for f in _wrapped(member)
                ), f"{kind.__name__}.{name}"


def _wrapped(function):
    while function := getattr(function, "__wrapped__", None):
        yield function


COUNTS = bs.Model("a ~ Poisson(r); b ~ Poisson(s); d = a - b")
WAITS = bs.Model("a ~ Geometric(r); b ~ Geometric(s); t = a + b")


@pytest.mark.parametrize(
    ("formula", "at", "want"),
    [
        (lambda: COUNTS.prob("d == 1"), {"s": 0, "r": 2}, 2 * sp.exp(-2)),
        (lambda: COUNTS.evidence("d = 1"), {"s": 0, "r": 2}, 2 * sp.exp(-2)),
        (lambda: COUNTS.posterior("d").pmf(-1), {"r": 0, "s": 2}, 2 * sp.exp(-2)),
        (lambda: COUNTS.expect("a", "d = 1"), {"s": 0, "r": 2}, 1),
        (lambda: COUNTS.expect("1/(a + 1)"), {"r": 0}, 1),
        (lambda: WAITS.expect("a", "t"), {"r": 1, "s": sp.S.Half, "t": 4}, 1),
        (lambda: WAITS.expect("a", "t"), {"s": 1, "r": sp.S.Half, "t": 4}, 3),
    ],
)
def test_a_formula_has_a_value_at_the_edge_of_a_range(formula, at, want):
    assert formula().subs(at).doit() == want


@pytest.mark.parametrize("target", ["2*k", "5 - 2*k", "k^2", "k/2", "2*k + 4*j", "(k - 2)^2"])
def test_a_support_holds_no_value_without_mass(target):
    support = bs.Model("k ~ Poisson(3); j ~ Poisson(1)").posterior(target).support
    formula = sp.sympify(target)
    reached = {formula.subs({"k": k, "j": j}) for k in range(12) for j in range(3)}
    for value in (sp.Rational(n, 2) for n in range(-2, 9)):
        assert support.contains(value) == (value in reached), value


def test_the_likelihood_of_a_plate_is_zero_where_the_data_rule_a_parameter_out():
    model = bs.Model("theta ~ Pareto(1, 2); x[i] ~ Uniform(0, theta) for i in 1..n")
    likelihood = model.ask("p(x = [1, 5] | theta)")
    assert [likelihood.subs("theta", t) for t in (4, 5, 10)] == [0, sp.S(1) / 25, sp.S(1) / 100]
    assert model.ask("p(x = [1, 5] | theta = 2)") == 0
    assert "theta >= max(x)" in str(model.ask("p(x | theta)"))


def test_a_comparison_that_sympy_cannot_decide_is_our_own_error():
    with pytest.raises(bs.TooComplex, match="cannot be decided"):
        bs.Uniform(0, 1).quantile(sp.sin(1) ** 2 + sp.cos(1) ** 2)


NOISY = "t ~ Normal(0, sd=1); w ~ Normal(0, sd=1); x = t + s*w"


@pytest.mark.parametrize(
    ("model", "query", "at", "want"),
    [
        (NOISY, "MAP[t | x]", {"s": 2, "x": 5}, 1),
        (NOISY, "MLE[t | x]", {"s": 2, "x": 5}, 5),
        (NOISY, "Fisher[t | x]", {"s": 2}, sp.Rational(1, 4)),
        (NOISY, "P(t == x | x)", {"s": 0}, 1),
        ("z ~ Gamma(3, rate=1)", "MAP[z/c]", {"c": -2}, -1),
        ("z ~ Poisson(5/2)", "MAP[c*z]", {"c": 3}, 6),
        ("k ~ Binomial(n, 0.3)", "MAP[k/n]", {"n": 10}, sp.Rational(3, 10)),
        ("z ~ Mixture([q, 1 - q], [PointMass(0), Normal(1, sd=1)])", "MAP[z]", {"q": 0}, 1),
        ("a ~ Uniform(0, 1); x ~ Normal(c*a, sd=1)", "E[a | x = 1]", {"c": 0}, sp.S.Half),
        ("a ~ Gamma(3, rate=1); x ~ Normal((c - d)*a, sd=1)", "E[a | x = 1]", {"c": 1, "d": 1}, 3),
        ("a ~ Normal(1, sd=1); w ~ Bernoulli(1/3); x = a + w", "MLE[a | x]", {"x": 4}, 4),
        ("w ~ Gamma(b, rate=1)", "Cov[1/w, w]", {"b": 1}, sp.nan),
    ],
)
def test_a_constant_that_may_be_zero_or_negative(model, query, at, want):
    assert bs.Model(model).ask(query).subs(at) == want


def test_a_rule_has_errors_where_a_hypothesis_is_certain():
    model = bs.Model("d ~ Bernoulli(p); t ~ Bernoulli(hit if d == 1 else 1/20)")
    error = model.estimator("d", "t", "map").error_probability()
    assert error.subs({"p": sp.Rational(1, 10), "hit": 1}) == sp.Rational(9, 200)
    assert error.subs({"p": 0, "hit": sp.S.Half}) == 0


def test_hypotheses_that_move_with_the_data():
    model = bs.Model("t ~ Normal(0, sd=1); w ~ Bernoulli(1/2); x = t + w")
    rule = model.estimator("t", "x", "map")
    assert [rule.expr.subs("x", x) for x in (0, 2)] == [0, 1]
    assert float(rule.error_probability()) == pytest.approx(float(bs.Normal(0, sd=1).cdf(-0.5)))


def test_a_function_of_an_unknown_that_the_data_pin_has_its_quantiles():
    # a is -2/3 or 0, with weights 2*phi(5/3) < phi(1).
    model = bs.Model("a ~ Normal(1, sd=1); w ~ Bernoulli(1/3); x = -3/2*a + w")
    posterior = model.posterior("3 - a", "x = 1")
    assert (posterior.median(), posterior.quantile(0.9)) == (3, sp.Rational(11, 3))


def test_a_formula_of_many_cases_takes_values_at_and_beside_an_edge():
    model = bs.Model("a ~ Poisson(3/2); w ~ Exponential(1); x = c*a + d*w")
    chance, half = model.prob("(a - d)/s == 1", "x = 1"), sp.Rational(1, 2)
    assert chance.subs({"c": half, "d": -1, "s": half}) == 0  # a would be -1/2
    assert chance.subs("d", 0).subs({"c": half, "s": 2}) == 1  # with no noise, a is 2


def test_a_case_that_is_not_reached_does_not_divide_by_zero():
    model = bs.Model("x ~ Normal(0, sd=1); w ~ Normal(0, sd=1); y = a*x + b*w")
    assert model.prob("x > 0", "y = 1").subs({"a": 0, "b": 1}) == sp.Rational(1, 2)


def test_constants_may_be_set_through_each_other_but_not_through_themselves():
    model = bs.Model("x ~ Normal(a + 10*b + 100*c, sd=1)")
    assert model.expect("x", "a = b, b = c, c = 2") == 222
    for given in ("a = a + 1", "a = b, b = a"):
        with pytest.raises(bs.ModelError, match="through itself"):
            model.expect("x", given)


def test_an_atom_with_no_weight_leaves_the_data_to_the_density():
    model = bs.Model(
        "a ~ Mixture([q, 1 - q], [PointMass(0), Uniform(0, 1)]); w ~ Bernoulli(1/2); x = 2*a + w"
    )
    assert model.expect("a", "x = 1").subs("q", sp.Rational(1, 2)) == 0
    assert model.expect("a", "x = 1").subs("q", 0) == model.expect("a", "x = 1, q = 0") != 0


def test_a_variable_that_may_copy_another_has_its_modes():
    model = bs.Model("a ~ DiscreteUniform(0, 3); d ~ Binomial(2, 0) if a > 5 else PointMass(a)")
    assert model.prior("d").modes() == [0, 1, 2, 3]
