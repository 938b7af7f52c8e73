"""Rows on the host that are read a block at a time: arrays, memory maps and Parquet files."""

import mmap
import os
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

_LARGEST_BATCH = 1 << 16  # rows that Arrow decodes at a time


class Source(Protocol):
    shape: tuple[int, int]
    dtype: np.dtype

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        """Yield the rows in order, ``size`` at a time but for the last."""


def is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def in_blocks(
    pieces: Iterable[np.ndarray], shape: tuple[int, int], dtype: np.dtype, size: int
) -> Iterator[np.ndarray]:
    """Yield pieces of any lengths as blocks of one."""
    n_left, n_filled = shape[0], 0
    for piece in pieces:
        while len(piece):
            if not n_left:
                raise ValueError("The input has grown since it was opened.")
            if not n_filled:
                block = np.empty((min(size, n_left), shape[1]), dtype)
            n = min(len(piece), len(block) - n_filled)
            block[n_filled : n_filled + n], piece, n_filled = (
                piece[:n],
                piece[n:],
                (n_filled + n) % len(block),
            )
            n_left -= n
            if not n_filled:
                yield block
    if n_left:
        raise ValueError("The input has shrunk since it was opened.")


class ArraySource:
    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape, self.dtype = array, (len(array), array.shape[1]), array.dtype

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        return (self.array[first : first + size] for first in range(0, len(self.array), size))


class ParquetSource:
    """Columns of numbers, or of lists of numbers such as embeddings. A saved pandas index is left out."""

    def __init__(self, dataset: Any) -> None:
        import pandas as pd

        index = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        self._dataset, self._names = dataset, [name for name in dataset.schema.names if name not in index]
        n = dataset.count_rows()
        if not n or not self._names:
            raise ValueError(
                "The Parquet input is empty, while a minimum of 1 sample and 1 feature is required."
            )
        self._widths: dict[str, int] = {}
        first = [self._numbers(dataset.head(1, self._names), name) for name in self._names]
        self._widths = {name: part.shape[1] for name, part in zip(self._names, first, strict=True)}
        self.shape, self.dtype = (n, sum(self._widths.values())), np.result_type(np.float32, *first)
        is_flat = self.shape[1] == len(self._names)
        self.columns = pd.DataFrame(columns=self._names) if is_flat else np.empty((0, self.shape[1]))

    @classmethod
    def of(cls, X: Any) -> "ParquetSource | None":
        """Open a path to a file or a folder, or a pyarrow dataset. Anything else gives None."""
        if isinstance(X, str | os.PathLike):
            import pyarrow.dataset

            return cls(pyarrow.dataset.dataset(os.path.abspath(X), format="parquet"))
        return cls(X) if type(X).__module__.startswith("pyarrow") and hasattr(X, "count_rows") else None

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        options = {"batch_size": min(size, _LARGEST_BATCH), "batch_readahead": 1, "fragment_readahead": 1}
        batches = (batch for batch in self._dataset.to_batches(self._names, **options) if len(batch))
        pieces = (np.hstack([self._numbers(batch, name) for name in self._names]) for batch in batches)
        return in_blocks(pieces, self.shape, self.dtype, size)

    def whole(self) -> np.ndarray:
        return next(self.blocks(self.shape[0]))

    def _numbers(self, batch: Any, name: str) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        column = batch.column(name)
        if pa.types.is_nested(column.type) and hasattr(column.type, "value_type"):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            if (lengths != self._widths.get(name, max(lengths[0], 1))).any():
                raise ValueError(
                    f"The lists in column {name!r} must all have one length, and none be missing."
                )
            column = pc.list_flatten(column)
        if not any(
            test(column.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        ):
            raise ValueError(
                f"Column {name!r} of X holds {column.type} values, not numbers: encode it or drop it."
            )
        kind = pa.float32() if column.type == pa.float32() else pa.float64()
        return column.cast(kind, safe=False).to_numpy(zero_copy_only=False).reshape(len(batch), -1)
