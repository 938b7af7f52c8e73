"""Finds pairs of narrow rows in a k-d tree (Bentley 1975) whose splits are medians of samples.

Building takes O(n log n) time, one sort of all the rows, and no wait. The tree keeps a float64 copy of the
points, and a few more bytes for each value.
"""

from itertools import pairwise

import numpy as np

from ..contract import Array
from .grids import BLOCK, n_parts
from .launcher import Kernel
from .metric import Metric
from .places import Arrangement, Leaves, any_dtype, arrange, gather, launch_each, widened
from .points import Points
from .tasks import Job, Kind, Queries, Selection

WIDEST = 12  # these two as in tree.cuh
_WALKERS = 128

_UNROLLED_WIDTH = 3
_ANY_SEARCH = -1, 0  # any kind, order and width

DESCEND = Kernel("tree_build.cu", "descend", hot=True)
GROW = Kernel("tree_build.cu", "grow", hot=True)
SEARCH_TREE = Kernel(
    "tree_search.cu",
    "search_tree",
    [*((kind.value, _UNROLLED_WIDTH) for kind in Kind), _ANY_SEARCH],
    hot=True,
)
SUM_BALLS_IN_TREE = Kernel("tree_search.cu", "sum_balls_in_tree", hot=True)

_LEAF_ROWS = 24  # the most, on average
# A node's BLOCK samples leave 16 to each descendant, so that errors compound slowly. The last stage, which is
# most of the work, leaves 4.
_STAGE_LEVELS, _LAST_STAGE_LEVELS = 4, 6
_BALL_THREADS = 1 << 16
_FEWEST_LEAVES_PER_PART = 8


class Tree:
    spare_neighbors = 3

    def __init__(self, points: Points, metric: Metric) -> None:
        device = points.device
        self.points, self.metric = points, metric
        depth = (n_parts(points.n, _LEAF_ROWS) - 1).bit_length()
        n_leaves = 1 << depth
        self._splits = device.empty((n_leaves, 2), np.uint64)
        last_stage = max(depth - _LAST_STAGE_LEVELS, 0)
        levels = sorted({0, depth, *range(last_stage, 0, -_STAGE_LEVELS)})
        for level, deeper in pairwise(levels):
            self._grow(1 << level, deeper - level)

        placed = arrange(device, self._descend(points, points.n, n_leaves), n_leaves)
        self.own, self.leaves = _queries(points, placed), Leaves(n_leaves, placed.starts)
        self._copy = self.own.args[0]
        self.by_place = None, self._copy, None, None
        self.boxes: Array | None = device.empty((2 * n_leaves, points.d, 2), np.float64)
        self.leaves.summarise(device, None, None, self._copy, points.d, None, None, self.boxes, None)
        self._args = self._copy, points.d, *self.leaves, self.boxes, self._splits
        self._weighed: tuple[Array | None, Array | None, Array] | None = None

    def place(self, points: Points) -> Queries:
        homes = self._descend(points, points.n, self.leaves.n_leaves)
        return _queries(points, arrange(points.device, homes, None))

    def search(self, job: Job, queries: Queries, selection: Selection, glance: bool = False) -> None:
        unrolled = self.metric.is_euclidean and self.points.d <= _UNROLLED_WIDTH
        variant = (job.kind.value, _UNROLLED_WIDTH) if unrolled else _ANY_SEARCH
        args = *self._args, *self.metric, *queries.args, *selection, *job.args
        self.points.device.launch(
            SEARCH_TREE, variant, n_parts(selection.n_queries, _WALKERS), _WALKERS, *args
        )

    def ball_sums(self, weights: Array | None, centers: Array, radius: float) -> np.ndarray:
        """Return (m, d + 1): each ball's sum of weight * (row - centre), and its weight."""
        device, (m, d) = self.points.device, centers.shape
        most_parts = min(_BALL_THREADS // m, self.leaves.n_leaves // _FEWEST_LEAVES_PER_PART)
        parts = 1 << max(most_parts.bit_length() - 1, 0)
        partials = device.empty((parts, m, d + 1), np.float64)
        args = *self._args, *self._moments(weights), centers, m, parts, radius, partials
        device.launch(SUM_BALLS_IN_TREE, (), n_parts(parts * m, _WALKERS), _WALKERS, *args)
        return device.download(partials).sum(axis=0)

    def _moments(self, weights: Array | None) -> tuple[Array | None, Array]:
        """Return the weights by place and the nodes' moments, which mean shift needs again and again."""
        if self._weighed is None or self._weighed[0] is not weights:
            device, d = self.points.device, self.points.d
            placed = None if weights is None else gather(device, weights, self.own.rows)
            moments = device.empty((2 * self.leaves.n_leaves, d + 1), np.float64)
            self.leaves.summarise(device, None, placed, self._copy, d, None, None, self.boxes, moments)
            self._weighed = weights, placed, moments
        return self._weighed[1:]

    def _grow(self, n_nodes: int, n_levels: int) -> None:
        points = self.points
        n_sampled = min(points.n, BLOCK * n_nodes)
        sample = arrange(points.device, self._descend(points, n_sampled, n_nodes), n_nodes)
        args = *any_dtype(points), points.n, points.d, n_sampled, sample.rows, sample.starts, n_levels
        points.device.launch(GROW, (), n_nodes, BLOCK, *args, self._splits)

    def _descend(self, points: Points, n_sampled: int, n_nodes: int) -> Array:
        nodes = points.device.empty(n_sampled, np.int32)
        args = *any_dtype(points), points.n, points.d, n_sampled, n_nodes, self._splits, nodes
        launch_each(points.device, DESCEND, n_sampled, *args)
        return nodes


def _queries(points: Points, placed: Arrangement) -> Queries:
    return Queries(placed.rows, (widened(points, placed.rows), placed.homes))
