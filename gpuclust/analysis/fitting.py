"""Choosing k or a reach where the user has not, and fitting."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import gpuclust

from ..selection.choice import Choice, choose_k
from .catalogue import METHODS
from .preparation import Prepared
from .request import Request, check_time, estimator_for

_FIRST_KS, _HIGH_K, _MORE_KS = 10, 8, 40
_CLEARLY_BETTER = 1.1  # of silhouettes: many clusters are harder to explain, and must earn it
_MOST_SWEPT_VALUES, _FEWEST_SWEPT = 1 << 21, 4000
_MOST_ROWS_FOR_RESTARTS = 100_000
_ROWS_FOR_BANDWIDTH = 2000


class Fitted(NamedTuple):
    estimator: Any
    labels: np.ndarray  # of the rows of X
    reasons: list[str]  # for what was chosen
    choice: Choice | None = None
    knee: Any = None  # from suggest_eps


def fit(prepared: Prepared, request: Request, spread: Any = None) -> Fitted:
    """Given the rows ``spread`` over Dask's workers, the prepared ones only settle the parameters."""
    device, request = (
        request.device,
        request if spread is None else request._replace(device="auto", force=True),
    )
    X, model = prepared.X, estimator_for(prepared, request)
    if len(X) < 2:
        raise ValueError(f"Clustering needs two rows or more, and there {'is 1' if len(X) else 'are none'}.")
    count = next((name for name in ("n_clusters", "n_components") if name in model.get_params()), None)
    if count is None and request.k is not None and request.k != "auto":
        raise ValueError(
            f"{METHODS[str(request.method)].title} finds the number of clusters itself: leave out -k."
        )
    if isinstance(request.k, int) and request.k > len(X) and spread is None:
        raise ValueError(f"-k {request.k} asks for more clusters than the {len(X):,} rows.")
    check_time(X, request)
    fitted = Fitted(model, np.empty(0), [])
    if count is None:
        fitted = _with_scale(fitted, prepared, request)
    elif "distance_threshold" in request.parameters and request.k is None:
        model.set_params(n_clusters=None)
    elif isinstance(request.k, int):
        model.set_params(**{count: request.k})
    elif count not in request.parameters:
        if request.takes_graph:
            raise ValueError("k cannot be chosen from a precomputed affinity: give it with -k.")
        fitted = _with_k(model, count, X, request)
    if len(fitted.labels) and spread is None:
        return fitted
    model, is_started = clone(fitted.estimator), {"init", "n_init"} & set(request.parameters)
    if (
        request.method == "kmeans"
        and not is_started
        and (len(X) > _MOST_ROWS_FOR_RESTARTS or spread is not None)
    ):
        sample = _sample(X, max(_MOST_ROWS_FOR_RESTARTS // 5, 20 * model.n_clusters), request.seed)
        model.set_params(init=clone(model).set_params(verbose=0).fit(sample).cluster_centers_, n_init=1)
        fitted.reasons.append(f"It started from the best of 10 fits to a sample of {len(sample):,} rows.")
    if spread is None:
        return fitted._replace(estimator=model, labels=model.fit_predict(X))
    labels = model.set_params(device=device).fit_predict(spread).compute()
    if hasattr(model, "labels_"):
        model.labels_ = labels
    return fitted._replace(estimator=model, labels=labels)


def _sample(X: Any, size: int, seed: int) -> Any:
    if len(X) <= size:
        return X
    return X.take(np.sort(np.random.default_rng(seed).choice(len(X), size, replace=False)), axis=0)


def _count_distinct(X: Any, most: int) -> int:
    """Return the number of different rows, or at least ``most``."""
    for rows in (X[: 2 * most], X):
        frame = pd.DataFrame(rows.astype(np.float64) if isinstance(rows, np.ndarray) else rows)
        if (count := len(frame.drop_duplicates())) >= most:
            break
    return count


def _with_k(model: Any, count: str, X: Any, request: Request) -> Fitted:
    size = min(METHODS[str(request.method)].most_swept, max(_MOST_SWEPT_VALUES // X.shape[1], _FEWEST_SWEPT))
    sample = X if getattr(model, "metric", None) == "precomputed" else _sample(X, size, request.seed)
    n_distinct = _count_distinct(sample, _MORE_KS)
    if n_distinct < 2 or len(sample) < 3:
        problem = "The rows are all equal" if n_distinct < 2 else "There are just two rows"
        raise ValueError(f"{problem}, so there is no k to choose. Give one with -k.")
    quiet = clone(model).set_params(**{"verbose": 0} if "verbose" in model.get_params() else {})

    def sweep(most: int) -> Choice:
        ks = range(2, max(min(most, len(sample) // 3, n_distinct), 2) + 1)
        return choose_k(sample, quiet, ks, request.seed, sample_size=10_000, verbose=request.verbose)

    choice = sweep(_FIRST_KS)
    if choice.k >= _HIGH_K and choice.has_structure and len(sample) > 10 * _FIRST_KS:
        wider = sweep(_MORE_KS)
        before, after = wider.table["silhouette"][[choice.k, wider.k]]
        choice = wider if after > _CLEARLY_BETTER * before else choice
    if sample is X:
        return Fitted(choice.model, choice.labels, [choice.reason], choice)
    model.set_params(**{count: choice.k})
    return Fitted(
        model, np.empty(0), [choice.reason, f"k was chosen on a sample of {len(sample):,} rows."], choice
    )


def _with_scale(fitted: Fitted, prepared: Prepared, request: Request) -> Fitted:
    """Give a density method the size or the reach that it lacks."""
    model, given, (n, d) = fitted.estimator, request.parameters, prepared.X.shape
    if request.method == "optics" and "min_samples" not in given:
        model.set_params(min_samples=min(max(n // 8, 2), 40))
    if request.method == "optics" and "eps" in given and "cluster_method" not in given:
        model.set_params(cluster_method="dbscan")
    if request.method == "hdbscan" and "min_cluster_size" not in given:
        size = min(max(n // 50, 5), n)
        model.set_params(min_cluster_size=size, min_samples=given.get("min_samples", min(size, 15)))
        fitted.reasons.append(f"A cluster needs {size:,} rows: 2% of them, or at least 5.")
    if request.method == "meanshift" and "bandwidth" not in given:
        options: dict[str, Any] = {
            "n_samples": _ROWS_FOR_BANDWIDTH,
            "random_state": request.seed,
            "device": request.device,
        }
        model.set_params(bandwidth=gpuclust.estimate_bandwidth(prepared.X, quantile=0.2, **options) or None)
        fitted.reasons.append(
            f"The bandwidth reaches a fifth of the rows, in a sample of up to {_ROWS_FOR_BANDWIDTH:,}."
        )
    if request.method == "dbscan" and "eps" not in given:
        model.set_params(min_samples=given.get("min_samples", min(max(5, min(2 * d, 20)), n)))
        options = {name: getattr(model, name) for name in ("metric", "p", "metric_params", "device")}
        fitted = fitted._replace(knee=gpuclust.suggest_eps(prepared.X, model.min_samples, **options))
        model.set_params(eps=fitted.knee.eps)
        fitted.reasons.append(
            f"eps is the knee of the rows' distances to their neighbour number {model.min_samples}."
            if fitted.knee.eps in fitted.knee.distances
            else "Most rows repeat, so eps is from the distances between different rows."
        )
    return fitted
