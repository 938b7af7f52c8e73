"""Rows on Dask's workers under a metric, in parts that meet two at a time.

A task holds two parts, or one part's worth of pieces. Parts are host arrays, so that they can travel and
spill; a task puts them on its worker's device. Their sizes follow from the shape of X, not from its chunks.
With P parts, a shuffle or a sweep over all pairs takes O(P^2) tasks.
"""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from ..engine import devices
from ..engine.arrays import to_host
from ..engine.contract import Block
from ..engine.gate import Admitted, admit
from ..engine.rows import cluster, host_points
from ..engine.rows.cluster import Task
from ..engine.rows.distributed import DistributedRows
from ..engine.rows.resident import ResidentRows
from . import charts
from .geometry import Geometry

# Enough parts to occupy a few workers, unless they would be too small to pay for their tasks, or too large.
_USUAL_PARTS, _FEWEST_ROWS, _MOST_ROWS, _MOST_VALUES = 16, 4096, 1 << 22, 1 << 25
_SENT_AHEAD = 4  # parts that may wait for one sweep


@dataclasses.dataclass(frozen=True)
class Part:
    """Some rows, perhaps none."""

    rows: np.ndarray  # their int64 numbers
    points: np.ndarray
    weights: np.ndarray | None = None
    labels: Any = None

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*cast(Any, (None if each[0] is None else np.concatenate(each) for each in fields)))

    def __len__(self) -> int:
        return len(self.rows)

    def __sizeof__(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if each is not None)

    def __getitem__(self, which: Any) -> "Part":
        return Part(*cast(Any, (None if each is None else each[which] for each in vars(self).values())))

    def labelled(self, labels: np.ndarray) -> "Part":
        return Part(self.rows, self.points, None, labels)

    def block(self, device: str) -> Block:
        chosen = devices.choose(device)
        return chosen.block(chosen.upload(self.points)).weighted(self.weights)


class DistributedSpace(NamedTuple):
    geometry: Geometry  # fitted
    data: Admitted
    edges: list[int]  # the first row of each run, and the end
    given: list[Task]  # runs of consecutive rows, as admitted

    @classmethod
    def of(cls, X: Any, geometry: Geometry, device: str, **options: Any) -> "DistributedSpace":
        """The options are the gate's."""
        _check_metric(geometry)
        data = admit(X, device, streams=True, **options)
        rows, edges = cast(DistributedRows, data.rows), edges_for(data.rows.n_samples, data.rows.n_features)
        chunks = rows.tasks(rows.map(_as_part, rows.firsts))
        given = [_run_of(chunks, rows.edges, first, end) for first, end in pairwise(edges)]
        return cls(_fitted(geometry, data), data, edges, cluster.persist(given))

    @property
    def runs(self) -> list[Task]:
        """The runs, in the coordinates that the engine measures."""
        bare = self.data._replace(rows=cast(Any, None), weights=None, columns=None)
        return [cluster.task(partial(_charted, self.geometry, bare), run) for run in self.given]

    def in_row_order(self, parts: Sequence[Task], fill: np.generic) -> list[Task]:
        """Return the parts' labels, as an array for each run. Rows that no part has get ``fill``."""
        pieces = shuffled(parts, partial(_by_run, self.edges), len(self.given))
        return [
            cluster.task(partial(_laid_out, first, end, fill), each)
            for (first, end), each in zip(pairwise(self.edges), pieces, strict=True)
        ]


def edges_for(n_samples: int, n_features: int) -> list[int]:
    """Return the first row of each part, and the end."""
    most = min(_MOST_ROWS, _MOST_VALUES // n_features + 1)
    n_parts = max(-(-n_samples // most), min(_USUAL_PARTS, -(-n_samples // _FEWEST_ROWS)))
    return [n_samples * i // n_parts for i in range(n_parts + 1)]


def coordinates_of(block: Block) -> np.ndarray:
    """Return a block's points on the host, without scales, and widened only if they had some."""
    return block.device.download(block.X) if block.scales is None else host_points(block)


def shuffled(parts: Sequence[Task], split: Callable[[Part], list[Part]], n_parts: int) -> list[Task]:
    """Split each part into ``n_parts`` pieces, and join the first pieces, the second, and so on, in order."""
    pieces = [cluster.task(split, part) for part in parts]
    return [
        cluster.task(Part.joined, [cluster.task(operator.getitem, each, i) for each in pieces])
        for i in range(n_parts)
    ]


def swept(
    step: Callable[[Any, Part, Part], Any],
    state: Task,
    own: Task,
    others: Iterable[Task],
    extract: Callable[[Part], Part] = lambda part: part,
) -> Task:
    """Return the state after ``step(state, own, extract(other))`` for each of the others, in order.

    An extract is made where its part is, once the sweep is nearly ready for it, and dropped after its step.
    Given the parts themselves, a worker would keep a copy of each; given all extracts at once, of most.
    """
    ready = None
    for i, other in enumerate(others):
        if i and i % _SENT_AHEAD == 0:
            ready = cluster.task(_signal, state)
        state = cluster.task(step, state, own, cluster.task(partial(_extract, extract), other, ready))
    return state


def _signal(state: Any) -> None:
    return None


def _extract(extract: Callable[[Part], Part], part: Part, ready: None) -> Part:
    return extract(part)


def _check_metric(geometry: Geometry) -> None:
    is_fitted_to_rows = geometry.metric == "mahalanobis" and all(
        matrix is None for matrix in geometry.options.values()
    )
    if is_fitted_to_rows or geometry.metric in ("gower", "precomputed", "callable"):
        name = "A function as a metric" if geometry.metric == "callable" else f"metric={geometry.metric!r}"
        raise TypeError(
            f"{name} cannot be distributed{' without V or VI' * is_fitted_to_rows}, and does not gather Dask "
            "input by itself: pass X.compute() if it fits in memory, or choose another metric."
        )


def _fitted(geometry: Geometry, data: Admitted) -> Geometry:
    """Learn what one machine would, from the few rows that decide it."""
    rows = data.rows
    if geometry.metric == "circular":
        return geometry.fitted(admit(rows.reduce(_least_like_radians, partial(np.append, axis=0)), "cpu"))
    if geometry.metric == "mahalanobis":
        sample = host_points(rows.take(charts.origin_rows(rows.n_samples)))
        options = charts.whitening(sample, **geometry.options) | {"origin": np.median(sample, axis=0)}
        return geometry._replace(options=options, width=rows.n_features)
    return geometry.fitted(data)


def _least_like_radians(block: Block) -> np.ndarray:
    """Return each column's largest magnitude, and a value that is not whole if it has one."""
    X = to_host(block.X)
    return np.stack([np.abs(X).max(axis=0), np.abs(X - np.rint(X)).max(axis=0)])


def _as_part(block: Block, first: int) -> Part:
    return Part(first + np.arange(len(block.X)), to_host(block.X), to_host(block.weights))


def _run_of(chunks: list[Task], edges: np.ndarray, first: int, end: int) -> Task:
    pieces = []
    for i in range(edges.searchsorted(first, side="right") - 1, edges.searchsorted(end)):
        wanted = operator.itemgetter(slice(max(first - edges[i], 0), end - edges[i]))
        is_inside = first <= edges[i] and edges[i + 1] <= end
        pieces.append(chunks[i] if is_inside else cluster.task(wanted, chunks[i]))
    return cluster.task(Part.joined, pieces)


def _charted(geometry: Geometry, data: Admitted, run: Part) -> Part:
    try:
        points = geometry.points(data._replace(rows=ResidentRows(devices.cpu().block(run.points))))
    except ValueError as error:
        raise ValueError(f"In the block that starts at row {run.rows[0]}: {error}") from None
    return Part(run.rows, coordinates_of(points), run.weights)


def _by_run(edges: list[int], part: Part) -> list[Part]:
    bare = Part(part.rows, part.points[:, :0], None, part.labels)[part.rows.argsort(kind="stable")]
    return [bare[first:end] for first, end in pairwise(bare.rows.searchsorted(edges))]


def _laid_out(first: int, end: int, fill: np.generic, part: Part) -> np.ndarray:
    labels = np.full(end - first, fill)
    labels[part.rows - first] = part.labels
    return labels
