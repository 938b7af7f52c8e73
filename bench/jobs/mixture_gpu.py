"""Soft clustering on float32 rows that are on the card already."""

from functools import partial
from typing import Any

import numpy as np

import gpuclust

from ..race import OURS, Field, Job
from .on_gpu import REHEARSAL_ROWS, fitting, gpu_rows, waited

_ITERATIONS = 1 if REHEARSAL_ROWS else 20


def _torchgmm(rows: Any, means: np.ndarray, kind: str) -> None:
    import torch
    from torchgmm.bayes import GaussianMixture

    trainer = {"max_epochs": _ITERATIONS, "accelerator": "gpu", "devices": 1, "enable_progress_bar": False}
    options = {"init_means": torch.from_numpy(means), "convergence_tolerance": 0, "batch_size": 100_000}
    GaussianMixture(len(means), covariance_type=kind, trainer_params=trainer, **options).fit(
        torch.from_dlpack(rows)
    )


def _iteration(data: str, n: int, d: int, k: int, kind: str) -> Field:
    (X, rows), k = gpu_rows(data, n, d), fitting(k)
    precisions = np.tile(np.eye(d), (k, 1, 1)) if kind == "full" else np.ones(k)
    start = {"weights_init": np.full(k, 1 / k), "means_init": X[:k], "precisions_init": precisions}
    model = gpuclust.GaussianMixture(
        k, covariance_type=kind, max_iter=_ITERATIONS, tol=0, device="cuda", **start
    )
    entrants = {OURS: partial(model.fit, rows), "torchgmm": partial(_torchgmm, rows, X[:k], kind)}
    return Field({name: waited(call) for name, call in entrants.items()}, per=_ITERATIONS)


def _fuzzy(n: int, d: int, k: int) -> Field:
    X, rows = gpu_rows("blobs", n, d)
    model = gpuclust.FuzzyCMeans(fitting(k), init=X[: fitting(k)], max_iter=_ITERATIONS, tol=0, device="cuda")
    return Field({OURS: waited(partial(model.fit, rows))}, per=_ITERATIONS)


def jobs() -> list[Job]:
    full, spherical = (1_000_000, 32, 32, "full"), (1_000_000, 128, 1024, "spherical")
    return [
        Job(
            "mixture, an iteration, full, 1M x 32 k=32",
            partial(_iteration, "blobs", *full),
            seconds_goal=2.5e-3,
        ),
        Job("mixture, an iteration, full, 1M x 32 k=32, overlapping", partial(_iteration, "normal", *full)),
        Job(
            "mixture, an iteration, spherical, 1M x 128 k=1024",
            partial(_iteration, "blobs", *spherical),
            seconds_goal=6e-3,
        ),
        Job("fuzzy c-means, an iteration, 1M x 32 k=32", partial(_fuzzy, 1_000_000, 32, 32)),
    ]
