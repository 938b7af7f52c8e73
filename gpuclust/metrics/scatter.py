"""Scores from the clusters' means: O(n d) time in two passes, and O(n + k d) memory.

Sums are of residuals about one row of each cluster, so neither the origin nor the unit matters.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from ..engine import devices
from ..engine.contract import Array, Block
from ..engine.gate import admit
from ..engine.rows import PerBlock, Rows, host_points
from ..parameters import DEVICE, check_parameters, real
from .clusters import Clusters

_VALUES_AT_ONCE = 1 << 20


class Inertia(NamedTuple):
    total: float
    between: float
    within: float


def class_means(rows: Rows, clusters: Clusters, labels: PerBlock) -> tuple[np.ndarray, np.ndarray]:
    """Return the means, with a spare one for the noise, and the ``offsets`` of :class:`Scatter`."""
    (codes, sizes), k = clusters, len(clusters.sizes)
    members = np.zeros(k + 1, np.int64)
    members[codes] = np.arange(len(codes))
    anchors = host_points(rows.take(members))

    def residuals(block: Block, own: Array) -> np.ndarray:
        return block.device.download(block.residuals(block.device.upload(anchors), own))

    shifts = rows.reduce(residuals, operator.add, labels) / np.append(sizes, np.inf)[:, None]
    offsets = (anchors - anchors[sizes.argmax()] + shifts)[:k]
    return anchors + shifts, offsets - np.einsum("k,kd->d", sizes / sizes.sum(), offsets)


class Scatter(NamedTuple):
    """Of the clusters, without the noise."""

    sizes: np.ndarray
    means: np.ndarray
    offsets: np.ndarray  # the means less the overall mean, with the digits that ``means`` loses far from 0
    squares: np.ndarray  # sums of squared distances to the means
    radii: np.ndarray  # mean distances

    @classmethod
    def of(cls, rows: Rows, clusters: Clusters) -> "Scatter":
        sizes, k, labels = clusters.sizes, len(clusters.sizes), rows.dealt(clusters.codes)
        means, offsets = class_means(rows, clusters, labels)

        def distances(block: Block, own: Array) -> np.ndarray:
            squares, own = map(
                block.device.download, (block.own_sq_distances(block.device.upload(means), own), own)
            )
            return np.stack([np.bincount(own, values, k + 1)[:k] for values in (squares, np.sqrt(squares))])

        squares, lengths = rows.reduce(distances, operator.add, labels)
        return cls(sizes, means[:k], offsets, squares, lengths / sizes)

    def inertia(self) -> Inertia:
        between, within = (
            float(np.einsum("k,kd,kd", self.sizes, self.offsets, self.offsets)),
            float(self.squares.sum()),
        )
        return Inertia(between + within, between, within)

    def r_squared(self) -> float:
        total, between, _ = self.inertia()
        return between / total if total else 0.0

    def calinski_harabasz(self) -> float:
        (_, between, within), n, k = self.inertia(), int(self.sizes.sum()), len(self.sizes)
        return between * (n - k) / (within * (k - 1)) if within else 1.0

    def davies_bouldin(self) -> float:
        """As in scikit-learn, two clusters with the same mean are not compared."""
        k, centers, worst = len(self.sizes), devices.cpu().block(self.offsets), []
        for some in np.array_split(np.arange(k), k * k // _VALUES_AT_ONCE + 1):
            apart = centers.take(some).pairwise(centers, squared=False)
            apart[apart == 0] = np.inf
            worst.append(((self.radii[some, None] + self.radii) / apart).max(axis=1))
        return float(np.concatenate(worst).mean())


def _scatter(X: Any, labels: Any, noise: Any, device: str, fewest: int) -> tuple[Rows, Clusters, Scatter]:
    check_parameters("a score", {"device": DEVICE}, locals())
    rows = admit(X, device, streams=True).rows
    clusters = Clusters.of(labels, rows.n_samples, noise)
    clusters.check_count(fewest)
    return rows, clusters, Scatter.of(rows, clusters)


def inertia(X: Any, labels: Any, q: float = 2, *, noise: Any = None, device: str = "auto") -> Inertia:
    """Return the sums of q-th powers of Minkowski-q distances: total, between and within the clusters.

    They run from the rows to the overall mean, from the clusters' means to it, and from the rows to their
    cluster's mean. Total = between + within holds for q = 2 only. Rows labelled ``noise`` are left out.
    """
    check_parameters("inertia", {"q": real(0, closed="neither")}, locals())
    rows, clusters, scatter = _scatter(X, labels, noise, device, 1)
    if q == 2:
        return scatter.inertia()
    size = max(np.abs(scatter.offsets).max(), scatter.radii.max())
    if size and abs(np.log10(size)) * q > 280:
        raise ValueError(f"Distances near {size:g} cannot be raised to q={q:g} in float64: rescale X.")

    def powers(block: Block, own: Array) -> np.ndarray:
        codes, sums, step = block.device.download(own), np.zeros(2), _VALUES_AT_ONCE // block.X.shape[1] + 1
        for first in range(0, len(codes), step):
            kept = first + np.flatnonzero(codes[first : first + step] < len(scatter.sizes))
            residuals = (
                block.device.download(block.X[first : first + step])[kept - first]
                - scatter.means[codes[kept]]
            )
            sums += [
                (np.abs(each) ** q).sum() for each in (residuals + scatter.offsets[codes[kept]], residuals)
            ]
        return sums

    total, within = rows.reduce(powers, operator.add, rows.dealt(clusters.codes)).tolist()
    return Inertia(total, float(scatter.sizes @ (np.abs(scatter.offsets) ** q).sum(axis=1)), within)


def r_squared(X: Any, labels: Any, *, noise: Any = None, device: str = "auto") -> float:
    """Return the share of the total inertia that lies between the clusters; 0 if all rows are equal."""
    return _scatter(X, labels, noise, device, 1)[2].r_squared()


def semi_partial_r_squared(
    X: Any, labels: Any, other_labels: Any, *, noise: Any = None, device: str = "auto"
) -> float:
    """Return the rise in ``r_squared`` from the labelling with fewer clusters to the one with more.

    If they have equally many, it is that from ``other_labels`` to ``labels``.
    """
    check_parameters("a score", {"device": DEVICE}, locals())
    data = admit(X, device, streams=True)
    first, second = (_scatter(data, each, noise, device, 1)[2] for each in (labels, other_labels))
    rise = first.r_squared() - second.r_squared()
    return rise if len(first.sizes) >= len(second.sizes) else -rise


def calinski_harabasz_score(X: Any, labels: Any, *, noise: Any = None, device: str = "auto") -> float:
    """Return the ratio of the variance between the clusters to that within them. Higher is better."""
    return _scatter(X, labels, noise, device, 2)[2].calinski_harabasz()


def davies_bouldin_score(X: Any, labels: Any, *, noise: Any = None, device: str = "auto") -> float:
    """Return the mean over the clusters of their worst ratio of radii to separation. Lower is better."""
    return _scatter(X, labels, noise, device, 2)[2].davies_bouldin()
