import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import kneighbors_graph

from gpuclust import DBSCAN, HDBSCAN
from gpuclust.engine import reference
from tests.density.test_dbscan import distances_of
from tests.reference.hierarchy import hdbscan_labels, mutual_reachability
from tests.reference.inputs import KINDS, awkward, groups, same_partition

SELECTIONS = [
    {},
    {"cluster_selection_method": "leaf"},
    {"max_cluster_size": 50},
    {"allow_single_cluster": True, "cluster_selection_epsilon": 2.6, "min_cluster_size": 150},
    {"allow_single_cluster": True, "min_cluster_size": 150},
]


def scikit_learn(X, **options):
    return sklearn.cluster.HDBSCAN(copy=True, **options).fit(X)


@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.integers(8, 90),
    d=st.sampled_from([1, 2, 3, 20]),
    size=st.integers(2, 9),
    min_samples=st.integers(1, 6),
    leaf=st.booleans(),
)
def test_the_definition(device, kind, n, d, size, min_samples, leaf):
    X = awkward(kind, n, d, seed=n)
    distances = distances_of(X)
    model = HDBSCAN(size, min_samples, cluster_selection_method="leaf" if leaf else "eom").fit(X)
    assert_array_equal(
        model._tree.heights, reference.spanning_weights(mutual_reachability(distances, min_samples))
    )
    assert_array_equal(model.labels_, hdbscan_labels(distances, size, min_samples, leaf))
    assert_array_equal(model.predict(X), model.labels_)
    for score in (model.probabilities_, model.outlier_scores_):
        assert ((score >= 0) & (score <= 1)).all()


@pytest.mark.parametrize("options", SELECTIONS, ids=str)
def test_scikit_learns_fit_where_no_edges_tie(device, options, noisy):
    options = {"min_samples": 1, "min_cluster_size": 8, "store_centers": "both", **options}
    ours, theirs = HDBSCAN(**options).fit(noisy), scikit_learn(noisy, **options)
    assert same_partition(ours.labels_, theirs.labels_)
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    numbers = [theirs.labels_[ours.labels_ == label][0] for label in range(ours.labels_.max() + 1)]
    assert_allclose(ours.centroids_, theirs.centroids_[numbers])
    assert_array_equal(ours.medoids_, theirs.medoids_[numbers])
    assert_array_equal(ours.predict(noisy), ours.labels_)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 1.3},
        {"metric": "manhattan"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "cosine"},
        {"metric": "haversine"},
    ],
    ids=str,
)
def test_scikit_learns_tree_weights(device, options, noisy):
    want = scikit_learn(noisy / 10, **options)._single_linkage_tree_["value"]
    assert_allclose(HDBSCAN(**options).fit(noisy / 10)._tree.heights, want, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("rows", ["bridge", "ratings"])
def test_row_order_changes_nothing(device, rows, rng):
    square = np.indices((5, 5)).reshape(2, -1).T
    X = {
        "bridge": np.vstack([square, square + np.array([14, 0]), [[9, 2]]]),
        "ratings": groups(rng, [[3, 3], [9, 4], [6, 10]], 80, 1.6)[0].round(),
    }[rows]
    first = HDBSCAN(12, 4).fit(X)
    assert len(set(zip(map(tuple, X), first.labels_, strict=True))) == len(set(map(tuple, X)))
    for _ in range(3):
        order = rng.permutation(len(X))
        shuffled = HDBSCAN(12, 4).fit(X[order])
        assert same_partition(shuffled.labels_, first.labels_[order])
        assert_array_equal(shuffled.probabilities_, first.probabilities_[order])


def test_many_duplicates(device, sized, rng):
    truth = rng.integers(0, 4, sized(400_000, 2_000))
    assert same_partition(HDBSCAN().fit_predict(np.eye(4)[truth]), truth)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(("epsilon", "n_clusters"), [(4, 4), (6, 3), (30, 2), (500, 2)])
def test_clusters_that_split_under_epsilon_stay_together(method, epsilon, n_clusters):
    X = (np.array([0, 5, 25, 225])[:, None] + [0, 0.1, 0.2]).reshape(-1, 1)
    model = HDBSCAN(3, 1, epsilon, cluster_selection_method=method).fit(X)
    assert model.labels_[::3].tolist() == {4: [0, 1, 2, 3], 3: [0, 0, 1, 2], 2: [0, 0, 0, 1]}[n_clusters]
    assert model.recut(allow_single_cluster=True).max() + 1 == (1 if epsilon == 500 else n_clusters)


@pytest.mark.parametrize("options", [*SELECTIONS, {"cluster_selection_epsilon": 1.5}], ids=str)
def test_a_recut_is_a_refit(options, noisy):
    options, model = {"min_cluster_size": 11, **options}, HDBSCAN(5).fit(noisy)
    assert_array_equal(model.recut(**options), HDBSCAN(min_samples=5, **options).fit_predict(noisy))
    assert_array_equal(model.recut(), model.labels_)
    with pytest.raises(TypeError, match="min_samples"):
        model.recut(min_samples=3)


def test_a_cut_gives_dbscans_core_rows(device, noisy):
    labels, dbscan = HDBSCAN().fit(noisy).dbscan_clustering(0.5, min_cluster_size=1), DBSCAN(0.5).fit(noisy)
    assert same_partition(labels[dbscan.core_sample_indices_], dbscan.labels_[dbscan.core_sample_indices_])
    assert same_partition(
        HDBSCAN().fit(noisy).dbscan_clustering(0.5), scikit_learn(noisy).dbscan_clustering(0.5)
    )


def test_the_condensed_tree_and_outlier_scores_of_a_worked_example():
    model = HDBSCAN(2, 1).fit([[0], [1], [3], [11], [11.5], [31.5]])
    want = [
        (6, 5, 0.05, 1),
        (6, 7, 0.125, 3),
        (6, 8, 0.125, 2),
        (7, 2, 0.5, 1),
        (7, 0, 1, 1),
        (7, 1, 1, 1),
        (8, 3, 2, 1),
        (8, 4, 2, 1),
    ]
    assert model.condensed_tree_.tolist() == want
    assert_allclose(model.outlier_scores_, [0, 0, 0.5, 0, 0, 0.975])
    assert model.predict([[-7.9], [-8], [19], [30]]).tolist() == [0, -1, 1, -1]


def test_precomputed(noisy):
    plain, dense = HDBSCAN(10).fit(noisy), HDBSCAN(10, metric="precomputed").fit(distances_of(noisy))
    assert_array_equal(dense.labels_, plain.labels_)
    assert_array_equal(dense.predict(distances_of(noisy + 0.3, noisy)), plain.predict(noisy + 0.3))
    assert_array_equal(
        HDBSCAN(10, metric="precomputed").fit_predict(kneighbors_graph(noisy, 150, mode="distance")),
        plain.labels_,
    )


def test_a_graph_in_pieces_gives_those_pieces(rng):
    X, truth = groups(rng, 100 * np.eye(3), 30, 1.0)
    assert same_partition(
        HDBSCAN(20, 3, metric="precomputed").fit_predict(kneighbors_graph(X, 8, mode="distance")), truth
    )


def test_rs_clusters_of_iris(device, published):
    for case, data in published("hdbscan"):
        labels = HDBSCAN(case["min_cluster_size"], case["min_samples"]).fit_predict(data["X"])
        assert sorted(np.bincount(labels + 1).tolist()) == sorted([case["noise"], *case["sizes"]])


@pytest.mark.gpu
def test_cumls_tree_weights(noisy):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    X = noisy.astype(np.float32)
    theirs = cuml.HDBSCAN(min_cluster_size=10, min_samples=4).fit(X)  # it does not count the row itself
    want = np.sort(theirs.single_linkage_tree_.to_numpy()[:, 2])
    assert_allclose(HDBSCAN(10, 5, device="cuda").fit(X)._tree.heights, want, rtol=1e-3)
