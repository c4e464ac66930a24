"""Straight-line NumPy source, and arithmetic on it that keeps a bound on the rounding error."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bayes_sym.arrays import functions, inverses

_TEMPORARY = re.compile(r"\bt\d+\b")
_LONGEST_INLINED = 400
_HOPED = 64  # roundings that a hopeful sum may lose


class Unsupported(Exception):
    """An expression has no trustworthy form in floats, so it is left to exact evaluation."""


class Value(NamedTuple):
    """A name in the source. Its error is at most `rel * abs(value) + slack` roundings of 2^-53.

    `rel` is known when the source is written, so a formula that cannot cancel pays nothing for
    its bound. `sign` is 1 if it is never negative, -1 if it is never positive, and otherwise 0.
    """

    code: str
    rel: float = 0
    slack: str | None = None
    sign: int = 0

    @property
    def is_exact(self) -> bool:
        return not self.rel and not self.slack


class Program:
    """A generated function of named arrays, with its source."""

    def __init__(
        self, source: str, name: str, inputs: Sequence[str], helpers: dict[str, Any]
    ) -> None:
        self.source, self.name, self.inputs, self.helpers = source, name, tuple(inputs), helpers
        scope = functions.NAMESPACE | inverses.NAMESPACE | helpers
        exec(compile(source, f"<bayes_sym {name}>", "exec"), scope)
        self.function: Callable[..., Any] = scope[name]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Program, (self.source, self.name, self.inputs, self.helpers)

    def __call__(self, values: Any) -> Any:
        return self.function(*[values[name] for name in self.inputs])


def literal(number: float, exact: bool = True) -> Value:
    code = repr(number) if math.copysign(1, number) > 0 else f"({number!r})"
    return Value(code, 0 if exact else 1, None, 1 if number >= 0 else -1 if number < 0 else 0)


ZERO, ONE = literal(0.0), literal(1.0)


class Lines:
    """Assignments in order. Equal right-hand sides share a name, and unused ones are dropped.

    Unless `checked`, no error bound is written. If `hopeful`, a sum that cancels gives nan at once,
    which costs less than to follow its error to the end.
    """

    def __init__(self, checked: bool = True, hopeful: bool = False) -> None:
        self.checked, self.hopeful = checked, hopeful
        self._names: dict[str, str] = {}
        self._inputs: dict[str, str] = {}
        self._helpers: dict[str, Any] = {}

    def input(self, name: str) -> str:
        """The argument for a name. Only plain ASCII words show, so no user's text is ever run.

        A name that starts with @ is one of ours, which no model can hold.
        """
        if name not in self._inputs:
            word = f"_{name[1:]}" if name.startswith("@") else f"{name}_"
            plain = re.fullmatch(r"@?[A-Za-z][A-Za-z0-9_]*", name)
            self._inputs[name] = word if plain else f"v{len(self._inputs)}"
        return self._inputs[name]

    def helper(self, word: str, function: Callable[..., Any]) -> str:
        """The name under which the source can call a function that was made for it."""
        name = f"{word}{len(self._helpers)}"
        self._helpers[name] = function
        return name

    def let(self, text: str) -> str:
        return self._names.setdefault(text, f"t{len(self._names)}")

    def program(self, name: str, result: str) -> Program:
        uses, kept = Counter(_TEMPORARY.findall(result)), []
        for text, own in reversed(self._names.items()):
            if uses[own]:
                uses.update(_TEMPORARY.findall(text))
                kept.append((own, text))
        inlined: dict[str, str] = {}

        def written(text: str) -> str:
            return _TEMPORARY.sub(lambda found: inlined.get(found[0], found[0]), text)

        # A value used once is written in place: NumPy then frees it while it is still in cache.
        body = []
        for own, text in reversed(kept):
            full = written(text)
            if uses[own] == 1 and len(full) < _LONGEST_INLINED:
                inlined[own] = full if re.fullmatch(r"\w+\([^()]*\)", text) else f"({full})"
            else:
                body.append(f"    {own} = {full}\n")
        text = "".join(body) + f"    return {written(result)}\n"
        words = set(re.findall(r"\w+", text))
        used = {key: word for key, word in sorted(self._inputs.items()) if word in words}
        return Program(
            f"def {name}({', '.join(used.values())}):\n{text}", name, list(used), self._helpers
        )

    def made(
        self, text: str, rel: float, slacks: Sequence[str | None] = (), sign: int = 0
    ) -> Value:
        """A new value whose slack is the sum of `slacks`."""
        parts = " + ".join(filter(None, slacks)) if self.checked else ""
        return Value(self.let(text), rel, self.let(parts) if parts else None, sign)

    def size(self, v: Value) -> str:
        return v.code if v.sign > 0 else self.let(f"abs({v.code})")

    def error(self, v: Value, extra: float = 0) -> str | None:
        """The whole bound on a value's error, or None if it is exact."""
        rel = v.rel + extra
        own = None if not rel else self.size(v) if rel == 1 else f"{rel:g}*{self.size(v)}"
        return self.let(" + ".join(filter(None, [own, v.slack]))) if own else v.slack

    def negated(self, v: Value) -> Value:
        return Value(self.let(f"-{v.code}"), v.rel, v.slack, -v.sign)

    def add(self, plus: Sequence[Value], minus: Sequence[Value] = (), exact: bool = False) -> Value:
        plus, minus = ([v for v in side if v != ZERO] for side in (plus, minus))
        parts = [*plus, *minus]
        if len(parts) < 2:
            return self.negated(minus[0]) if minus else plus[0] if plus else ZERO
        total, rest = (plus[0].code, plus[1:]) if plus else ("0.0", [])
        terms = [f" + {v.code}" for v in rest] + [f" - {v.code}" for v in minus]
        while len(terms) > 20:  # Python's compiler recurses along a sum
            total, terms = self.let(total + "".join(terms[:20])), terms[20:]
        text = total + "".join(terms)
        if exact:
            return Value(self.let(text))
        signs = {v.sign for v in plus} | {-v.sign for v in minus}
        if signs in ({1}, {-1}):
            rel = max(v.rel for v in parts) + math.ceil(math.log2(len(parts)))
            return self.made(text, rel, [v.slack for v in parts], signs.pop())
        found = self.made(text, 1, [self.error(v, len(parts) > 2) for v in parts])
        if self.hopeful and found.slack:
            return self.made(f"uncancelled({found.code}, {found.slack}/{_HOPED})", _HOPED + 1)
        return found

    def multiply(self, tops: Sequence[Value], bottoms: Sequence[Value] = ()) -> Value:
        tops = [v for v in tops if v != ONE] or [ONE]
        if ZERO in tops or (len(tops) == 1 and not bottoms):
            return ZERO if ZERO in tops else tops[0]
        if len(tops) + len(bottoms) > 8:
            return self.multiply([self.multiply(tops[k::2], bottoms[k::2]) for k in (0, 1)])

        def text(codes: Sequence[str]) -> str:
            return "/".join(["*".join(codes), *(v.code for v in bottoms)])

        codes, parts = [v.code for v in tops], [*tops, *bottoms]
        whole = text(codes)
        slacks = [
            f"abs({text([*codes[:k], v.slack, *codes[k + 1 :]])})"
            for k, v in enumerate(tops)
            if v.slack
        ]
        slacks += [f"abs({self.let(whole)}*{v.slack}/{v.code})" for v in bottoms if v.slack]
        rel = sum(v.rel for v in parts) + len(parts) - 1
        return self.made(whole, rel, slacks, math.prod(v.sign for v in parts))

    def power(self, v: Value, n: float) -> Value:
        """A small positive power."""
        text = f"sqrt({v.code})" if n == 0.5 else f"{v.code}**{n:g}"
        text = text if n == 0.5 or n.is_integer() else f"power({v.code}, {n!r})"
        slack = v.slack and f"{n:g}*{v.slack}*{self.size(v)}**{n - 1!r}"
        inexact = [] if (4 * n).is_integer() else [f"abs(xlogy({text}, {text}))"]
        sign = v.sign if n % 2 == 1 else 1
        return self.made(text, n * v.rel + 1, [slack, *inexact], sign)

    def exp(self, v: Value) -> Value:
        result, error = self.let(f"exp({v.code})"), self.error(v)
        return self.made(f"exp({v.code})", 1, [error and f"spread({v.code}, {error}, {result})"], 1)

    def log(self, v: Value, plus_one: bool = False) -> Value:
        """log|v|, or log(1 + v). An inexact zero gives nan, since minus infinity is trusted."""
        if plus_one:
            error = self.error(v)
            text, slack, sign = f"log1p({v.code})", error and f"{error}/(1 + {v.code})", v.sign
        else:
            text, slack, sign = f"log({self.size(v)})", v.slack and f"{v.slack}/{self.size(v)}", 0
        if plus_one and v.sign > 0 and not v.slack:
            return self.made(text, v.rel + 1, sign=1)
        if slack and self.checked:
            slack = self.let(slack)
            text += f" + 0*{slack}"
        return self.made(text, 1, [slack, f"{v.rel:g}" if v.rel and not plus_one else None], sign)

    def call(self, name: str, args: Sequence[Value], rel: float, sign: int = 0) -> Value:
        """A function whose sensitivity to each inexact argument is measured by a nudge."""
        codes = [v.code for v in args]
        text, slacks = f"{name}({', '.join(codes)})", []
        for k, v in enumerate(args):
            if error := self.error(v):
                moved = ", ".join([*codes[:k], f"nudged({v.code}, {error})", *codes[k + 1 :]])
                slacks.append(f"response({name}({moved}), {self.let(text)})")
        return self.made(text, rel, slacks, sign)

    def choose(
        self, sure: str, possible: str, first: Value, second: Value, whole: bool = False
    ) -> Value:
        """`first` where a condition holds, `second` where it fails, and nan in doubt.

        Unless `whole`, a condition that holds everywhere gives `first` in its own smaller shape.
        """

        def picked(a: str, b: str) -> str:
            each = f"where({sure}, {a}, {b})"
            return each if whole else f"({a} if everywhere({sure}) else {each})"

        other = second.code
        if possible != sure:
            other = self.let(f"where({possible}, nan, {other})")
        slack = (first.slack or second.slack) and picked(
            first.slack or "0.0", second.slack or "0.0"
        )
        signs = {v.sign for v in (first, second) if v.code not in ("0.0", "nan")} or {1}
        sign = signs.pop() if len(signs) == 1 else 0
        return self.made(picked(first.code, other), max(first.rel, second.rel), [slack], sign)
