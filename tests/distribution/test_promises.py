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
