"""Density clustering on float32 rows that are on the card already."""

import importlib
from functools import partial
from typing import Any

import numpy as np

import gpuclust
from gpuclust.engine.arrays import to_host

from ..race import OURS, Field, Job
from .on_gpu import REHEARSAL_ROWS, gpu_rows, waited


def _flashlib(function: str, rows: Any, **options: Any) -> Any:
    import torch

    return getattr(importlib.import_module("flashlib"), function)(torch.from_dlpack(rows), **options)


def _labels(module: str, estimator: str, rows: Any, **options: Any) -> Any:
    return getattr(importlib.import_module(module), estimator)(**options).fit(rows).labels_


def _field(estimator: str, rows: Any, with_peers: bool, **options: Any) -> Field:
    entrants = {OURS: partial(_labels, "gpuclust", estimator, rows, **options)}
    if with_peers:
        entrants["FlashLib"] = partial(_flashlib, f"flash_{estimator.lower()}", rows, **options)
        entrants["cuML"] = partial(_labels, "cuml", estimator, rows, **options)
    return Field(
        {name: waited(call) for name, call in entrants.items()},
        lambda labels: float((np.asarray(to_host(labels)) < 0).mean()),
        "noise",
    )


def _dbscan(n: int, d: int, with_peers: bool) -> Field:
    rows = gpu_rows("blobs", n, d)[1]
    curve = gpuclust.suggest_eps(rows, 10).distances
    return _field("DBSCAN", rows, with_peers, eps=float(curve[len(curve) * 4 // 5]), min_samples=10)


def _plain(estimator: str, n: int, d: int, **options: Any) -> Field:
    return _field(estimator, gpu_rows("blobs", n, d)[1], False, **options)


def jobs() -> list[Job]:
    seeding = {"bandwidth": 2.0, "bin_seeding": True, "max_iter": 2 if REHEARSAL_ROWS else 300}
    return [
        Job("DBSCAN, 37M x 3", partial(_dbscan, 37_000_000, 3, False), seconds_goal=0.035),
        Job("DBSCAN, 1M x 128", partial(_dbscan, 1_000_000, 128, False), seconds_goal=0.4),
        Job("DBSCAN, 100k x 128", partial(_dbscan, 100_000, 128, True), 2),
        Job(
            "HDBSCAN, 1M x 32", partial(_plain, "HDBSCAN", 1_000_000, 32, min_cluster_size=10), seconds_goal=1
        ),
        Job("OPTICS, 50k x 3", partial(_plain, "OPTICS", 50_000, 3)),
        Job("mean shift, 1M x 3, bin seeding", partial(_plain, "MeanShift", 1_000_000, 3, **seeding)),
    ]
