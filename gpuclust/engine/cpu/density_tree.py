"""DBCV's view of one cluster: all-points core distances, and Prim's tree under them. O(m^2 d) time.

Mutual reachability ties everywhere, and the score depends on which edges are chosen. Only Prim's order,
which is sequential, gives the published values.
"""

import numpy as np

from ..contract import Measure
from .all_pairs import WIDTH, Pairs, load_band, measure_band
from .dendrogram import Edges
from .elementary import exp, log
from .jit import inlined, kernel
from .panels import BAND
from .points import Points
from .simd import bits, largest, load, load_first, lowest_bit, maximum, minimum, splat, store, where
from .threads import parallel

_PAIRS_BETWEEN_INTERRUPTS = 1 << 28
_TINY, _HUGE = 1e-300, 1e300


@inlined
def _read(points: Points, pairs: Pairs, given: bool, first: int, n: int, panel: int) -> None:
    """Fill the band from rows that are loaded or, if the points are ``given`` distances, from those."""
    m = len(points.X)
    if not given:
        measure_band(pairs, panel, np.int64(0), n)
    for i in range(n if given else 0):
        at = panel * WIDTH
        store(pairs.band, i * WIDTH, load_first(points.X, (first + i) * m + at, m - at, WIDTH))


@kernel
def _find_cores(
    start: int, stop: int, points: Points, pairs: Pairs, given: bool, dimension: float, cores: np.ndarray
) -> None:
    """Powers are taken of ratios to the nearest distance so far, which cannot overflow."""
    m = len(points.X)
    for panel in range(start, stop):
        nearest, sums = splat(_HUGE, WIDTH), splat(0.0, WIDTH)
        for first in range(0, m, BAND):
            n, before = min(BAND, m - first), log(nearest)
            load_band(pairs, points, first, 0 if given else n)
            _read(points, pairs, given, first, n, panel)
            for i in range(n):
                distances = load(pairs.band, i * WIDTH, WIDTH)
                nearest = where(distances > _TINY, minimum(distances, nearest), nearest)
            now = log(nearest)
            sums = sums * exp((now - before) * dimension)
            for i in range(n):
                distances = load(pairs.band, i * WIDTH, WIDTH)
                sums = sums + where(
                    distances > _TINY, exp((now - log(maximum(distances, _TINY))) * dimension), 0.0
                )
        mean = maximum(sums / (m - 1), _TINY)
        store(cores, panel * WIDTH, where(sums > 0, nearest * exp(log(mean) / -dimension), 0.0))


@kernel
def _grow(
    start: int, stop: int, points: Points, pairs: Pairs, given: bool, state: np.ndarray, edges: Edges
) -> None:
    """``state`` holds each row's core, its key (NaN once in the tree), and the row that offered that."""
    cores, keys, parents = state[0], state[1], state[2]
    for step in range(start, stop):
        row = np.int64(edges.ends[step - 1, 1]) if step else np.int64(0)
        keys[row], least, best = np.nan, np.inf, 0
        load_band(pairs, points, row, 0 if given else 1)
        for at in range(0, len(keys), WIDTH):
            _read(points, pairs, given, row, np.int64(1), at // WIDTH)
            offers = maximum(maximum(load(pairs.band, 0, WIDTH), cores[row]), load(cores, at, WIDTH))
            held = load(keys, at, WIDTH)
            store(parents, at, where(offers < held, row, load(parents, at, WIDTH)))
            held = minimum(offers, held)
            store(keys, at, held)
            if bits(held < least):
                least = -largest(where(held < least, 0 - held, -np.inf))
                best = at + lowest_bit(bits(held == least))
        edges.ends[step, 0], edges.ends[step, 1], edges.weights[step] = parents[best], best, least


def density_tree(X: np.ndarray, measure: Measure | None, dimension: float) -> tuple[np.ndarray, Edges]:
    """Return the cores and the tree of two or more float64 points; without a measure, X is distances."""
    m, points, given = len(X), Points.of(np.ascontiguousarray(X)), measure is None
    pairs = Pairs.of(Points.of(np.zeros((1, 1))) if given else points, measure or Measure(2, "none"))
    state, edges = np.zeros((3, m + -m % WIDTH)), Edges(np.empty((m - 1, 2), np.int32), np.empty(m - 1))

    def run(start: int, stop: int) -> None:
        _find_cores(start, stop, points, pairs.for_this_thread(), given, float(dimension), state[0])

    parallel(run, state.shape[1] // WIDTH, 8 * m * m + pairs.cost(m))
    state[1, :m], state[1, m:], step = np.inf, np.nan, _PAIRS_BETWEEN_INTERRUPTS // X.size + 1
    for start in range(0, m - 1, step):
        _grow(start, min(start + step, m - 1), points, pairs.for_this_thread(), given, state, edges)
    return state[0, :m], edges
