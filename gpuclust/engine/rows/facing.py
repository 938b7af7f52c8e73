"""A block on any device that takes and returns host arrays.

Streamed blocks leave the device, and those of Dask's workers are on devices that the caller has never seen,
so centres, labels and sums live on the host.
"""

from typing import Any

import numpy as np

from .. import devices
from ..arrays import to_host
from ..contract import Block, Moments, Partition
from ..cpu.device import CpuDevice

# The primitives that such a block offers, each with the number of its first arguments that go to the device.
_UPLOADS = {
    "survey": 0, "nearest": 1, "own_sq_distances": 2, "inertia": 2, "residuals": 2, "expectations": 0,
    "statistics": 1, "responsibilities": 0, "log_likelihoods": 0, "likeliest": 0,
}  # fmt: skip


class HostSide(CpuDevice):
    """Holds the small arrays, under the name of the device that does the work."""

    def __init__(self, name: str) -> None:
        self.name = name

    def download(self, array: Any) -> np.ndarray:
        return to_host(array)


class FacingBlock:
    def __init__(self, inner: Block, stays: bool) -> None:
        """A block that ``stays`` on its device may keep bounds between iterations."""
        self.inner, self.stays, self.device = inner, stays, HostSide(inner.device.name)
        self.X, self.scales, self.weights = inner.X, inner.scales, inner.weights

    def __getattr__(self, primitive: str) -> Any:
        if primitive not in _UPLOADS:
            raise AttributeError(primitive)
        device, n = self.inner.device, _UPLOADS[primitive]

        def call(*args: Any) -> Any:
            result = getattr(self.inner, primitive)(*map(device.upload, args[:n]), *args[n:])
            return device.download(result) if hasattr(result, "shape") and result.shape else result

        return call

    def take(self, indices: np.ndarray) -> Block:
        taken = self.inner.take(indices)
        return on_host(taken.device.download(taken.X), self.scales is not None)

    def partition(self, n_clusters: int) -> "FacingPartition":
        return FacingPartition(self, n_clusters)


def on_host(X: np.ndarray, spherical: bool) -> Block:
    block = devices.cpu().block(X)
    return block.on_unit_sphere() if spherical else block


class FacingPartition:
    """Survives its block. A new one gives the same labels, so losing it with a worker costs only time."""

    def __init__(self, block: FacingBlock, n_clusters: int) -> None:
        self.block: Any = block
        self._n_clusters = n_clusters
        self._kept: Partition | None = None
        self._latest: tuple[np.ndarray, np.ndarray] | None = None  # centres, and their weights

    def assign(self, centers: np.ndarray) -> Moments:
        device, is_new = self.block.inner.device, self._kept is None
        partition: Partition = self._kept or self.block.inner.partition(self._n_clusters)
        uploaded = device.upload(centers)
        moments = Moments(*map(device.download, partition.assign(uploaded)))
        # Without the old labels, unequal weights show that rows moved. Equal ones are rare, and get a look.
        if is_new and self._latest and np.array_equal(self._latest[1], moments.weights):
            moved = device.download(partition.labels_for(uploaded)) != self.block.nearest(self._latest[0])
            moments = moments._replace(n_moved=moved.sum(keepdims=True))
        self._latest, self._kept = (centers.copy(), moments.weights), partition if self.block.stays else None
        return moments

    def labels_for(self, centers: np.ndarray) -> np.ndarray:
        if self._kept and self._latest and np.array_equal(self._latest[0], centers):
            return self.block.inner.device.download(self._kept.labels_for(centers)).copy()
        return self.block.nearest(centers)
