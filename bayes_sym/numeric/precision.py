"""The private mpmath context, the lock and the clock of a call, and retrying with more bits."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from math import inf, log10
from time import monotonic, sleep
from typing import Any, ParamSpec, TypeAlias, TypeVar

import mpmath
from flint import ctx
from sympy import Expr, S

from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.numeric.interrupts import AGAIN, interrupt, withdraw

Real: TypeAlias = Any  # an mpf of the context below
P = ParamSpec("P")
R = TypeVar("R")

mp = mpmath.mp.clone()
_MAX_SEARCH_BITS = 2**18
_UNDECIDED = "cannot determine truth value of Relational"  # SymPy has no class for this error
_GRACE = 0.1  # seconds past the limit in which a call may still stop by itself


class Indistinct(TooComplex):
    """A number that no precision tried could tell from zero. Its size is at most `bound`.

    A search that raises this of its own result names no `number`.
    """

    def __init__(self, bound: Real, number: Expr | None = None) -> None:
        super().__init__(bound, number)
        self.bound, self.number = bound, number

    def __str__(self) -> str:
        size = "" if mp.mag(self.bound) < -(2**60) else f" (within {mp.nstr(self.bound, 2)})"
        return (
            f"a number here is too near 0{size} to have a known sign or digit, and algebra does not"
            " show that it is 0. Move a value off the tie, or ask for the parts separately."
        )


class _Expired(BaseException):
    """Not an Exception, so that no library's catch-all handler swallows it."""


class _Call:
    """The outermost call, which holds the lock. Only its watcher reads this from outside."""

    lock = threading.RLock()
    limit = 60.0
    deadline = inf
    thread: int | None = None
    precisions = (mp.prec, ctx.prec, mpmath.mp.prec)  # as the call found them
    signal = threading.Lock()  # held to interrupt a call, and to start or end the watcher
    is_watched = False


def set_time_limit(seconds: float | None) -> None:
    """How long one call may work before it raises TooComplex: 60 at first, and None for ever."""
    if seconds is not None and not seconds > 0:
        raise ModelError(f"the time limit must be a positive number of seconds, not {seconds}.")
    _Call.limit = seconds or inf


def _late() -> TooComplex:
    return TooComplex(
        f"no answer within the limit of {_Call.limit:g} seconds. Simplify the model, ask for "
        "fewer digits, use model.sample(), or allow more with bs.set_time_limit()."
    )


def time_left() -> float:
    """The seconds that this thread's call may still take."""
    return _Call.deadline - monotonic() if _Call.thread == threading.get_ident() else inf


def check_time(needed: float = 0) -> None:
    """Stop at a clean place if the time is up, or would be after `needed` more seconds."""
    if monotonic() + needed > _Call.deadline and _Call.thread == threading.get_ident():
        raise _late()


def _watch() -> None:
    """Stops a call that is late and does not look at the clock, as inside SymPy."""
    while True:
        sleep(AGAIN)
        with _Call.signal:
            if (thread := _Call.thread) is None:
                _Call.is_watched = False
                return
            if monotonic() > _Call.deadline + _GRACE:
                interrupt(thread, _Expired, _outermost.__code__)


def _end() -> None:
    _Call.thread = None
    if (mp.prec, ctx.prec, mpmath.mp.prec) != _Call.precisions:
        mp.prec, ctx.prec, mpmath.mp.prec = _Call.precisions


def _outermost(work: Callable[[], R], start: float) -> R:
    thread = threading.get_ident()
    _Call.deadline, _Call.precisions = start + _Call.limit, (mp.prec, ctx.prec, mpmath.mp.prec)
    try:
        try:
            with _Call.signal:
                _Call.thread = thread
                if not _Call.is_watched:
                    threading.Thread(target=_watch, daemon=True).start()
                    _Call.is_watched = True
            return work()
        finally:
            with _Call.signal:
                _Call.thread = None
                if monotonic() > _Call.deadline:
                    withdraw(thread)
    except _Expired:
        raise _late() from None
    finally:
        _end()


def as_one_call(work: Callable[[], R], spent: float = 0) -> R:
    """`work()` under the lock and the time limit, of which `spent` seconds have gone already."""
    with _Call.lock:
        try:
            return work() if _Call.thread is not None else _outermost(work, monotonic() - spent)
        except RecursionError:
            raise TooComplex(
                "a formula here nests too deeply. Give its constants values, or shorten the "
                "chain of definitions."
            ) from None
        except ValueError as error:
            if "set_int_max_str_digits" not in str(error):
                raise
            raise TooComplex(
                f"an exact number here has more than {sys.get_int_max_str_digits():,} digits. "
                "Round or rescale the values, or use less data."
            ) from None
        except TypeError as error:
            if not str(error).startswith(_UNDECIDED):
                raise
            relation = str(error).removeprefix(_UNDECIDED).lstrip(": ")
            raise TooComplex(
                f"whether {relation} holds cannot be decided. Give its names values, or write the "
                "numbers in a simpler form."
            ) from None
        except MemoryError:
            raise TooComplex("this needs more memory than there is. Use smaller sizes.") from None


def exclusive(function: Callable[P, R]) -> Callable[P, R]:
    """Run under the one lock: SymPy, mpmath and Arb keep their precision in shared state."""

    @wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> R:
        return as_one_call(partial(function, *args, **kwargs))

    return locked


def _after_fork() -> None:
    """A child has only the thread that forked, so no other will end its call or free a lock."""
    _Call.signal, _Call.is_watched = threading.Lock(), False
    if _Call.thread != threading.get_ident():
        _Call.lock = threading.RLock()
        if _Call.thread is not None:
            _end()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_after_fork)


def to_relative(
    compute: Callable[[int], tuple[Real, Real]],
    prec: int,
    what: str,
    spare: int = 0,
    is_zero: Callable[[], bool] = lambda: False,
) -> Real:
    """A value good to `prec` bits, from a routine whose error is absolute.

    `compute(bits)` returns (value, scale) with an error below scale / 2^bits. A value that stays
    inside its own error at three times the precision, and `spare` bits more, is Indistinct,
    unless `is_zero()` shows it to be zero.
    """
    prec = max(prec, 20)  # SymPy asks for two bits, which cannot tell zero from small
    bits, most = prec + 6, 3 * prec + spare
    for _ in range(4 + spare.bit_length()):
        value, scale = compute(bits)
        if not scale or not mp.isfinite(value):
            return value
        if not mp.isfinite(scale):
            break
        lost = mp.mag(scale) - mp.mag(value) if value else bits
        if bits - lost >= prec:
            return value
        if lost >= bits - 4 and bits == prec + 6 and is_zero():
            return mp.zero
        if lost >= bits - 4 and bits > most:
            raise Indistinct(mp.ldexp(scale, 6 - bits))
        bits = prec + lost + 10 if lost < bits - 4 else 2 * bits
    raise TooComplex(f"{what} is too ill-conditioned to give the digits asked. Ask for fewer.")


def check_bits(bits: int) -> None:
    """With much longer numbers one step of Python's arithmetic would outlast any time limit."""
    if bits > _MAX_SEARCH_BITS:
        raise TooComplex(
            "an integral, a root or an incomplete beta or gamma function cannot be had to more than"
            f" {int(_MAX_SEARCH_BITS * log10(2)):,} digits. Ask for fewer."
        )


def tier(bits: int) -> int:
    """The precision rounded up, so that near requests share one quadrature."""
    return 40 if bits <= 40 else max(96, -(-bits // 32) * 32)


def infinite(x: Expr) -> bool:
    """SymPy's `is_infinite` takes a millisecond on a formula, and evaluates a number."""
    return x is S.Infinity or x is S.NegativeInfinity or x is S.ComplexInfinity
