"""Text to tokens, reading what people type or paste from a PDF as its plain equivalent."""

import re
import unicodedata
from typing import NamedTuple

from bayes_sym.errors import ModelError, TooComplex

MAX_TEXT = 1_000_000  # characters


class Token(NamedTuple):
    kind: str  # name, number, label, op, end (of a statement)
    text: str
    line: int
    column: int
    spaced: bool = False  # is there a space before it?

    def error(self, message: str) -> ModelError:
        return ModelError(message, self.line, self.column)


_MINUSES = "−–—‐‑"
_SPELLINGS = {
    "-": _MINUSES,
    "~": "∼˜⁓～",
    "*": "×·⋅∗•∙",
    "/": "÷∕⁄",
    "<=": "≤⩽≦",
    ">=": "≥⩾≧",
    "!=": "≠",
    "~=": "≈",
    "|": "∣",
    "^": "ˆ",
    "..": "…",
}
_OPERATORS = {char: plain for plain, chars in _SPELLINGS.items() for char in chars} | {
    "**": "^",
    "...": "..",
}
_WORDS = {"∞": "oo", "√": "sqrt", "∝": "propto", "∈": "in"}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_FRACTIONS = "¼½¾⅓⅔⅕⅛"
_NOT_IN_NAMES = _SUPERSCRIPTS + _FRACTIONS + "ˆ"
_ACCENTS = {"\u0304": "bar", "\u0305": "bar", "\u0302": "hat", "\u0303": "tilde"}

_SIGNS = "".join(c for c in _OPERATORS if len(c) == 1)
_TOKEN = re.compile(
    rf"""(?P<skip>[^\S\r\n]+|[\ufeff\u200b\u2061\u2062]|\#[^\r\n]*)
    |(?P<joined>\\[^\S\r\n]*(?:\r\n?|\n))
    |(?P<newline>\r\n?|\n)
    |(?P<number>(?:[0-9]+(?:_[0-9]{{3}})*(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+{_MINUSES}]?[0-9]+)?)
    |(?P<raised>⁻?[{_SUPERSCRIPTS}]+)
    |(?P<fraction>[{_FRACTIONS}])
    |(?P<name>[^\W\d{_NOT_IN_NAMES}](?:[^\W{_NOT_IN_NAMES}]|[\u0300-\u036f])*|[{"".join(_WORDS)}])
    |(?P<label>["“”„][^"“”\r\n]*["“”]|['‘’][^'‘’\r\n]*['‘’])
    |(?P<op>\*\*|\.\.\.?|[<>=!~]=|[-+*/^@~=<>|,:;.!()\[\]{{}}{_SIGNS}])""",
    re.VERBOSE,
)
_RAISED_POINT = re.compile(rf"[0-9]·[0-9]+(?![0-9.^ˆ⁻{_SUPERSCRIPTS}])")
_OPEN, _CLOSE = "([{", ")]}"
_JOINING = {
    "for",
    "if",
    "else",
    "and",
    "or",
    "in",
    "where",
    "+",
    "-",
    "*",
    "/",
    "^",
    "@",
    "~",
    "=",
    ",",
}


def plain_name(text: str) -> str:
    """A name with Greek letters spelled out: θ is theta, μ₀ is mu0 and ȳ is ybar."""
    if text.isascii():
        return text
    parts = []
    for char in unicodedata.normalize("NFKD", text):
        words = unicodedata.name(char, "").replace("LAMDA", "LAMBDA").split()
        if words[:1] == ["GREEK"]:
            parts.append(words[-1].capitalize() if "CAPITAL" in words else words[-1].lower())
        else:
            parts.append(_ACCENTS.get(char, char))
    return unicodedata.normalize("NFC", "".join(parts))


def _read(kind: str, text: str) -> list[tuple[str, str]]:
    if kind == "name":
        return [(kind, _WORDS.get(text) or plain_name(text))]
    if kind == "op":
        return [("end" if text == ";" else kind, _OPERATORS.get(text, text))]
    if kind == "raised":
        digits = unicodedata.normalize("NFKC", text.lstrip("⁻"))
        return [("op", "^"), *[("op", "-")] * text.startswith("⁻"), ("number", digits)]
    if kind == "fraction":
        return [("number", unicodedata.normalize("NFKC", text).replace("⁄", "/"))]
    return [
        (
            kind,
            text[1:-1] if kind == "label" else re.sub(f"[{_MINUSES}]", "-", text.replace("_", "")),
        )
    ]


def _slip(kind: str, text: str, match: re.Match[str]) -> str | None:
    """Why a character cannot be read as its plain equivalent."""
    if match.group().isascii():
        return None
    if kind == "name" and plain_name(match.group())[:1].isdigit():
        return "a lowered digit needs a name before it. Write a fraction or a root with / or ^."
    if kind == "name":
        raised = [c for c in match.group() if unicodedata.decomposition(c).startswith("<super>")]
        return f"write a power with ^, or a transpose with .T, for {raised[0]}." if raised else None
    if kind == "op" and _RAISED_POINT.match(text, max(match.start() - 1, 0)):
        return "between digits, · may be a decimal point or a product. Write . or *."
    return None


def tokens(text: str, first_line: int = 1) -> list[Token]:
    """The tokens, with an `end` after each statement. An unfinished statement goes on."""
    if len(text) > MAX_TEXT:
        raise TooComplex(
            f"the text is over {MAX_TEXT:,} characters. Pass data as arrays, not as text."
        )
    found: list[Token] = []
    line, start, depth, place = first_line, 0, 0, 0
    while place < len(text):
        match, column = _TOKEN.match(text, place), place - start + 1
        if match is None:
            char = text[place]
            hint = "the quote is not closed" if char in "\"'“‘" else f"{char!r} has no meaning here"
            raise ModelError(f"{hint}. See the notation's page in the docs.", line, column)
        kind, place = str(match.lastgroup), match.end()
        if kind in ("newline", "joined"):
            last = found[-1] if found else None
            unfinished = last is not None and last.kind != "label" and last.text in _JOINING
            if kind == "newline" and depth <= 0 and not unfinished:
                found.append(Token("end", "\n", line, column))
            line, start = line + 1, place
        elif kind != "skip":
            if slip := _slip(kind, text, match):
                raise ModelError(slip, line, column)
            spaced = text[match.start() - 1 : match.start()].isspace()
            for own, plain in _read(kind, match.group()):
                while (
                    own != "label"
                    and plain in _JOINING
                    and found
                    and found[-1][:2] == ("end", "\n")
                ):
                    found.pop()
                depth += (plain in _OPEN) - (plain in _CLOSE) if own == "op" else 0
                found.append(Token(own, plain, line, column, spaced))
    return [*found, Token("end", "", line, place - start + 1)]
