import json

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

import gpuclust
from gpuclust import metrics
from gpuclust.metrics import silhouette
from tests.reference.inputs import KINDS, awkward, groups

SHARED = ["silhouette_score", "davies_bouldin_score", "calinski_harabasz_score"]
SCORES = [*SHARED, "dunn_index", "r_squared", "dbcv_score"]


@pytest.fixture
def blobs(rng):
    return groups(rng, [[0, 0], [4, 1], [1, 5], [30, 30]], 50, 1.0)


@pytest.mark.parametrize("name", [*SHARED, "silhouette_samples"])
@pytest.mark.parametrize(("d", "k"), [(1, 2), (3, 7), (40, 3), (2, 120)])
def test_scikit_learns_values(device, name, d, k, rng):
    labels = rng.integers(-1, k - 1, 200)
    X = rng.standard_normal((200, d)) + labels[:, None] % 3
    assert_allclose(getattr(metrics, name)(X, labels), getattr(sklearn.metrics, name)(X, labels), 1e-7, 1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan", "precomputed"])
@pytest.mark.parametrize("origin", [0, 1e9])
def test_the_silhouettes_shortcuts_change_nothing(device, metric, origin, blobs, monkeypatch):
    monkeypatch.setattr(silhouette, "_FEWEST_HINTED", 0)
    monkeypatch.setattr(silhouette, "_SMALLEST_MEAN_SIZE", 0)
    monkeypatch.setattr(silhouette, "_VALUES_AT_ONCE", 300)
    X, labels = blobs[0] + (0 if metric == "cosine" else origin), blobs[1]
    labels[:9], labels[9] = -1, 8
    matrix = cdist(X, X, {"manhattan": "cityblock", "precomputed": "euclidean"}.get(metric, metric))
    np.fill_diagonal(matrix, 0)
    found = metrics.silhouette_samples(
        matrix if metric == "precomputed" else X, labels, metric=metric, noise=-1
    )
    want = sklearn.metrics.silhouette_samples(matrix[9:, 9:], labels[9:], metric="precomputed")
    assert_allclose(found, np.append([np.nan] * 9, want), atol=1e-9)


def test_a_sample_is_scikit_learns(device, blobs):
    options = {"sample_size": 60, "random_state": 3}
    assert metrics.silhouette_score(*blobs, **options) == pytest.approx(
        sklearn.metrics.silhouette_score(*blobs, **options)
    )


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(
    ("unit", "origin", "dtype"), [(1e-4, [40.75, -73.98], "f4"), (1, [1.7e9, 0], "f8"), (1e-30, 0, "f8")]
)
def test_the_origin_and_the_unit_do_not_matter(device, name, unit, origin, dtype, blobs):
    X, score = (blobs[0] * unit + origin).astype(dtype), getattr(metrics, name)
    plain = (X.astype(np.float64) - X[0]) / unit
    assert score(X, blobs[1]) == pytest.approx(score(plain, blobs[1]), rel=1e-5 if dtype == "f4" else 1e-7)


@pytest.mark.parametrize("name", SCORES)
def test_noise_and_labels_of_any_type(device, name, blobs):
    (X, labels), score = blobs, getattr(metrics, name)
    names = [("a", 1), None.__class__, "c", -1]
    share = 0.75 if name == "dbcv_score" else 1
    assert score(X, [names[each] for each in labels]) == pytest.approx(score(X, labels))
    assert score(X, [names[each] for each in labels], noise=-1) == pytest.approx(
        share * score(X[labels < 3], labels[labels < 3])
    )


@given(kind=st.sampled_from(list(KINDS)), n=st.integers(1, 90), d=st.integers(1, 20), k=st.integers(1, 30))
def test_huygens_identity(device, kind, n, d, k):
    X, labels = awkward(kind, n, d), np.random.default_rng(k).integers(0, k, n)
    total, between, within = metrics.inertia(X, labels)
    shifted = X - X[0]
    assert (
        total
        == between + within
        == pytest.approx(((shifted - shifted.mean(axis=0)) ** 2).sum(), rel=1e-9, abs=0)
    )
    assert 0 <= metrics.r_squared(X, labels) <= 1


def test_a_worked_example(device):
    X, labels = [[0], [2], [7], [11], [99]], [0, 0, 1, 1, -1]
    assert metrics.inertia(X, labels, noise=-1) == (74, 64, 10)
    assert metrics.inertia(X, labels, 1, noise=-1) == (16, 16, 6)
    assert metrics.inertia(X, labels, 3, noise=-1) == (376, 256, 18)
    assert metrics.dunn_index(X, labels, noise=-1) == 5 / 4
    for pair in ([labels, [0, 0, 1, 2, -1]], [[0, 0, 1, 2, -1], labels]):
        assert metrics.semi_partial_r_squared(X, *pair, noise=-1) == pytest.approx(8 / 74)


def test_clusters_that_are_single_points(device):
    X, labels = [[1], [1], [5], [5]], [0, 0, 1, 1]
    assert [getattr(metrics, name)(X, labels) for name in SCORES] == [1, 0, 1, np.inf, 1, 1]
    assert [getattr(metrics, name)(np.ones((4, 1)), labels) for name in SCORES] == [0, 0, 1, 0, 0, 0]


def test_published_values(device, public_data):
    published = json.loads((public_data / "references.json").read_text())
    for case in published["dbcv"]:
        data = np.load(public_data / case["file"])
        found = metrics.dbcv_score(data["X"], data["y"], metric=case["metric"], noise=-1)
        assert found == pytest.approx(case["dbcv_of_y"], abs=5e-5)
    X = np.load(public_data / published["pam"][1]["file"])["X"]
    found = metrics.silhouette_score(X, gpuclust.KMedoids(4).fit_predict(X))
    assert found == pytest.approx(published["pam"][1]["silhouette"], abs=1e-6)


def test_dbcv_prefers_the_true_moons(device):
    X, moons = make_moons(200, noise=0.04, random_state=0)
    found = metrics.dbcv_score(X, moons)
    assert metrics.dbcv_score(X, X[:, 0] > 0.5) < 0 < found
    assert metrics.dbcv_score(cdist(X, X), moons, metric="precomputed", dimension=2) == pytest.approx(found)


def test_dbcv_takes_hundreds_of_columns(rng):
    X, labels = groups(rng, 5 * np.eye(2, 900) + 3 * np.arange(2)[:, None], 20, 1.0)
    assert metrics.dbcv_score(X * 1e-3, labels) == pytest.approx(metrics.dbcv_score(X * 1e3, labels))
    assert metrics.dbcv_score(X, labels) > 0.3


@pytest.mark.parametrize("name", [*SHARED, "dunn_index"])
def test_mistakes_are_named(name):
    for labels, message in [([0] * 3, "labels is 1"), ([0, 1, 2], "labels is 3"), ([0, 1], "inconsistent")]:
        with pytest.raises(ValueError, match=message):
            getattr(metrics, name)(np.eye(3), labels)


@pytest.mark.gpu
def test_cumls_silhouette(blobs):
    scores = pytest.importorskip("cuml.metrics.cluster", reason="cuML is not installed")
    for metric in ("euclidean", "manhattan", "cosine"):
        want = scores.silhouette_score(*blobs, metric=metric)
        assert metrics.silhouette_score(*blobs, metric=metric, device="cuda") == pytest.approx(want, abs=1e-5)
