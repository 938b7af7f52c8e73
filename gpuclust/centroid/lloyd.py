"""Lloyd's algorithm (1982): O(n k d) time an iteration at worst, and O(n + k d) memory beside the engine's.

Centres stay float64 on the device, whatever the input's dtype, and are rounded once at the end.
"""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.contract import Array, Block, Device, Moments, Move, Partition
from ..engine.gate import Admitted
from ..engine.rows import PerBlock, Rows, host_points
from ..progress import steps
from .relocation import relocate


class Clustering(NamedTuple):
    centers: np.ndarray  # on the host, in the dtype of the results
    labels: PerBlock
    inertia: float
    n_iter: int
    n_empty: int


class Stopping(NamedTuple):
    max_iter: int
    sq_tolerance: float  # of the centres' shifts together
    # A mean is off by a rounding error of its shift. After a start far from all rows, the labels can
    # settle while that is still large beside the rows' own magnitude.
    sq_magnitude: float = np.inf

    def reached(self, move: Move) -> bool:
        return move.sq_shift <= self.sq_tolerance or (
            move.n_moved == 0 and move.sq_shift <= self.sq_magnitude
        )


def as_points(device: Device, centers: np.ndarray, spherical: bool) -> Array:
    """Return what rows are compared with, on the device, for the centres that a model stores."""
    if spherical:
        centers = host_points(device.block(device.upload(centers)).on_unit_sphere())
    return device.upload(np.ascontiguousarray(centers, np.float64))


def rounded_to(dtype: np.dtype, centers: np.ndarray) -> np.ndarray:
    """A given start that no row has moved may lie beyond float32's range."""
    limit = float(np.finfo(dtype).max)
    return centers.clip(-limit, limit).astype(dtype)


def assign(rows: Rows, partitions: PerBlock, centers: Array) -> Moments:
    device = rows.device

    def add(a: Moments, b: Moments) -> Moments:
        return Moments(
            *(device.upload(device.download(x) + device.download(y)) for x, y in zip(a, b, strict=True))
        )

    return rows.reduce(lambda _, partition: partition.assign(centers), add, partitions)


def inertia_of(rows: Rows, centers: Array, labels: PerBlock) -> float:
    return rows.reduce(lambda block, own: block.inertia(centers, own), operator.add, labels)


def lloyd(
    rows: Rows, start: np.ndarray, dtype: np.dtype, stopping: Stopping, spherical: bool, verbose: int = 0
) -> Clustering:
    """Give each row its nearest centre and each centre the mean of its rows, until that settles."""
    device, n_iter = rows.device, 0
    centers = as_points(device, start, spherical)
    partitions = rows.map(lambda block: block.partition(len(start)))
    for _ in steps(stopping.max_iter, "k-means", verbose, exact=False):
        n_iter += 1
        moments = assign(rows, partitions, centers)
        move = device.move_centers(centers, moments, spherical)
        relocated = relocate(rows, partitions, centers, moments) if move.n_empty else None
        if relocated:
            move = device.move_centers(*relocated, spherical)
        centers = move.centers
        if not relocated and stopping.reached(move):
            break
    return _conclude(rows, partitions, centers, dtype, spherical, n_iter)


def _labels(block: Block, partition: Partition, centers: Array) -> Array:
    return partition.labels_for(centers)


def _conclude(
    rows: Rows, partitions: PerBlock, centers: Array, dtype: np.dtype, spherical: bool, n_iter: int
) -> Clustering:
    """Label the rows by the rounded centres, which may empty a cluster that then needs a row too."""
    device, previous = rows.device, np.inf
    while True:
        rounded = rounded_to(dtype, device.download(centers))
        centers = as_points(device, rounded, spherical)
        moments = assign(rows, partitions, centers)
        labels = rows.map(partial(_labels, centers=centers), partitions)
        inertia, n_empty = (
            inertia_of(rows, centers, labels),
            int((device.download(moments.weights) == 0).sum()),
        )
        relocated = relocate(rows, partitions, centers, moments) if n_empty and inertia < previous else None
        if not relocated:
            return Clustering(rounded, labels, inertia, n_iter, n_empty)
        centers, previous = relocated[0], inertia


def sq_tolerance(data: Admitted, tol: float) -> float:
    """Return ``tol`` times the mean variance of the columns, in which weights count as rows."""
    if data.weights is None or not tol:
        return tol * float(data.survey.variances.mean())
    one = lloyd(data.rows, data.survey.means[None], np.dtype(np.float64), Stopping(2, 0.0), spherical=False)
    return tol * one.inertia / data.total_weight / data.rows.n_features
