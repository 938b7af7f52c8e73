"""HDBSCAN's tree of clusters, and the passes over it. All take linear time.

Merges of equal height count as one, so nothing here depends on the order in which ties were merged.
"""

from typing import NamedTuple

import numpy as np

from .dendrogram import Dendrogram
from .jit import kernel
from .simd import item, prefetch, put

_ALIVE, _SPLITTING = -1.0, -2.0  # in place of the height at which a node fell out of its cluster


class Condensed(NamedTuple):
    """Cluster 0 is the root, and a parent comes before its children."""

    parents: np.ndarray  # int32; -1 for the root
    births: np.ndarray  # the height at which a cluster splits off; infinite for the root
    sizes: np.ndarray
    homes: np.ndarray  # int32: the last cluster that each row is in
    exits: np.ndarray  # the height at which it leaves that one


@kernel
def _count_large(tree: Dendrogram, smallest: int, n_large: np.ndarray, firsts: np.ndarray) -> None:
    """For each merge, count the large parts that come together at its height, and find its first row."""
    n = len(tree.heights) + 1
    for merge in range(n - 1):
        count, first = 0, n
        for side in range(2):
            child = item(tree.children, 2 * merge + side) - n
            if child >= 0:
                tied = item(tree.heights, child) == item(tree.heights, merge)
                count += item(n_large, child) if tied else item(tree.sizes, n + child) >= smallest
            first = min(first, item(firsts, child) if child >= 0 else child + n)
        put(n_large, merge, count)
        put(firsts, merge, first)


@kernel
def _descend(
    tree: Dendrogram,
    smallest: int,
    n_large: np.ndarray,
    firsts: np.ndarray,
    out: Condensed,
    seniors: np.ndarray,
) -> int:
    """``out.homes`` and ``out.exits`` cover every node; ``seniors`` gets each cluster's first row."""
    n, n_clusters = len(tree.heights) + 1, 1
    out.homes[-1], out.exits[-1] = 0, _SPLITTING if n_large[-1] > 1 else _ALIVE
    for merge in range(n - 2, -1, -1):
        home, state, height = (
            item(out.homes, n + merge),
            item(out.exits, n + merge),
            item(tree.heights, merge),
        )
        for side in range(2):
            coming = item(tree.children, 2 * max(merge - 12, 0) + side)
            prefetch(out.homes, coming)
            prefetch(out.exits, coming)
            child = item(tree.children, 2 * merge + side)
            its_home, its_state = home, state
            if state < 0 and (child < n or item(tree.heights, child - n) < height):
                its_state = height
                if child >= n and item(tree.sizes, child) >= smallest:
                    its_state = _SPLITTING if item(n_large, child - n) > 1 else _ALIVE
                    if state == _SPLITTING:
                        its_home, n_clusters = n_clusters, n_clusters + 1
                        out.parents[its_home], out.births[its_home] = home, height
                        out.sizes[its_home], seniors[its_home] = tree.sizes[child], firsts[child - n]
            put(out.homes, child, its_home)
            put(out.exits, child, its_state)
    return n_clusters


def condense(tree: Dendrogram, min_cluster_size: int) -> Condensed:
    tree = Dendrogram(*(np.require(array, requirements="W") for array in tree))
    n, most = len(tree.heights) + 1, 2 * (len(tree.heights) + 1) // min_cluster_size + 1
    (n_large, firsts), seniors = np.empty((2, n - 1), np.int32), np.zeros(most, np.int32)
    out = Condensed(
        np.full(most, -1, np.int32),
        np.full(most, np.inf),
        np.full(most, n),
        np.empty(2 * n - 1, np.int32),
        np.empty(2 * n - 1),
    )
    _count_large(tree, min_cluster_size, n_large, firsts)
    n_clusters = _descend(tree, min_cluster_size, n_large, firsts, out, seniors)
    order = np.lexsort((seniors[:n_clusters], -out.births[:n_clusters]))  # the same, however ties were merged
    numbers = np.full(n_clusters + 1, -1, np.int32)
    numbers[order] = np.arange(n_clusters)
    return Condensed(
        numbers[out.parents[order]],
        out.births[order],
        out.sizes[order],
        numbers[out.homes[:n]],
        out.exits[:n].copy(),
    )


@kernel
def excess_of_mass(
    parents: np.ndarray, stabilities: np.ndarray, eligible: np.ndarray, below: np.ndarray
) -> None:
    """Leave ``eligible`` only the clusters that are as stable as the best choice ``below`` them,
    which starts at 0.
    """
    for cluster in range(len(parents) - 1, -1, -1):
        # Symmetric data makes exact ties, and the order of a sum must not settle them.
        eligible[cluster] &= below[cluster] <= stabilities[cluster] * (1 + 1e-12)
        if cluster:
            below[parents[cluster]] += stabilities[cluster] if eligible[cluster] else below[cluster]


@kernel
def inherit(parents: np.ndarray, values: np.ndarray, takes: np.ndarray) -> None:
    """From the root down, let the clusters that ``takes`` marks have their parent's value, unless
    that is -1.
    """
    for cluster in range(1, len(parents)):
        if takes[cluster] and values[parents[cluster]] >= 0:
            values[cluster] = values[parents[cluster]]


@kernel
def raise_maxima(parents: np.ndarray, values: np.ndarray) -> None:
    """Give each cluster the largest value of its subtree."""
    for cluster in range(len(parents) - 1, 0, -1):
        values[parents[cluster]] = max(values[parents[cluster]], values[cluster])
