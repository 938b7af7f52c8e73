"""The walk of OPTICS, which is sequential, on a tree that knows each node's least and most reachability.

The least gives the next point. The most lets a step skip every node in which it could improve nothing, so
that a step on narrow data reads far fewer than n points even with no limit on the radius.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel
from ..simd import (
    bits,
    first_bits,
    item,
    load,
    lowest_bit,
    mask_of,
    maximum,
    minimum,
    put,
    sqrt,
    store_first,
    total,
    where,
)
from .walk import Walk, distances_from, nearest_from, span

_ONE_LANE = ((),)


class Progress(NamedTuple):
    cores: np.ndarray  # by position, like the next three
    rows: np.ndarray  # as floats
    open: np.ndarray  # the reachability so far, or -1 once visited
    predecessors: np.ndarray
    summaries: np.ndarray  # (n_nodes, 4): the least open value, its row and its position; the most
    pending: np.ndarray  # room for a list of nodes
    visits: np.ndarray  # positions, in the walk's order
    reached: np.ndarray  # their reachability


@inlined
def _summarise(walk: Walk, node: int, state: Progress) -> None:
    begin, end, is_leaf = span(walk, node)
    summaries, least, row, place, most = state.summaries, np.inf, np.inf, -1.0, -1.0
    for i in range(end - begin if is_leaf else 2):
        if is_leaf:
            low, its_row, its_place = (
                item(state.open, begin + i),
                item(state.rows, begin + i),
                np.float64(begin + i),
            )
            high = low
        else:
            at = 4 * (item(walk.nodes, 4 * node + 2) if i else node - 1)
            low, its_row, its_place, high = (
                item(summaries, at),
                item(summaries, at + 1),
                item(summaries, at + 2),
                item(summaries, at + 3),
            )
        better = (high >= 0) & ((low < least) | ((low == least) & (its_row < row)))
        least, row, place = (
            low if better else least,
            its_row if better else row,
            its_place if better else place,
        )
        most = max(most, high)
    put(summaries, 4 * node, least)
    put(summaries, 4 * node + 1, row)
    put(summaries, 4 * node + 2, place)
    put(summaries, 4 * node + 3, most)


@inlined
def _offer(walk: Walk, point: int, begin: int, end: int, radius: float, state: Progress) -> bool:
    """Offer a point to a leaf. Return whether any took it."""
    core, rooted, taken = item(state.cores, point), walk.order.p == 2, False
    for first in range(begin, end, len(walk.lanes)):
        n = min(len(walk.lanes), end - first)
        before = where(mask_of(first_bits(n), walk.lanes), load(state.open, first, walk.lanes), -1.0)
        limits = where(
            before > core, minimum(before * before * (1 + 1e-15) if rooted else before, radius), -1.0
        )
        if bits(limits >= 0):
            distances = distances_from(walk.wide, walk, point, first, limits)
            if bits(distances <= limits):
                offers = where(
                    distances <= limits, maximum(sqrt(distances) if rooted else distances, core), np.inf
                )
                store_first(state.open, first, n, minimum(offers, before))
                takers = bits(offers < before)
                taken |= takers != 0
                while takers:
                    put(state.predecessors, first + lowest_bit(takers), item(state.rows, point))
                    takers &= takers - 1
    return taken


@kernel
def take_steps(start: int, stop: int, walk: Walk, radius: float, state: Progress) -> None:
    root, pending, n_pending = len(walk.nodes) - 1, state.pending, 0
    for node in range(root + 1 if start == 0 else 0):
        pending[root - node], n_pending = node, n_pending + 1
    for step in range(start, stop + 1):
        while n_pending:  # children before their parents
            n_pending -= 1
            _summarise(walk, item(pending, n_pending), state)
        if step == stop:
            break
        point, height = np.int64(state.summaries[root, 2]), 1
        state.visits[step], state.reached[step], state.open[point] = point, state.open[point], -1.0
        core, walk.stack[0] = item(state.cores, point), root
        while height:
            height -= 1
            node = item(walk.stack, height)
            (begin, end, is_leaf), most = span(walk, node), item(state.summaries, 4 * node + 3)
            promising, holds_point = core < most, begin <= point < end
            if promising:
                gap = total(nearest_from(walk, node, walk.columns, point, walk.columns.shape[1], _ONE_LANE))
                promising = gap <= radius and gap < (
                    most * most * (1 + 1e-15) + 1e-300 if walk.order.p == 2 else most
                )
            if is_leaf:
                promising = promising and _offer(walk, point, begin, end, radius, state)
            elif promising or holds_point:
                put(walk.stack, height, node - 1)
                put(walk.stack, height + 1, item(walk.nodes, 4 * node + 2))
                height += 2
            if promising or holds_point:
                put(pending, n_pending, node)
                n_pending += 1
