"""One estimator fitted at many k, on rows that reach the device once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..centroid.kmedoids import KMedoids
from ..engine import devices
from ..engine.arrays import to_host
from ..engine.rows.resident import ResidentRows
from ..estimator import Estimator
from ..hierarchy.agglomerative import AgglomerativeClustering
from ..metrics.clusters import Clusters
from ..metrics.scatter import Scatter
from ..metrics.silhouette import silhouettes
from ..metrics.space import Space, SpaceEstimator
from ..parameters import real


class Trial(NamedTuple):
    k: int
    model: Any
    labels: np.ndarray
    scores: dict[str, float]


def fitter(estimator: Any, X: Any, space: Space) -> Callable[[int], Trial]:
    """Return a function that fits a copy of the estimator at k. A hierarchy is built only once."""
    name = next((name for name in ("n_clusters", "n_components") if name in estimator.get_params()), None)
    if name is None:
        raise ValueError(
            f"{type(estimator).__name__} has no n_clusters or n_components to choose. Density methods find "
            "the number of clusters themselves; suggest_eps helps with DBSCAN."
        )
    _check_floor(getattr(estimator, "reg_covar", 0), space)
    given = (
        X
        if not isinstance(estimator, Estimator)
        else space
        if isinstance(estimator, SpaceEstimator)
        else space.data
    )
    trees: list[AgglomerativeClustering] = []

    def fit(k: int) -> Trial:
        model = clone(estimator).set_params(**{name: k})
        if isinstance(model, AgglomerativeClustering):
            if not trees:
                graph = model.connectivity(X) if callable(model.connectivity) else model.connectivity
                trees.append(
                    model.set_params(n_clusters=1, distance_threshold=None, connectivity=graph).fit(given)
                )
            model = trees[0].with_clusters(k)
            labels = model.labels_
        else:
            labels = model.fit_predict(given)
        scores = {"bic": float(model.bic(given))} if hasattr(model, "bic") else {}
        if isinstance(model, KMedoids):
            scores["cost"] = model.inertia_
        return Trial(k, model, np.asarray(to_host(labels)), scores)

    return fit


def _check_floor(reg_covar: Any, space: Space) -> None:
    if space.data and real(0).accepts(reg_covar) and reg_covar > space.data.survey.variances.max():
        raise ValueError(
            f"reg_covar={reg_covar:g} exceeds the variance of every column, so every k would fit alike: "
            "rescale X, or lower reg_covar."
        )


def merged(trial: Trial, space: Space) -> Trial:
    """Return k-means at k - 1, started from the cheapest merge of two of a trial's clusters."""
    centers, sizes = (
        trial.model.cluster_centers_.astype(np.float64),
        np.bincount(trial.labels, minlength=trial.k).clip(1),
    )
    partners, costs = devices.cpu().block(centers).weighted(sizes).index(2).ward_nearest(np.arange(trial.k))
    pair = [costs.argmin(), partners[costs.argmin()]]
    start = np.vstack([np.delete(centers, pair, axis=0), np.average(centers[pair], 0, sizes[pair])])
    model = clone(trial.model).set_params(n_clusters=trial.k - 1, init=start, n_init=1).fit(space.data)
    return Trial(trial.k - 1, model, to_host(model.labels_), {})


def linear_scores(space: Space, clusters: Clusters) -> dict[str, float]:
    """Return the scores that come from means, if the metric has any."""
    if not space.geometry.has_means:
        return {}
    scatter = Scatter.of(ResidentRows(space.points), clusters)
    return {
        "inertia": scatter.inertia().within,
        "r_squared": scatter.r_squared(),
        "calinski_harabasz": scatter.calinski_harabasz() if clusters.are_comparable else math.nan,
        "davies_bouldin": scatter.davies_bouldin() if clusters.are_comparable else math.nan,
    }


def scores_of(space: Space, labels: np.ndarray, sample: np.ndarray | None) -> dict[str, float]:
    """Return the scores that the metric and the number of clusters allow, without the noise."""
    clusters = Clusters.of(labels, space.n_samples, -1)
    clusters.check_count(1)
    scores = {"clusters": len(clusters.sizes), "noise": 1 - clusters.n_members / space.n_samples}
    scores |= linear_scores(space, clusters)
    if sample is not None:
        space, clusters = space.subset(sample, None), clusters.subset(sample)
    return scores | {
        "silhouette": float(np.nanmean(silhouettes(space, clusters))) if clusters.are_comparable else math.nan
    }
