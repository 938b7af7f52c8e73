"""Ward's method from centroids, in linear memory (Murtagh 1983).

Two clusters that are each other's cheapest merge belong to the final tree, whatever else is merged first.
So a round merges all such pairs, and only clusters whose partner is gone search again.
"""

from typing import NamedTuple

import numpy as np

from ..engine import host
from ..engine.contract import Device, Measure

_FEWEST_FOR_ROUNDS = 256
_NARROWEST_FOR_MATRIX, _MOST_FOR_MATRIX = 24, 5792  # 128 MiB
_LOWEST_YIELD = 0.01  # of the clusters: a round that merges fewer pairs has met a chain


class _Clusters(NamedTuple):
    centroids: np.ndarray
    sizes: np.ndarray
    rows: np.ndarray  # one of each
    partners: np.ndarray  # -1 if not known
    costs: np.ndarray

    def survivors(self) -> "_Clusters":
        alive = np.flatnonzero(self.sizes)
        numbers = np.full(len(self.sizes) + 1, -1)
        numbers[alive] = np.arange(len(alive))
        kept = _Clusters(*(field.take(alive, axis=0) for field in self))
        return kept._replace(partners=numbers[kept.partners])


def reciprocal_pairs(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(len(partners))
    firsts = np.flatnonzero((partners > own) & (partners[partners] == own))
    return firsts, partners[firsts]


def _round(device: Device, clusters: _Clusters) -> host.Edges:
    centroids, sizes, rows, partners, costs = clusters
    if len(unknown := np.flatnonzero(partners < 0)):
        index = device.block(device.upload(centroids)).weighted(sizes).index(2)
        partners[unknown], costs[unknown] = index.ward_nearest(unknown)
    a, b = reciprocal_pairs(partners)
    first, changed = centroids.take(a, axis=0), np.zeros(len(sizes), bool)
    centroids[a] = first + (centroids.take(b, axis=0) - first) * (sizes[b] / (sizes[a] + sizes[b]))[:, None]
    sizes[a], sizes[b], changed[a], changed[b] = sizes[a] + sizes[b], 0, True, True
    partners[changed[partners]] = -1
    return host.Edges(np.column_stack([rows[a], rows[b]]), costs[a])


def _chain(clusters: _Clusters) -> host.Edges:
    m = len(clusters.sizes)
    merges = host.ward_chain(clusters.centroids, clusters.sizes, m - 1 if m <= _FEWEST_FOR_ROUNDS else m // 2)
    clusters.partners[:] = -1
    return merges._replace(ends=clusters.rows[merges.ends])


def _by_matrix(device: Device, clusters: _Clusters) -> host.Edges:
    """Finish a chain of wide clusters, where the tree prunes little and each search would read them all."""
    sizes, end = clusters.sizes, 0
    doubled = device.block(device.upload(clusters.centroids)).condensed(Measure(2, "none"))
    for i, size in enumerate(sizes[:-1]):
        begin, end = end, end + len(sizes) - 1 - i
        doubled[begin:end] *= 2 * size * sizes[i + 1 :] / (size + sizes[i + 1 :])
    ends, heights = host.triangle.merge_greedily(doubled, sizes, "ward")
    return host.Edges(clusters.rows[ends], heights / 2)


def centred(X: np.ndarray) -> np.ndarray:
    """Move the origin into the columns that lie far from it, where subtracting loses nothing."""
    lows, highs = X.min(axis=0), X.max(axis=0)
    return X - np.where(
        (lows > 0) & (highs <= 2 * lows), lows, np.where((highs < 0) & (lows >= 2 * highs), highs, 0)
    )


def ward_merges(device: Device, points: np.ndarray, sizes: np.ndarray, rows: np.ndarray) -> list[host.Edges]:
    """Return the merges of distinct float64 points in the order made, with SciPy's heights."""
    clusters = _Clusters(
        centred(points), sizes.astype(np.float64), rows, np.full(len(rows), -1), np.empty(len(rows))
    )
    merges, stalled = [], False
    while (m := len(clusters.sizes)) > 1:
        if stalled and points.shape[1] >= _NARROWEST_FOR_MATRIX and m <= _MOST_FOR_MATRIX:
            merges.append(_by_matrix(device, clusters))
            break
        merges.append(_chain(clusters) if stalled or m <= _FEWEST_FOR_ROUNDS else _round(device, clusters))
        clusters, stalled = clusters.survivors(), len(merges[-1].weights) < _LOWEST_YIELD * m
    return [each._replace(weights=np.sqrt(2 * each.weights)) for each in merges]
