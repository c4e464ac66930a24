"""Labels are compared only with what can take them, and text never stands for a number."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Label, Pick
from bayes_sym.algebra.data import Column, not_a_number
from bayes_sym.algebra.matrices import Listed
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families import compound
from bayes_sym.notation.names import stem

Outcomes = frozenset[Expr | None]  # labels, and None for any number
_NUMBERS: Outcomes = frozenset([None])


def _joined(parts: Iterable[Outcomes | None]) -> Outcomes | None:
    found = list(parts)
    return None if None in found else frozenset().union(*filter(None, found))


def _texts(outcomes: Outcomes) -> list[str]:
    return sorted(str(label) for label in outcomes if label is not None)


def _loose(text: str) -> str:
    return " ".join(text.casefold().split())


class Labels:
    """`rules` has what follows each name's ~ or =, and `values` what a question gives."""

    def __init__(self, rules: Mapping[str, Any], values: Mapping[str, Expr | Column]) -> None:
        self.rules, self.values = rules, values
        self._known: dict[str, Outcomes | None] = {}

    def _of_name(self, name: str) -> Outcomes | None:
        if name not in self._known:
            self._known[name] = frozenset()  # a chain adds nothing to itself
            own = [rule for n, rule in self.rules.items() if stem(n) == name]
            own = own or [value for n, value in self.values.items() if stem(n) == name]
            self._known[name] = _joined(map(self.outcomes, own)) if own else None
        return self._known[name]

    def outcomes(self, item: Any) -> Outcomes | None:
        """What an expression, a column or a distribution can be. None if that is not known."""
        if isinstance(item, Label):
            return frozenset([item])
        if isinstance(item, Column):
            return _NUMBERS if item.is_long else _joined(map(self.outcomes, set(item.items)))
        if isinstance(item, sp.Symbol):
            return self._of_name(stem(item.name))
        if isinstance(item, compound.Derived):  # it has dropped what the data ruled out
            return None
        parts = _alternatives(item)
        return _NUMBERS if parts is None else _joined(map(self.outcomes, parts))

    def _compared(self, side: Expr, other: Expr, in_table: bool) -> None:
        """Refuse `side == other` where it is false by a slip of the pen."""
        own = self.outcomes(side)
        if not own or isinstance(side, Label):
            return
        texts, is_declared = _texts(own), any(self._is_declared(s) for s in side.free_symbols)
        if isinstance(other, Label) and other not in own:
            alike = [text for text in texts if _loose(text) == _loose(other.name)]
            # Data need not hold every label, and a table may have more keys than are used.
            if alike or not texts or (is_declared and not in_table):
                known = f"which takes {', '.join(texts)}" if texts else "which takes numbers"
                raise ModelError(
                    f'"{other}" is not a value of {side}, {known}.{near_match(other.name, texts)}'
                )
        elif isinstance(other, Label) and not is_declared:
            for text in texts:
                if text != other.name and _loose(text) == _loose(other.name):
                    raise ModelError(f'{side} has both "{text}" and "{other}". Spell them alike.')
        elif None not in own and not in_table and other.is_number:
            raise ModelError(
                f"{side} takes the labels {', '.join(texts)}, so it is never {other}. Compare it"
                " with one of them, in quotes, or give it numbers."
            )
        elif other.is_Symbol and other.name in texts and self.outcomes(other) is None:
            raise ModelError(f'a label needs quotes: write "{other}" for that value of {side}.')

    def _is_declared(self, symbol: Expr) -> bool:
        return any(stem(name) == stem(symbol.name) for name in self.rules)

    def _as_number(self, expr: sp.Basic) -> None:
        for symbol in (leaf for leaf in _leaves(expr) if leaf.is_Symbol):
            own = self.outcomes(symbol) or _NUMBERS
            if not self._is_declared(symbol) and _texts(own):
                raise not_a_number(stem(symbol.name), _texts(own)[0])
            if None not in own:
                raise ModelError(
                    f"{symbol} takes labels, and stands where a number is needed. Look one up with"
                    f" {{...}}[{symbol}]."
                )

    def check(self, expr: sp.Basic, in_table: bool = False) -> None:
        """Every comparison in `expr`, and every place in it that needs a number."""
        if isinstance(expr, sp.Eq | sp.Ne):
            self._compared(expr.lhs, expr.rhs, in_table)
            self._compared(expr.rhs, expr.lhs, in_table)
        if isinstance(expr, sp.Piecewise):
            is_table = expr.args[-1].cond is not sp.true
            for value, when in expr.args:
                self.check(value)
                self.check(when, is_table)
            return
        passes_on = isinstance(expr, sp.Eq | sp.Ne | sp.And | sp.Or | Listed)
        for k, arg in enumerate(expr.args):
            if not (passes_on or (isinstance(expr, Pick) and not k)):
                self._as_number(arg)
            self.check(arg)

    def check_rule(self, rule: Any) -> None:
        values = list(_leaves(rule))
        for expr in compound.expressions(rule):
            self.check(expr)
            if not set(_leaves(expr)) <= set(values):
                self._as_number(expr)

    def check_value(self, side: Expr, value: Expr | Column) -> None:
        """What is observed of a variable or a formula must be of its kind."""
        own = self.outcomes(side)
        for place, item in _items(value, str(side)):
            if own == _NUMBERS and isinstance(item, Label):
                raise not_a_number(place, item.name)
            if item.is_Symbol or (isinstance(item, Label) and not side.is_Symbol):
                self._compared(side, item, in_table=False)


def _alternatives(item: Any) -> Iterable[Any] | None:
    """The parts of which `item` is one, if it chooses among some."""
    if isinstance(item, sp.Piecewise):
        return [value for value, _ in item.args]
    if isinstance(item, Pick | Listed):
        return tuple(item.args[:1] if isinstance(item, Pick) else item.args)
    if isinstance(item, compound.Categorical):
        return item.values or None
    if isinstance(item, compound.Choice):
        return item.first, item.second
    if isinstance(item, compound.Mixture):
        return item.parts
    return [item.value] if isinstance(item, compound.PointMass) else None


def _leaves(item: Any) -> Iterator[Any]:
    parts = _alternatives(item)
    if parts is not None:
        for part in parts:
            yield from _leaves(part)
    elif isinstance(item, sp.Basic):
        yield item


def _items(value: Expr | Column, name: str) -> Iterator[tuple[str, Expr]]:
    """The items that are no plain numbers, each with its place."""
    if not isinstance(value, Column):
        yield name, value
    elif not value.is_long:
        for k, item in enumerate(value.items, 1):
            if not getattr(item, "is_Rational", False):
                yield from _items(item, f"{name}[{k}]")
