"""Whiteners of covariance matrices: the inverses of their Cholesky factors, in O(d^3) each.

LAPACK is no faster on one matrix and far slower on many small ones, its bits depend on its thread count,
and it cannot put a floor under a pivot. Eliminating on [A | I] leaves [L^T | L^-1].
"""

import math

import numpy as np

from .buffers import plain, scratch
from .jit import kernel, routine
from .simd import REGISTER, add_product, load, load_first, multiply_add, splat, store, store_first
from .threads import parallel
from .tile import TILE_ROWS, tile

_ACROSS = REGISTER
_BLOCK = 32  # rows eliminated together


@routine
def _subtract_earlier_blocks(work: np.ndarray, half: int, low: int, high: int) -> None:
    pitch = work.shape[1]
    for column in range(low, half + low, _ACROSS):
        first = max(column - half, 0)  # L^-1 has zeros above this row
        for top in range(low, high, TILE_ROWS):
            across, down = (work, first * pitch + column, pitch), (work, first * pitch + top, pitch)
            four = tile(add_product, splat(0.0, _ACROSS), _ACROSS, across, down, 1, TILE_ROWS, low - first)
            for i in range(TILE_ROWS):
                at = (top + i) * pitch + column
                store(work, at, load(work, at, _ACROSS) - four[i])


@kernel
def _whiten(
    start: int,
    stop: int,
    matrices: np.ndarray,
    floors: np.ndarray,
    out: np.ndarray,
    floored: np.ndarray,
    work: np.ndarray,
) -> None:
    d, pitch = matrices.shape[1], work.shape[1]
    half = d + -d % _ACROSS
    for which in range(start, stop):
        for low in range(0, d, _BLOCK):
            high = min(low + _BLOCK, d)
            for i in range(low, high):
                for column in range(low, half + high, _ACROSS):
                    store(
                        work,
                        i * pitch + column,
                        load_first(matrices, (which * d + i) * d + column, d - column, _ACROSS),
                    )
                work[i, half + i] = 1
            if low:
                _subtract_earlier_blocks(work, half, low, high)
            for i in range(low, high):
                pivot = work[i, i]
                for earlier in range(low, i):
                    pivot -= work[earlier, i] ** 2
                floored[which] |= not pivot > floors[which, i]
                scale = 1 / math.sqrt(pivot if pivot > floors[which, i] else floors[which, i])
                for column in range(i - i % _ACROSS, half + i + 1, _ACROSS):
                    row = load(work, i * pitch + column, _ACROSS)
                    for earlier in range(low, i):
                        row = multiply_add(
                            load(work, earlier * pitch + column, _ACROSS), -work[earlier, i], row
                        )
                    store(work, i * pitch + column, row * scale)
                    if column >= half:
                        store_first(
                            out, (which * d + i) * d + column - half, i + 1 + half - column, row * scale
                        )


def whiteners(matrices: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the whiteners of (k, d, d) matrices, and which had a pivot raised to its (k, d) floor."""
    k, d = floors.shape
    out, floored, pitch = np.zeros((k, d, d)), np.zeros(k, bool), 2 * (d + -d % 16) + 8

    def run(start: int, stop: int) -> None:
        size = (d + TILE_ROWS) * pitch
        _whiten(
            start,
            stop,
            plain(matrices),
            plain(floors),
            out,
            floored,
            scratch("work", size, np.float64)[:size].reshape(-1, pitch),
        )

    parallel(run, k, k * d * (50 + d * 5 + d * d / 30))
    return out, floored
