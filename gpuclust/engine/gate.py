"""The one way in for users' arrays, and the one way out for per-row results.

Input is checked once, never altered, and copied only when its layout or dtype requires it.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from . import devices
from .arrays import is_on_dask, is_on_gpu, placed, result_dtype, stored_dtype, to_host
from .contract import LARGEST_VALUE, Array, Block, Device, Survey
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
        rows = rows.on_unit_sphere()
        survey, undirected = survey_of(rows, name), rows.reduce(_undirected, np.append, rows.firsts)
        if len(undirected):
            weights = np.ones(rows.n_samples) if weights is None else weights
            weights[undirected] = 0
    if weights is not None:
        _check_weighted_range(float(np.abs(weights).max()), survey.largest)
        rows = rows.weighted(weights)
    return data._replace(rows=rows, weights=weights, survey=survey)


def _undirected(block: Block, first: int) -> np.ndarray:
    return first + np.flatnonzero(block.device.download(block.scales) == 0)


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
            array, card = _gpu_array(X, self.name)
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


def small_array(value: Any, name: str) -> np.ndarray:
    """Return a finite float64 host copy of a parameter such as starting centres."""
    array = check_array(
        to_host(value),
        dtype=np.float64,
        order="C",
        copy=True,
        ensure_2d=False,
        allow_nd=True,
        input_name=name,
    )
    if np.abs(array).max() > LARGEST_VALUE:
        raise ValueError(f"{name} holds values beyond the limit of {LARGEST_VALUE:g} in magnitude.")
    return array


def refuse_dask(X: Any, name: str, estimator: Any = None) -> None:
    if is_on_dask(X):
        who = "This function or metric" if estimator is None else type(estimator).__name__
        raise TypeError(
            f"{who} cannot be distributed, and does not gather Dask input by itself: pass {name}.compute() "
            "if it fits in memory. The k-means family, GaussianMixture, FuzzyCMeans and DBSCAN can be."
        )


def host_array(X: Any, name: str, estimator: Any) -> np.ndarray:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if _is_plain_frame(X):
        return X.to_numpy()
    if issparse(X):
        raise TypeError(f"Sparse input is not supported: pass dense data, such as {name}.toarray().")
    refuse_dask(X, name, estimator)
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    if hasattr(type(X), "detach"):  # NumPy refuses a PyTorch tensor that tracks gradients
        X = X.detach()
    check_columns(X, name)
    array = check_array(X, ensure_all_finite=False, estimator=estimator, input_name=name)
    check_kind(array.dtype, name)
    return array


def _is_plain_frame(X: Any) -> bool:
    """scikit-learn's check of a pandas frame takes longer than a small fit."""
    is_frame = type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None) and X.size > 0
    return is_frame and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes.tolist()
    )


def match_columns(estimator: Any, X: Any, reset: bool) -> None:
    """scikit-learn's check takes longer than a small predict, and has nothing to say of a matching array."""
    unnamed = type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_")
    if unnamed and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None)):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, skip_check_array=True, reset=reset)


def check_columns(X: Any, name: str) -> None:
    """Name a frame's first column of text or dates; converting the frame would name only a value."""
    if not hasattr(X, "columns"):
        return
    for column, dtype in zip(X.columns, X.dtypes, strict=True):
        if dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "fiub":
            continue
        values = np.asarray(X[column])
        if values.dtype.kind in "MmSU" or any(isinstance(value, str | bytes) for value in values.flat):
            raise ValueError(
                f"Column {column!r} of {name} holds {dtype} values, not numbers: encode it or drop it."
            )


def check_kind(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}.")
    if dtype.kind not in "fiubO":
        raise ValueError(f"{name} holds {dtype} values, not numbers: convert them first.")


def _gpu_array(X: Any, name: str) -> tuple[Array, int]:
    from .cuda.interop import adopt, card_of

    array = adopt(X)
    check_kind(array.dtype, name)
    if array.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data with "
            f"{name}.reshape(-1, 1) for a single feature, or {name}.reshape(1, -1) for a single sample."
        )
    if not array.size:
        raise ValueError(
            f"{name} has shape {array.shape}, while a minimum of 1 sample and 1 feature is required."
        )
    return array, card_of(array)


def _check_weighted_range(heaviest: float, largest: float) -> None:
    """Sums of weights, and of weighted squares, must stay in float64's range as plain squares do."""
    for size in (heaviest**0.5, heaviest**0.5 * largest):
        if size > LARGEST_VALUE or 0 < size < 1 / LARGEST_VALUE:
            raise ValueError(
                f"Weights up to {heaviest:g} on values up to {largest:g} are past float64's range: "
                "rescale sample_weight."
            )


def admit_weights(sample_weight: Any, n_samples: int, signed: bool = False) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.array(to_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got shape {weights.shape}.")
    if len(weights) != n_samples:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_samples,)}!")
    for row in np.flatnonzero(~(np.isfinite(weights) & (signed | (weights >= 0))))[:1]:
        raise ValueError(
            f"sample_weight must be finite{'' if signed else ' and not negative'}, but is {weights[row]} "
            f"at row {row}."
        )
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights
