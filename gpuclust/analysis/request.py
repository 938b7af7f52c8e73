"""What the user asked for, as an estimator, or a refusal."""

import os
from typing import Any, NamedTuple

import gpuclust

from ..engine import devices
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
_MOST_ROWS_FOR_PAM = 20_000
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


def check_time(X: Any, request: Request) -> None:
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


def estimator_for(prepared: Prepared, request: Request) -> Any:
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
