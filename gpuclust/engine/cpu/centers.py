"""Work on the centres alone, in O(k d): moving them, and measuring how far they moved."""

import math

import numpy as np

from ..contract import Moments, Move
from .jit import kernel
from .points import DOUBLES, Points, coordinates, sq_distance
from .simd import load_first, multiply_add, splat, store_first, total


@kernel
def _move(
    old: Points, weights: np.ndarray, residuals: np.ndarray, spherical: bool, new: np.ndarray
) -> tuple[float, int]:
    d, sq_shifts, n_empty = new.shape[1], splat(0.0, DOUBLES), 0
    for j in range(len(new)):
        stays, sq_lengths = not weights[j] > 0, splat(0.0, DOUBLES)
        n_empty += stays
        for column in range(0, d, DOUBLES):
            shift = load_first(residuals, j * d + column, d - column, DOUBLES) / weights[j]
            mean = coordinates(old, j, column) + shift
            store_first(new, j * d + column, d - column, mean)
            sq_lengths = multiply_add(mean, mean, sq_lengths)
        length = math.sqrt(total(sq_lengths)) if spherical else 1.0
        for column in range(0, d, DOUBLES):
            before, after = coordinates(old, j, column), load_first(new, j * d + column, d - column, DOUBLES)
            after = before if stays or length == 0 else after / length if spherical else after
            store_first(new, j * d + column, d - column, after)
            sq_shifts = multiply_add(after - before, after - before, sq_shifts)
    return total(sq_shifts), n_empty


def move_centers(centers: np.ndarray, moments: Moments, spherical: bool) -> Move:
    new = np.empty_like(centers)
    sq_shift, n_empty = _move(Points.of(centers), moments.weights, moments.residuals, spherical, new)
    return Move(new, sq_shift, int(moments.n_moved[0]), n_empty)


@kernel
def measure_drops(old: Points, new: np.ndarray, zoom: float, drops: np.ndarray) -> None:
    """Write what each centre's rows lose of their slack: its own shift, and the largest of the others."""
    largest = runner_up = np.float32(0)
    for j in range(len(new)):
        shift = np.float32(math.sqrt(sq_distance(old, j, new, j, 1.0)) * zoom * (1 + 2.0**-20))
        drops[j + 1], runner_up, largest = shift, max(runner_up, min(largest, shift)), max(largest, shift)
    for j in range(len(new)):
        drops[j + 1] += runner_up if drops[j + 1] == largest else largest
