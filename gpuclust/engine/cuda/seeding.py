"""Greedy k-means++ (Arthur and Vassilvitskii 2007) on the device: O(n n_trials d) time a seed, O(n) memory.

A filter marks the candidates that could be closer to a row than its closest seed. Only those pairs are
measured in float64, and the j-th seed has about one in j of them.
"""

import numpy as np

from ..contract import SEED_TIE, Array
from .centers import PackedCenters
from .grids import BLOCK, BOTH_DTYPES, n_parts, round_up
from .launcher import Kernel
from .points import Points
from .tiles import CORE_ROWS, TENSOR_ARCH, TILE_THREADS, TensorShape

_COLS = 16  # one tile holds the usual 2 + ln k candidates
_NARROW, _WIDE = TensorShape(128, _COLS, 16), TensorShape(128, _COLS, 32)

SUM_WEIGHTS = Kernel("seeding.cu", "sum_weights")
DRAW_ROWS = Kernel("seeding.cu", "draw_rows")
PACK_CANDIDATES = Kernel("seeding.cu", "pack_candidates", BOTH_DTYPES)
COST_CANDIDATES = Kernel("seeding.cu", "cost_candidates", BOTH_DTYPES, hot=True)
PICK_WINNER = Kernel("seeding.cu", "pick_winner")
ADD_WINNER = Kernel("seeding.cu", "add_winner", BOTH_DTYPES, hot=True)
SCREEN_CORES = Kernel("screen_cores.cu", "screen_cores", [("float", _COLS), ("double", _COLS)], hot=True)
SCREEN_TENSOR = Kernel(
    "screen_tensor.cu",
    "screen_tensor",
    [tuple(_NARROW), tuple(_WIDE)],
    min_arch=TENSOR_ARCH,
    hot=True,
    tensor_cores=True,
)

_MOST_PER_LANE = 8  # MAX_PER_LANE of seeding.cu
_FEWEST_CHUNKS = 1024  # chunks grow only once there are enough to fill a large card


class CudaSeeder:
    def __init__(self, points: Points, weights: Array | None, n_seeds: int, n_trials: int) -> None:
        device, n = points.device, points.n
        self._points, self._rows, self._weights, self._n_trials = points, points.packed, weights, n_trials
        self._per_lane = min(n_parts(n, BLOCK * _FEWEST_CHUNKS), _MOST_PER_LANE)
        self._n_chunks = n_parts(n, BLOCK * self._per_lane)
        self._seeds, self._n_chosen = device.empty(n_seeds, np.int64), 0
        self._closest, self._marks = device.empty(n, np.float64), device.empty(n, np.uint32)
        self._packed = PackedCenters.empty(points, n_trials, _COLS)
        self._gathered = device.empty((n_trials, points.d), np.float64)
        self._costs = device.empty((n_trials, self._n_chunks), np.float64)
        self._totals, self._winner = device.empty(n_trials, np.float64), device.empty(1, np.int32)
        self._weight_sums = device.empty(self._n_chunks, np.float64)
        device.launch(SUM_WEIGHTS, (), self._n_chunks, BLOCK, n, self._per_lane, weights, self._weight_sums)

    def draw(self, uniforms: Array) -> Array:
        device = self._points.device
        rows = device.empty(uniforms.size, np.int64)
        chunks = self._points.n, self._per_lane, self._n_chunks
        costs = self._weights, self._weight_sums, self._once_seeded(self._closest), self._costs, self._winner
        device.launch(DRAW_ROWS, (), uniforms.size, 32, uniforms, *chunks, *costs, rows)
        return rows

    def add_best(self, candidates: Array) -> None:
        points, count = self._points, candidates.size
        if not 0 < count <= self._n_trials or self._n_chosen == self._seeds.size:
            raise ValueError(
                f"This seeder takes {self._seeds.size} seeds of 1 to {self._n_trials} candidates."
            )
        self._pack(candidates)
        if self._n_chosen:
            self._screen(count)
        closest, marks = self._once_seeded(self._closest), self._once_seeded(self._marks)
        self._over_chunks(COST_CANDIDATES, self._weights, closest, marks, self._gathered, count, self._costs)
        ranking = self._costs, count, self._n_chunks, SEED_TIE, candidates, self._totals
        points.device.launch(PICK_WINNER, (), 1, BLOCK, *ranking, self._winner, self._seeds[self._n_chosen :])
        self._over_chunks(ADD_WINNER, marks, self._gathered, self._winner, self._closest)
        self._n_chosen += 1

    def chosen(self) -> np.ndarray:
        return self._points.device.download(self._seeds)[: self._n_chosen]

    def _once_seeded(self, array: Array) -> Array | None:
        return array if self._n_chosen else None

    def _pack(self, candidates: Array) -> None:
        points, padded = self._points, round_up(candidates.size, _COLS)
        given = points.X, points.scales, candidates, candidates.size, padded, points.d, points.team
        points.launch_teams(PACK_CANDIDATES, padded, *given, *points.frame, *self._packed, self._gathered)

    def _screen(self, count: int) -> None:
        points, rows, packed, device = self._points, self._rows, self._packed, self._points.device
        if points.half_width:
            shape = _NARROW if points.half_width == _NARROW.depth else _WIDE
            halves = points.n, points.frame.zoom, rows.halves, rows.biases, rows.residuals
            args = *halves, packed.halves, packed.biases, count, packed.width, self._closest, self._marks
            grid = n_parts(points.n, shape.rows)
            device.launch(SCREEN_TENSOR, shape, grid, TILE_THREADS, *args, shared=shape.shared_bytes)
        else:
            singles = *points.args, *points.frame, rows.lengths, packed.singles, count
            variant, grid = (points.c_type, _COLS), n_parts(points.n, CORE_ROWS)
            device.launch(SCREEN_CORES, variant, grid, TILE_THREADS, *singles, self._closest, self._marks)

    def _over_chunks(self, kernel: Kernel, *args: object) -> None:
        points = self._points
        rows = *points.args, points.team, self._per_lane
        points.device.launch(kernel, (points.c_type,), self._n_chunks, BLOCK, *rows, *args)
