"""The CPU's side of the index's contract: it moves values between rows and positions, and runs the walks."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...neighbors import Clusters, Forest, Ordering
from ..buffers import aligned, plain, scratch
from ..codes import WIDEST_NARROW
from ..filter import Filter, radii_of
from ..orders import order_of
from ..pairwise import rough_kth
from ..points import DOUBLES, NONE, Points
from ..simd import LANES
from ..threads import parallel
from . import balls, nearest, optics
from . import radius as within
from .cloud import Cloud, arrange, projection_for
from .forest import CpuForest, Lists
from .tree import DEEPEST, PADDING, node_minima, node_sums
from .walk import NARROW_LANES, Ranks, Walk
from .wide import LEAF_SIZE, Wide

_EVERYONE = np.empty(0, np.int32)
_LONGEST_SORTED_LIST = 40  # beyond this, selecting beats inserting
_LONGEST_KEPT_LIST = 16
_PAIRS_BETWEEN_INTERRUPTS = 1 << 28


def _by_row(values: np.ndarray, cloud: Cloud, dtype: Any = None) -> np.ndarray:
    result = np.empty(values.shape, dtype or values.dtype)
    result[cloud.order] = values
    return result


def _labels(found: np.ndarray) -> np.ndarray:
    return np.where(found < np.inf, found, -1).astype(np.int32)


class CpuIndex:
    def __init__(self, block: Any, p: float, terms: np.ndarray | None) -> None:
        (n, d), points = block.X.shape, block.points
        self._order, self._n = order_of(p, terms), n
        is_wide = p == 2 and terms is None and d > WIDEST_NARROW
        self._projection = projection_for(points, block.frame) if is_wide else None
        self._leaf_size = LEAF_SIZE if self._projection else 16 if d <= 3 else 32
        self._width = LANES if self._projection else NARROW_LANES
        self._cloud, self._tree = arrange(points, self._projection, self._leaf_size)
        self._weights = self._by_position(points.weights) if len(points.weights) else NONE
        self._filter = Filter.of(d, radii_of(self._cloud.codes, n, d)) if self._projection else None
        self._lists: Lists | None = None
        # Rough cycles for a query: a tree prunes less the more columns there are.
        self._query_cost = 150 + n ** min(d / 16, 1) * (d / 64 if self._projection else d / 8)

    def weights_within(self, radius: float, enough: float, queries: Any = None) -> np.ndarray:
        cloud = self._cloud if queries is None else self._arranged(queries.points)
        return _by_row(self._weigh(radius, enough, cloud), cloud)

    def radius_components(self, radius: float, enough: float) -> Clusters:
        found = self._weigh(radius, enough, self._cloud)
        is_core = found >= enough
        # A point that is alone in its ball borders nothing.
        others = np.flatnonzero(~is_core if len(self._weights) else ~is_core & (found > 1)).astype(np.int32)
        del found
        labels = self._connect(np.flatnonzero(is_core).astype(np.int32), radius)
        if len(others) and is_core.any():
            labels[others] = self._lowest(np.where(is_core, labels, np.inf), radius, self._cloud, others)
        labels, core_rows = _by_row(labels, self._cloud), np.flatnonzero(_by_row(is_core, self._cloud))
        return Clusters(labels, core_rows, labels[core_rows])

    def lowest_within(self, queries: Any, radius: float, labels: np.ndarray) -> np.ndarray:
        cloud = self._arranged(queries.points)
        return _by_row(self._lowest(self._by_position(labels), radius, cloud, _EVERYONE), cloud)

    def kth_distances(self, k: int, queries: Any = None) -> np.ndarray:
        cloud = self._cloud if queries is None else self._arranged(queries.points)
        kth, width, room = np.empty(len(cloud.order)), self._width, min(k + max(k // 2, 64), self._n + 1)
        if k <= _LONGEST_SORTED_LIST:
            self._list_nearest(k, cloud, kth)
        else:

            def spaces() -> list[np.ndarray]:
                return [np.empty((width, room)), np.empty(width, np.int64), np.empty(2 * width)]

            self._run(
                nearest.find_kth,
                _EVERYONE,
                k,
                self._brackets(k, cloud),
                kth,
                queries=cloud,
                spaces=spaces,
                extra_cost=20 * k,
            )
        return _by_row(kth, cloud)

    def nearest_rows(self, k: int, queries: Any = None) -> tuple[np.ndarray, np.ndarray]:
        cloud = self._cloud if queries is None else self._arranged(queries.points)
        lists = self._list(k, k, k, cloud, np.empty(len(cloud.order)), self._ranks)
        return _by_row(lists.neighbors, cloud), _by_row(lists.distances, cloud)

    def ward_nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        asked = np.full(self._n, -1)
        asked[rows] = np.arange(len(rows))
        asked = asked[self._cloud.order]
        chosen, found = np.flatnonzero(asked >= 0).astype(np.int32), np.empty((2, len(rows)))
        cost = nearest.Ward(self._weights, node_minima(self._tree, self._weights))
        self._run(nearest.find_cheapest, chosen, cost, self._ranks, *found)
        partners, costs = np.empty(len(rows), np.int64), np.empty(len(rows))
        costs[asked[chosen]], partners[asked[chosen]] = found
        return partners, costs

    def forest(self, cores: np.ndarray, ordered: bool = False) -> Forest:
        if self._lists is None:
            self._list_nearest(1, self._cloud, np.empty(self._n))
        assert self._lists is not None
        given = self._tree, self._cloud.order, self._by_position(cores), self._lists
        return CpuForest(*given, self._run, self._projection is not None, ordered)

    def nearest_reachable(self, queries: Any, cores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cloud, cores = self._arranged(queries.points), self._by_position(cores)
        cost, (values, rows) = (
            nearest.Reachability(cores, node_minima(self._tree, cores)),
            np.empty((2, len(cloud.order))),
        )
        self._run(nearest.find_cheapest, _EVERYONE, cost, self._ranks, values, rows, queries=cloud)
        return _by_row(rows, cloud, np.int64), _by_row(values, cloud)

    def reachability_order(self, cores: np.ndarray, radius: float) -> Ordering:
        n, n_nodes, order, cores = self._n, len(self._tree.nodes), self._cloud.order, self._by_position(cores)
        state = optics.Progress(
            cores=np.sqrt(cores) if self._order.p == 2 else cores,
            rows=plain(order),
            open=np.full(n + PADDING, np.inf),
            predecessors=np.full(n, -1),
            summaries=np.empty((n_nodes, 4)),
            pending=np.empty(n_nodes, np.int64),
            visits=np.empty(n, np.int64),
            reached=np.empty(n),
        )
        step = _PAIRS_BETWEEN_INTERRUPTS // self._cloud.points.X.size + 16
        for start in range(0, n, step):
            optics.take_steps(start, min(start + step, n), self._walk(self._cloud), float(radius), state)
        rows, reachability = order[state.visits].astype(np.int64), np.empty(n)
        reachability[rows] = state.reached
        return Ordering(rows, reachability, _by_row(state.predecessors, self._cloud))

    def ball_sums(self, centers: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        cloud, (node_weights, sums) = self._arranged(Points.of(plain(centers))), self._node_totals
        totals, out = np.empty(len(centers)), np.empty(centers.shape)
        given = float(radius), self._weights, node_weights, sums, totals, out

        def spaces() -> list[np.ndarray]:
            return [aligned((centers.shape[1] + -centers.shape[1] % DOUBLES, self._width), np.float64)]

        self._run(
            balls.sum_balls,
            _EVERYONE,
            *given,
            queries=cloud,
            spaces=spaces,
            extra_cost=math.sqrt(self._n) * 8,
        )
        return _by_row(totals, cloud), _by_row(out, cloud)

    @cached_property
    def _ranks(self) -> Ranks:
        rows = plain(self._cloud.order)
        return Ranks(rows, node_minima(self._tree, rows))

    @cached_property
    def _node_totals(self) -> tuple[np.ndarray, np.ndarray]:
        weights = node_sums(self._tree, self._weights if len(self._weights) else np.ones(self._n))
        sums = np.empty((len(weights), 0 if self._projection else len(self._cloud.columns)))
        if not self._projection:
            balls.sum_nodes(*self._tree, self._cloud.columns, self._weights, weights, sums)
        return weights, sums

    def _brackets(self, k: int, queries: Cloud) -> np.ndarray:
        """A large share of wide pairs would each need the reference, unless the answer is roughly known."""
        brackets = np.repeat([[0], [np.inf]], len(queries.order), axis=1)
        if self._projection and queries is self._cloud and k > self._n / 50:
            rough = rough_kth(queries.points, self._projection.frame, k)[queries.order] ** 2
            trusted = (rough > 1e-60) & (rough < 1e60)
            brackets[:, trusted] = rough[trusted] * np.array([[1 - 3e-4], [1 + 3e-4]])
        return brackets

    def _by_position(self, values: np.ndarray) -> np.ndarray:
        return plain(values.take(self._cloud.order))

    def _arranged(self, points: Points) -> Cloud:
        return arrange(points, self._projection, self._width)[0]

    def _walk(self, queries: Cloud) -> Walk:
        cloud, width, wide = self._cloud, self._width, None
        if self._projection and self._filter:
            wide = Wide.of(self._filter, self._projection.frame.zoom, cloud, queries)
        positions, stack = scratch("positions", width, np.int64), scratch("stack", 2 * DEEPEST + 4, np.int64)
        packet = scratch("packet", len(cloud.columns) * width, np.float64)
        return Walk(
            *self._tree,
            cloud.columns,
            queries.columns,
            self._order,
            wide,
            ((),) * width,
            positions,
            packet,
            stack,
        )

    def _run(
        self,
        search: Callable[..., None],
        chosen: np.ndarray,
        *args: Any,
        queries: Cloud | None = None,
        spaces: Callable[[], Sequence[np.ndarray]] = tuple,
        extra_cost: float = 0,
    ) -> None:
        """Run a search from the chosen queries, in packets that do not depend on the threads."""
        queries, width = queries or self._cloud, self._width
        n = len(chosen) or len(queries.order)

        def run(start: int, stop: int) -> None:
            search(start * width, min(stop * width, n), self._walk(queries), chosen, *args, *spaces())

        parallel(run, -(-n // width), n * (self._query_cost + extra_cost))

    def _weigh(self, radius: float, enough: float, queries: Cloud) -> np.ndarray:
        found, weights = np.empty(len(queries.order)), self._weights
        node_weights = node_sums(self._tree, weights) if len(weights) else NONE
        stop_at = np.inf if (weights < 0).any() else float(enough)
        self._run(
            within.weigh, _EVERYONE, float(radius), stop_at, weights, node_weights, found, queries=queries
        )
        return found

    def _connect(self, cores: np.ndarray, radius: float) -> np.ndarray:
        """Return labels by position, with -1 for points that are not core."""
        parents = np.full(self._n, -1, np.int32)
        if not len(cores):
            return parents
        parents[cores], witnesses = cores, np.full(len(self._tree.nodes), within.UNKNOWN, np.int32)
        self._run(
            within.connect,
            cores,
            float(radius),
            parents,
            witnesses,
            spaces=lambda: [np.empty(LANES, np.int32)],
        )
        firsts = np.empty(len(cores), np.int32)
        n_sets = within.first_rows(cores, self._cloud.order, parents, firsts)
        numbers = np.full(n_sets + 1, -1, np.int32)
        numbers[firsts[:n_sets].argsort()] = np.arange(n_sets)
        return numbers[parents]

    def _lowest(self, labels: np.ndarray, radius: float, queries: Cloud, chosen: np.ndarray) -> np.ndarray:
        found = np.empty(len(chosen) or len(queries.order))
        self._run(
            within.find_lowest,
            chosen,
            float(radius),
            labels,
            node_minima(self._tree, labels),
            found,
            queries=queries,
        )
        return _labels(found)

    def _list_nearest(self, k: int, queries: Cloud, kth: np.ndarray) -> None:
        """A search from our own points keeps lists for the forest, longer where searching again is dear."""
        own, d = queries is self._cloud, self._cloud.points.X.shape[1]
        n_slots = min(max(k, 5 + min(d, 8)), self._n) if own else k
        lists = self._list(k, n_slots, min(n_slots, _LONGEST_KEPT_LIST) if own else 0, queries, kth, None)
        if own:
            self._lists = lists

    def _list(
        self, k: int, n_slots: int, n_kept: int, queries: Cloud, kth: np.ndarray, ranks: Ranks | None
    ) -> Lists:
        lists = Lists(np.empty((len(kth), n_kept)), np.empty((len(kth), n_kept), np.int32))

        def spaces() -> list[Any]:
            size, shape = n_slots * self._width, (n_slots, self._width)
            return [
                *(scratch("best", size, dtype)[:size].reshape(shape) for dtype in (np.float64, np.int32)),
                ranks,
            ]

        self._run(
            nearest.list_nearest,
            _EVERYONE,
            k,
            kth,
            *lists,
            queries=queries,
            spaces=spaces,
            extra_cost=5 * n_slots**2,
        )
        return lists
