"""The plane that rows are drawn in, and the part of it to show. Time is linear in the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .canvas import shortened

_MOST_FITTED, _VALUES_AT_ONCE = 20_000, 1 << 22
_TAIL = 0.01  # the share of rows, at least one, that may be outliers
_FAR = 5  # times the distance from the middle that holds all the others


class Plane(NamedTuple):
    origin: np.ndarray
    axes: np.ndarray  # (n_features, 2); for one feature, the second is 0
    names: list[str]
    note: str = ""

    @classmethod
    def of_columns(cls, n_features: int, names: Sequence[Any] | None) -> "Plane":
        names = [f"Column {column}" for column in range(n_features)] if names is None else names
        shown = [*(shortened(name, 40) for name in names), "Row"]
        return cls(np.zeros(n_features), np.eye(n_features, 2), shown[:2])

    @classmethod
    def of_spread(cls, origin: np.ndarray, deviations: np.ndarray, names: Sequence[Any] | None) -> "Plane":
        """Return the first two principal axes, each named with any column that makes most of it."""
        deviations = np.vstack([deviations / (np.abs(deviations).max() or 1), np.zeros_like(origin)])
        lengths, axes = randomized_svd(deviations, 2, n_oversamples=20, n_iter=4, random_state=0)[1:]
        shares, shown = lengths**2 / ((deviations**2).sum() or 1), []
        for number, (axis, share) in enumerate(zip(axes, shares, strict=True), 1):
            top = int(np.abs(axis).argmax())
            axis *= np.sign(axis[top])
            mostly = f", mostly {shortened(names[top])}" if names and axis[top] ** 2 > 0.5 else ""
            shown.append(f"PC {number} ({share:.1%} of variance{mostly})")
        return cls(origin, axes.T, shown)

    @classmethod
    def of_rows(cls, X: np.ndarray, names: Sequence[Any] | None) -> "Plane":
        """Far rows are left out of the fit, where a single one would take an axis for itself."""
        n, d = X.shape
        if d <= 2:
            return cls.of_columns(d, names)
        most = min(_MOST_FITTED, max(_VALUES_AT_ONCE // d, 500))
        sample = (X[np.random.default_rng(0).choice(n, most, replace=False)] if n > most else X).astype(float)
        radii = np.linalg.norm(sample - np.median(sample, axis=0), axis=1)
        sample = sample[radii <= (_FAR * np.quantile(radii, 1 - _TAIL, method="lower") or np.inf)]
        plane = cls.of_spread(sample.mean(axis=0), sample - sample.mean(axis=0), names)
        return plane._replace(note=f"PCA fitted on {len(sample):,} rows" if len(sample) < n else "")

    def project(self, X: np.ndarray) -> np.ndarray:
        """A single column is drawn against the row number."""
        if X.shape[1] == 1:
            return np.column_stack([X[:, 0], np.arange(len(X))]).astype(float)
        step = _VALUES_AT_ONCE // X.shape[1] + 1
        return np.vstack([(X[at : at + step] - self.origin) @ self.axes for at in range(0, len(X), step)])


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value that are within one span of the bulk."""
    low, high = np.quantile(values, _TAIL, method="higher"), np.quantile(values, 1 - _TAIL, method="lower")
    if len(values) >= 10 and high > low:
        values = values[(values >= low - (high - low)) & (values <= high + (high - low))]
    return values.min(), values.max()


def view_of(points: np.ndarray) -> np.ndarray:
    """Return the lower and the upper corner of a box around the points, with a margin."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.maximum(np.where(high > low, 0.04 * (high - low), 0.5), 1e-12 * np.abs(high))
    return np.array([low - margin, high + margin])
