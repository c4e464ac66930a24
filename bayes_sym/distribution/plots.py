"""Figures of a posterior: with its prior and likelihood, as data arrive, and for several priors."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from bayes_sym.algebra.data import Column
from bayes_sym.distribution import curves
from bayes_sym.distribution.curves import Curve, Floats
from bayes_sym.distribution.derivations.posterior import own_prior
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import BayesSymError, ImproperPosterior, ModelError, TooComplex
from bayes_sym.render.figures import COLOURS, GREY, axes, finish, literal, typeset

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MANY_STEMS = 60
_PRIOR_TAIL = sp.Rational(1, 50)


def _prior_of(dist: Distribution) -> Curve | None:
    """None if there are no data, or if the prior has no density in numbers."""
    if not dist.source.solution.conditioning:
        return None
    try:
        return Curve(Distribution(dist.source.before_data()))
    except BayesSymError:
        return None


def _stems(
    ax: "Axes", points: Any, heights: Any, colour: str, label: str, marker: str = "o"
) -> None:
    many = len(points) > _MANY_STEMS
    ax.vlines(
        points, 0, heights, colors=colour, linewidth=0.6 if many else 1.5, alpha=0.5 if many else 1
    )
    ax.plot(points, heights, marker, color=colour, markersize=2 if many else 5, label=label)


def _listed(ax: "Axes", series: Sequence[tuple[str, Curve, str, str]]) -> None:
    """Stems side by side at each value. Labels take the places 0, 1, 2, ..."""
    tables = [curve.masses() for _, curve, _, _ in series]
    values = list(dict.fromkeys(value for table in tables for value in table))
    named = not all(value.is_number for value in values)
    places = np.arange(len(values)) if named else np.array([float(value) for value in values])
    gap = np.diff(np.sort(places)).min() if len(places) > 1 else 1
    for k, (table, (label, _, colour, marker)) in enumerate(zip(tables, series, strict=True)):
        shift = gap * (k - (len(series) - 1) / 2) * min(0.15, 0.6 / len(series))
        _stems(ax, places + shift, [table.get(v, 0) for v in values], colour, label, marker)
    if named or len(values) <= 12:
        ax.set_xticks(places, [typeset(value) for value in values])
    ax.set_xlim(places.min() - gap / 2, places.max() + gap / 2)


def _draw(ax: "Axes", curve: Curve, points: Floats, shift: float = 0, **look: Any) -> Floats:
    heights = curve.heights(points)
    if not curve.dist.is_proper:
        heights = heights / (
            np.trapezoid(np.minimum(heights, curves.ceiling(points, heights)), points) or 1
        )
        look["label"] += " (improper, scaled)" * bool(look["label"])
    if curve.m.discrete:
        marker = "s" if "linestyle" in look else "o"
        _stems(ax, points + shift, heights, look["color"], look["label"], marker)
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        return heights
    ax.plot(points, heights, **look)
    if atoms := curve.masses():
        label = look["label"] and f"{look['label']}: point mass"
        _stems(ax, [float(v) for v in atoms], list(atoms.values()), look["color"], label)
    return heights


def _number(value: Any) -> str:
    return f"{float(value):.4g}".replace("-", "\N{MINUS SIGN}")


def _estimates(ax: "Axes", dist: Distribution) -> None:
    """Marks on the axis, for those that exist and are in view."""
    low, high = ax.get_xlim()
    for name, method, marker in (("MAP", dist.mode, "^"), ("LMS", dist.mean, "D")):
        try:
            value = float(method())
        except BayesSymError:
            continue
        if low <= value <= high:
            face = "black" if name == "MAP" else "none"
            look: dict[str, Any] = {
                "color": "black",
                "markerfacecolor": face,
                "clip_on": False,
                "zorder": 4,
            }
            ax.plot([value], [0], marker, label=f"{name} = {_number(value)}", **look)


def _shade(ax: "Axes", curve: Curve, level: float, window: curves.Window) -> None:
    ends = [float(end) for end in curve.dist.interval(level)]
    label = f"{100 * float(level):g}% interval [{_number(ends[0])}, {_number(ends[1])}]"
    look: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.15, "linewidth": 0, "label": label}
    low, high = max(ends[0], window[0]), min(ends[1], window[1])
    if low > high or (low == high and not curve.m.discrete):
        return
    points = curves.grid((low, high), [curve])
    heights = curve.heights(points)
    if curve.m.discrete:
        ax.stairs(heights, [points[0] - 0.5, *(points + 0.5)], fill=True, **look)
    else:
        ax.fill_between(points, heights, **look)


def _frame(ax: "Axes", curve: Curve, top: float = 0) -> "Axes":
    """The legend gets a band of its own above the highest curve or stem."""
    stems = [line.get_ydata() for line in ax.lines if line.get_marker() in ("o", "s")]
    top = max([top, *(np.max(heights) for heights in stems)])
    rows = -(-len(ax.get_legend_handles_labels()[0]) // 2)
    ax.set_ylim(0, top * (1.08 + 0.1 * rows))
    kind = "density" if curve.m.has_density else "probability"
    return finish(ax, typeset(curve.m.solution.name), kind, loc="upper center", ncols=2)


def plot(
    dist: Distribution,
    ax: "Axes | None",
    level: float | None,
    prior: bool = True,
    likelihood: bool = True,
    estimates: bool = True,
    xlim: curves.Window | None = None,
) -> "Axes":
    if dist.source.solution.target.is_Matrix:
        from bayes_sym.distribution.contours import contours

        return contours(dist, ax, estimates)
    own, before = Curve(dist), _prior_of(dist)
    if own.m.is_scattered or not (dist.is_proper or xlim):
        raise TooComplex(
            f"{own.m.solution.name} has no range of its own to plot. "
            "For an improper prior, give xlim=(low, high)."
        )
    parents = own_prior(own.m) if own.m.is_variable else None
    suffix = " predictive" * bool(parents and parents[1])
    name = ("posterior" + suffix) if own.m.solution.conditioning else ""
    ax = axes(ax)
    if own.is_listed and (before is None or before.is_listed):
        series = [("prior" + suffix, before, GREY, "s")] if before and prior else []
        _listed(ax, [*series, (name, own, COLOURS[0], "o")])
        if estimates and not own.m.has_labels:
            _estimates(ax, dist)
        return _frame(ax, own)
    before = before if before and not before.m.has_labels else None
    bulk = window = xlim or own.window()
    if before and prior and before.dist.is_proper and not xlim:
        window = curves.with_prior(bulk, before.window(_PRIOR_TAIL))
    points = curves.grid(window, [own, *filter(None, [before])], [bulk])
    shift, tops = 0.12 * bool(before and prior), []
    if before and prior:
        heights = _draw(
            ax, before, points, -shift, color=GREY, linestyle="--", label="prior" + suffix
        )
        tops.append(curves.ceiling(points, heights))
    top = curves.ceiling(points, own.heights(points))
    if before and likelihood and not suffix:
        scaled = curves.likelihood(own, before, points)
        area = (
            np.nansum(scaled) * (points[-1] - points[0] + 1) / len(points)
            if own.m.discrete
            else np.trapezoid(np.nan_to_num(scaled), points)
        )
        scaled *= min(1 / (area or 1), 1.5 * top)
        style = "x" if len(points) <= _MANY_STEMS else ":"
        ax.plot(points, scaled, style, color=COLOURS[1], label="likelihood (scaled)", zorder=1.5)
        tops.append(np.nanmax(scaled))
    _draw(ax, own, points, shift, color=COLOURS[0], linewidth=2, label=name)
    pad = 0.7 * own.m.discrete
    ax.set_xlim(window[0] - pad, window[1] + pad)
    if level is not None and dist.is_proper:
        _shade(ax, own, level, window)
    if estimates and dist.is_proper:
        _estimates(ax, dist)
    return _frame(ax, own, max([top, *(min(t, 2 * top) for t in tops)]))


def _overlay(
    ax: "Axes | None", series: Sequence[tuple[str, Curve, dict[str, Any]]], main: Sequence[Curve]
) -> "Axes":
    """Several curves on the range that the `main` ones need."""
    ax = axes(ax)
    if all(curve.is_listed for _, curve, _ in series):
        _listed(
            ax,
            [(n, c, look["color"], "s" if "linestyle" in look else "o") for n, c, look in series],
        )
        return _frame(ax, main[0])
    bulks = [curve.window() for curve in main]
    window, top = curves.covering(bulks), 0.0
    for _, curve, _ in series:
        if curve not in main and curve.dist.is_proper:
            window = curves.covering(
                [window, curves.with_prior(curves.covering(bulks), curve.window(_PRIOR_TAIL))]
            )
    points = curves.grid(window, [curve for _, curve, _ in series], bulks)
    for k, (label, curve, look) in enumerate(series):
        shift = 0.6 * (k / max(len(series) - 1, 1) - 0.5)
        heights = _draw(ax, curve, points, shift, label=label, **look)
        top = max(top, curves.ceiling(points, heights)) if curve in main else top
    pad = 0.7 * main[0].m.discrete
    ax.set_xlim(window[0] - pad, window[1] + pad)
    return _frame(ax, main[0], top)


def plot_priors(
    posteriors: Mapping[str, Distribution], ax: "Axes | None" = None, priors: bool = True
) -> "Axes":
    """Posteriors by name, each with its prior dashed in the same colour.

    >>> import bayes_sym as bs
    >>> from matplotlib.figure import Figure
    >>> coin = bs.Model("q ~ Beta(c, c); k ~ Binomial(10, q)").posterior("q", "k = 8")
    >>> both = {"flat": coin.subs(c=1), "strong": coin.subs(c=50)}
    >>> len(plot_priors(both, Figure().subplots()).lines)
    4
    """
    if not (isinstance(posteriors, Mapping) and posteriors):
        raise ModelError('give the posteriors by name, as in {"flat": first, "strong": second}.')
    series, main = [], []
    for k, (name, dist) in enumerate(posteriors.items()):
        colour, label = COLOURS[k % len(COLOURS)], literal(str(name))
        main.append(Curve(dist))
        if priors and (before := _prior_of(dist)):
            series.append(
                (f"{label}: prior", before, {"color": colour, "linestyle": "--", "linewidth": 1})
            )
            label += ": posterior"
        series.append((label, main[-1], {"color": colour, "linewidth": 2}))
    return _overlay(ax, series, main)


def plot_updating(
    posterior: Distribution, counts: Sequence[int] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The posterior after the first few observations of its data, for each of `counts`.

    >>> import bayes_sym as bs
    >>> from matplotlib.figure import Figure
    >>> flips = bs.Model("q ~ Uniform(0, 1); y[i] ~ Bernoulli(q) for i in 1..n")
    >>> post = flips.posterior("q", {"y": [1, 1, 0, 1, 0]})
    >>> [line.get_label() for line in plot_updating(post, [0, 2, 5], Figure().subplots()).lines]
    ['prior', 'after 2', 'after 5']
    """
    from matplotlib import colormaps

    general, values = posterior.source.in_symbols()
    columns = {n: v for n, v in values.items() if isinstance(v, Column) and n in general.plates}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1:
        raise ModelError('updating needs one plate of data, as in posterior("theta", {"y": data}).')
    (n,), sizes = lengths, {str(general.plates[name]) for name in columns}
    counts = (
        [0, *np.unique(np.geomspace(1, n, 5).round().astype(int))] if counts is None else counts
    )
    if not len(counts) or not all(isinstance(k, int | np.integer) and 0 <= k <= n for k in counts):
        raise ModelError(
            f"each count must be a whole number from 0 to {n}, the length of the data."
        )
    fixed = {name: v for name, v in values.items() if name not in columns and name not in sizes}
    series: list[tuple[str, Curve, dict[str, Any]]] = []
    for shade, k in zip(np.linspace(0.85, 0, len(counts)), counts, strict=True):
        if k == 0:
            series += [
                ("prior", c, {"color": GREY, "linestyle": "--"})
                for c in [_prior_of(posterior)]
                if c
            ]
            continue
        first = {name: Column(name, column.items[:k]) for name, column in columns.items()}
        try:
            curve = Curve(Distribution(general.with_values(first | fixed)))
        except ImproperPosterior:
            continue  # too few data so far
        series.append((f"after {k}", curve, {"color": colormaps["viridis"](shade), "linewidth": 2}))
    main = [curve for label, curve, _ in series if label != "prior"] or [series[0][1]]
    return _overlay(ax, series, main)
