"""HDBSCAN from its definition: lower a threshold through every distinct weight of the full matrix."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpuclust.engine import reference


def mutual_reachability(distances, min_samples):
    cores = np.sort(distances)[:, min_samples - 1]
    return np.maximum(distances, np.maximum.outer(cores, cores))


def _best_clusters(edges, rows, birth, smallest, leaf, is_root=False):
    """Return the stability and the clusters of the best choice among these rows."""
    members, stability, children = rows, 0.0, []
    while len(members) and not children:
        height = reference.spanning_weights(edges[np.ix_(members, members)])[-1]
        density = 1 / height if height else np.inf
        pieces = connected_components(edges[np.ix_(members, members)] < height, directed=False)[1]
        large = [members[pieces == piece] for piece in np.flatnonzero(np.bincount(pieces) >= smallest)]
        staying = large[0] if len(large) == 1 else members[:0]
        stability += (len(members) - len(staying)) * (density - birth)
        members, children = staying, large if len(large) > 1 else []
    below = [_best_clusters(edges, child, density, smallest, leaf) for child in children]
    total = sum(value for value, _ in below)
    if is_root or (children and (leaf or total > stability * (1 + 1e-12))):
        return total, [cluster for _, clusters in below for cluster in clusters]
    return stability, [rows]


def hdbscan_labels(distances, min_cluster_size, min_samples, leaf=False):
    edges, labels = mutual_reachability(distances, min_samples), np.full(len(distances), -1)
    clusters = _best_clusters(edges, np.arange(len(edges)), 0.0, min_cluster_size, leaf, is_root=True)[1]
    for label, rows in enumerate(sorted(clusters, key=min)):
        labels[rows] = label
    return labels
