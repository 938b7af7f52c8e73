"""Views other libraries' GPU arrays as CuPy arrays, on the card where they are. Never writes to them."""

import math
from typing import Any

import cupy as cp
from numpy.typing import DTypeLike

from gpuclust.engine.contract import Array
from gpuclust.engine.cuda.runtime import on_card

_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13
_VECTOR_BYTES = 16  # the widest load in our kernels


def card_of(X: Any) -> int:
    """Return the index of the card that holds X."""
    if isinstance(X, cp.ndarray):
        return X.device.id
    if _is_frame(X):  # cuDF works on the current card only
        return cp.cuda.runtime.getDevice()
    if _exports_dlpack(X):
        return int(X.__dlpack_device__()[1])
    interface = getattr(X, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(f"This {type(X).__name__} is not on an NVIDIA GPU.")
    if not math.prod(interface["shape"]):  # its pointer may be null
        return cp.cuda.runtime.getDevice()
    return cp.cuda.runtime.pointerGetAttributes(interface["data"][0]).device


def adopt(X: Any) -> Array:
    """Return X as a CuPy array that is safe to read on its card's current stream.

    It shares X's memory, strides and dtype, except that a frame's columns are gathered into one array
    and PyTorch's bfloat16, which NumPy lacks, widens exactly to float32.
    """
    if isinstance(X, cp.ndarray):
        return X
    if _is_frame(X):
        return X.to_cupy()
    if hasattr(type(X), "detach"):  # PyTorch exports no tensor that tracks gradients
        X = X.detach()
        if str(X.dtype) == "torch.bfloat16":
            X = X.float()
    # With another card current, asarray would copy to it, and from_dlpack would order the wrong stream.
    with on_card(card_of(X)):
        # DLPack comes first because PyTorch's array interface names no stream. asarray waits for one.
        return cp.from_dlpack(X) if _exports_dlpack(X) else cp.asarray(X)


def as_contiguous(array: Array, dtype: DTypeLike) -> Array:
    """Return the array in that dtype, C-contiguous and aligned for vector loads; itself if it is already."""
    if array.dtype == dtype and array.flags.c_contiguous and array.data.ptr % _VECTOR_BYTES == 0:
        return array
    with on_card(array.device.id):
        return array.astype(dtype, order="C")


def _is_frame(X: Any) -> bool:
    return hasattr(type(X), "to_cupy")


def _exports_dlpack(X: Any) -> bool:
    return hasattr(type(X), "__dlpack_device__") and X.__dlpack_device__()[0] in (
        _DLPACK_CUDA,
        _DLPACK_MANAGED,
    )
