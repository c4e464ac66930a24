"""What a model may assume of a whole matrix."""

from collections.abc import Iterable, Mapping

import sympy as sp
from sympy import Expr, S
from sympy.core.function import Application
from sympy.logic.boolalg import Boolean

from bayes_sym.algebra.data import Column, listed
from bayes_sym.algebra.matrices import determinant, shaped
from bayes_sym.errors import ModelError
from bayes_sym.numeric.substitution import compare

_ROUNDING = 1e-12  # by which a matrix of floats may differ from its transpose, relative to its size


class MatrixProperty(Application, Boolean):
    """A condition on the matrix that its one argument names. It prints as it is written."""

    @property
    def matrix(self) -> str:
        return str(self.args[0].name)


class symmetric(MatrixProperty):
    """A equals its transpose."""


class definite(MatrixProperty):
    """A is symmetric and positive definite."""


PROPERTIES = {kind.__name__: kind for kind in (symmetric, definite)}


def positive_minors(matrix: sp.MatrixBase) -> list[sp.Basic]:
    """Sylvester's conditions for a symmetric matrix to be positive definite."""
    return [compare(">", determinant(matrix[:k, :k]), S.Zero) for k in range(1, matrix.rows + 1)]


def _holds(fact: MatrixProperty, value: Column) -> bool:
    if len(value.shape) != 2 or value.shape[0] != value.shape[1]:
        return False
    if not value.is_long:
        matrix = shaped(listed(value), {})
        is_symmetric = (matrix - matrix.T).expand().is_zero_matrix is True
        return is_symmetric and (fact.func is symmetric or sp.false not in positive_minors(matrix))
    import numpy as np

    array = value.floats()
    is_symmetric = bool(np.abs(array - array.T).max() <= _ROUNDING * np.abs(array).max())
    return is_symmetric and (fact.func is symmetric or bool(np.linalg.eigvalsh(array)[0] > 0))


def check_properties(facts: Iterable[sp.Basic], values: Mapping[str, Expr | Column]) -> None:
    """Refuse a matrix whose value lacks a property that is assumed of it."""
    for fact in facts:
        value = values.get(fact.matrix) if isinstance(fact, MatrixProperty) else None
        if isinstance(value, Column) and not _holds(fact, value):
            raise ModelError(
                f"the model assumes {fact}, which the value of {fact.matrix} breaks. Change one or"
                " the other."
            )
