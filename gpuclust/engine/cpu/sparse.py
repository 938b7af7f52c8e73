"""Work on sparse graphs for the eigensolver: products with several vectors at once, and coarsening."""

from typing import Any, NamedTuple

import numpy as np

from .buffers import aligned
from .jit import kernel
from .points import DOUBLES
from .simd import item, load, multiply_add, splat, store
from .threads import parallel


class Graph(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "Graph":
        return cls(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float64)
        )


def padded(n_vectors: int) -> int:
    return n_vectors + -n_vectors % DOUBLES


def vectors(n: int, b: int) -> np.ndarray:
    """Return zeros for b vectors side by side, padded to whole cache lines."""
    return aligned((n, padded(b)), np.float64, zeroed=True)


@kernel
def _combine(
    start: int,
    stop: int,
    graph: Graph,
    x: np.ndarray,
    r: np.ndarray,
    factors: tuple[float, ...],
    out: np.ndarray,
) -> None:
    b, (of_product, of_x, of_r, of_out) = x.shape[1], factors
    for row in range(start, stop):
        for column in range(0, b, DOUBLES):
            even = odd = splat(0.0, DOUBLES)
            for at in range(item(graph.starts, row), item(graph.starts, row + 1)):
                even, odd = (
                    odd,
                    multiply_add(
                        load(x, item(graph.columns, at) * b + column, DOUBLES), item(graph.values, at), even
                    ),
                )
            at = row * b + column
            result = multiply_add(even + odd, of_product, load(out, at, DOUBLES) * of_out)
            if of_x or of_r:
                result = multiply_add(
                    load(x, at, DOUBLES), of_x, multiply_add(load(r, at, DOUBLES), of_r, result)
                )
            store(out, at, result)


def combine(
    graph: Graph, x: np.ndarray, r: np.ndarray, factors: tuple[float, float, float, float], out: np.ndarray
) -> None:
    """Set ``out`` to the sum of graph @ x, x, r and its old value, times the factors."""
    parallel(
        _combine,
        len(out),
        (len(graph.values) + 8 * len(out)) * x.shape[1] / 4,
        graph,
        x,
        r,
        tuple(map(float, factors)),
        out,
    )


@kernel
def _aggregate(graph: Graph, groups: np.ndarray) -> int:
    n_groups = 0
    for turn in range(2):
        for row in range(len(groups)):
            begin, end, strongest, host, free = graph.starts[row], graph.starts[row + 1], 0.0, -1, True
            for at in range(begin, end if groups[row] < 0 else 0):
                if graph.values[at] > strongest:
                    strongest, host = graph.values[at], groups[graph.columns[at]]
            for at in range(begin, end if groups[row] < 0 else 0):
                if graph.values[at] >= strongest / 4 and groups[graph.columns[at]] >= 0:
                    free, host = False, host if host >= 0 else groups[graph.columns[at]]
            if groups[row] < 0 and free:
                groups[row] = n_groups
                for at in range(begin, end):
                    if graph.values[at] >= strongest / 4:
                        groups[graph.columns[at]] = n_groups
                n_groups += 1
            elif groups[row] < 0 and turn:
                groups[row] = host
    return n_groups


def aggregates(graph: Graph) -> tuple[np.ndarray, int]:
    """Group each node that is still free with its strong neighbours; the rest join a neighbour's group."""
    groups = np.full(len(graph.starts) - 1, -1, np.int32)
    return groups, _aggregate(graph, groups)
