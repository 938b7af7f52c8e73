"""A k-d tree over columns, which it reorders in place: O(n m log n) time, and about one node to five rows.

A node is cut at the middle of its longest side, which keeps boxes fat and sheds outliers at once. Where
cuts keep coming out lopsided, a sampled median takes over. Nodes are numbered children first, so the
root is last, a node's right child comes just before it, and one forward pass folds values up the tree.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel, routine
from ..simd import (
    bits,
    count_bits,
    first_bits,
    item,
    largest,
    load,
    lowest_bit,
    mask_of,
    maximum,
    put,
    splat,
    where,
)
from ..threads import parallel

PADDING = 64  # values after each column, which vector loads may read
DEEPEST = 128
_HALVED_FROM = 90  # deeper nodes are cut by position, so that none lies under DEEPEST
_LOPSIDED_CUTS = 6
_STEP = 32  # values compared at a time


class Tree(NamedTuple):
    nodes: np.ndarray  # int32 (n_nodes, 4): first position, end, left child or -1, and the axis of the cut
    boxes: np.ndarray  # (n_nodes, m, 2): lows and highs


class _Cuts(NamedTuple):
    """At each position that begins a right child, one more than the depth of the cut there, and its axis."""

    depths: np.ndarray
    axes: np.ndarray


@routine
def _extent(columns: np.ndarray, axis: int, begin: int, end: int) -> tuple[float, float]:
    at, highs = axis * columns.shape[1], splat(-np.inf, 16)
    lows = highs
    for first in range(begin, end, 16):
        values, real = load(columns, at + first, 16), mask_of(first_bits(min(end - first, 16)), 16)
        highs, lows = (
            maximum(where(real, values, -np.inf), highs),
            maximum(where(real, 0 - values, -np.inf), lows),
        )
    return -largest(lows), largest(highs)


@inlined
def _under(columns: np.ndarray, at: int, first: int, end: int, pivot: float, flip: int) -> int:
    return (bits(load(columns, at + first, _STEP) < pivot) ^ flip) & first_bits(min(end - first, _STEP))


@routine
def _partition(columns: np.ndarray, order: np.ndarray, axis: int, begin: int, end: int, pivot: float) -> int:
    """Swap just the misplaced rows, so that those under the pivot come first. Return where the rest begin."""
    (m, pitch), middle, keep, flip = columns.shape, begin, np.int64(0), np.int64(-1)
    for first in range(begin, end, _STEP):
        middle += count_bits(_under(columns, axis * pitch, first, end, pivot, keep))
    right, from_right = middle - _STEP, 0
    for left in range(begin, middle, _STEP):
        from_left = _under(columns, axis * pitch, left, middle, pivot, flip)
        while from_left:
            while not from_right:
                right += _STEP
                from_right = _under(columns, axis * pitch, right, end, pivot, keep)
            a, b = left + lowest_bit(from_left), right + lowest_bit(from_right)
            from_left, from_right = from_left & (from_left - 1), from_right & (from_right - 1)
            row = item(order, a)
            put(order, a, item(order, b))
            put(order, b, row)
            for _ in range(m):
                value = item(columns, a)
                put(columns, a, item(columns, b))
                put(columns, b, value)
                a, b = a + pitch, b + pitch
    return middle


@inlined
def _rough_median(values: np.ndarray, begin: int, end: int) -> float:
    median = -np.inf
    for i in range(9):
        value, n_under = values[begin + (end - begin) * i // 9], 0
        for j in range(9):
            n_under += values[begin + (end - begin) * j // 9] < value
        if n_under <= 4:
            median = max(median, value)
    return median


@routine
def _cut(columns: np.ndarray, order: np.ndarray, begin: int, end: int, by_median: bool) -> tuple[int, int]:
    """Return the axis and the position of a cut."""
    axis, low, high = 0, 0.0, 0.0
    for column in range(len(columns)):
        lowest, highest = _extent(columns, column, begin, end)
        if highest - lowest > high - low:
            axis, low, high = column, lowest, highest
    if low == high:
        return axis, (begin + end) // 2
    pivot = _rough_median(columns[axis], begin, end) if by_median else low
    if pivot <= low:
        pivot = low / 2 + high / 2
    return axis, _partition(columns, order, np.int64(axis), begin, end, pivot if pivot > low else high)


@kernel
def _cut_pieces(
    start: int,
    stop: int,
    columns: np.ndarray,
    order: np.ndarray,
    edges: np.ndarray,
    size: int,
    cuts: _Cuts,
    stack: np.ndarray,
) -> None:
    for piece in range(start, stop):
        begin, end, n_waiting, lopsided = edges[piece], edges[piece + 1], 0, 0
        while True:
            depth = max(cuts.depths[begin], cuts.depths[end]) + 1
            if end - begin > size:
                axis, middle = 0, (begin + end) // 2
                if depth < _HALVED_FROM:
                    axis, middle = _cut(columns, order, begin, end, lopsided > _LOPSIDED_CUTS)
                cuts.depths[middle], cuts.axes[middle] = depth, axis
                lopsided = max(
                    lopsided + (1 if 8 * min(middle - begin, end - middle) < end - begin else -1), 0
                )
                stack[n_waiting, 0], stack[n_waiting, 1] = end, lopsided
                end, n_waiting = middle, n_waiting + 1
            elif n_waiting:
                n_waiting -= 1
                begin, end, lopsided = end, stack[n_waiting, 0], stack[n_waiting, 1]
            else:
                break


def sort_into_leaves(columns: np.ndarray, order: np.ndarray, leaf_size: int) -> tuple[np.ndarray, _Cuts]:
    """Reorder the columns and ``order``. Return the leaves' edges, and the cuts there."""
    n = len(order)
    cuts, edges = _Cuts(np.zeros(n + 1, np.uint8), np.empty(n + 1, np.int32)), np.array([0, n])

    def run(start: int, stop: int, edges: np.ndarray, size: int) -> None:
        _cut_pieces(start, stop, columns, order, edges, size, cuts, np.empty((DEEPEST, 2), np.int64))

    for size in [n * 3 // 4, n // 8, n // 64, leaf_size] if n > 200 * leaf_size else [leaf_size]:
        parallel(run, len(edges) - 1, n * (len(columns) + 2) * 8, edges, size)
        edges = np.concatenate([[0], np.flatnonzero(cuts.depths.view(bool)), [n]])
    return edges, cuts


@kernel
def _link(edges: np.ndarray, cuts: _Cuts, nodes: np.ndarray, stack: np.ndarray) -> None:
    """Parse leaves and cuts like an expression whose deeper operators bind tighter."""
    node = n_waiting = 0
    for leaf in range(len(edges) - 1):
        end = edges[leaf + 1]
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = edges[leaf], end, -1
        while n_waiting and cuts.depths[nodes[stack[n_waiting - 1], 1]] > cuts.depths[end]:
            node, n_waiting = node + 1, n_waiting - 1
            left = stack[n_waiting]
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = nodes[left, 0], end, left
            nodes[node, 3] = cuts.axes[nodes[left, 1]]
        stack[n_waiting] = node
        node, n_waiting = node + 1, n_waiting + 1


@kernel
def _box(start: int, stop: int, columns: np.ndarray, blur: np.ndarray, tree: Tree, leaves: bool) -> None:
    nodes, boxes = tree
    for node in range(start, stop):
        begin, end, left = np.int64(nodes[node, 0]), np.int64(nodes[node, 1]), nodes[node, 2]
        if leaves and left < 0:
            margin = _extent(blur, np.int64(0), begin, end)[1] if blur.size else 0.0
            for axis in range(len(columns)):
                low, high = _extent(columns, axis, begin, end)
                boxes[node, axis, 0], boxes[node, axis, 1] = low - margin, high + margin
        elif not leaves and left >= 0:
            for axis in range(len(columns)):
                boxes[node, axis, 0] = min(boxes[left, axis, 0], boxes[node - 1, axis, 0])
                boxes[node, axis, 1] = max(boxes[left, axis, 1], boxes[node - 1, axis, 1])


def build_tree(columns: np.ndarray, edges: np.ndarray, cuts: _Cuts, blur: np.ndarray) -> Tree:
    """``blur`` is empty, or a column of how far each point's coordinates may be off."""
    n_nodes = 2 * len(edges) - 3
    tree = Tree(np.empty((n_nodes, 4), np.int32), np.empty((n_nodes, len(columns), 2)))
    _link(edges, cuts, tree.nodes, np.empty(DEEPEST + 1, np.int64))
    parallel(_box, n_nodes, n_nodes * len(columns) * 20, columns, blur, tree, True)
    _box(0, n_nodes, columns, blur, tree, False)
    return tree


@kernel
def _fold(nodes: np.ndarray, values: np.ndarray, add: bool, out: np.ndarray) -> None:
    for node in range(len(nodes)):
        left = nodes[node, 2]
        if left >= 0:
            out[node] = out[left] + out[node - 1] if add else min(out[left], out[node - 1])
            continue
        result = item(values, nodes[node, 0])
        for position in range(nodes[node, 0] + 1, nodes[node, 1]):
            result = result + item(values, position) if add else min(result, item(values, position))
        out[node] = result


def node_sums(tree: Tree, values: np.ndarray) -> np.ndarray:
    """Return each node's sum of float64 values, which are given by position."""
    out = np.empty(len(tree.nodes))
    _fold(tree.nodes, values, True, out)
    return out


def node_minima(tree: Tree, values: np.ndarray) -> np.ndarray:
    out = np.empty(len(tree.nodes))
    _fold(tree.nodes, values, False, out)
    return out
