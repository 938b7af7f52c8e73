"""From edges to a tree of merges, and from that tree to flat clusters.
Each is one pass, in near-linear time.
"""

from typing import NamedTuple

import numpy as np

from ..neighbors import Links
from .jit import kernel
from .simd import item, prefetch, put
from .union_find import find


class Edges(NamedTuple):
    ends: np.ndarray  # int32 (n_edges, 2)
    weights: np.ndarray


class Dendrogram(NamedTuple):
    """Nodes are the n rows and then the merges, lowest first, as in SciPy."""

    children: np.ndarray  # int32 (n - 1, 2)
    heights: np.ndarray
    sizes: np.ndarray  # int32, of every node


@kernel
def _accept(links: Links, parents: np.ndarray, edges: Edges, n_edges: int) -> int:
    for component in range(len(parents)):
        if links.foreign[component] >= 0:
            a, b = find(parents, component), find(parents, np.int64(links.foreign[component]))
            if a != b:
                put(parents, max(a, b), min(a, b))
                edges.ends[n_edges, 0], edges.ends[n_edges, 1] = (
                    links.rows[component],
                    links.others[component],
                )
                edges.weights[n_edges] = links.weights[component]
                n_edges += 1
    n_sets = 0
    for component in range(len(parents)):  # a parent is lower, and has its number already
        is_root = item(parents, component) == component
        put(parents, component, n_sets if is_root else item(parents, item(parents, component)))
        n_sets += is_root
    return n_edges


def accept_links(links: Links, edges: Edges, n_edges: int) -> tuple[np.ndarray, int]:
    """Append the links that close no cycle. Return each component's new number, and the number of edges."""
    renumbered = np.arange(len(links.foreign), dtype=np.int32)
    return renumbered, _accept(links, renumbered, edges, n_edges)


@kernel
def _merge(ends: np.ndarray, order: np.ndarray, tops: np.ndarray, tree: Dendrogram) -> None:
    """``tops`` leads from a node towards the latest merge that holds it."""
    n = len(ends) + 1
    for merge in range(n - 1):
        prefetch(ends, 2 * item(order, min(merge + 16, n - 2)))
        for side in range(2):
            prefetch(tops, item(ends, 2 * item(order, min(merge + 8, n - 2)) + side))
            top = find(tops, np.int64(item(ends, 2 * item(order, merge) + side)))
            put(tree.children, 2 * merge + side, top)
            put(
                tree.sizes,
                n + merge,
                item(tree.sizes, n + merge) + (item(tree.sizes, top) if top >= n else 1),
            )
            put(tops, top, n + merge)


def by_weight(edges: Edges, for_ties: np.ndarray | None = None) -> np.ndarray:
    """Return the order of the edges by weight, and then by distinct int64 keys.
    ``lexsort`` is 5 times slower.
    """
    order = edges.weights.argsort()
    if for_ties is not None:
        weights = edges.weights[order]
        tied = np.concatenate([[False], weights[1:] == weights[:-1], [False]])
        places = np.flatnonzero(tied[1:] | tied[:-1])
        by_key = for_ties[order[places]].argsort()
        packed = np.cumsum(~tied[places])[by_key] << 32 | np.arange(len(places))
        packed.sort()
        order[places] = order[places][by_key[packed & 0xFFFF_FFFF]]
    return order


def by_weight_and_rows(edges: Edges) -> np.ndarray:
    a, b = edges.ends.astype(np.int64).T
    return by_weight(edges, np.minimum(a, b) << 32 | np.maximum(a, b))


def dendrogram_of(edges: Edges, order: np.ndarray) -> Dendrogram:
    """Merge the clusters at the two ends of each edge, in the given order."""
    n = len(order) + 1
    tree = Dendrogram(np.empty((n - 1, 2), np.int32), edges.weights[order], np.zeros(2 * n - 1, np.int32))
    tree.sizes[:n] = 1
    _merge(edges.ends, order, np.arange(2 * n - 1, dtype=np.int32), tree)
    return tree


@kernel
def _tops(children: np.ndarray, n_merges: int, tops: np.ndarray) -> None:
    for merge in range(n_merges - 1, -1, -1):
        for side in range(2):
            put(tops, item(children, 2 * merge + side), item(tops, len(children) + 1 + merge))


def tops_after(tree: Dendrogram, n_merges: int) -> np.ndarray:
    """Return the highest node that holds each row, after the first merges."""
    tops = np.arange(len(tree.sizes), dtype=np.int32)
    _tops(np.array(tree.children), n_merges, tops)
    return tops[: len(tree.heights) + 1]


@kernel
def _number(groups: np.ndarray, numbers: np.ndarray, labels: np.ndarray, originals: np.ndarray) -> int:
    n = 0
    for row in range(len(groups)):
        group = groups[row]
        if group >= 0 and numbers[group] < 0:
            numbers[group], originals[n] = n, group
            n += 1
        labels[row] = numbers[group] if group >= 0 else -1
    return n


def numbered_by_first_row(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return labels from 0 for int32 groups, keeping -1, and the group that each label stands for."""
    numbers, labels = np.full(groups.max() + 1, -1, np.int32), np.empty(len(groups), np.int32)
    originals = np.empty(min(len(numbers), len(groups)), np.int32)
    return labels, originals[: _number(groups, numbers, labels, originals)]


@kernel
def keep_above_children(edges: Edges, latest: np.ndarray) -> None:
    """Raise any merge that rounding has left under an earlier one of its ends. ``latest`` starts at 0."""
    for merge in range(len(edges.weights)):
        a, b = edges.ends[merge, 0], edges.ends[merge, 1]
        edges.weights[merge] = latest[a] = latest[b] = max(edges.weights[merge], latest[a], latest[b])
