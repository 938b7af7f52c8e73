"""Fills a run's table with the squared distances of the pairs that matter to a model.

Gaussians measure their shortlist in float64: O(d) a pair, or O(d^2) for matrices that cannot be applied
once to each row. Fuzzy c-means measures every pair, in float32 where that is accurate.
"""

import numpy as np

from ..contract import Array, Fuzzy, Gaussians
from ..frame import frame_of, sampled_rows
from .faults import WatchedRuntime
from .grids import BOTH_DTYPES, n_parts, team_size
from .launcher import Kernel, c_type
from .pair_table import PairTable, for_warps
from .points import Points
from .shortlist import Components, Lifting, Shortlist, frame_for
from .tiles import TILE_THREADS

DIAGONAL = Kernel("mahalanobis.cu", "diagonal_distances", BOTH_DTYPES, hot=True)
TRIANGULAR = Kernel("mahalanobis.cu", "triangular_distances", BOTH_DTYPES, hot=True)
FUZZY = Kernel("fuzzy_distances.cu", "fuzzy_distances", hot=True)

_LONGEST_WHITENED = 1e5  # whitening once, not for each component, errs by a roundoff of the means' length
_FUZZY_MEANS, _FUZZY_ROWS = 32, 512  # a block's, as in fuzzy_distances.cu
_SINGLE_RANGE = 2.0**60


def _measure(device: WatchedRuntime, X: Array, table: PairTable, marks: Array | None, of: Components) -> None:
    (n, d), n_splits = X.shape, table.n_splits(table.k)
    shape, variant = for_warps(table.k * n_splits), (c_type(X.dtype),)
    args = X, n, d, table.k, marks, n_splits, of.means, of.whiteners
    if of.triangular:
        device.launch(TRIANGULAR, variant, *shape, *args, of.stride, table.values, table.pitch, None)
    else:
        device.launch(
            DIAGONAL, variant, *shape, *args, of.stride > 1, team_size(d), table.values, table.pitch
        )


def _upload(device: WatchedRuntime, model: Gaussians) -> Components:
    k = len(model.means)
    means, whiteners, offsets = (
        device.upload(np.asarray(array, np.float64))
        for array in (model.means, model.whiteners, model.offsets)
    )
    stride = 0 if model.kind == "tied" else whiteners.size // k
    return Components(means, whiteners, stride, model.kind in ("full", "tied"), offsets)


class _Whitening:
    """Coordinates in which tied Gaussians are spherical."""

    def __init__(self, device: WatchedRuntime, origin: np.ndarray, whitener: Array) -> None:
        self._device, self._origin, self._whitener = device, device.upload(origin), whitener

    @staticmethod
    def origin_for(model: Gaussians) -> np.ndarray | None:
        """Return None unless the model is tied, and its means are close enough together."""
        if model.kind != "tied":
            return None
        origin = frame_of(model.means[sampled_rows(len(model.means))]).origin
        with np.errstate(over="ignore"):
            longest = (np.abs(model.means - origin) @ np.abs(model.whiteners).max(axis=0)).max()
        return origin if longest < _LONGEST_WHITENED else None

    def apply(self, X: Array) -> Array:
        (n, d), whitened = X.shape, self._device.empty(X.shape, np.float64)
        n_splits = n_parts(n, 32)
        args = X, n, d, 1, None, n_splits, self._origin, self._whitener, 0, None, 0, whitened
        self._device.launch(TRIANGULAR, (c_type(X.dtype),), *for_warps(n_splits), *args)
        return whitened


class GaussianDistances:
    """After ``fill``, the entries that ``marks`` names are valid; None names them all."""

    def __init__(self, points: Points, model: Gaussians, cut: float) -> None:
        device, (k, d), origin = points.device, model.means.shape, _Whitening.origin_for(model)
        self._device, self._components, self._whitening = device, _upload(device, model), None
        self.means, self.offsets = self._components.means, self._components.offsets
        lifting = Lifting.of(model.kind if origin is None else "spherical", k, d)
        self.table = PairTable(
            points, k, (lifting.bytes_a_row if lifting else 0) + 8 * d * (origin is not None)
        )
        if origin is not None:
            self._whitening = _Whitening(device, origin, self._components.whiteners)
            whitened, ones = self._whitening.apply(self.means), device.upload(np.ones(k))
            self._components = Components(whitened, ones, 1, False, self.offsets)
        self._shortlist, self.marks, self.floors = None, None, None
        if lifting:
            sample = points.findings.sample
            if origin is not None:
                sample = (sample - origin) @ model.whiteners.T
                model = model._replace(kind="spherical", whiteners=np.ones(k))
            self._shortlist = Shortlist(
                device, self.table, self._components, lifting, frame_for(model, sample), cut
            )
            self.marks, self.floors = self.table.marks, self._shortlist.floors

    def fill(self, X: Array) -> None:
        if self._whitening:
            X = self._whitening.apply(X)
        if self._shortlist:
            self._shortlist.mark(X)
        _measure(self._device, X, self.table, self.marks, self._components)


def suits_float32(points: Points, model: Fuzzy, centers: np.ndarray) -> bool:
    """Whether float32 results are asked of float32 rows whose differences neither flush nor overflow."""
    if not points.X.dtype == model.dtype == np.float32:
        return False
    found = points.findings
    largest = max(found.survey.largest, np.abs(centers).max())
    return bool(found.smallest >= 1 / _SINGLE_RANGE and largest <= _SINGLE_RANGE)


class FuzzyDistances:
    """Like GaussianDistances, with every entry valid."""

    marks = floors = offsets = None

    def __init__(self, points: Points, model: Fuzzy) -> None:
        device, k = points.device, len(model.means)
        self._device, self.table = device, PairTable(points, k)
        self.means = device.upload(np.asarray(model.means, np.float64))
        self._components = Components(self.means, device.upload(np.ones(k)), 1, False, None)
        self._singles = []
        if suits_float32(points, model, model.means):
            origin = frame_of(points.findings.sample).origin.astype(np.float32)
            centred = np.subtract(model.means, origin, dtype=np.float64)
            # Centring moves a distance by 2^-24 (2 |mean| + itself): at most 17 * 2^-24 of a trusted one.
            floors = np.clip(np.einsum("kd,kd->k", centred, centred) / 64, 2.0**-80, None)
            with np.errstate(over="ignore"):
                self._singles = [
                    device.upload(array.astype(np.float32)) for array in (origin, centred, floors)
                ]

    def fill(self, X: Array) -> None:
        table, (n, d) = self.table, X.shape
        if self._singles:
            grid = n_parts(table.k, _FUZZY_MEANS) * n_parts(n, _FUZZY_ROWS)
            args = X, n, d, table.k, *self._singles, table.values, table.pitch, table.marks
            self._device.launch(FUZZY, (), grid, TILE_THREADS, *args)
        _measure(self._device, X, table, table.marks if self._singles else None, self._components)
