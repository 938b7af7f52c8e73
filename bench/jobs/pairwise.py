"""Euclidean distance matrices on the CPU, beside scikit-learn."""

from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances

from gpuclust import metrics

from ..inputs import load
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
    return found + [
        Job(f"pairwise, 200 rows, {d} columns", partial(_matrix, f"blobs 200x{d}", np.float64, True), 1)
        for d in (3, 32, 784)
    ]
