"""Distances between rows, and scores that compare two partitions."""

from .information import (
    adjusted_mutual_info_score,
    completeness_score,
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
    rand_score,
)
from .pairwise import pairwise_distances

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "clustering_accuracy",
    "completeness_score",
    "contingency_matrix",
    "fowlkes_mallows_score",
    "homogeneity_score",
    "match_labels",
    "mutual_info_score",
    "n_partitions",
    "normalized_mutual_info_score",
    "pairwise_distances",
    "purity_score",
    "rand_score",
    "v_measure_score",
    "variation_of_information",
]
