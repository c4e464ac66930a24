"""Small matrices to stand for those of unknown size, about which a claim is tested by example."""

import random
from collections.abc import Iterator
from typing import Any

import sympy as sp

from bayes_sym.algebra import data
from bayes_sym.notation.claims import Claim
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.numeric.substitution import put

_SIZES = ((4, 2), (2, 1), (5, 3))  # rows and columns


def open_matrices(program: Program, given: Given, claim: Claim) -> list[str]:
    """The matrices and vectors that are declared with a shape and have no value."""
    trees = (part for tree in (*claim.sides, *claim.provisos) for part in tree.walk())
    valued = {
        t.parts[0].token.text for t in trees if t.kind == "compare" and t.parts[1].kind == "list"
    }
    return [name for name in program.shapes if name not in valued.union(given.values)]


def as_lists(value: Any) -> Any:
    return [as_lists(item) for item in value] if isinstance(value, data.Column) else value


def _entries(shape: list[int], is_square: bool, rng: random.Random) -> sp.Matrix:
    matrix = sp.Matrix(shape[0], (*shape, 1)[1], lambda *_: rng.choice([-3, -2, -1, 1, 2, 3, 4, 5]))
    # A square matrix is most often a covariance, so it is made positive definite.
    return matrix * matrix.T + sp.eye(shape[0]) if is_square else matrix


def instances(program: Program, given: Given, names: list[str]) -> Iterator[Given]:
    """Values for those matrices, in several sizes and the same on every run."""
    rng, shapes = random.Random(0), program.shapes
    known = {sp.Symbol(n): v for n, v in given.values.items() if not isinstance(v, data.Column)}
    for name, shape in shapes.items():
        if isinstance(column := given.values.get(name), data.Column):
            known |= {s: sp.S(n) for s, n in zip(shape, column.shape, strict=False) if s.is_Symbol}
    widths = {s for shape in shapes.values() for size in shape[1:] for s in size.free_symbols}
    symbols = {s for shape in shapes.values() for size in shape for s in size.free_symbols}
    for rows, columns in _SIZES:
        sizes = {s: sp.S(columns if s in widths else rows) for s in symbols} | known
        found = {}
        for name in names:
            shape = [int(put(size, sizes)) for size in shapes[name]]
            matrix = _entries(shape, len(shape) == 2 and len(set(shapes[name])) == 1, rng)
            found[name] = data.read(matrix.tolist() if len(shape) == 2 else list(matrix), name)
        yield Given(found)
