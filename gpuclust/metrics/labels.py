"""Labels of any hashable type as small integers, and the table of how two labellings overlap."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import to_host


class Coded(NamedTuple):
    codes: np.ndarray
    values: np.ndarray  # sorted, where they can be


class Overlaps(NamedTuple):
    """The cells of a contingency table that are not 0, and its margins."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    row_totals: np.ndarray
    column_totals: np.ndarray

    @property
    def n_samples(self) -> int:
        return int(self.row_totals.sum())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_totals), len(self.column_totals)


def _dense_codes(integers: np.ndarray) -> Coded:
    """Counting beats sorting when the values span little more than their number."""
    low, high = int(integers.min()), int(integers.max())
    if high - low > 4 * len(integers) + 1000 or high >= 2**63:
        values, codes = np.unique(integers, return_inverse=True)
        return Coded(codes, values)
    offsets = (
        np.subtract(integers, low, dtype=np.int64, casting="unsafe")
        if low
        else integers.astype(np.int64, copy=False)
    )
    present = np.bincount(offsets) > 0
    codes = offsets if present.all() else (np.cumsum(present) - 1).take(offsets)
    return Coded(codes, (np.flatnonzero(present) + low).astype(integers.dtype))


def encode(labels: Any, name: str = "labels") -> Coded:
    labels = to_host(labels)
    array = np.asarray(labels) if hasattr(labels, "__array__") else np.fromiter(labels, object)
    if array.ndim == 1 and len(array) and isinstance(array[0], list | np.ndarray):  # a tuple is a label
        array = np.array(array.tolist(), object)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1D: shape is {array.shape}")
    if array.dtype.kind in "iub" and len(array):
        return _dense_codes(array)
    import pandas as pd

    codes, values = pd.factorize(array)
    for row in np.flatnonzero(codes < 0)[:1]:
        raise ValueError(f"{name} contains NaN or another missing value at row {row}.")
    if values.dtype.kind in "fO":
        for row in np.flatnonzero(((values == math.inf) | (values == -math.inf))[codes])[:1]:
            raise ValueError(f"{name} contains infinity at row {row}.")
    order = np.arange(len(values))
    with contextlib.suppress(TypeError):  # labels of mixed types stay in the order met
        order = values.argsort()
    return Coded(order.argsort()[codes], values[order])


def overlaps(a: Coded, b: Coded) -> Overlaps:
    if len(a.codes) != len(b.codes):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{len(a.codes)}, {len(b.codes)}]"
        )
    cells, width = a.codes * len(b.values), max(len(b.values), 1)
    cells += b.codes
    if len(a.values) * width <= 4 * len(cells):
        table = np.bincount(cells)
        cells = np.flatnonzero(table)
        counts = table[cells]
    else:
        cells, counts = np.unique(cells, return_counts=True)
    rows, columns = divmod(cells, width)
    return Overlaps(
        rows, columns, counts, *(np.bincount(side, counts).astype(np.int64) for side in (rows, columns))
    )


def overlaps_of(labels_true: Any, labels_pred: Any) -> Overlaps:
    return overlaps(encode(labels_true, "labels_true"), encode(labels_pred, "labels_pred"))
