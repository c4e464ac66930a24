"""Small matrices to stand for those of unknown size, so that a formula in them can be tested."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import cycle
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import component
from bayes_sym.algebra.matrices import Scalar, inverse, is_matrix
from bayes_sym.algebra.properties import MatrixProperty, definite, symmetric
from bayes_sym.numeric.substitution import put, rebuilt

# The sizes of the first, second, ... symbol that counts rows, and the same for columns.
_SIZES = (((4, 3, 5), (2, 3, 1)), ((2, 3, 1), (3, 4, 2)), ((3,), (3,)), ((2, 1, 3), (1, 2, 1)))
_ENTRIES = (-3, -2, -1, 1, 2, 3, 4, 5)
_TRIES = 20  # at a matrix with nothing special about it


def example_sizes(shapes: Iterable[tuple[Expr, ...]]) -> Iterator[dict[Expr, Expr]]:
    """Choices of the symbols in these shapes: tall first, then wide, square and small."""
    shapes = list(shapes)
    symbols = {s for shape in shapes for size in shape for s in size.free_symbols}
    oblong = (shape for shape in shapes if len(set(shape)) > 1)
    widths = {s for shape in oblong for s in shape[1].free_symbols}
    for rows, columns in _SIZES:
        heights = zip(sorted(symbols - widths, key=str), cycle(rows))
        pairs = (*heights, *zip(sorted(widths, key=str), cycle(columns)))
        yield {s: sp.S(size) for s, size in pairs}


def example(
    name: str,
    shape: tuple[Expr, ...],
    sizes: Mapping[Expr, Expr],
    known: type[MatrixProperty] | None = None,
    seed: int = 0,
) -> sp.ImmutableMatrix:
    """A matrix of whole numbers and of full rank, the same on every run.

    A square one has no property but the `known` one. Its first entry is negative for an even seed.
    """
    rows, columns = (int(put(sp.S(size), sizes)) for size in (*shape, 1)[:2])
    rng = random.Random(f"{name} {seed}")
    for _ in range(_TRIES):
        matrix = sp.Matrix(rows, columns, lambda *_: rng.choice(_ENTRIES))
        if len(matrix):
            matrix[0] = abs(matrix[0]) * (1 if seed % 2 else -1)
        if known is definite:
            matrix = matrix * matrix.T + sp.eye(rows)
        elif known is symmetric:
            matrix = matrix + matrix.T
        is_special = known is None and rows > 1 and matrix == matrix.T
        if not is_special and matrix.rank() == min(rows, columns):
            break
    return sp.ImmutableMatrix(matrix)


def written_out(expr: Any, sizes: Mapping[Expr, Expr], varying: Collection[str]) -> Any:
    """`expr` with an example for each matrix symbol. Those `varying` get symbols as entries.

    A derivation does not say which square matrices are covariances, so all are made definite.
    """
    if isinstance(expr, sp.MatrixSymbol):
        whole = example(expr.name, expr.shape, sizes, definite if expr.is_square else None)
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
