"""Searches whose radius shrinks as they go: the k nearest, the k-th distance, and the least reachability."""

import numpy as np

from ..jit import kernel
from ..selection import select
from ..simd import (
    bits,
    item,
    load,
    load_first,
    lowest_bit,
    mask_of,
    maximum,
    minimum,
    put,
    splat,
    store,
    store_first,
    where,
)
from .walk import Walk, begin_walk, candidate, candidates, descend, load_packet, nearest_in, pop, span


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
) -> None:
    """Write the k-th distance, and as many nearest points as the outputs have columns.
    Each lane keeps a sorted list.
    """
    width, n_slots = len(walk.lanes), len(best)
    for first in range(start, stop, width):
        n = load_packet(walk, chosen, first, stop)
        height, worst = begin_walk(walk, n), splat(np.inf, walk.lanes)
        for slot in range(n_slots):
            store(best, slot * width, worst)
        while height:
            height, node, limits = pop(walk, height, where(worst > 0, worst, -1.0))
            visiting = bits(nearest_in(walk, node) < limits)
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, splat(0.0, walk.lanes))):
                    position, found = candidate(walk.wide, walk, begin, i)
                    if bits(found < worst) & visiting:
                        carried = splat(np.int32(position), walk.lanes)
                        for at in range(0, n_slots * width, width):
                            held, holder = load(best, at, walk.lanes), load(who, at, walk.lanes)
                            worst = minimum(found, held)
                            store(best, at, worst)
                            store(who, at, where(found < held, carried, holder))
                            found, carried = maximum(held, found), where(found < held, holder, carried)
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


@kernel
def find_reachable(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    cores: np.ndarray,
    rows: np.ndarray,
    node_cores: np.ndarray,
    node_rows: np.ndarray,
    values: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Write the least (max(core, distance), row). Rows are floats."""
    for first in range(start, stop, len(walk.lanes)):
        n = load_packet(walk, chosen, first, stop)
        height, best, winner = begin_walk(walk, n), splat(np.inf, walk.lanes), splat(-1.0, walk.lanes)
        while height:
            height, node, limits = pop(walk, height, best)
            least = maximum(nearest_in(walk, node), item(node_cores, node))
            visiting = bits(least < limits) | bits(least == limits) & bits(winner > item(node_rows, node))
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, splat(0.0, walk.lanes))):
                    position, found = candidate(walk.wide, walk, begin, i)
                    found, row = maximum(found, item(cores, position)), item(rows, position)
                    better = mask_of(
                        bits(found < best) | bits(found == best) & bits(winner > row), walk.lanes
                    )
                    best, winner = where(better, found, best), where(better, row, winner)
        store_first(values, first, n, best)
        store_first(winners, first, n, winner)
