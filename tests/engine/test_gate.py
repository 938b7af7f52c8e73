import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpuclust import DBSCAN, KMeans, MiniBatchKMeans, kmeans_plusplus, metrics
from tests.reference.inputs import groups, same_partition

GOOD = np.arange(24.0).reshape(8, 3)


def holding(value):
    X = GOOD.copy()
    X[5, 2] = X[6, 0] = value
    return X


def read_only(X):
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"?" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def mixed_columns(X):
    return {"a": X[:, 0].astype(np.int64), "b": X[:, 1].astype(np.float32), "c": X[:, 2].copy()}


FORMS = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "long double": lambda X: X.astype(np.longdouble),
    "objects": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "lists": lambda X: X.tolist(),
    "nothing masked": np.ma.masked_array,
    "pandas": lambda X: pd.DataFrame(mixed_columns(X)),
    "pandas nullable": lambda X: pd.DataFrame(mixed_columns(X)).convert_dtypes(),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(mixed_columns(X)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_every_form_of_input_gives_the_same_fit_and_stays_as_it_was(device, form, estimator, rng):
    X, truth = groups(rng, [[20, 20, 200], [200, 20, 20], [20, 200, 110]], 15, 2.0)
    X = X.round()
    given = FORMS[form](X.copy())
    model = estimator(3, random_state=0, max_iter=5).fit(given)
    assert same_partition(model.labels_, truth)
    assert model.cluster_centers_.dtype == np.float64
    np.testing.assert_allclose(
        model.cluster_centers_, estimator(3, random_state=0, max_iter=5).fit(X).cluster_centers_
    )
    assert_array_equal(np.asarray(given, np.float64), X)


def test_big_endian_float32_stays_float32(device):
    assert KMeans(2).fit(GOOD.astype(">f4")).cluster_centers_.dtype == np.float32


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (holding(np.nan), "NaN at row 5, column 2"),
        (holding(-np.inf), "infinity at row 5, column 2"),
        (holding(1e200), r"1e\+200 at row 5, column 2; the limit"),
        (GOOD * 1e-200, "too small"),
        (np.ma.masked_equal(holding(-9), -9), "NaN at row 5, column 2"),
        (pd.DataFrame(holding(np.nan)).convert_dtypes(), "NaN at row 5, column 2"),
        (np.empty((0, 3)), "0 sample"),
        (np.empty((3, 0)), "0 feature"),
        (GOOD[0], "Expected 2D array"),
        (GOOD[None], "dim 3"),
        (GOOD.astype(str), "strings"),
        (GOOD.astype("datetime64[s]"), "datetime64"),
        (GOOD * 1j, "Complex"),
        (pd.DataFrame({"x": [1, 2], "city": ["Oslo", "Lima"]}), "Column 'city'"),
        (pd.DataFrame({"x": [1, 2], "day": pd.to_datetime(["2020", "2021"])}), "Column 'day'"),
        (GOOD[:1], "n_samples=1 should be >= n_clusters=2"),
    ],
)
def test_bad_input_is_named(device, X, message):
    for call in (
        KMeans(2).fit,
        MiniBatchKMeans(2).fit,
        MiniBatchKMeans(2).partial_fit,
        lambda X: kmeans_plusplus(X, 2),
    ):
        with pytest.raises(ValueError, match=message):
            call(X)


def test_sparse_input_is_refused():
    with pytest.raises(TypeError, match="Sparse input"):
        KMeans(2).fit(scipy.sparse.csr_array(GOOD))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -2, 1, 1, 1, 1, 1], "not negative, but is -2.0 at row 2"),
        ([1, np.nan] * 4, "is nan at row 1"),
        (np.zeros(8), "at least one non-zero"),
        (np.ones(7), r"expected \(8,\)"),
        (np.ones((8, 2)), "1D"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(GOOD, sample_weight=weights)


@pytest.mark.parametrize(("unit", "weight"), [(1, 1e307), (1e130, 1e60), (1e-130, 1e-70)])
def test_weights_that_would_overflow_or_underflow_are_refused(unit, weight):
    with pytest.raises(ValueError, match="rescale sample_weight"):
        KMeans(2).fit(GOOD * unit, sample_weight=weight)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [KMeans(2), MiniBatchKMeans(2, reassignment_ratio=0)], ids=repr)
def test_a_start_beyond_float32_stays_finite(model):
    model.set_params(init=[[0, 0], [1e100, 0]]).fit(np.ones((4, 2), np.float32))
    assert np.isfinite(model.cluster_centers_).all()
    assert model.inertia_ == 0


def test_new_rows_must_match_the_columns(device):
    frame = pd.DataFrame(GOOD, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="X has 2 features, but KMeans is expecting 3"):
        KMeans(2).fit(GOOD).predict(GOOD[:, :2])
    with pytest.raises(ValueError, match="same order"):
        KMeans(2).fit(frame).predict(frame[["b", "a", "c"]])


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"needs 36,000\.0 GB"):
        metrics.pairwise_distances(np.zeros((3_000_000, 1), np.float32))


@pytest.mark.parametrize("runs_on", ["auto", "cpu", "cuda"])
def test_results_follow_the_input_to_the_gpu(cuda, runs_on, rng):
    X = rng.random((90, 4), np.float32)
    on_gpu = cuda.upload(np.ascontiguousarray(X.T)).T
    model = KMeans(3, random_state=0, device=runs_on).fit(on_gpu, sample_weight=cuda.upload(np.ones(90)))
    assert model.device_ == ("cpu" if runs_on == "cpu" else "cuda:0")
    assert isinstance(model.cluster_centers_, np.ndarray)
    assert_array_equal(model.labels_.get(), model.predict(X))
    assert_array_equal(model.predict(on_gpu).get(), model.predict(X))
    assert_array_equal(model.transform(on_gpu).get(), model.transform(X))


def test_a_broken_bound_raises_even_if_the_result_stays_on_the_gpu(cuda, rng):
    X = cuda.upload(rng.random((90, 16), np.float32))
    model = KMeans(3).fit(X)
    model.predict(X)
    assert not cuda.fault_unread


def test_results_from_precomputed_distances_follow_them_to_the_gpu(cuda):
    distances = cuda.upload(metrics.pairwise_distances(GOOD))
    model = DBSCAN(6, min_samples=2, metric="precomputed").fit(distances)
    assert model.labels_.get().tolist() == model.predict(distances).get().tolist() == [0] * 8


def test_bad_input_on_the_gpu_is_named(cuda):
    for X, message in [
        (holding(np.nan), "row 5, column 2"),
        (GOOD[0], "Expected 2D"),
        (GOOD[:0], "minimum of 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            KMeans(2).fit(cuda.upload(X))
