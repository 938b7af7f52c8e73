"""Pairing clusters with classes, or with an earlier run's clusters. Memory is linear in the rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ..engine.arrays import home_of
from .labels import Overlaps, encode, overlaps, overlaps_of


def _best_matching(table: Overlaps) -> np.ndarray:
    """Return which cells pair off classes and clusters with the most rows in agreement."""
    (n_classes, n_clusters), spare = table.shape, np.arange(table.shape[1])
    # Each cluster also has a class of its own to fall back on, so that a full matching exists.
    weights = np.concatenate([table.counts + 1.0, np.ones(n_clusters)])
    ends = np.concatenate([table.columns, spare]), np.concatenate([table.rows, n_classes + spare])
    graph = sparse.csr_array((weights, [side.astype(np.int32) for side in ends]))
    return min_weight_full_bipartite_matching(graph, maximize=True)[1][table.columns] == table.rows


def purity_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the share of rows that are of their cluster's most common class."""
    table = overlaps_of(labels_true, labels_pred)
    majorities = np.zeros(table.shape[1], np.int64)
    np.maximum.at(majorities, table.columns, table.counts)
    return int(majorities.sum()) / table.n_samples if table.n_samples else 1.0


def clustering_accuracy(labels_true: Any, labels_pred: Any) -> float:
    """Return the share of rows that are right under the best one-to-one matching of clusters to classes."""
    table = overlaps_of(labels_true, labels_pred)
    return int(table.counts[_best_matching(table)].sum()) / table.n_samples if table.n_samples else 1.0


def match_labels(reference: Any, labels: Any) -> Any:
    """Return ``labels`` renamed to agree with ``reference`` on as many rows as can be.

    The partition stays the same. Noise, -1, stays noise, and no cluster is renamed to it. A cluster that
    matches none gets an integer that ``reference`` does not use.
    """
    old, new = encode(reference, "reference"), encode(labels)
    table, old_noise, new_noise = overlaps(old, new), _is_noise(old.values), _is_noise(new.values)
    real = ~old_noise[table.rows] & ~new_noise[table.columns]
    table = Overlaps(table.rows[real], table.columns[real], table.counts[real], *table[3:])
    integral = old.values.dtype.kind in "iu" or all(isinstance(value, int) for value in old.values)
    first = max(
        (int(value) for value in old.values if isinstance(value, int | float | np.number)), default=-1
    )
    integral = integral and first + len(new.values) < 2**63  # else the names are Python's integers
    names, unnamed = np.full(len(new.values), -1, np.int64 if integral else object), ~new_noise
    if real.any():
        matched = _best_matching(table)
        names[table.columns[matched]], unnamed[table.columns[matched]] = (
            old.values[table.rows[matched]],
            False,
        )
    names[unnamed] = np.arange(unnamed.sum(), dtype=names.dtype) + max(first + 1, 0)
    return home_of(labels).upload(names[new.codes]) if integral else names[new.codes]


def _is_noise(values: np.ndarray) -> np.ndarray:
    return np.array([value == -1 for value in values.tolist()], bool)
