"""Each row's nearest centre: the filter decides clear cases, and float64 the close calls.

A row also gets its *slack*: how much nearer its centre is than any other, at least. While the centres
have moved less than that, the row is skipped (Hamerly 2010, with both bounds in one number).
O(n k d) time at worst; a thread needs O(k + d) memory.
"""

from typing import NamedTuple

import numpy as np

from ..frame import Frame
from .buffers import scratch
from .codes import encode, encode_at, encoding_space, gather_panel, n_padded, n_words
from .filter import Filter, lower_bound, radii_of, score, score_limit, upper_bound
from .jit import inlined, kernel, routine
from .points import Points, reference_sq_distance, sq_distance
from .simd import (
    LANES,
    REGISTER,
    bits,
    first_bits,
    item,
    load,
    look_up,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    put,
    splat,
    store,
    store_first,
    where,
)
from .threads import parallel
from .tile import TILE_ROWS

_STRIP = 32  # centres scored before they are reduced, so that their scores are still in L1
_FAR = np.float32(2.0**120)


class Centers(NamedTuple):
    values: np.ndarray
    codes: np.ndarray
    filter: Filter
    # Entry j + 1 is the slack that the latest move cost the rows of centre j; entry 0 is for new rows.
    drops: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, frame: Frame, drops: np.ndarray) -> "Centers":
        (k, d), points = values.shape, Points.of(values)
        codes = np.zeros(n_padded(k + TILE_ROWS, d), np.float32)
        parallel(encode, k, k * d, points, frame, codes)
        return cls(points.X, codes, Filter.of(d, radii_of(codes, k, d)), drops)


class Labelling(NamedTuple):
    """Rows come in groups of LANES, and the arrays are padded to whole groups."""

    labels: np.ndarray
    slack: np.ndarray
    moved: np.ndarray  # for each group, a bit for each row whose label the latest pass changed
    previous: np.ndarray  # the label before, for those rows

    @classmethod
    def fresh(cls, n_samples: int) -> "Labelling":
        groups = n_groups(n_samples)
        n = groups * LANES
        return cls(
            np.full(n, -1, np.int32),
            np.zeros(n, np.float32),
            np.empty(groups, np.int64),
            np.empty(n, np.int32),
        )


class _Space(NamedTuple):
    panel: np.ndarray
    scores: np.ndarray
    queue: np.ndarray  # rows that wait for a panel
    starts: np.ndarray
    floats: np.ndarray
    winners: np.ndarray

    @classmethod
    def of(cls, centers: Centers) -> "_Space":
        return cls(
            scratch("panel", (centers.filter.words + REGISTER) * LANES, np.float32),
            scratch("scores", (len(centers.values) + TILE_ROWS) * LANES, np.float32),
            scratch("queue", 3 * LANES, np.int64),
            scratch("starts", LANES, np.int64),
            scratch("floats", LANES, np.float32),
            scratch("winners", LANES, np.int32),
        )


def n_groups(n_samples: int) -> int:
    return -(-n_samples // LANES)


@routine
def _settle(
    points: Points, row: int, centers: np.ndarray, scores: np.ndarray, lane: int, limit: float
) -> int:
    """Return the nearest of the centres whose score is within the limit."""
    doubt = (centers.shape[1] + 8) * 2.0**-51  # two orders of summation differ by less
    best, label = np.inf, -1
    for j in range(len(centers)):
        if item(scores, j * LANES + lane) <= limit:
            found = sq_distance(points, row, centers, j, 1.0)
            nearer = found < best
            if label >= 0 and abs(found - best) <= doubt * best + 1e-300:
                ours = reference_sq_distance(points, row, centers, j)
                nearer = ours < reference_sq_distance(points, row, centers, label)
            if nearer or label < 0:
                best, label = found, j
    return label


@inlined
def _record(n_rows: int, state: Labelling, space: _Space) -> None:
    """Give the queued rows their slack and winners."""
    changed = np.int64(0)
    for lane in range(n_rows):
        row = item(space.queue, lane)
        put(state.slack, row, item(space.floats, lane))
        changed |= np.int64(item(space.winners, lane) != item(state.labels, row)) << lane
    group, moved = -1, 0
    while changed:
        lane, changed = lowest_bit(changed), changed & (changed - 1)
        row = item(space.queue, lane)
        put(state.previous, row, item(state.labels, row))
        put(state.labels, row, item(space.winners, lane))
        moved = (moved if row // LANES == group else item(state.moved, row // LANES)) | 1 << (row % LANES)
        group = row // LANES
        put(state.moved, group, moved)


@routine
def _label_panel(n_rows: int, points: Points, centers: Centers, space: _Space) -> None:
    """Find the winners and the slack of the first rows of the queue, whose codes are in the panel."""
    f, panel, k, at = centers.filter, space.panel, len(centers.values), np.int64(0)
    best, second = splat(_FAR, LANES), splat(_FAR, LANES)
    label = counter = splat(np.int32(0), LANES)
    for first in range(0, k, _STRIP):
        n = min(_STRIP, k - first)
        score(f, panel, at, centers.codes, first, n, space.scores)
        for j in range(first, first + n):
            scores = load(space.scores, j * LANES, LANES)
            label, counter = where(scores < best, counter, label), counter + 1
            second = minimum(maximum(scores, best), second)
            best = minimum(scores, best)
    reach = upper_bound(f, panel, at, best)
    slack = lower_bound(f, panel, at, second) - reach
    store(space.winners, 0, label)
    close = ~bits(slack > 0) & first_bits(n_rows)
    if close:
        store(space.floats, 0, score_limit(f, panel, at, reach))
    while close:
        lane, close = lowest_bit(close), close & (close - 1)
        row, limit = space.queue[lane], space.floats[lane]
        space.winners[lane] = _settle(points, row, centers.values, space.scores, lane, limit)
    store(space.floats, 0, slack)


@kernel
def _relabel(
    start: int,
    stop: int,
    points: Points,
    codes: np.ndarray,
    centers: Centers,
    state: Labelling,
    space: _Space,
) -> None:
    n, words, queue, waiting = len(points.X), centers.filter.words, space.queue, 0
    for group in range(start, stop):
        first = group * LANES
        # The factor makes up for the subtraction's rounding.
        drops = look_up(centers.drops, load(state.labels, first, LANES) + 1)
        slack = (load(state.slack, first, LANES) - drops) * (1 - 2.0**-22)
        store(state.slack, first, slack)
        state.moved[group] = 0
        unsettled = ~bits(slack > 0) & first_bits(min(n - first, LANES))
        while unsettled:
            row, unsettled = first + lowest_bit(unsettled), unsettled & (unsettled - 1)
            put(queue, waiting, row)
            prefetch(codes, row * words)
            prefetch(codes, row * words + words - 1)
            waiting += 1
        # A panel's worth of rows stays behind, to give their codes time to arrive.
        while waiting >= 2 * LANES or (waiting > 0 and group == stop - 1):
            n_rows, rows = min(waiting, LANES), load(queue, 0, LANES)
            store(space.starts, 0, splat(first * words, LANES))
            store_first(space.starts, 0, n_rows, rows * words)
            gather_panel(codes, space.starts, words, space.panel, np.int64(0))
            _label_panel(n_rows, points, centers, space)
            _record(n_rows, state, space)
            store(queue, 0, load(queue, LANES, LANES))
            store(queue, LANES, load(queue, 2 * LANES, LANES))
            waiting -= n_rows


def relabel(
    start: int, stop: int, points: Points, codes: np.ndarray, centers: Centers, state: Labelling
) -> None:
    """Bring a range of groups up to date with the centres."""
    _relabel(start, stop, points, codes, centers, state, _Space.of(centers))


def search_cost(n_samples: int, n_clusters: int, n_features: int) -> float:
    """Return the rough number of cycles that labelling every row takes."""
    words = n_words(n_features)
    return n_samples * (10 + words / 4 + n_clusters * (words + 5) / (2 * REGISTER))


@kernel
def _label(
    start: int,
    stop: int,
    points: Points,
    frame: Frame,
    centers: Centers,
    labels: np.ndarray,
    codes: np.ndarray,
    encoding: tuple[np.ndarray, np.ndarray],
    space: _Space,
) -> None:
    words, at = centers.filter.words, np.int64(0)
    for first in range(start * LANES, stop * LANES, LANES):
        n_rows = min(LANES, len(labels) - first)
        encode_at(first, first + n_rows, points, frame, codes, at, encoding[0], encoding[1])
        for lane in range(LANES):
            put(space.queue, lane, first + lane)
            put(space.starts, lane, min(lane, n_rows - 1) * words)
        gather_panel(codes, space.starts, words, space.panel, at)
        _label_panel(n_rows, points, centers, space)
        store_first(labels, first, n_rows, load(space.winners, 0, LANES))


def nearest(points: Points, frame: Frame, values: np.ndarray) -> np.ndarray:
    """Label every row once, keeping only a panel's worth of codes."""
    (n, d), k = points.X.shape, len(values)
    centers, labels = Centers.of(values, frame, np.zeros(k + 1, np.float32)), np.empty(n, np.int32)

    def run(start: int, stop: int) -> None:
        codes = scratch("codes", n_padded(LANES, d), np.float32)
        _label(start, stop, points, frame, centers, labels, codes, encoding_space(d), _Space.of(centers))

    parallel(run, n_groups(n), search_cost(n, k, d) + n * (20 + d / 2))
    return labels
