"""The tree of merges for each method, and its form as SciPy's linkage matrix."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..engine import devices, host
from ..engine.arrays import is_on_gpu
from ..engine.gate import check_room
from ..engine.inputs import small_array
from ..engine.rows import host_points
from ..metrics.geometry import METRIC, Geometry
from ..metrics.space import Space
from ..parameters import DEVICE, DICT, NONE, check_parameters, one_of, real
from .matrix import ON_SQUARES, matrix_merges
from .spanning_tree import spanning_tree
from .ward import ward_merges

_RULES = {
    "method": one_of(*host.triangle.METHODS),
    "metric": METRIC,
    "p": real(0, closed="right") | NONE,
    "metric_params": DICT | NONE,
    "device": DEVICE,
}
_ALTERNATIVE = 'The "ward" and "single" linkages need no matrix.'


def check_method(method: str, geometry: Geometry) -> None:
    if method in ON_SQUARES and not geometry.is_euclidean:
        raise ValueError(
            f"{geometry.metric} was provided as metric. {method.capitalize()} can only work with euclidean "
            'distances; the "average", "complete" and "single" linkages take any metric.'
        )


def build_tree(space: Space, method: str) -> host.Dendrogram:
    n = space.n_samples
    if not space.data:
        return _of_matrix(space, method)
    # Equal rows merge first under every method, and would otherwise be a mass of ties.
    points = host_points(space.points)
    firsts = host.first_copies(points)
    is_first = firsts == np.arange(n)
    rows, copies = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    merges, sizes = (
        [host.Edges(np.column_stack([firsts[copies], copies]), np.zeros(len(copies)))],
        np.bincount(firsts)[rows],
    )
    if len(rows) > 1 and method == "ward":
        merges += ward_merges(space.device, points[rows], sizes, rows)
    elif len(rows) > 1:
        del points
        block, geometry = space.points.take(rows) if len(copies) else space.points, space.geometry
        if method == "single":
            ends, reduced = spanning_tree(
                geometry.index_of(block), space.device.upload(np.zeros(len(rows))), ordered=True
            )
            merges.append(host.Edges(rows[ends] if len(copies) else ends, geometry.restore(reduced)))
        else:
            _check_room(len(rows), method)
            measure = geometry.measure._replace(finish="none") if method in ON_SQUARES else geometry.measure
            merges += matrix_merges(block.condensed(measure), sizes, rows, method)
    return _assembled(merges, method)


def _check_room(n: int, method: str) -> None:
    check_room(devices.cpu(), 4 * n * (n - 1), f"The {method} linkage of {n:,} rows", _ALTERNATIVE)


def _of_matrix(space: Space, method: str) -> host.Dendrogram:
    n, matrix = space.n_samples, space.points
    if method == "single":
        return _assembled([spanning_tree(space.new_index(), np.zeros(n), ordered=True)], method)
    if sparse.issparse(matrix) or matrix.max() == np.inf:
        raise ValueError(f'The {method} linkage needs every distance, and finite; "single" takes a graph.')
    _check_room(n, method)
    condensed = np.concatenate([matrix[row, row + 1 :] for row in range(n - 1)], dtype=np.float64)
    return _assembled(matrix_merges(condensed, np.ones(n), np.arange(n), method), method)


def _of_condensed(distances: Any, method: str) -> host.Dendrogram:
    condensed = small_array(distances, "X")
    n = math.isqrt(2 * len(condensed)) + 1
    if n * (n - 1) != 2 * len(condensed) or condensed.min() < 0:
        raise ValueError(
            f"A 1-D X is taken for condensed distances, which are n (n - 1) / 2 values of at least 0. Got "
            f"{len(condensed)}, from {condensed.min():g} up. For a single feature, pass X.reshape(-1, 1)."
        )
    if method in ON_SQUARES:
        condensed **= 2
    return _assembled(matrix_merges(condensed, np.ones(n), np.arange(n), method), method, along_tree=False)


def _assembled(merges: list[host.Edges], method: str, along_tree: bool = True) -> host.Dendrogram:
    edges = host.Edges(
        np.concatenate([each.ends for each in merges], dtype=np.int32),
        np.concatenate([each.weights for each in merges]),
    )
    made = np.arange(len(edges.weights))
    if method in ("centroid", "median"):  # their heights can truly fall
        return host.dendrogram_of(edges, made)
    if method == "single" and along_tree:
        return host.dendrogram_of(edges, host.by_weight_and_rows(edges))
    host.keep_above_children(edges, np.zeros(len(made) + 1))
    return host.dendrogram_of(edges, host.by_weight(edges, made))


def sorted_children(tree: host.Dendrogram) -> np.ndarray:
    a, b = tree.children.T
    return np.column_stack([np.minimum(a, b), np.maximum(a, b)]).astype(np.intp)


def linkage(
    X: Any,
    method: str = "single",
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    device: str = "auto",
) -> np.ndarray:
    """Return the tree of merges as SciPy's linkage matrix, for its ``dendrogram`` and ``fcluster``.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features) or (n_samples * (n_samples - 1) / 2,)
        Rows, or condensed distances.
    method : {"single", "ward", "complete", "average", "weighted", "centroid", "median"}, default="single"
        The first two take linear memory on rows; the others hold 4 * n_samples ** 2 bytes.
        "ward", "centroid" and "median" are Euclidean only.
    metric, p, metric_params, device
        As for :class:`DBSCAN`.

    Returns
    -------
    ndarray of shape (n_samples - 1, 4)
        Each merge's two children, its height and its size.
    """
    check_parameters("linkage", _RULES, locals())
    if (len(X.shape) if is_on_gpu(X) or sparse.issparse(X) else np.ndim(X)) == 1:
        tree = _of_condensed(X, method)
    else:
        geometry = Geometry.of(metric, p, metric_params)
        check_method(method, geometry)
        space = Space.of(X, geometry, device)
        space.check_enough(2, "linkage")
        tree = build_tree(space, method)
    return np.column_stack([sorted_children(tree), tree.heights, tree.sizes[len(tree.heights) + 1 :]])
