"""Quickselect without branches on the data, in expected linear time however many values are equal."""

import numpy as np

from .jit import inlined, routine
from .simd import item, put


@inlined
def _to_front(values: np.ndarray, begin: int, end: int, pivot: float, or_equal: bool) -> int:
    for i in range(begin, end):
        value = item(values, i)
        put(values, i, item(values, begin))
        put(values, begin, value)
        begin += (value < pivot) | (or_equal & (value == pivot))
    return begin


@routine
def select(values: np.ndarray, n: int, k: int) -> float:
    """Move the k lowest of the first n values to the front, and return the k-th."""
    begin, end, state = np.int64(0), n, n
    while True:
        state = (state * 1_103_515_245 + 12_345) & 0x7FFF_FFFF
        a, b, c = values[begin + state % (end - begin)], values[(begin + end) // 2], values[k - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        middle = _to_front(values, begin, end, pivot, state < 0)
        if k <= middle:
            end = middle
        elif middle > begin:
            begin = middle
        else:
            begin = _to_front(values, begin, end, pivot, state >= 0)
            if k <= begin:
                return pivot
