"""Boruvka's rounds under mutual reachability, from lists of nearest rows.

A round reads the lists in O(n k) time, and searches only for rows that could beat their component's edge.
"""

from typing import NamedTuple

import numpy as np

from ..contract import Array
from ..neighbors import Links
from .launcher import Kernel
from .places import copied, flagged, full, gather, launch_each
from .tasks import Finder, Job, Kind, Selection, summarise

PROPOSE_EDGES = Kernel("forest.cu", "propose_edges", hot=True)
FLAG_DOUBTFUL = Kernel("forest.cu", "flag_doubtful")
RANK_EDGES = Kernel("forest.cu", "rank_edges")
CLAIM_EDGES = Kernel("forest.cu", "claim_edges")


class Lists(NamedTuple):
    """The nearest rows of some queries, as List of tasks.cuh leaves them: (size, n_queries)."""

    distances: Array
    places: Array


class CudaForest:
    def __init__(self, finder: Finder, lists: Lists, cores: Array, ordered: bool) -> None:
        device, n = finder.points.device, finder.points.n
        self._finder, self._lists, self._cores = finder, lists, gather(device, cores, finder.own.rows)
        self._components, self._n_components = finder.own.rows, n
        self._sizes: np.ndarray | None = None  # None while every component is one row
        self._edges = device.empty(n, np.float64), full(device, n, -1, np.int32)  # weights, and other places
        self._floors = device.zeros(n, np.float64)
        self._ordered = ordered
        self._numbers = copied(device, finder.own.rows, np.float64) if ordered else self._cores  # of the task

    def cheapest_edges(self) -> Links:
        finder, device, n = self._finder, self._finder.points.device, self._finder.points.n
        # The largest component has the most rows to search from, and the others' edges reach it anyway.
        skipped = -1 if self._sizes is None else int(self._sizes.argmax())
        cheapest = full(device, self._n_components, -1, np.int64).view(np.uint64)
        known = self._cores, len(self._lists.places), *self._lists, *self._edges, self._floors
        rows = finder.own.rows if self._ordered else None
        launch_each(device, PROPOSE_EDGES, n, n, self._components, skipped, *known, cheapest, rows)
        doubtful = device.empty(n, np.bool_)
        bounds = self._floors, cheapest, self._ordered
        launch_each(device, FLAG_DOUBTFUL, n, n, self._components, skipped, *bounds, doubtful)
        self._search(Selection.of(flagged(device, doubtful)), cheapest)

        links = full(device, (3, self._n_components), -1, np.int32)
        edges, firsts = (self._components, finder.own.rows, *self._edges, cheapest), None
        if self._ordered:
            firsts = full(device, self._n_components, -1, np.int64).view(np.uint64)
            launch_each(device, RANK_EDGES, n, n, *edges, firsts)
        launch_each(device, CLAIM_EDGES, n, n, *edges, firsts, self._n_components, links)
        foreign, rows, others = device.download(links)
        return Links(
            foreign, rows, others, np.where(foreign < 0, np.inf, device.download(cheapest).view(float))
        )

    def merge(self, renumbered: np.ndarray, n_components: int) -> None:
        device = self._finder.points.device
        self._components = gather(device, device.upload(renumbered), self._components)
        self._sizes, self._n_components = np.bincount(renumbered, self._sizes, n_components), n_components

    def _search(self, selection: Selection, cheapest: Array) -> None:
        if selection.n_queries:
            summary, (weights, others) = summarise(self._finder, self._components, self._numbers), self._edges
            job = Job(
                Kind.RANKED if self._ordered else Kind.FOREIGN,
                summary=summary,
                values=weights,
                found=others,
                floors=self._floors,
                cheapest=cheapest,
            )
            self._finder.search(job, self._finder.own, selection)
