"""Distances between rows, scores of a clustering, and scores that compare two partitions."""

from .gower import Gower
from .information import (
    adjusted_mutual_info_score,
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    v_measure_score,
    variation_of_information,
)
from .matching import clustering_accuracy, match_labels, purity_score
from .pair_counts import (
    adjusted_rand_score,
    contingency_matrix,
    fowlkes_mallows_score,
    n_partitions,
    pair_confusion_matrix,
    rand_score,
)
from .pairwise import pairwise_distances
from .scatter import calinski_harabasz_score, davies_bouldin_score, inertia, r_squared, semi_partial_r_squared
from .separation import dbcv_score, dunn_index
from .silhouette import silhouette_samples, silhouette_score

__all__ = [
    "Gower",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "clustering_accuracy",
    "completeness_score",
    "contingency_matrix",
    "davies_bouldin_score",
    "dbcv_score",
    "dunn_index",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "inertia",
    "match_labels",
    "mutual_info_score",
    "n_partitions",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "pairwise_distances",
    "purity_score",
    "r_squared",
    "rand_score",
    "semi_partial_r_squared",
    "silhouette_samples",
    "silhouette_score",
    "v_measure_score",
    "variation_of_information",
]
