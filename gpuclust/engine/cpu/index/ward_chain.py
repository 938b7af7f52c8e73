"""Ward's merges one at a time, by the nearest-neighbour chain (Murtagh 1983), on a tree that follows them.

This is for chain-like data, where rounds of reciprocal pairs merge only a few each. A union takes one of
its parts' places, and the boxes above grow to hold it. On narrow data a merge takes about O(log n) time.
"""

from typing import NamedTuple

import numpy as np

from ..dendrogram import Edges
from ..jit import inlined, kernel, routine
from ..points import Points
from ..simd import (
    bits,
    first_bits,
    item,
    largest,
    load,
    load_first,
    lowest_bit,
    mask_of,
    maximum,
    multiply_add,
    put,
    splat,
    total,
    where,
)
from .cloud import arrange
from .tree import DEEPEST, PADDING, node_minima

_STEP = 16
_VALUES_BETWEEN_INTERRUPTS = 1 << 30


class _Clusters(NamedTuple):
    nodes: np.ndarray
    boxes: np.ndarray
    columns: np.ndarray
    sizes: np.ndarray  # 0 once merged away
    node_sizes: np.ndarray  # each node's least, or infinity if it is empty
    chain: np.ndarray  # its length, then its positions
    stack: np.ndarray
    doubled: np.ndarray  # the query with each coordinate twice, as a box has two ends
    signs: np.ndarray  # 1 for a low end and -1 for a high one


@inlined
def _gap(state: _Clusters, node: int) -> float:
    d, sums = len(state.columns), 0.0
    if d >= _STEP:
        squares = splat(0.0, _STEP)
        for end in range(0, 2 * d, _STEP):
            apart = load_first(state.boxes, 2 * node * d + end, 2 * d - end, _STEP) - load(
                state.doubled, end, _STEP
            )
            outside = maximum(apart * load(state.signs, 0, _STEP), 0.0)
            squares = multiply_add(outside, outside, squares)
        return total(squares) * (1 - 1e-12)  # summed in another order than a distance
    for axis in range(d):
        x, at = item(state.doubled, 2 * axis), 2 * (node * d + axis)
        sums += max(item(state.boxes, at) - x, x - item(state.boxes, at + 1), 0.0) ** 2
    return sums


@routine
def _cheapest(state: _Clusters, point: int, favourite: int) -> tuple[float, int]:
    """Return the cheapest cluster to merge with. The favourite, if there is one, wins ties."""
    (d, pitch), size, best, partner, height = (
        state.columns.shape,
        item(state.sizes, point),
        np.inf,
        favourite,
        1,
    )
    for end in range(2 * d):
        put(state.doubled, end, item(state.columns, end // 2 * pitch + point))
    if favourite >= 0:
        best = 0.0
        for axis in range(d):
            best += (
                item(state.columns, axis * pitch + favourite) - item(state.columns, axis * pitch + point)
            ) ** 2
        best *= item(state.sizes, favourite) * size / (item(state.sizes, favourite) + size)
    put(state.stack, 0, len(state.nodes) - 1)
    while height:
        height -= 1
        node = item(state.stack, height)
        least, left = item(state.node_sizes, node), item(state.nodes, 4 * node + 2)
        if least == np.inf or _gap(state, node) * (least * size / (least + size)) >= best:
            continue
        if left >= 0:
            near = left if point < item(state.nodes, 4 * left + 1) else node - 1
            put(state.stack, height, left + node - 1 - near)
            put(state.stack, height + 1, near)
            height += 2
            continue
        begin, end, sums = item(state.nodes, 4 * node), item(state.nodes, 4 * node + 1), splat(0.0, _STEP)
        sizes = load(state.sizes, begin, _STEP)
        factors = sizes * size / (sizes + size)
        for axis in range(d):
            apart = load(state.columns, axis * pitch + begin, _STEP) - item(state.doubled, 2 * axis)
            sums = sums + apart * apart
            if axis % _STEP == _STEP - 1 and not bits(sums * factors < best) & bits(sizes > 0):
                break
        others = (
            first_bits(end - begin) & bits(sizes > 0) & ~(1 << (point - begin) if begin <= point < end else 0)
        )
        costs = where(mask_of(others, _STEP), sums * factors, np.inf)
        if bits(costs < best):
            best = -largest(0 - costs)
            partner = begin + lowest_bit(bits(costs == best))
    return best, partner


@routine
def _revise_path(state: _Clusters, point: int) -> None:
    """Grow the boxes above a point to hold it, and bring their least sizes up to date."""
    nodes, boxes, node, depth = state.nodes, state.boxes, len(state.nodes) - 1, 0
    while node >= 0:
        state.stack[depth], depth = node, depth + 1
        for axis in range(len(state.columns)):
            x = state.columns[axis, point]
            boxes[node, axis, 0], boxes[node, axis, 1] = (
                min(boxes[node, axis, 0], x),
                max(boxes[node, axis, 1], x),
            )
        left = nodes[node, 2]
        node = left if left < 0 or point < nodes[left, 1] else node - 1
    leaf, least = state.stack[depth - 1], np.inf
    for position in range(nodes[leaf, 0], nodes[leaf, 1]):
        least = min(least, item(state.sizes, position) or np.inf)
    state.node_sizes[leaf] = least
    for level in range(depth - 2, -1, -1):
        node = state.stack[level]
        state.node_sizes[node] = min(state.node_sizes[nodes[node, 2]], state.node_sizes[node - 1])


@kernel
def _follow(start: int, stop: int, state: _Clusters, out: Edges) -> None:
    chain, sizes, step, fresh = state.chain, state.sizes, start, 0
    while step < stop:
        while chain[0] and not sizes[chain[chain[0]]]:
            chain[0] -= 1
        if not chain[0]:
            while not sizes[fresh]:
                fresh += 1
            chain[0], chain[1] = 1, fresh
        top = chain[chain[0]]
        before = (
            chain[chain[0] - 1]
            if chain[0] > 1 and sizes[chain[chain[0] - 1]] and chain[chain[0] - 1] != top
            else -1
        )
        cost, partner = _cheapest(state, top, before)
        if partner != before:
            chain[0] += 1
            chain[chain[0]] = partner
            continue
        kept, gone = (top, partner) if sizes[top] > sizes[partner] else (partner, top)
        for axis in range(len(state.columns)):
            apart = state.columns[axis, gone] - state.columns[axis, kept]
            state.columns[axis, kept] += apart * (sizes[gone] / (sizes[gone] + sizes[kept]))
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0.0
        _revise_path(state, kept)
        _revise_path(state, gone)
        out.ends[step, 0], out.ends[step, 1], out.weights[step] = kept, gone, cost
        chain[0], step = chain[0] - 2, step + 1


def ward_chain(centroids: np.ndarray, sizes: np.ndarray, n_merges: int) -> Edges:
    """Make some merges, updating the arrays. A merge's first end lives on, and its second gets size 0."""
    n, (cloud, tree) = len(sizes), arrange(Points.of(centroids), None, _STEP)
    placed = np.append(sizes[cloud.order], np.zeros(PADDING))
    spaces = np.zeros(2 * n + 2, np.int64), np.empty(DEEPEST + 2, np.int64)
    doubled = np.zeros(2 * centroids.shape[1] + _STEP)
    state = _Clusters(
        *tree,
        cloud.columns,
        placed,
        node_minima(tree, placed),
        *spaces,
        doubled,
        np.resize([1.0, -1.0], _STEP),
    )
    out, step = (
        Edges(np.empty((n_merges, 2), np.int32), np.empty(n_merges)),
        _VALUES_BETWEEN_INTERRUPTS // centroids.size + 16,
    )
    for start in range(0, n_merges, step):
        _follow(start, min(start + step, n_merges), state, out)
    centroids[cloud.order], sizes[cloud.order] = cloud.columns[:, :n].T, placed[:n]
    return Edges(cloud.order[out.ends], out.weights)
