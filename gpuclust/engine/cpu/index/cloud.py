"""Points in the order of a tree, in the form that searches read.

Narrow points, and all under orders other than 2, are float64 columns. Wide Euclidean points keep their
codes for the filter, and the tree is built on their projections onto a few principal axes: projecting
only shortens distances, and boxes there prune far better than boxes on the original columns.
"""

from typing import NamedTuple

import numpy as np

from ...frame import Frame
from ..buffers import aligned, scratch
from ..codes import encode, n_padded, n_words
from ..jit import kernel
from ..points import DOUBLES, Points, coordinates, factor
from ..simd import item, load_first, multiply_add, put, splat, store, total
from ..threads import parallel
from ..tile import TILE_ROWS
from .tree import PADDING, Tree, build_tree, sort_into_leaves

_N_AXES = 16
_N_SAMPLED = 256
_FEWEST_PROJECTED = 1000  # fewer rows are searched whole in less time than finding the axes takes
NO_CODES = np.empty(0, np.float32)


class Projection(NamedTuple):
    frame: Frame
    axes: np.ndarray  # (m, d), orthogonal and a little under length 1, which covers their rounding


class Cloud(NamedTuple):
    columns: np.ndarray  # (m, n + PADDING or more), by position
    order: np.ndarray  # the row at each position
    points: Points  # by row
    codes: np.ndarray  # by position; wide only


def _orthonormal(axes: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, twice over. An axis that adds no direction becomes 0."""
    for i, axis in enumerate(axes):
        for _ in range(2):
            before = np.abs(axis).max()
            axis -= np.einsum("a,ad->d", np.einsum("ad,d->a", axes[:i], axis), axes[:i])
            axis *= 1 / np.sqrt((axis * axis).sum()) if np.abs(axis).max() > 1e-6 * before + 1e-100 else 0
    return axes


def projection_for(points: Points, frame: Frame) -> Projection:
    """Find principal axes by a few rounds of subspace iteration on a sample. Any axes would be right."""
    n, d = points.X.shape
    if n < _FEWEST_PROJECTED:
        return Projection(frame, np.eye(1, d) * (1 - 1e-7))
    rows = np.linspace(0, n - 1, _N_SAMPLED).astype(int)
    sample = (
        points.X[rows] * (points.scales[rows, None] if len(points.scales) else np.ones(1)) - frame.origin
    ) * frame.zoom
    sample /= np.maximum(np.abs(sample).max(axis=1), 2)[:, None]  # outliers must not claim the axes
    axes = sample[: min(_N_AXES, d)]
    for _ in range(2):  # einsum, as BLAS would leave its threads spinning on our cores
        axes = _orthonormal(np.einsum("an,nd->ad", np.einsum("ad,nd->an", axes, sample), sample))
    return Projection(frame, axes * (1 - 1e-7))


@kernel
def _transpose(start: int, stop: int, points: Points, columns: np.ndarray) -> None:
    d, pitch = columns.shape
    for row in range(start, stop):
        for column in range(d):
            put(columns, column * pitch + row, item(points.X, row * d + column) * factor(points.scales, row))


@kernel
def _project(
    start: int,
    stop: int,
    points: Points,
    origin: np.ndarray,
    axes: np.ndarray,
    columns: np.ndarray,
    blur: np.ndarray,
    centred: np.ndarray,
) -> None:
    m, d = axes.shape
    for row in range(start, stop):
        squares = splat(0.0, DOUBLES)
        for column in range(0, d, DOUBLES):
            x = coordinates(points, row, column) - load_first(origin, column, d - column, DOUBLES)
            squares = multiply_add(x, x, squares)
            store(centred, column, x)
        # This covers the point's own rounding and that of a query near it; the axes' length, a far one's.
        blur[row] = np.sqrt(total(squares)) * (d + 8) * 2.0**-51 + 1e-150
        for axis in range(m):
            dots = splat(0.0, 32)
            for column in range(0, d, 32):
                dots = multiply_add(
                    load_first(centred, column, d - column, 32),
                    load_first(axes, axis * d + column, d - column, 32),
                    dots,
                )
            columns[axis, row] = total(dots)


def _codes(points: Points, frame: Frame, order: np.ndarray) -> np.ndarray:
    n, d = points.X.shape
    codes, step = np.zeros(n_padded(n + TILE_ROWS, d), np.float32), (1 << 16) // d + 1

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            rows = order[first : min(first + step, stop)]
            part = Points.of(points.X.take(rows, axis=0), points.scales[rows] if len(points.scales) else None)
            encode(0, len(rows), part, frame, codes[first * n_words(d) :])

    parallel(run, n, n * (40 + d))
    return codes


def arrange(points: Points, projection: Projection | None, leaf_size: int) -> tuple[Cloud, Tree]:
    n, d = points.X.shape
    pitch = (n + PADDING + -n % 16) | DOUBLES  # an odd number of cache lines
    columns, order = (
        aligned((d if projection is None else len(projection.axes), pitch), np.float64),
        np.arange(n, dtype=np.int32),
    )
    columns[:, n:] = 0
    if projection is None:
        parallel(_transpose, n, n * d * 4, points, columns)
        tree = build_tree(columns, *sort_into_leaves(columns, order, leaf_size), np.empty((1, 0)))
        return Cloud(columns, order, points, NO_CODES), tree
    blur = np.zeros(pitch)

    def project(start: int, stop: int) -> None:
        centred = scratch("centred", d + DOUBLES, np.float64)
        _project(start, stop, points, projection.frame.origin, projection.axes, columns, blur, centred)

    parallel(project, n, n * len(columns) * (15 + d / 8))
    edges, cuts = sort_into_leaves(columns, order, leaf_size)
    blur[:n] = blur[order]
    return Cloud(columns, order, points, _codes(points, projection.frame, order)), build_tree(
        columns, edges, cuts, blur[None]
    )
