"""The routes of soft clustering, and its repeatability, waits and memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import Fuzzy
from tests import emulator
from tests.engine.cuda.test_shortlist import marked_pairs
from tests.engine.test_contract_soft import check_gaussians, check_statistics, covariance_kinds, mixture

pytest.importorskip("cupy")

from gpuclust.engine.cuda import pair_table, scatter
from gpuclust.engine.cuda.mahalanobis import FuzzyDistances, GaussianDistances
from gpuclust.engine.cuda.points import Points


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(pair_table, "_LONGEST_RUN", 128)


def test_matrices_without_float64_tensor_cores(turing, rng):
    check_gaussians(turing, *mixture("full", 40, 35, 4, np.float32, rng, apart=0.3))


@covariance_kinds
def test_several_runs(cuda, short_runs, kind, rng):
    X, model = mixture(kind, 257, 7, 5, np.float32, rng, apart=2)
    weights, table = rng.random(257), rng.random((257, 5))
    check_gaussians(cuda, X, model, weights)
    found = cuda.block(cuda.upload(X)).weighted(weights).statistics(cuda.upload(table), model.means, kind)
    check_statistics(found, X, table * weights[:, None], model.means, kind, 1e-12)


def test_one_warp_walks_full_empty_and_sparse_stretches(cuda, monkeypatch, rng):
    monkeypatch.setattr(pair_table, "_SHORTEST_SPLIT", 10_000)
    labels = np.r_[[0] * 1024, [1] * 1030, rng.choice(40, 1100, p=[0.61] + [0.01] * 39)].astype(np.int32)
    X, anchors = rng.standard_normal((len(labels), 2), np.float32), rng.standard_normal((40, 2))
    found = cuda.block(cuda.upload(X)).statistics(cuda.upload(labels), anchors, "diag")
    check_statistics(found, X, np.eye(40)[labels], anchors, "diag", 1e-12)


def test_4096_components(cuda, rng):
    X, model = mixture("diag", 33, 2, 4096, np.float32, rng, apart=30)
    found = cuda.block(cuda.upload(X)).expectations(model, model.means)
    check_statistics(found, X, reference.responsibilities(X, model), model.means, "diag", 1e-5, 1e-10)


@pytest.mark.parametrize(("apart", "whitened_once"), [(3, True), (1e6, False)])
def test_tied_rows_are_whitened_once_where_that_is_accurate(cuda, apart, whitened_once, rng):
    X, model = mixture("tied", 50, 9, 4, np.float64, rng, apart, origin=1e9)
    distances = GaussianDistances(Points(cuda, cuda.upload(X)), model, 0.0)
    assert (distances._whitening is not None) == whitened_once
    check_gaussians(cuda, X, model)


def test_tied_components_share_partial_sums(cuda, monkeypatch, rng):
    monkeypatch.setattr(scatter, "_MOST_PARTIAL_SUMS", 2 * 8 * 3 * 3)
    check_gaussians(cuda, *mixture("tied", 70, 3, 5, np.float32, rng))


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_distances_that_overflow_give_no_nan(cuda, kind, rng):
    X, model = mixture(kind, 40, 3, 4, np.float64, rng)
    block, model = cuda.block(cuda.upload(X * 1e139)), model._replace(whiteners=model.whiteners * 1e100)
    assert_allclose(cuda.download(block.responsibilities(model)).sum(axis=1), 1)
    assert (cuda.download(block.log_likelihoods(model, False)) < -1e299).all()


def test_fuzzy_distances_are_float32_except_near_a_mean(cuda, rng):
    X = (1000 + rng.standard_normal((515, 9))).astype(np.float32)
    model = Fuzzy(X[:35] + 1e-3 * rng.standard_normal((35, 9)), 2.0, X.dtype)
    points = Points(cuda, cuda.upload(X))
    distances = FuzzyDistances(points, model)
    distances.fill(points.X)
    assert_array_equal(marked_pairs(cuda, distances.table, 515), np.eye(515, 35))
    found = cuda.download(distances.table.values)[:, :515].T
    assert_allclose(found, reference.sq_distances(X, model.means), rtol=2e-6)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_fuzzy_sums_take_weights_beyond_float32(cuda, short_runs, size, rng):
    X, weights = (1000 + rng.standard_normal((200, 5))).astype(np.float32), rng.random(200)
    model = Fuzzy(1000 + rng.standard_normal((3, 5)), 2.0, X.dtype)
    found = cuda.block(cuda.upload(X)).weighted(weights * size).expectations(model, model.means)
    found = found._replace(weights=found.weights / size, residuals=found.residuals / size)
    raised = weights[:, None] * reference.responsibilities(X, model) ** 2
    check_statistics(found, X, raised, model.means, "fuzzy", 1e-5)


def any_model(kind, n, k, rng):
    X, model = mixture("diag" if kind == "fuzzy" else kind, n, 6, k, np.float32, rng, apart=3)
    return X, Fuzzy(model.means, 1.5, X.dtype) if kind == "fuzzy" else model


@pytest.mark.parametrize("kind", ["full", "diag", "fuzzy"])
def test_no_schedule_changes_a_bit(emulated, monkeypatch, kind, rng):
    X, model = any_model(kind, 300, 33, rng)
    block, results = emulated.block(emulated.upload(X)), set()
    for seed, n_multiprocessors in [(0, 1), (7, 3), (8, 50)]:
        monkeypatch.setattr(emulated, "n_multiprocessors", n_multiprocessors)
        with emulator.emulating(seed=seed):
            results.add(
                b"".join(np.asarray(sums).tobytes() for sums in block.expectations(model, model.means))
            )
    assert len(results) == 1


@pytest.mark.parametrize("kind", ["full", "tied", "fuzzy"])
def test_a_pass_waits_once(emulated, short_runs, kind, rng):
    X, model = any_model(kind, 200, 4, rng)
    block = emulated.block(emulated.upload(X))
    emulated.download(block.X)  # reads any fault flag that an earlier test left unread
    block.survey()
    before = emulator.waits()
    block.expectations(model, model.means)
    assert emulator.waits() == before + 1
    block.responsibilities(model)
    assert emulator.waits() == before + 1


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_memory_does_not_grow_with_rows_times_components(emulated, monkeypatch, kind, rng):
    """10M x 16 rows and 64 components, with the kernels left out and the large arrays only counted."""
    X, model = mixture(kind, 40, 16, 64, np.float32, rng)
    block, empty, sizes = emulated.block(emulated.upload(X)), emulated.empty, {}
    block.survey()

    class Rows:
        shape, dtype, nbytes = (10_000_000, 16), X.dtype, 640_000_000

        def __getitem__(self, rows):
            return block.X

    def count(shape, dtype):
        sizes[shape, dtype] = np.prod(shape) * np.dtype(dtype).itemsize
        return empty(shape if sizes[shape, dtype] < 1 << 24 else 8, dtype)

    block._points.X, block._points.n = Rows(), Rows.shape[0]
    for name, stand_in in [("empty", count), ("zeros", count), ("launch", lambda *_, **__: None)]:
        monkeypatch.setattr(emulated, name, stand_in)
    monkeypatch.setattr(scatter.Sums, "fetch", lambda _: None)
    block.expectations(model, model.means)
    assert 1 << 27 < sum(sizes.values()) < Rows.nbytes


def test_arguments_of_the_wrong_shape_are_refused(cuda, rng):
    X, model = mixture("diag", 10, 3, 2, np.float32, rng)
    block = cuda.block(cuda.upload(X))
    with pytest.raises(ValueError, match="Means must have shape"):
        block.likeliest(model._replace(means=np.zeros((2, 4))))
    with pytest.raises(ValueError, match="Anchors must have shape"):
        block.expectations(model, model.means[:1])
    with pytest.raises(ValueError, match="Memberships must have shape"):
        block.statistics(cuda.upload(np.zeros(9, np.int32)), model.means, "diag")
