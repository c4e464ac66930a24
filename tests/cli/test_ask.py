import json

import pytest
from scipy import stats

from bayes_sym.cli import main

COIN = "theta ~ Beta(a, b); k ~ Binomial(n, theta)"
SEEN = "k = 3, n = 5, a = 1, b = 1"
QUERIES = ["theta | k", "E[theta | k]", f"Interval[theta, 0.95 | {SEEN}]"]


def asked(capsys, *arguments):
    assert main(["ask", *arguments]) == 0
    return capsys.readouterr().out


def test_the_first_command_of_the_readme(capsys):
    first, second, third = asked(capsys, COIN, *QUERIES).splitlines()
    assert (first, second) == ("Beta(a + k, b + n - k)", "(a + k)/(a + b + n)")
    assert third.endswith("≈ [0.2228, 0.8819]")


def test_latex_with_more_digits(capsys):
    out = asked(capsys, COIN, f"E[theta | {SEEN}]", "--format", "latex", "--digits", "8")
    assert out == "\\frac{4}{7} \\approx 0.57142857\n"


def test_json_has_families_and_floats(capsys):
    law, mean, interval = json.loads(asked(capsys, COIN, *QUERIES, "--format", "json"))
    assert (law["family"], law["params"]) == ("Beta", {"a": "a + k", "b": "b + n - k"})
    assert mean["value"] is None
    assert interval["value"] == pytest.approx(stats.beta(4, 3).interval(0.95), rel=1e-12)


def test_labels_infinities_and_vectors(capsys):
    model = 'h ~ Categorical({"a": 0.2, "b": 0.8}); x ~ Pareto(1, 1); u ~ Normal(1/3, sd=1)'
    queries = ["MAP[h]", "E[x]", "E[u, 2*u]"]
    assert asked(capsys, model, *queries).splitlines() == [
        '"b"',
        "oo",
        "[1/3, 2/3] ≈ [0.3333, 0.6667]",
    ]
    values = [r["value"] for r in json.loads(asked(capsys, model, *queries, "--format", "json"))]
    assert values == [None, "oo", [1 / 3, 2 / 3]]


def test_a_model_from_a_file(capsys, tmp_path):
    (tmp_path / "coin.bayes").write_text(COIN)
    assert asked(capsys, str(tmp_path / "coin.bayes"), "theta | k") == "Beta(a + k, b + n - k)\n"


def test_bad_input_gives_status_2_and_no_traceback(capsys):
    assert main(["ask", COIN, "E[thetta | k]"]) == 2
    assert "Did you mean theta?" in capsys.readouterr().err


def test_the_ends_of_a_narrow_interval_are_told_apart(capsys):
    line = asked(capsys, "x ~ Normal(1e6, sd=0.01)", "Interval[x, 0.95]")
    low, high = map(float, line.split("≈")[1].strip(" []\n").split(","))
    assert (low, high) == pytest.approx((1e6 - 0.0196, 1e6 + 0.0196), abs=0.005, rel=0)
