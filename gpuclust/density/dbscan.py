"""The DBSCAN estimator (Ester et al. 1996)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from ..blockwise import blockwise
from ..engine.arrays import is_on_dask
from ..engine.contract import Array
from ..metrics.space import Memory, NeighborEstimator, geometry_of
from ..parameters import NONE, Rule, integer, real

_ROUNDING = 1e-12  # ten weights of 0.1 must make 1, in whatever order they are added


class DBSCAN(ClusterMixin, NeighborEstimator):
    """Clusters of rows that have enough neighbours within ``eps``. Exact, in linear memory.

    Parameters
    ----------
    eps : float, default=0.5
        Rows at most this far apart are neighbours. :func:`suggest_eps` proposes one.
    min_samples : int, default=5
        The neighbours, or their weight, that make a row a core row. A row counts itself.
    metric : str, metrics.Gower or callable, default="euclidean"
        Also "manhattan", "chebyshev", "minkowski", "sqeuclidean", "cosine", "correlation", "mahalanobis",
        "haversine" (radians), "circular", "hamming", "jaccard", "rogerstanimoto", "gower" (mixed tables
        with blanks) and "precomputed" (dense or sparse). A function of two rows runs on the CPU, and
        fills a matrix.
    metric_params : dict, default=None
        ``p`` for "minkowski", ``VI`` or ``V`` for "mahalanobis", the variances ``V`` for "seuclidean",
        ``period`` for "circular", or a function's keywords.
    p : float, default=None
        The order of "minkowski"; None means 2.
    algorithm, leaf_size, n_jobs
        Have no effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Clusters are numbered by their first core row. Another row takes the lowest-numbered cluster
        that it touches, or -1.
    core_sample_indices_ : array of shape (n_core_samples,)
    components_ : array of shape (n_core_samples, n_features)
        A copy of the core rows. After a fit on Dask, these three are Dask arrays; saving gathers them.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **NeighborEstimator._rules,
        "eps": real(0, closed="neither"),
        "min_samples": integer(1),
        "p": real(0, closed="right") | NONE,
    }
    _cores: Any  # a Memory or, after a fit on Dask, DistributedCores

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A negative weight can keep a row's neighbours from being core."""
        if is_on_dask(X):
            return self._fit_on_dask(X, sample_weight)
        space = self._training_space(X, sample_weight, signed_weights=True)
        self._radius, enough = space.geometry.radius(self.eps), self._enough(space.weights)
        labels, core_rows, core_labels = space.new_index().radius_components(self._radius, enough)
        self.core_sample_indices_, copied = space.deliver(core_rows), space.copy_of(core_rows)
        self.components_ = space.as_given(core_rows, copied)
        if not space.data:  # new rows come with a distance to every training row
            core_labels = np.where(np.isin(np.arange(len(labels)), core_rows), labels, -1)
        self._cores = Memory(space, copied, core_labels)
        self.labels_, self.device_ = space.deliver(labels), space.device.name
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the label of each row."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Array:
        """Return the lowest-numbered cluster that has a core row within ``eps`` of each row, or -1."""
        self._require_fit()
        if is_on_dask(X) and not isinstance(self._cores, Memory):
            from ..engine.rows import cluster

            self._query_space(cluster.example_of(X))  # meets mistakes before any work
            return self._cores.lazy_labels_of(X)
        return self._predict(X)

    @blockwise
    def _predict(self, X: Any) -> Array:
        queries = self._query_space(X)
        if not len(self.core_sample_indices_):
            return queries.deliver(np.full(queries.n_samples, -1, np.int32))
        if not isinstance(self._cores, Memory):
            return queries.deliver(self._cores.labels_of(queries))
        index, labels = self._cores.search(queries)
        return queries.deliver(index.lowest_within(queries.points, self._radius, labels))

    def _enough(self, weights: np.ndarray | None) -> float:
        return self.min_samples * (1 if weights is None else 1 - _ROUNDING)

    def _fit_on_dask(self, X: Any, sample_weight: Any) -> Self:
        from ..metrics.block_pairs import DistributedSpace
        from .distributed import dbscan

        self._begin_fit()
        space = DistributedSpace.of(
            X,
            geometry_of(self),
            self.device,
            estimator=self,
            sample_weight=sample_weight,
            signed_weights=True,
        )
        self._geometry, self._radius = space.geometry, space.geometry.radius(self.eps)
        fit = dbscan(space, self._radius, self._enough(space.data.weights), self.device)
        self.labels_, self.core_sample_indices_, self.components_, self._cores = fit
        self.device_ = space.data.rows.device.name
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_cores" in state and not isinstance(self._cores, Memory):
            labels = state["labels_"][state["core_sample_indices_"]] if "labels_" in state else None
            state["_cores"] = Memory(None, state["components_"], labels)
        return state
