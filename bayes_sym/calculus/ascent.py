"""A joint maximum that has no formula: found in floats, then refined by Newton's method."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.solving import nested_limits
from bayes_sym.errors import AmbiguousMode, TooComplex
from bayes_sym.numeric.cubature import on_whole_lines, summits, whitening
from bayes_sym.numeric.evaluate import evaluate, function_of, rational
from bayes_sym.numeric.logarithms import log_function
from bayes_sym.numeric.nodes import Bound, Opaque
from bayes_sym.numeric.precision import Real, mp, to_relative
from bayes_sym.numeric.substitution import put

MAX_VARIABLES = 20


@lru_cache(maxsize=32)
def _newton(
    gradient: tuple[Expr, ...], variables: tuple[Expr, ...], start: tuple[Expr, ...], bits: int
) -> Any:
    slopes = [function_of(slope, *variables) for slope in gradient]
    with mp.workprec(2 * bits + 60):
        x = mp.matrix([evaluate(value, 60) for value in start])

        def at(point: Any) -> Any:
            return mp.matrix([slope(*point, mp.prec) for slope in slopes])

        for _ in range(40):
            here, h = at(x), mp.ldexp(mp.norm(x) or 1, -bits - 20)
            hessian = mp.matrix(
                [list((at(x + h * mp.eye(len(x))[:, k]) - here) / h) for k in range(len(x))]
            )
            try:
                step = mp.cholesky_solve(-(hessian + hessian.T) / 2, here)
            except (ValueError, ZeroDivisionError):
                break
            x += step
            if mp.norm(step) <= mp.ldexp(mp.norm(x), -bits) or mp.norm(step) < mp.ldexp(
                1, -3 * bits
            ):
                return x
    raise TooComplex(
        "the maximum is not a smooth peak inside the range: it may lie on an edge or at infinity."
        " Use a proper prior, or the mean."
    )


class Summit(Opaque):
    """Summit(gradient, variables, start, k): coordinate k of the peak that lies near `start`."""

    is_commutative = is_number = is_opaque = True
    free_symbols: set[Expr] = set()  # noqa: RUF012

    def digits(self, prec: int) -> Real:
        *tuples, k = self.args

        def compute(bits: int) -> tuple[Real, Real]:
            x = _newton(*map(tuple, tuples), -(-bits // 64) * 64)
            return x[int(k)], mp.norm(x)

        return to_relative(compute, prec, "the joint mode")

    def _sympystr(self, printer: Any) -> str:
        return f"argmax({self.args[1][self.args[3]]})"


def numeric_maximum(term: Term, variables: Sequence[Expr], facts: Facts) -> dict[Expr, Expr]:
    """For a smooth term whose constants are numbers."""
    if (
        switches(term, variables)
        or len(variables) > MAX_VARIABLES
        or facts.integers & set(variables)
    ):
        raise TooComplex(
            f"a joint maximum with no formula must be smooth, and in at most {MAX_VARIABLES}"
            " continuous variables. Fix some of them."
        )
    us, values, _ = on_whole_lines(nested_limits(term, variables, facts))
    varying = Term(term.parted(variables)[1])
    signed = log_function(put(varying.value, values), us)[0]

    def log(u: Any) -> Any:
        return signed(u)[0]

    numbers = sorted(
        {-float(n) for n in varying.value.atoms(sp.Rational) if 1e-100 < abs(n) < 1e100}
    )
    (top, peak), *others = summits(log, len(us), [*numbers[:: 1 + len(numbers) // 40], 1.0])
    axes = whitening(log, peak)
    bound = {x: Bound(x.name) for x in variables}
    gradient = sp.Tuple(*(put(log_slope(varying.parted([x])[1], x), bound) for x in variables))
    at = {u: rational(mp.mpf(value)) for u, value in zip(us, peak.tolist(), strict=True)}
    start = sp.Tuple(*(rational(evaluate(put(values[x], at), 53)) for x in variables))
    found = {
        x: Summit(gradient, sp.Tuple(*bound.values()), start, S(k)) for k, x in enumerate(variables)
    }
    settled = {x: rational(evaluate(node, 30)) for x, node in found.items()}
    if any(c.put(settled).truth() is False for c in term.region):
        raise TooComplex(
            "the maximum lies on the edge of the range. Fix the variable that reaches it."
        )
    if axes is None or any(
        h > top - 1e-7 and np.abs(np.linalg.solve(axes, u - peak)).max() > 1 for h, u in others
    ):
        raise AmbiguousMode(
            "the maximum is reached at several points. Order the parameters in the prior."
        )
    return found
