"""The one way in for users' arrays, and the one way out for per-row results.

Input is checked once, never altered, and copied only when its layout or dtype requires it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import devices
from .arrays import is_on_dask, is_on_gpu, placed, result_dtype, stored_dtype
from .contract import LARGEST_VALUE, Array, Block, Device, Survey
from .directions import directions_of, short_rows
from .inputs import admit_weights, check_weighted_range, gpu_array, host_array, match_columns
from .inputs import refuse_dask as refuse_dask
from .memory import room_on
from .rows import PerBlock, Rows, survey_of
from .rows.resident import ResidentRows
from .rows.sources import ArraySource, ParquetSource
from .rows.streamed import StreamedRows, bytes_to_hold, is_better_streamed


class Admitted(NamedTuple):
    rows: Rows
    weights: np.ndarray | None  # on the host; the blocks have them too
    survey: Survey
    dtype: np.dtype  # of float results: float32 for float32 input, else float64
    home: Device  # where the input was
    columns: Any  # the input if it names its columns, and else an array as wide

    @property
    def total_weight(self) -> float:
        return self.rows.n_samples if self.weights is None else float(self.weights.sum())

    def check_room(self, n_columns: int, alternative: str) -> None:
        """Refuse a result of this many floats a row if it cannot fit."""
        n, size = self.rows.n_samples, self.rows.n_samples * n_columns * self.dtype.itemsize
        for device in (self.rows.device, self.home):
            check_room(device, size, f"A {n:,} x {n_columns:,} {self.dtype} result", alternative)

    def deliver(self, per_row: PerBlock) -> Array:
        """Return per-row results as one array, on the input's device."""
        array, device = self.rows.joined(per_row), self.rows.device
        if not self.rows.is_resident:
            return array
        if device is not self.home:
            return self.home.upload(device.download(array))
        device.download(array[:0])  # raises if a kernel has found one of its bounds broken
        return array


def check_room(device: Device, size: int, what: str, alternative: str) -> None:
    """Refuse what cannot fit, before the system kills us for it."""
    if size > (free := room_on(device, size)):
        raise MemoryError(
            f"{what} needs {_amount(size)}, and {device.name} has {_amount(free)} free. {alternative}"
        )


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.1f} MB"


def admit(
    X: Any,
    device: str,
    *,
    sample_weight: Any = None,
    signed_weights: bool = False,
    estimator: Any = None,
    reset: bool = True,
    unit_sphere: bool = False,
    results_like: DTypeLike | None = None,
    name: str = "X",
    streams: bool = False,
) -> Admitted:
    """Check X and put it on a device.

    An ``estimator`` has its feature count and names recorded (``reset``) or compared. With
    ``unit_sphere`` rows are scaled to length 1, and rows of zeros, which have no direction, get weight 0.
    Pass ``results_like`` to have blocks in the dtype of the results, which is at least that one.
    A caller that ``streams`` works through ``Rows`` alone, and so takes rows on Dask or too large to hold.
    X may be admitted already, without options, and then stays where it is.
    """
    if isinstance(X, Admitted):
        data = X
        if estimator is not None:
            match_columns(estimator, data.columns, reset)
    else:
        data = _Request(device, estimator, reset, results_like, name, streams).admitted(X)
    rows, survey = data.rows, data.survey
    weights = admit_weights(sample_weight, rows.n_samples, signed_weights)
    if unit_sphere:
        rows, undirected = _on_unit_sphere(rows)
        survey = survey_of(rows, name)
        if len(undirected):
            weights = np.ones(rows.n_samples) if weights is None else weights
            weights[undirected] = 0
    if weights is not None:
        check_weighted_range(float(np.abs(weights).max()), survey.largest)
        rows = rows.weighted(weights)
    return data._replace(rows=rows, weights=weights, survey=survey)


def _on_unit_sphere(rows: Rows) -> tuple[Rows, np.ndarray]:
    """Return the rows scaled to length 1, and those that have no direction."""
    if rows.is_resident:
        sphere, zeros = directions_of(rows.whole())
        return ResidentRows(sphere), zeros
    rows = rows.on_unit_sphere()
    return rows, rows.reduce(_undirected, np.append, rows.firsts)


def _undirected(sphere: Block, first: int) -> np.ndarray:
    zeros, short = short_rows(sphere)
    for row in short[:1]:
        raise ValueError(
            f"Row {first + row} of X is shorter than {1 / LARGEST_VALUE:g}, too small to square in rows that "
            "are streamed or on Dask: rescale it."
        )
    return first + zeros


class _Request(NamedTuple):
    device: str
    estimator: Any
    reset: bool
    results_like: DTypeLike | None
    name: str
    streams: bool

    def admitted(self, X: Any) -> Admitted:
        data = self._on_dask(X) if is_on_dask(X) and self.streams else self._here(X)
        if self.reset and self.name == "X" and 0 < data.survey.largest < 1 / LARGEST_VALUE:
            raise ValueError(
                f"Every value of X is under {1 / LARGEST_VALUE:g}, too small to square: rescale it."
            )
        return data

    def _on_dask(self, X: Any) -> Admitted:
        from .rows.distributed import DistributedRows, numbers_of

        columns, given = numbers_of(X)
        self._match(columns)
        rows = DistributedRows.of(X, self.device, stored_dtype(given))
        return Admitted(rows, None, survey_of(rows, self.name), result_dtype(given), devices.cpu(), columns)

    def _here(self, X: Any) -> Admitted:
        card, source = None, ParquetSource.of(X)
        if is_on_gpu(X):
            array, card = gpu_array(X, self.name)
        else:
            array = source or host_array(X, self.name, self.estimator)
        columns = source.columns if source else X if hasattr(X, "columns") else array
        self._match(columns)
        chosen = devices.choose(
            self.device, card, None if self.reset else getattr(self.estimator, "device_", None)
        )
        dtype, stored = result_dtype(array.dtype), stored_dtype(array.dtype)
        if self.results_like is not None:
            stored = dtype = np.result_type(dtype, self.results_like)
        rows: Rows
        if card is None and self.streams and is_better_streamed(array, stored, chosen):
            rows = StreamedRows(source or ArraySource(array), chosen, stored)
        else:
            if card is None:
                self._check_fits(array, stored, chosen)
            rows = ResidentRows(
                chosen.block(placed(source.whole() if source else array, card, stored, chosen))
            )
        home = devices.cpu() if card is None else devices.cuda(card)
        return Admitted(rows, None, survey_of(rows, self.name), dtype, home, columns)

    def _match(self, columns: Any) -> None:
        if self.estimator is not None:
            match_columns(self.estimator, columns, self.reset)

    def _check_fits(self, array: Any, stored: np.dtype, device: Device) -> None:
        who = "This function" if self.estimator is None else type(self.estimator).__name__
        what = f"{who} cannot stream, and holding {array.shape[0]:,} x {array.shape[1]:,} rows"
        advice = "KMeans, MiniBatchKMeans, GaussianMixture and FuzzyCMeans can stream; or use a sample."
        n, d = array.shape
        index = 0 if self.streams or self.estimator is None else n * 8 * (min(d, 16) + 4)
        check_room(device, bytes_to_hold(array, stored, device) + index, what, advice)
