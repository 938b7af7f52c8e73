"""Host blocks on their way to a card: a thread stages and copies the next while kernels work on this one.

The copies have a stream of their own, and CuPy's pool keeps each stream's memory apart. A block is complete
before it is handed over, and its kernels are done before it is let go, so no copy lands on memory in use.
"""

from collections.abc import Iterable, Iterator

import cupy as cp
import numpy as np

from ..ahead import ahead
from ..contract import Array
from .runtime import Runtime, on_card


class Feeder:
    def __init__(self, device: Runtime) -> None:
        self._device = device
        with on_card(device.index):
            self._stream = cp.cuda.Stream(non_blocking=True)

    def feed(self, arrays: Iterable[np.ndarray], dtype: np.dtype) -> Iterator[Array]:
        for block in ahead(self._uploaded(array, dtype) for array in arrays):
            try:
                yield block
            finally:
                self._device.synchronize()

    def _uploaded(self, array: np.ndarray, dtype: np.dtype) -> Array:
        with on_card(self._device.index), self._stream:
            pinned = cp.cuda.alloc_pinned_memory(array.size * dtype.itemsize)  # pooled, so it is reused
            staged = np.frombuffer(pinned, dtype, array.size).reshape(array.shape)
            staged[:] = array
            block = cp.empty(array.shape, dtype)
            block.set(staged, stream=self._stream)
            self._stream.synchronize()
        return block
