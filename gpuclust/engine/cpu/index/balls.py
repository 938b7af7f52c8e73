"""Sums of the points within a radius, taken about the query so that they lose no digits far from
the origin.
"""

import numpy as np

from ..jit import by_type, kernel
from ..points import DOUBLES, coordinates, factor
from ..simd import (
    bits,
    item,
    load,
    lowest_bit,
    mask_of,
    multiply_add,
    put,
    splat,
    store,
    store_first,
    where,
)
from .walk import (
    Walk,
    begin_walk,
    candidate,
    candidates,
    descend,
    farthest_in,
    load_packet,
    nearest_in,
    pop,
    span,
)
from .wide import Wide


@kernel
def sum_nodes(
    nodes: np.ndarray,
    boxes: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    node_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each node's weighted sum about its box's low corner."""
    for node in range(len(nodes)):
        for axis in range(len(columns)):
            corner, result = boxes[node, axis, 0], 0.0
            if nodes[node, 2] < 0:
                for position in range(nodes[node, 0], nodes[node, 1]):
                    result += factor(weights, position) * (columns[axis, position] - corner)
            else:
                for child in (np.int64(nodes[node, 2]), node - 1):
                    result += out[child, axis] + node_weights[child] * (boxes[child, axis, 0] - corner)
            out[node, axis] = result


def _add_across(wide: None, walk: Walk, position: int, weight: float, near: int, sums: np.ndarray) -> None:
    (m, pitch), width = walk.columns.shape, len(walk.lanes)
    for axis in range(m):
        apart = item(walk.columns, axis * pitch + position) - load(walk.packet, axis * width, walk.lanes)
        before = load(sums, axis * width, walk.lanes)
        store(
            sums, axis * width, where(mask_of(near, walk.lanes), multiply_add(apart, weight, before), before)
        )


def _add_along(wide: Wide, walk: Walk, position: int, weight: float, near: int, sums: np.ndarray) -> None:
    d, row = wide.points.X.shape[1], np.int64(item(wide.order, position))
    while near:
        lane, near = lowest_bit(near), near & (near - 1)
        query = np.int64(item(wide.query_order, item(walk.positions, lane)))
        for column in range(0, d, DOUBLES):
            apart = coordinates(wide.points, row, column) - coordinates(wide.query_points, query, column)
            at = lane * len(sums) + column
            store(sums, at, multiply_add(apart, weight, load(sums, at, DOUBLES)))


_add = by_type({None: _add_across, Wide: _add_along})


@kernel
def sum_balls(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    radius: float,
    weights: np.ndarray,
    node_weights: np.ndarray,
    node_sums: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """``sums`` is (padded columns, lanes). Wide rows, which have no node sums, use it transposed."""
    m, width = node_sums.shape[1], len(walk.lanes)
    for first in range(start, stop, width):
        n = load_packet(walk, chosen, first, stop)
        height, found = begin_walk(walk, n), splat(0.0, walk.lanes)
        for column in range(len(sums)):
            store(sums, column * width, found)
        while height:
            height, node, limits = pop(walk, height, splat(radius, walk.lanes))
            visiting = bits(nearest_in(walk, node) <= limits)
            whole = bits(farthest_in(walk.wide, walk, node) <= limits) if visiting else 0
            if whole:
                inside, weight = mask_of(whole, walk.lanes), item(node_weights, node)
                found, visiting = where(inside, found + weight, found), visiting & ~whole
                for axis in range(m):
                    apart = walk.boxes[node, axis, 0] - load(walk.packet, axis * width, walk.lanes)
                    gain = where(inside, multiply_add(apart, weight, node_sums[node, axis]), 0.0)
                    store(sums, axis * width, load(sums, axis * width, walk.lanes) + gain)
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, limits)):
                    position, distances = candidate(walk.wide, walk, begin, i)
                    near, weight = bits(distances <= limits) & visiting, factor(weights, position)
                    if near:
                        found = where(mask_of(near, walk.lanes), found + weight, found)
                        _add(walk.wide, walk, position, weight, near, sums)
        store_first(totals, first, n, found)
        for lane in range(n):
            for column in range(out.shape[1]):
                at = column * width + lane if m else lane * len(sums) + column
                put(out, (first + lane) * out.shape[1] + column, item(sums, at))
