"""Agglomeration on a condensed matrix, in place.

A *round* merges many pairs at once and rewrites the matrix at its new size, streaming on all threads.
*Greedy* merging (Muellner 2011) takes the closest pair each time; it suits any method, but reads columns,
at a cache miss an entry. Both take O(m^2) time in practice.
"""

import threading
from typing import NamedTuple

import numpy as np

from .dendrogram import Edges
from .jit import inlined, kernel, routine
from .simd import (
    bits,
    item,
    largest,
    load,
    load_first,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    put,
    store,
    where,
)
from .threads import parallel

METHODS = (
    "single",
    "complete",
    "average",
    "weighted",
    "centroid",
    "median",
    "ward",
)  # the last three on squares
_SINGLE, _COMPLETE, _AVERAGE, _WEIGHTED, _CENTROID, _MEDIAN, _WARD = range(7)
_STEP = 16
_AHEAD = 40  # entries of a column that are being fetched


class Nearest(NamedTuple):
    distances: np.ndarray
    partners: np.ndarray  # the lowest, of several equally near


class Pairing(NamedTuple):
    """Each new cluster's two old ones, which are the same if it is not merged, ascending in the first."""

    firsts: np.ndarray
    seconds: np.ndarray
    shares: np.ndarray  # of the second, in an average
    merged: np.ndarray  # the new clusters that are unions


@inlined
def _row(i: int, m: int) -> int:
    """Entry (i, j) is at this plus j."""
    return i * m - (i + 1) * (i + 2) // 2


@routine
def _least(values: np.ndarray, at: int, begin: int, end: int, barred: np.ndarray) -> tuple[float, int]:
    """Return the least of ``values[at + j] + barred[j]``, and its first j. All from ``end`` on are barred."""
    best, place = np.inf, begin
    for j in range(begin, end, _STEP):
        found = load_first(values, at + j, end - j, _STEP) + load(barred, j, _STEP)
        if bits(found < best):
            best = -largest(0 - found)
            place = j + lowest_bit(bits(found == best))
    return best, place


@routine
def _note_row(matrix: np.ndarray, i: int, m: int, barred: np.ndarray, nearest: Nearest) -> None:
    for j in range(i + 1, m, _STEP):  # rows come in ascending order, so the first of a tie stays
        prefetch(matrix, _row(i, m) + j + 256)
        prefetch(matrix, _row(i, m) + j + 264)
        found, held = load_first(matrix, _row(i, m) + j, m - j, _STEP), load(nearest.distances, j, _STEP)
        if bits(found < held):
            store(nearest.distances, j, minimum(found, held))
            store(nearest.partners, j, where(found < held, i, load(nearest.partners, j, _STEP)))
    best, place = _least(matrix, _row(i, m), i + 1, m, barred)
    if best < nearest.distances[i]:
        nearest.distances[i], nearest.partners[i] = best, place


@inlined
def _mixed(x: float, y: float, share: float, complete: bool) -> float:
    return max(x, y) if complete else x + (y - x) * share


@kernel
def _rewrite(
    start: int,
    stop: int,
    matrix: np.ndarray,
    old: int,
    m: int,
    pairing: Pairing,
    complete: bool,
    line: np.ndarray,
    barred: np.ndarray,
    nearest: Nearest,
) -> None:
    """With no pairing, only look for the nearest."""
    for i in range(start, stop):
        if len(pairing.firsts):
            a, b, share = pairing.firsts[i], pairing.seconds[i], pairing.shares[i]
            for c in range(a + 1, b):
                prefetch(matrix, _row(min(c + _AHEAD, b), old) + b)
                put(
                    line,
                    c,
                    _mixed(item(matrix, _row(a, old) + c), item(matrix, _row(c, old) + b), share, complete),
                )
            for c in range(b + 1, old, _STEP):
                for row in (a, b):
                    prefetch(matrix, _row(row, old) + c + 256)
                    prefetch(matrix, _row(row, old) + c + 264)
                x, y = (
                    load_first(matrix, _row(a, old) + c, old - c, _STEP),
                    load_first(matrix, _row(b, old) + c, old - c, _STEP),
                )
                store(line, c, maximum(x, y) if complete else x + (y - x) * share)
            for pair in range(len(pairing.merged) - 1, -1, -1):
                j = item(pairing.merged, pair)
                if j <= i:
                    break
                first, second = item(pairing.firsts, j), item(pairing.seconds, j)
                put(
                    line,
                    first,
                    _mixed(item(line, first), item(line, second), item(pairing.shares, j), complete),
                )
            for j in range(i + 1, m):
                put(matrix, _row(i, m) + j, item(line, item(pairing.firsts, j)))
        _note_row(matrix, i, m, barred, nearest)


def _barred(m: int) -> np.ndarray:
    return np.append(np.zeros(m), np.full(_STEP, np.inf))


def after_round(matrix: np.ndarray, old: int, pairing: Pairing | None, complete: bool) -> Nearest:
    """Shrink the matrix of ``old`` clusters by a pairing, if one is given. Return each cluster's nearest."""
    m, found = old if pairing is None else len(pairing.firsts), dict[int, Nearest]()
    given, barred = (
        pairing or Pairing(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0, np.int64)),
        _barred(m),
    )
    rows = np.arange(m + 1)
    starts = _row.py_func(rows, m) + rows + 1

    def run(start: int, stop: int, first: int, size: int, n_pieces: int) -> None:
        if (thread := threading.get_ident()) not in found:
            found[thread] = Nearest(np.full(m + _STEP, np.inf), np.zeros(m + _STEP, np.int64))
        begin, end = starts.searchsorted(starts[first] + size * np.array([start, stop]) // n_pieces).clip(
            first
        )
        _rewrite(begin, end, matrix, old, m, given, complete, np.zeros(old + _STEP), barred, found[thread])

    first = 0
    while first < m - 1:
        # A wave of new rows may not overwrite any old row that it still reads. One row alone is buffered.
        source = starts[-1] if pairing is None else _row.py_func(a := int(pairing.firsts[first]), old) + a + 1
        last = min(max(int(starts.searchsorted(source, "right")) - 1, first + 1), m - 1)
        size = int(starts[last] - starts[first])
        parallel(run, last - first, 4 * size, first, size, last - first)
        first = last
    distances, partners = (np.array([each[field][:m] for each in found.values()]) for field in (0, 1))
    least = distances.min(axis=0)
    return Nearest(least, np.where(distances == least, partners, m).min(axis=0))


class Greedy(NamedTuple):
    matrix: np.ndarray
    sizes: np.ndarray
    barred: np.ndarray  # infinite for clusters that are gone
    bounds: np.ndarray  # under each row's least entry, which is at ``partners`` unless that is stale
    partners: np.ndarray


@inlined
def _updated(method: int, ac: float, bc: float, ab: float, a: float, b: float, c: float) -> float:
    """Lance and Williams's distance from the union of a and b to c, given the three sizes."""
    if method <= _COMPLETE:
        return max(ac, bc) if method == _COMPLETE else min(ac, bc)
    if method == _WARD:
        return ((a + c) * ac + (b + c) * bc - c * ab) / (a + b + c)
    share = 0.5 if method in (_WEIGHTED, _MEDIAN) else b / (a + b)
    return max(ac + (bc - ac) * share - (share * (1 - share) * ab if method >= _CENTROID else 0.0), 0.0)


@kernel
def _merge_greedily(start: int, stop: int, state: Greedy, method: int, out: Edges) -> None:
    (matrix, sizes, barred, bounds, partners), m, zero = state, len(state.sizes), np.int64(0)
    for step in range(start, stop):
        while True:
            a = _least(bounds, zero, zero, m, barred)[1]
            b = partners[a]
            if b > a and not barred[b] and matrix[_row(a, m) + b] == bounds[a]:
                break
            bounds[a], partners[a] = _least(matrix, _row(a, m), a + 1, m, barred)
        out.ends[step, 0], out.ends[step, 1], out.weights[step], barred[a] = a, b, bounds[a], np.inf
        for c in range(m):
            if c + _AHEAD < b and not item(barred, c + _AHEAD):
                prefetch(matrix, _row(c + _AHEAD, m) + b)
                prefetch(matrix, _row(c + _AHEAD, m) + a)
            if c != b and not item(barred, c):
                at, ac = _row(min(b, c), m) + max(b, c), item(matrix, _row(min(a, c), m) + max(a, c))
                distance = _updated(
                    method, ac, item(matrix, at), bounds[a], sizes[a], sizes[b], item(sizes, c)
                )
                put(matrix, at, distance)
                if c < b and distance < item(bounds, c):
                    bounds[c], partners[c] = distance, b
        sizes[b] += sizes[a]
        bounds[b], partners[b] = _least(matrix, _row(b, m), b + 1, m, barred)


@kernel
def _begin(start: int, stop: int, state: Greedy) -> None:
    for i in range(start, stop):
        state.bounds[i], state.partners[i] = _least(
            state.matrix, _row(i, len(state.sizes)), i + 1, len(state.sizes), state.barred
        )


def merge_greedily(matrix: np.ndarray, sizes: np.ndarray, method: str) -> Edges:
    """Merge the closest pair until one cluster is left.
    A union goes on under the higher of its two numbers.
    """
    m = len(sizes)
    state = Greedy(matrix, sizes.astype(np.float64), _barred(m), np.empty(m), np.zeros(m, np.int64))
    out, step = Edges(np.empty((m - 1, 2), np.int32), np.empty(m - 1)), (1 << 24) // m + 1
    parallel(_begin, m, m * m / 4, state)
    for start in range(0, m - 1, step):
        _merge_greedily(start, min(start + step, m - 1), state, METHODS.index(method), out)
    return out
