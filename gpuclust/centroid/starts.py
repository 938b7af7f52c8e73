"""Starting centres, for each kind of ``init``."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.inputs import small_array
from ..engine.rows import Rows, host_points
from .oversampling import oversampled_centers
from .plusplus import plusplus_rows


def distinct_rows(
    n_samples: int, n: int, weights: np.ndarray | None, random: np.random.RandomState
) -> np.ndarray:
    """Draw n different rows by weight; rows repeat only if fewer than n have any weight."""
    if weights is not None:
        return random.choice(
            n_samples, n, replace=int(np.count_nonzero(weights)) < n, p=weights / weights.sum()
        )
    if 2 * n > n_samples:
        return random.choice(n_samples, n, replace=False, p=np.full(n_samples, 1 / n_samples))
    drawn: dict[int, None] = {}  # ``choice`` would cost O(n_samples), more than a whole fit on a GPU
    while len(drawn) < n:
        drawn.update(
            dict.fromkeys((random.random_sample(n - len(drawn)) * n_samples).astype(np.int64).tolist())
        )
    return np.array(list(drawn), np.int64)


def given_centers(value: Any, n_clusters: int, n_features: int) -> np.ndarray:
    centers = small_array(value, "init")
    if centers.ndim != 2:
        raise ValueError(f"Expected 2D array for init, got shape {centers.shape}.")
    for found, wanted, what in zip(
        centers.shape, (n_clusters, n_features), ("clusters", "features of the data"), strict=True
    ):
        if found != wanted:
            raise ValueError(
                f"The shape of the initial centers {centers.shape} "
                f"does not match the number of {what} {wanted}."
            )
    return centers


class Start(NamedTuple):
    init: Any
    n_clusters: int
    random: np.random.RandomState
    verbose: int = 0

    def centers(self, rows: Rows, weights: np.ndarray | None, home: Any = None) -> np.ndarray:
        """Return float64 centres on the host. A callable ``init`` gets a copy of the rows on ``home``."""
        init = self.init
        if isinstance(init, str):
            if init == "k-means++" and not rows.is_resident:
                return oversampled_centers(rows, self.n_clusters, self.random)
            if init == "random":
                chosen = distinct_rows(rows.n_samples, self.n_clusters, weights, self.random)
            else:
                chosen = plusplus_rows(rows.whole(), self.n_clusters, self.random, verbose=self.verbose)
            return host_points(rows.take(chosen))
        if callable(init) and not rows.is_resident:
            raise ValueError(
                "A callable init needs all rows at once, and these are streamed or on Dask: pass centres."
            )
        if callable(init):
            X = (home or rows.device).upload(rows.device.download(rows.whole().X).copy())
            init = init(X, self.n_clusters, random_state=self.random)
        return given_centers(init, self.n_clusters, rows.n_features)
