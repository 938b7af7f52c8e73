"""Rows that fit one device's memory, held as a single block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..contract import Array, Block
from . import PerBlock, T


class ResidentRows:
    is_resident = has_random_access = True
    firsts = 0

    def __init__(self, block: Block) -> None:
        self._block, self.device = block, block.device
        self.n_samples, self.n_features = block.X.shape

    def on_unit_sphere(self) -> "ResidentRows":
        return ResidentRows(self._block.on_unit_sphere())

    def weighted(self, weights: np.ndarray) -> "ResidentRows":
        return ResidentRows(self._block.weighted(weights))

    def map(self, function: Callable[..., Any], *states: PerBlock) -> PerBlock:
        return function(self._block, *states)

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        return function(self._block, *states)

    def take(self, indices: np.ndarray) -> Block:
        return self._block.take(indices)

    def whole(self) -> Block:
        return self._block

    def dealt(self, per_row: np.ndarray) -> PerBlock:
        return self.device.upload(per_row)

    def joined(self, per_row: PerBlock) -> Array:
        return per_row
