"""From the standardised scalar of an eliminated block back to the whole vector."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp

from bayes_sym.algebra.atoms import component
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Solution
from bayes_sym.distribution.vector_laws import NamedVector
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.inference.reduction import Gaussian, Reduction


class FloatBlock(NamedTuple):
    vector: Gaussian | None
    mode: Callable[[], Any] | None
    standard: Callable[[], Any]


def _entries(name: str, shape: tuple[Any, ...]) -> Any:
    if not all(sp.S(size).is_Integer for size in shape):
        return sp.MatrixSymbol(name, *shape)
    return sp.ImmutableMatrix(
        *shape, lambda i, j: component(name, *(i + 1, j + 1)[: 1 + (shape[1] != 1)])
    )


def as_vector(solution: Solution, reduction: Reduction) -> Solution:
    """A scale mixture of normal vectors is of the same kind as its scalar: normal or t."""
    vector, exact = reduction.vector, reduction.algebra.exact
    if reduction.stated:
        name, args = reduction.stated
        law = NamedVector(VECTOR_FAMILIES[name], lambda: args)
        return replace(
            solution,
            target=_entries(str(solution.name), args[1].shape),
            stated=law,
            block=reduction,
        )
    if vector is None:
        return replace(solution, block=reduction)
    found, scalar = None, None if reduction.mode else Marginal(solution).law
    if scalar and scalar.family.name == "Normal":
        found = NamedVector(
            VECTOR_FAMILIES["MultivariateNormal"],
            lambda: (exact(vector.mean), exact(vector.shape()) * scalar.args[1]),
        )
    elif scalar and scalar.family.name in ("StudentT", "Cauchy"):
        df, scale = scalar.params.get("df", sp.S.One), scalar.params["scale"]
        found = NamedVector(
            VECTOR_FAMILIES["MultivariateT"],
            lambda: (df, exact(vector.mean), exact(vector.shape()) * scale**2),
        )
    mode = reduction.mode or (lambda: vector.mean)
    return replace(
        solution,
        target=_entries(str(solution.name), vector.mean.shape),
        stated=found,
        mode=lambda: exact(mode()),
        block=reduction,
    )
