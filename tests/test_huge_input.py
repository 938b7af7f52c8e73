"""One input of over 2**31 elements, where a 32-bit offset would wrap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuclust
from gpuclust.engine import reference

pytestmark = pytest.mark.gpu
PERIOD = 4099


@pytest.fixture(params=[8, 128])
def huge(request, cuda, rng):
    """Rows that repeat a pattern, and the pattern. Its last copy, past 2**31, lies far from the rest."""
    d = request.param
    n_copies = 2**31 // (PERIOD * d) + 2
    if cuda.free_memory() < 14 * n_copies * PERIOD * d:
        pytest.skip("needs 30 GB of free GPU memory")
    pattern, X = rng.standard_normal((PERIOD, d), np.float32), cuda.empty((n_copies, PERIOD, d), np.float32)
    X[...] = cuda.upload(pattern)
    X[-1] = cuda.upload(pattern + 3000)
    return X.reshape(-1, d), pattern


def test_kmeans(huge):
    X, pattern = huge
    far = pattern + 3000
    model = gpuclust.KMeans(64, init=np.vstack([pattern[:63], far[:1]]), max_iter=2).fit(X)
    assert_allclose(model.cluster_centers_[63], far.mean(axis=0, dtype=float), rtol=1e-6)
    want = reference.nearest(np.vstack([pattern, far]), model.cluster_centers_)
    assert_array_equal(model.labels_[-2 * PERIOD :].get(), want)
    assert_array_equal(model.predict(X)[-2 * PERIOD :].get(), want)
    assert gpuclust.kmeans_plusplus(X, 2, random_state=0)[1][1] >= len(X) - PERIOD


def test_pairwise(huge):
    X, pattern = huge
    found = gpuclust.metrics.pairwise_distances(X, pattern[:8])[-PERIOD:].get()
    assert_allclose(found, reference.sq_distances(pattern + 3000, pattern[:8]) ** 0.5, rtol=1e-4)


def test_mixture(huge):
    X, pattern = huge
    far, d = pattern + 3000, pattern.shape[1]
    start = {
        "weights_init": [0.5, 0.5],
        "means_init": [pattern[0], far[0]],
        "precisions_init": np.ones((2, d)),
    }
    model = gpuclust.GaussianMixture(2, covariance_type="diag", max_iter=2, tol=1e9, **start).fit(X)
    assert_allclose(model.covariances_[1], far.var(axis=0, dtype=float), rtol=1e-4)
    assert_array_equal(model.predict(X)[-2 * PERIOD :].get(), np.repeat([0, 1], PERIOD))


def test_neighbors(huge):
    X, pattern = huge
    if pattern.shape[1] == 8:
        pytest.skip("one width is enough, and this one has too many rows for the time allowed")
    found = gpuclust.DBSCAN(1e-3, min_samples=2).fit(X).labels_[-2 * PERIOD :].get()
    assert_array_equal(found, np.append(np.arange(PERIOD), np.full(PERIOD, -1)))
