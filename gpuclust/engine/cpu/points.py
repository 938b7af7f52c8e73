"""A block's rows as compiled loops see them, and float64 distances from them."""

from typing import NamedTuple

import numpy as np

from .jit import inlined, routine
from .simd import Vector, convert, item, load, load_first, multiply_add, prefetch, splat, total

DOUBLES = 8  # float64 columns handled at a time
NONE = np.empty(0)  # stands for absent weights or scales, so that one compiled loop serves both cases


class Points(NamedTuple):
    X: np.ndarray  # read-only, as Numba would compile every loop again for the other kind
    scales: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, scales: np.ndarray | None = None, weights: np.ndarray | None = None
    ) -> "Points":
        view = X.view()
        view.setflags(write=False)
        return cls(view, NONE if scales is None else scales, NONE if weights is None else weights)


@inlined
def factor(factors: np.ndarray, row: int) -> float:
    """Return a row's weight or scale."""
    return item(factors, row) if len(factors) else 1.0


@inlined
def coordinates(points: Points, row: int, column: int) -> Vector:
    """Return DOUBLES coordinates of a point, with zeros past the last."""
    d = points.X.shape[1]
    return convert(load_first(points.X, row * d + column, d - column, DOUBLES), np.float64) * factor(
        points.scales, row
    )


@inlined
def prefetch_row(array: np.ndarray, at: int, length: int) -> None:
    """Start loading a row that is needed soon. The processor follows a long one by itself."""
    for offset in range(0, min(length, 256), 64 // array.itemsize):
        prefetch(array, at + offset)
    prefetch(array, at + length - 1)


@routine
def sq_distance(points: Points, row: int, other: np.ndarray, other_row: int, other_scale: float) -> float:
    """Return the squared distance to a row of ``other``, summed in the order that is fastest."""
    X, d, scale = points.X, points.X.shape[1], factor(points.scales, row)
    sums, column = splat(0.0, DOUBLES), 0
    if d >= 32:
        wide = splat(0.0, 32)
        for column in range(0, d - 31, 32):
            a = convert(load(X, row * d + column, 32), np.float64) * scale
            apart = a - convert(load(other, other_row * d + column, 32), np.float64) * other_scale
            wide = multiply_add(apart, apart, wide)
        column += 32
        sums = splat(total(wide) / DOUBLES, DOUBLES)
    while column < d:
        b = convert(load_first(other, other_row * d + column, d - column, DOUBLES), np.float64)
        rest = coordinates(points, row, column) - b * other_scale
        sums = multiply_add(rest, rest, sums)
        column += DOUBLES
    return total(sums)


@routine
def reference_sq_distance(points: Points, row: int, centers: np.ndarray, center: int) -> float:
    """Return the reference distance, which defines every decision: column order, no FMA."""
    scale, result = factor(points.scales, row), 0.0
    for column in range(points.X.shape[1]):
        apart = points.X[row, column] * scale - centers[center, column]
        result += apart * apart
    return result
