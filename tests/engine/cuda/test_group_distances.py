"""Group distances against the reference, and which sweep does how much of the work."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import DISTANCE_TOLERANCE, Measure
from gpuclust.engine.terms import BLANK, Term, table_of
from tests import emulator
from tests.reference.inputs import KINDS, awkward

pytest.importorskip("cupy")

from gpuclust.engine.cuda import group_distances as module
from gpuclust.engine.cuda.points import Points
from gpuclust.engine.cuda.rowwise import on_unit_sphere

EUCLIDEAN = Measure(2, "root")
MIXED = [1, 1, 40, 3, 30, 131, 1, 64, 2]  # runs that cross tiles, and a group in two parts


@pytest.fixture
def small_parts(monkeypatch):
    """Give tensor cores the parts of a small input."""
    monkeypatch.setattr(module, "_SHORTEST_PACKED", 64)


@pytest.fixture
def opened(monkeypatch):
    """The number of open entries before each sweep, from the fastest to float64."""
    counts, list_tasks = [], module._Job._list_tasks

    def counting(job, table, *args, **keywords):
        counts.append(int((job._device.download(table) == -1).sum()))
        return list_tasks(job, table, *args, **keywords)

    monkeypatch.setattr(module._Job, "_list_tasks", counting)
    return counts


def check(device, X, sizes, measure=EUCLIDEAN, foreign=True, unit=False):
    """Compare with the reference, and return the results."""
    starts, points = np.append(0, np.cumsum(sizes)), Points(device, device.upload(X))
    if unit:
        points = on_unit_sphere(points)
    found = module.group_distances(points, measure, starts, foreign)
    assert (found.foreign_means is not None) == foreign
    found = [device.download(each) for each in found[: 2 + foreign]]
    rows = reference.unit_rows(X) if unit else X.astype(np.float64)
    for got, want in zip(
        found, reference.spread(reference.distances(rows, rows, measure), starts), strict=False
    ):
        assert_allclose(got, want, rtol=DISTANCE_TOLERANCE[X.dtype], equal_nan=False)
    return found


def blobs(rng, sizes, d, apart, offset=0.0):
    centers = offset + apart * rng.standard_normal((len(sizes), d))
    return (centers.repeat(sizes, axis=0) + rng.standard_normal((sum(sizes), d))).astype(np.float32)


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_float32_rows(cuda, small_parts, kind):
    check(cuda, awkward(kind, sum(MIXED), 9, np.float32), MIXED)


@pytest.mark.parametrize("kind", ["duplicates", "bursts", "sentinels", "constant"])
def test_awkward_float64_rows(cuda, kind):
    X = awkward(kind, 215, 2)
    check(cuda, X[X[:, 0].argsort()], [64, 1, 20, 65, 65])


@pytest.mark.parametrize(("d", "sizes"), [(1, [1] * 67), (17, [65, 2, 70]), (2049, [2, 3])])
def test_without_tensor_cores(turing, small_parts, d, sizes):
    check(turing, awkward("normal", sum(sizes), d, np.float32), sizes)


@pytest.mark.parametrize("sizes", [[150], [3, 70, 1, 66]])
def test_without_foreign_groups_only_a_rows_own_is_swept(cuda, opened, sizes):
    check(cuda, awkward("normal", sum(sizes), 3, np.float32), sizes, foreign=False)
    assert opened == [300 if len(sizes) == 1 else 140, 0]


@pytest.mark.parametrize("scale", [1e-42, 1e-20, 3e37])
def test_the_ends_of_float32(cuda, small_parts, scale, rng):
    check(cuda, (rng.standard_normal((75, 8)) * scale).astype(np.float32), [5, 70])


@pytest.mark.parametrize(
    ("measure", "unit"),
    [
        (Measure(1, "root"), False),
        (Measure(3, "root"), False),
        (Measure(np.inf, "none"), False),
        (Measure(2, "tanimoto"), False),
        (Measure(2, "half"), True),
        (Measure(2, "arc"), True),
        (EUCLIDEAN, True),
        (Measure(2, "root", table_of([Term(period=1), Term(), Term()])), False),
        (Measure(1, "none", table_of([Term(np.inf, 1), Term(2, blank=BLANK), Term(absent=0)])), False),
    ],
)
def test_other_measures(cuda, measure, unit, rng):
    X = (rng.integers(0, 8, (75, 3)) / 8).astype(np.float32)
    if measure.p == 1 and measure.terms is not None:
        X[::5, 1] = BLANK
    check(cuda, X, [1, 7, 65, 2], measure, unit=unit)


@pytest.mark.parametrize(("d", "apart"), [(8, 0), (32, 20), (33, 1e4)])
def test_tensor_cores_close_groups_however_tight_and_far(tensor_card, small_parts, opened, d, apart, rng):
    check(tensor_card, blobs(rng, [127, 128, 100], d, apart, offset=1e5), [127, 128, 100])
    assert opened[0] >= 355
    assert opened[1:] == [0, 0]


def test_close_pairs_leave_tensor_cores(tensor_card, small_parts, opened, rng):
    X = blobs(rng, [60, 60, 10], 8, 1000)
    check(tensor_card, X, [120, 10])
    assert opened[1] >= 120 + 130  # the group of two tight halves, and the run


def test_groups_of_one_point_need_no_sweep(cuda, opened, rng):
    check(cuda, rng.random((2, 3), np.float32).repeat(128, axis=0)[[*range(256), *[0] * 64]], [256, 64])
    assert not any(opened)


@pytest.mark.parametrize(("dtype", "d"), [(np.float32, 8), (np.float64, 2)])
def test_pruning_skips_groups_and_changes_nothing(cuda, small_parts, opened, monkeypatch, dtype, d, rng):
    sizes = [64] * 6
    X = blobs(rng, sizes, d, 8).astype(dtype)
    pruned = check(cuda, X, sizes)
    assert opened[0] < 2.3 * len(X)
    opened.clear()
    monkeypatch.setattr(module, "_PRUNING_MARGIN", np.inf)
    assert_array_equal(check(cuda, X, sizes), pruned)
    assert opened[0] == 6 * len(X)


def test_no_schedule_or_strip_changes_a_bit(emulated, small_parts, monkeypatch, rng):
    X = blobs(rng, MIXED, 8, 2)
    whole = check(emulated, X, MIXED)
    monkeypatch.setattr(module, "_TABLE_ENTRIES", 1)
    with emulator.emulating(seed=5):
        assert_array_equal(check(emulated, X, MIXED), whole)


@pytest.mark.parametrize("n_groups", [2, 200, 20_000, 10**6])
def test_pieces_cover_the_rows_and_stay_few_and_short(n_groups, rng):
    n = 10**6
    starts = np.concatenate([[0], 1 + np.sort(rng.permutation(n - 1)[: n_groups - 1]), [n]])
    pieces, n_packed = module._cut(starts, packing=True)
    sizes, runs = pieces.ends - pieces.begins, pieces.first_groups >= 0
    assert sizes.min() > 0
    assert sizes.sum() == n
    assert sizes[~runs].max(initial=0) <= 4096
    assert sizes.max() < 4096 + 64
    assert_array_equal(starts[pieces.first_groups[runs]], pieces.begins[runs])
    assert len(sizes) < n / 32
    assert n_packed < 1.25 * n


def test_a_few_thousand_rows_fill_the_card():
    pieces, _ = module._cut(np.array([0, 2000, 4000]), packing=True)
    assert len(pieces.begins) * (4000 // 128) > 900
