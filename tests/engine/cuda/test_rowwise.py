"""The survey, and the primitives that read each row once, at every team size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine.contract import Moments

widths = pytest.mark.parametrize("d", [1, 9, 17, 33, 70, 300])


@widths
def test_take_and_own_distances(cuda, d, rng):
    X, rows = rng.standard_normal((50, d), np.float32), rng.integers(0, 50, 131)
    taken = cuda.block(cuda.upload(X)).take(rows)
    assert_array_equal(cuda.download(taken.X), X[rows])
    centers, labels = rng.standard_normal((3, d)), rng.integers(0, 3, 131, np.int32)
    got = cuda.download(taken.own_sq_distances(cuda.upload(centers), cuda.upload(labels)))
    assert_allclose(got, ((X[rows] - centers[labels]) ** 2).sum(axis=1), rtol=1e-14)


@pytest.mark.parametrize("row", [-1, 5])
def test_take_refuses_rows_that_do_not_exist(cuda, row):
    with pytest.raises(IndexError, match=r"in \[0, 5\)"):
        cuda.block(cuda.upload(np.ones((5, 2)))).take(np.array([0, row]))


@widths
def test_move_many_centers_on_the_sphere(cuda, d, rng):
    centers, residuals = rng.standard_normal((2, 270, d))
    weights = rng.integers(0, 3, 270) * 1.0
    moments = Moments(*map(cuda.upload, (weights, residuals, np.array([2**40]))))
    move = cuda.move_centers(cuda.upload(centers), moments, True)
    means = centers + residuals / np.maximum(weights, 1)[:, None]
    want = np.where(weights[:, None] > 0, means / np.linalg.norm(means, axis=1, keepdims=True), centers)
    assert_allclose(cuda.download(move.centers), want, rtol=1e-14)
    assert move[1:] == (pytest.approx(((want - centers) ** 2).sum()), 2**40, (weights == 0).sum())


@pytest.mark.parametrize(("n", "d"), [(1, 1), (2, 300), (5000, 1), (333, 7)])
def test_survey_of_timestamps_after_a_stray_first_row(cuda, n, d, rng):
    fractions = rng.integers(0, 1024, (n, d)) / 1024
    fractions[0] += 4096
    survey = cuda.block(cuda.upload(1.7e9 + fractions)).survey()
    assert survey.largest == 1.7e9 + fractions.max()
    assert_allclose(survey.means, 1.7e9 + fractions.mean(axis=0), rtol=3e-16)
    assert_allclose(survey.variances, fractions.var(axis=0), rtol=1e-13)
