"""Every primitive, on every device and dtype, against the float64 reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import DISTANCE_TOLERANCE, Moments
from tests.reference.inputs import KINDS, awkward

kinds = pytest.mark.parametrize("kind", KINDS)
dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
widths = pytest.mark.parametrize("d", [1, 3, 16, 45])


def block_of(device, X, weights=None):
    return device.block(device.upload(X)).weighted(weights)


def centers_near(X, k, rng):
    """Rows and midpoints of rows, which make exact ties, with one centre repeated."""
    centers = X[rng.integers(0, len(X), k)].astype(np.float64)
    centers[1::2] = (centers[1::2] + X[rng.integers(0, len(X), k // 2)]) / 2
    centers[-1] = centers[0]
    return centers


def check_assignment(device, partition, X, weights, centers):
    moments = partition.assign(device.upload(centers))
    labels = reference.nearest(X, centers)
    assert_array_equal(device.download(partition.labels), labels)
    want_weights, want_residuals = reference.moments(X, weights, centers)
    assert_allclose(device.download(moments.weights), want_weights, rtol=1e-10)
    sizes = np.bincount(labels, weights * np.linalg.norm(X - centers[labels], axis=1), len(centers))
    assert (np.abs(device.download(moments.residuals) - want_residuals) <= 1e-10 * sizes[:, None]).all()
    return moments, labels


def check_distances(got, A, B, squared):
    want = reference.sq_distances(A, B) ** (1 if squared else 0.5)
    limits = np.finfo(got.dtype)
    held = (want == 0) | ((want > 1e3 * float(limits.tiny)) & (want < float(limits.max) / 2))
    assert_allclose(got[held], want[held], rtol=DISTANCE_TOLERANCE[got.dtype])


@kinds
@dtypes
@widths
def test_nearest(device, kind, dtype, d, rng):
    X = awkward(kind, 259, d, dtype)
    centers = centers_near(X, 37, rng)
    labels = device.download(block_of(device, X).nearest(device.upload(centers)))
    assert labels.dtype == np.int32
    assert_array_equal(labels, reference.nearest(X, centers))


@given(
    n=st.sampled_from([1, 2, 15, 17, 63, 64, 65, 129, 257]),
    d=st.sampled_from([1, 2, 4, 7, 8, 9, 12, 13, 17, 31, 32, 33, 65, 130]),
    k=st.sampled_from([1, 2, 3, 5, 31, 33, 65, 130]),
    kind=st.sampled_from(list(KINDS)),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 999),
)
def test_any_shape(device, n, d, k, kind, dtype, seed):
    X = awkward(kind, n, d, dtype, seed)
    centers, block = centers_near(X, k, np.random.default_rng(seed)), block_of(device, X)
    _, labels = check_assignment(device, block.partition(k), X, np.ones(n), centers)
    assert_array_equal(device.download(block.nearest(device.upload(centers))), labels)
    Y = centers.astype(dtype)
    check_distances(device.download(block.pairwise(block_of(device, Y), False)), X, Y, False)


@pytest.mark.parametrize("d", [2, 12, 13, 64, 300])
def test_rows_a_hair_off_the_boundary(device, d, rng):
    centers = rng.standard_normal((6, d))
    a, b = centers[rng.integers(0, 6, (2, 400))]
    X = (a + b) / 2 + (a - b) * rng.choice([-1, 1], (400, 1)) * 10.0 ** rng.uniform(-17, -2, (400, 1))
    assert_array_equal(
        device.download(block_of(device, X).nearest(device.upload(centers))), reference.nearest(X, centers)
    )


@widths
def test_centers_far_from_every_row(device, d, rng):
    X = rng.standard_normal((100, d))
    centers = rng.standard_normal((5, d)) * 10.0 ** np.array([60, 14, 13, 13, 100])[:, None]
    assert_array_equal(
        device.download(block_of(device, X).nearest(device.upload(centers))), reference.nearest(X, centers)
    )


@kinds
@dtypes
@pytest.mark.parametrize("d", [2, 20])
def test_partition_through_a_run(device, kind, dtype, d, rng):
    X, weights = awkward(kind, 400, d, dtype), rng.integers(0, 4, 400) * rng.random(400)
    centers, before = centers_near(X, 9, rng), -1
    partition = block_of(device, X, weights).partition(9)
    for step in range(9):
        moments, labels = check_assignment(device, partition, X, weights, centers)
        move = device.move_centers(device.upload(centers), moments, False)
        assert move.n_moved == (labels != before).sum()
        assert move.n_empty == (np.bincount(labels, weights, 9) == 0).sum()
        centers, before = device.download(move.centers).copy(), labels
        if step == 5:
            centers[3] = X[7]


@pytest.mark.parametrize(("value", "weight"), [(1e30, 1.0), (50.0, 1e15)])
def test_an_outlier_that_leaves_takes_no_digits_along(device, value, weight, rng):
    X, weights = rng.standard_normal((300, 3)), rng.random(300)
    X[17], weights[17] = value, weight
    partition = block_of(device, X, weights).partition(2)
    check_assignment(device, partition, X, weights, np.array([[0.1, 0, 0], [-1e31, 0, 0]]))
    check_assignment(device, partition, X, weights, np.array([[0.1, 0, 0], X[17]]))


def test_many_rows(device, sized, rng):
    n = sized(150_001, 5_001)
    X = rng.standard_normal((n, 5), np.float32)
    centers, partition = centers_near(X, 11, rng), block_of(device, X).partition(11)
    for _ in range(3):
        moments, _ = check_assignment(device, partition, X, np.ones(n), centers)
        centers = device.download(device.move_centers(device.upload(centers), moments, False).centers)


@pytest.mark.parametrize("spherical", [False, True])
def test_move_centers(device, spherical):
    centers = np.array([[1.0, 0], [0, 1], [0.6, 0.8]])
    arrays = np.array([2.0, 0, 4]), np.array([[4.0, 8], [0, 0], [-2.4, -3.2]]), np.array([5])
    move = device.move_centers(device.upload(centers), Moments(*map(device.upload, arrays)), spherical)
    want = np.array([[0.6, 0.8], [0, 1], [0.6, 0.8]] if spherical else [[3, 4], [0, 1], [0, 0]])
    assert_allclose(device.download(move.centers), want, rtol=1e-15)
    assert move[1:] == (pytest.approx(((want - centers) ** 2).sum()), 5, 1)


def choose_seeds(device, block, uniforms):
    seeder = block.seeder(*uniforms.shape)
    for trials in uniforms:
        seeder.add_best(seeder.draw(device.upload(trials)))
    return seeder.chosen().tolist()


@kinds
@dtypes
@pytest.mark.parametrize(
    ("d", "weighted", "n_trials"), [(1, False, 1), (3, True, 5), (45, False, 4), (20, True, 19)]
)
def test_seeds(device, kind, dtype, d, weighted, n_trials, rng):
    X, uniforms = awkward(kind, 333, d, dtype), rng.random((10, n_trials))
    weights = rng.integers(0, 3, 333) * rng.random(333) if weighted else None
    want = reference.seeds(X, np.ones(333) if weights is None else weights, uniforms)
    assert choose_seeds(device, block_of(device, X, weights), uniforms) == want


def test_seeds_among_many_rows(device, sized, rng):
    X, uniforms = rng.standard_normal((sized(100_003, 5_003), 14), np.float32), rng.random((6, 3))
    assert choose_seeds(device, block_of(device, X), uniforms) == reference.seeds(
        X, np.ones(len(X)), uniforms
    )


def test_extreme_draws_avoid_rows_that_cost_nothing(device, rng):
    weights = np.zeros(700)
    weights[130:390] = rng.random(260) + 0.1
    seeder = block_of(device, rng.random((700, 2)), weights).seeder(1, 2)
    assert device.download(seeder.draw(device.upload(np.array([0, 1 - 2.0**-53])))).tolist() == [130, 389]


@kinds
@dtypes
@pytest.mark.parametrize(("d", "squared"), [(1, False), (5, True), (17, True), (150, False)])
def test_pairwise(device, kind, dtype, d, squared):
    X = awkward(kind, 147, d, dtype)
    block = block_of(device, X)
    own = device.download(block.pairwise(None, squared))
    assert own.dtype == dtype
    assert_array_equal(own, own.T)
    check_distances(own, X, X, squared)
    check_distances(device.download(block.pairwise(block_of(device, X[:7]), squared)), X, X[:7], squared)


@dtypes
@pytest.mark.parametrize("d", [2, 40])
def test_primitives_on_the_unit_sphere(device, dtype, d, rng):
    X = ((1 + 1e-3 * rng.standard_normal((200, d))) * 10.0 ** rng.integers(-20, 20, (200, 1))).astype(dtype)
    X[5] = 0
    points, block = reference.unit_rows(X), block_of(device, X).on_unit_sphere()
    assert_array_equal(X * device.download(block.scales)[:, None], points)
    check_assignment(device, block.partition(8), points, np.ones(200), centers_near(points, 8, rng))
    check_distances(device.download(block.pairwise(block.take(np.arange(9)), True)), points, points[:9], True)
    uniforms = rng.random((5, 3))
    assert choose_seeds(device, block, uniforms) == reference.seeds(points, np.ones(200), uniforms)
    assert_allclose(block.survey().means, points.mean(axis=0), rtol=1e-12)


@kinds
@dtypes
def test_survey_and_own_distances(device, kind, dtype, rng):
    X, weights = awkward(kind, 1100, 11, dtype), rng.random(1100)
    block, exact = block_of(device, X, weights), X.astype(np.float64)
    survey = block.survey()
    assert survey.largest == np.abs(X).max()
    assert_allclose(survey.means, exact.mean(axis=0), atol=1e-12 * survey.largest)
    assert_allclose(survey.variances, (exact - exact[0]).var(axis=0), rtol=1e-9)
    centers, labels = centers_near(X, 4, rng), rng.integers(0, 4, 1100, np.int32)
    want, given = ((X - centers[labels]) ** 2).sum(axis=1), (device.upload(centers), device.upload(labels))
    assert_allclose(device.download(block.own_sq_distances(*given)), want, rtol=1e-13)
    assert_allclose(block.inertia(*given), weights @ want, rtol=1e-13)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (699, 10), (300, 4)])
def test_survey_sees_values_that_are_not_finite(device, bad, place):
    X = np.ones((700, 11), np.float32)
    X[place] = bad
    assert not np.isfinite(block_of(device, X).survey().largest)
