"""Tokens to a syntax tree, by precedence climbing."""

from collections.abc import Iterator
from typing import NamedTuple

from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.notation import slips
from bayes_sym.notation.functions import FUNCTIONS, ONLY_IN_CLAIMS
from bayes_sym.notation.tokens import Token

MAX_NESTING = 60

COMPARISONS = ("<", "<=", ">", ">=", "=", "==", "!=")
_KEYWORDS = {"if", "else", "and", "or", "not", "for", "in", "where", "propto"}
_OF_EVENTS = ("P", "Pr", "p")  # in these calls, x = 1 is a condition and no named argument
_ALSO_CONSTANTS = ("gamma", "floor", "sign")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class Tree(NamedTuple):
    """kind: name, number, label, call, index, list, dict, named, given, if, compare, operator."""

    kind: str
    token: Token
    parts: tuple["Tree", ...] = ()
    bracketed: bool = False

    def walk(self) -> Iterator["Tree"]:
        pending = [self]
        while pending:
            tree = pending.pop()
            yield tree
            pending += reversed(tree.parts)

    def error(self, message: str) -> ModelError:
        return self.token.error(message)


def _ends_loosely(tree: Tree, last: Token) -> bool:
    """Might a product with no sign go on inside it, as after e^2, x^-1 or √2? Not after x^2."""
    if last.kind != "number":
        return False
    if tree.kind == "negate":
        return _ends_loosely(tree.parts[0], last)
    if tree.kind != "^" or tree.token.column == last.column:  # a superscript ends where it ends
        return tree.kind == "call"
    base, exponent = tree.parts
    return exponent.kind != "number" or base.kind == "number" or base.token.text == "e"


def _is_function(tree: Tree) -> bool:
    name = tree.token.text
    takes_one = name in ONLY_IN_CLAIMS or (name in FUNCTIONS and FUNCTIONS[name][0] == 1)
    return takes_one and tree.kind == "name" and not tree.bracketed


class Parser:
    def __init__(self, tokens: list[Token]) -> None:
        slips.check_run(tokens)
        self.tokens, self.place, self.depth = tokens, 0, 0
        self._in_list = False

    @property
    def next(self) -> Token:
        return self.tokens[self.place]

    def take(self) -> Token:
        token = self.next
        self.place = min(self.place + 1, len(self.tokens) - 1)
        return token

    def at(self, *texts: str) -> bool:
        return self.next.text in texts and self.next.kind in ("op", "name")

    def accept(self, *texts: str) -> Token | None:
        return self.take() if self.at(*texts) else None

    def unexpected(self, wanted: str) -> ModelError:
        token = self.next
        found = "the end of the statement" if token.kind == "end" else repr(token.text)
        operand = token.kind in ("name", "number") and token.text not in _KEYWORDS
        return token.error(
            f"expected {wanted}, but found {found}." + " Write * to multiply." * operand
        )

    def expect(self, text: str) -> Token:
        if not self.at(text):
            raise self.unexpected(repr(text))
        return self.take()

    def name(self) -> Token:
        if self.next.kind != "name" or self.next.text in _KEYWORDS:
            raise self.unexpected("a name")
        return self.take()

    def finish(self) -> None:
        """Require the end of the text."""
        while self.next.kind == "end" and self.next.text:
            self.take()
        if self.next.kind != "end":
            raise self.unexpected("the end")

    def deeper(self, levels: int = 1) -> None:
        self.depth += levels
        if self.depth > MAX_NESTING:
            raise TooComplex(
                f"line {self.next.line}: the expression nests more than {MAX_NESTING} deep. Name"
                " its parts."
            )

    def expression(self) -> Tree:
        self.deeper()
        tree = self._joined("or")
        if token := self.accept("if"):
            condition = self._joined("or")
            self.expect("else")
            tree = Tree("if", token, (tree, condition, self.expression()))
        self.deeper(-1)
        return tree

    def _joined(self, word: str) -> Tree:
        token = self.next
        parts: list[Tree] = []
        while not parts or self.accept(word):
            parts.append(self._joined("and") if word == "or" else self._comparison())
        return parts[0] if len(parts) == 1 else Tree(word, token, tuple(parts))

    def _comparison(self) -> Tree:
        if token := self.accept("not"):
            self.deeper()
            tree = Tree("not", token, (self._comparison(),))
            self.deeper(-1)
            return tree
        left, links = self.sum(), []
        while token := self.accept(*COMPARISONS):
            links.append(Tree("compare", token, (left, left := self.sum())))
        return (
            left
            if not links
            else links[0]
            if len(links) == 1
            else Tree("and", links[0].token, tuple(links))
        )

    def sum(self) -> Tree:
        token, parts = self.next, [self._product()]
        while sign := self.accept("+", "-"):
            if self._in_list:
                slips.check_sign(sign, self.next)
            parts.append(
                self._product() if sign.text == "+" else Tree("negate", sign, (self._product(),))
            )
        return parts[0] if len(parts) == 1 else Tree("+", token, tuple(parts))

    def _implied(self) -> bool:
        """Is a product written without its sign, as in 2n and (1 - p)(1 - q)?"""
        before, token = self.tokens[self.place - 1], self.next
        operand = self.at("(") or (token.kind == "name" and token.text not in _KEYWORDS)
        return operand and (
            before.kind == "number" or (before.kind == "op" and before.text in ")!")
        )

    def _product(self) -> Tree:
        token, start, parts = self.next, self.depth, [self._signed()]
        while True:
            if sign := self.accept("/"):
                parts.append(Tree("invert", sign, (self._signed(),)))
            elif sign := self.accept("@"):
                self.deeper()
                parts = [Tree("@", sign, (Tree("*", token, tuple(parts)), self._signed()))]
            elif self.accept("*"):
                parts.append(self._signed())
            elif not self._implied():
                self.depth = start
                return parts[0] if len(parts) == 1 else Tree("*", token, tuple(parts))
            elif parts[-1].kind == "invert":
                raise self.next.error(
                    "1/2n may mean 1/(2*n) or n/2, and so may this. Add * or brackets."
                )
            elif _ends_loosely(parts[-1], self.tokens[self.place - 1]):
                raise self.next.error(
                    "e^-2x may mean e^(-2*x) or x*e^(-2), and so may this power or root. Add * or"
                    " brackets."
                )
            else:
                parts.append(self._signed())

    def _signed(self) -> Tree:
        if sign := self.accept("-", "+"):
            self.deeper()
            tree = self._signed()
            self.deeper(-1)
            return Tree("negate", sign, (tree,)) if sign.text == "-" else tree
        base = self._postfix()
        if token := self.accept("^"):
            self.deeper()
            base = Tree("^", token, (base, self._signed()))
            if self.at("(") and _is_function(base.parts[0]):
                base = self._raised_call(base)
            self.deeper(-1)
        return base

    def _raised_call(self, power: Tree) -> Tree:
        """sin^2(t) is the square of sin(t), and Phi^-1(p) the inverse of Phi."""
        head, exponent = power.parts
        name, written = head.token.text, [part.token.text for part in exponent.walk()]
        if name == "Phi" and written == ["-", "1"]:
            return Tree("call", head.token._replace(text="PhiInverse"), self._items())
        if exponent.kind != "number" or name in _ALSO_CONSTANTS:
            raise head.error(
                f"this may be a power of {name}(...), or a product. Write {name}(...)^2, or add *."
            )
        return power._replace(parts=(Tree("call", head.token, self._items()), exponent))

    def _postfix(self) -> Tree:
        tree, start = self._atom(), self.depth
        while True:
            if tree.kind == "name" and self.at("("):
                tree = Tree("call", tree.token, self._items(tree.token.text not in _OF_EVENTS))
            elif self.at("["):
                tree = Tree("index", tree.token, (tree, *self._items()))
            elif token := self.accept("!"):
                tree = Tree("call", token._replace(text="factorial"), (tree,))
            elif self.accept("."):
                tree = Tree("transpose", self.expect("T"), (tree,))
            else:
                self.depth = start
                return tree
            self.deeper()

    def _items(self, named: bool = False, is_list: bool = False) -> tuple[Tree, ...]:
        """A bracketed list. What follows a bar becomes one last item, of kind `given`."""
        opening = self.take()
        closing, items, bar = _CLOSING[opening.text], list[Tree](), None
        commas, outer, self._in_list = list[int](), self._in_list, is_list
        while not self.accept(closing):
            if self.next[:2] == ("end", ";"):
                raise self.next.error(
                    "; cannot part items. Use commas, a point for decimals, and [[1, 2], [3, 4]]"
                    " for rows."
                )
            if self.next.kind == "end":
                raise opening.error(f"this {opening.text} is never closed. Add {closing}.")
            if (
                named
                and not bar
                and self.next.kind == "name"
                and self.tokens[self.place + 1][:2] == ("op", "=")
            ):
                key = self.take()
                self.take()
                items.append(Tree("named", key, (self.expression(),)))
            elif opening.text == "{":
                key_tree = self.expression()
                items.append(Tree("pair", self.expect(":"), (key_tree, self.expression())))
            else:
                items.append(self.expression())
            if not bar and (token := self.accept("|")):
                bar = (token, len(items))
            elif self.accept(","):
                commas.append(self.place - 1)
            elif not self.at(closing) and self.next.kind != "end":
                raise self.unexpected(f"',' or {closing!r}")
        self._in_list = outer
        if not named:
            slips.check_commas(self.tokens, commas)
        return (
            (*items[: bar[1]], Tree("given", bar[0], tuple(items[bar[1] :])))
            if bar
            else tuple(items)
        )

    def _atom(self) -> Tree:
        token = self.next
        if token.kind in ("number", "label"):
            return Tree(token.kind, self.take())
        if self.at("[", "{"):
            is_list = token.text == "["
            return Tree("list" if is_list else "dict", token, self._items(is_list=is_list))
        if self.at("("):
            items = self._items()
            return (
                items[0]._replace(bracketed=True) if len(items) == 1 else Tree("list", token, items)
            )
        if token.kind != "name" or token.text in _KEYWORDS:
            raise self.unexpected("a number, a name or a bracket")
        if self.take().text == "sqrt" and self.next.kind in ("name", "number"):  # as in √n
            return Tree("call", token, (Tree(self.next.kind, self.take()),))
        return Tree("name", token)

    def listed(self) -> list[Tree]:
        """Expressions with commas between them."""
        items = [self.expression()]
        while self.accept(","):
            items.append(self.expression())
        return items
