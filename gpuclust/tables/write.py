"""The input's rows with their labels, written so that an interruption leaves the old file or the new."""

import codecs
import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from . import images
from .atomic import atomically
from .limits import check_memory
from .parquet import Piece, write_pieces
from .table import Dialect, Table, unique_names
from .values import pc, plain, spelled, unit_of
from .workbook import write_workbook

_TEXT = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_TABLES = (*_TEXT, ".parquet", ".xlsx", ".npy")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
_BATCH_CELLS, _BATCHES_AT_ONCE = 2**18, 16


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]).lower()


def check_destination(path: Path, *sources: Path) -> None:
    """Refuse, before any work, a file that cannot or must not be written."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device: give the name of a file.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK) or (
        path.exists() and not os.access(path, os.W_OK)
    ):
        raise PermissionError(f"{path}: there is no permission to write it.")
    for source in sources:
        if path.resolve() == source.resolve() or (
            path.exists() and source.exists() and path.samefile(source)
        ):
            raise ValueError(f"{path} is the same file as {source}: choose another name.")
        if _suffix(path) == ".parquet" and source.resolve() in path.resolve().parents:
            raise ValueError(f"{path} would become part of the input {source}: choose another folder.")


def check_format(path: Path, table: Table) -> None:
    """Refuse, before any work, a format that cannot hold the table with two more columns."""
    suffix, table = _suffix(path), table.whole or table
    if suffix in images.FORMATS:
        images.check_image(path, table)
    elif suffix not in _TABLES:
        choices = _TABLES + tuple(images.FORMATS) * table.is_image
        raise ValueError(f"{path}: the extension must be one of {', '.join(choices)}.")
    elif suffix == ".xlsx":
        width = 2 + sum(cells.shape[1] if isinstance(cells, np.ndarray) else 1 for cells in table.cells)
        texts = (
            spelled(cells) for cells in map(table.typed, table.names) if not isinstance(cells, np.ndarray)
        )
        try:
            if table.n_rows > _EXCEL_ROWS or width > _EXCEL_COLUMNS:
                raise ValueError(f"Excel holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns at most.")
            check_memory(300 * table.n_rows * width)
            if any((pc.max(pc.utf8_length(cells)).as_py() or 0) > _EXCEL_CHARACTERS for cells in texts):
                raise ValueError(f"Excel holds {_EXCEL_CHARACTERS:,} characters in a cell at most.")
        except ValueError as error:
            raise ValueError(f"{path}: {error} Use .csv or .parquet.") from None


def write_table(path: Path, table: Table, added: dict[str, np.ndarray]) -> list[str]:
    """Write the table and the added columns, and return the names that those got."""
    check_format(path, table)
    suffix, names = _suffix(path), unique_names(list(added), table.names)
    if any(len(array) != table.n_rows for array in added.values()):
        raise ValueError(f"{path}: each added column must have {table.n_rows} values.")
    new = {name: _padded(array, table) for name, array in zip(names, added.values(), strict=True)}
    whole = table.whole or table
    with atomically(path) as file:
        if suffix == ".npy":
            np.save(file, new[names[0]].fill_null(-1).to_numpy())
        elif suffix in images.FORMATS:
            images.write_image(file, suffix, table, next(iter(added.values())))
        elif suffix == ".parquet":
            _write_parquet(file, whole, new)
        elif suffix == ".xlsx":
            columns = [column.to_pylist() for column in new.values()]
            write_workbook(file, _header(table) + names, _excel_columns(table) + columns)
        elif suffix.endswith(".gz"):
            with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
                _write_text(packed, suffix, whole, new)
        else:
            _write_text(file, suffix, whole, new)
    return names


def _padded(array: np.ndarray, table: Table) -> Any:
    """Return an added column, with nothing in the rows that are not data."""
    cells, n_below = pa.array(array), (table.whole or table).n_rows - table.n_rows - table.n_above
    above, below = (pa.nulls(count, cells.type) for count in (table.n_above, n_below))
    return pa.chunked_array([pa.concat_arrays([above, cells, below])])


def check_piecewise(path: Path) -> None:
    if _suffix(path) not in (".parquet", ".npy"):
        raise ValueError(f"{path}: a table that is read in pieces can be written to .parquet or .npy only.")


def write_piecewise(
    path: Path, pieces: list[Piece], sample: Table, added: dict[str, np.ndarray]
) -> list[str]:
    """As ``write_table``, for a table too large to hold. The sample has the columns of all its pieces."""
    check_piecewise(path)
    names = unique_names(list(added), sample.names)
    with atomically(path) as file:
        if _suffix(path) == ".npy":
            np.save(file, next(iter(added.values())))
        else:
            write_pieces(
                file,
                pieces,
                pa.table(sample.cells, sample.header).schema,
                dict(zip(names, added.values(), strict=True)),
            )
    return names


def _header(table: Table) -> list[str]:
    if isinstance(array := table.cells[0], np.ndarray):
        name, width = table.names[0], array.shape[1]
        return [name] if width == 1 else [f"{name}_{i + 1}" for i in range(width)]
    return table.header or table.names


def _native(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def _flat_columns(table: Table, rows: slice) -> list[Any]:
    if isinstance(array := table.cells[0], np.ndarray):
        return [pa.chunked_array([column]) for column in _native(array[rows].T)]
    return [plain(cells[rows]) for cells in table.cells]


def _as_numbers(table: Table, name: str) -> Any:
    """Return a text file's column as numbers, or None if a sign, a unit or 1.1 against 1.10 is lost."""
    texts = pc.utf8_trim_whitespace(table.typed(name))
    try:
        column = table.column(name)
    except ValueError:
        return None
    if column.dtype != np.float64 or unit_of(texts):
        return None
    numbers = pa.chunked_array([column])
    texts = texts.filter(pc.is_valid(numbers))
    if (
        pc.any(pc.match_substring_regex(texts, r"[$€£¥%]|^\+")).as_py()
        or len(pc.unique(texts)) > column.nunique()
    ):
        return None
    whole = pc.all(pc.match_substring_regex(texts, r"^-?\d{1,16}$")).as_py()
    return numbers.cast(pa.int64()) if whole else numbers


def _write_parquet(file: IO[bytes], table: Table, new: dict[str, Any]) -> None:
    import pyarrow.parquet as pq

    columns = list(table.cells)
    for i, name in enumerate(table.names):
        if isinstance(cells := columns[i], np.ndarray):
            columns[i] = pa.FixedSizeListArray.from_arrays(_native(cells).ravel(), cells.shape[1])
        elif (table.dialect or name in table.mixed) and (numbers := _as_numbers(table, name)) is not None:
            columns[i] = numbers
    header = table.header or table.names
    usable = all(header) and len(set(header)) == len(header)
    names = [*(header if usable else table.names), *new]
    pq.write_table(pa.table([*columns, *new.values()], names, metadata=table.metadata), file)


def _excel_columns(table: Table) -> list[list[Any]]:
    columns = [
        (spelled(cells).cast(pa.float64()) if cells.type == pa.float32() else cells).to_pylist()
        for cells in _flat_columns(table, slice(None))
    ]
    for i, name in enumerate(table.names):
        if name in table.mixed:
            columns[i] = table.mixed[name]
        elif table.dialect and (numbers := _as_numbers(table, name)) is not None:
            columns[i] = [t if n is None else n for n, t in zip(numbers.to_pylist(), columns[i], strict=True)]
    if table.whole is None:
        return columns
    around, stop = _excel_columns(table.whole), table.n_above + table.n_rows
    return [cells[: table.n_above] + own + cells[stop:] for cells, own in zip(around, columns, strict=True)]


def _bytes(texts: Any) -> bytes:
    """Return the characters of a string array that is not a slice."""
    size = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1)[-1]
    return texts.buffers()[2][:size].to_pybytes() if size else b""


def _lines(columns: list[Any], dialect: Dialect, mark: str) -> bytes:
    """Join the columns into lines. Arrow's own writer would put every text in quotes, numbers too."""
    special, fields = dialect.delimiter + '"\r\n', []
    for cells in columns:
        texts = pa.concat_arrays(spelled(cells).cast(pa.string()).fill_null("").chunks)
        if mark == "," and pa.types.is_floating(cells.type):
            texts = pc.replace_substring(texts, ".", ",")
        characters = _bytes(texts)
        if any(byte in characters for byte in special.encode()):
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
            needed = pc.match_substring_regex(texts, "|".join(f"\\x{byte:02x}" for byte in special.encode()))
            texts = pc.if_else(needed, quoted, texts)
        fields.append(texts)
    fields[-1] = pc.binary_join_element_wise(fields[-1], dialect.newline, "")
    return _bytes(pc.binary_join_element_wise(*fields, dialect.delimiter))


def _evenly_dated(cells: Any) -> Any:
    """Spell midnight out among other times, or readers that infer one format for a column fail."""
    if isinstance(cells, np.ndarray) or not pa.types.is_timestamp(cells.type):
        return cells
    texts = spelled(cells)
    has_times = pc.any(pc.match_substring(texts, " ")).as_py()
    return pc.replace_substring_regex(texts, r"^[\d-]+$", r"\0 00:00:00") if has_times else texts


def _write_text(file: Any, suffix: str, table: Table, new: dict[str, Any]) -> None:
    table, dialect = replace(table, cells=list(map(_evenly_dated, table.cells))), table.dialect or Dialect()
    mark = (table.dialect and table.spelling.decimal) or "."
    if suffix.startswith(".tsv"):
        dialect = dialect._replace(delimiter="\t")
    elif dialect.delimiter in "\t " and ".csv" not in table.path.name.lower():
        dialect = dialect._replace(delimiter=";" if mark == "," else ",")
    encoder = codecs.getincrementalencoder(dialect.encoding)()

    def lines_from(start: int) -> bytes:
        rows = slice(start, start + step)
        return _lines(_flat_columns(table, rows) + [column[rows] for column in new.values()], dialect, mark)

    def emit(lines: bytes) -> None:
        file.write(lines if dialect.encoding == "utf-8" else encoder.encode(lines.decode()))

    header = [*_header(table), *new]
    emit(_lines([pa.chunked_array([[name]]) for name in header], dialect, mark))
    step = max(_BATCH_CELLS // len(header), 1024)
    starts = range(0, table.n_rows, step)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for first in range(0, len(starts), _BATCHES_AT_ONCE):
            for lines in pool.map(lines_from, starts[first : first + _BATCHES_AT_ONCE]):
                emit(lines)
