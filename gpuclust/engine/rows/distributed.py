"""Rows that stay on Dask's workers. A pass sends a function to each chunk, and merges what they return."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import devices
from ..arrays import home_of, is_on_gpu, placed
from ..contract import Array, Block, Device
from ..cpu.layout import in_row_order
from ..inputs import check_columns, check_kind, host_array
from . import PerBlock, T, cluster
from .cluster import Task
from .shards import Dealt, Job, Recipe, Shard, ShardedRows

_ROOM_TO_STAY = 8  # times a chunk's size, free on a GPU


def numbers_of(X: Any) -> tuple[Any, np.dtype]:
    """Check a Dask array or frame. Return an example of its columns, and the dtype of its numbers."""
    if len(X.shape) != 2 or not X.shape[1] > 0:
        raise ValueError(f"Expected 2D Dask input with a known number of columns, got shape {X.shape}.")
    example = cluster.example_of(X)
    if is_on_gpu(example):
        return example, np.result_type(*example.dtypes)
    check_columns(example, "X")
    check_kind(dtype := host_array(example[:1], "X", None).dtype, "X")
    return example, dtype


class _Chunk(Shard):
    """A worker's rows. If it is spilled or moved, only they travel."""

    def __init__(self, device: str, stored: np.dtype, X: Any, first: int) -> None:
        super().__init__(first)
        self._given = device, stored, X, first

    def __reduce__(self) -> tuple[Any, ...]:
        return _Chunk, self._given

    def __sizeof__(self) -> int:
        return self._given[2].nbytes

    def run(self, job: Job, shares: list[Any]) -> Any:
        return self.visit(job, shares, self._load)

    def _load(self) -> tuple[Block, bool]:
        name, stored, X, _ = self._given
        device = _device_for(name, X)
        stays = (
            device.name == "cpu" or device is home_of(X) or device.free_memory() > _ROOM_TO_STAY * X.nbytes
        )
        return device.block(placed(X, _card_of(X), stored, device)), stays


def _card_of(X: Any) -> int | None:
    return int(home_of(X).name.partition(":")[2]) if is_on_gpu(X) else None


def _device_for(name: str, X: Any) -> Device:
    return devices.choose(name, _card_of(X))


def _as_array(stored: np.dtype, chunk: Any) -> Any:
    if is_on_gpu(chunk):
        from ..cuda.interop import adopt

        return adopt(chunk)
    return in_row_order(host_array(chunk, "X", None), stored) if len(chunk) else np.empty((0, 0))


def _describe(device: str, X: Any) -> tuple[int, str]:
    return len(X), _device_for(device, X).name


def _visit(job: Job, chunk: _Chunk, *shares: Any) -> Any:
    return chunk.run(job, list(shares))


class DistributedRows(ShardedRows):
    def __init__(
        self, edges: np.ndarray, n_features: int, device: str, held: list[Task], lazy: list[Task]
    ) -> None:
        """The same chunks, ``held`` by the workers for a fit, and ``lazy`` for results that outlive it."""
        super().__init__(edges, n_features, device)
        self._held, self._lazy = held, lazy

    @classmethod
    def of(cls, X: Any, device: str, stored: np.dtype) -> "DistributedRows":
        lazy = [cluster.task(functools.partial(_as_array, stored), chunk) for chunk in cluster.chunks_of(X)]
        held = cluster.persist(lazy)
        lengths, names = zip(
            *cluster.compute([cluster.task(_describe, device, each) for each in held]), strict=True
        )
        kept, edges = np.flatnonzero(lengths), np.cumsum([0, *lengths])
        if not len(kept):
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        wrap = functools.partial(_Chunk, device, stored)
        held, lazy = ([cluster.task(wrap, arrays[i], int(edges[i])) for i in kept] for arrays in (held, lazy))
        return cls(np.unique(edges), X.shape[1], names[kept[0]], cluster.persist(held), lazy)

    def tasks(self, per_block: PerBlock) -> list[Task]:
        """Return the values that ``map`` has described, one task for each block."""
        return self._tasks(per_block, self._held, lambda share: share[0])

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        return cluster.reduced(merge, self.tasks(self.map(function, *states)))

    def joined(self, per_row: PerBlock) -> Array:
        """Only labels are joined after a fit."""
        tasks = self._tasks(per_row, self._lazy, lambda share: share[1])
        return cluster.lazy_rows(tasks, np.diff(self.edges).tolist(), np.empty(0, np.int32))

    def _deal(self, shares: list[Any]) -> Dealt:
        lazy = [cluster.constant(share) for share in shares]
        return Dealt(list(zip(cluster.persist(lazy), lazy, strict=True)))

    def _tasks(self, recipe: Recipe, chunks: list[Task], pick: Callable[[Any], Task]) -> list[Task]:
        job = self._job(recipe)
        visit = functools.partial(_visit, job)
        return [
            cluster.task(visit, chunk, *(pick(dealt.shares[i]) for dealt in job.dealt))
            for i, chunk in enumerate(chunks)
        ]
