"""Every step of a derivation agrees with the one before, and a corrupted step does not."""

from dataclasses import replace

import pytest
import sympy as sp
from reference import CLOSED_TOPICS, SUMMARIES, given_of, problems

import bayes_sym as bs
from bayes_sym.render.derivation import Derivation, Line


def closed_forms():
    """The first closed summary of each reference problem."""
    for problem in problems(*CLOSED_TOPICS):
        checks = (c for c in problem["checks"] if c["query"] in SUMMARIES and "raises" not in c)
        if check := next((c for c in checks if c["closed"]), None):
            yield pytest.param(problem["model"], check, id=problem["id"])


@pytest.mark.parametrize("text, check", [*closed_forms()][::3])
def test_reference_derivations_pass(text, check):
    posterior = bs.Model(text).posterior(check["target"], given_of(check) or None)
    of = check["query"] if check["query"] in ("mean", "mode") else None
    verdict = posterior.derivation(of).check()
    assert verdict.status == "agrees", verdict


@pytest.mark.parametrize(
    "text, target, given, of",
    [
        ("theta ~ Beta(a, b); k ~ Binomial(n, theta)", "theta", "k", "mean"),
        ("mu ~ Normal(m, sd=t); y[i] ~ Normal(mu, sd=s) for i in 1..n", "mu", "y", None),
    ],
)
def test_each_corrupted_step_is_caught(text, target, given, of):
    derivation = bs.Model(text).posterior(target, given).derivation(of)
    lines = [comparison.line for comparison in derivation.comparisons()]
    assert len(lines) > 5 and derivation.check()
    for line in lines:
        factor = 1 + line.variables[0] ** 2 if line.relation == "∝" else sp.Rational(1000001, 10**6)
        wrong = replace(line, expr=line.value * factor, names={})
        parts = [*derivation.parts[: derivation.parts.index(line)], wrong]
        verdict = replace(derivation, parts=parts).check()
        assert verdict.status == "refuted"
        assert verdict.read_as.startswith(f"step {derivation.steps.index(line) + 1}:")


def test_a_dropped_constant_needs_the_sign_of_proportion():
    x, c = sp.symbols("x c")
    line = Line(x**2, "∝", left=c * x**2, variables=(x,))
    assert Derivation([line]).check()
    assert not Derivation([replace(line, relation="=")]).check()
    assert not Derivation([replace(line, expr=sp.S.Zero)]).check()


def test_steps_in_matrices_of_unknown_size():
    n, p = sp.symbols("n p")
    x, v = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("V", p, p)
    left = (x.T * x * v).inv()
    assert Derivation([Line(v.inv() * (x.T * x).inv(), left=left)]).check()
    assert Derivation([Line((x.T * x).inv() * v.inv(), left=left)]).check().status == "refuted"
