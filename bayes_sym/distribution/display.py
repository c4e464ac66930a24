"""How a Distribution shows itself. The printers and Matplotlib load when first needed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from bayes_sym.numeric.precision import exclusive

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_sym.distribution.scalar import Distribution
    from bayes_sym.render.derivation import Derivation
    from bayes_sym.render.notebook import Summary
    from bayes_sym.render.style import Style


class Displayed:
    """The members of Distribution that print, explain and plot."""

    @property
    def _self(self) -> "Distribution":
        return cast("Distribution", self)

    @exclusive
    def derivation(self, of: str | None = None, *args: Any, alone: bool = False) -> "Derivation":
        """How it was derived, and then its "mean", "variance", "mode", "median" or "interval".

        `alone` leaves the posterior's own steps out, for notes that already have them.

        >>> import bayes_sym as bs
        >>> coin = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
        >>> coin.posterior("theta", "k").derivation("mean").result
        (a + k)/(a + b + n)
        """
        from bayes_sym.distribution.derivations.assembly import derivation

        return derivation(self._self, of, *args, alone=alone)

    @exclusive
    def latex(
        self, style: "Style | str | None" = None, symbols: Mapping[Any, str] | None = None
    ) -> str:
        r"""The named distribution in LaTeX, or its density if no family has it.

        >>> import bayes_sym as bs
        >>> print(bs.Beta(2, 3).latex())
        \operatorname{Beta}(2, 3)
        """
        from bayes_sym.distribution.description import in_latex

        return in_latex(self._self, style, symbols)

    @exclusive
    def summary(self, level: Any = 0.95) -> "Summary":
        """A table of the mean, standard deviation, median, mode and credible interval.

        >>> import bayes_sym as bs
        >>> bs.Beta(4, 3).summary()["mean (LMS)"]
        4/7
        """
        from bayes_sym.distribution.description import summary

        return summary(self._self, level)

    def plot(self, ax: "Axes | None" = None, level: float | None = 0.95, **options: Any) -> "Axes":
        """Prior, scaled likelihood and posterior, with the interval shaded and MAP and LMS marked.

        `prior=False`, `likelihood=False`, `estimates=False` and `level=None` leave a part out.

        >>> import bayes_sym as bs
        >>> from matplotlib.figure import Figure
        >>> bs.Beta(4, 3).plot(Figure().subplots()).get_ylabel()
        'density'
        """
        from bayes_sym.distribution.plots import plot

        return plot(self._self, ax, level, **options)

    def explore(self, **ranges: Any) -> Any:
        """The plot, with a slider for each constant: `explore(n=(1, 100), a=2)`."""
        from bayes_sym.distribution.sliders import explore

        return explore(self._self, ranges)

    @exclusive
    def __repr__(self) -> str:
        from bayes_sym.distribution.description import in_text

        return in_text(self._self)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"
