"""Distances between all pairs by the reference's arithmetic, under any measure: O(n m d) time."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..contract import FINISHES, Measure
from ..frame import Frame
from .buffers import scratch
from .elementary import exp, log
from .jit import inlined, kernel, routine
from .orders import order_of
from .panels import BAND, frame_rows, panels_of, pitch_of
from .points import NONE, Points
from .simd import LANES, REGISTER, item, load, maximum, put, splat, sqrt, store, store_first, where
from .threads import parallel
from .tile import TILE_ROWS, tile

WIDTH = LANES // 2
_NONE, _ROOT, _HALF, _ARC, _TANIMOTO = range(len(FINISHES))
_CACHED_BYTES = 1 << 18


class Pairs(NamedTuple):
    """A thread's operands: one set of points in panels, and room for a band of the other."""

    order: Any
    finish: int
    panels: np.ndarray
    unframed: Frame
    rows: np.ndarray
    pitch: int
    band: np.ndarray  # (BAND, WIDTH) distances
    nothing: np.ndarray

    @classmethod
    def of(cls, across: Points, measure: Measure) -> "Pairs":
        d, finish = across.X.shape[1], FINISHES.index(measure.finish)
        unframed = Frame(np.zeros(d), 1.0)
        panels = panels_of(across, unframed, WIDTH, np.dtype(np.float64))[0]
        return cls(
            order_of(measure.p, measure.terms), finish, panels, unframed, NONE, pitch_of(d), NONE, NONE
        )

    def for_this_thread(self) -> "Pairs":
        return self._replace(
            rows=scratch("rows", BAND * self.pitch, np.float64),
            band=scratch("band", (BAND + 1) * WIDTH, np.float64),
        )

    def cost(self, n_rows: int) -> float:
        return n_rows * len(self.panels) * WIDTH * (1.5 + 2 * self.panels.shape[1] / REGISTER)


@inlined
def load_band(pairs: Pairs, points: Points, first: int, n: int) -> None:
    frame_rows(points, pairs.unframed, first, n, pairs.rows, pairs.pitch, pairs.nothing)


@routine
def measure_band(pairs: Pairs, panel: int, begin: int, end: int) -> None:
    """Write the distances from some of the band's rows to a panel."""
    across, d, band = (
        (pairs.panels, panel * pairs.panels.shape[1] * WIDTH, WIDTH),
        len(pairs.unframed.origin),
        pairs.band,
    )
    for top in range(begin, end, TILE_ROWS):
        four = tile(
            pairs.order,
            splat(0.0, WIDTH),
            WIDTH,
            across,
            (pairs.rows, top * pairs.pitch, 1),
            pairs.pitch,
            end - top,
            d,
        )
        for i in range(TILE_ROWS):
            store(band, (top + i) * WIDTH, four[i])
    finish_band(band, begin, end, pairs.order.p, pairs.finish, d)


@routine
def finish_band(band: np.ndarray, begin: int, end: int, p: float, finish: int, d: int) -> None:
    for at in range(begin * WIDTH, end * WIDTH if finish != _NONE else 0, WIDTH):
        reduced = load(band, at, WIDTH)
        if finish == _HALF:
            store(band, at, reduced * 0.5)
        elif finish == _TANIMOTO:
            store(band, at, 2 * reduced / (reduced + d))
        elif p == 2:
            store(band, at, sqrt(reduced))
        else:
            store(
                band,
                at,
                where(reduced > 1e-300, exp(log(maximum(reduced, 1e-300)) * (1 / p)), 0.0),
            )
    for at in range(begin * WIDTH, end * WIDTH if finish == _ARC else 0):
        put(band, at, 2 * math.asin(min(item(band, at) / 2, 1.0)))


@kernel
def _fill(
    start: int, stop: int, points: Points, pairs: Pairs, m: int, triangle: bool, out: np.ndarray
) -> None:
    n, n_panels = len(points.X), len(pairs.panels)
    n_bands, cached = -(-n // BAND), max(_CACHED_BYTES // (8 * WIDTH * pairs.panels.shape[1]), 1)
    for turn in range(start, stop):
        first = BAND * (
            n_bands - 1 - turn // 2 if turn % 2 else turn // 2
        )  # a triangle's long and short bands alternate
        n_rows = min(BAND, n - first)
        load_band(pairs, points, first, n_rows)
        for low in range(first // WIDTH if triangle else 0, n_panels, cached):
            for top in range(0, n_rows, TILE_ROWS):
                bottom = min(top + TILE_ROWS, n_rows)
                for j in range(low * WIDTH, min(low + cached, n_panels) * WIDTH, WIDTH):
                    measure_band(pairs, j // WIDTH, top, bottom)
                    for i in range(first + top, first + bottom):
                        skipped = max(i + 1 - j, 0) if triangle else 0
                        at = i * m - (i + 1) * (i + 2) // 2 + j if triangle else i * m + j
                        if j + WIDTH <= m and not skipped:
                            store(out, at, load(pairs.band, (i - first) * WIDTH, WIDTH))
                        elif skipped < WIDTH:
                            found = load(pairs.band, (i - first) * WIDTH + skipped, WIDTH)
                            store_first(out, at + skipped, min(m - j, WIDTH) - skipped, found)


def _filled(points: Points, pairs: Pairs, m: int, triangle: bool) -> np.ndarray:
    n = len(points.X)
    out = np.empty(n * (n - 1) // 2 if triangle else (n, m))

    def run(start: int, stop: int) -> None:
        _fill(start, stop, points, pairs.for_this_thread(), m, triangle, out.ravel())

    parallel(run, -(-n // BAND), pairs.cost(n))
    return out


def distances(points: Points, others: Points, measure: Measure) -> np.ndarray:
    n, m = len(points.X), len(others.X)
    if m < min(n, WIDTH):  # a few columns would leave most lanes idle
        return np.ascontiguousarray(distances(others, points, measure).T)
    return _filled(points, Pairs.of(others, measure), m, False)


def condensed(points: Points, measure: Measure) -> np.ndarray:
    return _filled(points, Pairs.of(points, measure), len(points.X), True)
