"""The syntax of a claim: sides joined by relations, or a distribution, and then its `where`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.latex import latex_tokens, looks_like_latex
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.program import Program
from bayes_sym.notation.queries import HEADS
from bayes_sym.notation.tokens import Token, tokens

MAX_CLAIM = 20_000  # characters

EQUAL, ROUNDED, PROPORTIONAL = "=", "~=", "propto"
_PERCENT = re.compile(r"(?<=[0-9]) ?%(?=\s*(?:$|[,.#)\]]|where))")
_RELATIONS = (EQUAL, "==", ROUNDED, PROPORTIONAL, "<", "<=", ">", ">=")


class Claim(NamedTuple):
    """`sides[0] relations[0] sides[1] ...`. For `subject ~ law` the one relation is ~.

    Each of `provisos` is a definition, a value or a condition.
    """

    sides: tuple[Tree, ...]
    relations: tuple[Token, ...]
    provisos: tuple[Tree, ...]
    is_latex: bool


class _ClaimParser(Parser):
    def side(self) -> Tree:
        """An expression in which a comparison stands only inside brackets or after `if`."""
        self.deeper()
        tree = self.sum()
        if token := self.accept("if"):
            condition = self._joined("or")
            self.expect("else")
            tree = Tree("if", token, (tree, condition, self.side()))
        self.deeper(-1)
        return tree

    def subject(self) -> Tree:
        """`targets | conditions`, shaped like the inside of a query."""
        token, items = self.next, self.listed()
        if bar := self.accept("|"):
            items.append(Tree("given", bar, tuple(self.listed())))
        return Tree("subject", token, tuple(items))

    def proviso(self) -> Tree:
        if self.next.kind == "name" and self.tokens[self.place + 1][:2] == ("op", "="):
            start, name, sign = self.place, Tree("name", self.take()), self.take()
            tree = Tree("compare", sign, (name, self.side()))
            if not self.at("or", *_RELATIONS):
                return tree
            self.place = start
        return self.expression()

    def claim(self, is_latex: bool) -> Claim:
        if any(token[:2] == ("op", "~") for token in self.tokens):
            sides, relations = [self.subject()], [self.expect("~")]
            sides.append(self.side())
        else:
            sides, relations = [self.side()], []
            while token := self.accept(*_RELATIONS):
                relations.append(token._replace(text=EQUAL) if token.text == "==" else token)
                sides.append(self.side())
        if not relations:
            raise self.unexpected("=, ≈, ∝ or ~")
        provisos = []
        while self.accept("where", "for", ",", "and"):
            self.accept("where", "for", "and")
            provisos.append(self.proviso())
        self.finish()
        return Claim(tuple(sides), tuple(relations), tuple(provisos), is_latex)


def _conjuncts(tree: Tree) -> list[Tree]:
    return [c for part in tree.parts for c in _conjuncts(part)] if tree.kind == "and" else [tree]


def _names(tree: Tree) -> set[str]:
    return {part.token.text for part in tree.walk() if part.kind in ("name", "named")}


def _renamed(tree: Tree, names: Mapping[str, str]) -> Tree:
    parts = tuple(_renamed(part, names) for part in tree.parts)
    named = tree.kind in ("name", "named", "index")
    text = names.get(tree.token.text, tree.token.text) if named else tree.token.text
    return Tree(tree.kind, tree.token._replace(text=text), parts)


def _item(tree: Tree, aliases: Mapping[str, str]) -> Tree:
    """One thing that a query asks about or is given."""
    if tree.kind == "given":
        return tree._replace(parts=tuple(_item(part, aliases) for part in tree.parts))
    sides = (Tree("name", tree.token), *tree.parts) if tree.kind == "named" else tree.parts
    is_equation = tree.kind == "named" or (tree.kind == "compare" and tree.token.text[0] == "=")
    if is_equation and all(side.kind == "name" for side in sides):
        first, second = (aliases.get(side.token.text, side.token.text) for side in sides)
        if first == second:  # K = k only says that K is observed
            return Tree("name", tree.token._replace(kind="name", text=first))
    # In X > x the small letter is a value. It is told apart by a prime until the query is answered.
    present = _names(tree)
    pairs = [pair for pair in aliases.items() if present.issuperset(pair)]
    return _unified(_renamed(tree, {max(pair): pair[1] + "'" for pair in pairs}), aliases)


def _unified(tree: Tree, aliases: Mapping[str, str]) -> Tree:
    """With a variable and its value, which books write as X and x, under the model's one name."""
    indexed = tree.kind == "index"
    if tree.kind == "subject" or (tree.kind in ("call", "index") and tree.token.text in HEADS):
        items = (_item(part, aliases) for part in tree.parts[indexed:])
        return tree._replace(parts=(*tree.parts[:indexed], *items))
    bare = _renamed(tree._replace(parts=()), aliases)
    return bare._replace(parts=tuple(_unified(part, aliases) for part in tree.parts))


def read_claim(text: str, program: Program, first_line: int = 1) -> Claim:
    """A claim in the notation or in LaTeX. `program` tells which names exist."""
    if not isinstance(text, str):
        raise ModelError('a claim is text, such as "E[theta | k] = (k + 1)/(n + 2)".')
    if len(text) > MAX_CLAIM:
        raise TooComplex(f"the claim is over {MAX_CLAIM:,} characters. Split it into several.")
    is_latex = looks_like_latex(text)
    text = text if is_latex else _PERCENT.sub("e-2", text)
    vocabulary = Vocabulary.of(program)
    found = latex_tokens(text, vocabulary, first_line) if is_latex else tokens(text, first_line)
    *found, end = (token for token in found if token[:2] != ("end", "\n"))
    while found and found[-1].kind in ("op", "end") and found[-1].text in ".,;":
        found.pop()  # the punctuation of the sentence that it was copied from
    claim = _ClaimParser([*found, end]).claim(is_latex)
    provisos = [part for proviso in claim.provisos for part in _conjuncts(proviso)]
    names = {name for tree in (*claim.sides, *provisos) for name in _names(tree)}
    aliases = {name: meant for name in names if (meant := vocabulary.meant(name)) != name}
    return claim._replace(
        sides=tuple(_unified(side, aliases) for side in claim.sides),
        provisos=tuple(_unified(proviso, aliases) for proviso in provisos),
    )
