"""A compiled regression on several sets of data, each of which is solved by itself."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayes_sym.errors import BayesSymError, ModelError


def _stacked(name: str) -> Callable[..., Any]:
    def method(self: "RowByRow", *args: Any, **named: Any) -> Any:
        shape = np.broadcast_shapes(self.shape, *map(np.shape, (*args, *named.values())))
        rows = np.broadcast_to(self.rows, shape)
        found = [
            getattr(rows[place], name)(
                *(np.broadcast_to(arg, shape)[place] for arg in args),
                **{key: np.broadcast_to(arg, shape)[place] for key, arg in named.items()},
            )
            for place in np.ndindex(shape)
        ]
        return np.reshape(found, shape + np.shape(found[0]))

    return method


class RowByRow:
    """The methods of `Batch`. `ranks` says how many axes one value of each name has."""

    def __init__(
        self, evaluator: Callable[..., Any], values: Mapping[Any, Any], ranks: Mapping[Any, int]
    ) -> None:
        arrays = {key: np.asarray(value) for key, value in values.items()}
        own = {key: a.shape[max(a.ndim - ranks[key], 0) :] for key, a in arrays.items()}
        outer = {key: a.shape[: a.ndim - len(own[key])] for key, a in arrays.items()}
        try:
            self.shape = np.broadcast_shapes(*outer.values())
        except ValueError:
            raise ModelError(
                f"rows of the shapes {outer} do not broadcast. Make them agree."
            ) from None
        self.rows = np.empty(self.shape, object)
        for place in np.ndindex(self.shape):
            row = {k: np.broadcast_to(a, self.shape + own[k])[place] for k, a in arrays.items()}
            try:
                self.rows[place] = evaluator(row)
            except BayesSymError as error:
                raise type(error)(f"row {', '.join(map(str, place))}: {error}") from None

    pdf, pmf, logpdf, cdf, sf = map(_stacked, ("pdf", "pmf", "logpdf", "cdf", "sf"))
    mean, variance, std, covariance = map(_stacked, ("mean", "variance", "std", "covariance"))
    mode, median, quantile, hpd = map(_stacked, ("mode", "median", "quantile", "hpd"))
    upper_quantile, _intervals = map(_stacked, ("upper_quantile", "interval"))

    def interval(self, level: Any = 0.95) -> tuple[Any, Any]:
        ends = self._intervals(level)
        return ends[..., 0], ends[..., 1]

    @property
    def family(self) -> str | None:
        found: str | None = self.rows.flat[0].family
        return found

    @property
    def params(self) -> dict[Any, Any]:
        found = [row.params for row in self.rows.flat]
        return {name: np.reshape([own[name] for own in found], self.shape) for name in found[0]}

    def sample(self, size: Any = (), rng: Any = None) -> Any:
        generator = np.random.default_rng(rng)
        found = np.stack([row.sample(size, generator) for row in self.rows.flat], axis=-1)
        return found.reshape(found.shape[:-1] + self.shape)
