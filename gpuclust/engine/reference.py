"""The primitives by brute force in float64: what ``gpuclust check`` and the tests hold the devices to."""

import numpy as np
from scipy.special import softmax

from .contract import SEED_TIE, Fuzzy, Gaussians, Statistics


def sq_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the reference distance from each row of A to each row of B."""
    result = np.zeros((len(A), len(B)))
    for a, b in zip(A.astype(np.float64).T, B.astype(np.float64).T, strict=True):
        result += (a[:, None] - b) ** 2
    return result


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
