"""Choosing a method and its parameters where the user has not, and fitting it."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import gpuclust

from ..engine import devices
from ..selection.choice import Choice, choose_k
from .catalogue import METHODS
from .features import EARTH_RADIUS
from .preparation import Prepared, Wishes

LENGTHS = (
    "eps",
    "max_eps",
    "bandwidth",
    "cluster_selection_epsilon",
    "distance_threshold",
)  # metres on a globe
_METRIC_OPTIONS = {  # with the types that each may have
    "p": (int, float), "period": (int, float, list, tuple), "V": (list,), "VI": (list,), "kinds": (dict,),
    "weights": (dict, list, tuple), "periods": (dict,),
}  # fmt: skip
_FIRST_KS, _HIGH_K, _MORE_KS = 10, 8, 40
_CLEARLY_BETTER = 1.1  # of silhouettes: many clusters are harder to explain, and must earn it
_MOST_SWEPT_VALUES, _FEWEST_SWEPT = 1 << 21, 4000
_MOST_ROWS_FOR_PAM = 20_000
_MOST_ROWS_FOR_RESTARTS = 100_000
_ROWS_FOR_BANDWIDTH = 2000
_BY_PAIRS = "dbscan", "hdbscan", "optics", "ward", "single", "spectral"
_WIDE = 32  # columns, in which a search compares nearly every pair of rows
_CORE_SPEED, _GPU_SPEED = (
    5e10,
    3e13,
)  # multiply-adds a second: near the hardware's peak, so a bound on the time
_MOST_HOURS = 2


class Request(NamedTuple):
    method: str | None
    k: int | str | None  # a number, "auto", or None if it was not mentioned
    parameters: dict[str, Any]
    seed: int = 0
    device: str = "auto"
    verbose: bool = False
    force: bool = False

    def settled(self, wishes: Wishes) -> "Request":
        """Return this with a method: the one that its other options imply, or else k-means."""
        if self.method:
            return self
        if "min_cluster_size" in self.parameters:
            return self._replace(method="hdbscan")
        if "eps" in self.parameters or "min_samples" in self.parameters or (wishes.place and self.k is None):
            return self._replace(method="dbscan")
        has_means = wishes.place or wishes.metric in (None, "euclidean", "l2", "cosine")
        return self._replace(method="kmeans" if has_means else "kmedoids")

    @property
    def takes_any_metric(self) -> bool:
        return self.estimator in ("KMedoids", "DBSCAN", "HDBSCAN", "OPTICS") or self.linkage not in (
            None,
            "ward",
        )

    @property
    def estimator(self) -> str:
        return METHODS[str(self.method)].estimator

    @property
    def linkage(self) -> str | None:
        linkage = (METHODS[str(self.method)].fixed | self.parameters).get("linkage")
        return None if linkage is None else str(linkage)

    @property
    def takes_graph(self) -> bool:
        return str(self.parameters.get("affinity")).startswith("precomputed")


def with_metric_params(parameters: dict[str, Any]) -> dict[str, Any]:
    """Gather the metric's own options, so that ``-p period=24`` needs no dict."""
    options = {name: value for name, value in parameters.items() if name in _METRIC_OPTIONS}
    given = parameters.get("metric_params") or {}
    if not isinstance(given, dict):
        raise ValueError(f"metric_params must be a dict. Got {given!r}.")
    for name, value in (given | options).items():
        if not isinstance(value, kinds := _METRIC_OPTIONS.get(name, (object,))):
            expected = " or ".join(kind.__name__ for kind in kinds)
            raise ValueError(f"The metric's {name} must be of type {expected}. Got {value!r}.")
    others = {name: value for name, value in parameters.items() if name not in options}
    return others | {"metric_params": given | options or None}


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
    X, model = prepared.X, _estimator(prepared, request)
    if len(X) < 2:
        raise ValueError(f"Clustering needs two rows or more, and there {'is 1' if len(X) else 'are none'}.")
    count = next((name for name in ("n_clusters", "n_components") if name in model.get_params()), None)
    if count is None and request.k is not None and request.k != "auto":
        raise ValueError(
            f"{METHODS[str(request.method)].title} finds the number of clusters itself: leave out -k."
        )
    _check_time(X, request)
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


def _check_time(X: Any, request: Request) -> None:
    n, d = X.shape
    if request.force or request.method not in _BY_PAIRS or d < _WIDE or n == d:
        return
    on_cpu = devices.choose(request.device) is devices.cpu()
    hours = n * n * d / 2 / (_CORE_SPEED * (os.cpu_count() or 1) if on_cpu else _GPU_SPEED) / 3600
    if hours > _MOST_HOURS:
        raise ValueError(
            f"{METHODS[str(request.method)].title} compares all pairs of {n:,} rows in {d:,} columns, which "
            f"takes over {int(hours):,} hours here. Use -m kmeans, or fit fewer rows with --model and "
            "predict the rest, or pass --force."
        )


def _estimator(prepared: Prepared, request: Request) -> Any:
    method, n = METHODS[str(request.method)], len(prepared.X)
    model = getattr(gpuclust, method.estimator)(**method.fixed)
    known, given = model.get_params(), dict(request.parameters)
    if "metric_params" in known:
        given = with_metric_params(given)
    if unknown := sorted(set(given) - set(known)):
        raise ValueError(
            f"{method.estimator} has no parameter {unknown[0]!r}. It has {', '.join(sorted(known))}."
        )
    metric = {"l2": "euclidean"}.get(prepared.metric, prepared.metric)
    if (
        metric != "euclidean"
        and not request.takes_any_metric
        and not request.takes_graph
        and not (metric == "cosine" and "KMeans" in method.estimator)
    ):
        raise ValueError(
            f"{method.title} cannot use the {metric} metric; kmedoids, dbscan, hdbscan, optics, single, "
            "average and complete take any."
        )
    if prepared.features.form in ("angles", "sphere"):
        given |= {
            name: given[name] / EARTH_RADIUS for name in LENGTHS if isinstance(given.get(name), int | float)
        }
    ours = {
        "metric": metric,
        "random_state": request.seed,
        "device": request.device,
        "verbose": int(request.verbose),
        "method": "clara" if n > _MOST_ROWS_FOR_PAM else "fasterpam",
        "n_neighbors": min(10, max(n // 2, 2)),
    }
    return model.set_params(**{name: value for name, value in ours.items() if name in known} | given)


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
        )
    return fitted
