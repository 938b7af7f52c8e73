"""Each component's cheapest edge under mutual reachability, round after round.

A point keeps a partner outside its component and a floor under all its edges out. Lists of nearest points
supply most partners; a point searches the tree only while its floor is under its component's best edge.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...neighbors import Links
from ..buffers import scratch
from ..jit import inlined, kernel
from ..simd import (
    LANES,
    bits,
    convert,
    item,
    load,
    look_up,
    maximum,
    minimum,
    put,
    put_shared,
    shared_item,
    splat,
    store,
    where,
)
from ..threads import parallel
from .tree import Tree, node_minima
from .walk import (
    Walk,
    begin_walk,
    candidate,
    candidates,
    descend,
    load_packet,
    nearest_in,
    pop,
    precedes,
    span,
)

_NONE, _NONE_LISTED = -1, -2  # partners


class Lists(NamedTuple):
    """By position, nearest first. No other point is nearer than the last."""

    distances: np.ndarray
    neighbors: np.ndarray


class _State(NamedTuple):
    """By position."""

    cores: np.ndarray
    components: np.ndarray
    partners: np.ndarray
    weights: np.ndarray  # of the edges to the partners
    floors: np.ndarray
    rows: np.ndarray
    ordered: bool


@inlined
def _beyond(state: _State, weight: Any) -> Any:
    """Return what an edge must be under to rival one of this weight.
    In an ordered forest, ties are rivals.
    """
    return weight * (1 + 2.0**-51) + 1e-305 if state.ordered else weight


@inlined
def _rank(state: _State, point: int) -> int:
    a, b = np.int64(item(state.rows, point)), np.int64(item(state.rows, item(state.partners, point)))
    return min(a, b) << 32 | max(a, b)


@kernel
def _consult_lists(start: int, stop: int, state: _State, lists: Lists) -> None:
    length = lists.neighbors.shape[1]
    for point in range(start, stop):
        own, partner, core = (
            item(state.components, point),
            item(state.partners, point),
            item(state.cores, point),
        )
        if partner == _NONE_LISTED or (partner >= 0 and item(state.components, partner) != own):
            continue
        floor = min(item(state.floors, point), item(state.weights, point))  # others may tie with the old edge
        best, partner = np.inf, np.int32(_NONE_LISTED)
        for at in range(point * length, (point + 1) * length):
            other = item(lists.neighbors, at)
            weight = max(core, item(lists.distances, at), item(state.cores, other))
            better = weight < best
            if state.ordered and weight == best:
                better = item(state.rows, other) < item(state.rows, partner)
            better &= item(state.components, other) != own
            best, partner = weight if better else best, other if better else partner
        unlisted = max(core, item(lists.distances, (point + 1) * length - 1))
        put(state.partners, point, partner)
        put(state.weights, point, best)
        put(state.floors, point, max(floor, min(_beyond(state, best), unlisted)))


@kernel
def _champions(state: _State, points: np.ndarray, bounds: np.ndarray, champions: np.ndarray) -> None:
    """Let the given points, or all if there are none, compete for their component's cheapest edge."""
    for i in range(len(points) or len(state.weights)):
        point = item(points, i) if len(points) else i
        own, weight = item(state.components, point), item(state.weights, point)
        best = item(bounds, own)
        if weight < best or (
            state.ordered and weight == best < np.inf and _rank(state, point) < _rank(state, champions[own])
        ):
            put(champions, own, point)
            put(bounds, own, weight)


@kernel
def _list_doubters(state: _State, bounds: np.ndarray, excused: int, doubters: np.ndarray) -> int:
    n = 0
    for point in range(len(state.floors)):
        own = item(state.components, point)
        put(doubters, n, point)
        n += (item(state.floors, point) < _beyond(state, item(bounds, own))) & (own != excused)
    return n


@kernel
def _node_components(nodes: np.ndarray, components: np.ndarray, out: np.ndarray) -> None:
    """Write the component that holds all of a node, or -1."""
    for node in range(len(nodes)):
        left, own = nodes[node, 2], components[nodes[node, 0]]
        same = left < 0 or (out[left] == own and out[node - 1] == own)
        for position in range(nodes[node, 0], nodes[node, 1] if left < 0 else 0):
            same &= item(components, position) == own
        out[node] = own if same else -1


@kernel
def _search(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    state: _State,
    bounds: np.ndarray,
    shared: bool,
    node_cores: np.ndarray,
    node_components: np.ndarray,
    spill: np.ndarray,
) -> None:
    """If ``shared``, a point looks only for edges under its component's bound.

    Threads race on the bounds, and may overwrite a lower one. Any value there is still some edge's weight.
    """
    width = len(walk.lanes)
    for first in range(start, stop, width):
        n = load_packet(walk, chosen, first, stop)
        points = load(walk.positions, 0, walk.lanes)
        own, cores, floors = (
            look_up(state.components, points),
            look_up(state.cores, points),
            look_up(state.floors, points),
        )
        best, partners = look_up(state.weights, points), convert(look_up(state.partners, points), np.float64)
        height, reach = (
            begin_walk(walk, n),
            _beyond(state, minimum(best, look_up(bounds, own)) if shared else best),
        )
        while height and bits(floors < reach):
            height, node, limits = pop(walk, height, where(floors < reach, reach, -1.0))
            limits = where(own == item(node_components, node), -1.0, limits)
            visiting = bits(item(node_cores, node) < limits)
            visiting = visiting and visiting & bits(nearest_in(walk, node) < limits)
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                before = best
                for i in range(candidates(walk.wide, begin, end, limits, splat(0.0, walk.lanes))):
                    position, found = candidate(walk.wide, walk, begin, i)
                    found = maximum(maximum(found, cores), item(state.cores, position))
                    found = where(own == item(state.components, position), np.inf, found)
                    better = found < best
                    if state.ordered and bits(found == best) & bits(found < np.inf):
                        theirs = look_up(state.rows, convert(maximum(partners, 0), np.int32))
                        better = precedes(found, item(state.rows, position), best, theirs, walk.lanes)
                    best, partners = minimum(found, best), where(better, position, partners)
                reach = minimum(reach, _beyond(state, best))
                if shared and bits(best < before):
                    store(spill, 0, best)
                    for lane in range(n):
                        component = item(state.components, item(walk.positions, lane))
                        if item(spill, lane) < shared_item(bounds, component):
                            put_shared(bounds, component, item(spill, lane))
                    reach = minimum(reach, _beyond(state, look_up(bounds, own)))
        store(spill, 0, best)
        store(spill, width, partners)
        store(spill, 2 * width, maximum(floors, reach))
        for lane in range(n):
            point = item(walk.positions, lane)
            put(state.weights, point, item(spill, lane))
            put(state.partners, point, item(spill, width + lane))
            put(state.floors, point, item(spill, 2 * width + lane))


@kernel
def _links(
    start: int, stop: int, state: _State, champions: np.ndarray, order: np.ndarray, links: Links
) -> None:
    for component in range(start, stop):
        point = champions[component]
        partner = item(state.partners, point)
        if partner >= 0:
            links.foreign[component] = item(state.components, partner)
            links.rows[component], links.others[component] = item(order, point), item(order, partner)


class CpuForest:
    def __init__(
        self,
        tree: Tree,
        order: np.ndarray,
        cores: np.ndarray,
        lists: Lists,
        search: Callable[..., None],
        is_wide: bool,
        ordered: bool,
    ) -> None:
        n = len(order)
        self._tree, self._order, self._lists, self._search, self._is_wide = (
            tree,
            order,
            lists,
            search,
            is_wide,
        )
        self._state = _State(
            cores,
            np.arange(n, dtype=np.int32),
            np.full(n, _NONE, np.int32),
            np.zeros(n),
            np.zeros(n),
            order,
            ordered,
        )
        self._node_cores, self._sizes = node_minima(tree, cores), np.ones(n)

    def cheapest_edges(self) -> Links:
        state, n, m = self._state, len(self._order), len(self._sizes)
        parallel(_consult_lists, n, n * 30, state, self._lists)
        weights, champions, doubters = np.full(m, np.inf), np.zeros(m, np.int32), np.empty(n + 1, np.int32)
        _champions(state, doubters[:0], weights, champions)
        giant = int(self._sizes.argmax())  # costs the most to search from, and the others will find it
        doubters = doubters[: _list_doubters(state, weights, giant, doubters)]
        if len(doubters):
            self._search_from(doubters, weights.copy())
            _champions(state, doubters, weights, champions)
        links = Links(np.full(m, -1, np.int32), np.zeros(m, np.int32), np.zeros(m, np.int32), weights)
        parallel(_links, m, m * 10, state, champions, self._order, links)
        links.foreign[giant] = -1
        return links

    def merge(self, renumbered: np.ndarray, n_components: int) -> None:
        self._state = self._state._replace(components=renumbered.take(self._state.components, mode="clip"))
        self._sizes = np.bincount(renumbered, self._sizes, n_components)

    def _search_from(self, doubters: np.ndarray, bounds: np.ndarray) -> None:
        node_components = np.empty(len(self._tree.nodes), np.int32)
        _node_components(self._tree.nodes, self._state.components, node_components)
        # A wide search reads most points whatever its limit, so it may as well learn enough for later rounds.
        given = self._state, bounds, not self._is_wide, self._node_cores, node_components
        self._search(_search, doubters, *given, spaces=lambda: [scratch("spill", 3 * LANES, np.float64)])
