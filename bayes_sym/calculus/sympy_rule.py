"""The rule that asks SymPy's integrator, and believes it only after a numerical check."""

from collections.abc import Hashable
from functools import lru_cache

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.witnesses import witnesses
from bayes_sym.calculus.integrand import Close, Integrand
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.nodes import Quadrature
from bayes_sym.numeric.precision import infinite, time_left
from bayes_sym.numeric.substitution import put

_MAX_SIZE = 14
_PATIENCE = 10.0  # seconds, for the worker to start and to answer
_SHARE = 0.4  # of the time that the call has left, so that quadrature still has some
_ELEMENTARY = (sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.erf)
_ACCEPTED = (
    *_ELEMENTARY,
    sp.gamma,
    sp.erfc,
    sp.asin,
    sp.acos,
    sp.besseli,
    sp.besselj,
    sp.Si,
    sp.Ci,
    sp.Ei,
    sp.sinh,
    sp.cosh,
    sp.tan,
    sp.asinh,
)


_defeats: set[Hashable] = set()  # the kinds of integral that have run out of time


def _kind(p: Integrand) -> Hashable:
    """What a model's moments share with its total, and its tails with each other."""
    features = frozenset(f[:2] for f in p.kernel.features if f.kind not in ("rise", "fall"))
    return features, all(end == 0 or infinite(end) for end in (p.low, p.high))


def _worth_asking(p: Integrand, expr: Expr) -> bool:
    """The rules before this one exhaust products of powers and exponentials of powers."""
    unusual = [
        f
        for f in p.kernel.of("other", "cosine")
        if f.kind == "cosine"
        or not (f.shape[0].is_Add and f.weight.is_negative and f.shape[0].has(sp.exp))
    ]
    return bool(
        p.converges
        and unusual
        and not p.kernel.of("exponent", "log-square")
        and size(expr) <= _MAX_SIZE
        # Its tables hold products of two functions, and past them it only runs out of time.
        and sum(not isinstance(f, sp.sin | sp.cos) for f in expr.atoms(sp.Function)) <= 2
        and all(abs(n.p) <= 100 >= n.q for n in expr.atoms(sp.Rational))
        and all(isinstance(f, _ELEMENTARY) for f in expr.atoms(sp.Function))
        and all(type(s) in (sp.Symbol, sp.Dummy) for s in expr.free_symbols)
    )


def _checked(p: Integrand, expr: Expr, answer: Expr) -> bool:
    node = Quadrature(expr, (p.x, p.low, p.high))
    points = witnesses(node.free_symbols, p.outer, 5, mild=True) if node.free_symbols else [{}]
    try:
        pairs = [(evaluate(put(node, at), 60), evaluate(put(answer, at), 60)) for at in points]
    except TooComplex:
        return False
    return bool(pairs) and all(abs(a - b) <= abs(a) * 1e-15 for a, b in pairs)


@lru_cache(maxsize=1024)
def _integrated(
    expr: Expr, limits: tuple[Expr, Expr, Expr], seconds: float = _PATIENCE
) -> Expr | None:
    from bayes_sym.calculus.worker import integrate_in_time

    return integrate_in_time(expr, limits, seconds)


def ask_sympy(p: Integrand, close: Close) -> Step | None:
    expr = Term(p.kernel.powers).value
    if p.depth or _kind(p) in _defeats or not _worth_asking(p, expr):
        return None
    ends = (p.low, p.high)
    symbols = expr.free_symbols.union(*(end.free_symbols for end in ends))
    named = sorted(symbols, key=sp.default_sort_key)
    told = {
        s: sp.Symbol(f"s{k}", positive=p.facts.positive(s) or None, real=True)
        for k, s in enumerate(named)
    }
    if (
        any(not infinite(end) and end.atoms(sp.Function, sp.Max, sp.Min) for end in ends)
        or p.x not in told
    ):
        return None
    limits = (told[p.x], *(end.xreplace(told) for end in ends))
    seconds = min(_PATIENCE, time_left() * _SHARE)
    answer = _integrated(expr.xreplace(told), limits, seconds)
    if answer is None and seconds == _PATIENCE:  # a wait that was cut short is no defeat
        _defeats.add(_kind(p))
    if answer is None or answer.has(sp.Integral, sp.I, sp.nan, sp.zoo, sp.oo, sp.RootSum):
        return None
    answer = answer.xreplace({new: old for old, new in told.items()})
    if not all(isinstance(f, _ACCEPTED) for f in answer.atoms(sp.Function)) or not _checked(
        p, expr, answer
    ):
        return None
    return p.equals("sympy", "integrate", answer)
