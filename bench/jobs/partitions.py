"""Scores that compare two partitions, beside scikit-learn."""

from functools import partial

import numpy as np
import sklearn.metrics

import gpuclust

from ..race import OURS, Field, Job


def _field(score: str, n: int, k: int) -> Field:
    random = np.random.default_rng(0)
    classes = random.integers(0, k, n)
    labels = np.where(random.random(n) < 0.3, random.integers(0, k, n), classes).astype(np.int32)
    libraries = {OURS: gpuclust.metrics, "scikit-learn": sklearn.metrics}
    return Field(
        {name: partial(getattr(library, score), classes, labels) for name, library in libraries.items()},
        float,
        "score",
    )


def jobs() -> list[Job]:
    return [
        Job(f"{score}, {n} rows k={k}", partial(_field, score, n, k), goal)
        for score in ("adjusted_rand_score", "normalized_mutual_info_score", "adjusted_mutual_info_score")
        for n, k, goal in [(200, 5, 1), (1_000_000, 20, 5), (100_000, 500, 5)]
    ]
