"""Display in Jupyter: tables, and our printer for bare SymPy results."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from bayes_sym.algebra.atoms import size
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.render.derivation import Derivation, Table
from bayes_sym.render.fitting import shortened
from bayes_sym.render.latex import latex
from bayes_sym.render.nodes import Rounded
from bayes_sym.render.printer import expressions_in
from bayes_sym.render.style import Style, style_of
from bayes_sym.render.text import text


def init_printing(
    style: Style | str | None = None, symbols: Mapping[Any, str] | None = None
) -> None:
    """Make bare SymPy results print as a book does, in Jupyter and at the prompt.

    >>> import bayes_sym as bs
    >>> bs.init_printing(style="mit")  # doctest: +SKIP
    """
    chosen = style_of(style, symbols)
    sp.init_printing(
        pretty_print=True,
        pretty_printer=lambda expr, **_: text(expr, chosen),
        latex_printer=lambda expr, **_: latex(expr, chosen),
        use_latex="mathjax",
        print_builtin=False,
    )


class Summary(dict[str, Any]):
    """Results by name, shown as a table of exact values and their first digits."""

    def _table(self) -> Derivation:
        rows = []
        for name, value in self.items():
            parts = [] if isinstance(value, str) else expressions_in(value)
            numeric = bool(parts) and all(part.is_number for part in parts)
            readable = sum(size(p, 20) for p in parts) < 20 and not any(
                p.has(Opaque) for p in parts
            )
            exact = "" if numeric and not (readable and not shortened(value)[1]) else value
            rows.append((name, exact, Rounded(value) if numeric else ""))
        kept = [
            0,
            *(k for k in (1, 2) if any(not isinstance(row[k], str) or row[k] for row in rows)),
        ]
        header, *cells = (tuple(row[k] for k in kept) for row in [("", "exact", "rounded"), *rows])
        return Derivation([Table(header, tuple(cells))])

    def latex(self, **options: Any) -> str:
        return self._table().latex(**options)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_markdown_(self) -> str:
        return self._table().markdown()
