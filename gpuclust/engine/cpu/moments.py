"""Each cluster's weight and its sum of residuals about the centre, kept up to date as rows move.

Rows are cut into parts by their number alone; a part is summed in row order and parts in turn, so
the bits do not depend on the threads. O(d) time a moved row, and O(k d) memory a part.
"""

from typing import NamedTuple

import numpy as np

from .jit import kernel, routine
from .nearest import Labelling, n_groups
from .points import DOUBLES, Points, coordinates, factor
from .simd import LANES, load, load_first, lowest_bit, multiply_add, splat, store, store_first, total
from .threads import n_threads, parallel

# Beside the weight and the inertia stand the gross amounts that went into them. Where those are far
# larger, as after an outlier has left, cancellation has eaten digits and the cluster is summed anew.
_WEIGHT, _INERTIA, _GROSS_WEIGHT, _GROSS_INERTIA = range(4)
_WORN = 2.0**14


class Sums(NamedTuple):
    residuals: np.ndarray  # (n_parts, n_clusters, n_features rounded up to DOUBLES)
    tallies: np.ndarray  # (n_parts, n_clusters, 4)

    @classmethod
    def empty(cls, n_samples: int, n_clusters: int, n_features: int) -> "Sums":
        n_parts = min(max(n_samples // max(16_384, 128 * n_clusters), 1), 64)
        pitch = -(-n_features // DOUBLES) * DOUBLES
        return cls(np.zeros((n_parts, n_clusters, pitch)), np.zeros((n_parts, n_clusters, 4)))


@routine
def _recenter(sums: Sums, part: int, j: int, old: np.ndarray, centers: np.ndarray) -> None:
    d, weight = centers.shape[1], sums.tallies[part, j, _WEIGHT]
    at = (part * len(centers) + j) * sums.residuals.shape[2]
    along = sq_shifts = splat(0.0, DOUBLES)
    for column in range(0, d, DOUBLES):
        shift = load_first(centers, j * d + column, d - column, DOUBLES)
        shift = shift - load_first(old, j * d + column, d - column, DOUBLES)
        residual = load(sums.residuals, at + column, DOUBLES)
        along, sq_shifts = multiply_add(shift, residual, along), multiply_add(shift, shift, sq_shifts)
        store(sums.residuals, at + column, multiply_add(shift, -weight, residual))
    sums.tallies[part, j, _INERTIA] += weight * total(sq_shifts) - 2 * total(along)
    sums.tallies[part, j, _GROSS_INERTIA] += sums.tallies[part, j, _GROSS_WEIGHT] * total(sq_shifts)


@kernel
def _update(
    start: int,
    stop: int,
    n_ranges: int,
    points: Points,
    old: np.ndarray,
    centers: np.ndarray,
    state: Labelling,
    sums: Sums,
) -> None:
    """An item is one part and one range of clusters, so that few parts can still feed many threads."""
    (k, d), (n_parts, _, pitch), groups = centers.shape, sums.residuals.shape, len(state.moved)
    for item in range(start, stop):
        part, which = divmod(item, n_ranges)
        low, high = k * which // n_ranges, k * (which + 1) // n_ranges
        for j in range(low, high):
            if sums.tallies[part, j, _GROSS_WEIGHT]:
                _recenter(sums, part, j, old, centers)
        for group in range(groups * part // n_parts, groups * (part + 1) // n_parts):
            moved = state.moved[group]
            while moved:
                row = group * LANES + lowest_bit(moved)
                moved &= moved - 1
                weight = factor(points.weights, row)
                for j, signed in ((state.labels[row], weight), (state.previous[row], -weight)):
                    if low <= j < high:
                        cell, squares = part * k + j, splat(0.0, DOUBLES)
                        for column in range(0, d, DOUBLES):
                            center = load_first(centers, j * d + column, d - column, DOUBLES)
                            residual, at = coordinates(points, row, column) - center, cell * pitch + column
                            squares = multiply_add(residual, residual, squares)
                            store(
                                sums.residuals,
                                at,
                                multiply_add(residual, signed, load(sums.residuals, at, DOUBLES)),
                            )
                        sums.tallies[part, j, _WEIGHT] += signed
                        sums.tallies[part, j, _INERTIA] += signed * total(squares)
                        sums.tallies[part, j, _GROSS_WEIGHT] += weight
                        sums.tallies[part, j, _GROSS_INERTIA] += weight * total(squares)


@kernel
def _collect(sums: Sums, weights: np.ndarray, residuals: np.ndarray, worn: np.ndarray) -> bool:
    (k, d), (n_parts, _, pitch), any_worn = residuals.shape, sums.residuals.shape, False
    for j in range(k):
        for column in range(0, d, DOUBLES):
            residual = splat(0.0, DOUBLES)
            for part in range(n_parts):
                residual = residual + load(sums.residuals, (part * k + j) * pitch + column, DOUBLES)
            store_first(residuals, j * d + column, d - column, residual)
        weight = inertia = gross_weight = gross_inertia = 0.0
        for part in range(n_parts):
            weight += sums.tallies[part, j, _WEIGHT]
            inertia += sums.tallies[part, j, _INERTIA]
            gross_weight += sums.tallies[part, j, _GROSS_WEIGHT]
            gross_inertia += sums.tallies[part, j, _GROSS_INERTIA]
        weights[j], worn[j] = weight, gross_weight > _WORN * weight or gross_inertia > _WORN * inertia
        any_worn |= worn[j]
    return any_worn


def _as_newcomers(state: Labelling, chosen: np.ndarray) -> Labelling:
    """Return a labelling in which just the rows of the chosen clusters have moved, from nowhere."""
    members = np.append(chosen, False)[state.labels].reshape(-1, LANES)
    moved = np.packbits(members, axis=1, bitorder="little").view(f"<u{LANES // 8}").astype(np.int64).ravel()
    return state._replace(moved=moved, previous=np.full_like(state.labels, -1))


def update_sums(
    points: Points, old: np.ndarray, centers: np.ndarray, state: Labelling, n_moved: int, sums: Sums
) -> tuple[np.ndarray, np.ndarray]:
    """Account for a move of the centres and then of the rows. Return the weights and residuals."""
    (k, d), n_parts = centers.shape, len(sums.tallies)
    cost = (2 * n_moved + n_parts * k) * (12 + d / 3) + 4 * n_groups(len(points.X))
    n_ranges = min(-(-n_threads() // n_parts), k) if cost > 1e5 else 1
    parallel(_update, n_parts * n_ranges, cost, n_ranges, points, old, centers, state, sums)
    weights, residuals, worn = np.empty(k), np.empty((k, d)), np.empty(k, bool)
    if _collect(sums, weights, residuals, worn):
        sums.residuals[:, worn] = sums.tallies[:, worn] = 0
        again = _as_newcomers(state, worn)
        parallel(_update, n_parts * n_ranges, cost, n_ranges, points, centers, centers, again, sums)
        _collect(sums, weights, residuals, worn)
    return weights, residuals
