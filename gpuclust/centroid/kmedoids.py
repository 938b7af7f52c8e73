"""The KMedoids estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state

from ..blockwise import blockwise
from ..engine.arrays import to_host
from ..engine.contract import SEED_TIE, Array
from ..metrics.geometry import METRIC
from ..metrics.space import Memory, Space, SpaceEstimator
from ..parameters import ARRAY, DEVICE, DICT, NONE, RANDOM_STATE, VERBOSE, Rule, integer, one_of
from .medoids import Distances, assign, build, spread_out, swap
from .plusplus import check_enough_rows
from .starts import distinct_rows

_MOST_ROWS_FOR_PAM, _MOST_WORK_FOR_PAM = 2000, 2e8  # the second is n * n * k
_LARGEST_MATRIX = 1 << 30  # bytes
_WIDEST_RECOMPUTED = 16  # on fewer columns, computing a distance is as fast as fetching it


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, SpaceEstimator):
    """Clusters around actual rows, which minimise the sum of distances under any metric.

    Parameters
    ----------
    n_clusters : int, default=8
    metric, metric_params, device
        As for :class:`DBSCAN`; precomputed distances must be dense.
    method : {"fasterpam", "pam", "clara"}, default="fasterpam"
        All end where no swap of a medoid for a row lowers the cost, in O(n_samples ** 2) time a sweep.
        "pam" always takes the best swap of all; "fasterpam" does so on small inputs, and otherwise
        takes good swaps as it meets them. "clara" fits random samples, and keeps the medoids that
        serve all rows best.
    init : {"auto", "build", "k-medoids++", "random"} or array of rows' indices, default="auto"
        "auto" is PAM's deterministic BUILD for "pam" and small inputs, and else "k-medoids++".
    max_iter : int, default=300
        The most sweeps over all rows.
    sample_size : int, default=None
        For "clara". None means 5,000 or 40 a cluster, whichever is more.
    n_draws : int, default=5
        For "clara": the number of samples.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        Ascending.
    cluster_centers_ : ndarray of shape (n_clusters, n_features) or None
        Those rows; None for precomputed distances.
    labels_ : array of shape (n_samples,)
        The nearest medoid. A medoid is in its own cluster even if it repeats another.
    inertia_ : float
        The weighted sum of distances to the medoids.
    sample_size_ : int or None
        The rows in each of CLARA's samples, or None if nothing was sampled.
    n_iter_, n_features_in_ : int
    device_ : str
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "metric": METRIC,
        "metric_params": DICT | NONE,
        "method": one_of("fasterpam", "pam", "clara"),
        "init": one_of("auto", "build", "k-medoids++", "random") | ARRAY,
        "max_iter": integer(0),
        "sample_size": integer(1) | NONE,
        "n_draws": integer(1),
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
        "device": DEVICE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        method: str = "fasterpam",
        init: Any = "auto",
        max_iter: int = 300,
        sample_size: int | None = None,
        n_draws: int = 5,
        random_state: Any = None,
        verbose: int = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.init = init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.n_draws = n_draws
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose medoids among the rows of X. A weight counts as that many copies of its row."""
        space, k = self._training_space(X, sample_weight), self.n_clusters
        if not space.data and (sparse.issparse(space.points) or space.points.max() == np.inf):
            raise ValueError("KMedoids needs every distance, dense and finite; HDBSCAN takes a graph.")
        n_present = space.n_samples if space.weights is None else int(np.count_nonzero(space.weights))
        check_enough_rows(n_present, k)
        everyone, random, size = (
            _computed(space),
            check_random_state(self.random_state),
            self.sample_size or max(5000, 40 * k),
        )
        self.sample_size_ = max(size, k) if self.method == "clara" and size < n_present else None
        if self.sample_size_:
            medoids, self.n_iter_ = self._clara(space, everyone, self.sample_size_, random)
        else:
            medoids, self.n_iter_ = self._optimise(space, self._given(space.n_samples), random)
        self.medoid_indices_ = np.sort(medoids)
        labels, nearest, *_ = assign(everyone, self.medoid_indices_)
        labels[self.medoid_indices_] = np.arange(k)
        copied = to_host(space.copy_of(self.medoid_indices_)) if space.data else None
        self.cluster_centers_ = space.as_given(self.medoid_indices_, copied)
        self._medoids = Memory(space, copied, np.zeros(k))
        if callable(self.metric):
            self._geometry = self._geometry.against(self.cluster_centers_)
        self.inertia_, self.device_ = float(everyone.weighed(nearest).sum()), space.device.name
        self.labels_ = space.deliver(labels)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the label of each row."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return each row's nearest medoid."""
        queries = self._query_space(X)
        nearest = (
            self._medoids.nearest(queries) if queries.data else self._given_columns(queries).argmin(axis=1)
        )
        return queries.deliver(nearest.astype(np.int32))

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return each row's distance to each medoid, in float64."""
        queries = self._query_space(X)
        if not queries.data:
            return queries.deliver(self._given_columns(queries))
        queries.data._replace(dtype=np.dtype(np.float64)).check_room(self.n_clusters, "Use predict.")
        medoids = self._medoids.points(queries)
        return queries.deliver(queries.points.distances(medoids, queries.geometry.measure))

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _given_columns(self, queries: Space) -> np.ndarray:
        if sparse.issparse(queries.points):
            raise ValueError("KMedoids needs dense distances.")
        return (
            queries.points
            if queries.table is not None
            else queries.points[:, self.medoid_indices_].astype(np.float64)
        )

    def _given(self, n_samples: int) -> np.ndarray | None:
        if isinstance(self.init, str):
            return None
        rows = np.array(to_host(self.init))
        fits = rows.shape == (self.n_clusters,) and rows.dtype.kind in "iu" and len(set(rows)) == len(rows)
        if not fits or rows.min() < 0 or rows.max() >= n_samples:
            raise ValueError(
                f"init must be {self.n_clusters} different indices of rows, under {n_samples}. Got {rows}."
            )
        return rows.astype(np.int64)

    def _optimise(
        self, space: Space, medoids: np.ndarray | None, random: np.random.RandomState
    ) -> tuple[np.ndarray, int]:
        n, k = space.n_samples, self.n_clusters
        steepest = self.method == "pam" or (n <= _MOST_ROWS_FOR_PAM and n * n * k <= _MOST_WORK_FOR_PAM)
        distances = _fastest(space, steepest)
        if medoids is None and self.init == "random":
            medoids = distinct_rows(n, k, space.weights, random)
        elif medoids is None:
            medoids = (
                build(distances, k)
                if self.init == "build" or (self.init == "auto" and steepest)
                else spread_out(distances, k, random)
            )
        batch = n if steepest else 64 * min(max(n // (256 * k), 1), 16)
        return medoids, swap(distances, medoids, batch, self.max_iter, self.verbose)

    def _clara(
        self, space: Space, everyone: Distances, size: int, random: np.random.RandomState
    ) -> tuple[np.ndarray, int]:
        """Each sample is drawn by weight, and also holds the best medoids so far."""
        best, lowest, n_iter = self._given(space.n_samples), np.inf, 0
        for _ in range(self.n_draws):
            if space.weights is None:
                rows, weights = distinct_rows(space.n_samples, size, None, random), None
            else:
                rows = distinct_rows(space.n_samples, size, space.weights, random)
                weights = np.maximum(
                    space.weights / (space.weights.sum() / size), 1
                )  # a heavy row is drawn only once
            rows = np.unique(rows if best is None else np.append(rows, best))
            sample = space.subset(rows, None if weights is None else weights[rows])
            medoids, sweeps = self._optimise(
                sample, None if best is None else rows.searchsorted(best), random
            )
            cost = everyone.weighed(assign(everyone, rows[medoids]).nearest).sum()
            if cost < lowest * (1 - SEED_TIE):
                best, lowest, n_iter = rows[medoids], cost, sweeps
        assert best is not None
        return best, n_iter


def _computed(space: Space) -> Distances:
    if space.data:
        return Distances.of_block(space.points, space.geometry.measure, space.weights)
    return Distances.of_matrix(space.points, space.weights)


def _fastest(space: Space, many_sweeps: bool) -> Distances:
    """Hold the matrix where it is small and pays."""
    n, block = space.n_samples, space.points
    if (
        not space.data
        or 8 * n * n > _LARGEST_MATRIX
        or not (many_sweeps or block.X.shape[1] > _WIDEST_RECOMPUTED)
    ):
        return _computed(space)
    if space.geometry.is_euclidean and not many_sweeps:
        matrix = space.in_float64().pairwise(None, squared=False)
    else:
        matrix = block.distances(block, space.geometry.measure)
    return Distances.of_matrix(space.device.download(matrix), space.weights)
