"""DBSCAN, HDBSCAN, OPTICS and mean shift on the CPU, beside the fastest library for each."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

import gpuclust

from ..inputs import sample
from ..race import OURS, Field, Job


def _labels(module: str, estimator: str, X: np.ndarray, **options: Any) -> np.ndarray:
    return getattr(importlib.import_module(module), estimator)(**options).fit(X).labels_


def _field(
    estimator: str, X: np.ndarray, peers: dict[str, Callable[[], np.ndarray]], **options: Any
) -> Field:
    ours = partial(_labels, "gpuclust", estimator, X, device="cpu", **options)
    return Field({OURS: ours, **peers}, lambda labels: float(labels.max() + 1), "clusters")


def _dbscan(name: str, share_core: float, peers: list[str]) -> Field:
    X = sample(name)
    curve = gpuclust.suggest_eps(X, 10, device="cpu").distances
    options = {
        "eps": float(curve[max(int(share_core * len(X)), (curve == 0).sum())]) * (1 + 1e-9),
        "min_samples": 10,
    }
    known = {
        "dbscan": lambda: importlib.import_module("dbscan").DBSCAN(X, **options)[0],
        "intelex": partial(_labels, "sklearnex.cluster", "DBSCAN", X, **options),
        "scikit-learn": partial(_labels, "sklearn.cluster", "DBSCAN", X, n_jobs=-1, **options),
    }
    return _field("DBSCAN", X, {peer: known[peer] for peer in peers}, **options)


def _hdbscan(name: str, peer: str) -> Field:
    X = sample(name)
    known = {
        "fast_hdbscan": partial(_labels, "fast_hdbscan", "HDBSCAN", X, min_cluster_size=10, min_samples=9),
        "scikit-learn": partial(
            _labels, "sklearn.cluster", "HDBSCAN", X, min_cluster_size=10, algorithm="brute", copy=False
        ),
    }
    return _field("HDBSCAN", X, {peer: known[peer]}, min_cluster_size=10)


def _beside_scikit_learn(estimator: str, name: str, n: int | None, **options: Any) -> Field:
    X = sample(name, n)
    if estimator == "MeanShift":
        options["bandwidth"] = gpuclust.estimate_bandwidth(X, quantile=0.05, n_samples=1000, device="cpu")
    return _field(
        estimator,
        X,
        {"scikit-learn": partial(_labels, "sklearn.cluster", estimator, X, **options)},
        **options,
    )


def _bandwidth(name: str) -> Field:
    X = sample(name, 5000)
    entrants = {
        OURS: partial(gpuclust.estimate_bandwidth, X, device="cpu"),
        "scikit-learn": partial(sklearn.cluster.estimate_bandwidth, X),
    }
    return Field(entrants, float, "bandwidth")


def jobs() -> list[Job]:
    found = []
    for name, peers in [
        ("cities", ["dbscan"]),
        ("coast 1000000", ["dbscan"]),
        ("coast 10000000", []),
        ("pixels", ["dbscan"]),
        ("flights", ["dbscan"]),
        ("letters", ["dbscan", "intelex"]),
        ("tokens", ["intelex", "scikit-learn"]),
        ("fashion", ["intelex", "scikit-learn"]),
    ]:
        found += [
            Job(f"DBSCAN, {name}, {share:.0%} core", partial(_dbscan, name, share, peers), 2)
            for share in (0.5, 0.95)
        ]
    found += [
        Job(f"HDBSCAN, {name}", partial(_hdbscan, name, "fast_hdbscan"), 5)
        for name in ("cities", "pixels", "flights", "letters")
    ]
    found += [
        Job(f"HDBSCAN, {name}", partial(_hdbscan, name, "scikit-learn"), 2) for name in ("tokens", "fashion")
    ]
    for name, n in [
        ("cities", 5000),
        ("pixels", 5000),
        ("flights", 5000),
        ("letters", 5000),
        ("fashion", 2000),
    ]:
        found.append(Job(f"OPTICS, {n} {name}", partial(_beside_scikit_learn, "OPTICS", name, n), 30))
        found.append(
            Job(f"mean shift, {n // 4} {name}", partial(_beside_scikit_learn, "MeanShift", name, n // 4), 20)
        )
    found.append(
        Job(
            "mean shift, pixels, bin seeding",
            partial(_beside_scikit_learn, "MeanShift", "pixels", None, bin_seeding=True),
            20,
        )
    )
    found += [
        Job(f"estimate_bandwidth, 5000 {name}", partial(_bandwidth, name), 2)
        for name in ("pixels", "fashion")
    ]
    for estimator in ("DBSCAN", "HDBSCAN", "OPTICS", "MeanShift"):
        found += [
            Job(
                f"{estimator}, 200 rows, {d} columns",
                partial(_beside_scikit_learn, estimator, f"blobs 200x{d}", None),
                1,
            )
            for d in (3, 32)
        ]
    return found
