"""What has a name in a LaTeX formula: symbols, queries, functions and distributions."""

import re
from contextlib import suppress
from itertools import pairwise

from bayes_sym.errors import ModelError
from bayes_sym.notation.latex_code import (
    Code,
    bracketed,
    call,
    conjunction,
    joined,
    listed,
    op,
    split,
)
from bayes_sym.notation.latex_formulas import BARS, RELATIONS, Applied, Formulas
from bayes_sym.notation.latex_lexemes import Lexeme, raw
from bayes_sym.notation.latex_names import Written
from bayes_sym.notation.queries import HEADS
from bayes_sym.notation.specs import full_name
from bayes_sym.notation.tokens import Token, tokens
from bayes_sym.render.names import LETTERS

_BRACKETS = ("(", "[", r"\{")
_FONTS = ("mathbf", "mathbb", "mathcal", "boldsymbol", "bm", "vec", "mathbbm", "mathds", "mathscr")
_ACCENTS = (r"\hat", r"\bar", r"\tilde")
# Functions whose argument needs no brackets.
_OPERATORS = {name: name for name in ("exp", "log", "ln", "logit", "expit", "sin", "cos", "tan")}
_OPERATORS |= {name: name for name in ("sinh", "cosh", "tanh")}
_OPERATORS |= {"arctan": "atan", "arcsin": "asin", "arccos": "acos"}
_FUNCTIONS = {
    "besseli",
    "erf",
    "erfc",
    "sign",
    "diag",
    "floor",
    "Ei",
    "Si",
    "Ci",
    "asin",
    "acos",
    "asinh",
    "sqrt",
    "max",
    "min",
    "mean",
}
_QUERIES = {head.lower(): head for head in HEADS if len(head) > 1} | {"std": "SD", "ci": "Interval"}
_QUERIES |= {"prob": "P", "med": "Median"}
_LETTER_QUERIES = {"E": "E", "P": "P", "p": "p", "f": "f", "pi": "f", "V": "Var", "Q": "Quantile"}
_SUBSCRIPTED = {("chi", "2"): "ChiSquared", ("t", ""): "StudentT"}
_SOLVED = {name.lower(): name for name in ("Root", "Preimage", "Quantile", "RegionEnd")}
_SOLVED |= {"argmax": "Apex"}
_WITH_LEVEL = ("Quantile", "Interval", "HPD")
# (letter, superscript, has a subscript, arguments) -> function. A subscript is its first argument.
_SPECIAL = {
    ("Gamma", "", False, 1): "Gamma",
    ("Gamma", "", False, 2): "uppergamma",
    ("gamma", "", False, 2): "lowergamma",
    ("B", "", False, 2): "B",
    ("beta", "", False, 2): "B",
    ("U", "", False, 3): "Tricomi",
    ("Phi", "", False, 1): "Phi",
    ("Phi", "-1", False, 1): "PhiInverse",
    ("psi", "", False, 1): "digamma",
    ("psi", "'", False, 1): "trigamma",
    ("zeta", "", False, 1): "zeta",
    ("zeta", "", False, 2): "zeta",
    ("I", "", True, 2): "BetaCDF",
    ("I", "-1", True, 2): "BetaQuantile",
    ("I", "", True, 1): "besseli",
    ("K", "", True, 1): "besselk",
    ("E", "", True, 1): "expint",
}


def _is_family(word: str) -> bool:
    with suppress(ModelError):
        return bool(full_name(word))
    return False


class Terms(Formulas):
    def _word(self) -> str:
        """One letter, or a run of them if that is a word which means something."""
        stream, run = self.stream, self.stream.peek().text
        while (x := stream.peek(len(run))).text.isalpha() and not x.spaced and not x.is_word:
            run += x.text
        known = self.vocabulary.names | self.vocabulary.labels
        if (digit := stream.peek(len(run))).text.isdigit() and not digit.spaced:
            known |= {run for name in known if name.startswith(run + digit.text)}  # the mu of mu0
        is_called = stream.peek(len(run)).text in (*_BRACKETS, "{", "_")
        called = run in _FUNCTIONS or run.lower() in _QUERIES or _is_family(run)
        is_word = run in known or run in _OPERATORS or (is_called and called)
        if len(run) > 1 and run in known and all(letter in known for letter in run):
            raise stream.peek().error(
                rf"{run} may be a name or a product. Write \mathrm{{{run}}} or \cdot."
            )
        if len(run) > 1 and run not in known and all(letter in known for letter in run):
            is_word = False  # np(1 - p), whatever np may spell
        is_word = is_word or (self.in_law and run in ("rate", "scale", "sd", "var", "precision"))
        return "".join(stream.take().text for _ in range(len(run) if is_word else 1))

    def _numbered(self, letters: str) -> Written:
        """With the digits that follow, where that is the model's name, as s2 may be."""
        stream, digits = self.stream, ""
        while (x := stream.peek(len(digits))).text.isdigit() and not (x.spaced or x.is_word):
            digits += x.text
        if self.vocabulary.meant(letters + digits) not in self.vocabulary.names:
            return Written(letters)
        stream.place += len(digits)
        return Written(letters + digits)

    def _letter(self) -> Written:
        """A letter or a word, with its accent and without its font."""
        stream, at = self.stream, self.stream.peek()
        command = at.text[1:] if at.text.startswith("\\") else ""
        if (
            at.is_word
            or command in LETTERS
            or command in _OPERATORS
            or command in ("max", "min", "Pr")
        ):
            return self._numbered(stream.take().text.lstrip("\\"))
        if at.text.isascii() and at.text.isalpha():
            return self._numbered(self._word())
        if command.lower() in _QUERIES or command in (
            "E",
            "P",
            "N",
        ):  # the macros that authors define
            return Written(stream.take().text[1:])
        if command in _FONTS or at.text in _ACCENTS:
            stream.take()
            stream.deeper(1)
            braced = stream.accept("{")
            inner = Written(stream.take().text) if stream.at("1") else self._letter()
            if braced and stream.accept("_"):  # \bar{y_1}
                inner = inner._replace(below=tuple(raw(stream.script()).split(",")))
            if braced:
                stream.expect("}")
            stream.deeper(-1)
            return inner._replace(accent=command) if at.text in _ACCENTS else inner
        if command and at.text not in (r"\}", r"\rvert", r"\mid"):
            raise at.error(f"{at.text} is not understood. See the page on claims for what is.")
        raise stream.unexpected("a number, a name or a bracket")

    def _operator(self, at: Lexeme, name: str) -> Code:
        r"""\log x, \log_2(x), \sin^2 x."""
        stream, ends = self.stream, self.scripts()
        if stream.at(*_BRACKETS, "{"):
            argument = self.inside()
            if name in ("log", "ln") and stream.at("^"):
                raise stream.peek().error("this may raise the log or its argument. Add brackets.")
        else:
            argument = self.factor()
            follower = stream.peek().text.lstrip("\\")
            if self.at_operand() and not self.at_differential() and follower not in _OPERATORS:
                raise stream.peek().error(f"it is not clear what {at.text} covers. Add brackets.")
        code = call(at, _OPERATORS[name], argument)
        if ("_" in ends and name != "log") or raw(ends.get("^", [])).startswith("-"):
            raise at.error(
                f"this script on {at.text} is not understood. Write the function by name."
            )
        if "_" in ends:
            code = bracketed(at, [*code, *op(at, "/"), *call(at, "log", self.read(ends["_"]))])
        return self.raised(code, at, ends["^"]) if "^" in ends else code

    def _family(self, at: Lexeme, name: str, ends: dict[str, list[Lexeme]]) -> Code:
        if ends:
            short = _SUBSCRIPTED.get((name, raw(ends.get("^", []))))
            if short is None or "_" not in ends or self.stream.at("("):
                raise at.error("name the family, and put all of its parameters in brackets.")
            return call(at, short, self.read(ends["_"]))
        inside = self.inside() if self.stream.at(*_BRACKETS) else []
        inside = joined(op(at, "|"), split(inside, ";"))  # Beta(theta; a, b)
        table = len(split(inside, ":")) > 1
        name = name.replace("-", "").replace(" ", "")
        is_vector = name in ("N", "Normal") and self._is_matrix(inside)
        name = "MultivariateNormal" if is_vector else name
        code = call(at, name, bracketed(at, inside, "{}") if table else inside)
        if self.stream.peek().text != "truncated to":
            return code
        self.stream.take()
        self.stream.expect("[", "(")
        code = call(at, "Truncated", code, self.sequence())
        self.stream.expect("]", ")")
        return code

    def _query(self, at: Lexeme, head: str, below: list[Lexeme] | None) -> Code:
        script = self.read(below)[1:-1] if below is not None else None
        is_sum = self.stream.at("(") and any(x.text in ("+", "-") for x in self.stream.level(1))
        sides = split(self.inside(), "|")
        if head == "E" and is_sum and self.stream.at("^"):
            raise at.error(
                "books write E(x - m)^2 for the mean of a square. Write E[(x - m)^2], or"
                " (E[x - m])^2."
            )
        if script is not None and head in _WITH_LEVEL:
            sides[0] += [*op(at, ","), *script]
        elif script is not None and head in ("p", "f"):  # f_{X|Y}(x|y) is f(X = x | Y = y)
            names = [split(side, ",") for side in split(script, "|")]
            values = [split(side, ",") for side in sides]
            if list(map(len, names)) != list(map(len, values)):
                raise at.error("the subscript and the arguments of this density differ in number.")
            sides = [
                joined(op(at, ","), (joined(op(at, "="), two) for two in zip(*pair, strict=True)))
                for pair in zip(names, values, strict=True)
            ]
        elif script is not None:
            raise at.error("this subscript is not understood. Put what is given after a bar.")
        return call(at, head, joined(op(at, "|"), sides))

    def _is_query(self, at: Lexeme, letter: str, below: list[Lexeme] | None) -> bool:
        """Is p(...) a density, where p may also be a name, or pi the number?"""
        inside = self.stream.level(1)
        if (
            any(x.text in (*BARS, *RELATIONS, r"\in") for x in inside)
            and sum(x.text == "|" for x in inside) != 2
        ):
            return True
        if letter in ("pi", "V", "Q") or self.vocabulary.meant(letter) in self.vocabulary.names:
            return self._holds_variables()
        if letter != "E" or not below:
            return True
        # E_1(x) is the exponential integral, and E_theta[x] a mean.
        is_over_variable = self.vocabulary.meant(raw(below)) in self.vocabulary.variables
        return is_over_variable or at.text[1:] in _FONTS or not self.stream.at("(")

    def _holds_variables(self) -> bool:
        r"""Do the brackets ahead hold only random variables, as (\mu, \sigma^2) may?"""
        stream, vocabulary = self.stream, self.vocabulary
        before, count = (list(stream.items), stream.place), len(self.applied)
        parts = split(self.inside(), ",")
        stream.items, stream.place = before
        del self.applied[count:]
        return all(
            len(p) == 1 and vocabulary.meant(p[0].text) in vocabulary.variables for p in parts
        )

    def _distribution_function(self, at: Lexeme, below: list[Lexeme], inverse: bool) -> Code:
        """F with the distribution as its subscript, or F_X(x) for P(X <= x)."""
        if raw(below).startswith("t_"):
            name = "StudentQuantile" if inverse else "StudentCDF"
            return call(at, name, self.inside(), self.read(below[2:]))
        if inverse and raw(below).startswith("Gamma(") and raw(below).endswith(",1)"):
            return call(at, "GammaQuantile", self.inside(), self.read(below[2:-3]))
        names, values = split(self.read(below)[1:-1], "|"), split(self.inside(), "|")
        if inverse or len(names) != len(values) or any(len(name) != 1 for name in names):
            raise at.error(r"this distribution function is not understood. Write P(X \le x).")
        given = [
            t
            for x, v in zip(names[1:], values[1:], strict=True)
            for t in (*op(at, "|"), *x, *op(at, "="), *v)
        ]
        point = [self._as_value(*pair) for pair in pairwise([*values[0], *op(at, ")")])]
        return call(at, "P", [*names[0], *op(at, "<="), *point, *given])

    def _as_value(self, token: Token, after: Token) -> Token:
        """In the point of F, a variable's name is a value, which a prime marks."""
        name = self.vocabulary.meant(token.text)
        is_variable = token.kind == "name" and name in self.vocabulary.variables
        if not is_variable or after.text == "(" or self.vocabulary.has_entries(name):
            return token
        return token._replace(text=name + "'")

    def _solved(self, at: Lexeme, name: str, below: list[Lexeme]) -> Code:
        r"""root_{x \in [a, b]}(f) is Root(f, x, a, b)."""
        k = [x.text for x in below].index(r"\in")
        x, ends = self.read(below[:k]), self.read(below[k + 2 : -1])[1:-1]
        formula, *others = split(self.inside(), ",")
        return call(at, name, formula, x, ends, *others)

    def _called(self, at: Lexeme, letter: str, ends: dict[str, list[Lexeme]]) -> Code | None:
        """A query or a special function, if the letter before these brackets is one."""
        above, below, inside = raw(ends.get("^", [])), ends.get("_"), self.stream.level(1)
        count = 1 + sum(x.text == "," for x in inside)
        is_name = letter in self.vocabulary.names and not at.is_word
        if below and self.vocabulary.find(Written(letter, "", tuple(raw(below).split(",")))):
            return None
        if letter in _SOLVED and below and any(x.text == r"\in" for x in below):
            return self._solved(at, _SOLVED[letter], below)
        head = _QUERIES.get(letter.lower()) if len(letter) > 1 else None
        if head and not is_name and not above:
            return self._query(at, head, below)
        if letter in _LETTER_QUERIES and not above and self._is_query(at, letter, below):
            return self._query(at, _LETTER_QUERIES[letter], below)
        if (
            letter in ("1", "I")
            and not ends
            and any(x.text in (*RELATIONS, r"\in") for x in inside)
        ):
            return conjunction(at, self.inside())
        if is_name and count == 1:
            return None
        if letter == "F" and below and above in ("", "-1"):
            return self._distribution_function(at, below, bool(above))
        if letter == "I" and below and self._may_be_information(below, inside):
            raise at.error(
                r"this may be Fisher's information or a Bessel function. Write I(\theta \mid y) or"
                r" \operatorname{besseli}(n, \theta)."
            )
        if name := _SPECIAL.get((letter, above, bool(below), count)):
            return call(at, name, *([self.read(below)] if below else []), self.inside())
        if letter == "psi" and above.startswith("(") and not below:
            return call(at, "polygamma", self.read(ends["^"]), self.inside())
        if letter == "I" and not ends:
            return call(at, "Fisher", self.inside())
        return call(at, letter, self.inside()) if letter in _FUNCTIONS and not ends else None

    def _may_be_information(self, below: list[Lexeme], inside: list[Lexeme]) -> bool:
        r"""I_n(\theta) of a parameter, with no I_0 in the formula to show that it is Bessel's."""
        has_zeroth = "I_0" in raw(self.stream.items) or raw(below) == "0"
        name = self.vocabulary.meant(raw(inside))
        return name in self.vocabulary.parameters and not has_zeroth

    def _entry(self, at: Lexeme, written: Written, below: list[Lexeme]) -> Code | None:
        """y_i, or y_{(n)} for the largest, or y_{1:n} for them all."""
        commas = [k for k, x in enumerate(below) if x.text == ","]
        options = [(written._replace(below=()), below)]
        options += [
            (written._replace(below=written.below[:-1]), below[k + 1 :]) for k in commas[-1:]
        ]
        for whole, place in options:
            name = self.vocabulary.find(whole) or self.vocabulary.find(whole, squared=True)
            if name is None or not self.vocabulary.has_entries(name):
                continue
            code, n = [at.token("name", name)], self.vocabulary.length(name)
            if raw(place) == f"1:{n}":
                return code
            if word := {"(1)": "min", f"({n})": "max", "min": "min", "max": "max"}.get(raw(place)):
                return call(at, word, code)
            if raw(place).startswith("("):
                raise at.error("of the order statistics, only the first and the last are read.")
            if not place[0].is_word:
                code += listed(at, [self.read(place)[1:-1]])
                return code if self.vocabulary.find(whole) else call(at, "sqrt", code)
        return None

    def _name(self, at: Lexeme, written: Written, ends: dict[str, list[Lexeme]]) -> Code:
        vocabulary, above, below = self.vocabulary, ends.get("^"), ends.get("_")
        mark = {"*": "star", "star": "star", "'": "prime"}.get(raw(above or []))
        if mark and not (
            mark == "prime" and vocabulary.matrices and vocabulary.has_entries(written.letter)
        ):
            written, above = written._replace(accent=written.accent + mark), None
        if below is not None and (written.accent, raw(below)) != (
            "bar",
            vocabulary.length(written.letter),
        ):
            written = written._replace(below=tuple(raw(below).split(",")))
        name, square = vocabulary.find(written), vocabulary.find(written, squared=True)
        if square and raw(above or []) == "2" and name not in vocabulary.names:
            return [at.token("name", square)]
        if name:
            code = [at.token("name", name)]
        elif square:
            code = call(at, "sqrt", [at.token("name", square)])
        elif below and (entry := self._entry(at, written, below)):
            code = entry
        elif written == Written("H", "", written.below) and below:
            order = [self.read(above)] if above and raw(above).startswith("(") else []
            code, above = call(at, "harmonic", self.read(below), *order), None if order else above
        elif written.letter == "I" and vocabulary.matrices:
            size = self.read(below) if below else tokens(min(vocabulary.matrices.values()))[:-1]
            code = call(at, "Identity", size)
        elif written == Written(written.letter) and written.letter in vocabulary.labels:
            code = [at.token("label", written.letter)]
        elif written.letter == "undefined":
            code = [at.token("name", "nan")]
        elif not (name := next(written.spellings())).isidentifier():
            raise at.error(f"{name} is not a name. Use letters and digits in it.")
        else:
            code = [at.token("name", name)]
        return code if above is None else self.raised(code, at, above)

    def _hypergeometric(self) -> Code:
        """{}_2F_1(a, b; c; z)."""
        stream, at = self.stream, self.stream.peek()
        stream.script()
        self.scripts()
        stream.expect("F")
        self.scripts()
        parts = split(self.inside(), ";")
        lists = (listed(at, [part]) for part in parts[:-1])
        return call(at, "hyper", *lists, parts[-1])

    def _mean(self) -> Code | None:
        r"""\overline{xy}, or any bar over more than a name."""
        stream, start = self.stream, self.stream.place
        with suppress(ModelError):
            depth = stream.depth
            self._letter()
            stream.place = start
            return None
        stream.place, stream.depth = start, depth
        return call(stream.take(), "mean", self.argument())

    def _argmax(self, at: Lexeme) -> Code:
        """The argmax of a density over its own variable is the MAP."""
        over, density = self.read(self.scripts().get("_", []))[1:-1], self.factor()
        texts = [token.text for token in density]
        if texts[0] not in ("f", "p") or texts[2:4] not in ([over[0].text, s] for s in "|)"):
            raise at.error("argmax is read only for a density, over its own variable.")
        return [at.token("name", "MAP"), *density[1:]]

    def named(self) -> Code:
        stream, at = self.stream, self.stream.peek()
        if stream.accept(r"\infty"):
            return [at.token("name", "oo")]
        if stream.at("{"):
            return self._hypergeometric()
        if stream.accept(r"\argmax") or (stream.accept(r"\arg") and stream.expect(r"\max")):
            return self._argmax(at)
        if stream.at(r"\bar") and (mean := self._mean()):
            return mean
        written = self._letter()
        letter, is_plain = written.letter, written == Written(written.letter)
        if letter in _OPERATORS and letter not in self.vocabulary.names:
            return self._operator(at, letter)
        prime = stream.accept("'")
        ends = self.scripts()
        if prime and ends.setdefault("^", [prime]) != [prime]:
            raise at.error("put brackets round a primed name before raising it to a power.")
        if stream.at("^"):
            raise stream.peek().error("this is a double superscript. Add braces.")
        if letter in ("max", "min") and (ends or not stream.at(*_BRACKETS)):
            return call(at, letter, self.factor())
        if letter in ("1", "I") and any(x.text in RELATIONS for x in ends.get("_", ())):
            return conjunction(at, self.read(ends["_"])[1:-1])
        if is_plain and self._is_distribution(at, letter, ends):
            return self._family(at, letter, ends)
        if is_plain and stream.at(*_BRACKETS) and (code := self._called(at, letter, ends)):
            return code
        is_set = at.is_word or at.text.startswith("\\")  # as an operator is, and a letter is not
        if is_set and self.vocabulary.meant(letter) not in self.vocabulary.names:
            if letter in HEADS:
                raise at.error(f"put brackets round what {letter} applies to.")
            if self.in_law and at.is_word and stream.at("("):
                return self._family(at, letter, ends)  # whose error offers a near match
        code = self._name(at, written, ends)
        if stream.at(*_BRACKETS):
            self._note_bracket(code)
        return code

    def _note_bracket(self, code: Code) -> None:
        """Whether this is a function or a factor is told once the whole claim has been read."""
        names = (a for a, b in pairwise([*code, code[0]]) if a.kind == "name" and b.text != "(")
        if (name := next(names if len(code) > 1 else iter(code), None)) is None:
            return
        inside = self.stream.level(1)
        signs = (*RELATIONS, *BARS, "+", "-", "*", "/", "(", r"\frac")
        scripts = {k + 1 for k, x in enumerate(inside) if x.text in ("_", "^")}
        letters = [x for k, x in enumerate(inside) if k not in scripts]
        count = sum(x.text.lstrip("\\").isalnum() and x.text not in _ACCENTS for x in letters)
        is_lone = count == 1 and not any(x.text in signs or x.text.isdigit() for x in letters)
        self.applied.append(Applied(name, is_lone and "^" not in (x.text for x in inside)))

    def _is_distribution(self, at: Lexeme, letter: str, ends: dict[str, list[Lexeme]]) -> bool:
        """Is it a family's name? Inside a family's brackets, Gamma is the function again."""
        stream = self.stream
        if not self.in_law:  # in a formula, only a word or a letter in a font of its own
            is_set = at.is_word or at.text[1:] in _FONTS or at.text.isalpha() and len(letter) > 1
            is_free = letter not in self.vocabulary.names or at.text[1:] in _FONTS
            is_called = stream.at(*_BRACKETS) and not ends
            return is_set and is_free and is_called and _is_family(re.sub("[- ]", "", letter))
        before = [x.text for x in stream.items[: stream.place]]
        is_inside = before.count("(") > before.count(")")
        if is_inside and (len(letter) == 1 or letter in ("Gamma", "gamma", "beta")):
            return False
        if letter in ("chi", "t"):
            return "_" in ends and not is_inside
        is_own = letter in self.vocabulary.names and letter != "N"
        return (
            stream.at(*_BRACKETS)
            and not is_own
            and _is_family(letter.replace("-", "").replace(" ", ""))
        )
