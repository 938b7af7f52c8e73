"""The primitives by brute force in float64: what ``gpuclust check`` and the tests hold the devices to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from .contract import SEED_TIE, Fuzzy, Gaussians, Measure, Spread, Statistics
from .neighbors import Ordering
from .terms import Term


def sq_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the reference distance from each row of A to each row of B."""
    return reduced_distances(A, B, 2)


def reduced_distances(A: np.ndarray, B: np.ndarray, p: float, terms: np.ndarray | None = None) -> np.ndarray:
    return paired(A.astype(np.float64)[:, None], B.astype(np.float64)[None], p, terms)


def paired(A: np.ndarray, B: np.ndarray, p: float, terms: np.ndarray | None = None) -> np.ndarray:
    """Return the reduced distances between float64 rows that broadcast against each other."""
    columns = zip(np.moveaxis(A, -1, 0), np.moveaxis(B, -1, 0), strict=True)
    result = np.zeros(np.broadcast_shapes(A.shape, B.shape)[:-1])
    if terms is not None:
        return _by_terms(columns, p, terms, result)
    for a, b in columns:
        result = np.maximum(result, np.abs(a - b)) if p == np.inf else result + np.abs(a - b) ** p
    return result


def _by_terms(
    columns: Iterable[tuple[Any, Any]], p: float, terms: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    weights, unlike = np.zeros_like(sums), np.zeros_like(sums, bool)
    for (a, b), term in zip(columns, map(Term._make, terms), strict=True):
        gaps = np.minimum(np.abs(a - b), term.period - np.abs(a - b))
        counts = (np.minimum(a, b) > term.blank) & (np.maximum(a, b) > term.absent)
        with np.errstate(invalid="ignore"):
            sums += np.where(counts & (gaps > 0), np.minimum(gaps * term.factor, term.cap), 0) ** p
        weights, unlike = weights + counts * term.weight, unlike | (~counts & (a != b))
    return sums if p == 2 else np.divide(sums, weights, out=unlike * 1.0, where=weights > 0)


def distances(A: np.ndarray, B: np.ndarray, measure: Measure) -> np.ndarray:
    reduced = reduced_distances(A, B, measure.p, measure.terms)
    if measure.finish == "tanimoto":
        return 2 * reduced / (A.shape[1] + reduced)
    if measure.finish in ("none", "half"):
        return reduced if measure.finish == "none" else reduced / 2
    return (
        reduced ** (1 / measure.p)
        if measure.finish == "root"
        else 2 * np.arcsin(np.minimum(reduced**0.5 / 2, 1))
    )


def spread(distances: np.ndarray, starts: np.ndarray) -> Spread:
    sizes, sums = np.diff(starts), np.add.reduceat(distances, starts[:-1], axis=1)
    own = np.repeat(np.eye(len(sizes), dtype=bool), sizes, axis=0)
    farthest = np.maximum.reduceat(distances, starts[:-1], axis=1)
    return Spread(sums[own], farthest[own], np.where(own, np.inf, sums / sizes).min(axis=1))


def ward_costs(X: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    costs = sq_distances(X, X) * (np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
    return costs + np.diag(np.full(len(X), np.inf))


def unit_rows(X: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(sq_distances(X, np.zeros((1, X.shape[1]))))
    return X * np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def nearest(X: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return sq_distances(X, centers).argmin(axis=1)


def moments(X: np.ndarray, weights: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's weight and its weighted sum of residuals."""
    labels, residuals = nearest(X, centers), np.zeros_like(centers)
    np.add.at(residuals, labels, weights[:, None] * (X - centers[labels]))
    return np.bincount(labels, weights, len(centers)), residuals


def seeds(X: np.ndarray, weights: np.ndarray, uniforms: np.ndarray) -> list[int]:
    """Return the rows of greedy k-means++, given a row of uniforms for each seed."""
    chosen: list[int] = []
    closest = np.full(len(X), np.inf)
    for trials in uniforms:
        running = np.cumsum(weights * closest if chosen and weights @ closest > 0 else weights)
        candidates = running.searchsorted(trials * running[-1], side="right")
        options = np.minimum(closest, sq_distances(X[candidates], X))
        costs = options @ weights
        best = np.argmax(costs <= costs.min() * (1 + SEED_TIE))
        chosen.append(int(candidates[best]))
        closest = options[best]
    return chosen


def joint_log_densities(X: np.ndarray, model: Gaussians) -> np.ndarray:
    columns = []
    for j, mean in enumerate(model.means):
        whitener = model.whiteners if model.kind == "tied" else model.whiteners[j]
        whitened = (X - mean) @ whitener.T if np.ndim(whitener) == 2 else (X - mean) * whitener
        columns.append(model.offsets[j] - (whitened**2).sum(axis=1) / 2)
    return np.column_stack(columns)


def responsibilities(X: np.ndarray, model: Gaussians | Fuzzy) -> np.ndarray:
    if isinstance(model, Gaussians):
        return softmax(joint_log_densities(X, model), axis=1)
    squares = sq_distances(X, model.means)
    ratios = np.divide(squares.min(axis=1)[:, None], squares, out=np.ones_like(squares), where=squares > 0)
    shares = ratios ** (1 / (model.m - 1))
    return shares / shares.sum(axis=1)[:, None]


def statistics(X: np.ndarray, shares: np.ndarray, anchors: np.ndarray, kind: str) -> Statistics:
    """Return the statistics of an (n_samples, k) table of weights, with an objective of 0."""
    residuals = X - anchors[:, None]
    outputs = {"full": "kij", "tied": "ij", "diag": "ki", "spherical": "k"}[kind]
    second = "knj" if "j" in outputs else "kni"
    weighted = shares.T[:, :, None] * residuals
    scatter = np.einsum(f"kni,{second}->{outputs}", weighted, residuals)
    return Statistics(shares.sum(axis=0), weighted.sum(axis=1), scatter, 0.0)


def dbscan(within: np.ndarray, weights: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the core rows, given which pairs are neighbours."""
    core = np.flatnonzero(within @ weights >= enough)
    components = connected_components(within[np.ix_(core, core)], directed=False)[1]
    lowest = np.where(within[:, core], components, len(within)).min(axis=1, initial=len(within))
    return np.where(lowest < len(within), lowest, -1), core


def spanning_weights(edges: np.ndarray) -> np.ndarray:
    """Return the sorted weights of a minimum spanning tree, by Prim's algorithm on a matrix."""
    reach, outside, weights = edges[0].copy(), np.arange(len(edges)) > 0, []
    while outside.any():
        row = np.flatnonzero(outside)[reach[outside].argmin()]
        weights.append(reach[row])
        reach, outside[row] = np.minimum(reach, edges[row]), False
    return np.sort(weights)


def reachability_order(distances: np.ndarray, cores: np.ndarray, within: np.ndarray) -> Ordering:
    n = len(distances)
    order, waiting = Ordering(np.zeros(n, int), np.full(n, np.inf), np.full(n, -1)), np.ones(n, bool)
    for step in range(n):
        row = order.rows[step] = np.flatnonzero(waiting)[order.reachability[waiting].argmin()]
        waiting[row], offers = False, np.maximum(distances[row], cores[row])
        better = waiting & within[row] & (offers < order.reachability)
        order.reachability[better], order.predecessors[better] = offers[better], row
    return order
