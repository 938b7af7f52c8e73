"""Each point's distances to its own group and to the nearest other: at most O(n^2 d) time, O(n d) memory.

A panel of queries, one in each lane, sweeps one group at a time. Euclidean sweeps are centred on the group's
mean. A query's mean distance is at least its distance to that centre (Jensen), and half the group's mean
radius, so rounding the centred coordinates cannot spoil it, and float32 needs no second look. That bound,
and the root mean square above it, also rule out most groups without a sweep.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..contract import FINISHES, Measure, Spread
from ..frame import Frame, sampled_rows
from .all_pairs import WIDTH, distances, finish_band
from .buffers import aligned, scratch
from .jit import inlined, kernel, routine
from .mirrored_groups import mirrored_group_distances
from .orders import Rooted, order_of
from .panels import BAND
from .points import DOUBLES, Points, coordinates, factor
from .simd import (
    LANES,
    Vector,
    bits,
    convert,
    full_like,
    item,
    load,
    maximum,
    minimum,
    multiply_add,
    put,
    splat,
    sqrt,
    store,
    store_first,
    total,
    where,
)
from .threads import parallel
from .tile import TILE_ROWS, tile

_WIDEST_SINGLE = 2048  # a float32 sum of this many squares has a root that is right to 6.1e-5
_NARROWEST_MIRRORED, _MOST_SWEPT = 64, 0.2  # from the silhouette jobs, on Zen 5
_RANGE_OF_SINGLES = 2.0**70  # largest over smallest magnitude, for squares that neither overflow nor vanish


class _Groups(NamedTuple):
    starts: np.ndarray
    labels: np.ndarray  # as floats
    rows: np.ndarray  # (points - their group's centre) * zoom, in the dtype of the arithmetic
    zoom: float
    centers: np.ndarray  # (n_groups, d) means, or none
    radii: np.ndarray  # root mean square distances from them
    slack: np.ndarray  # how far a centre may be from the true mean


class _Room(NamedTuple):
    """A thread's panel of queries, as they are and as centred, and a band of their distances."""

    lanes: tuple[Any, ...]
    queries: np.ndarray
    panel: np.ndarray
    band: np.ndarray


@kernel
def _centre(start: int, stop: int, points: Points, groups: _Groups) -> None:
    d, centers = points.X.shape[1], groups.centers
    for group in range(start, stop):
        begin, end = groups.starts[group], groups.starts[group + 1]
        squares = drift = splat(0.0, DOUBLES)
        for column in range(0, d, DOUBLES):
            center = residuals = splat(0.0, DOUBLES)
            if len(centers):
                first = coordinates(points, begin, column)
                for row in range(begin, end):
                    center = center + (coordinates(points, row, column) - first)
                center = first + center / (end - begin)
                store_first(centers, group * d + column, d - column, center)
            for row in range(begin, end):
                apart = coordinates(points, row, column) - center
                residuals, squares = residuals + apart, multiply_add(apart, apart, squares)
                store_first(
                    groups.rows, row * d + column, d - column, convert(apart * groups.zoom, groups.rows)
                )
            drift = multiply_add(residuals, residuals, drift)
        groups.radii[group] = math.sqrt(total(squares) / (end - begin))
        groups.slack[group] = math.sqrt(total(drift)) / (end - begin) + 1e-7 * groups.radii[group] + 1e-150


@inlined
def _face(room: _Room, groups: _Groups, group: int) -> Vector:
    """Centre the panel on a group, and return the queries' distances from its centre."""
    d, width, squares = groups.rows.shape[1], len(room.lanes), splat(0.0, room.lanes)
    for column in range(d):
        apart = load(room.queries, column * width, room.lanes) - item(groups.centers, group * d + column)
        squares = multiply_add(apart, apart, squares)
        store(room.panel, column * width, convert(apart * groups.zoom, room.panel))
    return sqrt(squares)


@routine
def _sweep(room: _Room, groups: _Groups, group: int, order: Any, finish: int | None) -> tuple[Vector, Vector]:
    """Return the sum and the largest of each query's distances to a group."""
    d, width, end = groups.rows.shape[1], len(room.lanes), groups.starts[group + 1]
    sums, zero = splat(0.0, room.lanes), full_like(load(room.panel, 0, room.lanes), 0)
    largest = zero
    for first in range(groups.starts[group], end, BAND):
        n, part = min(BAND, end - first), zero
        for top in range(0, n, TILE_ROWS):
            down = (groups.rows, (first + top) * d, 1)
            four = tile(order, zero, room.lanes, (room.panel, 0, width), down, d, n - top, d)
            for i in range(TILE_ROWS):
                store(room.band, (top + i) * width, four[i])
        if finish is not None:
            finish_band(room.band, np.int64(0), n, order.p, finish, d)
        for i in range(n):
            found = load(room.band, i * width, room.lanes)
            part, largest = part + found, maximum(largest, found)
        sums = sums + convert(part, np.float64)
    return sums / groups.zoom, convert(largest, np.float64) / groups.zoom


@kernel
def _measure(
    start: int,
    stop: int,
    points: Points,
    groups: _Groups,
    room: _Room,
    order: Any,
    finish: int | None,
    out: Spread,
) -> None:
    (n, d), width, bounded = points.X.shape, len(room.lanes), len(groups.centers) > 0
    n_groups, foreign = len(groups.radii), len(out.foreign_means) > 0
    for first in range(start * width, min(stop * width, n), width):
        for lane in range(width):
            row = min(first + lane, n - 1)
            for column in range(d):
                put(room.queries, column * width + lane, points.X[row, column] * factor(points.scales, row))
                put(room.panel, column * width + lane, item(room.queries, column * width + lane))
        labels = load(groups.labels, first, room.lanes)
        lowest, highest = int(groups.labels[first]), int(groups.labels[first + width - 1])
        sums = farthest = splat(0.0, room.lanes)
        least = ceiling = splat(np.inf, room.lanes)
        for group in range(n_groups if foreign and bounded else 0):
            apart, radius = _face(room, groups, group), groups.radii[group]
            most = sqrt(apart * apart + radius * radius) * (1 + 1e-7) + groups.slack[group]
            ceiling = where(labels == group, ceiling, minimum(ceiling, most))
        for group in range(0 if foreign else lowest, n_groups if foreign else highest + 1):
            floor = _face(room, groups, group) - groups.slack[group] if bounded else splat(0.0, room.lanes)
            if lowest <= group <= highest or bits(floor <= ceiling):
                found, largest = _sweep(room, groups, group, order, finish)
                own, size = labels == group, groups.starts[group + 1] - groups.starts[group]
                sums, farthest = where(own, found, sums), where(own, largest, farthest)
                least = where(own, least, minimum(least, found / size))
        store_first(out.own_sums, first, n - first, sums)
        store_first(out.farthest, first, n - first, farthest)
        store_first(out.foreign_means, first, len(out.foreign_means) - first if foreign else 0, least)


def _zoom_for_singles(points: Points) -> float | None:
    """Return a power of two under which float32 can square every difference, if there is one."""
    if points.X.dtype != np.float32 or len(points.scales) or points.X.shape[1] > _WIDEST_SINGLE:
        return None
    sizes = np.abs(points.X)
    largest = float(sizes.max())
    n_small = np.count_nonzero(sizes < np.float64(largest / _RANGE_OF_SINGLES))
    return (
        math.ldexp(1.0, 50 - math.frexp(largest)[1])
        if n_small <= sizes.size - np.count_nonzero(sizes)
        else None
    )


def _is_better_mirrored(points: Points, groups: _Groups) -> bool:
    """Whether wide rows, to judge by a sample, would have to sweep too many of the others."""
    (n, d), rows = points.X.shape, sampled_rows(len(points.X))
    if (
        d < _NARROWEST_MIRRORED
        or len(points.scales)
        or np.abs(groups.centers).max() + groups.radii.max() > 1e15
        or groups.radii.max() < 1e-15
    ):
        return False
    apart, each = (
        distances(Points.of(points.X[rows]), Points.of(groups.centers), Measure(2, "root")),
        np.arange(len(rows)),
    )
    own, ceilings = groups.labels[rows].astype(int), np.hypot(apart, groups.radii)
    apart[each, own], ceilings[each, own] = 0, np.inf
    return ((apart <= ceilings.min(axis=1)[:, None]) * np.diff(groups.starts)).sum() > _MOST_SWEPT * n * len(
        rows
    )


def group_distances(
    points: Points, frame: Frame, measure: Measure, starts: np.ndarray, foreign: bool
) -> Spread:
    (n, d), k = points.X.shape, len(starts) - 1
    euclidean = measure.terms is None and measure[:2] == (2, "root")
    zoom = _zoom_for_singles(points) if euclidean else None
    dtype, width = (np.float32, LANES) if zoom else (np.float64, WIDTH)
    labels = np.pad(
        np.repeat(np.arange(k, dtype=np.float64), np.diff(starts)), (0, width), constant_values=k - 1
    )
    centers = np.empty((k if euclidean else 0, d))
    groups = _Groups(
        np.array(starts), labels, aligned((n, d), dtype), zoom or 1.0, centers, np.empty(k), np.empty(k)
    )
    parallel(_centre, k, n * d, points, groups)
    if euclidean and foreign and _is_better_mirrored(points, groups):
        return mirrored_group_distances(points, frame, groups.starts, labels)
    out = Spread(np.empty(n), np.empty(n), np.empty(n if foreign else 0))
    how = (
        (Rooted(2.0), None)
        if euclidean
        else (order_of(measure.p, measure.terms), FINISHES.index(measure.finish))
    )

    def run(start: int, stop: int) -> None:
        spaces = [("queries", d, np.float64), ("panel", d, dtype), ("band", BAND, dtype)]
        room = _Room(((),) * width, *(scratch(name, size * width, kind) for name, size, kind in spaces))
        _measure(start, stop, points, groups, room, *how, out)

    n_pairs = n * n if foreign else (np.diff(starts) ** 2.0).sum()
    parallel(run, -(-n // width), n_pairs * (d + 8) * 2 / width)
    return out if foreign else out._replace(foreign_means=None)
