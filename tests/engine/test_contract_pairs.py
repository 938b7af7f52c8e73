"""The primitives of linkages, medoids and graphs, on every device, against the float64 reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import DisjointSet

from gpuclust.engine import reference
from gpuclust.engine.contract import DISTANCE_TOLERANCE, Groups, Measure
from gpuclust.engine.cpu import mirrored_groups
from gpuclust.hierarchy.spanning_tree import spanning_tree
from tests.engine.test_contract import block_of, kinds
from tests.reference.inputs import KINDS, awkward

MEASURES = [
    Measure(2, "root"),
    Measure(2, "none"),
    Measure(2, "half"),
    Measure(2, "arc"),
    Measure(2, "tanimoto"),
    Measure(1, "none"),
    Measure(np.inf, "none"),
    Measure(3, "root"),
    Measure(1.5, "root"),
]


@given(
    n=st.sampled_from([2, 3, 31, 33, 65, 140]),
    m=st.sampled_from([1, 5, 32, 70]),
    d=st.sampled_from([1, 2, 7, 17, 70]),
    kind=st.sampled_from(list(KINDS)),
    dtypes=st.sampled_from([("f4", "f4"), ("f8", "f8"), ("f4", "f8")]),
    measure=st.sampled_from(MEASURES),
    n_groups=st.sampled_from([1, 3, 200]),
)
def test_all_pairs(device, n, m, d, kind, dtypes, measure, n_groups):
    rng, X, Y = (
        np.random.default_rng(n),
        awkward(kind, n, d, dtypes[0]),
        awkward(kind, m, d, dtypes[1], seed=m % 2),
    )
    weights, rtol = (
        rng.random(n) if n % 2 else None,
        0 if measure.p in (1, 2, np.inf) and measure.finish != "arc" else 1e-12,
    )
    block, queries, want = (
        block_of(device, X, weights),
        block_of(device, Y),
        reference.distances(Y, X, measure),
    )
    assert_allclose(device.download(queries.distances(block, measure)), want, rtol=rtol)
    assert_allclose(
        block.condensed(measure), reference.distances(X, X, measure)[np.triu_indices(n, 1)], rtol=rtol
    )
    labels, floors = rng.integers(0, n_groups, n, np.int32), want[0] * rng.integers(0, 2, n) / 2
    caps, weights = (
        np.where(rng.random(n) < 0.3, np.inf, 2 * floors),
        np.ones(n) if weights is None else weights,
    )
    groups = Groups(device.upload(labels), n_groups, device.upload(floors), device.upload(caps))
    over, under = map(device.download, block.capped_sums(queries, measure, groups))
    assert_allclose(under, np.minimum(want, floors) @ weights, rtol=1e-12)
    members = np.eye(n_groups)[labels] * weights[:, None]
    assert_allclose(over + floors @ members, want.clip(floors, caps) @ members, rtol=1e-12)


def test_all_pairs_on_the_unit_sphere_and_on_many_rows(device, sized, rng):
    X, measure = rng.standard_normal((sized(40_000, 3_000), 3), np.float32), Measure(2, "half")
    block, points = block_of(device, X).on_unit_sphere(), reference.unit_rows(X)
    queries, want = block.take(np.arange(40)), reference.distances(points[:40], points, measure)
    assert_array_equal(device.download(block.distances(queries, measure)), want.T)
    labels = rng.integers(0, 4, len(X), np.int32)
    groups = Groups(
        device.upload(labels), 4, *map(device.upload, (np.zeros(len(X)), np.full(len(X), np.inf)))
    )
    assert_allclose(
        device.download(block.capped_sums(queries, measure, groups)[0]), want @ np.eye(4)[labels], rtol=1e-12
    )


@pytest.mark.parametrize(
    ("kind", "gamma"), [("normal", 0.2), ("duplicates", 0), ("offset", 3e3), ("bursts", 1), ("sentinels", 1)]
)
@pytest.mark.parametrize(("d", "b", "dtype"), [(2, 1, "f4"), (5, 7, "f8"), (40, 33, "f4")])
def test_gaussian_sums(device, kind, gamma, d, b, dtype, rng):
    X, vectors = awkward(kind, 203, d, dtype), rng.random((203, b))
    exponents = -gamma * reference.sq_distances(X, X)
    want = (np.where(exponents > -700, np.exp(exponents), 0) - np.eye(203)) @ vectors
    assert_allclose(
        device.download(block_of(device, X).gaussian_sums(gamma, device.upload(vectors))), want, rtol=1e-11
    )


@kinds
@pytest.mark.parametrize(("d", "p", "dtype"), [(2, 2, "f4"), (5, 1, "f8"), (30, 2, "f4")])
def test_nearest_rows(device, kind, d, p, dtype):
    X = awkward(kind, 230, d, dtype)
    index = block_of(device, X).index(p)
    for k, Y in [(6, None), (1, X[:30] / 2 + X[30:60] / 2), (70, X[:9].astype(float))]:
        want = reference.reduced_distances(X if Y is None else Y, X, p)
        rows, distances = map(
            device.download, index.nearest_rows(k, None if Y is None else block_of(device, Y))
        )
        assert_array_equal(rows, want.argsort(kind="stable")[:, :k])
        assert_array_equal(distances, np.sort(want)[:, :k])


@kinds
@pytest.mark.parametrize(("n", "d"), [(2, 1), (300, 2), (200, 7), (260, 30)])
def test_ward_nearest(device, kind, n, d, rng):
    X, sizes = awkward(kind, n, d), rng.choice([1.0, 1, 2, 3, 500], n)
    rows, want = np.flatnonzero(np.arange(n) % 3 != 1), reference.ward_costs(X, sizes)
    partners, costs = block_of(device, X, sizes).index(2).ward_nearest(rows)
    assert_array_equal(partners, want.argmin(axis=1)[rows])
    assert_array_equal(costs, want.min(axis=1)[rows])


@pytest.mark.parametrize(
    ("d", "p", "levels"), [(1, 2, 900), (2, 2, 30), (3, np.inf, 9), (4, 1, 6), (20, 2, 2)]
)
def test_an_ordered_forest_is_kruskals(device, d, p, levels, rng):
    X = rng.permutation(np.unique(rng.integers(0, levels, (400, d)), axis=0)).astype(np.float32)
    a, b = np.triu_indices(len(X), 1)
    sets, order = (
        DisjointSet(range(len(X))),
        reference.reduced_distances(X, X, p)[a, b].argsort(kind="stable"),
    )
    want = [[i, j] for i, j in zip(a[order].tolist(), b[order].tolist(), strict=True) if sets.merge(i, j)]
    edges = spanning_tree(block_of(device, X).index(p), device.upload(np.zeros(len(X))), ordered=True)
    assert sorted(np.sort(edges.ends).tolist()) == sorted(want)


def check_spread(device, X, measure, starts):
    want, block = reference.spread(reference.distances(X, X, measure), starts), block_of(device, X)
    alone = block.group_distances(measure, starts, foreign=False)
    assert alone.foreign_means is None
    for found in (alone[:2], block.group_distances(measure, starts, foreign=True)):
        for values, wanted in zip(found, want, strict=False):
            assert_allclose(device.download(values), wanted, rtol=DISTANCE_TOLERANCE[X.dtype])


@kinds
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_euclidean_group_distances(device, kind, dtype, rng, monkeypatch):
    monkeypatch.setattr(mirrored_groups, "_SIDE", 40)
    for n, d, k in [(2, 1, 2), (259, 2, 9), (131, 37, 3), (150, 65, 6), (70, 9, 50)]:
        X = awkward(kind, n, d, dtype)
        starts = np.append(0, np.append(np.sort(rng.choice(n - 1, k - 1, replace=False)) + 1, n))
        check_spread(device, X[X[:, 0].argsort()], Measure(2, "root"), starts)


@pytest.mark.parametrize("measure", [MEASURES[3], MEASURES[5]])
def test_other_group_distances(device, measure, rng):
    check_spread(device, rng.random((140, 5)), measure, np.array([0, 1, 70, 75, 140]))
