"""The HDBSCAN estimator (Campello, Moulavi and Sander 2013)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from ..blockwise import blockwise
from ..engine import host
from ..engine.arrays import home_of
from ..engine.contract import Array
from ..engine.rows import host_points
from ..hierarchy.spanning_tree import spanning_tree
from ..metrics.space import Memory, NeighborEstimator, Space
from ..parameters import BOOLEAN, NONE, Rule, check_parameters, integer, one_of, real
from .representatives import medoid, members_of
from .stability import Choice, Flat, as_table, flatten, scores

_CUT_PARAMETERS = (
    "min_cluster_size",
    "cluster_selection_method",
    "cluster_selection_epsilon",
    "max_cluster_size",
    "allow_single_cluster",
)


class HDBSCAN(ClusterMixin, NeighborEstimator):
    """Clusters of varying density, from the exact spanning tree under mutual reachability.

    Edges of equal weight are cut together, so the order of the rows never changes the partition.

    Parameters
    ----------
    min_cluster_size : int, default=5
    min_samples : int, default=None
        A row's core distance is that to this many neighbours, itself included.
        None means ``min_cluster_size``.
    cluster_selection_epsilon : float, default=0.0
        Clusters that split at a smaller distance stay together.
    max_cluster_size : int, default=None
        For "eom".
    metric, metric_params, device
        As for :class:`DBSCAN`. The order of "minkowski" is ``metric_params["p"]``.
    alpha : float, default=1.0
        Divides the distances between rows, but not the core distances.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The most stable clusters, or the finest.
    allow_single_cluster : bool, default=False
    store_centers : {None, "centroid", "medoid", "both"}, default=None
        Medoids take time quadratic in the size of a cluster.
    algorithm, leaf_size, n_jobs, copy
        Have no effect.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Clusters are numbered by their first row; noise is -1.
    probabilities_ : array of shape (n_samples,)
        Strength of membership, from 0 to 1.
    outlier_scores_ : array of shape (n_samples,)
        GLOSH, from 0 to 1.
    condensed_tree_ : structured ndarray
        Fields ``parent``, ``child``, ``lambda_val`` and ``child_size``. Rows are the nodes under
        ``n_samples``, and that is the root.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        If ``store_centers`` asks for them.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **NeighborEstimator._rules,
        "min_cluster_size": integer(2),
        "min_samples": integer(1) | NONE,
        "cluster_selection_epsilon": real(0),
        "max_cluster_size": integer(1) | NONE,
        "alpha": real(0, closed="neither"),
        "cluster_selection_method": one_of("eom", "leaf"),
        "allow_single_cluster": BOOLEAN,
        "store_centers": one_of("centroid", "medoid", "both") | NONE,
        "copy": BOOLEAN | one_of("warn"),
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool | str = True,
        device: str = "auto",
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the hierarchy of the rows of X, and choose clusters from it."""
        space = self._training_space(X)
        if self.store_centers and not space.data:
            raise ValueError("Cannot store centers when using a precomputed distance matrix, or a function.")
        if self.store_centers in ("centroid", "both") and (
            space.table is not None or self.metric == "circular"
        ):
            raise ValueError('Categories and angles have no average: use store_centers="medoid".')
        if space.n_samples == 1:
            raise ValueError("n_samples=1 while HDBSCAN requires more than one sample")
        self._min_samples, self._alpha = self.min_samples or self.min_cluster_size, self.alpha
        space.check_min_samples(self._min_samples)
        index = space.new_index()
        cores = self._cores(space, index.kth_distances(self._min_samples))
        edges = spanning_tree(index, cores)
        del index
        tree = host.dendrogram_of(edges, host.by_weight(edges))
        self._tree = tree._replace(heights=space.geometry.restore(tree.heights) / self.alpha)
        self._condensed, self._flat = self._cut(self.__dict__)
        strengths, outlier_scores = scores(self._condensed, self._flat)
        self._store_centers(space, strengths)
        self._training = Memory.of_all(space, cores)
        self.probabilities_, self.outlier_scores_ = space.deliver(strengths), space.deliver(outlier_scores)
        self.labels_, self.device_ = space.deliver(self._flat.labels.copy()), space.device.name
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the label of the nearest training row by reachability, or -1 beyond its cluster's reach."""
        queries = self._query_space(X)
        index, cores = self._training.search(queries)
        own = self._cores(queries, index.kth_distances(self._min_samples, queries.points))
        rows, reach, own = map(
            queries.device.download, (*index.nearest_reachable(queries.points, cores), own)
        )
        labels, heights = (
            self._flat.labels[rows],
            queries.geometry.restore(np.maximum(reach, own)) / self._alpha,
        )
        return queries.deliver(np.where(heights <= np.append(self._flat.reaches, 0)[labels], labels, -1))

    def recut(self, min_cluster_size: int | None = None, **selection: Any) -> Array:
        """Return the labels of a fit with other selection parameters and the same ``min_samples``.

        It takes linear time and leaves the model as it is.
        ``selection`` may hold ``cluster_selection_method``,
        ``cluster_selection_epsilon``, ``max_cluster_size`` and ``allow_single_cluster``.
        """
        self._require_fit()
        if others := sorted(set(selection) - set(_CUT_PARAMETERS)):
            raise TypeError(f"recut cannot change {others}: fit anew.")
        values = (
            vars(self)
            | selection
            | ({} if min_cluster_size is None else {"min_cluster_size": min_cluster_size})
        )
        check_parameters("HDBSCAN.recut", self._rules, values)
        return home_of(self.labels_).upload(self._cut(values)[1].labels)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """Return DBSCAN's clusters without their border rows, from the edges shorter than
        ``cut_distance``.
        """
        self._require_fit()
        check_parameters(
            "dbscan_clustering",
            {"cut_distance": real(0, closed="both"), "min_cluster_size": integer(1)},
            locals(),
        )
        tops = host.tops_after(self._tree, int(self._tree.heights.searchsorted(cut_distance)))
        labels = host.numbered_by_first_row(np.where(self._tree.sizes[tops] >= min_cluster_size, tops, -1))[0]
        return home_of(self.labels_).upload(labels)

    @property
    def condensed_tree_(self) -> np.ndarray:
        self._require_fit()
        return as_table(self._condensed)

    def _cores(self, space: Space, kth: Array) -> Array:
        """Dividing the distances by alpha orders the edges as multiplying the cores by it does."""
        if self._alpha == 1:
            return kth
        geometry, device = space.geometry, space.device
        return device.upload(geometry.reduce(geometry.restore(device.download(kth)) * self._alpha))

    def _cut(self, values: dict[str, Any]) -> tuple[host.Condensed, Flat]:
        size, *choice = (values[name] for name in _CUT_PARAMETERS)
        condensed = host.condense(self._tree, int(size))
        return condensed, flatten(condensed, Choice(*choice))

    def _store_centers(self, space: Space, strengths: np.ndarray) -> None:
        for name in ("centroids_", "medoids_"):
            self.__dict__.pop(name, None)
        if not (self.store_centers and space.data):
            return
        X, clusters = host_points(space.data.rows.whole()), members_of(self._flat.labels)
        if self.store_centers != "medoid":
            self.centroids_ = np.reshape(
                [np.average(X[rows], 0, strengths[rows]) for rows in clusters], (-1, X.shape[1])
            )
        if self.store_centers != "centroid":
            measure = space.geometry.measure
            best = [rows[medoid(space.points.take(rows), strengths[rows], measure)] for rows in clusters]
            self.medoids_ = space.as_given(np.array(best, np.int64), X[best])
