"""Where an array is, how it gets to a device, and whether its values can be used."""

from typing import Any

import numpy as np

from . import devices
from .contract import LARGEST_VALUE, Array, Block, Device
from .cpu.layout import in_row_order

_DLPACK_GPU = (2, 13)  # device and managed memory
_SEARCHED_AT_ONCE = 1 << 22  # values, when looking for a bad one to name


def is_on_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray | list):
        return False
    kind = type(array)
    if kind.__module__.partition(".")[0] == "cudf":
        return True
    if hasattr(kind, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _DLPACK_GPU
    return hasattr(array, "__cuda_array_interface__")


def to_host(array: Any) -> Any:
    """Return a GPU array as a NumPy array, and anything else as it is."""
    if not is_on_gpu(array):
        return array
    from .cuda.interop import adopt

    return adopt(array).get()


def home_of(array: Any) -> Device:
    """Return the device that holds an array."""
    if not is_on_gpu(array):
        return devices.cpu()
    from .cuda.interop import card_of

    return devices.cuda(card_of(array))


def placed(array: Array, card: int | None, dtype: np.dtype, device: Device) -> Array:
    if card is not None:
        from .cuda.interop import as_contiguous

        if device.name == f"cuda:{card}":
            return as_contiguous(array, dtype)
        array = array.get()
    return device.upload(in_row_order(array, dtype))


def result_dtype(given: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if given.str[1:] == "f4" else np.float64)


def stored_dtype(given: np.dtype) -> np.dtype:
    """float32 holds 8- and 16-bit values exactly, in half the memory."""
    return np.dtype(np.float32) if given.itemsize <= 2 else result_dtype(given)


def check_values(block: Block, largest: float, name: str, first_row: int = 0) -> None:
    """Name the first value that is not finite or too large, if the block's survey has shown one."""
    if largest <= LARGEST_VALUE:
        return
    step = _SEARCHED_AT_ONCE // block.X.shape[1] + 1
    for start in range(0, len(block.X), step):
        values = block.device.download(block.X[start : start + step]).astype(np.float64)
        for row, column in np.argwhere(~(np.abs(values) <= LARGEST_VALUE))[:1]:
            value, place = values[row, column], f"at row {first_row + start + row}, column {column}"
            if np.isfinite(value):
                raise ValueError(
                    f"Input {name} contains {value:g} {place}; the limit is {LARGEST_VALUE:g}: rescale it."
                )
            raise ValueError(f"Input {name} contains {'NaN' if np.isnan(value) else 'infinity'} {place}.")


def as_dtype(array: Array, dtype: np.dtype) -> Array:
    """Return an array in a dtype, on its own device whichever is current."""
    if array.dtype == dtype or not is_on_gpu(array):
        return array if array.dtype == dtype else array.astype(dtype)
    from .cuda.interop import as_contiguous

    return as_contiguous(array, dtype)
