import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import radius_neighbors_graph

from gpuclust import OPTICS
from tests.density.test_dbscan import distances_of
from tests.reference.inputs import awkward


def assert_same_fit(ours, theirs):
    for name in ("ordering_", "predecessor_", "labels_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert_allclose(ours.reachability_, theirs.reachability_, rtol=1e-9, atol=1e-14)
    assert_allclose(ours.core_distances_, theirs.core_distances_, rtol=1e-9, atol=1e-14)


def reachability_along(order, distances, min_samples, max_eps):
    """What each row's reachability must be, given an order."""
    cores = np.sort(distances)[:, min_samples - 1]
    offers = np.maximum(distances, cores[:, None])[np.ix_(order, order)]
    return np.where((offers <= max_eps) & ~np.tri(len(order), dtype=bool), offers, np.inf).min(axis=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_eps": 0.9, "min_samples": 0.03},
        {"cluster_method": "dbscan", "eps": 0.6},
        {"xi": 0.01, "min_cluster_size": 0.1, "predecessor_correction": False},
        {"p": 1},
        {"metric": "chebyshev"},
    ],
    ids=str,
)
def test_scikit_learns_fit(device, options, noisy):
    X = (noisy * 1024).round() / 1024  # its tree and its matrix then agree to the last bit
    assert_same_fit(OPTICS(**options).fit(X), sklearn.cluster.OPTICS(**options).fit(X))


@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["normal", "ties", "duplicates", "heavy tails"]),
    xi=st.sampled_from([0.001, 0.05, 0.3]),
    min_samples=st.integers(2, 6),
    correct=st.booleans(),
    max_eps=st.sampled_from([np.inf, 1.0]),
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_valleys(seed, kind, xi, min_samples, correct, max_eps):
    options = {"min_samples": min_samples, "xi": xi, "predecessor_correction": correct}
    model = OPTICS(max_eps=max_eps, **options).fit(awkward(kind, 150, 3, seed=seed))
    plot = {
        "reachability": model.reachability_,
        "predecessor": model.predecessor_,
        "ordering": model.ordering_,
    }
    labels, clusters = sklearn.cluster.cluster_optics_xi(**plot, **options)
    assert_array_equal(model.labels_, labels)
    assert model.cluster_hierarchy_.tolist() == clusters.tolist()


def test_tiny_units_change_nothing(device, noisy):
    assert_array_equal(OPTICS().fit_predict(noisy * 2.0**-70), OPTICS().fit_predict(noisy))


@pytest.mark.parametrize("metric", ["cosine", "haversine"])
def test_reachability_in_the_metrics_own_units(device, metric, noisy):
    model, distances = (
        OPTICS(metric=metric).fit(noisy / 10),
        sklearn.metrics.pairwise_distances(noisy / 10, metric=metric),
    )
    assert_allclose(
        model.reachability_[model.ordering_],
        reachability_along(model.ordering_, distances, 5, np.inf),
        atol=1e-12,
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_precomputed(sparse, noisy):
    X = (noisy * 1024).round() / 1024
    matrix = radius_neighbors_graph(X, 2.0, mode="distance") if sparse else distances_of(X)
    given, plain = OPTICS(metric="precomputed", max_eps=1.5).fit(matrix), OPTICS(max_eps=1.5).fit(X)
    assert_same_fit(given, plain)
    assert_array_equal(given.predict(distances_of(X + 0.125, X)), plain.predict(X + 0.125))


@pytest.mark.parametrize(
    "options", [{"min_cluster_size": 40}, {"cluster_method": "dbscan", "eps": 0.8}], ids=str
)
def test_predict(device, options, noisy):
    model, middles = OPTICS(**options).fit(noisy), np.array([[0, 0], [2.5, 0], [9, 9], [0, 10]])
    nearest = distances_of(middles, noisy).argmin(axis=1)
    assert (model.labels_[nearest] >= 0).all()
    assert model.predict(np.vstack([middles, [[400, 5]]])).tolist() == [*model.labels_[nearest], -1]


def test_limits_that_cannot_be_met_are_named(noisy):
    with pytest.warns(UserWarning, match="All reachability values are inf"):
        assert OPTICS(max_eps=1e-9).fit(noisy).predict(noisy).max() == -1
    with pytest.raises(ValueError, match="Specify an epsilon smaller than 1"):
        OPTICS(max_eps=1, cluster_method="dbscan", eps=2).fit(noisy)
    with pytest.raises(ValueError, match="min_cluster_size must be no greater"):
        OPTICS(min_cluster_size=999).fit(noisy)


def test_elkis_reachability_validates_the_checker_and_ours_passes_it(device, published):
    for case, data in published("optics"):
        given = distances_of(data["X"]), case["min_samples"], case["eps"]
        assert_allclose(reachability_along(data["elki_order"], *given), data["elki_reachability"], atol=1e-3)
        model = OPTICS(min_samples=case["min_samples"], max_eps=case["eps"]).fit(data["X"])
        assert_array_equal(reachability_along(model.ordering_, *given), model.reachability_[model.ordering_])
