"""Greedy k-means++ (Arthur and Vassilvitskii 2007): O(n k d log k) time and O(n d) memory.

The random numbers are scikit-learn's, in its order, so a seed picks the same rows as there.
"""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..engine.contract import Block
from ..engine.gate import admit
from ..engine.rows import host_points
from ..parameters import DEVICE, NONE, RANDOM_STATE, check_parameters, integer
from ..progress import steps

_RULES = {
    "n_clusters": integer(1),
    "random_state": RANDOM_STATE,
    "n_local_trials": integer(1) | NONE,
    "device": DEVICE,
}


def check_enough_rows(n_samples: int, n_clusters: int) -> None:
    if n_samples < n_clusters:
        raise ValueError(f"n_samples={n_samples} should be >= n_clusters={n_clusters}.")


def plusplus_rows(
    block: Block,
    n_clusters: int,
    random: np.random.RandomState,
    n_trials: int | None = None,
    verbose: int = 0,
) -> np.ndarray:
    """Return the rows to start from. Each is the best of a few, drawn by distance from those before."""
    n_trials = n_trials or 2 + int(math.log(n_clusters))
    uniforms = block.device.upload(random.random_sample(1 + (n_clusters - 1) * n_trials))
    seeder = block.seeder(n_clusters, n_trials)
    for seed in steps(n_clusters, "k-means++", verbose):
        end = 1 + seed * n_trials
        seeder.add_best(seeder.draw(uniforms[max(end - n_trials, 0) : end]))
    return seeder.chosen()


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    device: str = "auto",
) -> tuple[np.ndarray, np.ndarray]:
    """Choose starting centres by greedy k-means++.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), default=None
        A row of weight 0 is never chosen.
    x_squared_norms : array-like of shape (n_samples,), default=None
        Accepted for scikit-learn's sake; distances are computed without it.
    random_state : int, RandomState or None, default=None
    n_local_trials : int, default=None
        Candidates for each centre; None means ``2 + int(log(n_clusters))``.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        The rows of X that the centres are.
    """
    check_parameters("kmeans_plusplus", _RULES, locals())
    data = admit(X, device, sample_weight=sample_weight)
    n_samples = data.rows.n_samples
    check_enough_rows(n_samples, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != n_samples:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} "
            f"should be equal to the length of n_samples {n_samples}."
        )
    indices = plusplus_rows(data.rows.whole(), n_clusters, check_random_state(random_state), n_local_trials)
    return host_points(data.rows.take(indices)).astype(data.dtype), indices
