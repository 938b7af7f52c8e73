"""Every family beside scikit-learn, on data that nothing was tuned to, and on 200 rows of a frame."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import cluster, metrics, mixture, neighbors

import gpuclust

from ..race import OURS, Field, Job

_KINDS: dict[str, Callable[[np.random.Generator, int, int], Any]] = {
    "duplicates": lambda random, n, d: random.standard_normal((n // 50, d))[random.integers(0, n // 50, n)],
    "sorted": lambda random, n, d: np.sort(random.standard_normal((n, d), np.float32), axis=0),
    "heavy tails": lambda random, n, d: random.standard_cauchy((n, d)).astype(np.float32),
    "one giant": lambda random, n, d: (
        random.standard_normal((n, d)) * np.where(np.arange(n) % 20, 0.01, 5)[:, None]
    ),
    "frame": lambda random, n, d: pd.DataFrame(random.standard_normal((n, d))).add_prefix("x"),
}
# The estimator, its peer's module, the rows that the peer gets through, and parameters.
_FITS: dict[str, tuple[Any, int, dict[str, Any]]] = {
    "KMeans": (cluster, 60_000, {"n_clusters": 20, "random_state": 0}),
    "MiniBatchKMeans": (cluster, 60_000, {"n_clusters": 20, "random_state": 0}),
    "GaussianMixture": (
        mixture,
        20_000,
        {"n_components": 5, "max_iter": 10, "tol": 0, "reg_covar": 0.01, "random_state": 0},
    ),
    "DBSCAN": (cluster, 10_000, {"eps": 0.3}),
    "HDBSCAN": (cluster, 4000, {"copy": True}),
    "OPTICS": (cluster, 1000, {}),
    "MeanShift": (cluster, 600, {"bandwidth": 3.0}),
    "AgglomerativeClustering": (cluster, 5000, {}),
    "KNeighborsClassifier": (neighbors, 10_000, {}),
}


def _rows(kind: str, n: int, d: int) -> Any:
    return _KINDS[kind](np.random.default_rng(0), n, d)


def _use(model: Any, X: Any) -> Any:
    labels = np.arange(len(X)) % 3
    return model.fit(X, labels).predict(X) if hasattr(model, "kneighbors") else model.fit(X)


def _fit(name: str, kind: str, n: int, d: int, **changes: Any) -> Field:
    module, _, options = _FITS[name]
    X, libraries = _rows(kind, n, d), {OURS: gpuclust, "scikit-learn": module}
    return Field(
        {who: partial(_use, getattr(each, name)(**options | changes), X) for who, each in libraries.items()}
    )


def _silhouette(kind: str, n: int, d: int) -> Field:
    X, libraries = _rows(kind, n, d), {OURS: gpuclust.metrics, "scikit-learn": metrics}
    return Field(
        {who: partial(each.silhouette_score, X, np.arange(n) % 7) for who, each in libraries.items()}
    )


def jobs() -> list[Job]:
    shapes = [(kind, d) for kind in _KINDS for d in (3, 100)]
    return [
        *(
            Job(f"awkward, {name}, {kind} {n}x{d}", partial(_fit, name, kind, n, d), 2)
            for name, (_, n, _) in _FITS.items()
            for kind, d in shapes
        ),
        *(
            Job(f"awkward, silhouette, {kind} 5000x{d}", partial(_silhouette, kind, 5000, d), 2)
            for kind, d in shapes
        ),
        *(Job(f"awkward, {name}, frame 200x5", partial(_fit, name, "frame", 200, 5), 1) for name in _FITS),
        *(
            Job(
                f"awkward, KMeans, k=2000, frame 20000x{d}",
                partial(_fit, "KMeans", "frame", 20_000, d, n_clusters=2000),
                2,
            )
            for d in (3, 100)
        ),
    ]
