"""The state of k-means++: each row's squared distance to its closest seed.

A round filters every row against the candidates, which brackets each candidate's gain and marks
the rows that it might take. float64 is spent only on the winner's rows, and on those of candidates
whose brackets overlap. O(n d trials) time a round; memory for one code a row.
"""

from typing import NamedTuple

import numpy as np

from ..contract import SEED_TIE
from ..frame import Frame
from .buffers import aligned, scratch
from .codes import encode, gather_panel, n_coordinate_words, n_padded, n_words
from .filter import Filter, score, score_limit, sq_norms
from .jit import inlined, kernel
from .nearest import n_groups
from .points import Points, factor, prefetch_row, sq_distance
from .simd import (
    LANES,
    REGISTER,
    bits,
    convert,
    load,
    load_first,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch,
    splat,
    sqrt,
    store,
    total,
    where,
)
from .threads import parallel
from .tile import TILE_ROWS

_RUN = 16  # groups whose gains are summed in float32
_SUM_ERROR = 1e-5  # bounds the relative error of those sums


class _Rows(NamedTuple):
    """Rows come in groups of LANES, and the arrays are padded to whole groups."""

    panels: np.ndarray  # (n_groups, words, LANES)
    closest: np.ndarray
    limits: np.ndarray  # a candidate whose score is higher is no closer
    doubts: np.ndarray  # how far limit - score may exceed the row's true gain
    shares: np.ndarray  # float32 weights over the largest; empty if unweighted
    costs: np.ndarray  # of each group
    hits: np.ndarray  # (n_trials, n_groups): a bit for each row within its limit


@kernel
def _lay_out(
    start: int,
    stop: int,
    n_rows: int,
    codes: np.ndarray,
    starts: np.ndarray,
    panel: np.ndarray,
    panels: np.ndarray,
) -> None:
    words = panels.shape[1]
    for group in range(start, stop):
        for lane in range(LANES):
            starts[lane] = min((group - start) * LANES + lane, n_rows - 1) * words
        gather_panel(codes, starts, words, panel, np.int64(0))
        for word in range(words):
            store(panels, (group * words + word) * LANES, load(panel, word * LANES, LANES))


def _panels(points: Points, frame: Frame) -> np.ndarray:
    n, d = points.X.shape
    words = n_words(d)
    panels, step = aligned((n_groups(n), words, LANES), np.float32), max((1 << 16) // (words * LANES), 1)

    def run(start: int, stop: int) -> None:
        starts, panel = (
            scratch("starts", LANES, np.int64),
            scratch("panel", (words + REGISTER) * LANES, np.float32),
        )
        for group in range(start, stop, step):
            end = min(group + step, stop)
            first, last = group * LANES, min(end * LANES, n)
            codes = scratch("codes", n_padded(last - first, d), np.float32)
            encode(first, last, points, frame, codes, first)
            _lay_out(group, end, last - first, codes, starts, panel, panels)

    parallel(run, len(panels), n * (25 + d / 2))
    return panels


@kernel
def _bracket(
    start: int,
    stop: int,
    f: Filter,
    rows: _Rows,
    panels: np.ndarray,
    targets: np.ndarray,
    gains: np.ndarray,
    scores: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write each candidate's greatest gain and its doubt, for a range of runs."""
    n_trials = gains.shape[1]
    for run in range(start, stop):
        for i in range(2 * n_trials):
            store(sums, i * LANES, splat(np.float32(0), LANES))
        for group in range(run * _RUN, min((run + 1) * _RUN, len(rows.costs))):
            for line in range(0, min(f.words, 40) * LANES, 16):
                prefetch(panels, (group + 2) * f.words * LANES + line)
            score(f, panels, group * f.words * LANES, targets, np.int64(0), n_trials, scores)
            limits, shares = load(rows.limits, group * LANES, LANES), splat(np.float32(1), LANES)
            if len(rows.shares):
                shares = load(rows.shares, group * LANES, LANES)
            doubts = load(rows.doubts, group * LANES, LANES) * shares
            for trial in range(n_trials):
                gain, at = limits - load(scores, trial * LANES, LANES), 2 * trial * LANES
                rows.hits[trial, group] = bits(gain > 0)
                store(sums, at, multiply_add(maximum(gain, 0), shares, load(sums, at, LANES)))
                doubt = load(sums, at + LANES, LANES)
                store(sums, at + LANES, where(gain > 0, doubt + doubts, doubt))
        for i in range(2 * n_trials):
            gains[run, i // 2, i % 2] = total(load(sums, i * LANES, LANES))


@inlined
def _group_cost(points: Points, group: int, closest: np.ndarray, at: int) -> float:
    costs = load(closest, at, LANES)
    if len(points.weights):
        costs = costs * load_first(points.weights, group * LANES, len(points.X) - group * LANES, LANES)
    return total(costs)


@kernel
def _try_seed(
    start: int,
    stop: int,
    points: Points,
    seed: int,
    hits: np.ndarray,
    rows: _Rows,
    costs: np.ndarray,
    keep: bool,
    f: Filter,
    zoom: float,
    trial: np.ndarray,
) -> None:
    """Write what each group would cost with one more seed and, if ``keep``, make it so."""
    scale, d, ahead = factor(points.scales, seed), points.X.shape[1], 256 // LANES
    for group in range(start, stop):
        coming = hits[group + ahead] if group + ahead < stop else 0
        while coming:
            prefetch_row(points.X, ((group + ahead) * LANES + lowest_bit(coming)) * d, d)
            coming &= coming - 1
        first, remaining = group * LANES, hits[group]
        if not remaining:
            costs[group] = rows.costs[group]
            continue
        closest, at = (rows.closest, first) if keep else (trial, 0)
        store(closest, at, load(rows.closest, first, LANES))
        while remaining:
            lane = lowest_bit(remaining)
            remaining &= remaining - 1
            closest[at + lane] = min(
                closest[at + lane], sq_distance(points, first + lane, points.X, seed, scale)
            )
        costs[group] = _group_cost(points, group, closest, at)
        if keep:
            panel_at = group * f.words * LANES
            squares = convert(load(closest, at, LANES) * zoom * zoom, np.float32)
            limits = score_limit(f, rows.panels, panel_at, sqrt(squares))
            store(rows.limits, first, limits)
            store(rows.doubts, first, (limits + sq_norms(f, rows.panels, panel_at) - squares) * 2.5)
            for padding in range(len(points.X), first + LANES):
                rows.limits[padding] = -np.inf


@kernel
def _draw(
    uniforms: np.ndarray, running: np.ndarray, points: Points, closest: np.ndarray, drawn: np.ndarray
) -> None:
    for i in range(len(uniforms)):
        goal, low, high = uniforms[i] * running[-1], 0, len(running) - 1
        while low < high:
            middle = (low + high) // 2
            if running[middle] > goal or running[middle] == running[-1]:
                high = middle
            else:
                low = middle + 1
        so_far = running[low - 1] if low else 0.0
        for row in range(low * LANES, min((low + 1) * LANES, len(points.X))):
            cost = factor(points.weights, row) * factor(closest, row)
            if cost > 0:
                drawn[i] = row
                so_far += cost
                if so_far > goal:
                    break


class CpuSeeder:
    def __init__(self, points: Points, frame: Frame, n_trials: int) -> None:
        (n, d), groups = points.X.shape, n_groups(len(points.X))
        self._points, self._zoom, self._chosen = points, frame.zoom, list[int]()
        panels = _panels(points, frame)
        self._filter = Filter.of(d, panels[:, n_coordinate_words.py_func(d)])
        closest, shares = (
            np.full(groups * LANES, np.inf),
            np.zeros(groups * LANES if len(points.weights) else 0, np.float32),
        )
        closest[n:] = 0
        self._heaviest = points.weights.max() if len(shares) else 1.0
        shares[:n] = points.weights / self._heaviest
        limits, doubts = np.empty((2, groups * LANES), np.float32)
        hits = np.full((n_trials, groups), -1 if LANES == 64 else (1 << LANES) - 1)
        if n % LANES:
            hits[:, -1] = (1 << n % LANES) - 1
        self._rows = _Rows(panels, closest, limits, doubts, shares, np.zeros(groups), hits)
        self._total = 0.0

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        running, closest = np.cumsum(self._rows.costs), self._rows.closest
        if not running[-1] > 0:
            n, weights, closest = len(self._points.X), self._points.weights, closest[:0]
            edges = np.arange(0, n, LANES)
            running = (
                np.cumsum(np.add.reduceat(weights, edges))
                if len(weights)
                else np.minimum(edges + float(LANES), n)
            )
        drawn = np.zeros(len(uniforms), np.int64)
        _draw(uniforms, running, self._points, closest, drawn)
        return drawn

    def add_best(self, candidates: np.ndarray) -> None:
        contenders = self._contenders(candidates) if self._chosen else list(range(len(candidates)))
        seeds = candidates.tolist()
        winner = contenders[0]
        if any(seeds[trial] != seeds[winner] for trial in contenders):
            costs = [self._try(seeds[trial], trial, keep=False) for trial in contenders]
            winner = next(
                t for t, cost in zip(contenders, costs, strict=True) if cost <= min(costs) * (1 + SEED_TIE)
            )
        self._total = self._try(seeds[winner], winner, keep=True)
        self._chosen.append(seeds[winner])

    def chosen(self) -> np.ndarray:
        return np.array(self._chosen, np.int64)

    def _contenders(self, candidates: np.ndarray) -> list[int]:
        """Mark the rows that each candidate may take, and return the trials that may be the best."""
        rows, f, n, n_trials = self._rows, self._filter, len(self._points.X), len(candidates)
        targets = np.zeros((n_trials + TILE_ROWS, f.words), np.float32)
        targets[:n_trials] = rows.panels[candidates // LANES, :, candidates % LANES]
        gains = np.empty((-(-len(rows.costs) // _RUN), n_trials, 2))

        def run(start: int, stop: int) -> None:
            scores = scratch("scores", len(targets) * LANES, np.float32)
            sums = scratch("sums", 2 * n_trials * LANES, np.float32)
            _bracket(start, stop, f, rows, rows.panels.ravel(), targets.ravel(), gains, scores, sums)

        parallel(run, len(gains), n * (n_trials + 2) * (f.words + 6) / (2 * REGISTER))
        brackets = gains.sum(axis=0).tolist()
        tie = 2 * SEED_TIE * self._total * self._zoom * self._zoom / self._heaviest + n * 1e-20
        bar = max(gain * (1 - _SUM_ERROR) - doubt for gain, doubt in brackets) - tie
        # A row outside the filter's range makes a bracket infinite or NaN, which rules nothing out.
        return [trial for trial, (gain, _) in enumerate(brackets) if not gain * (1 + _SUM_ERROR) < bar]

    def _try(self, seed: int, trial: int, keep: bool) -> float:
        points, rows = self._points, self._rows
        (n, d), costs = points.X.shape, rows.costs if keep else np.empty_like(rows.costs)

        def run(start: int, stop: int) -> None:
            space = scratch("trial", LANES, np.float64)
            _try_seed(
                start,
                stop,
                points,
                seed,
                rows.hits[trial],
                rows,
                costs,
                keep,
                self._filter,
                self._zoom,
                space,
            )

        parallel(run, len(costs), n * (1 + (30 + d) / (len(self._chosen) + 1)))
        return float(costs.sum())
