"""How much room our LaTeX takes in Computer Modern, in ems, and where it may be broken."""

import re
from collections.abc import Iterator
from functools import lru_cache

from bayes_sym.render.names import LETTERS

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\\\(?:\[\w+\])?|\\[A-Za-z]+|\\.|.", re.DOTALL)
_SCRIPT = 0.8  # small type is wide for its size
_MARGIN = 1.03


def _table(widths: dict[str, float]) -> dict[str, float]:
    return {token: width for tokens, width in widths.items() for token in tokens.split()}


_GLYPHS = _table(
    {
        r"( ) \{ \} \lfloor \rfloor": 0.45,
        r"[ ] . ! ' \lvert \rvert \vert ; : i j l t \ell": 0.36,
        r"m w M W \%": 0.95,
        r"\infty \ldots \cdots \dots \quad": 1.15,
        r"\,": 0.17,
        r"\qquad": 2.0,
        r"\sum \prod": 1.6,
        r"\int": 0.9,
        r"\sqrt": 1.0,
        r"\left \right \biggl \biggr": 0.35,
        r"\log \exp \sin \cos \tan \ln": 1.6,
        r"\max \min \arctan": 2.2,
        r"\mathbf \mathbb \mathcal \boldsymbol": 0.1,
        r"\bigl \bigr": 0.05,
        r"\hat \bar \tilde \widehat \overline \displaystyle \textstyle": 0.0,
    }
) | {"\\ ": 0.34, " ": 0.0}
_RELATIONS = ("=", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\approx", r"\propto", r"\in")
# Each with its own width, then the space around it outside scripts.
_SPACED = {
    **dict.fromkeys(("+", "-", r"\times"), (0.78, 0.45)),
    **dict.fromkeys(_RELATIONS, (0.78, 0.56)),
    **dict.fromkeys((r"\cdot", r"\colon"), (0.28, 0.45)),
    r"\mid": (0.28, 0.56),
    ",": (0.28, 0.17),
}
_UPRIGHT = (r"\text", r"\mathrm", r"\operatorname")


def text_width(words: str) -> float:
    narrow, wide = (sum(map(words.count, chars)) for chars in (" ijlftr.,:;'()", "mwMW"))
    return 0.52 * len(words) - 0.19 * narrow + 0.28 * wide + 0.22 * sum(map(str.isupper, words))


class _Ruler:
    def __init__(self, code: str) -> None:
        self.tokens = _TOKEN.findall(code)[::-1]

    def run(self, small: bool, until: tuple[str, ...] = ("}",)) -> float:
        total = 0.0
        while self.tokens and not self.tokens[-1].startswith(until):
            total += self.item(small)
        return total

    def scripts(self) -> float:
        widths = [0.0]
        while self.tokens and self.tokens[-1] in "_^":
            self.tokens.pop()
            widths.append(_SCRIPT * self.atom(True) + 0.05)
        return max(widths)

    def item(self, small: bool) -> float:
        stacked = self.tokens[-1] in (r"\sum", r"\prod", r"\max", r"\min") and not small
        own, beside = self.atom(small), self.scripts()
        return max(own, beside) + 0.2 if stacked and beside < 2 else own + beside

    def atom(self, small: bool) -> float:
        token = self.tokens.pop()
        if token == "{":
            width = self.run(small)
            self.tokens.pop()
            return width
        if token in (r"\frac", r"\binom"):
            return max(self.atom(small), self.atom(small)) + (0.25 if token == r"\frac" else 1.5)
        if token in _UPRIGHT:
            letters = "".join(iter(self.tokens.pop, "}"))
            return text_width(letters[1:])
        if token.startswith(r"\begin"):
            return self.columns(small)
        if token in _SPACED:
            return _SPACED[token][0] + (0 if small else _SPACED[token][1])
        upper = token.lstrip("\\")[:1].isupper()
        return _GLYPHS.get(token, 0.8 if upper else 0.58 if token in LETTERS.values() else 0.53)

    def columns(self, small: bool) -> float:
        widths: dict[int, float] = {}
        place, end = 0, ""
        while not end.startswith(r"\end"):
            widths[place] = max(widths.get(place, 0), self.run(small, ("&", "\\\\", r"\end")))
            end = self.tokens.pop()
            place = place + 1 if end == "&" else 0
        return sum(widths.values()) + len(widths) + 0.7


@lru_cache(maxsize=2048)
def width(code: str) -> float:
    """An estimate that errs on the wide side."""
    return _MARGIN * _Ruler(code).run(False)


def _has_nested_fraction(code: str) -> bool:
    depth = 0
    for token in _TOKEN.findall(code):
        depth += (token == "{") - (token == "}")
        if depth and token == r"\frac":
            return True
    return False


def height(code: str) -> float:
    """Of one row of a display, with the space between rows."""
    stacked = max((part.count("\\\\") for part in code.split(r"\end")), default=0)
    if stacked:
        return (stacked + 1) * (1.7 if r"\frac" in code else 1.45) + 0.5
    if _has_nested_fraction(code):
        return 4.8
    if r"\sum_{" in code or r"\prod_{" in code:
        return 3.9 if r"\frac" in code else 3.4
    return 3.0 if re.search(r"\\(frac|int|binom|bigg)", code) else 1.6


def _words(code: str) -> Iterator[tuple[str, int]]:
    """The code parted at the spaces outside braces, each with the depth of brackets before it."""
    word, braces, depth, before = "", 0, 0, 0
    for token in _TOKEN.findall(code):
        if token == " " and not braces:
            yield word, before
            word, before = "", depth
            continue
        word += token
        braces += token.startswith(("{", r"\begin")) - token.startswith(("}", r"\end"))
        if not braces:
            depth += (token in ("(", "[", r"\{")) - (token in (")", "]", r"\}"))
            if token == "\\ ":
                yield word, before
                word, before = "", depth
    yield word, before


def chunks(code: str) -> list[tuple[str, str, float]]:
    """Unbreakable runs: (code, what a new row would start with, the cost of breaking before it)."""
    found: list[tuple[str, str, float]] = []
    last = ""
    for word, depth in _words(code):
        after_sign = last in _SPACED or last.endswith((r"\sim", r"\lvert", r"\lfloor"))
        reaching = re.search(r"\\(sum|prod|int|max|min|log|ln|colon)(\b|_)[^()]*$", last)
        if word in ("+", "-", r"\cdot"):
            found.append((word, "", 2 * depth + (word == r"\cdot")))
        elif last.endswith(r")\,"):
            found.append((word, r"\times ", 2 * depth + 1))
        elif word == r"\quad" or (
            last.rstrip("\\, ") != last and not after_sign and "," in last[-3:]
        ):
            found.append((word, "", 2 * depth - (word == r"\quad")))
        elif (
            last
            and not (after_sign or reaching)
            and re.match(r"\(|\\(exp|frac|bigg?l|int|prod|Gam)", word)
        ):
            found.append((word, r"\times ", 2 * depth + 1.5))
        elif found:
            found[-1] = (f"{found[-1][0]} {word}", *found[-1][1:])
        else:
            found.append((word, "", 0))
        last = word
    return found


def broken(code: str, room: float) -> list[str]:
    """Rows that each fit where that can be done, broken at the outermost signs."""
    if width(code) <= room:
        return [code]
    # A \left needs its \right on the same row.
    rest = chunks(code.replace(r"\left", r"\biggl").replace(r"\right", r"\biggr"))
    rows: list[str] = []
    while rest:
        used, options = width(rest[0][1]) + (1.5 if rows else 0), []
        for k, (part, _, cost) in enumerate(rest):
            options += [(cost + 3 * (1 - used / room), k)] if k else []
            used += width(part)
            if used > room and options:
                break
        end = min(options)[1] if used > room and options else len(rest)
        row = " ".join(part for part, _, _ in rest[:end])
        rows.append((rest[0][1] if rows else "") + re.sub(r"^\\cdot ", r"\\times ", row))
        rest = rest[end:]
    return [row.removeprefix(r"\quad ").rstrip().removesuffix("\\") for row in rows]
