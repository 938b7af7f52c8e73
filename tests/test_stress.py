"""Threads, pools, damaged caches, memory caps and the ends of the number ranges."""

import errno
import importlib.util
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from numba.core.caching import IndexDataCacheFile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV

import gpuclust
from gpuclust import metrics
from gpuclust.engine import gate
from gpuclust.engine.cpu import threads
from gpuclust.spectral import embedding
from tests.processes import output_of


@pytest.fixture
def groups(rng):
    y = np.arange(600) % 3
    return rng.standard_normal((600, 3)) + 20 * np.eye(3)[y], y


def test_threads_may_be_the_first_to_use_the_names():
    code = """
        import gpuclust
        from concurrent.futures import ThreadPoolExecutor
        names = [name for name in gpuclust.__all__ if name != "plot"]
        with ThreadPoolExecutor(len(names)) as pool:
            found = pool.map(lambda name: getattr(gpuclust, name).__name__.rpartition(".")[2], names)
            print(list(found) == names)
    """
    assert output_of(code) == "True"


def test_a_thread_may_import_a_score_while_another_loads_an_estimator():
    """One thread pauses inside ``metrics``, while the other comes for a module in it."""
    code = """
        import importlib._bootstrap as machinery, threading, time
        from concurrent.futures import ThreadPoolExecutor
        import gpuclust.estimator
        load, inside = machinery._find_and_load_unlocked, threading.Event()

        def paused(name, *rest):
            if name.startswith("gpuclust.metrics.") and not inside.is_set():
                inside.set()
                time.sleep(1)
            return load(name, *rest)

        def score():
            from gpuclust.metrics import silhouette_score
            return silhouette_score

        def estimator():
            assert inside.wait(100)
            return gpuclust.DBSCAN

        machinery._find_and_load_unlocked = paused
        with ThreadPoolExecutor(2) as pool:
            jobs = pool.submit(score), pool.submit(estimator)
            print(*(job.result().__name__ for job in jobs))
    """
    assert output_of(code) == "silhouette_score DBSCAN"


def test_a_search_in_threads_scores_as_one_in_turn(groups):
    grid = {"metric": ["gower", "cosine", "euclidean"], "n_neighbors": [1, 300]}
    search = GridSearchCV(gpuclust.KNeighborsClassifier(), grid, cv=3, error_score="raise")
    want = search.fit(*groups).cv_results_["mean_test_score"]
    with joblib.parallel_config("threading", n_jobs=4):
        assert_array_equal(search.fit(*groups).cv_results_["mean_test_score"], want)


@pytest.mark.parametrize(
    "model",
    [
        gpuclust.KNeighborsClassifier(metric="gower"),
        gpuclust.QuadraticDiscriminantAnalysis(),
        gpuclust.DBSCAN(5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_threads_share_a_loaded_model(model, groups, tmp_path):
    X, y = groups
    gpuclust.save(model.fit(X, y), tmp_path / "model")
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(gpuclust.load(tmp_path / "model").predict, np.array_split(X, 7))
        assert_array_equal(np.concatenate(list(found)), y)


def test_spectral_fits_in_threads_silence_no_other_warning(monkeypatch, rng):
    X, solve, heard = rng.random((600, 2)), embedding.Subspace, []

    def warning_meanwhile(*args, **options):
        warnings.warn("from elsewhere", stacklevel=1)
        heard.append(len(caught))
        return solve(*args, **options)

    monkeypatch.setattr(embedding, "Subspace", warning_meanwhile)
    with warnings.catch_warnings(record=True, action="always") as caught:
        gpuclust.SpectralClustering(2, affinity="nearest_neighbors", random_state=0).fit(X)
    assert heard[0] == 1
    assert {str(each.message) for each in caught} == {"from elsewhere"}


def test_a_loop_runs_where_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "n_threads", lambda: 4)
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    done = []
    threads.parallel(lambda start, stop: done.extend(range(start, stop)), 100, 1e9)
    assert done == list(range(100))
    assert threads._pool.jobs.empty()


@pytest.fixture
def new_loop(tmp_path, monkeypatch):
    """Each call gives a loop as a new process would find it, with its cache under ``tmp_path``."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    path = tmp_path / "loop.py"
    path.write_text("from gpuclust.engine.cpu.jit import kernel\n@kernel\ndef first(a):\n    return a[0]\n")

    def load():
        spec = importlib.util.spec_from_file_location("loop", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "loop", module)
        spec.loader.exec_module(module)
        return module.first

    return load


def test_cached_code_for_other_types_is_not_run(new_loop, tmp_path):
    """Two workers that compile at once can leave one's index beside the other's code."""
    arrays = np.array([1.5], np.float32), np.array([2.5])
    assert [new_loop()(array) for array in arrays] == [1.5, 2.5]
    one, other = tmp_path.rglob("*.nbc")
    one.write_bytes(other.read_bytes())
    assert [new_loop()(array) for array in arrays] == [1.5, 2.5]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_replaced(pattern, new_loop, tmp_path):
    new_loop()(np.ones(1))
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    for n_hits in (0, 1):
        loop = new_loop()
        assert loop(np.ones(1)) == 1
        assert sum(loop.stats.cache_hits.values()) == n_hits


def test_a_full_disk_stops_no_loop(new_loop, monkeypatch):
    def refuse(self, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert new_loop()(np.ones(1)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_free_memory_is_within_the_process_limits():
    code = """
        import resource
        from pathlib import Path
        from gpuclust.engine.memory import _figure, free_memory
        for cap, taken, room in (resource.RLIMIT_AS, "VmSize:", 200), (resource.RLIMIT_DATA, "VmData:", 100):
            soft = 1024 * _figure(Path("/proc/self/status"), taken) + room * 10**6
            resource.setrlimit(cap, (soft, resource.getrlimit(cap)[1]))
            print(int(round(free_memory() / 1e6, -1)))
    """
    assert output_of(code).split() == ["200", "100"]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("ends", [(2**63 - 1, 2**63 - 2), (-(2**63), 1 - 2**63), (2**64 - 1, 2**64 - 2)])
def test_hamming_tells_long_integers_apart(ends, form):
    a, b = ends
    X = form(np.array([[a, a], [a, b], [b, b]]))
    assert_array_equal(metrics.pairwise_distances(X, metric="hamming")[0], [0, 0.5, 1])
    assert_array_equal(gpuclust.DBSCAN(0.1, min_samples=1, metric="hamming").fit(X).predict(X), [0, 1, 2])


@pytest.mark.parametrize("top", [2**63 - 1, 2**64 - 1])
def test_labels_are_matched_at_the_end_of_the_integers(top):
    found = metrics.match_labels(np.array([top, top, top, top - 1]), [0, 0, 1, 2])
    assert found.tolist() == [top, top, top + 1, top - 1]


@pytest.mark.parametrize(
    ("metric", "size"),
    [("sqeuclidean", 1e20), ("sqeuclidean", 1e-25), ("euclidean", 3e38), ("manhattan", 3e38)],
)
def test_distances_past_float32_are_refused(metric, size):
    X = np.array([[size], [-size]], np.float32)
    with pytest.raises(ValueError, match="pass float64"):
        metrics.pairwise_distances(X, metric=metric)
    want = (2 * size) ** (2 if metric == "sqeuclidean" else 1)
    assert_allclose(metrics.pairwise_distances(X.astype(np.float64), metric=metric)[0, 1], want, rtol=1e-6)


@pytest.mark.parametrize("unit", [2.0**450, 2.0**-450], ids=["huge", "tiny"])
def test_scores_in_extreme_units(unit, groups):
    X, y = groups
    for score in (metrics.silhouette_score, metrics.davies_bouldin_score, metrics.calinski_harabasz_score):
        assert_allclose(score(X * unit, y), score(X, y), rtol=1e-9)
    with pytest.raises(ValueError, match="cannot be raised to q=3"):
        metrics.inertia(X * unit, y, q=3)


@pytest.fixture
def shrunk(groups):
    """The groups' rows, most of them so short that their squares are inexact or 0."""
    return groups[0][:90] * np.resize([1, 1e-158, 1e-161, 1e-200, 1e-305], (90, 1))


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_short_rows_keep_their_direction(device, metric, groups, shrunk):
    (X, y), given = (each[:90] for each in groups), shrunk.copy()
    want = cdist(X, X, metric)
    assert_allclose(metrics.pairwise_distances(shrunk, metric=metric), want, atol=1e-13)
    assert_allclose(metrics.pairwise_distances(X, shrunk, metric), want, atol=1e-13)
    score = metrics.silhouette_score
    assert_allclose(score(shrunk, y, metric=metric), score(X, y, metric=metric))
    model = gpuclust.DBSCAN(0.1, min_samples=40, metric=metric).fit(shrunk, sample_weight=2)
    assert_array_equal(model.predict(X * 1e-250), y)
    assert_array_equal(shrunk, given)
    with pytest.raises(ValueError, match="the limit is"):
        metrics.pairwise_distances(X * 1e200, metric=metric)


def test_short_rows_count_in_spherical_kmeans(device, groups, shrunk):
    X, model = groups[0][:90], gpuclust.KMeans(3, metric="cosine", random_state=0)
    centers, labels = model.fit(X).cluster_centers_, model.labels_
    assert_allclose(model.fit(shrunk).cluster_centers_, centers)
    assert_array_equal(model.predict(shrunk), labels)


def test_short_rows_that_are_streamed_are_named(shrunk, monkeypatch):
    monkeypatch.setattr(gate, "is_better_streamed", lambda *_: True)
    with pytest.raises(ValueError, match="Row 1 of X is shorter than"):
        gpuclust.KMeans(3, metric="cosine").fit(shrunk)
