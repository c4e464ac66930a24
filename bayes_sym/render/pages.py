"""A derivation laid out as paragraphs and displays that fit a given width."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import sympy as sp

from bayes_sym.algebra.constraints import boolean, within
from bayes_sym.families.compound import Written
from bayes_sym.render import measure
from bayes_sym.render.arrangement import needs_rounding
from bayes_sym.render.derivation import (
    ABOUT,
    EQUAL,
    PROPORTIONAL,
    Derivation,
    Line,
    Part,
    Prose,
    Statement,
    Table,
)
from bayes_sym.render.fitting import Fitter, shortened
from bayes_sym.render.latex import BookLatex
from bayes_sym.render.names import words
from bayes_sym.render.nodes import Distributed, Quantity, Rounded
from bayes_sym.render.printer import context_of, expressions_in
from bayes_sym.render.style import Context, Style

# Widths in ems.
ARTICLE = 33.0  # the narrowest text of LaTeX's standard classes
SCREEN, MARGIN = 32.0, 14.0  # of a notebook's formulas, and of the reasons beside them
_SIGN = 1.4  # a relation and its spaces
_GAP = 1.2  # before the column of reasons
_RELATIONS = {"=": "=", "∝": r"\propto", "≈": r"\approx", "~": r"\sim"}


def filled(text: str, slots: Sequence[Any]) -> Iterator[tuple[bool, Any]]:
    """Words and formulas in turn, each with whether it is a formula."""
    for k, part in enumerate(re.split(r"\{(\d+)\}", text)):
        if part:
            yield (True, slots[int(part)]) if k % 2 else (False, part)


def printed(line: Line) -> tuple[Any, str]:
    """What stands right of the line's sign, and that sign."""
    if line.relation == ABOUT:
        exact = not any(needs_rounding(part, True) for part in expressions_in(line.expr))
        return Rounded(line.expr), EQUAL if exact else ABOUT
    item, is_rounded = shortened(line.expr)
    return item, ABOUT if is_rounded and line.relation == EQUAL else line.relation


def context_for(derivation: Derivation) -> Context:
    """Every name in the derivation is taken. Its own numbers do not decide about decimals."""
    items = [getattr(p, name, ()) for p in derivation.parts for name in ("expr", "left", "item")]
    context = context_of(items, derivation.context)
    return replace(context, decimals=bool(derivation.context.decimals))


class Row(NamedTuple):
    """One row of a display. A slide shows it together with the row before if it `continues`."""

    left: str
    right: str
    reason: str = ""
    continues: bool = False


@dataclass
class Display:
    rows: list[Row] = field(default_factory=list)

    def width(self) -> float:
        return sum(max(measure.width(row[k]) for row in self.rows) for k in (0, 1))

    def has_column(self, room: float) -> bool:
        """Do the reasons fit in a column of their own? If not, each is set flush right."""
        return self.width() + _GAP + max(measure.width(r.reason) for r in self.rows) <= room

    def code(self, room: float, shown: Callable[[int, str], str] = lambda k, code: code) -> str:
        column, lines = self.has_column(room), []
        for k, (left, right, reason, _) in enumerate(self.rows):
            line = (f"{shown(k, left)}\n" if left else "") + f"  &{shown(k, right)}"
            if reason:
                line += (
                    f" && {shown(k, reason)}" if column else rf" \tag*{{{shown(k, _tag(reason))}}}"
                )
            lines.append(line)
        return " \\\\\n".join(lines)


def _tag(reason: str) -> str:
    """A tag is set as text, so words need no \\text round them."""
    only = re.fullmatch(r"\\text\{([^{}]*)\}", reason)
    return only[1] if only else f"${reason}$"


class Paragraph(NamedTuple):
    """Words and formulas in turn, each with whether it is a formula."""

    pieces: list[tuple[bool, str]]

    def code(self) -> str:
        return "".join(f"${code}$" if is_math else _escaped(code) for is_math, code in self.pieces)


class Grid(NamedTuple):
    """A table: its first row is the header."""

    rows: list[list[str]]
    has_footer: bool

    def code(self) -> str:
        lines = [" & ".join(row) + r" \\" for row in self.rows]
        lines[-1] = r"\hline " * self.has_footer + lines[-1].removesuffix(r" \\")
        lines[1] = r"\hline " + lines[1].removeprefix(r"\hline ")
        columns = "l|" + "c" * (len(self.rows[0]) - 1)
        return "\n".join([rf"\begin{{array}}{{{columns}}}", *lines, r"\end{array}"])


def _escaped(text: str) -> str:
    return re.sub(r"[%&#$_{}\\^~<>|`]", lambda found: f"${words(found[0])}$", text)


Block = Display | Paragraph | Grid


class Page:
    def __init__(
        self,
        derivation: Derivation,
        style: Style,
        detail: str,
        room: float | None,
        margin: float = 0,
    ) -> None:
        self.room = room or ARTICLE
        self.full = self.room + margin  # what prose and tables may take
        self.printer = BookLatex(style, context_for(next(derivation.sections())))
        self.printer.abridged = True
        self.fitter = Fitter(self.printer)
        self.title = Paragraph(self._pieces(derivation.title))
        self.blocks: list[Block] = []
        self.closed = 0  # blocks that take no more rows
        for section in derivation.sections():
            self.printer.context, self.printer.facts = context_for(section), section.context.facts
            self._section(section.shown(detail))

    def _section(self, shown: list[Part]) -> None:
        for kind, parts in groupby(shown, type):
            if kind is Line:
                self._lines(list(parts))
            elif kind is Statement:
                self._statements(list(parts))
            else:
                for part in parts:
                    if isinstance(part, Prose):
                        self._prose(part)
                    elif isinstance(part, Table):
                        self._table(part)
            self._definitions()
            self.closed = len(self.blocks)

    def _pieces(self, prose: Prose) -> list[tuple[bool, str]]:
        parts = filled(prose.words, prose.slots)
        return [(is_math, self.printer.whole(p) if is_math else p) for is_math, p in parts]

    def _reason(self, text: str, slots: Sequence[Any]) -> str:
        room = (self.room - measure.text_width(text)) / max(len(slots), 1)
        return "".join(
            self._slot(shortened(part)[0], room) if is_math else words(part)
            for is_math, part in filled(text, slots)
        )

    def _slot(self, item: Any, room: float) -> str:
        with self.printer.setting(inline=True):
            return self.fitter.within(item, room)

    def _add(self, rows: list[Row]) -> None:
        """Rows join the display before them, unless that would crowd either."""
        last, own = self.blocks[-1] if self.blocks else None, Display(rows)
        if isinstance(last, Display) and len(self.blocks) > self.closed:
            both = Display(last.rows + rows)
            hanging = [
                any(r.right.startswith(r"\quad") and not r.continues for r in d.rows)
                for d in (last, own)
            ]
            if both.width() <= self.room and hanging[0] == hanging[1]:
                self.blocks[-1] = both
                return
        self.blocks.append(own)

    def _chain(self, left: Any, steps: Sequence[tuple[str, Any, sp.Basic, str]]) -> None:
        """One left side, and each (relation, right side, where, reason) that follows from it."""
        head = "" if left is None else left if isinstance(left, str) else self.printer.whole(left)
        widest = max(measure.width(self.printer.whole(item)) for _, item, _, _ in steps)
        own = measure.width(head)
        hanging = own > self.room / 4 and own + _SIGN + widest > 0.75 * self.room
        rows, indent = [], r"\quad " * hanging
        if hanging:
            parts = [head] if isinstance(left, str) else self.fitter.rows(left, self.room - 2)
            rows = [
                Row("", r"\qquad " * bool(k) + code, "", bool(k)) for k, code in enumerate(parts)
            ]
            head, own = "", 1.2
        room = self.room - own - _SIGN - 0.5
        for k, (relation, item, where, reason) in enumerate(steps):

            def show(item: Any, where: sp.Basic = where) -> str:
                beside = (
                    "" if where is sp.true else rf", \quad {self.printer.show(where, inline=True)}"
                )
                return self.printer.whole(item) + beside

            codes, sign = self.fitter.rows(item, room, show), _RELATIONS[relation]
            joined = f"{rows[-1].right} {sign} {codes[0]}" if k else ""
            if k and len(codes) == 1 and not reason and measure.width(joined) < 0.7 * room:
                rows[-1] = rows[-1]._replace(right=joined)
                continue
            rows.append(Row(head, f"{indent}{sign} {codes[0]}"))
            rows += [Row("", rf"{indent}\qquad {code}", "", True) for code in codes[1:]]
            rows[-1], head = rows[-1]._replace(reason=reason), ""
        self._add(rows)

    def _lines(self, lines: list[Any]) -> None:
        starts = [k for k, line in enumerate(lines) if k == 0 or line.left is not None]
        for first, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            steps = []
            for line in lines[first:end]:
                item, relation = printed(line)
                steps.append((relation, item, line.where, self._reason(line.reason, line.slots)))
            self._chain(shortened(lines[first].left)[0], steps)

    def _statements(self, statements: list[Any]) -> None:
        for statement in statements:
            text = "; ".join(filter(None, [statement.note, statement.parameters]))
            item, note = shortened(statement.item)[0], self._reason(text, statement.slots)
            if isinstance(item, Distributed) and isinstance(law := item.law, Written):
                left = Quantity("mass" if law.discrete else "density", item.targets, item.given)
                where = boolean(within(item.targets[0], law.low, law.high))
                self._chain(
                    left, [(PROPORTIONAL if law.normalize else EQUAL, law.expr, where, note)]
                )
            elif isinstance(item, Distributed):
                self._chain(self.printer.subject(item), [("~", item.law, sp.true, note)])
            elif isinstance(item, sp.Eq):
                with self.printer.setting(random=statement.random):
                    self._chain(item.lhs, [(EQUAL, item.rhs, sp.true, note)])
            else:
                codes = self.fitter.rows(item, self.room - 1)
                self._add(
                    [Row("", c, note * (c is codes[-1]), bool(k)) for k, c in enumerate(codes)]
                )

    def _prose(self, prose: Prose) -> None:
        """A formula too wide for a paragraph is displayed."""
        pieces: list[tuple[bool, str]] = []
        for is_math, part in filled(prose.words, prose.slots):
            if not is_math:
                pieces.append((False, part if pieces else part.lstrip(".,;: ")))
                continue
            with self.printer.setting(inline=True):
                code = self.printer.whole(shortened(part)[0])
            if measure.width(code) < 0.62 * self.full and r"\begin" not in code:
                pieces.append((True, code))
                continue
            self.blocks += [Paragraph(pieces)] * any(code for _, code in pieces)
            self._statements([Statement(part)])
            self._definitions()
            pieces = []
        self.blocks += [Paragraph(pieces)] * any(code for _, code in pieces)

    def _table(self, table: Table) -> None:
        rows = [table.header, *table.rows, *[table.footer] * bool(table.footer)]
        room = self.full
        while True:
            cells = [
                [words(c) if isinstance(c, str) else self._slot(c, room) for c in r] for r in rows
            ]
            widths = [max(map(measure.width, column)) for column in zip(*cells, strict=True)]
            if sum(widths) + len(widths) <= self.full or room < 3:
                break
            room = min(room, max(widths)) * 0.8
        self.blocks.append(Grid(cells, bool(table.footer)))

    def _definitions(self) -> None:
        if self.fitter.pending:
            self.blocks.append(Paragraph([(False, "where")]))
        while self.fitter.pending:
            name, value = self.fitter.pending.pop(0)
            self._chain(name, [(EQUAL, value, sp.true, "")])

    def latex(self) -> str:
        text = ""
        for last, block in zip([None, *self.blocks], self.blocks, strict=False):
            if isinstance(block, Paragraph):
                text += "\n" * isinstance(last, Paragraph) + block.code() + "\n"
            else:
                code = block.code(self.room) if isinstance(block, Display) else block.code()
                text += f"\\begin{{align*}}\n{code}\n\\end{{align*}}\n"
        return text.rstrip("\n")

    def markdown(self) -> str:
        parts = []
        for block in self.blocks:
            if isinstance(block, Display):  # on a screen a wide display scrolls
                parts.append(f"$$\n\\begin{{aligned}}\n{block.code(1e9)}\n\\end{{aligned}}\n$$")
            else:
                parts.append(f"$$\n{block.code()}\n$$" if isinstance(block, Grid) else block.code())
        return "\n\n".join(parts)
