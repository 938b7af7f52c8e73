from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import kneighbors_graph

from gpuclust import AgglomerativeClustering
from tests.density.test_dbscan import distances_of
from tests.reference.inputs import groups, same_partition

linkages = pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])


def fit_both(X, **options):
    return [
        kind(compute_distances=True, **options).fit(X)
        for kind in (AgglomerativeClustering, sklearn.cluster.AgglomerativeClustering)
    ]


@linkages
@pytest.mark.parametrize("cut", [{"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 0.7}], ids=str)
def test_scikit_learns_fit(device, linkage, cut, rng):
    X = rng.standard_normal((300, 3))
    ours, theirs = fit_both(X, linkage=linkage, **cut)
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)
    assert ours.n_clusters_ == theirs.n_clusters_
    assert (same_partition if linkage == "single" else np.array_equal)(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + 0.3), ours.labels_[distances_of(X + 0.3, X).argmin(axis=1)])


@linkages
def test_connectivity(device, linkage, rng):
    connectivity = partial(kneighbors_graph, n_neighbors=7)
    ours, theirs = fit_both(
        rng.standard_normal((250, 2)), n_clusters=5, linkage=linkage, connectivity=connectivity
    )
    assert_allclose(ours.distances_, theirs.distances_)
    assert same_partition(ours.labels_, theirs.labels_)


@linkages
def test_a_graph_in_pieces_is_bridged(device, linkage, rng):
    X, truth = groups(rng, [[0, 0], [50, 0], [0, 80]], 30, 1.0)
    X, truth = np.vstack([X, X[:3]]), np.append(truth, truth[:3])
    with pytest.warns(UserWarning, match="connectivity matrix is 3 > 1"):
        model = AgglomerativeClustering(3, linkage=linkage, connectivity=kneighbors_graph(X, 8)).fit(X)
    assert model.n_connected_components_ == 3
    assert same_partition(model.labels_, truth)


@pytest.mark.parametrize("linkage", ["average", "single"])
@pytest.mark.parametrize("constrained", [False, True])
def test_precomputed(linkage, constrained, rng):
    X = rng.standard_normal((90, 2))
    options = {
        "n_clusters": 4,
        "linkage": linkage,
        "connectivity": kneighbors_graph(X, 9) if constrained else None,
    }
    given, plain = (
        AgglomerativeClustering(metric="precomputed", **options).fit(distances_of(X)),
        AgglomerativeClustering(**options).fit(X),
    )
    assert_array_equal(given.labels_, plain.labels_)
    assert_array_equal(given.predict(distances_of(X + 0.2, X)), plain.predict(X + 0.2))


@pytest.mark.parametrize("k", [1, 2, 9, 60])
def test_a_cut_is_a_refit(k, rng):
    X = rng.integers(0, 5, (60, 2))
    labels = AgglomerativeClustering(3).fit(X).cut(k)
    assert_array_equal(labels, AgglomerativeClustering(k).fit_predict(X))
    assert len(set(labels)) == k


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 9}, "Cannot extract more clusters than samples"),
        ({"distance_threshold": 1}, "Exactly one of"),
        ({"metric": "manhattan"}, "Ward can only work with euclidean"),
        ({"connectivity": np.eye(3)}, "Wrong shape for connectivity"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**options).fit(np.eye(4))
