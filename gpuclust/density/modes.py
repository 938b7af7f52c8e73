"""Mean shift with a flat kernel (Comaniciu and Meer 2002): seeds climb to modes, and the strongest
modes stay.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..engine import host
from ..engine.neighbors import Index

_SETTLED = 1e-3  # of the bandwidth, as in scikit-learn
_SAME_PLACE = 2.0**-36  # of the bandwidth: means of the same rows differ by less, through rounding alone


class Modes(NamedTuple):
    points: np.ndarray
    weights: np.ndarray  # within the bandwidth, before the last step
    n_iter: int


def _distinct(points: np.ndarray, bandwidth: float) -> np.ndarray:
    firsts = host.first_copies(np.rint(points / (bandwidth * _SAME_PLACE)) if bandwidth else points)
    return points[firsts == np.arange(len(points))]


def bin_seeds(
    X: np.ndarray, weights: np.ndarray, bandwidth: float, min_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the middles of the grid cells that hold enough weight, and a row of each."""
    cells = np.rint(X / bandwidth)
    held = np.bincount(host.first_copies(cells), weights)
    rows = np.flatnonzero((held > 0) & (held >= min_weight))
    return cells[rows] * bandwidth, X[rows]


def climb(index: Index, seeds: np.ndarray, bandwidth: float, radius: float, max_iter: int) -> Modes:
    """Move each seed to the mean of the rows around it until it settles. Seeds that meet go on as one."""
    points, weights, n_iter = [], [], 0
    for n_iter in range(max_iter + 1):
        seeds = _distinct(seeds, bandwidth)
        inside, sums = index.ball_sums(seeds, radius)
        found = inside > 0
        inside, shifts = inside[found], sums[found] / inside[found, None]
        seeds = seeds[found] + shifts
        settled = (np.sqrt(np.einsum("ij,ij->i", shifts, shifts)) <= _SETTLED * bandwidth) | (
            n_iter == max_iter
        )
        points.append(seeds[settled])
        weights.append(inside[settled])
        seeds = seeds[~settled]
        if not len(seeds):
            break
    return Modes(np.concatenate(points), np.concatenate(weights), n_iter)


def strongest(modes: Modes, bandwidth: float) -> np.ndarray:
    """Return the modes, strongest first, without those within the bandwidth of a stronger one that stays."""
    points = modes.points[np.lexsort((*modes.points.T[::-1], modes.weights))[::-1]]
    tree, stays = KDTree(points), np.ones(len(points), bool)
    crowded = (
        tree.query(points, k=2, distance_upper_bound=np.nextafter(bandwidth * 1.001, np.inf) + 1e-150)[0][
            :, 1
        ]
        < np.inf
    )
    for mode in np.flatnonzero(crowded):
        if stays[mode]:
            stays[tree.query_ball_point(points[mode], bandwidth)] = False
            stays[mode] = True
    return points[stays]
