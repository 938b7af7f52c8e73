import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust import KMeans, metrics
from gpuclust.engine.cpu import moments, threads
from tests.processes import output_of


@pytest.mark.parametrize("d", [3, 40])
def test_the_thread_count_changes_no_bit(d, monkeypatch, rng):
    X, fits = rng.random((70_000, d), np.float32), []
    for count in (1, 2, 7):
        for module in (threads, moments):
            monkeypatch.setattr(module, "n_threads", lambda count=count: count)
        model = KMeans(20, max_iter=15, random_state=0).fit(X.astype(np.float64), sample_weight=X[:, 0])
        distances = metrics.pairwise_distances(X[:2000])
        fits.append(
            (model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, distances.tobytes())
        )
    assert fits[0] == fits[1] == fits[2]


def test_fits_in_several_threads_at_once(rng):
    inputs = [rng.random((30_000, d), np.float32) for d in (2, 9, 20, 50)]

    def fit(X):
        return KMeans(12, max_iter=10, random_state=0).fit(X).cluster_centers_

    with ThreadPoolExecutor(4) as pool:
        for together, X in zip(pool.map(fit, inputs), inputs, strict=True):
            assert_array_equal(together, fit(X))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_on_threads_of_its_own():
    code = """
        import multiprocessing, threading, numpy as np, gpuclust
        from gpuclust.engine.cpu import threads
        threads.n_threads = lambda: 2
        X = np.random.default_rng(0).random((100_000, 4), np.float32)
        def fit(_):
            inertia = gpuclust.KMeans(9, random_state=0, max_iter=5).fit(X).inertia_
            return inertia, sum(thread.name == "gpuclust" for thread in threading.enumerate())
        parent = fit(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(fit, range(2)) == [parent] * 2)
    """
    assert output_of(code) == "True"


def test_the_variable_and_the_affinity_cap_the_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 3, 4, 5}, raising=False)
    for asked, want in [("", 4), ("2", 2), ("3,1", 3), ("64", 4), ("0", 4)]:
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert threads.n_threads() == want


def test_an_error_in_another_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(threads, "n_threads", lambda: 2)
    caller, failed = threading.current_thread(), threading.Event()

    def loop(start, stop):
        if threading.current_thread() is not caller:
            failed.set()
            raise MemoryError
        failed.wait(30)

    with pytest.raises(MemoryError):
        threads.parallel(loop, 100, 1e9)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_fit_and_leaves_the_process_usable():
    code = """
        import os, signal, threading, numpy as np, gpuclust
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((200_000, 30), np.float32)
        small = lambda: gpuclust.KMeans(4, random_state=0).fit(X[:50_000]).inertia_
        before = small()
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            gpuclust.KMeans(2000, init="random", n_init=10**6).fit(X)
        except KeyboardInterrupt:
            print(small() == before)
    """
    assert output_of(code) == "True"
