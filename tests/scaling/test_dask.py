"""On real worker processes, whatever the chunks, the answers are one machine's."""

import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpuclust
from gpuclust import metrics
from gpuclust.centroid import lloyd
from tests.scaling.conftest import FROM_ONE_START, TRUTH, WEIGHTS, X, assert_same_fit

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
FRAME = pd.DataFrame(X).add_prefix("x")


def unknown_sizes():
    padded = da.from_array(np.vstack([X[:400], np.full((300, 5), -1.0), X[400:]]), chunks=(200, 5))
    return padded[padded[:, 0] > 0]


LAYOUTS = {
    "uneven": lambda: da.from_array(X, chunks=((1, 0, 600, 399), (2, 3))),
    "unknown": unknown_sizes,
    "frame": lambda: dd.from_pandas(FRAME, npartitions=20),
}


@pytest.mark.parametrize(
    ("model", "layout"),
    list(zip(FROM_ONE_START, ["uneven", "unknown", "frame", "uneven", "unknown"], strict=True)),
    ids=lambda value: type(value).__name__,
)
def test_fits_and_lazy_answers(client, model, layout):
    rows, local = LAYOUTS[layout](), FRAME if layout == "frame" else X
    want, found = (
        clone(model).fit(local, sample_weight=WEIGHTS),
        clone(model).fit(rows, sample_weight=WEIGHTS),
    )
    assert_same_fit(found, want)
    assert isinstance(getattr(found, "labels_", da.ones(1)), da.Array)
    assert found.score(rows) == pytest.approx(want.score(local))
    for name in ("predict", "predict_proba", "transform", "score_samples"):
        if hasattr(model, name):
            lazy, values = getattr(found, name)(rows), getattr(want, name)(local)
            assert (lazy.dtype, lazy.shape[1:]) == (values.dtype, values.shape[1:])
            assert_allclose(lazy.compute(), values, rtol=1e-7, atol=1e-12)


def test_a_seed_gives_one_clustering_whatever_the_chunks(client):
    first, *others = (gpuclust.KMeans(9, random_state=0).fit(layout()) for layout in LAYOUTS.values())
    for other in others:
        assert_same_fit(other, first)
    assert first.inertia_ < max(gpuclust.KMeans(9, random_state=seed).fit(X).inertia_ for seed in range(30))
    batched = gpuclust.MiniBatchKMeans(4, batch_size=40, n_init=3, random_state=0).fit(unknown_sizes())
    assert metrics.adjusted_rand_score(batched.labels_, TRUTH) > 0.9


def test_a_worker_killed_in_the_middle_changes_nothing(own_client, monkeypatch):
    client = own_client
    model, assign, calls = gpuclust.KMeans(9, init=X[:9]), lloyd.assign, []
    want = clone(model).fit(X)

    def dying(*args):
        calls.append(1)
        if len(calls) == 3:
            busiest = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid)[busiest], signal.SIGKILL)
        return assign(*args)

    monkeypatch.setattr(lloyd, "assign", dying)
    assert_same_fit(clone(model).fit(da.from_array(X, chunks=(125, 5))), want)
    assert len(calls) > 5


def test_predict_is_lazy_and_any_model_has_it(client):
    model = gpuclust.HDBSCAN(metric="correlation").fit(X[:200])
    assert_array_equal(model.predict(unknown_sizes()), model.predict(X))
    broken = model.predict(da.from_array(X * np.nan))
    with pytest.raises(ValueError, match="NaN"):
        broken.compute()


def test_without_workers_and_on_the_other_device(device):
    import dask

    with dask.config.set(scheduler="synchronous"):
        found = clone(FROM_ONE_START[0]).fit(LAYOUTS["uneven"]())
        assert found.device_ == device.name
        assert_same_fit(found, clone(found).fit(X))


def test_a_pickle_holds_its_labels(client, tmp_path):
    model = gpuclust.KMeans(4, random_state=0).fit(unknown_sizes())
    gpuclust.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), gpuclust.load(tmp_path / "model")):
        assert type(copy.labels_) is np.ndarray
        assert_array_equal(copy.labels_, model.predict(X))


def test_linear_scores(client):
    found = metrics.calinski_harabasz_score(unknown_sizes(), da.from_array(TRUTH))
    assert found == pytest.approx(metrics.calinski_harabasz_score(X, TRUTH))


@pytest.mark.parametrize(
    "call",
    [
        gpuclust.HDBSCAN().fit,
        gpuclust.KMedoids(metric="gower").fit,
        gpuclust.OPTICS(metric=np.dot).fit,
        gpuclust.AgglomerativeClustering(metric="precomputed", linkage="single").fit,
        gpuclust.linkage,
        gpuclust.choose_k,
        metrics.pairwise_distances,
    ],
)
def test_nothing_gathers_silently(call):
    with pytest.raises(TypeError, match="cannot be distributed"):
        call(da.from_array(X))


def test_mistakes_are_named(client):
    bad = X.copy()
    bad[777, 3] = np.inf
    for rows, message in [
        (da.from_array(bad, chunks=300), "infinity at row 777, column 3"),
        (da.from_array(X[:, 0]), "Expected 2D"),
        (da.from_array(X[:0]), "0 sample"),
        (dd.from_pandas(FRAME.assign(name="a")), "Column 'name'"),
    ]:
        with pytest.raises(ValueError, match=message):
            gpuclust.KMeans(2).fit(rows)
