"""The syntax of a claim: formulas joined by relations or a distribution, and what follows it."""

import re
from itertools import takewhile
from typing import NamedTuple

from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.latex import latex_tokens, looks_like_latex
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.tokens import Token, tokens

MAX_CLAIM = 20_000  # characters

EQUAL, ROUNDED, PROPORTIONAL, DISTRIBUTED = "=", "~=", "propto", "~"
_PERCENT = re.compile(r"(?<=[0-9]) ?%(?=\s*(?:$|[,;.#)\]]|where|and))")
_RELATIONS = (EQUAL, "==", ROUNDED, PROPORTIONAL, "<", "<=", ">", ">=")
_INTRODUCING = ("where", "for", "if")
_SEPARATORS = (*_INTRODUCING, ",", ";", "and")
_JOINING = (*_SEPARATORS, "else", "or", "not", "in", PROPORTIONAL)


class Clause(NamedTuple):
    """`sides[0] relations[0] sides[1] ...`, or one side that is a condition of another shape.

    For `subject ~ law` the one relation is ~. `is_introduced` says that `where` stands before it.
    """

    sides: tuple[Tree, ...]
    relations: tuple[Token, ...] = ()
    is_introduced: bool = False


class _ClaimParser(Parser):
    def _level(self) -> list[str]:
        """The signs and words ahead that stand outside all brackets."""
        found, depth = [], 0
        for token in self.tokens[self.place :]:
            own = token.text if token.kind == "op" else " "
            depth += (own in "([{") - (own in ")]}")
            found += [token.text] * (depth == 0 and token.kind != "label")
        return found

    def side(self) -> Tree:
        """An expression in which a comparison stands only inside brackets or after `if`."""
        self.deeper()
        tree = self.sum()
        if self.at("if") and "else" in self._level():
            token, condition = self.take(), self._joined("or")
            self.expect("else")
            tree = Tree("if", token, (tree, condition, self.side()))
        self.deeper(-1)
        return tree

    def _is_law(self) -> bool:
        """Does ~ come next? A relation may stand before it only right of a bar."""
        ahead = self._level()
        if DISTRIBUTED not in ahead:
            return False
        subject = ahead[: ahead.index(DISTRIBUTED)]
        targets = subject[: subject.index("|")] if "|" in subject else subject
        return set(targets).isdisjoint(_RELATIONS)

    def _law(self) -> Clause:
        """`targets | conditions ~ law`, whose subject is shaped like the inside of a query."""
        token, items = self.next, self.listed()
        if bar := self.accept("|"):
            items.append(Tree("given", bar, tuple(self.listed())))
        sign = self.expect(DISTRIBUTED)
        return Clause((Tree("subject", token, tuple(items)), self.side()), (sign,))

    def _chain(self) -> Clause:
        sides, relations = [self.side()], []
        while token := self.accept(*_RELATIONS):
            relations.append(token._replace(text=EQUAL) if token.text == "==" else token)
            sides.append(self.side())
        return Clause(tuple(sides), tuple(relations))

    def _counted(self, clause: Clause) -> Clause:
        """k = 0, 1, ..., n as conditions on a whole number."""
        name, values, sign = clause.sides[0], [clause.sides[1]], clause.relations[0]
        while self.expect(",") and not self.accept(".."):
            values.append(self.sum())
        steps = [int(v.token.text) - k for k, v in enumerate(values) if v.token.text.isdigit()]
        if len(values) > 1 and steps != steps[:1] * len(values):
            raise name.error("only a count in steps of 1 is read, as in k = 0, 1, ..., n.")
        after = takewhile(lambda text: text not in _SEPARATORS, self._level()[1:])
        is_bounded = self.at(",") and {*_RELATIONS, DISTRIBUTED}.isdisjoint(own := [*after])
        is_bounded = is_bounded and any(own)
        ends = [self.sum()] if is_bounded and self.take() else []
        whole = Tree("call", name.token._replace(text="floor"), (name,))
        pairs = [(values[0], name), *((name, end) for end in ends), (name, whole)]
        parts = (Tree("compare", sign._replace(text="<="), pair) for pair in pairs)
        return Clause((Tree("and", sign, tuple(parts)),))

    def _later(self) -> Clause:
        if self._is_law():
            return self._law()
        ahead = self._level()
        stop = min(
            (ahead.index(s) for s in (",", ";", "where", "for", "") if s in ahead), default=0
        )
        if "else" not in ahead[:stop] and not {"or", "not", "!="}.isdisjoint(ahead[:stop]):
            return Clause((self._joined("or"),))
        clause, ahead = self._chain(), self._level()
        is_count = ".." in ahead and all(
            s == "," or s.isdigit() for s in ahead[: ahead.index("..")]
        )
        is_value = [r.text for r in clause.relations] == [EQUAL] and clause.sides[0].kind == "name"
        return self._counted(clause) if is_count and is_value else clause

    def clauses(self) -> list[Clause]:
        found = [self._law() if self._is_law() else self._chain()]
        if not found[0].relations:
            raise self.unexpected("=, ≈, ∝ or ~")
        while self.at(*_SEPARATORS):
            is_introduced = False
            while token := self.accept(*_SEPARATORS):
                is_introduced |= token.text in _INTRODUCING
            found.append(self._later()._replace(is_introduced=is_introduced))
        self.finish()
        return found


def _separated(found: list[Token]) -> list[Token]:
    """With a comma for a semicolon, and for the end of a line that falls between two operands."""
    kept: list[Token] = []
    for token, after in zip(found, [*found[1:], found[-1]], strict=True):
        if token.kind != "end" or not token.text:
            kept.append(token)
        elif token.text == ";" or (kept and _is_edge(kept[-1], ")]}!") and _is_edge(after, "([")):
            kept.append(token._replace(kind="op", text=","))
    return kept


def _is_edge(token: Token, signs: str) -> bool:
    """Does an operand start or stop here?"""
    if token.kind == "op":
        return token.text in signs
    return token.kind != "end" and (token.kind == "label" or token.text not in _JOINING)


def read_clauses(
    text: str, vocabulary: Vocabulary, first_line: int = 1
) -> tuple[list[Clause], bool]:
    """The clauses of a claim in the notation or in LaTeX, and whether it is in LaTeX."""
    if not isinstance(text, str):
        raise ModelError('a claim is text, such as "E[theta | k] = (k + 1)/(n + 2)".')
    if len(text) > MAX_CLAIM:
        raise TooComplex(f"the claim is over {MAX_CLAIM:,} characters. Split it into several.")
    is_latex = looks_like_latex(text)
    text = text if is_latex else _PERCENT.sub("e-2", text)
    *found, end = _separated(
        latex_tokens(text, vocabulary, first_line) if is_latex else tokens(text, first_line)
    )
    while found and found[-1].kind == "op" and found[-1].text in ".,;":
        found.pop()  # the punctuation of the sentence that it was copied from
    return _ClaimParser([*found, end]).clauses(), is_latex
