"""Questions about so many neighbours that no search pays: O(n m d) time, in batches of bounded memory."""

from collections.abc import Iterator

import numpy as np

from ..contract import Array, Measure
from .grids import n_parts
from .launcher import Kernel
from .metric import measure_args
from .places import any_dtype, launch_each
from .points import Points
from .tiles import TILE_THREADS

WRITE_DISTANCES = Kernel("exhaustive.cu", "write_distances", hot=True)
SELECT_KTH = Kernel("exhaustive.cu", "select_kth", hot=True)
SUM_BALLS = Kernel("exhaustive.cu", "sum_balls", hot=True)

_SPAN = 512  # as in exhaustive.cu
_BATCH_DISTANCES = 1 << 26  # 512 MiB
_SUMMING_THREADS = 1 << 18
_FEWEST_ROWS_PER_PART = 256


def all_distances(queries: Points, points: Points, measure: Measure) -> Array:
    distances = points.device.empty((queries.n, points.n), np.float64)
    _write(points, measure, queries, 0, queries.n, distances)
    return distances


def condensed(points: Points, measure: Measure) -> np.ndarray:
    """Bring the upper triangle to the host in strips of whole rows."""
    device, n = points.device, points.n
    starts = np.concatenate([[0], np.arange(n - 1, 0, -1).cumsum()])
    triangle, first = np.empty(starts[-1]), 0
    strip = device.empty(min(max(_BATCH_DISTANCES, n), len(triangle)), np.float64)
    while first < n - 1:
        end = int(starts.searchsorted(starts[first] + len(strip), side="right")) - 1
        _write(points, measure, points, first, end - first, strip, condense=True)
        triangle[starts[first] : starts[end]] = device.download(strip[: starts[end] - starts[first]])
        first = end
    return triangle


def kth_distances(points: Points, measure: Measure, queries: Points, k: int) -> Array:
    device, kth = points.device, points.device.empty(queries.n, np.float64)
    threads = 32 * min(n_parts(points.n, 1024), 32)
    for batch, distances in _batches(points, measure, queries):
        args = distances.view(np.uint64), points.n, k, kth[batch].view(np.uint64)
        device.launch(SELECT_KTH, (), len(distances), threads, *args)
    return kth


def ball_sums(points: Points, weights: Array | None, centers: Array, radius: float) -> np.ndarray:
    """Return (m, d + 1): each ball's sum of weight * (row - centre), and its weight."""
    device, n, d = points.device, points.n, points.d
    sums = np.empty((len(centers), d + 1))
    for batch, distances in _batches(points, Measure(2, "none"), Points(device, centers)):
        m = len(distances)
        part_rows = max(n_parts(n, n_parts(_SUMMING_THREADS, m * (d + 1))), _FEWEST_ROWS_PER_PART)
        partials = device.empty((n_parts(n, part_rows), m, d + 1), np.float64)
        args = *any_dtype(points), n, d, weights, centers[batch], m, distances, part_rows, radius, partials
        launch_each(device, SUM_BALLS, partials.size, *args)
        sums[batch] = device.download(partials).sum(axis=0)
    return sums


def _batches(points: Points, measure: Measure, queries: Points) -> Iterator[tuple[slice, Array]]:
    """Yield runs of queries with their distances to every row, each in the memory of the one before."""
    device, n = points.device, points.n
    size = min(max(_BATCH_DISTANCES // n, 1), queries.n)
    distances = device.empty((size, n), np.float64)
    for first in range(0, queries.n, size):
        if first:
            device.synchronize()  # keeps the queue short, so that an interrupt takes effect
        m = min(size, queries.n - first)
        _write(points, measure, queries, first, m, distances)
        yield slice(first, first + m), distances[:m]


def _write(
    points: Points, measure: Measure, queries: Points, first: int, m: int, to: Array, condense: bool = False
) -> None:
    args = *any_dtype(points), points.n, points.d, *measure_args(points.device, measure), *any_dtype(queries)
    grid = n_parts(m, TILE_THREADS) * n_parts(points.n, _SPAN)
    points.device.launch(WRITE_DISTANCES, (), grid, TILE_THREADS, *args, first, m, condense, to)
