"""Values that do not fit the model, and would otherwise be dropped or paired wrongly."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Label, Pick, Reading
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.frames import check_ascending, check_pairing
from bayes_sym.algebra.matrices import Dot, Transposed
from bayes_sym.errors import ModelError, UnusedDataWarning
from bayes_sym.families.compound import Categorical, Derived, VectorLaw, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference.shapes import Shape, shape_of, shapes_of
from bayes_sym.notation.expressions import is_missing_mark
from bayes_sym.notation.given import Given
from bayes_sym.notation.labels import Labels
from bayes_sym.notation.names import place_of, stem
from bayes_sym.notation.program import Declaration, Program
from bayes_sym.numeric.precision import infinite


def _unusual(value: Expr | Column) -> Iterator[Expr]:
    """The items that are no plain numbers."""
    if not isinstance(value, Column):
        yield from () if value.is_Rational else [value]
    elif not value.is_long:
        for item in value.items:
            if not getattr(item, "is_Rational", False):
                yield from _unusual(item)


def _check_kinds(program: Program, given: Given, asked: list[sp.Basic]) -> None:
    values = {**{sp.Symbol(n): v for n, v in given.values.items()}, **given.observed}
    items = {item for value in values.values() if value is not None for item in _unusual(value)}
    for item in items:
        if is_missing_mark(item) and not {s.name for s in item.free_symbols} <= program.names:
            name = next(n for n, v in values.items() if v is not None and item in _unusual(v))
            raise ModelError(f"{name} holds {item}, which marks a missing value. Remove it.")
    for name, value in given.values.items():
        if isinstance(value, Expr) and infinite(value) and stem(name) in program.scope.declared:
            raise ModelError(f"{name} is infinite. Remove it, or observe it as censored.")
    if not (program.has_labels or any(e.has(Label) for e in (*asked, *items))):
        return
    labels = Labels({name: d.rule for name, d in program.declarations.items()}, given.values)
    for d in program.declarations.values():
        labels.check_rule(d.rule)
        for size in d.plate[1:] if d.plate else ():
            labels.check(2 * size)
    for expr in (*asked, *program.assumptions):
        labels.check(expr)
    for side, value in values.items():
        if value is not None and (not side.is_Symbol or stem(side.name) in program.scope.declared):
            labels.check_value(side, value)


def _is_vector(program: Program, name: str) -> bool:
    d = program.declarations.get(name)
    return name in program.lengths or bool(d and isinstance(d.rule, VectorLaw))


def _check_columns(program: Program, given: Given) -> None:
    """A frame's other columns are left unread, unless one was surely meant for the model."""
    seen = {stem(name) for name in (*given.values, *given.symbolic)}
    for column in given.unread:
        for name in sorted(program.names - seen):
            if _loose(name) == _loose(column) and _is_vector(program, name):
                raise ModelError(
                    f"the model has {name}, but the column is called {column!r}. Rename it, or drop"
                    " it if it is something else."
                )
    if seen.isdisjoint(program.scope.declared) and not (given.observed or given.events):
        warnings.warn(
            f"no column is named after a random variable, so nothing is observed. The columns"
            f" {', '.join(given.unread)} are not read.",
            UnusedDataWarning,
            stacklevel=2,
        )


def _loose(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _check_order(program: Program, given: Given) -> None:
    """Axes that may be paired, since the model does not give them different sizes."""
    axes = []
    for name, value in given.values.items():
        if isinstance(value, Column):
            sizes = program.shapes.get(name) or (program.lengths.get(name),)
            axes += [(name, k, own, (*sizes, None)[k]) for k, own in enumerate(value.axes)]
    for (a, i, first, m), (b, j, second, n) in combinations(axes, 2):
        if a != b and (m == n is not None or (None in (m, n) and (i == j or len(first) > 1))):
            check_pairing(a, first, b, second)


def _check_components(program: Program, given: Given) -> None:
    """value_counts() lists the categories by frequency, but a vector's entries go by position."""
    for name, value in given.values.items():
        d = program.declarations.get(name)
        if d and isinstance(d.rule, VectorLaw) and isinstance(value, Column) and value.axes:
            check_ascending(name, value.axes[-1])


def _loose_rows(expr: sp.Basic, shapes: Mapping[str, Shape]) -> Iterator[Expr]:
    """The rows X[i] of a matrix that are neither multiplied with @ nor indexed again."""
    if isinstance(expr, Element) and len(shapes.get(expr.name, ())) > 1:
        yield expr
    for arg in expr.args:
        if not (isinstance(expr, Dot | Transposed | Pick) and isinstance(arg, Element)):
            yield from _loose_rows(arg, shapes)


def _check_lists(program: Program, given: Given) -> None:
    """A family of single numbers takes no whole column, and no row."""
    shapes = {n: tuple(map(S, v.shape)) for n, v in given.values.items() if isinstance(v, Column)}
    for d in program.declarations.values():
        if not isinstance(d.rule, Law) or d.uses.isdisjoint(shapes):
            continue
        for expr in expressions(d.rule):
            for row in _loose_rows(expr, shapes):
                raise d.error(
                    f"{row.name} has the shape {shapes[row.name]}, so {row.name}[i] is a row. Give"
                    f" a flat list, or write {row.name}[i] @ ... or {row.name}[i, 1]."
                )
            if not expr.has(Dot) and set(shape_of(expr, shapes)) - {1}:
                name = min(s.name for s in expr.free_symbols if s.name in shapes)
                raise d.error(
                    f"{d.rule.family.name} takes numbers, but {name} is a list. Give one value,"
                    f" or write {name}[i] inside a plate."
                )


def _check_wholes(program: Program, given: Given) -> None:
    """One number may serve for every x[i], but is no vector for @."""
    for name in program.shapes.keys() & given.values.keys():
        rules = (e for d in program.declarations.values() for e in expressions(d.rule))
        is_whole = any(sp.Symbol(name) in e.free_symbols for e in rules)
        if is_whole and not isinstance(given.values[name], Column):
            raise ModelError(f"{name} is declared with a shape, so it needs a list.")


def check_given(program: Program, given: Given, wanted: Iterable[sp.Basic]) -> None:
    """Before any value is put in."""
    _check_kinds(program, given, [*wanted, *given.observed, *given.events])
    if given.unread:
        _check_columns(program, given)
    _check_order(program, given)
    _check_components(program, given)
    _check_lists(program, given)
    _check_wholes(program, given)


def _is_reached_by_offset(program: Program, name: str) -> bool:
    """Does a plate reach outside this name's range, as x[i - 1] does?"""
    return any(
        pick.args[0] == sp.Symbol(name) and pick.args[1].has(Index) and not pick.args[1].is_Symbol
        for d in program.declarations.values()
        for e in expressions(d.rule)
        for pick in e.atoms(Pick)
    )


def _check_place(name: str, program: Program, shapes: Mapping[str, Shape]) -> None:
    whole, place = stem(name), place_of(name)
    d: Declaration | None = program.declarations.get(whole)
    shape = shapes.get(whole, ())
    is_number = d and d.is_random and not isinstance(d.rule, VectorLaw | Categorical | Derived)
    if is_number and d and len(place) > bool(d.plate) and not _is_flat(d):
        raise ModelError(f"{name} has more indices than {whole}. Remove one.")
    if d is None and whole in program.scope.declared:
        raise ModelError(f"{name} is not declared, though other elements of {whole} are.")
    first = d.plate.first if d and d.plate else 1
    if d and d.plate:
        shape = (d.plate.length, *shape[1:])
    if (d is None or place[0] < first) and _is_reached_by_offset(program, whole):
        return
    for k, low, high in zip(place, (first, 1), shape, strict=False):
        if k < low or (high.is_Integer and k > high):
            raise ModelError(f"{name} is outside {whole}, whose indices run from {low} to {high}.")


def _is_flat(d: Declaration) -> bool:
    """It may be a vector whose length the model implies."""
    return getattr(d.rule, "name", "") == "Flat" and not d.plate


def _entry(given: Given, name: str) -> Expr | None:
    """An element's value in the data of its whole plate."""
    found = given.values.get(stem(name))
    for k in place_of(name):
        found = found[k - 1] if isinstance(found, Column) and 1 <= k <= len(found) else None
    return found if isinstance(found, Expr) and found.is_number else None


def check_places(program: Program, given: Given, asked: Iterable[sp.Basic]) -> None:
    """Once the sizes are known: each element that is named lies in its plate, and has one value."""
    symbols = {s for e in asked for s in e.free_symbols if not isinstance(s, Reading)}
    names = {*given.values, *given.symbolic, *(s.name for s in symbols)}
    elements = sorted(n for n in names if n != stem(n) and n not in program.declarations)
    shapes = shapes_of(program, given) if elements else {}
    for name in elements:
        _check_place(name, program, shapes)
    for name in given.values:
        if name != stem(name) and (entry := _entry(given, name)) not in (None, given.values[name]):
            raise ModelError(f"{name} is given two different values, one being {entry}. Keep one.")
