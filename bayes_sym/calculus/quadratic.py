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

# In float64, as shares of the sizes at hand:
_DEPENDENT = 1e-14  # an eigenvalue of the columns' correlations that is 0
_ROUNDING = 1e-13  # by which a pull may pass its penalty
_TIED = 1e-11  # by which a pull may miss its penalty, and be said to meet it
_NIL = 1e-7  # an entry of a direction that is 0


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


def _not_unique() -> AmbiguousMode:
    return AmbiguousMode(
        "the maximum is not unique: some coefficients cannot be told apart. Add data, or a normal"
        " prior."
    )


def _unsettled() -> TooComplex:
    return TooComplex("the lasso did not settle. Remove columns that nearly repeat others.")


def _units(precision: Any) -> Any:
    """The scales on which each column has length 1."""
    diagonal = abs(precision.diagonal())
    return (diagonal + (diagonal == 0)) ** -0.5


def _idle_moves(precision: Any) -> tuple[Any, Any]:
    """The moves that leave the fit as it is, in columns, and the unit of each coordinate."""
    import numpy as np

    units = _units(precision)
    values, vectors = np.linalg.eigh(precision * np.outer(units, units))
    return vectors[:, abs(values) <= _DEPENDENT * values.max(initial=0)], units


def _thinned(x: Any, precision: Any, shift: Any, penalties: Any) -> Any:
    """A point that is no lower, and whose penalised columns in use are independent."""
    import numpy as np

    active = np.flatnonzero((x != 0) | (penalties == 0))
    moves, units = _idle_moves(precision[np.ix_(active, active)])
    own, weights = x[active] / units, penalties[active]
    while moves.shape[1]:
        move = moves[:, 0] / abs(moves[:, 0]).max()
        move = np.where(abs(move) > _NIL, move, 0)
        if ((shift[active] - weights * np.sign(own)) * units) @ move < 0:
            move = -move
        if not np.any((weights != 0) & (own * move < 0)):  # it is level both ways
            move = -move
        if not len(ahead := np.flatnonzero((weights != 0) & (own * move < 0))):
            moves = moves[:, 1:]
            continue
        j = ahead[np.argmin(-own[ahead] / move[ahead])]
        own -= own[j] / move[j] * move
        own[j], pivot = 0, np.argmax(abs(moves[j]))
        moves = np.delete(moves - np.outer(moves[:, pivot], moves[j] / moves[j, pivot]), pivot, 1)
    thin = np.zeros_like(x)
    thin[active] = own * units
    return thin


def _slack(x: Any, precision: Any, shift: Any, penalties: Any) -> Any:
    """By how much each pull passes its penalty, as a share of the terms that make it up."""
    sizes = penalties + abs(shift) + abs(precision) @ abs(x)
    return (abs(shift - precision @ x) - penalties) / (sizes + (sizes == 0))


def _descended(precision: Any, shift: Any, penalties: Any) -> Any:
    """One maximiser in float64: coordinate descent finds the signs, and a solve the values."""
    import numpy as np

    x, diagonal = np.zeros(len(shift)), np.diag(precision)
    for _ in range(2000):
        for _ in range(10):
            for j in np.flatnonzero(diagonal):
                pull = shift[j] - precision[j] @ x + diagonal[j] * x[j]
                x[j] = np.sign(pull) * max(abs(pull) - penalties[j], 0) / diagonal[j]
        x = _thinned(x, precision, shift, penalties)
        active, trial = (x != 0) | (penalties == 0), np.zeros_like(x)
        own = precision[np.ix_(active, active)]
        units, pulls = _units(own), (shift - penalties * np.sign(x))[active]
        trial[active] = units * np.linalg.lstsq(own * np.outer(units, units), pulls * units)[0]
        sizes = abs(shift) + abs(precision) @ abs(trial)
        trial[(abs(trial) * diagonal < _ROUNDING * sizes) & (penalties != 0)] = 0  # at a knot
        is_held = (trial != 0) | (_slack(trial, precision, shift, penalties) <= _ROUNDING)
        if np.all(is_held & (trial * x >= 0) | (penalties == 0)):
            return trial
    raise _unsettled()


def _can_move(moves: Any, sides: Any) -> bool:
    """Has some mix of the columns the sign of `sides`, or 0, wherever that is not 0?"""
    import numpy as np
    from scipy.optimize import nnls

    held = (np.linalg.qr(moves)[0] * sides[:, None])[sides != 0]
    basis, sizes, _ = np.linalg.svd(held, full_matrices=False)
    if np.sum(sizes > _NIL) < moves.shape[1]:
        return True
    # Are there shares, none of them negative, that lie in the span?
    conditions = np.vstack([np.eye(len(held)) - basis @ basis.T, np.ones(len(held))])
    return bool(nnls(conditions, np.eye(len(conditions))[-1])[1] < _NIL)


def lasso_in_floats(precision: Any, shift: Any, penalties: Any) -> Any:
    """The maximiser in float64, if there is just one.

    Any other has the same fit, and uses only columns whose pull meets their penalty, each on the
    side of its pull.
    """
    import numpy as np

    x = _descended(precision, shift, penalties)
    is_zero = (abs(x) * np.diag(precision) <= _TIED * penalties) & (penalties != 0)
    tied = ~is_zero | (_slack(x, precision, shift, penalties) >= -_TIED)
    moves, _ = _idle_moves(precision[np.ix_(tied, tied)])
    if moves.size and _can_move(moves, (np.sign(shift - precision @ x) * is_zero)[tied]):
        raise _not_unique()
    return x


def _check_unique(form: Quadratic, x: Any, pulls: Any) -> None:
    """The same test for an exact maximiser whose columns in use are independent."""
    zeros = [j for j, w in enumerate(form.penalties) if w != 0 and not sign_of(x[j])]
    sides = {j: sign_of(pulls[j]) for j in zeros if not sign_of(abs(pulls[j]) - form.penalties[j])}
    tied = [j for j in range(len(x)) if j in sides or j not in zeros]
    if sides and (moves := form.precision.extract(tied, tied).nullspace()):
        import numpy as np

        columns = np.array(sp.Matrix.hstack(*moves), dtype=float)
        units = _units(np.array(form.precision.extract(tied, tied), dtype=float))
        if _can_move(columns / units[:, None], np.array([sides.get(j, 0) for j in tied])):
            raise _not_unique()


def maximiser(form: Quadratic) -> list[Expr] | None:
    """The exact maximiser; None if a penalised form still holds symbols."""
    precision, shift, penalties, _ = form
    signs = [0] * len(penalties)
    if any(penalties):
        if precision.free_symbols or shift.free_symbols or any(w.free_symbols for w in penalties):
            return None
        import numpy as np

        a, b, c = (np.array(m, dtype=float) for m in (precision, list(shift), penalties))
        signs = [int(s) for s in np.sign(_descended(a, b, c))]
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
            free = [j for j, w in enumerate(penalties) if w == 0]
            is_flat = free == active or precision.extract(free, free).det() == 0
            raise _not_unique() if is_flat else _unsettled()
        x = sp.Matrix([dict(zip(active, solved, strict=True)).get(j, 0) for j in range(len(signs))])
        pulls = shift - precision * x if any(penalties) else x
        wrong = [
            j
            for j, w in enumerate(penalties)
            if w != 0
            and (sign_of(x[j]) == -signs[j] if signs[j] else sign_of(abs(pulls[j]) - w) == 1)
        ]
        if not wrong:
            _check_unique(form, x, pulls)
            return list(x)
        signs[wrong[0]] = 0 if signs[wrong[0]] else sign_of(pulls[wrong[0]]) or 0
    raise _unsettled()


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
