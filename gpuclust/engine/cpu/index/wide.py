"""Distances from a packet of wide queries to a run of points: the filter first, the reference for
the rest.
"""

from typing import NamedTuple

import numpy as np

from ..buffers import scratch
from ..codes import gather_panel
from ..filter import Filter, score, score_floor, score_limit
from ..jit import inlined, routine
from ..points import DOUBLES, Points, coordinates
from ..simd import (
    LANES,
    REGISTER,
    Vector,
    add_pair_products,
    bits,
    broadcast,
    convert,
    item,
    load,
    load_first,
    lowest_bit,
    minimum,
    prefetch,
    put,
    splat,
    sqrt,
    store,
    total,
    transpose,
    where,
)
from ..tile import TILE_ROWS
from .cloud import Cloud

LEAF_SIZE = 64
_SIDE = REGISTER // 2
_RUN = 64  # columns whose squares are transposed at a time


class Wide(NamedTuple):
    """One thread's view of the points and the queries."""

    filter: Filter
    zoom: float
    codes: np.ndarray
    query_codes: np.ndarray
    points: Points
    query_points: Points
    order: np.ndarray
    query_order: np.ndarray
    floats: np.ndarray  # the packet's panel, then the scores
    table: np.ndarray  # (LEAF_SIZE, LANES) distances, then room for the reference's work
    integers: np.ndarray  # the queries' rows, the candidates' positions, waiting pairs and starts

    @classmethod
    def of(cls, f: Filter, zoom: float, cloud: Cloud, queries: Cloud) -> "Wide":
        floats = scratch("wide floats", (f.words + REGISTER + LEAF_SIZE + TILE_ROWS) * LANES, np.float32)
        table = scratch("wide table", LEAF_SIZE * LANES + 2 * DOUBLES * _RUN, np.float64)
        integers = scratch("wide integers", _STARTS + LANES, np.int64)
        return cls(
            f,
            zoom,
            cloud.codes,
            queries.codes,
            cloud.points,
            queries.points,
            cloud.order,
            queries.order,
            floats,
            table,
            integers,
        )


_FOUND, _PAIRS, _STARTS = LANES, LANES + LEAF_SIZE, LANES + LEAF_SIZE + DOUBLES
_SQUARES, _TRANSPOSED = LEAF_SIZE * LANES, LEAF_SIZE * LANES + DOUBLES * _RUN


@inlined
def load_codes(wide: Wide, positions: np.ndarray) -> None:
    for lane in range(LANES):
        put(wide.integers, lane, item(wide.query_order, item(positions, lane)))
    store(wide.integers, _STARTS, load(positions, 0, LANES) * wide.filter.words)
    gather_panel(wide.query_codes, wide.integers[_STARTS:], wide.filter.words, wide.floats, np.int64(0))


@routine
def _settle(
    n_pairs: int, points: Points, queries: Points, order: np.ndarray, integers: np.ndarray, table: np.ndarray
) -> None:
    """Write reference distances. Their sums are sequential, so up to DOUBLES pairs go side by side."""
    d, sums = points.X.shape[1], splat(0.0, DOUBLES)
    for pair in range(DOUBLES):
        put(integers, _STARTS + pair, _SQUARES + pair * _RUN)
    for first in range(0, d, _RUN):
        n = min(_RUN, d - first)
        for pair in range(n_pairs):
            cell = item(integers, _PAIRS + pair)
            query, row = (
                item(integers, cell % LANES),
                np.int64(item(order, item(integers, _FOUND + cell // LANES))),
            )
            for column in range(0, n, DOUBLES):
                prefetch(points.X, row * d + first + column + 2 * _RUN)
                apart = coordinates(queries, query, first + column) - coordinates(points, row, first + column)
                store(table, _SQUARES + pair * _RUN + column, apart * apart)
        for pair in range(0, DOUBLES, _SIDE):
            for column in range(0, n, _SIDE):
                transpose(
                    table,
                    integers,
                    _STARTS + pair,
                    column,
                    table,
                    _TRANSPOSED + column * DOUBLES + pair,
                    DOUBLES,
                )
        for column in range(n):
            sums = sums + load(table, _TRANSPOSED + column * DOUBLES, DOUBLES)
    store(table, _SQUARES, sums)
    for pair in range(n_pairs):
        put(table, item(integers, _PAIRS + pair), item(table, _SQUARES + pair))


@inlined
def _refer(wide: Wide, found: int, doubtful: int, n_pairs: int) -> int:
    """Queue some lanes of a found point for the reference, and return how many pairs then wait."""
    while doubtful:
        put(wide.integers, _PAIRS + n_pairs, found * LANES + lowest_bit(doubtful))
        doubtful, n_pairs = doubtful & (doubtful - 1), n_pairs + 1
        if n_pairs == DOUBLES:
            _settle(n_pairs, wide.points, wide.query_points, wide.order, wide.integers, wide.table)
            n_pairs = np.int64(0)
    return n_pairs


@inlined
def from_one(wide: Wide, point: int, first: int, limits: Vector) -> Vector:
    """Return distances from one point to the LANES from ``first`` on, or infinity where over the limit.

    A panel would cost more to lay out than to use once, so the products run along the codes.
    """
    f, codes, panel, zero = wide.filter, wide.codes, wide.floats, np.int64(0)
    end, own, scores, wanted = f.words - 3, point * f.words, (f.words + REGISTER) * LANES, bits(limits >= 0)
    for word in range(end, f.words):
        store(panel, word * LANES, broadcast(codes, own + word, LANES))
    while wanted:
        lane, wanted = lowest_bit(wanted), wanted & (wanted - 1)
        other, dots = (first + lane) * f.words, splat(np.int32(0), 32)
        for word in range(0, end, 32):
            dots = add_pair_products(
                dots,
                load_first(codes, own + word, end - word, 32),
                load_first(codes, other + word, end - word, 32),
            )
        product = np.float64(total(dots)) * item(codes, own + end + 2) * item(codes, other + end + 2)
        put(panel, scores + lane, item(codes, other + end + 1) - 2 * product)
        put(wide.integers, lane, item(wide.order, first + lane))
    ceilings = score_limit(f, panel, zero, sqrt(convert(limits * wide.zoom * wide.zoom, np.float32)))
    put(wide.integers, _FOUND, point)
    store(wide.table, 0, splat(np.inf, LANES))
    n_pairs = _refer(wide, zero, bits(load(panel, scores, LANES) <= ceilings) & bits(limits >= 0), zero)
    if n_pairs:
        _settle(n_pairs, wide.points, wide.query_points, wide.order, wide.integers, wide.table)
    return load(wide.table, 0, LANES)


@inlined
def find(
    wide: Wide,
    begin: int,
    end: int,
    limits: Vector,
    sure: Vector,
    shrinking: tuple[Vector, Vector, np.ndarray] | None,
) -> int:
    """List the points that may be within some query's limit, with distances; return how many.

    A distance over its limit may be infinite. One under ``sure`` may be 0.
    ``shrinking`` is (a, b, sizes), and tightens the limits to a + b / size for each point.
    """
    f, panel, zero = wide.filter, wide.floats, np.int64(0)
    scores = panel[(f.words + REGISTER) * LANES :]
    reach = sqrt(convert(limits * wide.zoom * wide.zoom, np.float32))
    ceilings, floors = (
        where(limits < 0, -np.inf, score_limit(f, panel, zero, reach)),
        splat(np.float32(-np.inf), LANES),
    )
    if bits(sure > 0):
        inner = sqrt(convert(minimum(sure, limits) * wide.zoom * wide.zoom, np.float32))
        floors = where(minimum(sure, limits) > 0, score_floor(f, panel, zero, inner), -np.inf)
    score(f, panel, zero, wide.codes[begin * f.words :], zero, end - begin, scores)
    n_found = n_pairs = np.int64(0)
    for position in range(begin, end):
        found = load(scores, (position - begin) * LANES, LANES)
        near = bits(found <= ceilings)
        if not near:
            continue
        if shrinking is not None:
            own = (shrinking[0] + shrinking[1] / item(shrinking[2], position)) * wide.zoom * wide.zoom
            near &= bits(found <= score_limit(f, panel, zero, sqrt(convert(own, np.float32))))
        put(wide.integers, _FOUND + n_found, position)
        store(wide.table, n_found * LANES, where(found < floors, 0.0, splat(np.inf, LANES)))
        doubtful = near & ~bits(found < floors)
        n_pairs = _refer(wide, n_found, doubtful, n_pairs)
        n_found += 1
    if n_pairs:
        _settle(n_pairs, wide.points, wide.query_points, wide.order, wide.integers, wide.table)
    return n_found


@inlined
def listed(wide: Wide, i: int) -> tuple[int, Vector]:
    return item(wide.integers, _FOUND + i), load(wide.table, i * LANES, LANES)
