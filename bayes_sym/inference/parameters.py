"""Which unknowns a likelihood is a function of, and which are part of how the data arise."""

from collections import Counter
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Dot
from bayes_sym.algebra.steps import Piece
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.unions import less, united
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.rules import SHORT_SUM, finite_values
from bayes_sym.errors import TooComplex
from bayes_sym.families.compound import Objective, expressions
from bayes_sym.families.record import Law
from bayes_sym.inference.binding import Instance, needed, unrolled
from bayes_sym.inference.densities import is_discrete
from bayes_sym.inference.forward import priors_above, unknowns_in
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.network import Network
from bayes_sym.notation.program import Declaration, Program, stem

_ANY = sp.Dummy("x")  # stands for a variable in its prior, so that like priors compare equal


def _random_parents(d: Declaration, program: Program, elementwise: bool = False) -> set[str]:
    """The random variables that a declaration uses, through any derived quantities."""
    found = set()
    for name in program.parents(d):
        parent = program.declarations[name]
        if elementwise and not any(e.has(Element(name)) for e in expressions(d.rule)):
            continue
        found |= {name} if parent.is_random else _random_parents(parent, program, elementwise)
    return found


def _latent_plates(instance: Instance) -> dict[str, bool]:
    """For each hidden plate that a family uses: is it integrated out of the likelihood?

    Class labels and random effects are, and so is an unknown for each observation that stands
    beside a shared one. The rest, such as a separate rate for each group, are parameters.
    """
    whole = instance.whole
    observed = observed_names(whole, instance.given)
    program = needed(whole, [*observed, *map(stem, instance.program.declarations)])
    random = {name: d for name, d in program.declarations.items() if d.is_random}
    parents = {
        name: {p for p in _random_parents(d, program) if stem(p) not in observed}
        for name, d in random.items()
    }
    rules = [e for d in program.declarations.values() for e in expressions(d.rule)]
    coefficients = {s.name for e in rules for dot in e.atoms(Dot) for s in dot.free_symbols}
    found = {}
    for name, d in random.items():
        children = [child for child in random if name in parents[child]]
        if not d.plate or name in observed or not children:
            continue
        direct = set().union(*(parents[child] for child in children))
        beside = direct != {name} and any(
            name in _random_parents(random[child], program, True) for child in children
        )
        found[name] = not (isinstance(d.rule, Objective) or name in coefficients) and bool(
            is_discrete(d.rule) is not False or parents[name] - direct or beside
        )
    return found


def with_parameters_listed(instance: Instance) -> Instance:
    """The instance with each plate of parameters written out, the target's among them."""
    names = {name for name, latent in _latent_plates(instance).items() if not latent}
    names |= {stem(s.name) for e in instance.wanted for s in e.free_symbols}
    plates = {
        name
        for name, d in instance.program.declarations.items()
        if name in names and d.plate and not instance.is_observed(name)
    }
    return unrolled(instance, plates) if plates else instance


def descendants(network: Network, start: set[Expr]) -> set[Expr]:
    reached = set(start)
    for piece in network.pieces:
        if piece.role == "prior" and unknowns_in(piece, network) & reached:
            reached.update(piece.variables)
    return reached - start


def _noise(network: Network, keep: set[Expr]) -> set[Expr]:
    """The unknowns of observed formulas and events that are no parameters.

    Each has its own, such as the W of X = Theta + W; one that several share is a parameter.
    """
    seen = {p: unknowns_in(p, network) for p in network.pieces if p.role != "prior"}
    uses = Counter(x for own in seen.values() for x in own)
    in_families = {x for p, own in seen.items() if p.role == "likelihood" for x in own}
    improper = {x for p in network.pieces if p.name in network.improper for x in p.variables}
    below, noise = descendants(network, keep) - in_families, set()
    for piece, unknowns in seen.items():
        if piece.role not in ("equation", "event"):
            continue
        free = unknowns - keep - improper
        own = {x for x in free if uses[x] == 1 or x in below}
        if piece.role == "event":
            noise |= own or free - in_families
            continue
        facts = Facts((), network.integers | network.atomic, free)
        smooth = set(pivots(piece.source, facts))
        noise |= own if own and (own & smooth or not smooth) else free
    return noise


def _signals(network: Network) -> set[Expr]:
    """Where nothing else tells them apart, the noise of X = Theta + W is the one declared last."""
    found: set[Expr] = set()
    for piece in network.pieces:
        own = [x for x in network.unknowns if x in unknowns_in(piece, network)]
        smooth = [x for x in own if x not in network.integers | network.atomic]
        if piece.role == "equation" and smooth:
            found |= {x for x in own if stem(x.name) != stem(smooth[-1].name)}
    return found


def _whole(network: Network, some: set[Expr]) -> set[Expr]:
    """With the other entries of any vector among them."""
    priors = (p.variables for p in network.pieces if p.role == "prior")
    return some.union(*(own for own in priors if not some.isdisjoint(own)))


def _nearest(network: Network, noise: set[Expr]) -> set[Expr]:
    """The first unknowns above the data that are not noise."""
    seen = {x for p in network.pieces if p.role != "prior" for x in unknowns_in(p, network)}
    noise = _whole(network, noise)
    above = priors_above(network, seen, set(network.unknowns) - noise)
    return _whole(network, seen.union(*(unknowns_in(p, network) for p in above)) - noise)


def _family(spec: object) -> str:
    return spec.family.name if isinstance(spec, Law) else type(spec).__name__


def _written_out_plates(network: Network, direct: set[Expr], keep: set[Expr]) -> set[Expr]:
    """Like unknowns, each with data of its own, that would be integrated out as a plate."""
    seen = [(p, unknowns_in(p, network)) for p in network.pieces if p.role != "prior"]
    groups: dict[tuple[Term | None, ...], list[Piece]] = {}
    for piece in network.pieces:
        if piece.role == "prior" and len(piece.variables) == 1 and piece.variables[0] in direct:
            x = piece.variables[0]
            moved = (
                replace(t, points=tuple((_ANY if y == x else y, v) for y, v in t.points))
                for t in piece.terms
            )
            groups.setdefault(tuple(t.put({x: _ANY}) for t in moved), []).append(piece)
    found: set[Expr] = set()
    for first, *others in groups.values():
        like = {piece.variables[0] for piece in (first, *others)}
        uses = [(piece, own) for piece, own in seen if own & like]
        if not others or like & keep or first.name in network.improper:
            continue
        if len(uses) < len(like) or any(len(own & like) > 1 for _, own in uses):
            continue
        forms = {(_family(piece.source), frozenset(own - like)) for piece, own in uses}
        if len(forms) > len(uses) // len(like):  # their data are not alike
            continue
        beside = len(uses) == len(like) and all(p.length is None and own - like for p, own in uses)
        if like <= network.integers or unknowns_in(first, network) - direct or beside:
            found |= like
    return found


def parameters_of(network: Network, keep: set[Expr]) -> list[Expr]:
    """The unknowns of `keep`, and those that the law of the data depends on directly."""
    keep = keep & set(network.unknowns)
    noise = _noise(network, keep)
    if not keep and not _nearest(network, noise):
        noise -= _signals(network)
    latent = {name for name, flag in _latent_plates(network.model.instance).items() if flag}
    latent |= {stem(x.name) for x in noise}  # the elements of a plate have one role
    latent -= {stem(x.name) for x in keep}
    noise |= {x for x in network.unknowns if stem(x.name) in latent}
    if shared := _whole(network, noise) & keep:
        raise TooComplex(
            f"{min(map(str, shared))} belongs to a vector that is partly observed, so it is no"
            " parameter that can be held fixed. Use the posterior."
        )
    # What is asked about may reach the data only through others, which are then integrated out.
    noise |= descendants(network, keep - _nearest(network, noise)) - keep
    noise |= _written_out_plates(network, _nearest(network, noise), keep)
    found = _nearest(network, noise) | _whole(network, keep)
    return [x for x in network.unknowns if x in found]


def _union(terms: Terms, facts: Facts) -> list[Term]:
    """The places where some term counts, each once."""
    places = sorted(
        dict.fromkeys(Term((), t.region, t.points) for t in terms), key=lambda t: len(t.points)
    )
    found: list[Term] = []
    for place in places:
        points = dict(place.points)
        covered = [
            rest.region
            for other in found
            if all(points.get(x) == v for x, v in other.points)
            and (rest := Term(region=other.region).put(points))
        ]
        found += [replace(place, region=r) for r in less(place.region, covered, facts)]
    groups = {term.points: [t.region for t in found if t.points == term.points] for term in found}
    return [
        Term((), region, points)
        for points, own in groups.items()
        for region in (united([*map(facts.essential, own)], facts) if len(own) > 1 else own)
    ]


def _places(piece: Piece, network: Network) -> list[Term]:
    """Where a prior is not zero. The terms are infinite, so that only their regions are summed."""
    facts = network.facts(unknowns_in(piece, network))
    terms = [part for term in piece.terms for part in split(term, piece.variables, facts)]
    for x in sorted(unknowns_in(piece, network), key=str):
        values = finite_values(Term(region=facts.constraints), x, facts)
        # A chance of 0 or 1 at one value of a parent rules some values out.
        if (
            values
            and len(values) * len(terms) <= SHORT_SUM**2
            and piece.variables[0] in facts.integers
        ):
            terms = [
                new for k in values for t in terms if (new := t.times(Term(points=((x, S(k)),))))
            ]
    return [Term(((sp.oo, S.One),), t.region, t.points) for t in terms if t.value != 0]


def support_of(network: Network, parameters: list[Expr]) -> list[Factor]:
    """Factors whose product is 1 where the priors allow the parameters to be."""
    pieces = priors_above(network, parameters)
    facts = network.joint(()).facts
    unknowns = tuple(x for piece in pieces for x in piece.variables)
    factors = tuple(Factor(_places(piece, network)) for piece in pieces)
    joint = Joint(factors, unknowns, facts).eliminated(parameters)
    return [Factor(_union(factor.terms, facts)) for factor in joint.factors]
