"""What people really type or pass is read as they mean it, or refused with its cause."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym import cli

R = sp.Rational
NORMAL = bs.Model("mu ~ Normal(0, sd=1); y[i] ~ Normal(mu, sd=1) for i in 1..n")
LINE = bs.Model("b ~ Normal(0, sd=1); y[i] ~ Normal(b*x[i], sd=1) for i in 1..n")
COIN = 'h ~ Categorical({"fair": 1/4, "pipé": 3/4}); k ~ Bernoulli(1/2 if h == "fair" else 1)'
DICE = bs.Model("x ~ DiscreteUniform(1, 3); y ~ DiscreteUniform(1, 3)")


@pytest.mark.parametrize(
    ("given", "data"),
    [
        ("y = [1,2,3]", [1, 2, 3]),
        ("y = [1,2, 3]", [1, 2, 3]),
        ("y = [100,200,\n300]", [100, 200, 300]),
        ("y = [1 - 2, 4-1, -3]", [-1, 3, -3]),
        ("y = [True, FALSE, true]", [1, 0, 1]),
        ("y = [2e–1, 2·10^2]", [R(1, 5), 200]),
        ("y[1] = 2\nn = 3\n", [2]),
        ("y = [1, 2], y[2] = 2", [1, 2]),
        (pd.DataFrame({"\ufeffy ": [1, 2], "MU": [0, 0]}), [1, 2]),
    ],
)
def test_data_as_typed(given, data):
    assert NORMAL.expect("mu", given) == R(sum(data)) / (len(data) + 1)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *((f"y = [{text}]", "one number or two") for text in ("1,000", "1,200, 2,500", "1,5, 2,5")),
        ("y = [1,5; 2,5]", "cannot part items"),
        *((f"y = [{text}]", "new item") for text in ("1 -2", "1, 2 −3", "1\n-2")),
        *((f"y = [1, {mark}]", "missing") for mark in ("NA", "N/A", "NaN", "None", "null")),
        ("y = [1, Inf]", "infinite"),
        ("y = [2024-11-15]", "date"),
        ("y = [1·5]", "decimal point"),
        ("y[1] = 2 +- 1, n = 1", "uncertainty"),
        ("y[1] <- 3, n = 1", "assignment"),
        ("y[1] = 2 n = 3", "comma"),
        *((f"{place} = 4, n = 3", "outside y") for place in ("y[0]", "y[-1]", "y[4]", "y[n + 1]")),
        ("y[4] > 1, n = 3", "outside y"),
        ("y[1.5] = 1, n = 3", "whole number"),
        ("y[1, 2] = 1, n = 3", "more indices"),
        ("y = [1, 2], y[1] = 3", "two different values"),
        ({"y": ["1.5", "2,5"]}, r'y\[1\] must be a number, but holds the text "1.5"'),
        ({"mean(y)": 1, "n": "3"}, "n must be a number"),
        ({"mean(y)": "1", "n": 3}, "must be a number"),
        ({"y": pd.Series(pd.to_timedelta([1, 2], unit="D"))}, "duration"),
        ({"y": np.arange(20_000).astype("m8[s]")}, "duration"),
        ({"y": pl.Series([datetime.date(2020, 1, 1)])}, "date"),
    ],
)
def test_data_that_would_be_misread(given, words):
    with pytest.raises(bs.ModelError, match=words):
        NORMAL.expect("mu", given)


WAYS_IN = {
    "given": lambda values: LINE.expect("b", values),
    "in parts": lambda values: LINE.expect("b", [{k: v} for k, v in values.items()]),
    "subs": lambda values: LINE.posterior("b", "y").subs(values).mean(),
    "compiled": lambda values: LINE.posterior("b", "y").compile()(values).mean(),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_every_way_in(way):
    ask, x = WAYS_IN[way], pd.Series({"u": 1, "v": 2})
    assert float(ask({"x": x, "y": pd.Series({"u": 0, "v": 6})})) == pytest.approx(2)
    lagged = pd.Series([1, 2, 7])
    assert float(ask({"x": lagged[:-1], "y": lagged[1:]})) == pytest.approx(16 / 6)
    for values, words in [
        ({"x": x, "y": pd.Series({"v": 6, "u": 0})}, "another order"),
        ({"x": x, "y": pd.Series({"u": 6, "w": 0})}, "some in common"),
        ({"x": ["1", "2"], "y": [0, 6]}, "text"),
        ({"x": [1, 2], "y": pd.to_timedelta([0, 6], unit="s")}, "duration"),
    ]:
        with pytest.raises(bs.ModelError, match=words):
            ask(values)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_that_was_meant_for_the_model_is_not_dropped(frame):
    for columns in ({"Y": [3, 3], "x": [1, 1]}, {"y": [3, 3], "X": [1, 1]}):
        with pytest.raises(bs.ModelError, match="Rename it"):
            LINE.expect("b", frame(columns))
    assert LINE.expect("b", [frame({"Y": [9, 9], "x": [1, 1]}), "y = [3, 3]"]) == 2
    with pytest.warns(bs.UnusedDataWarning, match="outcome"):
        LINE.expect("b", frame({"outcome": [3, 3], "x": [1, 1]}))


def test_constants_given_element_by_element():
    assert LINE.expect("b", "x[1] = 1, x[2] = 2, y = [0, 6]") == 2
    with pytest.raises(bs.ModelError, match="outside x"):
        LINE.expect("b", "x[0] = 1, x[1] = 2, y = [0, 6]")


def test_a_column_of_rows_is_no_column_of_numbers():
    with pytest.raises(bs.ModelError, match="is a row"):
        LINE.expect("b", {"x": np.array([[1], [2]]), "y": [0, 6]})


def test_the_length_of_the_data_is_observed():
    plate = "m ~ Normal(0, sd=1); y[i] ~ Normal(m, sd=1) for i in 1..n; "
    model = bs.Model(plate + "r ~ Exponential(1); n ~ Poisson(r)")
    assert model.expect("r", "y = [0, 6]") == R(3, 2)
    for wrong, given in ((model, "y = [0, 6], n = 3"), (bs.Model(plate + "n = 3"), "y = [0, 6]")):
        with pytest.raises(bs.ModelError, match="n is 3, but the data make it 2"):
            wrong.expect("m", given)


def test_labels_match_in_either_unicode_form():
    apart = unicodedata.normalize("NFD", "pipé")
    for text in (COIN, unicodedata.normalize("NFD", COIN)):
        model = bs.Model(text)
        assert model.prob(f'h = "{apart}"') == model.prior("h").pmf(apart) == R(3, 4)
        assert model.expect("k", {"h": apart}) == model.expect("k", {"h": "pipé"}) == 1


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ('h == "Fair"', "Did you mean fair"),
        ('h != "loaded"', "not a value of h"),
        ("h == fair", "needs quotes"),
        ("h == 1", "never 1"),
        ('k == "1"', "takes numbers"),
        ('h == "fair" or "pipé"', "its own comparison"),
        ("k == 0 or 1", "its own comparison"),
        ("k == a or b", "its own comparison"),
    ],
)
def test_a_condition_that_could_never_be_meant(test, words):
    for ask in (
        lambda: bs.Model(f"{COIN}; j ~ Bernoulli(1 if {test} else 0)").expect("j"),
        lambda: bs.Model(COIN).prob(test),
        lambda: bs.Model(COIN).expect("k", f"not ({test})"),
    ):
        with pytest.raises(bs.ModelError, match=words):
            ask()


def test_labels_in_data():
    model = bs.Model(
        't ~ Normal(0, sd=1); y[i] ~ Normal(t if g[i] == "on" else 0, sd=1) for i in 1..n'
    )
    compiled = model.posterior("t", "y").compile()
    for ask in (lambda v: model.expect("t", v), lambda v: compiled(v).mean()):
        assert [ask({"g": [g, "off"], "y": [2, 2]}) for g in ("on", "off")] == [1, 0]
        for groups in (["On", "Off"], ["on", "on "], [1, 0]):
            with pytest.raises(bs.ModelError, match='"on"'):
                ask({"g": groups, "y": [2, 2]})


def test_events_as_typed():
    assert DICE.ask("P(x = y = 1)") == R(1, 9)
    assert DICE.ask("P(x = 1 or y = 2)") == R(5, 9)
    for event in ("x > 1,5", "x and y > 1", "x + 1"):
        with pytest.raises(bs.ModelError, match="comparison"):
            DICE.prob(event)


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("X ~ Density(3*x^2, 0, 1)", R(3, 4)),
        ("X ~ Density(1/a, 0, a)", sp.Symbol("a") / 2),
        ("X ~ Density(X^2(1 - X), 0, 1)", R(3, 5)),
        ("X ~ Density((X(1 - X))^2*X, 0, 1)", R(4, 7)),
        ("X ~ Density(X²e^(-X), 0, Inf)", 3),
        ("X ~ Poisson(1 + floor(Phi(50)) + ceil(-Phi(50)))", 1),
        ("X ~ Categorical({True: 0.3, False: 0.7})", R(3, 10)),
        ("T ~ Beta(2, 1); X | T = t ~ Bernoulli(t)", R(2, 3)),
        ("z[1] ~ Poisson(1); z[i] ~ Poisson(z[i - 1] + 1) for i in 2..3; X = sum(z)", 6),
    ],
)
def test_models_as_typed(text, mean):
    assert bs.Model(text).expect("X") == mean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x[i] ~ Poisson(1) for i in 1..3; x[2] ~ Poisson(5)", "declared twice"),
        ("x[i] ~ Poisson(1) for i in 1..n; x[2] ~ Poisson(5)", "declared twice"),
        ("x ~ Dirichlet([1, 1]); x[1] ~ Beta(2, 2)", "declared twice"),
        ("t ~ Density(3*x^2, 0, 1)", "does not hold t"),
        ("x ~ Beta(1, 1); t ~ Truncated(Density(2*x, 0, 1), 0, 1/2)", "does not hold t"),
        *((f"x ~ Density({f}, 0, 1)", "brackets") for f in ("e^-2x", "e^2x", "2^3x", "√2x")),
        ("k ~ Bernoulli(1/2); x ~ Density(x^k(1 - x)^(1 - k), 0, 1)", "brackets"),
        ("x ~ Density(eˣ, 0, 1)", "power"),
        ("h ~ Bernoulli(1/2); k | h = 1 ~ Poisson(3)", "one value only"),
        ("h ~ Bernoulli(1/2); k ~ Poisson({0: 1, 1: 2, 1: 3}[h])", "same key twice"),
        ('h ~ Categorical({"a": 1}); k ~ Poisson(h)', "takes labels"),
    ],
)
def test_models_that_would_be_misread(text, words):
    with pytest.raises(bs.ModelError, match=words):
        bs.Model(text)


def test_a_written_density_keeps_its_variable():
    u, w = sp.symbols("u w")
    cubic = bs.Density(3 * u**2, 0, 1)
    assert bs.Model({w: cubic}).expect(w) == R(3, 4)
    assert bs.Model("w ~ prior", prior=cubic).expect("w") == R(3, 4)
    assert bs.Model({w: bs.IID(cubic, 2)}).expect("sum(w)") == R(3, 2)
    assert bs.Mixture([0.5, 0.5], [cubic, bs.Beta(1, 1)]).mean() == R(5, 8)
    with pytest.raises(bs.ModelError, match="does not hold"):
        bs.Density(u * w, 0, 1)


def test_shares_counted_by_pandas_keep_their_values():
    shares = pd.Series([5, 0, 5, 5]).value_counts(normalize=True)
    assert bs.Categorical(shares).mean() == R(15, 4)


def test_one_mistyped_link_among_several():
    model = bs.Model("theta ~ Beta(1, 1); j ~ Binomial(5, theta); k ~ Binomial(5, thetta)")
    with pytest.warns(bs.UnusedDataWarning, match="thetta is not declared"):
        model.expect("theta", "j = 1, k = 4")
    model = bs.Model("mu ~ N(0, sd=1); s ~ Exp(1); y ~ N(mu, sd=s); z ~ N(muu, sd=s)")
    with pytest.warns(bs.UnusedDataWarning, match="muu is not declared"):
        model.expect("mu", "y = 1, z = 2, s = 1")
    arms = bs.Model("a ~ Beta(1, 1); b ~ Beta(1, 1); j ~ Binomial(2, a); k ~ Binomial(2, b)")
    assert arms.expect("a", "j = 2, k = 0") == R(3, 4)


def test_a_crash_of_the_command_is_no_refuted_claim(monkeypatch, capsys):
    monkeypatch.setattr(cli.ask, "run", lambda options: 1 / 0)
    assert cli.main(["ask", "x ~ Beta(1, 1)", "E[x]"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_lone_e_is_a_name():
    uniform = bs.Model("x ~ Uniform(0, 1)")
    assert uniform.ask("P(x < e^-1)") == sp.exp(-1)
    assert uniform.prob("x < e", {"e": 0.1}) == sp.Rational(1, 10)


@pytest.mark.parametrize("given", ["y[i]", "y[k] = 1", "y[i], y[j]"])
def test_an_indexed_name_after_the_bar_is_not_the_whole_plate(given):
    model = bs.Model("p ~ Uniform(0, 1); y[i] ~ Bernoulli(p) for i in 1..n")
    with pytest.raises(bs.ModelError, match="whole plate"):
        model.posterior("p", given)


def test_a_lazy_frame_is_to_be_collected():
    model = bs.Model("r ~ Gamma(1, rate=1); y[i] ~ Poisson(r) for i in 1..n")
    with pytest.raises(bs.ModelError, match="collect"):
        model.expect("r", pl.LazyFrame({"y": [1, 4]}))
    assert model.expect("r", pl.DataFrame({"y": [1, 4]})) == 2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"g": [1.5, 1], "y": [1, 2]}, "whole numbers"),
        ({"g": [1, 2], "y": np.array([b"1", b"2"])}, "bytes"),
        ("g = [1, 2], y = [0]*2", "arithmetic on lists"),
    ],
)
def test_data_that_are_no_list_of_numbers(given, words):
    model = bs.Model(
        "t[j] ~ Normal(0, sd=1) for j in 1..2; y[i] ~ Normal(t[g[i]], sd=1) for i in 1..n"
    )
    with pytest.raises(bs.ModelError, match=words):
        model.posterior("t[1]", given)


@pytest.mark.parametrize(
    "law, words",
    [
        ("Categorical([1/6]*6)", "arithmetic on lists"),
        ("Categorical([1/n]*n)", "arithmetic on lists"),
        ("Categorical([0.1, 0.2] + [0.3, 0.4])", "arithmetic on lists"),
        ("Dirichlet(3*[1])", "arithmetic on lists"),
        ("Poisson(1.5 E-3)", "exponent of ten"),
        ("Poisson(1.5D-3)", "exponent of ten"),
    ],
)
def test_an_argument_as_another_language_writes_it_is_refused(law, words):
    with pytest.raises(bs.ModelError, match=words):
        bs.Model(f"x ~ {law}")
