"""A block of normal vectors, eliminated at once.

What remains is a small scalar model for the ordinary engine: a factor in the noise, and a normal
variable for each number that the question reads off a vector.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, component
from bayes_sym.algebra.data import listed
from bayes_sym.algebra.matrices import Dot, Listed, is_matrix, shaped
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.gaussian import Block, Exact
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import VectorLaw, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference.binding import Instance
from bayes_sym.inference.forms import NotLinear, Penalty
from bayes_sym.notation.program import Declaration, assembled, stem
from bayes_sym.numeric.substitution import put

MAX_EXACT_COLUMNS = 25  # with more, exact elimination runs to thousands of digits
STANDARD = sp.Symbol("z (standardised)")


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
    # The matrix's name, whether it is a covariance, the inverse Wishart's arguments, and if the
    # mean is unknown, its name, centre and weight.
    wishart: tuple[str, bool, Expr, Any, tuple[str, Any, Expr] | None] | None = None


class Reader:
    """An instance's declarations with derived quantities inlined, and the shapes of its names."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.formulas = instance, dict[Expr, Expr]()
        self.random: dict[str, Declaration] = {}
        for name, d in instance.program.declarations.items():
            rule = transformed(d.rule, lambda e: put(e, self.formulas))
            if d.is_random or instance.is_observed(name):
                self.random[name] = replace(d, rule=rule)
            else:
                self.formulas[d.symbol] = rule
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
            from bayes_sym.calculus.float_matrices import Floats

            return Floats({x: column.floats() for x, column in columns.items()})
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
        or isinstance(expr, Dot)
        and sum(arg in vectors for arg in expr.args) == 1
    ):
        yield expr
    elif expr in vectors or (isinstance(expr, Element) and sp.Symbol(expr.name) in vectors):
        raise NotLinear
    else:
        for arg in expr.args:
            yield from _readings(arg, vectors, scalars)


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
    instance, algebra = reader.instance.changed(lambda e: put(e, reader.formulas)), base.algebra
    kept = [*extra, *(d for name, d in reader.random.items() if name not in absorbed)]
    values = {
        n: v
        for n, v in instance.given.values.items()
        if n not in absorbed and (stem(n) in reader.random or any(n in d.uses for d in kept))
    }
    given = replace(
        instance.given,
        values=values,
        symbolic=tuple(n for n in instance.given.symbolic if n not in absorbed),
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
        return replace(base, instance=instance)
    lines = [_line(reading, reader, rows, algebra) for reading in readings]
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
    name = readings[0].name if len(readings) == 1 and readings[0].is_Symbol else "reading"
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
    return replace(
        base,
        instance=replace(instance, program=program),
        readings=dict(zip(names, means, strict=True)),
    )


def _line(
    reading: Expr, reader: Reader, rows: Mapping[Expr, Callable[[], Any]], algebra: Any
) -> Any:
    """The row that gives a reading from the whole vector."""
    if reading in rows:
        picker = rows[reading]()
        return algebra.identity(1) if picker is None else picker
    if isinstance(reading, Dot):
        v, weights = reading.args if reading.args[0] in rows else reading.args[::-1]
        line = algebra.value(weights)
        line = line if line.shape[0] == 1 else line.T
    else:
        v, k = sp.Symbol(stem(reading.name)), int(reading.name.partition("[")[2][:-1])
        size = reader.shapes[v][0]
        if k < 1 or (size.is_Integer and k > size):
            raise ModelError(f"{reading} is outside {v}, whose components run from 1 to {size}.")
        line = algebra.identity(size)[k - 1 : k, :]
    if line.shape[0] != 1:
        raise NotLinear
    picker = rows[v]()
    return line if picker is None else algebra.times(line, picker)
