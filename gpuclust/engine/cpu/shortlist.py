"""Ruling out components of a wide mixture in int16, at a quarter of the cost of measuring them.

Rows x and the rows of a whitener W are framed and encoded as for the nearest centre. With u = 2**-24, F
the Frobenius norm of W and E that of its codes' errors, the length of W x - W mean computed from the
codes is off by at most F radius(x) + (E + 4 u F) |x| + 4 u |W mean|. A component stays on a row's list
unless its log-density is then surely more than ``cut`` under another's.
"""

from typing import NamedTuple

import numpy as np

from ..frame import Frame, frame_of, sampled_rows
from .buffers import scratch
from .codes import ROUNDOFF, encode, gather_panel, n_coordinate_words, n_padded, n_words
from .filter import radii_of
from .jit import kernel
from .points import DOUBLES, Points
from .simd import (
    LANES,
    REGISTER,
    add_pair_products,
    bits,
    convert,
    first_bits,
    load,
    load_first,
    maximum,
    multiply_add,
    splat,
    sqrt,
    store,
    total,
)
from .threads import parallel
from .tile import TILE_ROWS, tile

_PANELS_TOGETHER = 4  # that pass over a whitener while it is in the cache


class Screen(NamedTuple):
    frame: Frame
    codes: np.ndarray  # of the whiteners' rows
    biases: np.ndarray  # float32 (k, d): W mean; the two frames have opposite zooms, which cancel
    errors: np.ndarray  # (k, 3): the factors of a row's radius and length, and the constant

    @classmethod
    def of(cls, means: np.ndarray, triangles: np.ndarray) -> "Screen":
        (k, d), rows = means.shape, Points.of(triangles.reshape(-1, means.shape[1]))
        sizes = np.abs(triangles.diagonal(axis1=1, axis2=2))
        zoom = 2.0 ** -np.round(np.log2(np.median(sizes)))
        frame = Frame(frame_of(means[sampled_rows(k)]).origin, 1 / zoom)  # a typical deviation is then near 1
        codes, biases = np.zeros(n_padded(k * d + TILE_ROWS, d), np.float32), np.empty((k, d))
        parallel(encode, k * d, k * d * d / 2, rows, Frame(np.zeros(d), zoom), codes)
        parallel(_whiten_means, k, k * d * d / 4, triangles, means - frame.origin, biases)
        radii, sq_norms = radii_of(codes, k * d, d), codes[n_words(d) - 2 : k * d * n_words(d) : n_words(d)]
        with np.errstate(over="ignore", invalid="ignore"):
            error = np.sqrt((radii.astype(np.float64) ** 2).reshape(k, d).sum(axis=1))
            norm = np.sqrt(sq_norms.reshape(k, d).sum(axis=1, dtype=np.float64)) + error
            constant = 8 * ROUNDOFF * norm * np.linalg.norm(means - frame.origin, axis=1) * frame.zoom + 1e-15
            return cls(
                frame,
                codes,
                biases.astype(np.float32),
                1.01 * np.column_stack([norm, error + 4 * ROUNDOFF * norm, constant]),
            )


@kernel
def _whiten_means(start: int, stop: int, triangles: np.ndarray, means: np.ndarray, out: np.ndarray) -> None:
    d = means.shape[1]
    for row in range(start * d, stop * d):
        sums = splat(0.0, DOUBLES)
        for column in range(0, row % d + 1, DOUBLES):
            mean = load_first(means, row - row % d + column, d - column, DOUBLES)
            sums = multiply_add(load_first(triangles, row * d + column, d - column, DOUBLES), mean, sums)
        out[row // d, row % d] = total(sums)


@kernel
def _mark(
    n: int,
    screen: Screen,
    offsets: np.ndarray,
    cut: float,
    codes: np.ndarray,
    panels: np.ndarray,
    starts: np.ndarray,
    highs: np.ndarray,
    marks: np.ndarray,
) -> None:
    """``highs`` is (n_panels, k + 1, LANES): each log-density's upper bound, and the best lower bound."""
    k, d = screen.biases.shape
    end, n_panels, rounding = n_coordinate_words(d), -(-n // LANES), (d + 16) * ROUNDOFF
    words, size = end + 3, (end + 3 + REGISTER) * LANES
    for panel in range(n_panels):
        for lane in range(LANES):
            starts[lane] = min(panel * LANES + lane, n - 1) * words
        gather_panel(codes, starts, words, panels, panel * size)
        store(highs, (panel * (k + 1) + k) * LANES, splat(-np.inf, LANES))
    for j in range(k):
        for panel in range(n_panels):
            at, sums = panel * size, splat(np.float32(0), LANES)
            for top in range(0, d, TILE_ROWS):
                rows, nought = (screen.codes, (j * d + top) * words, 1), splat(np.int32(0), LANES)
                dots = tile(
                    add_pair_products,
                    nought,
                    LANES,
                    (panels, at, LANES),
                    rows,
                    words,
                    TILE_ROWS,
                    min(top // 2 + 2, end),
                )
                for i in range(TILE_ROWS):
                    if top + i < d:
                        scaled = (
                            convert(dots[i], np.float32) * screen.codes[(j * d + top + i) * words + end + 2]
                        )
                        whitened = multiply_add(
                            scaled, load(panels, at + (end + 2) * LANES, LANES), -screen.biases[j, top + i]
                        )
                        sums = multiply_add(whitened, whitened, sums)
            length = sqrt(sums)
            error = multiply_add(
                sqrt(load(panels, at + (end + 1) * LANES, LANES)), screen.errors[j, 1], screen.errors[j, 2]
            )
            error = multiply_add(
                load(panels, at + end * LANES, LANES),
                screen.errors[j, 0],
                multiply_add(length, rounding, error),
            )
            near, far = convert(maximum(length - error, 0), np.float64), convert(length + error, np.float64)
            store(highs, (panel * (k + 1) + j) * LANES, offsets[j] - near * near * 0.5)
            best = (panel * (k + 1) + k) * LANES  # an overflow leaves NaN, which ``maximum`` passes over
            store(highs, best, maximum(offsets[j] - far * far * 0.5, load(highs, best, LANES)))
    for panel in range(n_panels):
        bar = load(highs, (panel * (k + 1) + k) * LANES, LANES) - cut
        for j in range(k):
            marks[panel, j] = ~bits(load(highs, (panel * (k + 1) + j) * LANES, LANES) < bar) & first_bits(
                min(n - panel * LANES, LANES)
            )


def shortlists(
    first: int, n: int, points: Points, screen: Screen, offsets: np.ndarray, cut: float
) -> np.ndarray:
    """Return, for each group of LANES rows and component, a bit for each row that may belong to it."""
    (k, d), step = screen.biases.shape, _PANELS_TOGETHER * LANES
    marks, codes = np.empty((-(-n // LANES), k), np.int64), scratch("codes", n_padded(step, d), np.float32)
    panels, starts = (
        scratch("panels", step * (n_words(d) + REGISTER), np.float32),
        scratch("starts", LANES, np.int64),
    )
    highs = scratch("highs", step * (k + 1), np.float64)
    for at in range(0, n, step):
        size = min(step, n - at)
        encode(first + at, first + at + size, points, screen.frame, codes, first + at)
        _mark(size, screen, offsets, cut, codes, panels, starts, highs, marks[at // LANES :])
    return marks
