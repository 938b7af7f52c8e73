"""An emulated GPU: the unchanged kernels, built by g++, under a strict stand-in for CuPy.

docs/testing-cuda.md says what it checks and what it cannot show.
"""

import sys

from tests.emulator import machine, strict_cupy
from tests.emulator.machine import emulating, waits
from tests.emulator.modules import KernelFault

__all__ = ["KernelFault", "emulating", "install", "installed", "waits"]


def install(arch=90):
    """Make ``import cupy`` give the stand-in, with one emulated card, for the rest of the process."""
    if not installed() and "gpuclust.engine.cuda.launcher" in sys.modules:
        raise RuntimeError("Install the emulator before importing gpuclust.engine.cuda.")
    machine.configure(arch=arch)
    for name in [name for name in sys.modules if name.startswith("cupy.")]:
        del sys.modules[name]
    sys.modules["cupy"] = strict_cupy


def installed():
    """Return whether this process uses the stand-in."""
    return sys.modules.get("cupy") is strict_cupy
