"""The neighbour index on a card: a tree for narrow rows, and pruned tiles for wide ones.

docs/cuda-neighbors.md describes the searches.
"""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ..contract import Array, Block, Measure
from ..neighbors import Clusters, Forest, Ordering
from . import components, exhaustive, optics, ward
from .cells import Cells
from .forest import CudaForest, Lists
from .metric import Metric
from .places import copied, full, gather, scatter, scatter_columns
from .points import Points
from .runtime import on_card
from .tasks import Finder, Job, Kind, Queries, Selection, Summary, summarise
from .tree import WIDEST, Tree

if TYPE_CHECKING:
    from .block import CudaBlock

# Lists are made in batches of this many entries, or so many for each row if that is more.
_LISTED_ENTRIES, _LISTED_PER_ROW = 1 << 26, 32
# Longer lists than both of these cost more than measuring every row.
_LONG_LIST, _ROWS_PER_LISTED = 64, 256
_ANY_TIE = Summary()  # no labels to rank equally near rows by


class CudaIndex:
    """Searches by radius check their bounds at once: Dask's workers fetch results without ``download``."""

    def __init__(self, points: Points, weights: Array | None, measure: Measure) -> None:
        if points.n > 2**31 - 128:
            raise ValueError(f"An index on a GPU holds fewer than 2**31 - 127 rows, not {points.n}.")
        self._device, self._points, self._weights, self._measure = points.device, points, weights, measure
        self._lists: Lists | None = None  # of all our own rows

    @cached_property
    def _finder(self) -> Finder:
        return (Tree if self._points.d <= WIDEST else Cells)(
            self._points, Metric.on(self._device, self._measure)
        )

    def weights_within(self, radius: float, enough: float, queries: Block | None = None) -> Array:
        asked = self._finder.own if queries is None else self._finder.place(self._points_of(queries))
        totals, _ = components.weigh(self._finder, self._weights, radius, enough, asked)
        self._device.check()
        return scatter(self._device, totals, asked.rows)

    def radius_components(self, radius: float, enough: float) -> Clusters:
        clusters = components.radius_components(self._finder, self._weights, radius, enough)
        self._device.check()
        return clusters

    def lowest_within(self, queries: Block, radius: float, labels: Array) -> Array:
        device, finder = self._device, self._finder
        asked = finder.place(self._points_of(queries))
        summary = summarise(finder, gather(device, labels, finder.own.rows), None)
        lowest = full(device, len(asked.rows), -1, np.int32)
        finder.search(Job(Kind.LOWEST, radius, summary=summary, found=lowest), asked, asked.all)
        device.check()
        return scatter(device, lowest, asked.rows)

    def kth_distances(self, k: int, queries: Block | None = None) -> Array:
        n, points = self._points.n, self._points if queries is None else self._points_of(queries)
        self._check_count(k)
        if k > max(_LONG_LIST, n // _ROWS_PER_LISTED):
            return exhaustive.kth_distances(self._points, self._measure, points, k)
        asked = self._finder.own if queries is None else self._finder.place(points)
        most_entries = max(_LISTED_ENTRIES, _LISTED_PER_ROW * n)
        if queries is None and (k + self._finder.spare_neighbors) * n <= most_entries:
            return scatter(self._device, self._list_own(k).distances[0], asked.rows)
        kth, size = self._device.empty(points.n, np.float64), most_entries // k
        for first in range(0, points.n, size):
            lists = self._list(asked, Selection(None, first, min(size, points.n - first)), k, k)
            with on_card(self._device.index):
                kth[first : first + size] = lists.distances[0]
            del lists  # before the next batch is allocated
        return scatter(self._device, kth, asked.rows)

    def nearest_rows(self, k: int, queries: Block | None = None) -> tuple[Array, Array]:
        self._check_count(k)
        device, finder = self._device, self._finder
        asked = finder.own if queries is None else finder.place(self._points_of(queries))
        distances, rows = self._list(asked, asked.all, k, 1, summarise(finder, finder.own.rows, None))
        return scatter_columns(device, rows, asked.rows), scatter_columns(device, distances, asked.rows)

    def ward_nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return ward.cheapest_partners(self._points, self._weights, rows)

    def forest(self, cores: Array, ordered: bool = False) -> Forest:
        return CudaForest(self._finder, self._lists or self._list_own(1), cores, ordered)

    def nearest_reachable(self, queries: Block, cores: Array) -> tuple[Array, Array]:
        device, finder = self._device, self._finder
        asked = finder.place(self._points_of(queries))
        summary = summarise(finder, finder.own.rows, gather(device, cores, finder.own.rows))
        rows, values = device.empty(len(asked.rows), np.int32), device.empty(len(asked.rows), np.float64)
        finder.search(Job(Kind.REACHABLE, summary=summary, values=values, found=rows), asked, asked.all)
        return copied(device, scatter(device, rows, asked.rows), np.int64), scatter(
            device, values, asked.rows
        )

    def reachability_order(self, cores: Array, radius: float) -> Ordering:
        self._lists = None  # the walk has no use for their memory
        return optics.reachability_order(self._finder, cores, radius)

    def ball_sums(self, centers: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        if self._points.d > WIDEST:
            sums = exhaustive.ball_sums(self._points, self._weights, self._device.upload(centers), radius)
        else:
            sums = cast(Tree, self._finder).ball_sums(self._weights, self._device.upload(centers), radius)
        return sums[:, -1].copy(), sums[:, :-1].copy()

    def _check_count(self, k: int) -> None:
        if not 1 <= k <= self._points.n:
            raise ValueError(f"k must be from 1 to the {self._points.n} rows, not {k}.")

    def _points_of(self, queries: Block) -> Points:
        points = cast("CudaBlock", queries)._points
        if points.d != self._points.d:
            raise ValueError(f"Queries must have {self._points.d} features, not {points.d}.")
        return points

    def _list_own(self, k: int) -> Lists:
        own, size = self._finder.own, min(k + self._finder.spare_neighbors, self._points.n)
        self._lists = None  # before the next are allocated
        self._lists = self._list(own, own.all, size, k)
        return self._lists

    def _list(
        self, queries: Queries, selection: Selection, size: int, k: int, ties: Summary = _ANY_TIE
    ) -> Lists:
        shape = size, selection.n_queries
        lists = Lists(self._device.empty(shape, np.float64), self._device.empty(shape, np.int32))
        job = Job(Kind.LIST, size=size, rank=k, summary=ties, values=lists.distances, found=lists.places)
        self._finder.search(job, queries, selection)
        return lists
