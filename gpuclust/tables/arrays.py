"""The formats whose values already have types: Parquet and NumPy's. Nothing is unpickled."""

import re
import zipfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .limits import check_memory, check_size
from .options import Reading
from .table import Table
from .values import Spelling, shared_decimal


def _parts(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, with part 2 before part 10."""
    parts = [
        part for part in folder.rglob("*") if part.suffix.lower() in (".parquet", ".pq") and part.is_file()
    ]
    parts = [part for part in parts if not any(name[0] in "._" for name in part.relative_to(folder).parts)]
    if not parts:
        raise ValueError("this folder holds no .parquet files.")
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))


def read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet as pq

    parts = _parts(path) if path.is_dir() else [path]
    footers = [pq.read_metadata(part) for part in parts]
    check_size(max(footer.num_columns for footer in footers), "columns")
    groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
    n_cells = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    check_size(n_cells, "cells", 8)
    check_memory(2 * sum(group.total_byte_size for group in groups))
    pieces = []
    for part in parts:
        with pq.ParquetFile(part) as file:
            piece = file.read()
        piece.validate(full=True)
        for key, _, value in (name.partition("=") for name in part.relative_to(path).parts[:-1]):
            if value and key not in piece.column_names:  # a folder such as year=2024 stands for a column
                text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                piece = piece.append_column(key, pa.repeat(pa.scalar(text, pa.string()), len(piece)))
        pieces.append(piece)
    rows = pieces[0] if len(pieces) == 1 else pa.concat_tables(pieces, promote_options="permissive")
    spelling = Spelling(reading.decimal or shared_decimal(rows.columns), reading.na)
    metadata = rows.schema.metadata if len(pieces) == 1 else None
    return Table(path, rows.columns, rows.column_names, spelling, metadata=metadata)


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
