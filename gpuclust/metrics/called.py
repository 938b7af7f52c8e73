"""Distances that a Python function computes, one pair at a time: a matrix on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..engine import devices
from ..engine.arrays import to_host
from ..engine.gate import check_room
from ..engine.inputs import refuse_dask


def rows_for(X: Any, device: str, name: str = "X") -> np.ndarray:
    """Return a copy of the rows: float64 if they are numbers, and else as they are."""
    if device.startswith("cuda"):
        raise ValueError('A Python function as the metric runs on the CPU only: pass device="cpu" or "auto".')
    refuse_dask(X, name)
    if issparse(X):
        raise TypeError(f"Sparse input is not supported: pass dense data, such as {name}.toarray().")
    rows = np.array(to_host(X))
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"Expected a 2D array with rows and columns, but {name} has shape {rows.shape}.")
    return rows.astype(np.float64, copy=False) if rows.dtype.kind in "fiub" else rows


def call_on_pairs(function: Callable[..., float], rows: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    """Without ``others`` each pair is asked once, and a row is 0 from itself."""
    columns = list(rows if others is None else others)
    n, m = len(rows), len(columns)
    what = f"A Python function's {n:,} x {m:,} distances"
    check_room(devices.cpu(), 8 * n * m, what, "Metrics that have a name need no matrix.")
    matrix = np.zeros((n, m))
    for i, row in enumerate(rows):
        first = i + 1 if others is None else 0
        matrix[i, first:] = np.fromiter((function(row, other) for other in columns[first:]), np.float64)
        if others is None:
            matrix[first:, i] = matrix[i, first:]
    return matrix
