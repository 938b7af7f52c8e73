"""Group distances of wide rows that no bound can prune: each pair is measured once, for both its rows.

Squares of the distance matrix are visited so that every row meets the others in order. It therefore needs
only one running sum, for the group that it is in the middle of.
"""

from typing import NamedTuple

import numpy as np

from ..contract import Spread
from ..frame import Frame
from .all_pairs import WIDTH
from .jit import kernel
from .pairwise import pairwise
from .points import DOUBLES, NONE, Points
from .simd import (
    convert,
    largest,
    load,
    load_first,
    maximum,
    minimum,
    splat,
    store_first,
    total,
    where,
)
from .threads import parallel

_SIDE = 1024  # of a square: laying out its operands costs a few percent, and its memory is reused


class _Progress(NamedTuple):
    starts: np.ndarray
    labels: np.ndarray
    running: np.ndarray
    out: Spread


@kernel
def _along_rows(start: int, stop: int, square: np.ndarray, top: int, left: int, state: _Progress) -> None:
    (starts, labels, running, out), m = state, square.shape[1]
    for i in range(start, stop):
        row = top + i
        for group in range(int(labels[left]), int(labels[left + m - 1]) + 1):
            end, sums, most = min(starts[group + 1] - left, m), splat(0.0, DOUBLES), splat(0.0, DOUBLES)
            for j in range(max(starts[group] - left, 0), end, DOUBLES):
                distances = convert(load_first(square, i * m + j, end - j, DOUBLES), np.float64)
                sums, most = sums + distances, maximum(most, distances)
            running[row] += total(sums)
            if group == labels[row]:
                out.own_sums[row], out.farthest[row] = running[row], max(out.farthest[row], largest(most))
            if left + end == starts[group + 1]:
                mean = np.inf if group == labels[row] else running[row] / (starts[group + 1] - starts[group])
                running[row], out.foreign_means[row] = 0, min(out.foreign_means[row], mean)


@kernel
def _along_columns(start: int, stop: int, square: np.ndarray, top: int, left: int, state: _Progress) -> None:
    """Right of the diagonal, a column's own group is still open, and ``_along_rows`` will close it."""
    (starts, labels, running, out), (n, m) = state, square.shape
    for j in range(start * WIDTH, min(stop * WIDTH, m), WIDTH):
        at, most = left + j, splat(0.0, WIDTH)
        sums, least = load_first(running, at, m - j, WIDTH), load_first(out.foreign_means, at, m - j, WIDTH)
        for i in range(n):
            group, distances = (
                int(labels[top + i]),
                convert(load_first(square, i * m + j, m - j, WIDTH), np.float64),
            )
            sums, most = sums + distances, maximum(most, distances)
            if top + i + 1 == starts[group + 1]:
                least = minimum(least, sums / (starts[group + 1] - starts[group]))
                sums = most = splat(0.0, WIDTH)
        own = where(load(labels, at, WIDTH) == labels[top + n - 1], most, 0.0)
        store_first(out.farthest, at, m - j, maximum(own, load_first(out.farthest, at, m - j, WIDTH)))
        store_first(out.foreign_means, at, m - j, least)
        store_first(running, at, m - j, sums)


def mirrored_group_distances(points: Points, frame: Frame, starts: np.ndarray, labels: np.ndarray) -> Spread:
    """``labels`` are floats, with room for a vector after the last."""
    n = len(points.X)
    state = _Progress(starts, labels, np.zeros(n), Spread(np.zeros(n), np.zeros(n), np.full(n, np.inf)))
    parts = {
        at: Points(points.X[at : at + _SIDE], points.scales[at : at + _SIDE], NONE)
        for at in range(0, n, _SIDE)
    }
    for top in parts:
        for left in range(top, n, _SIDE):
            square = pairwise(parts[top], None if left == top else parts[left], frame, squared=False)
            parallel(_along_rows, len(square), square.size, square, top, left, state)
            if left > top:
                parallel(_along_columns, -(-square.shape[1] // WIDTH), square.size, square, top, left, state)
    return state.out
