"""The private mpmath context, the lock around it, and retrying at a higher precision."""

import threading
from collections.abc import Callable
from functools import wraps
from math import inf
from time import monotonic
from typing import Any, ParamSpec, TypeAlias, TypeVar

import mpmath
from sympy import Expr, S

from bayes_sym.errors import ModelError, TooComplex

Real: TypeAlias = Any  # an mpf of the context below
P = ParamSpec("P")
R = TypeVar("R")

mp = mpmath.mp.clone()
_LOCK = threading.RLock()


class _Clock:
    """How long the outermost call may take. It is only touched under the lock."""

    limit = 60.0
    deadline = inf
    depth = 0


def set_time_limit(seconds: float | None) -> None:
    """How long one call may work before it raises TooComplex: 60 at first, and None for ever."""
    if seconds is not None and not seconds > 0:
        raise ModelError(f"the time limit must be a positive number of seconds, not {seconds}.")
    _Clock.limit = seconds or inf


def check_time() -> None:
    """Called in every loop that has no bound of its own."""
    if _Clock.depth and monotonic() > _Clock.deadline:
        raise TooComplex(
            f"no answer within the limit of {_Clock.limit:g} seconds. Simplify the model, ask for "
            "fewer digits, use model.sample(), or allow more with bs.set_time_limit()."
        )


def exclusive(function: Callable[P, R]) -> Callable[P, R]:
    """Run under the one lock: SymPy's evalf and mpmath keep their precision in shared state."""

    @wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> R:
        with _LOCK:
            depth = _Clock.depth
            try:
                _Clock.depth = depth + 1
                if not depth:
                    _Clock.deadline = monotonic() + _Clock.limit
                return function(*args, **kwargs)
            except RecursionError:
                raise TooComplex(
                    "a formula here nests too deeply. Give its constants values, or shorten the "
                    "chain of definitions."
                ) from None
            except MemoryError:
                raise TooComplex(
                    "this needs more memory than there is. Use smaller sizes."
                ) from None
            finally:
                _Clock.depth = depth

    return locked


def to_relative(compute: Callable[[int], tuple[Real, Real]], prec: int, what: str) -> Real:
    """A value good to `prec` bits, from a routine whose error is absolute.

    `compute(bits)` returns (value, scale) with an error below scale / 2^bits. A value that stays
    inside its own error at three times the precision is zero, as the mean of a symmetric density.
    """
    prec = max(prec, 20)  # SymPy asks for two bits, which cannot tell zero from small
    bits = prec + 6
    for _ in range(4):
        value, scale = compute(bits)
        if not scale or not mp.isfinite(value):
            return value
        lost = mp.mag(scale) - mp.mag(value) if value else bits
        if bits - lost >= prec:
            return value
        if lost >= bits - 4 and bits > 3 * prec and mp.mag(scale) < prec:
            return mp.zero
        if not mp.isfinite(scale):
            break
        bits = prec + lost + 10 if lost < bits - 4 else 2 * bits
    raise TooComplex(f"{what} is too ill-conditioned to give the digits asked. Ask for fewer.")


def tier(bits: int) -> int:
    """The precision rounded up, so that near requests share one quadrature."""
    return 40 if bits <= 40 else max(96, -(-bits // 32) * 32)


def infinite(x: Expr) -> bool:
    """SymPy's `is_infinite` takes a millisecond on a formula, and evaluates a number."""
    return x is S.Infinity or x is S.NegativeInfinity or x is S.ComplexInfinity
