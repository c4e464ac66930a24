"""Linear normal models as matrices, for symbolic shapes and large data."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Pick, mentions
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Dot, Listed, MatrixNode
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.gaussian import Block, Exact, Form
from bayes_sym.calculus.quadratic import Quadratic, lasso_in_floats, maximiser
from bayes_sym.errors import ImproperPosterior, TooComplex
from bayes_sym.families.compound import VectorLaw, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference import forms
from bayes_sym.inference.binding import Instance
from bayes_sym.inference.forms import NotLinear, Penalty, family_of, is_normal
from bayes_sym.inference.reduction import (
    Gaussian,
    Reader,
    Reduction,
    finished,
    has_component,
    stems,
)
from bayes_sym.inference.wishart import unmatched, wishart_reduction
from bayes_sym.notation.program import Declaration, stem

SMALL = 60  # entries of a design that the scalar engine takes one by one


class Regression:
    """Finds the block: the vectors that normal data are linear in, with their priors."""

    def __init__(self, reader: Reader, maximise: bool = False) -> None:
        """With `maximise`, the priors are ignored and the block is maximised out."""
        self.maximise = maximise
        self.reader, self.unknowns = reader, dict[Expr, Expr | None]()
        instance, hidden = reader.instance, reader.hidden
        normal = [d for d in reader.random.values() if is_normal(d)]
        used = {s for d in normal for s in forms.centre(d).free_symbols} | {
            s for e in instance.questions for s in reader.inlined(e).free_symbols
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
        if any(len(reader.shapes[x]) > 1 for x in vectors):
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
                (
                    sp.Symbol(d.name)
                    if d.name in reader.columns or d.name not in instance.given.values
                    else instance.given.values[d.name]
                ),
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
                isinstance(d.rule, Law)
                and family_of(d) == "Laplace"
                and d.rule.args[0] == 0
                and not (d.rule.args[1].has(Element, Pick) or has_component(d.rule.args[1]))
            ):
                self.penalties.append(Penalty(x, d.rule.args[1]))
            else:
                raise NotLinear
        self.absorbed = {x.name for x in self.unknowns} | {d.name for d in data}
        if not self.forms:
            raise NotLinear
        others = [d for name, d in reader.random.items() if name not in self.absorbed]
        given = instance.given
        bearing = [
            *(e for d in others for e in expressions(d.rule)),
            *map(reader.inlined, (*given.observed, *given.events)),
        ]
        # Only the block's own data move its maximum, or its mode under a Laplace prior.
        if (maximise or self.penalties) and any(
            x.name in stems(e) for x in self.unknowns for e in bearing
        ):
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
        self.is_conjugate = not any(reader.is_hidden(p) or has_component(p) for p in parts)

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
                "with symbolic shapes, the mean must be one matrix times one vector. Put a column"
                " of ones in X, or give the data."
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
                "the lasso has no formula in several coefficients. Give the data and the noise"
                " values, or use compile()."
            )
        if isinstance(algebra, Exact):
            found = maximiser(Quadratic(block.precision, block.pull(), weights, S.Zero))
            if found is None:
                raise TooComplex(
                    "the lasso has no formula in several coefficients. Give the constants values."
                )
            return sp.ImmutableMatrix(found)
        return algebra.each(
            lambda matrix, pull, own: lasso_in_floats(matrix, pull.ravel(), own.ravel())[:, None],
            block.precision,
            block.pull(),
            algebra.value(Listed(*weights)),
        )

    def reduction(self) -> Reduction:
        reader = self.reader
        target = reader.instance.wanted[0] if reader.instance.wanted else None
        future = reader.random.get(getattr(target, "name", "").partition("[")[0])
        future = (
            future
            if future
            and future.symbol.name not in (*reader.columns, *reader.instance.given.symbolic)
            and is_normal(future)
            and future.name not in self.absorbed
            and reader.size(future.name)
            else None
        )
        used = self.used | {
            s for e in reader.instance.questions for s in reader.inlined(e).free_symbols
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
            x: partial(self.picker, block, x) for x in self.unknowns
        }
        if self.penalties:
            return self._with_penalties(base, rows, target)
        if block.mean is None:
            raise ImproperPosterior(
                f"the posterior is improper: the prior of {', '.join(self.flat)} is flat, and the"
                " design's columns are dependent. Remove a column, or use a normal prior."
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
        parts = [ratio, form.rest, form.matrix, *(e for pair in form.design.values() for e in pair)]
        if any(reader.is_hidden(p) or has_component(p) for p in parts if p is not None):
            raise NotLinear
        block.check_spread(form)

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
                "with a Laplace prior on this many coefficients, only their joint mode for a known"
                " noise is derived. Use model.sample() for the rest."
            )

        def mode() -> Any:
            found, picker = self.lasso(block), rows[target]()
            return found if picker is None else block.algebra.times(picker, found)

        placeholder = Gaussian(block.algebra.filled(0, block.size), lambda: None)
        return replace(
            finished(self.reader, self.absorbed, placeholder, rows, self.scale, base, []), mode=mode
        )


def reduced(
    instance: Instance, maximise: bool = False, estimates_errors: bool = True
) -> Reduction | None:
    """The instance with its block eliminated; None if the scalar engine should take it whole.

    A compiled evaluator, whose results are plain floats, needs no estimate of their errors.
    """
    declarations = instance.program.declarations.values()
    if not any(
        isinstance(d.rule, VectorLaw) or any(e.has(Dot) for e in expressions(d.rule))
        for d in declarations
    ):
        return None
    matrices = [d.name for d in declarations if family_of(d).endswith("Wishart")]
    try:
        reader = Reader(instance, estimates_errors)
        if matrices:
            return None if maximise else wishart_reduction(reader)
        regression = Regression(reader, maximise)
        small = regression.is_small and not any(
            column.is_long for column in reader.columns.values()
        )
        return regression.reduction() if regression.is_conjugate and not small else None
    except NotLinear:
        if matrices:
            raise unmatched(matrices[0]) from None
        return None
