"""Lloyd's assignment step: search the rows that may have moved, then move those that did."""

import numpy as np

from ..contract import Array, Moments
from .nearest import NearestSearch, Tally
from .points import Points
from .sums import ClusterSums, Weights


class CudaPartition:
    def __init__(self, points: Points, weights: Weights, n_clusters: int) -> None:
        self._search = NearestSearch(points, n_clusters, skipping=True)
        self._sums = ClusterSums(points, weights, n_clusters)
        self.labels = self._search.labels

    def labels_for(self, centers: Array) -> Array:
        return self.labels

    def assign(self, centers: Array) -> Moments:
        tally = self._search.run(centers)
        self._sums.update(self.labels, tally)
        return Moments(*self._sums.about(centers), Tally.N_MOVED.of(tally).view(np.int64))


def residuals(points: Points, weights: Weights, centers: Array, labels: Array) -> Array:
    sums = ClusterSums(points, weights, len(centers))
    sums.update(labels, points.device.zeros(len(Tally), np.uint64))
    return sums.about(centers)[1]
