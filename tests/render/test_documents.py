"""What we write is read by the real programs: pdflatex and KaTeX."""

import json
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest
from reference import CLOSED_TOPICS, SUMMARIES, given_of, problems

import bayes_sym as bs
from bayes_sym.render import documents

NODE_FOLDER = Path(__file__).parents[2] / ".ci"
PARSE = """
const katex = require("katex");
for (const [code, displayMode] of JSON.parse(require("fs").readFileSync(0)))
    katex.renderToString(code, {displayMode, strict: "error"});
"""
AWKWARD = r"50% & up_down $x^2 \input{a} <b>#1~é β 雨"

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def node(script, text=""):
    return subprocess.run(
        ["node", "-e", script],
        input=text,
        capture_output=True,
        text=True,
        cwd=NODE_FOLDER if NODE_FOLDER.is_dir() else None,
    )


def labelled():
    table = f'{{"{AWKWARD}": 0.3, "other": 0.7}}'
    return bs.Model(f"h ~ Categorical({table}); x ~ Bernoulli({table}[h])").explain(
        "MAP[h | x = 1]"
    )


@pytest.fixture(scope="module")
def derivations():
    """The first posterior of every reference problem, and one with an awkward label."""
    found = [labelled()]
    for problem in problems(*CLOSED_TOPICS, "non-conjugate"):
        asked = [c for c in problem["checks"] if c["query"] in SUMMARIES and "value" in c]
        for check in asked[:1]:
            with warnings.catch_warnings(action="ignore", category=bs.UnusedDataWarning):
                post = bs.Model(problem["model"]).posterior(check["target"], given_of(check))
            found.append(post.derivation())
    assert len(found) > 100
    return found


def as_one(sources):
    """Several documents with the same preamble, since pdflatex is slow to start."""
    parts = [re.split(r"\\(?:begin|end)\{document\}", source) for source in sources]
    return parts[0][0] + r"\begin{document}" + "".join(p[1] for p in parts) + r"\end{document}"


def overfull(source):
    return re.findall(r"Overfull .*", documents.typeset(source)[1])


@needs_tex
def test_every_saved_derivation_compiles_and_fits(derivations, tmp_path):
    saved = [d.save(tmp_path / "notes.tex").read_text(encoding="utf-8") for d in derivations]
    assert overfull(as_one(saved)) == []


@needs_tex
def test_blocks_need_only_amsmath_and_fit_a_default_article(derivations):
    body = "\n\n".join(d.latex(style="mit") for d in derivations)
    preamble = r"\documentclass{article}\usepackage{amsmath, amssymb}\allowdisplaybreaks"
    assert overfull(preamble + r"\begin{document}" + body + r"\end{document}") == []


@needs_tex
def test_slides_reveal_steps_and_fit(derivations, tmp_path):
    saved = [
        d.save(tmp_path / "s.tex", beamer=True).read_text(encoding="utf-8")
        for d in derivations[::6]
    ]
    assert all(r"\uncover<2->" in source for source in saved)
    # A handout has each frame once, with every step showing.
    assert overfull(as_one(saved).replace("[10pt,", "[handout, 10pt,")) == []


def test_katex_reads_every_block_and_all_markdown(derivations):
    if not shutil.which("node") or node("require('katex')").returncode:
        pytest.skip("KaTeX is not installed: npm install --prefix .ci katex")
    formulas = []
    for derivation in derivations:
        blocks = re.findall(r"\\begin\{align\*\}.*?\\end\{align\*\}", derivation.latex(), re.DOTALL)
        prose, *rest = re.split(
            r"^\$\$$", derivation.markdown(style="stanford"), flags=re.MULTILINE
        )
        inline = re.findall(r"\$((?:\\.|[^$\\])+)\$", " ".join([prose, *rest[1::2]]))
        formulas += [(code, True) for code in blocks + rest[::2]] + [(c, False) for c in inline]
    done = node(PARSE, json.dumps(formulas))
    assert done.returncode == 0, done.stderr[-600:]


def test_a_label_stays_text():
    for code in (labelled().latex(), labelled().markdown()):
        assert r"\input" not in code
        assert "<b>" not in code
        assert not re.search(r"(?<!\\)%", code)


@needs_tex
def test_a_pdf_is_written_and_a_tex_error_is_reported(tmp_path):
    assert labelled().save(tmp_path / "notes.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(bs.BayesSymError, match="Undefined control sequence"):
        labelled().save(tmp_path / "bad.pdf", symbols={"h": r"\nosuchmacro"})


def test_without_tex_a_pdf_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(bs.BayesSymError, match="texlive-latex-recommended"):
        labelled().save(tmp_path / "notes.pdf")
    assert not (tmp_path / "notes.pdf").exists()


def test_markdown_is_a_document_and_other_endings_are_refused(tmp_path):
    assert labelled().save(tmp_path / "n.md").read_text(encoding="utf-8").startswith("# The MAP")
    with pytest.raises(bs.ModelError, match=r"\.tex, \.md or \.pdf"):
        labelled().save(tmp_path / "notes.docx")
