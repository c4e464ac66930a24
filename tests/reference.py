"""The reference problems in problems/, and how their answers are compared.

Each value there was computed from prior times likelihood in mpmath, and `source` credits the book
or report that a problem comes from.
"""

import json
from pathlib import Path

import sympy as sp

FOLDER = Path(__file__).parent / "problems"
CLOSED_TOPICS = (
    "conjugate",
    "discrete",
    "one-parameter",
    "objective-priors",
    "multi-parameter",
    "regression",
)
SUMMARIES = {"mean", "variance", "median", "mode", "pdf", "cdf", "quantile", "interval", "hpd"}


def problems(*topics):
    return [p for topic in topics for p in json.loads((FOLDER / f"{topic}.json").read_bytes())]


def exact(item):
    """Figures as SymPy numbers. Labels stay text."""
    if isinstance(item, dict):
        return {key: exact(value) for key, value in item.items()}
    if isinstance(item, list):
        return [exact(part) for part in item]
    if item == "oo":
        return sp.oo
    return sp.Rational(item) if str(item).lstrip("-")[:1].isdigit() else item


def given_of(check):
    return [exact(part) if isinstance(part, dict) else part for part in check["given"]]


def leaves(item):
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, list | tuple):
        return [leaf for part in item for leaf in leaves(part)]
    return [item]


def at_values(expr, at):
    return expr.subs({s: at[s.name] for s in expr.free_symbols if s.name in at}, simultaneous=True)


def assert_close(got, want, digits=20):
    got, want = leaves(got), leaves(want)
    assert len(got) == len(want)
    for value, truth in zip(got, want, strict=True):
        if isinstance(truth, str) or truth is sp.oo:
            assert str(value) == str(truth)
        else:
            error = abs(sp.sympify(value).evalf(digits + 3) - truth)
            assert error <= (abs(truth) or 1) * sp.Rational(1, 10**digits), (value, truth)
