import pickle

import numpy as np
import pytest

from gpuclust import KMeans, MiniBatchKMeans
from gpuclust.engine import devices
from tests.processes import output_of

X = np.arange(20.0).reshape(10, 2)
WITHOUT_CUPY = "import sys; sys.modules['cupy'] = None; import gpuclust, pickle, numpy as np\n"


def test_the_variable_says_what_auto_means(device):
    assert KMeans(2).fit(X).device_ == device.name
    assert KMeans(2, device="cpu").fit(X).device_ == "cpu"


def test_a_misspelt_device_is_named(monkeypatch):
    with pytest.raises(ValueError, match="'device' parameter"):
        KMeans(2, device="gpu").fit(X)
    monkeypatch.setenv("GPUCLUST_DEVICE", "gpu")
    with pytest.raises(ValueError, match="GPUCLUST_DEVICE"):
        KMeans(2).fit(X)


def test_a_card_that_is_not_there_is_an_error(cuda):
    with pytest.raises(RuntimeError, match="99"):
        KMeans(2, device="cuda:99").fit(X)


def test_cuda_without_cupy_says_what_to_install():
    code = "try: gpuclust.KMeans(1, device='cuda').fit([[0.0]])\nexcept RuntimeError as error: print(error)"
    assert "cuda13" in output_of(WITHOUT_CUPY + code)


def test_an_unusable_gpu_gets_one_warning(monkeypatch):
    def unusable(index):
        raise RuntimeError("the driver is too old")

    monkeypatch.delenv("GPUCLUST_DEVICE")
    monkeypatch.setattr(devices, "count_present_gpus", lambda: 1)
    monkeypatch.setattr(devices, "cuda", unusable)
    devices._automatic.cache_clear()
    with pytest.warns(RuntimeWarning, match="driver is too old") as caught:
        used = [KMeans(2).fit(X).device_ for _ in range(2)]
    devices._automatic.cache_clear()
    assert used == ["cpu", "cpu"]
    assert len(caught) == 1


def test_a_model_from_a_gpu_predicts_where_there_is_none(cuda):
    models = [kind(2, device="cuda", max_iter=3).fit(cuda.upload(X)) for kind in (KMeans, MiniBatchKMeans)]
    code = f"for m in pickle.loads({pickle.dumps(models)!r}): print(m.predict({X.tolist()}), m.labels_)"
    answers = output_of(WITHOUT_CUPY + code, CUDA_VISIBLE_DEVICES="").splitlines()
    assert answers == [f"{model.labels_.get()} {model.labels_.get()}" for model in models]
