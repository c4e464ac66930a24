"""Named arrays broadcast into rows, and work on those rows in chunks that stay in cache."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
from sympy import Expr

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.data import exact
from bayes_sym.arrays import threads
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.writer import label_code
from bayes_sym.errors import ModelError
from bayes_sym.numeric.evaluate import evaluate

Values: TypeAlias = dict[str, Array]
_MARKS = "@'"  # what our own names for arguments add to the user's
Index: TypeAlias = Any  # a slice, or an array of row numbers

_PLAIN = (float, int, np.float64)

# glibc gives freed memory back to the system unless it has seen a larger block freed. Without this
# one, each temporary of a chunk is paged in afresh, which takes longer than the arithmetic on it.
np.empty(2**21)


def as_numbers(value: Any, name: str, labels: dict[float, str]) -> Array:
    """A user's value as an array of real numbers. Labels become their codes."""
    if np.ma.isMaskedArray(value):
        value = np.ma.filled(value.astype(float), np.nan)
    elif isinstance(value, list | tuple) and value and isinstance(value[0], np.ndarray | list):
        value = [as_numbers(row, name, labels) if np.ma.is_masked(row) else row for row in value]
    try:
        array = np.asarray(value)
    except ValueError:
        raise ModelError(f"the rows of {name} differ in length. Make them equal.") from None
    if array.dtype.kind in "biu" or array.dtype == np.float64:
        return array
    if array.dtype.kind == "f":  # the shortest decimal of a float32 is not its float64 value
        return array.astype(str).astype(float)

    def number(item: Any) -> float:
        if item is None or (isinstance(item, float) and math.isnan(item)):
            return math.nan  # the check of the conditions then names the row
        read = exact(item, name)
        if isinstance(read, Label):
            labels[label_code(read.name)] = read.name
            return label_code(read.name)
        if not read.is_number:
            raise ModelError(f"{name} must be a number here, not {item}. Use subs() for symbols.")
        return float(read)

    if array.dtype.kind != "U":
        return np.reshape([number(item) for item in array.flat], array.shape)
    texts, places = np.unique(array, return_inverse=True)
    return np.array([number(str(text)) for text in texts])[places].reshape(array.shape)


class Rows:
    """Arrays that broadcast to `shape`. The data of `plates` have one more axis, the last."""

    def __init__(self, values: Mapping[str, Any], plates: Collection[str] = ()) -> None:
        self.labels: dict[float, str] = {}
        self.plates = plates
        self.shared: Values = {}  # the same in every row
        self.varying: Values = {}
        self.shape: tuple[int, ...] = ()
        self.size = self.width = 1  # width is the longest plate
        self._add(values)

    def _add(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if type(value) in _PLAIN and name not in self.plates:
                self.shared[name] = np.float64(value)
                continue
            array, depth = as_numbers(value, name, self.labels), int(name in self.plates)
            if array.ndim < depth:
                raise ModelError(f"{name} is a plate, so it needs a list: write {name}=[{value}].")
            self.width = max(self.width, *array.shape[array.ndim - depth :], 1)
            if array.ndim == depth:
                self.shared[name] = array.astype(float, copy=False)[()]
                continue
            own = array.shape[: array.ndim - depth]
            try:
                self.shape = np.broadcast_shapes(self.shape, own)
            except ValueError:
                raise ModelError(
                    f"{name.strip(_MARKS)} has rows of shape {own}, which do not broadcast with "
                    f"the shape {self.shape} of the other values. Make them agree."
                ) from None
            self.varying[name] = array
        self.size = math.prod(self.shape)
        for name, array in self.varying.items():
            if name in self.plates and array.shape[:-1] != self.shape:
                self.varying[name] = np.broadcast_to(array, (*self.shape, array.shape[-1]))
            elif name not in self.plates and array.shape != self.shape:
                self.varying[name] = np.broadcast_to(array, self.shape)

    def plus(self, values: Mapping[str, Any]) -> "Rows":
        """These rows, broadcast with more values."""
        more = Rows.__new__(Rows)
        more.__dict__.update(self.__dict__, shared={**self.shared}, varying={**self.varying})
        more._add(values)
        return more

    def take(self, index: Index, keep: type | None = None) -> Values:
        """Some rows of each array, as floats unless they have the type `keep`."""
        found, depth = dict(self.shared), len(self.shape)
        for name, array in self.varying.items():
            if depth == 1 or array.flags.c_contiguous:
                part = array.reshape(self.size, *array.shape[depth:])[index]
            else:  # flattening would copy all of it
                part = array[np.unravel_index(self.numbered(index), self.shape)]
            found[name] = part if part.dtype.type is keep else part.astype(float, copy=False)
        return found

    def subset(self, index: Index) -> "Rows":
        """Some of the rows, in one line."""
        found = Rows(self.take(index), self.plates)
        found.labels = self.labels
        return found

    def numbered(self, index: Index) -> Array:
        return np.arange(*index.indices(self.size)) if isinstance(index, slice) else index

    def exactly(self, row: int) -> dict[str, Any]:
        """One row as `subs` takes it."""
        found = {}
        for name, array in self.take(np.array([row])).items():
            value = array[0] if name in self.varying else array
            if self.labels:
                items = [self.labels.get(item, item) for item in np.ravel(value)]
                value = items if name in self.plates else items[0]
            found[name] = value
        return found

    def distinct(self, index: Array) -> Iterator[Array]:
        """The rows of `index` in groups that are equal, in order of first appearance."""
        groups: dict[bytes, list[int]] = {}
        values = self.take(index)
        for k, row in enumerate(index):
            key = b"".join(values[name][k].tobytes() for name in self.varying)
            groups.setdefault(key, []).append(row)
        return map(np.array, groups.values())

    def where(self, row: int) -> str:
        """The start of a message about one row."""
        place = tuple(map(int, np.unravel_index(row, self.shape)))
        return f"row {place[0] if len(place) == 1 else place}: " if place else ""

    def chunks(self, length: int, index: Array | None = None) -> list[Index]:
        step = max(1, length // self.width)
        if index is None:
            return [slice(start, start + step) for start in range(0, self.size, step)]
        return [index[start : start + step] for start in range(0, len(index), step)]


def each(work: Callable[[Index], Any], chunks: list[Index], threaded: bool = False) -> list[Any]:
    """`work` on every chunk. In threads it must not call SymPy: the caller may hold the lock."""

    def quietly(index: Index) -> Any:
        with np.errstate(all="ignore"):
            return work(index)

    count = min(threads.limit or os.cpu_count() or 1, len(chunks) // 2) if threaded else 1
    if count < 2:
        return [quietly(index) for index in chunks]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(quietly, chunks))


def as_float(value: Expr) -> float:
    """An exact result as it is held in an array."""
    return label_code(value.name) if isinstance(value, Label) else float(evaluate(value, 56))
