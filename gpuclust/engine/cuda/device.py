"""A card's side of the contract."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ..contract import Array, Block, Moments, Move
from .block import CudaBlock
from .centers import move_centers
from .faults import WatchedRuntime
from .feeder import Feeder
from .points import Points


class CudaDevice(WatchedRuntime):
    def feed(self, arrays: Iterable[np.ndarray], dtype: np.dtype) -> Iterator[Array]:
        return self._feeder.feed(arrays, dtype)

    @cached_property
    def _feeder(self) -> Feeder:
        return Feeder(self)

    def block(self, X: Array) -> Block:
        return CudaBlock(self, Points(self, X))

    def move_centers(self, centers: Array, moments: Moments, spherical: bool) -> Move:
        return move_centers(self, centers, moments, spherical)
