"""Work on the centres alone, in O(k d): moving them, and measuring how far they moved."""

import math

import numpy as np

from ..contract import Moments, Move
from .jit import kernel
from .points import Points, sq_distance


@kernel
def _move(
    old: Points, weights: np.ndarray, residuals: np.ndarray, spherical: bool, new: np.ndarray
) -> tuple[float, int]:
    sq_shift, n_empty = 0.0, 0
    for j in range(len(new)):
        stays, sq_length = not weights[j] > 0, 0.0
        n_empty += stays
        if not stays:
            for column in range(new.shape[1]):
                new[j, column] = old.X[j, column] + residuals[j, column] / weights[j]
        if spherical and not stays:
            for column in range(new.shape[1]):
                sq_length += new[j, column] * new[j, column]
            stays = sq_length == 0
            for column in range(new.shape[1]):
                new[j, column] /= math.sqrt(sq_length)
        if stays:
            for column in range(new.shape[1]):
                new[j, column] = old.X[j, column]
        for column in range(new.shape[1]):
            sq_shift += (new[j, column] - old.X[j, column]) ** 2
    return sq_shift, n_empty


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
