import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from sklearn.base import clone

import gpuclust
from gpuclust.metrics import Gower, pairwise_distances

SIZES = ["small", "medium", "large"]
COLUMNS = {
    "balance": [-10.0, 30.0, None, 0.0],
    "size": ["small", "large", "medium", None],
    "town": ["Oslo", "Rome", "", "Oslo"],
    "member": [True, False, None, True],
    "year": [7, 7, 7, 7],
    "joined": [datetime.date(2020, 1, day) if day else None for day in (1, 11, 6, 0)],
}
FROM_THE_FIRST = [0, 5 / 6, (0.5 + 0.5) / 3, 0.25 / 4]


def table():
    return pd.DataFrame(COLUMNS).astype({"size": pd.CategoricalDtype(SIZES, ordered=True)})


def test_a_worked_example(device):
    assert_allclose(pairwise_distances(table(), metric="gower")[0], FROM_THE_FIRST)
    assert_allclose(pairwise_distances(table().convert_dtypes(), metric="gower")[0], FROM_THE_FIRST)
    fitted = Gower().fit(table())
    assert list(fitted.kinds_.values()) == ["numeric", "ordinal", "nominal", "nominal", "numeric", "numeric"]
    assert fitted.ranges_ == {"balance": 40, "year": 0, "joined": 10 * 86400}


def test_polars_gives_the_same():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(COLUMNS, schema_overrides={"size": pl.Enum(SIZES), "town": pl.Categorical})
    assert_allclose(pairwise_distances(frame, metric="gower")[0], FROM_THE_FIRST)
    model = gpuclust.KMedoids(2, metric="gower").fit(frame)
    assert model.feature_names_in_.tolist() == list(COLUMNS)
    assert_array_equal(model.predict(frame), model.labels_)


def test_rs_daisy(device, public_data):
    names = {"symmetric_binary": "nominal", "asymmetric_binary": "asymmetric", "interval": "numeric"}
    for case in json.loads((public_data / "references.json").read_text())["gower"]:
        kinds = {i: names.get(kind, kind) for i, kind in enumerate(case["column_types"])}
        found = pairwise_distances(np.load(public_data / case["file"])["X"], metric=Gower(kinds))
        assert_allclose(squareform(found), case["distances"], atol=1e-7)


def test_kinds_weights_and_periods(device):
    frame = pd.DataFrame({"hour": [23, 2, 11], "ill": [0, 0, 1], "rank": [1, 100, 2], "id": [1, 2, 3]})
    metric = Gower({"ill": "asymmetric", "rank": "ordinal"}, {"hour": 2, "id": 0}, {"hour": 24})
    assert_allclose(pairwise_distances(frame, metric=metric)[0], [0, (0.5 + 1) / 3, (2 + 1 + 0.5) / 4])
    assert not hasattr(metric, "kinds_")


def test_the_fit_is_kept_and_an_unseen_category_differs_from_all(device):
    fitted = Gower(weights=[1, 1, 1, 0, 1, 0]).fit(table())
    new = pd.DataFrame(COLUMNS).assign(
        balance=70.0, size=["huge", "huge", "tiny", "small"], town="Lima", year=8
    )
    assert_allclose(pairwise_distances(new[:1], table()[:2], fitted), [[(2 + 3) / 4, (1 + 3) / 4]])
    assert_allclose(pairwise_distances(new, metric=fitted)[0], [0, 0, 0.25, 0.25])
    model = clone(gpuclust.KMedoids(1, metric=fitted)).fit(table()[:1])
    assert_allclose(model.transform(new[:1]), [[1.25]])
    assert model.cluster_centers_[0, :3].tolist() == [-10, "small", "Oslo"]


def test_rows_with_nothing_in_common_do_not_bridge_clusters(device):
    X = np.array([[0, 0], [0, 0.1], [9, 9], [9, 9.1], [np.nan, np.nan]])
    assert gpuclust.DBSCAN(0.1, min_samples=2, metric="gower").fit_predict(X).tolist() == [0, 0, 1, 1, -1]


def test_the_origin_and_the_unit_do_not_matter(device, rng):
    X = rng.integers(-50, 50, (40, 3))
    moved = np.add(X, [0, 2**50, 0]) * [1e-200, 1, 1e200]
    assert_allclose(pairwise_distances(moved, metric="gower"), pairwise_distances(X, metric="gower"))


def polars_frame(values, dtype):
    pl = pytest.importorskip("polars")
    return pl.DataFrame({"v": pl.Series(values, dtype=getattr(pl, dtype))})


def pandas_frame(values, dtype):
    return pd.DataFrame({"v": pd.Series(values, dtype=dtype)})


LONG_FORMS = {
    "Int64": (-(2**63), lambda values: pandas_frame(values, "Int64")),
    "UInt64": (2**64 - 20, lambda values: pandas_frame(values, "UInt64")),
    "objects": (10**30, lambda values: pandas_frame(values, object)),
    "categories": (2**62, lambda values: pandas_frame(values, "Int64").astype("category")),
    "decimals": (2**62, lambda values: pandas_frame([v and decimal.Decimal(v) for v in values], object)),
    "times": (1_700_000_000_123_456_789, lambda values: pandas_frame(values, "datetime64[ns, UTC]")),
    "durations": (2**62, lambda values: pandas_frame(values, "timedelta64[ns]")),
    "polars": (2**62, lambda values: polars_frame(values, "Int64")),
    "polars128": (2**100, lambda values: polars_frame(values, "Int128")),
}


@pytest.mark.parametrize("form", LONG_FORMS)
@pytest.mark.parametrize("kind", ["numeric", "ordinal", "nominal"])
def test_long_integers_keep_their_differences(form, kind, tmp_path):
    base, frame = LONG_FORMS[form]
    steps = [3, 4, None, 11, 6], [4, 5, 1, 12]
    (X, new), metric = (frame([step and base + step for step in each]) for each in steps), Gower({"v": kind})
    near, near_new = (pandas_frame(each, float) for each in steps)
    assert_allclose(pairwise_distances(X, new, metric), pairwise_distances(near, near_new, metric))
    model = gpuclust.KNeighborsClassifier(metric=metric)
    want = model.fit(near, [0] * 5).kneighbors(near_new)[0]
    gpuclust.save(model.fit(X, [0] * 5), tmp_path / "model")
    assert_allclose(gpuclust.load(tmp_path / "model").kneighbors(new)[0], want)


@pytest.mark.parametrize("other", [np.int64, np.uint64, np.float64])
def test_long_integers_meet_other_dtypes(other):
    X, Y = 2**62 + np.array([[1], [4]]), np.array([[2**62]], other)
    assert_allclose(pairwise_distances(X, Y, "gower"), [[1 / 4], [1]])
    assert_allclose(pairwise_distances(X, Y, Gower().fit(X)), [[1 / 3], [4 / 3]])
    assert_allclose(pairwise_distances(X, Y, Gower(periods={0: 10})), [[1 / 5], [4 / 5]])


def test_arrow_decimals_are_numbers():
    pa = pytest.importorskip("pyarrow")
    frame = pandas_frame([2**62, 2**62 + 1, None, 2**62 + 4], pd.ArrowDtype(pa.decimal128(25, 0)))
    assert_allclose(pairwise_distances(frame, metric="gower")[0], [0, 0.25, 1, 1])


def test_long_integers_may_span_their_whole_range():
    X = np.array([[-(2**63)], [0], [2**63 - 2], [2**63 - 1]])
    assert_allclose(pairwise_distances(X, metric="gower")[0], [0, 0.5, 1, 1])
    assert_allclose(pairwise_distances(X, metric=Gower({0: "ordinal"}))[0], [0, 1 / 3, 2 / 3, 1])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Gower({"twon": "nominal"}), "'twon', which is not among"),
        (Gower({"town": "ordinal"}), "no order of its own"),
        (Gower({"town": "numeric"}), "'town' must hold numbers"),
        (Gower({"town": "text"}), "must be one of"),
        (Gower({"year": "asymmetric"}), "has 7 at row 0"),
        (Gower({"year": "circular"}), "periods="),
        (Gower(weights=[1, 2]), "2 weights for 6 columns"),
        (Gower(weights={"year": -1}), "not negative"),
    ],
)
def test_mistakes_are_named(metric, message):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(table(), metric=metric)


def test_bad_tables_are_named():
    with pytest.raises(ValueError, match="'balance' contains inf at row 0"):
        Gower().fit(table().assign(balance=np.inf))
    with pytest.raises(ValueError, match="same columns"):
        pairwise_distances(table(), table().drop(columns="year"), "gower")
