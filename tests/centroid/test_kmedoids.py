import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise_distances

from gpuclust import KMedoids
from gpuclust.centroid import kmedoids
from tests.density.test_dbscan import distances_of
from tests.reference.inputs import KINDS, awkward, groups, same_partition


def check_no_swap_helps(model, distances, weights=None):
    weights, medoids = np.ones(len(distances)) if weights is None else weights, model.medoid_indices_
    cost = distances[:, medoids].min(axis=1) @ weights
    assert_allclose(model.inertia_, cost, rtol=1e-9)
    assert_allclose(
        distances[np.arange(len(distances)), medoids[model.labels_]],
        distances[:, medoids].min(axis=1),
        atol=1e-12,
    )
    assert len(set(model.labels_)) == len(medoids)
    for slot in range(len(medoids)):
        rest = distances[:, np.delete(medoids, slot)].min(axis=1, initial=np.inf)
        assert (np.minimum(distances[weights > 0], rest) @ weights).min() >= cost * (1 - 1e-9)


@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.integers(9, 140),
    d=st.sampled_from([1, 3, 20]),
    k=st.integers(1, 8),
    large=st.booleans(),
    weighted=st.booleans(),
)
def test_no_swap_helps_and_no_cluster_is_empty(device, kind, n, d, k, large, weighted):
    X, weights = awkward(kind, n, d, np.float32), np.arange(n) % 10 / 3 if weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kmedoids, "_MOST_ROWS_FOR_PAM", 0 if large else 2000)
        model = KMedoids(k, random_state=0).fit(X, sample_weight=weights)
    check_no_swap_helps(model, distances_of(X), weights)
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "haversine", "precomputed"])
@pytest.mark.parametrize("init", ["auto", "random", [5, 3, 9, 1]], ids=str)
def test_metrics_and_starts(device, metric, init, rng):
    X = rng.uniform(-1, 1, (130, 2))
    distances = pairwise_distances(X, metric="chebyshev" if metric == "precomputed" else metric)
    X = distances if metric == "precomputed" else X
    model = KMedoids(4, metric=metric, init=init, random_state=0).fit(X)
    check_no_swap_helps(model, distances)
    assert_allclose(model.transform(X[:20]), distances[:20, model.medoid_indices_], atol=1e-12)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.sample_size_ is None


def test_the_checker_rejects_a_start(rng):
    X = rng.random((50, 2))
    with pytest.raises(AssertionError):
        check_no_swap_helps(KMedoids(3, init=[0, 1, 2], max_iter=0).fit(X), distances_of(X))


@pytest.mark.parametrize("weighted", [False, True])
def test_clara_samples_and_says_so(device, weighted, rng):
    X, truth = groups(rng, 20 * np.eye(4), 300, 1.0)
    weights = rng.integers(0, 3, 1200) if weighted else None
    model = KMedoids(4, method="clara", sample_size=100, n_draws=3, random_state=0).fit(
        X, sample_weight=weights
    )
    assert model.sample_size_ == 100
    assert same_partition(model.labels_, truth)
    assert model.inertia_ < 1.1 * KMedoids(4, device="cpu").fit(X, sample_weight=weights).inertia_


@pytest.mark.parametrize("init", [[0, 0], [0, 9], [0.0, 1.0], [1]], ids=str)
def test_a_bad_start_is_named(init):
    with pytest.raises(ValueError, match="init must be 2 different indices"):
        KMedoids(2, init=init).fit(np.eye(3))


def test_rs_pam(device, public_data):
    for case in json.loads((public_data / "references.json").read_text())["pam"]:
        model = KMedoids(case["k"]).fit(np.load(public_data / case["file"])["X"])
        assert model.medoid_indices_.tolist() == sorted(case["medoid_rows"])
        assert_allclose(model.inertia_ / 75, case["mean_distance"], atol=1e-5)


def test_no_worse_than_the_published_pam_on_small_inputs(public_data):
    for path in sorted(public_data.glob("labelled/*.npz")):
        data = np.load(path)
        if len(data["X"]) <= 2000:
            distances, labels = distances_of(data["X"]), data["pub_pam"]
            published = sum(
                distances[np.ix_(labels == j, labels == j)].sum(axis=1).min() for j in set(labels)
            )
            assert KMedoids(len(set(labels))).fit(data["X"]).inertia_ <= published * (1 + 1e-6), path.name
