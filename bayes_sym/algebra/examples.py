"""Small matrices to stand for those of unknown size, so that a formula in them can be tested."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import component
from bayes_sym.algebra.matrices import Scalar, inverse, is_matrix
from bayes_sym.numeric.substitution import put, rebuilt

_SIZES = ((4, 2), (2, 1), (5, 3))  # rows and columns
_ENTRIES = (-3, -2, -1, 1, 2, 3, 4, 5)


def example_sizes(shapes: Iterable[tuple[Expr, ...]]) -> Iterator[dict[Expr, Expr]]:
    """Several choices of the symbols in these shapes, each with more rows than columns."""
    shapes = list(shapes)
    symbols = {s for shape in shapes for size in shape for s in size.free_symbols}
    wide = (shape for shape in shapes if len(set(shape)) > 1)
    widths = {s for shape in wide for s in shape[1].free_symbols}
    for rows, columns in _SIZES:
        yield {s: sp.S(columns if s in widths else rows) for s in symbols}


def example(name: str, shape: tuple[Expr, ...], sizes: Mapping[Expr, Expr]) -> Any:
    """A matrix of whole numbers, the same on every run."""
    rows, columns = (int(put(sp.S(size), sizes)) for size in (*shape, 1)[:2])
    rng = random.Random(name)
    matrix = sp.ImmutableMatrix(rows, columns, lambda *_: rng.choice(_ENTRIES))
    # A square matrix is most often a covariance, so it is made positive definite.
    return matrix * matrix.T + sp.eye(rows) if shape[:1] == shape[1:] else matrix


def written_out(expr: Any, sizes: Mapping[Expr, Expr], varying: Collection[str]) -> Any:
    """`expr` with an example for each matrix symbol. Those `varying` get symbols as entries."""
    if isinstance(expr, sp.MatrixSymbol):
        whole = example(expr.name, expr.shape, sizes)
        symbols = (component(expr.name, k + 1) for k in range(len(whole)))
        return sp.ImmutableMatrix(*whole.shape, list(symbols)) if expr.name in varying else whole
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(lambda entry: written_out(entry, sizes, varying))
    if not expr.args:
        return sizes.get(expr, expr)
    first, *others = (written_out(arg, sizes, varying) for arg in expr.args)
    if isinstance(expr, Scalar):
        return first[0, 0] if is_matrix(first) else first
    if isinstance(expr, sp.Inverse):
        return inverse(first)
    if is_matrix(expr):
        return expr.func(first, *others).doit().as_explicit()
    return expr.func(first, *others).doit() if is_matrix(first) else rebuilt(expr, [first, *others])
