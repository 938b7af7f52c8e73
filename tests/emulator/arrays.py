"""The stand-in's array. It wraps a NumPy array without being one, so nothing converts implicitly."""

import math
import operator
import weakref
from typing import NamedTuple

import numpy as np

from tests.emulator import machine

_MARGIN = 1024  # keeps a small overrun out of the next array
_ALIGNMENT = 256
_allocations = weakref.WeakValueDictionary()  # by address


class OutOfMemoryError(MemoryError):
    pass


class Device:
    def __init__(self, device=None):
        self.id = machine.this_thread.card if device is None else device
        self._previous = []

    def __enter__(self):
        self._previous.append(machine.this_thread.card)
        machine.this_thread.card = self.id
        return self

    def __exit__(self, *error):
        machine.this_thread.card = self._previous.pop()


class MemoryPointer(NamedTuple):
    ptr: int
    device_id: int


class _Allocation:
    """Memory on the current card: aligned like the pool's, and full of NaN or -1."""

    def __init__(self, size):
        if size > free_memory():
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        raw = np.full(size + 2 * _MARGIN + _ALIGNMENT, 0xFF, np.uint8)
        start = _MARGIN + -raw.ctypes.data % _ALIGNMENT
        self.bytes = raw[start : start + size]
        self.card, self.card_size = machine.this_thread.card, machine.settings.memory
        self.address = raw.ctypes.data + start
        _allocations[self.address] = self


def free_memory():
    """Counting takes time, so a card of the usual size never fills."""
    if machine.settings.memory == machine.Settings.memory:
        return machine.settings.memory
    live = [reference() for reference in _allocations.valuerefs()]
    return machine.settings.memory - sum(
        each.bytes.size for each in live if each and each.card_size == machine.settings.memory
    )


def allocation_at(address):
    for reference in _allocations.valuerefs():
        if (allocation := reference()) and 0 <= address - allocation.address < allocation.bytes.size:
            return allocation
    raise ValueError(f"{address:#x} is not in a card's memory")


def allocate(shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc" or not dtype.isnative:
        raise ValueError(f"Unsupported dtype {dtype}")
    shape = tuple(map(operator.index, shape if isinstance(shape, (tuple, list)) else (shape,)))
    if any(size < 0 for size in shape):
        raise ValueError("Negative dimensions are not allowed")
    allocation = _Allocation(math.prod(shape) * dtype.itemsize)
    return ndarray(allocation.bytes.view(dtype).reshape(shape), allocation)


def copied(host, dtype=None, order="K"):
    """Return a new array on the current card. As in CuPy, order "K" keeps Fortran order."""
    if order == "F" or (order == "K" and np.isfortran(host)):
        return copied(host.T, dtype, "C").T
    array = allocate(host.shape, host.dtype if dtype is None else dtype)
    with np.errstate(all="ignore"):  # a device never warns
        np.copyto(array._host, host, casting="unsafe")
    return array


def from_interface(interface):
    """Return a view of the memory that a ``__cuda_array_interface__`` describes."""
    if interface.get("mask") is not None:
        raise ValueError("CuPy currently does not support masked arrays.")
    if interface.get("stream") is not None:
        machine.wait()
    address, shape, dtype = interface["data"][0], tuple(interface["shape"]), np.dtype(interface["typestr"])
    if not math.prod(shape):
        return allocate(shape, dtype)
    allocation = allocation_at(address)
    offset = address - allocation.address
    return ndarray(np.ndarray(shape, dtype, allocation.bytes, offset, interface.get("strides")), allocation)


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, host, allocation):
        self._host, self._allocation = host, allocation
        self.data = MemoryPointer(host.ctypes.data if host.size else 0, allocation.card)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"):
            return getattr(self._host, name)
        raise AttributeError(f"ndarray.{name} is not on the stand-in's allow-list")

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __eq__(self, other):
        raise TypeError("Comparing arrays is not on the stand-in's allow-list")

    def __reduce__(self):
        return copied, (self.get(),)

    def __repr__(self):
        return f"<emulated {self._host!r} on card {self.data.device_id}>"

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    @property
    def device(self):
        return Device(self.data.device_id)

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "strides": None if self.flags.c_contiguous else self.strides,
            "data": (self.data.ptr, False),
            "stream": 1,
        }

    def __dlpack_device__(self):
        return 2, self.data.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self[...]  # only the stand-in's from_dlpack reads this, so it needs no capsule

    # ---- Views ----

    @property
    def T(self):
        return ndarray(self._host.T, self._allocation)

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        if not all(
            part is None or part is ... or isinstance(part, (int, np.integer, slice)) for part in parts
        ):
            raise TypeError("Only basic slicing is on the stand-in's allow-list: CuPy wraps bad indices")
        return ndarray(self._host[parts if ... in parts else (*parts, ...)], self._allocation)

    def view(self, dtype=None):
        return ndarray(self._host.view(self.dtype if dtype is None else dtype), self._allocation)

    def reshape(self, *shape):
        source = self if self.flags.c_contiguous else self.copy()
        return ndarray(source._host.reshape(*shape), source._allocation)

    def ravel(self):
        return self.reshape(-1)

    # ---- Work on the card ----

    def _on_current_card(self):
        if self.data.device_id != machine.this_thread.card:
            raise ValueError(f"The array is on card {self.data.device_id}, which is not the current one")
        return self._host

    def __setitem__(self, key, value):
        if isinstance(value, ndarray):
            value = value._on_current_card()
        elif not np.isscalar(value):
            raise TypeError(f"Unsupported type {type(value)}: upload it first")
        self[key]._on_current_card()[...] = value

    def fill(self, value):
        self[...] = value

    def copy(self, order="C"):
        return copied(self._on_current_card(), order=order)

    def astype(self, dtype, order="K", copy=True):
        in_order = order == "K" or self.flags[order]
        if not copy and self.dtype == dtype and in_order:
            return self
        return copied(self._on_current_card(), dtype, order)

    def get(self):
        machine.wait()
        return self._host.copy()

    def set(self, arr, stream=None):
        if not isinstance(arr, np.ndarray) or (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise TypeError("set() takes a NumPy array of the same shape and dtype")
        machine.wait()
        self._on_current_card()[...] = arr
