"""Adding a run of rows to each component's weight, residual sum and scatter, in float64.

A component looks only at the rows that it has a share of, which in many columns is about one in k.
O(d^2) time for each such pair when whole matrices are wanted, else O(d).
"""

import math
from typing import NamedTuple

import numpy as np

from .buffers import scratch
from .jit import inlined, kernel, routine
from .mahalanobis import WIDTH
from .points import DOUBLES, Points, coordinates, factor
from .simd import (
    REGISTER,
    Vector,
    add_product,
    bits,
    item,
    load,
    load_first,
    lowest_bit,
    multiply_add,
    prefetch,
    put,
    splat,
    store,
    store_first,
    total,
)
from .tile import TILE_ROWS, tile

_BATCH = 128  # rows whose outer products are summed in registers
_ACROSS = REGISTER  # float64 columns of a tile: two registers, which wastes little beside the diagonal
_CACHED_VALUES = 32_768
_COLUMNS_A_BAND = 192


class Totals(NamedTuple):
    weights: np.ndarray  # (k,)
    residuals: np.ndarray  # (k, d)
    squares: np.ndarray  # (k, d)
    matrices: np.ndarray  # (k, 1 or 0, d, d); only the lower triangles are right until ``mirror``


class _Batch(NamedTuple):
    rows: np.ndarray
    shares: np.ndarray
    scaled: np.ndarray  # residuals times the square root of their share


@inlined
def _accumulate(totals: Totals, at: int, n: int, sums: Vector, squares: Vector) -> None:
    store_first(totals.residuals, at, n, load_first(totals.residuals, at, n, DOUBLES) + sums)
    store_first(totals.squares, at, n, load_first(totals.squares, at, n, DOUBLES) + squares)


@routine
def _add_residuals(
    points: Points, anchors: np.ndarray, j: int, n: int, batch: _Batch, count: bool, totals: Totals
) -> None:
    d, pitch, whole = anchors.shape[1], batch.scaled.shape[1], len(totals.matrices) > 0
    step = 8 if d > 64 else _BATCH  # few enough rows at a time that wide ones are still read in order
    for first in range(0, n, step):
        for column in range(0, d, DOUBLES):
            at, left = j * d + column, d - column
            anchor, sums, squares = (
                load_first(anchors, at, left, DOUBLES),
                splat(0.0, DOUBLES),
                splat(0.0, DOUBLES),
            )
            for i in range(first, min(first + step, n)):
                prefetch(points.X, item(batch.rows, min(i + step, n - 1)) * d + column)
                scaled = (coordinates(points, item(batch.rows, i), column) - anchor) * item(batch.shares, i)
                sums, squares = (
                    multiply_add(scaled, item(batch.shares, i), sums),
                    multiply_add(scaled, scaled, squares),
                )
                if whole:
                    store(batch.scaled, i * pitch + column, scaled)
            if count:
                _accumulate(totals, at, left, sums, squares)


@routine
def _add_products(
    scaled: np.ndarray, n: int, band: int, n_bands: int, matrices: np.ndarray, which: int
) -> None:
    """A band is every ``n_bands``-th strip of columns, so that the bands of a triangle cost the same."""
    d, pitch = matrices.shape[1], scaled.shape[1]
    for column in range(band * _ACROSS, d, n_bands * _ACROSS):
        for top in range(column, d, TILE_ROWS):
            for i in range(TILE_ROWS):
                for line in range(0, _ACROSS + 1, DOUBLES):
                    prefetch(matrices, (which * d + top + i) * d + column + line)
            four = tile(
                add_product,
                splat(0.0, _ACROSS),
                _ACROSS,
                (scaled, column, pitch),
                (scaled, top, pitch),
                1,
                TILE_ROWS,
                n,
            )
            for i in range(TILE_ROWS):
                if top + i < d:
                    at, left = (which * d + top + i) * d + column, d - column
                    store_first(matrices, at, left, load_first(matrices, at, left, _ACROSS) + four[i])


@kernel
def _add(
    start: int,
    stop: int,
    first: int,
    n: int,
    points: Points,
    anchors: np.ndarray,
    table: np.ndarray,
    totals: Totals,
    n_bands: int,
    batch: _Batch,
) -> None:
    k, tied = len(anchors), len(totals.matrices) == 1
    for piece in range(start, stop):
        which, band = divmod(piece, n_bands)
        for j in range(which, k if tied else which + 1):
            waiting = 0
            for group in range(0, n, WIDTH):
                chosen = bits(load(table, j * table.shape[1] + group, WIDTH) > 0) & (
                    (1 << min(n - group, WIDTH)) - 1
                )
                while chosen:
                    row = group + lowest_bit(chosen)
                    batch.rows[waiting], batch.shares[waiting] = (
                        first + row,
                        table[j, row] * factor(points.weights, first + row),
                    )
                    chosen, waiting = chosen & (chosen - 1), waiting + 1
                if waiting > _BATCH - WIDTH or (waiting and group + WIDTH >= n):
                    weight = 0.0
                    for i in range(waiting):
                        weight += batch.shares[i]
                    for i in range(waiting):
                        batch.shares[i] = math.sqrt(batch.shares[i])
                    if band == 0:
                        totals.weights[j] += weight
                    _add_residuals(points, anchors, j, np.int64(waiting), batch, band == 0, totals)
                    if len(totals.matrices):
                        _add_products(batch.scaled, np.int64(waiting), band, n_bands, totals.matrices, which)
                    waiting = 0


@inlined
def _step(
    x: Vector, anchor: Vector, share: float, sums: tuple[Vector, Vector], squared: bool
) -> tuple[Vector, Vector]:
    apart = x - anchor
    if squared:
        return multiply_add(apart, share, sums[0]), multiply_add(apart * share, apart, sums[1])
    return multiply_add(apart, share, sums[0]), sums[1]


@kernel
def add_densely(
    start: int,
    stop: int,
    first: int,
    n: int,
    points: Points,
    anchors: np.ndarray,
    table: np.ndarray,
    totals: Totals,
    squared: bool,
) -> None:
    """As ``add_rows`` without matrices, where most shares count. An item is TILE_ROWS components.
    Spoils the table.
    """
    (k, d), pitch, zeros = anchors.shape, table.shape[1], (splat(0.0, DOUBLES), splat(0.0, DOUBLES))
    for j in range(start * TILE_ROWS, min(stop * TILE_ROWS, k)):
        weights = splat(0.0, WIDTH)
        for at in range(0, n, WIDTH):
            shares = load_first(table, j * pitch + at, n - at, WIDTH)
            if len(points.weights):
                shares = shares * load_first(points.weights, first + at, n - at, WIDTH)
                store(table, j * pitch + at, shares)
            weights = weights + shares
        totals.weights[j] += total(weights)
    step = max(min(_CACHED_VALUES // d, 256), 48)
    for top in range(0, n, step):
        for j in range(start * TILE_ROWS, min(stop * TILE_ROWS, k), TILE_ROWS):
            js = j, min(j + 1, k - 1), min(j + 2, k - 1), min(j + 3, k - 1)
            for column in range(0, d, DOUBLES):
                a = b = c = e = zeros
                left = d - column
                at_a, at_b = (
                    load_first(anchors, js[0] * d + column, left, DOUBLES),
                    load_first(anchors, js[1] * d + column, left, DOUBLES),
                )
                at_c, at_e = (
                    load_first(anchors, js[2] * d + column, left, DOUBLES),
                    load_first(anchors, js[3] * d + column, left, DOUBLES),
                )
                for row in range(top, min(top + step, n)):
                    prefetch(points.X, (first + row + step) * d + column)
                    x = coordinates(points, first + row, column)
                    a, b = (
                        _step(x, at_a, item(table, js[0] * pitch + row), a, squared),
                        _step(x, at_b, item(table, js[1] * pitch + row), b, squared),
                    )
                    c, e = (
                        _step(x, at_c, item(table, js[2] * pitch + row), c, squared),
                        _step(x, at_e, item(table, js[3] * pitch + row), e, squared),
                    )
                four = a, b, c, e
                for i in range(TILE_ROWS):
                    if j + i < k:
                        _accumulate(totals, (j + i) * d + column, left, four[i][0], four[i][1])


def _n_bands(totals: Totals) -> int:
    return totals.residuals.shape[1] // _COLUMNS_A_BAND + 1 if 0 < len(totals.matrices) < 8 else 1


def n_items(totals: Totals) -> int:
    """Return the number of pieces of ``add_rows``, which write to separate places."""
    return (len(totals.matrices) or len(totals.weights)) * _n_bands(totals)


def add_rows(
    start: int,
    stop: int,
    first: int,
    n: int,
    points: Points,
    anchors: np.ndarray,
    table: np.ndarray,
    totals: Totals,
) -> None:
    """Add n rows from ``first``, whose shares are in a (k, at least n) table."""
    d = anchors.shape[1]
    pitch = (d + -d % 16) | DOUBLES  # an odd number of cache lines
    scaled = scratch("scaled", _BATCH * pitch, np.float64)[: _BATCH * pitch].reshape(_BATCH, pitch)
    scaled[:, d:] = 0  # tiles read on past the last column, and stale denormals there would be slow
    batch = _Batch(scratch("queue", _BATCH, np.int64), scratch("shares", _BATCH, np.float64), scaled)
    _add(start, stop, first, n, points, anchors, table, totals, _n_bands(totals), batch)


@kernel
def mirror(start: int, stop: int, matrices: np.ndarray) -> None:
    d = matrices.shape[1]
    for which in range(start, stop):
        for low in range(0, d, 16):
            for i in range(low, d):
                prefetch(matrices, (which * d + i + 16) * d + low)
                prefetch(matrices, (which * d + i + 16) * d + low + 8)
                for j in range(low, min(low + 16, i)):
                    put(matrices, (which * d + j) * d + i, item(matrices, (which * d + i) * d + j))
