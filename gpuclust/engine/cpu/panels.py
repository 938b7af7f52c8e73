"""Points as the tile loop's operands: framed rows, and panels that hold one point in each lane."""

import numpy as np

from ..frame import Frame
from .buffers import aligned, scratch
from .jit import kernel, routine
from .points import DOUBLES, Points, coordinates
from .simd import REGISTER, convert, load_first, multiply_add, splat, store, total, transpose
from .threads import parallel

BAND = 64  # rows that a thread frames at a time


def pitch_of(n_features: int) -> int:
    """Return the distance between framed rows. The extra line keeps them in different cache sets."""
    return n_features + -n_features % 16 + 16


@routine
def frame_rows(
    points: Points, frame: Frame, first: int, n: int, rows: np.ndarray, pitch: int, sq_norms: np.ndarray
) -> None:
    """Write n framed rows, repeating the last point as padding. Too long a row gets an infinite norm."""
    d = points.X.shape[1]
    for i in range(n):
        row, squares = min(first + i, len(points.X) - 1), splat(0.0, DOUBLES)
        for column in range(0, d, DOUBLES):
            origin = load_first(frame.origin, column, d - column, DOUBLES)
            x = (coordinates(points, row, column) - origin) * frame.zoom
            squares = multiply_add(x, x, squares)
            store(rows, i * pitch + column, convert(x, rows))
        if len(sq_norms):
            sq_norms[i] = total(squares) if total(squares) < 1e36 else np.inf


@kernel
def _lay_out(
    start: int,
    stop: int,
    points: Points,
    frame: Frame,
    panels: np.ndarray,
    sq_norms: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
) -> None:
    (_, depth, lanes), pitch, side = panels.shape, starts[1], REGISTER * 4 // panels.itemsize
    for panel in range(start, stop):
        frame_rows(points, frame, panel * lanes, lanes, rows, pitch, sq_norms[panel * lanes :])
        for lane in range(0, lanes, side):
            for column in range(0, depth, side):
                transpose(rows, starts, lane, column, panels, (panel * depth + column) * lanes + lane, lanes)


def panels_of(points: Points, frame: Frame, width: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return (n_panels, n_features rounded up, width) framed points, and their squared norms."""
    (n, d), side = points.X.shape, REGISTER * 4 // dtype.itemsize
    panels, starts = aligned((-(-n // width), d + -d % side, width), dtype), np.arange(width) * pitch_of(d)
    sq_norms = np.empty(len(panels) * width, dtype)

    def run(start: int, stop: int) -> None:
        _lay_out(
            start, stop, points, frame, panels, sq_norms, scratch("rows", BAND * pitch_of(d), dtype), starts
        )

    parallel(run, len(panels), n * (10 + d / 2))
    return panels, sq_norms
