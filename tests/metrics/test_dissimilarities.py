"""Every metric against SciPy, and through every method against that method on the metric's matrix."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gpuclust
from gpuclust import metrics
from gpuclust.metrics import pairwise_distances
from tests.reference.inputs import groups, same_partition


def arcs(X, Y, period=2 * np.pi):
    gaps = np.abs(X[:, None] - Y) % period
    return np.sqrt((np.minimum(gaps, period - gaps) ** 2).sum(axis=2))


def rows_for(metric, rng, n=90):
    X = groups(rng, 3 * rng.standard_normal((3, 5)), n // 3, 1.0)[0]
    if metric in ("jaccard", "rogerstanimoto"):
        return np.hstack([X + shift for shift in range(-2, 2)]) > 1
    if metric == "gower":
        table = pd.DataFrame(X, columns=list("abcde")).assign(sign=np.where(X[:, 0] > 0, "up", "down"))
        return table.mask(rng.random(table.shape) < 0.1)
    return (X / 2).round() if metric == "hamming" else X


def longest_gap(a, b, power=1):
    return np.abs(a - b).max() ** power


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in ("cityblock", "chebyshev", "cosine", "correlation", "mahalanobis")),
        *((name, {}) for name in ("hamming", "jaccard", "rogerstanimoto", "sqeuclidean", "minkowski")),
        ("minkowski", {"p": 3}),
        ("mahalanobis", {"VI": np.diag([0, 1e-8, 1, 2, 1e8])}),
        (longest_gap, {"power": 2}),
    ],
)
def test_scipys_values(device, metric, options, rng):
    X, Y = np.split(rows_for(metric, rng), [55])
    assert_allclose(pairwise_distances(X, Y, metric, **options), cdist(X, Y, metric, **options), rtol=1e-9)
    own = pairwise_distances(np.vstack([X, X[:1]]).astype(np.float32), metric=metric, **options)
    assert own.dtype == (np.float64 if callable(metric) else np.float32)
    assert_array_equal(own, own.T)
    assert own[0, -1] == own.diagonal().max() == 0


@pytest.mark.parametrize("metric", ["jaccard", "rogerstanimoto", "hamming"])
def test_ratios_of_counts_are_exact_at_eps(device, metric, rng):
    X = rng.random((120, 10)) < 0.3
    X[:2] = False
    distances = cdist(X, X, metric)
    assert_array_equal(pairwise_distances(X, metric=metric), distances)
    for eps in np.unique(distances)[1:4]:
        found = gpuclust.DBSCAN(eps, min_samples=4, metric=metric).fit(X).core_sample_indices_
        assert_array_equal(found, np.flatnonzero((distances <= eps).sum(axis=1) >= 4))


def test_angles_wrap(device, rng):
    X = rng.uniform(-20, 20, (40, 2))
    assert_allclose(pairwise_distances(X, metric="circular"), arcs(X, X), atol=1e-14)
    assert pairwise_distances(
        [[23, 350]], [[2, 354], [-1e-20, -10]], "circular", period=[24, 360]
    ).tolist() == [[5, 1]]
    with pytest.raises(ValueError, match="up to 23 cannot be radians"):
        pairwise_distances([[23], [2]], metric="circular")


def test_mahalanobis_ignores_the_origin_and_the_units(device, rng):
    X = (rng.standard_normal((60, 3)) @ rng.standard_normal((3, 3)) * 64).round()
    moved = (X + 2**40) * [2.0**-40, 1, 2.0**40]
    assert_allclose(
        pairwise_distances(moved, metric="mahalanobis"), pairwise_distances(X, metric="mahalanobis")
    )
    covariance = np.cov(X.T)
    assert_allclose(
        pairwise_distances(X, X[:3], "mahalanobis", V=covariance),
        pairwise_distances(X, metric="mahalanobis")[:, :3],
    )


def test_simple_matching_takes_text(device):
    table = pd.DataFrame({"colour": ["red", "red", "blue"], "doors": [2, 5, 4]})
    assert pairwise_distances(table, metric="hamming")[0].tolist() == [0, 0.5, 1]


def test_a_row_of_zeros_is_1_from_every_other_by_cosine(device):
    assert pairwise_distances([[0, 0], [0, 0], [0, 2]], metric="cosine").tolist() == (1 - np.eye(3)).tolist()


@pytest.mark.parametrize(
    "metric",
    ["correlation", "mahalanobis", "hamming", "jaccard", "rogerstanimoto", "circular", "gower", longest_gap],
)
@pytest.mark.filterwarnings("error")
def test_every_method_agrees_with_itself_on_the_matrix(device, metric, rng):
    X = rows_for(metric, rng)
    matrix, labels = pairwise_distances(X, metric=metric), rng.integers(0, 3, len(X))
    eps = gpuclust.suggest_eps(X, 4, metric=metric).eps * (1 + 1e-6)
    assert eps == pytest.approx(gpuclust.suggest_eps(matrix, 4, metric="precomputed").eps, rel=1e-5)
    for model in (
        gpuclust.DBSCAN(eps, min_samples=4),
        gpuclust.HDBSCAN(min_cluster_size=8),
        gpuclust.OPTICS(cluster_method="dbscan", eps=eps),
        gpuclust.KMedoids(3),
        gpuclust.AgglomerativeClustering(3, linkage="single"),
        gpuclust.AgglomerativeClustering(3, linkage="average", connectivity=np.eye(len(X), k=1)),
    ):
        given = model.set_params(metric="precomputed").fit(matrix)
        want, predicted = given.labels_, given.predict(matrix[:30])
        assert same_partition(model.set_params(metric=metric).fit(X).labels_, want), model
        assert same_partition(pickle.loads(pickle.dumps(model)).predict(X[:30]), predicted), model
    heights = gpuclust.linkage(X, "complete", metric)[:, 2]
    assert heights[-1] == pytest.approx(matrix.max())
    for score in (metrics.silhouette_score, metrics.dunn_index):
        assert score(X, labels, metric=metric) == pytest.approx(score(matrix, labels, metric="precomputed"))


def test_medoids_under_a_function_ask_only_for_what_they_need(rng):
    X, calls = rng.random((20, 2)), []
    model = gpuclust.KMedoids(2, metric=lambda a, b: calls.append(1) or longest_gap(a, b)).fit(X)
    assert_allclose(model.transform(X[:5]), cdist(X[:5], model.cluster_centers_, "chebyshev"))
    assert len(calls) == 20 * 19 // 2 + 5 * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pairwise_distances([[1, 2], [0.1, 0.1]], metric="correlation"), "Row 1 of X is constant"),
        (lambda: pairwise_distances([[1, 5], [2, 5], [4, 5]], metric="mahalanobis"), "column 1 is constant"),
        (lambda: pairwise_distances(np.eye(2), metric="mahalanobis", VI=-np.eye(2)), "positive definite"),
        (lambda: pairwise_distances(np.eye(2), metric="mahalanobis", VI=np.eye(3)), "2 x 2 matrix"),
        (lambda: pairwise_distances(np.eye(2), metric="hamming", w=1), "does not take"),
        (lambda: pairwise_distances(np.eye(2), metric=longest_gap, device="cuda"), "CPU only"),
        (lambda: gpuclust.DBSCAN(metric=lambda a, b: -1).fit(np.eye(2)), "Negative values"),
        (lambda: gpuclust.AgglomerativeClustering(metric="gower").fit(np.eye(3)), '"average"'),
        (lambda: gpuclust.HDBSCAN(metric="gower", store_centers="both").fit(np.eye(9)), '"medoid"'),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
