"""Gaussian mixtures beside scikit-learn, and fuzzy c-means beside scikit-fuzzy, on the CPU."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.mixture

import gpuclust

from ..inputs import load
from ..race import OURS, Field, Job

_ITERATIONS = 10
# Input, columns, components and covariance types.
_CASES = [
    ("cities", 2, 16, ["full"]),
    ("pixels", 3, 16, ["full", "diag"]),
    ("flights", 10, 8, ["full", "tied", "spherical"]),
    ("letters", 16, 26, ["full", "diag"]),
    ("normal 50000x32", 32, 8, ["full"]),
    ("blobs 50000x64", 64, 16, ["full", "diag"]),
    ("tokens", 256, 16, ["full", "tied", "diag", "spherical"]),
    ("fashion", 784, 10, ["full", "tied", "diag", "spherical"]),
]
_KINDS = {
    OURS: partial(gpuclust.GaussianMixture, device="cpu"),
    "scikit-learn": sklearn.mixture.GaussianMixture,
}


def _fits(X: np.ndarray, k: int, kind: str, n_iter: int) -> dict[str, Any]:
    """One seed gives both the same start. With less ``reg_covar``, scikit-learn fails in float32."""
    options = {
        "covariance_type": kind,
        "reg_covar": 1e-3 * float(X.var()),
        "max_iter": n_iter,
        "tol": 0,
        "random_state": 0,
    }
    return {name: partial(make(k, **options).fit, X) for name, make in _KINDS.items()}


def _fit(name: str, k: int, kind: str, dtype: type) -> Field:
    return Field(
        _fits(load(name, dtype), k, kind, _ITERATIONS),
        lambda model: float(model.lower_bound_),
        "log-likelihood",
    )


def _use(name: str, k: int, kind: str, method: str) -> Field:
    X = load(name)
    return Field(
        {library: partial(getattr(fit(), method), X) for library, fit in _fits(X, k, kind, 2).items()}
    )


def _fuzzy(name: str, k: int, m: float) -> Field:
    X = load(name, np.float64)
    start = gpuclust.kmeans_plusplus(X, k, random_state=0)[0] + 1e-3
    model = gpuclust.FuzzyCMeans(k, m=m, init=start, max_iter=_ITERATIONS, tol=0, device="cpu")
    first = gpuclust.FuzzyCMeans(k, m=m, device="cpu")
    first.cluster_centers_ = start
    memberships = first.predict_proba(X).T.copy()

    def peer() -> np.ndarray:
        import skfuzzy

        return skfuzzy.cmeans(X.T, k, m, error=0, maxiter=_ITERATIONS + 1, init=memberships)[0]

    def objective(centers: np.ndarray) -> float:
        first.cluster_centers_ = centers
        return -first.score(X)

    return Field({OURS: lambda: model.fit(X).cluster_centers_, "scikit-fuzzy": peer}, objective, "objective")


def jobs() -> list[Job]:
    found = []
    for name, d, k, kinds in _CASES:
        for kind in kinds:
            case, goal = f"{kind}, {name} k={k}", 10 if d < 100 else 5
            found.append(Job(f"mixture, fit, {case}", partial(_fit, name, k, kind, np.float32), goal))
            if kind == "full":
                found.append(
                    Job(f"mixture, fit, {case} float64", partial(_fit, name, k, kind, np.float64), goal)
                )
            for method in ("predict_proba", "score_samples"):
                found.append(Job(f"mixture, {method}, {case}", partial(_use, name, k, kind, method), goal))
    found.append(Job("mixture, fit, 200 rows", partial(_fit, "blobs 200x10", 3, "full", np.float64), 1))
    found.append(
        Job("mixture, predict_proba, 200 rows", partial(_use, "blobs 200x10", 3, "full", "predict_proba"), 1)
    )
    for name, k, m in [("pixels", 16, 2.0), ("letters", 26, 1.5), ("fashion", 10, 1.2)]:
        found.append(Job(f"fuzzy c-means, {name} k={k} m={m:g}", partial(_fuzzy, name, k, m), 10))
    return found
