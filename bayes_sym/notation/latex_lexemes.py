"""LaTeX as a stream of commands and characters, without what only sets spacing and size."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.notation.tokens import Token, tokens

MAX_NESTING = 40

_LEXEME = re.compile(
    r"""(?P<space>\s+|\\[,;:! \n]|[~\ufeff\u200b]|\\(?:left|right)\s*\.
        |\\(?:begin|end)\s*\{(?:align|aligned|equation|eqnarray|gather|gathered|split)\*?\}
        |\\(?:label|tag|hspace)\s*\{[^{}]*\}
        |\\(?:displaystyle|textstyle|nonumber|notag|limits|nolimits|thinspace)(?![A-Za-z]))
    |\\(?P<side>left|right|middle|[bB]igg?[lrm]?)(?![A-Za-z])\s*(?P<bar>\||\\vert(?![A-Za-z]))?
    |\\(?P<font>text|textrm|textit|textup|mbox|mathrm|mathit|mathsf|operatorname\*?)\s*
        \{(?P<word>(?:[A-Za-z0-9\s'_.-]|\\[_,; ])*)\}
    |\\(?P<environment>begin|end)\s*\{(?P<kind>[a-zA-Z]*)\}
    |(?P<row>\\\\)(?:\[[0-9.]+[a-z]{2}\])?
    |(?P<other>\\[A-Za-z]+|\\.|.)""",
    re.VERBOSE | re.DOTALL,
)
_BARS = {"left": r"\lvert", "right": r"\rvert", "middle": r"\mid"}
_BARS |= {"l": r"\lvert", "r": r"\rvert", "m": r"\mid"}
_GAPS = {r"\;": 1, r"\:": 1, "\\": 1, "~": 1, r"\hspace": 2}
_SAME = {
    **dict.fromkeys((r"\dfrac", r"\tfrac", r"\cfrac"), r"\frac"),
    **dict.fromkeys((r"\dbinom", r"\tbinom"), r"\binom"),
    **dict.fromkeys((r"\ldots", r"\cdots", "…"), r"\dots"),
    **dict.fromkeys((r"\cdot", r"\times", r"\ast"), "*"),
    **dict.fromkeys((r"\le", r"\leq", r"\leqslant"), "<="),
    **dict.fromkeys((r"\ge", r"\geq", r"\geqslant"), ">="),
    **dict.fromkeys((r"\ne", r"\neq"), "!="),
    **dict.fromkeys((r"\approx", r"\simeq"), "~="),
    **dict.fromkeys((r"\equiv", r"\triangleq", r"\coloneqq"), "="),
    **dict.fromkeys((r"\mid", r"\given", "∣"), r"\mid"),
    **dict.fromkeys((r"\qquad", r"\enspace"), r"\quad"),
    r"\vert": "|",
    r"\lt": "<",
    r"\gt": ">",
    r"\sim": "~",
    r"\colon": ":",
    r"\div": "/",
    r"\lbrace": r"\{",
    r"\rbrace": r"\}",
    r"\lbrack": "[",
    r"\rbrack": "]",
    r"\widehat": r"\hat",
    r"\widetilde": r"\tilde",
    r"\overline": r"\bar",
    r"\prime": "'",
    r"\intercal": r"\top",
    "∝": r"\propto",
    "∞": r"\infty",
    "∈": r"\in",
}
CLOSING = {"(": ")", "[": "]", r"\{": r"\}", "{": "}", r"\lvert": r"\rvert"}
CLOSING |= {r"\lfloor": r"\rfloor", r"\lceil": r"\rceil"}


class Lexeme(NamedTuple):
    r"""`is_word` marks the content of \text, \mathrm or \operatorname. `spaced` follows a space.

    `gap` is the width that was set before it, in thick spaces.
    """

    text: str
    line: int
    column: int
    spaced: bool = False
    is_word: bool = False
    gap: int = 0

    def token(self, kind: str, text: str) -> Token:
        return Token(kind, text, self.line, self.column)

    def error(self, message: str) -> ModelError:
        return ModelError(message, self.line, self.column)


def _pasted(char: str, line: int, column: int) -> list[str]:
    """A character outside ASCII as the LaTeX that it stands for."""
    found: list[str] = []
    for token in tokens(" " * (column - 1) + char, line)[:-1]:
        greek = token.kind == "name" and token.text.isalpha() and len(token.text) > 1
        found += (
            ["\\" + token.text] if greek else [token.text] if token.kind == "op" else token.text
        )
    return found


def _lexemes(text: str, start: int, stop: int, first_line: int) -> Iterator[Lexeme]:
    spaced, gap = False, 0
    for match in _LEXEME.finditer(text, start, stop):
        line = first_line + text.count("\n", 0, match.start())
        column = match.start() - text.rfind("\n", 0, match.start())
        if match["space"] or (match["side"] and not match["bar"]):
            spaced = spaced or bool(match["space"])
            gap += _GAPS.get(match[0].partition("{")[0].rstrip(), 0)
            continue
        if match["font"]:
            word = " ".join(re.sub(r"\\[,; ]", " ", match["word"]).replace("\\", "").split())
            found = [word] * bool(word)
        elif match["side"]:
            found = [_BARS.get(match["side"]) or _BARS.get(match["side"][-1], "|")]
        elif match["environment"]:
            found = [rf"\{match['environment']}{{{match['kind']}}}"]
        else:
            own = match["row"] or match["other"]
            found = [_SAME.get(own, own)]
            found = found if found[0].isascii() or len(own) > 1 else _pasted(own, line, column)
        for item in found:
            yield Lexeme(item, line, column, spaced, bool(match["font"]), gap)
            spaced, gap = False, 0


class Stream:
    """The lexemes of one formula. Past the last one comes an empty one."""

    def __init__(self, text: str, start: int, stop: int, first_line: int) -> None:
        line = first_line + text.count("\n", 0, stop)
        end = Lexeme("", line, stop - text.rfind("\n", 0, stop))
        self.items = [*_lexemes(text, start, stop, first_line), end]
        self.place = self.depth = 0

    def peek(self, ahead: int = 0) -> Lexeme:
        return self.items[min(self.place + ahead, len(self.items) - 1)]

    def take(self) -> Lexeme:
        lexeme = self.peek()
        self.place = min(self.place + 1, len(self.items) - 1)
        return lexeme

    def at(self, *texts: str) -> bool:
        return self.peek().text in texts and not self.peek().is_word

    def accept(self, *texts: str) -> Lexeme | None:
        return self.take() if self.at(*texts) else None

    def unexpected(self, wanted: str) -> ModelError:
        lexeme = self.peek()
        return lexeme.error(
            f"expected {wanted}, but found {lexeme.text or 'the end of the formula'}."
        )

    def expect(self, *texts: str) -> Lexeme:
        if not self.at(*texts):
            raise self.unexpected(" or ".join(texts))
        return self.take()

    def deeper(self, levels: int) -> None:
        self.depth += levels
        if self.depth > MAX_NESTING:
            line = self.peek().line
            raise TooComplex(
                f"line {line}: the LaTeX nests over {MAX_NESTING} deep. Name its parts."
            )

    def level(self, skip: int = 0) -> list[Lexeme]:
        """What is ahead until the present bracket closes, less the insides of other brackets."""
        found, depth = [], 0
        for lexeme in self.items[self.place + skip :]:
            depth -= lexeme.text in CLOSING.values()
            if depth < 0:
                break
            found += [lexeme] * (depth == 0)
            depth += lexeme.text in CLOSING
        return found

    def script(self) -> list[Lexeme]:
        """Take the argument of _ or ^ unread: one lexeme, or what its braces hold."""
        if not self.at("{"):
            if not self.peek().text:
                raise self.unexpected("a subscript or an exponent")
            return [self.take()]
        opening, found, depth = self.take(), list[Lexeme](), 0
        while depth or not self.at("}"):
            if not self.peek().text:
                raise opening.error("this { is never closed. Add }.")
            depth += self.at("{") - self.at("}")
            found.append(self.take())
        self.take()
        return found

    def index(self) -> list[Lexeme]:
        """The same for a subscript or an exponent, where a^10 is a slip for a^{10}."""
        digit, after = self.peek(), self.peek(1)
        if digit.text.isdigit() and after.text.isdigit() and not after.spaced:
            raise digit.error("only the first digit is raised or lowered here. Add braces.")
        return self.script()

    def push(self, lexemes: list[Lexeme]) -> None:
        """Put a script back, in braces, to be read next."""
        where = lexemes[0] if lexemes else self.peek()
        opening, closing = (where._replace(text=brace, is_word=False) for brace in "{}")
        self.items[self.place : self.place] = [opening, *lexemes, closing]


def raw(lexemes: list[Lexeme]) -> str:
    """A script as plain letters: t_nu for t_{\\nu}."""
    fonts = (r"\rm", r"\mathrm", r"\text", r"\mathsf", "{", "}")
    return "".join(x.text.lstrip("\\") for x in lexemes if x.text not in fonts)
