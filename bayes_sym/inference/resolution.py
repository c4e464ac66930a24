"""Reduce an instance to scalar nodes: inline derived quantities, shape vectors, unroll plates."""

from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import Element, Index, Pick, Statistic, component, mentions, varies
from bayes_sym.algebra.data import Column, listed
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import MatrixNode, is_matrix, shaped
from bayes_sym.algebra.statistics import reduced
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.families.compound import Spec, VectorLaw, expressions, transformed
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.inference.assumptions import entries
from bayes_sym.inference.binding import Instance, unrolled
from bayes_sym.inference.summaries import law_of
from bayes_sym.inference.table import Table, outermost
from bayes_sym.notation.program import Declaration, stem
from bayes_sym.numeric.substitution import put

_SHORT_PLATE = 6  # an element of a plate this short is reached by unrolling it


class Node(NamedTuple):
    """A random variable x: a symbol, an element, or a matrix of them. `value` is None if hidden."""

    declaration: Declaration
    x: Any
    spec: Spec
    value: Any
    length: Expr | None

    @property
    def symbols(self) -> tuple[Expr, ...]:
        return tuple(self.x) if is_matrix(self.x) else (self.x,)


class Equation(NamedTuple):
    name: str
    expr: Expr
    value: Expr
    length: Expr | None


class Unroll(Exception):
    """This plate must be written out."""


def _place(name: str) -> list[int]:
    return [int(k) for k in name.partition("[")[2].rstrip("]").split(",")]


class Resolved:
    """The nodes, observed formulas, summaries, events and targets of a question.

    With `by_law`, a summary is conditioned on through its own distribution, not by sufficiency.
    """

    def __init__(self, instance: Instance, by_law: bool) -> None:
        self.instance, self.by_law = instance, by_law
        self.declarations = instance.program.declarations
        self.values: dict[Expr, Any] = {}
        self.wholes: dict[Expr, Any] = {}
        self.columns = {
            n: c for n in instance.given.values if (c := instance.column(n)) is not None
        }
        self.nodes: list[Node] = []
        self.replaced: list[Node] = []  # plates that the law of a statistic stands for
        self.equations: list[Equation] = []
        self.summaries: dict[Expr, Expr] = {}
        self.picked: dict[int, set[str]] = {}
        self.tables: dict[Expr, Table] = {}
        self.hidden: dict[Expr, Node] = {}
        self.heard: set[str] = set()  # the observed components that a declaration took in
        self._lawful: dict[Expr, Expr] = {}
        self._tabulate()
        for d in self.declarations.values():
            if d.plate and d.plate.first != 1:
                raise Unroll(d.name)
            (self._random if d.is_random else self._derived)(d)
        for expr, value in instance.given.observed.items():
            self._observe(str(expr), self.resolve(expr), value, self.length_of(expr))
        self.events = [self._scalar(self.resolve(event)) for event in instance.given.events]
        self.wanted = [self._scalar(self.resolve(expr)) for expr in instance.wanted]
        if any(e.has(sp.zoo) for e in (*self.events, *self.wanted)):
            raise ModelError("the question divides by 0 at the given values. Multiply it out.")
        for equation in self.equations:
            if equation.expr.has(sp.zoo):
                raise ModelError(f"{equation.name} divides by 0 at the given values. Change them.")
        self._drop_replaced()
        self._unroll_if_conditioned()
        self._check_heard()

    def _unroll_if_conditioned(self) -> None:
        """An element is pulled out of its plate last, too late for a condition on it."""
        conditions = (*self.events, *(equation.expr for equation in self.equations))
        for k, names in self.picked.items():
            for name in sorted(names):
                if any(mentions(condition, (component(name, k),)) for condition in conditions):
                    raise Unroll(name)

    def _check_heard(self) -> None:
        """An observed component that nothing took in would leave the prior as the answer."""
        given, whole = self.instance.given, self.declarations
        for name in (*given.values, *given.symbolic):
            if stem(name) in whole and name not in whole and name not in self.heard:
                raise TooComplex(
                    f"observing {name} alone is not derived here. Observe all of {stem(name)} or"
                    " some of its components, but not both."
                )

    def _tabulate(self) -> None:
        for n in {d.plate.length for d in self.declarations.values() if d.plate} | {
            S(len(c)) for c in self.columns.values()
        }:
            columns = {name: c for name, c in self.columns.items() if len(c) == n}
            uses_index = any(
                e.has(Index) for d in self.declarations.values() for e in expressions(d.rule)
            )
            if n.is_Integer and (columns or uses_index):
                self.tables[n] = Table(columns, range(n))

    def length_of(self, expr: sp.Basic) -> Expr | None:
        lengths = self.instance.program.lengths
        if not varies(expr):
            return None
        return next(
            (lengths[stem(e.name)] for e in expr.atoms(Element) if stem(e.name) in lengths), None
        )

    def entry(self, element: Expr, k: int) -> Expr:
        """An element at place k."""
        if isinstance(element, Index):
            return S(k)
        return (
            self.columns[element.name][k - 1]
            if element.name in self.columns
            else component(element.name, k)
        )

    def _lookup(self, symbol: Expr) -> None:
        """Settle what a whole name or a component such as y[3] stands for."""
        name = symbol.name
        d, column = self.declarations.get(stem(name)), self.columns.get(stem(name))
        if name in self.declarations and not (d and d.plate and name == d.name):
            return
        if column is not None and name == stem(name):
            self.wholes[symbol] = shaped(listed(column), {})
        elif column is not None:
            value: Any = column
            for k in _place(name):
                if not (isinstance(value, Column) and 1 <= k <= len(value)):
                    raise ModelError(
                        f"{name} is outside the data, whose shape is {column.shape}. Indices start"
                        " at 1."
                    )
                value = value[k - 1]
            self.values[symbol] = listed(value)
        elif name != stem(name) and (whole := sp.Symbol(stem(name))) in self.wholes:
            value = shaped(Pick(whole, *map(S, _place(name)), evaluate=False), self.wholes)
            self.values[symbol] = value
        elif (
            d
            and d.plate
            and name != stem(name)
            and d.is_random
            and not self.instance.is_observed(name)
        ):
            (k, *rest), n = _place(name), d.plate.length
            if (
                rest
                or k < 1
                or (n.is_Integer and (n <= _SHORT_PLATE or k > n))
                or not any(self.instance.is_observed(o) for o in self.declarations)
            ):
                raise Unroll(d.name)
            self.picked.setdefault(k, set()).add(d.name)
        elif d and d.plate and not (name != stem(name) and d.name in self.instance.given.symbolic):
            raise Unroll(d.name)
        elif name in self.instance.program.shapes and all(
            s.is_Integer for s in self.instance.program.shapes[name]
        ):
            self.wholes[symbol] = entries(self.instance.whole, name)
        elif name == stem(name) and (parts := [n for n in self.declarations if stem(n) == name]):
            self.wholes[symbol] = sp.ImmutableMatrix(
                [self.resolve(sp.Symbol(n)) for n in sorted(parts, key=_place)]
            )
        elif name in self.instance.given.values:  # such as the x[0] that starts a chain
            self.values[symbol] = self.instance.given.values[name]
        elif (
            name != stem(name)
            and stem(name) in self.instance.whole.scope.declared
            and name not in self.instance.given.symbolic
            and not (d and d.plate)
        ):
            raise ModelError(
                f"{name} is not declared: it is outside the range of {stem(name)}. Indices start"
                " at 1."
            )

    def resolve(self, expr: sp.Basic, own: Expr | None = None) -> Any:
        """`expr` in hidden variables, constants and symbolic data only."""
        for symbol in expr.free_symbols:
            if (
                type(symbol) is sp.Symbol
                and symbol not in self.values
                and symbol not in self.wholes
                and symbol != own
            ):
                self._lookup(symbol)
        expr = put(expr, self.values)
        if expr.has(MatrixNode, Pick) or (self.wholes and mentions(expr, self.wholes)):
            expr = shaped(expr, self.wholes)
        if not is_matrix(expr) and expr.has(Statistic):
            for table in self.tables.values():
                expr = put(
                    expr,
                    {
                        s: table.value(reduced(s, Facts()))
                        for s in outermost(expr)
                        if table.covers(s)
                    },
                )
        return expr

    def _scalar(self, expr: Any) -> Any:
        """`expr` with each statistic of a hidden plate as a variable of its own."""
        if is_matrix(expr) or not expr.has(Statistic):
            return expr
        hidden = [s for s in outermost(expr) if mentions(s, self.hidden)]
        expr = put(expr, {s: reduced(s, Facts()) for s in hidden})
        expr = put(
            expr,
            {
                m: atoms.Total(*m.args) / m.length
                for m in outermost(expr)
                if isinstance(m, atoms.Mean) and mentions(m, self.hidden)
            },
        )
        for statistic in [
            s for s in outermost(expr) if mentions(s, self.hidden) and s not in self._lawful
        ]:
            x, node = sp.Symbol(str(statistic)), self.hidden.get(statistic.body)
            spec = node and law_of(statistic, node.spec, x)
            if not node or not spec or any(mentions(e, self.hidden) for e in expressions(spec)):
                raise Unroll(
                    min(stem(e.name) for e in statistic.atoms(Element) if e in self.hidden)
                )
            self._lawful[statistic] = x
            self.nodes.append(
                Node(
                    replace(node.declaration, name=x.name, plate=None),
                    x,
                    transformed(spec, self.resolve),
                    None,
                    None,
                )
            )
        return put(expr, self._lawful)

    def _drop_replaced(self) -> None:
        """A plate that a statistic's law has replaced must have no other use."""
        for statistic in self._lawful:
            node = self.hidden[statistic.body]
            others = [
                *self.events,
                *self.summaries,
                *(e.expr for e in self.equations),
                *(s for s in self._lawful if s != statistic),
            ]
            others += [
                e for other in self.nodes if other is not node for e in expressions(other.spec)
            ]
            if any(mentions(e, (node.x,)) for e in others) or any(
                node.x.name in names for names in self.picked.values()
            ):
                raise Unroll(node.x.name)
            self.nodes.remove(node)
            self.replaced.append(node)

    def _observation(self, d: Declaration, x: Any) -> Any:
        given = self.instance.given
        if (
            any(stem(name) == d.name != name for name in (*given.values, *given.symbolic))
            and d.plate
        ):
            raise Unroll(d.name)
        value: Any = given.values.get(d.name)
        if value is None and d.name != stem(d.name) and stem(d.name) in self.columns:
            value = self.columns[stem(d.name)][_place(d.name)[0] - 1]
        if value is None or d.plate:
            return x if self.instance.is_observed(d.name) else None
        value = shaped(listed(value), {})
        if (value.shape if is_matrix(value) else None) != (x.shape if is_matrix(x) else None):
            remedy = (
                f"Give it {len(x)} values."
                if is_matrix(x)
                else f"For many observations, write {d.name}[i] ~ ... for i in 1..n."
                if d.is_random
                else "Give it one value."
            )
            raise d.error(f"the value given for {d.name} does not have its shape. {remedy}")
        return value

    def _vector(self, d: Declaration, spec: VectorLaw) -> Any:
        family, column = VECTOR_FAMILIES[spec.name], self.columns.get(d.name)
        try:
            args = family.arguments(dict(spec.written), column.shape[-1] if column else None)
        except ModelError as error:
            raise d.error(str(error)) from None
        size = next(arg.shape[0] for arg in args if is_matrix(arg))
        if family.is_matrix or not all(
            isinstance(arg, sp.MatrixBase) for arg in args if is_matrix(arg)
        ):
            raise TooComplex(
                f"{d.name} is too large or too general to take entry by entry. See the docs on"
                " regression for the models that are solved as matrices."
            )
        if not d.plate:
            return sp.ImmutableMatrix([component(d.name, k + 1) for k in range(size)])
        x = sp.ImmutableMatrix([Element(f"{d.name}[:, {k + 1}]") for k in range(size)])
        if column:
            if column.shape[1:] != (size,):
                raise d.error(
                    f"each {d.name}[i] must be a list of {size} values. Give {d.name} as a list of"
                    " rows."
                )
            self.columns |= {
                e.name: Column(
                    e.name,
                    column.items[:, k] if column.is_long else tuple(row[k] for row in column),
                )
                for k, e in enumerate(x)
            }
            self._tabulate()
        return x

    def _random(self, d: Declaration) -> None:
        try:
            spec = transformed(d.rule, lambda e: self._scalar(self.resolve(e, d.symbol)))
        except ModelError:
            if d.plate and any(e.has(MatrixNode, Pick) for e in expressions(d.rule)):
                raise Unroll(d.name) from None
            raise
        if d.plate and any(
            e.has(Pick) or e.has(sp.Piecewise) and old.has(Pick)
            for e in expressions(spec)
            for old in expressions(d.rule)
        ):
            raise Unroll(d.name)
        x = self._vector(d, spec) if isinstance(spec, VectorLaw) else d.symbol
        if (
            not is_matrix(x)
            and (column := self.columns.get(d.name))
            and d.plate
            and len(column.shape) > 1
        ):
            raise d.error(
                f"{d.name} needs a flat list of numbers, but has the shape {column.shape}."
            )
        value = self._observation(d, x)
        node = Node(d, x, spec, value, d.plate.length if d.plate else None)
        if d.plate and any(
            s in self.hidden and self.hidden[s].length != node.length
            for e in expressions(spec)
            for s in e.free_symbols
        ):
            raise Unroll(d.name)
        if node.length is not None and any(
            n.x in node.length.free_symbols
            for n in self.nodes
            if n.value is None and not is_matrix(n.x)
        ):
            raise d.error(
                f"the length of {d.name} is random. Observe it, or use a family for the sum."
            )
        self.nodes.append(node)
        if is_matrix(x):
            self.wholes[d.symbol] = x if value is None else value
            self.values |= (
                {s: v for s, v in zip(x, value, strict=True) if s != v} if value is not None else {}
            )
            if value is None and not d.plate:
                self._partly_observed(node)
        elif value is not None and value != x:
            self.values[x] = value
        if value is None and d.plate:
            self.hidden |= dict.fromkeys(node.symbols, node)

    def _partly_observed(self, node: Node) -> None:
        """An observed component of a hidden vector is a hidden copy that equals the value."""
        values = self.instance.given.values
        seen = {s: values.get(s.name, s) for s in node.x if self.instance.is_observed(s.name)}
        if seen:
            copies = {s: sp.Symbol(s.name + "'") for s in seen}
            self.nodes[-1] = node._replace(x=node.x.xreplace(copies))
            self.wholes[node.declaration.symbol] = node.x.xreplace(seen)
            self.values |= seen
            self.heard |= {s.name for s in seen}
            self.equations += [Equation(s.name, copies[s], v, None) for s, v in seen.items()]

    def _observe(self, name: str, expr: Expr, value: Expr, length: Expr | None) -> None:
        own = [s for s in outermost(expr) if mentions(s, self.hidden)]
        random = any(
            mentions(expr, node.symbols)
            for node in self.nodes
            if node.value is None and node.length is None
        )
        if own and not (self.by_law or random or expr in self.summaries) and length is None:
            self.summaries[expr] = value
            return
        self.equations.append(Equation(name, self._scalar(expr), value, length))

    def _derived(self, d: Declaration) -> None:
        if d.plate and d.rule.has(MatrixNode, Pick):  # type: ignore[union-attr]
            raise Unroll(d.name)
        expr = self.resolve(d.rule)
        if is_matrix(expr):
            x: Any = sp.ImmutableMatrix([component(d.name, k + 1) for k in range(len(expr))])
            self.wholes[d.symbol] = expr
            for part, own, value in zip(expr, x, self._observation(d, x) or (), strict=False):
                self._observe(own.name, part, value, None)
            return
        value = self._observation(d, d.symbol)
        self.values[d.symbol] = expr
        if value is not None:
            self._observe(d.name, expr, value, d.plate.length if d.plate else None)
            random = any(mentions(expr, node.symbols) for node in self.nodes if node.value is None)
            self.values[d.symbol] = value if random else expr


def resolved(instance: Instance, by_law: bool = False) -> Resolved:
    """The instance resolved, after unrolling whichever plates turn out to need it."""
    while True:
        try:
            return Resolved(instance, by_law)
        except Unroll as plate:
            instance = unrolled(instance, {str(plate)})
