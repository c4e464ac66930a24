"""The factors of Bayes' rule: each piece of the joint with its name, and how it came about."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Mean, Product, Statistic, Total, mentions, varies
from bayes_sym.algebra.constraints import Region, at_least, equal
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import total
from bayes_sym.algebra.steps import Piece, Step
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.joint import Factor
from bayes_sym.calculus.outcomes import lowest, shared_region
from bayes_sym.distribution.derivations.integrals import asides
from bayes_sym.distribution.derivations.script import Script, density, slots_for
from bayes_sym.families.compound import Objective
from bayes_sym.families.record import Law
from bayes_sym.render.arrangement import is_decimal
from bayes_sym.render.derivation import EQUAL, PROPORTIONAL
from bayes_sym.render.nodes import Grouped, Plus, Quantity, Raised, Random, substituted, times


class Named(NamedTuple):
    """The density of `targets` given the other unknowns in it."""

    piece: Piece
    targets: tuple[sp.Basic, ...]
    terms: Terms
    discrete: bool

    @property
    def symbols(self) -> frozenset[Expr]:
        return Factor(self.terms).symbols

    def quantity(self, unknowns: Sequence[Expr], value: Expr | None = None) -> Expr:
        given = [x for x in unknowns if x in self.symbols and x not in self.targets]
        if self.piece.role == "event":
            return Quantity("prob", self.targets, given, value=value)
        return density(self.targets, given, self.discrete, value)


def unknowns_of(pieces: Iterable[Piece]) -> list[Expr]:
    return [x for piece in pieces if piece.role == "prior" for x in piece.variables]


def is_summarised(piece: Piece, conditioning: Sequence[sp.Basic]) -> bool:
    """Is a plate seen only through summaries? Its likelihood is then known up to a constant."""
    return any(isinstance(x, Element) and x.name == piece.name for x in piece.variables) and (
        sp.Symbol(piece.name) not in conditioning
    )


def _on_surface(piece: Piece) -> Piece:
    """Where a vector's last entry is fixed by the others, a book still writes that entry."""
    if len(piece.variables) < 2 or len(piece.terms) != 1 or not piece.terms[0].points:
        return piece
    (term,) = piece.terms
    entry = {value: x for x, value in term.points}
    powers = tuple((entry.get(base, base), exponent) for base, exponent in term.powers)
    region = [c for x, value in term.points for c in (at_least(x), equal(x, value))]
    return replace(piece, terms=[replace(term, powers=powers, points=()).on(region)])


def _mass_first(script: Script, terms: Terms) -> Terms:
    """An observation that has a mass has no density: those terms are dropped, or kept apart."""
    masses = lowest(terms)
    region = shared_region(masses)
    if len(masses) == len(terms) or any(t.points or t.region != region for t in masses):
        return terms
    if not region:
        return masses
    if len(region) > 1 or mentions(region[0].gap, script.outer.unknowns):
        return terms
    apart = (t if t in masses else t.on([region[0].negated()]) for t in terms)
    return [replace(term, dimension=masses[0].dimension) for term in apart]


def _named(script: Script, piece: Piece, conditioning: Sequence[sp.Basic]) -> Named:
    own = sp.Symbol(piece.name)
    targets = next(((c,) for c in conditioning if isinstance(c, sp.Eq) and c.lhs == own), (own,))
    if piece.role == "prior":
        targets, piece = piece.variables, _on_surface(piece)
        fixed = set.intersection(*({x for x, _ in term.points} for term in piece.terms))
        discrete = (script.outer.integers | fixed).issuperset(targets)
    elif piece.role == "equation":
        discrete = script.outer.is_integer(piece.source)
    elif isinstance(piece.source, Law):
        discrete = piece.source.family.discrete
    else:
        discrete = not any(term.dimension for term in piece.terms)
    targets = (piece.source,) if piece.role == "event" else targets
    return Named(piece, targets, _mass_first(script, piece.terms), discrete)


def supports(factors: Iterable[Named]) -> Region:
    """Where the unknowns lie before any data."""
    return tuple(c for f in factors if f.piece.role == "prior" for c in Factor(f.terms).region)


def _centred(script: Script, each: Term, n: Expr) -> None:
    """Why a sum of squares about the unknown splits at the mean of the data."""
    unknowns = script.outer.unknowns
    for square in dict(each.powers).get(S.Exp1, S.Zero).atoms(sp.Pow):
        if not (square.exp == 2 and square.base.is_Add and mentions(square, unknowns)):
            continue
        datum = sp.Add(*(part for part in square.base.args if varies(part)))
        if datum == 0 or mentions(datum, unknowns) or datum.could_extract_minus_sign():
            continue
        mean, rest = Mean(datum, n), square.base - datum
        split = Raised(Plus(Grouped(datum - mean), Grouped(mean + rest)), S(2))
        script.say("First split the sum of squares at the mean of the data:", minor=True)
        whole = Total(square, n)
        script.line(Total(split, n), "add and subtract {0}", mean, left=whole, minor=True)
        script.line(total(square, n, script.facts), "the cross terms sum to 0", minor=True)


def _plate(script: Script, factor: Named, unknowns: Sequence[Expr], seen: bool) -> None:
    piece, n = factor.piece, factor.piece.length
    if n is None or not piece.each or len(piece.each) > 4:
        return
    hidden = [x for part in piece.parts if part.role == "prior" for x in part.variables]
    if piece.steps and hidden:
        script.say(f"For one observation, eliminate {slots_for(hidden)}:", *hidden)
        asides(script, piece.steps)
    symbolic = any(term.value.has(Statistic) for term in piece.terms) or not n.is_number or not seen
    if symbolic and len(piece.each) == 1:
        _centred(script, piece.each[0], n)
    script.say("The observations are independent, so their likelihood is a product:")
    own = [c for t in piece.each for c in t.region if not mentions(c.gap, unknowns)]
    known = script.facts.given(c for c in own if all(c in t.region for t in piece.each))
    before, script.inside = script.inside, known.constraints
    each = Product(script.sum(piece.each), n)
    checkable = symbolic and seen and not n.is_number
    script.line(
        each if checkable else Quantity("shown", each),
        "independence",
        left=factor.quantity(unknowns),
    )
    value = script.sum(piece.terms)
    found = sorted({s for s in value.atoms(Statistic) if not mentions(s, unknowns)}, key=str)
    reason = "collect the factors" if symbolic else "put in the data"
    script.line(value, reason, relation=EQUAL if seen else PROPORTIONAL)
    script.inside = before
    varying = [Term(collected(t.parted(unknowns)[1]), t.region) for t in piece.terms]
    parts = [
        f
        for t in varying
        for b, e in t.powers
        for f in (b, *(c * g for c, g in summands(e, unknowns) if g != 1 or b is not S.Exp1))
    ]
    parts += [c.gap for t in varying for c in t.region if mentions(c.gap, unknowns)]
    enough = [s for s in found if any(part.has(s) for part in parts)]
    if (
        enough
        and len(enough) <= 4
        and not any(mentions(s, unknowns) for s in value.atoms(Statistic))
    ):
        verb = "is a sufficient statistic" if len(enough) == 1 else "are sufficient statistics"
        script.say(
            f"So {slots_for(enough)} {verb}: the rest of the data only scales the likelihood.",
            *enough,
        )


def _through_noise(
    script: Script, factors: list[Named], steps: list[Step], keep: set[Expr]
) -> tuple[list[Named], list[Step]]:
    """X = Theta + W: the density of W, moved to X, takes the place of both."""
    while steps and steps[0].rule == "change of variable" and (w := steps[0].slots[0]) not in keep:
        own = [step for step in steps if step.rule == steps[0].rule and step.slots[0] == w]
        used = [f for f in factors if w in f.symbols]
        equations = [f for f in used if f.piece.role == "equation"]
        if len(used) != 2 or len(equations) != 1 or any(t.equations for s in own for t in s.after):
            break
        terms = [
            replace(t, points=tuple(p for p in t.points if p[0] != w)) for s in own for t in s.after
        ]
        new = equations[0]._replace(terms=terms)
        factors = [f for f in factors if w not in f.symbols] + [new]
        unknowns = unknowns_of(f.piece for f in factors)
        script.inside = supports(factors)
        script.say(
            "To give this observation, {0}, so the likelihood is the density of {1} "
            "there, times the Jacobian.",
            sp.Eq(*own[0].slots, evaluate=False),
            Random(w),
        )
        script.line(script.sum(terms), "change of variable", left=new.quantity(unknowns))
        steps = [step for step in steps if all(step is not done for done in own)]
    return factors, steps


def is_jeffreys(spec: object) -> bool:
    return isinstance(spec, Objective) and spec.name == "Jeffreys"


def jeffreys(script: Script, piece: Piece, left: Expr) -> None:
    """The information, as far as the prior records it: up to a constant."""
    (x,), prior = piece.variables, piece.terms[0]
    information = Quantity("fisher_information", x)
    log = sp.log(Quantity("likelihood", x), evaluate=False)
    curvature = Quantity("mean", -sp.Derivative(log, (x, 2), evaluate=False), (x,))
    root = prior.parted([x])[1]
    square = script.factors(tuple((base, 2 * exponent) for base, exponent in root))
    script.line(curvature, "the Fisher information", left=information, minor=True)
    script.line(square, "differentiate, then average over the data", relation=PROPORTIONAL)
    script.line(Raised(information, S.Half), "Jeffreys' rule", relation=PROPORTIONAL, left=left)
    script.line(script.factors(root), relation=PROPORTIONAL)


def prepared(
    script: Script,
    pieces: Sequence[Piece],
    conditioning: Sequence[sp.Basic],
    steps: Sequence[Step],
    keep: set[Expr],
    held: Sequence[Expr] = (),
) -> tuple[list[Named], list[Step]]:
    """Write what comes before Bayes' rule. Returns its factors, and the steps that are left.

    `held` are random variables that the question holds fixed.
    """
    factors = [_named(script, p, conditioning) for p in pieces if p.role != "correction"]
    script.inside, unknowns = supports(factors), unknowns_of(pieces)
    script.variables = tuple(unknowns)
    for factor in factors:
        piece = factor.piece
        if is_jeffreys(piece.source):
            if sum(is_jeffreys(other.source) for other in pieces) == 1:
                jeffreys(script, piece, factor.quantity(unknowns))
        elif piece.length is not None:
            _plate(script, factor, [*unknowns, *held], not is_summarised(piece, conditioning))
    factors, left = _through_noise(script, factors, list(steps), keep)
    return sorted(factors, key=lambda f: f.piece.role == "prior"), left


def in_family_form(law: Law, at: Expr) -> Expr:
    """The family's density with the arguments and the point in place, and nothing worked out."""
    template = law.family.template
    values = zip((template.x, *template.parameters), (at, *law.args), strict=True)
    return substituted(Term(template.powers).value, dict(values))


def _written(script: Script, factor: Named) -> Expr:
    """A factor's formula. Where its constant is a long number, the family's own form shows more."""
    value, law, (target, *_) = script.sum(factor.terms), factor.piece.source, factor.targets
    is_long = any(max(abs(r.p), r.q) > 9999 and not is_decimal(r) for r in value.atoms(sp.Rational))
    if not (
        is_long and isinstance(law, Law) and factor.piece.length is None and len(factor.terms) == 1
    ):
        return value
    return in_family_form(law, target.rhs if isinstance(target, sp.Eq) else target)


def product_lines(script: Script, factors: Sequence[Named], left: Expr, relation: str) -> bool:
    """Bayes' rule, then each factor written out. Returns whether a range depends on an unknown."""
    unknowns = unknowns_of(f.piece for f in factors)
    script.inside, script.variables = supports(factors), tuple(unknowns)
    data = [f for f in factors if f.piece.role != "prior"]
    bounds = [c for f in data for c in Factor(f.terms).region if mentions(c.gap, unknowns)]
    tight = bool(script.facts.undecided(bounds))
    values = [script.sum(f.terms, script.outer) if tight else _written(script, f) for f in factors]
    names = times(*(f.quantity(unknowns, v) for f, v in zip(factors, values, strict=True)))
    script.line(names, "Bayes' rule" if data else "the chain rule", relation=relation, left=left)
    reason = "likelihood times prior" if data else "the densities of the model"
    reason = "a range involves the unknown: keep it" if tight else reason
    partial = any(is_summarised(f.piece, left.given) for f in data)
    script.line(times(*values), reason, relation=PROPORTIONAL if partial else EQUAL)
    return tight
