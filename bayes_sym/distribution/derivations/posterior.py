"""The derivation of a scalar distribution: which argument fits, and that argument."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import boolean, within
from bayes_sym.algebra.steps import Piece, Step
from bayes_sym.algebra.terms import Term, Terms, multiplied, put_all
from bayes_sym.calculus.equations import solved
from bayes_sym.calculus.joint import Factor
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.recognition import recognise
from bayes_sym.distribution.derivations import kernels, tables
from bayes_sym.distribution.derivations.factors import (
    Named,
    is_jeffreys,
    jeffreys,
    prepared,
    product_lines,
    unknowns_of,
)
from bayes_sym.distribution.derivations.integrals import (
    asides,
    eliminating,
    integrate,
    over,
    simplified,
)
from bayes_sym.distribution.derivations.script import Posterior, Script, density, slots_for
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Source
from bayes_sym.numeric.nodes import Series
from bayes_sym.numeric.substitution import put
from bayes_sym.render.derivation import EQUAL, PROPORTIONAL, Line
from bayes_sym.render.nodes import Distributed, Quantity, Random, indicator, times


def is_declared(source: Source, x: Expr) -> bool:
    """Can the model be asked about x? The engine also makes variables of its own."""
    return x.name.partition("[")[0] in source.program.scope.declared


def only_unknown(source: Source, m: Marginal) -> Expr | None:
    """The one declared variable that the target is a formula in."""
    own = m.target.free_symbols & set(unknowns_of(m.solution.pieces))
    return own.pop() if len(own) == 1 and is_declared(source, *own) else None


def own_prior(m: Marginal) -> tuple[Piece, list[Expr]] | None:
    """The target's piece and its unknown parents, if nothing else depends on the target."""
    pieces = m.solution.pieces
    own = [piece for piece in pieces if m.x in {*piece.variables, *Factor(piece.terms).symbols}]
    if len(own) != 1 or own[0].variables != (m.x,) or own[0].role != "prior":
        return None
    return own[0], [
        u for u in unknowns_of(pieces) if u != m.x and u in Factor(own[0].terms).symbols
    ]


def _finished(script: Script, m: Marginal, posterior: Posterior, terms: Terms) -> Posterior:
    """After lines that end in the density itself. Its law is read off them, to keep their names."""
    if not m.law:
        return replace(posterior, terms=terms)
    x, named = posterior.x, None
    if len(terms) == 1 and not terms[0].symbols.isdisjoint(script.names):
        kernel = kernel_of(terms[0].powers, x, script.outer.given(kernels.range_of(m, x)))
        match = recognise(kernel, *m.ends, script.outer, prefer=m.law.family)
        named = match.law if match and match.law.family is m.law.family else None
    reason = f"{kernels.article(m.law)} {'mass function' if m.discrete else 'density'}"
    return kernels.recognised(script, posterior, m.law, named, reason)


def _stated(script: Script, m: Marginal, posterior: Posterior, piece: Piece) -> Posterior:
    if is_jeffreys(piece.source):
        script.inside = kernels.range_of(m, m.x)
        jeffreys(script, piece, posterior.quantity())
        if m.law:
            found = kernels.recognised(script, posterior, m.law, m.law, "normalise")
            script.say("So {0}.", Distributed((m.x,), posterior.given, m.law))
            return found
    if m.law and not m.atoms:
        if posterior.given:
            script.say("No data bear on {0}, so it keeps its prior:", posterior.x)
        return kernels.recognised(script, posterior, m.law, m.law, "the prior")
    script.inside = kernels.range_of(m, m.x)
    relation, where = EQUAL if m.solution.proper else PROPORTIONAL, boolean(within(m.x, *m.ends))
    script.line(
        script.sum(piece.terms),
        "the prior",
        relation=relation,
        left=posterior.quantity(),
        where=where,
    )
    if not m.solution.proper:
        script.say("Its integral is infinite, so this prior is improper.")
    return replace(posterior, terms=piece.terms)


def average(script: Script, base: Posterior, g: Expr, left: Expr, reason: str) -> None:
    """The first line of an expectation: g against the density, by name."""
    body = times(
        g, base.quantity(script.sum(base.terms, script.outer) if not base.masses else None)
    )
    if base.masses:
        script.line(Quantity("shown", Series(body, (base.x,))), reason, left=left)
    else:
        script.line(over(script, body, base.x, *base.ends), reason, left=left, minor=True)


def _predictive(
    script: Script, source: Source, m: Marginal, posterior: Posterior, piece: Piece, parent: Expr
) -> Posterior:
    base, x = derive(script, source.asking(parent)), posterior.x
    script.know(m.facts)
    script.variables, script.inside = (x,), ()
    script.say("Average the distribution of {0} over that of {1}:", Random(x), Random(parent))
    values, masses = tables.values_of(m) if not m.spans else [], {}
    own = [c for c in Factor(piece.terms).region if not mentions(c.gap, (parent,))]
    outer, script.outer = script.outer, script.outer.given(() if values else own)
    for value in values[:4] or [x]:
        given = Term(points=((x, value),) if values else ())
        terms = [
            replace(t, points=tuple(p for p in t.points if p[0] != x))
            for t in multiplied([[given], piece.terms, base.terms])
        ]
        target = sp.Eq(x, value, evaluate=False) if values else x
        answer = m.pdf(value)
        left = density(target, posterior.given, m.discrete or bool(values), answer)
        average(
            script,
            base,
            density(target, (parent,), m.discrete or bool(values)),
            left,
            "total probability",
        )
        after, _ = integrate(script, terms, parent, "put in the densities")
        if values:
            script.result(answer)
        elif not m.law:
            script.result(simplified(script, after), where=boolean(within(x, *m.ends)))
    script.outer = outer
    if values:
        masses = {value: m.mass(value) for value in values}
        return (
            tables.table(script, source, m, posterior)
            if len(values) > 4
            else tables.with_masses(posterior, masses)
        )
    return _finished(script, m, posterior, [t.on(own) for t in after])


def _transformed(
    script: Script, source: Source, m: Marginal, posterior: Posterior, old: Expr
) -> Posterior | None:
    """The density of a formula in one variable, by a change of variable."""
    base, z = derive(script, source.asking(old)), posterior.x
    script.know(m.facts.declaring([z] * m.discrete, [z]))
    if (
        base.discrete
        or len(base.terms) != 1
        or m.discrete
        or m.target.has(sp.Piecewise, sp.Max, sp.Min, sp.Abs)
    ):
        return None
    (term,) = base.terms
    step = solved(replace(term, equations=((m.target - z, 0),)), old, script.outer)
    roots = [dict(t.points)[old] for t in step.after] if step else []
    if (
        not step
        or not roots
        or any(root.has(sp.Piecewise) or not root.free_symbols for root in roots)
    ):
        return None
    script.variables, script.inside = (z,), kernels.range_of(m, z)
    solutions = [sp.Eq(old, root, evaluate=False) for root in dict.fromkeys(roots)]
    script.say(
        f"Solving {{0}} gives {slots_for(solutions, 1)}. Change the variable:",
        sp.Eq(z, m.target, evaluate=False),
        *solutions,
    )
    jacobian = sp.Abs(sp.Derivative(old, z, evaluate=False), evaluate=False)
    reason = "density times Jacobian" + ", summed over the roots" * (len(solutions) > 1)
    script.line(
        Quantity("shown", times(base.quantity(), jacobian)),
        reason,
        left=posterior.quantity(put(m.pdf(m.x), {m.x: z})),
    )
    terms = [replace(t, points=()) for t in step.after]
    script.line(
        script.sum(terms),
        "put in the root",
        where=sp.true if m.law else boolean(within(z, *m.ends)),
    )
    return _finished(script, m, posterior, terms)


def dropped(
    script: Script, factors: list[Named], variables: list[Expr], tight: bool
) -> list[Term] | None:
    """The line without the constant factors. Returns what is left, if that is plain."""
    if any(t.points or t.equations for f in factors for t in f.terms):
        return None
    kept, shown, changed = [], [], False
    for factor in factors:
        terms = list(factor.terms)
        if len(terms) == 1:
            powers, was = kernels.varying(script, terms[0].powers, variables)
            own = tuple(c for c in terms[0].region if mentions(c.gap, variables))
            terms, changed = [Term(powers, own)], changed or was
        kept.append(terms)
        shown.append(terms[0].value if len(terms) == 1 else script.sum(terms))
    if changed:
        if isinstance(written := script.parts[-1], Line) and written.left is None:
            script.parts[-1] = replace(written, minor=True)
        region = tuple(c for terms in kept for c in shared_region(terms))
        flag = indicator(script.outer.essential(region)) if tight else S.One
        reason = (
            f"drop factors free of {slots_for(variables)}"
            if len(variables) < 4
            else "drop constants"
        )
        script.line(times(*shown, flag), reason, *variables, relation=PROPORTIONAL)
    return multiplied(kept)


def _by_bayes(script: Script, m: Marginal, posterior: Posterior) -> Posterior:
    solution, x = m.solution, posterior.x
    factors, steps = prepared(
        script, solution.pieces, posterior.given, m.eliminated.steps, m.target.free_symbols
    )
    unknowns = unknowns_of(f.piece for f in factors)
    alone = unknowns == [x] and not steps
    terms = [
        replace(t, points=tuple((x, v) for _, v in t.points)) for t in put_all(m.terms, {m.x: x})
    ]
    exact = m.law.term(x) if m.law else None
    answer = exact.value * indicator(exact.region) if exact else None
    whole = all(u in script.outer.integers for u in unknowns)
    left = posterior.quantity(answer) if alone else density(unknowns, posterior.given, whole)
    tight = product_lines(script, factors, left, PROPORTIONAL if posterior.given else EQUAL)
    own = dropped(script, factors, unknowns, tight)
    product = own[0] if own and len(own) == 1 else None
    if not alone:
        others = [u for u in unknowns if u != x]
        if x not in unknowns:
            script.say("Let {0}.", sp.Eq(x, m.target, evaluate=False))
        eliminating(script, others)
        asides(script, _renamed(steps, m.x, x))
        script.say("What is left depends on {0} alone:", x)
        script.variables, script.inside = (x,), kernels.range_of(m, x)
        left, product, tight = posterior.quantity(answer), None, False
        if len(terms) == 1 and not terms[0].points:
            product = Term(kernels.varying(script, terms[0].powers, [x])[0], terms[0].region)
        value = script.factors(product.powers) if product else script.sum(terms)
        script.line(value, "the marginal", relation=PROPORTIONAL, left=left)
    elif product is None and len({t.dimension for t in multiplied(f.terms for f in factors)}) > 1:
        script.inside = kernels.range_of(m, x)
        script.say("Where the data have a mass, it outweighs any density. With only those terms:")
        if len({term.dimension for term in terms}) > 1:
            whole = put(m.pdf(m.x), {m.x: x})
            script.line(whole, "normalise", left=posterior.quantity())
            return replace(posterior, terms=[Term.of(whole)])
        script.line(script.sum(terms), relation=PROPORTIONAL, left=left)
    elif product is None:
        script.inside, terms = kernels.range_of(m, x), own or terms
        script.line(script.sum(terms), "multiply out", relation=EQUAL if own else PROPORTIONAL)
    if not solution.proper:
        script.say("Its integral is infinite, so this prior is improper.")
        return replace(posterior, terms=terms)
    named = None
    if product is not None:
        powers, named = kernels.collect(script, m, x, product.powers, left, tight)
        ends = within(x, *m.ends)
        terms = [Term(powers, (*ends, *(script.outer.given(ends).undecided(product.region) or ())))]
    if m.law:
        reason = "a mass function sums to 1" if m.discrete else "a density integrates to 1"
        return kernels.recognised(script, posterior, m.law, named, reason)
    return kernels.normalised(script, m, posterior, terms)


def _renamed(steps: list[Step], old: Expr, new: Expr) -> list[Step]:
    if old == new:
        return steps
    values = {old: new}
    return [
        replace(
            step,
            before=put_all(step.before, values),
            after=put_all(step.after, values),
            slots=tuple(put(slot, values) for slot in step.slots),
            over=step.over and tuple(put(part, values) for part in step.over),
            facts=step.facts
            and type(step.facts)(
                [c.put(values) for c in step.facts.constraints],
                step.facts.integers,
                step.facts.unknowns,
            ),
        )
        for step in steps
    ]


def derive(script: Script, source: Source, m: Marginal | None = None) -> Posterior:
    """Write the derivation of the source's distribution."""
    m = m or Marginal(source.solution)
    solution = m.solution
    script.know(m.facts)
    x = (
        m.x
        if m.is_variable
        else solution.name
        if solution.name.is_Symbol
        else script.fresh("z", "u", "v")
    )
    script.outer = script.outer.declaring([x] * m.discrete, [x])
    ends = (S.Zero, S.Zero) if m.has_labels else m.ends
    posterior = Posterior(x, solution.conditioning, [], m.discrete, ends)
    own = own_prior(m) if m.is_variable else None
    script.variables = (x,)
    if own and len(own[1]) == 1 and is_declared(source, own[1][0]):
        return _predictive(script, source, m, posterior, own[0], own[1][0])
    if not m.spans and tables.values_of(m):
        if not (m.is_variable or solution.name.is_Symbol):
            script.say("Let {0}.", sp.Eq(x, m.target, evaluate=False))
        return tables.table(script, source, m, posterior)
    if own and not own[1]:
        return _stated(script, m, posterior, own[0])
    old = None if m.is_variable else only_unknown(source, m)
    if old is not None and old != m.target and old in m.joint.unknowns:
        start = len(script.parts)
        if found := _transformed(script, source, m, posterior, old):
            return found
        del script.parts[start:]
    if m.is_scattered:
        script.say(
            "Each value of {0} has the probability of the values that give it.",
            m.target,
        )
        return posterior
    return _by_bayes(script, m, posterior)
