"""Exact answers with more digits than Python prints, and numbers that stay unwritten."""

import json
import pickle
import sys

import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.cli import main

# The mean of x is 1 + 1/(3^5000 7^3000), whose denominator has 4,921 digits.
MODEL = "x ~ Normal(1 + 1/3^2500/3^2500/7^1500/7^1500, sd=1)"
MEAN = 1 + sp.Rational(1, 3**5000 * 7**3000)
PRINTERS = [str, repr, sp.latex, sp.pretty, bs.latex, bs.text]


@pytest.mark.parametrize("show", PRINTERS)
@pytest.mark.parametrize("target", ["x", "a*x", "exp(x)"])
def test_a_long_answer_prints_its_first_digits(show, target):
    limit = sys.get_int_max_str_digits()
    shown = show(bs.Model(MODEL).expect(target))
    assert len(shown) < 200
    assert ("1.5000000000" if "exp" in target else "1.0000000000") in shown
    assert sys.get_int_max_str_digits() == limit


def test_it_is_still_the_exact_rational():
    mean = bs.Model(MODEL).expect("x")
    assert mean.is_Rational
    assert {mean, pickle.loads(pickle.dumps(mean)), MEAN} == {MEAN}
    assert (mean - 1) * 3**5000 * 7**3000 == 1


def test_a_change_point_prints():
    model = bs.Model("""c ~ DiscreteUniform(1, n - 1); a ~ Exponential(1); b ~ Exponential(1)
        y[i] ~ Poisson(a if i <= c else b) for i in 1..n""")
    assert str(model.expect("c", {"y": [3, 4] * 20 + [1, 0] * 25})).endswith("...")


def test_the_command_line_prints_it(capsys):
    assert main(["ask", MODEL, "E[x]", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["value"] == 1


def test_a_long_bad_value_raises_our_own_error():
    with pytest.raises(bs.BayesSymError):
        bs.Bernoulli(10**5000)


def test_an_unwritten_number_prints_as_its_formula():
    assert str(bs.Poisson(3).pdf(5000)) == "exp(-3)*(3**5000)/gamma(5001)"
    chance = bs.Model("x ~ Exponential(1)").prob("x < exp(-2200)")
    assert str(2 * chance) == "2*(1 - exp(-exp(-2200)))"
