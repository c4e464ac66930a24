"""The arithmetic of a Gaussian block in float64: factorisations, and no n by n matrix."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import linalg
from sympy import Expr

from bayes_sym.algebra import matrices
from bayes_sym.algebra.data import exact
from bayes_sym.calculus.gaussian import Block, NeedsValue
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.numeric.logarithms import float_function

_WORST_CONDITION = 1e13  # of the normal equations, once each column is scaled to length 1
_SMALL_PIVOT = 1e-2  # below it, the normal equations have lost four digits
_REFINEMENTS = 4
_ASYMMETRY = 1e-8  # of a correlation, as rounding leaves it in a computed inverse


def _dot(a: Any, b: Any) -> Any:
    if a.shape[1] == 1 and len(a) == len(b) != 1:  # a vector on the left
        a, b = b.T, a
    if a.shape[1] != len(b):
        raise ModelError(
            f"@ cannot multiply shapes {a.shape} and {b.shape}. Check the data's shapes."
        )
    return a @ b


def _inverse(matrix: Any) -> Any:
    try:
        return np.linalg.inv(matrix) if np.ndim(matrix) else 1 / matrix
    except np.linalg.LinAlgError:
        raise ModelError("a matrix that must be inverted is singular. Give it full rank.") from None


class Floats:
    """The same methods as `Exact`. `wholes` has an array, or a float, for each name."""

    symbolic = False

    def __init__(self, wholes: Mapping[Expr, Any]) -> None:
        self.wholes = wholes
        self._factors: dict[int, tuple[Any, Any, Any]] = {}

    def value(self, expr: Expr) -> Any:
        if expr in self.wholes:
            found = np.asarray(self.wholes[expr], dtype=float)
            return found[:, None] if found.ndim == 1 else found
        if expr.is_number:
            return np.float64(expr)
        if expr.is_Symbol:
            raise NeedsValue(
                f"data this large are solved in floats, so {expr} needs a value. Give it one."
            )
        args = [self.value(arg) for arg in expr.args]
        shapes = {np.shape(arg) for arg in args} - {(), (1, 1)}
        if len(shapes) > 1 and not isinstance(expr, matrices.Dot):  # NumPy would broadcast them
            raise ModelError(f"{expr} joins the shapes {sorted(shapes)}. Make them equal.")
        is_matrix = any(1 not in shape for shape in shapes)
        is_scaled = expr.is_Mul and sum(np.size(arg) > 1 for arg in args) == 1
        if is_matrix and not (expr.is_Add or is_scaled or isinstance(expr, matrices.MatrixNode)):
            raise ModelError(
                f"in {expr}, a product or function of matrices is ambiguous. Write @ or inv()."
            )
        if isinstance(expr, matrices.Listed):
            return np.array([np.ravel(arg) for arg in args])
        if isinstance(expr, matrices.Dot):
            return _dot(*map(np.atleast_2d, args))
        operations: dict[type, Any] = {
            matrices.Transposed: np.transpose,
            matrices.Inverted: _inverse,
            matrices.Eye: self.identity,
            matrices.Diagonal: np.diagflat,
            sp.Add: lambda *parts: reduce(np.add, parts),
            sp.Mul: lambda *parts: reduce(np.multiply, parts),
        }
        slots = sp.symbols(f"x:{len(args)}")
        return (operations.get(type(expr)) or float_function(expr.func(*slots), slots))(*args)

    def number(self, expr: Expr) -> float:
        return float(self.value(expr))

    def filled(self, value: Any, rows: Any, columns: Any = 1) -> Any:
        return np.full((int(rows), int(columns)), float(value))

    def identity(self, size: Any) -> Any:
        return np.eye(int(size))

    def beside(self, blocks: Sequence[Any]) -> Any:
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def times(self, a: Any, b: Any) -> Any:
        return a @ b

    def over_rows(self, matrix: Any, divisors: Any) -> Any:
        return matrix / divisors

    def _factor(self, matrix: Any) -> tuple[Any, Any] | None:
        if id(matrix) not in self._factors:
            if not np.isfinite(matrix).all():
                raise ModelError("the data hold a missing or infinite value. Remove that row.")
            if np.diag(matrix).min() <= 0:
                return None
            lengths = np.sqrt(np.diag(matrix))[:, None]
            scaled = matrix / lengths / lengths.T
            lower, failed = linalg.lapack.dpotrf(scaled, lower=True)
            if failed:
                return None
            if (
                linalg.lapack.dpocon(lower, np.abs(scaled).sum(axis=0).max(), uplo="L")[0]
                * _WORST_CONDITION
                < 1
            ):
                raise TooComplex(
                    "the columns are too nearly dependent for float64. Centre them, or remove those"
                    " that repeat others."
                )
            self._factors[id(matrix)] = (matrix, lower, lengths)
        return self._factors[id(matrix)][1:]

    def solve(self, matrix: Any, right: Any) -> Any:
        found = self._factor(matrix)
        return found and linalg.cho_solve((found[0], True), right / found[1]) / found[1]

    def each(self, function: Callable[..., Any], *args: Any) -> Any:
        """A function of arrays, applied to this algebra's matrices."""
        return function(*args)

    def loses_digits(self, precision: Any) -> bool:
        factor = self._factor(precision)
        return bool(factor and np.diag(factor[0]).min() < _SMALL_PIVOT)

    def refined(self, mean: Any, block: Block) -> Any:
        """Steps on the true residual win back the digits that the normal equations lose."""
        for _ in range(_REFINEMENTS if self.loses_digits(block.precision) else 0):
            mean = mean + self.solve(block.precision, block.pull(mean))
        return mean

    def determinant(self, matrix: Any) -> Expr:
        return sp.exp(self.scalar(self.each(lambda a: np.linalg.slogdet(a)[1], matrix)))

    def product(self, vector: Any) -> Expr:
        return sp.exp(self.scalar(self.each(lambda a: np.log(a).sum(), vector)))

    def is_definite(self, matrix: Any) -> bool:
        """Is a square matrix symmetric and positive definite, or a vector positive?"""
        if matrix.shape[1] == 1:
            return bool((matrix > 0).all())
        sizes = np.sqrt(np.abs(np.diag(matrix)))
        is_symmetric = (np.abs(matrix - matrix.T) <= _ASYMMETRY * np.outer(sizes, sizes)).all()
        return bool(is_symmetric) and self._factor(matrix) is not None

    def scalar(self, matrix: Any, sign: str = "") -> Expr:
        return exact(matrix.item(), "a value of the data")

    def entries(self, matrix: Any) -> list[Expr]:
        return [exact(x, "a value of the data") for x in np.asarray(matrix).ravel().tolist()]

    def exact(self, matrix: Any) -> Any:
        return sp.ImmutableMatrix(*matrix.shape, self.entries(matrix))
