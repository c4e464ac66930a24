"""The look that all figures share."""

from typing import TYPE_CHECKING, Any

import sympy as sp

from bayes_sym.algebra.atoms import Label
from bayes_sym.render.latex import BookLatex
from bayes_sym.render.printer import context_of
from bayes_sym.render.style import style_of
from bayes_sym.render.text import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
SIZE = (6.4, 3.8)  # inches


def axes(ax: "Axes | None") -> "Axes":
    """The user's axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=SIZE, layout="constrained")[1]


def literal(words: str) -> str:
    """Text that Matplotlib will not take for mathematics."""
    return words.replace("$", r"\$")


def typeset(item: Any) -> str:
    """A formula as a label. Matplotlib has no cases or matrices, so those stay plain text."""
    if isinstance(item, Label):
        return literal(item.name)
    printer = BookLatex(style_of(None), context_of(item))
    code = printer.show(item, inline=True)
    if isinstance(item, sp.Basic) and item.has(Label) or r"\begin" in code:
        return literal(text(item))
    for ours, theirs in ((r"\bigl", ""), (r"\bigr", ""), (r"\lvert", "|"), (r"\rvert", "|")):
        code = code.replace(ours, theirs)
    return "$" + code.replace(r"\le ", r"\leq ").replace(r"\ge ", r"\geq ") + "$"


def finish(ax: "Axes", x: str, y: str, **legend: Any) -> "Axes":
    """Labels, a legend and two spines."""
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        # A white ground keeps the words legible where a line must pass behind them.
        ax.legend(
            edgecolor="none",
            framealpha=0.9,
            fontsize="small",
            handlelength=1.5,
            columnspacing=1,
            **legend,
        )
    return ax
