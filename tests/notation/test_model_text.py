"""Text as people type it, its errors, and its limits."""

import signal
import threading

import psutil
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_sym as bs

CLEAN = "theta ~ Normal(-mu0, var=2*s^2)\ny[i] ~ Normal(theta, sd=1) for i in 1..n\nassume s <= 5"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("\n", "  # a comment; with ~ in it\n\n"),
        "; ".join(reversed(CLEAN.split("\n"))),
        CLEAN.replace(", var", ",\n    var")
        .replace(" for", "\n    for")
        .replace("~ Normal(theta", "~\n Normal(theta"),
        "θ ∼ 𝒩(−μ₀, var=2·s²)\ny[i] ∼ N(𝜃, sd=1) for i ∈ 1…n\nassume s ≤ 5",
        CLEAN.replace("Normal", "normal").replace("2*s^2", "2s**2"),
        CLEAN.replace("y[i] ~", "y[i] | theta ~").replace("1..n", "1:n"),
    ],
)
def test_typed_text_means_the_same(text):
    mu0, s = sp.symbols("mu0 s")
    mean = bs.Model(text).expect("theta", "y = [3]")
    assert sp.cancel(mean - (6 * s**2 - mu0) / (2 * s**2 + 1)) == 0


@pytest.mark.parametrize(
    ("short", "name"),
    [
        ("Bin(3, 0.5)", "Binomial"),
        ("Unif[0, 1]", "Uniform"),
        ("Exp(2)", "Exponential"),
        ("POIS(2)", "Poisson"),
        ("inverse_gamma(1, 2)", "InverseGamma"),
    ],
)
def test_short_names(short, name):
    assert bs.Model(f"x ~ {short}").prior("x").family == name


def test_curly_quotes_and_names_that_sympy_reserves():
    model = bs.Model(
        "E ~ Categorical({“a”: 1/4, ‘b’: 3/4}); I ~ Poisson({'a': lambda, \"b\": N}[E]); S = beta*I"
        " + gamma"
    )
    rate, n, beta, gamma = sp.symbols("lambda N beta gamma")
    assert sp.expand(model.expect("S") - beta * (rate + 3 * n) / 4 - gamma) == 0


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x ~ Normal(0, 1)", (1, 5), "sd="),
        ("a ~ Beta(1, 1)\nx ~ Gama(1, rate=a)", (2, 5), "Did you mean Gamma"),
        ("x ~ Beta(1, 1", (1, 9), "never closed"),
        ("x ~ Beta(1/2n, 1)", (1, 13), r"1/\(2\*n\)"),
        ("x ~ Beta(a b, 1)", (1, 12), r"\* to multiply"),
        ("x ~ Beta(sqr(a), 1)", (1, 10), "Did you mean sqrt"),
        ("x ~ Beta(1, 1); x ~ Beta(2, 2)", (1, 17), "twice"),
        ("x ~ Poisson(y); y ~ Poisson(x)", (1, 1), "cycle"),
        ("sigma^2 ~ Beta(1, 1)", (1, 6), "sigma2"),
        ("y[i] ~ Poisson(1)", (1, 1), "for i in"),
        ("x ~ Beta(1, 1) $", (1, 16), "no meaning"),
        ("x ~ Beta(__import__('os').getpid(), 1)", (1, 27), "expected"),
        ("x ~ Beta(-1, 1)", (1, 1), "positive"),
        ("r ~ Normal(0, sd=1)\nx ~ Poisson(r)", (2, 1), "Truncated"),
        ("r ~ Normal(m, sd=1)\nx ~ Poisson(r*t)", (2, 1), "Truncated"),
        ("x ~ Categorical({1: 0.5, 2: 0.4})", (1, 1), "sum"),
        ("h ~ DiscreteUniform(1, 3); x ~ Bernoulli({1: 0.1, 2: 0.2}[h])", (1, 28), "table"),
        ("x ~ Density(x - 1, 0, 3)", (1, 1), "at least 0"),
    ],
)
def test_errors_give_the_place_and_the_remedy(text, place, words):
    with pytest.raises(bs.ModelError, match=words) as caught:
        bs.Model(text).prior("x")
    assert (caught.value.line, caught.value.column) == place


@pytest.mark.parametrize(
    "text",
    [
        "x ~ Poisson(9^9^9^9)",
        "x ~ Poisson(1e999999999)",
        "x ~ Poisson(factorial(factorial(40)))",
        "x ~ Poisson(" + "(" * 5000 + "1" + ")" * 5000 + ")",
        "x ~ Poisson(" + "-" * 5000 + "1)",
        "x ~ Poisson(1)" + " " * 2_000_000,
        "z[i] ~ Poisson(1) for i in 1..10^12; x = z[1]*z[2]",
    ],
    ids=lambda text: text[:30],
)
def test_past_a_limit_comes_a_refusal(text):
    with pytest.raises(bs.TooComplex):
        bs.Model(text).prior("x")


def endless():
    model = bs.Model("t ~ Cauchy(0, 1); x ~ Normal(t, sd=1)")
    return model.expect("t", "x = 3").evalf(3000)


def test_the_time_limit():
    bs.set_time_limit(0.2)
    try:
        with pytest.raises(bs.TooComplex, match="set_time_limit"):
            endless()
        bs.set_time_limit(None)
        assert bs.Beta(1, 1).mean() == sp.S.Half
    finally:
        bs.set_time_limit(60)


def test_ctrl_c_leaves_the_library_usable():
    before = {child.pid for child in psutil.Process().children()}
    stopped = threading.Event()

    def press():  # again and again, since Python drops an interrupt inside a finaliser
        while not stopped.wait(0.5):
            signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            endless()
    finally:
        stopped.set()
        signal.signal(signal.SIGINT, handler)
    assert {child.pid for child in psutil.Process().children()} <= before
    assert (
        abs(bs.Normal(0, sd=1).cdf(1).evalf(30) - (1 + sp.erf(1 / sp.sqrt(2))).evalf(35) / 2)
        < 1e-29
    )


WORDS = """x y z n a i 0 1 2 0.5 -1 oo pi e ~ = == < >= ( ) [ ] { } , : ; .. + - * / ^ @ | ! . T
    for in if else and or not assume Beta Normal sd= rate= Poisson Categorical Mixture Truncated
    Density Mass Flat Jeffreys Dirichlet MultivariateNormal PointMass Matrix Identity inv sum mean
    max log sqrt abs floor "a" ² θ""".split()  # noqa: SIM905
SEEDS = [
    "x ~ Beta ( a , 2 ) ; y ~ Binomial ( n , x )",
    "x ~ Normal ( 0 , sd= 1 ) ; y [ i ] ~ Normal ( x * z [ i ] , sd= a ) for i in 1 .. n",
    'x ~ Categorical ( { "a" : 0.5 , "b" : 0.5 } ) ; y ~ Poisson ( 1 if x == "a" else 2 )',
    (
        "x ~ Mixture ( [ 0.5 , 0.5 ] , [ PointMass ( 0 ) , Truncated ( Laplace ( 0 , 1 ) , 0 , 2 )"
        " ] ) ; y = x + 1"
    ),
    "x ~ Dirichlet ( [ 1 , 2 ] ) ; y ~ Multinomial ( 2 , x )",
    (
        "z : Matrix ( n , 2 ) ; x ~ MultivariateNormal ( 0 , Identity ( 2 ) ) ; y ~"
        " MultivariateNormal ( z @ x , Identity ( n ) )"
    ),
    "x ~ Density ( x ^ 2 , 0 , 1 ) ; y ~ Uniform ( 0 , x ) ; assume a > 1",
]


@st.composite
def mutated(draw, seeds):
    words = draw(st.sampled_from(seeds)).split()
    for _ in range(draw(st.integers(0, 3))):
        place = draw(st.integers(0, len(words)))
        words[place : place + draw(st.integers(0, 2))] = draw(
            st.lists(st.sampled_from(WORDS), max_size=2)
        )
    return " ".join(words)


@pytest.mark.filterwarnings("ignore::bayes_sym.UnusedDataWarning")
@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=max(400, settings.default.max_examples),
)
@given(
    st.one_of(mutated(SEEDS), st.text(max_size=30)),
    mutated(["x | y", "E [ x | y = 1 ]", "P ( x > 0 | y )", "MAP [ x | y = [ 1 , 1 ] ]"]),
)
def test_only_our_own_errors_come_out(text, query):
    try:
        answer = bs.Model(text).ask(query)
    except bs.BayesSymError as error:
        assert str(error)
    else:
        assert isinstance(answer, bs.Distribution | sp.Basic | sp.MatrixBase | tuple | list)
