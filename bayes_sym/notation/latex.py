"""LaTeX to tokens of the notation, so that one grammar serves both. What is unclear is refused."""

import re
from itertools import takewhile

from bayes_sym.notation.latex_formulas import Applied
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


def _check_products(applied: list[Applied], found: list[Token], vocabulary: Vocabulary) -> None:
    """n(n + 1) is a product. M(t) is not: nothing else says that M is a number."""
    before_brackets = {own.name for own in applied}
    numbers = {t.text for t in found if t.kind == "name" and t not in before_brackets}
    for name, is_lone in applied:
        meant = vocabulary.meant(name.text)
        if is_lone or not (meant in vocabulary.names or meant in {*numbers, "pi", "e"}):
            raise name.error(
                f"{name.text} is not a function that is known here. Write what it stands for, such"
                r" as E[e^{tX}], or put \cdot after it to multiply."
            )


def _defined_matrices(found: list[Token], vocabulary: Vocabulary) -> set[str]:
    """The names defined as a product that opens with a matrix, as V = inv(X.T @ X) does."""
    texts = [token.text for token in found if token.text not in ("(", ")")]
    known = {"inv", *vocabulary.matrices}
    names = set()
    for k, name in enumerate(texts[:-2]):
        if texts[k + 1] == "=" and name.isidentifier() and name not in vocabulary.names:
            formula = list(takewhile(lambda text: text != "=", texts[k + 2 :]))
            is_scaled = formula[1:2] == ["*"]
            names |= {name} if known & {*formula[2 * is_scaled :][:1]} else set()
    return names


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
    applied: list[Applied] = []
    place = 0
    for (start, stop), inside in spans:
        *between, end = _between(text, place, start, first_line)
        # Two formulas with nothing between them are two statements, and no product.
        found += between or [end._replace(text="\n")] * bool(found)
        reader = Terms(Stream(text, *inside, first_line), vocabulary)
        reader.in_law = any(token[:2] == ("op", "~") for token in found)
        found += reader.sequence()
        if reader.stream.peek().text:
            raise reader.stream.unexpected("the end of the formula")
        place, applied = stop, applied + reader.applied
    found += _between(text, place, len(text), first_line)
    if vocabulary.matrices and (
        new := _defined_matrices(found, vocabulary) - {*vocabulary.matrices}
    ):
        matrices = {**dict.fromkeys(new, min(vocabulary.matrices.values())), **vocabulary.matrices}
        vocabulary = vocabulary._replace(matrices=matrices, vectors=vocabulary.vectors | new)
        return latex_tokens(text, vocabulary, first_line)  # products with them are of matrices
    _check_products(applied, found, vocabulary)
    return found
