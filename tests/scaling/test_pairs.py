"""DBSCAN and the silhouette over pairs of parts on real workers, against one machine."""

import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpuclust
from gpuclust import DBSCAN, metrics
from tests.scaling.conftest import TRUTH, X

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
RNG = np.random.default_rng(0)
GRID = RNG.integers(0, 45, (1000, 2)).astype(np.float32)  # duplicates, and pairs at exactly eps
WIDE = np.hstack([X, X[:, :3] + RNG.normal(0, 0.1, (1000, 3))])
FLAGS = RNG.random((300, 10)) < 0.4
NOISY = np.where(RNG.random(1000) < 0.1, -1, TRUTH)
METRICS = {
    "manhattan": (GRID[:300], {}),
    "chebyshev": (GRID[:300], {}),
    "minkowski": (X[::3], {"p": 3}),
    "sqeuclidean": (X[::3], {}),
    "cosine": (X[::3] - 100, {}),
    "correlation": (WIDE[::3], {}),
    "mahalanobis": (X[:199], {"V": np.cov(X.T)}),
    "haversine": (GRID[:300] / [30, 7], {}),
    "circular": (GRID[:300], {"period": 24}),
    "hamming": (FLAGS, {}),
    "jaccard": (FLAGS, {}),
    "rogerstanimoto": (FLAGS, {}),
}


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr("gpuclust.metrics.block_pairs._FEWEST_ROWS", 170)


@pytest.fixture
def no_workers():
    import dask

    with dask.config.set(scheduler="synchronous"):
        yield


def unknown_sizes(rows):
    padded = da.from_array(np.insert(rows, [400] * 300, -1, axis=0), chunks=(200, -1))
    return padded[padded[:, 0] >= 0]


def uneven(rows):
    return da.from_array(rows, chunks=((1, 0, len(rows) - 51, 50), (1, rows.shape[1] - 1)))


def assert_same_clusters(found, want):
    for name in ("labels_", "core_sample_indices_", "components_"):
        assert_array_equal(np.asarray(getattr(found, name)), getattr(want, name), name, strict=True)


@pytest.mark.parametrize(
    ("rows", "eps", "layout", "weights"),
    [
        (GRID, 2, unknown_sizes, None),
        (GRID, 2, da.from_array, RNG.integers(-1, 4, 1000)),
        (WIDE, 1.3, uneven, RNG.integers(0, 30, 1000) / 10),
        (GRID, 1e-3, da.from_array, np.full(1000, 0.01)),
    ],
    ids=["unknown", "signed", "wide", "no-cores"],
)
def test_dbscan_is_one_machines(client, rows, eps, layout, weights):
    want = DBSCAN(eps, min_samples=8).fit(rows, sample_weight=weights)
    found = clone(want).fit(layout(rows), sample_weight=weights)
    assert all(isinstance(each, da.Array) for each in (found.labels_, found.components_))
    assert want.labels_.max() > 2 or eps < 1
    assert_same_clusters(found, want)
    assert_array_equal(found.predict(rows[:200] + 0.5), want.predict(rows[:200] + 0.5), strict=True)


def test_hundreds_of_tiny_chunks(no_workers):
    model, rows = DBSCAN(3), GRID[:400]
    assert_array_equal(clone(model).fit(da.from_array(rows, chunks=(2, -1))).labels_, model.fit(rows).labels_)


def test_a_frames_model_predicts_lazily_and_is_saved_whole(client, tmp_path):
    frame = pd.DataFrame(GRID, columns=["x", "y"])
    want, found = (
        DBSCAN(2, min_samples=8).fit(rows) for rows in (frame, dd.from_pandas(frame, npartitions=7))
    )
    new = dd.from_pandas(frame + 0.5, npartitions=3)
    lazy = found.predict(new[new.x > 20])
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy, want.predict(frame + 0.5)[frame.x >= 20])
    with pytest.raises(ValueError, match="feature names"):
        found.predict(new[["y", "x"]])
    gpuclust.save(found, tmp_path / "found")
    for copy in (pickle.loads(pickle.dumps(found)), gpuclust.load(tmp_path / "found")):
        assert type(copy.components_) is np.ndarray
        assert vars(copy).keys() == vars(want).keys()
        assert_same_clusters(copy, want)
        assert_array_equal(copy.predict(new), want.predict(frame + 0.5))


@pytest.mark.parametrize("metric", METRICS)
def test_metrics(no_workers, metric):
    rows, options = METRICS[metric]
    eps = np.quantile(metrics.pairwise_distances(rows, metric=metric, **options), 0.015, method="lower")
    want = DBSCAN(float(eps), metric=metric, metric_params=options).fit(rows)
    found = clone(want).fit(da.from_array(rows))
    assert_array_equal(found.labels_, want.labels_)
    assert_array_equal(found.predict(uneven(rows[:60])), want.predict(rows[:60]))
    labels = np.arange(len(rows)) % 3
    found, wanted = (
        metrics.silhouette_samples(each, labels, metric=metric, **options) for each in (uneven(rows), rows)
    )
    assert_allclose(found, wanted, atol=1e-5 if rows.dtype in ("f4", bool) else 1e-9)


@pytest.mark.parametrize("rows", [GRID[:200] // 2, np.tile(X[::5], 8) / 1.4], ids=["narrow", "wide"])
def test_on_each_device(no_workers, device, rows):
    found = DBSCAN(2).fit(da.from_array(rows))
    assert found.device_ == device.name
    assert_array_equal(found.labels_, DBSCAN(2, device="cpu").fit(rows).labels_)
    want = metrics.silhouette_score(rows, TRUTH[::5], device="cpu")
    assert metrics.silhouette_score(da.from_array(rows), TRUTH[::5]) == pytest.approx(want, abs=1e-5)


@pytest.mark.parametrize("rows", [np.ones((6000, 2)), RNG.random((6000, 8))], ids=["duplicates", "wide"])
def test_no_task_holds_many_rows_when_all_are_neighbours(no_workers, monkeypatch, rows):
    from dask.sizeof import sizeof

    from gpuclust.engine.rows import cluster

    held, call = [], cluster._Opaque.__call__

    def measured(task, *args):
        held.append(max(sum(map(sizeof, args)), sizeof(result := call(task, *args))))
        return result

    monkeypatch.setattr("gpuclust.metrics.block_pairs._FEWEST_ROWS", 750)
    monkeypatch.setattr("gpuclust.density.halos._SAMPLED_PER_PART", 64)
    monkeypatch.setattr(cluster._Opaque, "__call__", measured)
    assert not DBSCAN(10).fit(da.from_array(rows, chunks=(750, -1))).labels_.any()
    assert max(held) < (rows.nbytes + 16 * len(rows)) * 0.4


def test_a_worker_killed_in_the_middle_changes_nothing(own_client, monkeypatch):
    from gpuclust.density import distributed

    numbered = distributed._numbered

    def dying(*args):
        busiest = max(held := own_client.has_what(), key=lambda worker: len(held[worker]))
        os.kill(own_client.run(os.getpid)[busiest], signal.SIGKILL)
        return numbered(*args)

    monkeypatch.setattr(distributed, "_numbered", dying)
    model = DBSCAN(2, min_samples=8)
    assert_same_clusters(clone(model).fit(uneven(GRID)), model.fit(GRID))


@pytest.mark.parametrize("labels", [NOISY, RNG.integers(-1, 600, 1000)], ids=["few", "many"])
def test_silhouettes_are_one_machines(client, labels):
    lazy = metrics.silhouette_samples(unknown_sizes(X), da.from_array(labels, chunks=70), noise=-1)
    assert isinstance(lazy, da.Array)
    assert_allclose(lazy.compute(), metrics.silhouette_samples(X, labels, noise=-1), atol=1e-9, strict=True)
    options = {"noise": -1, "sample_size": 400, "random_state": 0}
    want = metrics.silhouette_score(X, labels, **options)
    assert metrics.silhouette_score(uneven(X), labels, **options) == pytest.approx(want, abs=1e-9)


def test_a_cluster_may_span_tiles(no_workers, monkeypatch):
    monkeypatch.setattr("gpuclust.metrics.distributed_silhouette._TILE_ROWS", 64)
    monkeypatch.setattr("gpuclust.metrics.distributed_silhouette._VALUES_AT_ONCE", 5000)
    assert metrics.silhouette_score(uneven(X), NOISY) == pytest.approx(metrics.silhouette_score(X, NOISY))


def test_mistakes_are_named(no_workers):
    for metric in ("gower", "precomputed", "mahalanobis", np.dot):
        with pytest.raises(TypeError, match="cannot be distributed"):
            DBSCAN(metric=metric).fit(uneven(X))
        with pytest.raises(TypeError, match="cannot be distributed"):
            metrics.silhouette_score(uneven(X), TRUTH, metric=metric)
    with pytest.raises(ValueError, match="cannot be radians"):
        DBSCAN(metric="circular").fit(uneven(GRID))
    with pytest.raises(ValueError, match="starts at row 500: Row 7 of X is all zeros"):
        DBSCAN(metric="cosine").fit(uneven(X * (np.arange(1000) != 507)[:, None]))
    with pytest.raises(ValueError, match="Number of labels is 1"):
        metrics.silhouette_samples(uneven(X), TRUTH * 0)
