"""The silhouette (Rousseeuw 1987): at most O(n^2 d) time, and linear memory for any number of clusters."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..engine import host
from ..engine.arrays import is_on_dask
from ..engine.contract import DISTANCE_TOLERANCE, Array, Block, Groups, Measure
from ..engine.rows.resident import ResidentRows
from ..parameters import NONE, RANDOM_STATE, check_parameters, integer
from .clusters import Clusters, scored_geometry, scored_space
from .scatter import Scatter
from .space import Space

_VALUES_AT_ONCE = 1 << 21
_FEWEST_HINTED, _SMALLEST_MEAN_SIZE = 2000, 100  # below either, looking at the means costs more than it saves


class _Measured(NamedTuple):
    rows: np.ndarray  # those that are not noise, in any order
    own_sums: np.ndarray
    foreign_means: np.ndarray


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    noise: Any = None,
    device: str = "auto",
    **metric_params: Any,
) -> Array:
    """Return each row's (b - a) / max(a, b), from -1 to 1.

    Here a is its mean distance to the other rows of its cluster, and b the least mean distance to another
    cluster's. A row that is alone scores 0. Rows labelled ``noise`` are left out, and get NaN.
    ``metric`` is as for :func:`pairwise_distances`. For Dask input the result is a lazy Dask array.
    """
    if is_on_dask(X):
        from .distributed_silhouette import lazy_samples

        return lazy_samples(X, labels, noise, scored_geometry(metric, device, metric_params), device)
    space = scored_space(X, metric, device, metric_params)
    values = silhouettes(space, Clusters.of(labels, space.n_samples, noise))
    return space.deliver(values.astype(space.data.dtype if space.data else space.points.dtype, copy=False))


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise: Any = None,
    device: str = "auto",
    **metric_params: Any,
) -> float:
    """Return the mean of :func:`silhouette_samples` over the rows, or within a sample of ``sample_size``."""
    check_parameters(
        "silhouette_score", {"sample_size": integer(1) | NONE, "random_state": RANDOM_STATE}, locals()
    )

    def sample(n_samples: int) -> np.ndarray | None:
        return check_random_state(random_state).permutation(n_samples)[:sample_size] if sample_size else None

    if is_on_dask(X):
        from .distributed_silhouette import score

        return score(X, labels, noise, scored_geometry(metric, device, metric_params), device, sample)
    space = scored_space(X, metric, device, metric_params)
    clusters = Clusters.of(labels, space.n_samples, noise)
    if (rows := sample(space.n_samples)) is not None:
        space, clusters = space.subset(rows, None), clusters.subset(rows)
    return float(np.nanmean(silhouettes(space, clusters)))


def silhouettes(space: Space, clusters: Clusters) -> np.ndarray:
    clusters.check_count()
    rows, own_sums, nearest = _by_pairs(space, clusters) if space.data else _by_matrix(space.points, clusters)
    values = np.full(space.n_samples, np.nan)
    values[rows] = ratios(own_sums, nearest, clusters.sizes[clusters.codes[rows]])
    return values


def ratios(own_sums: np.ndarray, nearest: np.ndarray, own_sizes: np.ndarray) -> np.ndarray:
    own = own_sums / np.maximum(own_sizes - 1, 1)
    larger = np.maximum(own, nearest)
    return np.divide(nearest - own, larger, out=np.zeros_like(own), where=(larger > 0) & (own_sizes > 1))


def is_on_squares(measure: Measure) -> bool:
    return measure.p == 2 and measure.terms is None and measure.finish in ("none", "half")


def _by_pairs(space: Space, clusters: Clusters) -> _Measured:
    block, measure, device, hints = space.points, space.geometry.measure, space.device, None
    n, k = space.n_samples, len(clusters.sizes)
    on_squares = is_on_squares(measure)
    if (
        (on_squares or space.geometry.is_euclidean)
        and k > 2 - on_squares
        and n >= max(_FEWEST_HINTED, _SMALLEST_MEAN_SIZE * k)
    ):
        scatter = Scatter.of(ResidentRows(block), clusters)
        if on_squares and means_suffice(scatter, block.X.dtype):
            return _by_means(space, clusters, scatter)
        # Neighbours in the order should want the same clusters, so that a device can skip the rest.
        two = device.download(device.block(device.upload(scatter.means)).index(2).nearest_rows(2, block)[0])
        hints = np.where(two[:, 0] == clusters.codes, two[:, 1], two[:, 0])
    rows = clusters.sorted_rows(hints)
    spread = block.take(rows).group_distances(measure, clusters.starts, foreign=True)
    return _Measured(rows, device.download(spread.own_sums), device.download(spread.foreign_means))


def means_suffice(scatter: Scatter, dtype: np.dtype) -> bool:
    """Whether the rounding of the means is too small to show, even beside the tightest cluster."""
    errors = np.sqrt((scatter.means**2).sum(axis=1)) * np.finfo(np.float64).eps
    return bool((errors * (scatter.radii > 0) <= scatter.radii * DISTANCE_TOLERANCE[dtype] / 10).all())


def sums_by_means(queries: Block, scatter: Scatter) -> np.ndarray:
    """The mean squared distance to a cluster is that to its mean, plus its variance: O(n k d) in all."""
    device = queries.device
    table = queries.distances(device.block(device.upload(scatter.means)), Measure(2, "none"))
    return device.download(table) * scatter.sizes + scatter.squares


def _by_means(space: Space, clusters: Clusters, scatter: Scatter) -> _Measured:
    (k, d), parts = scatter.means.shape, []
    rows = np.flatnonzero(clusters.codes < k)
    for some in np.array_split(rows, len(rows) * max(k, d) // _VALUES_AT_ONCE + 1):
        sums = sums_by_means(space.points.take(some), scatter)
        parts.append(_own_and_least(sums, clusters.codes[some], scatter.sizes))
    return _Measured(rows, *np.hstack(parts))


def _by_matrix(matrix: np.ndarray, clusters: Clusters) -> _Measured:
    (codes, sizes), n, k, parts = clusters, len(matrix), len(clusters.sizes), []
    groups, step = Groups(codes, k + 1, np.zeros(n), np.full(n, np.inf)), _VALUES_AT_ONCE // k + 1
    for first in range(0, n, step):
        sums, own = (
            host.given_capped_sums(matrix, first, min(first + step, n), None, groups)[0],
            codes[first : first + step],
        )
        parts.append(_own_and_least(sums[own < k, :k], own[own < k], sizes))
    return _Measured(np.flatnonzero(codes < k), *np.hstack(parts))


def _own_and_least(sums: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    each, means = np.arange(len(codes)), sums / sizes
    means[each, codes] = np.inf
    return np.stack([sums[each, codes], means.min(axis=1)])
