"""A credible interval judged as a frequentist would: how often it covers a fixed truth."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.constraints import boolean, within
from bayes_sym.calculus import means
from bayes_sym.distribution.promises import PROBABILITY, public
from bayes_sym.distribution.scalar import probability
from bayes_sym.errors import ModelError
from bayes_sym.estimators.decisions import quantile_rule
from bayes_sym.estimators.experiment import (
    TRUTH,
    Average,
    Experiment,
    before_seeing,
    data_of,
    is_constant,
)
from bayes_sym.estimators.hypotheses import posterior_weights
from bayes_sym.inference.answers import distribution
from bayes_sym.inference.question import Question
from bayes_sym.numeric.substitution import compare, joined, put

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_sym.arrays.function import ArrayFunction
    from bayes_sym.render.derivation import Derivation


class CredibleInterval:
    """The equal-tailed interval as a function of the data.

    >>> import bayes_sym as bs
    >>> bs.Model("mu ~ Flat(); x ~ Normal(mu, sd=s)").credible("mu", "x", 0.9).coverage()
    9/10
    """

    def __init__(self, question: Question, level: Any) -> None:
        self.question, self.level = before_seeing(question), probability(level, "the level")
        self.posterior = distribution(self.question)

    @cached_property
    def ends(self) -> tuple[Expr, Expr]:
        return self.posterior.interval(self.level)

    @cached_property
    def event(self) -> sp.Basic:
        """That the interval holds the truth."""
        m, data = self.posterior.marginal, data_of(self.question)
        if m.has_labels:
            raise ModelError(f"{self.question.target} takes labels, so it has no interval.")
        smooth = m.has_density and not m.atoms
        weights = None if m.has_density else posterior_weights(self.question, m)
        if weights and all(value.is_number for value in weights):
            shares = ((1 - self.level) / 2, (1 + self.level) / 2)
            low, high = (quantile_rule(weights, share, m.facts) for share in shares)
            return joined(sp.And, [compare("<=", low, TRUTH), compare("<=", TRUTH, high)])
        if smooth and all(end.is_rational_function(*data) for end in self.ends):
            low, high = map(self.question.inward, self.ends)
            return joined(sp.And, [compare("<=", low, TRUTH), compare("<=", TRUTH, high)])
        # The truth is inside exactly if neither of its posterior tails is too small.
        low, high = (e if e.is_number else s * sp.oo for e, s in zip(m.ends, (-1, 1), strict=True))
        inside = m.facts.given(within(TRUTH, low, high, ">"))
        known = m.facts.declaring([TRUTH]) if m.discrete else inside if smooth else m.facts
        below = m.tail(TRUTH, False, known)
        above = (
            m.tail(TRUTH - int(m.discrete), True, known)
            if smooth or m.discrete
            else means.prob(m.joint, compare(">=", m.target, TRUTH))
        )
        return joined(
            sp.And,
            [compare(">=", below, (1 - self.level) / 2), compare(">", above, (1 - self.level) / 2)],
        )

    @cached_property
    def average(self) -> Average:
        # Where the posterior is improper there is no interval, so none that covers.
        provisos = self.question.solution.provisos
        experiment = Experiment(self.question, provisos)
        proper = boolean(c for c in provisos if not is_constant(c.gap, self.question))
        return experiment.chance(joined(sp.And, [proper, self.event]), fixed=True)

    @public(PROBABILITY)
    def coverage(self) -> Expr:
        """P(the interval holds the truth | the truth), summed exactly for discrete data."""
        return put(self.average.value, self.question.outward)

    @public()
    def derivation(self) -> "Derivation":
        from bayes_sym.estimators.derivations import of_coverage

        return of_coverage(self)

    @public()
    def plot(self, ax: "Axes | None" = None, span: Any = None) -> "Axes":
        """The coverage against the truth, with the nominal level."""
        from bayes_sym.estimators.figures import of_coverage

        return of_coverage(self, ax, span)

    @public()
    def compile(self) -> "ArrayFunction":
        """The coverage as a function of named arrays."""
        from bayes_sym.arrays.function import ArrayFunction

        return ArrayFunction(
            self.average.value, self.average.facts, accepted=self.question.program.names
        )
