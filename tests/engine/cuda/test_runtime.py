import numpy as np
import pytest

from tests.emulator import emulating, support

pytest.importorskip("cupy")
import cupy as cp

from gpuclust.engine.cuda import compiler, runtime
from gpuclust.engine.cuda.launcher import Kernel


@pytest.fixture
def gpu():
    return support.new_runtime()


def test_describes_its_card(gpu):
    assert (gpu.name, gpu.index) == ("cuda:0", 0)
    assert gpu.arch >= 75
    assert gpu.max_shared >= 64 << 10
    assert min(gpu.n_multiprocessors, gpu.free_memory(), len(gpu.card), runtime.count_gpus()) > 0
    assert set(runtime.versions()) == {"cupy", "driver", "nvrtc"}
    assert "not found" not in runtime.versions().values()


TABLE = np.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize("staged_bytes", [0, 1 << 20])
@pytest.mark.parametrize(
    "host", [TABLE, TABLE.T, TABLE[::-2, 1::2], TABLE.astype(">i4"), TABLE[:0], np.array(3.0)]
)
def test_any_layout_uploads_as_a_c_contiguous_copy(gpu, monkeypatch, host, staged_bytes):
    monkeypatch.setattr(runtime, "_LARGEST_STAGED_BYTES", staged_bytes)
    array = gpu.upload(host)
    assert array.flags.c_contiguous
    np.testing.assert_array_equal(gpu.download(array), host.astype(host.dtype.newbyteorder("=")), strict=True)


def test_works_on_its_own_card_and_leaves_the_current_one(monkeypatch, tmp_path):
    support.need_emulator()
    support.copy_kernels(monkeypatch, tmp_path)
    with emulating(n_cards=2, arch=75):
        gpu = support.new_runtime(1)
        arrays = gpu.zeros(1, np.int32), gpu.empty(5, np.int32), gpu.upload(TABLE)
        gpu.launch(Kernel("patterns.cu", "take_tickets"), (), 1, 5, *arrays[:2])
        with pytest.raises(TypeError):
            gpu.launch(Kernel("patterns.cu", "take_tickets"), (), 1, 5, *arrays[1:])
        assert gpu.download(arrays[0]) == 5
        assert [array.device.id for array in arrays] == [1, 1, 1]
        assert (gpu.name, gpu.arch, gpu.max_shared) == ("cuda:1", 75, 64 << 10)
        assert (runtime.count_gpus(), cp.cuda.runtime.getDevice()) == (2, 0)


@pytest.mark.parametrize(
    ("settings", "index", "message", "n_gpus"),
    [
        ({"n_cards": 0}, 0, r"working driver.*cuda13.*cuda12", 0),
        ({}, 1, "no cuda:1", 1),
        ({}, -1, "no cuda:-1", 1),
        ({"arch": 70}, 0, "is sm_70.*needs sm_75", 0),
    ],
)
def test_an_unusable_card_is_an_error_that_gives_the_cause(settings, index, message, n_gpus):
    support.need_emulator()
    with emulating(**settings):
        with pytest.raises(RuntimeError, match=message):
            runtime.Runtime(index)
        assert runtime.count_gpus() == n_gpus


def test_a_missing_toolkit_is_an_error_that_says_what_to_install(monkeypatch):
    def check_toolkit():
        raise OSError("libnvrtc.so.13 not found")

    monkeypatch.setattr(compiler, "check_toolkit", check_toolkit)
    with pytest.raises(RuntimeError, match=r"(?s)libnvrtc.*cuda13.*cuda12"):
        runtime.Runtime(0)


WITHOUT_A_CARD = """
import sys
from tests.emulator import nvrtc
if reason := nvrtc.missing_tools():
    print(reason, file=sys.stderr)
    sys.exit(nvrtc.UNAVAILABLE)
from gpuclust.engine.cuda import runtime
print(runtime.count_gpus(), runtime.versions()["nvrtc"][0].isdigit())
runtime.Runtime(0)
"""


@pytest.mark.nvrtc
def test_real_cupy_without_a_card_is_explained():
    done = support.run_with_real_cupy("-c", WITHOUT_A_CARD, CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "0 True\n", done.stderr
    assert "RuntimeError: No NVIDIA GPU with a working driver" in done.stderr
