"""A block of normal vectors, eliminated at once.

What remains is a small scalar model for the ordinary engine: a factor in the noise, and a normal
variable for each number that the question reads off a vector.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Pick, Reading, component
from bayes_sym.algebra.data import listed
from bayes_sym.algebra.matrices import Dot, Listed, is_matrix, shaped
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.gaussian import Block, Exact
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import VectorLaw, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference.binding import Instance
from bayes_sym.inference.forms import NotLinear, Penalty, as_columns
from bayes_sym.notation.names import place_of
from bayes_sym.notation.program import Declaration, assembled, stem
from bayes_sym.numeric.substitution import put

MAX_EXACT_COLUMNS = 25  # with more, exact elimination runs to thousands of digits
STANDARD = sp.Symbol("z (standardised)")
_READING = "reading (standardised)"  # no name of the user's


class Gaussian(NamedTuple):
    """Given the scale, a vector is normal with this mean and the covariance scale * shape()."""

    mean: Any
    shape: Callable[[], Any]


@dataclass(frozen=True, eq=False)
class Reduction:
    """A model with its block eliminated.

    `term` is what the block leaves. If the target is a whole `vector`, `instance` asks instead for
    a normal variable of variance `scale`, whose family is then the vector's.
    """

    instance: Instance
    term: Term
    algebra: Any
    improper: tuple[str, ...] = ()
    block: Block | None = None
    vector: Gaussian | None = None
    stated: tuple[str, tuple[Any, ...]] | None = None
    mode: Callable[[], Any] | None = None
    penalties: tuple[Penalty, ...] = ()
    readings: Mapping[Expr, Expr] = field(default_factory=dict)  # the mean of each
    lines: tuple[Any, ...] = ()  # the row that gives each reading from the whole vector
    # The matrix's name, whether it is a covariance, the inverse Wishart's arguments, and if the
    # mean is unknown, its name, centre and weight.
    wishart: tuple[str, bool, Expr, Any, tuple[str, Any, Expr] | None] | None = None


def stems(expr: sp.Basic) -> set[str]:
    return {stem(s.name) for s in expr.free_symbols if not isinstance(s, Index)}


def has_component(expr: sp.Basic) -> bool:
    return any(s.name != stem(s.name) for s in expr.free_symbols)


class Reader:
    """An instance's declarations with derived quantities inlined, and the shapes of its names."""

    def __init__(self, instance: Instance, estimates_errors: bool = True) -> None:
        self.instance, self.estimates_errors = instance, estimates_errors
        self.random: dict[str, Declaration] = {}
        self._derived: dict[str, Declaration] = {}
        self._values = {
            sp.Symbol(name): value
            for name, value in instance.given.values.items()
            if name in instance.program.declarations and isinstance(value, Expr)
        }
        for name, d in instance.program.declarations.items():
            own = replace(d, rule=transformed(d.rule, self.inlined))
            (self.random if d.is_random or instance.is_observed(name) else self._derived)[name] = (
                own
            )
        self.columns = {
            n: c for n in instance.given.values if (c := instance.column(n)) is not None
        }
        self.shapes: dict[Expr, tuple[Expr, ...]] = {
            sp.Symbol(n): (size,) for n, size in instance.program.lengths.items()
        }
        self.shapes |= {sp.Symbol(n): shape for n, shape in instance.program.shapes.items()}
        self.shapes |= {sp.Symbol(n): tuple(map(S, c.shape)) for n, c in self.columns.items()}
        for name, d in self.random.items():
            if isinstance(d.rule, VectorLaw) and name not in self.columns:
                size = self._size(d.rule)
                square = (size, size) if d.rule.name.endswith("Wishart") else (size,)
                self.shapes[sp.Symbol(name)] = ((d.plate.length,) if d.plate else ()) + square
        self.hidden = {sp.Symbol(n) for n in self.random if not instance.is_observed(n)}

    def _formula(self, symbol: Expr) -> Expr:
        d = self._derived.get(symbol.name)
        if d is None and stem(symbol.name) not in self._derived:
            return self._values.get(symbol, symbol)
        if d is not None and symbol == d.symbol:
            return d.rule
        d = d or self._derived[stem(symbol.name)]
        if isinstance(symbol, Element) or (d.plate and d.plate.first != 1):
            raise NotLinear
        whole = as_columns(d.rule) if d.plate else d.rule
        return whole if symbol.name == d.name else Pick(whole, *map(S, place_of(symbol.name)))

    def inlined(self, expr: sp.Basic) -> sp.Basic:
        """With each derived quantity as its formula, and each observed number as its value."""
        own = (s for s in expr.free_symbols if not isinstance(s, Index | Reading))
        return put(expr, {s: new for s in own if (new := self._formula(s)) != s})

    def is_hidden(self, expr: sp.Basic) -> bool:
        """Does it hold a variable that is not observed, whole or by an element?"""
        return not stems(expr).isdisjoint(stem(x.name) for x in self.hidden)

    def symbols(self) -> dict[Expr, Any]:
        return {x: sp.MatrixSymbol(x.name, *(*shape, 1)[:2]) for x, shape in self.shapes.items()}

    def _size(self, rule: VectorLaw) -> Expr:
        values = [shaped(value, self.symbols(), symbolic=True) for _, value in rule.written]
        size = next((S(value.shape[0]) for value in values if is_matrix(value)), None)
        if size is None:
            raise NotLinear
        return size

    def size(self, name: str) -> Expr | None:
        return self.shapes.get(sp.Symbol(name), (None,))[0]

    def algebra(self, used: set[Expr], width: Expr) -> Any:
        """Symbols if some data are missing, floats if they are large, else exact numbers."""
        needed = {x for x in used if x in self.shapes and x not in self.hidden}
        if not width.is_Integer or any(x.name not in self.columns for x in needed):
            return Exact(self.symbols(), symbolic=True)
        columns = {x: self.columns[x.name] for x in needed}
        if width > MAX_EXACT_COLUMNS or any(column.is_long for column in columns.values()):
            from bayes_sym.calculus.float_errors import CheckedFloats
            from bayes_sym.calculus.float_matrices import Floats

            kind = CheckedFloats if self.estimates_errors else Floats
            return kind({x: column.array() for x, column in columns.items()})
        return Exact(
            {x: shaped(listed(column), {}) for x, column in columns.items()}, symbolic=False
        )


def _normal(name: str, means: list[Expr], cov: Any) -> Declaration:
    if len(means) == 1:
        return Declaration(name, Law(FAMILIES["Normal"], (means[0], cov[0][0])))
    return Declaration(
        name,
        VectorLaw(
            "MultivariateNormal",
            (("mean", Listed(*means)), ("cov", Listed(*(Listed(*row) for row in cov)))),
        ),
    )


def _is_product(expr: sp.Basic, vectors: Mapping[Expr, Any]) -> bool:
    return isinstance(expr, Dot) and sum(arg in vectors for arg in expr.args) == 1


def _readings(
    expr: sp.Basic, vectors: Mapping[Expr, Any], scalars: Mapping[Expr, Any]
) -> Iterator[Expr]:
    """The places where `expr` reads one number off the block."""
    if (
        expr in scalars
        or (
            type(expr) is sp.Symbol
            and expr.name != stem(expr.name)
            and sp.Symbol(stem(expr.name)) in vectors
        )
        or _is_product(expr.args[0] if isinstance(expr, Pick) else expr, vectors)
    ):
        yield expr
    elif expr in vectors or (isinstance(expr, Element) and sp.Symbol(expr.name) in vectors):
        raise NotLinear
    else:
        for arg in expr.args:
            yield from _readings(arg, vectors, scalars)


def _check_matched(reduction: Reduction, reader: Reader, absorbed: set[str]) -> Reduction:
    """Whatever still names the block would be taken for a constant, so the block is given up."""
    instance, term = reduction.instance, reduction.term
    program, given = instance.program, instance.given
    rules = (e for d in program.declarations.values() for e in expressions(d.rule))
    own = [*(part for pair in term.powers for part in pair), *(c.gap for c in term.region)]
    for expr in (*instance.questions, *rules, *own):
        for s in expr.free_symbols:
            if isinstance(s, sp.MatrixSymbol) or s.name in program.declarations:
                continue
            name = stem(s.name)
            is_left = name in absorbed and s.name not in reader.instance.given.symbolic
            if is_left and name not in program.declarations and name not in given.values:
                raise NotLinear
    # Nothing resolves the term, so it may hold only whole numbers' names.
    names = (s for e in own for s in e.free_symbols if not isinstance(s, sp.MatrixSymbol))
    if any(isinstance(s, Element) or sp.Symbol(stem(s.name)) in reader.shapes for s in names):
        raise NotLinear
    return reduction


def finished(
    reader: Reader,
    absorbed: set[str],
    whole: Gaussian,
    rows: Mapping[Expr, Callable[[], Any]],
    scale: Expr,
    base: Reduction,
    extra: list[Declaration],
) -> Reduction:
    """Rewrite the question for the scalar engine. `rows` picks each name out of the vector."""
    instance, algebra = reader.instance.changed(reader.inlined), base.algebra
    given = instance.given
    if any(stem(n) in absorbed and n != stem(n) for n in (*given.values, *given.symbolic)):
        raise NotLinear  # only a part of it is observed
    kept = [*extra, *(d for name, d in reader.random.items() if name not in absorbed)]
    used = {stem(n) for d in kept for n in d.uses}.union(*map(stems, instance.questions))
    values = {
        n: v
        for n, v in given.values.items()
        if stem(n) in used or (stem(n) in reader.random and n not in absorbed)
    }
    given = replace(
        given, values=values, symbolic=tuple(n for n in given.symbolic if n not in absorbed)
    )
    instance = replace(
        instance,
        program=assembled(kept, instance.program.assumptions, instance.program.shapes),
        given=given,
    )
    scalars = {x: row for x, row in rows.items() if x not in reader.shapes}
    vectors = {x: row for x, row in rows.items() if x in reader.shapes}
    target = instance.wanted[0] if instance.wanted else None
    if target in vectors:
        picker = vectors[target]()
        vector = (
            whole
            if picker is None
            else Gaussian(
                algebra.times(picker, whole.mean),
                lambda: algebra.times(picker, algebra.times(whole.shape(), picker.T)),
            )
        )
        program = assembled(
            [*kept, _normal(STANDARD.name, [S.Zero], [[scale]])], instance.program.assumptions
        )
        instance = replace(instance, program=program, wanted=(STANDARD,))
        base = replace(base, vector=vector)
    asked = [*instance.questions, *(e for d in kept for e in expressions(d.rule))]
    readings = list(dict.fromkeys(r for expr in asked for r in _readings(expr, vectors, scalars)))
    if not readings:
        return _check_matched(replace(base, instance=instance), reader, absorbed)
    if base.vector:  # something else bears on the vector, so it is no longer the block's normal
        raise NotLinear
    lines = [_line(reading, reader, rows, algebra) for reading in readings]
    if not algebra.symbolic and (others := _dependent(readings, lines, algebra)):
        instance = instance.changed(lambda e: put(e, {r: r for r in readings} | others))
        lines = [line for r, line in zip(readings, lines, strict=True) if r not in others]
        if not (readings := [r for r in readings if r not in others]):
            return _check_matched(replace(base, instance=instance), reader, absorbed)
    means = [algebra.scalar(algebra.times(line, whole.mean)) for line in lines]
    spreads = [algebra.times(whole.shape(), line.T) for line in lines]
    cov = [
        [
            scale
            * algebra.scalar(
                algebra.times(lines[min(i, j)], spreads[max(i, j)]), "positive" * (i == j)
            )
            for j in range(len(lines))
        ]
        for i in range(len(lines))
    ]
    name = readings[0].name if len(readings) == 1 and readings[0].is_Symbol else _READING
    names = (
        [sp.Symbol(name)]
        if len(readings) == 1
        else [component(name, k + 1) for k in range(len(readings))]
    )
    instance = instance.changed(lambda e: put(e, dict(zip(readings, names, strict=True))))
    program = assembled(
        [_normal(name, means, cov), *instance.program.declarations.values()],
        instance.program.assumptions,
        instance.program.shapes,
    )
    base = replace(base, readings=dict(zip(names, means, strict=True)), lines=tuple(lines))
    return _check_matched(
        replace(base, instance=replace(instance, program=program)), reader, absorbed
    )


def _dependent(readings: list[Expr], lines: list[Any], algebra: Any) -> dict[Expr, Expr]:
    """The readings that others decide, as formulas in those. Together they have no density."""
    columns = sp.Matrix([algebra.entries(line) for line in lines]).T
    weights, pivots = columns.rref()
    return {
        reading: sp.Add(*(weights[row, k] * readings[p] for row, p in enumerate(pivots)))
        for k, reading in enumerate(readings)
        if k not in pivots
    }


def _line(
    reading: Expr, reader: Reader, rows: Mapping[Expr, Callable[[], Any]], algebra: Any
) -> Any:
    """The row that gives a reading from the whole vector."""
    if reading in rows:
        picker = rows[reading]()
        return algebra.identity(1) if picker is None else picker
    whole, place = (
        (sp.Symbol(stem(reading.name)), place_of(reading.name))
        if reading.is_Symbol
        else (reading.args[0], reading.args[1:])
        if isinstance(reading, Pick)
        else (reading, [])
    )
    if isinstance(whole, Dot):
        v, weights = whole.args if whole.args[0] in rows else whole.args[::-1]
        if reader.is_hidden(weights) or weights.has(Element, Pick) or has_component(weights):
            raise NotLinear
        line = algebra.value(weights)
        if not getattr(line, "shape", ()):
            raise NotLinear
        is_vector = line.shape[1] == 1 and line.shape[0] == reader.shapes[v][0]
        line = line.T if is_vector or v == whole.args[0] else line
        if line.shape[1] != reader.shapes[v][0]:
            raise ModelError(f"in {whole}, {weights} does not fit {v}. Check the data's shapes.")
    else:
        v, line = whole, algebra.identity(reader.shapes[whole][0])
    if len(place) > 1 or not all(S(k).is_Integer for k in place):
        raise NotLinear
    for k in map(int, place):
        if k < 1 or (S(size := line.shape[0]).is_Integer and k > size):
            raise ModelError(
                f"{reading} is outside {whole}, whose components run from 1 to {line.shape[0]}."
            )
        line = line[k - 1 : k, :]
    if line.shape[0] != 1:
        raise NotLinear
    picker = rows[v]()
    return line if picker is None else algebra.times(line, picker)
