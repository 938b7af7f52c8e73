"""Euclidean distances between all pairs, by direct differences: O(n m d) time and no scratch memory."""

from ..contract import Array
from .grids import BLOCK, BOTH_DTYPES, n_parts
from .launcher import Kernel
from .points import Points
from .tiles import TILE_THREADS

PAIRWISE = Kernel("pairwise.cu", "pairwise", [("float", False), ("float", True), ("double", False)], hot=True)
TO_COSINE = Kernel("pairwise.cu", "to_cosine", BOTH_DTYPES)

_BLOCK_ROWS, _BLOCK_COLS = 64, 512

# A plain float32 sum of this many squares is right to 6.1e-5 at worst.
_WIDEST_UNCOMPENSATED = 1024


def pairwise(rows: Points, cols: Points, squared: bool) -> Array:
    distances = rows.device.empty((rows.n, cols.n), rows.X.dtype)
    variant = rows.c_type, rows.c_type == "float" and rows.d > _WIDEST_UNCOMPENSATED
    grid = n_parts(rows.n, _BLOCK_ROWS) * n_parts(cols.n, _BLOCK_COLS)
    others = cols.X, cols.scales, cols.n
    rows.device.launch(PAIRWISE, variant, grid, TILE_THREADS, *rows.args, *others, squared, distances)
    return distances


def cosine_distances(rows: Points, others: Points | None) -> Array:
    cols = others or rows
    distances = pairwise(rows, cols, squared=True)
    args = rows.scales, rows.n, cols.scales, cols.n, others is None, distances
    rows.device.launch(TO_COSINE, (rows.c_type,), n_parts(distances.size, BLOCK), BLOCK, *args)
    return distances
