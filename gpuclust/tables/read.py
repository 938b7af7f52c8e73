"""Rows of numbers from .npy, .npz and CSV files. Nothing in a file is ever run or unpickled."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np


def read_rows(path: Path, header: bool | None = None) -> Any:
    """Return an array or a frame. ``header`` says whether a CSV has one; None means to look."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz", ".csv"):
        raise ValueError(f"{path}: expected a .npy, .npz or .csv file.")
    try:
        return _read_csv(path, header) if suffix == ".csv" else _read_array(path)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: {str(error).strip()}") from error


def _read_array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("this is not a NumPy file.")
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        if "X" not in loaded and len(loaded) != 1:
            raise ValueError(f"expected one array, or one named X, but found {loaded.files}.")
        return loaded["X" if "X" in loaded else loaded.files[0]]


def _read_csv(path: Path, header: bool | None) -> Any:
    import pandas as pd

    options = {"skipinitialspace": True, "encoding_errors": "replace"}
    # Reading two lines as data refuses a header that is shorter than the rows, which pandas would
    # otherwise take as a reason to drop their first fields.
    first = pd.read_csv(path, header=None, nrows=2, dtype=str, **options).iloc[0]
    if header is None:
        numbers = pd.to_numeric(first.dropna(), errors="coerce")
        header = bool(numbers.isna().any())
        if not header and numbers.tolist() == list(range(len(numbers))):
            raise ValueError(
                "line 1 counts from 0, so it may be column numbers or data: pass --header or --no-header."
            )
    frame = pd.read_csv(path, header=0 if header else None, **options)
    for column, dtype in frame.dtypes.items():
        if header and str(column).startswith("Unnamed: "):
            raise ValueError(
                f"column {str(column).split()[1]} has no name, like a saved index: remove it or name it."
            )
        if dtype.kind not in "fiub" and len(frame):
            values = frame[column].dropna()
            row = pd.to_numeric(values, errors="coerce").isna().idxmax()
            raise ValueError(
                f"column {column!r} holds {values[row]!r} in row {row}. Expected numbers with a "
                "decimal point, separated by commas, under at most one line of names."
            )
    return frame
