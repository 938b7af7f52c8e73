"""Questions about so many neighbours that no search pays: O(n m d) time, in batches of bounded memory."""

from collections.abc import Iterator

import numpy as np

from ..contract import Array
from .grids import n_parts
from .launcher import Kernel
from .places import any_dtype, launch_each
from .points import Points
from .tiles import TILE_THREADS

REDUCED_DISTANCES = Kernel("exhaustive.cu", "reduced_distances", hot=True)
SELECT_KTH = Kernel("exhaustive.cu", "select_kth", hot=True)
SUM_BALLS = Kernel("exhaustive.cu", "sum_balls", hot=True)

_SPAN = 512  # as in exhaustive.cu
_BATCH_DISTANCES = 1 << 26  # 512 MiB
_SUMMING_THREADS = 1 << 18
_FEWEST_ROWS_PER_PART = 256


def kth_distances(points: Points, p: float, queries: Points, k: int) -> Array:
    device, kth = points.device, points.device.empty(queries.n, np.float64)
    threads = 32 * min(n_parts(points.n, 1024), 32)
    for batch, distances in _batches(points, p, queries):
        args = distances.view(np.uint64), points.n, k, kth[batch].view(np.uint64)
        device.launch(SELECT_KTH, (), len(distances), threads, *args)
    return kth


def ball_sums(points: Points, weights: Array | None, centers: Array, radius: float) -> np.ndarray:
    """Return (m, d + 1): each ball's sum of weight * (row - centre), and its weight."""
    device, n, d = points.device, points.n, points.d
    sums = np.empty((len(centers), d + 1))
    for batch, distances in _batches(points, 2, Points(device, centers)):
        m = len(distances)
        part_rows = max(n_parts(n, n_parts(_SUMMING_THREADS, m * (d + 1))), _FEWEST_ROWS_PER_PART)
        partials = device.empty((n_parts(n, part_rows), m, d + 1), np.float64)
        args = *any_dtype(points), n, d, weights, centers[batch], m, distances, part_rows, radius, partials
        launch_each(device, SUM_BALLS, partials.size, *args)
        sums[batch] = device.download(partials).sum(axis=0)
    return sums


def _batches(points: Points, p: float, queries: Points) -> Iterator[tuple[slice, Array]]:
    """Yield runs of queries with their distances to every row, each in the memory of the one before."""
    device, n = points.device, points.n
    size = min(max(_BATCH_DISTANCES // n, 1), queries.n)
    distances = device.empty((size, n), np.float64)
    for first in range(0, queries.n, size):
        if first:
            device.synchronize()  # keeps the queue short, so that an interrupt takes effect
        m = min(size, queries.n - first)
        args = *any_dtype(points), n, points.d, p, *any_dtype(queries), first, m, distances
        device.launch(
            REDUCED_DISTANCES, (), n_parts(m, TILE_THREADS) * n_parts(n, _SPAN), TILE_THREADS, *args
        )
        yield slice(first, first + m), distances[:m]
