"""Every example in the manual runs and prints what the manual says."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from bayes_sym.cli import main
from bayes_sym.families import FAMILIES
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.notation.specs import COMPOUNDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.usefixtures("registry")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert runner.run(examples).failed == 0


def test_the_first_command_of_the_readme(capsys):
    command = blocks(PAGES[0], "sh")[0].partition("bayes-sym ")[2]
    assert main(shlex.split(command)) == 0
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


def test_every_family_is_in_the_manual():
    page = (ROOT / "docs" / "families.md").read_text("utf-8")
    assert [n for n in (*FAMILIES, *VECTOR_FAMILIES, *COMPOUNDS) if f"`{n}(" not in page] == []
