"""Copies of rows by NumPy, cut into ranges for the threads."""

import numpy as np

from .threads import parallel

_CACHED_VALUES = 1 << 15  # a frame's columns are interleaved this much at a time


def in_row_order(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return a plain, aligned, C-ordered matrix in a dtype, copying only if need be."""
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return np.asarray(array)
    rows, step = np.empty(array.shape, dtype), max(_CACHED_VALUES // array.shape[1], 64)

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            some = slice(first, min(first + step, stop))
            rows[some] = array[some]

    parallel(copy, len(rows), 2 * rows.size)
    return rows


def taken(X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return ``X[indices]``, for indices that are in range."""
    rows = np.empty((len(indices), X.shape[1]), X.dtype)

    def copy(start: int, stop: int) -> None:
        X.take(indices[start:stop], 0, rows[start:stop], "wrap")  # the default mode would buffer the rows

    parallel(copy, len(rows), rows.size + 20 * len(rows))
    return rows
