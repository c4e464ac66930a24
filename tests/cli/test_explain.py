import pytest

from bayes_sym.cli import main

COIN = ["theta ~ Beta(a, b); k ~ Binomial(n, theta)", "theta | k"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "So theta | k ~ Beta(a + k, b + n - k)."),
        (["--format", "latex", "--style", "mit"], r"f_{\Theta \mid K}(\theta \mid k)"),
        (["--format", "markdown"], "$$\n\\begin{aligned}"),
        (["--beamer"], r"\begin{frame}"),
    ],
)
def test_a_derivation_is_printed(capsys, options, expected):
    assert main(["explain", *COIN, *options]) == 0
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(("options", "kind"), [([], "{article}"), (["--beamer"], "{beamer}")])
def test_a_document_is_saved(tmp_path, options, kind):
    assert main(["explain", *COIN, "-o", str(tmp_path / "notes.tex"), *options]) == 0
    assert kind in (tmp_path / "notes.tex").read_text()


@pytest.mark.parametrize("name", ["notes.doc", "missing/notes.tex"])
def test_a_bad_path_gives_status_2(capsys, tmp_path, name):
    assert main(["explain", *COIN, "-o", str(tmp_path / name)]) == 2
    assert capsys.readouterr().err.startswith("error: ")
