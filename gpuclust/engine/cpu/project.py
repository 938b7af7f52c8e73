"""Rows in other coordinates, with the same bits for a row wherever it is, which BLAS does not promise."""

import numpy as np

from ..contract import LinearMap
from ..frame import Frame
from .buffers import aligned, plain, scratch
from .jit import kernel
from .panels import BAND, frame_rows, pitch_of
from .points import DOUBLES, NONE, Points
from .simd import LANES, add_product, load, splat, store_first
from .threads import parallel
from .tile import TILE_ROWS, tile


@kernel
def _project(
    start: int,
    stop: int,
    points: Points,
    frame: Frame,
    mapping: LinearMap,
    lanes: tuple[()],
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """The axes are (n_features, a multiple of the lanes) here."""
    (n, d), m, pitch, width = points.X.shape, out.shape[1], rows.shape[1], mapping.axes.shape[1]
    for first in range(start * BAND, min(stop * BAND, n), BAND):
        count = min(BAND, n - first)
        frame_rows(points, frame, first, count, rows, pitch, frame.origin[:0])
        for j in range(0, m, len(lanes)):
            for top in range(0, count, TILE_ROWS):
                four = tile(
                    add_product,
                    splat(0.0, lanes),
                    lanes,
                    (mapping.axes, j, width),
                    (rows, top * pitch, 1),
                    pitch,
                    count - top,
                    d,
                )
                for i in range(TILE_ROWS):
                    store_first(
                        out,
                        (first + top + i) * m + j,
                        m - j if top + i < count else 0,
                        four[i] + load(mapping.offsets, j, lanes),
                    )


def projected(points: Points, mapping: LinearMap) -> np.ndarray:
    (n, d), m = points.X.shape, len(mapping.axes)
    width, pitch, out = 2 * DOUBLES if m <= 2 * DOUBLES else LANES // 2, pitch_of(d), np.empty((n, m))
    padded = aligned((d + 1, m + -m % width), np.float64, zeroed=True)
    padded[:d, :m], padded[d, :m] = mapping.axes.T, mapping.offsets
    frame, laid_out = Frame(plain(mapping.origin), 1.0), LinearMap(NONE, padded[:d], padded[d])

    def run(start: int, stop: int) -> None:
        rows = scratch("rows", BAND * pitch, np.float64)[: BAND * pitch].reshape(BAND, pitch)
        _project(start, stop, points, frame, laid_out, ((),) * width, rows, out)

    parallel(run, -(-n // BAND), n * (10 + d * (0.5 + padded.shape[1] / 16)))
    return out
