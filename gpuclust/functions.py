"""scikit-learn's one-call forms of four estimators. Keywords go to the estimator."""

from typing import Any

from .centroid.kmeans import KMeans
from .density.dbscan import DBSCAN
from .density.mean_shift import MeanShift
from .spectral.spectral_clustering import SpectralClustering


def k_means(
    X: Any, n_clusters: int, *, sample_weight: Any = None, return_n_iter: bool = False, **options: Any
) -> tuple[Any, ...]:
    """Return the centres, labels and inertia of :class:`KMeans`, and its iterations if asked."""
    model = KMeans(n_clusters, **options).fit(X, sample_weight=sample_weight)
    return model.cluster_centers_, model.labels_, model.inertia_, *[model.n_iter_] * return_n_iter


def dbscan(
    X: Any, eps: float = 0.5, *, metric: Any = "minkowski", sample_weight: Any = None, **options: Any
) -> tuple[Any, Any]:
    """Return the core rows' indices and the labels of :class:`DBSCAN`."""
    model = DBSCAN(eps, metric=metric, **options).fit(X, sample_weight=sample_weight)
    return model.core_sample_indices_, model.labels_


def mean_shift(X: Any, **options: Any) -> tuple[Any, Any]:
    """Return the centres and labels of :class:`MeanShift`."""
    model = MeanShift(**options).fit(X)
    return model.cluster_centers_, model.labels_


def spectral_clustering(affinity: Any, **options: Any) -> Any:
    """Return the labels of :class:`SpectralClustering` on a matrix of affinities."""
    return SpectralClustering(affinity="precomputed", **options).fit(affinity).labels_
