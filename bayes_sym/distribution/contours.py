"""The joint density of two unknowns, as the outlines of its highest-density regions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from bayes_sym.distribution.curves import Curve, Floats
from bayes_sym.errors import BayesSymError, ModelError
from bayes_sym.numeric.evaluate import function_of
from bayes_sym.numeric.precision import exclusive, mp
from bayes_sym.render.figures import COLOURS, axes, finish, typeset

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHARES = (0.95, 0.8, 0.5)
_SIDE = 90  # points along each axis


@exclusive
def _heights(dist: Any, xs: Floats, ys: Floats) -> Floats:
    u, v = sp.Dummy("u"), sp.Dummy("v")
    f = function_of(dist.pdf([u, v]), u, v)
    return np.array([[float(f(mp.mpf(x), mp.mpf(y), 30)) for x in xs] for y in ys])


def contours(dist: Any, ax: "Axes | None", estimates: bool) -> "Axes":
    """`dist` is a JointDistribution."""
    parts = [Curve(part) for part in dist.components] if len(dist) == 2 else []
    if not parts or not all(part.m.has_density for part in parts):
        raise ModelError(
            f"contours need two continuous unknowns, which {dist.source.solution.name} is not. "
            'Ask for two, as in posterior(["a", "b"]), or plot one, as dist[0].plot().'
        )
    edges = [np.linspace(*part.window(), _SIDE + 1) for part in parts]
    xs, ys = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    heights = np.nan_to_num(_heights(dist, xs, ys))
    # The density is normalised, so mass beyond the window is not counted as if it were inside.
    ordered = np.sort(heights.ravel())[::-1]
    mass = np.cumsum(ordered) * (xs[1] - xs[0]) * (ys[1] - ys[0])
    levels = {float(ordered[np.searchsorted(mass, s)]): s for s in SHARES if s < mass[-1]}
    ax = axes(ax)
    for level in levels:
        ax.contourf(xs, ys, heights, [level, np.inf], colors=[COLOURS[0]], alpha=0.15)
    lines = ax.contour(xs, ys, heights, sorted(levels), colors=[COLOURS[0]], linewidths=1.2)
    ax.clabel(
        lines, fmt={level: f"{share:.0%}" for level, share in levels.items()}, fontsize="small"
    )
    for name, method, marker in (
        ("joint MAP", dist.mode, "^"),
        ("LMS", dist.mean, "D"),
    ) * estimates:
        try:
            x, y = map(float, method())
        except BayesSymError:
            continue
        face = "none" if name == "LMS" else "black"
        ax.plot(
            [x],
            [y],
            marker,
            color="black",
            markerfacecolor=face,
            label=f"{name} = ({x:.4g}, {y:.4g})",
        )
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    x_name, y_name = (typeset(part.m.solution.name) for part in parts)
    return finish(ax, x_name, y_name)
