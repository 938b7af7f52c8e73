import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose

from gpuclust.engine import devices, reference
from gpuclust.metrics import pairwise_distances
from tests import emulator
from tests.emulator.machine import emulating


@pytest.mark.parametrize("metric", ["euclidean", "l2", "sqeuclidean"])
def test_scikit_learns_values(device, metric, rng):
    X, Y = rng.random((70, 20)), rng.random((33, 20))
    assert_allclose(
        pairwise_distances(X, Y, metric), sklearn.metrics.pairwise_distances(X, Y, metric), rtol=1e-9
    )


@pytest.mark.parametrize(
    ("unit", "origin", "dtype"),
    [(1e-4, [40.75, -73.98], np.float32), (1, [1.7e9, 0], np.float64), (1e-10, 0, np.float64)],
)
def test_the_origin_and_the_unit_do_not_matter(device, unit, origin, dtype, rng):
    X = (rng.standard_normal((150, 2)) * unit + origin).astype(dtype)
    assert_allclose(
        pairwise_distances(X), reference.sq_distances(X, X) ** 0.5, rtol=1e-4 if dtype == np.float32 else 1e-9
    )


@pytest.mark.parametrize(
    ("x", "y", "result"),
    [("f4", "f4", "f4"), ("f4", "f8", "f8"), ("f8", "f4", "f8"), ("u1", "u1", "f8"), ("f4", "i2", "f8")],
)
def test_the_result_is_float32_only_if_both_inputs_are(device, x, y, result):
    distances = pairwise_distances(np.array([[0, 200]], x), np.array([[3, 204]], y))
    assert distances.dtype == result
    assert distances.tolist() == [[5]]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Incompatible dimension"):
        pairwise_distances(np.eye(2), np.eye(3))
    with pytest.raises(ValueError, match="Input Y contains NaN at row 0, column 1"):
        pairwise_distances(np.eye(2), [[0, np.nan]])
    with pytest.raises(ValueError, match="'metric' parameter"):
        pairwise_distances(np.eye(2), metric="furlongs")


@pytest.mark.gpu
def test_cumls_values(rng):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    X, Y = rng.random((300, 40)), rng.random((200, 40))
    assert_allclose(pairwise_distances(X, Y, device="cuda"), cuml.metrics.pairwise_distances(X, Y), rtol=1e-6)
    for metric in ("manhattan", "chebyshev", "cosine", "correlation", "hamming"):
        want = cuml.metrics.pairwise_distances(X.round(1), Y.round(1), metric)
        assert_allclose(pairwise_distances(X.round(1), Y.round(1), metric, device="cuda"), want, rtol=1e-6)


def test_input_on_a_card_that_is_not_current(cuda):
    if not emulator.installed():
        pytest.skip("needs a second card")
    with emulating(n_cards=2):
        found = pairwise_distances(devices.cuda(1).upload(np.eye(2, dtype=np.float32)), metric="manhattan")
        assert (found.dtype, devices.cuda(1).download(found).tolist()) == (np.float32, [[0, 2], [2, 0]])
