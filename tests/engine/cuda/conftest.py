import functools

import pytest

from tests import emulator


@functools.cache
def _device(arch):
    from gpuclust.engine.cuda.device import CudaDevice

    device = CudaDevice(0)
    device.arch = min(device.arch, arch)  # a real card takes an older one's paths
    return device


@pytest.fixture
def turing(cuda):
    """A card without the tensor-core path, so that all widths run on CUDA cores."""
    with emulator.emulating(arch=75):
        yield _device(75)


@pytest.fixture
def tensor_card(cuda):
    if cuda.arch < 80:
        pytest.skip("the tensor-core path needs sm_80")
    return cuda


@pytest.fixture(params=["tensor_card", "turing"])
def card(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def emulated(cuda):
    """The emulated card, for tests that choose a schedule or count waits."""
    if not emulator.installed():
        pytest.skip("this process uses a real GPU")
    return cuda
