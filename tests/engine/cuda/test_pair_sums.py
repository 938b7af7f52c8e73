"""The strips, parts and groups of the all-pairs kernels, which small inputs alone would not reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import Groups, Measure
from tests import emulator
from tests.engine.test_contract import block_of

pytest.importorskip("cupy")

from gpuclust.engine.cuda import exhaustive, pair_sums

EUCLIDEAN = Measure(2, "root")


@pytest.mark.parametrize(("n", "strip"), [(20, 1), (650, 100_000)])
def test_condensed_in_strips(cuda, monkeypatch, n, strip, rng):
    monkeypatch.setattr(exhaustive, "_BATCH_DISTANCES", strip)
    X = rng.standard_normal((n, 2), np.float32)
    points = reference.unit_rows(X)
    want = reference.distances(points, points, EUCLIDEAN)[np.triu_indices(n, 1)]
    assert_array_equal(block_of(cuda, X).on_unit_sphere().condensed(EUCLIDEAN), want)


def groups_of(device, labels, rng):
    floors = rng.random(len(labels))
    bounds = floors, floors + 2 * rng.random(len(labels))
    return Groups(device.upload(labels), int(labels.max()) + 2, *map(device.upload, bounds)), *bounds


@pytest.mark.parametrize("n_blocks", [1, 4096])
def test_groups_that_end_anywhere_in_tiles_and_parts(cuda, monkeypatch, n_blocks, rng):
    monkeypatch.setattr(pair_sums, "_ENOUGH_BLOCKS", n_blocks)
    X, weights = rng.standard_normal((1100, 2)), rng.random(1100)
    block, distances = block_of(cuda, X, weights), reference.distances(X[:5], X, EUCLIDEAN)
    for sizes in ([0, 128, 32, 1, 0, 94, 2, 383, 460], [1] * 130 + [970]):  # the second must be sorted anew
        labels = rng.permutation(np.arange(len(sizes), dtype=np.int32).repeat(sizes))
        groups, floors, caps = groups_of(cuda, labels, rng)
        over, under = map(cuda.download, block.capped_sums(block_of(cuda, X[:5]), EUCLIDEAN, groups))
        terms = (distances.clip(floors, caps) - floors) * weights
        assert_allclose(over, terms @ np.eye(groups.n_groups)[labels], rtol=1e-12)
        assert_allclose(under, np.minimum(distances, floors) @ weights, rtol=1e-12)


def test_a_few_queries_fill_the_card_and_many_need_no_parts():
    assert pair_sums._deal(64, 10**6)[1] > 3000
    assert pair_sums._deal(10**6, 10**6)[1] == 1


def test_no_schedule_changes_a_bit(emulated, rng):
    X, vectors, results = rng.standard_normal((270, 3), np.float32), rng.standard_normal((270, 2)), set()
    groups = groups_of(emulated, rng.integers(0, 2, 270, np.int32), rng)[0]
    for seed in (0, 2, 3):
        with emulator.emulating(seed=seed):
            block = block_of(emulated, X).on_unit_sphere()
            products = block.gaussian_sums(0.5, emulated.upload(vectors))
            found = *block.capped_sums(block.take(np.arange(9)), EUCLIDEAN, groups), products
            results.add(b"".join(emulated.download(each).tobytes() for each in found))
    assert len(results) == 1
    points = reference.unit_rows(X)
    want = (np.exp(-0.5 * reference.sq_distances(points, points)) - np.eye(270)) @ vectors
    assert_allclose(emulated.download(products), want, atol=1e-11)


def test_the_gaussian_matrix_is_exactly_symmetric(cuda, rng):
    matrix = cuda.download(block_of(cuda, rng.random((35, 9))).gaussian_sums(2.0, cuda.upload(np.eye(35))))
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(matrix > 0, 1 - np.eye(35))
