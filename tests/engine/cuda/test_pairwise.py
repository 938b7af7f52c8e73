import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import DISTANCE_TOLERANCE


def pairwise(device, X, Y, squared=False):
    blocks = [device.block(device.upload(points)) for points in (X, Y)]
    return device.download(blocks[0].pairwise(blocks[1], squared))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n", "m", "d"), [(1, 1, 1), (63, 513, 8), (65, 1100, 9), (129, 65, 16), (64, 130, 25)]
)
def test_tile_edges(turing, n, m, d, dtype, rng):
    X, Y = (rng.integers(-9, 9, (count, d)).astype(dtype) for count in (n, m))
    assert_array_equal(pairwise(turing, X, Y, squared=True), reference.sq_distances(X, Y))


def test_wide_float32_rows_do_not_lose_their_small_terms(cuda):
    X = np.zeros((2, 20_000), np.float32)
    X[1], X[1, 0] = 2.4e-4, 1  # each square is just under half a unit in the last place of 1
    assert_allclose(pairwise(cuda, X, X, squared=True), reference.sq_distances(X, X), rtol=2e-6)


@pytest.mark.parametrize(
    ("dtype", "exponent"), [(np.float32, -130), (np.float32, 120), (np.float64, -1000), (np.float64, 460)]
)
def test_distances_whose_squares_the_dtype_cannot_hold(cuda, dtype, exponent, rng):
    whole = rng.integers(-9, 9, (20, 5))
    X = np.ldexp(whole, exponent).astype(dtype)
    want = np.ldexp(np.sqrt(reference.sq_distances(whole, whole)), exponent)
    assert_allclose(pairwise(cuda, X, X), want, rtol=DISTANCE_TOLERANCE[np.dtype(dtype)])


def test_scaled_rows_at_every_angle_from_unscaled_ones(cuda, rng):
    X = (7 + rng.standard_normal((90, 6)) * np.logspace(-7, 1, 90)[:, None]).astype(np.float32)
    points = reference.unit_rows(X)
    Y = points[::9].astype(np.float32)
    got = cuda.block(cuda.upload(X)).on_unit_sphere().pairwise(cuda.block(cuda.upload(Y)), True)
    assert_allclose(cuda.download(got), reference.sq_distances(points, Y), rtol=1e-4)
