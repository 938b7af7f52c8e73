import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.datasets import make_moons
from sklearn.neighbors import kneighbors_graph

from gpuclust import SpectralClustering
from gpuclust.engine import host
from gpuclust.spectral import laplacians, spectral_clustering
from gpuclust.spectral.embedding import embed
from tests.density.test_dbscan import distances_of
from tests.reference.inputs import groups, same_partition


def touching(rng, size):
    return groups(rng, [[0, 0], [5, 0], [0, 5.5]], size, 1.0)[0]


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize(
    "options",
    [{"gamma": 0.5}, {"affinity": "nearest_neighbors", "n_neighbors": 25}, {"affinity": "laplacian"}],
    ids=str,
)
@pytest.mark.parametrize("size", [60, 200])
def test_scikit_learns_clusters(device, options, assign_labels, size, rng):
    X, options = (
        touching(rng, size),
        {"assign_labels": assign_labels, "random_state": 0, "n_init": 3, **options},
    )
    ours, theirs = (
        kind(3, **options).fit(X) for kind in (SpectralClustering, sklearn.cluster.SpectralClustering)
    )
    assert same_partition(ours.labels_, theirs.labels_)
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-12
    assert_array_equal(ours.predict(X), ours.labels_)


def test_without_a_matrix(device, monkeypatch, rng):
    X, model = touching(rng, 150), SpectralClustering(3, gamma=0.2, random_state=0, n_init=2)
    want = model.fit_predict(X)
    monkeypatch.setattr(spectral_clustering, "_LARGEST_HELD_MATRIX", 0)
    assert_array_equal(model.fit_predict(X), want)
    assert same_partition(model.fit_predict(X + 500 * want[:, None]), want)


@pytest.mark.parametrize("shape", ["curve", "surface", "wide", "two pieces", "narrow kernel"])
def test_the_embedding_spans_the_lowest_eigenvectors(shape, rng):
    X = {"curve": np.arange(1500.0)[:, None], "wide": rng.random((1500, 20)) * ([4, 3] + [1] * 18)}.get(
        shape, rng.random((1500, 2)) * [3, 1]
    )
    X[:400] += 99 * (shape == "two pieces")
    graph = kneighbors_graph(X, 8)
    affinities = (
        np.exp(-150 * distances_of(X) ** 2) - np.eye(1500)
        if shape == "narrow kernel"
        else (graph + graph.T).toarray()
    )
    laplacian = (
        laplacians.of_dense(affinities.copy())
        if shape == "narrow kernel"
        else laplacians.of_sparse(sparse.csr_array(affinities))
    )
    degrees = np.diag(affinities.sum(axis=1))
    want = linalg.eigh(degrees - affinities, degrees, subset_by_index=(0, 2))[1]
    assert linalg.subspace_angles(embed(laplacian, 3, None, np.random.RandomState(0)), want).max() < 0.01


def test_rings_are_pieces(device, rng):
    truth, angles = np.repeat(np.arange(4), 150), np.tile(np.linspace(0, 2 * np.pi, 150, endpoint=False), 4)
    X = (5 + 3 * truth)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    model = SpectralClustering(4, affinity="nearest_neighbors", n_neighbors=7, random_state=3)
    assert_array_equal(model.fit_predict(X), truth)
    assert len(set(zip(model.set_params(n_clusters=6).fit_predict(X), truth, strict=True))) == 6
    with pytest.raises(ValueError, match=r"in 4 pieces.*raise n_neighbors"):
        model.set_params(n_clusters=2).fit(X)


def test_an_unscaled_kernel_says_what_to_change(device, rng):
    with pytest.raises(ValueError, match="lower gamma"):
        SpectralClustering(2).fit(rng.random((30, 2)) * 1e4)


@pytest.mark.parametrize("form", ["dense", "sparse", "one way", "distances"])
def test_precomputed(form):
    X, truth = make_moons(500, noise=0.08, random_state=0)
    graph, rbf = kneighbors_graph(X, 15), np.exp(-40 * distances_of(X) ** 2)
    given = {"dense": rbf, "sparse": graph + graph.T, "one way": graph, "distances": distances_of(X)}[form]
    model = SpectralClustering(
        2, affinity="precomputed_nearest_neighbors" if form == "distances" else "precomputed", random_state=0
    )
    before = given.copy()
    assert (model.fit_predict(given) == (truth != truth[0])).mean() > 0.99
    assert (model.predict(given[:100]) == model.labels_[:100]).mean() > 0.95
    assert (given != before).sum() == 0


def test_one_seed_gives_the_same_labels(device, rng):
    X, model = (
        rng.random((700, 3)),
        SpectralClustering(6, affinity="nearest_neighbors", random_state=1, n_init=2),
    )
    assert_array_equal(model.fit_predict(X), model.set_params(device="cpu").fit_predict(X))


def test_the_multigrid_is_symmetric(rng):
    graph = kneighbors_graph(rng.random((9000, 1)), 9)
    x = rng.standard_normal((9000, host.sparse.padded(2)))
    products = x.T @ laplacians.of_sparse(sparse.csr_array(graph + graph.T)).inverse()(x)
    assert_allclose(products, products.T, rtol=1e-4, equal_nan=False)


@pytest.mark.gpu
def test_cumls_clusters(rng):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    X = groups(rng, [[0, 0], [7, 0], [0, 7]], 200, 1.0)[0].astype(np.float32)
    options = {"n_clusters": 3, "affinity": "nearest_neighbors", "n_neighbors": 40, "random_state": 0}
    assert same_partition(
        SpectralClustering(device="cuda", **options).fit_predict(X),
        cuml.cluster.SpectralClustering(**options).fit_predict(X),
    )
