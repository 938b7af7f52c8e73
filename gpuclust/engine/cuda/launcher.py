"""Declares kernels, and checks every launch.

CuPy checks nothing: it passes a Python int as 64 bits whatever the parameter is, ignores an array's
dtype and strides, and runs one block of an empty grid.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cupy as cp
import numpy as np
from numpy.typing import DTypeLike

from gpuclust.engine.cuda import compiler
from gpuclust.engine.cuda.compiler import Parameter, Variant

Shape: TypeAlias = int | tuple[int, ...]
Converter: TypeAlias = Callable[[Any], Any]

OLDEST_ARCH = 75

_NULL = np.uint64(0)
_C_TYPES = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}
_INTEGERS = (int, np.integer, np.bool_)
_REALS = (float, np.floating, *_INTEGERS)


def c_type(dtype: DTypeLike) -> str:
    """Return the template argument for float32 or float64."""
    return _C_TYPES[np.dtype(dtype)]


@dataclass(frozen=True, eq=False)
class Kernel:
    """A ``__global__`` function in kernels/, and every instantiation that may be launched.

    Declare it at module level: that is where the tests find it, and compile each variant for each card.
    """

    file: str
    name: str
    variants: Sequence[Variant] = ((),)  # tuples of template arguments
    min_arch: int = OLDEST_ARCH
    hot: bool = False  # must not spill registers or use a stack
    tensor_cores: bool = False  # must contain tensor-core instructions


class Launcher:
    """One variant of a kernel on one card, which must be current when it is made or called."""

    def __init__(self, kernel: Kernel, variant: Variant, card: int, arch: int, max_shared: int) -> None:
        declared = [candidate for candidate in kernel.variants if candidate == variant]
        if not declared:
            raise ValueError(
                f"{kernel.name} has no variant {variant!r}; it declares {list(kernel.variants)}."
            )
        self._name = compiler.name_expression(kernel.name, declared[0])
        if arch < kernel.min_arch:
            raise ValueError(f"{self._name} needs sm_{kernel.min_arch}, and the card is sm_{arch}.")
        source = compiler.read_source(kernel.file)
        self._converters = [
            _converter(parameter, f"{self._name}: {parameter.name}", card)
            for parameter in compiler.read_parameters(source, kernel.name, declared[0])
        ]
        self._function = compiler.compile_kernel(source, self._name)
        self._max_threads = self._function.max_threads_per_block
        self._max_dynamic = max_shared - self._function.shared_size_bytes
        self._granted_dynamic = self._function.max_dynamic_shared_size_bytes

    def __call__(self, grid: Shape, block: Shape, args: tuple[Any, ...], shared: int) -> None:
        if len(args) != len(self._converters):
            raise TypeError(f"{self._name} takes {len(self._converters)} arguments, not {len(args)}.")
        values = tuple([convert(arg) for convert, arg in zip(self._converters, args, strict=True)])
        gx, gy, gz = grid = _three(grid)
        bx, by, bz = block = _three(block)
        if not (0 <= gx < 2**31 and 0 <= gy < 2**16 and 0 <= gz < 2**16):
            raise ValueError(f"{self._name}: grid {grid} is outside the limits (2**31 - 1, 65535, 65535).")
        if not (bx > 0 and by > 0 and 0 < bz <= 64 and bx * by * bz <= self._max_threads):
            raise ValueError(
                f"{self._name}: block {block} is outside the limit of {self._max_threads} threads."
            )
        if not 0 <= shared <= self._granted_dynamic:
            self._opt_in(shared)
        if gx and gy and gz:
            self._function(grid, block, values, shared_mem=shared)

    def _opt_in(self, shared: int) -> None:
        if not 0 <= shared <= self._max_dynamic:
            raise ValueError(
                f"{self._name}: {shared} bytes of dynamic shared memory is outside the limit of "
                f"{self._max_dynamic}."
            )
        # Asking for all of it means that no thread can lower the limit under another's launch.
        self._function.max_dynamic_shared_size_bytes = self._max_dynamic
        self._granted_dynamic = self._max_dynamic


def _three(shape: Shape) -> tuple[int, ...]:
    sizes = shape if isinstance(shape, tuple) else (shape,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"A grid or block has one to three dimensions, not {shape}.")
    return (*map(operator.index, sizes), 1, 1)[:3]


def _converter(parameter: Parameter, where: str, card: int) -> Converter:
    if parameter.pointer:
        return _pointer(parameter.dtype, where, card)
    return _real(parameter.dtype, where) if parameter.dtype.kind == "f" else _integer(parameter.dtype, where)


def _pointer(dtype: np.dtype, where: str, card: int) -> Converter:
    def convert(array: Any) -> Any:
        if array is None:
            return _NULL
        if not isinstance(array, cp.ndarray):
            raise TypeError(f"{where} must be a device array or None, not {type(array).__name__}.")
        if array.dtype != dtype:
            raise TypeError(f"{where} must have dtype {dtype}, not {array.dtype}.")
        if not array.flags.c_contiguous:
            raise ValueError(f"{where} must be C-contiguous.")
        if array.data.device_id != card:
            raise ValueError(f"{where} must be on cuda:{card}, not cuda:{array.data.device_id}.")
        return array

    return convert


def _integer(dtype: np.dtype, where: str) -> Converter:
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    scalar = dtype.type

    def convert(value: Any) -> Any:
        if not isinstance(value, _INTEGERS):
            raise TypeError(f"{where} must be an integer, not {type(value).__name__}.")
        if not lowest <= int(value) <= highest:
            raise OverflowError(f"{where} is {value}, which {dtype} cannot hold.")
        return scalar(value)

    return convert


def _real(dtype: np.dtype, where: str) -> Converter:
    largest = float(np.finfo(dtype).max)
    scalar = dtype.type

    def convert(value: Any) -> Any:
        if not isinstance(value, _REALS):
            raise TypeError(f"{where} must be a real number, not {type(value).__name__}.")
        if largest < abs(float(value)) < math.inf:
            raise OverflowError(f"{where} is {value}, which {dtype} cannot hold.")
        return scalar(value)

    return convert
