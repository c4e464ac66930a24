"""LaTeX for vectors, matrices and formulas in them."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.render import arrangement as arrange
from bayes_sym.render.printer import BookPrinter


class Matrices(BookPrinter):
    def _print_Listed(self, expr: Expr) -> str:
        if all(type(row) is type(expr) for row in expr.args):
            return self.matrix([row.args for row in expr.args])
        return self.bracket(self.listed(expr.args))

    def matrix(self, rows: Sequence[Sequence[Any]]) -> str:
        with self.setting(inline=all(getattr(e, "is_number", True) for row in rows for e in row)):
            codes = [" & ".join(map(self.show, row)) for row in rows]
        gap = r" \\[4pt] " if any(r"\frac" in code for code in codes) else r" \\ "
        return r"\begin{pmatrix} " + gap.join(codes) + r" \end{pmatrix}"

    def _print_Dot(self, expr: Expr) -> str:
        return " ".join(map(self.factor, expr.args))

    def _print_MatMul(self, expr: Expr) -> str:
        negative, expr = arrange.unsigned(expr)
        scale, matrices = expr.as_coeff_matrices()
        factors = [scale] * (scale != 1) + list(matrices)
        return "-" * negative + " ".join(map(self.factor, factors))

    def _print_Transpose(self, expr: Expr) -> str:
        return self._matrix_base(expr.args[0]) + r"^\top"

    def _print_Inverse(self, expr: Expr) -> str:
        return self._matrix_base(expr.args[0]) + "^{-1}"

    def _matrix_base(self, expr: Expr) -> str:
        code = self.show(expr)
        simple = expr.is_Symbol or isinstance(expr, sp.MatrixSymbol | sp.MatrixBase)
        return code if simple and not code.endswith(("^2", "^*")) else self.bracket(code)

    def _print_Determinant(self, expr: Expr) -> str:
        return self.call(r"\det", expr.args[0])

    def _print_OneMatrix(self, expr: Expr) -> str:
        return r"\mathbf{1}"

    def _print_ZeroMatrix(self, expr: Expr) -> str:
        return "0"

    def _print_Identity(self, expr: Expr) -> str:
        return "I"

    def _print_Diagonal(self, expr: Expr) -> str:
        return self.call(r"\operatorname{diag}", expr.args[0])

    _print_Transposed, _print_Inverted = _print_Transpose, _print_Inverse
    _print_Eye, _print_DiagMatrix = _print_Identity, _print_Diagonal
