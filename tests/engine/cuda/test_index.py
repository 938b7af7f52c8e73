"""Each route through the neighbour index. The contract suite's inputs are too small to reach most of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from tests import emulator
from tests.emulator import KernelFault, support
from tests.engine import test_contract_index as contract
from tests.engine.test_contract import block_of
from tests.reference.inputs import awkward, groups

pytest.importorskip("cupy")

from gpuclust.engine.cuda import cells, components, exhaustive, index, optics, tree
from gpuclust.engine.cuda.device import CudaDevice
from gpuclust.engine.cuda.metric import EUCLIDEAN
from gpuclust.engine.cuda.points import Points


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(cells, "_CELL_ROWS", 40)
    monkeypatch.setattr(cells, "_GLANCE", 64)


def check_searches(device, X, p, rng):
    distances, block = reference.reduced_distances(X, X, p), block_of(device, X)
    searched, cores = block.index(p), np.sort(distances)[:, 4].copy()
    contract.check_radius(device, block, p, distances, contract.a_distance(cores, 0.6), None, 5)
    assert_array_equal(device.download(searched.kth_distances(5)), cores)
    contract.check_forest(device, searched, distances, cores)
    contract.check_queries(device, searched, X, X[:30].astype(float) / 2 + X[20:50] / 2, p, rng)


def clustered(rng, d, size=50, spread=1.0):
    """Groups that differ in few directions, so that cells are pruned at all distances."""
    X = groups(rng, 6 * rng.standard_normal((6, 2)), size, spread)[0]
    return X @ rng.standard_normal((2, d))


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize(("d", "p"), [(13, 2), (13, 1), (13, np.inf)])
def test_pruned_cells(cuda, d, p, rng):
    check_searches(cuda, clustered(rng, d), p, rng)


def test_rows_too_wide_to_stay_in_shared_memory(tensor_card, rng):
    X = clustered(rng, 130, size=25)
    kth = tensor_card.download(block_of(tensor_card, X).index(2).kth_distances(3))
    assert_array_equal(kth, np.sort(reference.sq_distances(X, X))[:, 2])


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("kind", ["duplicates", "heavy tails", "sentinels"])
def test_pruned_cells_of_awkward_rows(cuda, kind, rng):
    check_searches(cuda, awkward(kind, 200, 14), 2, rng)


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize(("p", "scale"), [(0.5, 1), (3, 1), (3, 1e-120), (2, 1e-170)])
def test_cells_are_pruned_safely_at_any_order_and_when_powers_underflow(cuda, p, scale, rng):
    X = clustered(rng, 13, size=25) * scale
    kth = cuda.download(block_of(cuda, X).index(p).kth_distances(40))
    assert_allclose(kth, np.sort(reference.reduced_distances(X, X, p))[:, 39], rtol=1e-13)


def test_without_tensor_cores(turing, rng):
    check_searches(turing, clustered(rng, 20, size=30).astype(np.float32), 2, rng)


@pytest.mark.parametrize(("apart", "needed"), [(3, "HALF"), (1e4, "SINGLE"), (1e10, "DOUBLE")])
def test_a_block_moves_on_only_to_the_precision_that_it_needs(tensor_card, monkeypatch, apart, needed, rng):
    X, precisions = groups(rng, apart * rng.standard_normal((2, 16)), 200, 1.0)[0], []
    full = cells.full
    monkeypatch.setattr(cells, "full", lambda *args: precisions.append(full(*args)) or precisions[-1])
    found = tensor_card.download(block_of(tensor_card, X).index(2).weights_within(12.0, np.inf))
    assert_array_equal(found, (reference.sq_distances(X, X) <= 12).sum(axis=1))
    assert tensor_card.download(precisions[0]).max() == cells.Precision[needed]


@pytest.mark.parametrize("factor", [0, 2], ids=["scores too low", "scores too high"])
def test_a_broken_bound_raises_before_a_result_can_be_read(card, factor, rng):
    searched = block_of(card, rng.standard_normal((100, 16))).index(2)
    singles, halves, biases = searched._finder.own.args[4:7]
    broken = singles if halves is None else biases
    broken.set(card.download(broken) * np.float32(factor))
    queries, labels = block_of(card, rng.standard_normal((9, 16))), card.zeros(100, np.int32)
    for search in (
        lambda: card.download(searched.kth_distances(2)),
        lambda: searched.weights_within(1.0, np.inf),
        lambda: searched.radius_components(1.0, 2),
        lambda: searched.lowest_within(queries, 1.0, labels),
    ):
        with pytest.raises(RuntimeError, match="outside its error bound"):
            search()


@pytest.mark.parametrize("kind", ["ties", "bursts", "sentinels", "constant"])
def test_leaves_stay_small(cuda, kind):
    X = awkward(kind, 3100, 2)
    starts = cuda.download(
        tree.Tree(Points(cuda, cuda.upload(X[X[:, 0].argsort()])), EUCLIDEAN).leaves.starts
    )
    assert len(starts) == 257  # built in two stages
    assert np.diff(starts).max() <= 64


def test_a_deep_tree_is_summarised_up_to_its_root(cuda, monkeypatch, rng):
    monkeypatch.setattr(tree, "_LEAF_ROWS", 1)  # many leaves are empty
    X, weights = clustered(rng, 3, size=90), rng.integers(0, 4, 540) / 2
    block, distances = block_of(cuda, X), reference.sq_distances(X, X)
    contract.check_radius(cuda, block, 2, distances, contract.a_distance(distances, 0.01), weights, 4)
    searched, distances = block.weighted(weights).index(2), distances[:3]
    for radius in (np.inf, contract.a_distance(distances, 0.3)):
        found, sums = searched.ball_sums(X[:3], radius)
        inside = (distances <= radius) * weights
        assert_array_equal(found, inside.sum(axis=1))
        assert_allclose(sums, np.einsum("cn,cnd->cd", inside, X - X[:3, None]), atol=1e-9)


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("d", [2, 13])
def test_rows_that_run_out_of_links_go_on_in_later_passes(cuda, monkeypatch, d, rng):
    monkeypatch.setattr(components, "_FIRST_LINKS", 1)
    monkeypatch.setattr(components, "_lower", lambda *args, **options: None)  # so that links do all the work
    X = clustered(rng, d)
    distances = reference.sq_distances(X, X)
    contract.check_radius(
        cuda, block_of(cuda, X), 2, distances, contract.a_distance(distances, 0.01), None, 1
    )


@pytest.mark.parametrize("d", [2, 13])
def test_work_in_batches(cuda, monkeypatch, d, rng):
    monkeypatch.setattr(index, "_LISTED_ENTRIES", 0)
    monkeypatch.setattr(index, "_LISTED_PER_ROW", 3)
    monkeypatch.setattr(exhaustive, "_BATCH_DISTANCES", 600 * 9)
    X = rng.standard_normal((600, d))
    searched, distances = block_of(cuda, X).index(2), reference.sq_distances(X[:50], X)
    for k in (64, 65, 600):  # lists, then every distance
        kth = searched.kth_distances(k, block_of(cuda, X[:50]))
        assert_array_equal(cuda.download(kth), np.sort(distances)[:, k - 1])
    assert_array_equal(searched.ball_sums(X[:50], d)[0], (distances <= d).sum(axis=1))


@pytest.mark.parametrize(("d", "most_values"), [(2, 10**6), (6, 0), (13, 0)])
def test_optics_across_launches_and_blocks(cuda, monkeypatch, d, most_values, rng):
    monkeypatch.setattr(optics, "_STEPS_PER_WAIT", 100)
    monkeypatch.setattr(optics, "_CHUNK_ROWS", 8)
    monkeypatch.setattr(optics, "_MOST_VALUES_FOR_ONE_BLOCK", most_values)
    X = clustered(rng, d, size=45).round()
    distances, searched = reference.sq_distances(X, X), block_of(cuda, X).index(2)
    assert (optics._shape(searched._finder)[1] > 1) == (most_values == 0)
    before, radius = emulator.waits(), contract.a_distance(distances, 0.1)
    contract.check_order(cuda, searched, 2, distances, np.sort(distances)[:, 3], radius)
    assert emulator.waits() - before <= 6


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("d", [3, 13])
def test_no_schedule_changes_a_bit(emulated, d, rng):
    X, weights, results = clustered(rng, d), rng.random(300), []
    for seed in (0, 2, 3):
        with emulator.emulating(seed=seed):
            searched = block_of(emulated, X, weights).index(2)
            found = searched.weights_within(d, np.inf), *searched.radius_components(d / 9, 2)
            results.append([*map(emulated.download, found), *searched.ball_sums(X[:9], 9.0 * d)])
    for first, *others in zip(*results, strict=True):
        assert all(first.tobytes() == other.tobytes() for other in others)


def test_bad_requests_are_refused(cuda):
    searched = block_of(cuda, np.eye(3)).index(2)
    with pytest.raises(ValueError, match="from 1 to the 3 rows"):
        searched.kth_distances(4)
    with pytest.raises(ValueError, match="3 features, not 2"):
        searched.kth_distances(1, block_of(cuda, np.eye(2)))


@pytest.fixture
def plant(emulated, monkeypatch, tmp_path):
    """Edit a copy of a kernel's file, and return a card that runs the copies."""
    support.copy_kernels(monkeypatch, tmp_path)

    def plant(file, text, replacement):
        support.plant(tmp_path / file, text, replacement)
        return CudaDevice(0)

    return plant


def test_a_link_that_is_not_atomic_is_caught(emulated, plant, monkeypatch, rng):
    monkeypatch.setattr(components, "_lower", lambda *args, **options: None)
    X = rng.random((600, 2))  # a row has several earlier neighbours, whose links collide
    distances = reference.sq_distances(X, X)
    contract.check_radius(emulated, block_of(emulated, X), 2, distances, 0.002, None, 1)
    racy = plant("union_find.cuh", "atomicCAS(&parents[high], high, low)", "(parents[high] = low, high)")
    with pytest.raises(AssertionError):
        contract.check_radius(racy, block_of(racy, X), 2, distances, 0.002, None, 1)


def search_everything(device, X, p, radius):
    searched, queries = block_of(device, X).index(p), block_of(device, X[::100])
    labels = searched.radius_components(radius, 5).labels
    searched.lowest_within(queries, radius, labels)
    cores = searched.kth_distances(5)
    searched.nearest_reachable(queries, cores)
    forest, n_components = searched.forest(cores), len(X)
    while n_components > 1:
        foreign = forest.cheapest_edges().foreign
        n_components, merged = contract.joined(n_components, *np.nonzero(foreign >= 0), foreign[foreign >= 0])
        forest.merge(merged.astype(np.int32), n_components)
    return device.download(labels).max() + 1


CROWDS = {
    "duplicates": (lambda rng: np.repeat(np.eye(2), 1500, axis=0), 0.5, 2),
    "all in reach": (lambda rng: rng.random((3000, 2)), 5.0, 1),
    "a third in reach": (lambda rng: rng.random((3000, 2)), 0.5, 1),
    "sorted, with an outlier": (lambda rng: np.r_[np.arange(2999), 1e30][:, None], 700.0, 1),
}


@pytest.mark.parametrize(("make", "radius", "n_clusters"), CROWDS.values(), ids=CROWDS)
def test_no_query_of_the_tree_looks_at_most_rows(plant, make, radius, n_clusters, rng):
    plant("tree.cuh", "unsigned node, waiting;", "unsigned node, waiting, work;")
    plant("tree.cuh", "if (!enters()) {", "if (assert(++work < 900), !enters()) {")
    counting = plant("tree.cuh", "if (!visitor.wants_row(", "if (assert(++work < 900), !visitor.wants_row(")
    X = make(rng)
    assert search_everything(counting, X, 1, radius) == n_clusters
    assert counting.download(block_of(counting, X).index(1).weights_within(1e31, np.inf)).min() == len(X)


def test_no_block_sweeps_most_of_the_cells(plant, monkeypatch):
    monkeypatch.setattr(cells, "_CELL_ROWS", 100)
    counting = plant("cell_search.cu", "return stop;", "return assert(n_swept < 900), stop;")
    assert search_everything(counting, np.ones((1200, 13)), 1, 1.0) == 1
    line = np.outer(np.arange(1200.0), np.ones(13))
    assert counting.download(block_of(counting, line).index(1).weights_within(13.0, np.inf)).max() == 3
    with pytest.raises(KernelFault, match="n_swept"):
        block_of(counting, line).index(1).weights_within(1e9, np.inf)
