"""Rows in an index's order: sorting, selecting and moving them, and summaries of runs of them.

A row's position in that order is its *place*. Everything here takes linear time and memory.
"""

from typing import NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import DTypeLike

from ..contract import Array
from .grids import BLOCK, n_parts
from .launcher import Kernel, Shape
from .points import Points
from .runtime import Runtime, on_card

ARRANGE = Kernel("places.cu", "arrange")
PERMUTE = Kernel("places.cu", "permute")
SCATTER_COLUMNS = Kernel("places.cu", "scatter_columns")
WIDEN_ROWS = Kernel("places.cu", "widen_rows")
SUMMARISE_NODES = Kernel("places.cu", "summarise_nodes")


class Arrangement(NamedTuple):
    """Rows sorted by a key, and by row within it. All int32."""

    rows: Array  # by place
    homes: Array  # by place: its key
    starts: Array | None  # each key's first place, and the end


class Leaves(NamedTuple):
    """The runs of places at the bottom of a complete binary tree, numbered as in tree.cuh."""

    n_leaves: int
    starts: Array

    def summarise(self, device: Runtime, *args: Array | int | None) -> None:
        """Run summarise_nodes, with its arguments from ``labels`` on, up to the root."""
        n_nodes = self.n_leaves
        while n_nodes:
            launch_each(device, SUMMARISE_NODES, n_nodes, n_nodes, *self, *args)
            n_nodes //= 2 * BLOCK


def launch_each(device: Runtime, kernel: Kernel, n_threads: int, *args: object) -> None:
    device.launch(kernel, (), n_parts(n_threads, BLOCK), BLOCK, *args)


def any_dtype(points: Points) -> tuple[Array | None, Array | None, Array | None]:
    """Return the first three members of AnyPoints, in metric.cuh."""
    return (
        (points.X, None, points.scales) if points.X.dtype == np.float32 else (None, points.X, points.scales)
    )


def arrange(device: Runtime, keys: Array, n_keys: int | None) -> Arrangement:
    """Sort by int32 keys. The starts are found only if ``n_keys`` is given."""
    n = len(keys)
    with on_card(device.index):
        order = cp.argsort(keys)
    starts = None if n_keys is None else device.empty(n_keys + 1, np.int32)
    result = Arrangement(device.empty(n, np.int32), device.empty(n, np.int32), starts)
    launch_each(device, ARRANGE, n + 1, order, keys, n, n_keys or 0, *result)
    return result


def gather(device: Runtime, values: Array, indices: Array) -> Array:
    """Return ``values[indices]``."""
    return _permute(device, values, indices, scattering=False)


def scatter(device: Runtime, values: Array, permutation: Array) -> Array:
    """Return the array that ``gather`` would turn into ``values``."""
    return _permute(device, values, permutation, scattering=True)


def scatter_columns(device: Runtime, values: Array, permutation: Array) -> Array:
    """Return the matrix whose row ``permutation[i]`` is column i of ``values``."""
    result = device.empty(values.shape[::-1], values.dtype)
    args = values.view(np.uint32), permutation, *result.shape, values.itemsize == 8, result.view(np.uint32)
    launch_each(device, SCATTER_COLUMNS, result.size, *args)
    return result


def _permute(device: Runtime, values: Array, indices: Array, scattering: bool) -> Array:
    n = len(indices)
    result = device.empty(n, values.dtype)
    if n:
        args = values.view(np.uint32), indices, n, values.itemsize == 8, scattering, result.view(np.uint32)
        launch_each(device, PERMUTE, n, *args)
    return result


def widened(points: Points, rows: Array) -> Array:
    """Return the given points in float64."""
    result = points.device.empty((len(rows), points.d), np.float64)
    launch_each(points.device, WIDEN_ROWS, result.size, *any_dtype(points), rows, *result.shape, result)
    return result


def flagged(device: Runtime, flags: Array, dtype: DTypeLike = np.int32) -> Array:
    """Return where the flags are set, in order. Waits for the card."""
    with on_card(device.index):
        return cp.flatnonzero(flags).astype(dtype, copy=False)


def running_count(device: Runtime, flags: Array) -> Array:
    with on_card(device.index):
        return cp.cumsum(flags, dtype=np.int32)


def copied(device: Runtime, values: Array, dtype: DTypeLike) -> Array:
    with on_card(device.index):
        return values.astype(dtype)


def full(device: Runtime, shape: Shape, value: float, dtype: DTypeLike) -> Array:
    result = device.empty(shape, dtype)
    with on_card(device.index):
        result.fill(value)
    return result
