"""Two single-thread Dask workers, beside the same fit on two local threads, and beside dask-ml."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

import gpuclust

from ..inputs import MissingError, load
from ..race import OURS, Field, Job


@contextlib.contextmanager
def workers(n: int) -> Iterator[Any]:
    """Start single-thread worker processes on loopback, and make them the current scheduler."""
    try:
        import distributed
    except ImportError:
        raise MissingError('pip install ".[dask]"') from None
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    before = dict(os.environ)
    with distributed.LocalCluster(n_workers=n, **options) as cluster, distributed.Client(cluster) as client:
        os.environ.clear()  # Dask sets OMP_NUM_THREADS=1 here too, which would halve the local fit
        os.environ.update(before)
        yield client


def held_rows(client: Any, X: np.ndarray, n_chunks: int) -> Any:
    import dask.array as da

    parts = np.array_split(X, n_chunks)
    futures = zip(client.scatter(parts, hash=False), parts, strict=True)
    return da.concatenate([da.from_delayed(future, part.shape, part.dtype) for future, part in futures])


def model_for(name: str, X: np.ndarray, n_iter: int) -> Any:
    """Return a fit of a fixed start and length."""
    if name == "k-means":
        return gpuclust.KMeans(256, init=X[:256], n_init=1, max_iter=n_iter, tol=0, device="cpu")
    start = {
        "means_init": X[:32],
        "weights_init": np.full(32, 1 / 32),
        "precisions_init": [np.eye(X.shape[1]) / 4] * 32,
    }
    return gpuclust.GaussianMixture(32, max_iter=n_iter, tol=0, device="cpu", **start)


_cluster = contextlib.ExitStack()


@functools.cache
def _client() -> Any:
    return _cluster.enter_context(workers(2))


def _field(name: str, n: int, peer: str) -> Field:
    X = load(f"normal {n}x32")
    model, rows = model_for(name, X, 20), held_rows(_client(), X, 4)

    def dask_ml() -> Any:
        from dask_ml.cluster import KMeans

        return KMeans(256, init=X[:256], max_iter=20, tol=0).fit(rows)

    theirs = dask_ml if peer == "dask-ml" else functools.partial(clone(model).fit, X)
    return Field({OURS: functools.partial(model.fit, rows), peer: theirs})


def jobs() -> list[Job]:
    return [
        Job(f"Dask, {name}, {n} x 32, against {peer}", functools.partial(_field, name, n, peer), goal)
        for name, n, peer, goal in [
            ("k-means", 4_000_000, "one process", 1 / 1.3),
            ("k-means", 12_000_000, "one process", 1 / 1.3),
            ("mixture", 1_000_000, "one process", 1 / 1.3),
            ("k-means", 1_000_000, "dask-ml", 3),
        ]
    ]
