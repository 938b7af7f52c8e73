"""Adding a run of rows to each component's weight, residual sum and scatter, in float64.

A component looks only at the rows that it has a share of, which in many columns is about one in k.
O(d^2) time for each such pair when whole matrices are wanted, else O(d).
"""

import math
from typing import NamedTuple

import numpy as np

from .buffers import scratch
from .jit import kernel, routine
from .mahalanobis import WIDTH
from .points import DOUBLES, Points, coordinates, factor
from .simd import (
    REGISTER,
    add_product,
    bits,
    load,
    load_first,
    lowest_bit,
    multiply_add,
    splat,
    store,
    store_first,
)
from .tile import TILE_ROWS, tile

_BATCH = 128  # rows whose outer products are summed in registers
_ACROSS = REGISTER  # float64 columns of a tile: two registers, which wastes little beside the diagonal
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
                scaled = (coordinates(points, batch.rows[i], column) - anchor) * batch.shares[i]
                sums, squares = (
                    multiply_add(scaled, batch.shares[i], sums),
                    multiply_add(scaled, scaled, squares),
                )
                if whole:
                    store(batch.scaled, i * pitch + column, scaled)
            if count:
                store_first(
                    totals.residuals, at, left, load_first(totals.residuals, at, left, DOUBLES) + sums
                )
                store_first(totals.squares, at, left, load_first(totals.squares, at, left, DOUBLES) + squares)


@routine
def _add_products(
    scaled: np.ndarray, n: int, band: int, n_bands: int, matrices: np.ndarray, which: int
) -> None:
    """A band is every ``n_bands``-th strip of columns, so that the bands of a triangle cost the same."""
    d, pitch = matrices.shape[1], scaled.shape[1]
    for column in range(band * _ACROSS, d, n_bands * _ACROSS):
        for top in range(column, d, TILE_ROWS):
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
    for item in range(start, stop):
        which, band = divmod(item, n_bands)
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
                for j in range(low, min(low + 16, i)):
                    matrices[which, j, i] = matrices[which, i, j]
