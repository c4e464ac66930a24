"""The gate that every public answer passes. One that breaks a promise is withheld."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from types import MappingProxyType
from typing import Any, NoReturn, ParamSpec, TypeVar, cast

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.ranges import Range
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import ball
from bayes_sym.numeric.guard import dependable, fit_for_subs
from bayes_sym.numeric.inexact import floated
from bayes_sym.numeric.nodes import Bound, Opaque
from bayes_sym.numeric.precision import exclusive

P = ParamSpec("P")
R = TypeVar("R")

ANY, NONNEGATIVE, PROBABILITY = Range(), Range(0), Range(0, 1)
_ROUNDING = 1e-9  # by which a figure made from floats may pass an end of its range


class _Calls:
    """How many public calls are open. It is only touched under the lock."""

    depth = 0


def _leaves(item: object) -> Iterator[Expr]:
    if isinstance(item, Mapping):
        item = list(item.values())
    if isinstance(item, list | tuple | sp.MatrixBase):
        for part in item:
            yield from _leaves(part)
    elif isinstance(item, Expr):
        yield item


def _withhold(fault: str) -> NoReturn:
    raise TooComplex(
        f"the engine does not understand this question: its answer {fault}. Give the constants and"
        " sizes values, or write the model in scalars."
    )


def is_made_up(symbol: Expr) -> bool:
    """Is it a name of the kind that the engine makes for its own use?"""
    return isinstance(symbol, sp.Dummy | Bound) or symbol.name.endswith("'")


def _check_number(number: Expr, within: Range) -> None:
    if number is sp.nan or number is sp.zoo or number.has(sp.I):
        _withhold("is no real number")
    if within is ANY or number.has(Opaque):  # an integral is evaluated only when it is wanted
        return
    value = ball(number, 10)
    if value < within.low - _ROUNDING or value > within.high + _ROUNDING:
        _withhold(f"lies outside [{within.low}, {within.high}]")


def kept(answer: R, is_stray: Callable[[Expr], bool] | None = None, within: Range = ANY) -> R:
    """The answer, if it holds no stray name, and its numbers are numbers in their range."""
    for leaf in _leaves(answer):
        if leaf.is_number:
            _check_number(leaf, within)
        elif is_stray and (strays := [s.name for s in leaf.free_symbols if is_stray(s)]):
            _withhold(f"still holds {min(strays)}")
    return answer


def _finished(answer: object) -> object:
    """With Floats for what came from floats, and safe for SymPy to evaluate and print."""
    if isinstance(answer, MappingProxyType):
        return MappingProxyType({key: _finished(value) for key, value in answer.items()})
    if type(answer) is list or type(answer) is tuple:
        return type(answer)(map(_finished, answer))
    return dependable(fit_for_subs(floated(answer)))


def public(within: Range = ANY) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Marks a call that users make. Its object may say which names are stray, by `_is_stray`.

    Only the outermost call finishes its answer, so that inner ones lose no digits.
    """

    def gated(function: Callable[P, R]) -> Callable[P, R]:
        @exclusive
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            depth = _Calls.depth
            try:
                _Calls.depth = depth + 1
                answer = function(*args, **kwargs)
            finally:
                _Calls.depth = depth
            test: Any = getattr(args[0], "_is_stray", None) if args else None

            def is_stray(symbol: Expr) -> bool:
                passed = (s.name for leaf in _leaves([args, kwargs]) for s in leaf.free_symbols)
                return bool(test(symbol)) and symbol.name not in passed

            kept(answer, test and is_stray, within)
            return answer if depth else cast(R, _finished(answer))

        return call

    return gated
