"""The primitives of soft clustering, on every device and dtype, against the float64 reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from gpuclust.engine import host, reference
from gpuclust.engine.contract import Fuzzy, Gaussians
from tests.engine.test_contract import block_of, dtypes
from tests.reference.inputs import awkward

COVARIANCE_KINDS = ["full", "tied", "diag", "spherical"]
covariance_kinds = pytest.mark.parametrize("kind", COVARIANCE_KINDS)
TOLERANCE = {np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-10}


def mixture(kind, n, d, k, dtype, rng, apart=1.0, origin=0.0):
    """Return rows, and a model near the one that made them."""
    means = origin + apart * rng.standard_normal((k, d))
    X = (means[rng.integers(0, k, n)] + rng.standard_normal((n, d))).astype(dtype)
    scales = rng.uniform(0.8, 1.25, (k, d))
    triangles = np.tril(rng.standard_normal((k, d, d)) * 0.3 / d**0.5, -1) + scales[:, None] * np.eye(d)
    whiteners = {"full": triangles, "tied": triangles[0], "diag": scales, "spherical": scales[:, 0].copy()}[
        kind
    ]
    return X, Gaussians(kind, means, whiteners, rng.uniform(-3, 0, k) - d, np.dtype(dtype))


def check_statistics(found, X, shares, anchors, kind, tolerance, noise=0.0):
    """``noise`` is the weight that may be put on any row without being an error."""
    want = reference.statistics(X, shares, anchors, "diag" if kind == "fuzzy" else kind)
    sizes = reference.statistics(X, shares * tolerance + noise, anchors, "diag")
    spreads = np.sqrt(sizes.scatter)
    assert (np.abs(found.weights - want.weights) <= sizes.weights).all()
    assert (np.abs(found.residuals - want.residuals) <= spreads * np.sqrt(sizes.weights)[:, None]).all()
    if kind != "fuzzy":
        outer = spreads[:, :, None] * spreads[:, None]
        allowed = {
            "full": outer,
            "tied": outer.sum(axis=0),
            "diag": sizes.scatter,
            "spherical": sizes.scatter.sum(axis=1),
        }
        assert found.scatter.shape == want.scatter.shape
        assert (np.abs(found.scatter - want.scatter) <= allowed[kind]).all()
    if kind in ("full", "tied"):
        assert_array_equal(found.scatter, found.scatter.swapaxes(-1, -2))


def check_gaussians(device, X, model, weights=None, anchors=None):
    block, tolerance = block_of(device, X, weights), TOLERANCE[model.dtype]
    joint, shares = reference.joint_log_densities(X, model), reference.responsibilities(X, model)
    each, slack = logsumexp(joint, axis=1), tolerance * max(1, np.abs(joint.max(axis=1)).max())
    assert_array_equal(device.download(block.likeliest(model)), joint.argmax(axis=1))
    for is_joint, want in [(False, each), (True, joint.max(axis=1))]:
        found = device.download(block.log_likelihoods(model, is_joint))
        assert found.dtype == model.dtype
        assert_allclose(found, want, rtol=tolerance, atol=tolerance)
    found = device.download(block.responsibilities(model))
    assert found.dtype == model.dtype
    assert_allclose(found, shares, rtol=4 * slack, atol=tolerance**2)
    weights, anchors = (
        np.ones(len(X)) if weights is None else weights,
        model.means if anchors is None else anchors,
    )
    sums = block.expectations(model, anchors)
    assert_allclose(sums.objective, weights @ each, atol=slack * weights.sum(), rtol=0)
    check_statistics(
        sums, X, shares * weights[:, None], anchors, model.kind, 4 * slack, tolerance**2 * weights[:, None]
    )


@covariance_kinds
@dtypes
@pytest.mark.parametrize(
    ("d", "apart", "origin"),
    [(1, 2, 0), (3, 1, 12_000), (16, 0.3, 0), (37, 1e5, 0), (70, 0.2, 0), (70, 1, 0)],
)
def test_gaussians(device, kind, dtype, d, apart, origin, rng):
    X, model = mixture(kind, 259, d, 6, dtype, rng, apart, origin)
    check_gaussians(device, X, model, rng.integers(0, 3, 259) * rng.random(259), model.means + 0.5)


@given(
    kind=st.sampled_from(COVARIANCE_KINDS),
    n=st.sampled_from([1, 2, 31, 33, 129]),
    d=st.sampled_from([1, 2, 4, 5, 8, 9, 17, 32, 33, 65]),
    k=st.sampled_from([1, 2, 5, 17, 33]),
    dtype=st.sampled_from([np.float32, np.float64]),
    apart=st.sampled_from([0.1, 3]),
)
def test_any_shape(device, kind, n, d, k, dtype, apart):
    check_gaussians(device, *mixture(kind, n, d, k, dtype, np.random.default_rng(n + d), apart))


@covariance_kinds
@pytest.mark.parametrize("size", ["many rows", "many columns", "many components"])
def test_large_sizes(device, sized, kind, size, rng):
    shapes = {
        "many rows": (sized(70_001, 4_100), 3, 4),
        "many columns": (40, 1024 if kind in ("diag", "spherical") else sized(1024, 200), 2),
        "many components": (sized(300, 40), 2, sized(4096, 300)),
    }
    check_gaussians(device, *mixture(kind, *shapes[size], np.float32, rng))


@covariance_kinds
@pytest.mark.parametrize("d", [2, 41])
def test_twins_tie_to_the_first_and_weightless_components_get_nothing(device, kind, d, rng):
    X, model = mixture(kind, 300, d, 4, np.float32, rng)
    order = [0, 1, 1, 3]
    whiteners = model.whiteners if kind == "tied" else model.whiteners[order]
    offsets = np.array([-np.inf, -d, -d, -d])
    check_gaussians(device, X, Gaussians(kind, model.means[order], whiteners, offsets, model.dtype))


@pytest.mark.parametrize("rows", ["sentinels", "heavy tails", "bursts", "tiny", "huge"])
def test_wide_shortlists_on_awkward_rows(device, rows, rng):
    X, model = awkward(rows, 300, 45), mixture("full", 1, 45, 5, np.float64, rng)[1]
    spreads = np.median(np.abs(X - np.median(X, axis=0)), axis=0) * 10.0 ** rng.integers(-2, 2, (5, 1, 1))
    model = model._replace(means=X[:5].copy(), whiteners=model.whiteners / spreads)
    found = device.download(block_of(device, X).log_likelihoods(model, False))
    assert_allclose(found, logsumexp(reference.joint_log_densities(X, model), axis=1), rtol=1e-10)


@covariance_kinds
def test_float32_rows_can_have_float64_results(device, kind, rng):
    X, model = mixture(kind, 100, 5, 3, np.float32, rng)
    check_gaussians(device, X, model._replace(dtype=np.dtype(np.float64)))


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_float32_rows_in_a_plane(device, kind, rng):
    pairs = rng.integers(0, 2000, (300, 2))
    X = np.column_stack([pairs, pairs.sum(axis=1)]).astype(np.float32)
    whitener = np.linalg.inv(np.linalg.cholesky(np.cov(X.T.astype(float)) + 1e-6 * np.eye(3))) * np.tri(3)
    whiteners = whitener if kind == "tied" else np.stack([whitener] * 2)
    model = Gaussians(kind, X[:2].astype(float), whiteners, np.full(2, -9.0), X.dtype)
    check_gaussians(device, X, model)
    normal = np.array([1, 1, -1])
    assert np.abs(normal @ block_of(device, X).expectations(model, model.means).scatter @ normal).max() < 1e-5


@covariance_kinds
@pytest.mark.parametrize("rows", ["normal", "offset", "bursts", "sentinels", "tiny"])
@dtypes
def test_statistics_of_given_memberships(device, kind, rows, dtype, rng):
    X, weights = awkward(rows, 300, 11, dtype), rng.random(300)
    anchors, block = X[:5].astype(np.float64), block_of(device, X, weights)
    labels, table = rng.integers(0, 4, 300, np.int32), rng.random((300, 5))
    for memberships, shares in [(labels, np.eye(5)[labels]), (table, table)]:
        found = block.statistics(device.upload(memberships), anchors, kind)
        check_statistics(
            found,
            X,
            shares * weights[:, None],
            anchors,
            kind,
            1e-12 if kind in ("full", "tied") else TOLERANCE[X.dtype],
        )


@dtypes
@pytest.mark.parametrize("rows", ["normal", "duplicates", "offset", "bursts", "tiny", "huge"])
@pytest.mark.parametrize(("d", "m"), [(1, 2.0), (5, 1.1), (40, 3.5)])
def test_fuzzy(device, dtype, rows, d, m, rng):
    X, weights = awkward(rows, 150, d, dtype), rng.random(150)
    model = Fuzzy(np.vstack([X[[0, 0, 1]], X[2:5].astype(float) / 2 + X[5:8] / 2]), m, X.dtype)
    block, shares, tolerance = (
        block_of(device, X, weights),
        reference.responsibilities(X, model),
        TOLERANCE[X.dtype] * m / (m - 1),
    )
    assert_allclose(device.download(block.responsibilities(model)), shares, rtol=tolerance, atol=1e-30)
    sums, raised = block.expectations(model, model.means), weights[:, None] * shares**m
    assert_allclose(sums.objective, (raised * reference.sq_distances(X, model.means)).sum(), rtol=tolerance)
    check_statistics(sums, X, raised, model.means, "fuzzy", m * tolerance, 1e-30)


@pytest.mark.parametrize("d", [1, 2, 7, 16, 17, 32, 33, 100])
def test_whiteners_invert_the_cholesky_factor(d, rng):
    roots = rng.standard_normal((3, d, 2 * d + 3))
    matrices = roots @ roots.swapaxes(1, 2)
    matrices[2, -1] = matrices[2, :, -1] = 0
    found, floored = host.whiteners(matrices, np.full((3, d), 1e-8))
    matrices[2, -1, -1] = 1e-8
    assert_allclose(found, np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-12, rtol=1e-12)
    assert floored.tolist() == [False, False, True]
