import functools
import json
import tracemalloc
import warnings

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from gpuclust import KMeans, MiniBatchKMeans, kmeans_plusplus
from gpuclust.centroid.lloyd import Stopping, lloyd
from gpuclust.engine import reference
from tests.reference.inputs import KINDS, awkward, groups, same_partition

both = pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])


def means_of(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return np.array(
        [np.average(X[labels == j].astype(float), 0, weights[labels == j]) for j in range(labels.max() + 1)]
    )


def assert_same_fit(ours, theirs):
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert_allclose(ours.inertia_, theirs.inertia_, rtol=1e-11)
    assert ours.n_iter_ == theirs.n_iter_


@pytest.mark.parametrize("d", [1, 3, 10, 32, 130])
@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"max_iter": 2}, {"tol": 0.05}], ids=str)
def test_same_start_as_scikit_learn(device, sized, d, options, rng):
    X = rng.standard_normal((sized(5000, 400), d))
    assert_same_fit(*(kind(9, init=X[:9], **options).fit(X) for kind in (KMeans, sklearn.cluster.KMeans)))


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans"])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_same_seed_as_scikit_learn(device, sized, name, init, rng):
    X = rng.standard_normal((sized(8000, 500), 4))
    options = {"init": init, "n_init": 2, "random_state": 1, "max_iter": 12}
    ours = {"KMeans": KMeans, "MiniBatchKMeans": MiniBatchKMeans}[name]
    assert_same_fit(ours(7, **options).fit(X), getattr(sklearn.cluster, name)(7, **options).fit(X))


def test_plusplus_picks_scikit_learns_rows(device, rng):
    X, weights = rng.standard_normal((900, 6)), rng.random(900)
    centers, indices = kmeans_plusplus(X, 14, sample_weight=weights, random_state=3)
    assert_array_equal(
        indices, sklearn.cluster.kmeans_plusplus(X, 14, sample_weight=weights, random_state=3)[1]
    )
    assert_array_equal(centers, X[indices])


@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.integers(8, 150),
    d=st.sampled_from([1, 2, 14]),
    k=st.integers(1, 8),
    dtype=st.sampled_from([np.float32, np.float64]),
    max_iter=st.sampled_from([1, 2, 300]),
    init=st.sampled_from(["k-means++", "random"]),
)
def test_labels_and_inertia_belong_to_the_centers(device, kind, n, d, k, dtype, max_iter, init):
    X = awkward(kind, n, d, dtype)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = KMeans(k, init=init, n_init=1, max_iter=max_iter, random_state=0).fit(X)
    sq_distances, n_distinct = reference.sq_distances(X, model.cluster_centers_), len(np.unique(X, axis=0))
    assert model.cluster_centers_.dtype == dtype
    assert_array_equal(model.labels_, sq_distances.argmin(axis=1))
    assert_allclose(model.inertia_, sq_distances.min(axis=1).sum(), rtol=1e-12)
    assert len(set(model.labels_)) == min(k, n_distinct)
    assert [w.category for w in caught] == [ConvergenceWarning] * (n_distinct < k)
    assert model.n_iter_ < 100


def test_an_empty_cluster_takes_the_farthest_row(device, rng):
    X = rng.standard_normal((300, 2))
    start = np.vstack([X[:3], [[500.0, 500.0]]])
    assert_same_fit(*(kind(4, init=start).fit(X) for kind in (KMeans, sklearn.cluster.KMeans)))


def test_a_start_far_from_all_rows_still_ends_on_the_mean(device, rng):
    X = rng.standard_normal((50, 2))
    assert_allclose(KMeans(1, init=[[1e60, 0]]).fit(X).cluster_centers_[0], X.mean(axis=0), rtol=1e-10)


@both
def test_float32_far_from_the_origin(device, estimator, rng):
    sites = [40.75, -73.98] + 0.004 * np.indices((3, 2)).reshape(2, -1).T
    X, truth = groups(rng, sites, 150, 0.0002)
    X = X.astype(np.float32)
    model = estimator(6, init=sites, random_state=0).fit(X)
    assert_array_equal(model.labels_, truth)
    assert_array_equal(model.predict(X), truth)
    assert_allclose(model.inertia_, ((X - means_of(X, truth)[truth]) ** 2).sum(), rtol=2e-2)
    assert_allclose(model.transform(X), reference.sq_distances(X, model.cluster_centers_) ** 0.5, rtol=1e-4)


def test_float32_sums_do_not_drift(device, sized, rng):
    colours = np.array([[230, 221, 203], [21, 42, 33]], np.float32)
    truth = (rng.random(sized(2_000_000, 6_000)) < 0.3).astype(int)
    X = colours[truth] + rng.integers(-9, 10, (len(truth), 3), np.int8)
    assert_allclose(KMeans(2, init=colours).fit(X).cluster_centers_, means_of(X, truth), rtol=1e-7)


def test_weights_count_as_copies(device, rng):
    X, counts = rng.standard_normal((200, 3)), rng.integers(0, 4, 200)
    X[counts == 0] *= 1e4
    weighted = KMeans(5, random_state=0, tol=0.01).fit(X, sample_weight=counts)
    repeated = KMeans(5, random_state=0, tol=0.01).fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert weighted.n_iter_ == repeated.n_iter_
    assert_allclose([weighted.inertia_, -weighted.score(X, sample_weight=counts)], repeated.inertia_)


@both
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_of_weight_zero_attract_no_center(device, estimator, init, rng):
    X = np.vstack([rng.standard_normal((60, 2)), rng.uniform(5e3, 9e3, (900, 2))])
    model = estimator(3, init=init, n_init=2, random_state=0, max_iter=5).fit(
        X, sample_weight=np.arange(960) < 60
    )
    assert np.abs(model.cluster_centers_).max() < 5


@both
def test_one_seed_gives_the_same_bits_and_the_same_clusters_on_each_device(device, sized, estimator, rng):
    X = rng.random((sized(6000, 700), 8), np.float32)
    first, second, on_cpu = (
        estimator(20, max_iter=6, random_state=3, device=name).fit(X)
        for name in (device.name, device.name, "cpu")
    )
    assert first.cluster_centers_.tobytes() == second.cluster_centers_.tobytes()
    assert first.inertia_ == second.inertia_
    assert_array_equal(first.labels_, on_cpu.labels_)


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cosine_goes_by_direction(device, estimator, dtype, rng):
    X, truth = groups(rng, np.eye(3, 20), 60, 0.05)
    X = np.vstack([X * 10 ** rng.uniform(-3, 3, (180, 1)), np.zeros((2, 20))]).astype(dtype)
    model = estimator(3, metric="cosine", random_state=0, max_iter=20).fit(X)
    assert same_partition(model.labels_[:180], truth)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)
    distances = 1 - reference.unit_rows(X) @ reference.unit_rows(model.cluster_centers_).T
    assert_allclose(model.transform(X), distances, rtol=1e-4)
    assert_allclose([model.inertia_, -model.score(X)], distances[:180].min(axis=1).sum(), rtol=1e-9)
    assert_array_equal(model.predict(X * 4), model.labels_)
    if estimator is KMeans:
        means = means_of(reference.unit_rows(X[:180]), model.labels_[:180])
        assert_allclose(model.cluster_centers_, reference.unit_rows(means), atol=1e-6)


@both
def test_a_callable_start_cannot_alter_the_input(device, estimator, rng):
    def first_rows(X, n_clusters, random_state):
        start = X[:n_clusters].copy()
        X[:] = 0
        return start

    X = rng.random((80, 2))
    called, given = (estimator(3, init=init, n_init=1, random_state=0).fit(X) for init in (first_rows, X[:3]))
    assert X.all()
    assert_array_equal(called.cluster_centers_, given.cluster_centers_)


@pytest.mark.parametrize(
    ("init", "message"),
    [(np.ones((3, 2)), "number of clusters 2"), (np.ones((2, 5)), "features"), ([[np.nan] * 2] * 2, "NaN")],
)
def test_a_bad_start_is_named_and_leaves_no_model(init, message):
    model = KMeans(2).fit(np.eye(2)).set_params(init=init)
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(2))
    with pytest.raises(NotFittedError):
        model.predict(np.eye(2))


def test_a_given_start_runs_once():
    with pytest.warns(RuntimeWarning, match="only one init"):
        KMeans(2, init=np.eye(2), n_init=5).fit(np.eye(2))


@pytest.mark.parametrize(("fitted", "asked"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_new_rows_in_the_other_precision(device, fitted, asked, rng):
    X = rng.random((70, 3))
    model = KMeans(4, random_state=0).fit(X.astype(fitted))
    want = reference.sq_distances(X.astype(asked), model.cluster_centers_)
    assert_array_equal(model.predict(X.astype(asked)), want.argmin(axis=1))
    assert_allclose(model.transform(X.astype(asked)), want**0.5, rtol=1e-9)


@both
def test_verbose_draws_a_bar_on_stderr(estimator, capsys, rng):
    pytest.importorskip("tqdm")
    estimator(3, verbose=1).fit(rng.random((50, 2)))
    printed = capsys.readouterr()
    assert "%|" in printed.err
    assert not printed.out


def test_partial_fit_follows_scikit_learn(device, rng):
    X = rng.standard_normal((1200, 3))
    ours, theirs = (kind(5, random_state=0) for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans))
    for batch in np.split(X, [300, 302, 700]):
        assert_allclose(
            ours.partial_fit(batch).cluster_centers_, theirs.partial_fit(batch).cluster_centers_, atol=1e-12
        )
        assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_steps_ == 4


def test_partial_fit_keeps_steps_too_small_for_float32():
    model = MiniBatchKMeans(1).partial_fit(np.float32([[1000]]), sample_weight=[1e5])
    for _ in range(100):
        model.partial_fit(np.float32([[1001]]))
    assert_allclose(model.cluster_centers_[0, 0] - 1000, 1e-3, rtol=0.05)


def test_minibatches_without_labels_estimate_the_inertia(rng):
    X = rng.standard_normal((20_000, 2))
    model = MiniBatchKMeans(4, compute_labels=False, random_state=0).fit(X)
    assert not hasattr(model, "labels_")
    assert_allclose(model.inertia_, -model.score(X), rtol=0.1)


class SplitRows:
    def __init__(self, device, parts):
        self.device, self.blocks = device, [device.block(device.upload(part)) for part in parts]

    def map(self, function, *states):
        return list(map(function, self.blocks, *states))

    def reduce(self, function, merge, *states):
        return functools.reduce(merge, self.map(function, *states))


def test_lloyd_gives_the_same_answer_on_several_blocks(device, rng):
    X = rng.standard_normal((500, 3))
    start = np.vstack([X[:4], [[90.0] * 3, [-90.0] * 3]])
    whole = KMeans(6, init=start, tol=0).fit(X)
    split = lloyd(
        SplitRows(device, np.split(X, [1, 230])), start, X.dtype, Stopping(300, 0.0), spherical=False
    )
    assert_array_equal(np.concatenate([device.download(labels) for labels in split.labels]), whole.labels_)
    assert_allclose(split.centers, whole.cluster_centers_, atol=1e-13)


def test_restarts_reach_the_best_known_inertia(public_data):
    for case in json.loads((public_data / "references.json").read_text())["kmeans_best_known_sse"]:
        X = np.load(public_data / case["file"])["X"]
        for k, best in case["sse_by_k"].items():
            inertia = KMeans(int(k), n_init=100, tol=0, random_state=0).fit(X).inertia_
            assert best * (1 - 1e-5) <= inertia <= best * (1 + (1e-5 if int(k) <= 5 else 0.05))


@pytest.mark.parametrize("d", [3, 128])
def test_memory_is_at_most_the_input_and_a_few_numbers_a_row(d, rng):

    X = rng.random((200_000, d), np.float32)
    KMeans(100, max_iter=2).fit(X[:500])
    tracemalloc.start()
    KMeans(100, max_iter=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= X.nbytes + 40 * len(X)


@pytest.mark.gpu
def test_same_start_as_cuml(rng):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    X, _ = groups(rng, 20 * rng.standard_normal((8, 16)), 500, 1.0)
    start = kmeans_plusplus(X, 8, random_state=0)[0]
    ours, theirs = (
        KMeans(8, init=start, device="cuda").fit(X),
        cuml.KMeans(n_clusters=8, init=start, n_init=1).fit(X),
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-6)
