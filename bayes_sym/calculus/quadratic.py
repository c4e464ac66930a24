"""The maximum of a quadratic less absolute values: ridge, and the lasso with exact zeros."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.matrices import solve
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term
from bayes_sym.errors import AmbiguousMode, TooComplex
from bayes_sym.numeric.evaluate import sign_of


class Quadratic(NamedTuple):
    """-x' precision x / 2 + shift' x - sum of penalty_j |x_j| + constant."""

    precision: Any
    shift: Any
    penalties: list[Expr]
    constant: Expr


def _line(expr: Expr, places: dict[Expr, int]) -> dict[int, Expr] | None:
    """The coefficients of a linear form, with its constant at -1."""
    found: dict[int, Expr] = {}
    for constant, function in summands(expr, places):
        if function is not S.One and function not in places:
            return None
        k = places.get(function, -1)
        found[k] = found.get(k, S.Zero) + constant
    return found


def quadratic_form(exponent: Expr, variables: Sequence[Expr]) -> Quadratic | None:
    places, d = {x: k for k, x in enumerate(variables)}, len(variables)
    # Row and column -1 hold the linear and constant parts.
    form = [[S.Zero] * (d + 1) for _ in range(d + 1)]
    penalties = [S.Zero] * d
    for weight, function in summands(exponent, places):
        if isinstance(function, sp.Abs) and function.args[0] in places:
            penalties[places[function.args[0]]] -= weight
            continue
        factors = (
            [function.base] * 2
            if function.is_Pow and function.exp == 2
            else [*sp.Mul.make_args(function), S.One][
                : max(2, len(function.args) if function.is_Mul else 2)
            ]
        )
        lines = [line for factor in factors if (line := _line(factor, places)) is not None]
        if len(factors) != 2 or len(lines) != 2:
            return None
        for i, a in lines[0].items():
            for j, b in lines[1].items():
                form[i][j] += weight * a * b
    whole = sp.Matrix(form) + sp.Matrix(form).T
    return Quadratic(-whole[:d, :d], whole[:d, d], penalties, whole[d, d] / 2)


def lasso_signs(precision: Any, shift: Any, penalties: Any, tolerance: float = 1e-13) -> Any:
    """In float64: coordinate descent finds the signs, and a linear solve the values."""
    import numpy as np

    x, diagonal = np.zeros(len(shift)), np.diag(precision)
    for _ in range(2000):
        for _ in range(10):
            for j in np.flatnonzero(diagonal):
                pull = shift[j] - precision[j] @ x + diagonal[j] * x[j]
                x[j] = np.sign(pull) * max(abs(pull) - penalties[j], 0) / diagonal[j]
        active, trial = (x != 0) | (penalties == 0), np.zeros_like(x)
        trial[active] = np.linalg.lstsq(
            precision[np.ix_(active, active)], (shift - penalties * np.sign(x))[active]
        )[0]
        slack = abs(shift - precision @ trial) - penalties * (1 + tolerance)
        if np.all((np.sign(trial) == np.sign(x)) | (penalties == 0)) and np.all(
            slack[~active] <= 0
        ):
            return trial
    raise TooComplex("the lasso did not settle. Remove columns that nearly repeat others.")


def maximiser(form: Quadratic) -> list[Expr] | None:
    """The exact maximiser; None if a penalised form still holds symbols."""
    precision, shift, penalties, _ = form
    signs = [0] * len(penalties)
    if any(penalties):
        if precision.free_symbols or shift.free_symbols or any(w.free_symbols for w in penalties):
            return None
        import numpy as np

        a, b, c = (np.array(m, dtype=float) for m in (precision, list(shift), penalties))
        signs = [int(s) for s in np.sign(lasso_signs(a, b, c))]
    for _ in range(2 * len(signs) + 2):  # a float solution at a knot may have one sign wrong
        active = [j for j, w in enumerate(penalties) if signs[j] or w == 0]
        solved = (
            solve(
                precision.extract(active, active),
                sp.Matrix([shift[j] - signs[j] * penalties[j] for j in active]),
            )
            if active
            else []
        )
        if solved is None:
            raise AmbiguousMode(
                "the maximum is not unique: some coefficients cannot be told apart. Add data, or a"
                " normal prior."
            )
        x = sp.Matrix([dict(zip(active, solved, strict=True)).get(j, 0) for j in range(len(signs))])
        pulls = shift - precision * x if any(penalties) else x
        wrong = [
            j
            for j, w in enumerate(penalties)
            if w != 0
            and (sign_of(x[j]) == -signs[j] if signs[j] else sign_of(abs(pulls[j]) - w) == 1)
        ]
        if not wrong:
            return list(x)
        signs[wrong[0]] = 0 if signs[wrong[0]] else sign_of(pulls[wrong[0]]) or 0
    raise TooComplex("the lasso did not settle. Remove columns that nearly repeat others.")


def quadratic_maximum(term: Term, variables: Sequence[Expr]) -> dict[Expr, Expr] | None:
    """For a term that is the exponential of such a form, with no bounds on its variables."""
    varying = collected(term.parted(variables)[1])
    if (
        len(varying) != 1
        or varying[0][0] is not S.Exp1
        or any(mentions(c.gap, variables) for c in term.region)
    ):
        return None
    form = quadratic_form(varying[0][1], variables)
    found = form and maximiser(form)
    return dict(zip(variables, found, strict=True)) if found else None
