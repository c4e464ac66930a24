"""An integral with no closed form inside a formula, as a function that generated source calls."""

import numpy as np
import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, mentions
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import powers_of
from bayes_sym.algebra.rational import coefficients
from bayes_sym.arrays.formula import names_of
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.lines import Unsupported
from bayes_sym.arrays.lump import Lump, Reach
from bayes_sym.arrays.peaks import Terrain
from bayes_sym.arrays.rows import Rows
from bayes_sym.arrays.shapes import Shape, Stretch
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.numeric.nodes import Quadrature
from bayes_sym.numeric.substitution import extreme

_CHUNK = 4096
_OWN_ERROR = 500  # roundings, for the table itself


class LogIntegral:
    """The log of the integral of a function that is not negative, and a bound on its error."""

    def __init__(self, function: Expr, x: Expr, low: Expr, high: Expr, facts: Facts) -> None:
        inside = facts.given(within(x, low, high, ">"))
        powers = tuple(powers_of(function, facts=inside))
        self.shape = Shape(Stretch(kernel_of(powers, x, inside), low, high, powers), facts)
        self.names = sorted(names_of([function, low, high]) - {x.name})
        self.plates = {element.name for element in function.atoms(Element)}

    def __call__(self, *arrays: Array) -> Array:
        rows = Rows(dict(zip(self.names, arrays, strict=True)), self.plates)
        found = np.empty((2, rows.size))
        for part in rows.chunks(_CHUNK):
            terrain = Terrain.of(self.shape, rows.take(part), len(rows.numbered(part)))
            is_empty = terrain.low >= terrain.high
            with np.errstate(all="ignore"):
                log, error = Lump(terrain, ~is_empty, Reach()).log_weight()
            found[:, part] = (
                np.where(is_empty, -np.inf, log),
                np.where(is_empty, 0, error + _OWN_ERROR),
            )
        return found.reshape(2, *rows.shape)


def signed_parts(node: Quadrature, facts: Facts) -> list[tuple[int, LogIntegral]]:
    """The integral as one of a positive function, or as the difference of two."""
    (x, low, high), *others = node.limits
    if others or node.function.has(Quadrature):
        raise Unsupported
    inside = facts.given(within(x, low, high, ">"))
    loose = [f for f in sp.Mul.make_args(node.function) if not inside.nonnegative(f)]
    if not loose:
        return [(1, LogIntegral(node.function, x, low, high, facts))]
    line = coefficients(sp.Mul(*loose), x)
    if not (line and mentions(loose[-1], (x,)) and facts.positive(line[1])):
        raise Unsupported
    zero = -line[0] / line[1]
    below, above = extreme(sp.Min, zero, high), extreme(sp.Max, zero, low)
    rest = sp.Mul(*(f for f in sp.Mul.make_args(node.function) if f not in loose))
    sides = [(1, above, high), (-1, low, below)]
    return [
        (sign, LogIntegral(rest * (sign * sp.Mul(*loose)), x, a, b, facts))
        for sign, a, b in sides
        if not facts.nonnegative(a - b)
    ]
