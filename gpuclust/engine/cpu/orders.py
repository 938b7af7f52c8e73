"""The Minkowski orders: how a column's difference joins a reduced distance.

Each is a type, so a search is compiled for just the one that it uses. Rounding never makes a term
smaller for a larger difference, which is why the same arithmetic gives exact bounds from boxes.
"""

from typing import Any, NamedTuple

import numpy as np

from .elementary import exp, log
from .jit import by_type
from .simd import Vector, absolute, maximum, where


class Manhattan(NamedTuple):
    p: float


class Euclidean(NamedTuple):
    p: float


class Chebyshev(NamedTuple):
    p: float


class Minkowski(NamedTuple):
    p: float


ORDERS = Manhattan, Euclidean, Chebyshev, Minkowski


def order_of(p: float) -> Any:
    return {1: Manhattan, 2: Euclidean, np.inf: Chebyshev}.get(p, Minkowski)(float(p))


def _power(order: Minkowski, sums: Vector, apart: Vector) -> Vector:
    size = absolute(apart)
    if order.p == int(order.p) and order.p <= 16:  # exact on whole numbers, where distances tie
        term = size
        for _ in range(int(order.p) - 1):
            term = term * size
        return sums + term
    return sums + where(size > 1e-300, exp(log(maximum(size, 1e-300)) * order.p), 0.0)


add_term = by_type(
    {
        Manhattan: lambda order, sums, apart: sums + absolute(apart),
        Euclidean: lambda order, sums, apart: sums + apart * apart,
        Chebyshev: lambda order, sums, apart: maximum(sums, absolute(apart)),
        Minkowski: _power,
    }
)
