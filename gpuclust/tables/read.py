"""The one place that turns a path into a table, and any fault in the file into a message naming it."""

import contextlib
import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from .arrays import read_array
from .delimited import UNPACKERS, read_delimited
from .images import FORMATS, read_image
from .margins import without_margins
from .options import Reading as Reading
from .parquet import SUFFIXES, read_parquet
from .table import Table
from .workbook import read_workbook

_READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", *UNPACKERS], read_delimited),
    **dict.fromkeys(SUFFIXES, read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    **dict.fromkeys([".npy", ".npz"], read_array),
    **dict.fromkeys(FORMATS, read_image),
}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
# zipfile raises RuntimeError for a password or an unknown compression, and NumPy tokenizes its header.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError),
    *(pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def _checked(reading: Reading) -> Reading:
    delimiter = _DELIMITERS.get(reading.delimiter or "", reading.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one ASCII character, tab or space, not {delimiter!r}.")
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal takes a point or a comma, not {reading.decimal!r}.")
    for name in ("skip", "subheader", "footer"):
        if (count := getattr(reading, name) or 0) < 0:
            raise ValueError(f"--{name} takes a number of lines, not {count}.")
    return reading._replace(delimiter=delimiter, na=tuple(text.strip() for text in reading.na))


def read_table(path: Path, reading: Reading = Reading()) -> Table:  # noqa: B008
    """Read the file in the format that its extension names. A folder holds Parquet files."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: there is no such file.")
    reader = read_parquet if path.is_dir() else _READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(
            f"{path}: this kind of file cannot be read. Save it as one of {', '.join(_READERS)}."
        )
    with faults_of(path):
        if path.is_file() and not path.stat().st_size:
            raise ValueError("the file is empty.")
        reading = _checked(reading)
        return without_margins(reader(path, reading), reading)


@contextlib.contextmanager
def faults_of(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ValueError(f"{path}: it does not fit in memory.") from error
    except PermissionError as error:
        raise PermissionError(f"{path}: it cannot be opened: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise ValueError(f"{path}: it is damaged, or not what its extension says ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
