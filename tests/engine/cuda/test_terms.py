"""The tree's bound under a table of terms."""

import numpy as np
from numpy.testing import assert_array_equal

from gpuclust.engine import reference
from gpuclust.engine.terms import Term, table_of
from tests.engine.test_contract import block_of


def test_a_gap_between_absent_values_prunes_nothing(cuda, rng):
    X = np.column_stack([-100 * rng.random(300), rng.random(300)])
    terms = table_of([Term(absent=0), Term()])
    found = block_of(cuda, X).index(1, terms).nearest_rows(3)[0]
    ranked = reference.reduced_distances(X, X, 1, terms).argsort(kind="stable")
    assert_array_equal(cuda.download(found), ranked[:, :3])
