"""A .bayes file: models with `claim` lines among their statements, and `---` between models."""

import re
from typing import NamedTuple

from bayes_sym.errors import ModelError

_CLAIM = re.compile(r"[\s\ufeff]*claim(?:\s*:|(?=[\s$]|$))(?!\s*[~∼=|])", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s\ufeff]*(?:-{3,}|—+-*)\s*(?:#.*)?")
_INERT = re.compile(r"""\$\$[^$]*\$\$|\$[^$]+\$|\\.|"[^"]*"|#.*""")
_UNFINISHED = re.compile(r"(?:[-+*/^@=~≈∝,|\\]|\b(?:where|if|else|and|or|propto))$")
_WHERE = re.compile(r"^[^#\n]*\bwhere\b", re.MULTILINE)
_GOES_ON = re.compile(r"\s*(?:[-+*/^@=~≈∝,]|(?:where|if|else|and|or|propto)\b)")


class Stated(NamedTuple):
    """A claim's text, padded so that its columns are those of the file, and its first line."""

    text: str
    line: int

    @property
    def last_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def one_line(self) -> str:
        return " ".join(self.text.split())


class Section(NamedTuple):
    """A model's text, with blank lines in place of its claims."""

    model: str
    first_line: int
    claims: tuple[Stated, ...]


def _is_open(text: str) -> bool:
    """Does a claim go on in the next line?"""
    bare = _INERT.sub(lambda match: "" if match[0][0] == "#" else "x", text).rstrip()
    unclosed = sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))
    return unclosed or "$" in bare or bool(_UNFINISHED.search(bare))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _goes_on(claim: Stated, first: str, line: str, number: int) -> bool:
    """After a `where`, a line that is indented under the claim's `first` is one more condition."""
    is_condition = _WHERE.search(claim.text) and _indent(line) > _indent(first) and "~" not in line
    is_open = _is_open(claim.text) and (number == claim.last_line + 1 or "~" not in line)
    return bool(is_open or _GOES_ON.match(line) or is_condition)


def _section(lines: list[str], first_line: int) -> Section:
    model: list[str] = []
    claims: list[Stated] = []
    in_claim, first = False, ""
    for number, line in enumerate(lines, first_line):
        if not line.partition("#")[0].strip():  # a claim may go on after a comment
            model.append("")
            continue
        if start := _CLAIM.match(line):
            claims.append(Stated(" " * start.end() + line[start.end() :], number))
            in_claim, first = True, line.lstrip("\ufeff")
        elif in_claim and _goes_on(claims[-1], first, line, number):
            breaks = "\n" * (number - claims[-1].last_line)
            claims[-1] = claims[-1]._replace(text=f"{claims[-1].text}{breaks}{line}")
        else:
            in_claim = False
        model.append("" if in_claim else line)
    return Section("\n".join(model), first_line, tuple(claims))


def sections(text: str) -> list[Section]:
    """The models of a file, each with its claims.

    >>> (coin,) = sections("p ~ Beta(2, 2)\\nclaim E[p] = 1/2")
    >>> coin.claims[0].one_line, coin.claims[0].line
    ('E[p] = 1/2', 2)
    """
    lines = re.split(r"\r\n?|[\n\u2028\u2029]", text)
    breaks = [k for k, line in enumerate(lines) if _SEPARATOR.fullmatch(line)]
    spans = zip([0, *(k + 1 for k in breaks)], [*breaks, len(lines)], strict=True)
    return [_section(lines[start:stop], start + 1) for start, stop in spans]


def model_part(text: str) -> str:
    """The one model in the text of a file, without its claims. Its lines keep their numbers."""
    models = [
        section
        for section in sections(text)
        if any(line.partition("#")[0].strip() for line in section.model.split("\n"))
    ]
    if len(models) > 1:
        raise ModelError(
            "--- starts a second model, and only `bayes-sym verify` takes several. Keep one.",
            models[1].first_line - 1,
            1,
        )
    return "\n" * (models[0].first_line - 1) + models[0].model if models else ""
