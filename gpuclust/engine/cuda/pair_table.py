"""The bounded buffer through which the steps of soft clustering pass a run of rows. See marks.cuh.

Runs and splits depend on the shapes alone, so sums have one order on every card.
"""

from collections.abc import Iterator

import numpy as np

from .grids import n_parts, round_up
from .points import Points
from .tiles import CORE_ROWS

PAIR_THREADS = 128  # as in marks.cuh

# A run's buffers take as much as the input, within these limits. Smaller runs could not fill a large card.
_FEWEST_BYTES, _MOST_BYTES = 1 << 27, 1 << 29
_LONGEST_RUN = 1 << 19
_WARPS = 1 << 13  # a few waves on a large card
_FEWEST_SPLITS = 8  # however many components there are, since one of them may have most of the rows
_SHORTEST_SPLIT = 256


class PairTable:
    """Room for a value and a mark for each component and each row of a run."""

    def __init__(self, points: Points, k: int, other_bytes_a_row: int = 0) -> None:
        budget = min(max(points.X.nbytes, _FEWEST_BYTES), _MOST_BYTES)
        longest = min(max(budget // (8 * k + k // 8 + other_bytes_a_row), 1), _LONGEST_RUN)
        self.k, self._n = k, points.n
        self.pitch = round_up(n_parts(points.n, n_parts(points.n, longest)), CORE_ROWS)
        self.values = points.device.empty((k, self.pitch), np.float64)
        self.marks = points.device.empty((self.pitch // 32, k), np.uint32)

    def runs(self) -> Iterator[slice]:
        return (slice(first, min(first + self.pitch, self._n)) for first in range(0, self._n, self.pitch))

    def n_splits(self, n_owners: int) -> int:
        """Return among how many warps each of ``n_owners`` pieces of work should split a run's rows."""
        return min(max(_WARPS // n_owners, _FEWEST_SPLITS), n_parts(self.pitch, _SHORTEST_SPLIT))


def for_warps(n_warps: int) -> tuple[int, int]:
    """Return the grid and block of a kernel whose warps each own a Stretch."""
    return n_parts(32 * n_warps, PAIR_THREADS), PAIR_THREADS
