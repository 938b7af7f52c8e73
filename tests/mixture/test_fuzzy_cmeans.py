import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust import FuzzyCMeans, KMeans
from gpuclust.engine import reference
from tests.reference.inputs import groups, same_partition


def memberships(X, centers, m):
    distances = np.sqrt(reference.sq_distances(X, centers))
    return 1 / ((distances[:, :, None] / distances[:, None]) ** (2 / (m - 1))).sum(axis=2)


@pytest.mark.parametrize("m", [1.3, 2, 4])
def test_bezdeks_iteration(device, m, rng):
    X, weights, centers = rng.standard_normal((300, 3)), rng.random(300), rng.standard_normal((4, 3))
    model = FuzzyCMeans(4, m=m, init=centers, max_iter=6, tol=0).fit(X, sample_weight=weights)
    for _ in range(6):
        raised = weights[:, None] * memberships(X, centers, m) ** m
        centers = raised.T @ X / raised.sum(axis=0)[:, None]
    shares = memberships(X, centers, m)
    assert_allclose(model.cluster_centers_, centers, atol=1e-11)
    assert_allclose(model.predict_proba(X), shares, rtol=1e-9)
    assert_array_equal(model.labels_, shares.argmax(axis=1))
    objective = weights @ (shares**m * reference.sq_distances(X, centers)).sum(axis=1)
    assert_allclose([model.inertia_, -model.score(X, sample_weight=weights)], objective)


def test_float32_far_from_the_origin(device, rng):
    X, truth = groups(rng, [[40.75, -73.98], [40.754, -73.98], [40.75, -73.976]], 100, 0.0002)
    model = FuzzyCMeans(3, random_state=0).fit(X.astype(np.float32))
    assert same_partition(model.labels_, truth)
    assert_allclose(model.predict_proba(X.astype(np.float32)).sum(axis=1), 1, rtol=1e-6)


def test_near_one_it_is_kmeans(device, rng):
    X, _ = groups(rng, 4 * np.eye(3), 80, 1.0)
    soft, hard = FuzzyCMeans(3, m=1.0001, init=X[:3], tol=1e-12).fit(X), KMeans(3, init=X[:3], tol=0).fit(X)
    assert_allclose(soft.cluster_centers_, hard.cluster_centers_, atol=1e-6)


def test_a_row_on_a_center_belongs_to_it_alone(device):
    X = np.repeat([[0.0], [3.0]], 5, axis=0)
    assert FuzzyCMeans(2, init=[[0], [3]]).fit(X).predict_proba([[0], [3], [1.5]]).tolist() == [
        [1, 0],
        [0, 1],
        [0.5, 0.5],
    ]


def test_m_must_be_over_one():
    with pytest.raises(ValueError, match="'m' parameter"):
        FuzzyCMeans(1, m=1).fit([[0.0]])
