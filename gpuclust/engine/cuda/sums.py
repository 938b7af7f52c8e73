"""Each cluster's weighted sum of rows, held exactly in fixed point and updated from the rows that moved.

A sum has as many 64-bit limbs as the data's range of magnitudes needs: one to three for ordinary data.
Memory is O(n + k d); an update reads two labels of every row, and the features of those that moved.
"""

from typing import NamedTuple

import numpy as np

from ..contract import Array
from .grids import BLOCK, BOTH_DTYPES, n_parts
from .launcher import Kernel
from .points import BitRange, Points
from .runtime import Runtime

UPDATE_SUMS = Kernel("sums.cu", "update_sums", BOTH_DTYPES, hot=True)
READ_MOMENTS = Kernel("sums.cu", "read_moments")

_LONGEST_SPAN = 4 * BLOCK  # MAX_SPAN of sums.cu
_BLOCKS_PER_MULTIPROCESSOR = 3  # as the launch bounds ensure
_MOST_PRIVATE_WORDS = 4096  # with the kernel's list, under the 48 KiB that needs no opt-in
_WIDEST_LIMB = 52  # so that a digit converts to float64 exactly


class Weights(NamedTuple):
    values: Array | None
    bit_range: BitRange

    @classmethod
    def upload(cls, device: Runtime, weights: np.ndarray) -> "Weights":
        weights = np.asarray(weights, np.float64)
        largest = weights.max()
        smallest = weights.min(where=weights > 0, initial=largest)
        return cls(device.upload(weights), BitRange.between(smallest, largest, 53))


UNWEIGHTED = Weights(None, BitRange(0, 1))


class Format(NamedTuple):
    """The two FixedPoint formats of sums.cu."""

    bits: int
    sum_bottom: int
    sum_limbs: int
    weight_bottom: int
    weight_limbs: int

    @classmethod
    def holding(cls, n_rows: int, values: BitRange, weights: BitRange) -> "Format":
        bits = min(62 - n_rows.bit_length(), _WIDEST_LIMB)
        bottom, top = values.bottom + weights.bottom, values.top + weights.top
        weight_limbs = n_parts(weights.top - weights.bottom, bits)
        return cls(bits, bottom, n_parts(top - bottom, bits), weights.bottom, weight_limbs)


class ClusterSums:
    def __init__(self, points: Points, weights: Weights, n_clusters: int) -> None:
        device, n = points.device, points.n
        self._points, self._weights = points, weights.values
        self._format = Format.holding(n, points.bit_range, weights.bit_range)
        per_cluster = self._format.sum_limbs * points.d + self._format.weight_limbs
        self._table = device.zeros((n_clusters, per_cluster), np.uint64)
        self._counted, self._fresh = device.empty(n, np.int32), True

        most_blocks = _BLOCKS_PER_MULTIPROCESSOR * device.n_multiprocessors
        self._span = min(max(n_parts(n, most_blocks), BLOCK // points.team), _LONGEST_SPAN)
        self._grid = min(n_parts(n, self._span), most_blocks)
        # A private table pays only if a block has several rows for each cluster.
        private = self._table.size <= _MOST_PRIVATE_WORDS and n >= 2 * n_clusters * self._grid
        self._n_private = self._table.size if private else 0

    def update(self, labels: Array, tally: Array) -> None:
        """Move rows to the clusters that ``labels`` names, and count them in the tally."""
        points = self._points
        rows = *points.args, points.team, self._weights, labels, self._counted, self._fresh, self._span
        args = *rows, *self._format, self._table, self._n_private, tally
        points.device.launch(
            UPDATE_SUMS, (points.c_type,), self._grid, BLOCK, *args, shared=8 * self._n_private
        )
        self._fresh = False

    def about(self, centers: Array) -> tuple[Array, Array]:
        """Return each cluster's weight, and its sum of weight * (row - centre)."""
        device, (k, d) = self._points.device, centers.shape
        moments = device.empty(k, np.float64), device.empty((k, d), np.float64)
        grid = n_parts(k * d, BLOCK)
        device.launch(READ_MOMENTS, (), grid, BLOCK, self._table, centers, k, d, *self._format, *moments)
        return moments
