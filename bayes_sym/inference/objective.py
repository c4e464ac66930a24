"""The ranges and densities of Flat() and Jeffreys() priors, and the Fisher information."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Statistic, mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, boolean, regions, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import outcomes
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.outcomes import lowest, shared_region, total
from bayes_sym.calculus.solving import as_bound, isolate_all, roots, spans
from bayes_sym.errors import ModelError
from bayes_sym.families import compound
from bayes_sym.families.record import PROBABILITY, Law
from bayes_sym.inference.binding import Instance, bound
from bayes_sym.inference.forward import Forward, unknowns_in
from bayes_sym.inference.network import Network
from bayes_sym.inference.parameters import descendants, parameters_of, with_parameters_listed
from bayes_sym.inference.resolution import Resolved, resolved
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.substitution import put


def _demands(spec: Any) -> Iterator[tuple[Constraint, bool]]:
    """Each constraint that a spec puts on its arguments, and whether the argument is a count."""
    if isinstance(spec, Law):
        for _, value, domain in spec.requirements():
            yield from ((c, domain.whole and value.is_Symbol) for c in domain.region(value))
        yield from ((c, False) for c in spec.ordering())
    elif isinstance(spec, compound.Categorical | compound.Mixture | compound.VectorLaw):
        vectors = [
            getattr(spec, "probabilities", None),
            getattr(spec, "weights", None),
            dict(getattr(spec, "written", ())).get("p"),
        ]
        entries = [
            p
            for vector in vectors
            if vector is not None
            for p in (vector if vector.is_Matrix else vector.args)
        ]
        yield from ((c, False) for p in entries for c in PROBABILITY.region(p))
    for part in (
        *getattr(spec, "parts", ()),
        *(getattr(spec, n) for n in ("inner", "first", "second") if hasattr(spec, n)),
    ):
        yield from _demands(part)


def allowed_range(x: Expr, model: Resolved, after: Iterable[Expr] = ()) -> tuple[Region, bool]:
    """The range that the families using x allow it, and whether they need a whole number.

    It may depend on the variables that x comes `after`, as q <= 1 - p does.
    """
    whole = model.instance.whole
    formulas = {d.symbol: d.rule for d in whole.declarations.values() if not d.is_random}
    specs = [node.spec for node in model.nodes]
    specs += [
        compound.transformed(d.rule, lambda e: put(e, formulas))
        for n, d in whole.declarations.items()
        if d.is_random and not any(stem(m) == n for m in model.declarations)
    ]
    others = {s for node in model.nodes for s in node.symbols} | {
        d.symbol for d in whole.declarations.values()
    }
    region, counted = [], False
    for (gap, op), is_count in (demand for spec in specs for demand in _demands(spec)):
        if not mentions(gap, (x,)) or gap.has(sp.Piecewise):
            continue
        if gap.is_Mul:  # an exposure is positive: it is x that is bounded
            gap = sp.Mul(*(f for f in gap.args if f.is_number or mentions(f, (x,))))
        while gap.is_Pow and not mentions(gap.exp, (x,)) and not gap.exp.is_even:
            gap = gap.base
        if gap.is_Pow and gap.base == x and op == ">":  # the sigma of var=sigma^2 is positive
            gap = x
        if (
            not mentions(gap, others - {x, *(after if as_bound(Constraint(gap, op), x) else ())})
            and gap.atoms(Element) <= {x}
            and not Facts().entails(Constraint(gap, op))
        ):
            region.append(Constraint(gap, op))
            counted |= is_count
    if not all(as_bound(c, x) for c in region):
        options = isolate_all([tuple(above(c.gap) for c in region)], x, Facts())
        ranges = spans(Term(region=options[0]), x, Facts()) if len(options) == 1 else []
        region = (
            list(within(x, *ranges[0][1:]))
            if len(ranges) == 1 and not ranges[0].term.powers
            else region
        )
    return tuple(dict.fromkeys(region)), counted


def _moving_support(parameters: Sequence[Expr]) -> ModelError:
    return ModelError(
        f"the support of the data depends on {', '.join(map(str, parameters))}, so the Fisher"
        " information is not defined. Write a prior with Density(...)."
    )


def _jumps(cases: Terms, edge: Constraint, readings: set[Expr], facts: Facts) -> bool:
    """May a density, given in cases, jump across this boundary of one of them?"""
    x = min(edge.gap.free_symbols & readings, key=str)
    places = roots(edge.gap, x, facts)
    signs = {edge.gap: 1, -edge.gap: -1}
    jump = sp.Add(*(signs.get(c.gap, 0) * term.value for term in cases for c in term.region))
    return not places or any(tidy(put(jump, {x: at}), facts, True) != 0 for at, _ in places)


def _cases(terms: Terms, parameters: Sequence[Expr], readings: set[Expr], facts: Facts) -> Terms:
    """A density in cases that do not overlap, each smooth."""
    parts = [part for term in terms for part in split(term, {*parameters, *readings}, facts)]
    if len(parts) == 1:
        return parts
    found = []

    def note(present: Terms, _: Terms, known: Facts) -> Expr:
        if present:
            region = tuple(c for c in known.constraints if c not in facts.constraints)
            height = total([replace(term, dimension=0) for term in lowest(present)], known)
            found.append(Term.of(height, facts.essential(region)))
        return S.Zero

    outcomes.cases([parts, [Term()]], facts, note)
    return [term for term in found if term.value != 0]


def _edges(cases: Terms, parameters: Sequence[Expr], readings: set[Expr]) -> set[Constraint]:
    """The boundaries in the data that move with the parameters."""
    found = (c for term in cases for c in term.region)
    return {c for c in found if mentions(c.gap, parameters) and mentions(c.gap, readings)}


def _score_products(
    cases: Terms, parameters: Sequence[Expr], readings: set[Expr], facts: Facts
) -> sp.Tuple:
    """Each case of a density as its condition, then the entries whose mean is the information."""
    edges, found = _edges(cases, parameters, readings), []
    if any(_jumps(cases, edge, readings, facts) for edge in edges):
        raise _moving_support(parameters)
    certain = [c for c in shared_region(cases) if c not in edges]
    for term in cases:
        scores = [log_slope(term.parted([p])[1], p) for p in parameters]
        if edges:  # a kink has no second derivative
            entries = [a * b for a in scores for b in scores]
        else:
            entries = [-score.diff(p) for score in scores for p in parameters]
        found.append(sp.Tuple(boolean(c for c in term.region if c not in certain), *entries))
    return sp.Tuple(*found)


def _seen(instance: Instance, names: Sequence[str], by_law: bool) -> list[str]:
    """The variables whose information counts: the observed, or with none, the children."""
    program, given = instance.whole, instance.given
    found = [n for n in (*given.values, *given.symbolic) if stem(n) in program.scope.declared]
    found += [
        stem(s.name)
        for e in (*given.observed, *given.events)
        for s in e.free_symbols
        if stem(s.name) in program.scope.declared
    ]
    if by_law:
        return found
    for name in found:  # a summary stands for its plate
        d = program.declarations.get(name)
        if d and not d.is_random and d.rule.has(Statistic):  # type: ignore[union-attr]
            found += [n for n in d.uses if n in program.declarations]
    found = [
        n
        for n in found
        if n not in names
        and not any(
            e.has(Statistic) and not d.is_random
            for d in [program.declarations.get(n)]
            if d
            for e in compound.expressions(d.rule)
        )
    ]
    if found:
        return list(dict.fromkeys(found))
    reached = set(names)
    for name, d in program.declarations.items():
        if d.uses & reached:
            found.append(name) if d.is_random else reached.add(name)
    return found


def _of_counts(model: Resolved, network: Network, parameters: Sequence[Expr]) -> Any:
    """Take each multinomial out of the network, and add up their n sum(dp dp'/p).

    Its score is linear in the counts, so their means do, and no outcomes need be listed.
    """
    result = sp.zeros(len(parameters))
    for node in model.nodes:
        if getattr(node.spec, "name", "") != "Multinomial" or node.length is not None:
            continue
        (_, n), (_, chances) = node.spec.written  # type: ignore[union-attr]
        others = [p for p in network.pieces if p.name != node.declaration.name]
        used = {s for piece in others for term in piece.terms for s in term.symbols}
        own = n.free_symbols | chances.free_symbols
        if used.isdisjoint(node.symbols) and own.isdisjoint(network.unknowns):
            network.pieces = others
            for p in chances if chances.is_Matrix else chances.args:
                slope = sp.Matrix([p]).jacobian(parameters)
                result += n * slope.T * slope / p if p != 0 else 0 * result
    return result


def _sampling_program(
    instance: Instance, parameters: Sequence[Expr], given: Given, by_law: bool
) -> Program:
    """The model of what is given, with these parameters and the others as constants."""
    model = resolved(with_parameters_listed(bound(instance.whole, given, parameters)), by_law)
    network = Network(model, {name: [term] for name, term in _ranges(model).items()})
    for x in parameters:
        if x not in network.supports:
            raise ModelError(
                f"the Fisher information is about scalar parameters, and {x} has several entries."
                " Declare each on its own, and write the mean in them."
            )
        if x in network.integers or all(
            dict(t.points).get(x) is not None for t in network.supports[x]
        ):
            raise ModelError(
                f"{x} is discrete, and the Fisher information is a derivative. Give it a"
                " continuous prior."
            )
    keep = set(parameters)
    fixed = set(parameters_of(network, keep)) - descendants(network, keep) | keep
    names = {p.name for p in network.pieces if p.role == "prior" and fixed & set(p.variables)}
    program = model.instance.program
    return Program(
        {n: d for n, d in program.declarations.items() if n not in names}, (), program.shapes
    )


def information(
    instance: Instance, names: Sequence[str], ranges: Region, by_law: bool = False
) -> Any:
    """The expected information matrix about these parameters, the other parameters held fixed.

    A summary counts as its whole plate, or if `by_law`, through its own distribution.
    """
    parameters, seen = [sp.Symbol(name) for name in names], tuple(_seen(instance, names, by_law))
    declared, size = instance.whole.scope.declared, len(names)
    columns = {n: v for n, v in instance.given.values.items() if stem(n) not in declared}
    program = _sampling_program(instance, parameters, Given(columns, seen), by_law)
    columns = {n: v for n, v in columns.items() if n in program.names}
    model = resolved(bound(program, Given(columns, seen), ()), by_law)
    network = Network(model, {})
    result = _of_counts(model, network, parameters)
    # The information adds up along a plate unless a hidden variable ties its elements together.
    plates = [p for p in network.pieces if p.each is not None and not unknowns_in(p, network)]
    joint = network.joint([p for p in network.pieces if p not in plates])
    ranges += joint.weights(())
    reduced = replace(joint, facts=joint.facts.given(ranges)).eliminated()
    readings = {v for p in network.pieces if p.role != "prior" for v in p.variables} | {
        e.value for e in model.equations
    }
    own = [c for c in network.constraints if mentions(c.gap, readings)]
    if any(mentions(c.gap, parameters) for c in own):
        raise _moving_support(parameters)
    powers = (p for e in model.equations for p in e.expr.atoms(sp.Pow) if p.exp.is_negative)
    divisors = [Constraint(p.base, "!=") for p in powers if not mentions(p, network.supports)]
    known = Facts(
        (
            above(c.gap) if c.op == ">=" and mentions(c.gap, parameters) else c
            for c in (*network.constraints, *ranges, *divisors)
            if c not in own
        ),
        network.integers - readings,
    )
    facts = known.given(own).declaring(network.integers, readings)
    forward = Forward(model.instance.program, Given(columns), known=known)

    def cases(terms: Terms) -> Terms:
        symbols = frozenset().union(*(term.symbols for term in terms))
        if symbols.isdisjoint(parameters):
            return []
        return _cases(terms, parameters, readings, facts)

    blocks = [found for factor in reduced.factors if (found := cases(factor.terms))]
    if len(blocks) > 1 and any(_edges(block, parameters, readings) for block in blocks):
        blocks = [cases(reduced.terms)]  # second derivatives add up over factors; squares do not
    tables = [_score_products(block, parameters, readings, facts) for block in blocks]
    for piece in plates:
        if found := cases(piece.each or ()):
            table = _score_products(found, parameters, readings, facts)
            outside = [c for c in own if not c.gap.has(Element)]
            whole = {x for x in network.integers if not isinstance(x, Element)}
            one = _means(*forward.element(table, known.given(outside).declaring(whole)))
            sums = (forward.along(entry, piece.length, facts) for entry in one)
            tables.append(sp.Tuple((sp.true, *sums)))
    for table in tables:
        result += sp.Matrix(size, size, _means(*forward.joint(table, {})[:2]))
    return result.applyfunc(lambda e: tidy(e, known, True))


def _means(joint: Joint, table: sp.Basic) -> list[Expr]:
    """The mean of each column of a table, whose rows each start with the condition for them."""
    rows = []
    for when, *entries in (row.args for row in table.args):
        case = joint.times([Term(region=region) for region in regions(when)])
        rows.append([_integral(case, entry) for entry in entries])
    return [sp.Add(*column) for column in zip(*rows, strict=True)]


def _integral(joint: Joint, expr: Expr) -> Expr:
    """The integral of `expr` against a joint that is already normalised."""
    parts: dict[Expr, Expr] = {}
    for constant, function in summands(expr, joint.facts.unknowns):
        parts[function] = parts.get(function, S.Zero) + constant
    means = {f: total(joint.times([Term.of(f)]).eliminated().terms, joint.facts) for f in parts}
    return sp.Add(*(c * means[f] for f, c in parts.items()))


def _ranges(model: Resolved) -> dict[str, Term]:
    """Each Flat() or Jeffreys() variable as flat on its range."""
    found: dict[str, Term] = {}
    earlier: list[Expr] = []
    for node in model.nodes:
        if isinstance(node.spec, compound.Objective):
            is_joint, ends = node.spec.name == "Jeffreys", node.spec.ends
            region, counted = allowed_range(node.x, model, earlier if is_joint else [])
            found[node.declaration.name] = Term(
                region=within(node.x, *ends) if ends else region, dimension=int(not counted)
            )
            earlier += [node.x] if is_joint else []
    return found


def objective_priors(model: Resolved) -> dict[str, Terms]:
    """The density of each Flat() or Jeffreys() variable, on its range."""
    found = _ranges(model)
    names = [n.declaration.name for n in model.nodes if getattr(n.spec, "name", "") == "Jeffreys"]
    if names:
        ranges = tuple(c for name in names for c in found[name].region)
        facts = Facts(above(c.gap) for c in ranges)
        volume = tidy(
            information(model.instance, names, ranges).det(method="berkowitz"), facts, True
        )
        if volume == 0:
            raise ModelError(
                f"nothing observed depends on {', '.join(names)}, so Jeffreys() has no information"
                " to go on. Check the names."
            )
        kernel = Term(collected([(volume, S.Half)], facts)).parted(map(sp.Symbol, names))[1]
        found[names[-1]] = found[names[-1]].scaled(kernel)
    return {name: [term] for name, term in found.items()}
