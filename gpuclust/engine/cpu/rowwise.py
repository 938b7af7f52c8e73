"""Single passes over the rows: column statistics, lengths and distances to a row's own centre."""

import math

import numpy as np

from ..contract import Survey
from .buffers import aligned
from .jit import kernel
from .points import DOUBLES, Points, coordinates, factor, reference_sq_distance, sq_distance
from .simd import absolute, load, maximum, multiply_add, prefetch, store
from .threads import parallel

_RUN = 1024  # rows in a partial sum of distances
_MOST_PARTS = 64
_AHEAD = 512  # values beyond the next rows that are being fetched


@kernel
def _survey(start: int, stop: int, points: Points, sums: np.ndarray) -> None:
    """Sum differences from the first row, their squares, and the largest magnitude, for each part."""
    (n, d), (n_parts, _, pitch) = points.X.shape, sums.shape
    step = 8 if d > DOUBLES else n  # few enough rows at a time that memory is still read in order
    for part in range(start, stop):
        end = n * (part + 1) // n_parts
        for first in range(n * part // n_parts, end, step):
            ahead = (first + step) * d
            for column in range(0, d, DOUBLES):
                for line in range(0, 8 * DOUBLES, 64 // points.X.itemsize):
                    prefetch(points.X, ahead + _AHEAD + 8 * column + line)
                at, origin = part * 3 * pitch + column, coordinates(points, np.int64(0), column)
                plain, squares = load(sums, at, DOUBLES), load(sums, at + pitch, DOUBLES)
                peaks = load(sums, at + 2 * pitch, DOUBLES)
                for row in range(first, min(first + step, end)):
                    x = coordinates(points, row, column)
                    apart = x - origin
                    plain, squares = plain + apart, multiply_add(apart, apart, squares)
                    peaks = maximum(absolute(x), peaks)
                store(sums, at, plain)
                store(sums, at + pitch, squares)
                store(sums, at + 2 * pitch, peaks)


def survey(points: Points) -> Survey:
    n, d = points.X.shape
    sums = aligned((min(n // 2048 + 1, _MOST_PARTS), 3, d + -d % DOUBLES), np.float64, zeroed=True)
    parallel(_survey, len(sums), n * (4 + d / 3), points, sums)
    with np.errstate(all="ignore"):
        shift, squares = sums[:, :2, :d].sum(axis=0) / n
        largest = math.nan if np.isnan(squares).any() else float(sums[:, 2].max())
        means = points.X[0] * np.float64(points.scales[0] if len(points.scales) else 1) + shift
        return Survey(largest, means, np.maximum(squares - shift * shift, 0))


@kernel
def _inverse_lengths(start: int, stop: int, points: Points, origin: np.ndarray, scales: np.ndarray) -> None:
    for row in range(start, stop):
        sq_length = reference_sq_distance(points, row, origin, np.int64(0))
        scales[row] = factor(points.scales, row) / math.sqrt(sq_length) if sq_length else 0.0


def unit_scales(points: Points) -> np.ndarray:
    n, d = points.X.shape
    scales = np.empty(n)
    parallel(_inverse_lengths, n, n * (10 + 2 * d), points, Points.of(np.zeros((1, d))).X, scales)
    return scales


@kernel
def _own(
    start: int,
    stop: int,
    points: Points,
    centers: np.ndarray,
    labels: np.ndarray,
    each: np.ndarray,
    sums: np.ndarray,
) -> None:
    for run in range(start, stop):
        weighted = 0.0
        for row in range(run * _RUN, min((run + 1) * _RUN, len(labels))):
            found = sq_distance(points, row, centers, np.int64(labels[row]), 1.0)
            weighted += factor(points.weights, row) * found
            if len(each):
                each[row] = found
        sums[run] = weighted


def own_distances(points: Points, centers: np.ndarray, labels: np.ndarray, each: np.ndarray) -> float:
    """Return the inertia, and write each row's squared distance unless ``each`` is empty."""
    n, d = points.X.shape
    sums = np.empty(-(-n // _RUN))
    parallel(_own, len(sums), n * (10 + d / 3), points, Points.of(centers).X, labels, each, sums)
    return float(sums.sum())
