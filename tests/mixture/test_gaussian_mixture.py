import json
import tracemalloc

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from gpuclust import GaussianMixture
from tests.reference.inputs import groups, same_partition

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
kinds = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def overlapping(rng, d, size=100):
    X, _ = groups(rng, rng.standard_normal((3, d)) * 3 / d**0.5, size, 1.0)
    return X @ (np.eye(d) + rng.standard_normal((d, d)) * 0.3 / d**0.5)


def fit_both(X, **options):
    return [kind(**options).fit(X) for kind in (GaussianMixture, sklearn.mixture.GaussianMixture)]


@kinds
@pytest.mark.parametrize("d", [1, 4, 40])
def test_every_iteration_is_scikit_learns(device, sized, kind, d, rng):
    X = overlapping(rng, d, sized(1500, 110))
    ours, theirs = fit_both(X, n_components=3, covariance_type=kind, random_state=0, tol=1e-5, max_iter=12)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, rtol=0, atol=1e-9)
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "n_iter_",
        "converged_",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-9, err_msg=name)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=1e-8, atol=1e-9, err_msg=name)
    for mine, other in zip(ours.sample(30), theirs.sample(30), strict=True):
        assert_allclose(mine, other, atol=1e-6)


@pytest.mark.parametrize("init_params", ["kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("max_iter", [0, 4])
def test_starts_are_scikit_learns(device, init_params, max_iter, rng):
    ours, theirs = fit_both(
        overlapping(rng, 2),
        n_components=3,
        init_params=init_params,
        n_init=2,
        max_iter=max_iter,
        random_state=2,
    )
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


@kinds
@pytest.mark.parametrize(
    "given", [["weights"], ["means"], ["precisions"], ["weights", "means", "precisions"]], ids="+".join
)
def test_given_starts(device, kind, given, rng):
    X = overlapping(rng, 3)
    source = sklearn.mixture.GaussianMixture(3, covariance_type=kind, random_state=5).fit(X[:100])
    options = {f"{name}_init": getattr(source, f"{name}_") for name in given}
    ours, theirs = fit_both(X, n_components=3, covariance_type=kind, random_state=0, max_iter=3, **options)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights_init": [0.5, 0.6]}, "should be normalized"),
        ({"weights_init": [-1, 2]}, "should be in the range"),
        ({"means_init": np.eye(3)}, r"should have the shape of \(2, 2\)"),
        ({"precisions_init": [[[1, 2], [2, 1]]] * 2}, "positive-definite"),
        ({"precisions_init": [[[2, 1], [0, 2]]] * 2}, "symmetric"),
        ({"precisions_init": [1, 0], "covariance_type": "spherical"}, "should be positive"),
        ({"n_components": 400}, "n_samples >= n_components"),
    ],
)
def test_bad_starts_are_named(options, message, rng):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**{"n_components": 2, **options}).fit(overlapping(rng, 2))


def test_warm_start_goes_on(device, rng):
    X = overlapping(rng, 2)
    stepwise = GaussianMixture(3, max_iter=2, tol=0, warm_start=True, random_state=0)
    with pytest.warns(ConvergenceWarning):
        stepwise.fit(X).fit(X)
    assert_array_equal(stepwise.means_, GaussianMixture(3, max_iter=4, tol=0, random_state=0).fit(X).means_)
    with pytest.raises(ValueError, match="warm_start"):
        stepwise.fit(X[:, :1])


@kinds
def test_weights_count_as_copies(device, kind, rng):
    X, counts = overlapping(rng, 2), rng.integers(0, 4, 300)
    X[counts == 0] *= 1e4
    copies, model = (
        X.repeat(counts, axis=0),
        GaussianMixture(3, covariance_type=kind, max_iter=5, random_state=0),
    )
    want = model.fit(copies).covariances_, model.lower_bounds_, model.bic(copies), model.icl(copies)
    found = (
        model.fit(X, sample_weight=counts).covariances_,
        model.lower_bounds_,
        model.bic(X, counts),
        model.icl(X, counts),
    )
    for a, b in zip(found, want, strict=True):
        assert_allclose(a, b, rtol=1e-9)


@kinds
@pytest.mark.parametrize(("dtype", "origin"), [(np.float32, 12_000), (np.float64, 1.7e9)])
def test_far_from_the_origin(device, kind, dtype, origin, rng):
    X, truth = groups(rng, origin + np.array([[0, 0], [40, 30]]), 300, 0.5)
    X = X.astype(dtype)
    full = np.array(
        [np.cov((X[truth == j].astype(float) - origin).T, bias=True) for j in (0, 1)]
    ) + 1e-6 * np.eye(2)
    diag = np.einsum("kii->ki", full)
    want = {"full": full, "tied": full.mean(axis=0), "diag": diag, "spherical": diag.mean(axis=1)}[kind]
    model = GaussianMixture(2, covariance_type=kind, random_state=0)
    assert same_partition(model.fit_predict(X), truth)
    assert_allclose(
        model.covariances_[... if kind == "tied" else model.means_[:, 0].argsort()], want, atol=1e-5
    )
    assert model.score_samples(X).dtype == model.predict_proba(X).dtype == dtype


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
@pytest.mark.parametrize("sentinel", [9999.0, 1e30])
@pytest.mark.parametrize("start", [None, [[0, 0], [5, 5]]])
def test_a_repeated_sentinel_gets_a_spike(device, kind, sentinel, start, rng):
    X = np.vstack([rng.standard_normal((200, 2)), np.full((50, 2), sentinel)]).astype(np.float32)
    means = None if start is None else np.array(start) * sentinel / 6
    precisions = (
        None
        if start is None
        else {"full": [np.eye(2)] * 2, "diag": np.ones((2, 2)), "spherical": [1, 1]}[kind]
    )
    model = GaussianMixture(
        2, covariance_type=kind, means_init=means, precisions_init=precisions, random_state=0
    ).fit(X)
    spike = model.means_[:, 0].argmax()
    assert_allclose(model.covariances_[spike], 1e-6 * (np.eye(2) if kind == "full" else 1), atol=1e-9)
    assert_allclose(model.means_[1 - spike], X[:200].mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_a_column_that_is_the_sum_of_two_others(device, kind, rng):
    pairs = rng.integers(0, 2000, (600, 2))
    X = np.column_stack([pairs, pairs.sum(axis=1)]).astype(np.float32)
    spread = np.linalg.eigvalsh(np.cov(X.astype(float).T, bias=True)) * [0, 1, 1]
    want = -0.5 * (np.log(2 * np.pi * (spread + 1e-6)) + spread / (spread + 1e-6)).sum()
    assert_allclose(GaussianMixture(covariance_type=kind).fit(X).score(X), want, atol=2e-3)
    large = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X * 4096)
    assert large.converged_
    assert np.isfinite(large.score(X * 4096))


@kinds
def test_constant_columns_and_spare_components(device, kind):
    X = np.column_stack([np.repeat([1.0, 5.0], 20), np.full(40, 0.1)])
    model = GaussianMixture(4, covariance_type=kind, random_state=0).fit(X)
    assert same_partition(model.predict(X), X[:, 0])
    assert_allclose(model.score(X), np.log(0.5) - np.log(2 * np.pi * 1e-6), rtol=1e-9)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_a_singular_covariance_names_its_component(device, kind, rng):
    X = np.vstack([rng.standard_normal((60, 2)), np.full((20, 2), 50.1)])
    precisions = {"full": [np.eye(2)] * 2, "diag": np.ones((2, 2)), "spherical": [1, 1]}[kind]
    start = {"weights_init": [0.5, 0.5], "means_init": [[0, 0], [47, 49]], "precisions_init": precisions}
    with pytest.raises(ValueError, match="component 1 is singular"):
        GaussianMixture(2, covariance_type=kind, reg_covar=0, **start).fit(X)


def test_collinear_columns_without_reg_covar_are_an_error(device, rng):
    with pytest.raises(ValueError, match="shared covariance is singular"):
        GaussianMixture(covariance_type="tied", reg_covar=0).fit(rng.random((50, 2)) @ rng.random((2, 3)))


def test_one_seed_gives_the_same_bits(device, sized, rng):
    X = rng.random((sized(20_000, 600), 8), np.float32)
    first, second, on_cpu = (
        GaussianMixture(4, max_iter=5, random_state=3, device=name).fit(X)
        for name in (device.name, device.name, "cpu")
    )
    assert first.covariances_.tobytes() == second.covariances_.tobytes()
    assert_allclose(first.means_, on_cpu.means_, atol=1e-4)


def test_parameters_set_by_the_user(device, rng):
    X = overlapping(rng, 3)
    theirs, ours = sklearn.mixture.GaussianMixture(2, random_state=0).fit(X), GaussianMixture(2)
    ours.weights_, ours.means_, ours.precisions_cholesky_ = (
        theirs.weights_,
        theirs.means_,
        np.linalg.cholesky(theirs.precisions_),
    )
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))


def test_icl_adds_the_doubt_about_each_label(device, rng):
    X = overlapping(rng, 2)
    model = GaussianMixture(3, random_state=0).fit(X)
    assert_allclose(model.icl(X), model.bic(X) - 2 * np.log(model.predict_proba(X).max(axis=1)).sum())


def test_mclusts_fit_of_old_faithful(device, public_data):
    (case,) = json.loads((public_data / "references.json").read_text())["gmm"]
    X = np.load(public_data / case["file"])["X"]
    model = GaussianMixture(
        case["k"], covariance_type="tied", tol=1e-6, max_iter=500, n_init=2, random_state=0
    ).fit(X)
    # mclust stops a little short of the maximum.
    assert 0 <= model.score(X) * len(X) - case["loglik"] < 0.02
    assert_allclose(-model.bic(X), case["bic"], atol=0.04)
    assert_allclose(-model.icl(X), case["icl"], atol=1)


def test_memory_does_not_grow_with_rows_times_components(rng):
    X = rng.random((400_000, 16), np.float32)
    model = GaussianMixture(64, max_iter=1, random_state=0).fit(X[:2000])
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= X.nbytes + 40 * len(X)
