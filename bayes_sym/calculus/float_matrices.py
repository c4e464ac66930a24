"""The arithmetic of a Gaussian block in float64: factorisations, and no n by n matrix."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import linalg
from sympy import Expr

from bayes_sym.algebra import matrices
from bayes_sym.algebra.atoms import Pick
from bayes_sym.algebra.data import exact
from bayes_sym.calculus.gaussian import Block
from bayes_sym.errors import ModelError, TooComplex

_WORST_CONDITION = 1e13  # of the normal equations, once each column is scaled to length 1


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
            raise ModelError(
                f"data this large are solved in floats, so {expr} needs a value. Give it one."
            )
        args = [self.value(arg) for arg in expr.args]
        if isinstance(expr, matrices.Listed):
            return np.array([np.ravel(arg) for arg in args])
        if isinstance(expr, matrices.Dot):
            return (args[0].T if args[0].shape[1] != args[1].shape[0] else args[0]) @ args[1]
        operations: dict[type, Any] = {
            matrices.Transposed: np.transpose,
            matrices.Inverted: linalg.inv,
            matrices.Eye: self.identity,
            matrices.Diagonal: np.diagflat,
            Pick: lambda whole, *place: whole[tuple(int(k) - 1 for k in place)],
            sp.Add: lambda *parts: reduce(np.add, parts),
            sp.Mul: lambda *parts: reduce(np.multiply, parts),
        }
        slots = sp.symbols(f"x:{len(args)}")
        return (operations.get(type(expr)) or sp.lambdify(slots, expr.func(*slots), "scipy"))(*args)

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

    def refined(self, mean: Any, block: Block) -> Any:
        """Steps on the true residual win back the digits that the normal equations lose."""
        factor = self._factor(block.precision)
        for _ in range(4 if factor and np.diag(factor[0]).min() < 1e-2 else 0):
            mean = mean + self.solve(block.precision, block.pull(mean))
        return mean

    def determinant(self, matrix: Any) -> Expr:
        return sp.exp(exact(np.linalg.slogdet(matrix)[1], "a determinant"))

    def product(self, vector: Any) -> Expr:
        return sp.exp(exact(math.fsum(np.log(vector).ravel()), "a variance"))

    def scalar(self, matrix: Any, sign: str = "") -> Expr:
        return exact(matrix.item(), "a value of the data")

    def exact(self, matrix: Any) -> Any:
        return sp.ImmutableMatrix(
            *matrix.shape, [exact(x, "a value of the data") for x in matrix.ravel().tolist()]
        )
