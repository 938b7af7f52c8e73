"""Writing labels, so that an interrupted run leaves the old file or the whole new one."""

import uuid
from pathlib import Path

import numpy as np


def check_destination(path: Path, source: Path) -> None:
    """Refuse, before any work, a file that cannot or must not be written."""
    if path.suffix.lower() not in (".npy", ".csv"):
        raise ValueError(f"{path}: labels can be written to a .npy or .csv file.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist.")
    if path.exists() and path.samefile(source):
        raise ValueError(f"{path} is the input file: choose another name for the labels.")


def write_labels(path: Path, labels: np.ndarray) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("xb") as file:
            if path.suffix.lower() == ".npy":
                np.save(file, labels)
            else:
                file.write("\n".join(["cluster", *map(str, labels.tolist()), ""]).encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
