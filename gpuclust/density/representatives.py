"""A point for each cluster, weighted by its rows' strength of membership."""

import numpy as np
from scipy.spatial.distance import cdist

from ..metrics.geometry import Geometry

_PAIRS_AT_ONCE = 1 << 22


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    order = labels.argsort(kind="stable")
    return np.split(order, labels[order].searchsorted(np.arange(labels.max() + 1)))[1:]


def medoid(points: np.ndarray, strengths: np.ndarray, geometry: Geometry) -> int:
    """Return the point with the least weighted distance to the others: O(m^2) time, linear memory."""
    costs, step = np.empty(len(points)), _PAIRS_AT_ONCE // len(points) + 1
    for first in range(0, len(points), step):
        distances = cdist(points[first : first + step], points, "minkowski", p=geometry.p)
        if geometry.p == 2:
            distances = geometry.restore_rooted(distances)
        costs[first : first + step] = np.einsum("ij,j->i", distances, strengths)
    return int(costs.argmin())
