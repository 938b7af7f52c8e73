"""Linkages, k-medoids and spectral clustering on the CPU, beside the fastest library for each."""

import importlib
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster
from sklearn.metrics import pairwise_distances

import gpuclust

from ..inputs import sample
from ..race import OURS, Field, Job


def _call(module: str, function: str, *args: Any, **options: Any) -> Any:
    return getattr(importlib.import_module(module), function)(*args, **options)


def _linkage(name: str, n: int | None, method: str) -> Field:
    X = sample(name, n)
    entrants = {OURS: lambda: gpuclust.linkage(X, method, device="cpu")[:, 2]}
    if method == "single":
        entrants["quitefastmst"] = lambda: _call("quitefastmst", "mst_euclid", X)[0]
    elif len(X) <= 50_000:
        function = "linkage_vector" if method == "ward" and X.shape[1] < 20 else "linkage"
        entrants["fastcluster"] = lambda: _call("fastcluster", function, X, method)[:, 2]
    return Field(entrants, lambda heights: float(heights.sum()), "sum of heights")


def _medoids(name: str, n: int, k: int) -> Field:
    X = sample(name, n)
    entrants = {
        OURS: lambda: gpuclust.KMedoids(k, random_state=0, device="cpu").fit(X).inertia_,
        "kmedoids": lambda: _call("kmedoids", "fasterpam", pairwise_distances(X), k, random_state=0).loss,
    }
    return Field(entrants, float, "cost")


def _normalised_cut(model: Any) -> float:
    members = np.eye(model.labels_.max() + 1)[model.labels_]
    flows = members.T @ (model.affinity_matrix_ @ members)
    return float((1 - flows.diagonal() / flows.sum(axis=1)).sum())


def _spectral(name: str, n: int, affinity: str, solvers: list[str]) -> Field:
    X = sample(name, n)
    options = {"affinity": affinity, "gamma": 4 / X.var(axis=0).sum(), "n_neighbors": 15, "random_state": 0}
    entrants = {OURS: partial(gpuclust.SpectralClustering(10, device="cpu", **options).fit, X)}
    for solver in solvers:
        entrants[solver] = partial(
            sklearn.cluster.SpectralClustering(10, eigen_solver=solver, n_jobs=-1, **options).fit, X
        )
    return Field(entrants, _normalised_cut, "cut")


def _small(estimator: str) -> Field:
    X = sample("blobs 200x3")
    return Field(
        {
            OURS: partial(getattr(gpuclust, estimator)(3, device="cpu").fit, X),
            "scikit-learn": partial(getattr(sklearn.cluster, estimator)(3).fit, X),
        }
    )


def jobs() -> list[Job]:
    found = []
    for method, name, n, goal in [
        ("single", "coast 538000", None, 2),
        ("single", "pixels", None, 2),
        ("single", "letters", None, 2),
        ("single", "fashion", 4000, 2),
        ("ward", "coast 1000000", None, None),
        ("ward", "cities", 30_000, 20),
        ("ward", "letters", 15_000, 5),
        ("ward", "fashion", 4000, 5),
        *((method, "cities", 15_000, 5) for method in ("average", "complete")),
        ("average", "letters", 15_000, 5),
        ("average", "fashion", 4000, 5),
    ]:
        found.append(Job(f"linkage, {method}, {n or 'all'} {name}", partial(_linkage, name, n, method), goal))
    for name, n, k in [
        ("cities", 10_000, 20),
        ("letters", 10_000, 26),
        ("letters", 1000, 10),
        ("fashion", 5000, 10),
    ]:
        found.append(Job(f"k-medoids, {n} {name} k={k}", partial(_medoids, name, n, k), 2))
    for name, n, affinity, solvers in [
        ("uniform 100000x2", 100_000, "nearest_neighbors", ["arpack", "amg"]),
        ("normal 30000x5", 30_000, "nearest_neighbors", ["amg", "lobpcg"]),
        ("fashion", 10_000, "nearest_neighbors", ["amg", "lobpcg"]),
        ("letters", 5000, "rbf", ["arpack", "lobpcg"]),
    ]:
        found.append(
            Job(
                f"spectral, {affinity}, {n} {name.split()[0]}",
                partial(_spectral, name, n, affinity, solvers),
                2,
            )
        )
    return found + [
        Job(f"{name}, 200 rows", partial(_small, name), 1)
        for name in ("AgglomerativeClustering", "SpectralClustering")
    ]
