"""Where the rows are. An algorithm maps and reduces over their blocks, and never asks."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from ..contract import Array, Block, Device

T = TypeVar("T")
# One value for each block, kept where the block is. Only the rows that made it can open it.
PerBlock: TypeAlias = Any


class Rows(Protocol):
    device: Device  # holds the small arrays, such as centres
    n_samples: int
    n_features: int

    def map(self, function: Callable[..., Any], *states: PerBlock) -> PerBlock:
        """Call ``function(block, *its states)`` on each block."""

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        """Call ``function(block, *its states)`` on each block, and merge the results in row order."""

    def take(self, indices: np.ndarray) -> Block:
        """Return the given points as one unweighted block on ``device``."""

    def whole(self) -> Block:
        """Return every row as one block, for work that needs them together."""

    def dealt(self, per_row: np.ndarray) -> PerBlock:
        """Return each block's share of a host array, on its device."""

    def joined(self, per_row: PerBlock) -> Array:
        """Return per-row results as one array on ``device``."""


def host_points(block: Block) -> np.ndarray:
    """Return a small block's float64 coordinates on the host."""
    points = block.device.download(block.X).astype(np.float64)
    return points if block.scales is None else points * block.device.download(block.scales)[:, None]
