"""Each row's nearest centre by the reference distance: O(n k d) time, O(n + k d) memory, no wait.

Rows pass through up to three searches, each only if the one before cannot narrow them down: the fp16
filter, the float32 filter, and float64 over all centres. docs/cuda-kernels.md derives the bounds.
"""

import enum

import numpy as np

from ..contract import Array
from .centers import PackedCenters
from .grids import BLOCK, blocks_for_teams, n_parts
from .launcher import Kernel
from .points import Points
from .tiles import CORE_ROWS, TENSOR_ARCH, TILE_THREADS, TensorShape

# Narrow rows are bound by latency, so they get small tiles and four blocks on a multiprocessor.
# Wide ones get 64 x 64 pairs a warp, the fewest that shared memory can feed at the tensor cores' rate.
_NARROW, _WIDE = TensorShape(128, 64, 16), TensorShape(256, 64, 32)
_FEW_COLS, _MANY_COLS = 16, 64
_DTYPES = "float", "double"

PACK_CENTERS = Kernel("pack.cu", "pack_centers")
LIST_ACTIVE = Kernel("margins.cu", "list_active", hot=True)
NEAREST_CORES = Kernel(
    "nearest_cores.cu",
    "nearest_cores",
    [(dtype, cols) for dtype in _DTYPES for cols in (_FEW_COLS, _MANY_COLS)],
    hot=True,
)
NEAREST_TENSOR = Kernel(
    "nearest_tensor.cu",
    "nearest_tensor",
    [(dtype, *shape) for dtype in _DTYPES for shape in (_NARROW, _WIDE)],
    min_arch=TENSOR_ARCH,
    hot=True,
    tensor_cores=True,
)

_ROWS_PER_LISTING_BLOCK = 8 * BLOCK
_CORE_BLOCKS_PER_MULTIPROCESSOR = 12  # whole waves, whether three, four or six fit at once
_TENSOR_ROWS_PER_MULTIPROCESSOR = 512  # as the kernel's launch bounds allow


class Tally(enum.IntEnum):
    """As in tally.cuh."""

    N_ACTIVE = 0
    N_LEFT_OVER = 1
    N_MOVED = 2
    LONGEST = 3
    LARGEST_RESIDUAL = 4
    LARGEST_DRIFT = 5

    def of(self, tally: Array) -> Array:
        return tally[self.value : self.value + 1]


class NearestSearch:
    """Labels the same points again and again.

    With ``skipping`` it keeps each row's margin over its second centre, and looks only at rows whose
    margin the centres' movements have used up.
    """

    def __init__(self, points: Points, n_clusters: int, skipping: bool) -> None:
        device, n = points.device, points.n
        self._points, self._rows, self._k = points, points.packed, n_clusters
        self._centers = PackedCenters.empty(points, n_clusters, _MANY_COLS)
        self._transposed = device.empty((points.d, n_clusters), np.float64)
        self._left_over = device.empty(n, np.int64) if points.half_width else None
        self._margins = device.empty(n, np.float32) if skipping else None
        self._drifts: Array | None = None  # these two exist once there are margins to use
        self._active: Array | None = None
        self._has_margins = False
        self.labels = device.empty(n, np.int32)

    def run(self, centers: Array) -> Array:
        """Update ``labels``, and return the run's tally."""
        points, device = self._points, self._points.device
        if centers.shape != (self._k, points.d):
            raise ValueError(f"Centres must have shape {(self._k, points.d)}, not {centers.shape}.")
        if self._has_margins and self._active is None:
            self._drifts, self._active = device.empty(self._k, np.float32), device.empty(points.n, np.int64)
        tally = device.zeros(len(Tally), np.uint64)
        self._pack(centers, tally)
        if self._has_margins:
            self._list_active(tally)
        if points.half_width:
            self._search_on_tensor_cores(centers, tally)
            self._search_on_cores(centers, self._left_over, Tally.N_LEFT_OVER.of(tally))
        else:
            self._search_on_cores(centers, self._active, Tally.N_ACTIVE.of(tally))
        device.fault_unread = True
        self._has_margins = self._margins is not None
        return tally

    def _pack(self, centers: Array, tally: Array) -> None:
        points, padded = self._points, self._centers.singles.shape[0]
        given = centers, self._k, padded, points.d, points.team, *points.frame
        made = *self._centers, self._transposed, self._drifts, tally
        points.device.launch(PACK_CENTERS, (), blocks_for_teams(padded, points.team), BLOCK, *given, *made)

    def _list_active(self, tally: Array) -> None:
        n = self._points.n
        args = n, self.labels, self._drifts, self._margins, self._active, tally
        self._points.device.launch(LIST_ACTIVE, (), n_parts(n, _ROWS_PER_LISTING_BLOCK), BLOCK, *args)

    def _search_on_tensor_cores(self, centers: Array, tally: Array) -> None:
        points, device = self._points, self._points.device
        shape = _NARROW if points.half_width == _NARROW.depth else _WIDE
        grid = self._grid(shape.rows, _TENSOR_ROWS_PER_MULTIPROCESSOR // shape.rows)
        rows = *points.args, points.frame.zoom, self._rows.halves, self._rows.biases, self._rows.residuals
        cols = centers, self._centers.halves, self._centers.biases, self._k, points.half_width
        args = *rows, *cols, self._active, self._left_over, tally, self.labels, self._margins, device.fault
        variant = points.c_type, *shape
        device.launch(NEAREST_TENSOR, variant, grid, TILE_THREADS, *args, shared=shape.shared_bytes)

    def _search_on_cores(self, centers: Array, listed: Array | None, n_listed: Array) -> None:
        points, device = self._points, self._points.device
        variant = points.c_type, _FEW_COLS if self._k <= 3 * _FEW_COLS else _MANY_COLS
        grid = self._grid(CORE_ROWS, _CORE_BLOCKS_PER_MULTIPROCESSOR)
        rows = *points.args, *points.frame, self._rows.lengths
        cols = centers, self._centers.singles, self._transposed, self._k
        args = *rows, *cols, listed, n_listed, self.labels, self._margins, device.fault
        device.launch(NEAREST_CORES, variant, grid, TILE_THREADS, *args)

    def _grid(self, tile_rows: int, per_multiprocessor: int) -> int:
        """The host does not know how many rows are listed, so blocks loop over as many tiles as there are."""
        most = per_multiprocessor * self._points.device.n_multiprocessors
        return min(n_parts(self._points.n, tile_rows), most)


def nearest(points: Points, centers: Array) -> Array:
    search = NearestSearch(points, centers.shape[0], skipping=False)
    search.run(centers)
    return search.labels
