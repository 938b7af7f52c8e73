"""What users pass, as checked arrays of numbers, wherever those are. The gate puts them on a device."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from .arrays import is_on_dask, to_host
from .contract import LARGEST_VALUE, Array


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


def gpu_array(X: Any, name: str) -> tuple[Array, int]:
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


def check_weighted_range(heaviest: float, largest: float) -> None:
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
