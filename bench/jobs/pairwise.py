"""Distance matrices on the CPU, beside scikit-learn."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances

from gpuclust import metrics

from ..inputs import load, sample
from ..race import OURS, Field, Job


def _matrix(name: str, dtype: type, symmetric: bool) -> Field:
    rows = load(name, dtype)
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    X, Y = rows[:5000], None if symmetric else rows[5000:10_000]
    return Field(
        {
            OURS: partial(metrics.pairwise_distances, X, Y, device="cpu"),
            "scikit-learn": partial(pairwise_distances, X, Y),
        }
    )


def _by_metric(metric: str, name: str) -> Field:
    X = sample(name, 3000)
    X = X > 50 if metric in ("jaccard", "rogerstanimoto") else X
    options = {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else {}
    calls = {OURS: partial(metrics.pairwise_distances, device="cpu"), "scikit-learn": pairwise_distances}
    return Field(
        {who: partial(call, X, metric=metric, **options) for who, call in calls.items()}, np.mean, "mean"
    )


def jobs() -> list[Job]:
    found = [
        Job(
            f"pairwise, {name} {dtype.__name__} {'X, X' if symmetric else 'X, Y'}",
            partial(_matrix, name, dtype, symmetric),
            2,
        )
        for name in ("pixels", "flights", "blobs 10000x32", "tokens", "fashion")
        for dtype in (np.float32, np.float64)
        for symmetric in (False, True)
    ]
    found += [
        Job(f"pairwise, {metric}, {name}", partial(_by_metric, metric, name), 2)
        for name, others in [("letters", ["mahalanobis"]), ("fashion", ["jaccard", "rogerstanimoto"])]
        for metric in ["manhattan", "cosine", "correlation", "hamming", *others]
    ]
    return found + [
        Job(f"pairwise, 200 rows, {d} columns", partial(_matrix, f"blobs 200x{d}", np.float64, True), 1)
        for d in (3, 32, 784)
    ]
