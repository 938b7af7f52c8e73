"""The linkages that need every distance: O(n^2) time, and one condensed matrix, which they overwrite."""

import numpy as np

from ..engine import host
from .ward import reciprocal_pairs

ON_SQUARES = ("centroid", "median", "ward")
_IN_ROUNDS = ("complete", "average", "weighted")
_FEWEST_FOR_ROUNDS = 400
_LOWEST_YIELD = 0.015  # of the clusters: below it, merging one pair at a time costs less than rewriting


def _pairing(a: np.ndarray, b: np.ndarray, sizes: np.ndarray, method: str) -> host.triangle.Pairing:
    seconds, shares = np.arange(len(sizes), dtype=np.int32), np.zeros(len(sizes))
    seconds[a], shares[a] = b, 0.5 if method == "weighted" else sizes[b] / (sizes[a] + sizes[b])
    firsts = np.delete(np.arange(len(sizes), dtype=np.int32), b)
    return host.triangle.Pairing(firsts, seconds[firsts], shares[firsts], firsts.searchsorted(a))


def matrix_merges(matrix: np.ndarray, sizes: np.ndarray, rows: np.ndarray, method: str) -> list[host.Edges]:
    """Return the merges in the order made. The matrix holds squares for the methods ON_SQUARES."""
    merges, sizes, complete = [], sizes.astype(np.float64), method == "complete"
    if method in _IN_ROUNDS and len(rows) > _FEWEST_FOR_ROUNDS:
        nearest = host.triangle.after_round(matrix, len(rows), None, complete)
        while len(rows) > _FEWEST_FOR_ROUNDS:
            a, b = reciprocal_pairs(nearest.partners)
            if len(a) < _LOWEST_YIELD * len(rows):
                break
            merges.append(host.Edges(np.column_stack([rows[a], rows[b]]), nearest.distances[a]))
            pairing = _pairing(a, b, sizes, method)
            nearest = host.triangle.after_round(matrix, len(rows), pairing, complete)
            sizes[a] += sizes[b]
            sizes, rows = sizes[pairing.firsts], rows[pairing.firsts]
    ends, heights = host.triangle.merge_greedily(matrix, sizes, method)
    return [*merges, host.Edges(rows[ends], np.sqrt(heights) if method in ON_SQUARES else heights)]
