"""Terms, whose sums are the densities that the engine multiplies and integrates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions, size
from bayes_sym.algebra.constraints import Constraint, Region, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers, collected, powers_of, product
from bayes_sym.algebra.tidy import tidy
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.precision import check_time, infinite
from bayes_sym.numeric.substitution import put

MAX_TERMS = 20_000


@dataclass(frozen=True)
class Term:
    """A product of powers on a region.

    `points` are variables fixed at a value, which has been put in everywhere else. Each of
    `equations` is a Dirac delta: (gap, 1) for an observation and (gap, 0) for a target.
    `dimension` counts the observations that entered as densities: a mass outranks a density.
    `changed` counts the targets whose equations were solved, so that this is a density of them.
    """

    powers: Powers = ()
    region: Region = ()
    points: tuple[tuple[Expr, Expr], ...] = ()
    equations: tuple[tuple[Expr, int], ...] = ()
    dimension: int = 0
    changed: int = 0

    @staticmethod
    def of(value: Expr, region: Region = ()) -> "Term":
        return Term(tuple(powers_of(value)), region)

    @cached_property
    def value(self) -> Expr:
        return product(self.powers)

    @cached_property
    def symbols(self) -> frozenset[Expr]:
        parts = [part for pair in (*self.powers, *self.points) for part in pair]
        parts += [gap for gap, _ in (*self.region, *self.equations)]
        return frozenset().union(*(part.free_symbols for part in parts))

    @property
    def is_infinite(self) -> bool:
        return any(base is S.Infinity or base is S.NegativeInfinity for base, _ in self.powers)

    def parted(self, variables: Iterable[Expr]) -> tuple[Powers, Powers]:
        """The factors free of these variables, and the others."""
        names = set(variables)
        sides: tuple[list[Power], list[Power]] = ([], [])
        for base, exponent in self.powers:
            sides[mentions(base, names) or mentions(exponent, names)].append((base, exponent))
        return tuple(sides[0]), tuple(sides[1])

    def put(self, values: Mapping[Expr, Expr]) -> "Term | None":
        """The term with values put in; None if that makes it vanish."""
        if not values or (all(key.is_Symbol for key in values) and self.symbols.isdisjoint(values)):
            return self
        region, powers = [], []
        for old in self.region:
            new = old.put(values)
            truth = None if new is old else new.truth()
            if truth is False:
                return None
            if truth is None:
                region.append(new)
        for old_base, old_exponent in self.powers:
            base, exponent = put(old_base, values), put(old_exponent, values)
            if base.is_Add and infinite(base.args[0]):
                base = base.args[0]
            if base is S.Zero and not exponent.is_number:
                region.append(equal(exponent))  # 0^k is 1 at k = 0
            elif base is S.Zero and exponent.is_positive:
                cancelled = self._cancelled(values)
                return cancelled and cancelled.put(values)
            elif base is old_base and exponent is not S.Zero:
                powers.append((base, exponent))
            else:
                powers += powers_of(base, exponent) if exponent.is_Integer else [(base, exponent)]
        return Term(
            tuple(pair for pair in powers if pair[0] is not S.One),
            tuple(region),
            tuple((x, put(value, values)) for x, value in self.points),
            tuple((put(gap, values), weight) for gap, weight in self.equations),
            self.dimension,
            self.changed,
        )

    def _cancelled(self, values: Mapping[Expr, Expr]) -> "Term | None":
        """Where these values make it 0/0, the term with what vanishes cancelled, if it can be."""
        orders = [(pair, put(pair[1], values)) for pair in self.powers]
        if not any(n.is_Integer and n < 0 and put(b, values) == 0 for (b, _), n in orders):
            return None
        zeros = [(pair, n) for pair, n in orders if n.is_Integer and put(pair[0], values) == 0]
        quotient = tuple(
            powers_of(tidy(product((b, n) for (b, _), n in zeros), Facts(self.region)))
        )
        left = {bool(n.is_negative) for b, n in quotient if b.is_Add and put(b, values) == 0}
        if len(left) > 1:
            raise TooComplex(
                "a formula here is 0/0 at one of the values, and does not cancel. Treat that value"
                " on its own, with `if`."
            )
        if any(n.is_negative and put(b, values) == 0 for b, n in quotient):
            return None
        rest = (pair for pair, n in orders if (pair, n) not in zeros)
        return replace(self, powers=(*rest, *quotient))

    def times(self, other: "Term") -> "Term | None":
        check_time()
        mine, theirs = dict(self.points), dict(other.points)
        agreed = []
        for x in mine.keys() & theirs.keys():
            if mine[x] != theirs[x]:
                agreed.append(equal(mine[x], theirs[x]))
                if agreed[-1].truth() is False:
                    return None
            del theirs[x]
        a = self.put(theirs)
        b = a and other.put({x: v for x, v in a.points if x not in dict(other.points)})
        if a is None or b is None:
            return None
        return Term(
            a.powers + b.powers,
            tuple(dict.fromkeys((*a.region, *b.region, *agreed))),
            a.points + tuple((x, value) for x, value in b.points if x in theirs),
            a.equations + b.equations,
            a.dimension + b.dimension,
            a.changed + b.changed,
        )

    def on(self, region: Iterable[Constraint]) -> "Term":
        return replace(self, region=tuple(dict.fromkeys((*self.region, *region))))

    def scaled(self, powers: Iterable[Power]) -> "Term":
        return replace(self, powers=(*powers, *self.powers))


Terms: TypeAlias = Sequence[Term]  # a sum


def check_count(count: int) -> None:
    if count > MAX_TERMS:
        raise TooComplex(
            f"this question needs more than {MAX_TERMS:,} cases at once. Observe or fix more of "
            "the discrete variables, or use model.sample()."
        )


def multiplied(sums: Iterable[Terms]) -> list[Term]:
    """The product of several sums, multiplied out."""
    total = [Term()]
    for terms in sums:
        check_count(len(total) * len(terms) // 16)
        total = [term for a in total for b in terms if (term := a.times(b))]
        check_count(len(total))
    return total


def put_all(terms: Terms, values: Mapping[Expr, Expr]) -> list[Term]:
    return [new for term in terms if (new := term.put(values))]


def merged(terms: Terms, facts: Facts) -> list[Term]:
    """Like terms added: those that differ only by a factor free of the unknowns."""
    if len(terms) < 2:
        return list(terms)
    groups: dict[object, list[tuple[Powers, Powers, Term]]] = {}
    for term in terms:
        constant, varying = term.parted(facts.unknowns)
        varying = collected(varying, facts)
        shape = (varying, term.region, term.points, term.equations)
        key = (*map(frozenset, shape), term.dimension, term.changed, term.is_infinite and constant)
        groups.setdefault(key, []).append((constant, varying, term))
    found = []
    for group in groups.values():
        _, varying, term = group[0]
        if len(group) == 1 or term.is_infinite:
            found.append(term)
            continue
        weight = sp.Add(*(product(collected(constant, facts)) for constant, _, _ in group))
        check_count(size(weight, 2 * MAX_TERMS))
        if not weight.is_number:
            weight = tidy(weight, facts.given(term.region))
        if weight != 0:
            found.append(replace(term, powers=(*powers_of(weight), *varying)))
    return found
