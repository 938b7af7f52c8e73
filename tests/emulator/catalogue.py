"""Finds every kernel that the package declares."""

import importlib
import pkgutil


def shipped_kernels():
    """Return each module-level Kernel of gpuclust.engine.cuda once. Imports whichever ``cupy`` there is."""
    from gpuclust.engine import cuda
    from gpuclust.engine.cuda.launcher import Kernel

    names = [module.name for module in pkgutil.walk_packages(cuda.__path__, f"{cuda.__name__}.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    # Not a set: two kernels can share a name, and every test worker must list them in one order.
    kernels = dict.fromkeys(value for value in values if isinstance(value, Kernel))
    return sorted(kernels, key=lambda kernel: (kernel.file, kernel.name))
