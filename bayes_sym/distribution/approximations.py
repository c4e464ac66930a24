"""A posterior seen from the frequentist side: as a weighted average, and as nearly normal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.facts import Facts
from bayes_sym.distribution.promises import public
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.distribution.solution import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_sym.arrays.function import ArrayFunction
    from bayes_sym.render.derivation import Derivation


@dataclass(frozen=True, repr=False)
class Shrinkage:
    """estimate = weight * data + (1 - weight) * prior, wherever `holds` is true."""

    weight: Expr
    data: Expr
    prior: Expr
    estimate: Expr
    of: str
    holds: sp.Basic
    posterior: Distribution

    @public()
    def derivation(self) -> "Derivation":
        from bayes_sym.distribution.approximation_views import shrinkage_derivation

        return shrinkage_derivation(self)

    @public()
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The posterior, with the estimate between the prior's and the data's."""
        from bayes_sym.distribution.approximation_views import shrinkage_figure

        return shrinkage_figure(self, ax)

    @public()
    def compile(self) -> "ArrayFunction":
        """The weight as a function of named arrays."""
        from bayes_sym.arrays.function import ArrayFunction

        source = self.posterior.source
        weight, facts = source.inward(self.weight), source.solution.joint.facts
        own = Facts(
            (c for c in facts.constraints if c.gap.free_symbols <= weight.free_symbols),
            facts.integers,
        )
        return ArrayFunction(weight, own, accepted=source.program.names)

    def _shown(self, show: Any, template: str) -> str:
        return template.format(*map(show, (self.data, self.prior, self.weight)))

    def __repr__(self) -> str:
        from bayes_sym.render.text import text

        return self._shown(text, "c*({0}) + (1 - c)*({1}), where c = {2}")

    def _repr_latex_(self) -> str:
        from bayes_sym.render.latex import latex

        return self._shown(
            latex, r"$\displaystyle c \left({0}\right) + (1 - c) \left({1}\right), \quad c = {2}$"
        )


class Peak(NamedTuple):
    """Where a normal approximation came from: `second` is the second derivative of the log in x."""

    posterior: Distribution
    at: str
    x: Expr
    second: Expr
    facts: Facts


class NormalApproximation(Distribution):
    """A normal distribution that remembers the posterior that it stands for."""

    peak: Peak

    def __init__(self, source: Source, peak: Peak) -> None:
        super().__init__(source)
        self.__dict__["peak"] = peak

    def __reduce__(self) -> Any:
        return type(self), (self.source, self.peak)

    def subs(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> Distribution:
        return self.peak.posterior.subs(mapping, **values).normal_approximation(self.peak.at)

    @public()
    def derivation(self, of: str | None = None, *args: Any, alone: bool = False) -> "Derivation":
        from bayes_sym.distribution.approximation_views import normal_derivation

        return (
            normal_derivation(self)
            if of is None
            else Distribution(self.source).derivation(of, *args, alone=alone)
        )

    @public()
    def plot(self, ax: "Axes | None" = None, level: float | None = None, **options: Any) -> "Axes":
        """The posterior against this approximation."""
        from bayes_sym.distribution.plots import plot_priors

        both = {"posterior": self.peak.posterior, "normal approximation": Distribution(self.source)}
        ax = plot_priors(both, ax, priors=False)
        ax.lines[-1].set_linestyle("--")
        ax.legend(frameon=False, fontsize="small")
        return ax
