"""Searches within a radius: counting, connecting and taking the lowest label.

None costs the number of pairs. Counting stops at enough and takes whole nodes at once; connecting skips
a node once its core points are known to be connected to each other and to the query.
"""

import numpy as np

from ..jit import inlined, kernel
from ..points import factor
from ..simd import (
    Vector,
    bits,
    item,
    load,
    lowest_bit,
    minimum,
    put,
    put_shared,
    shared_item,
    splat,
    store,
    store_first,
    where,
)
from ..union_find import find, unite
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

# A node's witness is one of its core points, to which all its others are connected, or one of these.
UNKNOWN, NO_CORES = -1, -2
_FEWEST_TAKEN_WHOLE = 48  # in a smaller node, the test costs about as much as it can save


@kernel
def weigh(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    radius: float,
    enough: float,
    weights: np.ndarray,
    node_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(start, stop, len(walk.lanes)):
        n = load_packet(walk, chosen, first, stop)
        height, found = begin_walk(walk, n), splat(0.0, walk.lanes)
        while height and bits(found < enough):
            height, node, limits = pop(walk, height, where(found < enough, radius, splat(-1.0, walk.lanes)))
            visiting = bits(nearest_in(walk, node) <= limits)
            begin, end, is_leaf = span(walk, node)
            if visiting and end - begin >= _FEWEST_TAKEN_WHOLE and not is_leaf:
                inside = farthest_in(walk.wide, walk, node) <= limits
                found = where(
                    inside, found + (item(node_weights, node) if len(weights) else end - begin), found
                )
                visiting &= ~bits(inside)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, limits)):
                    position, distances = candidate(walk.wide, walk, begin, i)
                    found = where(distances <= limits, found + factor(weights, position), found)
        store_first(out, first, n, found)


@inlined
def _witness(walk: Walk, node: int, parents: np.ndarray, witnesses: np.ndarray) -> int:
    """Try to learn a node's witness. Sets only grow, so whatever any thread learns stays true."""
    begin, end, is_leaf = span(walk, node)
    witness = np.int64(NO_CORES)
    for i in range(end - begin if is_leaf else 2):
        member = begin + i
        if not is_leaf:
            member = shared_item(witnesses, item(walk.nodes, 4 * node + 2) if i else node - 1)
        if member == UNKNOWN:
            return UNKNOWN
        if member != NO_CORES and shared_item(parents, member) >= 0:
            root = find(parents, member)
            if witness != NO_CORES and root != witness:
                return UNKNOWN
            witness = root
    put_shared(witnesses, node, witness)
    return witness


@inlined
def _join(parents: np.ndarray, member: int, near: int, roots: Vector, spill: np.ndarray) -> Vector:
    """Unite a point with the queries in some lanes, whose last known roots these are. Return newer ones."""
    root = find(parents, member)
    while near & ~bits(roots == root):
        store(spill, 0, roots)
        theirs = np.int64(item(spill, lowest_bit(near & ~bits(roots == root))))
        united = unite(parents, root, theirs)
        roots, root = where(roots == theirs, united, where(roots == root, united, roots)), united
    return roots


@kernel
def connect(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    radius: float,
    parents: np.ndarray,
    witnesses: np.ndarray,
    spill: np.ndarray,
) -> None:
    """Unite each chosen (core) point with the earlier ones near it. Other points have parent -1."""
    for first in range(start, stop, len(walk.lanes)):
        n = load_packet(walk, chosen, first, stop)
        for lane in range(len(walk.lanes)):
            put(spill, lane, find(parents, item(walk.positions, lane)))
        height, roots, last = begin_walk(walk, n), load(spill, 0, walk.lanes), item(walk.positions, n - 1)
        while height:
            height, node, limits = pop(walk, height, splat(radius, walk.lanes))
            begin, end, is_leaf = span(walk, node)
            visiting = bits(nearest_in(walk, node) <= limits) if begin < last else 0
            witness = np.int64(shared_item(witnesses, node)) if visiting else NO_CORES
            if witness == UNKNOWN and end <= item(walk.positions, 0):
                witness = _witness(walk, node, parents, witnesses)
            if witness == NO_CORES:
                continue
            if witness >= 0:
                visiting &= ~bits(roots == find(parents, witness))
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, min(end, last), limits, limits)):
                    position, distances = candidate(walk.wide, walk, begin, i)
                    near = bits(distances <= limits) & visiting
                    if near and shared_item(parents, position) >= 0:
                        roots = _join(parents, position, near, roots, spill)
                        visiting &= ~near if witness >= 0 else -1


@kernel
def find_lowest(
    start: int,
    stop: int,
    walk: Walk,
    chosen: np.ndarray,
    radius: float,
    labels: np.ndarray,
    node_labels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Labels are floats, and infinite for none."""
    for first in range(start, stop, len(walk.lanes)):
        n = load_packet(walk, chosen, first, stop)
        height, lowest = begin_walk(walk, n), splat(np.inf, walk.lanes)
        while height:
            height, node, limits = pop(walk, height, splat(radius, walk.lanes))
            limits = where(lowest > item(node_labels, node), limits, -1.0)
            visiting = bits(nearest_in(walk, node) <= limits)
            begin, end, is_leaf = span(walk, node)
            if visiting and not is_leaf:
                height = descend(walk, height, node, visiting)
            elif visiting:
                for i in range(candidates(walk.wide, begin, end, limits, limits)):
                    position, distances = candidate(walk.wide, walk, begin, i)
                    lowest = where(distances <= limits, minimum(lowest, item(labels, position)), lowest)
        store_first(out, first, n, lowest)


@kernel
def first_rows(cores: np.ndarray, order: np.ndarray, parents: np.ndarray, firsts: np.ndarray) -> int:
    """Replace each core point's parent by its set's number, write each set's first row, and count
    the sets.
    """
    n_sets = 0
    for position in cores:
        parent, row = item(parents, position), item(order, position)
        if parent == position:
            number, n_sets = n_sets, n_sets + 1
        else:
            number = item(parents, parent)  # a parent is lower, and has its number already
            row = min(row, item(firsts, number))
        put(parents, position, number)
        put(firsts, number, row)
    return n_sets
