"""Quantiles of the standard Beta, Gamma and t distributions."""

import numpy as np
from scipy import special

from bayes_sym.arrays.functions import (
    Array,
)


def normal_quantile(p: Array, q: Array) -> Array:
    return np.copysign(special.ndtri(np.minimum(p, q)), p - q)


def beta_quantile(p, q, a, b):
    return np.nan * (p + a + b)


def gamma_quantile(p, q, a):
    return np.nan * (p + a)


def student_quantile(p, q, a):
    return np.nan * (p + a)


NAMESPACE = {
    f.__name__: f for f in (normal_quantile, beta_quantile, gamma_quantile, student_quantile)
}
