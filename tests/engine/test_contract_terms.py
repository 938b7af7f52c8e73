"""Every search and sum under tables of terms, against the float64 reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.contract import Groups, Measure
from gpuclust.engine.terms import BLANK, Term, table_of
from tests.engine.test_contract import block_of
from tests.engine.test_contract_index import (
    a_distance,
    check_forest,
    check_order,
    check_queries,
    check_radius,
)

COLUMNS = [
    (Term(0.3, weight=0.9, blank=BLANK), lambda rng, n: rng.random(n) * 3 + 1e6),
    (Term(np.inf, 0.5, 0.5, blank=BLANK, absent=0), lambda rng, n: rng.integers(-1, 2, n)),
    (Term(1 / 12, period=24, blank=BLANK), lambda rng, n: rng.integers(0, 24, n)),
    (Term(np.inf, 2, 2), lambda rng, n: rng.integers(0, 4, n) * 5e-324),
    (Term(0.25, 1), lambda rng, n: rng.integers(0, 9, n)),
]


def rows_and_terms(rng, n, d, p):
    if p == 2:
        return rng.integers(0, 360, (n, d)).astype(float), table_of([Term(period=360)] * d)
    terms, makers = zip(*(COLUMNS * d)[:d], strict=True)
    X, table = np.column_stack([make(rng, n) for make in makers]).astype(float), table_of(terms)
    X[
        (rng.random(X.shape) < rng.choice([0, 0.2, 1], (n, 1), p=[0.5, 0.45, 0.05])) & (table[:, 4] == BLANK)
    ] = BLANK
    return X, table


spaces = pytest.mark.parametrize(("d", "p"), [(1, 1), (3, 1), (5, 1), (19, 1), (1, 2), (3, 2), (14, 2)])


def test_the_share_of_unequal_columns(device, rng):
    X, terms = rng.integers(0, 3, (300, 6)) * 1e-300, table_of([Term(np.inf, cap=1)] * 6)
    check_radius(
        device, block_of(device, X), 1, reference.reduced_distances(X, X, 1, terms), 1 / 6, None, 7, terms
    )


def test_the_reference_on_a_worked_example():
    X = np.array([[0, 0, 23], [1.5, 1, 2], [BLANK, 0, BLANK], [BLANK, 0, BLANK]])
    found = reference.reduced_distances(X, X, 1, table_of(term for term, _ in COLUMNS[:3]))
    first = (0.45 + 0.5 + 0.25) / 2.4
    assert_allclose(found, [[0, first, 1, 1], [first, 0, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]])


@spaces
def test_searches(device, d, p, rng):
    X, terms = rows_and_terms(rng, 330, d, p)
    X, queries = X[:290], X[290:]
    distances, block = reference.reduced_distances(X, X, p, terms), block_of(device, X)
    check_radius(device, block, p, distances, a_distance(distances, 0.015), None, 4, terms)
    check_radius(
        device, block, p, distances, a_distance(distances, 0.3), rng.integers(0, 4, 290) / 2, 60, terms
    )
    index, ranked = block.index(p, terms), np.sort(distances)
    for k in (70, 5):
        assert_array_equal(device.download(index.kth_distances(k)), ranked[:, k - 1])
    check_forest(device, index, distances, ranked[:, 4].copy())
    check_order(device, index, p, distances, ranked[:, 4], np.inf)
    check_queries(device, index, X, queries, p, rng, terms)
    assert_array_equal(device.download(index.nearest_rows(6)[0]), distances.argsort(kind="stable")[:, :6])


@spaces
def test_all_pairs(device, d, p, rng):
    X, terms = rows_and_terms(rng, 75, d, p)
    block, measure = block_of(device, X), Measure(p, "root" if p == 2 else "none", terms)
    want, labels = reference.distances(X, X, measure), rng.integers(0, 3, 75, np.int32)
    assert_array_equal(device.download(block.distances(block, measure)), want)
    assert_array_equal(block.condensed(measure), want[np.triu_indices(75, 1)])
    groups = Groups(device.upload(labels), 3, *map(device.upload, (np.zeros(75), np.full(75, np.inf))))
    assert_allclose(device.download(block.capped_sums(block, measure, groups)[0]), want @ np.eye(3)[labels])
