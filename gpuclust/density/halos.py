"""Parts of space, and the rows of one part that may have neighbours in another: its halo."""

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..engine import reference
from ..engine.rows import cluster
from ..engine.rows.cluster import Task
from ..metrics.block_pairs import DistributedSpace, Part, shuffled
from ..metrics.geometry import Geometry

Box: TypeAlias = np.ndarray  # float64 (2, n_features): the lowest corner and the highest

_WIDEST_BOXED = 6  # with more columns, nearly every row is close to a cut
_SAMPLED_PER_PART = 256


class Reach(NamedTuple):
    """Rounding is monotone, so no point of a box is nearer to a row than the row's projection on it is."""

    geometry: Geometry
    radius: float

    @property
    def has_boxes(self) -> bool:
        return self.geometry.width <= _WIDEST_BOXED and self.geometry.measure.terms is None

    def box(self, part: Part) -> Box:
        """Without boxes, one of no columns stands in: it is near everything."""
        columns = part.points.T if self.has_boxes else part.points.T[:0]
        corners = [(column.min(initial=np.inf), column.max(initial=-np.inf)) for column in columns]
        return np.array(corners, np.float64).reshape(-1, 2).T

    def near(self, box: Box, part: Part) -> np.ndarray:
        """Flag the rows that may be within the radius of a point in the box."""
        points = part.points[:, : box.shape[1]].astype(np.float64, copy=False)
        return self._within(points, points.clip(*box))

    def halo(self, box: Box, part: Part) -> Part:
        near = self.near(box, part)
        return part if near.all() else part[near]

    def touching(self, box: Box, boxes: np.ndarray) -> list[int]:
        """Return which of the boxes may have points within the radius of the box's."""
        gaps = np.maximum(boxes[:, 0] - box[1], box[0] - boxes[:, 1]).clip(0)
        return np.flatnonzero(self._within(gaps, np.zeros_like(gaps))).tolist()

    def _within(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The margin is for unusual orders, whose powers devices may round differently."""
        return reference.paired(A, B, self.geometry.p) <= self.radius * (1 + 1e-9) + 1e-300


class _Cut(NamedTuple):
    """Rows that tie on the value part by their numbers, so that duplicates cannot swell one part."""

    column: int
    value: float
    row: int
    below: "_Cut | None"
    above: "_Cut | None"


def compact_parts(space: DistributedSpace) -> list[Task]:
    """Shuffle the rows into the leaves of a k-d tree of a sample. Each keeps its rows in order."""
    runs = cluster.persist(space.runs)
    sample = Part.joined(cluster.compute([cluster.task(_sample, run) for run in runs]))
    return shuffled(runs, partial(_leaves, _tree(sample, len(runs))), len(runs))


def _sample(run: Part) -> Part:
    size = min(_SAMPLED_PER_PART, len(run))
    return run[np.random.default_rng(run.rows[0]).choice(len(run), size, replace=False)]


def _tree(sample: Part, n_leaves: int) -> _Cut | None:
    if n_leaves == 1:
        return None
    column = int(np.ptp(np.quantile(sample.points.astype(np.float64), [0.1, 0.9], axis=0), axis=0).argmax())
    sample, n_below = sample[np.lexsort((sample.rows, sample.points[:, column]))], n_leaves // 2
    at = len(sample) * n_below // n_leaves
    sides = _tree(sample[:at], n_below), _tree(sample[at:], n_leaves - n_below)
    return _Cut(column, sample.points[at, column], sample.rows[at], *sides)


def _leaves(cut: _Cut | None, part: Part) -> list[Part]:
    if cut is None:
        return [part]
    values = part.points[:, cut.column]
    is_below = (values < cut.value) | ((values == cut.value) & (part.rows < cut.row))
    below, above = np.flatnonzero(is_below), np.flatnonzero(~is_below)
    return _leaves(cut.below, part[below]) + _leaves(cut.above, part[above])
