"""A distribution as SciPy holds one. Our evaluator is behind the numbers of a scalar one."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats._distn_infrastructure import rv_continuous_frozen, rv_discrete_frozen
from sympy import S

from bayes_sym.arrays.functions import Array
from bayes_sym.distribution.batch import Batch
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.distribution.vector_laws import NamedVector
from bayes_sym.errors import ModelError, TooComplex, UndefinedMoment

_TINY = 1e-300  # below it a tail has left the floats, and only SciPy's own log of it is left


def named(distribution: Distribution) -> Any:
    """SciPy's own family, frozen, if it has this distribution."""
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


def _where(holds: Array, method: Callable[[Array], Array], x: Array, otherwise: Array) -> Array:
    found = np.array(np.broadcast_to(otherwise, x.shape), float)
    if holds.any():
        found[holds] = method(x[holds])
    return found[()]


class _Ours:
    """The methods of a frozen distribution that SciPy gets wrong at some extremes.

    They keep its conventions: nan for a bad argument, and the ends of the support at 0 and 1.
    """

    distribution: Distribution
    dist: Any
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    @cached_property
    def _batch(self) -> Batch:
        batch: Batch = self.distribution.compile()()
        return batch

    def __reduce__(self) -> tuple[Any, ...]:
        return to_scipy, (self.distribution,)

    def _theirs(self, name: str, x: Array) -> Array:
        return getattr(self.dist, name)(x, *self.args, **self.kwds)

    def _at_points(self, name: str, x: Any, ends: tuple[float, float]) -> Array:
        x = np.asarray(x, float)
        outside = np.select([x == -np.inf, x == np.inf], ends, np.nan)
        return _where(np.isfinite(x), getattr(self._batch, name), x, outside)

    def _at_shares(self, name: str, ours: Callable[[Array], Array], q: Any) -> Array:
        q = np.asarray(q, float)
        inside = (q > 0) & (q < 1)
        ends = np.nan if inside.all() else self._theirs(name, np.where(inside, 0, q))
        return _where(inside, ours, q, ends)

    def _density(self, x: Any) -> Array:
        return self._at_points("pdf", x, (0, 0))

    def _log_density(self, x: Any) -> Array:
        return self._at_points("logpdf", x, (-np.inf, -np.inf))

    def cdf(self, x: Any) -> Array:
        return self._at_points("cdf", x, (0, 1))

    def sf(self, x: Any) -> Array:
        return self._at_points("sf", x, (1, 0))

    def _log_tail(self, name: str, x: Any, own: Array, other: Array) -> Array:
        with np.errstate(all="ignore"):
            found = np.where(own > other, np.log1p(-other), np.log(own))
            lost = np.asarray(own < _TINY)
            return _where(lost, lambda x: self._theirs(name, x), np.asarray(x, float), found)

    def logcdf(self, x: Any) -> Array:
        return self._log_tail("logcdf", x, self.cdf(x), self.sf(x))

    def logsf(self, x: Any) -> Array:
        return self._log_tail("logsf", x, self.sf(x), self.cdf(x))

    def ppf(self, q: Any) -> Array:
        return self._at_shares("ppf", self._batch.quantile, q)

    def isf(self, q: Any) -> Array:
        return self._at_shares("isf", self._batch.upper_quantile, q)

    def median(self) -> Array:
        return self.ppf(0.5)

    def interval(self, confidence: Any = None) -> tuple[Array, Array]:
        level = np.asarray(confidence, float)
        if not ((level > 0) & (level < 1)).all():
            self._theirs("interval", np.where((level > 0) & (level < 1), 1, level))  # may raise
            return self.ppf((1 - level) / 2), self.ppf((1 + level) / 2)
        return self._batch.interval(level)

    def mean(self) -> Array:
        return _moment(self._batch.mean)

    def var(self) -> Array:
        return _moment(self._batch.variance)

    def std(self) -> Array:
        return _moment(self._batch.std)

    def stats(self, moments: str = "mv") -> Any:
        ours = {"m": self.mean, "v": self.var}
        found = [
            ours[k]() if k in ours else self.dist.stats(*self.args, **self.kwds, moments=k)
            for k in "mvsk"
            if k in moments
        ]
        return found[0] if len(found) == 1 else tuple(found)


def _moment(method: Callable[[], Array]) -> Array:
    try:
        return np.float64(method())
    except UndefinedMoment:
        return np.float64(np.nan)


class _Continuous(_Ours, rv_continuous_frozen):
    pdf, logpdf = _Ours._density, _Ours._log_density


class _Discrete(_Ours, rv_discrete_frozen):
    pmf, logpmf = _Ours._density, _Ours._log_density


class _Table(_Discrete):
    """Its values are the floats nearest to ours, so a point is looked up among those."""

    pmf, logpmf, cdf = rv_discrete_frozen.pmf, rv_discrete_frozen.logpmf, rv_discrete_frozen.cdf

    def sf(self, x: Any) -> Array:
        above = np.append(np.cumsum(self.dist.pk[::-1])[::-1], 0)
        return np.where(np.isnan(x), np.nan, above[np.searchsorted(self.dist.xk, x, "right")])[()]


class _Unnamed:
    """What SciPy builds its other methods from, for a distribution that it has no family for."""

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
        variance = _moment(self.batch.variance) if moments != "m" else None
        return _moment(self.batch.mean), variance, None, None


def _without_atoms(*args: Any, **kwargs: Any) -> Any:
    raise TooComplex("SciPy would leave out the point masses here. Use model.expect().")


def _unnamed(distribution: Distribution) -> Any:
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
        masses = [float(distribution.pmf(value)) for value in m.atoms]
        return stats.rv_discrete(values=(values, masses))()
    kind, word = (stats.rv_discrete, "pmf") if m.discrete else (stats.rv_continuous, "pdf")
    members = {
        "batch": batch,
        f"_{word}": lambda _, x: batch.pdf(x),
        f"_log{word}": lambda _, x: batch.logpdf(x),
    }
    if m.atoms and not m.discrete:
        members |= dict.fromkeys(("expect", "entropy"), _without_atoms)
    low, high = (float(end) for end in m.ends)
    return type("Compiled", (_Unnamed, kind), members)(a=low, b=high, name=str(m.solution.name))()


def to_scipy(distribution: Distribution) -> Any:
    """A frozen SciPy distribution, whose `dist` is SciPy's own family if it has one.

    >>> import bayes_sym as bs
    >>> to_scipy(bs.Beta(2, 3)).dist.name
    'beta'
    >>> round(float(to_scipy(bs.Truncated(bs.Exponential(1), 2, 3)).median()), 4)
    2.3799
    """
    distribution._proper("a SciPy distribution", numeric=False).require_numbers(
        "a SciPy distribution"
    )
    plain = named(distribution) or _unnamed(distribution)
    discrete = _Table if hasattr(plain.dist, "xk") else _Discrete
    kind = discrete if isinstance(plain, rv_discrete_frozen) else _Continuous
    frozen = kind(plain.dist, *plain.args, **plain.kwds)
    frozen.distribution = distribution
    return frozen


def vector_to_scipy(law: NamedVector | None) -> Any:
    """SciPy's own vector or matrix family, frozen."""
    if not law or any(arg.free_symbols for arg in law.args):
        raise ModelError(
            "SciPy has only the named vector families, with numbers for parameters. Put values"
            " in with subs(), or use sample()."
        )
    name, arguments = law.family.scipy(*law.args)
    arrays = {key: np.array(v, dtype=int if key == "n" else float) for key, v in arguments.items()}
    values = {
        key: a[()] if key in ("cov", "shape", "scale") or not a.ndim else a.ravel()
        for key, a in arrays.items()
    }
    try:
        if "cov" in values:  # SciPy takes variances of very different sizes for a singular matrix
            values["cov"] = stats.Covariance.from_cholesky(np.linalg.cholesky(values["cov"]))
        return getattr(stats, name)(**values)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise TooComplex(
            f"SciPy cannot hold this {law.family.name} in floats: its parameters are too extreme."
            " Rescale the components."
        ) from error
