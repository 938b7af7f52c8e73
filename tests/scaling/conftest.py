import contextlib

import numpy as np
import pytest

import gpuclust
from tests.reference.inputs import groups

X, TRUTH = groups(np.random.default_rng(0), 4 * np.eye(4, 5) + 100, 250, 1.0)
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X)).astype(float)
# The last centre is far from every row, so its cluster starts empty.
START = np.vstack([X[:3], np.full(5, -50.0)])
_GIVEN = {"means_init": X[:4], "weights_init": np.full(4, 0.25)}
FROM_ONE_START = [
    gpuclust.KMeans(4, init=START, tol=1e-9),
    gpuclust.KMeans(4, init=X[:4], metric="cosine"),
    gpuclust.FuzzyCMeans(4, init=X[:4], max_iter=4),
    gpuclust.GaussianMixture(4, precisions_init=np.stack([np.eye(5)] * 4), tol=0.02, **_GIVEN),
    gpuclust.GaussianMixture(4, covariance_type="tied", precisions_init=np.eye(5), tol=0.02, **_GIVEN),
]


def assert_same_fit(found, want):
    for name in ("cluster_centers_", "means_", "covariances_", "inertia_", "lower_bound_", "n_iter_"):
        if hasattr(want, name):
            np.testing.assert_allclose(
                getattr(found, name), getattr(want, name), rtol=1e-9, atol=1e-12, err_msg=name
            )
    if hasattr(want, "labels_"):
        np.testing.assert_array_equal(np.asarray(found.labels_), want.labels_)


@contextlib.contextmanager
def two_workers():
    """Processes on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            **options, silence_logs=50, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextlib.contextmanager
def as_scheduler(client):
    import dask

    with client.as_current(), dask.config.set(scheduler=client.get):
        yield client


@pytest.fixture(scope="session")
def _workers():
    with two_workers() as client:
        yield client


@pytest.fixture
def client(_workers):
    """Shared workers, which are the current scheduler for this test alone."""
    with as_scheduler(_workers):
        yield _workers


@pytest.fixture
def own_client():
    """Workers that the test may kill."""
    with two_workers() as client, as_scheduler(client):
        yield client
