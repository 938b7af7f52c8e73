import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust.engine.cpu.layout import in_row_order, taken

SHAPES = [(1, 1), (70, 3), (150_001, 3), (4001, 700)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("given", ["f4", ">f8", "i2"])
def test_rows_are_copied_from_any_layout(shape, given, rng):
    columns = rng.integers(-999, 999, shape[::-1]).astype(given).T
    for array in (columns, columns[::-2]):
        rows = in_row_order(array, np.dtype(np.float32))
        assert rows.flags.c_contiguous
        assert_array_equal(rows, array.astype(np.float32), strict=True)


def test_rows_in_order_are_not_copied(rng):
    X = rng.random((9, 4))
    assert in_row_order(X, X.dtype) is X


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("count", [0, 1, 9000])
def test_taken_rows(shape, count, rng):
    X, indices = rng.random(shape), rng.integers(shape[0], size=count)
    assert_array_equal(taken(X, indices), X[indices], strict=True)
