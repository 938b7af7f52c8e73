"""Each row's distances to groups of consecutive rows: O(n^2 d) time before pruning, and linear memory.

A strip of queries fills a table with an entry for each piece of the rows (group_table.cuh). Bounds close what
they can, and the rest goes to ever more precise sweeps: tensor cores, float32, float64.
"""

from typing import NamedTuple

import numpy as np

from ..contract import Array, Measure, Spread
from .exhaustive import all_distances
from .grids import BLOCK, n_parts, round_up, team_size
from .launcher import Kernel
from .metric import measure_args
from .places import any_dtype, launch_each
from .points import Points
from .tiles import TENSOR_ARCH, TILE_THREADS, TensorShape

DESCRIBE_PIECES = Kernel("group_bounds.cu", "describe_pieces")
OPEN_ENTRIES = Kernel("group_bounds.cu", "open_entries")
LIST_TASKS = Kernel("group_bounds.cu", "list_tasks")
JOIN_ENTRIES = Kernel("group_bounds.cu", "join_entries")
SPLIT_PIECES = Kernel("group_tensor.cu", "split_pieces", min_arch=TENSOR_ARCH)
SWEEP_PARTS = Kernel("group_tensor.cu", "sweep_parts", min_arch=TENSOR_ARCH, hot=True, tensor_cores=True)
SWEEP_PIECES = Kernel("group_distances.cu", "sweep_pieces", [("float",), ("double",)], hot=True)

_TENSOR_SHAPE = TensorShape(256, 64, 32)  # as in group_tensor.cu
_TILE_QUERIES = {"float": 128, "double": 64}  # as in group_distances.cu
_TILE_ROWS = 64

# These sizes come from arithmetic, not from a benchmark.
_SMALLEST_LARGE_GROUP = 64
_SHORTEST_SPAN, _LONGEST_SPAN = 128, 4096  # the float32 sums' error bound rests on the second
_SHORTEST_PACKED = 256  # under it, splitting the queries costs more than tensor cores save
_ENOUGH_TASKS = 4096
_TABLE_ENTRIES = 1 << 25  # 256 MiB
_STRIP_TERMS = {"float": 1 << 41, "double": 1 << 38, "powers": 1 << 33}  # pairs times features, in a launch

_WIDEST_TENSOR = 256  # beyond it, the bound on the tensor cores' error is seldom within the tolerance
_WIDEST_FLOAT32 = 2048  # the root of a float32 sum of this many squares is right to 6.2e-5 at worst
_PRUNING_MARGIN = (
    1 + 2.0**-11
)  # over twice the tolerance, so that no skipped group could have won by rounding
_SETTLED = 2.0**-14


class Pieces(NamedTuple):
    """The members of Piece in group_table.cuh, for each."""

    begins: np.ndarray
    ends: np.ndarray
    unit_begins: np.ndarray
    unit_ends: np.ndarray
    first_groups: np.ndarray
    packed_starts: np.ndarray


def group_distances(points: Points, measure: Measure, starts: np.ndarray, foreign: bool) -> Spread:
    if points.n > 2**30:
        raise ValueError(f"Distances between groups on a GPU take at most 2**30 rows, not {points.n}.")
    job = _Job(points, measure, starts, foreign)
    for first in range(0, points.n, job.strip):
        if first:
            points.device.synchronize()  # keeps the queue short, so that an interrupt takes effect
        job.measure_strip(first, min(job.strip, points.n - first))
    return job.spread


def _cut(starts: np.ndarray, packing: bool) -> tuple[Pieces, int]:
    """Return the pieces, and the rows of the copy for tensor cores. The cuts depend on the starts alone."""
    n, large = int(starts[-1]), np.diff(starts) >= _SMALLEST_LARGE_GROUP
    span = round_up(n_parts(n * n_parts(n, _TILE_QUERIES["float"]), _ENOUGH_TASKS), _TILE_ROWS)
    span = min(max(span, _SHORTEST_SPAN), _LONGEST_SPAN)
    opens_unit = large[1:] | large[:-1] | (np.diff(starts[:-1] // span) > 0)
    heads = np.flatnonzero(np.append(True, opens_unit))  # each unit's first group
    edges = np.append(starts[heads], n)
    sizes = np.diff(edges)
    counts = np.where(large[heads], -(-sizes // span), 1)
    steps = -(-sizes // (counts * _TILE_ROWS)) * _TILE_ROWS
    units = np.repeat(np.arange(len(heads)), counts)
    begins = edges[units] + steps[units] * (np.arange(len(units)) - (counts.cumsum() - counts)[units])
    ends, is_part = np.append(begins[1:], n), large[heads][units]
    packed = is_part & (ends - begins >= _SHORTEST_PACKED) & packing
    room = packed * -((begins - ends) // _TILE_ROWS) * _TILE_ROWS
    first_groups = np.where(is_part, -1, heads[units])
    packed_starts = np.where(packed, room.cumsum() - room, -1)
    return Pieces(begins, ends, edges[units], edges[units + 1], first_groups, packed_starts), int(room.sum())


class _Job:
    """What one call keeps on the card from strip to strip."""

    def __init__(self, points: Points, measure: Measure, starts: np.ndarray, foreign: bool) -> None:
        device, n, d = points.device, points.n, points.d
        euclidean = measure.p == 2 and measure.finish == "root" and measure.terms is None
        self._in_float32 = euclidean and points.X.dtype == np.float32 and points.scales is None
        packing = self._in_float32 and points.half_width > 0 and d <= _WIDEST_TENSOR
        pieces, n_packed = _cut(starts, packing)
        self._device, self._points, self._foreign, self._n_pieces = (
            device,
            points,
            foreign,
            len(pieces.begins),
        )
        self._pieces = device.upload(np.stack(pieces, axis=1).astype(np.int32))
        unit_starts = np.flatnonzero(np.append(pieces.begins == pieces.unit_begins, True)).astype(np.int32)
        self._team = team_size(len(unit_starts))
        self._units = len(unit_starts) - 1, device.upload(unit_starts), self._team

        foreign_means = device.empty(n, np.float64) if foreign else None
        self.spread = Spread(device.empty(n, np.float64), device.zeros(n, np.float64), foreign_means)
        self._farthest = self.spread.farthest.view(np.uint64)
        groups = device.upload(starts.astype(np.int32)), self.spread.own_sums
        self._core_args = *any_dtype(points), d, *measure_args(device, measure), *groups
        self._precisions = ("float", "double") if self._in_float32 and d <= _WIDEST_FLOAT32 else ("double",)
        self._centers, self._extents = self._describe(euclidean)
        self._tensor_args = self._split(n_packed) if n_packed else None

        terms = _STRIP_TERMS[self._precisions[0] if measure.p in (1, 2, np.inf) else "powers"]
        longest = min(_TABLE_ENTRIES // self._n_pieces, terms // (n * max(d, 8)))
        self.strip = max(longest // _TENSOR_SHAPE.rows, 1) * _TENSOR_SHAPE.rows

    def measure_strip(self, first: int, m: int) -> None:
        device, n_threads = self._device, m * self._team
        table = self._blank_table(first, m), first, m, self._pieces
        bounds = self._extents, _PRUNING_MARGIN, _SETTLED if self._in_float32 else 0.0
        launch_each(
            device, OPEN_ENTRIES, n_threads, *table, *self._units, self._foreign, *bounds, self._farthest
        )
        if self._tensor_args:
            queue = self._list_tasks(table[0], _TENSOR_SHAPE.rows, only_packed=True)
            args, grid = (*table, queue, self._farthest, *self._tensor_args), len(self._tensor_args[-1])
            device.launch(SWEEP_PARTS, (), grid, TILE_THREADS, *args, shared=_TENSOR_SHAPE.shared_bytes)
        for precision in self._precisions:
            queue = self._list_tasks(table[0], _TILE_QUERIES[precision], only_packed=False)
            args, grid = (*table, queue, self._farthest, *self._core_args), 4 * device.n_multiprocessors
            device.launch(SWEEP_PIECES, (precision,), grid, TILE_THREADS, *args)
        results = self.spread.own_sums, self.spread.foreign_means
        launch_each(device, JOIN_ENTRIES, n_threads, *table, *self._units, *results)

    def _describe(self, euclidean: bool) -> tuple[Array | None, Array | None]:
        """Return the centres and extents of the pieces, which bound no other distance."""
        if not euclidean:
            return None, None
        device, points, n_pieces = self._device, self._points, self._n_pieces
        found = device.empty((n_pieces, points.d), np.float64), device.empty((n_pieces, 3), np.float64)
        args = *any_dtype(points), points.d, points.team, self._pieces, *found
        device.launch(DESCRIBE_PIECES, (), n_pieces, BLOCK, *args)
        return found

    def _split(self, n_packed: int) -> tuple[Array, ...]:
        """Make the copy for tensor cores, and return the arguments of sweep_parts from X on."""
        device, points = self._device, self._points
        width = round_up(3 * points.d, _TENSOR_SHAPE.depth)
        rows = points.X, points.d, points.team
        copy = width, device.zeros((n_packed, width), np.float16), device.zeros(n_packed, np.float32)
        frames = self._centers, self._extents
        device.launch(SPLIT_PIECES, (), self._n_pieces, BLOCK, *rows, self._pieces, *frames, *copy)
        scratch = device.zeros((2 * device.n_multiprocessors, _TENSOR_SHAPE.rows, width), np.float16)
        return *rows, *frames, *copy, scratch

    def _blank_table(self, first: int, m: int) -> Array:
        """Return the table as open_entries takes it."""
        device, points, strip = self._device, self._points, slice(first, first + m)
        if self._centers is None:
            return device.empty((self._n_pieces, m), np.float64)
        queries = Points(device, points.X[strip], None if points.scales is None else points.scales[strip])
        return all_distances(Points(device, self._centers), queries, Measure(2, "root"))

    def _list_tasks(self, table: Array, tile_rows: int, only_packed: bool) -> Array:
        n_pieces, m = table.shape
        most = n_pieces * n_parts(m, tile_rows)
        queue = self._device.zeros(2 + most, np.int32)
        args = table, m, self._pieces, n_pieces, tile_rows, only_packed, queue
        launch_each(self._device, LIST_TASKS, 32 * most, *args)
        return queue
