"""The AgglomerativeClustering estimator."""

import heapq
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from ..blockwise import blockwise
from ..engine import host
from ..engine.arrays import home_of, to_host
from ..engine.contract import Array
from ..metrics.geometry import METRIC
from ..metrics.space import Memory, SpaceEstimator
from ..parameters import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    DEVICE,
    DICT,
    MEMORY,
    NONE,
    Rule,
    check_parameters,
    integer,
    one_of,
    real,
)
from .constrained import connected_pairs, constrained_merges
from .trees import build_tree, check_method, sorted_children


class AgglomerativeClustering(ClusterMixin, SpaceEstimator):
    """Clusters from merging the closest pair again and again. Ward and single linkage take linear memory.

    Parameters
    ----------
    n_clusters : int or None, default=2
    metric, metric_params
        As for :class:`DBSCAN`. Ward is Euclidean only.
    connectivity : sparse matrix, array-like or callable, default=None
        Which rows are neighbours; only neighbouring clusters merge.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        Without ``connectivity``, "complete" and "average" hold 4 * n_samples ** 2 bytes.
    distance_threshold : float, default=None
        In place of ``n_clusters``: make only the merges below this height.
    memory, compute_full_tree, compute_distances
        Have no effect: the whole tree and its heights are always kept.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    children_ : ndarray of shape (n_samples - 1, 2)
    distances_ : ndarray of shape (n_samples - 1,)
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    device_ : str
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1) | NONE,
        "metric": METRIC,
        "metric_params": DICT | NONE,
        "memory": MEMORY,
        "connectivity": ARRAY | CALLABLE | NONE,
        "compute_full_tree": one_of("auto") | BOOLEAN,
        "linkage": one_of("ward", "complete", "average", "single"),
        "distance_threshold": real(0) | NONE,
        "compute_distances": BOOLEAN,
        "device": DEVICE,
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        metric_params: dict[str, Any] | None = None,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.metric_params = metric_params
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree of the rows of X, and cut it."""
        space = self._training_space(X)
        space.check_enough(2, "AgglomerativeClustering")
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other needs to "
                "be None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        check_method(self.linkage, space.geometry)
        self.n_leaves_, self.n_connected_components_ = space.n_samples, 1
        self._check_count(self.n_clusters or 1)
        if self.connectivity is None:
            self._tree = build_tree(space, self.linkage)
        else:
            graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
            pairs, self.n_connected_components_ = connected_pairs(graph, space)
            self._tree = host.dendrogram_of(
                constrained_merges(space, pairs, self.linkage), np.arange(space.n_samples - 1)
            )
        self.children_, self.distances_ = sorted_children(self._tree), self._tree.heights
        self.n_clusters_ = self.n_clusters or int((self.distances_ >= self.distance_threshold).sum()) + 1
        self._labels, self._training = (
            self._cut(self.n_clusters_),
            Memory.of_all(space, np.zeros(space.n_samples)),
        )
        self.labels_, self.device_ = space.deliver(self._labels.copy()), space.device.name
        return self

    def cut(self, n_clusters: int) -> Array:
        """Return the labels of a fit with another number of clusters, and leave the model as it is."""
        self._require_fit()
        check_parameters("cut", {"n_clusters": integer(1)}, locals())
        self._check_count(n_clusters)
        return home_of(self.labels_).upload(self._cut(n_clusters))

    def with_clusters(self, n_clusters: int) -> Self:
        """Return the model that a fit with another number of clusters would give. It shares the tree."""
        labels, other = self.cut(n_clusters), type(self)()
        changed = {"n_clusters": n_clusters, "n_clusters_": n_clusters, "distance_threshold": None}
        other.__dict__.update(vars(self), **changed, labels_=labels, _labels=to_host(labels).copy())
        return other

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the label of each row's nearest training row."""
        queries = self._query_space(X)
        return queries.deliver(np.append(self._labels, np.int32(-1))[self._training.nearest(queries)])

    def _check_count(self, n_clusters: int) -> None:
        if n_clusters > self.n_leaves_:
            raise ValueError(
                f"Cannot extract more clusters than samples: {n_clusters} clusters were given for a tree "
                f"with {self.n_leaves_} leaves."
            )

    def _cut(self, n_clusters: int) -> np.ndarray:
        """Clusters are numbered as in scikit-learn: by their place in a heap, after undoing the
        last merges.
        """
        n, heap = self.n_leaves_, [-(2 * self.n_leaves_ - 2)]
        for first, second in self.children_[:-n_clusters:-1].tolist():
            heapq.heappush(heap, -first)
            heapq.heappushpop(heap, -second)
        numbers = np.empty(2 * n - 1, np.int32)
        numbers[np.negative(heap)] = np.arange(n_clusters)
        return numbers[host.tops_after(self._tree, n - n_clusters)]
