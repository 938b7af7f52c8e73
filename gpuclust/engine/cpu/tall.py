"""Products of tall, thin float64 matrices, for the eigensolver. A stack is (n_blocks, n_rows, width).

BLAS would do, but its threads spin on after each call, and take the cores from the sparse products between.
Partial sums are cut by the shapes alone.
"""

import numpy as np

from .buffers import scratch
from .jit import kernel
from .points import DOUBLES
from .simd import add_product, load, multiply_add, prefetch, splat, store
from .threads import parallel
from .tile import TILE_ROWS, tile

_RUN = 64  # rows whose products are summed in registers
_ROWS_A_PART, _MOST_PARTS = 2048, 16


@kernel
def _cross(start: int, stop: int, stack: np.ndarray, other: np.ndarray, sums: np.ndarray) -> None:
    (m, n, width), b, zero = stack.shape, other.shape[1], splat(0.0, DOUBLES)
    for part in range(start, stop):
        end = n * (part + 1) // len(sums)
        for first in range(n * part // len(sums), end, _RUN):
            size = min(_RUN, end - first)
            for block in range(m):
                for top in range(0, width, TILE_ROWS):
                    for line in range(top * _RUN, (top + TILE_ROWS) * _RUN, DOUBLES):
                        prefetch(stack, (block * n + first + _RUN) * width + line)
                    down = (stack, (block * n + first) * width + top, width)
                    for column in range(0, b, DOUBLES):
                        across = (other, first * b + column, b)
                        four = tile(add_product, zero, DOUBLES, across, down, 1, width - top, size)
                        for i in range(TILE_ROWS):
                            if top + i < width:
                                at = ((part * m + block) * width + top + i) * b + column
                                store(sums, at, load(sums, at, DOUBLES) + four[i])


def crossed(stack: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return ``np.hstack(stack).T @ other``. The other's width is a multiple of DOUBLES."""
    (m, n, width), b = stack.shape, other.shape[1]
    sums = np.zeros((min(n // _ROWS_A_PART + 1, _MOST_PARTS), m * width, b))
    parallel(_cross, len(sums), stack.size * b / DOUBLES, stack, other, sums)
    return sums.sum(axis=0)


@kernel
def _mix(
    start: int,
    stop: int,
    stack: np.ndarray,
    factors: np.ndarray,
    kept: float,
    out: np.ndarray,
    held: np.ndarray,
) -> None:
    (m, n, width), b, pitch = stack.shape, out.shape[2], factors.shape[1]
    for top in range(start * TILE_ROWS, min(stop * TILE_ROWS, n), TILE_ROWS):
        for column in range(0, pitch, DOUBLES):
            for block in range(m):
                across, down = (
                    (factors, block * width * pitch + column, pitch),
                    (stack, (block * n + top) * width, 1),
                )
                four = tile(add_product, splat(0.0, DOUBLES), DOUBLES, across, down, width, n - top, width)
                for i in range(TILE_ROWS):
                    at = i * pitch + column
                    store(held, at, four[i] + load(held, at, DOUBLES) if block else four[i])
        for i in range(min(TILE_ROWS, n - top)):
            for block in range(len(out)):
                for column in range(0, b, DOUBLES):
                    at, sums = (
                        (block * n + top + i) * b + column,
                        load(held, i * pitch + block * b + column, DOUBLES),
                    )
                    store(out, at, multiply_add(load(out, at, DOUBLES), kept, sums))


def mix(stack: np.ndarray, factors: np.ndarray, out: np.ndarray, kept: float = 0.0) -> None:
    """Set the stack ``out`` to ``np.hstack(stack) @ factors`` plus a multiple of its finite old values.

    Its width is a multiple of DOUBLES, and it may share blocks with the first stack.
    """
    factors = np.ascontiguousarray(factors)

    def run(start: int, stop: int) -> None:
        held = scratch("sums", TILE_ROWS * factors.shape[1], np.float64)
        _mix(start, stop, stack, factors, kept, out, held)

    parallel(run, -(-stack.shape[1] // TILE_ROWS), stack.size * factors.shape[1] / DOUBLES)
