"""The matrix of Euclidean distances, in the input's own precision wherever that is provably enough.

Points are framed and rounded to their dtype. Narrow ones use direct differences, and wide ones
|x|^2 + |y|^2 - 2 x.y. Either errs by a small share of |x|^2 + |y|^2, so a pair that is close compared
with that sum is computed again in float64. O(n m d) time; memory for one copy of the second operand.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..contract import DISTANCE_TOLERANCE
from ..frame import Frame
from .buffers import scratch
from .jit import inlined, kernel, routine
from .panels import BAND, frame_rows, panels_of, pitch_of
from .points import NONE, Points, factor, sq_distance
from .simd import (
    LANES,
    REGISTER,
    add_product,
    add_sq_difference,
    bits,
    first_bits,
    full_like,
    load,
    lowest_bit,
    multiply_add,
    prefetch,
    sqrt,
    store,
    store_first,
    transpose,
)
from .threads import parallel
from .tile import TILE_ROWS, tile

_WIDEST_DIRECT = 16
_NARROWEST_MIRRORED = 64  # below this, computing a distance again is cheaper than fetching it
_CHAIN = 64  # columns summed in one chain: rounding error grows with a chain's length
_CACHED_BYTES = 1 << 18  # of panels, which a band's rows pass over together


class _Plan(NamedTuple):
    panels: np.ndarray  # (n_panels, n_features, lanes)
    sq_norms: np.ndarray
    close: float  # a square is trusted above this share of the two squared norms
    tiny: float  # and above this, where underflow cannot matter
    squared: bool
    share: float  # of a square, that is written
    mirrored: bool


class _Band(NamedTuple):
    rows: np.ndarray
    pitch: int
    sq_norms: np.ndarray
    sums: np.ndarray


@routine
def _recompute(A: Points, i: int, B: Points, first: int, doubtful: int, plan: _Plan, out: np.ndarray) -> None:
    while doubtful:
        j = first + lowest_bit(doubtful)
        doubtful &= doubtful - 1
        if j < len(B.X):
            found = sq_distance(A, i, B.X, j, factor(B.scales, j))
            out[i, j] = found * plan.share if plan.squared else math.sqrt(found)


@inlined
def _sum_up(plan: _Plan, panel: int, lanes: Any, band: _Band, begin: int, end: int, d: int) -> None:
    """Write some rows' squared distances to a panel if they are narrow, and else their dot products.

    One chain of the panel's columns stays in L1 while all the rows pass over it.
    """
    width, zero = len(lanes), full_like(load(plan.panels, 0, lanes), 0)
    for column in range(0, d, _CHAIN):
        across, n = (
            (plan.panels, (panel * plan.panels.shape[1] + column) * width, width),
            min(_CHAIN, d - column),
        )
        for top in range(begin, end, TILE_ROWS):
            down = (band.rows, top * band.pitch + column, 1)
            if d <= _WIDEST_DIRECT:
                four = tile(add_sq_difference, zero, lanes, across, down, band.pitch, TILE_ROWS, n)
            else:
                for line in range(0, TILE_ROWS * width, 64 // band.rows.itemsize):
                    prefetch(plan.panels, across[1] + (_CHAIN + top) * width + line)
                four = tile(add_product, zero, lanes, across, down, band.pitch, TILE_ROWS, n)
            for r in range(TILE_ROWS):
                at = (top + r) * width
                store(band.sums, at, four[r] + load(band.sums, at, lanes) if column else four[r])


@inlined
def _band_of(item: int, n_bands: int, mirrored: bool) -> int:
    """In a triangle, long and short bands take turns, so that ranges of items cost the same."""
    return item if not mirrored else n_bands - 1 - item // 2 if item % 2 else item // 2


@kernel
def _fill(
    start: int,
    stop: int,
    A: Points,
    B: Points,
    frame: Frame,
    plan: _Plan,
    lanes: Any,
    band: _Band,
    out: np.ndarray,
) -> None:
    (n, d), m, width, unit = A.X.shape, len(B.X), len(lanes), 1 / frame.zoom
    n_panels, every_lane = len(plan.panels), first_bits(width)
    # Narrow rows are bound by writing, which is fastest a few rows at a time.
    height, cached = TILE_ROWS if d <= _CHAIN else BAND, max(_CACHED_BYTES // (d * width * out.itemsize), 1)
    for item in range(start, stop):
        first = _band_of(item, -(-n // BAND), plan.mirrored) * BAND
        n_rows = min(BAND, n - first)
        frame_rows(A, frame, first, n_rows + -n_rows % TILE_ROWS, band.rows, band.pitch, band.sq_norms)
        for low in range(first // width if plan.mirrored else 0, n_panels, cached):
            for top in range(0, n_rows, height):
                for panel in range(low, min(low + cached, n_panels)):
                    j, bottom = panel * width, min(top + height, n_rows)
                    _sum_up(plan, panel, lanes, band, top, bottom, d)
                    for r in range(top, bottom):
                        square, norms = (
                            load(band.sums, r * width, lanes),
                            load(plan.sq_norms, j, lanes) + band.sq_norms[r],
                        )
                        if d > _WIDEST_DIRECT:
                            square = multiply_add(square, -2, norms)
                        value = square * unit * (unit * plan.share) if plan.squared else sqrt(square) * unit
                        if j + width <= m:
                            store(out, (first + r) * m + j, value)
                        else:
                            store_first(out, (first + r) * m + j, m - j, value)
                        trusted = bits(square > multiply_add(norms, plan.close, plan.tiny))
                        if trusted != every_lane:
                            _recompute(A, first + r, B, j, trusted ^ every_lane, plan, out)


@kernel
def _mirror(start: int, stop: int, out: np.ndarray, starts: np.ndarray, side: int) -> None:
    """Copy what lies right of the diagonal's squares to the left of them."""
    n, n_bands, mirrored = len(out), -(-len(out) // BAND), True
    for item in range(start, stop):
        first = _band_of(item, n_bands, mirrored) * BAND
        for left in range(0, first, BAND):
            for i in range(first, min(first + BAND, n), side):
                for j in range(left, left + BAND, side):
                    if i + side <= n:
                        transpose(out, starts, 0, j * n + i, out, i * n + j, n)
                    else:
                        for row in range(i, n):
                            for column in range(j, j + side):
                                out[row, column] = out[column, row]


def _closeness(dtype: np.dtype, n_features: int, squared: bool) -> float:
    roundoff, allowed = float(np.finfo(dtype).eps) / 2, DISTANCE_TOLERANCE[dtype] * (0.9 if squared else 1.8)
    if n_features <= _WIDEST_DIRECT:  # rounding the coordinates moves a distance by roundoff * (|x| + |y|)
        return 2 * (4 * roundoff / allowed) ** 2
    return (min(n_features, _CHAIN) + n_features // _CHAIN + 8) * roundoff / allowed


def pairwise(A: Points, other: Points | None, frame: Frame, squared: bool, share: float = 1.0) -> np.ndarray:
    B = A if other is None else other
    (n, d), m, dtype = A.X.shape, len(B.X), A.X.dtype
    side = REGISTER * 4 // dtype.itemsize
    width = side if m <= LANES * 2 // dtype.itemsize else LANES * 4 // dtype.itemsize
    n_panels, pitch = -(-m // width), pitch_of(d)
    if not 1e-30 < frame.zoom < 1e30 and dtype == np.float32:
        frame = frame._replace(zoom=min(max(frame.zoom, 2.0**-100), 2.0**100))
    plan = _Plan(
        *panels_of(B, frame, width, dtype),
        _closeness(dtype, d, squared),
        float(np.finfo(dtype).tiny) * d * 2.0**24,
        squared,
        share,
        other is None and d >= _NARROWEST_MIRRORED,
    )
    out = np.empty((n, m), dtype)

    def fill(start: int, stop: int) -> None:
        rows, sq_norms = scratch("rows", BAND * pitch, dtype), scratch("norms", BAND, dtype)
        band = _Band(rows, pitch, sq_norms, scratch("sums", BAND * width, dtype))
        _fill(start, stop, A, B, frame, plan, ((),) * width, band, out)

    parallel(fill, -(-n // BAND), n * (d / 2 + n_panels * width * (d + 30) / (2 * side)))
    if plan.mirrored:
        parallel(_mirror, -(-n // BAND), n * n / 2, out, np.arange(side) * n, side)
    return out


def rough_kth(points: Points, frame: Frame, k: int) -> np.ndarray:
    """Return each point's distance to its k-th nearest, to DISTANCE_TOLERANCE, a strip at a time."""
    n, d = points.X.shape
    kth, step = np.empty(n), max(min(d, 512), (1 << 22) // n)
    for first in range(0, n, step):
        rows = slice(first, first + step)
        strip = pairwise(Points(points.X[rows], points.scales[rows], NONE), points, frame, False)
        parallel(
            lambda start, stop, strip: strip[start:stop].partition(k - 1), len(strip), 3 * strip.size, strip
        )
        kth[rows] = strip[:, k - 1]
    return kth
