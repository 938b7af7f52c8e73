"""The M-step's sums over the marked pairs of each run: O(d) time a pair, or O(d^2) for matrices.

Warps keep partial sums on the card from run to run. They are added up, and fetched, in one wait.
"""

from typing import NamedTuple

import numpy as np

from ..contract import Array, Statistics
from .faults import WatchedRuntime
from .grids import BLOCK, BOTH_DTYPES, blocks_for_teams, n_parts, team_size
from .launcher import Kernel, c_type
from .pair_table import PairTable, for_warps

DIAGONAL_SUMS = Kernel(
    "scatter.cu", "diagonal_sums", [("float", False), ("float", True), ("double", False)], hot=True
)
SCATTER_MATRICES = Kernel("scatter.cu", "scatter_matrices", BOTH_DTYPES, hot=True)
FOLD_PARTS = Kernel("scatter.cu", "fold_parts")

_PER_LANE, _TILE_SIDE = 4, 32  # as in scatter.cu and double_tile.cuh
_MOST_PARTIAL_SUMS = 1 << 23


class _Parts(NamedTuple):
    """Partial sums of one kernel, in which each of ``n_owners`` owns ``n_tiles`` tiles in each split."""

    sums: Array
    n_owners: int
    n_tiles: int
    n_splits: int

    @classmethod
    def zeros(
        cls, device: WatchedRuntime, table: PairTable, n_owners: int, n_tiles: int, size: int
    ) -> "_Parts":
        n_splits = max(min(table.n_splits(n_owners * n_tiles), _MOST_PARTIAL_SUMS // size), 1)
        return cls(device.zeros(n_splits * size, np.float64), n_owners, n_tiles, n_splits)

    @property
    def launch_shape(self) -> tuple[int, int]:
        return for_warps(self.n_owners * self.n_tiles * self.n_splits)


class Sums:
    """The statistics of one pass. Kernels write to ``fault`` and ``objectives``, which travel with them.

    ``kind`` may also be "fuzzy", for which ``single`` allows float32 sums within 32 rows.
    """

    def __init__(
        self, device: WatchedRuntime, table: PairTable, anchors: Array, kind: str, single: bool = False
    ) -> None:
        self._device, self._table, self._anchors, self._kind, self._single = (
            device,
            table,
            anchors,
            kind,
            single,
        )
        k, d = anchors.shape
        self._with_squares = kind in ("diag", "spherical")
        self._team = min(32, 1 << (n_parts(d, _PER_LANE) - 1).bit_length())
        size = k + k * d * (1 + self._with_squares)
        self._vectors = _Parts.zeros(device, table, k, n_parts(d, _PER_LANE * self._team), size)
        self._matrices = None
        if kind in ("full", "tied"):
            side = n_parts(d, _TILE_SIDE)
            count = k if kind == "full" else max(min(k, _MOST_PARTIAL_SUMS // (8 * d * d)), 1)
            self._matrices = _Parts.zeros(device, table, count, side * (side + 1) // 2, count * d * d)
        self._ends = np.cumsum([1, table.pitch // 32, size, {"full": k, "tied": 1}.get(kind, 0) * d * d])
        self._report = device.zeros(int(self._ends[-1]), np.float64)
        self.fault, self.objectives = self._report[:1].view(np.int32), self._section(1)

    def add(self, X: Array, factors: Array | None) -> None:
        """Add a run, whose shares are in the table."""
        table, dtype = self._table, c_type(X.dtype)
        run = X, *X.shape, table.k, table.marks, table.values, table.pitch, factors, self._anchors
        parts = self._vectors
        args = *run, parts.n_tiles, parts.n_splits, self._team, self._with_squares, parts.sums
        self._device.launch(DIAGONAL_SUMS, (dtype, self._single), *parts.launch_shape, *args)
        if self._matrices:
            parts = self._matrices
            args = *run, parts.n_tiles, parts.n_splits, parts.n_owners, parts.sums
            self._device.launch(SCATTER_MATRICES, (dtype,), *parts.launch_shape, *args)

    def fetch(self) -> Statistics:
        k, d = self._anchors.shape
        self._fold(self._vectors.sums, self._section(2), 0)
        if self._matrices:
            self._fold(self._matrices.sums, self._section(3), d)
        fault, objectives, vectors, matrices = np.split(self._device.download(self._report), self._ends[:-1])
        self._device.raise_if(bool(fault.view(np.int64)[0]))
        weights, residuals, squares = np.split(vectors, [k, k + k * d])
        scatter = squares.reshape(k, d) if self._with_squares else matrices
        if self._kind == "spherical":
            scatter = scatter.sum(axis=1)
        elif self._matrices:
            scatter = matrices.reshape((k, d, d) if self._kind == "full" else (d, d))
        return Statistics(weights, residuals.reshape(k, d), scatter, float(objectives.sum()))

    def _section(self, index: int) -> Array:
        return self._report[int(self._ends[index - 1]) : int(self._ends[index])]

    def _fold(self, parts: Array, totals: Array, side: int) -> None:
        count = parts.size // totals.size
        team = team_size(count // 16)
        args = parts, count, totals.size, side, team, totals
        self._device.launch(FOLD_PARTS, (), blocks_for_teams(totals.size, team), BLOCK, *args)
