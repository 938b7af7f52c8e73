"""The neighbour index, on every device, dtype and way of searching, against the float64 reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpuclust.engine import reference
from tests.engine.test_contract import block_of, kinds
from tests.reference.inputs import KINDS, awkward, groups

# Widths and orders that reach the grid, the tree, the filtered tiles and the plain tiles.
spaces = pytest.mark.parametrize(
    ("d", "p", "dtype"),
    [
        (1, 2, "f8"),
        (2, 2, "f4"),
        (3, 1, "f8"),
        (7, 2, "f8"),
        (5, np.inf, "f4"),
        (48, 2, "f4"),
        (41, 2, "f8"),
        (40, 1, "f4"),
    ],
)


def a_distance(distances, share):
    """One that occurs, so that some pairs lie exactly on the radius."""
    return float(np.quantile(distances, share, method="lower"))


def check_radius(device, block, p, distances, radius, weights, enough, terms=None):
    index, within = block.weighted(weights).index(p, terms), distances <= radius
    weights = np.ones(len(within)) if weights is None else weights
    found, want = device.download(index.weights_within(radius, enough)), within @ weights
    assert_array_equal(np.minimum(found, enough), np.minimum(want, enough))
    labels, core_rows, core_labels = map(device.download, index.radius_components(radius, enough))
    want_labels, want_core = reference.dbscan(within, weights, enough)
    assert_array_equal(core_rows, want_core)
    assert_array_equal(labels, want_labels)
    assert_array_equal(core_labels, want_labels[want_core])


def check_forest(device, index, distances, cores):
    edges = np.maximum(distances, np.maximum.outer(cores, cores))
    forest, n_components, members = index.forest(device.upload(cores)), len(cores), np.arange(len(cores))
    while n_components > 1:
        links = forest.cheapest_edges()
        linked = np.flatnonzero(links.foreign >= 0)
        rows, others, weights = (field[linked] for field in links[1:])
        assert len(linked) >= n_components - 1 == len(links.foreign) - 1
        assert len(set(members[rows])) == len(linked)
        assert (members[rows] != members[others]).all()
        assert_array_equal(weights, edges[rows, others])
        cheapest = np.full(len(cores), np.inf)
        np.minimum.at(cheapest, members, np.where(members[:, None] != members, edges, np.inf).min(axis=1))
        assert_array_equal(weights, cheapest[members[rows]])
        members = joined(len(cores), members[rows], members[others])[1][members]
        n_components, renumbered = joined(n_components, linked, links.foreign[linked])
        assert n_components == len(set(members))
        forest.merge(renumbered.astype(np.int32), n_components)


def joined(n, a, b):
    return connected_components(coo_array((np.ones(len(a)), (a, b)), (n, n)), directed=False)


def check_order(device, index, p, distances, cores, radius):
    cores, root = np.where(cores <= radius, cores, np.inf), np.sqrt if p == 2 else np.asarray
    want = reference.reachability_order(root(distances), root(cores), distances <= radius)
    for found, wanted in zip(index.reachability_order(device.upload(cores), radius), want, strict=True):
        assert_array_equal(found, wanted)


def check_queries(device, index, X, queries, p, rng, terms=None):
    distances, asked = reference.reduced_distances(queries, X, p, terms), block_of(device, queries)
    radius, labels, k = a_distance(distances, 0.02), rng.integers(0, 9, len(X), np.int32), min(4, len(X))
    lowest = np.where(distances <= radius, labels, 9).min(axis=1)
    found = device.download(index.lowest_within(asked, radius, device.upload(labels)))
    assert_array_equal(found, np.where(lowest < 9, lowest, -1))
    for enough in (3, np.inf):
        found = device.download(index.weights_within(radius, enough, asked))
        assert_array_equal(np.minimum(found, enough), np.minimum((distances <= radius).sum(axis=1), enough))
    assert_array_equal(device.download(index.kth_distances(k, asked)), np.sort(distances)[:, k - 1])
    cores = rng.choice([0, radius, np.inf], len(X))
    reach = np.maximum(distances, cores)
    rows, values = map(device.download, index.nearest_reachable(asked, device.upload(cores)))
    assert_array_equal(values, reach.min(axis=1))
    assert_array_equal(rows, np.where(np.isfinite(values), reach.argmin(axis=1), -1))


@kinds
@spaces
def test_radius_searches(device, kind, d, p, dtype, rng):
    X = awkward(kind, 301, d, dtype)
    distances, block = reference.reduced_distances(X, X, p), block_of(device, X)
    check_radius(device, block, p, distances, a_distance(distances, 0.012), None, 4)
    check_radius(device, block, p, distances, a_distance(distances, 0.2), rng.integers(-1, 4, 301) / 2, 45)


@kinds
@spaces
def test_nearest_searches(device, kind, d, p, dtype, rng):
    X = awkward(kind, 210, d, dtype)
    distances, index = reference.reduced_distances(X, X, p), block_of(device, X).index(p)
    ranked = np.sort(distances)
    for k in (70, 5):
        assert_array_equal(device.download(index.kth_distances(k)), ranked[:, k - 1])
    check_forest(device, index, distances, ranked[:, 4].copy())
    check_order(device, index, p, distances, ranked[:, 4], rng.choice([np.inf, a_distance(distances, 0.03)]))
    check_queries(device, index, X, X[:40].astype(float) / 2 + X[20:60] / 2, p, rng)


@given(
    n=st.sampled_from([1, 2, 3, 16, 17, 33, 65, 130]),
    d=st.sampled_from([1, 2, 3, 4, 9, 17, 33, 70]),
    p=st.sampled_from([2, 2, 1, np.inf]),
    kind=st.sampled_from(list(KINDS)),
    dtype=st.sampled_from(["f4", "f8"]),
    k=st.sampled_from([1, 2, 9, 33, 999]),
    share=st.sampled_from([0, 0.05, 1]),
    seed=st.integers(0, 99),
)
def test_any_shape(device, n, d, p, kind, dtype, k, share, seed):
    X, k, rng = awkward(kind, n, d, dtype, seed), min(k, n), np.random.default_rng(seed)
    distances, block = reference.reduced_distances(X, X, p), block_of(device, X)
    index, cores, radius = block.index(p), np.sort(distances)[:, k - 1].copy(), a_distance(distances, share)
    check_radius(device, block, p, distances, radius, None, k)
    check_forest(device, index, distances, cores * rng.choice([0, 1, 3]))
    assert_array_equal(device.download(index.kth_distances(k)), cores)
    check_order(device, index, p, distances, cores, radius)
    check_queries(device, index, X, awkward(kind, 5, d, "f4", seed + 1), p, rng)


@pytest.mark.parametrize("d", [2, 6, 50])
def test_many_rows_in_groups(device, sized, d, rng):
    X = groups(rng, 5 * rng.standard_normal((12, d)), sized(250, 70), 1.0)[0].round(1)
    distances, block = reference.sq_distances(X, X), block_of(device, X)
    index, cores = block.index(2), np.sort(distances)[:, 5].copy()
    check_radius(device, block, 2, distances, a_distance(cores, 0.6), None, 6)
    assert_array_equal(device.download(index.kth_distances(6)), cores)
    check_forest(device, index, distances, cores)
    check_order(device, index, 2, distances, cores, np.inf)


@pytest.mark.parametrize("p", [0.5, 1.5, 3])
@pytest.mark.parametrize("d", [2, 40])
def test_other_orders(device, p, d, rng):
    X = rng.standard_normal((200, d))[rng.integers(0, 200, 200)]
    distances, block = reference.reduced_distances(X, X, p), block_of(device, X)
    assert_allclose(device.download(block.index(p).kth_distances(2)), np.sort(distances)[:, 1], rtol=1e-13)
    check_radius(device, block, p, distances, a_distance(distances, 0.02) * (1 + 1e-9), None, 5)


@pytest.mark.parametrize("d", [3, 50])
def test_on_the_unit_sphere(device, d, rng):
    X = (rng.standard_normal((200, d)) * 10.0 ** rng.integers(-9, 9, (200, 1))).astype(np.float32)
    points, block = reference.unit_rows(X), block_of(device, X).on_unit_sphere()
    distances = reference.sq_distances(points, points)
    check_radius(device, block, 2, distances, a_distance(distances, 0.015), None, 4)
    found = block.index(2).kth_distances(3, block.take(device.upload(np.arange(50))))
    assert_array_equal(device.download(found), np.sort(distances)[:50, 2])


@kinds
@pytest.mark.parametrize(("d", "dtype"), [(1, "f8"), (3, "f4"), (9, "f8"), (50, "f4")])
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_ball_sums(device, kind, d, dtype, share, rng):
    X, weights = awkward(kind, 300, d, dtype), rng.integers(0, 4, 300) / 2
    centers = X[:70].astype(float) / 2 + X[rng.integers(0, 70, 70)] / 2
    distances = reference.sq_distances(centers, X)
    radius = a_distance(distances, share)
    found, sums = block_of(device, X, weights).index(2).ball_sums(centers, radius)
    inside = (distances <= radius) * weights
    assert_array_equal(found, inside.sum(axis=1))
    want = np.einsum("cn,cnd->cd", inside, X - centers[:, None])
    assert (np.abs(sums - want) <= 1e-12 * radius**0.5 * found[:, None]).all()
