"""One block's state through a run of Lloyd's algorithm: codes, labels with their slack, and running sums."""

import numpy as np

from ..contract import Moments
from ..frame import Frame
from .centers import measure_drops
from .codes import encode, n_padded
from .moments import empty_sums, update_sums
from .nearest import Centers, Labelling, n_groups, relabel, search_cost
from .points import Points
from .threads import parallel


class CpuPartition:
    def __init__(self, points: Points, frame: Frame, n_clusters: int) -> None:
        n, d = points.X.shape
        self._points, self._frame = points, frame
        self._codes = np.empty(n_padded(n, d), np.float32)
        parallel(encode, n, n * (20 + d / 2), points, frame, self._codes)
        self._state, self._sums = Labelling.fresh(n), empty_sums(n, n_clusters, d)
        self._centers: Points | None = None
        self._cost = search_cost(n, n_clusters, d)
        self.labels = self._state.labels[:n]

    def labels_for(self, centers: np.ndarray) -> np.ndarray:
        return self.labels

    def assign(self, centers: np.ndarray) -> Moments:
        new = Points.of(centers.copy())
        old, self._centers = self._centers or new, new
        drops = np.zeros(len(centers) + 1, np.float32)
        measure_drops(old, new.X, self._frame.zoom, drops)
        targets = Centers.of(new.X, self._frame, drops)
        parallel(
            relabel, n_groups(len(self.labels)), self._cost, self._points, self._codes, targets, self._state
        )
        n_moved = np.bitwise_count(self._state.moved.view(np.uint64)).sum(keepdims=True, dtype=np.int64)
        weights, residuals = update_sums(self._points, old.X, new.X, self._state, int(n_moved[0]), self._sums)
        return Moments(weights, residuals, n_moved)
