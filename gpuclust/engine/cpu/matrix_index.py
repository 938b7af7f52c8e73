"""The neighbour index's contract on given distances, dense or sparse. It reads them in place, on the host.

A pair that a sparse graph lacks is infinitely far apart. Time is linear in the entries, for each pass.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..neighbors import Clusters, Forest, Links, Ordering
from .buffers import plain
from .dendrogram import numbered_by_first_row
from .jit import inlined, kernel
from .points import NONE, factor
from .selection import select
from .simd import item
from .threads import parallel
from .union_find import find, unite


class _Graph(NamedTuple):
    starts: np.ndarray  # of each row's entries, and their end
    columns: np.ndarray  # empty if dense
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "_Graph":
        if issparse(matrix):
            starts, columns, values = (
                matrix.indptr.astype(np.int64),
                matrix.indices.astype(np.int32),
                matrix.data[:],
            )
        else:
            starts, columns, values = (
                np.arange(len(matrix) + 1) * matrix.shape[1],
                np.empty(0, np.int32),
                matrix.ravel(),
            )
        values.setflags(write=False)
        return cls(starts, columns, values)

    def sweep(self, loop: Any, *args: Any) -> None:
        parallel(loop, len(self.starts) - 1, 2 * len(self.values), self, *args)


@inlined
def _entry(graph: _Graph, row: int, at: int) -> tuple[int, float]:
    column = np.int64(item(graph.columns, at)) if len(graph.columns) else at - item(graph.starts, row)
    return column, np.float64(item(graph.values, at))


@kernel
def _weigh(start: int, stop: int, graph: _Graph, radius: float, weights: np.ndarray, out: np.ndarray) -> None:
    for row in range(start, stop):
        found = factor(weights, row)
        for at in range(graph.starts[row], graph.starts[row + 1]):
            column, distance = _entry(graph, row, at)
            if distance <= radius and column != row:
                found += factor(weights, column)
        out[row] = found


@kernel
def _connect(
    start: int, stop: int, graph: _Graph, radius: float, is_core: np.ndarray, parents: np.ndarray
) -> None:
    for row in range(start, stop):
        for at in range(graph.starts[row], graph.starts[row + 1] if is_core[row] else 0):
            column, distance = _entry(graph, row, at)
            if distance <= radius and item(is_core, column) and item(parents, column) != item(parents, row):
                unite(parents, row, column)


@kernel
def _flatten(parents: np.ndarray) -> None:
    for row in range(len(parents)):
        parents[row] = find(parents, row)


@kernel
def _lowest(start: int, stop: int, graph: _Graph, radius: float, labels: np.ndarray, out: np.ndarray) -> None:
    for row in range(start, stop):
        lowest = -1
        for at in range(graph.starts[row], graph.starts[row + 1] if out[row] < 0 else 0):
            column, distance = _entry(graph, row, at)
            if (
                distance <= radius
                and item(labels, column) >= 0
                and (lowest < 0 or item(labels, column) < lowest)
            ):
                lowest = item(labels, column)
        out[row] = max(out[row], lowest)


@kernel
def _kth(start: int, stop: int, graph: _Graph, k: int, own: bool, out: np.ndarray, heap: np.ndarray) -> None:
    for row in range(start, stop):
        heap[0], count, limit = 0.0, np.int64(own), np.inf
        for at in range(graph.starts[row], graph.starts[row + 1]):
            column, distance = _entry(graph, row, at)
            if distance < limit and not (own and column == row):
                heap[count], count = distance, count + 1
                if count == len(heap):
                    limit, count = select(heap, count, k), k
        out[row] = select(heap, count, k) if count >= k else np.inf


@kernel
def _list_within(
    start: int, stop: int, graph: _Graph, kth: np.ndarray, own: bool, rows: np.ndarray, distances: np.ndarray
) -> None:
    """List what is under each row's k-th distance, then fill up with the first that are at it."""
    for row in range(start, stop):
        rows[row, 0], distances[row, 0], count = row, 0.0, np.int64(own)
        for turn in range(2):
            for at in range(graph.starts[row], graph.starts[row + 1]):
                column, distance = _entry(graph, row, at)
                wanted = distance == kth[row] if turn else distance < kth[row]
                if wanted and count < rows.shape[1] and not (own and column == row):
                    rows[row, count], distances[row, count], count = column, distance, count + 1


@kernel
def _cheapest(
    start: int,
    stop: int,
    graph: _Graph,
    cores: np.ndarray,
    components: np.ndarray,
    partners: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each row's least max(core, distance): outside its component, if there are any components."""
    for row in range(start, stop):
        own = components[row] if len(components) else -1
        if partners[row] >= 0 and components[partners[row]] != own:
            continue
        best, partner = np.inf, -1
        for at in range(graph.starts[row], graph.starts[row + 1]):
            column, distance = _entry(graph, row, at)
            value = max(distance, item(cores, column))
            if value < best and (own < 0 or item(components, column) != own):
                best, partner = value, column
        partners[row], values[row] = partner, best


@inlined
def _promote(winners: np.ndarray, keys: np.ndarray, row: int) -> None:
    """Replay a row's matches in a tournament for the least key, where NaN loses and a tie goes to
    the lower row.
    """
    node = (len(keys) + row) // 2
    while node:
        a, b = winners[2 * node], winners[2 * node + 1]
        winners[node] = a if keys[a] < keys[b] or (keys[a] == keys[b] and a < b) or keys[b] != keys[b] else b
        node //= 2


@kernel
def _take_steps(
    start: int,
    stop: int,
    graph: _Graph,
    cores: np.ndarray,
    radius: float,
    keys: np.ndarray,
    winners: np.ndarray,
    out: Ordering,
) -> None:
    for node in range(len(keys) - 1 if start == 0 else 0, 0, -1):
        winners[node] = min(winners[2 * node], winners[2 * node + 1])
    for step in range(start, stop):
        row = winners[1]
        out.rows[step], out.reachability[row], keys[row] = row, keys[row], np.nan
        _promote(winners, keys, row)
        for at in range(graph.starts[row], graph.starts[row + 1]):
            column, distance = _entry(graph, row, at)
            if max(distance, cores[row]) < item(keys, column) and distance <= radius:
                keys[column], out.predecessors[column] = max(distance, cores[row]), row
                _promote(winners, keys, column)


class _MatrixForest:
    def __init__(self, graph: _Graph, cores: np.ndarray) -> None:
        n = len(cores)
        self._graph, self._cores, self._components = graph, cores, np.arange(n, dtype=np.int32)
        self._partners, self._values = np.full(n, -1), np.empty(n)

    def cheapest_edges(self) -> Links:
        """A component with no finite edge is linked to the first by an infinite one, once all are so."""
        self._graph.sweep(_cheapest, self._cores, self._components, self._partners, self._values)
        weights = np.maximum(self._values, self._cores)
        order = np.lexsort((weights, self._components))
        rows = order[np.flatnonzero(np.diff(self._components[order], prepend=-1))]
        finite = weights[rows] < np.inf
        others = np.where(finite, self._partners[rows], rows[0])
        foreign = np.where(finite | (not finite.any()), self._components[others], -1)
        return Links(foreign, rows.astype(np.int32), others.astype(np.int32), weights[rows])

    def merge(self, renumbered: np.ndarray, n_components: int) -> None:
        self._components = renumbered[self._components]


class MatrixIndex:
    """Queries are matrices too, with a column for each of our rows."""

    def __init__(self, matrix: Any, weights: np.ndarray | None = None) -> None:
        self._graph, self._n = _Graph.of(matrix), matrix.shape[0]
        self._weights = NONE if weights is None else weights

    def weights_within(self, radius: float, enough: float, queries: Any = None) -> np.ndarray:
        if queries is not None:
            raise TypeError("A matrix of distances weighs only its own rows.")
        found = np.empty(self._n)
        self._graph.sweep(_weigh, float(radius), self._weights, found)
        return found

    def radius_components(self, radius: float, enough: float) -> Clusters:
        is_core, parents = self.weights_within(radius, enough) >= enough, np.arange(self._n, dtype=np.int32)
        self._graph.sweep(_connect, float(radius), is_core, parents)
        _flatten(parents)
        of_cores = numbered_by_first_row(np.where(is_core, parents, -1))[0]
        labels = of_cores.copy()
        self._graph.sweep(_lowest, float(radius), of_cores, labels)
        return Clusters(labels, np.flatnonzero(is_core), labels[is_core])

    def lowest_within(self, queries: Any, radius: float, labels: np.ndarray) -> np.ndarray:
        found = np.full(queries.shape[0], -1, np.int32)
        _Graph.of(queries).sweep(_lowest, float(radius), labels.copy(), found)
        return found

    def kth_distances(self, k: int, queries: Any = None) -> np.ndarray:
        graph = self._graph if queries is None else _Graph.of(queries)
        found = np.empty(len(graph.starts) - 1)
        graph.sweep(lambda *args: _kth(*args, k, queries is None, found, np.empty(2 * k + 16)))
        return found

    def nearest_rows(self, k: int, queries: Any = None) -> tuple[np.ndarray, np.ndarray]:
        graph, kth = self._graph if queries is None else _Graph.of(queries), self.kth_distances(k, queries)
        for row in np.flatnonzero(kth == np.inf)[:1]:
            raise ValueError(f"Row {row} has distances to fewer than {k} neighbours.")
        rows, distances = np.empty((len(kth), k), np.int32), np.empty((len(kth), k))
        graph.sweep(_list_within, kth, queries is None, rows, distances)
        order = np.lexsort((rows, distances))
        return np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1)

    def ward_nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise TypeError("Centroids need coordinates, not distances.")

    def forest(self, cores: np.ndarray, ordered: bool = False) -> Forest:
        return _MatrixForest(self._graph, plain(cores))

    def nearest_reachable(self, queries: Any, cores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, values = np.full(queries.shape[0], -1), np.empty(queries.shape[0])
        _Graph.of(queries).sweep(_cheapest, plain(cores), np.empty(0, np.int32), rows, values)
        return rows, values

    def reachability_order(self, cores: np.ndarray, radius: float) -> Ordering:
        n, step = self._n, (1 << 26) * self._n // max(len(self._graph.values), 1) + 1
        out, keys, winners = (
            Ordering(np.empty(n, np.int64), np.empty(n), np.full(n, -1)),
            np.full(n, np.inf),
            np.arange(-n, n),
        )
        for start in range(0, n, step):
            _take_steps(
                start, min(start + step, n), self._graph, plain(cores), float(radius), keys, winners, out
            )
        return out

    def ball_sums(self, centers: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        raise TypeError("Means need coordinates, not distances.")
