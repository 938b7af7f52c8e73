"""Each cluster's weight and its sum of residuals about the centre, kept up to date as rows move.

Rows are cut into parts by their number alone; a part is summed in row order and parts in turn, so
the bits do not depend on the threads. O(d) time a moved row, and O(k d) memory a part.
"""

from typing import Any

import numpy as np

from .buffers import aligned, scratch
from .jit import inlined, kernel, routine
from .nearest import Labelling, n_groups
from .points import DOUBLES, Points, coordinates, factor, prefetch_row
from .simd import (
    LANES,
    Vector,
    item,
    load,
    load_first,
    lowest_bit,
    multiply_add,
    put,
    splat,
    store,
    store_first,
    total,
)
from .threads import n_threads, parallel

# A cluster's cell holds what has joined it and what has left it, apart: DOUBLES partial inertias for
# each, the two weights, and then the residual. Where those amounts are far larger than their difference,
# as after an outlier has left, cancellation has eaten digits and the cluster is summed anew.
_JOINED, _LEFT, _WEIGHTS, _RESIDUAL = range(0, 4 * DOUBLES, DOUBLES)
_WORN = 2.0**14
_RUN = 16  # groups whose moved rows are listed at a time
_AHEAD = 12  # rows that are being fetched while one is added


def empty_sums(n_samples: int, n_clusters: int, n_features: int) -> np.ndarray:
    """Return an (n_parts, n_clusters) array of cells."""
    n_parts = min(max(n_samples // max(8192, 128 * n_clusters), 1), 32)
    return aligned(
        (n_parts, n_clusters, _RESIDUAL + n_features + -n_features % DOUBLES), np.float64, zeroed=True
    )


@routine
def _recenter(sums: np.ndarray, cell: int, j: int, old: np.ndarray, centers: np.ndarray) -> None:
    d, joined, left = centers.shape[1], item(sums, cell + _WEIGHTS), item(sums, cell + _WEIGHTS + 1)
    along = sq_shifts = splat(0.0, DOUBLES)
    for column in range(0, d, DOUBLES):
        shift = load_first(centers, j * d + column, d - column, DOUBLES)
        shift = shift - load_first(old, j * d + column, d - column, DOUBLES)
        residual = load(sums, cell + _RESIDUAL + column, DOUBLES)
        along, sq_shifts = multiply_add(shift, residual, along), multiply_add(shift, shift, sq_shifts)
        store(sums, cell + _RESIDUAL + column, multiply_add(shift, left - joined, residual))
    change, sq_shift = total(along) * -2, total(sq_shifts)
    put(sums, cell + _JOINED, item(sums, cell + _JOINED) + joined * sq_shift + max(change, 0.0))
    put(sums, cell + _LEFT, item(sums, cell + _LEFT) + left * sq_shift + max(-change, 0.0))


@inlined
def _add(
    points: Points, row: int, centers: np.ndarray, j: int, leaving: bool, sums: np.ndarray, cell: int
) -> None:
    d, weight, squares = centers.shape[1], factor(points.weights, row), splat(0.0, DOUBLES)
    signed = -weight if leaving else weight
    for column in range(0, d, DOUBLES):
        residual = coordinates(points, row, column) - load_first(centers, j * d + column, d - column, DOUBLES)
        at, squares = cell + _RESIDUAL + column, multiply_add(residual, residual, squares)
        store(sums, at, multiply_add(residual, signed, load(sums, at, DOUBLES)))
    at = cell + (_LEFT if leaving else _JOINED)
    store(sums, at, multiply_add(squares, weight, load(sums, at, DOUBLES)))
    put(sums, cell + _WEIGHTS + leaving, item(sums, cell + _WEIGHTS + leaving) + weight)


@inlined
def _list_changes(state: Labelling, first: int, stop: int, low: int, high: int, changes: np.ndarray) -> int:
    """List, as 2 * row + leaving, the rows of some groups that join or leave a range of clusters."""
    n = 0
    for group in range(first, stop):
        moved = item(state.moved, group)
        while moved:
            row, moved = group * LANES + lowest_bit(moved), moved & (moved - 1)
            put(changes, n, 2 * row)
            n += (item(state.labels, row) >= low) & (item(state.labels, row) < high)
            put(changes, n, 2 * row + 1)
            n += (item(state.previous, row) >= low) & (item(state.previous, row) < high)
    return n


@kernel
def _update(
    start: int,
    stop: int,
    n_ranges: int,
    points: Points,
    old: np.ndarray,
    centers: np.ndarray,
    state: Labelling,
    sums: np.ndarray,
    changes: np.ndarray,
) -> None:
    """A piece is one part and one range of clusters, so that few parts can still feed many threads."""
    (k, d), (n_parts, _, pitch), groups = centers.shape, sums.shape, len(state.moved)
    for piece in range(start, stop):
        part, which = piece // n_ranges, piece % n_ranges
        low, high, end = k * which // n_ranges, k * (which + 1) // n_ranges, groups * (part + 1) // n_parts
        for j in range(low, high):
            if sums[part, j, _WEIGHTS]:
                _recenter(sums, (part * k + j) * pitch, j, old, centers)
        for first in range(groups * part // n_parts, end, _RUN):
            n = _list_changes(state, first, min(first + _RUN, end), low, high, changes)
            for i in range(-_AHEAD, n):
                if i + _AHEAD < n:
                    prefetch_row(points.X, (item(changes, i + _AHEAD) >> 1) * d, d)
                if i >= 0:
                    row, leaving = item(changes, i) >> 1, item(changes, i) & 1 == 1
                    label = np.int64(item(state.previous, row) if leaving else item(state.labels, row))
                    _add(points, row, centers, label, leaving, sums, (part * k + label) * pitch)


def _update_pieces(start: int, stop: int, *args: Any) -> None:
    _update(start, stop, *args, scratch("changes", 2 * _RUN * LANES + 1, np.int64))


@inlined
def _over_parts(sums: np.ndarray, j: int, column: int) -> Vector:
    result = splat(0.0, DOUBLES)
    for part in range(len(sums)):
        result = result + load(sums, (part * sums.shape[1] + j) * sums.shape[2] + column, DOUBLES)
    return result


@kernel
def _collect(sums: np.ndarray, weights: np.ndarray, residuals: np.ndarray, worn: np.ndarray) -> bool:
    (k, d), any_worn = residuals.shape, False
    for j in range(k):
        for column in range(0, d, DOUBLES):
            store_first(residuals, j * d + column, d - column, _over_parts(sums, j, _RESIDUAL + column))
        joined = left = 0.0
        for part in range(len(sums)):
            joined, left = joined + sums[part, j, _WEIGHTS], left + sums[part, j, _WEIGHTS + 1]
        gained, lost = (
            total(_over_parts(sums, j, np.int64(_JOINED))),
            total(_over_parts(sums, j, np.int64(_LEFT))),
        )
        weights[j], worn[j] = joined - left, left > _WORN * (joined - left) or lost > _WORN * (gained - lost)
        any_worn |= worn[j]
    return any_worn


def _as_newcomers(state: Labelling, chosen: np.ndarray) -> Labelling:
    """Return a labelling in which just the rows of the chosen clusters have moved, from nowhere."""
    members = np.append(chosen, False)[state.labels].reshape(-1, LANES)
    moved = np.packbits(members, axis=1, bitorder="little").view(f"<u{LANES // 8}").astype(np.int64).ravel()
    return state._replace(moved=moved, previous=np.full_like(state.labels, -1))


def update_sums(
    points: Points, old: np.ndarray, centers: np.ndarray, state: Labelling, n_moved: int, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Account for a move of the centres and then of the rows. Return the weights and residuals."""
    (k, d), n_parts = centers.shape, len(sums)
    cost = (2 * n_moved + n_parts * k) * (30 + d / 2) + 4 * n_groups(len(points.X))
    n_ranges = min(-(-n_threads() // n_parts), k) if cost > 1e6 else 1
    parallel(_update_pieces, n_parts * n_ranges, cost, n_ranges, points, old, centers, state, sums)
    weights, residuals, worn = np.empty(k), np.empty((k, d)), np.empty(k, bool)
    if _collect(sums, weights, residuals, worn):
        sums[:, worn] = 0
        again = _as_newcomers(state, worn)
        parallel(_update_pieces, n_parts * n_ranges, cost, n_ranges, points, centers, centers, again, sums)
        _collect(sums, weights, residuals, worn)
    return weights, residuals


def residuals_of(points: Points, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    (n, d), k, frozen = points.X.shape, len(centers), Points.of(centers).X
    state = Labelling.fresh(n)
    state.labels[:n], state.labels[n:] = labels, -1
    return update_sums(
        points, frozen, frozen, _as_newcomers(state, np.ones(k, bool)), n, empty_sums(n, k, d)
    )[1]
