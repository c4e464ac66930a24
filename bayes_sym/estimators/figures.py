"""Figures of estimators: decision regions, g(x), risk curves and coverage."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Mean, Reading, Total
from bayes_sym.arrays.function import ArrayFunction
from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution.curves import Curve
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.inference.question import Question
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.substitution import put
from bayes_sym.render.figures import COLOURS, GREY, axes, finish, literal, typeset

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_sym.estimators.coverage import CredibleInterval
    from bayes_sym.estimators.estimator import Estimator

_POINTS = 400
_DASHES = ("-", "--", "-.", ":")


def _points(question: Question, x: Expr, span: Any = None) -> tuple[Any, bool]:
    """Where x is likely to fall before any data, and whether it is discrete there."""
    before = Distribution(question.asking(x.formula if isinstance(x, Reading) else x).before_data())
    if span is None and not before.is_proper:
        raise ModelError(
            f"the prior is improper, so it suggests no range for {x}. Pass span=(low, high)."
        )
    m = before.marginal
    if m.has_labels:
        raise ModelError(f"{x} takes labels, which have no axis. Print the formula instead.")
    if span is None and m.atoms and not m.spans:
        return np.sort([float(value) for value in m.atoms]), True
    low, high = span or Curve(before).window()
    if m.discrete:
        return np.unique(np.round(np.linspace(low, high, _POINTS))), True
    # Coverage can collapse within a thousandth of an end, and a formula may have no value at it.
    near = np.geomspace(1e-4, 1 / _POINTS, 12)
    shares = np.unique([*near, *np.linspace(0, 1, _POINTS)[1:-1], *(1 - near)])
    return low + (high - low) * shares, False


def _heights(expr: Expr, x: Expr, points: Any) -> Any:
    slot = x if type(x) is sp.Symbol else sp.Symbol("x")
    expr = put(expr, {x: slot})
    if others := sorted(map(str, expr.free_symbols - {slot})):
        raise ModelError(f"a figure needs numbers. Give values to {', '.join(others)} in given.")
    return np.broadcast_to(
        ArrayFunction(expr, accepted=[slot.name])({slot.name: points}), points.shape
    )


def in_terms_of(expr: Expr, x: Expr) -> Expr:
    """With a plate's sum written through its mean, which is the axis."""
    return put(expr, {Total(*x.args): x.length * x}) if isinstance(x, Mean) else expr


def _regions(ax: "Axes", estimator: "Estimator", x: Expr, points: Any, discrete: bool) -> "Axes":
    m, target, chosen = estimator.posterior.marginal, estimator.question.target, estimator.regions()
    weights = estimator.rule.weights or {}
    for k, value in enumerate(dict.fromkeys([*weights, *chosen])):
        colour, name = COLOURS[k % len(COLOURS)], f"{typeset(target)} = {typeset(value)}"
        if value in weights:
            heights = _heights(total(weights[value], m.facts), x, points)
            ax.plot(points, heights, "o" if discrete else _DASHES[k % 4], color=colour, label=name)
        when = estimator.question.inward(chosen.get(value, sp.false))
        if when is not sp.false:
            grid = np.linspace(points[0] - discrete / 2, points[-1] + discrete / 2, 4 * _POINTS)
            inside = (
                _heights(
                    sp.Piecewise((1, when), (0, True), evaluate=False),
                    x,
                    np.round(grid) if discrete else grid,
                )
                > 0
            )
            ax.fill_between(
                grid,
                0,
                1,
                where=inside,
                color=colour,
                alpha=0.13,
                linewidth=0,
                transform=ax.get_xaxis_transform(),
                label=f"decide {typeset(value)}",
            )
    ax.set_ylim(bottom=0)
    ax.margins(x=0)
    return finish(
        ax, typeset(x), "likelihood" if estimator.rule.kind == "mle" else "prior times likelihood"
    )


def _against_truth(
    ax: "Axes", rule: "Estimator | CredibleInterval", value: Expr, span: Any, **look: Any
) -> Expr:
    question = rule.question
    value = question.inward(value)
    unknowns = [x for x in question.network.unknowns if value.has(x)]
    x = unknowns[0] if unknowns else question.target
    points, discrete = _points(question, x, span)
    ax.plot(points, _heights(value, x, points), marker="o" if discrete else "", **look)
    return x


@exclusive
def plot_risks(
    estimators: Mapping[str, "Estimator"],
    ax: "Axes | None" = None,
    of: str = "risk",
    span: Any = None,
) -> "Axes":
    """The risk, or the "bias", of rival estimators against the truth. `span` is the range to show.

    >>> import bayes_sym as bs
    >>> from matplotlib.figure import Figure
    >>> coin = bs.Model("theta ~ Uniform(0, 1); k ~ Binomial(10, theta)")
    >>> rivals = {rule: coin.estimator("theta", "k", rule) for rule in ("lms", "mle")}
    >>> len(plot_risks(rivals, Figure().subplots()).lines)
    2
    """
    if not (isinstance(estimators, Mapping) and estimators):
        raise ModelError('give the estimators by name, as in {"LMS": first, "MLE": second}.')
    ax = axes(ax)
    for k, (name, estimator) in enumerate(estimators.items()):
        look = {
            "color": COLOURS[k % len(COLOURS)],
            "linestyle": _DASHES[k % 4],
            "label": literal(str(name)),
        }
        x = _against_truth(ax, estimator, estimator.measure(of), span, **look)
    if of == "risk":
        ax.set_ylim(bottom=0)
    return finish(ax, f"true {typeset(x)}", of)


def of_estimator(estimator: "Estimator", ax: "Axes | None", of: str | None, span: Any) -> "Axes":
    if of in ("risk", "bias"):
        return plot_risks({estimator.rule.kind.upper(): estimator}, ax, of, span)
    if len(estimator.data) != 1:
        raise ModelError(
            "a figure of an estimator needs one observed quantity. Observe a summary, such as"
            " mean(y)."
        )
    (x,), question = estimator.data, estimator.question
    points, discrete = _points(question, x, span)
    if estimator.rule.costs and of is None:
        return _regions(axes(ax), estimator, x, points, discrete)
    ax, value = (
        axes(ax),
        estimator.rule.expr if of is None else question.inward(estimator.measure(of)),
    )
    ax.plot(
        points,
        _heights(in_terms_of(value, x), x, points),
        "o" if discrete else "-",
        color=COLOURS[0],
    )
    return finish(
        ax, typeset(x), of.replace("_", " ") if of else f"estimate of {typeset(question.target)}"
    )


def of_coverage(interval: "CredibleInterval", ax: "Axes | None", span: Any) -> "Axes":
    ax = axes(ax)
    x = _against_truth(
        ax, interval, interval.coverage(), span, color=COLOURS[0], linewidth=1.2, label="coverage"
    )
    ax.axhline(
        float(interval.level), color=GREY, linestyle="--", label=f"level {float(interval.level):g}"
    )
    return finish(ax, f"true {typeset(x)}", "coverage")
