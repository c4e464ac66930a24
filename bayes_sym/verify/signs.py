"""Restate conditions in one plain form, so that linear reasoning can play one against another."""

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import Constraint, above, at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.identity import GiveUp, Normaliser
from bayes_sym.algebra.rational import factor_list

_MAX_SIZE = 80  # of a condition that is multiplied out


def _without_floor(constraint: Constraint) -> Constraint:
    """floor(u) >= m is u >= m, and floor(u) <= m is u < m + 1, for a whole m."""
    shift, rest = constraint.gap.as_coeff_Add()
    sign, floor = rest.as_coeff_Mul()
    if not (isinstance(floor, sp.floor) and abs(sign) == 1 and shift.is_Integer):
        return constraint
    if ">" not in constraint.op:
        return constraint
    shift -= int(constraint.op == ">")
    return at_least(floor.args[0] + shift) if sign == 1 else above(shift + 1 - floor.args[0])


class Restater:
    """It keeps one normal form for all conditions, so that equal parts of them look equal."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self._normaliser = facts, Normaliser(facts)
        self._known: dict[Expr, Expr] = {}

    def _by_logs(self, gap: Expr) -> Expr:
        """For positive u and v, u - v has the sign of log u - log v."""
        positive, (top, bottom) = self.facts.positive, self._normaliser.form(gap)
        parts = sorted((monomial.expr for monomial in top), key=positive, reverse=True)
        if len(parts) != 2 or not positive(sp.Add(*(monomial.expr for monomial in bottom))):
            return gap
        u, v = parts[0], -parts[1]
        if not (positive(u) and positive(v)):
            return gap
        return sp.log(u, evaluate=False) - sp.log(v, evaluate=False)

    def _of_same_sign(self, gap: Expr) -> Expr:
        """`gap` without the factors whose sign is known, multiplied out."""
        try:
            number, factors = factor_list(self._normaliser.plain(self._by_logs(gap)), True)
        except GiveUp:
            return gap
        kept = [sp.sign(number)]
        for factor, n in factors:
            signs = self.facts.signs(factor**n)
            kept.append(S(min(signs)) if signs in ({1}, {-1}) else factor**n)
        found = sp.Mul(*kept)
        return sp.expand_mul(sp.expand_multinomial(found)) if size(found) < _MAX_SIZE else gap

    def restated(self, constraint: Constraint) -> Constraint:
        """An equivalent condition: exp(-(x - 1)^2) > exp(-(x - 2)^2) becomes 3 - 2x > 0."""
        gap, op = _without_floor(constraint)
        if gap.has(sp.oo, -sp.oo, sp.nan) or not gap.has(sp.Pow, sp.exp, sp.log):
            return Constraint(gap, op)
        if gap not in self._known:
            self._known[gap] = self._of_same_sign(gap)
        return Constraint(self._known[gap], op)
