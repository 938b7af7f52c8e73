"""Arrays that start on a cache line, so that no vector access straddles two."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

_LINE = 64
_LARGEST_KEPT = 8 << 20  # bytes of scratch that a thread keeps between calls, for each purpose
_local = threading.local()


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike, zeroed: bool = False) -> np.ndarray:
    """Return a new array whose first element lies on a cache line."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw = (np.zeros if zeroed else np.empty)(size + _LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _LINE)


def plain(array: np.ndarray) -> np.ndarray:
    """Return the one kind of float64 array that loops are compiled for, copying only if need be."""
    usable = array.dtype == np.float64 and array.flags.carray
    return array if usable else np.array(array, np.float64, order="C")


def scratch(purpose: str, size: int, dtype: DTypeLike) -> np.ndarray:
    """Return this thread's working space for one purpose, valid until it asks for it again."""
    kept = _local.__dict__.get((purpose, dtype))  # type: ignore[call-overload]
    if kept is None or len(kept) < size:
        kept = aligned(size, dtype)
        if kept.nbytes <= _LARGEST_KEPT:
            _local.__dict__[purpose, dtype] = kept  # type: ignore[index]
    return kept
