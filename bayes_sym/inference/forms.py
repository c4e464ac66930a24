"""Read normal declarations as quadratic forms in a vector of unknowns."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Pick, Statistic, mentions, varies
from bayes_sym.algebra.matrices import Diagonal, Dot, Eye, Inverted, Listed, MatrixNode, Transposed
from bayes_sym.algebra.squares import summands
from bayes_sym.calculus.gaussian import Form
from bayes_sym.families.compound import Objective, VectorLaw, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference.shapes import Shape, shape_of
from bayes_sym.notation.program import Declaration
from bayes_sym.numeric.substitution import put, rebuilt

Design = dict[Expr, tuple[Expr, Expr | None]]


class NotLinear(Exception):
    """The model is not of the kind that is solved as matrices."""


class Penalty(NamedTuple):
    """A Laplace prior about 0 on each component of a vector."""

    variable: Expr
    scale: Expr


def is_normal(d: Declaration) -> bool:
    return family_of(d) in ("Normal", "MultivariateNormal")


def family_of(d: Declaration) -> str:
    if isinstance(d.rule, Law):
        return d.rule.family.name
    named = isinstance(d.rule, VectorLaw) or (isinstance(d.rule, Objective) and not d.rule.ends)
    return getattr(d.rule, "name", "") if named else ""


def _is_row(expr: Expr) -> bool:
    """X[i], or X[i] @ A: stacked, they are the same formula in X."""
    if isinstance(expr, Dot):
        return _is_row(expr.args[0]) and not varies(expr.args[1])
    return isinstance(expr, Element) or (isinstance(expr, Pick) and not varies(expr.args[0]))


def _rows_first(expr: Expr) -> Expr:
    if not expr.args or not varies(expr):
        return expr
    if isinstance(expr, sp.Piecewise):
        raise NotLinear
    if isinstance(expr, Transposed) and _is_row(expr.args[0]):
        return expr.args[0]
    args = [_rows_first(arg) for arg in expr.args]
    if not isinstance(expr, MatrixNode):
        return rebuilt(expr, args)
    if isinstance(expr, Dot) and not varies(args[0]):
        args = [args[1], Transposed(args[0])]  # A @ X[i] is X[i] @ A.T
    if not _is_row(found := rebuilt(expr, args)):
        raise NotLinear
    return found


def as_columns(expr: Expr) -> Expr:
    """An elementwise formula as one in whole columns: X[i] @ beta is X @ beta."""
    expr = _rows_first(expr)
    rows = {
        p: p.args[0] for p in expr.atoms(Pick) if len(p.args) == 2 and isinstance(p.args[1], Index)
    }
    expr = put(expr, rows)
    if expr.has(Index, Pick, Statistic):
        raise NotLinear
    return put(expr, {e: sp.Symbol(e.name) for e in expr.atoms(Element)})


def is_whole(expr: Expr, wholes: Container[Expr]) -> bool:
    return bool(expr.has(MatrixNode) or mentions(expr, wholes))


def parted(expr: Expr, wholes: Container[Expr]) -> tuple[Expr, Expr | None]:
    """A product as its scalar factor and its matrix factor, if it has one."""
    matrices = [factor for factor in sp.Mul.make_args(expr) if is_whole(factor, wholes)]
    return sp.Mul(*(f for f in sp.Mul.make_args(expr) if f not in matrices)), (
        sp.Mul(*matrices) if matrices else None
    )


def linear(
    expr: Expr, unknowns: Mapping[Expr, Expr | None], wholes: Container[Expr]
) -> tuple[Design, Expr]:
    """`expr` as a design for each unknown in it, and an offset."""
    design: Design = {}
    offset = S.Zero
    for constant, function in summands(expr, unknowns):
        scale, matrix = parted(constant, wholes)
        if function is S.One:
            offset += constant
            continue
        v = function
        if isinstance(function, Dot) and matrix is None:
            matrix, v = function.args
            if v not in unknowns and not isinstance(v, Transposed):
                matrix, v = Transposed(v), matrix
            v = v.args[0] if isinstance(v, Transposed) else v
        elif matrix is not None and unknowns.get(v) is not None:
            raise NotLinear
        if v not in unknowns or v in design or (matrix is not None and mentions(matrix, unknowns)):
            raise NotLinear
        design[v] = (scale, matrix)
    return design, offset


def spread(d: Declaration, wholes: Container[Expr]) -> tuple[Expr, str, Expr | None]:
    """A normal declaration's covariance as (scalar, kind, matrix)."""
    if isinstance(d.rule, Law):
        variance = d.rule.args[1]
        own = sp.Mul(*(f for f in sp.Mul.make_args(variance) if varies(f)))
        return (
            (variance / own, "diagonal", as_columns(own))
            if own != 1
            else (variance, "identity", None)
        )
    kind, written = d.rule.written[1]  # type: ignore[union-attr]
    scale, matrix = parted(written, wholes)
    if matrix is None:
        raise NotLinear
    scale = 1 / scale if kind == "precision" else scale
    if isinstance(matrix, Inverted):
        inner, matrix = parted(matrix.args[0], wholes)
        scale, kind = (
            (scale * inner, "cov") if kind == "precision" else (scale / inner, "precision")
        )
    if isinstance(matrix, Diagonal):
        return scale, "diagonal", 1 / matrix.args[0] if kind == "precision" else matrix.args[0]
    return (scale, "identity", None) if isinstance(matrix, Eye) else (scale, kind, matrix)


def centre(d: Declaration) -> Expr:
    mean = d.rule.args[0] if isinstance(d.rule, Law) else d.rule.written[0][1]  # type: ignore[union-attr]
    return (
        S.Zero
        if isinstance(mean, Listed) and not any(mean.args)
        else as_columns(mean)
        if d.plate
        else mean
    )


def form_of(
    d: Declaration,
    size: Expr,
    value: Expr,
    unknowns: Mapping[Expr, Expr | None],
    wholes: Mapping[Expr, Shape],
) -> Form:
    """The form of a normal declaration. `value` is its data, or itself if it is unknown."""
    if d.plate and (isinstance(d.rule, VectorLaw) or d.plate.first != 1):
        raise NotLinear
    shapes = {x.name: shape for x, shape in wholes.items()}
    for e in expressions(d.rule):
        if e.has(Statistic) or (e.has(Pick) and not d.plate):
            raise NotLinear
        if isinstance(d.rule, Law) and set(shape_of(e, shapes)) - {1}:
            raise NotLinear  # a vector where a number is due, which the scalar engine reports
    design, offset = linear(
        centre(d) - value if value not in unknowns else value - centre(d), unknowns, wholes
    )
    for v, (_, matrix) in design.items():
        # One number for all the data, as x0 @ beta is, has no design of their length.
        is_vector = matrix is not None and len(shape_of(matrix, shapes)) == 1
        if is_vector and size != 1 and unknowns[v] not in (None, 1):
            raise NotLinear
    return Form(d.name, size, design, -offset, *spread(d, wholes))
