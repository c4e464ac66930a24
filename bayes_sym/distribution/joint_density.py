"""The joint density of a list of components: its value at a point, and its modes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label, mentions
from bayes_sym.algebra.constraints import Constraint, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term, Terms, put_all
from bayes_sym.calculus.candidates import ManyModes, rough
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.optimum import Optimum, maxima, together
from bayes_sym.calculus.outcomes import ratio, total
from bayes_sym.calculus.separation import linked, whole_values
from bayes_sym.distribution.solution import Solution
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.numeric.evaluate import evaluate, rational
from bayes_sym.numeric.substitution import conditional

Quantile = Callable[[int, Expr], Expr]  # of the component at a place
_FIRST_TAIL = S.One / 100  # of an endless discrete component, that is left out at first


def _solved_for(x: Expr, constraint: Constraint, facts: Facts) -> Expr | None:
    """The value that an equation gives x, if it holds x once, with a number for its weight."""
    rest, own = constraint.gap.as_independent(x, as_Add=True)
    weight, symbol = own.as_coeff_Mul()
    if constraint.op != "==" or symbol != x:
        return None
    value = -rest / weight
    is_whole = isinstance(value, Label) or value.is_Integer
    return value if is_whole or x not in facts.integers else None


def _pinned(term: Term, variables: Sequence[Expr], facts: Facts) -> Term | None:
    """The term with the equations of its region as points."""
    for c in (c for c in term.region if c.op == "=="):
        for x in reversed(variables):
            if (value := _solved_for(x, c, facts)) is not None:
                new = replace(term, region=tuple(o for o in term.region if o != c)).put({x: value})
                return new and _pinned(
                    replace(new, points=(*new.points, (x, value))), variables, facts
                )
    return term


def _listed(joint: Joint, targets: Sequence[Expr]) -> Joint:
    """With the values written out behind each target that, like k/2, has atoms off the integers."""
    own = (t for t in targets if not (joint.facts.is_integer(t) or pivots(t, joint.facts)))
    symbols, known = {s for target in own for s in target.free_symbols}, joint.known()
    for x in (x for x in joint.unknowns if x in symbols):
        if (values := whole_values(x, known)) is not None:
            joint = joint.times([Term(points=((x, S(k)),)) for k in values])
    return joint


@dataclass(frozen=True, eq=False)
class JointDensity:
    """`joint` holds only `variables`, which stand for the components.

    They are the unknowns themselves, or if `is_changed`, new ones tied to them by equations.
    """

    solution: Solution
    joint: Joint
    variables: tuple[Expr, ...]
    is_changed: bool

    @staticmethod
    def of(solution: Solution) -> "JointDensity":
        joint, targets = solution.joint, tuple(solution.target)
        if len(set(targets) & set(joint.unknowns)) == len(targets):
            own = joint.eliminated(targets)
            if len(own.unknowns) == len(targets):  # none of them is a formula in another unknown
                return JointDensity(solution, own, targets, False)
        fresh = tuple(
            sp.Dummy(x.name if x.is_Symbol else f"component {k}") for k, x in enumerate(targets, 1)
        )
        pairs = list(zip(fresh, targets, strict=True))
        facts = joint.facts.declaring([x for x, t in pairs if joint.facts.is_integer(t)], fresh)
        equations = [Term(equations=tuple((target - x, 0) for x, target in pairs))]
        changed = replace(_listed(joint, targets), facts=facts).times(equations).eliminated()
        return JointDensity(solution, replace(changed, unknowns=fresh), fresh, True)

    def _spread(self, term: Term, variables: Sequence[Expr]) -> list[Expr]:
        """The variables in which a term is a density."""
        fixed = dict(term.points)
        return [x for x in variables if x not in self.joint.facts.integers and x not in fixed]

    def _tied(self) -> ModelError:
        return ModelError(
            f"{self.solution.name} lies on a curve, so it has no joint density and no mode. Leave"
            " out the components that follow from the others."
        )

    def _terms(self, joint: Joint) -> Iterator[Term]:
        variables, facts = joint.unknowns, joint.facts
        # A continuous unknown has its atoms as points, so an equation in it holds with no mass.
        own = [x for x in variables if self.is_changed or x in facts.integers]
        for term in filter(None, (_pinned(term, own, facts) for term in joint.terms)):
            spread = self._spread(term, variables)
            equations = [
                c.gap
                for c in term.region
                if c.op == "==" and mentions(c.gap, spread) and not c.gap.has(sp.floor, sp.ceiling)
            ]
            surplus = len(spread) - term.changed if self.is_changed else 0
            if surplus > 0 and equations:
                raise self._tied()
            if surplus > 0:
                raise TooComplex(
                    f"{self.solution.name} has endlessly many atoms off the integers. Ask for"
                    " whole-numbered formulas."
                )
            if not surplus:  # any other is a density's value on a line where its formula fails
                yield term

    @cached_property
    def _parts(self) -> list[Joint]:
        """Joints of groups of the variables, which are independent of each other."""
        factors = self.joint.factors
        if self.is_changed:
            return [self.joint]
        return [
            replace(
                self.joint,
                factors=tuple(f for f in factors if not f.symbols.isdisjoint(group)),
                unknowns=tuple(group),
            )
            for group in linked(self.variables, (factor.symbols for factor in factors))
        ]

    def at(self, point: Sequence[Expr], constant: Terms) -> Expr:
        """The density at a point, which is a mass in each component that is at an atom."""
        values, facts = dict(zip(self.variables, point, strict=True)), self.solution.joint.facts
        levels: dict[int, list[Term]] = {}
        for term in self._terms(self.joint):
            for t in put_all([replace(term, points=())], values):
                atoms = Term(region=tuple(equal(x, at) for x, at in term.points)).put(values)
                if atoms:
                    count = len(self._spread(term, self.variables))
                    levels.setdefault(count, []).append(t.on(atoms.region))
        shares = [ratio(terms, constant, facts) for _, terms in sorted(levels.items())]
        found = shares.pop() if shares else S.Zero
        for share in reversed(shares):
            found = _unless_zero(share, found)
        return found

    def _check_flat(self, terms: Terms, variables: Sequence[Expr]) -> None:
        """Heights on lines or planes compare only if those are straight, and equally steep."""
        most = max((len(term.points) for term in terms), default=0)
        steepness = set()
        for term in (term for term in terms if len(term.points) == most):
            spread = self._spread(term, variables)
            slopes = sp.zeros(len(term.points), len(spread))
            for row, (_, value) in enumerate(term.points):
                for weight, function in summands(value, spread):
                    if function in spread:
                        slopes[row, spread.index(function)] += weight
                    elif function is not S.One and not isinstance(function, sp.floor | sp.ceiling):
                        raise self._tied()
            steepness.add((sp.eye(len(spread)) + slopes.T * slopes).det() if any(slopes) else S.One)
        if len(steepness) > 1:
            raise self._tied()

    def _mass(self, part: Joint) -> Expr:
        whole = self.solution.joint if self.is_changed else part
        return total(whole.normalised.terms, whole.facts)

    def _highest(self, joint: Joint, quantile: Quantile) -> list[Optimum]:
        terms, variables, facts = list(self._terms(joint)), joint.unknowns, joint.facts
        self._check_flat(terms, variables)
        is_mass = not any(self._spread(term, variables) for term in terms)
        endless = [x for x in variables if x in facts.integers and _is_endless(x, terms, facts)]
        is_numeric = all(term.symbols <= set(variables) for term in terms)
        if not (len(endless) > 1 and is_mass and is_numeric and self.solution.proper):
            return maxima(terms, variables, facts)
        # A point beyond a component's quantile has no more mass than that tail.
        whole, tail = self._mass(joint), _FIRST_TAIL
        while True:
            ranges = (
                within(x, *(quantile(self.variables.index(x), p) for p in (tail, 1 - tail)))
                for x in endless[:-1]
            )
            box = [c for own in ranges for c in own]
            found = maxima([term.on(box) for term in terms], variables, facts)
            share = rational(evaluate(found[0].height / whole, 20)) if found else tail / 2
            if share > tail * sp.Rational(101, 100):
                return found
            tail = share / 2

    def modes(self, quantile: Quantile) -> list[list[Expr]]:
        """Every highest point, in ascending order."""
        found = together([self._highest(part, quantile) for part in self._parts])
        places = [[optimum.place[x] for x in self.variables] for optimum in found]
        if any(optimum.free and optimum.height is sp.oo for optimum in found):
            raise TooComplex(
                f"the density of {self.solution.name} has no highest point: it rises without bound"
                " along a whole line. Use a prior that vanishes there, or the mean."
            )
        for place in places:
            if flat := [x for x in self.variables if any(mentions(v, (x,)) for v in place)]:
                raise ManyModes(
                    f"{self.solution.name} has no single mode: it is highest at many values of"
                    f" {flat[0].name}. Use the mean, or add data that tell them apart."
                )
        if not places or any(value is S.NaN for place in places for value in place):
            raise TooComplex(
                f"no highest point of {self.solution.name} was found. Use the mean, or the mode of"
                " each component."
            )
        if len(places) == 1:
            return places
        return sorted(places, key=lambda p: [rough(v) if v.is_number else 0 for v in p])


def _is_endless(x: Expr, terms: Terms, facts: Facts) -> bool:
    own = (term for term in terms if x not in dict(term.points))
    return any(whole_values(x, facts.given(term.region)) is None for term in own)


def _unless_zero(first: Expr, second: Expr) -> Expr:
    """`first`, and `second` in the cases where that is 0."""
    branches = [pair.args for pair in first.args] if first.is_Piecewise else [(first, sp.true)]
    return conditional([(second if value == 0 else value, when) for value, when in branches])
