"""An approximate inverse of a sparse normalised Laplacian, by aggregation and Chebyshev smoothing.

Without it, the eigensolver needs thousands of steps on the graph of a curve or a surface. A sparse
factorisation would do there too, but fills in on wide data. One application takes linear time.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..engine import host

_MOST_SOLVED_DENSELY = 500
_DEGREE = 3
_LOWEST_DAMPED = 0.15  # eigenvalues from here to 2 are the smoother's job, and lower ones the coarse graph's
_OVERSHOOT = 1.5  # flat aggregates are too stiff, so their corrections fall short
_SHIFT = 1e-11  # makes the coarsest Laplacian invertible


def inverse_roots(degrees: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(degrees), out=np.zeros(len(degrees)), where=degrees > 0)


class Level:
    """A symmetric CSR graph without loops, and the coarser ones under it."""

    def __init__(self, weights: Any) -> None:
        n, self.degrees = weights.shape[0], weights.sum(axis=1)
        scales = inverse_roots(self.degrees)
        walk = weights.copy()
        walk.data *= scales.repeat(np.diff(walk.indptr)) * scales[walk.indices]
        self._graph, self._coarse, self._inverse = host.sparse.Graph.of(walk), None, None
        if n <= _MOST_SOLVED_DENSELY:
            self._inverse = linalg.inv((1 + _SHIFT) * np.eye(n) - walk.toarray())
            return
        groups, n_groups = host.sparse.aggregates(self._graph)
        if n_groups < 0.9 * n:
            members = sparse.csr_array((np.ones(n), groups, np.arange(n + 1)), (n, n_groups))
            self._coarse = Level(without_loops(members.T.tocsr() @ weights @ members))
            members.data = np.sqrt(self.degrees) * inverse_roots(self._coarse.degrees)[groups]
            self._up, self._down = host.sparse.Graph.of(members), host.sparse.Graph.of(members.T.tocsr())

    def laplacian(self, x: np.ndarray) -> np.ndarray:
        out = host.sparse.vectors(*x.shape)
        host.sparse.combine(self._graph, x, x, (-1, 1, 0, 0), out)
        return out

    def solve(self, r: np.ndarray) -> np.ndarray:
        """Return roughly the x whose ``laplacian`` is r. The map is symmetric, as the eigensolver needs."""
        if self._inverse is not None:
            return np.matmul(self._inverse, r, out=host.sparse.vectors(*r.shape))
        x, spare = self._smoothed(host.sparse.vectors(*r.shape), host.sparse.vectors(*r.shape), r)
        if coarse := self._coarse:
            left = host.sparse.vectors(len(coarse.degrees), r.shape[1])
            host.sparse.combine(self._graph, x, r, (1, -1, 1, 0), spare)
            host.sparse.combine(self._down, spare, spare, (1, 0, 0, 0), left)
            correction = coarse.solve(left)
            if (
                coarse._inverse is None
            ):  # flat aggregates undershoot, and a second visit stops that compounding
                host.sparse.combine(coarse._graph, correction, left, (1, -1, 0, 1), left)
                correction += coarse.solve(left)
            host.sparse.combine(self._up, correction, correction, (_OVERSHOOT, 0, 0, 1), x)
        return self._smoothed(x, spare, r)[0]

    def _smoothed(self, x: np.ndarray, before: np.ndarray, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Chebyshev's three-term recurrence. Return the result and the other array."""
        middle, spread, weight = 1 + _LOWEST_DAMPED / 2, (2 - _LOWEST_DAMPED) / (2 + _LOWEST_DAMPED), 1.0
        for step in range(_DEGREE):
            host.sparse.combine(
                self._graph,
                x,
                r,
                (weight / middle, weight - weight / middle, weight / middle, 1 - weight),
                before,
            )
            x, before, weight = before, x, 1 / (1 - spread**2 * (weight if step else 2) / 4)
        return x, before


def without_loops(graph: Any) -> Any:
    graph = sparse.csr_array(graph)
    graph.data[graph.indices == np.arange(graph.shape[0]).repeat(np.diff(graph.indptr))] = 0
    graph.eliminate_zeros()
    return graph
