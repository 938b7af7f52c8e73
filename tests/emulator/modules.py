"""RawModule and RawKernel for the stand-in. Unlike CuPy's, they refuse arguments of the wrong type."""

import ctypes
import functools
import math
from typing import NamedTuple

import numpy as np

from tests.emulator import machine, toolchain
from tests.emulator.arrays import ndarray

DEFAULT_SHARED = 48 << 10  # static and dynamic together, unless the kernel opts in to more


class KernelFault(RuntimeError):
    """A kernel or its launch did something that is an error, or undefined, on a GPU."""


class _Launch(ctypes.Structure):  # mirrors runtime/state.h
    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("arguments", ctypes.c_char_p),
        ("n_arguments", ctypes.c_uint64),
        ("buffers", ctypes.POINTER(ctypes.c_uint64)),
        ("n_buffers", ctypes.c_uint64),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("seed", ctypes.c_uint64),
        ("checked", ctypes.c_uint64),
        ("dynamic_shared", ctypes.c_uint64 * 2),
        ("dynamic_bytes", ctypes.c_uint64),
        ("fault_offset", ctypes.c_uint64),
        ("fault", ctypes.c_char * 256),
    )


class Parameter(NamedTuple):
    dtype: np.dtype
    pointer: bool


_Report = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_bool)


@functools.cache
def _load(code, names, arch, checked, ucontext):
    path = toolchain.build_kernels(
        code, names, machine.Settings(arch=arch, checked=checked, ucontext=ucontext)
    )
    # PyDLL keeps the interpreter lock during a call, which is what keeps launches from overlapping.
    library = ctypes.PyDLL(str(path))
    library.emu_dynamic_shared.restype = ctypes.c_uint64
    if library.emu_static_shared() > DEFAULT_SHARED:
        raise toolchain.CompileException(f"{library.emu_static_shared()} bytes of static shared memory")
    return library


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=None):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code = code
        self.name_expressions = tuple(name_expressions or ())

    def compile(self):
        self._library()

    def get_function(self, name):
        return RawKernel(self, name)

    def _library(self):
        now = machine.settings
        return _load(self.code, self.name_expressions, now.arch, now.checked, now.ucontext)


class RawKernel:
    max_threads_per_block = 1024  # __launch_bounds__ is checked as the kernel starts

    def __init__(self, module, name):
        self.name = name
        self._module, self._index = module, module.name_expressions.index(name)
        self._card = machine.this_thread.card
        library = module._library()
        self.shared_size_bytes = library.emu_static_shared()
        self._max_dynamic = DEFAULT_SHARED - self.shared_size_bytes
        self._parameters = []
        report = _Report(lambda dtype, pointer: self._parameters.append(Parameter(np.dtype(dtype), pointer)))
        library[f"emu_describe_{self._index}"](report)

    @property
    def max_dynamic_shared_size_bytes(self):
        return self._max_dynamic

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        self._check_card()
        if size + self.shared_size_bytes > machine.settings.max_shared:
            raise KernelFault(f"{self.name}: the card cannot give {size} bytes of dynamic shared memory")
        self._max_dynamic = size

    def __call__(self, grid, block, args, *, shared_mem=0):
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self._check_card()
        self._check_shape(grid, block, shared_mem)
        slots, extents = self._marshal(args)
        library, settings = self._module._library(), machine.settings
        launch = _Launch(
            entry=ctypes.cast(getattr(library, f"emu_run_{self._index}"), ctypes.c_void_p),
            arguments=slots,
            n_arguments=len(args),
            buffers=(ctypes.c_uint64 * len(extents))(*extents),
            n_buffers=len(extents) // 2,
            grid=grid,
            block=block,
            seed=settings.seed,
            checked=settings.checked,
            dynamic_shared=(library.emu_dynamic_shared(), toolchain.DYNAMIC_SHARED),
            dynamic_bytes=shared_mem,
        )
        library.emu_launch(ctypes.byref(launch))
        if launch.fault:
            lines = " from ".join(toolchain.source_lines(library._name, launch.fault_offset))
            raise KernelFault(f"{self.name}{f' at {lines}' if lines else ''}, {launch.fault.decode()}")

    def _check_card(self):
        if machine.this_thread.card != self._card:
            raise KernelFault(f"{self.name} was loaded on card {self._card}, which is not the current one")

    def _check_shape(self, grid, block, shared):
        if min(grid + block) < 1:
            raise KernelFault(f"{self.name}: empty launch, for which CuPy would run one block")
        if math.prod(block) > 1024 or block[2] > 64 or grid[0] >= 2**31 or max(grid[1:]) > 65535:
            raise KernelFault(f"{self.name}: grid {grid} or block {block} is over the limits")
        if not 0 <= shared <= self._max_dynamic:
            raise KernelFault(f"{self.name}: {shared} bytes of dynamic shared memory without opting in")

    def _marshal(self, args):
        """Return eight bytes for each argument, and each array's address and size."""
        if len(args) != len(self._parameters):
            raise TypeError(f"{self.name} takes {len(self._parameters)} arguments, not {len(args)}")
        slots, extents = [], []
        for position, (arg, (dtype, pointer)) in enumerate(zip(args, self._parameters, strict=True)):
            if pointer and isinstance(arg, ndarray):
                fits = arg.flags.c_contiguous and arg.data.device_id == self._card
                fits = fits and (dtype.kind == "V" or arg.dtype == dtype)
                extents += arg.data.ptr, arg.nbytes
                arg = np.uint64(arg.data.ptr)
            elif pointer:
                fits = isinstance(arg, np.uint64) and arg == 0
            else:
                fits = isinstance(arg, np.generic) and arg.dtype == dtype
            if not fits:
                wanted = f"C-contiguous {dtype} array on card {self._card}" if pointer else f"numpy.{dtype}"
                raise TypeError(f"{self.name}: argument {position} must be a {wanted}")
            slots.append(arg.tobytes().ljust(8, b"\0"))
        return b"".join(slots), extents
