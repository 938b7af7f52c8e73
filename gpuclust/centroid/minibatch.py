"""Mini-batch k-means (Sculley 2010), with scikit-learn's reassignment and stopping rules.

A step costs O(batch k d), whatever the number of rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..engine.contract import Array, Block, Move
from ..engine.rows import Rows, host_points
from .starts import distinct_rows

_VALUES_FETCHED = 1 << 22


class BatchSampler:
    """Draws rows with replacement, in proportion to their weights."""

    def __init__(self, n_samples: int, weights: np.ndarray | None, random: np.random.RandomState) -> None:
        self._n_samples, self._random = n_samples, random
        self._running = None if weights is None or not np.ptp(weights) else np.cumsum(weights)

    def batch(self, size: int) -> np.ndarray:
        uniforms = self._random.random_sample(size)
        if self._running is None:
            return (uniforms * self._n_samples).astype(np.int64)
        return self._running.searchsorted(uniforms * self._running[-1], side="right")

    def batches(self, rows: Rows, size: int) -> Iterator[Block]:
        """Where fetching any rows costs a pass over all, many batches are drawn together."""
        count = 1 if rows.has_random_access else max(_VALUES_FETCHED // (size * rows.n_features), 1)
        count = min(count, max(rows.n_samples // (4 * size), 1))
        while True:
            fetched = rows.take(self.batch(count * size))
            yield from (
                [fetched] if count == 1 else map(fetched.take, np.arange(count * size).reshape(count, -1))
            )

    def for_start(self, size: int) -> np.ndarray:
        """The same distribution, from the random numbers that scikit-learn uses for its starts."""
        return (
            self._random.randint(0, self._n_samples, size, np.int64)
            if self._running is None
            else self.batch(size)
        )


@dataclass
class Learner:
    """What carries over from step to step, beside the centres."""

    seen: np.ndarray  # the weight that each centre is the mean of
    random: np.random.RandomState
    since_reassignment: int = 0

    def step(
        self, batch: Block, centers: Array, reassignment_ratio: float, spherical: bool
    ) -> tuple[Move, float]:
        """Fold a batch into the running means. Return the move, and the batch's inertia before it."""
        device, k = batch.device, len(self.seen)
        self.since_reassignment += len(batch.X)
        due = self.since_reassignment >= 10 * k or not self.seen.all()
        partition = batch.partition(k)
        moments = partition.assign(centers)
        self.seen = self.seen + device.download(moments.weights)
        move = device.move_centers(centers, moments._replace(weights=device.upload(self.seen)), spherical)
        if due:
            self.since_reassignment = 0
            move = self._reassign_starved(batch, centers, move, reassignment_ratio)
        return move, batch.inertia(centers, partition.labels_for(centers))

    def _reassign_starved(self, batch: Block, old: Array, move: Move, ratio: float) -> Move:
        """Move centres that have seen few rows to random rows, at most one for every two in the batch."""
        device, n = batch.device, len(batch.X)
        starved = self.seen < min(ratio, 1) * self.seen.max()
        if not starved.any():
            return move
        weights = None if batch.weights is None else device.download(batch.weights)
        most = (n if weights is None else np.count_nonzero(weights)) // 2
        starved[np.argsort(self.seen, kind="stable")[most:]] = False
        if not starved.any():
            return move
        count = int(starved.sum())
        rows = (
            self.random.permutation(n)[:count]
            if weights is None
            else distinct_rows(n, count, weights, self.random)
        )
        centers = device.download(move.centers).copy()
        centers[starved] = host_points(batch.take(rows))
        self.seen[starved] = self.seen[~starved].min()  # or they would starve again at once
        sq_shift = float(((centers - device.download(old)) ** 2).sum())
        return move._replace(centers=device.upload(centers), sq_shift=sq_shift)


@dataclass
class Plateau:
    """Tells when a moving average of the batches' inertia has stopped falling."""

    smoothing: float
    patience: int | None
    average: float = math.nan
    lowest: float = math.inf
    n_stale: int = 0

    def reached(self, inertia: float) -> bool:
        known = not math.isnan(self.average)
        self.average = self.average * (1 - self.smoothing) + inertia * self.smoothing if known else inertia
        self.n_stale = 0 if self.average < self.lowest else self.n_stale + 1
        self.lowest = min(self.lowest, self.average)
        return self.patience is not None and self.n_stale >= self.patience
