"""Squared Mahalanobis distances from a run of rows to every component, in float64 from centred residuals.

A triangular whitener gives the distance as a growing sum whose first terms are the cheapest. So wide
rows go in stages: after each, a row finishes the component that looks likeliest, and drops those that can
no longer come within ``cut`` of its best. O(k d^2) time a row at worst.
"""

from typing import NamedTuple

import numpy as np

from .buffers import plain, scratch
from .jit import inlined, kernel, routine
from .points import DOUBLES, Points, coordinates
from .simd import (
    LANES,
    REGISTER,
    Vector,
    add_product,
    add_sq_difference,
    bits,
    load,
    load_first,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    transpose,
    where,
)
from .tile import TILE_ROWS, tile

WIDTH = LANES // 2  # float64 rows across a panel
_SIDE = REGISTER // 2
_FARTHEST = 1e300  # distances are capped here, so that infinity can mean "dropped"
_WIDEST_UNSTAGED = 32
_LONGEST_WHITENED = 1e5  # whitening once, not for each component, errs by a roundoff of the means' length


class Components(NamedTuple):
    """Whiteners are (k or 1, d, d) triangles, or else ``scales`` are (k, d or 1) diagonals.

    With both, rows are whitened once about ``origin``, and ``means`` are whitened already.
    """

    means: np.ndarray
    triangles: np.ndarray
    scales: np.ndarray
    origin: np.ndarray
    offsets: np.ndarray
    stages: np.ndarray  # the column at which each ends
    cut: float

    @classmethod
    def of(
        cls, kind: str, means: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, cut: float
    ) -> "Components":
        (k, d), stages = means.shape, [means.shape[1]]
        origin, triangles, scales = np.zeros(d), np.empty((0, d, d)), np.empty((0, 1))
        if kind in ("diag", "spherical"):
            scales = whiteners.reshape(k, -1)
        else:
            triangles = whiteners.reshape(-1, d, d)
            middle = np.sort(means, axis=0)[k // 2] if kind == "tied" else None
            if (
                middle is not None
                and (np.abs(means - middle) @ np.abs(whiteners).max(axis=0)).max() < _LONGEST_WHITENED
            ):
                origin, means, scales = (
                    middle,
                    np.einsum("kj,ij->ki", means - middle, whiteners),
                    np.ones((k, 1)),
                )
            while d > _WIDEST_UNSTAGED and not len(scales) and stages[0] > max(16, d / 6):
                stages.insert(0, stages[0] * 5 // 8 // TILE_ROWS * TILE_ROWS)
        return cls(
            plain(means),
            plain(triangles),
            plain(scales),
            plain(origin),
            plain(offsets),
            np.array(stages),
            cut,
        )

    def cost(self) -> float:
        """Return the rough number of cycles that a row takes."""
        k, d = self.means.shape
        n_triangles = min(len(self.triangles), 1) if len(self.scales) else k / len(self.stages)
        return k * (3 + d / REGISTER) + n_triangles * d * d / (2 * REGISTER) + d


class _Space(NamedTuple):
    rows: np.ndarray  # (WIDTH, pitch)
    starts: np.ndarray
    panel: np.ndarray
    centred: np.ndarray
    queue: np.ndarray
    sums: np.ndarray


@routine
def _gather(
    points: Points,
    at: int,
    origins: np.ndarray,
    origin_at: int,
    n_columns: int,
    space: _Space,
    panel: np.ndarray,
) -> None:
    """Lay the leading columns of WIDTH queued rows, less an origin, across a panel."""
    for lane in range(WIDTH):
        row, start = space.queue[at + lane], space.starts[lane]
        for column in range(0, n_columns, DOUBLES):
            origin = load_first(origins, origin_at + column, n_columns - column, DOUBLES)
            store(space.rows, start + column, coordinates(points, row, column) - origin)
    for lane in range(0, WIDTH, _SIDE):
        for column in range(0, n_columns, _SIDE):
            transpose(space.rows, space.starts, lane, column, panel, column * WIDTH + lane, WIDTH)


@inlined
def _whitened(model: Components, j: int, panel: np.ndarray, top: int) -> tuple[Vector, ...]:
    """Return four whitened coordinates, from ``top`` on."""
    d = model.means.shape[1]
    rows = (model.triangles, (min(j, len(model.triangles) - 1) * d + top) * d, 1)
    return tile(
        add_product, splat(0.0, WIDTH), WIDTH, (panel, 0, WIDTH), rows, d, d - top, min(top + TILE_ROWS, d)
    )


@inlined
def _sq_whitened(model: Components, j: int, panel: np.ndarray, begin: int, end: int, sums: Vector) -> Vector:
    """Go on from ``sums``, so that where the stages fall changes no bit and twins stay tied."""
    for top in range(begin, end, TILE_ROWS):
        four = _whitened(model, j, panel, top)
        for i in range(TILE_ROWS):
            if top + i < end:
                sums = multiply_add(four[i], four[i], sums)
    return minimum(sums, _FARTHEST)


@routine
def _to_diagonals(model: Components, panel: np.ndarray, table: np.ndarray, at: int) -> None:
    (k, d), pitch, zero = model.means.shape, table.shape[1], splat(0.0, WIDTH)
    if model.scales.shape[1] == 1:
        for j in range(0, k, TILE_ROWS):
            four = tile(
                add_sq_difference, zero, WIDTH, (panel, 0, WIDTH), (model.means, j * d, 1), d, k - j, d
            )
            for i in range(TILE_ROWS):
                if j + i < k:
                    store(
                        table, (j + i) * pitch + at, minimum(four[i] * model.scales[j + i, 0] ** 2, _FARTHEST)
                    )
        return
    for j in range(k):
        sums = zero
        for column in range(d):
            whitened = (load(panel, column * WIDTH, WIDTH) - model.means[j, column]) * model.scales[j, column]
            sums = multiply_add(whitened, whitened, sums)
        store(table, j * pitch + at, minimum(sums, _FARTHEST))


@kernel
def _first_stage(
    first: int, n: int, points: Points, model: Components, table: np.ndarray, at: int, space: _Space
) -> None:
    (k, d), end, zero = model.means.shape, model.stages[0], np.int64(0)
    for group in range(0, n, WIDTH):
        for lane in range(WIDTH):
            space.queue[lane] = first + min(group + lane, n - 1)
        _gather(points, zero, model.origin, zero, end, space, space.panel)
        if not len(model.scales):
            for j in range(k):
                for column in range(end):
                    store(
                        space.centred,
                        column * WIDTH,
                        load(space.panel, column * WIDTH, WIDTH) - model.means[j, column],
                    )
                store(
                    table,
                    j * table.shape[1] + at + group,
                    _sq_whitened(model, j, space.centred, zero, end, splat(0.0, WIDTH)),
                )
        elif len(model.triangles):
            for top in range(0, d, TILE_ROWS):
                four = _whitened(model, zero, space.panel, top)
                for i in range(TILE_ROWS):
                    store(space.centred, (top + i) * WIDTH, four[i])
            _to_diagonals(model, space.centred, table, at + group)
        else:
            _to_diagonals(model, space.panel, table, at + group)


@routine
def _advance(
    points: Points,
    model: Components,
    j: int,
    n_queued: int,
    begin: int,
    end: int,
    first: int,
    so_far: np.ndarray,
    space: _Space,
) -> None:
    """Add a range of terms to the queued rows' distances from one component."""
    for padding in range(n_queued, n_queued + WIDTH):
        space.queue[padding] = first
    for at in range(0, n_queued, WIDTH):
        _gather(points, at, model.means, j * model.means.shape[1], end, space, space.centred)
        for lane in range(WIDTH):
            space.sums[lane] = so_far[j, space.queue[at + lane] - first]
        store(space.sums, 0, _sq_whitened(model, j, space.centred, begin, end, load(space.sums, 0, WIDTH)))
        for lane in range(min(WIDTH, n_queued - at)):
            so_far[j, space.queue[at + lane] - first] = space.sums[lane]


@inlined
def _enqueue(chosen: int, first: int, stop: int, queue: np.ndarray, n_queued: int) -> int:
    while chosen and first + lowest_bit(chosen) < stop:
        queue[n_queued] = first + lowest_bit(chosen)
        chosen, n_queued = chosen & (chosen - 1), n_queued + 1
    return n_queued


@routine
def _guess(
    model: Components, done: int, n: int, so_far: np.ndarray, best: np.ndarray, guesses: np.ndarray
) -> None:
    """Write the unfinished component that looks as if it will beat each row's best, or -1."""
    k, d = model.means.shape
    for group in range(0, n, WIDTH):
        top, guess = load(best, group, WIDTH), splat(-1.0, WIDTH)
        for j in range(k):
            expected = model.offsets[j] - load(so_far, j * so_far.shape[1] + group, WIDTH) * (0.5 * d / done)
            guess, top = where(expected > top, j, guess), maximum(expected, top)
        store(guesses, group, guess)


@kernel
def _later_stages(
    first: int,
    n: int,
    points: Points,
    model: Components,
    so_far: np.ndarray,
    table: np.ndarray,
    at: int,
    best: np.ndarray,
    guesses: np.ndarray,
    space: _Space,
) -> None:
    """Move distances from ``so_far``, where they become infinite, to ``table`` as they are finished."""
    (k, d), pitch = model.means.shape, so_far.shape[1]
    for stage in range(1, len(model.stages)):
        begin = model.stages[stage - 1]
        _guess(model, begin, n, so_far, best, guesses)
        for turn in range(2 * k):
            j, guessing, n_queued = turn % k, turn < k, np.int64(0)
            for group in range(0, n, WIDTH):
                sums = load(so_far, j * pitch + group, WIDTH)
                if guessing:
                    chosen = bits(load(guesses, group, WIDTH) >= j) & bits(load(guesses, group, WIDTH) <= j)
                else:
                    alive = model.offsets[j] - sums * 0.5 >= load(best, group, WIDTH) - model.cut
                    chosen = bits(alive) & bits(sums < np.inf)
                    store(so_far, j * pitch + group, where(alive, sums, np.inf))
                n_queued = _enqueue(chosen, first + group, first + n, space.queue, n_queued)
            end = d if guessing else model.stages[stage]
            _advance(points, model, j, n_queued, begin, end, first, so_far, space)
            for i in range(n_queued if end == d else 0):
                row = space.queue[i] - first
                table[j, at + row], best[row] = (
                    so_far[j, row],
                    max(best[row], model.offsets[j] - so_far[j, row] / 2),
                )
                so_far[j, row] = np.inf


def sq_distances(first: int, n: int, points: Points, model: Components, table: np.ndarray, at: int) -> None:
    """Write the distances of n rows to ``table[:, at:]``, up to a multiple of WIDTH."""
    (k, d), padded = model.means.shape, n + -n % WIDTH
    pitch = d + -d % DOUBLES + DOUBLES
    space = _Space(
        scratch("rows", WIDTH * pitch, np.float64),
        np.arange(0, WIDTH * pitch, pitch),
        scratch("panel", WIDTH * pitch, np.float64),
        scratch("centred", WIDTH * pitch, np.float64),
        scratch("queue", padded + WIDTH, np.int64),
        scratch("sums", WIDTH, np.float64),
    )
    if len(model.stages) == 1:
        _first_stage(first, n, points, model, table, at, space)
        return
    so_far = scratch("so far", k * padded, np.float64)[: k * padded].reshape(k, padded)
    table[:, at : at + n], table[:, at + n : at + padded] = np.inf, 0.0
    _first_stage(first, n, points, model, so_far, 0, space)
    _later_stages(
        first, n, points, model, so_far, table, at, np.full(padded, -np.inf), np.empty(padded), space
    )
