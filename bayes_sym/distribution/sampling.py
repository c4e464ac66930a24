"""Draws from a scalar distribution."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from bayes_sym.arrays.function import ArrayFunction
from bayes_sym.distribution.frozen import named
from bayes_sym.distribution.quantiles import monotone_base
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError

LARGEST_COUNT = 2**45  # beyond it, rounding in NumPy's generators spoils a count's variance


def generator_of(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ModelError(
            f"rng must be a whole number from 0 up or a NumPy Generator, not {rng!r}."
        ) from None


def shape_of(size: Any) -> tuple[int, ...]:
    lengths = () if size is None else tuple(size) if np.ndim(size) else (size,)
    if not all(isinstance(n, Integral) and int(n) >= 0 for n in lengths):
        raise ModelError(
            f"size must be a whole number from 0 up, or a tuple of them, not {size!r}."
        )
    return tuple(map(int, lengths))


def sample(distribution: Distribution, size: Any = None, rng: Any = None) -> Any:
    """Independent draws: by SciPy's generator for a named family, and otherwise by inversion.

    >>> import bayes_sym as bs
    >>> draws = sample(bs.Truncated(bs.Normal(0, sd=1), 50, 51), 1000, rng=1)
    >>> draws.shape, bool(50 < draws.min() and draws.max() < 50.5)
    ((1000,), True)
    """
    distribution._proper("a sample", numeric=False).require_numbers("a sample")
    m, generator = distribution.marginal, generator_of(rng)
    size = shape_of(size) or None
    if (frozen := named(distribution)) is not None:
        with suppress(ValueError, TypeError):  # NumPy's generators refuse very large parameters
            draws = frozen.rvs(size, random_state=generator)
            if not m.discrete or np.all(np.abs(np.asarray(draws, float)) < LARGEST_COUNT):
                return draws
    if m.has_gaps and (base := monotone_base(m)) and base[0].discrete:
        x = base[0].target
        draws = sample(Distribution(distribution.source.asking(x)), size, generator)
        draws = ArrayFunction(m.target)({x.name: draws})
    else:
        draws = distribution.compile()().sample(size, generator)
    return draws.astype(int) if m.discrete and np.all(np.abs(draws) < 2**53) else draws
