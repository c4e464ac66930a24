"""Linear normal models as matrices: for symbolic shapes, large data, and Wishart priors.

The block is eliminated at once. What remains is a small scalar model for the ordinary engine: a
factor in the noise, and a normal variable for each number that the question reads off a vector.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, component, mentions
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.data import listed
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Dot, Listed, MatrixNode, is_matrix, shaped
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.gaussian import Block, Exact, Form
from bayes_sym.calculus.quadratic import Quadratic, lasso_signs, maximiser
from bayes_sym.errors import ImproperPosterior, ModelError, TooComplex
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import VectorLaw, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference import forms
from bayes_sym.inference.binding import Instance
from bayes_sym.inference.forms import NotLinear, Penalty, family_of, is_normal
from bayes_sym.notation.program import Declaration, assembled, stem
from bayes_sym.numeric.substitution import put

SMALL = 60  # entries of a design that the scalar engine takes one by one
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
        """Symbols if some data are missing, floats if they are large, and otherwise exact numbers."""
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
    if expr in scalars or (
        type(expr) is sp.Symbol
        and expr.name != stem(expr.name)
        and sp.Symbol(stem(expr.name)) in vectors
    ):
        yield expr
    elif isinstance(expr, Dot) and sum(arg in vectors for arg in expr.args) == 1:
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
    """Rewrite the question for the scalar engine. `rows` picks each name out of the whole vector."""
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


class Regression:
    """Finds the block: the vectors that normal data are linear in, with their priors."""

    def __init__(self, reader: Reader, maximise: bool = False) -> None:
        """With `maximise`, the priors are ignored and the block is maximised out, not integrated."""
        self.maximise = maximise
        self.reader, self.unknowns = reader, dict[Expr, Expr | None]()
        instance, hidden = reader.instance, reader.hidden
        normal = [d for d in reader.random.values() if is_normal(d)]
        used = {s for d in normal for s in forms.centre(d).free_symbols} | {
            s for e in instance.questions for s in e.free_symbols
        }
        used = {sp.Symbol(stem(s.name)) for s in used} & hidden
        vectors = [
            x
            for x in sorted(used, key=str)
            if x in reader.shapes
            and not any(
                mentions(e, hidden & reader.shapes.keys())
                for e in expressions(reader.random[x.name].rule)
            )
        ]
        if not vectors or not any(e.has(MatrixNode) for d in normal for e in expressions(d.rule)):
            raise NotLinear
        data = [
            d for d in normal if instance.is_observed(d.name) and mentions(forms.centre(d), vectors)
        ]
        scalars = {
            s
            for d in data
            for s in forms.centre(d).free_symbols
            if s in hidden and s not in vectors
        }
        self.unknowns = {x: reader.size(x.name) for x in (*sorted(scalars, key=str), *vectors)}
        self.forms = [
            self._form(
                d,
                sp.Symbol(d.name)
                if d.name in reader.columns or d.name not in instance.given.values
                else instance.given.values[d.name],
            )
            for d in data
        ]
        self.flat: list[str] = []
        self.penalties: list[Penalty] = []
        for x in self.unknowns:
            d = reader.random[x.name]
            if maximise and family_of(d) in ("Normal", "MultivariateNormal", "Laplace", "Flat"):
                self.flat.append(x.name)
            elif is_normal(d):
                self.forms.append(self._form(d, x))
            elif family_of(d) == "Flat":
                self.flat.append(x.name)
            elif (
                family_of(d) == "Laplace"
                and d.rule.args[0] == 0
                and not d.rule.args[1].has(Element)
            ):  # type: ignore[union-attr]
                self.penalties.append(Penalty(x, d.rule.args[1]))  # type: ignore[union-attr]
            else:
                raise NotLinear
        self.absorbed = {x.name for x in self.unknowns} | {d.name for d in data}
        if not self.forms:
            raise NotLinear
        self.scale = self.forms[0].scale
        self.ratios = tuple(tidy(self.scale / form.scale, Facts()) for form in self.forms)
        parts = [
            *self.ratios,
            *(
                p
                for f in self.forms
                for p in (f.rest, f.matrix, *(e for pair in f.design.values() for e in pair))
                if p is not None
            ),
        ]
        self.used = {s for part in parts for s in part.free_symbols}
        self.is_conjugate = self.used.isdisjoint(hidden)

    def _form(self, d: Declaration, value: Any) -> Form:
        return forms.form_of(
            d, self.reader.size(d.name) or S.One, value, self.unknowns, self.reader.shapes
        )

    @property
    def width(self) -> Expr:
        return sp.Add(*(size or 1 for size in self.unknowns.values()))

    @property
    def is_small(self) -> bool:
        entries = self.width * sp.Add(*(form.size for form in self.forms))
        return bool(entries.is_Integer and entries <= SMALL and self.width <= 5)

    def block(self, algebra: Any) -> Block:
        if algebra.symbolic and len(self.unknowns) > 1:
            raise TooComplex(
                "with symbolic shapes, the mean must be one matrix times one vector. Put a column of ones in X, or give the data."
            )
        return Block(self.unknowns, tuple(self.forms), self.ratios, self.scale, algebra)

    def picker(self, block: Block, x: Expr) -> Any:
        """The rows of the identity that pick x out of the stacked vector."""
        own = Form("", self.unknowns[x] or S.One, {x: (S.One, None)}, S.Zero, S.One)
        return None if len(self.unknowns) == 1 else block.design(own)

    def lasso(self, block: Block) -> Any:
        """The joint mode under Laplace priors, as the whole stacked vector."""
        algebra, scales = block.algebra, {p.variable: p.scale for p in self.penalties}
        weights = [
            block.scale / scales[x] if x in scales else S.Zero
            for x, size in self.unknowns.items()
            for _ in range(1 if algebra.symbolic else size or 1)
        ]
        if algebra.symbolic or any(mentions(w, self.reader.hidden) for w in weights):
            raise TooComplex(
                "the lasso has no formula in several coefficients. Give the data and the noise values, or use compile()."
            )
        if isinstance(algebra, Exact):
            found = maximiser(Quadratic(block.precision, block.pull(), weights, S.Zero))
            if found is None:
                raise TooComplex(
                    "the lasso has no formula in several coefficients. Give the constants values."
                )
            return sp.ImmutableMatrix(found)
        penalties = algebra.value(Listed(*weights)).ravel()
        return lasso_signs(block.precision, block.pull().ravel(), penalties)[:, None]

    def reduction(self) -> Reduction:
        reader = self.reader
        target = reader.instance.wanted[0] if reader.instance.wanted else None
        future = reader.random.get(getattr(target, "name", "").partition("[")[0])
        future = (
            future
            if future
            and is_normal(future)
            and future.name not in self.absorbed
            and reader.size(future.name)
            else None
        )
        used = self.used | {
            s
            for e in (*reader.instance.questions, *(expressions(future.rule) if future else ()))
            for s in e.free_symbols
        }
        used |= {
            s
            for d in reader.random.values()
            if d.name not in self.absorbed
            for e in expressions(d.rule)
            for s in e.free_symbols
        }
        algebra = reader.algebra({sp.Symbol(s.name) for s in used}, self.width)
        block = self.block(algebra)
        region = tuple(
            above(scale)
            for scale in (*(f.scale for f in self.forms), *(p.scale for p in self.penalties))
        )
        base = Reduction(
            reader.instance,
            Term(region=region),
            algebra,
            tuple(self.flat),
            block,
            penalties=tuple(self.penalties),
        )
        rows: dict[Expr, Callable[[], Any]] = {
            x: (lambda x=x: self.picker(block, x)) for x in self.unknowns
        }  # type: ignore[misc]
        if self.penalties:
            return self._with_penalties(base, rows, target)
        if block.mean is None:
            raise ImproperPosterior(
                f"the posterior is improper: the prior of {', '.join(self.flat)} is flat, and the design's columns are dependent. Remove a column, or use a normal prior."
            )
        count = sp.Add(*(form.size for form in self.forms))
        powers = [
            (2 * sp.pi, (block.size - count) / 2),
            (self.scale, block.size / 2),
            (algebra.determinant(block.precision), -S.Half),
        ]
        powers = [(2 * sp.pi, -count / 2)] if self.maximise else powers
        powers += [
            pair
            for f in self.forms
            for pair in ((f.scale, -f.size / 2), (block.spread(f), -S.Half))
        ]
        base = replace(
            base,
            term=Term((*powers, (S.Exp1, -block.residual / (2 * self.scale))), region, dimension=1),
        )
        whole = Gaussian(
            block.mean, cache(lambda: algebra.solve(block.precision, algebra.identity(block.size)))
        )
        if future is None:
            return finished(reader, self.absorbed, whole, rows, self.scale, base, [])
        form = self._form(future, S.Zero)
        design, ratio = block.design(form), tidy(form.scale / self.scale, Facts())
        if mentions(ratio, reader.hidden):
            raise NotLinear

        def shape() -> Any:
            return algebra.times(
                design, algebra.solve(block.precision, design.T)
            ) + block.covariance(form) * algebra.number(ratio)

        predicted = Gaussian(algebra.times(design, block.mean) - block.rest(form), cache(shape))
        return finished(
            reader,
            {*self.absorbed, future.name},
            predicted,
            {sp.Symbol(future.name): lambda: None},
            self.scale,
            base,
            [],
        )

    def _with_penalties(
        self, base: Reduction, rows: Mapping[Expr, Callable[[], Any]], target: Expr | None
    ) -> Reduction:
        block = base.block
        if (
            target not in rows
            or target not in self.reader.shapes
            or block is None
            or self.scale.free_symbols & self.reader.hidden
        ):
            raise TooComplex(
                "with a Laplace prior on this many coefficients, only their joint mode for a known noise is derived. Use model.sample() for the rest."
            )

        def mode() -> Any:
            found, picker = self.lasso(block), rows[target]()
            return found if picker is None else block.algebra.times(picker, found)

        placeholder = Gaussian(block.algebra.filled(0, block.size), lambda: None)
        return replace(
            finished(self.reader, self.absorbed, placeholder, rows, self.scale, base, []), mode=mode
        )


def reduced(instance: Instance, maximise: bool = False) -> Reduction | None:
    """The instance with its block eliminated; None if the scalar engine should take it whole."""
    rules = [d.rule for d in instance.program.declarations.values()]
    if not any(
        isinstance(rule, VectorLaw) or any(e.has(Dot) for e in expressions(rule)) for rule in rules
    ):
        return None
    try:
        reader = Reader(instance)
        if any(family_of(d).endswith("Wishart") for d in reader.random.values()):
            from bayes_sym.inference.wishart import wishart_reduction

            return None if maximise else wishart_reduction(reader)
        regression = Regression(reader, maximise)
        small = regression.is_small and not any(
            column.is_long for column in reader.columns.values()
        )
        return regression.reduction() if regression.is_conjugate and not small else None
    except NotLinear:
        return None
