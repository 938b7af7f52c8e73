"""Changes of coordinates, on the host, after which the engine can measure a metric. Rows are float64.

A row's coordinates never depend on the rows that come with it, so equal rows stay equal.
"""

import math
from typing import Any

import numpy as np

from ..engine.inputs import small_array

_SINGULAR = 1e-12  # of the largest eigenvalue of the correlations


def on_globe(X: np.ndarray) -> np.ndarray:
    """Return points of the unit sphere, where the poles and the date line are places like any other."""
    if X.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' takes 2 columns, latitude and longitude in radians. Got {X.shape[1]}."
        )
    latitudes, longitudes = X.T
    for row in np.flatnonzero(np.abs(latitudes) > math.pi / 2 + 1e-6)[:1]:
        raise ValueError(
            f"Row {row} has latitude {latitudes[row]:g}, which cannot be radians. metric='haversine' takes "
            "latitude and then longitude, in radians: convert degrees with numpy.radians."
        )
    across = np.cos(latitudes)
    return np.column_stack([across * np.cos(longitudes), across * np.sin(longitudes), np.sin(latitudes)])


def centred_rows(X: np.ndarray) -> np.ndarray:
    centred = X - X[:, :1]  # exactly 0 for a constant row, whose rounded mean might differ from it
    centred -= centred.mean(axis=1, keepdims=True)
    return centred


def as_flags(X: np.ndarray) -> np.ndarray:
    return (X != 0).astype(np.float32)


def wrapped(X: np.ndarray, period: Any) -> np.ndarray:
    """Return angles from 0 up to the period."""
    angles = np.mod(X, period)
    return np.where(angles == period, 0, angles)


def checked_period(values: np.ndarray, period: float | None, option: str) -> float:
    """Return the period of one column. Whole numbers past 2 pi are hours or degrees, and never radians."""
    if period is None and (np.abs(values) > math.tau).any() and (values == np.rint(values)).all():
        raise ValueError(
            f"Whole numbers up to {np.abs(values).max():g} cannot be radians: give their period, such as "
            f"360 or 24, with {option}."
        )
    if period is not None and not 0 < period < math.inf:
        raise ValueError(f"A period must be positive and finite. Got {period}.")
    return math.tau if period is None else float(period)


def origin_rows(n_samples: int) -> np.ndarray:
    """Return the rows whose median is the origin of a whitening."""
    return np.arange(0, n_samples, n_samples // 100 + 1)


def diagonal_covariance(variances: Any) -> np.ndarray:
    """Return the covariance under which Mahalanobis's distance is the standardised Euclidean one."""
    if np.ndim(variances) != 1 or (variances := small_array(variances, "V")).min() <= 0:
        raise ValueError("metric='seuclidean' needs V: a positive variance for each column.")
    return np.diag(variances)


def whitening(X: np.ndarray, V: Any = None, VI: Any = None) -> dict[str, np.ndarray]:
    """Return an origin and whitening axes, from a covariance, its inverse, or else the covariance of X."""
    (n, d), origin = X.shape, np.median(X[origin_rows(len(X))], axis=0)
    if V is None and VI is None:
        matrix = np.atleast_2d(np.cov(X - origin, rowvar=False)) if n > 1 else np.zeros((d, d))
    else:
        matrix = np.atleast_2d(small_array(V if VI is None else VI, "The matrix of metric='mahalanobis'"))
        if matrix.shape != (d, d):
            raise ValueError(f"metric='mahalanobis' needs a {d} x {d} matrix. Got shape {matrix.shape}.")
    units = np.sqrt(np.abs(matrix.diagonal()))  # so that columns in unlike units keep their digits
    units[units == 0] = 1
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(units, units))
    if VI is not None and values[0] >= -1e-8 * values[-1]:
        return {"origin": origin, "axes": np.sqrt(values.clip(0))[:, None] * vectors.T * units}
    if VI is not None or (V is not None and values[0] <= _SINGULAR * values[-1]):
        raise ValueError("The matrix of metric='mahalanobis' must be positive definite.")
    if values[0] <= _SINGULAR * values[-1]:
        raise ValueError(
            f"The covariance of X is singular: column {np.abs(vectors[:, 0]).argmax()} is constant or "
            "follows from others. Drop it, or pass VI for metric='mahalanobis'."
        )
    return {"origin": origin, "axes": vectors.T / units / np.sqrt(values)[:, None]}
