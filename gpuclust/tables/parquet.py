"""A Parquet file or a folder of them: whole, or in pieces that other processes can read for themselves."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .limits import check_memory, check_size
from .options import Reading
from .table import Table
from .values import Spelling, shared_decimal

SUFFIXES = ".parquet", ".pq"
_PIECE_VALUES = 1 << 24  # row groups are joined up to this


class Piece(NamedTuple):
    source: Path
    file: Path
    row_groups: list[int]
    n_rows: int
    n_values: int
    n_bytes: int

    def read(self) -> Any:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.file) as file:
            rows = file.read_row_groups(self.row_groups)
        rows.validate(full=True)
        for key, _, value in (name.partition("=") for name in self.file.relative_to(self.source).parts[:-1]):
            if value and key not in rows.column_names:  # a folder such as year=2024 stands for a column
                text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                rows = rows.append_column(key, pa.repeat(pa.scalar(text, pa.string()), len(rows)))
        return rows


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def _files(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, with part 2 before part 10."""
    files = [file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file()]
    files = [file for file in files if not any(name[0] in "._" for name in file.relative_to(folder).parts)]
    if not files:
        raise ValueError("this folder holds no .parquet files.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def pieces_of(path: Path) -> list[Piece]:
    """Return the pieces that hold any rows, in order."""
    import pyarrow.parquet as pq

    pieces: list[Piece] = []
    for file in _files(path) if path.is_dir() else [path]:
        footer = pq.read_metadata(file)
        check_size(footer.num_columns, "columns")
        for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
            n_values = sum(group.column(j).num_values for j in range(group.num_columns))
            own: Any = [number], group.num_rows, n_values, group.total_byte_size
            if (
                pieces
                and pieces[-1].file == file.absolute()
                and pieces[-1].n_values + n_values <= _PIECE_VALUES
            ):
                own = tuple(a + b for a, b in zip(pieces.pop()[2:], own, strict=True))
            pieces.append(Piece(path.absolute(), file.absolute(), *own))
    if not any(piece.n_rows for piece in pieces):
        raise ValueError("there are no rows of data in it.")
    return [piece for piece in pieces if piece.n_rows]


def table_from(path: Path, parts: list[Any], reading: Reading) -> Table:
    rows = parts[0] if len(parts) == 1 else pa.concat_tables(parts, promote_options="permissive")
    spelling = Spelling(reading.decimal or shared_decimal(rows.columns), reading.na)
    metadata = None if path.is_dir() else parts[0].schema.metadata
    return Table(path, rows.columns, rows.column_names, spelling, metadata=metadata)


def read_parquet(path: Path, reading: Reading) -> Table:
    pieces = pieces_of(path)
    check_size(sum(piece.n_values for piece in pieces), "cells", 8)
    check_memory(2 * sum(piece.n_bytes for piece in pieces))
    return table_from(path, [piece.read() for piece in pieces], reading)


def write_pieces(file: IO[bytes], pieces: Iterable[Piece], schema: Any, added: dict[str, np.ndarray]) -> None:
    """Copy the pieces into one file of a common schema, with more columns, holding one at a time."""
    import pyarrow.parquet as pq

    new, first = pa.table(added), 0
    with pq.ParquetWriter(file, pa.schema([*schema, *new.schema])) as writer:
        for piece in pieces:
            rows = pa.concat_tables([schema.empty_table(), piece.read()], promote_options="permissive")
            writer.write_table(
                pa.table([*rows.columns, *new.slice(first, len(rows)).columns], schema=writer.schema)
            )
            first += len(rows)
