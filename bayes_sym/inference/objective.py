"""The ranges and densities of Flat() and Jeffreys() priors, and the Fisher information."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Statistic, mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import total as plate_total
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import split, switches
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.solving import as_bound, isolate_all, spans
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.families import compound
from bayes_sym.families.record import PROBABILITY, Law
from bayes_sym.inference.binding import Instance, bound, needed
from bayes_sym.inference.network import Network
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


def _score_products(
    terms: Terms, parameters: Sequence[Expr], variables: Iterable[Expr], facts: Facts
) -> Iterator[tuple[Term, Any]]:
    """Each case of a density, with the matrix whose mean is the information."""
    rough = any(switches(term, parameters) for term in terms)
    whole = terms[0] if len(terms) == 1 else Term.of(total(terms, facts))
    for term in split(whole, {*parameters, *variables}, facts):
        if term.value == 0:
            continue
        scores = [log_slope(term.parted([p])[1], p) for p in parameters]
        n = len(parameters)
        if rough:  # a kink has no second derivative
            yield term, sp.Matrix(n, n, lambda i, j, s=scores: s[i] * s[j])
        else:
            yield term, sp.Matrix(n, n, lambda i, j, s=scores: -s[i].diff(parameters[j]))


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


def information(
    instance: Instance, names: Sequence[str], ranges: Region, by_law: bool = False
) -> Any:
    """The expected information matrix about these parameters, the other parameters held fixed.

    A summary counts as its whole plate, or if `by_law`, through its own distribution.
    """
    seen = _seen(instance, names, by_law)
    program = needed(instance.whole, seen)
    noise = {
        n
        for name in seen
        if name in program.declarations and not program.declarations[name].is_random
        for n in program.declarations[name].uses
    }
    below = set(names)
    for name, d in program.declarations.items():
        below |= {name} if d.uses & below else set()
    fixed = {
        n
        for n, d in program.declarations.items()
        if n in names or (d.is_random and not d.plate and n not in {*seen, *noise, *below})
    }
    program = Program(
        {n: d for n, d in program.declarations.items() if n not in fixed}, (), program.shapes
    )
    columns = {
        n: v
        for n, v in instance.given.values.items()
        if n in program.names and stem(n) not in instance.whole.scope.declared
    }
    model = resolved(bound(program, Given(columns, tuple(seen)), ()), by_law)
    network = Network(model, {})
    parameters = [sp.Symbol(name) for name in names]
    result = _of_counts(model, network, parameters)
    reduced = network.joint([p for p in network.pieces if p.length is None]).eliminated()
    readings = {v for p in network.pieces if p.role != "prior" for v in p.variables} | {
        e.value for e in model.equations
    }
    own = [c for c in network.constraints if mentions(c.gap, readings)]
    known = [
        above(c.gap) if c.op == ">=" and mentions(c.gap, parameters) else c
        for c in (*network.constraints, *ranges)
        if c not in own
    ]
    if any(mentions(c.gap, parameters) for c in own):
        raise ModelError(
            f"the support of the data depends on {', '.join(names)}, so the Fisher information is"
            " not defined. Write a prior with Density(...)."
        )
    scalars = [x for x in readings if not isinstance(x, Element)]
    blocks: list[tuple[Terms, Expr | None]] = [(f.terms, None) for f in reduced.factors]
    blocks += [(p.each, p.length) for p in network.pieces if p.each is not None]
    for terms, n in blocks:
        symbols = frozenset().union(*(term.symbols for term in terms))
        if symbols.isdisjoint(parameters):
            continue
        if not symbols.isdisjoint(network.unknowns):
            raise TooComplex(
                "a hidden variable ties the observations together, so their information about"
                f" {names[0]} does not add up. Write the prior with Density(...)."
            )
        variables = (
            *sorted(scalars, key=str),
            *sorted((x for x in readings & symbols if isinstance(x, Element)), key=str),
        )
        facts = Facts(known, network.integers, variables)
        support = Factor(
            [Term(region=tuple(c for c in own if c.gap.free_symbols & readings <= set(variables)))]
        )
        factors = [support, *(f for f in reduced.factors if f.terms is not terms)]
        for term, products in _score_products(terms, parameters, variables, facts.given(own)):
            whole = Joint((*factors, Factor([term])), variables, facts)
            mean = products.applyfunc(lambda e, j=whole: _integral(j, e))
            if n is not None:
                table = model.tables.get(n)
                mean = mean.applyfunc(
                    lambda e, n=n, t=table, f=facts: (t.value if t else S)(plate_total(e, n, f))
                )
            result += mean
    return result.applyfunc(lambda e: tidy(e, Facts(known, network.integers), True))


def _integral(joint: Joint, expr: Expr) -> Expr:
    """The integral of `expr` against a joint that is already normalised."""
    parts: dict[Expr, Expr] = {}
    for constant, function in summands(expr, joint.facts.unknowns):
        parts[function] = parts.get(function, S.Zero) + constant
    means = {f: total(joint.times([Term.of(f)]).eliminated().terms, joint.facts) for f in parts}
    return sp.Add(*(c * means[f] for f, c in parts.items()))


def objective_priors(model: Resolved) -> dict[str, Terms]:
    """The density of each Flat() or Jeffreys() variable, on its range."""
    nodes = [node for node in model.nodes if isinstance(node.spec, compound.Objective)]
    found: dict[str, Term] = {}
    joint = [node.x for node in nodes if node.spec.name == "Jeffreys"]  # type: ignore[union-attr]
    for node in nodes:
        ends = node.spec.ends  # type: ignore[union-attr]
        earlier = joint[: joint.index(node.x)] if node.x in joint else []
        region, counted = allowed_range(node.x, model, earlier)
        found[node.declaration.name] = Term(
            region=within(node.x, *ends) if ends else region, dimension=int(not counted)
        )
    names = [node.declaration.name for node in nodes if node.x in joint]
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
