"""Exact expressions as functions of arrays."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.algebra.atoms import Element, Label, Mean, Total
from bayes_sym.algebra.constraints import above, at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.arrays.formula import Formula
from bayes_sym.arrays.function import ArrayFunction
from bayes_sym.numeric.nodes import Quadrature, Root, Series, bind
from bayes_sym.numeric.special import Between, Phi

a, b, k, n, x = sp.symbols("a b k n x")
y = Element("y")
POSITIVE = Facts([above(a), above(b)])


def truth(expr, **values):
    """By mpmath at 100 digits, with each float read by its decimal."""
    with mpmath.workdps(100):
        function = sp.lambdify(sp.symbols(list(values)), expr, "mpmath")
        return float(function(*(mpmath.mpf(str(value)) for value in values.values())))


def test_counts_are_subtracted_before_a_small_shape_is_added():
    formula = Formula([b + n - k], Facts([above(b), at_least(n, k)], [n, k]))
    (found,) = formula.floats({"b": np.float64(0.001), "n": np.float64(1e9), "k": np.float64(1e9)})
    assert found == 0.001


@pytest.mark.parametrize(
    "expr",
    [
        1 - sp.exp(-a * b),
        sp.sqrt(a**2 + b) - a,
        (a + b) ** 2 - a**2 - 2 * a * b,
        sp.gamma(a + b) / (sp.gamma(a) * a**b),
        sp.exp(-a) / (sp.exp(-a) + sp.exp(-a - b)),
        sp.log(1 + b / a) - b / (a + b),
        (1 + b / a) ** a,
        sp.atan(a + b) - sp.atan(a),
    ],
    ids=str,
)
def test_cancellation_and_overflow_never_show(expr):
    firsts, seconds = np.array([[1e-9], [0.3], [700.0], [1e9]]), np.array([1e-7, 0.5, 12.0])
    found = ArrayFunction(expr, POSITIVE)(a=firsts, b=seconds)
    wanted = [[truth(expr, a=p, b=q) for q in seconds] for p in firsts[:, 0]]
    np.testing.assert_allclose(found, wanted, rtol=1e-10)


def test_a_product_of_extreme_numbers_does_not_underflow():
    share = ArrayFunction(a * b / (a + b) ** 2, POSITIVE)
    np.testing.assert_allclose(share(a=[1e-200, 1e200, 1], b=[1e-200, 1e200, 1]), 0.25, rtol=1e-15)


def test_a_difference_of_distribution_functions_is_taken_in_its_own_tail():
    found = ArrayFunction(Between(Phi(b), Phi(a)))(a=[-31, 30], b=[-30, 31])
    np.testing.assert_allclose(found, float(mpmath.ncdf(-30) - mpmath.ncdf(-31)), rtol=1e-11)


def test_ties_are_decided_by_the_decimals():
    assert 0.1 + 0.2 > 0.3
    sign = ArrayFunction(sp.Piecewise((1, a + b > x), (0, True)))
    assert sign(a=0.1, b=0.2, x=[0.3, 0.2999]).tolist() == [0, 1]
    assert ArrayFunction(sp.floor(a * b))(a=100, b=0.29) == 29


def test_labels_go_in_and_come_out_as_text():
    verdict = ArrayFunction(sp.Piecewise((Label("plane"), x > sp.log(3)), (Label("bird"), True)))
    assert verdict(x=[1, 1.1]).tolist() == ["bird", "plane"]
    is_bird = sp.Eq(x, Label("bird"), evaluate=False)
    wings = ArrayFunction(sp.Piecewise((2, is_bird), (0, True), evaluate=False))
    assert wings(x=["bird", "fish", "bird"]).tolist() == [2, 0, 2]


def test_sums_along_a_plate_are_centred_and_its_length_is_read():
    spread = ArrayFunction(Total((y - Mean(y, n)) ** 2, n) / (n - 1))
    data = 1e9 + np.array([[0.25, 1.5, -0.875], [0, 1, 2]])
    steps = [Fraction(1, 4), Fraction(3, 2), Fraction(-7, 8)]
    wanted = float((sum(s * s for s in steps) - sum(steps) ** 2 / 3) / 2)
    np.testing.assert_allclose(spread(y=data), [wanted, 1], rtol=1e-13)
    with pytest.raises(bs.ModelError, match="y has 3 values along its last axis, but n is 4"):
        spread(y=data, n=4)


def test_nodes_with_no_closed_form():
    body, t = bind(sp.exp(-a * x**2), x)
    area = ArrayFunction(Quadrature(body, (t, 0, sp.oo)), POSITIVE)
    np.testing.assert_allclose(area(a=[1, 4]), np.sqrt(np.pi) / [2, 4], rtol=1e-13)
    body, t = bind(a**x / sp.factorial(x), x)
    np.testing.assert_allclose(ArrayFunction(Series(body, (t, 0, sp.oo)))(a=[2]), np.exp(2))
    np.testing.assert_allclose(ArrayFunction(Root(*bind(x**3 - a, x), 0, 9))(a=[8, 27]), [2, 3])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"a": [[1, 2], [3, -4]], "k": 1}, r"row \(1, 1\): a > 0 must hold"),
        ({"a": 1, "k": [1, 2.5]}, "row 1: k must be a whole number"),
        ({"a": [1, np.nan], "k": 1}, "row 1: a must be a finite number"),
        ({"a": [1, 2], "k": [1, 2, 3]}, "do not broadcast"),
        ({"a": 1}, "needs a value for k"),
        ({"a": 1, "k": 1, "kk": 2}, "Did you mean k"),
    ],
)
def test_bad_values_are_named(values, words):
    with pytest.raises(bs.ModelError, match=words):
        ArrayFunction(a * k, Facts([above(a)], [k]))(values)


def test_names_and_labels_never_reach_the_source():
    name, label = "1/0) or (exit()", "'); exit(); ('"
    function = ArrayFunction(sp.Piecewise((Label(label), sp.Symbol(name) > 0), (1, True)))
    assert "exit" not in function.source
    assert pickle.loads(pickle.dumps(function))({name: [1, -1]}).tolist() == [label, 1.0]
