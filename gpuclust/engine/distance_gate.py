"""The way in for precomputed matrices, which stay on the host. An infinite distance means "not connected"."""

from typing import Any

import numpy as np
from scipy import sparse

from .arrays import result_dtype, to_host
from .cpu.layout import in_row_order
from .inputs import host_array, match_columns

_SIDE = 512  # of the squares that are compared with their mirror images
_ROUNDING = 1e-4  # of the largest distance nearby, as float32 dot products leave


def admit_distances(X: Any, estimator: Any, reset: bool) -> Any:
    """Return a C-contiguous float array, or a CSR array. For a fit (``reset``) it is square and symmetric."""
    matrix = _admit(X, estimator, reset, "distances")
    if reset and sparse.issparse(matrix):
        return _both_ways(matrix)
    if reset:
        _check_symmetry(matrix)
    return matrix


def admit_affinities(X: Any, estimator: Any, reset: bool) -> Any:
    """As for distances, but finite. An edge that differs by direction gets the mean of the two."""
    matrix = _admit(X, estimator, reset, "affinities")
    if matrix.max() == np.inf:
        raise ValueError("Input X contains infinity, which cannot be an affinity.")
    return (matrix + matrix.T) / 2 if reset and (matrix != matrix.T).sum() else matrix


def _admit(X: Any, estimator: Any, reset: bool, what: str) -> Any:
    if sparse.issparse(X):
        matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
    else:
        matrix = host_array(to_host(X), "X", estimator)
        matrix = in_row_order(matrix, result_dtype(matrix.dtype))
    if reset and matrix.shape[0] != matrix.shape[1]:
        kind = "distance" if what == "distances" else "affinity"
        raise ValueError(f"The precomputed {kind} matrix must be square, but has shape {matrix.shape}.")
    if estimator is not None:
        match_columns(estimator, X if hasattr(X, "columns") else matrix, reset)
    _check_values(matrix, what)
    return matrix


def _check_values(matrix: Any, what: str) -> None:
    if (matrix.data if sparse.issparse(matrix) else matrix).min(initial=0) >= 0:
        return
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        first = np.argmin(entries.data >= 0)
        row, column = entries.row[first], entries.col[first]
    else:
        row = np.argmin(matrix.min(axis=1) >= 0)
        column = np.argmin(matrix[row] >= 0)
    problem = (
        "Input X contains NaN"
        if np.isnan(matrix[row, column])
        else f"Negative values in data passed as {what}"
    )
    raise ValueError(f"{problem} at row {row}, column {column}.")


def _check_symmetry(matrix: np.ndarray) -> None:
    for top in range(0, len(matrix), _SIDE):
        for left in range(top, len(matrix), _SIDE):
            upper, lower = (
                matrix[top : top + _SIDE, left : left + _SIDE],
                matrix[left : left + _SIDE, top : top + _SIDE].T,
            )
            if (upper == lower).all():
                continue
            allowed = _ROUNDING * upper.max(where=upper < np.inf, initial=0)
            for row, column in np.argwhere((upper > lower + allowed) | (lower > upper + allowed))[:1]:
                raise ValueError(
                    "The precomputed distance matrix's values must be symmetric, but "
                    f"row {top + row}, column {left + column} holds "
                    f"{upper[row, column]:g} and its mirror image {lower[row, column]:g}."
                )


def _both_ways(graph: Any) -> Any:
    """A nearest-neighbour graph lists many pairs one way only.
    Stored zeros are distances, and must survive.
    """
    n, entries = graph.shape[0], graph.tocoo()
    rows, columns = entries.row.astype(np.int64), entries.col.astype(np.int64)
    keys, first = np.unique(np.concatenate([rows * n + columns, columns * n + rows]), return_index=True)
    return sparse.csr_array(
        (entries.data[first % max(len(rows), 1)], keys % n, keys.searchsorted(np.arange(n + 1) * n)), (n, n)
    )
