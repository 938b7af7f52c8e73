"""The OPTICS estimator (Ankerst, Breunig, Kriegel and Sander 1999)."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from ..blockwise import blockwise
from ..engine import host
from ..engine.contract import Array
from ..engine.neighbors import Ordering
from ..metrics.geometry import Geometry
from ..metrics.space import Memory, NeighborEstimator
from ..parameters import BOOLEAN, MEMORY, NONE, Rule, integer, one_of, real

_SHARE = Rule(
    lambda value: not isinstance(value, Integral) and real(0, 1, "both").accepts(value),
    "a float in the range [0, 1]",
)


class OPTICS(ClusterMixin, NeighborEstimator):
    """An ordering of the rows in which clusters of any density are valleys of reachability.

    Parameters
    ----------
    min_samples : int or float, default=5
        A row's core distance is that to this many neighbours, itself included.
        A float is a share of the rows.
    max_eps : float, default=inf
        Rows farther apart are not neighbours. A smaller one is faster.
    metric, p, metric_params, device
        As for :class:`DBSCAN`.
    cluster_method : {"xi", "dbscan"}, default="xi"
    eps : float, default=None
        For "dbscan"; None means ``max_eps``.
    xi : float, default=0.05
        For "xi": the least relative step that bounds a cluster.
    predecessor_correction : bool, default=True
    min_cluster_size : int or float, default=None
        For "xi"; None means ``min_samples``.
    algorithm, leaf_size, memory, n_jobs
        Have no effect.

    Attributes
    ----------
    labels_, reachability_, core_distances_, predecessor_ : array of shape (n_samples,)
        By row.
    ordering_ : array of shape (n_samples,)
    cluster_hierarchy_ : ndarray of shape (n_clusters, 2)
        For "xi": each cluster's first and last place in the ordering.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **NeighborEstimator._rules,
        "min_samples": integer(2) | _SHARE,
        "max_eps": real(0, closed="both"),
        "p": real(0, closed="right"),
        "cluster_method": one_of("xi", "dbscan"),
        "eps": real(0, closed="both") | NONE,
        "xi": real(0, 1, "both"),
        "predecessor_correction": BOOLEAN,
        "min_cluster_size": integer(2) | _SHARE | NONE,
        "memory": MEMORY,
    }

    def __init__(
        self,
        *,
        min_samples: float = 5,
        max_eps: float = np.inf,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: Any = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Order the rows of X, and extract clusters."""
        space = self._training_space(X)
        n, geometry, device = space.n_samples, space.geometry, space.device
        eps, min_samples = (
            self.max_eps if self.eps is None else self.eps,
            _count(self.min_samples, n, "min_samples"),
        )
        if self.cluster_method == "dbscan" and eps > self.max_eps:
            raise ValueError(f"Specify an epsilon smaller than {self.max_eps}. Got {eps}.")
        index, radius = space.new_index(), geometry.radius(self.max_eps)
        cores = device.download(index.kth_distances(min_samples))
        cores = np.where(cores <= radius, cores, np.inf)
        walk = index.reachability_order(device.upload(cores), radius)
        walk = walk._replace(reachability=geometry.restore_rooted(walk.reachability))
        core_distances = _restored(geometry, cores)
        if np.isinf(walk.reachability).all():
            warnings.warn(
                "All reachability values are inf. Set a larger max_eps or all data will be considered "
                "outliers.",
                stacklevel=2,
            )
        self.__dict__.pop("cluster_hierarchy_", None)
        if self.cluster_method == "xi":
            self._labels, self._reaches = self._by_xi(walk, min_samples)
        else:
            self._labels, self._reaches = _by_eps(walk, core_distances, eps)
        self._training = Memory.of_all(space, cores)
        self.ordering_, self.reachability_, self.predecessor_ = map(space.deliver, walk)
        self.core_distances_, self.device_ = space.deliver(core_distances), device.name
        self.labels_ = space.deliver(self._labels.copy())
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the label of the training row that reaches each row first, or -1 beyond its cluster's reach.

        That is ``eps`` for "dbscan", and for "xi" the cluster's highest reachability after its first row.
        """
        queries = self._query_space(X)
        index, cores = self._training.search(queries)
        rows, reach = map(queries.device.download, index.nearest_reachable(queries.points, cores))
        labels, heights = self._labels[rows], _restored(queries.geometry, reach)
        return queries.deliver(
            np.where((rows >= 0) & (heights <= np.append(self._reaches, 0)[labels]), labels, -1)
        )

    def _by_xi(self, walk: Ordering, min_samples: int) -> tuple[np.ndarray, np.ndarray]:
        n, heights = len(walk.rows), walk.reachability[walk.rows]
        smallest = (
            min_samples
            if self.min_cluster_size is None
            else _count(self.min_cluster_size, n, "min_cluster_size")
        )
        places = np.full(n + 1, -1)
        places[walk.rows] = np.arange(n)
        predecessors = places[walk.predecessors[walk.rows]] if self.predecessor_correction else None
        self.cluster_hierarchy_ = host.valleys(heights, predecessors, self.xi, min_samples, smallest)
        labels = np.full(n, -1, np.int32)
        host.label_innermost(self.cluster_hierarchy_, labels)
        inner, reaches = (
            np.flatnonzero((labels[1:] == labels[:-1]) & (labels[1:] >= 0)) + 1,
            np.zeros(labels.max() + 1),
        )
        np.maximum.at(reaches, labels[inner], np.where(heights[inner] < np.inf, heights[inner], 0))
        return labels[places[:n]], reaches


def _restored(geometry: Geometry, reduced: np.ndarray) -> np.ndarray:
    """Go through the square root as the walk does, so that equal distances stay equal to the last bit."""
    return geometry.restore_rooted(np.sqrt(reduced) if geometry.p == 2 else reduced)


def _by_eps(walk: Ordering, core_distances: np.ndarray, eps: float) -> tuple[np.ndarray, np.ndarray]:
    """A row that nothing earlier reaches opens a cluster if it is core, and is noise if not."""
    unreached, is_core = walk.reachability > eps, core_distances <= eps
    labels = np.empty(len(walk.rows), np.int32)
    labels[walk.rows] = np.cumsum((unreached & is_core)[walk.rows]) - 1
    labels[unreached & ~is_core] = -1
    return labels, np.full(labels.max() + 1, eps)


def _count(size: float, n_samples: int, name: str) -> int:
    count = max(2, int(size * n_samples)) if size <= 1 else int(size)
    if count > n_samples:
        raise ValueError(
            f"{name} must be no greater than the number of samples ({n_samples}). Got {count}; "
            f"n_samples={n_samples}."
        )
    return count
