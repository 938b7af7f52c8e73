"""Passes over the rows for soft clustering: distances, then posteriors, then sums, a cached run at a time.

Everything is float64, whatever the input. Memory is one (k, run) table and one set of sums a part, and
the parts depend on the shapes alone.
"""

import math
from collections.abc import Callable

import numpy as np

from ..contract import NEGLIGIBLE, Fuzzy, Gaussians, Statistics
from . import posteriors, scatter
from .buffers import plain, scratch
from .elementary import LOWEST_EXPONENT
from .mahalanobis import WIDTH, Components, sq_distances
from .points import DOUBLES, Points
from .posteriors import RowResults
from .simd import REGISTER
from .threads import n_threads, parallel
from .tile import TILE_ROWS

_CACHED_PAIRS = 1 << 16  # entries of a table that stays in L2
_MOST_PARTS = 64
_BYTES_OF_PARTS = 1 << 25


def _table(k: int, n_rows: int) -> tuple[np.ndarray, RowResults]:
    pitch = n_rows + -n_rows % WIDTH + DOUBLES
    flat = scratch("table", (k + 3) * pitch, np.float64)[: (k + 3) * pitch].reshape(k + 3, pitch)
    return flat[:k], RowResults(*flat[k:])


class _Evaluator:
    """Fills tables with a model's shares. ``use`` is "sums", "shares", "densities" or "best"."""

    def __init__(self, points: Points, model: Gaussians | Fuzzy, use: str) -> None:
        self.points, self.model, self.use, k = points, model, use, len(model.means)
        cut = 0.0 if use == "best" else -math.log(NEGLIGIBLE[model.dtype])
        if isinstance(model, Fuzzy):
            self.components = Components.of("spherical", model.means, np.ones(k), np.zeros(k), cut)
        else:
            self.components = Components.of(model.kind, model.means, model.whiteners, model.offsets, cut)
        self.screen = self.components.screen(len(points.X))
        # Shortlists regroup the rows by component, and need many to fill their panels.
        self.run = max(min(_CACHED_PAIRS * (8 if self.screen else 1) // k, 8192) // WIDTH, 1) * WIDTH

    def fill(self, first: int, n: int, table: np.ndarray, at: int, results: RowResults) -> None:
        sq_distances(first, n, self.points, self.components, self.screen, table, at)
        if isinstance(self.model, Fuzzy):
            posteriors.fuzzy(table, at, at + n, float(self.model.m), self.use == "sums", results)
        else:
            cut = -LOWEST_EXPONENT if self.use == "shares" else self.components.cut
            posteriors.gaussian(table, at, at + n, self.components.offsets, cut, results)

    def sweep(self, keep: Callable[[slice, np.ndarray, RowResults], None]) -> None:
        """Show ``keep`` every run of rows with its table."""
        n_samples, k = len(self.points.X), len(self.model.means)

        def run(start: int, stop: int) -> None:
            end = min(stop * WIDTH, n_samples)
            for first in range(start * WIDTH, end, self.run):
                n = min(self.run, end - first)
                table, results = _table(k, n)
                self.fill(first, n, table, 0, results)
                keep(slice(first, first + n), table[:, :n], RowResults(*(row[:n] for row in results)))

        parallel(run, -(-n_samples // WIDTH), n_samples * self.components.cost())


def responsibilities(points: Points, model: Gaussians | Fuzzy) -> np.ndarray:
    out = np.empty((len(points.X), len(model.means)), model.dtype)
    _Evaluator(points, model, "shares").sweep(lambda rows, table, _: np.copyto(out[rows], table.T))
    return out


def log_likelihoods(points: Points, model: Gaussians, joint: bool) -> np.ndarray:
    out = np.empty(len(points.X))
    evaluator = _Evaluator(points, model, "best" if joint else "densities")
    evaluator.sweep(lambda rows, _, found: np.copyto(out[rows], found.tops if joint else found.objectives))
    with np.errstate(over="ignore"):
        return out.astype(model.dtype, copy=False)


def likeliest(points: Points, model: Gaussians) -> np.ndarray:
    out = np.empty(len(points.X), np.int32)
    _Evaluator(points, model, "best").sweep(
        lambda rows, _, found: np.copyto(out[rows], found.labels, "unsafe")
    )
    return out


def _sum_up(
    points: Points, anchors: np.ndarray, kind: str, fill: Callable[..., None], run: int, cost_a_row: float
) -> Statistics:
    """Sum the shares that ``fill(first, n, table, at, results)`` writes, up to ``run`` rows a call."""
    (n_samples, d), k, anchors = points.X.shape, len(anchors), plain(anchors)
    n_matrices = {"full": k, "tied": 1}.get(kind, 0)
    size = 2 * k * d + n_matrices * d * d
    n_parts = max(
        min(
            n_samples // max(min(2**20 // (k * d), 16_384), 1024, 64 * k),
            _BYTES_OF_PARTS // (8 * size),
            _MOST_PARTS,
        ),
        1,
    )
    shapes = (k,), (k, d), (k, d), (n_matrices, d, d)
    parts, objectives = scatter.Totals(*(np.zeros((n_parts, *shape)) for shape in shapes)), np.zeros(n_parts)
    # Large sums are worth fetching only for many rows. Few parts cannot occupy the threads by themselves.
    span = run * max(size // (k * run), 1 if n_parts > 8 else 2)
    summing, nested = (
        k + 2 * (10 + d / 2 + bool(n_matrices) * d * d / (2 * REGISTER)),
        n_parts < 4 * n_threads(),
    )

    def sum_span(first: int, n: int, totals: scatter.Totals) -> float:
        table, results = _table(k, n)

        def fill_groups(start: int, stop: int) -> None:
            end = min(stop * WIDTH, n)
            for at in range(start * WIDTH, end, run):
                fill(first + at, min(run, end - at), table, at, results)

        parallel(fill_groups, -(-n // WIDTH), nested * n * cost_a_row)
        given = first, n, points, anchors, table, totals
        if not n_matrices and np.count_nonzero(sample := table[:, : min(n, WIDTH)]) > sample.size / 3:
            parallel(
                scatter.add_densely, -(-k // TILE_ROWS), nested * n * k * d / DOUBLES, *given, kind != "fuzzy"
            )
        else:
            parallel(scatter.add_rows, scatter.n_items(totals), nested * n * summing, *given)
        found = results.objectives[:n]
        return (found * points.weights[first : first + n] if len(points.weights) else found).sum()

    def sum_parts(start: int, stop: int) -> None:
        for part in range(start, stop):
            end, totals = n_samples * (part + 1) // n_parts, scatter.Totals(*(array[part] for array in parts))
            for first in range(n_samples * part // n_parts, end, span):
                objectives[part] += sum_span(first, min(span, end - first), totals)

    parallel(sum_parts, n_parts, n_samples * (cost_a_row + summing))
    weights, residuals, squares, matrices = (
        array.sum(axis=0) if n_parts > 1 else array[0] for array in parts
    )
    parallel(scatter.mirror, n_matrices, matrices.size, matrices)
    by_kind = {"full": matrices, "diag": squares, "spherical": squares.sum(axis=1), "fuzzy": np.empty(0)}
    return Statistics(
        weights, residuals, matrices[0] if kind == "tied" else by_kind[kind], float(objectives.sum())
    )


def expectations(
    points: Points, model: Gaussians | Fuzzy, anchors: np.ndarray, kind: str | None
) -> Statistics:
    evaluator, kind = (
        _Evaluator(points, model, "sums"),
        "fuzzy" if isinstance(model, Fuzzy) else kind or model.kind,
    )
    return _sum_up(points, anchors, kind, evaluator.fill, evaluator.run, evaluator.components.cost())


def statistics(points: Points, memberships: np.ndarray, anchors: np.ndarray, kind: str) -> Statistics:
    def fill(first: int, n: int, table: np.ndarray, at: int, results: RowResults) -> None:
        given, shares = memberships[first : first + n], table[:, at : at + n]
        results.objectives[at : at + n] = 0
        if given.ndim == 2:
            shares[:] = given.T
        else:
            shares[:] = 0
            shares[given, np.arange(n)] = 1

    run = max(_CACHED_PAIRS // len(anchors) // WIDTH, 1) * WIDTH
    return _sum_up(points, anchors, kind, fill, run, len(anchors))
