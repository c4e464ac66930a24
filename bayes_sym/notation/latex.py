"""LaTeX to tokens of the notation, so that one grammar serves both. What is unclear is refused."""

import re

from bayes_sym.notation.latex_lexemes import Stream
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.latex_terms import Terms
from bayes_sym.notation.tokens import Token, tokens

_MATH = re.compile(r"#.*|\$\$([^$]*)\$\$|\$([^$]*)\$|\\\(((?s:.*?))\\\)|\\\[((?s:.*?))\\\]")


def looks_like_latex(text: str) -> bool:
    return bool(re.search(r"\$|\\[A-Za-z(\[]", re.sub(r'"[^"]*"|#.*', "", text)))


def _between(text: str, start: int, stop: int, first_line: int) -> list[Token]:
    """The tokens of what stands between two formulas."""
    where = Stream(text, start, start, first_line).peek()
    if (stray := text[start:stop].partition("#")[0].find("$")) >= 0:
        where = Stream(text, start + stray, start + stray, first_line).peek()
        raise where.error("this $ is never closed. Add another.")
    found = tokens(" " * (where.column - 1) + text[start:stop], where.line)
    return [t._replace(text="where") if t.text in ("with", "when") else t for t in found]


def latex_tokens(text: str, vocabulary: Vocabulary, first_line: int = 1) -> list[Token]:
    r"""The tokens of a claim in LaTeX. What stands outside the dollar signs is in the notation.

    >>> from bayes_sym.notation.program import Program
    >>> found = latex_tokens(r"$\frac{nk}{2}$", Vocabulary.of(Program({})))
    >>> "".join(token.text for token in found)
    '((n*k)/(2))'
    """
    text = re.sub(r"\r\n?", "\n", text)
    spans = [(m.span(), m.span(m.lastindex)) for m in _MATH.finditer(text) if m.lastindex]
    if not spans and "$" not in (bare := text.partition("#")[0]):
        spans = [((0, len(bare)),) * 2]
    found: list[Token] = []
    place = 0
    for (start, stop), inside in spans:
        found += _between(text, place, start, first_line)[:-1]
        reader = Terms(Stream(text, *inside, first_line), vocabulary)
        reader.in_law = any(token[:2] == ("op", "~") for token in found)
        found += reader.sequence()
        if reader.stream.peek().text:
            raise reader.stream.unexpected("the end of the formula")
        place = stop
    return found + _between(text, place, len(text), first_line)
