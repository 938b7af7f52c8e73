"""The one place that turns ``device=...`` into a device."""

import ctypes
import functools
import os
import re
import sys
import warnings

from .contract import Device

_NAME = re.compile(r"auto|cpu|cuda(:\d+)?")


def is_device_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


@functools.cache
def cpu() -> Device:
    from .cpu.device import CpuDevice

    return CpuDevice()


@functools.cache
def cuda(index: int) -> Device:
    """Return a GPU, or raise RuntimeError with the reason that it cannot be used."""
    try:
        from .cuda.device import CudaDevice
    except ImportError as error:
        raise RuntimeError(
            f"The CUDA device needs CuPy, which did not load ({error}). Install gpuclust's extra that fits "
            'your driver, pip install ".[cuda13]" or ".[cuda12]", or pass device="cpu".'
        ) from error
    return CudaDevice(index)


def count_present_gpus() -> int:
    """Ask the driver itself, as importing CuPy would cost a machine without a GPU a second."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return count.value if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0


@functools.cache
def _automatic() -> Device:
    present = count_present_gpus() > 0
    if present or sys.modules.get("cupy"):
        try:
            return cuda(0)
        except RuntimeError as error:
            if present:
                warnings.warn(
                    f"A GPU is present, but gpuclust will use the CPU. {error}", RuntimeWarning, stacklevel=2
                )
    return cpu()


def choose(name: str, card: int | None = None, fitted_on: str | None = None) -> Device:
    """Return the device to run on.

    ``card`` is the GPU that holds the input, if one does. ``fitted_on`` is where a model was fitted:
    one that has since moved to a machine without that GPU runs on what is there.
    """
    if name == "auto":
        name = os.environ.get("GPUCLUST_DEVICE") or "auto"
    if not is_device_name(name):
        raise ValueError(f'A device (or GPUCLUST_DEVICE) is "auto", "cpu", "cuda" or "cuda:N". Got {name!r}.')
    if name == "cpu":
        return cpu()
    if name == "auto":
        return _automatic() if card is None else cuda(card)
    try:
        return cuda(int(name.partition(":")[2] or card or 0))
    except RuntimeError:
        if fitted_on is not None and fitted_on.startswith(name):
            return _automatic()
        raise
