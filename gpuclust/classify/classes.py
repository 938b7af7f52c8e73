"""A classifier's targets as small integers, and its answers as the user's classes again."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from ..engine.arrays import to_host
from ..engine.contract import Array, Device
from ..metrics.labels import encode


class Classes(NamedTuple):
    values: np.ndarray  # sorted
    codes: np.ndarray  # int32, by row

    @classmethod
    def of(cls, y: Any, n_samples: int, who: str) -> "Classes":
        if y is None:
            raise ValueError(f"This {who} estimator requires y to be passed, but the target y is None.")
        y = to_host(y)
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iub"):  # these checks take a sort
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
            check_classification_targets(y)
        if len(y) != n_samples:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: [{n_samples}, {len(y)}]"
            )
        codes, values = encode(y, "y")
        return cls(np.asarray(values, y.dtype), codes.astype(np.int32))


def delivered(classes: np.ndarray, home: Device) -> Array:
    """Return classes on the input's device; text can only be on the host."""
    return home.upload(classes) if classes.dtype.kind in "fiub" else classes


def accuracy(predicted: Array, y: Any, sample_weight: Any) -> float:
    return float(
        accuracy_score(to_host(y), np.asarray(to_host(predicted)), sample_weight=to_host(sample_weight))
    )
