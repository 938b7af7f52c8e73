"""Distances between rows, scores of a clustering, and scores that compare two partitions.

Names load on first use. Importing them here would hold this package's import lock while taking its modules',
and a thread that imports an estimator takes the same locks in the other order.
"""

from typing import TYPE_CHECKING, Any

from .. import _first_use

if TYPE_CHECKING:
    from .gower import Gower as Gower
    from .information import adjusted_mutual_info_score as adjusted_mutual_info_score
    from .information import completeness_score as completeness_score
    from .information import homogeneity_completeness_v_measure as homogeneity_completeness_v_measure
    from .information import homogeneity_score as homogeneity_score
    from .information import mutual_info_score as mutual_info_score
    from .information import normalized_mutual_info_score as normalized_mutual_info_score
    from .information import v_measure_score as v_measure_score
    from .information import variation_of_information as variation_of_information
    from .matching import clustering_accuracy as clustering_accuracy
    from .matching import match_labels as match_labels
    from .matching import purity_score as purity_score
    from .pair_counts import adjusted_rand_score as adjusted_rand_score
    from .pair_counts import contingency_matrix as contingency_matrix
    from .pair_counts import fowlkes_mallows_score as fowlkes_mallows_score
    from .pair_counts import n_partitions as n_partitions
    from .pair_counts import pair_confusion_matrix as pair_confusion_matrix
    from .pair_counts import rand_score as rand_score
    from .pairwise import pairwise_distances as pairwise_distances
    from .scatter import calinski_harabasz_score as calinski_harabasz_score
    from .scatter import davies_bouldin_score as davies_bouldin_score
    from .scatter import inertia as inertia
    from .scatter import r_squared as r_squared
    from .scatter import semi_partial_r_squared as semi_partial_r_squared
    from .separation import dbcv_score as dbcv_score
    from .separation import dunn_index as dunn_index
    from .silhouette import silhouette_samples as silhouette_samples
    from .silhouette import silhouette_score as silhouette_score

_HOMES = {
    "Gower": ".gower",
    "adjusted_mutual_info_score": ".information",
    "completeness_score": ".information",
    "homogeneity_completeness_v_measure": ".information",
    "homogeneity_score": ".information",
    "mutual_info_score": ".information",
    "normalized_mutual_info_score": ".information",
    "v_measure_score": ".information",
    "variation_of_information": ".information",
    "clustering_accuracy": ".matching",
    "match_labels": ".matching",
    "purity_score": ".matching",
    "adjusted_rand_score": ".pair_counts",
    "contingency_matrix": ".pair_counts",
    "fowlkes_mallows_score": ".pair_counts",
    "n_partitions": ".pair_counts",
    "pair_confusion_matrix": ".pair_counts",
    "rand_score": ".pair_counts",
    "pairwise_distances": ".pairwise",
    "calinski_harabasz_score": ".scatter",
    "davies_bouldin_score": ".scatter",
    "inertia": ".scatter",
    "r_squared": ".scatter",
    "semi_partial_r_squared": ".scatter",
    "dbcv_score": ".separation",
    "dunn_index": ".separation",
    "silhouette_samples": ".silhouette",
    "silhouette_score": ".silhouette",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    return _first_use(globals(), name)


def __dir__() -> list[str]:
    return __all__
