"""Sums over all pairs, with a query in each lane. A band of distances is consumed as soon as it is made.

Each query's sum runs over the points in order, so its bits do not depend on the threads.
"""

import numpy as np

from ..contract import Groups, Measure
from .all_pairs import WIDTH, Pairs, load_band, measure_band
from .buffers import aligned, plain
from .elementary import exp
from .jit import inlined, kernel
from .panels import BAND
from .points import NONE, Points, factor
from .simd import (
    Vector,
    add_product,
    convert,
    item,
    load,
    load_first,
    minimum,
    multiply_add,
    prefetch,
    put,
    splat,
    store,
    store_first,
)
from .threads import parallel
from .tile import TILE_ROWS, tile

_PANELS_TOGETHER = 4  # that share the framing of a band


@inlined
def _add_capped(
    distances: Vector,
    point: int,
    weights: np.ndarray,
    groups: Groups,
    sums: np.ndarray,
    panel: int,
    under: Vector,
) -> Vector:
    """``sums`` is (n_panels, n_groups + 1, WIDTH). Return ``under`` with what is under the point's floor."""
    low, weight = minimum(distances, item(groups.floors, point)), factor(weights, point)
    at = (panel * sums.shape[1] + item(groups.labels, point)) * WIDTH
    store(
        sums,
        at,
        multiply_add(minimum(distances, item(groups.caps, point)) - low, weight, load(sums, at, WIDTH)),
    )
    return multiply_add(low, weight, under)


@kernel
def _sum_capped(
    start: int, stop: int, points: Points, pairs: Pairs, groups: Groups, sums: np.ndarray
) -> None:
    for low in range(start, stop, _PANELS_TOGETHER):
        for first in range(0, len(points.X), BAND):
            n = min(BAND, len(points.X) - first)
            load_band(pairs, points, first, n)
            for panel in range(low, min(low + _PANELS_TOGETHER, stop)):
                measure_band(pairs, panel, np.int64(0), n)
                last = ((panel + 1) * sums.shape[1] - 1) * WIDTH
                under = load(sums, last, WIDTH)
                for i in range(n):
                    under = _add_capped(
                        load(pairs.band, i * WIDTH, WIDTH),
                        first + i,
                        points.weights,
                        groups,
                        sums,
                        panel,
                        under,
                    )
                store(sums, last, under)


@kernel
def _sum_given(
    start: int,
    stop: int,
    matrix: np.ndarray,
    first: int,
    end: int,
    weights: np.ndarray,
    groups: Groups,
    sums: np.ndarray,
) -> None:
    n = len(matrix)
    for point in range(n):
        for panel in range(start, stop):
            column, last = first + panel * WIDTH, ((panel + 1) * sums.shape[1] - 1) * WIDTH
            for line in range(0, WIDTH, 64 // matrix.itemsize):
                prefetch(matrix, (point + 8) * n + column + line)
            distances = convert(load_first(matrix, point * n + column, end - column, WIDTH), np.float64)
            store(
                sums,
                last,
                _add_capped(distances, point, weights, groups, sums, panel, load(sums, last, WIDTH)),
            )


def _room(n_queries: int, groups: Groups) -> np.ndarray:
    return aligned((-(-n_queries // WIDTH), groups.n_groups + 1, WIDTH), np.float64, zeroed=True)


def _by_query(sums: np.ndarray, n_queries: int) -> np.ndarray:
    return sums.swapaxes(1, 2).reshape(-1, sums.shape[1])[:n_queries]


def _in_two_parts(sums: np.ndarray, n_queries: int) -> tuple[np.ndarray, np.ndarray]:
    both = _by_query(sums, n_queries)
    return np.ascontiguousarray(both[:, :-1]), both[:, -1].copy()


def capped_sums(
    points: Points, queries: Points, measure: Measure, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    pairs, sums = Pairs.of(queries, measure), _room(len(queries.X), groups)

    def run(start: int, stop: int) -> None:
        _sum_capped(start, stop, points, pairs.for_this_thread(), groups, sums)

    parallel(run, len(sums), pairs.cost(len(points.X)))
    return _in_two_parts(sums, len(queries.X))


def given_capped_sums(
    matrix: np.ndarray, first: int, end: int, weights: np.ndarray | None, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """As a block's ``capped_sums``, where the queries are a range of the columns of a square matrix."""
    sums, frozen = _room(end - first, groups), Points.of(matrix).X
    parallel(
        _sum_given,
        len(sums),
        len(matrix) * (end - first),
        frozen,
        first,
        end,
        NONE if weights is None else weights,
        groups,
        sums,
    )
    return _in_two_parts(sums, end - first)


@kernel
def _sum_gaussians(
    start: int, stop: int, points: Points, pairs: Pairs, gamma: float, vectors: np.ndarray, sums: np.ndarray
) -> None:
    b, band = vectors.shape[1], pairs.band
    for low in range(start, stop, _PANELS_TOGETHER):
        for first in range(0, len(points.X), BAND):
            n = min(BAND, len(points.X) - first)
            load_band(pairs, points, first, n)
            for panel in range(low, min(low + _PANELS_TOGETHER, stop)):
                measure_band(pairs, panel, np.int64(0), n)
                for i in range(n):
                    store(band, i * WIDTH, exp(load(band, i * WIDTH, WIDTH) * -gamma))
                for own in range(max(first, panel * WIDTH), min(first + n, (panel + 1) * WIDTH)):
                    put(band, (own - first) * WIDTH + own % WIDTH, 0.0)
                for j in range(0, b, TILE_ROWS):
                    four = tile(
                        add_product,
                        splat(0.0, WIDTH),
                        WIDTH,
                        (band, 0, WIDTH),
                        (vectors, first * b + j, b),
                        1,
                        b - j,
                        n,
                    )
                    for i in range(TILE_ROWS):
                        if j + i < b:
                            at = (panel * b + j + i) * WIDTH
                            store(sums, at, load(sums, at, WIDTH) + four[i])


def gaussian_sums(points: Points, gamma: float, vectors: np.ndarray) -> np.ndarray:
    (n, b), pairs, vectors = vectors.shape, Pairs.of(points, Measure(2, "none")), plain(vectors)
    sums = aligned((len(pairs.panels), b, WIDTH), np.float64, zeroed=True)

    def run(start: int, stop: int) -> None:
        _sum_gaussians(start, stop, points, pairs.for_this_thread(), float(gamma), vectors, sums)

    parallel(run, len(sums), pairs.cost(n) + n * n * b / 16)
    return np.ascontiguousarray(_by_query(sums, n))


@kernel
def _exponentiate(start: int, stop: int, squares: np.ndarray, gamma: float) -> None:
    m = squares.shape[1]
    for at in range(start * m, stop * m, WIDTH):
        store_first(squares, at, stop * m - at, exp(load_first(squares, at, stop * m - at, WIDTH) * -gamma))


def gaussians_in_place(squares: np.ndarray, gamma: float) -> None:
    """Turn squared distances into the matrix that ``gaussian_sums`` never stores."""
    parallel(_exponentiate, len(squares), 2 * squares.size, squares, float(gamma))
