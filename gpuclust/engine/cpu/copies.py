"""Finding equal rows by hashing, in linear time."""

import numpy as np

from .buffers import plain
from .jit import kernel
from .simd import item, prefetch, put


@kernel
def _look_up(words: np.ndarray, slots: np.ndarray, firsts: np.ndarray) -> None:
    (n, d), mask = words.shape, len(slots) - 1
    for row in range(n):
        mixed = 0
        for at in range(row * d, (row + 1) * d):
            mixed = (mixed ^ item(words, at) ^ (item(words, at) >> 32)) * 0x5851F42D4C957F2D
            mixed ^= mixed >> 29
        put(firsts, row, (mixed ^ (mixed >> 32)) & mask)
    for row in range(n):
        prefetch(slots, item(firsts, min(row + 16, n - 1)))
        slot = item(firsts, row)
        while item(slots, slot) >= 0:
            column = 0
            while column < d and item(words, row * d + column) == item(words, item(slots, slot) * d + column):
                column += 1
            if column == d:
                break
            slot = (slot + 1) & mask
        if item(slots, slot) < 0:
            put(slots, slot, row)
        put(firsts, row, item(slots, slot))


def first_copies(X: np.ndarray) -> np.ndarray:
    """Return the first row that equals each row."""
    slots, firsts = np.full(4 << len(X).bit_length() - 1, -1, np.int32), np.empty(len(X), np.int64)
    _look_up(plain(X + 0.0).view(np.int64), slots, firsts)  # adding 0 turns -0.0 into 0.0
    return firsts
