"""Vectors and matrices as the notation writes them, before their shapes are known."""

from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.symbol import Str
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from bayes_sym.algebra.atoms import Pick
from bayes_sym.algebra.ranges import NONNEGATIVE, POSITIVE, Range
from bayes_sym.errors import ModelError
from bayes_sym.numeric.substitution import compare, conditional, rebuilt


class MatrixNode(Expr):
    """A matrix operation that SymPy takes for a scalar until `shaped` evaluates it."""

    is_commutative = True
    is_number = False


class Listed(MatrixNode):
    """[a, b, c]; a list of lists is a matrix by rows."""

    def _sympystr(self, printer: Any) -> str:
        return f"[{', '.join(map(printer._print, self.args))}]"


class Dot(MatrixNode):
    """a @ b."""


class Transposed(MatrixNode):
    pass


class Inverted(MatrixNode):
    pass


class Eye(MatrixNode):
    """Identity(n)."""


class Diagonal(MatrixNode):
    """diag(v)."""


class Scalar(Expr):
    """A number that is a formula in matrices: an entry, a quadratic form or a determinant."""

    is_commutative = is_opaque = is_Atom = True
    is_number = False

    @staticmethod
    def of(value: Any, sign: str = "") -> Expr:
        """`sign` is what is known of it: positive, nonnegative, or nothing."""
        if isinstance(value, sp.MatrixBase) or getattr(value, "is_ZeroMatrix", False):
            return value[0, 0]
        return Scalar(value, Str(sign))

    @property
    def known_range(self) -> Range:
        return {"positive": POSITIVE, "nonnegative": NONNEGATIVE}.get(self.args[1].name, Range())

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.args[0])})"


def is_matrix(value: Any) -> bool:
    return bool(getattr(value, "is_Matrix", False))


def inverse(matrix: Any) -> Any:
    """The exact inverse, by fraction-free elimination where the entries are explicit."""
    if is_matrix(matrix) and matrix.shape[0] != matrix.shape[1]:
        raise ModelError(f"only a square matrix has an inverse, not one of shape {matrix.shape}.")
    if not isinstance(matrix, sp.MatrixBase):
        return sp.Inverse(matrix).doit(deep=False) if is_matrix(matrix) else 1 / matrix
    if matrix.is_diagonal():
        return sp.ImmutableMatrix.diag(*(1 / entry for entry in matrix.diagonal()))
    adjugate, determinant = matrix.to_DM(field=False).adj_det()
    if not determinant:
        raise ModelError("a matrix that must be inverted is singular. Give it full rank.")
    return sp.ImmutableMatrix(adjugate.to_Matrix()) / adjugate.domain.to_sympy(determinant)


def solve(matrix: Any, right: Any) -> Any:
    """The exact x with matrix x = right; None if the matrix is singular."""
    a, b = matrix.to_DM().unify(right.to_DM())
    try:
        top, bottom = a.solve_den(b)
    except DMNonInvertibleMatrixError:
        return None
    return sp.ImmutableMatrix(top.to_Matrix()) / top.domain.to_sympy(bottom)


def determinant(matrix: Any) -> Expr:
    if not isinstance(matrix, sp.MatrixBase):
        return Scalar.of(sp.Determinant(matrix), "positive")
    rows = matrix.to_DM(field=False)
    return rows.domain.to_sympy(rows.det())


def _operand(value: Any, written: Expr) -> Any:
    """A product with one entry comes out as a number. Beside @ it is a matrix again."""
    is_entry = not is_matrix(value) and written.has(Dot)
    return sp.ImmutableMatrix([value]) if is_entry else value


def _dot(a: Any, b: Any) -> Any:
    if not (is_matrix(a) and is_matrix(b)):
        raise ModelError(
            f"@ needs a vector or matrix on each side, but {b if is_matrix(a) else a} has no shape."
            " Declare it with Matrix(...) or give its value."
        )
    if a.shape[1] == 1 and a.shape[0] == b.shape[0] != 1:
        # A vector on the left is a row, and times a matrix it is a vector again.
        a, b = (a.T, b) if b.shape[1] == 1 else (b.T, a)
    if a.shape[1] != b.shape[0]:
        raise ModelError(
            f"@ cannot multiply shapes {a.shape} and {b.shape}. Check the data's shapes."
        )
    result = a * b
    return result[0, 0] if result.shape == (1, 1) and isinstance(result, sp.MatrixBase) else result


def _elementwise(expr: Expr, args: list[Any]) -> Any:
    matrices = [arg for arg in args if is_matrix(arg)]
    shape = matrices[0].shape
    if any(matrix.shape != shape for matrix in matrices):
        raise ModelError(
            f"{expr} joins the shapes {' and '.join(str(m.shape) for m in matrices)}. Make them"
            " equal."
        )
    if expr.is_Mul and (len(matrices) == 1 or shape == (1, 1)):
        return reduce(mul, matrices) * sp.Mul(*(arg for arg in args if not is_matrix(arg)))
    if not isinstance(expr, Expr):
        raise ModelError(f"{expr} compares a whole vector. Compare one component, such as x[1].")
    if not expr.is_Add and 1 not in shape:
        raise ModelError(
            f"in {expr}, a product or function of matrices is ambiguous. Write @ or inv()."
        )
    if not all(isinstance(matrix, sp.MatrixBase) for matrix in matrices):
        if not expr.is_Add and len(matrices) == 1:
            x = sp.Dummy("x")
            return matrices[0].applyfunc(
                sp.Lambda(x, expr.func(*(x if is_matrix(a) else a for a in args)))
            )
        if not expr.is_Add:
            raise ModelError(f"{expr} needs the shapes of its vectors. Give the data.")
        return reduce(
            lambda a, b: a + b, (a if is_matrix(a) else a * sp.OneMatrix(*shape) for a in args)
        )
    return sp.ImmutableMatrix(
        *shape, lambda i, j: rebuilt(expr, [a[i, j] if is_matrix(a) else a for a in args])
    )


def _picked(whole: Any, place: list[Expr]) -> Any:
    if not all(k.is_Integer for k in place):
        if not sp.S(whole.shape[0]).is_Integer:
            raise ModelError(f"to take row {place[0]} of {whole}, give the data.")
        entries = [_picked(whole, [sp.Integer(k + 1), *place[1:]]) for k in range(whole.shape[0])]
        return conditional(
            [(v, compare("==", place[0], sp.Integer(k))) for k, v in enumerate(entries, 1)]
        )
    if any(
        size.is_Integer and not 1 <= k <= size
        for k, size in zip(place, map(sp.S, whole.shape), strict=False)
    ):
        raise ModelError(
            f"the index {list(place)} is outside the shape {whole.shape}. Indices start at 1."
        )
    if len(place) > 2:
        raise ModelError(f"the index {list(place)} has more places than the shape {whole.shape}.")
    if len(place) == 1 and whole.shape[1] != 1:
        return whole[place[0] - 1, :].T
    return whole[place[0] - 1, place[-1] - 1 if len(place) > 1 else 0]


def shaped(expr: Expr, wholes: Mapping[Expr, Any], symbolic: bool = False) -> Any:
    """`expr` as a SymPy matrix or scalar, given the matrix that each whole name stands for."""
    if not expr.args or isinstance(expr, Scalar):
        return wholes.get(expr, expr)
    args = [shaped(arg, wholes, symbolic) for arg in expr.args]
    if isinstance(expr, Listed):
        rows = [list(arg) if is_matrix(arg) else [arg] for arg in args]
        if len(set(map(len, rows))) > 1 and not all(map(is_matrix, args)):
            raise ModelError(f"{expr} mixes vectors and scalars. List components, as in beta[1].")
        if len(set(map(len, rows))) > 1:
            raise ModelError(f"the rows of {expr} differ in length. Make them equal.")
        return sp.ImmutableMatrix(rows)
    if isinstance(expr, Dot):
        return _dot(*map(_operand, args, expr.args))
    if isinstance(expr, Transposed):
        return args[0].T if is_matrix(args[0]) else args[0]
    if isinstance(expr, Inverted):
        return inverse(args[0])
    if isinstance(expr, Eye):
        return (
            sp.ImmutableMatrix.eye(args[0])
            if args[0].is_Integer and not symbolic
            else sp.Identity(args[0])
        )
    if isinstance(expr, Diagonal):
        explicit = isinstance(args[0], sp.MatrixBase)
        return sp.ImmutableMatrix.diag(*args[0]) if explicit else sp.DiagMatrix(args[0])
    if isinstance(expr, Pick) and (is_matrix(args[0]) or expr.args[0].has(Dot)):
        return _picked(args[0] if is_matrix(args[0]) else sp.ImmutableMatrix(args[:1]), args[1:])
    return _elementwise(expr, args) if any(map(is_matrix, args)) else rebuilt(expr, args)
