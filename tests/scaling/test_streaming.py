"""Streamed equals resident."""

import gc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpuclust
from gpuclust import metrics
from gpuclust.engine.gate import admit
from gpuclust.engine.rows import streamed
from tests import emulator
from tests.emulator.machine import emulating
from tests.reference.inputs import groups
from tests.scaling.conftest import FROM_ONE_START, TRUTH, WEIGHTS, X, assert_same_fit


@pytest.fixture
def cramp(monkeypatch):
    """Leave room for blocks of 64 rows, and not for X."""
    return lambda: monkeypatch.setenv("GPUCLUST_MEMORY_LIMIT", "5e4")


@pytest.fixture
def files(tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(X.astype(">f8")))
    (tmp_path / "parts").mkdir()
    frame = pd.DataFrame(X, index=np.arange(len(X)) ** 2).add_prefix("x")
    for i, rows in enumerate([slice(0, 70), slice(70, 70), slice(70, None)]):
        frame[rows].to_parquet(tmp_path / "parts" / f"{i}.parquet", row_group_size=300, index=True)
    pd.DataFrame({"embedding": list(X)}).to_parquet(tmp_path / "lists.parquet")
    return [np.load(tmp_path / "X.npy", mmap_mode="r"), tmp_path / "parts", str(tmp_path / "lists.parquet")]


@pytest.mark.parametrize(
    "model",
    [*FROM_ONE_START, gpuclust.MiniBatchKMeans(4, init=X[:4], batch_size=50, max_iter=1, random_state=0)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_fits(device, model, weights, cramp):
    want = clone(model).fit(X, sample_weight=weights)
    score = want.score(X, sample_weight=weights)
    cramp()
    assert not admit(X, "auto", streams=True).rows.is_resident
    found = clone(model).fit(X, sample_weight=weights)
    assert_same_fit(found, want)
    assert (found.device_, found.score(X, sample_weight=weights)) == (device.name, pytest.approx(score))


@pytest.mark.parametrize("cramped", [False, True])
def test_memory_maps_and_parquet(files, cramped, cramp):
    want = clone(FROM_ONE_START[0]).set_params(tol=0).fit(X)
    if cramped:
        cramp()
    for source in files:
        found = clone(want).fit(source)
        assert_same_fit(found, want)
        assert_array_equal(found.predict(source), want.labels_)
        batched = gpuclust.MiniBatchKMeans(4, batch_size=40, n_init=3, random_state=0).fit(source)
        assert metrics.adjusted_rand_score(batched.labels_, TRUTH) > 0.9
    assert clone(want).fit(files[1]).feature_names_in_.tolist() == [f"x{i}" for i in range(5)]


def test_every_predict(device, cramp, monkeypatch):
    models = [
        gpuclust.KMeans(4, random_state=0), gpuclust.GaussianMixture(4, random_state=0),
        gpuclust.FuzzyCMeans(4, random_state=0),
        gpuclust.DBSCAN(2), gpuclust.HDBSCAN(), gpuclust.OPTICS(), gpuclust.MeanShift(bandwidth=3),
        gpuclust.AgglomerativeClustering(4), gpuclust.KMedoids(4), gpuclust.SpectralClustering(2, n_init=1),
    ]  # fmt: skip
    names = "predict", "predict_proba", "transform", "score_samples"
    calls = [getattr(model.fit(X[:60]), name) for model in models for name in names if hasattr(model, name)]
    want = [call(X) for call in calls]
    cramp()
    monkeypatch.setattr(streamed, "_LARGEST_HELD_RESULT", 5000)
    for call, values in zip(calls, want, strict=True):
        found = call(X)
        assert_allclose(found, values, rtol=1e-9)
        assert (found.dtype, isinstance(found, np.memmap)) == (values.dtype, values.nbytes > 5000)


def test_frames_are_predicted_in_slices(device, cramp):
    table = pd.DataFrame(X, index=np.arange(len(X))[::-1] / 2).add_prefix("x")
    models = gpuclust.KMeans(4).fit(table), gpuclust.KMedoids(4, metric="gower").fit(table[:60])
    want = [model.transform(table) for model in models]
    cramp()
    assert_allclose([model.transform(table) for model in models], want)


def test_scores(device, cramp):
    def scores():
        return [
            metrics.davies_bouldin_score(X, TRUTH, noise=0),
            metrics.r_squared(X, TRUTH),
            *metrics.inertia(X, TRUTH, 1),
        ]

    want = scores()
    cramp()
    assert_allclose(scores(), want, rtol=1e-12)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
def test_starts_do_not_depend_on_the_blocks(start, monkeypatch):
    fits = []
    for limit in ("5e4", "1e4"):
        monkeypatch.setenv("GPUCLUST_MEMORY_LIMIT", limit)
        fits.append(
            gpuclust.GaussianMixture(4, init_params=start, tol=0.05, random_state=0).fit(
                X, sample_weight=WEIGHTS
            )
        )
    assert_same_fit(*fits)


def test_seeding_finds_small_far_clusters(rng, monkeypatch):
    rows = np.vstack([groups(rng, 30 * np.eye(6), 3000, 1.0)[0], groups(rng, -900 * np.eye(6), 2, 1.0)[0]])
    want = gpuclust.KMeans(12, random_state=0).fit(rows).inertia_
    monkeypatch.setenv("GPUCLUST_MEMORY_LIMIT", "7e5")
    assert max(gpuclust.KMeans(12, random_state=seed).fit(rows).inertia_ for seed in range(4)) <= 1.001 * want


def test_rows_of_zeros_and_few_distinct_rows(cramp):
    rows = np.repeat([[0.0, 0], [3, 0], [0, 2]], 900, axis=0)
    cramp()
    assert sorted(gpuclust.KMeans(2, metric="cosine").fit(rows).cluster_centers_.tolist()) == [[0, 1], [1, 0]]
    with pytest.warns(UserWarning, match="distinct clusters"):
        assert gpuclust.KMeans(5).fit(rows).inertia_ == 0


def test_mistakes_name_the_row_and_the_need(device, cramp):
    model, bad = gpuclust.KMeans(2).fit(X), X.copy()
    bad[777, 3] = np.nan
    cramp()
    for call in (model.predict, model.fit):
        with pytest.raises(ValueError, match="NaN at row 777, column 3"):
            call(bad)
    with pytest.raises(MemoryError, match=r"DBSCAN cannot stream, and holding 1,000 x 5 rows needs 0.\d MB"):
        gpuclust.DBSCAN().fit(X)


def test_a_small_card_streams_by_itself_and_survives_running_out(cuda):
    if not emulator.installed():
        pytest.skip("the size of a real card cannot be set")
    rows, model = np.tile(X, (8, 1)), gpuclust.KMeans(4, init=X[:4], max_iter=2)
    want = clone(model).fit(rows)
    with emulating(memory=400_000):
        assert_same_fit(clone(model).fit(rows), want)
        on_card = cuda.upload(rows)
        with pytest.raises(MemoryError):
            clone(model).fit(on_card)
        del on_card
        gc.collect()
        assert cuda.free_memory() > 390_000
        assert_same_fit(clone(model).fit(rows), want)
