"""bayes-sym verify: what it prints and how it exits."""

import json
from pathlib import Path

import pytest

import bayes_sym as bs
from bayes_sym.cli import main

LECTURES = Path(__file__).parents[2] / "notebooks" / "claims"
COIN = "theta ~ Uniform(0, 1)\nk ~ Binomial(n, theta)\n"
TRUE, FALSE = "claim E[theta | k] = (k + 1)/(n + 2)\n", "claim E[theta | k] = k/n\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def verify(content, *options):
        monkeypatch.chdir(tmp_path)
        Path("a.bayes").write_bytes(content.encode())
        return main(["verify", "a.bayes", *options]), capsys.readouterr().out

    return verify


def test_true_claims(run):
    assert run(COIN + TRUE) == (0, "a.bayes:3: proved: E[theta | k] = (k + 1)/(n + 2)\n1 proved\n")


def test_a_refuted_claim_has_its_line_and_the_right_formula(run):
    status, out = run(COIN + TRUE + FALSE)
    assert status == 1
    assert "a.bayes:4: refuted: E[theta | k] = k/n\n  correct: (k + 1)/(n + 2)\n" in out


def test_a_bad_claim_or_model_does_not_stop_the_others(run):
    status, out = run(
        COIN
        + "claim E[theta | k] = (k + 1\n"
        + FALSE
        + "---\nx ~ Betta(1, 1)\nclaim E[x] = 1\n---\n"
        + COIN
        + TRUE
    )
    assert status == 2
    assert "a.bayes:3: error: line 3, column 22" in out and "a.bayes:6: error: " in out
    assert out.endswith("1 proved, 1 refuted, 2 error\n")


def test_undecided(run):
    assert run(COIN + TRUE, "--seconds", "1e-9")[0] == 3


def test_a_missing_file_and_a_file_without_claims(run):
    status, out = run(COIN, "none.bayes")
    assert status == 2 and "no claim" in out and "none.bayes: error" in out


def test_json(run):
    status, out = run(
        COIN + FALSE + "claim theta | k ~ Beta(k + 1, n - k + 1)\nclaim ?", "--format", "json"
    )
    refuted, proved, bad = json.loads(out)
    assert (refuted["file"], refuted["line"], refuted["status"]) == ("a.bayes", 3, "refuted")
    assert refuted["counterexample"] == {"k": "1", "n": "1"} and refuted["values"] == ["2/3", "1"]
    assert "Beta(k + 1, n - k + 1)" in proved["correct"]
    assert (status, bad["status"], bad["claim"]) == (2, "error", "?")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + (TRUE + COIN).replace("\n", "\r\n"),
        COIN + "\tClaim:\u00a0E[θ ∣ k] = (k + 1)/(n + 2).  # Laplace",
        COIN + "claim E[theta | k]\n    = (k + 1)/\n    c\n    where c = n + 2",
        COIN + "claim $E[\\theta | k] =\n  \\frac{k + 1}{n + 2}$\n",
        "---\nclaim ~ Uniform(0, 1)\nclaim E[claim] = 1/2\n---\n",
    ],
)
def test_files_as_people_type_them(run, content):
    status, out = run(content)
    assert status == 0 and out.endswith("\n1 proved\n")


def test_a_model_is_read_from_a_file_that_has_claims():
    assert bs.Model(COIN + TRUE).expect("theta", "k = 1, n = 2") * 2 == 1
    with pytest.raises(bs.ModelError, match="second model"):
        bs.Model(COIN + "---\n" + COIN)


@pytest.mark.parametrize("name", ["mit-lecture-14", "stanford-lecture-12", "stanford-slips"])
def test_the_lectures(name, capsys):
    main(["verify", str(LECTURES / f"{name}.bayes"), "--format", "json", "--seconds", "120"])
    statuses = {result["status"] for result in json.loads(capsys.readouterr().out)}
    assert statuses == {"refuted"} if "slips" in name else statuses <= {"proved", "agrees"}


def test_a_claim_goes_on_after_a_comment(tmp_path):
    path = tmp_path / "notes.bayes"
    path.write_text("x ~ Poisson(m)\ny = x^2\nclaim E[y] = m\n  # and the square\n\n  + m^2\n")
    assert main(["verify", str(path)]) == 0


@pytest.mark.parametrize("where", ["\n  where a = 2\n  b = 3", " where\n  a = 2\n\tb = 3"])
def test_a_condition_indented_under_where_belongs_to_its_claim(tmp_path, where):
    path = tmp_path / "notes.bayes"
    path.write_text(f"t ~ Beta(a, b)\nclaim E[t] = 2/5{where}\nclaim E[t] = a/(a + 3)\n")
    assert main(["verify", str(path)]) == 1
