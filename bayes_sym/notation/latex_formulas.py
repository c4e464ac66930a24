"""The structure of a LaTeX formula, as tokens of the notation with every product written out."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from bayes_sym.notation.latex_code import Code, bracketed, call, conjunction, listed, op, split
from bayes_sym.notation.latex_lexemes import CLOSING, Lexeme, Stream, raw
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.tokens import Token

RELATIONS = ("=", "<", ">", "<=", ">=", "!=")
BARS = ("|", r"\mid")
_SIGNS = {sign: sign for sign in (*RELATIONS, "+", "-", "*", "/", ",", ":", "~", "~=")}
_SIGNS |= {r"\mid": "|", r"\dots": "..", ";": ";"}
_WORDS = {r"\propto": "propto", r"\land": "and", r"\wedge": "and", r"\cap": "and"}
_WORDS |= {r"\lor": "or", r"\vee": "or", r"\cup": "or", r"\neg": "not", r"\forall": "where"}
_PROSE = {word: word for word in ("and", "or", "not")}
_PROSE |= dict.fromkeys(("where", "with", "for", "for all", "if", "when"), "where")
_ENDS = ("", r"\end{cases}", r"\end{pmatrix}", r"\end{bmatrix}", r"\choose", *CLOSING.values())
_ORDERS = ("<", ">", "<=", ">=", "!=", r"\in")
_STATING = (*_ORDERS, "=", "~", "~=", r"\propto")
_ROW = "\\\\"
_ROUNDINGS = {r"\lvert": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}


class Applied(NamedTuple):
    """A name before a bracket, read as a product. `is_lone` if the bracket holds just one name."""

    name: Token
    is_lone: bool


class Formulas:
    """Reads operators, brackets, fractions, sums and integrals. A subclass reads names."""

    def __init__(self, stream: Stream, vocabulary: Vocabulary) -> None:
        self.stream, self.vocabulary = stream, vocabulary
        self._differentials: list[list[Code]] = []  # the one found so far, for each open integral
        self._in_bars = [False]
        self.in_law = False
        self.applied: list[Applied] = []

    def named(self) -> Code:
        raise NotImplementedError

    def _prose(self) -> str | None:
        lexeme = self.stream.peek()
        return _PROSE.get(lexeme.text) if lexeme.is_word else _WORDS.get(lexeme.text)

    def at_operand(self) -> bool:
        """After an operand: does another follow, so that the two are multiplied?"""
        stream = self.stream
        if stream.at("|"):  # of an odd number of bars, the first is "given"
            bars = sum(lexeme.text == "|" for lexeme in stream.level())
            return not self._in_bars[-1] and bars % 2 == 0
        stops = (*_SIGNS, *_ENDS, r"\quad", r"\in", "&", "\\\\")
        final = stream.at(".") and not stream.peek(1).text.isdigit()
        return not (stream.at(*stops) or final or self._prose())

    def _next_relation(self) -> str | None:
        """The relation that comes next in this row, outside all brackets."""
        if len(self._in_bars) > 1 or self._differentials:
            return None
        ahead = (x.text for x in self.stream.level() if x.text in (*_STATING, _ROW, ","))
        return found if (found := next(ahead, None)) in _STATING else None

    def _after_gap(self) -> bool:
        r"""Does a space set another statement off, as in e^{-x} \; x > 0?"""
        gap = self.stream.peek().gap
        return bool(gap) and self._next_relation() in (_STATING if gap > 1 else _ORDERS)

    def _after_break(self, after_operand: bool) -> Code:
        """Pass the end of a row or a cell. Between two statements it is as good as a comma."""
        stream, at, passed = self.stream, self.stream.peek(), []
        while lexeme := stream.accept("&", _ROW, r"\quad"):
            passed.append(lexeme.text)
        is_flush = passed[-1] == _ROW
        starts = self.at_operand() or stream.at("|") or (stream.at("-") and is_flush)
        if not (after_operand and starts):
            return []
        if self._next_relation() or (_ROW not in passed and len(self._in_bars) == 1):
            return op(at, ",")
        rest = [x.text for x in stream.level() if x.text != "&"]
        follower = rest[rest.index(_ROW) + 1 :][:1] if _ROW in rest else []
        if len(self._in_bars) == 1 and follower and follower[0] in _STATING and is_flush:
            return op(at, ",")  # a left side with a row to itself
        if len(self._in_bars) == 1 and follower and follower[0] in _STATING and len(passed) < 3:
            raise stream.peek().error(
                r"this row may go on with a product or start a result. Put \times or a comma first."
            )
        return []

    def _is_matrix(self, code: Code) -> bool:
        """Does it hold a whole vector or matrix, outside any sum or mean?"""
        names = [a.text for a, b in zip(code, [*code[1:], code[0]], strict=True) if b.text != "["]
        whole = any(name == "Identity" or self.vocabulary.has_entries(name) for name in names)
        return whole and bool(self.vocabulary.matrices) and not {"sum", "mean"} & set(names)

    def product(self, stops: Sequence[str] = ()) -> Code:
        """Factors that stand side by side, or have signs of multiplication and division between."""
        stream, code = self.stream, self.factor()
        last, divided = code, False
        while True:
            if stream.at(*stops):
                raise stream.peek().error("it is not clear what \\prod covers. Add brackets.")
            sign = stream.accept("*", "/")
            if not sign and not self.at_operand():
                break
            at = sign or stream.peek()
            if not sign and (self.at_differential() or self._after_gap()):
                break
            if not sign and divided:
                raise at.error(
                    r"a/bc may mean a/(bc) or (a/b)c, and so may this. Use \frac or brackets."
                )
            if (
                not sign
                and last[-1].kind == "number"
                and last[0].kind == "number"
                and len(last) == 1
                and (at.text.isdigit() or self._at_plain_fraction())
            ):
                raise at.error(r"two numbers stand side by side. Put \cdot or + between them.")
            minus = op(at, "-") if sign and stream.accept("-") else []
            last, divided = self.factor(), at.text == "/"
            joint = (
                "/" if divided else "@" if self._is_matrix(code) and self._is_matrix(last) else "*"
            )
            code = [*code, *op(at, joint), *minus, *last]
        return code

    def _at_plain_fraction(self) -> bool:
        stream, start = self.stream, self.stream.place
        is_plain = stream.accept(r"\frac") and all(raw(stream.script()).isdigit() for _ in range(2))
        stream.place = start
        return bool(is_plain)

    def _membership(self, code: Code) -> Code:
        r"""x \in [a, b) or k \in \{0, \dots, n\} as two comparisons."""
        at, stream = self.stream.take(), self.stream
        opening = stream.expect("[", "(", r"\{")
        parts = split(self.sequence(), ",")
        closing = stream.expect(*("])" if opening.text in "[(" else [r"\}"]))
        dots = any(part[:1] and part[0].text == ".." for part in parts)
        if (
            not code
            or code[-1].kind != "name"
            or any(token.text in "+-*/^@" for token in code[-2:-1])
            or (dots and not _counts_by_one(parts))
            or (dots if opening.text == r"\{" else len(parts) == 2) is False
            or not all(parts)
        ):
            raise at.error(r"write x \in [a, b] or k \in \{0, \dots, n\}, or use inequalities.")
        low, high = ">" + "=" * (opening.text != "("), "<" + "=" * (closing.text != ")")
        upper = [at.token("name", "and"), code[-1], *op(at, high), *parts[-1]]
        whole = [*upper[:2], *op(at, "<="), *call(at, "floor", code[-1:])]
        return [
            *op(at, low),
            *parts[0],
            *upper * (parts[-1][0].text not in ("..", "oo")),
            *whole * (dots and len(self._in_bars) == 1),
        ]

    def _whole_plates(self, code: Code) -> Code:
        r"""y_1, \dots, y_n is the plate y."""
        texts = [token.text for token in code[-11:]]
        name = texts[0] if texts else ""
        length = self.vocabulary.length(name)
        return (
            code[:-10]
            if texts == [name, "[", "1", "]", ",", "..", ",", name, "[", length, "]"]
            else code
        )

    def sequence(self, in_table: bool = False) -> Code:
        """Operands and operators, up to whatever closes them."""
        stream, code, after_operand = self.stream, list[Token](), False
        stream.deeper(1)
        while not stream.at(*_ENDS, *("&", "\\\\") * in_table):
            at = stream.peek()
            if at.text == "|" and after_operand and self._in_bars[-1]:
                break
            if stream.at("&", _ROW):
                code += self._after_break(after_operand)
                if code and code[-1].text == "-" and stream.at("-"):
                    raise at.error("this minus may repeat the one before the break. Keep one.")
            elif stream.accept(r"\quad"):  # a wide space before a condition is as good as a comma
                code += op(at, ",") if after_operand and self.at_operand() else []
            elif stream.at(r"\in"):
                code += self._membership(code)
            elif word := self._prose():
                code.append(stream.take().token("name", word))
            elif stream.at(*_SIGNS) or (
                after_operand and stream.at("|", ".") and not self.at_operand()
            ):
                code += op(at, _SIGNS.get(stream.take().text, at.text))
                self.in_law |= at.text == "~"
            elif after_operand and code[-1].text != ",":  # a line of an align block goes on
                code += [*op(at, "," if self._after_gap() else "*"), *self.product()]
            else:
                code = self._whole_plates(code + self.product())
            last = code[-1] if code else at.token("op", "")
            after_operand = (
                last.text in (")", "]", "}")
                if last.kind == "op"
                else last.text not in (*_PROSE.values(), "propto")
            )
        stream.deeper(-1)
        return code

    def inside(self) -> Code:
        """What stands in the brackets that come next."""
        opening = self.stream.expect(*CLOSING, "|")
        self._in_bars.append(opening.text == "|")
        code = self.sequence()
        if at := self.stream.accept(r"\choose"):
            code = call(at, "binomial", code, self.sequence())
        self._in_bars.pop()
        closing = CLOSING.get(opening.text, "|")
        if not self.stream.peek().text:
            raise opening.error(f"this {opening.text} is never closed. Add {closing}.")
        self.stream.expect(closing)
        return code

    def read(self, lexemes: list[Lexeme]) -> Code:
        """A script that was taken unread, as an expression."""
        self.stream.push(lexemes)
        return self.argument()

    def argument(self) -> Code:
        r"""An argument of \frac or ^: a group in braces, or one digit, letter or command."""
        at = self.stream.peek()
        if (
            at.text.startswith("\\")
            and self.stream.peek(1).text == "{"
            and at.text in (r"\frac", r"\sqrt")
        ):
            return bracketed(at, self.atom())
        if not self.stream.at("{"):
            self.stream.push(self.stream.script())
        code = self.inside()
        if not code:
            raise at.error("these braces are empty. Put a formula in them.")
        return bracketed(at, code)

    def raised(self, code: Code, at: Lexeme, exponent: list[Lexeme]) -> Code:
        if self._is_matrix(code) and raw(exponent) in ("top", "T", "'"):
            return [*code, *op(at, "."), at.token("name", "T")]
        if self._is_matrix(code) and raw(exponent) == "-1":
            return call(at, "inv", code)
        return bracketed(at, [*code, *op(at, "^"), *self.read(exponent)])

    def factor(self) -> Code:
        self.stream.deeper(1)
        code, count = self.atom(), 0
        while at := self.stream.accept("^", "!", "'"):
            count += 1
            self.stream.deeper(1)
            if at.text == "!":
                if self.stream.at("!"):
                    raise at.error("n!! is not read. Write the double factorial with \\Gamma.")
                code = call(at, "factorial", code)
                continue
            if self.stream.at(r"\frac"):
                raise at.error("put braces round this exponent.")
            code = self.raised(code, at, self.stream.index() if at.text == "^" else [at])
            if self.stream.at("^"):
                raise self.stream.peek().error("this is a double superscript. Add braces.")
        self.stream.deeper(-1 - count)
        return code

    def _number(self) -> Code:
        stream, at, digits = self.stream, self.stream.peek(), ""
        while True:
            here, after = stream.peek(), stream.peek(1)
            ahead = [stream.peek(k).text for k in range(6)]
            if (
                "".join(ahead[:3]) == "{,}"
                and "".join(ahead[3:]).isdigit()
                and len("".join(ahead[3:])) == 3
                and not stream.peek(6).text.isdigit()
                and digits.lstrip("0")
            ):
                stream.place += 3  # thousands
            elif digits and here.spaced:
                break
            elif _is_digit(here) or (stream.at(".") and "." not in digits and _is_digit(after)):
                digits += stream.take().text
            else:
                break
        return [at.token("number", digits + "e-2" * bool(stream.accept(r"\%")))]

    def at_differential(self) -> bool:
        stream = self.stream
        d, x = stream.peek(), stream.peek(1)
        is_d = d.text == "d" and (d.is_word or d.spaced or "d" not in self.vocabulary.names)
        is_name = x.text.lstrip("\\").isalpha() and x.text not in (*_WORDS, r"\quad", r"\frac")
        return bool(self._differentials) and is_d and is_name and not self._differentials[-1]

    def _differential(self) -> Code:
        at = self.stream.take()
        variable = self.factor()
        if len(variable) != 1:
            raise at.error("a variable of integration must be one name.")
        self._differentials[-1].append(variable)
        return [at.token("number", "1")]

    def scripts(self) -> dict[str, list[Lexeme]]:
        """A subscript and a superscript, in either order."""
        found: dict[str, list[Lexeme]] = {}
        while self.stream.at(*({"_", "^"} - found.keys())):
            sign = self.stream.take().text
            found[sign] = self.stream.index()
        return found

    def _integral(self) -> Code:
        at, ends = self.stream.take(), self.scripts()
        if len(ends) < 2:
            raise at.error(r"an integral needs both limits, as in \int_0^1.")
        low, high = self.read(ends["_"]), self.read(ends["^"])
        self._differentials.append([])
        body = op(at, "-") if self.stream.accept("-") else []
        body += self.product()
        while not self._differentials[-1] and (sign := self.stream.accept("+", "-")):
            body += [*op(sign, sign.text), *self.product()]
        if self.at_differential():
            self._differential()
        if not (found := self._differentials.pop()):
            raise at.error(r"this integral has no differential. End it with \,dx.")
        return call(at, "integral", body, found[0], low, high)

    def _series(self) -> Code:
        at, ends = self.stream.take(), self.scripts()
        word, below = at.text[1:], ends.get("_", [])
        body = self.product(stops=("*", "/") * (word == "prod"))
        if "^" not in ends and len(below) < 2:  # along a plate
            triples = zip(body, body[1:], body[2:], strict=False)
            places = {
                b.text for a, b, c in triples if (a.text, b.kind, c.text) == ("[", "name", "]")
            }
            if below and places and raw(below) not in places:
                raise at.error(f"this runs over {raw(below)}, but holds another index. Use one.")
            return call(at, word, body)
        parts = split(self.read(below)[1:-1], "=") if below and "^" in ends else []
        if len(parts) != 2:
            raise at.error(rf"write the limits as in {at.text}_{{i=1}}^n.")
        return call(at, word, body, *parts, self.read(ends["^"]))

    def _derivative(self) -> Code | None:
        r"""\frac{d}{dx} f, or \frac{\partial^2}{\partial x^2} f."""
        stream, start = self.stream, self.stream.place
        at, top = stream.take(), stream.script()
        order = {"d": 1, "partial": 1, "d^2": 2, "partial^2": 2}.get(raw(top))
        bottom = stream.script() if order else []
        if (
            not order
            or len(bottom) < 2
            or bottom[0].text != top[0].text
            or top[0].text in self.vocabulary.names
        ):
            stream.place = start
            return None
        if order == 2 and raw(bottom[-2:]) != "^2":
            raise at.error("the orders above and below differ. Make them equal.")
        variable, code = self.read(bottom[1 : -2 if order == 2 else None]), self.product()
        for _ in range(order):
            code = call(at, "diff", code, variable)
        return code

    def _fraction(self) -> Code:
        if derivative := self._derivative():
            return derivative
        at = self.stream.take()
        top, bottom = self.argument(), self.argument()
        if at.text == r"\binom":
            return call(at, "binomial", top, bottom)
        return bracketed(at, [*top, *op(at, "/"), *bottom])

    def _root(self) -> Code:
        at = self.stream.take()
        if not self.stream.at("["):
            return call(at, "sqrt", self.argument())
        order, base = self.inside(), self.argument()
        power = bracketed(at, [at.token("number", "1"), *op(at, "/"), *bracketed(at, order)])
        if len(order) == 1 and order[0].text.isdigit() and int(order[0].text[-1]) % 2:
            base = [*call(at, "sign", base), *op(at, "*"), *call(at, "abs", base)]  # an odd root
        return bracketed(at, [*base, *op(at, "^"), *power])

    def _rows(self, cell: Callable[[], Code]) -> list[list[Code]]:
        stream = self.stream
        end, rows = stream.take().text.replace("begin", "end"), list[list[Code]]()
        while not stream.accept(end):
            rows.append([cell()])
            while stream.accept("&"):
                rows[-1].append(cell())
            if not stream.at(end):
                stream.expect("\\\\", end)
        return rows

    def _case_cell(self) -> Code:
        stream = self.stream
        if stream.peek().text.rstrip(".") in ("otherwise", "else", "elsewhere"):
            stream.take()
        code = self.sequence(in_table=True)
        code = code[1:] if code and code[0][:2] == ("name", "where") else code
        return (
            code[:-1] if code and code[-1][:2] in (("op", ","), ("op", "."), ("op", ";")) else code
        )

    def _cases(self) -> Code:
        at, code = self.stream.peek(), list[Token]()
        rows = self._rows(self._case_cell)
        for k, row in enumerate(rows):
            if len(row) != 2 or not row[0] or (not row[1] and k < len(rows) - 1):
                raise at.error("each row of cases needs a value, then &, then its condition.")
            code += bracketed(at, row[0])
            if row[1]:
                code += [at.token("name", "if"), *conjunction(at, row[1]), at.token("name", "else")]
        return bracketed(at, code + [at.token("name", "nan")] * (not rows or bool(rows[-1][1])))

    def _matrix(self) -> Code:
        at = self.stream.peek()
        rows = self._rows(lambda: self.sequence(in_table=True))
        return listed(at, (row[0] if len(row) == 1 else listed(at, row) for row in rows))

    def atom(self) -> Code:
        stream, at = self.stream, self.stream.peek()
        if self.at_differential():
            return self._differential()
        if _is_digit(at) or (stream.at(".") and _is_digit(stream.peek(1))):
            return self._number()
        if stream.at(*CLOSING, "|") and not (stream.at("{") and stream.peek(1).text == "}"):
            code = self.inside()
            rounding = "abs" if at.text == "|" else _ROUNDINGS.get(at.text)
            if at.text == "{" and len(code) == 1 and stream.at("_"):  # {\sigma^2}_i
                return [*code, *op(stream.take(), "["), *self.argument(), *op(at, "]")]
            return call(at, rounding, code) if rounding else bracketed(at, code)
        readers = {
            r"\frac": self._fraction,
            r"\binom": self._fraction,
            r"\sqrt": self._root,
            r"\int": self._integral,
            r"\sum": self._series,
            r"\prod": self._series,
            r"\begin{cases}": self._cases,
            r"\begin{pmatrix}": self._matrix,
            r"\begin{bmatrix}": self._matrix,
        }
        return readers.get(at.text, self.named)()


def _counts_by_one(parts: list[Code]) -> bool:
    r"""Is it {1, \dots} or {0, 1, 2, \dots}, and not {0, 2, \dots}?"""
    texts = ["".join(token.text for token in part) for part in parts]
    start = texts[: texts.index("..")] if ".." in texts else []
    return bool(start) and all(
        b == f"{a}+1" or (a.isdigit() and b == str(int(a) + 1)) for a, b in pairwise(start)
    )


def _is_digit(lexeme: Lexeme) -> bool:
    return lexeme.text in tuple("0123456789") and not lexeme.is_word
