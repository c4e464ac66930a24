"""Whole documents: an article or Beamer slides, as .tex or .pdf, and Markdown."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from bayes_sym.errors import BayesSymError, ModelError
from bayes_sym.render import measure
from bayes_sym.render.derivation import Derivation
from bayes_sym.render.pages import MARGIN, SCREEN, Block, Display, Grid, Page, Paragraph
from bayes_sym.render.style import Style

# The text block of each preamble below, in ems of its type.
_ARTICLE_WIDTH, _SLIDE_WIDTH, _SLIDE_HEIGHT = 44.5, 39.0, 22.0
_DISPLAY_SKIP = 2.2
_SECONDS = 120

_ARTICLE = r"""\documentclass{article}
\usepackage[textwidth=16cm, textheight=23cm]{geometry}
\usepackage{amsmath, amssymb}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5em}
\setlength{\emergencystretch}{8em}
"""
_BEAMER = r"""\documentclass[10pt, aspectratio=169]{beamer}
\usefonttheme{serif}
\setbeamertemplate{navigation symbols}{}
"""


def _document(preamble: str, body: str) -> str:
    return f"{preamble}\n\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"


def article(derivation: Derivation, style: Style, detail: str) -> str:
    page = Page(derivation, style, detail, _ARTICLE_WIDTH)
    return _document(_ARTICLE, f"\\section*{{\\boldmath {page.title.code()}}}\n\n{page.latex()}")


def _height(block: Block) -> float:
    if isinstance(block, Paragraph):
        length = sum((measure.width if m else measure.text_width)(c) for m, c in block.pieces)
        return 1.25 * ceil(1.1 * length / _SLIDE_WIDTH) + 0.3
    if isinstance(block, Grid):
        return 1.3 * len(block.rows) + _DISPLAY_SKIP
    column, used = block.has_column(_SLIDE_WIDTH), block.width()
    # A reason that does not fit beside its row goes under it.
    under = [
        r for r in block.rows if r.reason and used + measure.width(r.reason) + 1 > _SLIDE_WIDTH
    ]
    rows = sum(measure.height(row.left + row.right) for row in block.rows)
    return rows + _DISPLAY_SKIP + (0 if column else 1.3 * len(under))


def _split(block: Block, room: float) -> tuple[Block | None, Block | None]:
    """As much of a block as fits, and the rest."""
    if _height(block) <= room:
        return block, None
    if isinstance(block, Display):
        places = range(len(block.rows) - 1, 0, -1)
        fitting = [k for k in places if _height(Display(block.rows[:k])) <= room]
        # Between two calculations if possible. Inside one, only if it fills a slide by itself.
        cuts = [k for k in fitting if block.rows[k].left]
        if room == _SLIDE_HEIGHT:
            cuts += sorted(fitting, key=lambda k: block.rows[k].continues)
        if cuts:
            return Display(block.rows[: cuts[0]]), Display(block.rows[cuts[0] :])
    if isinstance(block, Grid) and room == _SLIDE_HEIGHT:
        k = int((room - _DISPLAY_SKIP) / 1.3) - 1
        return Grid(block.rows[:k], False), block._replace(rows=block.rows[:1] + block.rows[k:])
    return (block, None) if room == _SLIDE_HEIGHT else (None, block)


def _frames(blocks: list[Block]) -> Iterator[list[Block]]:
    waiting = blocks[::-1]
    while waiting:
        frame: list[Block] = []
        while waiting:
            block, room = waiting.pop(), _SLIDE_HEIGHT - sum(map(_height, frame))
            # The heights err on the safe side, which leaves room for a calculation's conclusion.
            closes = isinstance(block, Paragraph) and block.code().endswith(".") and room >= 0
            first, rest = _split(block, room + 1.6 * (closes and bool(frame)))
            frame += [first] if first else []
            if rest:
                waiting.append(rest)
                # Words that lead into a display stay with it.
                if len(frame) > 1 and isinstance(last := frame[-1], Paragraph):
                    waiting += [frame.pop()] if not last.code().endswith(".") else []
                break
        yield frame


def _frame(title: str, blocks: list[Block]) -> str:
    lines, step = [], 0
    for block in blocks:
        if isinstance(block, Display):
            steps = []
            for row in block.rows:
                step += not (row.continues and step)
                steps.append(step)

            def shown(k: int, code: str, steps: list[int] = steps) -> str:
                return (
                    rf"\uncover<{steps[k]}->{{{'{}' * (code[0] != '$')}{code}}}"
                    if steps[k] > 1
                    else code
                )

            lines.append(f"\\begin{{align*}}\n{block.code(_SLIDE_WIDTH, shown)}\n\\end{{align*}}")
            continue
        step += 1
        code = rf"\[{block.code()}\]" if isinstance(block, Grid) else block.code()
        lines += [""] * bool(lines and not lines[-1].endswith("{align*}"))
        lines.append(rf"\uncover<{step}->{{{code}}}" if step > 1 else code)
    return "\n".join([rf"\begin{{frame}}[t]{{{title}}}", *lines, r"\end{frame}"])


def slides(derivation: Derivation, style: Style, detail: str) -> str:
    page = Page(derivation, style, detail, _SLIDE_WIDTH)
    frames = (_frame(page.title.code(), blocks) for blocks in _frames(page.blocks))
    return _document(_BEAMER, "\n\n".join(frames))


def typeset(source: str) -> tuple[bytes, str]:
    """The PDF of a document, and TeX's log."""
    program = shutil.which("pdflatex")
    if program is None:
        raise BayesSymError(
            "a PDF needs pdflatex, which is not installed. Install TeX Live (on Debian, "
            "texlive-latex-recommended), MacTeX or MiKTeX, or save as .tex."
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "notes.tex").write_text(source, encoding="utf-8")
        command = [program, "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "notes"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_SECONDS)
        log = (folder / "notes.log").read_text(encoding="utf-8", errors="replace")
        if done.returncode:
            cause = next((line[2:] for line in log.splitlines() if line.startswith("! ")), "")
            raise BayesSymError(
                f"pdflatex stopped: {cause} Check symbols=, or save as .tex to see it."
            )
        return (folder / "notes.pdf").read_bytes(), log


def save(derivation: Derivation, path: Path, beamer: bool, style: Style, detail: str) -> Path:
    kind = path.suffix.lower()
    if kind not in ((".tex", ".pdf") if beamer else (".tex", ".pdf", ".md")):
        kinds = "Slides are .tex or .pdf" if beamer else "A document is .tex, .md or .pdf"
        raise ModelError(f"{path.name} has an ending that cannot be written. {kinds}.")
    if kind == ".md":
        page = Page(derivation, style, detail, SCREEN, MARGIN)
        source = f"# {page.title.code()}\n\n{page.markdown()}\n"
    else:
        source = (slides if beamer else article)(derivation, style, detail)
    path.write_bytes(typeset(source)[0] if kind == ".pdf" else source.encode())
    return path
