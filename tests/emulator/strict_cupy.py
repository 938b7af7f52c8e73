"""The part of ``cupy`` that the host code may use. A test holds every name here to the real package.

The list is short on purpose: our own kernels are tested by the emulator, whereas CuPy's routines would
only be imitated by NumPy's.
"""

from types import SimpleNamespace as _Namespace

import numpy as _np

from tests.emulator import arrays as _arrays
from tests.emulator import machine as _machine
from tests.emulator import modules as _modules
from tests.emulator import toolchain as _toolchain

__version__ = "emulated"

ndarray = _arrays.ndarray
RawModule = _modules.RawModule
RawKernel = _modules.RawKernel


def __getattr__(name):
    raise AttributeError(f"cupy.{name} is not on the stand-in's allow-list")


def empty(shape, dtype=float):
    return _arrays.allocate(shape, dtype)


def zeros(shape, dtype=float):
    array = empty(shape, dtype)
    array.fill(0)
    return array


def asarray(a, dtype=None, order=None):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        a = _arrays.from_interface(a.__cuda_array_interface__)
    if not isinstance(a, ndarray):
        return _arrays.copied(_np.asarray(a), dtype, order or "K")
    if a.device.id != _machine.this_thread.card:
        return _arrays.copied(a._host, dtype, order or "K")
    return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)


def from_dlpack(array):
    kind, card = array.__dlpack_device__()
    if kind not in (2, 13):
        raise BufferError("The array is not on a GPU")
    if card != _machine.this_thread.card:  # the stream below would be another card's
        raise BufferError(f"The array is on card {card}, which is not the current one")
    return array.__dlpack__(stream=1)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else _np.asarray(a)


def argsort(a):
    """Stable, as CuPy's is."""
    return _arrays.copied(_np.argsort(a._on_current_card(), kind="stable"))


def cumsum(a, dtype=None):
    return _arrays.copied(_np.cumsum(a._on_current_card(), dtype=dtype))


def flatnonzero(a):
    _machine.wait()  # for the length
    return _arrays.copied(_np.flatnonzero(a._on_current_card()))


def get_default_memory_pool():
    return _Namespace(free_bytes=lambda: 0)


class _CUDARuntimeError(RuntimeError):
    pass


class _Stream:
    """Copies are instant here, so a stream orders nothing."""

    def __init__(self, non_blocking=False):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def synchronize(self):
        _machine.wait()


def _count_devices():
    if not _machine.settings.n_cards:
        raise _CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return _machine.settings.n_cards


def _set_device(device):
    if not 0 <= device < _count_devices():
        raise _CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
    _machine.this_thread.card = device


def _device_properties(device):
    settings = _machine.settings
    return {
        "name": f"Emulated sm_{settings.arch}".encode(),
        "major": settings.arch // 10,
        "minor": settings.arch % 10,
        "multiProcessorCount": settings.n_multiprocessors,
        "sharedMemPerBlockOptin": settings.max_shared,
    }


cuda = _Namespace(
    Device=_arrays.Device,
    Stream=_Stream,
    alloc_pinned_memory=lambda size: bytearray(size),
    get_current_stream=lambda: _Namespace(synchronize=_machine.wait),
    compiler=_Namespace(CompileException=_toolchain.CompileException),
    memory=_Namespace(OutOfMemoryError=_arrays.OutOfMemoryError),
    nvrtc=_Namespace(getVersion=lambda: (13, 0)),
    runtime=_Namespace(
        CUDARuntimeError=_CUDARuntimeError,
        driverGetVersion=lambda: 13000,
        getDevice=lambda: _machine.this_thread.card,
        getDeviceCount=_count_devices,
        getDeviceProperties=_device_properties,
        memGetInfo=lambda: (_arrays.free_memory(), _machine.settings.memory),
        pointerGetAttributes=lambda ptr: _Namespace(device=_arrays.allocation_at(ptr).card),
        setDevice=_set_device,
    ),
)
