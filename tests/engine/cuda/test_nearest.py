"""Each route that a row can take to its label."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust.engine import reference
from tests import emulator
from tests.reference.inputs import KINDS, awkward

pytest.importorskip("cupy")

from gpuclust.engine.cuda.nearest import NearestSearch, Tally
from gpuclust.engine.cuda.points import Points

dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def search_and_check(device, X, centers):
    """Return the rows that the first sweep of a filter settled, and how many the fp16 filter gave up."""
    search = NearestSearch(Points(device, device.upload(X)), len(centers), skipping=True)
    tally = device.download(search.run(device.upload(centers)))
    assert_array_equal(device.download(search.labels), reference.nearest(X, centers))
    return device.download(search._margins) > 0, tally[Tally.N_LEFT_OVER]


# Either side of: a chunk, the widths at which rows stay in shared memory, and a tile of centres.
@dtypes
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [
        (129, 7, 48),
        (127, 8, 49),
        (257, 16, 129),
        (255, 17, 64),
        (130, 96, 65),
        (70, 128, 130),
        (70, 129, 130),
    ],
)
def test_every_variant(card, n, d, k, dtype, rng):
    X = rng.standard_normal((n, d)).astype(dtype)
    settled, n_left_over = search_and_check(card, X, rng.standard_normal((k, d)) / 2)
    assert settled.mean() > 0.8
    assert n_left_over == 0


@pytest.mark.parametrize("kind", KINDS)
def test_wide_awkward_rows_without_tensor_cores(turing, kind, rng):
    X = awkward(kind, 200, 37, np.float32)
    search_and_check(turing, X, (X[:50].astype(np.float64) + X[rng.integers(0, 200, 50)]) / 2)


@pytest.mark.parametrize("d", [12, 20])
@pytest.mark.parametrize("share", [0.3, 1.0])
def test_close_calls_queue_up_across_tiles(card, d, share, rng):
    X, close = rng.standard_normal((7000, d)), rng.random(7000) < share
    X[:, 0] = rng.choice([-1, 1], 7000) * np.where(close, 1e-9, 1)
    settled, n_left_over = search_and_check(card, X, np.outer([-1, 1], np.eye(d)[0]))
    assert_array_equal(settled, ~close)
    assert n_left_over == 0


def test_tight_far_apart_clusters_are_settled_in_float32(tensor_card, rng):
    sites = 1e4 * rng.standard_normal((4, 24))
    X = sites[np.arange(600) % 4] + rng.standard_normal((600, 24))
    settled, n_left_over = search_and_check(tensor_card, X, X[:40] + 0.1)
    assert n_left_over == 600
    assert settled.mean() > 0.9


def test_clusters_beyond_float32_are_settled_in_float64(card, rng):
    sites = rng.uniform(1.4e9, 1.8e9, (3, 9))
    X = sites[np.arange(200) % 3] + rng.random((200, 9))
    settled, _ = search_and_check(card, X, X[:150] + 0.01)
    assert not settled.any()


@dtypes
def test_a_sentinel_row_and_centre_do_not_slow_the_others(tensor_card, dtype, rng):
    X, centers = rng.standard_normal((400, 16)).astype(dtype), rng.standard_normal((20, 16))
    X[123, 4] = centers[7, 4] = 1e30
    settled, n_left_over = search_and_check(tensor_card, X, centers)
    assert n_left_over == 1
    assert settled.mean() > 0.9


@pytest.mark.parametrize("d", [3, 16])
@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        (np.float32, 1e-42),
        (np.float32, 8e37),
        (np.float64, 1e-161),
        (np.float64, 1e-320),
        (np.float64, 1e139),
    ],
)
def test_the_ends_of_the_dtypes(cuda, dtype, size, d, rng):
    X = (rng.uniform(-4, 4, (150, d)) * size).astype(dtype)
    search_and_check(cuda, X, X[:11].astype(np.float64) / 2)


@pytest.mark.parametrize("d", [3, 16])
@pytest.mark.parametrize("k", [4, 130])
def test_centers_that_are_not_numbers_still_give_labels_in_range(card, d, k, rng):
    block = card.block(card.upload(rng.standard_normal((20, d))))
    labels = card.download(block.nearest(card.upload(np.full((k, d), np.nan))))
    assert 0 <= labels.min() <= labels.max() < k


def test_many_centers(card, rng):
    k = 2_500 if emulator.installed() else 200_000
    search_and_check(card, rng.standard_normal((40, 8), np.float32), rng.standard_normal((k, 8)))


@pytest.mark.parametrize("through_move", [False, True])
def test_a_score_outside_its_bound_raises_at_the_next_wait(tensor_card, through_move, rng):
    X = rng.standard_normal((200, 16))
    block, centers = tensor_card.block(tensor_card.upload(X)), tensor_card.upload(X[[0, 0, 1, 1]])
    partition = block.partition(4)
    block._points.packed.halves.fill(0)  # every product is now wrong
    moments = partition.assign(centers)

    def wait():
        if through_move:
            return tensor_card.move_centers(centers, moments, False).n_moved
        return len(tensor_card.download(partition.labels))

    with pytest.raises(RuntimeError, match="outside its error bound"):
        wait()
    assert wait() == 200
