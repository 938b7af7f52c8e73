"""The one way in for users' arrays, and the one way out for per-row results.

Input is checked once, never altered, and copied only when its layout or dtype requires it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from . import devices
from .contract import LARGEST_VALUE, Array, Block, Device, Survey
from .rows import PerBlock, Rows
from .rows.resident import ResidentRows

_DLPACK_GPU = (2, 13)  # device and managed memory
_ALWAYS_FITS = 1 << 26  # bytes too few to be worth asking about
_SEARCHED_AT_ONCE = 1 << 22  # values, when looking for a bad one to name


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
        if device is not self.home:
            return self.home.upload(device.download(array))
        device.download(array[:0])  # raises if a kernel has found one of its bounds broken
        return array


def check_room(device: Device, size: int, what: str, alternative: str) -> None:
    """Refuse what cannot fit, before the system kills us for it."""
    if size > _ALWAYS_FITS and size > (free := device.free_memory()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, and {device.name} has {free / 1e9:,.1f} GB free. "
            f"{alternative}"
        )


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray | list):
        return False
    kind = type(array)
    if kind.__module__.partition(".")[0] == "cudf":
        return True
    if hasattr(kind, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _DLPACK_GPU
    return hasattr(array, "__cuda_array_interface__")


def to_host(array: Any) -> Any:
    """Return a GPU array as a NumPy array, and anything else as it is."""
    if not is_on_gpu(array):
        return array
    from .cuda.interop import adopt

    return adopt(array).get()


def home_of(array: Any) -> Device:
    """Return the device that holds an array."""
    if not is_on_gpu(array):
        return devices.cpu()
    from .cuda.interop import card_of

    return devices.cuda(card_of(array))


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
) -> Admitted:
    """Check X and put it on a device.

    An ``estimator`` has its feature count and names recorded (``reset``) or compared. With
    ``unit_sphere`` rows are scaled to length 1, and rows of zeros, which have no direction, get weight 0.
    Pass ``results_like`` to have blocks in the dtype of the results, which is at least that one.
    X may be admitted already, without options, and then stays where it is.
    """
    fitted_on = None if reset else getattr(estimator, "device_", None)
    data = (
        X
        if isinstance(X, Admitted)
        else _on_device(X, device, fitted_on, estimator, results_like, name, reset)
    )
    if estimator is not None and data is X:
        match_columns(estimator, data.columns, reset)
    block, survey = data.rows.whole(), data.survey
    weights = admit_weights(sample_weight, data.rows.n_samples, signed_weights)
    if unit_sphere:
        block = block.on_unit_sphere()
        survey, directed = block.survey(), block.device.download(block.scales) > 0
        if not directed.all():
            weights = directed * (1.0 if weights is None else weights)
    if weights is not None:
        _check_weighted_range(float(np.abs(weights).max()), survey.largest)
        block = block.weighted(weights)
    return data._replace(rows=ResidentRows(block), weights=weights, survey=survey)


def _on_device(
    X: Any,
    device: str,
    fitted_on: str | None,
    estimator: Any,
    results_like: DTypeLike | None,
    name: str,
    reset: bool,
) -> Admitted:
    array, card = _gpu_array(X, name) if is_on_gpu(X) else (host_array(X, name, estimator), None)
    columns = X if hasattr(X, "columns") else array
    if estimator is not None:
        match_columns(estimator, columns, reset)
    chosen = devices.choose(device, card, fitted_on)
    dtype = np.dtype(np.float32 if array.dtype.str[1:] == "f4" else np.float64)
    if results_like is None:  # float32 holds 8- and 16-bit values exactly, in half the memory
        stored = np.dtype(np.float32) if array.dtype.itemsize <= 2 else dtype
    else:
        stored = dtype = np.result_type(dtype, results_like)
    block = chosen.block(_placed(array, card, stored, chosen))
    survey = block.survey()
    _check_values(block, survey.largest, name, reset)
    home = devices.cpu() if card is None else devices.cuda(card)
    return Admitted(ResidentRows(block), None, survey, dtype, home, columns)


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


def host_array(X: Any, name: str, estimator: Any) -> np.ndarray:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if issparse(X):
        raise TypeError(f"Sparse input is not supported: pass dense data, such as {name}.toarray().")
    if hasattr(type(X), "__dask_graph__"):
        raise TypeError(f"Dask input is not supported: pass {name}.compute() if it fits in memory.")
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    if hasattr(type(X), "detach"):  # NumPy refuses a PyTorch tensor that tracks gradients
        X = X.detach()
    _check_columns(X, name)
    array = check_array(X, ensure_all_finite=False, estimator=estimator, input_name=name)
    _check_kind(array.dtype, name)
    return array


def match_columns(estimator: Any, X: Any, reset: bool) -> None:
    """scikit-learn's check takes longer than a small predict, and has nothing to say of a matching array."""
    unnamed = type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_")
    if unnamed and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None)):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, skip_check_array=True, reset=reset)


def _check_columns(X: Any, name: str) -> None:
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


def _check_kind(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}.")
    if dtype.kind not in "fiubO":
        raise ValueError(f"{name} holds {dtype} values, not numbers: convert them first.")


def _gpu_array(X: Any, name: str) -> tuple[Array, int]:
    from .cuda.interop import adopt, card_of

    array = adopt(X)
    _check_kind(array.dtype, name)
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


def _placed(array: Array, card: int | None, dtype: np.dtype, device: Device) -> Array:
    if card is not None:
        from .cuda.interop import as_contiguous

        if device.name == f"cuda:{card}":
            return as_contiguous(array, dtype)
        array = array.get()
    return device.upload(np.require(array, dtype, ("C", "A", "E")))


def _check_values(block: Block, largest: float, name: str, reset: bool) -> None:
    if reset and name == "X" and 0 < largest < 1 / LARGEST_VALUE:
        raise ValueError(
            f"Every value of {name} is under {1 / LARGEST_VALUE:g}, too small to square: rescale it."
        )
    if largest <= LARGEST_VALUE:
        return
    step = _SEARCHED_AT_ONCE // block.X.shape[1] + 1
    for start in range(0, len(block.X), step):
        values = block.device.download(block.X[start : start + step]).astype(np.float64)
        for row, column in np.argwhere(~(np.abs(values) <= LARGEST_VALUE))[:1]:
            value, place = values[row, column], f"at row {start + row}, column {column}"
            if np.isfinite(value):
                raise ValueError(
                    f"Input {name} contains {value:g} {place}; the limit is {LARGEST_VALUE:g}: rescale it."
                )
            raise ValueError(f"Input {name} contains {'NaN' if np.isnan(value) else 'infinity'} {place}.")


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
