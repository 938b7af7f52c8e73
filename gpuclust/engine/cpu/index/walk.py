"""The one tree walk. A packet of nearby queries, one in each lane, visits the nodes nearest first.

A search pops a node, decides from ``nearest_in`` and its own state which lanes still care, and then
descends or reads the leaf's ``candidates``. Narrow distances are the reference's own, a vector at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import by_type, inlined
from ..orders import add_farthest, add_nearest, add_pair, closed, opened
from ..simd import (
    Vector,
    bits,
    first_bits,
    full_like,
    item,
    load,
    look_up,
    lowest_bit,
    mask_of,
    put,
    splat,
    store,
    where,
)
from .wide import Wide, find, from_one, listed, load_codes

NARROW_LANES = 16


class Walk(NamedTuple):
    """One thread's state."""

    nodes: np.ndarray
    boxes: np.ndarray
    columns: np.ndarray
    query_columns: np.ndarray
    order: Any  # one of ORDERS
    wide: Wide | None
    lanes: tuple[Any, ...]  # only its length counts
    positions: np.ndarray  # of the packet's queries
    packet: np.ndarray  # their columns
    stack: np.ndarray  # nodes, each with the lanes that are to visit it


class Ranks(NamedTuple):
    """For ties: the row at each position and each node's lowest, as floats."""

    rows: np.ndarray
    of_nodes: np.ndarray


@inlined
def precedes(value: Vector, row: Any, other_value: Vector, other_row: Vector, lanes: Any) -> Vector:
    return mask_of(bits(value < other_value) | bits(value == other_value) & bits(row < other_row), lanes)


_load_codes = by_type(
    {None: lambda wide, positions: None, Wide: lambda wide, positions: load_codes(wide, positions)}
)


@inlined
def load_packet(walk: Walk, chosen: np.ndarray, first: int, end: int) -> int:
    """Load queries from ``first`` on, of those whose positions are ``chosen`` or, if it is empty, of all.

    Return how many there are; the last one fills the other lanes.
    """
    (m, pitch), width = walk.query_columns.shape, len(walk.lanes)
    n = min(width, end - first)
    for lane in range(width):
        index = first + min(lane, n - 1)
        put(walk.positions, lane, item(chosen, index) if len(chosen) else index)
    positions = load(walk.positions, 0, walk.lanes)
    for axis in range(m):
        if len(chosen):
            store(walk.packet, axis * width, look_up(walk.query_columns, positions + axis * pitch))
        else:
            store(walk.packet, axis * width, load(walk.query_columns, axis * pitch + first, walk.lanes))
    _load_codes(walk.wide, walk.positions)
    return n


@inlined
def begin_walk(walk: Walk, n_queries: int) -> int:
    """Put the root on the stack, and return the stack's height."""
    put(walk.stack, 0, len(walk.nodes) - 1)
    put(walk.stack, 1, first_bits(n_queries))
    return 1


@inlined
def pop(walk: Walk, height: int, limits: Vector) -> tuple[int, int, Vector]:
    """Return the new height, a node, and the limits with -1 in the lanes that are not to visit it."""
    visiting = mask_of(item(walk.stack, 2 * height - 1), walk.lanes)
    return height - 1, item(walk.stack, 2 * height - 2), where(visiting, limits, -1.0)


@inlined
def span(walk: Walk, node: int) -> tuple[int, int, bool]:
    """Return a node's first position, its end, and whether it is a leaf."""
    nodes = walk.nodes
    return np.int64(item(nodes, 4 * node)), np.int64(item(nodes, 4 * node + 1)), item(nodes, 4 * node + 2) < 0


@inlined
def descend(walk: Walk, height: int, node: int, visiting: int) -> int:
    """Push a node's children, the one on the first visiting query's side on top."""
    left, right, axis = np.int64(item(walk.nodes, 4 * node + 2)), node - 1, item(walk.nodes, 4 * node + 3)
    x = item(walk.packet, axis * len(walk.lanes) + lowest_bit(visiting))
    near = left if x < item(walk.boxes, 2 * (right * len(walk.columns) + axis)) else right
    put(walk.stack, 2 * height, left + right - near)
    put(walk.stack, 2 * height + 1, visiting)
    put(walk.stack, 2 * height + 2, near)
    put(walk.stack, 2 * height + 3, visiting)
    return height + 2


@inlined
def nearest_from(walk: Walk, node: int, columns: np.ndarray, first: int, pitch: int, lanes: Any) -> Vector:
    m, sums = len(walk.columns), opened(walk.order, splat(0.0, lanes))
    for axis in range(m):
        x, at = load(columns, axis * pitch + first, lanes), 2 * (node * m + axis)
        sums = add_nearest(walk.order, sums, x, item(walk.boxes, at), item(walk.boxes, at + 1), axis)
    return closed(walk.order, sums)


@inlined
def nearest_in(walk: Walk, node: int) -> Vector:
    """Return distances that no point of a node is under."""
    return nearest_from(walk, node, walk.packet, 0, len(walk.lanes), walk.lanes)


def _farthest_in_box(wide: None, walk: Walk, node: int) -> Vector:
    m, sums = len(walk.columns), splat(0.0, walk.lanes)
    for axis in range(m):
        x, at = load(walk.packet, axis * len(walk.lanes), walk.lanes), 2 * (node * m + axis)
        sums = add_farthest(walk.order, sums, x, item(walk.boxes, at), item(walk.boxes, at + 1))
    return sums


def _narrow_candidate(wide: None, walk: Walk, begin: int, i: int) -> tuple[int, Vector]:
    (m, pitch), sums = walk.columns.shape, opened(walk.order, splat(0.0, walk.lanes))
    for axis in range(m):
        x = load(walk.packet, axis * len(walk.lanes), walk.lanes)
        sums = add_pair(walk.order, sums, x, item(walk.columns, axis * pitch + begin + i), axis)
    return begin + i, closed(walk.order, sums)


def _narrow_from_one(wide: None, walk: Walk, point: int, first: int, limits: Vector) -> Vector:
    (m, pitch), sums = walk.columns.shape, opened(walk.order, splat(0.0, walk.lanes))
    for axis in range(m):
        x = load(walk.columns, axis * pitch + first, walk.lanes)
        sums = add_pair(walk.order, sums, x, item(walk.columns, axis * pitch + point), axis)
    return closed(walk.order, sums)


# distances_from(walk.wide, walk, point, first, limits): from one of our points to a lane's worth of them.
distances_from = by_type(
    {
        None: _narrow_from_one,
        Wide: lambda wide, walk, point, first, limits: from_one(wide, point, first, limits),
    }
)

# farthest_in(walk.wide, walk, node): distances that no point of a node is over, or NaN if there is
# no telling.
farthest_in = by_type({None: _farthest_in_box, Wide: lambda wide, walk, node: splat(np.nan, walk.lanes)})

# candidates(walk.wide, begin, end, limits, sure): how many points of a run to look at; see ``wide.find``.
candidates = by_type(
    {
        None: lambda wide, begin, end, limits, sure: end - begin,
        Wide: lambda wide, begin, end, limits, sure: find(wide, begin, end, limits, sure, None),
    }
)

# shrinking_candidates(walk.wide, begin, end, limits, shrinking): the same, with a limit for each point.
shrinking_candidates = by_type(
    {
        None: lambda wide, begin, end, limits, shrinking: end - begin,
        Wide: lambda wide, begin, end, limits, shrinking: find(
            wide, begin, end, limits, full_like(limits, 0), shrinking
        ),
    }
)

# candidate(walk.wide, walk, begin, i): the position of one of those, and its distances.
candidate = by_type({None: _narrow_candidate, Wide: lambda wide, walk, begin, i: listed(wide, i)})
