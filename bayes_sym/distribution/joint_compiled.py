"""A compiled joint distribution: its components side by side, or its block in floats."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.frames import paired_arguments
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.arrays.formula import require
from bayes_sym.arrays.rows import Rows, as_numbers
from bayes_sym.errors import ModelError, TooComplex


def _in_floats(found: Any) -> Any:
    """An exact number or matrix as an array. Labels are their text."""
    require({s.name for s in found.free_symbols}, Rows({}))
    entries = list(found) if found.is_Matrix else [found]
    items = [entry.name if isinstance(entry, Label) else float(entry) for entry in entries]
    return np.array(items, object if found.has(Label) else float).reshape(
        getattr(found, "shape", ())
    )


class JointValues:
    """A joint at given values. Components run along the last axis of each result."""

    def __init__(self, evaluator: "JointEvaluator", values: Mapping[Any, Any]) -> None:
        self._evaluator, self._values = evaluator, values

    @cached_property
    def _parts(self) -> list[Any]:
        return [part(self._values) for part in self._evaluator.parts]

    def _each(self, method: str, *args: Any) -> Any:
        return np.stack(
            np.broadcast_arrays(*(getattr(part, method)(*args) for part in self._parts)), axis=-1
        )

    def _by_row(self, method: str, *args: Any) -> Any:
        """What has no formula is derived again for each row."""
        distribution = self._evaluator.distribution
        arrays = {key: np.asarray(value) for key, value in self._values.items()}
        ranks = {key: distribution.source.rank(key) for key in arrays}
        shape = np.broadcast_shapes(*(a.shape[: a.ndim - ranks[key]] for key, a in arrays.items()))
        rows = []
        for place in np.ndindex(shape):
            row = {
                key: np.broadcast_to(a, shape + a.shape[a.ndim - ranks[key] :])[place]
                for key, a in arrays.items()
            }
            rows.append(_in_floats(getattr(distribution.subs(row), method)(*args)))
        result: Any = np.array(rows).reshape(shape + np.shape(rows[0]))
        return result[..., 0] if method == "mode" and result.shape[-1] == 1 else result

    def mean(self) -> Any:
        return self._each("mean")

    def variance(self) -> Any:
        return self._each("variance")

    def std(self) -> Any:
        return np.sqrt(self.variance())

    def quantile(self, p: Any) -> Any:
        return self._each("quantile", p)

    def median(self) -> Any:
        return self.quantile(0.5)

    def interval(self, level: Any = 0.95) -> tuple[Any, Any]:
        return self.quantile((1 - np.asarray(level)) / 2), self.quantile(
            (1 + np.asarray(level)) / 2
        )

    def mode(self) -> Any:
        return (
            self.mean()
            if self._evaluator.distribution.family == "MultivariateNormal"
            else self._by_row("mode")
        )

    def covariance(self) -> Any:
        return self._by_row("covariance")

    def pdf(self, x: Any) -> Any:
        return self._by_row("pdf", x)

    def logpdf(self, x: Any) -> Any:
        return self._by_row("logpdf", x)


class BlockValues(JointValues):
    """One regression. The vector is its mean plus a standardised variable times its spread."""

    @cached_property
    def _block(self) -> Any:
        labels: dict[float, str] = {}
        arrays = {key: as_numbers(value, str(key), labels) for key, value in self._values.items()}
        if labels:
            raise ModelError(f'a regression takes numbers, not the text "{min(labels.values())}".')
        return self._evaluator.distribution.source.in_floats(arrays)

    def _vector(self) -> Any:
        if self._block.mode is not None:
            raise TooComplex(
                "with a Laplace prior, only the mode is compiled. Use model.sample() for the rest."
            )
        return self._block.vector

    @cached_property
    def _centre(self) -> Any:
        return self._floats(self._vector().mean).ravel()

    @cached_property
    def _spread(self) -> Any:
        return self._floats(self._vector().shape())

    @staticmethod
    def _floats(matrix: Any) -> Any:
        """The block is exact if its data were given before it was compiled."""
        return _in_floats(matrix) if is_matrix(matrix) else np.asarray(matrix)

    def mode(self) -> Any:
        return self._floats(self._block.mode()).ravel() if self._block.mode else self._centre.copy()

    def mean(self) -> Any:
        return self._centre + _in_floats(self._block.standard().mean())

    def covariance(self) -> Any:
        return self._spread * _in_floats(self._block.standard().variance())

    def variance(self) -> Any:
        return np.diag(self.covariance())

    def quantile(self, p: Any) -> Any:
        standard = np.asarray(self._block.standard().compile()().quantile(p))[..., None]
        return self._centre + standard * np.sqrt(np.diag(self._spread))


class MatrixValues(JointValues):
    """A matrix-valued distribution, whose summaries are formulas in its parameters."""

    def mean(self) -> Any:
        return self._by_row("mean")


class JointEvaluator:
    """Called like `subs`, with arrays."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    @cached_property
    def parts(self) -> list[Any]:
        return [part.compile() for part in self.distribution.components]

    def __call__(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> JointValues:
        solution = self.distribution.source.solution
        kind = (
            MatrixValues
            if solution.target.shape[1] != 1
            else BlockValues
            if solution.mode is not None
            else JointValues
        )
        return kind(self, paired_arguments(mapping, values))
