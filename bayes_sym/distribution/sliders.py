"""A posterior's plot with a slider for each of its constants and data."""

import io
from collections.abc import Mapping
from itertools import islice, product
from math import isfinite
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.data import Column, exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.distribution.derivations.worked import leaves
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import BayesSymError, ModelError, near_match
from bayes_sym.numeric.precision import exclusive
from bayes_sym.render.figures import SIZE
from bayes_sym.render.text import text

_TRIES = 2000


def _start(inputs: list[Expr], facts: Facts, chosen: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """Small round values that satisfy the model's conditions."""
    options = [
        [chosen[x]] if x in chosen else [10, 3, 1, 0] if facts.is_integer(x) else [2, sp.S.Half, -1]
        for x in inputs
    ]
    points = (
        dict(zip(inputs, map(sp.S, p), strict=True)) for p in islice(product(*options), _TRIES)
    )
    # Strictly inside the conditions is more telling than on their edge: 3 of 10, not 10 of 10.
    return min(
        points,
        key=lambda p: (
            sum(c.put(p).truth() is False for c in facts.constraints),
            sum(c.put(p).gap == 0 for c in facts.constraints),
        ),
    )


@exclusive
def _controls(
    dist: Distribution, ranges: Mapping[str, Any]
) -> tuple[Distribution, dict[str, dict[str, Any]]]:
    """The posterior in symbols, and the settings of each slider."""
    question, values = dist.source.in_symbols()
    data = {
        name: value
        for name, value in values.items()
        if isinstance(value, Column) or not value.is_number
    }
    general = Distribution(question.with_values(data))
    m = general.marginal
    formulas = m.law.args if m.law else [sp.Tuple(*m.symbols)]
    inputs = sorted({leaf for formula in formulas for leaf in leaves(formula)}, key=text)
    names = {text(x): x for x in inputs}
    ranges = {name.removesuffix("_"): value for name, value in ranges.items()}
    for name in ranges.keys() - names.keys():
        raise ModelError(
            f"{name} has no slider here; there are {', '.join(names) or 'none'}."
            f"{near_match(name, names)}"
        )
    chosen = {names[n]: v for n, v in values.items() if n in names}
    chosen |= {names[n]: exact(v, n) for n, v in ranges.items() if not isinstance(v, tuple)}
    start, controls = _start(inputs, m.facts, chosen), {}
    for name, x in names.items():
        whole, value, known = m.facts.is_integer(x), float(start[x]), m.facts.range(x)
        reach = max(2 * abs(value), 50 if whole else 10)
        low, high = (
            float(end) if isfinite(end) else s * reach
            for end, s in ((known.low, -1), (known.high, 1))
        )
        step = 1 if whole else 0.01 if high - low <= 1 else 0.1
        low, high = (
            low + step * (known.low_open and isfinite(known.low)),
            high - step * (known.high_open and isfinite(known.high)),
        )
        low, high = (
            ranges[name][:2]
            if isinstance(ranges.get(name), tuple)
            else (min(low, value), max(high, value))
        )
        controls[name] = {
            "min": low,
            "max": high,
            "step": step,
            "value": min(max(value, low), high),
        }
    return general, controls


def explore(dist: Distribution, ranges: Mapping[str, Any]) -> Any:
    try:
        import ipywidgets as widgets  # type: ignore[import-untyped]
    except ImportError:
        raise BayesSymError(
            'sliders need ipywidgets. Install it with pip install "bayes-sym[notebook]".'
        ) from None
    from matplotlib.figure import Figure

    general, controls = _controls(dist, ranges)
    sliders = {
        name: (widgets.IntSlider if own["step"] == 1 else widgets.FloatSlider)(
            description=name, continuous_update=False, **own
        )
        for name, own in controls.items()
    }
    caption, picture = widgets.Label(), widgets.Image(format="png")

    def redraw(_: Any = None) -> None:
        figure, png = Figure(figsize=SIZE, layout="constrained"), io.BytesIO()
        try:
            current = general.subs(
                {name: round(slider.value, 10) for name, slider in sliders.items()}
            )
            current.plot(figure.subplots())
        except BayesSymError as error:  # such as more heads than flips
            caption.value = str(error)
            return
        figure.savefig(png, format="png")
        caption.value, picture.value = str(current)[:120], png.getvalue()

    for slider in sliders.values():
        slider.observe(redraw, names="value")
    redraw()
    return widgets.VBox([*sliders.values(), caption, picture])
