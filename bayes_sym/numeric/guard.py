"""Make a number safe for SymPy's own evalf, which gives up on heavy cancellation without a word."""

from itertools import islice

import sympy as sp
from sympy import Expr

from bayes_sym.numeric.balls import size
from bayes_sym.numeric.evaluate import ball, evaluate, signs_of
from bayes_sym.numeric.held import Held, Special
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import Indistinct, mp
from bayes_sym.numeric.special import Inverse
from bayes_sym.numeric.substitution import rebuilt

_SAFE_LOSS = 150  # bits; evalf recovers about twice as many
_MAX_NODES = 1500


def _cancels(total: Expr) -> bool:
    parts = [ball(part, 10) for part in total.args]
    if all(part >= 0 for part in parts) or all(part <= 0 for part in parts):
        return False
    whole = ball(total, 10)
    return whole.is_finite() and (0 in whole or max(map(size, parts)) - size(whole) > _SAFE_LOSS)


def _is_long(expr: Expr) -> bool:
    """SymPy's evalf and sign tests take time that grows far faster than a formula's length."""
    return next(islice(sp.preorder_traversal(expr), _MAX_NODES, None), None) is not None


def _is_ill_conditioned(function: Expr) -> bool:
    """SymPy gives a function's argument only five spare bits."""
    try:
        ours, theirs = evaluate(function, 70), function.evalf(18)
    except Indistinct:
        return True
    return bool(
        mp.isfinite(ours)
        and not (theirs.is_Float and abs(mp.make_mpf(theirs._mpf_) - ours) <= abs(ours) * 2e-16)
    )


def dependable(expr: Expr) -> Expr:
    """`expr` with each part that evalf would get wrong held for our evaluator."""
    if not expr.args or isinstance(expr, Special | Opaque | sp.Piecewise) or expr.free_symbols:
        return expr
    if not expr.has(Opaque, Inverse) and expr.is_number:
        if _is_long(expr):
            return Held(expr)
        if expr.is_Add and _cancels(expr):
            return sp.S.Zero if signs_of(expr) == {0} else Held(expr)
        if expr.is_Function and not isinstance(expr, sp.exp) and _is_ill_conditioned(expr):
            return Held(expr)
    return (
        expr
        if isinstance(expr, sp.hyper)
        else rebuilt(expr, [dependable(arg) for arg in expr.args])
    )
