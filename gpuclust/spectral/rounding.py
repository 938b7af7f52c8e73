"""From spectral coordinates to labels without k-means: both look for a rotation onto the axes."""

import numpy as np
from scipy import linalg

_MOST_ROTATIONS = 100


def _nearest_rotation(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    left, values, right = linalg.svd(matrix)
    return left @ right, values.sum()


def by_pivoted_qr(coordinates: np.ndarray) -> np.ndarray:
    """Damle, Minden and Ying (2019): the most independent rows stand for the clusters."""
    pivots = linalg.qr(coordinates.T, mode="r", pivoting=True)[1][: coordinates.shape[1]]
    return np.abs(coordinates @ _nearest_rotation(coordinates[pivots].T)[0]).argmax(axis=1)


def by_rotation(coordinates: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Yu and Shi (2003): label by the largest coordinate and rotate towards the labels, in turn."""
    rows = coordinates / np.linalg.norm(coordinates, axis=0)
    rows /= np.maximum(np.linalg.norm(rows, axis=1), 1e-300)[:, None]
    (n, k), overlaps = rows.shape, np.zeros(len(rows))
    axes = [rows[random.randint(n)]]
    for _ in range(k - 1):
        overlaps += np.abs(rows @ axes[-1])
        axes.append(rows[overlaps.argmin()])
    rotation, fit = np.transpose(axes), 0.0
    for _ in range(_MOST_ROTATIONS):
        labels, before = (rows @ rotation).argmax(axis=1), fit
        rotation, fit = _nearest_rotation(np.array([np.bincount(labels, column, k) for column in rows.T]))
        if fit <= before * (1 + 1e-12):
            break
    return labels
