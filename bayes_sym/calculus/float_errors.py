"""A Gaussian block in float64 that knows its errors, from trials on slightly shaken data."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from bayes_sym.algebra.long_columns import rounding_of
from bayes_sym.calculus.float_matrices import Floats
from bayes_sym.errors import ModelError
from bayes_sym.numeric.inexact import EPSILON, Inexact

_SHAKEN = 2  # trials beside the true one; that both happen to agree with it is most unlikely
_SHAKE = 8  # roundings; one lies between a float and its decimal
_SAFETY = 8  # the error, in units of the largest change that a trial shows


def _trial(item: Any, k: int) -> Any:
    if isinstance(item, list):
        return [_trial(part, k) for part in item]
    return item.arrays[k] if isinstance(item, Trials) else item


def _in_each(function: Callable[..., Any]) -> Callable[..., "Trials"]:
    def method(*args: Any) -> "Trials":
        return Trials([function(*(_trial(a, k) for a in args)) for k in range(_SHAKEN + 1)])

    return method


@dataclass(frozen=True, eq=False)
class Trials:
    """One matrix as each trial found it. The first is from the true data."""

    arrays: Sequence[Any]

    __add__, __sub__, __mul__ = map(_in_each, (operator.add, operator.sub, operator.mul))
    __getitem__, T = _in_each(operator.getitem), property(_in_each(np.transpose))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.arrays[0]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.arrays[0], dtype=dtype)

    def numbers(self) -> list[Expr]:
        true, *shaken = map(np.ravel, self.arrays)
        if not np.isfinite(self.arrays).all():
            raise ModelError("the data hold a missing or infinite value. Remove that row.")
        changes = np.max([np.abs(other - true) for other in shaken], axis=0)
        errors = _SAFETY * (changes + EPSILON * np.abs(true))
        return list(map(Inexact.of, true.tolist(), errors.tolist()))


def _lifted(name: str) -> Callable[..., Any]:
    def method(self: "CheckedFloats", *args: Any) -> Trials | None:
        found = [
            getattr(algebra, name)(*(_trial(arg, k) for arg in args))
            for k, algebra in enumerate(self.trials)
        ]
        return None if any(array is None for array in found) else Trials(found)

    return method


class CheckedFloats(Floats):
    """`Floats`, whose numbers come out as Inexact."""

    def __init__(self, wholes: Mapping[Expr, Any]) -> None:
        rng = np.random.default_rng(0)

        def shaken(array: Any) -> Any:
            signs = 2 * rng.integers(2, size=array.shape, dtype=np.int8) - 1
            is_square = array.ndim == 2 and len(array) == array.shape[1]
            signs = np.triu(signs) + np.triu(signs, 1).T if is_square else signs  # keep symmetry
            return array * (1 + signs * _SHAKE * rounding_of(array))

        names = sorted(wholes, key=str)
        others = [Floats({x: shaken(wholes[x]) for x in names}) for _ in range(_SHAKEN)]
        self.trials = [Floats(wholes), *others]

    value, number, filled, identity = map(_lifted, ("value", "number", "filled", "identity"))
    beside, times, over_rows, solve = map(_lifted, ("beside", "times", "over_rows", "solve"))

    def each(self, function: Callable[..., Any], *args: Any) -> Any:
        return _in_each(function)(*args)

    def loses_digits(self, precision: Trials) -> bool:
        return self.trials[0].loses_digits(precision.arrays[0])

    def is_definite(self, matrix: Trials) -> bool:
        return self.trials[0].is_definite(matrix.arrays[0])

    def scalar(self, matrix: Trials, sign: str = "") -> Expr:
        (number,) = matrix.numbers()
        return number

    def exact(self, matrix: Trials) -> Any:
        return sp.ImmutableMatrix(*matrix.shape, matrix.numbers())
