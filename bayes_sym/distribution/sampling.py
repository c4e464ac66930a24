"""Draws from a scalar distribution, and the same distribution as SciPy holds one."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from sympy import S

from bayes_sym.arrays.function import ArrayFunction
from bayes_sym.distribution.batch import Batch
from bayes_sym.distribution.quantiles import monotone_base
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError, TooComplex, UndefinedMoment


def _named(distribution: Distribution) -> Any:
    """SciPy's own family, if it has this distribution."""
    law = distribution.marginal.law
    if law is None or law.family.scipy is None:
        return None
    name, arguments = law.family.scipy(*law.args)
    exact = {key: S(value) for key, value in arguments.items()}
    numbers = {
        key: int(v) if v.is_Integer and abs(v) < 2**62 else float(v) for key, v in exact.items()
    }
    frozen = getattr(stats, name)(**numbers)
    # SciPy's von Mises runs round the circle for ever, where ours lives between -pi and pi.
    same = np.allclose(frozen.support(), [float(end) for end in law.support], atol=0)
    return frozen if same else None


def _in_numbers(distribution: Distribution, what: str) -> None:
    distribution._proper(what, numeric=False).require_numbers(what)


def sample(distribution: Distribution, size: Any = None, rng: Any = None) -> Any:
    """Independent draws: by SciPy's generator for a named family, and otherwise by inversion.

    >>> import bayes_sym as bs
    >>> draws = sample(bs.Truncated(bs.Normal(0, sd=1), 50, 51), 1000, rng=1)
    >>> draws.shape, bool(50 < draws.min() and draws.max() < 50.5)
    ((1000,), True)
    """
    _in_numbers(distribution, "a sample")
    m, generator = distribution.marginal, np.random.default_rng(rng)
    if (frozen := _named(distribution)) is not None:
        with suppress(ValueError):  # NumPy's generators refuse very large parameters
            return frozen.rvs(size, random_state=generator)
    if m.is_scattered and (base := monotone_base(m)):
        x = base[0].x
        draws = sample(Distribution(distribution.source.asking(x)), size, generator)
        return ArrayFunction(m.target)({x.name: draws})
    draws = distribution.compile()().sample(size, generator)
    return draws.astype(int) if m.discrete and np.all(np.abs(draws) < 2**53) else draws


class _Compiled:
    """The methods that SciPy's two kinds of distribution share, from a compiled form."""

    batch: Batch

    def _cdf(self, x: Any) -> Any:
        return self.batch.cdf(x)

    def _sf(self, x: Any) -> Any:
        return self.batch.sf(x)

    def _ppf(self, q: Any) -> Any:
        return self.batch.quantile(q)

    def _isf(self, q: Any) -> Any:
        return self.batch.upper_quantile(q)

    def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return self.batch.sample(size, random_state)

    def _stats(self, moments: str = "mv") -> tuple[Any, ...]:
        try:
            return self.batch.mean(), self.batch.variance() if moments != "m" else None, None, None
        except UndefinedMoment:
            return (np.nan,) * 4


def to_scipy(distribution: Distribution) -> Any:
    """A frozen SciPy distribution: SciPy's own family if it has one, else one on our evaluator.

    >>> import bayes_sym as bs
    >>> to_scipy(bs.Beta(2, 3)).dist.name
    'beta'
    >>> round(float(to_scipy(bs.Truncated(bs.Exponential(1), 2, 3)).median()), 4)
    2.3799
    """
    _in_numbers(distribution, "a SciPy distribution")
    if (frozen := _named(distribution)) is not None:
        return frozen
    m, batch = distribution.marginal, distribution.compile()()
    if m.has_labels:
        raise ModelError(
            f"{m.solution.name} takes labels, and SciPy's distributions take numbers. "
            "Use pmf() and sample(), or number the hypotheses."
        )
    if m.is_scattered:
        raise TooComplex(
            f"{m.solution.name} has endlessly many atoms off the integers, which SciPy cannot "
            "hold. Ask for a whole-numbered formula."
        )
    if not m.spans and not m.law:
        values = np.array([float(value) for value in m.atoms])
        return stats.rv_discrete(values=(values, batch.pmf(values)))()
    kind, word = (stats.rv_discrete, "pmf") if m.discrete else (stats.rv_continuous, "pdf")
    members = {
        "batch": batch,
        f"_{word}": lambda _, x: batch.pdf(x),
        f"_log{word}": lambda _, x: batch.logpdf(x),
    }
    low, high = (float(end) for end in m.ends)
    name = str(m.solution.name)
    return type("Compiled", (_Compiled, kind), members)(a=low, b=high, name=name)()
