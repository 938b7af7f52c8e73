"""DBSCAN over parts of the rows on Dask's workers, label for label as on one machine.

Each part meets the halos of the parts in its reach three times: to weigh its rows, to link its components to
theirs, and to label its border rows. A component is known by its first core row. The client holds those
numbers and their links, and no rows. Memory is linear, since pairs are consumed by an index as ever.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..engine.arrays import to_host
from ..engine.neighbors import Index
from ..engine.rows import cluster
from ..engine.rows.cluster import Task
from ..metrics.block_pairs import DistributedSpace, Part, coordinates_of, edges_for, swept
from ..metrics.space import Space
from .halos import Reach, compact_parts

_NO_LINKS, _NOISE = np.empty((2, 0), np.int64), np.int32(-1)


class _Search(NamedTuple):
    """What a worker does with one part, or with one and a halo."""

    reach: Reach
    device: str
    enough: float
    decisive: float  # the weight at which counting may stop: infinite if any weight is negative

    def weigh(self, part: Part) -> np.ndarray:
        return to_host(self._index(part).weights_within(self.reach.radius, self.decisive))

    def add_weights(self, totals: np.ndarray, part: Part, halo: Part) -> np.ndarray:
        asked, halo = self._facing(part, halo, totals < self.decisive)
        if len(halo):
            queries, totals = part[asked].block(self.device), totals.copy()
            totals[asked] += to_host(
                self._index(halo).weights_within(self.reach.radius, self.decisive, queries)
            )
        return totals

    def cores(self, totals: np.ndarray, part: Part) -> Part:
        """Return the core rows, labelled by their components within the part."""
        cores = part[totals >= self.enough]
        return cores.labelled(cores.rows[self._leaders(cores)] if len(cores) else cores.rows)

    def others(self, totals: np.ndarray, part: Part) -> Part:
        return part[totals < self.enough]

    def add_links(self, links: np.ndarray, cores: Part, halo: Part) -> np.ndarray:
        asked, halo = self._facing(cores, halo)
        if not len(halo):
            return links
        both = Part.joined([cores[asked], halo])
        return _united(links, np.stack([both.labels, both.labels[self._leaders(both)]]))

    def lower(self, labels: np.ndarray, part: Part, cores: Part) -> np.ndarray:
        asked, cores = self._facing(part, cores)
        if len(cores):
            queries, labels = part[asked].block(self.device), labels.copy()
            theirs = queries.device.upload(cores.labels)
            found = to_host(self._index(cores).lowest_within(queries, self.reach.radius, theirs))
            labels[asked] = np.minimum(labels[asked].view(np.uint32), found.view(np.uint32)).view(np.int32)
        return labels

    def _index(self, part: Part) -> Index:
        return self.reach.geometry.index_of(part.block(self.device))

    def _leaders(self, part: Part) -> np.ndarray:
        """Return the place in the part of the first row that each row is connected to."""
        index = self._index(Part(part.rows, part.points))
        labels = to_host(index.radius_components(self.reach.radius, 1).labels)
        return np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=-1))[labels]

    def _facing(self, part: Part, other: Part, wanted: Any = True) -> tuple[np.ndarray, Part]:
        """Return the places of the part's wanted rows that are near the other, and its rows near those."""
        reach = self.reach
        asked = np.flatnonzero(
            wanted & reach.near(reach.box(other), part) if len(part) and len(other) else []
        )
        return asked, reach.halo(reach.box(part[asked]), other) if len(asked) else other[:0]


class DistributedCores(NamedTuple):
    """The labelled core rows, which stay on the workers."""

    search: _Search
    parts: list[Task]
    boxes: np.ndarray

    def labels_of(self, queries: Space) -> np.ndarray:
        points, reach, tasks = coordinates_of(queries.points), self.search.reach, []
        for first, end in pairwise(edges_for(*points.shape)):
            part = Part(np.arange(first, end), points[first:end])
            tasks.append(self._lowest(cluster.constant(part), reach.touching(reach.box(part), self.boxes)))
        return np.concatenate(cluster.compute(tasks))

    def lazy_labels_of(self, X: Any) -> Any:
        chunks = [cluster.task(partial(_queries, self.search), chunk) for chunk in cluster.chunks_of(X)]
        tasks = [self._lowest(chunk, list(range(len(self.parts)))) for chunk in chunks]
        return cluster.lazy_rows(tasks, cluster.lengths_of(X), np.empty(0, np.int32))

    def _lowest(self, queries: Task, near: list[int]) -> Task:
        """Extracts are not made, so that the scheduler can take a few queries to many core rows."""
        labels = cluster.task(_noise, queries)
        for i in near:
            labels = cluster.task(self.search.lower, labels, queries, self.parts[i])
        return labels


class DistributedFit(NamedTuple):
    labels: Any  # Dask arrays, in row order
    core_rows: Any
    components: Any
    cores: DistributedCores


def dbscan(space: DistributedSpace, radius: float, enough: float, device: str) -> DistributedFit:
    reach, weights = Reach(space.geometry, radius), space.data.weights
    search = _Search(reach, device, enough, np.inf if weights is not None and weights.min() < 0 else enough)
    parts = cluster.persist(compact_parts(space) if reach.has_boxes else space.runs)
    boxes = np.stack(cluster.compute(_each(reach.box, parts)))

    def sweep(step: Any, states: Any, own: list[Task], others: list[Task], meet: Any) -> list[Task]:
        near = ([j for j in reach.touching(box, boxes) if meet(i, j)] for i, box in enumerate(boxes))
        return [
            swept(step, states[i], own[i], [others[j] for j in each], partial(reach.halo, boxes[i]))
            for i, each in enumerate(near)
        ]

    totals = sweep(search.add_weights, _each(search.weigh, parts), parts, parts, lambda i, j: i != j)
    totals = cluster.persist(totals)
    cores, others = (
        cluster.persist(_each(select, totals, parts)) for select in (search.cores, search.others)
    )
    links = sweep(search.add_links, [_NO_LINKS] * len(parts), cores, cores, _is_host)
    cores = cluster.persist(_numbered(cores, cluster.reduced(_united, links)))
    borders = sweep(search.lower, _each(_noise, others), others, cores, lambda i, j: True)
    marks = space.in_row_order(_each(_marked, cores, others, borders), _NOISE)
    return DistributedFit(*_results(space, cluster.persist(marks)), DistributedCores(search, cores, boxes))


def _each(function: Callable[..., Any], *arguments: list[Task]) -> list[Task]:
    return [cluster.task(function, *each) for each in zip(*arguments, strict=True)]


def _is_host(i: int, j: int) -> bool:
    """Links go both ways, so one part of each pair finds them; every part has about half of its pairs."""
    return i != j and (i < j) == (i % 2 == j % 2)


def _united(links: np.ndarray, more: np.ndarray) -> np.ndarray:
    """Return one link from each linked component, in order, to the lowest that it is connected to."""
    more = more[:, more[0] != more[1]]
    names, ends = np.unique(np.append(links, more, axis=1).ravel(), return_inverse=True)
    graph = coo_array((np.ones(len(ends) // 2, bool), tuple(ends.reshape(2, -1))), (len(names),) * 2)
    groups = connected_components(graph, directed=False)[1]
    return np.stack([names, names[np.unique(groups, return_index=True)[1][groups]]])


def _numbered(cores: list[Task], links: np.ndarray) -> list[Task]:
    """Replace each core row's component by its cluster's number."""
    names = cluster.compute(_each(_components, cores))
    everyone = np.sort(np.concatenate(names))
    lowest = everyone.copy()
    lowest[everyone.searchsorted(links[0])] = links[1]
    numbers = np.unique(lowest, return_inverse=True)[1].astype(np.int32)
    return _each(_renamed, cores, [cluster.constant(numbers[everyone.searchsorted(own)]) for own in names])


def _components(cores: Part) -> np.ndarray:
    return cores.rows[cores.rows == cores.labels]


def _renamed(cores: Part, numbers: np.ndarray) -> Part:
    return cores.labelled(numbers[_components(cores).searchsorted(cores.labels)])


def _noise(part: Part) -> np.ndarray:
    return np.full(len(part), _NOISE)


def _marked(cores: Part, others: Part, labels: np.ndarray) -> Part:
    """A core row's mark is its label, and another's is -2 - label: so negative, and -1 for noise."""
    return Part.joined([cores, others.labelled(-2 - labels)])


def _results(space: DistributedSpace, marks: list[Task]) -> tuple[Any, Any, Any]:
    """Return the labels, the core rows' numbers and those rows, given the marks of each run."""
    dtype, d = space.data.dtype, space.data.rows.n_features
    labels = cluster.persist(_each(lambda marks: np.maximum(marks, -2 - marks), marks))
    rows = cluster.persist(_each(lambda run, marks: run.rows[marks >= 0], space.given, marks))
    points = cluster.persist(
        _each(lambda run, marks: run.points[marks >= 0].astype(dtype), space.given, marks)
    )
    n_cores = cluster.compute(_each(len, rows))
    return (
        cluster.lazy_rows(labels, np.diff(space.edges).tolist(), np.empty(0, np.int32)),
        cluster.lazy_rows(rows, n_cores, np.empty(0, np.int64)),
        cluster.lazy_rows(points, n_cores, np.empty((0, d), dtype)),
    )


def _queries(search: _Search, chunk: Any) -> Part:
    if not len(chunk):
        return Part(np.empty(0, np.int64), np.empty((0, 0)))
    space = Space.of(chunk, search.reach.geometry, search.device, reset=False)
    return Part(np.arange(len(chunk)), coordinates_of(space.points))
