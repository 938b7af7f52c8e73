"""Scores from the gaps between clusters of any shape: Dunn's (1974), and DBCV (Moulavi et al. 2014).

Both take time quadratic in the clusters' sizes, and linear memory.
"""

from typing import Any

import numpy as np

from ..engine import host
from ..engine.rows import host_points
from ..hierarchy.spanning_tree import spanning_tree
from ..parameters import NONE, check_parameters, real
from .clusters import Clusters, scored_space
from .space import Space


def dunn_index(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    noise: Any = None,
    device: str = "auto",
    **metric_params: Any,
) -> float:
    """Return the least distance between two clusters' rows, over the largest within one. Higher is better.

    It is 0 if clusters share a point, and else infinite if every cluster is a single point.
    """
    space = scored_space(X, metric, device, metric_params)
    clusters = Clusters.of(labels, space.n_samples, noise)
    clusters.check_count()
    rows = clusters.sorted_rows()
    if space.data:
        spread = space.points.take(rows).group_distances(
            space.geometry.measure, clusters.starts, foreign=False
        )
        diameter = space.device.download(spread.farthest).max()
    else:
        diameter = max(
            space.points[row, members].max()
            for members in np.split(rows, clusters.starts[1:-1])
            for row in members
        )
    gap = _gaps(space, clusters, rows, np.zeros(len(rows))).min()
    return float(gap / diameter) if diameter else np.inf if gap else 0.0


def dbcv_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    noise: Any = None,
    dimension: float | None = None,
    device: str = "auto",
    **metric_params: Any,
) -> float:
    """Return how much sparser the clusters' surroundings are than their insides, from -1 to 1.

    Rows labelled ``noise``, and clusters of one row, score 0; so does all of X with under two other clusters.
    ``dimension`` is that of the density: the number of columns by default, and required for
    ``metric="precomputed"``. The authors' own figures use ``metric="sqeuclidean"``.
    """
    check_parameters("dbcv_score", {"dimension": real(0, closed="neither") | NONE}, locals())
    space = scored_space(X, metric, device, metric_params)
    if dimension is None and space.geometry.metric == "precomputed":
        raise ValueError("DBCV on precomputed distances needs the data's dimension.")
    clusters, dimension = Clusters.of(labels, space.n_samples, noise), dimension or space.columns.shape[1]
    scored = np.flatnonzero(clusters.sizes > 1)
    if len(scored) < 2:
        return 0.0
    members = np.split(clusters.sorted_rows(), clusters.starts[1:-1])
    inner, cores, sparseness = zip(
        *(_inside(space, members[each], dimension) for each in scored), strict=True
    )
    gaps = _gaps(space, clusters, np.concatenate(inner), space.geometry.reduce(np.concatenate(cores)))[scored]
    larger = np.maximum(gaps, sparseness)
    validity = np.divide(gaps - sparseness, larger, out=np.zeros_like(gaps), where=larger > 0)
    return float(validity @ clusters.sizes[scored] / space.n_samples)


def _inside(space: Space, rows: np.ndarray, dimension: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the inner rows of a cluster's tree, their cores, and the heaviest edge between them."""
    points = space.subset(rows, None).points
    if space.data:
        cores, edges = host.density_tree(host_points(points), space.geometry.measure, dimension)
    else:
        cores, edges = host.density_tree(points.astype(np.float64), None, dimension)
    inner = np.bincount(edges.ends.ravel()) > (len(rows) > 2)
    weights = edges.weights[inner[edges.ends].all(axis=1)]
    return rows[inner], cores[inner], (weights if len(weights) else edges.weights).max()


def _gaps(space: Space, clusters: Clusters, rows: np.ndarray, cores: np.ndarray) -> np.ndarray:
    """Return each cluster's cheapest edge to another among some rows, from their spanning tree."""
    tree = spanning_tree(space.subset(rows, None).new_index(), space.device.upload(cores))
    ends, gaps = clusters.codes[rows[tree.ends]], np.full(len(clusters.sizes), np.inf)
    crossing = ends[:, 0] != ends[:, 1]
    np.minimum.at(gaps, ends[crossing], tree.weights[crossing, None])
    return space.geometry.restore(gaps)
