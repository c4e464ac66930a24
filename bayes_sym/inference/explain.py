"""The derivation behind a query, and the model itself in LaTeX and in plain text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.terms import multiplied
from bayes_sym.calculus.outcomes import lowest
from bayes_sym.calculus.rules import pieces
from bayes_sym.distribution.derivations import assembly, factors, summaries
from bayes_sym.distribution.derivations.integrals import asides, integrate
from bayes_sym.distribution.derivations.script import Posterior, slots_for
from bayes_sym.inference import answers
from bayes_sym.inference.likelihood import likelihood_of
from bayes_sym.inference.question import Question, evidence
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.notation.queries import Query
from bayes_sym.render.derivation import EQUAL, PROPORTIONAL, Derivation, Line, Statement
from bayes_sym.render.nodes import Quantity
from bayes_sym.render.printer import context_of
from bayes_sym.render.statements import context_in, statements
from bayes_sym.render.style import style_of
from bayes_sym.render.text import TextPrinter


def _evidence(question: Question, value: Expr) -> Derivation:
    """The marginal likelihood of a plate, or its likelihood if the unknowns are given."""
    program, name = question.program, question.target.name
    fixed = {*question.given.values, *question.given.symbolic}
    given = [c for c in question.conditioning() if not c.has(question.target)]
    rest = {n: d for n, d in program.declarations.items() if n not in fixed or n == name}
    whole = question.given.plus(Given(symbolic=(name,)))
    _, joint, network = evidence(replace(program, declarations=rest), whole)
    writer = assembly.Writer(question, [question.target], [question.target, *given], joint.facts)
    script, observed = writer.script, [question.target]
    named, steps = factors.prepared(script, network.pieces, observed, joint.steps, set(), given)
    unknowns = factors.unknowns_of(f.piece for f in named)
    discrete = not any(term.dimension for term in joint.terms)
    left = Quantity("mass" if discrete else "density", observed, given)
    if len(unknowns) == 1 and not any(t.equations for f in named for t in f.terms):
        script.say("The evidence is the likelihood, averaged over the prior:")
        integrate(
            script, multiplied(f.terms for f in named), unknowns[0], "total probability", left
        )
        left = None
    elif unknowns:
        script.say(
            f"The evidence is the joint density with {slots_for(unknowns)} eliminated.", *unknowns
        )
        asides(script, steps)
    elif isinstance(script.parts[-1], Line):
        left = None
    script.inside = ()
    script.result(value, "simplify", left)
    return writer.close(value, "The evidence of {0}", question.target)


def _likelihood(question: Question, kind: str, value: Any) -> Derivation:
    x, network, given = question.target, question.network, question.conditioning()
    joint, parameters = likelihood_of(network, network.model.wanted[0].free_symbols)
    writer = assembly.Writer(question, [x], given, joint.facts)
    script, left = (
        writer.script,
        Quantity(kind, x.args if isinstance(x, Listed) else x, value=value),
    )
    writer.conditions(joint.facts, True)
    terms = lowest(joint.terms)
    spans = pieces(terms[0], x, joint.facts) if len(terms) == 1 and parameters == [x] else []
    if parameters:
        named, _ = factors.prepared(script, network.pieces, given, (), set())
        own = [Posterior(x, (), [term], False, (low, high)) for term, low, high in spans]
        script.inside = factors.supports(named)
        script.line(
            script.sum(terms),
            "the likelihood",
            relation=PROPORTIONAL if not network.has_evidence else EQUAL,
            left=Quantity("likelihood", parameters),
        )
    if kind == "fisher_information":
        log = sp.log(Quantity("likelihood", parameters), evaluate=False)
        if x.is_Symbol:
            curvature = Quantity("mean", -sp.Derivative(log, (x, 2), evaluate=False), parameters)
            script.line(curvature, "definition", left=left)
        script.result(
            value, "differentiate, then average over the data", None if x.is_Symbol else left
        )
        return writer.close(value, "The Fisher information about {0}", x)
    if len(spans) == 1 and x not in joint.facts.integers:
        summaries.mode(script, own[0], left, value, lambda v: Quantity("likelihood", x, value=v))
    else:
        script.result(value, "the joint maximum of the likelihood", left)
    return writer.close(value, "The maximum-likelihood estimate of {0}", x)


def explain(
    program: Program, values: Given, query: Query, outward: Mapping[Expr, Expr]
) -> Derivation:
    """`values` are those that the model was built with."""
    kind, target = query.kind, query.target
    question = Question(program, values.plus(query.given), target, outward, warn=True)
    declared = program.declarations.get(getattr(target, "name", ""))
    is_plate = kind == "pdf" and declared is not None and declared.plate is not None
    leaf = is_plate and not any(
        target.name in d.uses for d in program.declarations.values() if d.is_random
    )
    if kind in ("prob", "mle", "fisher_information") or leaf:
        result = answers.answer(program, values, query, outward)
        value = question.inward(result)
        if kind == "prob":
            found = assembly.probability(question, value)
        else:
            found = _evidence(question, value) if leaf else _likelihood(question, kind, value)
        return replace(found, result=result)
    dist = answers.distribution(question)
    args = [list(arg.args) if isinstance(arg, Listed) else arg for arg in query.args]
    found = assembly.derivation(dist, None if kind == "distribution" else kind, *args)
    if kind == "covariance" and isinstance(target, Listed) and len(target.args) == 2:
        return replace(found, result=found.result[0, 1])
    return found


def _extras(program: Program, values: Given) -> list[sp.Basic]:
    """What the model assumes, and the numbers that it was built with."""
    numbers = (
        sp.Eq(sp.Symbol(n), v, evaluate=False)
        for n, v in values.values.items()
        if not isinstance(v, Column)
    )
    return [*program.assumptions, *numbers]


def model_latex(
    program: Program,
    values: Given,
    style: Any = None,
    symbols: Any = None,
    width: float | None = None,
) -> str:
    """The model as an align* block."""
    parts = list(statements(program, program.declarations.values()))
    parts += [Statement(fact, "assumed") for fact in program.assumptions]
    parts += [
        Statement(equation, "given")
        for equation in _extras(program, values)[len(program.assumptions) :]
    ]
    context = context_in(program, (), values.values.values(), Facts())
    return Derivation(parts, context=context).latex(style, symbols, width=width)


def model_text(program: Program, values: Given) -> str:
    """The model in its own notation."""
    rules = [d.rule for d in program.declarations.values()]
    printer = TextPrinter(style_of(None), context_of([*rules, *_extras(program, values)]))
    lines = [
        f"{name}: {'Matrix' if len(shape) > 1 else 'Vector'}({printer.listed(shape)})"
        for name, shape in program.shapes.items()
    ]
    for d in program.declarations.values():
        printer.index = d.plate.index.name if d.plate else "i"
        loop = ""
        if d.plate:
            first, last = printer.show(d.plate.first), printer.factor(d.plate.length)
            loop = f" for {printer.index} in {first}..{last}"
        lines.append(
            f"{printer.show(d.symbol)} {'~' if d.is_random else '='} {printer.whole(d.rule)}{loop}"
        )
    lines += [f"assume {printer.show(fact)}" for fact in program.assumptions]
    for name, value in values.values.items():
        shown = f"data of length {len(value)}" if isinstance(value, Column) else printer.show(value)
        lines.append(f"# {name}: {shown}")
    return "\n".join(lines)
