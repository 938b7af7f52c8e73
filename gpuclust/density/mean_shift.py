"""The MeanShift estimator, and its estimate of a bandwidth."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from ..blockwise import blockwise
from ..engine.contract import Array, Block
from ..engine.gate import Admitted, admit
from ..engine.inputs import small_array
from ..engine.neighbors import Index
from ..engine.rows import host_points
from ..estimator import Estimator
from ..metrics.geometry import Geometry
from ..parameters import (
    ARRAY,
    BOOLEAN,
    DEVICE,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    Rule,
    check_parameters,
    integer,
    real,
)
from .modes import bin_seeds, climb, strongest

_EUCLIDEAN = Geometry.of("euclidean")
_ESTIMATE_RULES = {
    "quantile": real(0, 1, "both"),
    "n_samples": integer(1) | NONE,
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "device": DEVICE,
}


def _bandwidth(block: Block, quantile: float) -> float:
    k = max(int(len(block.X) * quantile), 1)
    return np.sqrt(block.device.download(block.index(2).kth_distances(k))).mean()


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    device: str = "auto",
) -> float:
    """Return the mean distance from a row to the neighbour at a quantile of all rows.

    That takes quadratic time, in linear memory. ``n_samples`` makes it use a random sample of that size.
    """
    check_parameters("estimate_bandwidth", _ESTIMATE_RULES, locals())
    rows = admit(X, device).rows
    if n_samples is None:
        return _bandwidth(rows.whole(), quantile)
    return _bandwidth(
        rows.take(check_random_state(random_state).permutation(rows.n_samples)[:n_samples]), quantile
    )


class MeanShift(ClusterMixin, Estimator):
    """Clusters around the peaks of the density, under a flat kernel.

    Parameters
    ----------
    bandwidth : float, default=None
        The kernel's radius. None means :func:`estimate_bandwidth` on the rows of positive weight, which
        takes quadratic time.
    seeds : array-like of shape (n_seeds, n_features), default=None
        None means every row, or the bins.
    bin_seeding : bool, default=False
        Start from the middle of each occupied cell of a grid as wide as the bandwidth. In many columns a
        middle can be far from every row; one of the cell's rows is used then.
    min_bin_freq : int, default=1
        The rows, or weight, that a cell needs.
    cluster_all : bool, default=True
        If False, a row farther than the bandwidth from every centre gets -1.
    n_jobs : int, default=None
        Has no effect.
    max_iter : int, default=300
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Densest first.
    labels_ : array of shape (n_samples,)
    bandwidth_ : float
    n_iter_ : int
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "bandwidth": real(0, closed="neither") | NONE,
        "seeds": ARRAY | NONE,
        "bin_seeding": BOOLEAN,
        "min_bin_freq": integer(1),
        "cluster_all": BOOLEAN,
        "n_jobs": N_JOBS,
        "max_iter": integer(0),
        "device": DEVICE,
    }
    _learned = "cluster_centers_"

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        device: str = "auto",
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the modes of the rows of X. A weight counts as that many copies of its row."""
        data = self._admit_training(X, sample_weight=sample_weight)
        block, weights = data.rows.whole(), data.weights
        if weights is not None:
            block, weights = (
                block.take(np.flatnonzero(weights)).weighted(weights[weights > 0]),
                weights[weights > 0],
            )
        self.bandwidth_ = float(self.bandwidth or _bandwidth(block, 0.3))
        index, radius = block.index(2), _EUCLIDEAN.radius(self.bandwidth_)
        modes = climb(
            index, self._seeds(block, weights, index, radius), self.bandwidth_, radius, self.max_iter
        )
        if not len(modes.points):
            raise ValueError(
                f"No point was within bandwidth={self.bandwidth_:f} of any seed. "
                "Try a different seeding strategy or increase the bandwidth."
            )
        self.cluster_centers_, self.n_iter_ = (
            strongest(modes, self.bandwidth_).astype(data.dtype),
            modes.n_iter,
        )
        self.labels_, self.device_ = self._label(data), block.device.name
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the label of each row."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre or, unless ``cluster_all``, -1 if that is beyond the bandwidth."""
        return self._label(self._admit_new(X))

    def _seeds(self, block: Block, weights: np.ndarray | None, index: Index, radius: float) -> np.ndarray:
        if self.seeds is not None:
            seeds = small_array(self.seeds, "seeds")
            if seeds.shape[1:] != block.X.shape[1:]:
                raise ValueError(f"seeds must have shape (n_seeds, {block.X.shape[1]}). Got {seeds.shape}.")
            return seeds
        X = host_points(block)
        if not (self.bin_seeding and self.bandwidth_):
            return X
        middles, rows = bin_seeds(
            X,
            np.ones(len(X)) if weights is None else weights,
            self.bandwidth_,
            self.min_bin_freq if self.min_bin_freq > 1 else 0,
        )
        if not len(rows):
            raise ValueError(
                f"No bin holds min_bin_freq={self.min_bin_freq} rows: lower it, or raise the bandwidth."
            )
        if len(rows) == len(X):
            return X
        return np.where(index.ball_sums(middles, radius)[0][:, None] > 0, middles, rows)

    def _label(self, data: Admitted) -> Array:
        device = data.rows.device
        centers = device.upload(self.cluster_centers_.astype(np.float64))

        def of_block(block: Block) -> Array:
            labels = block.nearest(centers)
            if self.cluster_all:
                return labels
            reached = device.block(centers).index(2).kth_distances(1, block)
            return device.upload(
                np.where(np.sqrt(device.download(reached)) <= self.bandwidth_, device.download(labels), -1)
            )

        return data.deliver(data.rows.map(of_block))
