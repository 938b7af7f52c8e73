import pickle
import tracemalloc

import numpy as np
import pytest
import sklearn.cluster
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from gpuclust import DBSCAN, HDBSCAN, OPTICS, suggest_eps
from gpuclust.engine import reference
from tests.reference.inputs import KINDS, awkward, groups, same_partition


def distances_of(A, B=None):
    return np.sqrt(reference.sq_distances(A, A if B is None else B))


def check_definition(model, distances):
    labels, core = reference.dbscan(distances <= model.eps, np.ones(len(distances)), model.min_samples)
    assert_array_equal(model.core_sample_indices_, core)
    assert_array_equal(model.labels_, labels)


@pytest.mark.parametrize(
    ("options", "d"),
    [
        ({}, 2), ({}, 10), ({}, 100),
        ({"metric": "manhattan"}, 3), ({"metric": "chebyshev"}, 20),
        ({"metric": "minkowski", "p": 3}, 4), ({"metric": "minkowski", "p": 1.5}, 4),
        ({"metric": "sqeuclidean"}, 2), ({"metric": "cosine"}, 30), ({"metric": "haversine"}, 2),
    ],
    ids=str,
)  # fmt: skip
def test_scikit_learns_labels(device, sized, options, d, rng):
    X = groups(rng, rng.uniform(-1, 1, (6, d)), sized(400, 50), 0.06)[0]
    eps = float(np.median(suggest_eps(X, **options).distances)) * 1.000001
    ours, theirs = DBSCAN(eps, **options).fit(X), sklearn.cluster.DBSCAN(eps, **options).fit(X)
    assert -1 in ours.labels_
    assert ours.labels_.max() > 1
    for name in ("labels_", "core_sample_indices_", "components_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert_array_equal(ours.predict(X), ours.labels_)


@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.integers(2, 200),
    d=st.sampled_from([1, 2, 3, 20]),
    dtype=st.sampled_from(["f4", "f8"]),
    min_samples=st.integers(1, 9),
    rank=st.integers(1, 5),
)
def test_the_definition_with_rows_exactly_eps_apart(device, kind, n, d, dtype, min_samples, rank):
    X = awkward(kind, n, d, dtype, seed=n)
    distances = distances_of(X)
    eps = float(np.sort(distances[0])[min(rank, n - 1)]) or 1e-300
    check_definition(DBSCAN(eps, min_samples=min_samples).fit(X), distances)


def test_the_checker_rejects_a_wrong_label(noisy):
    model = DBSCAN().fit(noisy)
    model.labels_[model.labels_.argmin()] = 0
    with pytest.raises(AssertionError):
        check_definition(model, distances_of(noisy))


@pytest.mark.parametrize("d", [1, 20])
def test_bursts_years_apart(device, d, rng):
    X = rng.uniform(0, 0.01, (400, d))
    X[:, 0] = (
        rng.uniform(1.4e9, 1.8e9, (20, 1)) + rng.choice([0.1, 0.3, 2], (20, 20)).cumsum(axis=1)
    ).ravel()
    check_definition(DBSCAN(0.45, min_samples=3).fit(X), distances_of(X))


@pytest.mark.parametrize("crowd", ["dense", "identical", "sorted"])
def test_a_crowd_costs_neither_its_pairs_nor_their_memory(device, sized, crowd, rng):
    n = sized(1_000_000, 3_000)
    rows = {
        "dense": rng.uniform(0, 0.7, (n, 2)),
        "identical": np.zeros((n, 2)),
        "sorted": np.linspace([0, 0], [3, 3], n),
    }
    X = np.vstack([rows[crowd], [[1e30, 0], [50, 50]]])
    DBSCAN(1.0).fit(X[-100:])
    tracemalloc.start()
    labels = DBSCAN(1.0, min_samples=10).fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, np.repeat([0, -1], [n, 2]))
    assert device.name != "cpu" or peak < 100 * n


def test_weights(device, noisy, rng):
    weights = rng.integers(-1, 4, len(noisy))
    assert_array_equal(
        *(kind(0.6).fit_predict(noisy, sample_weight=weights) for kind in (DBSCAN, sklearn.cluster.DBSCAN))
    )
    assert (
        DBSCAN(min_samples=1).fit_predict(np.zeros((10, 1)), sample_weight=np.full(10, 0.1)).tolist()
        == [0] * 10
    )


def test_predict_takes_the_lowest_cluster_in_reach(device):
    X = np.array([[2.0], [2], [2], [0], [0], [0]])
    model = pickle.loads(pickle.dumps(DBSCAN(1, min_samples=3).fit(X)))
    X[:] = 99
    assert model.predict([[1], [0.9], [-1], [-1.001]]).tolist() == [0, 1, 1, -1]
    assert DBSCAN(min_samples=9).fit(X).predict(X).tolist() == [-1] * 6


@pytest.mark.parametrize("form", ["dense", "float32", "rounded", "radius graph", "neighbour graph"])
def test_precomputed(form, noisy):
    X, dense = np.vstack([noisy, noisy[:20]]), distances_of(np.vstack([noisy, noisy[:20]]))
    matrix = {
        "dense": dense,
        "float32": dense.astype(np.float32),
        "rounded": dense * (1 + 1e-9 * np.tri(len(X))),
        "radius graph": radius_neighbors_graph(X, 0.7, mode="distance"),
        "neighbour graph": kneighbors_graph(X, 70, mode="distance").tocoo(),
    }[form]
    model, plain = DBSCAN(0.5, metric="precomputed").fit(matrix), DBSCAN(0.5).fit(X)
    check_definition(model, dense)
    assert_array_equal(model.predict(distances_of(X + 0.1, X)), plain.predict(X + 0.1))


@pytest.mark.parametrize("estimator", [DBSCAN, HDBSCAN, OPTICS])
@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("precomputed", np.ones((6, 7)), "must be square"),
        ("precomputed", np.tri(6), "symmetric, but row 0, column 1"),
        ("precomputed", np.eye(6) - 1, "Negative values .* row 0, column 1"),
        ("precomputed", np.diag([0, 0, np.nan, 0, 0, 0]), "NaN at row 2, column 2"),
        ("haversine", [[0.1, 0.2]] * 5 + [[48.9, 2.3]], "Row 5 has latitude 48.9, which cannot be radians"),
        ("haversine", np.zeros((6, 3)), "2 columns"),
        ("cosine", np.eye(6, 5), "Row 5 of X is all zeros"),
    ],
)
def test_bad_input_is_named(estimator, metric, X, message):
    with pytest.raises(ValueError, match=message):
        estimator(metric=metric).fit(X)


def test_haversine_at_the_pole_and_the_date_line(device):
    degrees = [[90, 0], [90, 120], [89.9999, -60], [10, 179.9999], [10, -179.9999], [10, 180], [10, 0]]
    model = DBSCAN(50 / 6_371_000, min_samples=3, metric="haversine")
    assert model.fit_predict(np.radians(degrees)).tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert model.set_params(eps=4.0).fit_predict(np.radians(degrees)).tolist() == [0] * 7


def test_results_follow_the_input_to_the_gpu(cuda, noisy):
    for model in (DBSCAN(), HDBSCAN(), OPTICS()):
        want = model.fit_predict(noisy), model.predict(noisy)
        assert_array_equal(model.fit_predict(cuda.upload(noisy)).get(), want[0])
        assert_array_equal(model.predict(cuda.upload(noisy)).get(), want[1])
        assert b"cupy" not in pickle.dumps(model)
        assert_array_equal(pickle.loads(pickle.dumps(model)).set_params(device="cpu").predict(noisy), want[1])


def test_the_suggested_eps_parts_groups_from_noise(device, rng):
    rows, truth = groups(rng, [[0, 0], [20, 0], [0, 20]], 150, 1.0)
    X = np.vstack([rows, rng.uniform(-60, 80, (30, 2)), [[1e9, 0]]])
    eps, curve, knee = suggest_eps(X)
    assert_array_equal(curve, np.sort(np.sort(distances_of(X))[:, 4]))
    model = DBSCAN(eps).fit(X)
    assert len(model.core_sample_indices_) == (curve <= curve[knee]).sum()
    clustered = np.flatnonzero(model.labels_[:450] >= 0)
    assert len(clustered) >= 440
    assert same_partition(model.labels_[clustered], truth[clustered])
    assert (model.labels_[450:] == -1).sum() >= 28


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("n_strays", [0, 1])
@pytest.mark.parametrize("side", [1, 2, 3])
def test_the_suggested_eps_looks_past_duplicates(device, metric, n_strays, side):
    grid = np.indices((side, side)).reshape(2, -1).T
    X = np.vstack([np.repeat(grid + corner, 6, axis=0) for corner in ([0, 0], [20, 0], [0, 20])])
    truth = [*np.arange(3).repeat(6 * side**2), *[-1] * n_strays]
    X = np.vstack([X, np.full((n_strays, 2), 500.0)])
    X = distances_of(X) if metric == "precomputed" else X
    eps, _, knee = suggest_eps(X, metric=metric)
    model = DBSCAN(eps, metric=metric).fit(X)
    assert_array_equal(model.labels_, truth)
    assert len(model.core_sample_indices_) == knee + 1


def test_equal_rows_get_an_eps_that_joins_them(device):
    X = np.ones((9, 2))
    assert DBSCAN(suggest_eps(X).eps).fit_predict(X).tolist() == [0] * 9


def test_rs_clusters_of_iris(device, published):
    for case, data in published("dbscan"):
        labels = DBSCAN(case["eps"], min_samples=case["min_samples"]).fit_predict(data["X"])
        assert np.bincount(labels + 1).tolist() == [case["noise"], *case["sizes"]]


@pytest.mark.gpu
def test_cumls_clusters(noisy):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    ours, theirs = DBSCAN(device="cuda").fit(noisy), cuml.DBSCAN(eps=0.5, min_samples=5).fit(noisy)
    core = ours.core_sample_indices_
    assert_array_equal(core, theirs.core_sample_indices_)
    assert same_partition(ours.labels_[core], theirs.labels_[core])
