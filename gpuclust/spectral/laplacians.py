"""The normalised Laplacian of a graph of affinities: sparse, dense or never stored."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph

from ..engine.contract import Block
from .lobpcg import Operator
from .multigrid import Level, inverse_roots, without_loops

LOWEST_EXPONENT = -700.0  # of an rbf affinity; any lower is no edge


class Laplacian(NamedTuple):
    degrees: np.ndarray
    times: Operator  # of (n, b) vectors, where b is padded as for ``host.sparse``
    pieces: np.ndarray  # each row's connected component
    inverse: Callable[[], Operator | None]  # makes a preconditioner
    order: np.ndarray | None = None  # the row that each of its nodes is, if they were reordered
    inverse_is_dear: bool = False
    # The matrix itself. A product with the identity wakes NumPy's BLAS threads, which then slow SciPy's.
    entries: Callable[[], np.ndarray] | None = None


def of_sparse(affinities: Any) -> Laplacian:
    graph = without_loops(affinities.copy())
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)  # neighbours then share cache lines
    graph, places = graph[order], np.empty_like(order)
    places[order] = np.arange(len(order))
    graph.indices, graph.has_sorted_indices = places[graph.indices].astype(graph.indices.dtype), False
    level, pieces = Level(graph), csgraph.connected_components(graph, connection="strong")[1]
    return Laplacian(level.degrees, level.laplacian, pieces, lambda: level.solve, order)


def of_dense(affinities: np.ndarray, pieces: np.ndarray | None = None) -> Laplacian:
    """Takes over a symmetric float64 matrix."""
    np.fill_diagonal(affinities, 0)
    degrees = affinities.sum(axis=1)
    scales = inverse_roots(degrees)[:, None]

    def entries() -> np.ndarray:
        matrix = affinities * -scales
        matrix *= scales.T
        np.fill_diagonal(matrix, 1)
        return matrix

    def times(x: np.ndarray) -> np.ndarray:
        return x - scales * ((x * scales).T @ affinities).T

    def inverse() -> Operator:
        matrix = entries()
        matrix[np.abs(matrix) < 1e-30] = 0  # products of these would be denormal, and slow
        np.fill_diagonal(matrix, 1 + 1e-9)
        return functools.partial(
            linalg.cho_solve,
            linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False),
            check_finite=False,
        )

    pieces = _pieces_of(affinities) if pieces is None else pieces
    return Laplacian(degrees, times, pieces, inverse, inverse_is_dear=True, entries=entries)


def _pieces_of(affinities: np.ndarray) -> np.ndarray:
    pieces, label = np.full(len(affinities), -1), 0
    while (pieces < 0).any():
        waiting = [int(pieces.argmin())]
        pieces[waiting] = label
        while waiting and (pieces < 0).any():
            reached = np.flatnonzero((affinities[waiting.pop()] > 0) & (pieces < 0))
            pieces[reached] = label
            waiting.extend(reached.tolist())
        label += 1
    return pieces


def of_rbf(block: Block, gamma: float) -> Laplacian:
    """Recomputes the affinities for each product: O(n^2 d) time, and linear memory."""
    device, n = block.device, len(block.X)

    def sums(x: np.ndarray) -> np.ndarray:
        return device.download(block.gaussian_sums(gamma, device.upload(np.ascontiguousarray(x))))

    degrees = sums(np.ones((n, 1)))[:, 0]
    scales, radius = (
        inverse_roots(degrees)[:, None],
        -LOWEST_EXPONENT / gamma * (1 - 1e-12) if gamma else np.inf,
    )
    pieces = device.download(block.index(2).radius_components(radius, 1).labels)
    return Laplacian(degrees, lambda x: x - scales * sums(x * scales), pieces, lambda: None)
