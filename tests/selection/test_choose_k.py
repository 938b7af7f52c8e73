import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal

import gpuclust
from gpuclust import choose_k
from gpuclust.engine import gate
from gpuclust.hierarchy import agglomerative
from tests.reference.inputs import groups, same_partition


@pytest.fixture
def blobs(rng):
    return groups(rng, [[0, 0], [9, 0], [0, 9], [9, 9]], 40, 1.0)


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("a1", 20), ("d31", 31), ("hepta", 7), ("unbalance", 8)])
def test_the_true_k_of_public_data(public_data, name, k):
    found = choose_k(
        np.load(public_data / "labelled" / f"{name}.npz")["X"], ks=range(2, k + 6), random_state=0
    )
    assert (found.k, found.has_structure) == (k, True)


@pytest.mark.parametrize("shape", [(80, 2), (2000, 1), (2000, 2), (500, 5), (300, 60)])
@pytest.mark.parametrize("kind", ["random", "standard_normal"])
def test_noise_has_no_structure(kind, shape, rng):
    found = choose_k(getattr(rng, kind)(shape) * np.arange(1, shape[1] + 1), random_state=0)
    assert not found.has_structure
    assert found.reason.startswith("No real clusters")


def test_a_poor_fit_at_the_true_k_is_mended(blobs):
    def start(X, k, random_state):
        return np.array([[4, 0], [0, 9], [9, 8], [9, 10], [9, 0]], float)[:k]

    found = choose_k(blobs[0], gpuclust.KMeans(init=start, n_init=1), [3, 4, 5], random_state=0)
    assert same_partition(found.labels, blobs[1])


def test_one_column(rng):
    assert choose_k(groups(rng, [[0], [6], [12]], 100, 1.0)[0], random_state=0).k == 3


def test_faint_clusters_in_many_columns(rng):
    found = choose_k(groups(rng, 6 * np.eye(6, 100), 100, 1.0)[0], random_state=0)
    assert (found.k, found.has_structure) == (6, True)


def test_the_table_holds_scikit_learns_scores(device, blobs):
    X = pd.DataFrame(blobs[0], columns=["a", "b"])
    found = choose_k(X, gpuclust.KMeans(n_init=2), [5, 1, 2, 3, 4, 6, 7], random_state=0)
    assert (found.k, found.elbow, found.sample_size, found.model.device_) == (4, 4, None, device.name)
    assert_array_equal(found.model.predict(X), found.labels)
    row = found.table.loc[4]
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        assert row[name] == pytest.approx(getattr(sklearn.metrics, f"{name}_score")(X, found.labels))
    assert row["inertia"] == pytest.approx(found.model.inertia_)
    assert_allclose(found.table["semi_partial_r_squared"].cumsum(), found.table["r_squared"], atol=1e-12)
    assert "calinski_harabasz" in str(found)


@pytest.mark.parametrize(
    "estimator",
    [
        gpuclust.GaussianMixture(),
        gpuclust.FuzzyCMeans(),
        gpuclust.MiniBatchKMeans(n_init=3),
        gpuclust.KMedoids(metric="manhattan"),
        gpuclust.KMedoids(metric="gower"),
        gpuclust.SpectralClustering(gamma=0.1),
        gpuclust.AgglomerativeClustering(None, distance_threshold=1),
        sklearn.cluster.KMeans(n_init=3),
    ],
    ids=repr,
)
def test_any_estimator_on_rows_that_are_admitted_once(estimator, blobs, monkeypatch):
    sizes, placed = [], gate.placed
    monkeypatch.setattr(
        gate, "placed", lambda array, *rest: sizes.append(array.shape) or placed(array, *rest)
    )
    monkeypatch.setattr("gpuclust.selection.choice.has_structure", lambda *_: True)
    found = choose_k(blobs[0], estimator, range(3, 7), random_state=0)
    assert same_partition(found.labels, blobs[1])
    assert ("BIC" in found.reason) == ("bic" in found.table) == hasattr(estimator, "bic")
    assert sizes.count(blobs[0].shape) == 1
    assert same_partition(found.model.predict(blobs[0]), blobs[1])


def test_a_hierarchy_is_built_once(blobs, monkeypatch):
    calls, build = [], agglomerative.build_tree
    monkeypatch.setattr(agglomerative, "build_tree", lambda *args: calls.append(1) or build(*args))
    matrix = gpuclust.metrics.pairwise_distances(blobs[0])
    found = choose_k(matrix, gpuclust.AgglomerativeClustering(metric="precomputed", linkage="average"))
    assert (len(calls), found.model.n_clusters_, found.has_structure) == (1, 4, True)


def test_mixed_tables_with_and_without_structure(blobs, rng):
    table = pd.DataFrame(blobs[0], columns=["a", "b"]).assign(side=np.array(["left", "right"])[blobs[1] % 2])
    medoids = gpuclust.KMedoids(metric="gower")
    assert choose_k(table, medoids, random_state=0).has_structure
    assert not choose_k(
        table.assign(a=rng.random(160), b=rng.random(160)), medoids, random_state=0
    ).has_structure


def test_long_thin_components_count_as_structure(rng):
    X = groups(rng, [[0, 0], [0, 8]], 300, 1.0)[0] * [30, 1]
    found = choose_k(
        X, gpuclust.GaussianMixture(n_init=5, init_params="random", tol=1e-7, max_iter=2000), range(1, 4), 0
    )
    assert (found.k, found.has_structure) == (2, True)


def test_failures_and_samples_are_stated(blobs):
    found = choose_k(blobs[0], ks=[3, 4, 999], random_state=0, sample_size=50)
    assert (found.k, found.sample_size, list(found.failures)) == (4, 50, [999])
    assert found.table.loc[999].isna().all()
    assert "sample of 50 rows" in found.reason
    assert "failed at k = 999" in found.reason


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_few_distinct_rows():
    assert choose_k(np.repeat([[0.0], [1], [5]], 20, axis=0), random_state=0).k == 3
    with pytest.raises(ValueError, match="all the rows equal"):
        choose_k(np.ones((20, 2)))


def test_mistakes_are_named(blobs):
    for options, message in [
        ({"estimator": gpuclust.DBSCAN()}, "suggest_eps"),
        ({"ks": [0]}, "1 or more"),
        ({"estimator": gpuclust.KMeans(tol=-1)}, "'tol' parameter"),
    ]:
        with pytest.raises(ValueError, match=message):
            choose_k(blobs[0], **options)


def test_a_mixture_that_its_floor_swamps_recommends_nothing(rng):
    X = 1e-9 * (rng.standard_normal((300, 2)) + np.repeat([[0, 0], [8, 0], [0, 8]], 100, axis=0))
    with pytest.raises(ValueError, match="lower reg_covar"):
        gpuclust.choose_k(X, gpuclust.GaussianMixture(), random_state=0)
    assert gpuclust.choose_k(X, gpuclust.GaussianMixture(reg_covar=1e-24), random_state=0).k == 3


@pytest.mark.parametrize(("spread", "advised"), [(0, False), (0.01, True)])
def test_a_larger_k_is_advised_only_if_rows_are_left_to_divide(spread, advised, rng):
    X = np.eye(4).repeat(50, axis=0) + spread * rng.standard_normal((200, 4))
    choice = choose_k(X, ks=range(2, 5), random_state=0)
    assert (choice.k, "try larger k" in choice.reason) == (4, advised)
