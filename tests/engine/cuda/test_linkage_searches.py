"""The searches that rank ties by row, and Ward's bands, through pruned cells and under several schedules."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import minimum_spanning_tree

from gpuclust.engine import reference
from gpuclust.hierarchy.spanning_tree import spanning_tree
from tests import emulator
from tests.engine.test_contract import block_of

pytest.importorskip("cupy")

from gpuclust.engine.cuda import cells, tree, ward


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(cells, "_CELL_ROWS", 20)
    monkeypatch.setattr(ward, "_FEWEST_BAND_ROWS", 40)


def lattice(rng, n, d):
    """Distinct rows with many equal distances, in a plane, so that cells are pruned."""
    spots = rng.choice(20 * 20, n, replace=False)
    return np.column_stack(np.divmod(spots, 20))[:, np.arange(d) % 2].astype(float)


def test_ward_in_bands(card, rng):
    X, sizes = lattice(rng, 250, 14), rng.choice([1.0, 1, 1, 2, 2, 3, 7, 40, 1000], 250)
    assert ward.bands_of(sizes).max() >= 2
    rows, want = rng.permutation(250)[:150], reference.ward_costs(X, sizes)
    partners, costs = block_of(card, X, sizes).index(2).ward_nearest(rows)
    assert_array_equal(partners, want.argmin(axis=1)[rows])
    assert_array_equal(costs, want.min(axis=1)[rows])


def test_a_band_has_like_sizes_or_few_rows(rng):
    sizes = np.r_[1, np.full(500, 50), np.exp(12 * rng.random(400)).round()]
    bands = ward.bands_of(sizes)
    assert (np.diff(bands[sizes.argsort()]) >= 0).all()
    for band in range(bands.max() + 1):
        own = sizes[bands == band]
        assert own.max() < 1.19 * own.min() or len(own) < 2 * ward._FEWEST_BAND_ROWS


def test_nearest_rows_among_duplicates_in_pruned_cells(card, rng):
    X = rng.permutation(lattice(rng, 40, 14).repeat(4, axis=0))
    rows = card.download(block_of(card, X).index(2).nearest_rows(6)[0])
    assert_array_equal(rows, reference.sq_distances(X, X).argsort(kind="stable")[:, :6])


@pytest.mark.parametrize("d", [2, 14])
def test_an_ordered_forest_is_the_same_under_any_schedule(emulated, monkeypatch, d, rng):
    for finder in (cells.Cells, tree.Tree):
        monkeypatch.setattr(finder, "spare_neighbors", 1)  # so that the searches settle the ties
    X, pairs, ranks = lattice(rng, 150, d), np.triu_indices(150, 1), np.zeros((150, 150))
    ranks[pairs] = 1 + reference.sq_distances(X, X)[pairs].argsort(kind="stable").argsort()
    want = sorted(np.sort(np.column_stack(minimum_spanning_tree(ranks).nonzero())).tolist())
    for seed in (0, 2):
        with emulator.emulating(seed=seed):
            edges = spanning_tree(block_of(emulated, X).index(2), emulated.zeros(150, float), ordered=True)
        assert sorted(np.sort(edges.ends).tolist()) == want
