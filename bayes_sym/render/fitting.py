"""Formulas made to fit a line: long numbers are rounded and long subexpressions get names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Label, size, varies
from bayes_sym.algebra.matrices import Listed
from bayes_sym.families import compound
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import exclusive
from bayes_sym.render import measure
from bayes_sym.render.latex import BookLatex
from bayes_sym.render.nodes import Distributed, Quantity, Substituted, Valued
from bayes_sym.render.printer import expressions_in

_LONG_NUMBER, _LONG_ENTRY = 10**15, 10**5
_LONG_LABEL = 12  # characters
_MAX_NAMES = 40  # for one formula
_LETTERS = "ACDGHJLMQRSUVW"


def mapped(item: Any, change: Callable[[Any], Any]) -> Any:
    """Anything that can be printed, with `change` applied to each formula in it."""
    if isinstance(item, sp.MatrixBase):
        return change(item)
    if isinstance(item, list | tuple):
        return type(item)(mapped(part, change) for part in item)
    if isinstance(item, Distributed):
        return replace(item, law=mapped(item.law, change))
    if isinstance(item, Valued):
        return replace(item, value=mapped(item.value, change))
    return compound.transformed(item, change)


def swapped(expr: Any, new: dict[Any, Any]) -> Any:
    """`expr` with these parts replaced, and nothing evaluated."""
    if expr in new:
        return new[expr]
    args = [swapped(arg, new) if isinstance(arg, sp.Basic) else arg for arg in expr.args]
    if all(a is b for a, b in zip(args, expr.args, strict=True)):
        return expr
    if isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Rel) and not expr.is_Matrix:
        return expr.func(*args, evaluate=False)
    return expr.func(*args)


@exclusive
def shortened(item: Any) -> tuple[Any, bool]:
    """The item with every very long exact number rounded, and whether there was one."""
    long = {
        number: sp.Float(evaluate(number), 6)
        for expr in ([item] if isinstance(item, sp.MatrixBase) else expressions_in(item))
        for number in expr.atoms(sp.Rational)
        if max(abs(number.p), number.q) > (_LONG_ENTRY if expr.is_Matrix else _LONG_NUMBER)
    }
    return (mapped(item, lambda expr: swapped(expr, long)), True) if long else (item, False)


def _can_be_named(item: Any) -> bool:
    if isinstance(item, Label):
        return len(item.name) > _LONG_LABEL
    is_formula = isinstance(item, Expr) and bool(item.args) and not item.is_Matrix
    return is_formula and size(item) > 1 and not item.has(Quantity, Listed)


def _parts(expr: sp.Basic) -> Iterator[Expr]:
    for arg in expr.args[:1] if isinstance(expr, Substituted) else expr.args:
        yield arg
        if isinstance(arg, sp.Basic) and not isinstance(expr, Substituted):
            yield from _parts(arg)


class Fitter:
    """Breaks formulas into rows. The names that it gives hold for a whole derivation."""

    def __init__(self, printer: BookLatex) -> None:
        self.printer = printer
        self.names: dict[Expr, Expr] = {}
        self.pending: list[tuple[Expr, Expr]] = []  # definitions that are still to be shown

    def _name(self, expr: Expr) -> Expr:
        if expr not in self.names:
            printer, taken = self.printer, {name.lower() for name in self.printer.context.names}
            letters = (c + (f"_{{{k}}}" if k else "") for k in count() for c in _LETTERS)
            used = {
                printer.style.symbols[name.name].partition("(")[0] for name in self.names.values()
            }
            letter = next(c for c in letters if c.lower() not in taken and c not in used)
            own = sorted(map(printer.show, expr.free_symbols & printer.facts.unknowns))
            own += [printer.index] * varies(expr)
            name = self.names[expr] = sp.Symbol(f"part {len(self.names)}")
            code = letter + (f"({', '.join(own)})" if own else "")
            printer.style = replace(
                printer.style, symbols={**printer.style.symbols, name.name: code}
            )
            self.pending.append((name, expr))
        return self.names[expr]

    def _culprit(self, item: Any, row: str) -> Expr | None:
        """The largest part of the item that lies inside what is too wide. A sum can be broken."""
        tops = expressions_in(item)
        inner = (part for expr in tops for part in (expr, *_parts(expr)) if part is not item)
        parts = set(filter(_can_be_named, inner))
        ranked = sorted(
            parts, key=lambda p: (-size(p) * (2 if p.is_Add else 1), sp.default_sort_key(p))
        )
        bare = row.replace(r"\biggl", r"\left").replace(r"\biggr", r"\right")
        for part in ranked[:30]:
            codes = (self.printer.show(part, inline=inline) for inline in (False, True))
            if any(code.lstrip("-") in bare and len(code) < 0.9 * len(bare) for code in codes):
                return part
        return next(iter(ranked), None)

    def rows(self, item: Any, room: float, show: Callable[[Any], str] | None = None) -> list[str]:
        """The item on rows no wider than `room`."""
        show = show or self.printer.whole
        for _ in range(_MAX_NAMES):
            rows = measure.broken(show(item), room)
            wide = next((row for row in rows if measure.width(row) > room), None)
            part = wide and self._culprit(item, wide)
            if part is None:
                break
            new = {part: self._name(part)}
            item = mapped(item, lambda expr, new=new: swapped(expr, new))  # type: ignore[misc]
        return rows

    def within(self, item: Any, room: float) -> str:
        """The item on one row, or else a name for it."""
        code, expr = self.printer.whole(item), item.value if isinstance(item, Valued) else item
        too_wide = measure.width(code) > room and _can_be_named(expr)
        return self.printer.show(self._name(expr)) if too_wide else code
