"""What a model leaves unsaid about its vectors: a flat prior's length, and their elements."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Pick, Statistic, component
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.matrices import Diagonal, Dot, Eye, Listed, Transposed
from bayes_sym.errors import ModelError
from bayes_sym.families.compound import Objective, VectorLaw, expressions, transformed
from bayes_sym.notation.expressions import over_items
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Plate, Program, stem
from bayes_sym.numeric.substitution import put, rebuilt

Shape = tuple[Expr, ...]  # empty for a number, and for what is not known


def shape_of(expr: sp.Basic, shapes: Mapping[str, Shape]) -> Shape:
    if isinstance(expr, Statistic):
        return ()
    if expr.is_Symbol:
        return shapes.get(stem(expr.name), ())[_indices(expr) :]
    parts = [shape_of(arg, shapes) for arg in expr.args]
    if isinstance(expr, Listed):
        return (S(len(parts)), *(parts[0] if parts else ()))
    if isinstance(expr, Dot):
        return (*parts[0][:-1], *parts[1][1:])
    if isinstance(expr, Transposed):
        return parts[0][::-1]
    if isinstance(expr, Eye | Diagonal):
        return (expr.args if isinstance(expr, Eye) else parts[0]) * 2
    if isinstance(expr, Pick):
        return parts[0][len(parts) - 1 :]
    return max(parts, key=len, default=())


def _indices(symbol: Expr) -> int:
    if isinstance(symbol, Element):
        return 1
    return symbol.name.count(",") + 1 if symbol.name != stem(symbol.name) else 0


def _own_shape(d: Declaration, shapes: Mapping[str, Shape]) -> Shape:
    own: Shape = ()
    if isinstance(d.rule, VectorLaw):
        own = max((shape_of(value, shapes) for _, value in d.rule.written), key=len)
        own = own if d.rule.name.endswith("Wishart") else own[:1]
    elif isinstance(d.rule, sp.Basic):
        own = shape_of(d.rule, shapes)
    return (d.plate.length, *own) if d.plate else own


def shapes_of(program: Program, given: Given) -> dict[str, Shape]:
    found = {n: tuple(map(S, v.shape)) for n, v in given.values.items() if isinstance(v, Column)}
    found = {name: (size,) for name, size in program.lengths.items()} | found | {**program.shapes}
    for name, d in program.declarations.items():
        if not isinstance(given.values.get(name), Column) and (own := _own_shape(d, found)):
            found[name] = own
    return found


def _flat_vectors(program: Program, shapes: Mapping[str, Shape]) -> Program:
    """Flat() is a plate where the model multiplies it by a matrix."""
    flat = {
        d.symbol: d
        for d in program.declarations.values()
        if isinstance(d.rule, Objective) and d.rule.name == "Flat" and not d.plate
    }
    rules = (e for d in program.declarations.values() for e in expressions(d.rule))
    plates = {}
    for product in {dot for e in rules for dot in e.atoms(Dot)} if flat else ():
        left, right = product.args
        for own, size in (
            (right, shape_of(left, shapes)[-1:]),
            (left, shape_of(right, shapes)[:1]),
        ):
            if own in flat and size:
                plates[own.name] = replace(flat[own], plate=Plate(Index("j"), size[0]))
    return replace(program, declarations={**program.declarations, **plates}) if plates else program


class Vectors:
    """Rewrites formulas so that no element of a vector passes for a constant along a plate."""

    def __init__(self, program: Program, given: Given) -> None:
        self.program = _flat_vectors(program, shapes_of(program, given))
        self.shapes = shapes_of(self.program, given)
        plates = {name for name, d in self.program.declarations.items() if d.plate}
        seen = {*given.symbolic, *(n for n, v in given.values.items() if isinstance(v, Column))}
        self.names = program.scope.declared - plates - seen

    def _elements(self, expr: sp.Basic) -> list[Expr]:
        return [e for e in expr.atoms(Element) if e.name in self.names and not isinstance(e, Index)]

    def _written_out(self, statistic: Statistic) -> Expr:
        name = min(e.name for e in self._elements(statistic))
        size = next(iter(self.shapes.get(name, ())), statistic.length)
        if not size.is_Integer:
            raise ModelError(
                f"{statistic} needs the elements of {name} one by one. Give {size} a value, or give"
                " the data."
            )
        body = self.rewritten(statistic.body, None)
        own = body.atoms(Element)
        items = (
            put(body, {e: S(k) if isinstance(e, Index) else component(e.name, k) for e in own})
            for k in range(1, size + 1)
        )
        return over_items(type(statistic), tuple(items))

    def rewritten(self, expr: sp.Basic, index: Expr | None) -> sp.Basic:
        """`index` is that of the plate in which the formula stands."""
        if isinstance(expr, Statistic) and self._elements(expr):
            return self._written_out(expr)
        if index is not None and isinstance(expr, Element) and self._elements(expr):
            return Pick(sp.Symbol(expr.name), index)
        if not expr.args or isinstance(expr, Statistic):
            return expr
        return rebuilt(expr, [self.rewritten(arg, index) for arg in expr.args])

    def in_question(self, expr: sp.Basic) -> sp.Basic:
        found = self.rewritten(expr, None)
        for element in self._elements(found):
            raise ModelError(
                f"{element.name} is not a plate, so a question takes its elements one by one. Name"
                f" one, as in {element.name}[1]."
            )
        return found

    def _declaration(self, d: Declaration) -> Declaration:
        def change(expr: sp.Basic) -> sp.Basic:
            expr = self.rewritten(expr, d.plate.index if d.plate else None)
            # A product with one entry comes out as a number, unless it is marked as a matrix.
            is_marked = isinstance(d.rule, VectorLaw) and shape_of(expr, self.shapes) == (1, 1)
            return Eye(S.One) * expr if is_marked and expr.has(Dot) else expr

        return replace(d, rule=transformed(d.rule, change))

    def in_model(self) -> Program:
        declarations = {name: self._declaration(d) for name, d in self.program.declarations.items()}
        return replace(self.program, declarations=declarations)


def has_vectors(program: Program) -> bool:
    """Most models have none, and skip the rewriting."""
    return any(
        (stem(name) in program.lengths and not d.plate)
        or any(e.has(Dot) for e in expressions(d.rule))
        for name, d in program.declarations.items()
    )
