"""Passes over the rows for soft clustering: distances, then posteriors, then sums, a run at a time.

Memory is one bounded table of pairs and bounded partial sums. Once the points are surveyed, only
``expectations`` and ``statistics`` wait for the card, once each. docs/cuda-mixtures.md describes the steps.
"""

import enum
import math

import numpy as np

from ..contract import NEGLIGIBLE, Array, Fuzzy, Gaussians, Statistics
from .grids import BLOCK, n_parts, round_up
from .launcher import Kernel
from .mahalanobis import FuzzyDistances, GaussianDistances, suits_float32
from .pair_table import PairTable
from .points import Points
from .scatter import Sums

POSTERIORS = Kernel("posteriors.cu", "posteriors", hot=True)
GIVEN_SHARES = Kernel("posteriors.cu", "given_shares")


class Use(enum.IntEnum):
    """As in posteriors.cu."""

    SUMS = 0
    SHARES = 1
    DENSITIES = 2
    TOPS = 3
    LABELS = 4


def _for_rows(rows: slice, k: int) -> tuple[int, int]:
    """Return the grid and block of the kernels in posteriors.cu."""
    return n_parts(rows.stop - rows.start, 32), min(round_up(k, 32), BLOCK)


def _part(array: Array | None, rows: slice) -> Array | None:
    return None if array is None else array[rows]


def _check_shape(name: str, array: Array, *shape: int) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")


class _Evaluator:
    """Takes runs of rows as far as their posteriors."""

    def __init__(self, points: Points, model: Gaussians | Fuzzy, use: Use) -> None:
        _check_shape("Means", model.means, len(model.means), points.d)
        cut = 0.0 if use in (Use.TOPS, Use.LABELS) else -math.log(NEGLIGIBLE[model.dtype])
        fuzziness = model.m if isinstance(model, Fuzzy) else 0.0
        self.distances = (
            FuzzyDistances(points, model)
            if isinstance(model, Fuzzy)
            else GaussianDistances(points, model, cut)
        )
        self._points, self.table = points, self.distances.table
        self._rule = self.distances.offsets, cut, fuzziness, model.dtype == np.float32, use

    def run(
        self, rows: slice, fault: Array, for_sums: tuple[Array, ...] = (None,) * 3, out: Array | None = None
    ) -> None:
        """``for_sums`` are the kernel's weights, factors and objectives."""
        table, X = self.table, self._points.X[rows]
        self.distances.fill(X)
        outputs = [out if out is not None and out.dtype == dtype else None for dtype in ("i4", "f4", "f8")]
        given = table.values, table.pitch, len(X), table.k, self.distances.marks, self.distances.floors, fault
        args = *given, *self._rule, table.marks, *for_sums, *outputs
        self._points.device.launch(POSTERIORS, (), *_for_rows(rows, table.k), *args)


def _per_row(points: Points, model: Gaussians | Fuzzy, use: Use) -> Array:
    device, evaluator = points.device, _Evaluator(points, model, use)
    shape = (points.n, len(model.means)) if use == Use.SHARES else points.n
    out = device.empty(shape, np.int32 if use == Use.LABELS else model.dtype)
    for rows in evaluator.table.runs():
        evaluator.run(rows, device.fault, out=out[rows])
    if evaluator.distances.floors is not None:
        device.fault_unread = True
    return out


def responsibilities(points: Points, model: Gaussians | Fuzzy) -> Array:
    return _per_row(points, model, Use.SHARES)


def log_likelihoods(points: Points, model: Gaussians, joint: bool) -> Array:
    return _per_row(points, model, Use.TOPS if joint else Use.DENSITIES)


def likeliest(points: Points, model: Gaussians) -> Array:
    return _per_row(points, model, Use.LABELS)


def expectations(
    points: Points,
    weights: Array | None,
    model: Gaussians | Fuzzy,
    anchors: np.ndarray,
    kind: str | None = None,
) -> Statistics:
    _check_shape("Anchors", anchors, *model.means.shape)
    device, evaluator = points.device, _Evaluator(points, model, Use.SUMS)
    table = evaluator.table
    uploaded = (
        evaluator.distances.means if anchors is model.means else device.upload(anchors.astype(np.float64))
    )
    if isinstance(model, Fuzzy):
        sums = Sums(device, table, uploaded, "fuzzy", suits_float32(points, model, anchors))
    else:
        sums = Sums(device, table, uploaded, kind or model.kind)
    factors = device.empty(table.pitch, np.float64)
    for rows in table.runs():
        evaluator.run(rows, sums.fault, (_part(weights, rows), factors, sums.objectives))
        sums.add(points.X[rows], factors)
    return sums.fetch()


def statistics(
    points: Points, weights: Array | None, memberships: Array, anchors: np.ndarray, kind: str
) -> Statistics:
    device, k = points.device, len(anchors)
    _check_shape("Anchors", anchors, k, points.d)
    _check_shape("Memberships", memberships, *(points.n, k)[: max(memberships.ndim, 1)])
    table = PairTable(points, k)
    sums = Sums(device, table, device.upload(anchors.astype(np.float64)), kind)
    for rows in table.runs():
        given = (memberships[rows], None) if memberships.ndim == 1 else (None, memberships[rows])
        args = *given, rows.stop - rows.start, k, table.values, table.pitch, table.marks
        device.launch(GIVEN_SHARES, (), *_for_rows(rows, k), *args)
        sums.add(points.X[rows], _part(weights, rows))
    return sums.fetch()
