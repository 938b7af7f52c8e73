"""Finds pairs of wide rows in tiles, skipping the Voronoi cells of sampled pivots that are out of reach.

At worst a search takes O(n m d) time, on tensor cores where it can. The index keeps a float32 and an fp16
copy of the points.
"""

import enum
from typing import cast

import numpy as np

from ..contract import Array
from .grids import BLOCK, blocks_for_teams, n_parts, round_up
from .launcher import Kernel
from .metric import Metric
from .nearest import nearest
from .pairwise import pairwise
from .places import Arrangement, Leaves, any_dtype, arrange, full, gather, widened
from .points import Points
from .tasks import Job, Queries, Selection
from .tiles import TENSOR_ARCH, TILE_THREADS, TensorShape


class Precision(enum.IntEnum):
    """As in cell_search.cu."""

    HALF = 0
    SINGLE = 1
    DOUBLE = 2


_LEAF = 64
_TENSOR_SHAPE = TensorShape(TILE_THREADS, _LEAF, 32)

PACK_PLACES = Kernel("cell_build.cu", "pack_places")
SEARCH_ON_TENSOR_CORES = Kernel(
    "cell_search.cu",
    "search_cells",
    [(Precision.HALF.value,)],
    min_arch=TENSOR_ARCH,
    hot=True,
    tensor_cores=True,
)
SEARCH_ON_CORES = Kernel(
    "cell_search.cu", "search_cells", [(Precision.SINGLE.value,), (Precision.DOUBLE.value,)], hot=True
)

_CELL_ROWS = 1024  # on average: one long sweep, of which the ragged ends waste a sixteenth
_MOST_CELLS = 4096  # their distances take 128 MiB
_GLANCE = 4096  # places that a block sweeps before the unfinished queries are gathered into fewer blocks
_NO_LIMIT = 2**31 - 1


class Cells:
    spare_neighbors = 16
    boxes: Array | None = None

    def __init__(self, points: Points, metric: Metric, bands: np.ndarray | None = None) -> None:
        """``bands`` (int32, on the host, from 0) part the rows. A search then covers the rows of one band."""
        device, n = points.device, points.n
        self.points, self.metric = points, metric
        self._width = (
            round_up(points.d, _TENSOR_SHAPE.depth) if points.half_width and metric.is_euclidean else 0
        )
        n_searched = n if bands is None else int(np.bincount(bands).max())
        most_cells = _MOST_CELLS if metric.terms is None else 1  # pivots say nothing about terms
        self._n_cells = n_cells = min(max(n_searched // _CELL_ROWS, 1), most_cells)
        sampled = np.random.default_rng(0).choice(n, n_cells, replace=False).astype(np.int32)
        sampled.sort()  # if the rows are in any order, so are the cells, and a block's queries lie closer
        self._pivots = widened(points, device.upload(sampled))
        pivots, radii = Points(device, self._pivots), device.zeros(n_cells, np.float64)

        placed = self._arrange(self._homes(points), bands)
        self.own = self._pack(points, placed, radii.view(np.uint64))
        self.by_place = self.own.args[:4]
        n_leaves = 1 << (n_parts(n, _LEAF) - 1).bit_length()
        starts = np.minimum(_LEAF * np.arange(n_leaves + 1), n).astype(np.int32)
        self.leaves = Leaves(n_leaves, device.upload(starts))
        space = points.d, self._width, device.zeros(points.d, np.float64), points.frame.zoom, *metric
        self._space, self._starts = (*space, n_leaves, n_cells), cast(Array, placed.starts)
        self._args = radii, pairwise(pivots, pivots, squared=False), *self.own.args[:7]

    def place(self, points: Points) -> Queries:
        return self._pack(points, arrange(points.device, self._homes(points), None), None)

    def search(
        self, job: Job, queries: Queries, selection: Selection, glance: bool = False, band: int = 0
    ) -> None:
        """Each block starts in the fastest precision, and moves on if that cannot tell its pairs apart."""
        device, grid = self.points.device, n_parts(selection.n_queries, TILE_THREADS)
        fastest = (
            Precision.HALF
            if self._width
            else Precision.SINGLE
            if self.metric.is_euclidean
            else Precision.DOUBLE
        )
        precisions = full(device, grid, fastest.value, np.int32)
        most_swept = _GLANCE if glance else _NO_LIMIT
        args = *self._args, *queries.args, precisions, most_swept, device.fault, *selection, *job.args
        args = *self._space, self._starts[band * self._n_cells :], *args
        for precision in range(fastest, len(Precision)):
            on_tensor_cores = precision == Precision.HALF
            kernel = SEARCH_ON_TENSOR_CORES if on_tensor_cores else SEARCH_ON_CORES
            shared = _TENSOR_SHAPE.shared_bytes if on_tensor_cores else 0
            device.launch(kernel, (precision,), grid, TILE_THREADS, *args, shared=shared)
        if fastest != Precision.DOUBLE:
            device.fault_unread = True

    def _arrange(self, homes: Array, bands: np.ndarray | None) -> Arrangement:
        """Sort by band and then by cell. The bands share the pivots, and the radii."""
        device, n_cells = self.points.device, self._n_cells
        if bands is None:
            return arrange(device, homes, n_cells)
        keys = device.upload(bands * n_cells + device.download(homes))
        placed = arrange(device, keys, (int(bands.max()) + 1) * n_cells)
        return placed._replace(homes=gather(device, homes, placed.rows))

    def _homes(self, points: Points) -> Array:
        return nearest(points, self._pivots) if self._n_cells > 1 else points.device.zeros(points.n, np.int32)

    def _pack(self, points: Points, placed: Arrangement, radii: Array | None) -> Queries:
        device, n, d, width = points.device, points.n, points.d, self._width
        padded = round_up(n, _LEAF)
        halves = device.empty((padded, width), np.float16) if width else None
        facts = [device.empty(padded, np.float32) for _ in ("biases", "residuals", "lengths")]
        packed = device.empty((padded, d), np.float32), halves, *facts, device.empty(n, np.float64)
        source = *any_dtype(points), placed.rows
        given = *source, n, d, padded, points.team, *self.points.frame, self._pivots, placed.homes, width
        device.launch(PACK_PLACES, (), blocks_for_teams(padded, points.team), BLOCK, *given, *packed, radii)
        return Queries(placed.rows, (*source, *packed, placed.homes))
