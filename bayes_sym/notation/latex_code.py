"""Pieces of the notation, built as tokens that point at the LaTeX which they came from."""

from collections.abc import Iterable
from typing import TypeAlias

from bayes_sym.notation.latex_lexemes import Lexeme
from bayes_sym.notation.tokens import Token

Code: TypeAlias = list[Token]


def op(at: Lexeme, *texts: str) -> Code:
    return [at.token("op", text) for text in texts]


def bracketed(at: Lexeme, code: Code, pair: str = "()") -> Code:
    return [*op(at, pair[0]), *code, *op(at, pair[1])]


def joined(sign: Code, parts: Iterable[Code]) -> Code:
    return [token for part in parts for token in (*sign, *part)][len(sign) :]


def call(at: Lexeme, name: str, *arguments: Code) -> Code:
    return [at.token("name", name), *bracketed(at, joined(op(at, ","), arguments))]


def listed(at: Lexeme, items: Iterable[Code]) -> Code:
    return bracketed(at, joined(op(at, ","), items), "[]")


def split(code: Code, sign: str) -> list[Code]:
    """The parts between the places where a sign stands outside all brackets."""
    parts: list[Code] = [[]]
    depth = 0
    for token in code:
        own = token.text if token.kind == "op" else " "
        depth += (own in "([{") - (own in ")]}")
        if depth == 0 and own == sign:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def conjunction(at: Lexeme, code: Code) -> Code:
    """Conditions with commas between them, as one."""
    return bracketed(at, joined([at.token("name", "and")], split(code, ",")))
