"""What each kind of claim amounts to: equations that must hold wherever the facts allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.comparison import Equation, entries, primed
from bayes_sym.algebra.constraints import Constraint, Region, boolean
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.rational import coefficients
from bayes_sym.calculus.cases import alternatives
from bayes_sym.errors import TooComplex
from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.grammar import Tree
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import compare, conditional, joined, put

Kind = Literal["equal", "rounded", "proportional", "order", "law", "valid"]
_FAILS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True)
class Goal:
    """`equation` is what must hold. `truth` and `claimed` are what a counterexample shows.

    `variables` are those of a density.
    """

    kind: Kind
    equation: Equation
    truth: Expr
    claimed: Expr
    variables: tuple[Expr, ...] = ()

    @property
    def is_computed(self) -> bool:
        """Is it settled by the digits of an irrational number, which is no symbolic argument?"""
        is_irrational = self.truth.is_number and not self.truth.is_Rational
        return self.kind in ("rounded", "order") and bool(is_irrational)


def only_where(value: Expr, condition: sp.Basic) -> Expr:
    """`value`, left undefined where the condition fails."""
    return conditional([(value, condition), (S.NaN, sp.true)])


def zero_conditions(side: Expr) -> list[sp.Basic]:
    """The conditions by which a formula says where it is zero."""
    found: list[sp.Basic] = list(side.atoms(Indicator))
    for switch in side.atoms(sp.Piecewise):
        if any(value == 0 for value, _ in switch.args):
            found += [when for _, when in switch.args]
    return found


def states_support(side: Expr, x: Expr) -> bool:
    """Does a formula say where in x it is zero?"""
    return any(mentions(when, (x,)) for when in zero_conditions(side))


def _end(bound: Constraint, x: Expr) -> int:
    """1 if it bounds x from below, -1 if from above, and 0 if it is no plain bound on x."""
    line = coefficients(bound.gap, x) if ">" in bound.op else None
    return int(sp.sign(line[1])) if line and len(line) == 2 and line[1].is_Rational else 0


def is_answered_for(bound: Constraint, variables: Collection[Expr], conditions: Region) -> bool:
    """Do a claim's conditions name this end of the range of each variable in the bound?

    Then they take its place: "theta > m" after a formula says that no other lower end is needed.
    """
    ends = [(x, _end(bound, x)) for x in variables if mentions(bound.gap, (x,))]
    return bool(ends) and all(end and end in (_end(c, x) for c in conditions) for x, end in ends)


def support(density: Expr, facts: Facts) -> list[Region]:
    """The regions outside which a density is zero or undefined."""
    if not isinstance(density, sp.Piecewise):
        return [()]
    found = []
    for value, region in alternatives(density):
        if value != 0 and value is not S.NaN and (new := facts.undecided(region)) is not None:
            found += [(*new, *inner) for inner in support(value, facts.given(new))]
    return found


def within_regions(equation: Equation, regions: Sequence[Region]) -> Equation:
    """The equation on a union of regions only. The edges of a density's range do not count."""
    if len(regions) != 1:
        inside = joined(sp.Or, [boolean(region) for region in regions])
        return replace(equation, left=only_where(equation.left, inside))
    region = (
        c._replace(op=">") if c.op == ">=" and mentions(c.gap, equation.dense) else c
        for c in regions[0]
    )
    return replace(equation, facts=equation.facts.given(region))


def pairs(truth: Any, claimed: Any, tree: Tree) -> list[tuple[Expr, Expr]]:
    if any(is_matrix(side) and not isinstance(side, sp.MatrixBase) for side in (truth, claimed)):
        raise TooComplex(
            "this claim is about a matrix of unknown size. Give the sizes or the data."
        )
    found = entries(truth, claimed)
    if found is None:
        sizes = (" by ".join(map(str, getattr(side, "shape", (1, 1)))) for side in (truth, claimed))
        raise tree.error(f"the two sides have the shapes {' and '.join(sizes)}. Make them equal.")
    return found


def equal(base: Equation) -> Goal:
    return Goal("equal", base, base.left, base.right, tuple(sorted(base.dense, key=str)))


def balanced(base: Equation) -> Goal:
    """u - v = 0 as u = v, which digits can bear out where they never show a zero."""
    terms = [term for term in sp.Add.make_args(base.left) if term.free_symbols]
    if base.right != 0 or len(terms) < 2 or base.is_rounded:
        return equal(base)
    return replace(equal(base), equation=replace(base, left=terms[0], right=terms[0] - base.left))


def ordered(base: Equation, op: str) -> Goal:
    # A left side that is undefined or not real meets neither condition, and so is passed over.
    fails = compare(_FAILS[op], base.left, base.right)
    holds = conditional([(S.One, compare(op, base.left, base.right)), (S.Zero, fails)])
    return Goal("order", replace(base, left=holds, right=S.One), base.left, base.right)


def figures(tree: Tree) -> list[Tree]:
    """The entries of a list of rounded figures, or the one figure."""
    return [f for part in tree.parts for f in figures(part)] if tree.kind == "list" else [tree]


def last_place(tree: Tree) -> Expr | None:
    """What the last digit of a figure such as 0.571 or -1.2*10^-5 is worth."""
    if tree.kind == "number":
        text = tree.token.text
        return None if "/" in text else S(10) ** int(Decimal(text).as_tuple().exponent)
    if tree.kind == "negate":
        return last_place(tree.parts[0])
    if tree.kind == "*" and len(tree.parts) == 2 and tree.parts[1].kind == "^":
        unit, ten = last_place(tree.parts[0]), tree.parts[1]
        if unit is not None and ten.parts[0].token.text == "10" and last_place(ten.parts[1]):
            return unit * expression(ten, Scope())
    return None


def rounded(base: Equation, figure: Tree) -> Goal:
    """Right to the digits given: within half a unit of the last place."""
    unit = last_place(figure)
    if unit is None:
        raise figure.error("≈ needs a decimal figure, such as 0.571. For a formula, write =.")
    truth, claimed = base.left, base.right
    low, high = claimed - unit / 2, claimed + unit / 2
    inside = joined(sp.And, [compare(">=", truth, low), compare("<=", truth, high)])
    outside = joined(sp.Or, [compare("<", truth, low), compare(">", truth, high)])
    holds = conditional([(S.One, inside), (S.Zero, outside)])
    return Goal("rounded", replace(base, left=holds, right=S.One), truth, claimed)


def not_vanishing(base: Equation, variables: Sequence[Expr]) -> list[Goal]:
    """Where a case that the variables have no part in makes a kernel 0, the density must be 0."""
    factors = (f for f in sp.Mul.make_args(base.right) if isinstance(f, sp.Piecewise))
    switches = (f for f in factors if not any(mentions(w, variables) for _, w in f.args))
    regions = [region for f in switches for value, region in alternatives(f) if value == 0]
    zero = replace(base, right=S.Zero, formulas=None)
    inside = (r for region in regions if (r := base.facts.undecided(region)) is not None)
    return [equal(replace(zero, facts=base.facts.given(region))) for region in inside]


def proportional(base: Equation, variables: Sequence[Expr]) -> Goal:
    """A counterexample shows the ratio of each side's heights at two points."""
    f, g = (side / put(side, primed(variables)) for side in (base.left, base.right))
    return Goal("proportional", base.up_to_constant(variables), f, g, tuple(variables))
