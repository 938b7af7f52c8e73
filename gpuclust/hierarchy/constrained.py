"""Agglomeration in which only clusters that a graph connects may merge: a heap of that graph's edges.

As in scikit-learn, all but Ward's method see only the distances along those edges.
"""

import heapq
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..engine import host, reference
from ..engine.arrays import to_host
from ..engine.rows import host_points
from ..metrics.space import Space
from .spanning_tree import spanning_tree
from .ward import centred

_EDGES_AT_ONCE = 1 << 14


def connected_pairs(connectivity: Any, space: Space) -> tuple[np.ndarray, int]:
    """Return the pairs of rows that may merge, and the graph's number of pieces, which they then bridge."""
    n, graph = space.n_samples, sparse.coo_array(to_host(connectivity))
    if graph.shape != (n, n):
        raise ValueError(f"Wrong shape for connectivity matrix: {graph.shape} when X has {n} rows.")
    pairs = np.column_stack(graph.nonzero())
    n_pieces, pieces = connected_components(graph != 0, directed=False)
    if n_pieces > 1:
        warnings.warn(
            f"the number of connected components of the connectivity matrix is {n_pieces} > 1. "
            "Completing it to avoid stopping the tree early.",
            stacklevel=5,
        )
        pairs = np.vstack([pairs, _bridges(space, pieces)])
    keys = np.unique(pairs.min(axis=1).astype(np.int64) * n + pairs.max(axis=1))
    pairs = np.column_stack(divmod(keys, n))
    return pairs[pairs[:, 0] != pairs[:, 1]], n_pieces


def _bridges(space: Space, pieces: np.ndarray) -> np.ndarray:
    """Return the shortest edges that join the pieces. All are in the rows' minimum spanning tree."""
    tree = spanning_tree(space.new_index(), space.device.upload(np.zeros(space.n_samples)), ordered=True)
    ends = tree.ends[host.by_weight_and_rows(tree)]
    ends = ends[pieces[ends[:, 0]] != pieces[ends[:, 1]]]
    ranks = np.arange(1.0, len(ends) + 1)
    firsts = host.first_copies(np.sort(pieces[ends]).astype(np.float64)) == np.arange(len(ends))
    between = sparse.coo_array((ranks[firsts], np.sort(pieces[ends[firsts]]).T), (pieces.max() + 1,) * 2)
    return ends[sparse.csgraph.minimum_spanning_tree(between).data.astype(int) - 1]


def _lengths(space: Space, pairs: np.ndarray) -> np.ndarray:
    if not space.data:
        return np.asarray(space.points[pairs[:, 0], pairs[:, 1]], np.float64).ravel()
    points, (p, _, terms), found = host_points(space.points), space.geometry.measure, []
    for some in np.array_split(pairs, len(pairs) // _EDGES_AT_ONCE + 1):
        found.append(reference.paired(points[some[:, 0]], points[some[:, 1]], p, terms))
    return space.geometry.restore(np.concatenate(found))


def constrained_merges(space: Space, pairs: np.ndarray, method: str) -> host.Edges:
    """Return the merges in the order made, which is not always by height."""
    n, lengths = space.n_samples, _lengths(space, pairs)
    if method == "single":
        return _shortest_edges(pairs, lengths, n)
    heap = list(zip(lengths.tolist(), *pairs[:, ::-1].T.tolist(), strict=True))
    neighbors: list[dict[int, float] | None] = [{} for _ in range(n)]
    for length, a, b in heap:
        neighbors[a][b] = neighbors[b][a] = length
    heapq.heapify(heap)
    rows, sizes, merges = (
        list(range(n)),
        np.ones(2 * n - 1),
        host.Edges(np.empty((n - 1, 2), np.int32), np.empty(n - 1)),
    )
    centroids = np.pad(centred(host_points(space.points)), [(0, n - 1), (0, 0)]) if method == "ward" else None
    while len(rows) < 2 * n - 1:
        height, a, b = heapq.heappop(heap)
        of_a, of_b, new = neighbors[a], neighbors[b], len(rows)
        if of_a is None or of_b is None:
            continue
        merges.ends[new - n], merges.weights[new - n], sizes[new] = (
            (rows[a], rows[b]),
            height,
            sizes[a] + sizes[b],
        )
        joined, share = (
            {c: length for c, length in (of_a | of_b).items() if c not in (a, b)},
            sizes[b] / sizes[new],
        )
        if centroids is None:
            for c in of_a.keys() & of_b.keys():
                joined[c] = (
                    max(of_a[c], of_b[c]) if method == "complete" else of_a[c] + (of_b[c] - of_a[c]) * share
                )
        else:
            centroids[new], others = centroids[a] + (centroids[b] - centroids[a]) * share, list(joined)
            squares = ((centroids[others] - centroids[new]) ** 2).sum(axis=1)
            joined = dict(
                zip(others, np.sqrt(2 * squares / (1 / sizes[others] + 1 / sizes[new])).tolist(), strict=True)
            )
        for c, length in joined.items():
            theirs: Any = neighbors[c]
            theirs.pop(a, None), theirs.pop(b, None)
            theirs[new] = length
            heapq.heappush(heap, (length, new, c))
        neighbors[a] = neighbors[b] = None
        neighbors.append(joined)
        rows.append(rows[a])
    return merges


def _shortest_edges(pairs: np.ndarray, lengths: np.ndarray, n: int) -> host.Edges:
    order = lengths.argsort(kind="stable")  # ranks stand in for the lengths, as SciPy takes 0 for no edge
    graph = sparse.coo_array((np.arange(1.0, len(order) + 1), pairs[order].T), (n, n))
    kept = order[np.sort(sparse.csgraph.minimum_spanning_tree(graph).data).astype(int) - 1]
    return host.Edges(pairs[kept].astype(np.int32), lengths[kept])
