"""Giving empty clusters the rows that lie farthest from their own centres, as scikit-learn does."""

from typing import NamedTuple

import numpy as np

from ..engine.contract import Array, Block, Moments, Partition
from ..engine.rows import PerBlock, Rows, host_points


class _Strays(NamedTuple):
    """Rows, farthest first and then in row order."""

    sq_distances: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


def _farthest(block: Block, partition: Partition, centers: Array, n: int) -> _Strays:
    device, labels = block.device, partition.labels_for(centers)
    sq_distances = device.download(block.own_sq_distances(centers, labels))
    weights = np.ones(len(sq_distances)) if block.weights is None else device.download(block.weights)
    sq_distances = np.where(weights > 0, sq_distances, -1.0)
    n = min(n, len(sq_distances))
    contenders = np.flatnonzero(sq_distances >= np.partition(sq_distances, -n)[-n])
    rows = contenders[np.argsort(-sq_distances[contenders], kind="stable")[:n]]
    return _Strays(
        sq_distances[rows],
        host_points(block.take(rows)),
        weights[rows],
        device.download(labels)[rows],
    )


def _merge(a: _Strays, b: _Strays, n: int) -> _Strays:
    both = _Strays(*(np.concatenate(pair) for pair in zip(a, b, strict=True)))
    kept = np.argsort(-both.sq_distances, kind="stable")[:n]
    return _Strays(*(field[kept] for field in both))


def relocate(
    rows: Rows, partitions: PerBlock, centers: Array, moments: Moments
) -> tuple[Array, Moments] | None:
    """Return centres and moments after the farthest rows have left for the empty clusters.

    None means that every row sits on a centre, so that there is nothing to gain.
    """
    device = rows.device
    moved, weights, residuals = (device.download(array).copy() for array in (centers, *moments[:2]))
    empty = np.flatnonzero(weights == 0)
    strays = rows.reduce(
        lambda block, partition: _farthest(block, partition, centers, len(empty)),
        lambda a, b: _merge(a, b, len(empty)),
        partitions,
    )
    # A mean is rarely exactly the row that a cluster repeats: that last bit is no reason to leave.
    real = strays.sq_distances > 2.0**-100 * (strays.points**2).sum(axis=1)
    if not real.any():
        return None
    for cluster, point, weight, label in zip(empty, *(field[real] for field in strays[1:]), strict=False):
        left = weights[label] - weight
        residuals[label] -= weight * (point - moved[label])
        weights[label] = left if left > 2.0**-30 * weight else 0.0
        moved[cluster], weights[cluster], residuals[cluster] = point, weight, 0.0
    return device.upload(moved), moments._replace(
        weights=device.upload(weights), residuals=device.upload(residuals)
    )
