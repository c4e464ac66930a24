"""The vector engine takes no unmatched part for a constant, and no float for an exact number."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import optimize
from several import check_linear, linear
from several.run import apply

import bayes_sym as bs

R = sp.Rational
RIDGE = """X: Matrix(n, p); x0: Vector(p); beta ~ MultivariateNormal(0, Identity(p))
    y ~ MultivariateNormal(X @ beta, s^2*Identity(n)); new ~ Normal(x0 @ beta, sd=s)"""
NORMAL = bs.Model("mu ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(mu, var=v) for i in 1..n")
WISHART = "L ~ Wishart(5, [[2, 1], [1, 2]])"


def test_a_named_linear_predictor_under_any_family():
    X, y = np.array([[1, 0], [0, 1], [1, 1]]), np.array([1, 2, 3])
    model = bs.Model("""X: Matrix(n, p); beta[j] ~ Normal(0, sd=2) for j in 1..p; eta = X @ beta
        y[i] ~ Poisson(exp(eta[i])) for i in 1..n""")
    truth = optimize.fsolve(lambda b: X.T @ (y - np.exp(X @ b)) - b / 4, [0, 0], xtol=1e-12)
    assert list(map(float, model.posterior("beta", {"X": X, "y": y}).mode())) == pytest.approx(
        truth
    )


@pytest.mark.parametrize(
    ("text", "target", "mean"),
    [
        ("e ~ MultivariateNormal([1, 2], Identity(2))", "sum(e)", 5),
        ("e[1] ~ Normal(0, sd=1); e[2] ~ Normal(2, sd=1)", "e[2]", 3),
        ("b ~ Normal(0, sd=1); e = [b, 2*b]", "b", R(11, 6)),
        ("b ~ Normal(0, sd=1); x = [1, 2]; e = b*x", "b", R(11, 6)),
    ],
)
def test_a_plate_reads_the_elements_of_any_vector(text, target, mean):
    model = bs.Model(text + "; y[i] ~ Normal(e[i], sd=1) for i in 1..2")
    assert model.expect(target, "y = [3, 4]") == mean


@pytest.mark.parametrize("size", [(4, 1), (61, 1), (28, 2), (29, 2), (40, 26), (2501, 4)], ids=str)
def test_both_sides_of_each_threshold(size):
    case = linear.case(*size, "named, by element", "flat", "constant")
    for check in (check_linear.coefficients, check_linear.symbols_first):
        apply(check, case, 0)


@pytest.mark.parametrize(
    "data",
    [
        "y ~ MVN(beta @ X.T, Identity(n))",
        "y[i] ~ Normal((inv(A) @ Z[i]) @ beta, sd=1) for i in 1..n",
        "y[i] ~ Normal(X[i] @ beta + Z[i] @ Z[i] - c[i], sd=1) for i in 1..n",
        "y[i] ~ Normal(beta @ X[i], sd=1 if c[i] >= 0 else 2) for i in 1..n",
    ],
)
def test_other_spellings_of_least_squares(data):
    rng, A = np.random.default_rng(0), np.array([[1, 2], [0, 1]])
    X, y = rng.integers(1, 5, (31, 2)), rng.integers(9, size=31)
    values = {"X": X, "y": y, "A": A, "Z": X @ A.T, "c": np.sum((X @ A.T) ** 2, 1)}
    model = bs.Model(f"X: Matrix(n, 2); beta[j] ~ Flat() for j in 1..2; {data}")
    got = model.expect("beta", {k: v for k, v in values.items() if k in model.program.names})
    assert list(map(float, got)) == pytest.approx(np.linalg.lstsq(X, y)[0])


def test_evidence_beside_the_block_is_not_lost():
    apply(check_linear.more_evidence, linear.case(31, 2, "matrix", "vector", "observed"), 0)


@pytest.mark.parametrize("rows", [3, 40, 6000])
def test_a_compiled_regression_over_rows(rows):
    rng = np.random.default_rng(rows)
    X, y, x0 = rng.integers(-3, 4, (rows, 2)), rng.integers(9, size=(2, rows)), np.array([1, 2])

    def truth(y, s):
        return x0 @ np.linalg.solve(X.T @ X + s**2 * np.eye(2), X.T @ y)

    evaluator = bs.Model(RIDGE).posterior("new", "y").compile()
    by_noise = evaluator(X=X, y=y[0], x0=x0, s=[1, 2]).mean()
    assert by_noise == pytest.approx([truth(y[0], 1), truth(y[0], 2)])
    low, high = evaluator(X=X, y=y, x0=x0, s=1).interval()
    assert (low + high) / 2 == pytest.approx([truth(y[0], 1), truth(y[1], 1)])


def test_a_large_covariance_is_checked():
    model = bs.Model("X: Matrix(n, p); b ~ Flat(); y ~ MultivariateNormal(X @ b, S)")
    values = {"X": np.c_[np.ones(40), np.arange(40)], "y": np.ones(40)}
    for S in (-np.eye(40), np.eye(40) + np.eye(40, k=1) / 4):
        with pytest.raises(bs.ModelError, match="symmetric and positive definite"):
            model.expect("b", {**values, "S": S})


@pytest.mark.parametrize(
    ("text", "query"),
    [
        (WISHART, "Var[inv(L)]"),
        (WISHART, "E[L[1, 1] | L[2, 2] = 1]"),
        (WISHART + "; k ~ Poisson(L[1, 1])", "E[L | k = 3]"),
        (WISHART + "; y ~ MultivariateNormal(0, precision=L)", "E[L | y[1] = 2]"),
        (WISHART + "; m ~ MVN([3, 1], Identity(2)); y ~ MVN(m, precision=L)", "Cov[y]"),
        (
            WISHART + "; y[i] ~ MVN(0, precision=L*w[i]) for i in 1..2",
            "E[L | y = [[1, 0], [0, 1]], w = [1, 2]]",
        ),
        (WISHART + "; m ~ MVN(0, precision=L)", "E[L | m[1] > 3]"),
        (WISHART + "; m ~ MVN(0, precision=L); k ~ Normal(m[1], sd=1)", "E[L[1, 1] | k = 3]"),
        ("k ~ DiscreteUniform(4, 6); L ~ Wishart(k, Identity(2))", "E[L]"),
    ],
)
def test_what_the_wishart_pattern_does_not_match_is_refused(text, query):
    with pytest.raises(bs.TooComplex, match="random matrix L"):
        bs.Model(text).ask(query)


def test_a_prior_predictive_under_a_normal_wishart():
    model = bs.Model(WISHART + "; m ~ MVN([3, 1], precision=L); y ~ MVN(m, precision=L)")
    assert model.prior("y").covariance() == 2 * sp.Matrix([[2, 1], [1, 2]]).inv() / (5 - 3)


def holds(got, truth):
    """Is it a Float whose every digit is right?"""
    return got.is_Float and abs(Fraction(float(got)) - truth) <= abs(truth) * 2.0 ** (7 - got._prec)


@pytest.mark.parametrize(
    ("centre", "spread", "kind", "digits"),
    [(0, 1, float, 13), (1e9, 1e-3, float, 2), (0, 1, np.float32, 5)],
)
def test_long_data_give_the_digits_that_hold(centre, spread, kind, digits):
    y = (centre + spread * np.random.default_rng(0).normal(size=10_001)).astype(kind)
    exact = [Fraction(str(value)) for value in y]
    truth = (sum(v * v for v in exact) - sum(exact) ** 2 / len(y)) / (len(y) - 3)
    got = NORMAL.expect("v", {"y": y})
    assert holds(got, truth) and got._prec > digits * np.log2(10)


def test_long_data_that_leave_no_digit_are_refused():
    x = np.random.default_rng(0).normal(size=10_001)
    model = bs.Model("a ~ Flat(); b ~ Flat(); y[i] ~ N(a*x[i] + b*w[i], sd=1) for i in 1..n")
    with pytest.raises(bs.TooComplex, match="no digit"):
        model.expect("a", {"x": x, "w": 3 * x, "y": x + 1})
    assert abs(NORMAL.expect("mu", {"y": x - x.mean()})) < 1e-14


@pytest.mark.parametrize("length", [10_000, 10_001])
def test_short_decimals_are_exact_at_any_length(length):
    whole = np.random.default_rng(0).integers(10**11, size=length)
    values = [Fraction(int(k), 100) for k in whole]
    truth = (sum(v * v for v in values) - sum(values) ** 2 / length) / (length - 3)
    assert NORMAL.expect("v", {"y": whole / 100}) == R(truth)


def test_a_large_regression_gives_the_digits_that_hold():
    rng = np.random.default_rng(0)
    X = np.c_[np.full(5001, 1000), 10**6 + rng.integers(1000, size=5001)]
    y = rng.integers(1000, size=5001)
    model = bs.Model("X: Matrix(n, p); b ~ Flat(); y ~ MultivariateNormal(X @ b, Identity(n))")
    truth = sp.Matrix(X.T @ X).solve(sp.Matrix(X.T @ y))
    got = model.expect("b", {"X": X / 1000, "y": y / 1000})
    assert all(
        holds(g, Fraction(t.p, t.q)) and g._prec > 20 for g, t in zip(got, truth, strict=True)
    )


def test_a_compiled_regression_with_a_reading_of_one_coefficient():
    y, X = np.arange(30) % 7, np.c_[np.ones(30, int), np.arange(30) % 5]
    model = bs.Model(
        """X: Matrix(n, p); beta ~ MultivariateNormal(0, Identity(p)); z ~ Normal(beta[2], sd=1)
        y ~ MultivariateNormal(X @ beta, Identity(n))""",
        X=X,
    )
    want = np.linalg.solve(X.T @ X + np.diag([1, 2]), X.T @ y + [0, 3])
    assert model.posterior("beta", ["y", "z"]).compile()(y=y, z=3).mean() == pytest.approx(want)
