"""Searches whose radius shrinks as they go: the k nearest, the k-th distance, and the least reachability."""

from typing import NamedTuple

import numpy as np

from ..jit import by_type, inlined, kernel
from ..selection import select
from ..simd import (
    Vector,
    bits,
    item,
    load,
    load_first,
    look_up,
    lowest_bit,
    maximum,
    minimum,
    put,
    splat,
    store,
    store_first,
    where,
)
from .walk import (
    Ranks,
    Walk,
    begin_walk,
    candidate,
    candidates,
    descend,
    load_packet,
    nearest_in,
    pop,
    precedes,
    shrinking_candidates,
    span,
)


@inlined
def _run_length(limits: Vector) -> int:
    """Without a limit every wide pair needs the reference, so the first leaf is read a few points
    at a time.
    """
    return 4 if bits(limits == np.inf) else 1 << 20


@kernel
def list_nearest(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    k: int,
    kth: np.ndarray,
    distances: np.ndarray,
    neighbors: np.ndarray,
    best: np.ndarray,
    who: np.ndarray,
    ranks: Ranks | None,
) -> None:
    """Write the k-th distance, and as many nearest points as the outputs have columns.
    Each lane keeps a sorted list.
    With ``ranks``, it lists rows, not positions, and ties go to the lower.
    """
    width, n_slots = len(walk.lanes), len(best)
    for first in range(start, stop, width):
        n = load_packet(walk, chosen, first, stop)
        height, worst, last = begin_walk(walk, n), splat(np.inf, walk.lanes), splat(np.int32(0), walk.lanes)
        for slot in range(n_slots):
            store(best, slot * width, worst)
        while height:
            height, node, limits = pop(
                walk, height, where(worst > 0, worst, -1.0) if ranks is None else worst
            )
            least = nearest_in(walk, node)
            visiting = bits(least < limits)
            if ranks is not None:
                visiting |= bits(least == limits) & bits(last > item(ranks.of_nodes, node))
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                step = _run_length(limits)
                for low in range(begin, end, step):
                    limits = minimum(limits, worst)
                    for i in range(
                        candidates(walk.wide, low, min(low + step, end), limits, splat(0.0, walk.lanes))
                    ):
                        position, found = candidate(walk.wide, walk, low, i)
                        if bits(found < worst if ranks is None else found <= worst) & visiting:
                            carried = splat(
                                np.int32(position if ranks is None else item(ranks.rows, position)),
                                walk.lanes,
                            )
                            for at in range(0, n_slots * width, width):
                                held, holder = load(best, at, walk.lanes), load(who, at, walk.lanes)
                                wins = (
                                    found < held
                                    if ranks is None
                                    else precedes(found, carried, held, holder, walk.lanes)
                                )
                                worst, last = minimum(found, held), where(wins, carried, holder)
                                store(best, at, worst)
                                store(who, at, last)
                                found, carried = maximum(held, found), where(wins, holder, carried)
        store_first(kth, first, n, load(best, (k - 1) * width, walk.lanes))
        for lane in range(n):
            for slot in range(distances.shape[1]):
                put(distances, (first + lane) * distances.shape[1] + slot, item(best, slot * width + lane))
                put(neighbors, (first + lane) * distances.shape[1] + slot, item(who, slot * width + lane))


@kernel
def find_kth(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    k: int,
    brackets: np.ndarray,
    kth: np.ndarray,
    heaps: np.ndarray,
    counts: np.ndarray,
    spill: np.ndarray,
) -> None:
    """For large k. A lane collects distances, and drops all but the lowest k whenever its heap is full.

    ``brackets`` are known to lie strictly around the answers, or are 0 and infinity.
    """
    width, room = heaps.shape
    for first in range(start, stop, width):
        n = load_packet(walk, chosen, first, stop)
        height = begin_walk(walk, n)
        store(counts, 0, splat(0, walk.lanes))
        lows = load_first(brackets[0], first, n, walk.lanes)
        store(spill, width, load_first(brackets[1], first, n, walk.lanes))
        while height:
            worst = load(spill, width, walk.lanes)
            height, node, limits = pop(walk, height, where(worst > 0, worst, -1.0))
            visiting = bits(nearest_in(walk, node) < limits)
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, lows)):
                    found = candidate(walk.wide, walk, begin, i)[1]
                    nearer = bits(found < limits)
                    store(spill, 0, found)
                    while nearer:
                        lane, nearer = lowest_bit(nearer), nearer & (nearer - 1)
                        count = item(counts, lane)
                        put(heaps, lane * room + count, item(spill, lane))
                        put(counts, lane, count + 1)
                        if count + 1 == room:
                            spill[width + lane], counts[lane] = select(heaps[lane], room, k), k
        for lane in range(n):
            kth[first + lane] = select(heaps[lane], counts[lane], k)


class Reachability(NamedTuple):
    values: np.ndarray  # cores, by position
    of_nodes: np.ndarray  # their least


class Ward(NamedTuple):
    values: np.ndarray  # sizes, by position
    of_nodes: np.ndarray


# A cost never falls as the distance or the point's value rises, and ``_farthest`` inverts it.
_cost = by_type(
    {
        Reachability: lambda cost, own, distances, value: maximum(distances, value),
        Ward: lambda cost, own, distances, value: distances * (own * value / (own + value)),
    }
)
_farthest = by_type(
    {
        Reachability: lambda cost, own, best, value: best,
        Ward: lambda cost, own, best, value: best * (own + value) / (own * value) * (1 + 1e-15) + 1e-300,
    }
)
_shrinking = by_type(
    {
        Reachability: lambda cost, own, best: None,
        Ward: lambda cost, own, best: (best / own, best, cost.values),
    }
)


@kernel
def find_cheapest(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    cost: Reachability | Ward,
    ranks: Ranks,
    values: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Write each query's least (cost, row). Chosen queries are our own points, and skip themselves."""
    for first in range(start, stop, len(walk.lanes)):
        n = load_packet(walk, chosen, first, stop)
        height, best, winner = begin_walk(walk, n), splat(np.inf, walk.lanes), splat(-1.0, walk.lanes)
        selves = load(walk.positions, 0, walk.lanes) if len(chosen) else splat(-1, walk.lanes)
        own = look_up(cost.values, maximum(selves, 0))
        while height:
            height, node, limits = pop(walk, height, best)
            least = _cost(cost, own, nearest_in(walk, node), item(cost.of_nodes, node))
            visiting = bits(precedes(least, item(ranks.of_nodes, node), limits, winner, walk.lanes))
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                step = _run_length(limits)
                for low in range(begin, end, step):
                    reach = _farthest(cost, own, minimum(limits, best), item(cost.of_nodes, node))
                    for i in range(
                        shrinking_candidates(
                            walk.wide, low, min(low + step, end), reach, _shrinking(cost, own, best)
                        )
                    ):
                        position, found = candidate(walk.wide, walk, low, i)
                        if bits(found <= reach):
                            found = where(
                                selves == position,
                                np.inf,
                                _cost(cost, own, found, item(cost.values, position)),
                            )
                            better = precedes(found, item(ranks.rows, position), best, winner, walk.lanes)
                            best, winner = (
                                where(better, found, best),
                                where(better, item(ranks.rows, position), winner),
                            )
        store_first(values, first, n, best)
        store_first(winners, first, n, winner)
