"""exp and log of float64 vectors, right to a few units in the last place."""

import math

import numpy as np

from .jit import inlined
from .simd import Vector, full_like, maximum, multiply_add, reinterpret, where

_LN2_HIGH = 0.693147180369123816490  # its last 21 bits are 0, so that small multiples are exact
_LN2_LOW = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
LOWEST_EXPONENT = -700.0  # results stay clear of denormals, which are slow


@inlined
def _series(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    result = full_like(x, coefficients[0])
    for i in range(1, len(coefficients)):
        result = multiply_add(result, x, coefficients[i])
    return result


@inlined
def exp(x: Vector) -> Vector:
    """For x up to 709; 0 under LOWEST_EXPONENT."""
    held = maximum(x, LOWEST_EXPONENT)
    shifted = multiply_add(held, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    rest = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, held))
    scaled = reinterpret(_series(rest, _EXP_SERIES), np.int64) + (reinterpret(shifted, np.int64) << 52)
    return where(x > LOWEST_EXPONENT, reinterpret(scaled, np.float64), 0.0)


@inlined
def log(x: Vector) -> Vector:
    """For positive x that is not denormal."""
    raw = reinterpret(x, np.int64)
    power = (raw - _SQRT_HALF_BITS) >> 52
    near_one = reinterpret(raw - (power << 52), np.float64)
    n = reinterpret(power + _ROUNDER_BITS, np.float64) - _ROUNDER
    s = (near_one - 1) / (near_one + 1)
    return multiply_add(n, math.log(2), s * _series(s * s, _ATANH_SERIES))
