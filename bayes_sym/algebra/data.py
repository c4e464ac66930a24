"""Users' numbers and columns of data, made exact."""

import math
import numbers
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.frames import axes_of
from bayes_sym.algebra.matrices import Listed
from bayes_sym.errors import ModelError
from bayes_sym.numeric.substitution import put

EXACT_LENGTH = 10_000  # longer columns stay NumPy arrays


def _decimal(text: str) -> Expr:
    return sp.Rational(*Decimal(text).as_integer_ratio())


def _kind(value: Any) -> str:
    """NumPy's letter for the type."""
    return getattr(getattr(value, "dtype", None), "kind", "")


def label(text: str) -> Expr:
    """An accent may be typed with its letter or after it, and looks the same."""
    return Label(unicodedata.normalize("NFC", str(text)))


def plain(expr: sp.Basic) -> sp.Basic:
    """A user's SymPy expression in symbols without assumptions, and with its floats exact."""
    symbols = {
        s: sp.Symbol(s.name)
        for s in expr.free_symbols
        if type(s) is sp.Symbol and len(s.assumptions0) > 1
    }
    return put(expr, symbols | {f: exact(f, "a float") for f in expr.atoms(sp.Float)})


def exact(value: Any, name: str) -> Expr:
    """One value as a SymPy number or a label. A float is read by its shortest decimal."""
    if isinstance(value, sp.Float):
        return _decimal(repr(float(value)) if value._prec <= 53 else str(value))
    if isinstance(value, Expr) and value is not sp.nan:
        return plain(value)
    if isinstance(value, str):
        return label(value)
    if isinstance(value, bytes):
        raise ModelError(f"{name} holds bytes. Decode them to text, as with astype(str).")
    if getattr(value, "shape", None) == ():
        value = value[()]
    if isinstance(value, date | time | timedelta) or _kind(value) in ("m", "M"):
        raise ModelError(
            f"{name} is a date or a duration, which is no number until it has a unit. Convert it,"
            " as with .dt.total_seconds(), or by dividing by one day."
        )
    if isinstance(value, numbers.Integral) or _kind(value) == "b":
        return sp.Integer(int(value))
    if isinstance(value, Fraction):
        return sp.Rational(value.numerator, value.denominator)
    if isinstance(value, numbers.Real | Decimal) and value is not sp.nan and not math.isnan(value):
        return _decimal(str(value)) if math.isfinite(value) else sp.S(float(value))
    if (
        value is None
        or isinstance(value, numbers.Real | Decimal | Expr)
        or str(value) in ("<NA>", "--")
    ):
        raise ModelError(f"{name} is missing. Remove that observation or give it a value.")
    raise ModelError(
        f"{name} must be a number, a label or a list of them, not {type(value).__name__}."
    )


def not_a_number(name: str, text: str) -> ModelError:
    return ModelError(
        f'{name} must be a number, but holds the text "{text}". Convert it, as with float() or'
        " pandas.to_numeric(), and remove what is missing."
    )


def number(value: Any, name: str) -> Expr:
    """One value that is no label."""
    found = exact(value, name)
    if isinstance(found, Label):
        raise not_a_number(name, found.name)
    return found


@dataclass(frozen=True, eq=False)
class Column:
    """Data along a plate: exact items, each maybe a Column itself, or one long NumPy array."""

    name: str
    items: Any
    axes: tuple[Any, ...] = ()  # the labels that pandas gave its rows and columns

    def __len__(self) -> int:
        return len(self.items)

    @property
    def is_long(self) -> bool:
        return not isinstance(self.items, tuple)

    @property
    def shape(self) -> tuple[int, ...]:
        if self.is_long:
            return tuple(self.items.shape)
        first = self.items[0] if self.items else None
        return (len(self), *(first.shape if isinstance(first, Column) else ()))

    def __getitem__(self, k: int) -> Any:
        return read(self.items[k], f"{self.name}[{k + 1}]") if self.is_long else self.items[k]

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def array(self) -> Any:
        return self.items if self.is_long else self.floats()

    def floats(self) -> Any:
        import numpy as np

        if self.is_long:
            return np.asarray(self.items, dtype=float)
        return np.array([x.floats() if isinstance(x, Column) else float(x) for x in self.items])


def is_column(value: Any) -> bool:
    return isinstance(value, Column | sp.MatrixBase) or (
        hasattr(value, "__len__")
        and not isinstance(value, str | bytes | Mapping | set)
        and getattr(value, "shape", None) != ()
    )


def _is_even(rows: Any) -> bool:
    """NumPy takes no ragged list."""
    kinds = set(map(type, rows))
    return kinds.isdisjoint((list, tuple)) or (len(kinds) == 1 and len(set(map(len, rows))) == 1)


def read(value: Any, name: str) -> Any:
    """A user's value as an expression or a Column."""
    if isinstance(value, Column):
        return value
    if not is_column(value):
        return exact(value, name)
    if isinstance(value, sp.MatrixBase):
        value = list(value) if value.cols == 1 else value.tolist()
    axes = axes_of(value)
    if hasattr(value, "__array__") or (len(value) > EXACT_LENGTH and _is_even(value)):
        import numpy as np

        if np.ma.is_masked(value):
            value = np.ma.filled(value.astype(float), np.nan)
        array = np.asarray(value)
        if array.size > EXACT_LENGTH and array.dtype.kind in "biuf":
            return Column(name, array, axes)
        value = array if hasattr(value, "__array__") else value
    items = tuple(read(item, f"{name}[{k}]") for k, item in enumerate(value, 1))
    for k, item in enumerate(items, 1):
        if item is sp.oo or item is -sp.oo:
            raise ModelError(f"{name}[{k}] is infinite. Remove it, or observe it as censored.")
        if getattr(item, "shape", ()) != getattr(items[0], "shape", ()):
            raise ModelError(f"{name}[{k}] has a different length from {name}[1]. Make them equal.")
    return Column(name, items, axes)


def listed(value: Expr | Column) -> Expr:
    return Listed(*map(listed, value)) if isinstance(value, Column) else value
