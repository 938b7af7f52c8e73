import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics.cluster as theirs
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust import metrics
from tests.reference.inputs import same_partition

SHARED = [
    "rand_score", "adjusted_rand_score", "fowlkes_mallows_score", "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score", "homogeneity_score", "completeness_score", "v_measure_score",
]  # fmt: skip
labellings = st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 3)), min_size=1, max_size=30).map(
    lambda pairs: np.array(pairs).T
)


@given(labellings)
def test_scikit_learns_values(pair):
    for name in SHARED:
        assert_allclose(getattr(metrics, name)(*pair), getattr(theirs, name)(*pair), atol=1e-12, err_msg=name)
    assert_array_equal(metrics.contingency_matrix(*pair), theirs.contingency_matrix(*pair))
    assert_allclose(
        metrics.mutual_info_score(None, None, contingency=theirs.contingency_matrix(*pair)),
        theirs.mutual_info_score(*pair),
        atol=1e-12,
    )


@pytest.mark.parametrize("average", ["min", "geometric", "arithmetic", "max"])
@pytest.mark.parametrize("k", [2, 40, 900])
def test_information_on_many_rows(average, k, rng):
    a = rng.integers(0, k, 20_000) ** 2 // k
    b = np.where(rng.random(20_000) < 0.5, a, rng.integers(0, 30, 20_000))
    for name in ("adjusted_mutual_info_score", "normalized_mutual_info_score"):
        assert_allclose(
            *(getattr(module, name)(a, b, average_method=average) for module in (metrics, theirs)), atol=1e-9
        )


def test_pair_counts_are_exact_on_a_million_rows(rng):
    a = rng.integers(0, 3, 1_000_000, np.int32)
    b = np.where(rng.random(len(a)) < 0.7, a, rng.integers(0, 4, len(a))).astype(np.int32)
    both, in_a, in_b = (sum(math.comb(int(size), 2) for size in np.bincount(v)) for v in (4 * a + b, a, b))
    chance = Fraction(in_a * in_b, math.comb(len(a), 2))
    assert metrics.adjusted_rand_score(a, b) == float((both - chance) / (Fraction(in_a + in_b, 2) - chance))
    assert metrics.fowlkes_mallows_score(a, b) == math.sqrt(Fraction(both**2, in_a * in_b))


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "b", "a", "c"],
        [(1, 2), (1, 2), 1, "1"],
        np.array([0.5, 0.5, -1, 7]),
        np.array([-128, -128, 127, 0], np.int8),
        np.array([2**64 - 1, 2**64 - 1, 2**64 - 2, 0], np.uint64),
        pd.Series(["x", "x", "y", "z"], dtype="category"),
    ],
    ids=lambda labels: str(list(labels)),
)
def test_labels_of_any_hashable_type(labels):
    assert (
        metrics.adjusted_rand_score(labels, [0, 0, 1, 2])
        == metrics.v_measure_score([5, 5, 1, 2], labels)
        == 1
    )
    assert metrics.variation_of_information(labels, [0, 0, 1, 2]) == 0


def test_labels_on_the_gpu(cuda):
    labels = cuda.upload(np.array([1, 1, 0], np.int32))
    assert metrics.match_labels([4, 4, 7], labels).get().tolist() == [4, 4, 7]


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0, 1], "inconsistent numbers"), (np.eye(3), "must be 1D"), ([0, np.nan, 1], "missing value at row 1")],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.rand_score([0, 1, 2], labels)


@given(labellings)
def test_matchings_against_every_permutation(pair):
    (a, b), table = pair, np.zeros((5, 5))
    np.add.at(table, tuple(pair + 1), 1)
    assert metrics.purity_score(a, b) == table.max(axis=0).sum() / len(a)
    assert metrics.clustering_accuracy(a, b) == max(
        table[range(5), order].sum() for order in itertools.permutations(range(5))
    ) / len(a)
    renamed = metrics.match_labels(a, b)
    assert same_partition(renamed, b)
    assert ((renamed == a) & (a >= 0)).sum() == max(
        table[range(1, 5), order].sum() for order in itertools.permutations(range(1, 5))
    )


def test_matching_to_names():
    assert metrics.match_labels(["ant", "ant", "bee", "bee", "bee"], [1, 1, 0, 0, 2]).tolist() == [
        "ant",
        "ant",
        "bee",
        "bee",
        0,
    ]


def test_variation_of_information_of_independent_halves():
    assert_allclose(metrics.variation_of_information([0, 0, 1, 1], [0, 1, 0, 1]), 2 * math.log(2))


def test_stirling_numbers():
    assert [metrics.n_partitions(5, k) for k in range(7)] == [0, 1, 15, 25, 10, 1, 0]
    assert (metrics.n_partitions(0, 0), metrics.n_partitions(np.int64(100), 2)) == (1, 2**99 - 1)
