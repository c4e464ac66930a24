"""Any exact expression as a function of arrays, and the reading of its arguments."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, Label, Statistic
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import coefficients
from bayes_sym.arrays.formula import LOOSE, Conditions, Formula, names_of
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.rows import Rows
from bayes_sym.arrays.writer import label_code
from bayes_sym.errors import ModelError, near_match
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.substitution import put


class Arguments:
    """How values with these keys become rows, for expressions in the symbols `names`.

    A plate's length is read from its data, and y[1], y[2], ... from the last axes of y.
    """

    def __init__(
        self, keys: Iterable[str], names: Collection[str], plates: Mapping[str, Expr]
    ) -> None:
        keys = list(keys)
        self.components = {
            name: (stem, tuple(int(k) - 1 for k in rest[:-1].split(",")))
            for name in names
            for stem, _, rest in [name.partition("[")]
            if stem in keys and name not in keys and rest[:1].isdigit()
        }
        self.lengths = {key: plates[key] for key in keys if key in plates}
        self.lengths |= {
            stem: None for stem, _ in self.components.values() if stem not in self.lengths
        }
        self.implied = names_of(filter(None, self.lengths.values())) - set(keys)
        self.names = [*keys, *self.components, *sorted(self.implied)]

    def rows(self, values: Mapping[str, Any]) -> Rows:
        if not self.lengths:
            return Rows(values)
        rows = Rows(values, self.lengths)
        arrays, more = rows.shared | rows.varying, dict[str, Any]()
        for key, length in self.lengths.items():
            if length is not None:
                self._fit(key, length, arrays[key].shape[-1], arrays, more)
        for stem in {stem for stem, _ in self.components.values()}:
            own = {name: place for name, (s, place) in self.components.items() if s == stem}
            if any(len(place) > 1 for place in own.values()):
                raise ModelError(f"{stem} is a matrix. Put it in with subs() before compile().")
            size, wanted = arrays[stem].shape[-1], max(own.values())[0] + 1
            if size < wanted or (size > wanted == len(own) > 1 and self.lengths[stem] is None):
                raise ModelError(f"{stem} has {size} values, but needs {wanted}. Make them agree.")
            more |= {name: arrays[stem][..., place[0]] for name, place in own.items()}
        return rows.plus(more)

    @exclusive
    def _fit(
        self, key: str, length: Expr, size: int, given: Mapping[str, Any], more: dict[str, Any]
    ) -> None:
        """Read a length off the data, or check it against them."""
        known = {s: np.unique({**given, **more}.get(s.name, ())) for s in length.free_symbols}
        left = put(length, {s: sp.Rational(float(v[0])) for s, v in known.items() if len(v) == 1})
        free = [s for s, v in known.items() if not len(v)]
        line = coefficients(left, free[0]) if len(free) == len(left.free_symbols) == 1 else None
        if line:
            more[free[0].name] = float((size - line[0]) / line[1])
        elif left != size:
            said = f"{length} is {left}" if length != left else f"the model says {left}"
            raise ModelError(
                f"{key} has {size} values along its last axis, but {said}. Make them agree."
            )


def foreign_labels(rows: Rows, labels: Collection[str]) -> Array:
    """The rows that hold a label other than these, which only the exact route can judge."""
    codes = [code for code, text in rows.labels.items() if text not in labels]
    found = np.zeros(rows.size, bool)
    for name, array in rows.take(slice(None)).items() if codes else ():
        found |= np.isin(array, codes).any(-1) if name in rows.plates else np.isin(array, codes)
    return np.flatnonzero(found)


def decoded(codes: Array, labels: Iterable[str]) -> Array:
    """Results in which the codes of labels are their text again."""
    known = sorted((label_code(text), text) for text in labels)
    keys, texts = (np.array(column) for column in zip(*known, strict=True))
    places = np.zeros(np.shape(codes), np.intp)
    for key in keys[1:]:  # for a few labels this is quicker than a search
        places += codes >= key
    found, is_label = texts.take(places), keys.take(places) == codes
    if np.all(is_label):
        return found
    return np.where(is_label, np.asarray(found, object), np.asarray(codes, object))[()]


def _outcomes(expr: Expr) -> set[str]:
    if isinstance(expr, sp.Piecewise):
        return {text for value, _ in expr.args for text in _outcomes(value)}
    return {expr.name} if isinstance(expr, Label) else set()


class ArrayFunction:
    """An exact expression as a function of named arrays, which broadcast.

    A row that breaks `facts` raises and is named. Labels go in and come out as text, and a
    plate's data run along the last axis. `accepted` are further names that may be given.

    >>> from bayes_sym.algebra.constraints import above
    >>> a, k = sp.symbols("a k")
    >>> share = ArrayFunction(k / (a + k), Facts([above(a), above(k)]))
    >>> share(a=1, k=[1, 3])
    array([0.5 , 0.75])
    >>> share(a=1, k=[1, -3])
    Traceback (most recent call last):
    bayes_sym.errors.ModelError: row 1: k > 0 must hold. Correct that row or leave it out.
    """

    @exclusive
    def __init__(
        self,
        expr: Expr,
        facts: Facts | None = None,
        plates: Mapping[str, Expr] | None = None,
        accepted: Iterable[str] = (),
    ) -> None:
        self.facts = facts or Facts()
        self.formula = Formula([expr], self.facts)
        everything = [expr, *(c.gap for c in self.facts.constraints)]
        statistics = [s for e in everything for s in e.atoms(Statistic)]
        self.plates = {e.name: s.length for s in statistics for e in s.atoms(Element)}
        self.plates |= plates or {}
        self.names = names_of(everything) | {*accepted, *self.plates}
        self.labels, self.outcomes = {label.name for label in expr.atoms(Label)}, _outcomes(expr)
        self._readers: dict[tuple[str, ...], tuple[Arguments, Conditions]] = {}

    @property
    def source(self) -> str:
        """The generated Python."""
        return self.formula.program.source

    def _reader(self, keys: tuple[str, ...]) -> tuple[Arguments, Conditions]:
        if keys not in self._readers:
            known = self.names | {name.partition("[")[0] for name in self.names}
            for key in set(keys) - known:
                raise ModelError(f"{key} is not a name in this formula.{near_match(key, known)}")
            arguments = Arguments(keys, self.names, self.plates)
            self._readers[keys] = (
                arguments,
                Conditions(self.facts, arguments.names, arguments.lengths),
            )
        return self._readers[keys]

    def __call__(self, mapping: Mapping[str, Any] | None = None, /, **values: Any) -> Any:
        values = {**(mapping or {}), **values}
        arguments, conditions = self._reader(tuple(values))
        rows = arguments.rows(values)
        doubtful = conditions.doubtful(rows)
        for group in rows.distinct(doubtful) if len(doubtful) else ():
            if words := conditions.broken(rows.exactly(group[0])):
                raise ModelError(
                    f"{rows.where(group[0])}{words}. Correct that row or leave it out."
                )
        (found,) = self.formula.over(rows, LOOSE)
        for group in rows.distinct(foreign_labels(rows, self.labels)) if rows.labels else ():
            found[group] = self.formula.exactly(0, rows.exactly(group[0]))
        found = found.reshape(rows.shape)[()]
        return decoded(found, self.outcomes) if self.outcomes else found
