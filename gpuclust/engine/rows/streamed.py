"""Rows that pass through a device a block at a time, in memory that does not grow with their number."""

import functools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..contract import Array, Block, Device
from ..memory import room_on
from . import PerBlock, T
from .facing import on_host
from .shards import Recipe, Shard, ShardedRows
from .sources import ArraySource, Source, is_mapped

_BYTES_A_ROW = 32  # labels, bounds and distances
_LARGEST_HELD_FILE = 1 << 30  # on the CPU: a fit of a larger one should not take memory in proportion
_LARGEST_BLOCK = {True: 32 << 20, False: 256 << 20}  # bytes, by whether it is for the CPU
_BLOCKS_IN_MEMORY = 8  # one in use with its working copies, one on its way, and room to spare
_LARGEST_HELD_RESULT = 1 << 27


def bytes_to_hold(array: Any, stored: np.dtype, device: Device) -> int:
    """Estimate what resident rows add: their copy, unless they can be used in place, and the filter's."""
    in_place = (
        device.name == "cpu"
        and isinstance(array, np.ndarray)
        and array.dtype == stored
        and array.flags.c_contiguous
    )
    return array.shape[0] * (array.shape[1] * (2 + stored.itemsize * (not in_place)) + _BYTES_A_ROW)


def is_better_streamed(array: Any, stored: np.dtype, device: Device) -> bool:
    size, needed = (
        array.shape[0] * array.shape[1] * array.dtype.itemsize,
        bytes_to_hold(array, stored, device),
    )
    if (
        device.name == "cpu"
        and size > _LARGEST_HELD_FILE
        and (not isinstance(array, np.ndarray) or is_mapped(array))
    ):
        return True
    return 1.5 * needed > room_on(device, needed)


def block_rows(width: int, stored: np.dtype, device: Device) -> int:
    """Rounded down to a power of two, so that small changes in free memory do not change the sums' order."""
    largest = _LARGEST_BLOCK[device.name == "cpu"]
    size = min(largest, room_on(device, largest * _BLOCKS_IN_MEMORY) / _BLOCKS_IN_MEMORY)
    return 1 << max(int(size // (width * stored.itemsize + _BYTES_A_ROW)).bit_length() - 1, 0)


def gathered(parts: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Join per-row results. Large ones go to a temporary file, which vanishes with the array."""
    n_done = 0
    for part in parts:
        if not n_done:
            shape = n_rows, *part.shape[1:]
            if part[:1].nbytes * n_rows <= _LARGEST_HELD_RESULT or part.dtype.hasobject:
                result = np.empty(shape, part.dtype)
            else:
                with tempfile.TemporaryFile() as file:
                    _reserve(file, part[:1].nbytes * n_rows)
                    result = np.memmap(file, part.dtype, "r+", shape=shape)
        result[n_done : n_done + len(part)], n_done = part, n_done + len(part)
    return result


def _reserve(file: Any, size: int) -> None:
    """A full disk must be an error now, and not a crash when a page is first written."""
    if (free := shutil.disk_usage(tempfile.gettempdir()).free) < size:
        raise MemoryError(
            f"The result needs {size / 1e9:,.1f} GB, and {tempfile.gettempdir()} has {free / 1e9:,.1f} GB "
            "free. Set TMPDIR to a larger disk."
        )
    file.truncate(size)


class StreamedRows(ShardedRows):
    def __init__(self, source: Source, device: Device, stored: np.dtype) -> None:
        self._source, self._worker, self._stored = source, device, stored
        self._size, n = block_rows(source.shape[1], stored, device), source.shape[0]
        super().__init__(np.append(np.arange(0, n, self._size), n), source.shape[1], device.name)
        self._shards = [Shard(first) for first in self.edges[:-1].tolist()]
        self.has_random_access = isinstance(source, ArraySource)

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        return functools.reduce(merge, self._values(self.map(function, *states)))

    def joined(self, per_row: PerBlock) -> Array:
        return gathered(self._values(per_row), self.n_samples)

    def take(self, indices: np.ndarray) -> Block:
        if isinstance(self._source, ArraySource):
            return on_host(np.ascontiguousarray(self._source.array[indices], self._stored), self._spherical)
        return super().take(indices)

    def _values(self, recipe: Recipe) -> Iterator[Any]:
        job, device = self._job(recipe), self._worker
        for i, X in enumerate(device.feed(self._source.blocks(self._size), self._stored)):
            yield self._shards[i].visit(
                job, [dealt.shares[i] for dealt in job.dealt], functools.partial(self._load, X)
            )

    def _load(self, X: Array) -> tuple[Block, bool]:
        return self._worker.block(X), False
