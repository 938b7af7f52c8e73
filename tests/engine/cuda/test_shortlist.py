"""The filter of Gaussian components never drops a pair that matters, and drops most that do not."""

import numpy as np
import pytest

from gpuclust.engine import reference
from gpuclust.engine.contract import Gaussians
from tests.engine.test_contract_soft import check_gaussians, mixture
from tests.reference.inputs import awkward

pytest.importorskip("cupy")

from gpuclust.engine.cuda import shortlist
from gpuclust.engine.cuda.mahalanobis import GaussianDistances
from gpuclust.engine.cuda.points import Points

# ROUND, QUADRATIC with squares and with all products, and WHITENED.
forms = pytest.mark.parametrize(("kind", "d"), [("spherical", 33), ("diag", 17), ("full", 5), ("full", 6)])


def marked_pairs(device, table, n):
    words = device.download(table.marks)[: -(-n // 32)]
    return (words[:, None] >> np.arange(32, dtype=np.uint32)[:, None] & 1).reshape(-1, table.k)[:n] == 1


def shortlist_and_check(device, X, model, cut=23.0):
    """Return the marked pairs, and how far each pair is under its row's best."""
    points = Points(device, device.upload(X))
    distances = GaussianDistances(points, model, cut)
    distances._shortlist.mark(points.X)
    marked, joint = marked_pairs(device, distances.table, len(X)), reference.joint_log_densities(X, model)
    under = joint.max(axis=1)[:, None] - joint
    assert marked[under <= cut].all()
    assert (device.download(distances.floors)[: len(X)] <= joint.max(axis=1)).all()
    return marked, under


@forms
def test_the_list_is_short(card, kind, d, rng):
    X, model = mixture(kind, 129, d, 67, np.float32, rng, apart=3, origin=500)
    marked, under = shortlist_and_check(card, X, model)
    assert not marked[under > 30 + under / 20].any()
    assert marked.mean() < 0.5


def test_matrices_wider_than_a_tile(card, rng):
    X, model = mixture("full", 40, 65, 5, np.float32, rng, apart=2)
    marked, under = shortlist_and_check(card, X, model)
    assert (marked == (under == 0)).all()


@pytest.mark.parametrize(("kind", "d"), [("diag", 17), ("full", 5), ("full", 6)])
def test_columns_of_unlike_sizes_do_not_lengthen_it(cuda, kind, d, rng):
    X, model = mixture(kind, 64, d, 12, np.float32, rng, apart=3)
    sizes = 2.0 ** rng.integers(-40, 40, d)
    stretched = model._replace(means=model.means * sizes, whiteners=model.whiteners / sizes)
    found, _ = shortlist_and_check(cuda, X * sizes.astype(np.float32), stretched)
    assert (found == shortlist_and_check(cuda, X, model)[0]).all()


@forms
def test_a_sentinel_row_and_component_do_not_lengthen_it_for_others(cuda, kind, d, rng):
    X, model = mixture(kind, 64, d, 12, np.float32, rng, apart=3)
    X[7, 0] = model.means[3, 0] = 1e30
    marked, under = shortlist_and_check(cuda, X, model)
    marked[7] = marked[:, 3] = False
    assert not marked[under > 60].any()


@forms
@pytest.mark.parametrize("rows", ["ties", "bursts", "heavy tails", "tiny", "huge", "constant"])
def test_awkward_rows_and_ill_conditioned_models(cuda, kind, d, rows, rng):
    X, whiteners = awkward(rows, 64, d), mixture(kind, 1, d, 12, np.float64, rng)[1].whiteners
    spreads = 10.0 ** rng.uniform(-3, 3, whiteners.shape[:2]) * (X.std() or 1)
    whiteners = (whiteners.T / spreads.T).T
    shortlist_and_check(cuda, X, Gaussians(kind, X[:12], whiteners, rng.uniform(-99, 99, 12), X.dtype), cut=0)


@forms
def test_calls_too_close_for_float32_go_to_float64(cuda, kind, d, rng):
    X, model = mixture(kind, 64, d, 1, np.float32, rng)
    means = model.means + 1e-10 * rng.standard_normal((8, d))
    check_gaussians(cuda, X, Gaussians(kind, means, model.whiteners[[0] * 8], np.zeros(8), X.dtype))


@forms
def test_it_changes_no_bit(cuda, monkeypatch, kind, d, rng):
    X, model = mixture(kind, 100, d, 9, np.float32, rng, apart=2)
    block = cuda.block(cuda.upload(X))
    filtered = block.expectations(model, model.means)
    monkeypatch.setattr(shortlist, "_FEWEST_COMPONENTS", 10)
    assert all(map(np.array_equal, filtered, block.expectations(model, model.means)))


def test_a_broken_bound_raises_at_the_next_wait(cuda, monkeypatch, rng):
    X, model = mixture("spherical", 64, 8, 5, np.float32, rng)
    block, lift = cuda.block(cuda.upload(X)), shortlist.Shortlist._lift
    raised = cuda.upload(model.offsets + 5)
    monkeypatch.setattr(
        shortlist.Shortlist, "_lift", lambda self, of: lift(self, of._replace(offsets=raised))
    )
    with pytest.raises(RuntimeError, match="outside its error bound"):
        block.expectations(model, model.means)
    with pytest.raises(RuntimeError, match="outside its error bound"):
        cuda.download(block.likeliest(model))
