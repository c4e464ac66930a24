"""Sums over a few values, where a formula for many would slip."""

import pytest
import sympy as sp

import bayes_sym as bs


def test_a_value_left_out_of_a_family():
    assert bs.Model("a ~ DiscreteUniform(1, 4)").expect("a", "a != 2") == sp.Rational(8, 3)


def test_a_maximum_keeps_the_condition_that_decided_it():
    model = bs.Model("a ~ Bernoulli(0.8); b ~ Binomial(2, 1/2^a); c ~ DiscreteUniform(0, 3)")
    # (a, b) is (0, 2), (1, 0), (1, 1) or (1, 2), and the target is then 2, 0, 1/2 or 3/2.
    post = model.posterior("(b + abs(a - c))/2", "c == max(a, b)")
    assert post.pmf(1) == 0
    assert post.mode() == sp.Rational(1, 2)


def test_a_fraction_of_finite_variables_has_atoms():
    model = bs.Model("a ~ Binomial(3, 3/4); b ~ Binomial(2, 1 if a > 1 else 1/4)")
    assert model.posterior("a/(b^2 + 1)").median() == sp.Rational(3, 5)


def test_a_whole_variable_has_no_atom_between_integers():
    model = bs.Model("b ~ Bernoulli(1/2); c ~ Binomial(3, 1/2); z = c/(b^2 + 1)")
    assert model.posterior("c", "z = 1/2").modes() == [1]


@pytest.mark.parametrize("total, want", [(0, 0), (2, sp.Rational(3, 8)), (5, 6)])
def test_a_formula_in_the_data_holds_at_every_value(total, want):
    model = bs.Model("a ~ Binomial(2, 3/4); b ~ DiscreteUniform(0, 3); s = a + b")
    assert model.expect("a*b", "s").subs("s", total) == want


def test_a_table_in_the_target_needs_every_key():
    model = bs.Model("k ~ DiscreteUniform(0, 2); z = [10, 20, 30][k]")
    assert model.expect("z", "k > 0") == 15
    with pytest.raises(bs.ModelError, match="table lacks"):
        model.prob("z > 15")


def test_a_family_is_recognised_where_its_chance_may_be_one():
    model = bs.Model("a ~ Bernoulli(0.8); b ~ Binomial(3, 1/(a + 1))")
    # At a = 0, b is 3; at a = 1, the generating function is ((1 + s)/2)^3.
    assert model.expect("1/4^b") == sp.Rational(1, 5 * 64) + sp.Rational(4 * 125, 5 * 512)


def test_a_summary_that_is_certain_in_one_case():
    model = bs.Model("""b ~ Binomial(1, 1/2); c ~ DiscreteUniform(b, b + 1)
        y[i] ~ Binomial(2, 1/2^b) for i in 1..3""")
    assert model.expect("c", "mean(y) = 2") == sp.Rational(1, 2) + sp.Rational(1, 65)


def test_draws_keep_the_case_where_a_hidden_chance_is_one():
    model = bs.Model("""a ~ DiscreteUniform(1, 2); b ~ Binomial(a, 0.8)
        y[i] ~ Binomial(2, 1/2^abs(a - b)) for i in 1..3""")
    draws = model.sample("y[2] = 2", draws=1000, rng=0, progress=False)
    # The likelihood of a is (0.8 + 0.2/4)^a.
    assert (draws["a"] == 1).mean() == pytest.approx(1 / 1.85, abs=0.04)
