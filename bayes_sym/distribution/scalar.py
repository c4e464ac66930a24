"""Distribution: the one immutable type of priors, posteriors and predictives."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.data import exact, number
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.frames import arguments_of
from bayes_sym.algebra.powers import inverted, log_of
from bayes_sym.algebra.terms import put_all
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.candidates import ManyModes
from bayes_sym.calculus.maximum import UNDECIDED
from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution import quantiles, regions, summaries
from bayes_sym.distribution.deferred import Task, deferred
from bayes_sym.distribution.display import Displayed
from bayes_sym.distribution.edges import with_edges
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.promises import NONNEGATIVE, PROBABILITY, public
from bayes_sym.distribution.solution import Source
from bayes_sym.distribution.support import support
from bayes_sym.errors import (
    AmbiguousMode,
    ImproperPrior,
    ModelError,
    TooComplex,
    UndefinedMoment,
    near_match,
)
from bayes_sym.families.compound import Derived, Spec
from bayes_sym.numeric.build import power
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.substitution import put

if TYPE_CHECKING:
    from bayes_sym.distribution.approximations import Shrinkage
    from bayes_sym.distribution.compiled import Evaluator


class Distribution(Displayed):
    def __init__(self, source: Source) -> None:
        self.__dict__["source"] = source

    source: Source

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a Distribution cannot be changed. Use subs() to get a new one.")

    def __reduce__(self) -> tuple[type, tuple[Source]]:
        return type(self), (self.source,)

    @cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.source.solution)

    def _is_stray(self, symbol: Expr) -> bool:
        return self.source.solution.is_stray(self.source.inward(symbol))

    def _result(self, value: Expr, again: "Callable[[Distribution], Expr] | None" = None) -> Expr:
        """A result in the user's symbols, and nan wherever the posterior would be improper.

        `again` asks the same of another distribution, for values at which the formula fails.
        """
        source = self.source
        value = source.solution.guarded(value)
        if again and not source.generic:
            value = with_edges(
                value,
                source.solution.joint.facts,
                lambda at: source.inward(again(self.subs(at))),
                source.solution.weights,
                is_stated=True,
            )
        return put(value, source.outward) if source.outward else value

    def _proper(self, what: str, numeric: bool = True) -> Marginal:
        if not self.source.solution.proper:
            raise ImproperPrior(
                f"the prior of {self.source.solution.name} is improper, so it has no {what}."
                " Condition on data, or use a proper prior."
            )
        if (
            numeric
            and self.marginal.target in self.marginal.joint.unknowns
            and self.marginal.law is None
            and self.marginal.has_labels
        ):
            raise UndefinedMoment(
                f"{self.source.solution.name} takes labels, so it has no {what}. Use mode() or"
                " pmf()."
            )
        return self.marginal

    def _deferred(self, method: str, *args: Expr, path: tuple[int, ...] = ()) -> Expr:
        return deferred(Task(self, method, path), self.marginal.symbols, *args)

    @property
    @exclusive
    def family(self) -> str | None:
        """The name of its family, or None if it has none."""
        m = self.marginal
        try:
            if m.law:
                return m.law.family.name
        except TooComplex:
            return None
        if m.spans or m.is_scattered or not m.atoms or not m.solution.proper:
            return None
        return "PointMass" if len(m.atoms) == 1 else "Categorical"

    @property
    @public()
    def params(self) -> Mapping[Any, Expr]:
        """The family's parameters by name; for a Categorical, each value's probability."""
        m, outward = self.marginal, self.source.outward
        found = m.law.params if m.law else {v: m.mass(v) for v in m.atoms} if self.family else {}
        return MappingProxyType({name: put(value, outward) for name, value in found.items()})

    @property
    @public()
    def support(self) -> sp.Set:
        """Where it lives, as a SymPy set."""
        return support(self.marginal).xreplace(self.source.outward)

    @property
    @public()
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What its constants and symbolic data must satisfy."""
        facts = self.source.solution.joint.facts
        kept = Facts((), facts.integers).essential(facts.constraints)
        return tuple(put(c.relation(), self.source.outward) for c in kept)

    @property
    def is_proper(self) -> bool:
        """Is its total finite? Where that cannot be decided, this raises."""
        solution = self.source.solution
        if solution.in_doubt:
            raise TooComplex(
                f"whether the distribution of {solution.name} is proper cannot be decided: its"
                " total is an integral in several variables. Give the data and constants values,"
                " or use proper priors."
            )
        return solution.proper

    @property
    @exclusive
    def is_closed_form(self) -> bool:
        """Is its density free of integrals, sums and roots that are left to numerics?"""
        m = self.marginal
        return bool(m.law) or not any(term.value.has(Opaque) for term in (*m.terms, *m.constant))

    @public(NONNEGATIVE)
    def pdf(self, x: Any) -> Expr:
        """The density at x, or the mass if x is an atom. It is 0 outside the support."""
        at, m = exact(x, "x"), self.marginal
        if isinstance(at, Label) and at not in m.atoms:
            known = [
                str(v) for piece in m.solution.pieces for t in piece.terms for _, v in t.points
            ]
            if str(at) not in known:
                raise ModelError(
                    f'"{at}" is not a value of {m.solution.name}.{near_match(str(at), known)}'
                )
        return self._result(m.pdf(at), lambda other: other.pdf(x))

    pmf = pdf

    @public()
    def logpdf(self, x: Any) -> Expr:
        """The log of `pdf`, as a sum of logs."""
        return log_of(self.pdf(x), self.source.solution.joint.facts)

    @public(PROBABILITY)
    def cdf(self, x: Any) -> Expr:
        """P(X <= x)."""
        return self._result(self._proper("CDF").tail(number(x, "x"), False), lambda d: d.cdf(x))

    @public(PROBABILITY)
    def sf(self, x: Any) -> Expr:
        """P(X > x), computed in its own tail."""
        return self._result(self._proper("CDF").tail(number(x, "x"), True), lambda d: d.sf(x))

    def _moment(self, value: Expr, what: str) -> Expr:
        if value is S.NaN:
            raise UndefinedMoment(
                f"the {what} of {self.source.solution.name} does not exist: its tails diverge on"
                " both sides. Use the median or an interval."
            )
        return self._result(value, methodcaller(what))

    @public()
    def mean(self) -> Expr:
        """The least-mean-squares estimate, E[X]."""
        return self._moment(summaries.mean(self._proper("mean")), "mean")

    @public(NONNEGATIVE)
    def variance(self) -> Expr:
        """E[(X - E[X])^2]."""
        return self._moment(summaries.variance(self._proper("variance")), "variance")

    @public()
    def covariance(self) -> Any:
        return sp.ImmutableMatrix([[self.variance()]])

    @public(NONNEGATIVE)
    def std(self) -> Expr:
        return tidy(power(self.variance(), S.Half), self.marginal.facts)

    @public()
    def modes(self) -> list[Expr]:
        """Every point where the density is highest. A flat top is an Interval."""
        m = self.marginal
        return [self.mode()] if m.symbols else summaries.modes(m)

    @public()
    def mode(self) -> Expr:
        """The maximum a posteriori estimate."""
        m = self.marginal
        if m.symbols:
            found = put(summaries.mode_formula(m), {UNDECIDED: self._deferred("mode")})
            places = [found]
        else:
            try:
                places = summaries.modes(m)
            except ManyModes as tie:
                raise AmbiguousMode(str(tie)) from None
        if len(places) > 1 or isinstance(places[0], sp.Interval) or places[0] is S.NaN:
            shown = ", ".join(
                str(p if not p.is_number or p.is_Rational else p.evalf(6))
                for p in places[:6]
                if p is not S.NaN
            )
            raise AmbiguousMode(
                f"{m.solution.name} has no single mode{': it is highest at ' * bool(shown)}{shown}."
                " Use modes(), the mean or the median."
            )
        return self._result(places[0], Distribution.mode)

    @public()
    def quantile(self, p: Any) -> Expr:
        """The smallest x with F(x) >= p."""
        share = probability(p, "a quantile's probability", closed=True)
        found = quantiles.quantile(self._proper("quantile"), share)
        if found is None:
            return self._result(self._deferred("quantile", share))
        return self._result(found, lambda other: other.quantile(p))

    @public()
    def median(self) -> Expr:
        return self.quantile(S.Half)

    @public()
    def interval(self, level: Any = 0.95) -> tuple[Expr, Expr]:
        """The credible interval with equal tails."""
        share = probability(level, "the level")
        return self.quantile((1 - share) / 2), self.quantile((1 + share) / 2)

    @public()
    def hpd(self, level: Any = 0.95) -> list[tuple[Expr, Expr]]:
        """The pieces of the smallest region with this probability."""
        share = probability(level, "the level")
        found = regions.highest_density(self._proper("credible region", numeric=False), share)
        if found is None:
            found = [
                (
                    self._deferred("hpd", share, path=(0, 0)),
                    self._deferred("hpd", share, path=(0, 1)),
                )
            ]
        return [(self._result(low), self._result(high)) for low, high in found]

    @public()
    def shrinkage(self, of: str = "mean") -> "Shrinkage":
        """The "mean" or "mode" as c times the MLE plus 1 - c times the prior's, where it is one.

        >>> import bayes_sym as bs
        >>> bs.Model("p ~ Beta(a, b); k ~ Binomial(n, p)").posterior("p", "k").shrinkage().weight
        n/(a + b + n)
        """
        found: Shrinkage = self.source.shrinkage(of)
        return found

    @public()
    def normal_approximation(self, at: str = "mode") -> "Distribution":
        """The normal with the curvature at the "mode" or the "mle", or the large-sample "limit"."""
        found: Distribution = self.source.normal_approximation(at)
        return found

    @public()
    def sample(self, size: Any = None, rng: Any = None) -> Any:
        """Exact draws, as a NumPy array. `rng` is a seed or a NumPy Generator."""
        from bayes_sym.distribution.sampling import sample

        return sample(self, size, rng)

    @public()
    def to_scipy(self) -> Any:
        """The same distribution, frozen, from scipy.stats."""
        from bayes_sym.distribution.frozen import to_scipy

        return to_scipy(self)

    @public()
    def compile(self) -> "Evaluator":
        """A function called like `subs`, with arrays, whose result has these methods in float64."""
        from bayes_sym.distribution.compiled import Evaluator

        return Evaluator(self)

    @exclusive
    def as_spec(self) -> Spec:
        """This distribution as it would stand after ~ in a model."""
        if (declared := self.source.declared) is not None:
            return declared
        m = self._proper("place in a model", numeric=False)
        if m.law:
            return m.law
        scale = inverted([(total(m.constant, m.facts), S.One)])
        terms = [
            replace(t, points=((m.x, value),), dimension=0)
            for value, own in m.atoms.items()
            for t in own
        ]
        terms += [
            replace(t.on(within(m.x, low, high)), dimension=int(not m.discrete))
            for t, low, high in m.spans
        ]
        x = sp.Dummy("x")
        terms = [
            replace(t, points=tuple((x, v) for _, v in t.points)).scaled(scale)
            for t in put_all(terms, {m.x: x})
        ]
        return Derived(x, tuple(terms), m.discrete, m.facts.constraints)

    @public()
    def subs(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> "Distribution":
        """The distribution with values or data put in by name, after checking its conditions."""
        source = self.source.with_values(arguments_of(mapping, values))
        source.solution  # noqa: B018 - bad values should raise here, not at the first summary
        return type(self)(source)


def probability(value: Any, what: str, closed: bool = False) -> Expr:
    p = exact(value, what)
    if isinstance(p, Label) or (p.is_number and not (0 < p < 1 or (closed and p in (0, 1)))):
        raise ModelError(f"{what} must be between 0 and 1, but is {value}. Write 95% as 0.95.")
    return p
