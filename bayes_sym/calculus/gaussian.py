"""A Gaussian block as a record: quadratic forms in one stacked vector, and their completed square.

The scalar scale of each form is kept outside its matrices, which is what lets sigma^2 cancel from
ridge regression. The same steps run on matrix symbols, on exact numbers and on floats.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.matrices import Inverted, Scalar, determinant, shaped, solve
from bayes_sym.errors import ModelError
from bayes_sym.numeric.evaluate import sign_of


class NeedsValue(ModelError):
    """A block in floats holds a constant that is still a symbol."""


class Form(NamedTuple):
    """The density of sum(design[v] @ v) - rest, which is normal with covariance scale * C.

    A design is (scalar, matrix), where None is the identity, or for a scalar v a column of ones.
    `kind` says what `matrix` is: nothing for C = I, its diagonal, C itself ("cov"), or C's inverse.
    """

    name: str
    size: Expr
    design: Mapping[Expr, tuple[Expr, Expr | None]]
    rest: Expr
    scale: Expr
    kind: str = "identity"
    matrix: Expr | None = None


class Exact:
    """Matrix arithmetic in SymPy: explicit matrices, or matrix symbols if `symbolic`."""

    def __init__(self, wholes: Mapping[Expr, Any], symbolic: bool) -> None:
        self.wholes, self.symbolic = wholes, symbolic

    def value(self, expr: Expr) -> Any:
        return shaped(expr, self.wholes, self.symbolic)

    def number(self, expr: Expr) -> Any:
        return expr

    def filled(self, value: Any, rows: Any, columns: Any = 1) -> Any:
        if not self.symbolic:
            return sp.ImmutableMatrix.ones(rows, columns) * value
        return sp.ZeroMatrix(rows, columns) if value == 0 else value * sp.OneMatrix(rows, columns)

    def identity(self, size: Any) -> Any:
        return sp.Identity(size) if self.symbolic else sp.ImmutableMatrix.eye(size)

    def beside(self, blocks: Sequence[Any]) -> Any:
        return blocks[0] if len(blocks) == 1 else sp.ImmutableMatrix.hstack(*blocks)

    def times(self, a: Any, b: Any) -> Any:
        if self.symbolic:
            return a * b
        a, b = a.to_DM().unify(b.to_DM())
        return sp.ImmutableMatrix((a.to_dense() * b.to_dense()).to_Matrix())

    def over_rows(self, matrix: Any, divisors: Any) -> Any:
        if self.symbolic:
            return sp.Inverse(sp.DiagMatrix(divisors)) * matrix
        return sp.ImmutableMatrix(*matrix.shape, lambda i, j: matrix[i, j] / divisors[i])

    def solve(self, matrix: Any, right: Any) -> Any:
        """None if the matrix is singular."""
        if not self.symbolic:
            return solve(matrix, right)
        scale, rest = matrix.as_coeff_mmul() if isinstance(matrix, sp.MatMul) else (S.One, matrix)
        rest = rest.args[0] if isinstance(rest, sp.MatMul) and len(rest.args) == 1 else rest
        return (right if isinstance(rest, sp.Identity) else sp.Inverse(rest) * right) / scale

    def refined(self, mean: Any, block: "Block") -> Any:
        return mean

    def determinant(self, matrix: Any) -> Expr:
        return determinant(matrix)

    def product(self, vector: Any) -> Expr:
        return self.determinant(sp.DiagMatrix(vector)) if self.symbolic else sp.Mul(*vector)

    def is_definite(self, matrix: Any) -> bool:
        """Is a square matrix symmetric and positive definite, or a vector positive?

        What holds symbols is taken to be.
        """
        if self.symbolic or matrix.free_symbols:
            return True
        if matrix.cols == 1:
            return all(sign_of(entry) == 1 for entry in matrix)
        if matrix != matrix.T:
            return False
        if matrix.is_diagonal():
            return self.is_definite(matrix.diagonal().T)
        # The eigenvalues are real, so all are positive if these signs alternate.
        coefficients = matrix.to_DM()
        return all(
            sign_of(coefficients.domain.to_sympy(c)) == (-1) ** k
            for k, c in enumerate(coefficients.charpoly())
        )

    def scalar(self, matrix: Any, sign: str = "") -> Expr:
        """The entry of a 1 by 1 matrix. `sign` is what is known of it."""
        return Scalar.of(matrix, sign) if self.symbolic else matrix[0, 0]

    def entries(self, matrix: Any) -> list[Expr]:
        """The entries of a matrix that is plain data."""
        return list(matrix)

    def exact(self, matrix: Any) -> Any:
        return matrix


@dataclass(frozen=True, eq=False)
class Block:
    """The forms multiply to exp(-((v - mean)' precision (v - mean) + residual)/(2 scale))."""

    unknowns: Mapping[Expr, Expr | None]  # each with its length, or None for a scalar
    forms: tuple[Form, ...]
    ratios: tuple[Expr, ...]  # scale / the form's own scale
    scale: Expr
    algebra: Any

    @property
    def size(self) -> Expr:
        return sp.Add(*(1 if size is None else size for size in self.unknowns.values()))

    def design(self, form: Form) -> Any:
        algebra, blocks = self.algebra, []
        for v, size in self.unknowns.items():
            scale, matrix = form.design.get(v, (S.Zero, None))
            if matrix is not None:
                block = algebra.value(matrix)
                block = block.T if block.shape[0] != form.size == 1 else block
            elif size is None or scale == 0:
                block = algebra.filled(1, form.size, 1 if size is None else size)
            else:
                block = algebra.identity(size)
            if tuple(block.shape) != (form.size, 1 if size is None else size):
                raise ModelError(
                    f"in {form.name}, {matrix} has the shape {block.shape}, which does not fit {v}."
                    " Check the data's shapes."
                )
            blocks.append(block if scale == 1 else block * algebra.number(scale))
        return algebra.beside(blocks)

    def rest(self, form: Form) -> Any:
        value = self.algebra.value(form.rest)
        if not getattr(value, "shape", ()):
            return self.algebra.filled(value, form.size)
        if tuple(value.shape) != (form.size, 1):
            raise ModelError(
                f"{form.name} has {form.size} values, but {form.rest} has the shape {value.shape}."
                " Check the data's shapes."
            )
        return value

    def check_spread(self, form: Form) -> None:
        if form.matrix is None:
            return
        own = self.algebra.value(form.matrix)
        if tuple(own.shape) != (form.size, 1 if form.kind == "diagonal" else form.size):
            raise ModelError(
                f"{form.name} has {form.size} values, but {form.matrix} has the shape {own.shape}."
                " Check the data's shapes."
            )
        if not self.algebra.is_definite(own):
            needs = "positive" if form.kind == "diagonal" else "symmetric and positive definite"
            raise ModelError(f"for {form.name}, {form.matrix} must be {needs}. Correct it.")

    def weighed(self, form: Form, matrix: Any) -> Any:
        """C^-1 times a matrix."""
        if form.matrix is None:
            return matrix
        own = self.algebra.value(form.matrix)
        if form.kind == "diagonal":
            return self.algebra.over_rows(matrix, own)
        found = (
            self.algebra.times(own, matrix)
            if form.kind == "precision"
            else self.algebra.solve(own, matrix)
        )
        if found is None:
            raise ModelError(
                f"the covariance of {form.name} is singular. Make it positive definite."
            )
        return found

    def covariance(self, form: Form) -> Any:
        """C itself."""
        if form.matrix is None:
            return self.algebra.identity(form.size)
        if form.kind == "diagonal":
            return self.algebra.over_rows(
                self.algebra.identity(form.size), self.algebra.value(1 / form.matrix)
            )
        return self.algebra.value(
            Inverted(form.matrix) if form.kind == "precision" else form.matrix
        )

    def spread(self, form: Form) -> Expr:
        """The determinant of C."""
        if form.matrix is None:
            return S.One
        own = self.algebra.value(form.matrix)
        found = (
            self.algebra.product(own) if form.kind == "diagonal" else self.algebra.determinant(own)
        )
        return 1 / found if form.kind == "precision" else found

    @cached_property
    def parts(self) -> list[tuple[Form, Any, Any, Any]]:
        """Each form with its weight, its design and its rest."""
        number = self.algebra.number
        for form in self.forms:
            self.check_spread(form)
        return [
            (f, number(ratio), self.design(f), self.rest(f))
            for f, ratio in zip(self.forms, self.ratios, strict=True)
        ]

    def pull(self, at: Any = None) -> Any:
        """The sum of design' C^-1 (rest - design @ at)."""
        times = self.algebra.times
        return reduce(
            add,
            (
                times(a.T, self.weighed(f, r if at is None else r - times(a, at))) * w
                for f, w, a, r in self.parts
            ),
        )

    @cached_property
    def precision(self) -> Any:
        return reduce(
            add, (self.algebra.times(a.T, self.weighed(f, a)) * w for f, w, a, _ in self.parts)
        )

    @cached_property
    def mean(self) -> Any:
        """None if the precision is singular."""
        found = self.algebra.solve(self.precision, self.pull())
        return None if found is None else self.algebra.refined(found, self)

    @cached_property
    def residual(self) -> Expr:
        """Summed from each form's own misfit, which does not cancel."""
        algebra, times = self.algebra, self.algebra.times
        if algebra.symbolic:
            whole = reduce(add, (r.T * self.weighed(f, r) * w for f, w, _, r in self.parts))
            return algebra.scalar(whole - self.pull().T * self.mean, "nonnegative")
        misfits = ((f, w, r - times(a, self.mean)) for f, w, a, r in self.parts)
        return algebra.scalar(
            reduce(add, (times(e.T, self.weighed(f, e)) * w for f, w, e in misfits))
        )
