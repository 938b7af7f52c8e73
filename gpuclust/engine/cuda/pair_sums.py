"""Sums over all pairs, in float64 and a fixed order: O(n m d) time, and memory linear in the result."""

from typing import NamedTuple

import numpy as np

from ..contract import Array, Groups, Measure
from .grids import n_parts, round_up, team_size
from .launcher import Kernel
from .metric import measure_args
from .places import Arrangement, any_dtype, arrange, launch_each
from .points import Points
from .tiles import TILE_THREADS

_FEW_VECTORS, _MANY_VECTORS = 4, 12  # that a block multiplies at once

CAPPED_SUMS = Kernel("pair_sums.cu", "capped_sums", [(False,), (True,)], hot=True)
JOIN_CAPPED = Kernel("pair_sums.cu", "join_capped")
GAUSSIAN_SUMS = Kernel("pair_sums.cu", "gaussian_sums", [(_FEW_VECTORS,), (_MANY_VECTORS,)], hot=True)
ADD_PARTS = Kernel("pair_sums.cu", "add_parts")

_TILE_QUERIES, _TILE_ROWS = 64, 32  # as in pair_sums.cu
_ENOUGH_BLOCKS = 4096  # about ten waves on 132 multiprocessors, so that a ragged last one costs little
_SHORTEST_SPAN = 128


class Grouping(NamedTuple):
    groups: Groups
    placed: Arrangement

    @classmethod
    def of(cls, points: Points, groups: Groups) -> "Grouping":
        return cls(groups, arrange(points.device, groups.labels, groups.n_groups))


def capped_sums(
    points: Points, weights: Array | None, queries: Points, measure: Measure, grouping: Grouping
) -> tuple[Array, Array]:
    device, m, (groups, placed) = points.device, queries.n, grouping
    tiles, parts, span = _deal(m, points.n)
    over, under = device.zeros((m, groups.n_groups), np.float64), device.empty(m, np.float64)
    partials = [device.empty((m, parts), np.float64) for _ in ("carried", "unders")]
    rows = *any_dtype(points), points.n, points.d, *measure_args(device, measure)
    grouped = groups.n_groups, *placed, weights, groups.floors, groups.caps
    args = *rows, *any_dtype(queries), m, span, *grouped, over, *partials
    device.launch(CAPPED_SUMS, (measure.terms is not None,), (tiles, parts), TILE_THREADS, *args)
    team = team_size(parts)
    shape = m, parts, span, team, groups.n_groups, placed.homes, placed.starts
    launch_each(device, JOIN_CAPPED, m * parts * team, *shape, *partials, over, under)
    return over, under


def gaussian_sums(points: Points, gamma: float, vectors: Array) -> Array:
    device, (n, b) = points.device, vectors.shape
    width = _FEW_VECTORS if b <= _FEW_VECTORS else _MANY_VECTORS
    tiles, parts, span = _deal(n, n)
    partials, sums = device.empty((parts, n, b), np.float64), device.empty((n, b), np.float64)
    args = *any_dtype(points), n, points.d, gamma, span, vectors, b, partials
    device.launch(GAUSSIAN_SUMS, (width,), (tiles, parts, n_parts(b, width)), TILE_THREADS, *args)
    launch_each(device, ADD_PARTS, sums.size, partials, parts, sums.size, sums)
    return sums


def _deal(n_queries: int, n_rows: int) -> tuple[int, int, int]:
    """Return the number of tiles of queries, the number of parts of the rows, and the rows in a part."""
    tiles = n_parts(n_queries, _TILE_QUERIES)
    span = max(round_up(n_parts(n_rows, n_parts(_ENOUGH_BLOCKS, tiles)), _TILE_ROWS), _SHORTEST_SPAN)
    return tiles, n_parts(n_rows, span), span
