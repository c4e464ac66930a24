"""Gauss-Legendre rules at any precision."""

import math
from functools import lru_cache

from bayes_sym.numeric.precision import Real, check_time, mp


def _legendre(n: int, x: int, bits: int) -> tuple[int, int]:
    """P_n and its derivative, in fixed point."""
    one = 1 << bits
    before, value = one, x
    for k in range(2, n + 1):
        before, value = value, ((2 * k - 1) * (x * value >> bits) - (k - 1) * before) // k
    return value, (n * ((x * value >> bits) - before) << bits) // ((x * x >> bits) - one)


@lru_cache(maxsize=64)
def gauss_rule(n: int, bits: int) -> tuple[list[Real], list[Real], list[Real]]:
    """Nodes and weights on (-1, 1) for even n, and the weights that extrapolate to x = 1."""
    bits += 32
    upper = []
    with mp.workprec(bits):
        for k in range(n // 2):
            check_time()
            x = int(math.cos(math.pi * (k + 0.75) / (n + 0.5)) * 2**52) << (bits - 52)
            step = x
            while abs(step) > 1 << 12:
                value, slope = _legendre(n, x, bits)
                step = (value << bits) // slope
                x -= step
            upper.append((mp.ldexp(x, -bits), mp.ldexp(slope, -bits)))
        roots = [(-x, -slope) for x, slope in upper] + upper[::-1]
        return (
            [x for x, _ in roots],
            [2 / ((1 - x * x) * slope * slope) for x, slope in roots],
            [1 / ((1 - x) * slope) for x, slope in roots],
        )
