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
from bayes_sym.distribution.derivations.factors import unknowns_of
from bayes_sym.distribution.derivations.integrals import asides
from bayes_sym.distribution.derivations.posterior import derive, only_unknown, own_prior
from bayes_sym.distribution.derivations.script import Posterior, Script, slots_for
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Source
from bayes_sym.errors import ModelError, near_match
from bayes_sym.numeric.substitution import joined
from bayes_sym.render.arrangement import chains
from bayes_sym.render.derivation import Derivation, Prose
from bayes_sym.render.nodes import Distributed, Quantity, Random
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
    "pdf": "The density of {0}",
}
_OTHER_NAMES = {"map": "mode", "lms": "mean", "var": "variance", "sd": "std", "pmf": "pdf"}
_SHOWN_DATA = 12
_LEVELS = {"interval": sp.Rational(19, 20), "hpd": sp.Rational(19, 20)}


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
        items = self.listed_data() * numbers + items + _chains(shown)[:8]
        if items:
            self.script.say(f"Here {slots_for(items)}.", *items)

    def listed_data(self) -> list[sp.Basic]:
        return [sp.Eq(name, Listed(*column), evaluate=False) for name, column in self.data.items()]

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
            if data := writer.listed_data():
                script.say(f"The data are {slots_for(data)}.", *data)
            self.numeric = worked.with_numbers(script, source, m, self.general, self.posterior)


def _summary(
    script: Script, scalar: Scalar, dist: "Distribution", kind: str, g: Expr, value: Any
) -> None:
    """A moment or the mode of g, in symbols and then in numbers."""
    base, formula = scalar.posterior, value
    if scalar.is_worked:
        general = type(dist)(scalar.question.asking(dist.source.solution.name))
        formula = inward(getattr(general, kind)(), dist.source)
    name = dist.source.solution.name if kind == "mode" else g
    left = Quantity(kind, name, base.given, value=formula)
    if kind == "mode":
        summaries.mode(script, base, left, formula)
    else:
        getattr(summaries, kind)(script, base, g, left, formula)
    if scalar.is_worked:
        numbers = worked.numbers_in(scalar.source, formula)
        worked.announce(script, numbers)
        worked.work(
            script, Quantity(kind, name, scalar.numeric.given, value=value), formula, numbers, value
        )


def inward(value: Any, source: Source) -> Any:
    """A result in the plain symbols that the engine works in."""
    if isinstance(value, list | tuple):
        return type(value)(inward(part, source) for part in value)
    back = {own: plain for plain, own in source.outward.items()}
    return value.xreplace(back) if back else value


def _in_numbers(
    script: Script,
    base: Posterior,
    dist: "Distribution",
    kind: str,
    args: Sequence[Any],
    value: Any,
) -> None:
    left = Quantity(kind, base.x, base.given, args[0] if args else None)
    script.inside = ()
    if kind == "pdf":
        at = None if args[0] == dist.source.solution.name else args[0]
        if at is not None:
            kind = "mass" if base.discrete else "density"
            script.result(value, "at this point", Quantity(kind, base.x, base.given, at))
    elif kind == "hpd":
        script.say(
            "The highest-density region holds every value whose density is above some height, which is lowered until the region has probability {0}.",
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
    event, given, value = solution.name, solution.conditioning, inward(value, source)
    writer = Writer(source, [event], given, solution.joint.facts)
    own = [
        s for s in event.free_symbols if s.name.partition("[")[0] in source.program.scope.declared
    ]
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
    solution, law = source.solution, getattr(dist, "law", None)
    targets, given = joints.targets_of(solution), solution.conditioning
    writer.conditions(solution.joint.facts, not source.program.shapes)
    if not joints.regression(script, source):
        if solution.block is None:
            joints.joint_lines(script, solution, set(solution.target.free_symbols))
        else:
            script.say(
                "The likelihood and the prior are of the same form in the unknowns, so their matrices add."
            )
    script.inside = ()
    if law is None and not solution.target.is_Matrix:
        law = dist.marginal.law
    if law is not None:
        script.say("So {0}.", Distributed(targets, given, law))
    elif kind is None:
        script.say("No family has this kernel. Dividing by its integral gives the density.")
    if kind is not None:
        how = (
            "the joint maximum"
            if kind == "mode"
            else "of this family"
            if law
            else "from the marginals"
        )
        script.result(value, how, Quantity(kind.replace("pdf", "density"), targets, given))


def derivation(
    dist: "Distribution", of: str | None = None, *args: Any, alone: bool = False
) -> Derivation:
    """How a distribution was derived, and then its summary `of`."""
    kind = None if of is None else _OTHER_NAMES.get(str(of).lower(), str(of).lower())
    if kind is not None and kind not in _TITLES:
        raise ModelError(
            f"a derivation is of one of {', '.join(_TITLES)}, not {of!r}.{near_match(kind, _TITLES)}"
        )
    args = tuple(exact(arg, "the level") if not isinstance(arg, list) else arg for arg in args) or (
        (_LEVELS[kind],) if kind in _LEVELS else ()
    )
    if kind in ("quantile", "pdf") and not args:
        raise ModelError(f'say which: derivation("{kind}", 0.9).')
    source = dist.source
    solution, result = source.solution, dist if kind is None else getattr(dist, kind)(*args)
    name, given = solution.name, solution.conditioning
    writer = Writer(source, [name], given, solution.joint.facts)
    script, value = writer.script, None if kind is None else inward(result, source)
    if solution.block is not None or solution.target.is_Matrix:
        _vector(writer, dist, kind, args, value)
    elif kind == "mean" and not dist.marginal.is_variable and only_unknown(dist.marginal) is None:
        by_steps(writer, source, [Term.of(solution.target)], Quantity(kind, name, given), value)
    else:
        m, inner = dist.marginal, source
        x = only_unknown(m) if kind in ("mean", "variance", "std") and not m.is_variable else None
        if x is not None and x in m.joint.unknowns:
            inner = source.asking(x)
            m = Marginal(inner.solution)
        scalar = Scalar(writer, inner, m)
        if alone and kind:
            script.parts.clear()
        if kind is not None and (kind != "pdf" or args[0] != name):
            script.say(_TITLES[kind] + ":", Random(name))
        g = solution.target if inner is not source else scalar.posterior.x
        if kind in ("mean", "mode"):
            _summary(script, scalar, dist, kind, g, value)
        elif kind in ("variance", "std", "covariance"):
            _summary(script, scalar, dist, "variance", g, inward(dist.variance(), source))
            if kind == "std":
                script.result(value, "its square root", Quantity(kind, g, given))
        elif kind is not None:
            _in_numbers(script, scalar.numeric, dist, kind, args, value)
    what = "The posterior of {0}" if given else "The distribution of {0}"
    if (
        given
        and solution.block is None
        and not solution.target.is_Matrix
        and dist.marginal.is_variable
    ):
        own = own_prior(dist.marginal)
        what = "The predictive distribution of {0}" if own and own[1] else what
    return writer.close(result, _TITLES.get(kind or "", what), Random(name))
