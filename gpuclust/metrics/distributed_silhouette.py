"""The silhouette of rows on Dask's workers: O(n^2 d) time over pairs of parts, and linear memory.

The rows are shuffled into the order of their clusters. Each part then meets all of them in that order, so a
row needs only one unfinished sum: that of the cluster which the latest tile ended in.
"""

import operator
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..engine.contract import Block, Groups
from ..engine.rows import cluster
from ..engine.rows.cluster import Task
from ..engine.rows.resident import ResidentRows
from .block_pairs import DistributedSpace, Part, edges_for, shuffled, swept
from .clusters import Clusters
from .geometry import Geometry
from .scatter import Scatter
from .silhouette import is_on_squares, means_suffice, ratios, sums_by_means

_TILE_ROWS, _VALUES_AT_ONCE = 8192, 1 << 21
_MEMBER = np.dtype([("place", np.int64), ("code", np.int32), ("size", np.int64)])  # a part's labels


class _Tally(NamedTuple):
    own_sums: np.ndarray
    foreign_means: np.ndarray
    open_sums: np.ndarray  # of the distances to the unfinished cluster
    n_open: int  # its rows so far


def lazy_samples(X: Any, labels: Any, noise: Any, geometry: Geometry, device: str) -> Any:
    space = DistributedSpace.of(X, geometry, device)
    n, dtype = space.edges[-1], space.data.dtype
    parts = _scored(space, Clusters.of(labels, n, noise), np.arange(n), device)
    runs = space.in_row_order(parts, dtype.type(np.nan))
    return cluster.lazy_rows(runs, np.diff(space.edges).tolist(), np.empty(0, dtype))


def score(
    X: Any, labels: Any, noise: Any, geometry: Geometry, device: str, sample: Callable[[int], Any]
) -> float:
    """``sample(n_samples)`` returns the rows to score within, or None for all."""
    space = DistributedSpace.of(X, geometry, device)
    n = space.edges[-1]
    clusters, rows = Clusters.of(labels, n, noise), sample(n)
    clusters, rows = (clusters, np.arange(n)) if rows is None else (clusters.subset(rows), rows)
    parts = _scored(space, clusters, rows, device)
    sums = [cluster.task(lambda part: part.labels.sum(), part) for part in parts]
    return float(cluster.reduced(operator.add, sums) / clusters.n_members)


def _scored(space: DistributedSpace, clusters: Clusters, rows: np.ndarray, device: str) -> list[Task]:
    """Return those of the rows that are not noise, labelled with their silhouettes among the rest."""
    clusters.check_count()
    parts, step = cluster.persist(_by_cluster(space, clusters, rows)), partial(_meet, space.geometry, device)
    return [cluster.task(_finish, swept(step, None, own, parts), own) for own in parts]


def _by_cluster(space: DistributedSpace, clusters: Clusters, rows: np.ndarray) -> list[Task]:
    order, members = clusters.sorted_rows(), np.full(space.edges[-1], -1, _MEMBER)
    codes, edges = clusters.codes[order], edges_for(len(order), space.geometry.width)
    for name, values in ("place", np.arange(len(order))), ("code", codes), ("size", clusters.sizes[codes]):
        members[name][rows[order]] = values
    runs = [
        cluster.task(Part.labelled, run, cluster.constant(share))
        for run, share in zip(space.runs, np.split(members, space.edges[1:-1]), strict=True)
    ]
    return [cluster.task(_by_place, part) for part in shuffled(runs, partial(_split, edges), len(edges) - 1)]


def _by_place(part: Part) -> Part:
    return part[part.labels["place"].argsort()]


def _split(edges: list[int], run: Part) -> list[Part]:
    run = _by_place(run)
    return [run[first:end] for first, end in pairwise(run.labels["place"].searchsorted(edges))]


def _meet(geometry: Geometry, device: str, tally: _Tally | None, own: Part, other: Part) -> _Tally:
    n, queries = len(own), own.block(device)
    tally = tally or _Tally(np.zeros(n), np.full(n, np.inf), np.zeros(n), 0)
    own_sums, least, open_sums, n_open = *(each.copy() for each in tally[:3]), tally.n_open
    for tile in (other[first : first + _TILE_ROWS] for first in range(0, len(other), _TILE_ROWS)):
        groups = Clusters.of(tile.labels["code"], len(tile), None)
        heads, counts = tile.labels[groups.starts[:-1]], groups.sizes.copy()
        counts[0] += n_open
        is_whole = counts == heads["size"]
        sums_of, step = _summing(geometry, tile.block(device), groups)
        for some in (slice(first, first + step) for first in range(0, n, step)):
            sums = sums_of(queries.device.block(queries.X[some]))
            sums[:, 0] += open_sums[some]
            is_own = own.labels["code"][some, None] == heads["code"]
            own_sums[some] += sums.sum(axis=1, where=is_whole & is_own)
            means = (sums / counts).min(axis=1, where=is_whole & ~is_own, initial=np.inf)
            least[some], open_sums[some] = np.minimum(least[some], means), sums[:, -1] * ~is_whole[-1]
        n_open = 0 if is_whole[-1] else counts[-1]
    return _Tally(own_sums, least, open_sums, n_open)


def _summing(geometry: Geometry, tile: Block, groups: Clusters) -> tuple[Callable[[Block], np.ndarray], int]:
    """Return a function that sums queries' distances to each group, and how many it should take at once."""
    device, measure, n, k = tile.device, geometry.measure, len(groups.codes), len(groups.sizes)
    if is_on_squares(measure):
        scatter, factor = Scatter.of(ResidentRows(tile), groups), 0.5 if measure.finish == "half" else 1
        if means_suffice(scatter, tile.X.dtype):
            return lambda queries: factor * sums_by_means(queries, scatter), _VALUES_AT_ONCE // k + 1
    if geometry.is_euclidean and device.name == "cpu":  # from a GPU, the table would cost more than it saves

        def by_table(queries: Block) -> np.ndarray:
            table = queries.pairwise(tile, squared=False)
            return np.add.reduceat(table, groups.starts[:-1], axis=1).astype(np.float64)

        return by_table, _VALUES_AT_ONCE // n + 1
    uncapped = Groups(device.upload(groups.codes), k, *map(device.upload, (np.zeros(n), np.full(n, np.inf))))
    return (
        lambda queries: device.download(tile.capped_sums(queries, measure, uncapped)[0]),
        _VALUES_AT_ONCE // k + 1,
    )


def _finish(tally: _Tally, own: Part) -> Part:
    return own.labelled(ratios(tally.own_sums, tally.foreign_means, own.labels["size"]))
