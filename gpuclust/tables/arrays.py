"""NumPy's files."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from .limits import check_memory
from .options import Reading
from .table import Table
from .values import Spelling


def _load(path: Path, wanted: str | None) -> np.ndarray:
    with path.open("rb") as file:
        magic = file.read(6)
    if magic == b"\x93NUMPY":
        return np.load(path, mmap_mode="r", allow_pickle=False)
    with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as loaded:
        name = wanted or (loaded.files[0] if len(loaded.files) == 1 else "X")
        if name not in loaded.files:
            raise ValueError(f"it has no array named {name}: choose one of {loaded.files} with --sheet.")
        check_memory(sum(part.file_size for part in archive.infolist() if part.filename == f"{name}.npy"))
        return np.asarray(loaded[name])


def read_array(path: Path, reading: Reading) -> Table:
    array, spelling = _load(path, reading.sheet), Spelling(na=reading.na)
    if array.dtype.names and array.ndim == 1:
        columns = [pa.chunked_array([np.ascontiguousarray(array[name])]) for name in array.dtype.names]
        return Table(path, columns, list(array.dtype.names), spelling)
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected rows of real numbers, but found {array.dtype} of shape {array.shape}.")
    rows = array[:, None] if array.ndim == 1 else array
    return Table(path, [rows.view(np.uint8) if rows.dtype == bool else rows], ["values"], spelling)
