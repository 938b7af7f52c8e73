import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust import MeanShift, estimate_bandwidth
from tests.reference.inputs import groups, same_partition


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bandwidth": 1.1},
        {"bandwidth": 1.5, "bin_seeding": True, "min_bin_freq": 3, "cluster_all": False},
        {"bandwidth": 2, "seeds": [[0, 0], [8, 8], [99, 99]], "max_iter": 1},
    ],
    ids=str,
)
def test_scikit_learns_fit(device, options, noisy):
    ours, theirs = MeanShift(**options).fit(noisy), sklearn.cluster.MeanShift(**options).fit(noisy)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.predict(noisy), ours.labels_)


@pytest.mark.parametrize(
    "options",
    [{}, {"quantile": 0.05}, {"quantile": 0}, {"quantile": 1}, {"n_samples": 90, "random_state": 4}],
    ids=str,
)
def test_scikit_learns_bandwidth(device, options, noisy):
    assert_allclose(
        estimate_bandwidth(noisy, **options), sklearn.cluster.estimate_bandwidth(noisy, **options), atol=1e-7
    )


def test_bin_seeding_in_many_columns(device, rng):
    X, truth = groups(rng, rng.uniform(-50, 50, (3, 100)), 40, 0.05)
    assert same_partition(MeanShift(bandwidth=5, bin_seeding=True).fit_predict(X), truth)


@pytest.mark.parametrize("bin_seeding", [False, True])
def test_far_from_the_origin(device, bin_seeding, rng):
    X, truth = groups(rng, [[1.7e9, 0], [1.7e9 + 3, 0], [1.4e9, 0]], 50, 0.1)
    assert same_partition(MeanShift(bandwidth=1, bin_seeding=bin_seeding).fit_predict(X), truth)


@pytest.mark.parametrize("bin_seeding", [False, True])
def test_weights_count_as_copies(device, bin_seeding, noisy, rng):
    counts, model = (
        rng.integers(0, 4, len(noisy)),
        MeanShift(bandwidth=1.5, bin_seeding=bin_seeding, min_bin_freq=3),
    )
    want = model.fit(noisy.repeat(counts, axis=0)).cluster_centers_
    assert_allclose(model.fit(noisy, sample_weight=counts).cluster_centers_, want, atol=1e-12)


def test_identical_rows_are_one_cluster(device):
    model = MeanShift(bin_seeding=True).fit(np.ones((20, 2)))
    assert (model.bandwidth_, model.cluster_centers_.tolist()) == (0, [[1, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [[99, 99]]}, "No point was within"),
        ({"seeds": [[1, 2, 3]]}, "seeds must have shape"),
        ({"bin_seeding": True, "min_bin_freq": 999}, "No bin holds"),
    ],
)
def test_useless_seeds_are_named(options, message, noisy):
    with pytest.raises(ValueError, match=message):
        MeanShift(bandwidth=1, **options).fit(noisy)
