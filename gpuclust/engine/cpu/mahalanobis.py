"""Squared Mahalanobis distances from a run of rows to every component, in float64 from centred residuals.

Under wide whole matrices, only the pairs on a shortlist are measured, and the rest are infinite.
O(k d^2) time a row at worst.
"""

from typing import NamedTuple

import numpy as np

from .buffers import plain, scratch
from .jit import inlined, kernel, routine
from .points import DOUBLES, Points, coordinates
from .shortlist import Screen, shortlists
from .simd import (
    LANES,
    REGISTER,
    Vector,
    add_product,
    add_sq_difference,
    item,
    load,
    load_first,
    lowest_bit,
    minimum,
    multiply_add,
    prefetch,
    put,
    splat,
    store,
    transpose,
)
from .tile import TILE_ROWS, tile

WIDTH = LANES // 2  # float64 rows across a panel
_SIDE = REGISTER // 2
_FARTHEST = 1e300  # distances are capped here, so that infinity can mean "dropped"
_STARTS = np.arange(_SIDE) * DOUBLES
_WIDEST_UNSCREENED = 40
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
    cut: float

    @classmethod
    def of(
        cls, kind: str, means: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, cut: float
    ) -> "Components":
        k, d = means.shape
        origin, triangles, scales = np.zeros(d), np.empty((0, d, d)), np.empty((0, 1))
        if kind in ("diag", "spherical"):
            scales = whiteners.reshape(k, -1)
        else:
            triangles = whiteners.reshape(-1, d, d)
        if kind == "tied":
            middle = np.sort(means, axis=0)[k // 2]
            if (
                np.einsum("kj,j->k", np.abs(means - middle), np.abs(whiteners).max(axis=0)).max()
                < _LONGEST_WHITENED
            ):
                origin, means, scales = (
                    middle,
                    np.einsum("kj,ij->ki", means - middle, whiteners),
                    np.ones((k, 1)),
                )
        return cls(plain(means), plain(triangles), plain(scales), plain(origin), plain(offsets), cut)

    def screen(self, n_samples: int) -> Screen | None:
        """Return a screen where it pays."""
        d = self.means.shape[1]
        pays = len(self.triangles) > 2 and d > _WIDEST_UNSCREENED and n_samples >= 4 * LANES
        return Screen.of(self.means, self.triangles) if pays else None

    def cost(self) -> float:
        """Return the rough number of cycles that a row takes."""
        k, d = self.means.shape
        n_triangles = min(len(self.triangles), 1) if len(self.scales) else k
        return k * (3 + d / REGISTER) + n_triangles * d * d / (2 * REGISTER) + d


class _Space(NamedTuple):
    rows: np.ndarray  # a square on its way to a panel
    starts: np.ndarray
    panel: np.ndarray
    centred: np.ndarray
    queue: np.ndarray
    sums: np.ndarray


@routine
def _gather(
    points: Points, at: int, origins: np.ndarray, origin_at: int, space: _Space, panel: np.ndarray
) -> None:
    """Lay WIDTH queued rows, less an origin, across a panel."""
    d = points.X.shape[1]
    for lane in range(0, WIDTH, _SIDE):
        for column in range(0, d, DOUBLES):
            origin = load_first(origins, origin_at + column, d - column, DOUBLES)
            for i in range(_SIDE):
                prefetch(points.X, item(space.queue, at + lane + _SIDE + i) * d + column)
                store(
                    space.rows,
                    i * DOUBLES,
                    coordinates(points, item(space.queue, at + lane + i), column) - origin,
                )
            for part in range(0, DOUBLES, _SIDE):
                transpose(space.rows, space.starts, 0, part, panel, (column + part) * WIDTH + lane, WIDTH)


@inlined
def _whitened(model: Components, j: int, panel: np.ndarray, top: int) -> tuple[Vector, ...]:
    """Return four whitened coordinates, from ``top`` on."""
    d = model.means.shape[1]
    rows = (model.triangles, (min(j, len(model.triangles) - 1) * d + top) * d, 1)
    return tile(
        add_product, splat(0.0, WIDTH), WIDTH, (panel, 0, WIDTH), rows, d, d - top, min(top + TILE_ROWS, d)
    )


@routine
def _sq_whitened(model: Components, j: int, panel: np.ndarray, out: np.ndarray, at: int) -> None:
    d, sums = model.means.shape[1], splat(0.0, WIDTH)
    for top in range(0, d, TILE_ROWS):
        four = _whitened(model, j, panel, top)
        for i in range(TILE_ROWS):
            if top + i < d:
                sums = multiply_add(four[i], four[i], sums)
    store(out, at, minimum(sums, _FARTHEST))


@inlined
def _add_scaled(sums: Vector, x: Vector, model: Components, at: int) -> Vector:
    whitened = (x - item(model.means, at)) * item(model.scales, at)
    return multiply_add(whitened, whitened, sums)


@inlined
def _scaled_squares(model: Components, panel: np.ndarray, j: int) -> tuple[Vector, ...]:
    """As ``tile``, with a scale for each element of the means."""
    k, d = model.means.shape
    second, third, fourth = min(j + 1, k - 1) * d, min(j + 2, k - 1) * d, min(j + 3, k - 1) * d
    a = b = c = e = splat(0.0, WIDTH)
    for column in range(d):
        x = load(panel, column * WIDTH, WIDTH)
        a, b = _add_scaled(a, x, model, j * d + column), _add_scaled(b, x, model, second + column)
        c, e = _add_scaled(c, x, model, third + column), _add_scaled(e, x, model, fourth + column)
    return a, b, c, e


@routine
def _to_diagonals(model: Components, panel: np.ndarray, table: np.ndarray, at: int) -> None:
    (k, d), zero, spherical = model.means.shape, splat(0.0, WIDTH), model.scales.shape[1] == 1
    for j in range(0, k, TILE_ROWS):
        four = (
            tile(add_sq_difference, zero, WIDTH, (panel, 0, WIDTH), (model.means, j * d, 1), d, k - j, d)
            if spherical
            else _scaled_squares(model, panel, j)
        )
        for i in range(TILE_ROWS):
            if j + i < k:
                sq_scale = model.scales[j + i, 0] ** 2 if spherical else 1.0
                store(table, (j + i) * table.shape[1] + at, minimum(four[i] * sq_scale, _FARTHEST))


@kernel
def _measure_all(
    first: int, n: int, points: Points, model: Components, table: np.ndarray, at: int, space: _Space
) -> None:
    (k, d), zero = model.means.shape, np.int64(0)
    for group in range(0, n, WIDTH):
        for lane in range(WIDTH + _SIDE):
            put(space.queue, lane, first + min(group + lane, n - 1))
        _gather(points, zero, model.origin, zero, space, space.panel)
        if not len(model.scales):
            for j in range(k):
                for column in range(d):
                    store(
                        space.centred,
                        column * WIDTH,
                        load(space.panel, column * WIDTH, WIDTH) - item(model.means, j * d + column),
                    )
                _sq_whitened(model, j, space.centred, table, j * table.shape[1] + at + group)
        elif len(model.triangles):
            for top in range(0, d, TILE_ROWS):
                four = _whitened(model, zero, space.panel, top)
                for i in range(TILE_ROWS):
                    store(space.centred, (top + i) * WIDTH, four[i])
            _to_diagonals(model, space.centred, table, at + group)
        else:
            _to_diagonals(model, space.panel, table, at + group)


@kernel
def _measure_marked(
    first: int,
    points: Points,
    model: Components,
    marks: np.ndarray,
    table: np.ndarray,
    at: int,
    space: _Space,
) -> None:
    (k, d), zero = model.means.shape, np.int64(0)
    for j in range(k):
        n = 0
        for group in range(len(marks)):
            marked = marks[group, j]
            while marked:
                space.queue[n] = first + group * LANES + lowest_bit(marked)
                marked, n = marked & (marked - 1), n + 1
        for padding in range(n, n + WIDTH + _SIDE):
            space.queue[padding] = first
        for start in range(0, n, WIDTH):
            _gather(points, start, model.means, j * d, space, space.centred)
            _sq_whitened(model, j, space.centred, space.sums, zero)
            for lane in range(min(WIDTH, n - start)):
                table[j, at + space.queue[start + lane] - first] = space.sums[lane]


def sq_distances(
    first: int, n: int, points: Points, model: Components, screen: Screen | None, table: np.ndarray, at: int
) -> None:
    """Write the distances of n rows to ``table[:, at:]``, up to a multiple of WIDTH."""
    size = WIDTH * (model.means.shape[1] + DOUBLES)
    space = _Space(
        scratch("rows", _SIDE * DOUBLES, np.float64),
        _STARTS,
        scratch("panel", size, np.float64),
        scratch("centred", size, np.float64),
        scratch("queue", n + 2 * WIDTH, np.int64),
        scratch("sums", WIDTH, np.float64),
    )
    if screen is None:
        _measure_all(first, n, points, model, table, at, space)
        return
    table[:, at : at + n], table[:, at + n : at + n + -n % WIDTH] = np.inf, 0.0
    _measure_marked(
        first, points, model, shortlists(first, n, points, screen, model.offsets, model.cut), table, at, space
    )
