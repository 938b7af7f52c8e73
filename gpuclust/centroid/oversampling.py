"""k-means|| (Bahmani et al. 2012): starting centres in three passes over the rows, whatever k is.

A pass draws many rows, by weight at first and then by distance from the best centres so far. Priority
sampling (Duffield et al. 2007) needs no total, merges across blocks, and says how many rows each one stands
for. Greedy k-means++ then runs on that small weighted sample, on the host.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine import devices
from ..engine.contract import Block
from ..engine.rows import Rows, draws_from, host_points
from .plusplus import plusplus_rows

_N_PASSES = 3
_FEWEST_DRAWN, _DRAWN_A_CLUSTER = 500, 16  # in each pass


class _Drawn(NamedTuple):
    """Rows of the highest priority, highest first."""

    priorities: np.ndarray
    rows: np.ndarray
    points: np.ndarray
    weights: np.ndarray


def _costs(block: Block, centers: np.ndarray | None) -> np.ndarray:
    """The blocks of streamed and distributed rows speak in host arrays."""
    costs = (
        np.ones(len(block.X)) if centers is None else block.own_sq_distances(centers, block.nearest(centers))
    )
    return costs if block.weights is None else costs * block.device.download(block.weights)


def _draw(block: Block, first: int, centers: np.ndarray | None, seed: int, size: int) -> _Drawn:
    priorities = _costs(block, centers) / (1 - draws_from(seed, first).random(len(block.X)))
    rows = priorities.argpartition(-min(size, len(priorities)))[-size:]
    weights = np.ones(len(rows)) if block.weights is None else block.device.download(block.weights)[rows]
    return _Drawn(priorities[rows], first + rows, host_points(block.take(rows)), weights)


def _highest(size: int, *parts: _Drawn) -> _Drawn:
    both = _Drawn(*map(np.concatenate, zip(*parts, strict=True)))
    kept = np.lexsort((both.rows, -both.priorities))[:size]
    return _Drawn(*(field[kept] for field in both))


def oversampled_centers(rows: Rows, n_clusters: int, random: np.random.RandomState) -> np.ndarray:
    size, samples, passes = max(_FEWEST_DRAWN, _DRAWN_A_CLUSTER * n_clusters), [], []
    centers: Any = None
    for seed in random.randint(2**31, size=_N_PASSES).tolist():
        draw = partial(_draw, centers=centers, seed=seed, size=size + 1)
        drawn = _highest(size + 1, rows.reduce(draw, partial(_highest, size + 1), rows.firsts))
        threshold = drawn.priorities[size] if len(drawn.rows) > size else 0.0
        samples.append(_Drawn(*(field[drawn.priorities > threshold] for field in drawn)))
        passes.append((centers, threshold))
        sample = _weighted(samples, passes)
        centers = sample.X[plusplus_rows(sample, n_clusters, random)]
    return centers


def _weighted(samples: list[_Drawn], passes: list[tuple[np.ndarray | None, float]]) -> Block:
    """Return the rows drawn so far, each weighted by the inverse of its chance to be among them."""
    _, rows, points, weights = map(np.concatenate, zip(*samples, strict=True))
    once = np.unique(rows, return_index=True)[1]
    block, chance = devices.cpu().block(points[once]).weighted(weights[once]), np.zeros(len(once))
    for centers, threshold in passes:
        costs = _costs(block, centers)
        chance += (1 - chance) * (np.minimum(costs, threshold) / threshold if threshold else costs > 0)
    return block.weighted(weights[once] / chance)
