"""A whole derivation: the model, the posterior, and what was asked of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import boolean, regions
from bayes_sym.algebra.data import Column, exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.terms import Term
from bayes_sym.distribution.derivations import joints, summaries, worked
from bayes_sym.distribution.derivations.factors import in_family_form, is_jeffreys, unknowns_of
from bayes_sym.distribution.derivations.integrals import asides
from bayes_sym.distribution.derivations.posterior import (
    derive,
    is_declared,
    only_unknown,
    own_prior,
)
from bayes_sym.distribution.derivations.script import Posterior, Script, slots_for
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Source
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families.compound import VectorLaw
from bayes_sym.families.record import Law
from bayes_sym.numeric.substitution import joined
from bayes_sym.render.arrangement import chains
from bayes_sym.render.derivation import Derivation, Prose, Statement
from bayes_sym.render.fitting import mapped
from bayes_sym.render.nodes import Distributed, Quantity, Random, meaning
from bayes_sym.render.statements import ancestors, context_in, statements

if TYPE_CHECKING:
    from bayes_sym.distribution.scalar import Distribution

_TITLES = {
    "mean": "The mean of {0}",
    "variance": "The variance of {0}",
    "std": "The standard deviation of {0}",
    "covariance": "The covariance of {0}",
    "mode": "The MAP estimate of {0}",
    "median": "The median of {0}",
    "quantile": "A quantile of {0}",
    "interval": "A credible interval for {0}",
    "hpd": "The highest-density region of {0}",
    "pdf": "The distribution of {0} at one point",
}
_OTHER_NAMES = {"map": "mode", "lms": "mean", "var": "variance", "sd": "std", "pmf": "pdf"}
_SHOWN_DATA, _SHOWN_ENTRIES = 12, 25
_MOMENTS = ("mean", "variance", "std", "covariance")
_LEVELS = dict.fromkeys(("interval", "hpd"), (0.95,))


class Writer:
    """Opens with the model, and closes into a Derivation."""

    def __init__(
        self, source: Source, asked: Iterable[sp.Basic], given: Sequence[sp.Basic], facts: Facts
    ) -> None:
        program, values = source.program, source.in_symbols()[1]
        observed = [s.name.partition("[")[0] for part in given for s in part.free_symbols]
        wanted = [s.name for part in asked for s in part.free_symbols]
        numbers = [
            x for v in values.values() for x in (_first_items(v) if isinstance(v, Column) else [v])
        ]
        # Jeffreys' prior is made from the variables that depend on it.
        rules = {d.name for d in ancestors(program, wanted) if is_jeffreys(d.rule)}
        wanted += [d.name for d in program.declarations.values() if d.uses & rules and not observed]
        self.context = context_in(program, observed, [*numbers, *asked, *given], facts)
        tag = "n" if self.context.plates else "1"
        self.script = Script(self.context.names, facts, tag, bool(self.context.decimals))
        self.script.say("The model:")
        self.script.parts += statements(program, ancestors(program, [*observed, *wanted]))
        self.data = {
            sp.Symbol(name): value
            for name, value in values.items()
            if isinstance(value, Column) and len(value.shape) == 1 and len(value) <= _SHOWN_DATA
        }
        self.constants = {
            sp.Symbol(name): value
            for name, value in values.items()
            if name in program.names - program.scope.declared and not isinstance(value, Column)
        }

    def conditions(self, facts: Facts, numbers: bool) -> None:
        """What the constants satisfy, and their values if the derivation is in numbers."""
        own = [c for c in facts.constraints if c.gap.free_symbols]
        shown = boolean(Facts((), facts.integers).essential(tuple(own)))
        items = [sp.Eq(*pair, evaluate=False) for pair in self.constants.items()] * numbers
        items = items + _chains(shown)[:8]
        if items:
            self.script.say(f"Here {slots_for(items)}.", *items)
        if numbers:
            self.show_data()

    def show_data(self) -> None:
        """The columns that are short enough to read."""
        data = [sp.Eq(name, Listed(*column), evaluate=False) for name, column in self.data.items()]
        if len(data) == 1:
            self.script.say("The data are {0}.", *data)
        elif data:
            self.script.say("The data:")
            self.script.parts += [Statement(column) for column in data]

    def close(self, result: Any, title: str, *slots: Any) -> Derivation:
        script = self.script
        context = replace(self.context, names=frozenset(script.taken), facts=script.outer)
        return Derivation(tuple(script.parts), result, Prose(title, slots), context)


def _first_items(column: Column) -> list[Any]:
    items = [column[k] for k in range(min(len(column), 20))]
    return [
        x for item in items for x in (_first_items(item) if isinstance(item, Column) else [item])
    ]


def _chains(condition: sp.Basic) -> list[sp.Basic]:
    found = []
    for chain in chains(condition) if condition is not sp.true else ():
        links = [
            sp.Rel(a, b, op, evaluate=False)
            for a, op, b in zip(chain[::2], chain[1::2], chain[2::2], strict=False)
        ]
        found.append(joined(sp.And, links))
    return found


class Scalar:
    """A scalar's posterior, derived in symbols where numbers then go into the formulas."""

    def __init__(self, writer: Writer, source: Source, m: Marginal) -> None:
        self.source, self.m, script = source, m, writer.script
        found = worked.general(source, m)
        self.question, self.general = found or (source, m)
        script.outer = self.general.facts
        writer.conditions(self.general.solution.joint.facts, found is None)
        self.posterior = self.numeric = derive(script, self.question, self.general)
        self.is_worked = found is not None
        if found:
            writer.show_data()
            self.numeric = worked.with_numbers(script, source, m, self.general, self.posterior)


def _summary(
    script: Script, scalar: Scalar, dist: "Distribution", kind: str, g: Expr, value: Any
) -> None:
    """A moment or the mode of g, in symbols and then in numbers."""
    base, formula = scalar.posterior, value
    if scalar.is_worked:
        general = type(dist)(scalar.question.asking(dist.source.solution.name))
        formula = dist.source.inward(getattr(general, kind)())
    name = dist.source.solution.name if kind == "mode" else g
    left = Quantity(kind, name, base.given, value=formula)
    if kind == "mode":
        summaries.mode(script, base, left, formula)
    else:
        getattr(summaries, kind)(script, base, g, left, formula)
    if kind == "mean" and base.law and base.given and g == base.x:
        summaries.weighted_average(script, scalar.question, formula)
    if scalar.is_worked:
        numbers = worked.numbers_in(scalar.source, formula)
        worked.announce(script, numbers)
        worked.work(
            script, Quantity(kind, name, scalar.numeric.given, value=value), formula, numbers, value
        )


def _at_point(script: Script, base: Posterior, at: Expr, value: Expr) -> None:
    left: Expr | None = Quantity(
        "mass" if base.discrete else "density", base.x, base.given, at, value
    )
    if base.law and at.is_number and value != 0:
        formula = in_family_form(base.law, at)
        if not meaning(formula).has(sp.nan, sp.zoo):
            script.line(formula, left=left)
            left = None
    script.result(value, "", left)


def _in_numbers(
    script: Script, base: Posterior, kind: str, args: Sequence[Any], value: Any
) -> None:
    left = Quantity(kind, base.x, base.given, args[0] if args else None)
    script.inside = ()
    if kind == "pdf":
        _at_point(script, base, args[0], value)
    elif kind == "hpd":
        script.say(
            "The highest-density region holds every value whose density is above some "
            "height, which is lowered until the region has probability {0}.",
            args[0],
        )
        script.line(
            value if len(value) > 1 else value[0],
            left=left,
            relation="≈" if all(end.is_number for pair in value for end in pair) else "=",
        )
    elif kind == "interval":
        summaries.quantiles(
            script, base, dict(zip(((1 - args[0]) / 2, (1 + args[0]) / 2), value, strict=True))
        )
        rounded = all(end.is_number for end in value) and not all(end.is_Integer for end in value)
        script.line(list(value), "equal tails", left=left, relation="≈" if rounded else "=")
    else:
        summaries.quantiles(script, base, {args[0] if args else S.Half: value})


def by_steps(
    writer: Writer, source: Source, terms: Sequence[Term], left: Expr, value: Expr
) -> None:
    """An average over several unknowns: a ratio of two integrals of the joint."""
    script, solution = writer.script, source.solution
    writer.conditions(solution.joint.facts, True)
    keep = set(solution.target.free_symbols)
    if not joints.regression(script, source):
        joints.joint_lines(script, solution, keep)
    joint = solution.joint
    script.say(
        "Then {0} is a ratio. Above the bar, the joint is weighted by what is asked about:", left
    )
    asides(script, joint.times(terms).eliminated().steps[len(joint.steps) :])
    if solution.conditioning:
        script.say("Below the bar stands the joint's own total:")
        asides(script, joint.normalised.steps[len(joint.steps) :])
    script.inside = ()
    script.result(value, "divide", left)


def probability(source: Source, value: Expr) -> Derivation:
    """`source` asks about an event."""
    solution = source.solution
    event, given, value = solution.name, solution.conditioning, source.inward(value)
    writer = Writer(source, [event], given, solution.joint.facts)
    own = [s for s in event.free_symbols if is_declared(source, s)]
    left = Quantity("prob", event, given, value=value)
    if len(own) == 1 and solution.block is None and own[0] in unknowns_of(solution.pieces):
        inner = source.asking(own[0])
        scalar = Scalar(writer, inner, Marginal(inner.solution))
        writer.script.say("The probability of the event:")
        summaries.probability(writer.script, scalar.numeric, solution.target, left, value)
    else:
        by_steps(writer, source, [Term(region=r) for r in regions(solution.target)], left, value)
    return writer.close(value, "The probability that {0}", Random(event))


def _vector(
    writer: Writer, dist: "Distribution", kind: str | None, args: Sequence[Any], value: Any
) -> None:
    script, source = writer.script, dist.source
    solution = source.solution
    law = getattr(dist, "law", None) if solution.target.is_Matrix else dist.marginal.law
    targets, given = joints.targets_of(solution), solution.conditioning
    writer.conditions(solution.joint.facts, True)
    if not joints.regression(script, source):
        if solution.block is None:
            joints.joint_lines(script, solution, set(solution.target.free_symbols))
        else:
            joints.in_numbers(script, solution.block)
    script.inside = ()
    if law is not None and all(
        len(arg) <= _SHOWN_ENTRIES for arg in law.args if isinstance(arg, sp.MatrixBase)
    ):
        if not isinstance(law, Law):
            law = VectorLaw(law.family.name, tuple(law.params.items()))
        script.say("So {0}.", Distributed(targets, given, law))
    elif law is not None:
        script.say(f"So the posterior is of the {law.family.name} family.")
    elif kind is None and not joints.is_symbolic_lasso(solution):
        script.say("No family has this kernel. Dividing by its integral gives the density.")
    if kind is not None:
        how = (
            "the joint maximum"
            if kind == "mode"
            else "by its family"
            if law
            else "by the marginals"
        )
        left = Quantity(
            kind.replace("pdf", "density"),
            targets,
            given,
            args[0] if args and kind != "pdf" else None,
        )
        script.result(value, how, left)


def _scalar(
    writer: Writer,
    dist: "Distribution",
    kind: str | None,
    args: Sequence[Any],
    value: Any,
    alone: bool,
) -> None:
    script, source, m = writer.script, dist.source, dist.marginal
    name, g = source.solution.name, None
    if kind in _MOMENTS and not m.is_variable:
        # A moment of a formula needs only the posterior of the variables in it.
        x = only_unknown(source, m)
        if x is None and kind == "mean":
            left = Quantity(kind, name, source.solution.conditioning)
            by_steps(writer, source, [Term.of(m.target)], left, value)
            return
        if x in m.joint.unknowns:
            g, source = m.target, source.asking(x)
            m = Marginal(source.solution)
    scalar = Scalar(writer, source, m)
    known, g = scalar.numeric, scalar.posterior.x if g is None else g
    if kind is None:
        return
    if alone:
        script.parts.clear()
        if known.law:
            script.say("Recall that {0}.", Distributed((known.x,), known.given, known.law))
    script.say(_TITLES[kind] + ":", Random(name))
    if kind in ("mean", "mode"):
        _summary(script, scalar, dist, kind, g, value)
    elif kind in _MOMENTS:
        _summary(script, scalar, dist, "variance", g, source.inward(dist.variance()))
        if kind == "std":
            script.result(value, "its square root", Quantity(kind, g, known.given))
    else:
        _in_numbers(script, known, kind, args, value)


def _title(dist: "Distribution") -> str:
    solution = dist.source.solution
    if not solution.conditioning:
        return "The distribution of {0}"
    is_variable = not solution.target.is_Matrix and dist.marginal.is_variable
    own = own_prior(dist.marginal) if is_variable else None
    return "The predictive distribution of {0}" if own and own[1] else "The posterior of {0}"


def _request(of: str | None, args: Sequence[Any]) -> tuple[str | None, tuple[Any, ...]]:
    """The method that was asked for, and its arguments."""
    if of is None:
        return None, ()
    kind = _OTHER_NAMES.get(str(of).lower(), str(of).lower())
    if kind not in _TITLES:
        raise ModelError(
            f"a derivation is of one of {', '.join(_TITLES)}, not {of!r}."
            + near_match(kind, _TITLES)
        )
    args = args or _LEVELS.get(kind, ())
    wanted = int(kind in ("quantile", "pdf", *_LEVELS))
    if len(args) != wanted:
        raise ModelError(f'write derivation("{kind}"{", 0.9" * wanted}).')
    return kind, tuple(arg if isinstance(arg, list) else exact(arg, "the argument") for arg in args)


def derivation(
    dist: "Distribution", of: str | None = None, *args: Any, alone: bool = False
) -> Derivation:
    """How a distribution was derived, and then its summary `of`."""
    (kind, args), source = _request(of, args), dist.source
    solution = source.solution
    if kind == "mode" and joints.is_symbolic_lasso(solution):
        kind = None  # its steps end in the minimisation, which no formula solves
    result = dist if kind is None else getattr(dist, kind)(*args)
    if kind == "pdf" and args == (solution.name,):
        kind = None  # the density as a whole is what the posterior's own steps reach
    writer = Writer(source, [solution.name], solution.conditioning, solution.joint.facts)
    value = None if kind is None else mapped(result, source.inward)
    if solution.block is not None or solution.target.is_Matrix:
        _vector(writer, dist, kind, args, value)
    else:
        _scalar(writer, dist, kind, args, value, alone)
    return writer.close(result, _TITLES[kind] if kind else _title(dist), Random(solution.name))
