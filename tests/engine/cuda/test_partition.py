"""Skipping, exact sums, repeatability and waits."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from tests import emulator
from tests.reference.inputs import groups

pytest.importorskip("cupy")

from gpuclust.engine.cuda.nearest import NearestSearch, Tally
from gpuclust.engine.cuda.points import Points


def exact_moments(X, weights, centers):
    totals = np.full(len(centers), Fraction(0))
    residuals = np.full(centers.shape, Fraction(0))
    for row, weight, label in zip(X.tolist(), weights.tolist(), reference.nearest(X, centers), strict=True):
        totals[label] += Fraction(weight)
        for j, value in enumerate(row):
            residuals[label, j] += Fraction(weight) * (Fraction(value) - Fraction(centers[label, j]))
    return totals.astype(np.float64), residuals.astype(np.float64)


def with_outlier(rng, shape):
    X = rng.standard_normal(shape)
    X[5] = 1e30
    return X


RANGES = {
    "timestamps": lambda rng, shape: 1.7e9 + rng.integers(0, 3, (shape[0], 1)) * 1e7 + rng.random(shape),
    "outlier": lambda rng, shape: with_outlier(rng, shape).astype(np.float32),
    "all exponents": lambda rng, shape: rng.standard_normal(shape) * 10.0 ** rng.uniform(-280, 139, shape),
    "float32 denormals": lambda rng, shape: (rng.standard_normal(shape) * 1e-41).astype(np.float32),
}


@pytest.mark.parametrize("kind", RANGES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [4, 90], ids=["few", "many"])
def test_moments_are_exact_but_for_the_last_rounding(cuda, kind, weighted, k, rng):
    X = RANGES[kind](rng, (200, 3))
    weights = 10.0 ** rng.uniform(-12, 12, 200) if weighted else np.ones(200)
    partition = cuda.block(cuda.upload(X)).weighted(weights if weighted else None).partition(k)
    for factor in [1, 1 + 1e-10, 1e-20, 3e8, 0, 1]:
        centers = X[rng.permutation(200)[:k]].astype(np.float64) * factor
        moments = partition.assign(cuda.upload(centers))
        want_weights, want_residuals = exact_moments(X, weights, centers)
        assert_allclose(cuda.download(moments.weights), want_weights, rtol=5e-16)
        assert_allclose(cuda.download(moments.residuals), want_residuals, rtol=5e-16)


def test_identical_rows_on_their_centre_leave_no_residual(cuda, rng):
    centers = rng.standard_normal((5, 9)) * 10.0 ** rng.integers(-9, 9, (5, 1))
    block = cuda.block(cuda.upload(centers[rng.integers(0, 5, 700)])).weighted(rng.random(700))
    partition = block.partition(5)
    partition.assign(cuda.upload(centers[::-1] * 1.5))
    assert not cuda.download(partition.assign(cuda.upload(centers)).residuals).any()


@pytest.mark.parametrize("d", [2, 20])
def test_only_rows_near_a_boundary_are_searched_again(card, d, rng):
    X, centers = rng.standard_normal((2500, d), np.float32), rng.standard_normal((10, d))
    search = NearestSearch(Points(card, card.upload(X)), 10, skipping=True)
    search.run(card.upload(centers))
    for step, fewest, most in [(0, 0, 100), (1e-3, 1, 250), (1e-3, 1, 400), (10, 2500, 2500)]:
        centers = centers + step * rng.standard_normal((10, d))
        assert fewest <= card.download(search.run(card.upload(centers)))[Tally.N_ACTIVE] <= most
        assert_array_equal(card.download(search.labels), reference.nearest(X, centers))


def test_a_centre_that_creeps_up_on_rows_takes_them_in_time(card):
    X = np.zeros((300, 8))
    X[:, 0] = np.linspace(0, 1, 300)
    partition = card.block(card.upload(X)).partition(2)
    for position in np.linspace(2.5, 0.1, 30):
        centers = np.outer([0, position], np.eye(8)[0])
        partition.assign(card.upload(centers))
        assert_array_equal(card.download(partition.labels), reference.nearest(X, centers))


def run_lloyd(device, X, weights, k):
    block = device.block(device.upload(X)).weighted(weights)
    partition, centers, shifts = block.partition(k), device.upload(X[:k].astype(np.float64)), []
    for _ in range(3):
        centers, sq_shift, *_ = device.move_centers(centers, partition.assign(centers), False)
        shifts.append(sq_shift)
    inertia = block.inertia(centers, partition.labels)
    return device.download(centers).tobytes(), shifts, inertia, block.survey().variances.tobytes()


@pytest.mark.parametrize(("d", "k"), [(3, 7), (40, 70)])
def test_any_schedule_and_card_size_give_the_same_bits(cuda, d, k, rng, monkeypatch):
    X, weights = rng.standard_normal((1100, d), np.float32), rng.random(1100)
    first = run_lloyd(cuda, X, weights, k)
    for seed, n_multiprocessors in [(0, 1), (7, 3), (8, 50)]:
        monkeypatch.setattr(cuda, "n_multiprocessors", n_multiprocessors)
        with emulator.emulating(seed=seed):
            assert run_lloyd(cuda, X, weights, k) == first


def test_an_iteration_waits_once(emulated, rng):
    X, _ = groups(rng, 5 * np.eye(3, 16), 100, 1.0)
    before = emulator.waits()
    block = emulated.block(emulated.upload(X))
    block.survey()
    partition, centers = block.weighted(np.ones(300)).partition(3), emulated.upload(X[:3])
    assert emulator.waits() == before + 1
    for iteration in range(3):
        moments = partition.assign(centers)
        assert emulator.waits() == before + 1 + iteration
        centers = emulated.move_centers(centers, moments, False).centers
    assert emulator.waits() == before + 4


def test_a_mini_batch_does_not_wait(emulated, rng):
    X, rows = rng.standard_normal((500, 16)), rng.integers(0, 500, 64)
    block = emulated.block(emulated.upload(X))
    block.survey()
    before, partition = emulator.waits(), block.take(rows).partition(4)
    partition.assign(emulated.upload(X[:4]))
    assert emulator.waits() == before
    assert_array_equal(emulated.download(partition.labels), reference.nearest(X[rows], X[:4]))
