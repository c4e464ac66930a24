"""Derivation: prose, lines of mathematics and tables, each line with what makes it true."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.facts import Facts
from bayes_sym.errors import ModelError
from bayes_sym.numeric.substitution import put
from bayes_sym.render.nodes import Quantity, meaning
from bayes_sym.render.style import Context, Style, style_of

if TYPE_CHECKING:
    from bayes_sym.algebra.verdict import Verdict

EQUAL, PROPORTIONAL, ABOUT = "=", "∝", "≈"


@dataclass(frozen=True, eq=False)
class Line:
    """`left relation expr`. With no `left`, it continues from the line before.

    `reason` is plain words, whose slots {0}, {1}, ... take the formulas in `slots`. The line
    holds under `facts`, which include the range of the variable. `variables` are those that a
    dropped constant is free of. `names` are the named subexpressions, and `values` the numbers
    that this line puts in. `where` is printed beside the formula. After an ≈, `expr` is the exact
    number, which is rounded in print. A `minor` line is left out of a brief derivation.
    """

    expr: Any
    relation: str = EQUAL
    reason: str = ""
    slots: tuple[Any, ...] = ()
    left: Any = None
    facts: Facts = field(default_factory=Facts)
    variables: tuple[Expr, ...] = ()
    names: Mapping[Expr, Expr] = field(default_factory=dict)
    values: Mapping[Expr, Expr] = field(default_factory=dict)
    where: sp.Basic = sp.true
    minor: bool = False

    def plain(self, item: Any) -> Any:
        """An ordinary expression with the names written out; None if it has no formula."""
        if not isinstance(item, sp.Basic):
            return None
        found = meaning(item)
        for _ in self.names:  # a name may be defined by another
            found = put(found, self.names)
        return None if found.has(Quantity) else found

    @property
    def value(self) -> Any:
        return self.plain(self.expr)


@dataclass(frozen=True)
class Prose:
    """A sentence or a paragraph, with slots as in a Line's reason."""

    words: str
    slots: tuple[Any, ...] = ()
    minor: bool = False


@dataclass(frozen=True)
class Statement:
    """A displayed law or definition that is no step of a calculation, with a note beside it.

    `parameters` names a law's arguments, for LaTeX that writes them by position. An equation
    is about the `random` variables themselves, or else about their values.
    """

    item: Any
    note: str = ""
    slots: tuple[Any, ...] = ()
    parameters: str = ""
    random: bool = False
    minor: bool = False


@dataclass(frozen=True)
class Table:
    """Each cell is a formula, or a str of plain words. `footer` is a last row under a rule."""

    header: tuple[Any, ...]
    rows: tuple[tuple[Any, ...], ...]
    footer: tuple[Any, ...] = ()
    minor: bool = False


@dataclass(frozen=True)
class Section:
    """Where another derivation begins, whose names may mean other things."""

    context: Context
    minor: bool = False


Part: TypeAlias = Line | Prose | Statement | Table | Section


class Comparison(NamedTuple):
    """`before` and `after` are ordinary expressions that stand in `line.relation`."""

    before: Any
    after: Any
    line: Line


@dataclass(frozen=True, eq=False, repr=False)
class Derivation:
    r"""How a result was derived.

    Every method that prints takes `style` ("default", "mit", "stanford" or a Style), `symbols`
    (your own LaTeX by name) and `detail` ("full" or "brief").

    >>> x = sp.Symbol("x")
    >>> square = Derivation([Line(x**2 - 1, reason="multiply out", left=(x - 1) * (x + 1))])
    >>> print(square.latex())
    \begin{align*}
    (x - 1) (x + 1)
      &= x^2 - 1 && \text{multiply out}
    \end{align*}
    """

    parts: Sequence[Part]
    result: Any = None
    title: Prose = Prose("Derivation")
    context: Context = field(default_factory=Context)

    @property
    def steps(self) -> tuple[Line, ...]:
        """The lines of mathematics, in order."""
        return tuple(part for part in self.parts if isinstance(part, Line))

    def comparisons(self) -> Iterator[Comparison]:
        """Each step with the formula before it, where both are formulas and not only names."""
        before = None
        for line in self.steps:
            before = before if line.left is None else line.plain(line.left)
            after = line.value
            if before is not None and after is not None:
                yield Comparison(put(before, line.values), put(after, line.values), line)
            if after is not None or line.relation != EQUAL:
                before = after

    def check(self) -> "Verdict":
        """A verdict on every step, each compared numerically with the one before."""
        from bayes_sym.render.checking import check

        return check(self)

    def __add__(self, other: "Derivation") -> "Derivation":
        """One derivation after the other."""
        parts = (*self.parts, Section(other.context), *other.parts)
        return replace(self, parts=parts, result=other.result)

    def sections(self) -> Iterator["Derivation"]:
        """The derivations that were added up to make this one."""
        start, context = 0, self.context
        for k, part in enumerate([*self.parts, Section(context)]):
            if isinstance(part, Section):
                yield replace(self, parts=self.parts[start:k], context=context)
                start, context = k + 1, part.context

    def shown(self, detail: str = "full") -> list[Part]:
        """The parts at this level of detail."""
        if detail not in ("full", "brief"):
            raise ModelError(f'detail is "full" or "brief", not {detail!r}.')
        kept: list[Part] = []
        skipped: Line | None = None
        for part in self.parts:
            if isinstance(part, Line) and skipped and part.left is None:
                # What a skipped line dropped is still dropped, and its left side still stands.
                relation = skipped.relation if part.relation == EQUAL else part.relation
                part = replace(part, relation=relation, left=skipped.left)
            hidden = part.minor and detail == "brief"
            skipped = part if hidden and isinstance(part, Line) else None
            kept += [] if hidden else [part]
        return kept

    def latex(
        self,
        style: Style | str | None = None,
        symbols: Mapping[Any, str] | None = None,
        detail: str = "full",
        width: float | None = None,
    ) -> str:
        """Prose and align* blocks, which need only amsmath and amssymb. `width` is in ems."""
        from bayes_sym.render.pages import Page

        return Page(self, style_of(style, symbols), detail, width).latex()

    def markdown(
        self,
        style: Style | str | None = None,
        symbols: Mapping[Any, str] | None = None,
        detail: str = "full",
    ) -> str:
        """Markdown whose formulas MathJax and KaTeX render."""
        from bayes_sym.render.pages import MARGIN, SCREEN, Page

        return Page(self, style_of(style, symbols), detail, SCREEN, MARGIN).markdown()

    def text(self, style: Style | str | None = None, detail: str = "full") -> str:
        """Plain text for a terminal."""
        from bayes_sym.render.terminal import plain_text

        return plain_text(self, style_of(style), detail)

    def save(
        self,
        path: str | Path,
        beamer: bool = False,
        style: Style | str | None = None,
        symbols: Mapping[Any, str] | None = None,
        detail: str = "full",
    ) -> Path:
        """Write a whole .tex, .md or .pdf document; with `beamer`, slides that reveal each step."""
        from bayes_sym.render.documents import save

        return save(self, Path(path), beamer, style_of(style, symbols), detail)

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()
