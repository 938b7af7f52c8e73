"""An estimator together with its preprocessing: what the command line fits and saves."""

from typing import Any, NamedTuple

import numpy as np

from .features import Features
from .source import FrameSource, Source, VectorSource


def spread_out(values: np.ndarray, rows: np.ndarray | None, n_rows: int, missing: float) -> np.ndarray:
    """Return values for every row of a table, from those for some."""
    if rows is None:
        return values
    every = np.full(n_rows, missing, values.dtype)
    every[rows] = values
    return every


def confidences(estimator: Any, X: Any) -> np.ndarray:
    """Return each row's highest probability, without holding them all."""
    step = (1 << 22) // estimator.get_params().get("n_components", getattr(estimator, "n_clusters", 1)) + 1
    return np.concatenate(
        [estimator.predict_proba(X[at : at + step]).max(axis=1) for at in range(0, len(X), step)]
    )


class TableModel(NamedTuple):
    """``predict`` takes tables with the columns of the fit, in their original units."""

    features: Features
    estimator: Any

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each row of a pandas or polars frame, or of an array; -1 is noise."""
        names, kinds = self.features.names, [feature.kind for feature in self.features.columns]
        if hasattr(X, "columns"):
            return self.label(FrameSource(X))["cluster"]
        if kinds == ["vector"]:
            return self.label(VectorSource(names[0], X))["cluster"]
        raise ValueError(f"This model takes a frame with the columns {names}.")

    def label(self, source: Source) -> dict[str, np.ndarray]:
        """Return the columns to add to a table."""
        X, rows = self.features.encode(self.features.read(source))
        added = {
            "cluster": spread_out(
                self.estimator.predict(X) if len(X) else np.empty(0, np.int32), rows, source.n_rows, -1
            )
        }
        if hasattr(self.estimator, "predict_proba"):
            found = confidences(self.estimator, X) if len(X) else np.empty(0)
            added["confidence"] = spread_out(found, rows, source.n_rows, np.nan)
        return added
