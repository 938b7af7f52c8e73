"""Primitives that read each row once: taking rows, unit scales, and distances to a row's own centre."""

import numpy as np

from ..contract import Array
from .grids import BLOCK, BOTH_DTYPES, blocks_for_teams, n_parts
from .launcher import Kernel
from .points import Points

TAKE_ROWS = Kernel("rowwise.cu", "take_rows", BOTH_DTYPES)
UNIT_SCALES = Kernel("rowwise.cu", "unit_scales", BOTH_DTYPES)
OWN_DISTANCES = Kernel("rowwise.cu", "own_distances", BOTH_DTYPES, hot=True)

_MOST_BLOCKS = 4096  # a few waves on a large card, and few enough sums to finish on the host


def take(points: Points, indices: np.ndarray | Array) -> Points:
    """Indices on the card come from other primitives, and checking them would take a wait."""
    device, n = points.device, len(indices)
    if isinstance(indices, np.ndarray):
        lowest, highest = indices.min(), indices.max()
        if lowest < 0 or highest >= points.n:
            raise IndexError(f"Rows to take must be in [0, {points.n}), not {lowest} to {highest}.")
        indices = device.upload(indices)
    X = device.empty((n, points.d), points.X.dtype)
    scales = None if points.scales is None else device.empty(n, np.float64)
    source = points.X, points.scales, points.d, points.team
    points.launch_teams(TAKE_ROWS, n, *source, indices, n, X, scales)
    return Points(device, X, scales, source=points)


def on_unit_sphere(points: Points) -> Points:
    device, n = points.device, points.n
    scales = device.empty(n, np.float64)
    device.launch(UNIT_SCALES, (points.c_type,), n_parts(n, BLOCK), BLOCK, points.X, n, points.d, scales)
    return Points(device, points.X, scales)


def own_sq_distances(points: Points, centers: Array, labels: Array) -> Array:
    each = points.device.empty(points.n, np.float64)
    _own_distances(points, None, centers, labels, each, None)
    return each


def inertia(points: Points, weights: Array | None, centers: Array, labels: Array) -> float:
    sums = points.device.empty(_n_blocks(points), np.float64)
    _own_distances(points, weights, centers, labels, None, sums)
    return float(points.device.download(sums).sum())


def _n_blocks(points: Points) -> int:
    return min(blocks_for_teams(points.n, points.team), _MOST_BLOCKS)


def _own_distances(points: Points, *args: Array | None) -> None:
    grid = _n_blocks(points)
    points.device.launch(OWN_DISTANCES, (points.c_type,), grid, BLOCK, *points.args, points.team, *args)
