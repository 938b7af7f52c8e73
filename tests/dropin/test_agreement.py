"""Small behaviours that scikit-learn's users rely on, and the sorting of its tests."""

import numpy as np
import pytest
import sklearn.metrics.cluster
from scipy import sparse
from scipy.spatial.distance import cdist

from gpuclust import DBSCAN, MiniBatchKMeans, SpectralClustering, estimate_bandwidth, metrics

from .left_out import reason_to_leave_out


def test_only_our_refusal_leaves_out_a_sparse_test():
    with pytest.raises(TypeError) as refusal:
        DBSCAN().fit(sparse.eye_array(3))
    assert reason_to_leave_out("test_any", refusal.value)
    assert not reason_to_leave_out("test_sparse", AssertionError())
    assert not reason_to_leave_out("test_sparse", None)


@pytest.mark.parametrize("name", ["pair_confusion_matrix", "homogeneity_completeness_v_measure"])
def test_scores_with_several_values(name, rng):
    a, b = rng.integers(3, size=50), rng.integers(5, size=50)
    np.testing.assert_allclose(getattr(metrics, name)(a, b), getattr(sklearn.metrics.cluster, name)(a, b))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, np.inf], "infinity at row 1"),
        (np.array([-np.inf, 0]), "infinity at row 0"),
        ([[0, 1], [1, 0]], r"must be 1D: shape is \(2, 2\)"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.rand_score([0, 1], labels)


def test_tuples_are_labels():
    assert metrics.rand_score([(0, 1), (0, 1), (1, 0)], ["a", "a", "inf"]) == 1


def test_sparse_distances_may_omit_only_the_zeros_between_copies():
    X, labels = np.array([[0.0], [0], [1], [5], [7]]), [0, 0, 0, 1, 1]
    distances = cdist(X, X)
    found = metrics.silhouette_samples(sparse.csr_array(distances), labels, metric="precomputed")
    np.testing.assert_allclose(found, metrics.silhouette_samples(X, labels))
    with pytest.raises(ValueError, match="row 0 has none to row 4"):
        metrics.silhouette_score(sparse.csr_array(distances * (distances < 7)), labels, metric="precomputed")


def test_standardised_euclidean(rng):
    X, V = rng.random((20, 3)) + 1e6, [1e-4, 1, 9]
    found = metrics.pairwise_distances(X, metric="seuclidean", V=V)
    np.testing.assert_allclose(found, cdist(X, X, "seuclidean", V=V), rtol=1e-9)
    for options in ({}, {"V": [1, 0, 1]}, {"V": np.eye(3)}):
        with pytest.raises(ValueError, match="positive variance for each column"):
            metrics.pairwise_distances(X, metric="seuclidean", **options)


def test_equal_weights_are_no_weights_for_mini_batches(rng):
    X, model = rng.random((200, 2)), MiniBatchKMeans(4, batch_size=32, random_state=0)
    np.testing.assert_array_equal(model.fit_predict(X), model.fit_predict(X, sample_weight=np.ones(200)))


def test_two_orders_warn(rng):
    with pytest.warns(SyntaxWarning, match="p is found in metric_params"):
        DBSCAN(metric="minkowski", p=2, metric_params={"p": 1}).fit(rng.random((9, 2)))


def test_a_graph_in_pieces_warns():
    with pytest.warns(UserWarning, match="not fully connected.* 2 pieces"):
        SpectralClustering(2, affinity="precomputed").fit(np.kron(np.eye(2), np.ones((3, 3))))


def test_a_bandwidth_is_a_numpy_float(rng):
    assert estimate_bandwidth(rng.random((9, 2))).dtype == np.float64
