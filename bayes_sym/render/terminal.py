"""A derivation or a table as plain text."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import sympy as sp

from bayes_sym.render.derivation import Derivation, Line, Prose, Statement, Table
from bayes_sym.render.fitting import shortened
from bayes_sym.render.pages import context_for, filled, printed
from bayes_sym.render.style import Style
from bayes_sym.render.text import TextPrinter

_COLUMNS = 100


def _sentence(printer: TextPrinter, text: str, slots: Sequence[Any]) -> str:
    parts = filled(text, slots)
    return "".join(printer.whole(shortened(p)[0]) if is_math else p for is_math, p in parts)


def _with_reasons(rows: Sequence[tuple[str, str]]) -> str:
    """Reasons in a column where they fit, and otherwise under their formula."""
    fitting = [len(formula) for formula, reason in rows if len(formula + reason) < _COLUMNS - 4]
    column, lines = max(fitting, default=0), []
    for formula, reason in rows:
        if reason and len(formula) <= column:
            lines.append(f"{formula:{column}}  [{reason}]")
        else:
            lines += textwrap.wrap(
                formula,
                _COLUMNS,
                subsequent_indent=" " * 8,
                break_long_words=False,
                break_on_hyphens=False,
            )
            lines += [" " * max(column + 2, 8) + f"[{reason}]"] * bool(reason)
    return "\n".join(lines)


def _rows(printer: TextPrinter, part: Line | Statement) -> list[tuple[str, str]]:
    if isinstance(part, Statement):
        return [("  " + printer.whole(part.item), _sentence(printer, part.note, part.slots))]
    item, relation = printed(part)
    where = "" if part.where is sp.true else f"  for {printer.show(part.where)}"
    head = [] if part.left is None else [("  " + printer.whole(shortened(part.left)[0]), "")]
    reason = _sentence(printer, part.reason, part.slots)
    return [*head, (f"    {relation} {printer.whole(item)}{where}", reason)]


def plain_table(printer: TextPrinter, table: Table) -> str:
    rows = [table.header, *table.rows, *[table.footer] * bool(table.footer)]
    cells = [[c if isinstance(c, str) else printer.whole(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def plain_text(derivation: Derivation, style: Style, detail: str) -> str:
    return "\n\n".join(_section(section, style, detail) for section in derivation.sections())


def _section(derivation: Derivation, style: Style, detail: str) -> str:
    printer = TextPrinter(style, context_for(derivation))
    printer.abridged = True
    blocks = []
    for is_row, parts in groupby(
        derivation.shown(detail), lambda p: isinstance(p, Line | Statement)
    ):
        rows = []
        for part in parts:
            if isinstance(part, Prose):
                blocks.append(
                    textwrap.fill(
                        _sentence(printer, part.words, part.slots), _COLUMNS, break_on_hyphens=False
                    )
                )
            elif isinstance(part, Table):
                blocks.append(textwrap.indent(plain_table(printer, part), "  "))
            elif isinstance(part, Line | Statement):
                rows += _rows(printer, part)
        blocks += [_with_reasons(rows)] * is_row
    return "\n\n".join(blocks)
