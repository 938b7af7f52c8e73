"""Scores that count pairs of rows. The counts are Python integers, and so exact at any size."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .labels import overlaps_of


class _Pairs(NamedTuple):
    """Pairs that are together in both partitions, in each, and all pairs."""

    both: int
    first: int
    second: int
    every: int

    @classmethod
    def of(cls, labels_true: Any, labels_pred: Any) -> "_Pairs":
        table = overlaps_of(labels_true, labels_pred)
        both, first, second = map(_n_pairs, (table.counts, table.row_totals, table.column_totals))
        return cls(both, first, second, math.comb(table.n_samples, 2))


def _n_pairs(sizes: np.ndarray) -> int:
    distinct, repeats = np.unique(sizes, return_counts=True)  # at most sqrt(2 n) of them
    return sum(
        math.comb(size, 2) * times for size, times in zip(distinct.tolist(), repeats.tolist(), strict=True)
    )


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """Return how many rows each class shares with each cluster, both in sorted order, plus ``eps``."""
    if eps is not None and sparse:
        raise ValueError("Cannot set 'eps' when sparse=True")
    table = overlaps_of(labels_true, labels_pred)
    matrix = scipy.sparse.csr_array((table.counts, (table.rows, table.columns)), table.shape, dtype)
    return matrix if sparse else matrix.toarray() if eps is None else matrix.toarray() + eps


def pair_confusion_matrix(labels_true: Any, labels_pred: Any) -> np.ndarray:
    """Return the ordered pairs that are apart (0) or together (1): by row in truth, by column predicted."""
    both, first, second, every = _Pairs.of(labels_true, labels_pred)
    return 2 * np.array([[every + both - first - second, second - both], [first - both, both]], np.int64)


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the share of pairs that are together in both partitions, or apart in both."""
    both, first, second, every = _Pairs.of(labels_true, labels_pred)
    return (every + 2 * both - first - second) / every if every else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the Rand index, scaled so that chance gives 0 and agreement 1."""
    both, first, second, every = _Pairs.of(labels_true, labels_pred)
    if both == first == second:
        return 1.0
    return 2 * (both * every - first * second) / ((first + second) * every - 2 * first * second)


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the geometric mean of the precision and the recall of pairs."""
    both, first, second, _ = _Pairs.of(labels_true, labels_pred)
    return math.sqrt(both**2 / (first * second)) if both else 0.0


def n_partitions(n: int, k: int) -> int:
    """Return the number of ways to split n rows into k clusters: the Stirling number of the second kind."""
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError(f"n and k must not be negative. Got {n} and {k}.")
    return (
        sum((-1) ** (k - j) * math.comb(k, j) * j**n for j in range(k + 1)) // math.factorial(k)
        if k <= n
        else 0
    )
