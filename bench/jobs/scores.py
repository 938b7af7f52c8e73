"""The internal scores, the choice of k, and Gower's dissimilarity, beside their peers."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster
import sklearn.metrics

import gpuclust

from ..inputs import load, mixed_table
from ..race import OURS, Field, Job

_LIBRARIES = {OURS: gpuclust.metrics, "scikit-learn": sklearn.metrics}


def _score(score: str, name: str, n: int, k: int, dtype: str = "f4", **options: Any) -> Field:
    X = load(name, dtype)
    X = X[np.random.default_rng(0).permutation(len(X))[:n]]
    labels = gpuclust.KMeans(k, random_state=0, device="cpu").fit_predict(X)
    calls = {
        who: partial(getattr(library, score), X, labels, **options) for who, library in _LIBRARIES.items()
    }
    return Field(calls, float, "score")


def _sweep_in_scikit_learn(X: np.ndarray) -> int:
    scores = {}
    for k in range(2, 11):
        labels = sklearn.cluster.KMeans(k, n_init=10, random_state=0).fit_predict(X)
        sklearn.metrics.calinski_harabasz_score(X, labels), sklearn.metrics.davies_bouldin_score(X, labels)
        scores[k] = sklearn.metrics.silhouette_score(X, labels)
    return max(scores, key=scores.__getitem__)


def _choice(name: str, n: int) -> Field:
    X = load(name, np.float64)
    X = X[np.random.default_rng(0).permutation(len(X))[:n]]
    return Field(
        {
            OURS: partial(gpuclust.choose_k, X, random_state=0),
            "scikit-learn": partial(_sweep_in_scikit_learn, X),
        }
    )


def _gower(n: int) -> Field:
    table = mixed_table(n, blanks=0)

    def peer() -> np.ndarray:
        import gower

        plain = table.astype(object)
        return gower.gower_matrix(
            plain.to_numpy(), cat_features=[dtype.kind != "f" for dtype in table.dtypes]
        )

    return Field(
        {OURS: partial(gpuclust.metrics.pairwise_distances, table, metric="gower"), "gower": peer},
        np.mean,
        "mean",
    )


def _dbscan_under_gower(n: int) -> Field:
    return Field({OURS: partial(gpuclust.DBSCAN(0.03, min_samples=10, metric="gower").fit, mixed_table(n))})


def jobs() -> list[Job]:
    silhouettes = [
        ("normal 200x5", 200, 3, 1),
        ("cities", 20_000, 20, 10),
        ("flights", 20_000, 2, 10),
        ("letters", 20_000, 26, 10),
        ("normal 20000x32", 20_000, 2000, 10),
        ("tokens", 12_000, 50, 10),
        ("fashion", 10_000, 10, 10),
    ]
    return [
        *(
            Job(
                f"silhouette, {name} {n} k={k} {dtype}",
                partial(_score, "silhouette_score", name, n, k, dtype),
                goal,
            )
            for name, n, k, goal in silhouettes
            for dtype in ("f4", "f8")
        ),
        *(
            Job(
                f"silhouette, {metric}, {name}",
                partial(_score, "silhouette_score", name, 12_000, 20, metric=metric),
                10,
            )
            for metric, name in [("cosine", "tokens"), ("manhattan", "letters")]
        ),
        *(
            Job(f"{score}, {name} {n}", partial(_score, score, name, n, min(50, n // 40)), goal)
            for score in ("calinski_harabasz_score", "davies_bouldin_score")
            for name, n, goal in [("normal 200x5", 200, 1), ("flights", 327_346, 5), ("fashion", 10_000, 5)]
        ),
        *(
            Job(f"choose_k, {name} {n}", partial(_choice, name, n), goal)
            for name, n, goal in [
                ("normal 200x5", 200, 1),
                ("cities", 3000, 5),
                ("letters", 10_000, 5),
                ("fashion", 4000, 5),
            ]
        ),
        Job("Gower, 4000 mixed rows", partial(_gower, 4000), 20),
        Job("DBSCAN under Gower, 100k mixed rows", partial(_dbscan_under_gower, 100_000)),
    ]
