"""Statistics of columns too long to read one by one: exact where integers serve, else in floats."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from bayes_sym.algebra.atoms import Element
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.inexact import EPSILON, Inexact
from bayes_sym.numeric.logarithms import float_function

Floats = NDArray[np.float64]

_CHUNK = 1 << 15  # rows at a time, so that the temporaries stay in the cache
_SAMPLE = 2048  # rows that show how far a formula magnifies the rounding of its data
_MOST_DECIMALS = 6  # of data that are summed as integers
_SUM_ROUNDINGS = 8  # of a pairwise sum, in units of the sum of its terms' sizes
_DATA_ROUNDINGS = 4  # between a datum's decimal and its use, the subtraction of a mean included
_SMALLEST = 1e-290  # of a sum whose terms lose nothing that matters by underflow
_KEEP_WHOLE = (sp.Add, sp.Mul, sp.Abs, sp.Max, sp.Min)


def _chunks(array: Floats) -> Iterator[Floats]:
    for start in range(0, len(array), _CHUNK):
        yield array[start : start + _CHUNK].astype(float, copy=False)


def rounding_of(array: Floats) -> float:
    """How far a datum may be from its decimal, relative to its size."""
    return max(float(np.finfo(array.dtype).epsneg), EPSILON) if array.dtype.kind == "f" else EPSILON


class LongColumn:
    def __init__(self, array: Floats) -> None:
        self.array = array

    def _whole(self, scale: int) -> int | None:
        """The largest size of the data times `scale`, if that makes whole numbers of them."""
        if self.array.dtype.kind in "biu":
            return max(-int(self.array.min()), int(self.array.max()))
        largest, kind = 0.0, self.array.dtype
        for chunk in chain(_chunks(self.array[:_SAMPLE]), _chunks(self.array)):
            largest = max(largest, float(np.abs(chunk).max()) * scale)
            # With no more digits than its type holds, a decimal is the shortest for its float.
            if not largest < 10 ** min(np.finfo(kind).precision, 15):
                return None
            if not np.array_equal((np.rint(chunk * scale) / scale).astype(kind, copy=False), chunk):
                return None
        return round(largest)

    @cached_property
    def scaling(self) -> tuple[int, int] | None:
        """The power of ten that makes the data whole, and their largest size then."""
        for decimals in range(_MOST_DECIMALS + 1):
            if (largest := self._whole(10**decimals)) is not None:
                return 10**decimals, largest
        return None

    def integers(self, rows: slice) -> NDArray[np.int64]:
        assert self.scaling
        part = self.array[rows]
        whole = part if part.dtype.kind in "biu" else np.rint(part.astype(float) * self.scaling[0])
        return np.asarray(whole, dtype=np.int64)


def _counts(expr: Expr, whole: set[Expr]) -> bool:
    """Is it a whole number by its form, as an indicator is?"""
    if isinstance(expr, sp.Piecewise):
        return all(_counts(value, whole) for value, _ in expr.args)
    if isinstance(expr, _KEEP_WHOLE):
        return all(_counts(arg, whole) for arg in expr.args)
    return bool(expr.is_Integer or expr in whole or isinstance(expr, sp.floor))


class LongRows:
    """The columns that an elementwise formula reads."""

    def __init__(self, columns: Mapping[Element, LongColumn]) -> None:
        self.columns = columns
        self.n = len(next(iter(columns.values())).array)

    def values(self, expr: Expr) -> Iterator[Floats]:
        f = float_function(expr, list(self.columns))
        for parts in zip(*(_chunks(c.array) for c in self.columns.values()), strict=True):
            with np.errstate(all="ignore"):
                yield np.broadcast_to(f(*parts), len(parts[0]))

    def _monomial(self, powers: tuple[int, ...]) -> Expr:
        used = [(c, k) for c, k in zip(self.columns.values(), powers, strict=True) if k]
        if not used:
            return sp.Integer(self.n)
        scales, sizes = zip(*(c.scaling for c, _ in used), strict=True)
        largest = math.prod(size**k for size, (_, k) in zip(sizes, used, strict=True))
        kind = np.int64 if largest * _CHUNK < 2**63 else object
        total = 0
        for start in range(0, self.n, _CHUNK):
            rows = slice(start, start + _CHUNK)
            columns = [(c.integers(rows).astype(kind, copy=False), k) for c, k in used]
            parts = [whole for whole, k in columns for _ in range(k)]
            total += int(np.sum(math.prod(parts[1:], start=parts[0])))
        return sp.Rational(total, math.prod(q**k for q, (_, k) in zip(scales, used, strict=True)))

    def exact_total(self, body: Expr) -> Expr | None:
        """The sum of a polynomial of short decimals."""
        if body.has(Inexact) or not body.is_polynomial(*self.columns):
            return None
        if not all(c.scaling and c.scaling[1] < 2**63 for c in self.columns.values()):
            return None
        terms = sp.Poly(body, *self.columns).terms()
        return sp.Add(*(coefficient * self._monomial(powers) for powers, coefficient in terms))

    def _magnified(self, body: Expr) -> float:
        """How far the sum moves if each datum moves by its rounding."""
        f, step = float_function(body, list(self.columns)), max(self.n // _SAMPLE, 1)
        sample = [c.array[::step].astype(float) for c in self.columns.values()]
        moved = 0.0
        with np.errstate(all="ignore"):
            for k, column in enumerate(self.columns.values()):
                nudge = 1 - _DATA_ROUNDINGS * rounding_of(column.array)
                nudged = [*sample[:k], sample[k] * nudge, *sample[k + 1 :]]
                moved += np.nansum(np.abs(f(*nudged) - f(*sample)))
        return moved * step

    def _check_scale(self, is_beyond_floats: bool) -> None:
        if is_beyond_floats and all(np.isfinite(c.array).all() for c in self.columns.values()):
            names = ", ".join(element.name for element in self.columns)
            raise TooComplex(
                f"a sum over so many values of {names} is too large or small for float64. Rescale"
                " them."
            )

    def total(self, body: Expr) -> Expr | None:
        """None if a term is missing or infinite."""
        if (exact := self.exact_total(body)) is not None:
            return exact
        sums, size = [], 0.0
        is_square = body.is_Pow and body.exp == 2
        for chunk in self.values(body):
            with np.errstate(over="ignore", invalid="ignore"):
                sums.append(float(chunk.sum()))
                size += sums[-1] if is_square else float(np.abs(chunk).sum())
        is_zero = is_square and not size and not any(c.any() for c in self.values(body.base))
        if body.is_polynomial(*self.columns) and not _SMALLEST < size < math.inf:
            self._check_scale(size > 0 or (is_square and not is_zero))
        if not math.isfinite(size):
            return None
        whole = {e for e, c in self.columns.items() if c.scaling and c.scaling[0] == 1}
        # Where every term is 0, as about the mean of equal data, nothing was rounded.
        if is_zero or (size < 2**53 and _counts(body, whole)):
            return sp.Integer(int(math.fsum(sums)))
        return Inexact.of(math.fsum(sums), _SUM_ROUNDINGS * EPSILON * size + self._magnified(body))

    def place_of_extreme(self, body: Expr, largest: bool) -> int | None:
        """None if a value is missing or infinite."""
        sign, ends = 1 if largest else -1, []
        for k, chunk in enumerate(self.values(body)):
            place = int(chunk.argmax() if largest else chunk.argmin())
            if not math.isfinite(chunk[place]):
                return None
            ends.append((sign * chunk[place], k * _CHUNK + place))
        return max(ends)[1]
