"""Put a question's values into a model, and keep only the declarations that it needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Pick, Reading, Statistic, component, varies
from bayes_sym.algebra.data import Column, listed
from bayes_sym.algebra.matrices import Listed, MatrixNode
from bayes_sym.algebra.properties import check_properties
from bayes_sym.algebra.rational import coefficients
from bayes_sym.errors import ModelError, TooComplex, near_match
from bayes_sym.families.compound import VectorLaw, expressions, transformed
from bayes_sym.inference.misfits import check_given, check_places
from bayes_sym.inference.shapes import Vectors, has_vectors
from bayes_sym.notation.expressions import over_items
from bayes_sym.notation.given import Given
from bayes_sym.notation.given import column as as_column
from bayes_sym.notation.program import Declaration, Program, assembled, stem
from bayes_sym.numeric.substitution import compare, put, rebuilt

MAX_UNROLLED = 5000  # elements of plates that are written out one by one
_COUNTS = ("Multinomial", "DirichletMultinomial")  # whose first argument is their total


@dataclass(frozen=True, eq=False)
class Instance:
    """A model with its constants put in. `given` keeps the observations and the columns."""

    program: Program
    given: Given
    wanted: tuple[sp.Basic, ...]
    constants: Mapping[Expr, Expr]
    whole: Program  # before the declarations that the question does not need were dropped

    @property
    def questions(self) -> list[sp.Basic]:
        """Every expression of the question."""
        return [*self.wanted, *self.given.observed, *self.given.events]

    def is_observed(self, name: str) -> bool:
        return any(n in self.given.values or n in self.given.symbolic for n in (name, stem(name)))

    def column(self, name: str) -> Column | None:
        value = self.given.values.get(name)
        return value if isinstance(value, Column) else None

    def changed(self, change: Any) -> "Instance":
        """With a function applied to every expression."""
        observed = {
            change(e): None if v is None else change(v) for e, v in self.given.observed.items()
        }
        given = replace(self.given, observed=observed, events=tuple(map(change, self.given.events)))
        return replace(
            self,
            program=_changed(self.program, change),
            given=given,
            wanted=tuple(map(change, self.wanted)),
        )


def _changed(program: Program, change: Any) -> Program:
    declarations = {
        name: replace(
            d,
            rule=transformed(d.rule, change),
            plate=d.plate and d.plate._replace(length=change(d.plate.length)),
        )
        for name, d in program.declarations.items()
    }
    shapes = {name: tuple(map(change, shape)) for name, shape in program.shapes.items()}
    return replace(program, declarations=declarations, shapes=shapes)


def _check_names(program: Program, given: Given, wanted: Iterable[sp.Basic]) -> None:
    asked = [
        *wanted,
        *given.observed,
        *given.events,
        *(v for v in (*given.values.values(), *given.observed.values()) if isinstance(v, Expr)),
    ]
    known = program.names | {stem(s.name) for expr in asked for s in expr.free_symbols}
    for name in (*given.values, *given.symbolic):
        if stem(name) not in known:
            raise ModelError(
                f"{name} is not a name in this model.{near_match(name, program.names)}"
            )
    for pick in (pick for expr in asked for pick in expr.atoms(Pick)):
        whole = pick.args[0]
        is_new = whole.is_Symbol and whole.name not in program.names | given.values.keys()
        if is_new and any(stem(s.name) in program.scope.declared for s in pick.free_symbols):
            raise ModelError(
                f"{whole} is no list in this model, and a query cannot stand inside another."
                f" Ask for {whole}[...] first, and put its answer in."
            )
    for expr in (*given.observed, *given.events):
        names = sorted(stem(s.name) for s in expr.free_symbols if not isinstance(s, Index))
        if names and program.names.isdisjoint(names):
            raise ModelError(
                f"{names[0]} is not a name in this model.{near_match(names[0], program.names)}"
            )


def _fit(size: Expr, actual: int, name: str, constants: dict[Expr, Expr]) -> None:
    """Read a length off the data, or check it against them."""
    left = put(size, constants)
    line = (
        coefficients(left, min(left.free_symbols, key=str)) if len(left.free_symbols) == 1 else None
    )
    if line:
        constants[min(left.free_symbols, key=str)] = (actual - line[0]) / line[1]
    elif left.is_number and left != actual:
        said = f"{size} is {left}" if size != left else f"the model says {left}"
        raise ModelError(f"{name} has {actual} values, but {said}. Make them agree.")


def _implied(
    d: Declaration, data: Column, program: Program, given: Given
) -> Iterator[tuple[Expr, int]]:
    """What these data fix unless it is given: the end of a chain, and the total of counts."""
    if d.plate and d.plate.first > 1:
        starts = {component(d.name, k).name for k in range(1, d.plate.first)}
        if starts <= program.declarations.keys() and starts.isdisjoint(given.values):
            yield d.plate.length, len(data)
    if isinstance(d.rule, VectorLaw) and d.rule.name in _COUNTS and len(data):
        trials, row = d.rule.written[0][1], data[0] if d.plate else data
        names = {stem(s.name) for s in trials.free_symbols}
        is_flat = len(data.shape) == (2 if d.plate else 1)
        if is_flat and names.isdisjoint({*program.scope.declared, *given.values}):
            counts = [row[k] for k in range(data.shape[-1])]
            if counts and all(k.is_Integer and k >= 0 for k in counts) and not varies(trials):
                yield trials, int(sum(counts))


def _through_each_other(constants: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """With a = b and b = 2, a is 2. A value that leads back to its own name is refused."""
    needs = {
        x: value.free_symbols & constants.keys() for x, value in constants.items() if value != x
    }
    found: dict[Expr, Expr] = {}
    try:
        for x in TopologicalSorter(needs).static_order():
            found[x] = put(constants[x], found) if needs.get(x) else constants[x]
    except CycleError as cycle:
        x = min(cycle.args[1], key=str)
        raise ModelError(
            f"{x} = {constants[x]} defines {x} through itself. Use a new name on the right."
        ) from None
    return found


def _constants(program: Program, given: Given, elements: set[str]) -> dict[Expr, Expr]:
    constants: dict[Expr, Expr] = {}
    for name, value in given.values.items():
        d = program.declarations.get(name)
        if d and d.plate and not isinstance(value, Column):
            if value.has(Listed):
                raise ModelError(
                    f"{name} is arithmetic on lists, which text does not repeat or join as Python"
                    f' does. Write its values out, or pass them as {{"{name}": values}}.'
                )
            raise ModelError(f"{name} is a plate, so it needs a list: write {name} = [{value}].")
        if stem(name) not in program.scope.declared and not isinstance(value, Column):
            constants[Element(name) if name in elements else sp.Symbol(name)] = value
    constants = _through_each_other(constants)
    for name, value in given.values.items():
        d = program.declarations.get(name)
        if not isinstance(value, Column) or (d and d.plate and d.plate.first != 1):
            continue
        sizes = program.shapes.get(name) or (
            (program.lengths[name],) if name in program.lengths else ()
        )
        if len(sizes) > len(value.shape) and sizes[1] != 1 and len(value):
            raise ModelError(f"{name} is a matrix, so give it as a list of rows.")
        for size, actual in zip(sizes, value.shape, strict=False):
            _fit(size, actual, name, constants)
    for event in given.events:  # the c of z[i] > c[i]
        names = [e.name for e in event.atoms(Element)]
        size = next((program.lengths[name] for name in names if name in program.lengths), None)
        for name in names if size is not None else ():
            if isinstance(value := given.values.get(name), Column):
                _fit(size, len(value), name, constants)
    for name, value in given.values.items():
        if isinstance(value, Column) and (d := program.declarations.get(name)):
            for size, actual in _implied(d, value, program, given):
                if put(size, constants).free_symbols:
                    _fit(size, actual, name, constants)
    return constants


def _gathered(program: Program, given: Given, constants: Mapping[Expr, Expr]) -> Given:
    """Values for single elements of a constant that runs along a plate, as its column."""
    columns = {}
    for name in {stem(n) for n in given.values if n != stem(n)} - program.scope.declared:
        size = put(program.lengths.get(name, sp.nan), constants)
        is_flat = len(program.shapes.get(name, ())) < 2
        if is_flat and size.is_Integer and size <= MAX_UNROLLED and name not in given.values:
            elements = [component(name, k) for k in range(1, size + 1)]
            columns[name] = Column(name, tuple(constants.get(e, e) for e in elements))
    return replace(given, values={**given.values, **columns})


def _with_lengths(program: Program, given: Given, constants: Mapping[Expr, Expr]) -> Given:
    """Where a plate's length is a variable of the model, its data observe that too."""
    for size, actual in constants.items():
        if (d := program.declarations.get(size.name)) is None:
            continue
        said = given.values.get(d.name, None if d.is_random else put(d.rule, constants))
        if isinstance(said, Expr) and said.is_number and said != actual:
            raise d.error(f"{size} is {said}, but the data make it {actual}. Make them agree.")
        if any(own.is_random for own in needed(program, [d.name]).declarations.values()):
            given = given.plus(Given({d.name: actual}))
    return given


def needed(program: Program, names: Iterable[str]) -> Program:
    """These variables and their ancestors. A variable with no observed descendant sums to 1."""
    parts: dict[str, list[str]] = {}
    for name in program.declarations:
        parts.setdefault(stem(name), []).append(name)
    seen: set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        for own in (
            [name]
            if name in program.declarations and name != stem(name)
            else parts.get(stem(name), ())
        ):
            if own not in seen:
                seen.add(own)
                pending += program.declarations[own].uses
    return replace(
        program, declarations={n: d for n, d in program.declarations.items() if n in seen}
    )


def _runs_along(expr: sp.Basic, program: Program) -> set[str]:
    """The plates that a formula takes element by element."""
    if isinstance(expr, Statistic | Pick | MatrixNode):
        return set()
    if expr.is_Symbol:
        return {expr.name} & program.lengths.keys()
    return set().union(*(_runs_along(arg, program) for arg in expr.args))


def declaration_of(expr: Expr, program: Program) -> Declaration:
    """A formula as a derived quantity that is named by its own text."""
    along = _runs_along(expr, program)
    plate = next((d.plate for n, d in program.declarations.items() if n in along and d.plate), None)
    rule = put(expr, {sp.Symbol(n): Element(n) for n in along}) if plate else expr
    return Declaration(str(expr).translate(str.maketrans("[]", "()")), rule, plate)


def _components_as_formulas(program: Program, given: Given) -> Given:
    """A component of a derived vector, such as eta[1], is a formula in the variables."""
    vectors = {n for n, d in program.declarations.items() if not (d.is_random or d.plate)}
    own = [n for n in (*given.values, *given.symbolic) if stem(n) in vectors and n not in vectors]
    if not own:
        return given
    return Given(
        {name: value for name, value in given.values.items() if name not in own},
        tuple(name for name in given.symbolic if name not in own),
        {**given.observed, **{sp.Symbol(name): given.values.get(name) for name in own}},
        given.events,
    )


def _lists_named(program: Program, given: Given) -> tuple[Program, Given]:
    """A formula that is observed as a list, as in floor(y) = [1, 2], as a derived quantity."""
    for expr, value in given.observed.items():
        new = declaration_of(expr, program) if value is None or isinstance(value, Listed) else None
        if new is None or (value is None and not new.plate):
            continue
        name = new.name
        program = replace(program, declarations={**program.declarations, name: new})
        rest = replace(given, observed={e: v for e, v in given.observed.items() if e != expr})
        given = rest.plus(
            Given(symbolic=(name,)) if value is None else Given({name: as_column(value, name)})
        )
    return program, given


def bound(
    program: Program, given: Given, wanted: Iterable[sp.Basic], also: Iterable[str] = ()
) -> Instance:
    """The instance for a question. `also` names declarations to keep in any case."""
    wanted = tuple(wanted)
    _check_names(program, given, wanted)
    check_given(program, given, wanted)
    check_properties(program.assumptions, given.values)
    program, given = _lists_named(program, _components_as_formulas(program, given))
    # Named now, before values are put in and plates are written out.
    readings = {e: Reading(e) if v is None else v for e, v in given.observed.items()}
    given = replace(given, observed=readings)
    asked = [*wanted, *given.observed, *given.events]
    elements = {*program.lengths, *(e.name for expr in asked for e in expr.atoms(Element))}
    constants = _constants(program, given, elements)
    given = _with_lengths(program, _gathered(program, given, constants), constants)
    for d in program.declarations.values():
        if (
            d.plate
            and (n := put(d.plate.length, constants)).is_number
            and not (n.is_Integer and n >= 0)
        ):
            raise d.error(f"the length of {d.name} must be a whole number, at least 0, but is {n}.")
    whole = _changed(program, lambda e: put(e, constants)) if constants else program
    names = [
        *given.values,
        *given.symbolic,
        *also,
        *(s.name for e in asked for s in e.free_symbols),
    ]
    values = {
        n: v if isinstance(v, Column) else put(v, constants)
        for n, v in given.values.items()
        if isinstance(v, Column) or stem(n) in program.scope.declared
    }
    instance = Instance(Program({}), replace(given, values=values), wanted, constants, whole)
    instance = instance.changed(lambda e: put(e, constants)) if constants else instance
    if has_vectors(whole):
        vectors = Vectors(whole, given)
        whole = vectors.in_model()
        instance = replace(instance.changed(vectors.in_question), whole=whole)
    check_places(whole, given, instance.questions)
    return replace(instance, program=needed(whole, names))


def _written_out(instance: Instance, names: set[str]) -> dict[str, range]:
    """The plates to unroll: those named, and all that are tied to them element by element."""
    plates = {name: d for name, d in instance.program.declarations.items() if d.plate}
    ties = [
        {name, *(e.name for x in expressions(d.rule) for e in x.atoms(Element))} & plates.keys()
        for name, d in plates.items()
    ]
    ties += [{e.name for e in expr.atoms(Element)} & plates.keys() for expr in instance.questions]
    while more := {name for tie in ties if tie & names for name in tie} - names:
        names = names | more
    found = {}
    for name in names:
        plate = plates[name].plate
        assert plate
        if not plate.length.is_Integer:
            raise ModelError(
                f"this question needs the elements of {name} one by one. Give {plate.length} a"
                " value, or give the data."
            )
        found[name] = range(plate.first, plate.length + 1)
    if sum(map(len, found.values())) > MAX_UNROLLED:
        raise TooComplex(
            f"this question needs more than {MAX_UNROLLED:,} elements of {min(names)} one by one."
            " Ask about a summary of them, or use fewer."
        )
    return found


def unrolled(instance: Instance, names: set[str]) -> Instance:
    """The instance with these plates written as scalar variables y[1], y[2], ..."""
    ranges = _written_out(instance, names)

    def entry(name: str, k: int) -> Expr:
        own = instance.column(name) if name not in instance.program.declarations else None
        return component(name, k) if own is None else listed(own[k - 1])

    def at(expr: sp.Basic, k: int) -> sp.Basic:
        expr = expanded(expr)
        return put(
            expr,
            {e: S(k) if isinstance(e, Index) else entry(e.name, k) for e in expr.atoms(Element)},
        )

    def places(expr: sp.Basic) -> range | None:
        name = next((e.name for e in expr.atoms(Element) if e.name in ranges), None)
        if name is None:
            return None
        before = component(name, 1).name in instance.program.declarations  # the start of a chain
        return range(1 if before else ranges[name].start, ranges[name].stop)

    def expanded(expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, Statistic) and (own := places(expr)) is not None:
            return over_items(type(expr), tuple(at(expr.body, k) for k in own))
        if isinstance(expr, Pick) and expr.args[0].is_Symbol:
            for k in expr.args[1:]:
                if k.is_number and not k.is_Integer:
                    raise ModelError(f"an index of {expr.args[0]} is {k}. Use whole numbers.")
            return (
                rebuilt(expr, [expr.args[0], *map(expanded, expr.args[1:])])
                if varies(expr)
                else Pick(*map(expanded, expr.args))
            )
        return rebuilt(expr, [expanded(arg) for arg in expr.args]) if expr.args else expr

    declarations: list[Declaration] = []
    values, symbolic = dict(instance.given.values), list(instance.given.symbolic)
    for name, d in instance.program.declarations.items():
        if name not in ranges or not d.plate:
            declarations.append(replace(d, rule=transformed(d.rule, expanded)))
            continue
        for k in ranges[name]:
            rule = transformed(d.rule, lambda e, k=k: expanded(at(e, k)))  # type: ignore[misc]
            declarations.append(replace(d, name=component(name, k).name, rule=rule, plate=None))
        if isinstance(column := values.pop(name, None), Column):
            start = (
                min(1, ranges[name].start)
                if len(column) != len(ranges[name])
                else ranges[name].start
            )
            if start + len(column) != ranges[name].stop:
                raise ModelError(
                    f"{name} has {len(column)} values, but its plate ends at"
                    f" {ranges[name].stop - 1}. Make them agree."
                )
            values |= {component(name, k).name: value for k, value in enumerate(column, start)}
    events = [at(e, k) for e in instance.given.events if varies(e) for k in places(e) or ()]
    events += [expanded(e) for e in instance.given.events if not varies(e) or places(e) is None]
    observed: dict[Expr, Expr | None] = {}
    for formula, value in instance.given.observed.items():
        first = observed.setdefault(expanded(formula), value)  # max(y) is min(y) if n is 1
        if first is not None and value is not None and first != value:
            events.append(compare("==", first, value))
    given = Given(values, tuple(symbolic), observed, tuple(events))
    wanted = tuple(map(expanded, instance.wanted))
    program = assembled(declarations, instance.program.assumptions, instance.program.shapes)
    kept = [
        *values,
        *symbolic,
        *(s.name for e in (*wanted, *observed, *events) for s in e.free_symbols),
    ]
    return replace(instance, program=needed(program, kept), given=given, wanted=wanted)
