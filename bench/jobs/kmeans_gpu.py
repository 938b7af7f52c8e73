"""K-means on float32 rows that are on the card already, beside the GPU libraries that are installed."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpuclust
from gpuclust.engine import devices, reference
from gpuclust.engine.arrays import to_host

from ..race import OURS, Field, Job
from .on_gpu import fitting, gpu_rows, waited

_ITERATIONS = 20
_JUDGED_PRODUCTS = 300_000_000  # labels are checked on as many rows as the reference does in a second


def _iteration(n: int, d: int, k: int) -> Field:
    """An iteration in which no row can be skipped: two unrelated sets of centres take turns."""
    (X, rows), device, k = gpu_rows("normal", n, d), devices.cuda(0), fitting(k)
    partition = device.block(rows).partition(k)
    turns = [device.upload(X[first : first + k].astype(np.float64)) for first in (0, k)]

    def run() -> None:
        for centers in turns:
            device.move_centers(centers, partition.assign(centers), spherical=False)

    return Field({OURS: waited(run)}, per=2)


def _ours(rows: Any, start: Any, max_iter: int) -> Any:
    return gpuclust.KMeans(len(start), init=start, max_iter=max_iter, tol=0, device="cuda").fit(rows)


def _iteration_of_a_fit(n: int, d: int, k: int) -> Field:
    X, rows = gpu_rows("normal", n, d)
    run = partial(_ours, rows, X[: fitting(k)], _ITERATIONS)
    return Field({OURS: waited(run)}, per=run().n_iter_)


def _flash(module: str, function: str, rows: Any, start: np.ndarray, n_iter: int) -> tuple[Any, Any]:
    import torch

    x, init = torch.from_dlpack(rows)[None], torch.from_numpy(start).cuda()[None]
    fit = getattr(importlib.import_module(module), function)
    # Their labels belong to the centres before the last update: after one iteration, to the start.
    return fit(x, len(start), max_iters=n_iter, init_centroids=init)[0][0], start


def _estimator(module: str, rows: Any, start: np.ndarray, n_iter: int) -> tuple[Any, Any]:
    kind = importlib.import_module(module).KMeans
    model = kind(n_clusters=len(start), init=start, n_init=1, max_iter=n_iter, tol=1e-30).fit(rows)
    return model.labels_, model.cluster_centers_


_LIBRARIES = {
    OURS: partial(_estimator, "gpuclust"),
    "FlashLib": partial(_flash, "flashlib", "flash_kmeans"),
    "flash-kmeans": partial(_flash, "flash_kmeans", "batch_kmeans_Euclid"),
    "cuML": partial(_estimator, "cuml"),
}


def _whole_fit(n: int, d: int, k: int) -> Field:
    X, rows = gpu_rows("blobs", n, d)
    start = X[: fitting(k)]

    def run(fit: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Any, Any]]:
        fit(rows, start, _ITERATIONS)
        return fit

    def wrong_share(fit: Callable[..., tuple[Any, Any]]) -> float:
        labels, centers = (np.asarray(to_host(part)) for part in fit(rows, start, 1))
        judged = _JUDGED_PRODUCTS // (k * d)
        return float((labels[:judged] != reference.nearest(X[:judged], centers)).mean())

    return Field(
        {name: waited(partial(run, fit)) for name, fit in _LIBRARIES.items()}, wrong_share, "wrong labels"
    )


def _default_fit(n: int, d: int, k: int) -> Field:
    _, rows = gpu_rows("blobs", n, d)
    return Field({OURS: waited(lambda: gpuclust.KMeans(fitting(k), random_state=0, device="cuda").fit(rows))})


def _matrix(d: int) -> Field:
    _, rows = gpu_rows("blobs", 20_000, d)
    return Field({OURS: waited(lambda: gpuclust.metrics.pairwise_distances(rows, rows[1:], device="cuda"))})


def jobs() -> list[Job]:
    narrow, wide = (10_000_000, 16, 64), (1_000_000, 128, 4096)
    return [
        Job(
            "k-means, an iteration of a fit, 10M x 16 k=64",
            partial(_iteration_of_a_fit, *narrow),
            seconds_goal=0.3e-3,
        ),
        Job("k-means, an iteration, all rows move, 10M x 16 k=64", partial(_iteration, *narrow)),
        Job(
            "k-means, an iteration, all rows move, 1M x 128 k=4096",
            partial(_iteration, *wide),
            seconds_goal=2.5e-3,
        ),
        Job("k-means, same start, 10M x 16 k=64", partial(_whole_fit, *narrow), 2),
        Job("k-means, same start, 1M x 128 k=4096", partial(_whole_fit, *wide), 2),
        Job("k-means, default fit, 1M x 128 k=1024", partial(_default_fit, 1_000_000, 128, 1024)),
        Job("pairwise, 20k x 20k x 128", partial(_matrix, 128)),
    ]
