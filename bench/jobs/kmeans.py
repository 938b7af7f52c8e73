"""K-means on the CPU, beside scikit-learn, its Intel extension and FAISS."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpuclust

from ..inputs import load
from ..race import OURS, Field, Job

_PEERS = {"scikit-learn": "sklearn.cluster", "intelex": "sklearnex.cluster"}
_ITERATIONS = 20
_SEEDS = range(3)
# Input, columns and clusters.
_CASES = [
    ("cities", 2, 256),
    ("pixels", 3, 64),
    ("blobs 1000000x3", 3, 8),
    ("flights", 10, 64),
    ("letters", 16, 26),
    ("blobs 200000x32", 32, 100),
    ("normal 200000x32", 32, 16),
    ("blobs 50000x128", 128, 1024),
    ("tokens", 256, 128),
    ("fashion", 784, 10),
    ("fashion", 784, 256),
]


def _entrants(use: Callable[[Any], Any], estimator: str = "KMeans") -> dict[str, Callable[[], Any]]:
    def peer(module: str) -> Any:
        return use(getattr(importlib.import_module(module), estimator))

    peers = {
        name: partial(peer, module)
        for name, module in _PEERS.items()
        if estimator == "KMeans" or name != "intelex"
    }
    return {OURS: lambda: use(partial(getattr(gpuclust, estimator), device="cpu")), **peers}


def _inertia(X: np.ndarray, centers: np.ndarray) -> float:
    """Each library's centres are judged by one exact measure."""
    return (
        gpuclust.metrics.pairwise_distances(X, centers, "sqeuclidean", device="cpu")
        .min(axis=1)
        .sum(dtype=float)
    )


def _faiss(X: np.ndarray, start: np.ndarray) -> np.ndarray:
    import faiss

    model = faiss.Kmeans(
        X.shape[1], len(start), niter=_ITERATIONS, max_points_per_centroid=len(X), min_points_per_centroid=1
    )
    model.train(X, init_centroids=start)
    model.assign(X)
    return model.centroids


def _same_start(name: str, k: int, dtype: type) -> Field:
    X = load(name, dtype)
    distinct = np.unique(X[:: max(len(X) // 20_000, 1)], axis=0)
    start = distinct[np.random.default_rng(0).choice(len(distinct), k, replace=False)]
    entrants = _entrants(
        lambda kind: kind(k, init=start, n_init=1, max_iter=_ITERATIONS, tol=0).fit(X).cluster_centers_
    )
    if dtype is np.float32:
        entrants["FAISS"] = partial(_faiss, X, start)
    return Field(entrants, partial(_inertia, X), "inertia")


def _default_fit(name: str, k: int, dtype: type = np.float32, estimator: str = "KMeans") -> Field:
    X = load(name, dtype)
    entrants = _entrants(
        lambda kind: [kind(k, random_state=seed).fit(X).cluster_centers_ for seed in _SEEDS], estimator
    )
    return Field(
        entrants, lambda fits: float(np.mean([_inertia(X, fit) for fit in fits])), "inertia", len(_SEEDS)
    )


def _use(name: str, k: int, method: str) -> Field:
    X, fitted = load(name), {}

    def call(kind: Any) -> Any:
        key = getattr(kind, "func", kind)
        if key not in fitted:  # in the first run, which is never the fastest
            fitted[key] = kind(k, init=X[:: len(X) // k][:k], n_init=1, max_iter=2).fit(X)
        return getattr(fitted[key], method)(X)

    return Field(_entrants(call))


def jobs() -> list[Job]:
    found = []
    for name, d, k in _CASES:
        case = f"{name} k={k}"
        found += [
            Job(f"k-means, same start, {case}", partial(_same_start, name, k, np.float32), 2),
            Job(f"k-means, same start, {case} float64", partial(_same_start, name, k, np.float64), 2),
            Job(f"k-means, default fit, {case}", partial(_default_fit, name, k), 3 if d <= 32 else 2),
        ]
    for name, k in [("pixels", 64), ("blobs 200000x32", 100), ("fashion", 64)]:
        found.append(
            Job(
                f"mini-batch k-means, {name} k={k}",
                partial(_default_fit, name, k, estimator="MiniBatchKMeans"),
                2,
            )
        )
        found += [
            Job(f"k-means, {method}, {name} k={k}", partial(_use, name, k, method), 2)
            for method in ("predict", "transform")
        ]
    for d in (3, 10, 32, 256, 784):
        found.append(
            Job(f"k-means, 200 rows, {d} columns", partial(_default_fit, f"blobs 200x{d}", 8, np.float64), 1)
        )
    found.append(
        Job(
            "mini-batch k-means, 200 rows",
            partial(_default_fit, "blobs 200x10", 8, np.float64, "MiniBatchKMeans"),
            1,
        )
    )
    return found + [
        Job(f"k-means, {method}, 200 rows", partial(_use, "blobs 200x10", 8, method), 1)
        for method in ("predict", "transform")
    ]
