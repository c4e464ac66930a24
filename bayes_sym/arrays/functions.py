"""What generated source may call. A function gives nan where it cannot vouch for its digits."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import special

Array: TypeAlias = Any  # float64 arrays and NumPy scalars alike

EPS = 2.0**-53
_NUDGE = 64
_LOG_ROOT_TWO_PI = 0.9189385332046728
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_SMALLEST = 1e-290  # below this SciPy's distribution functions start to underflow inside
LARGEST_SHAPE = 30_000.0  # above this they lose digits


def everywhere(holds: Array) -> bool:
    return bool(holds.all() if isinstance(holds, np.ndarray) else holds)


def kept(holds: Array, value: Array) -> Array:
    """`value` where `holds`, and nan elsewhere."""
    return value if everywhere(holds) else np.where(holds, value, np.nan)


def uncancelled(value: Array, least: Array) -> Array:
    if not np.ndim(least) and np.min(value) >= least:
        return value
    return kept(np.abs(value) >= least, value)


def is_whole(value: Array) -> Array:
    return value.dtype.kind == "i" or value - np.floor(value) == 0


def every(holds: Array) -> Array:
    """Does it hold all along a plate?"""
    return holds if holds is True else holds.all(-1)


def along(value: Array) -> Array:
    """A value that is constant along a plate, ready to meet its elements."""
    return np.asarray(value)[..., None]


def total(elements: Array) -> Array:
    # NumPy adds pairwise only along a contiguous axis.
    return np.ascontiguousarray(elements).sum(-1)


def centred(elements: Array) -> Array:
    """y - mean(y). The second pass takes out the rounding error of the mean itself."""
    rough = elements - along(total(elements) / elements.shape[-1])
    return rough - along(total(rough) / elements.shape[-1])


def running_index(length: Array) -> Array:
    longest = np.max(length)
    return kept(along(length == longest), np.arange(1.0, longest + 1))


def nudged(value: Array, error: Array) -> Array:
    return value - np.copysign(error * (_NUDGE * EPS), value)


def response(moved: Array, value: Array) -> Array:
    return np.abs(moved - value) / (_NUDGE * EPS)


def spread(log: Array, error: Array, value: Array) -> Array:
    """The error of value = exp(log). It is nil if no such error could lift the value above zero."""
    found = value * error
    if everywhere(value > 0):
        return found
    return np.where((log == -np.inf) | (log + error * EPS < -746), 0.0, found + error * EPS)


def weighted(weight: Array, log: Array) -> Array:
    """weight * log, where 0^0 is 1."""
    found = weight * log
    if everywhere(weight != 0) or not np.isnan(np.sum(found)):
        return found
    return np.where(weight == 0, 0.0, found)


def log_sum(logs: Sequence[Array], signs: Sequence[Array]) -> tuple[Array, Array, Array]:
    """log|s| and the sign of s = sum(sign * exp(log)), with the largest of the logs."""
    top = reduce(np.maximum, logs)
    top = np.where(top == -np.inf, 0.0, top)
    if len(logs) > 2:
        scaled = sum(sign * np.exp(log - top) for log, sign in zip(logs, signs, strict=True))
        return top + np.log(np.abs(scaled)), np.sign(scaled), top
    gap, alike = np.minimum(*logs) - top, signs[0] * signs[1] >= 0
    rest = np.log1p(np.exp(gap))
    if not everywhere(alike):
        rest = np.where(alike, rest, log_complement(gap))
    return np.maximum(*logs) + rest, np.where(logs[0] > logs[1], *signs), top


def log_complement(log: Array) -> Array:
    """log(1 - exp(log))."""
    return np.where(log > -0.7, np.log(-np.expm1(log)), np.log1p(-np.exp(log)))


def near_log(change: Array, direct: Array) -> Array:
    """log(1 + change) for a small change, and otherwise the log that was taken directly."""
    return np.where(np.abs(change) < 0.5, np.log1p(change), direct)


def _stirling_rest(z: Array) -> Array:
    """log Gamma(z) less (z - 1/2) log z - z + log sqrt(2 pi)."""
    inverse = np.divide(1.0, z)
    square = inverse * inverse
    series = inverse * reduce(lambda so_far, c: so_far * square + c, _STIRLING)
    if everywhere(z >= 10):
        return series
    direct = special.gammaln(z) - (z - 0.5) * np.log(z) + z - _LOG_ROOT_TWO_PI
    return np.where(z >= 10, series, direct)


def log_gamma(z: Array) -> Array:
    """log Gamma(z), which is infinite at the poles; between them it may have no real log."""
    return kept((z > 0) | (z == np.floor(z)), special.gammaln(z))


def log_beta(a: Array, b: Array) -> Array:
    """log B(a, b), with the large parts of the three log Gammas cancelled by hand."""
    small, large, both = np.minimum(a, b), np.maximum(a, b), a + b
    rests = _stirling_rest(a) + _stirling_rest(b) - _stirling_rest(both)
    share = small / both
    main = (small - 0.5) * np.log(share) + large * np.log1p(-share) - 0.5 * np.log(large)
    return main + (_LOG_ROOT_TWO_PI + rests)


def log_binomial(chosen: Array, others: Array) -> Array:
    """The log of (chosen + others)! / (chosen! others!)."""
    found = -np.log1p(chosen + others) - log_beta(chosen + 1, others + 1)
    least = np.minimum(chosen, others)
    if everywhere(least > 0):
        return found
    none = (least < 0) & (least == np.floor(least)) & (chosen + others >= 0)
    return np.where(none, -np.inf, np.where(least == 0, 0.0, found))


def log_rising(z: Array, step: Array) -> Array:
    """log Gamma(z + step) - log Gamma(z), with an error in proportion to the step."""
    end = z + step
    main = (z - 0.5) * np.log1p(step / z) + step * (np.log(end) - 1)
    return np.where(end > 0, main + (_stirling_rest(end) - _stirling_rest(z)), log_gamma(end))


def _tail(value: Array, at_end: Array, shape: Array) -> Array:
    return kept(((value > _SMALLEST) & (shape <= LARGEST_SHAPE)) | at_end, value)


def beta_cdf(x: Array, a: Array, b: Array) -> Array:
    x = np.minimum(np.maximum(x, 0.0), 1.0)
    return _tail(special.betainc(a, b, x), (x == 0) | (x == 1), np.minimum(a, b))


def gamma_cdf(x: Array, a: Array) -> Array:
    return _tail(special.gammainc(a, x), (x == 0) | (x == np.inf), a)


def gamma_sf(x: Array, a: Array) -> Array:
    return _tail(special.gammaincc(a, x), (x == 0) | (x == np.inf), a)


def student_cdf(x: Array, df: Array) -> Array:
    found = _tail(special.stdtr(df, x), np.isinf(x), df)
    return kept(np.isinf(x) | (np.abs(x) < 1e150), found)  # SciPy squares x


def log_bessel_i(order: Array, x: Array) -> Array:
    scaled = special.ive(order, x)
    return kept((scaled > _SMALLEST) & (x >= 0), np.log(scaled) + x)


def log_bessel_k(order: Array, x: Array) -> Array:
    scaled = special.kve(order, x)
    return kept((scaled > _SMALLEST) & (scaled < np.inf), np.log(scaled) - x)


def polygamma(order: Array, x: Array) -> Array:
    return kept(x > 0, special.polygamma(order, x) if order else special.digamma(x))


def zeta(s: Array, start: Array = 1.0) -> Array:
    value = special.zeta(s, start)
    return kept((s > 1) & (start > 0) & (value > _SMALLEST), value)


def harmonic(n: Array) -> Array:
    return np.where(n == 0, 0.0, kept(n >= 1, special.digamma(n + 1) + np.euler_gamma))


_NUMPY = (
    "arccos arcsin arcsinh arctan arctan2 arctanh ceil cos cosh exp expm1 floor inf isfinite "
    "log log1p logical_not maximum minimum nan power rint sign sin sinh sqrt tan tanh where"
)
_SCIPY = "digamma erf erfc erfinv exp1 expi log_ndtr ndtr xlogy"
_OWN = (
    *(along, centred, every, everywhere, harmonic, is_whole, kept, log_bessel_i, log_bessel_k),
    *(log_beta, log_binomial, log_gamma, log_rising, log_sum, nudged, polygamma, response),
    *(running_index, spread, student_cdf, total, uncancelled, weighted, zeta),
)
NAMESPACE: dict[str, Any] = {
    "EPS": EPS,
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **{name: getattr(special, name) for name in _SCIPY.split()},
    **{function.__name__: function for function in _OWN},
}
