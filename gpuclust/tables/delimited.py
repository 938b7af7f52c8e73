"""CSV and its relatives. Arrow splits the file into columns of text, in about three times its size.

Arrow does not count lines, so the standard reader finds the header and the line that a message names.
"""

import bz2
import codecs
import csv
import gzip
import io
import itertools
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from .layout import HEAD_ROWS, Record, find_layout, is_footnote
from .limits import check_size
from .options import Reading
from .table import Dialect, Table
from .values import Spelling, pc, shared_decimal

# What spreadsheets save. Given every encoding, a detector takes one accent among digits for Hebrew.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_BLOCK = 2**22


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
        if len(names) != 1:
            raise ValueError(f"expected one file in the archive, but found {len(names)}: unpack it first.")
        return archive.open(names[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path.open("rb"), compression="zstd"),
    ".zip": _only_member,
}


def _bytes_of(path: Path) -> bytes:
    check_size(path.stat().st_size, "bytes of text", 3)
    if path.suffix.lower() not in UNPACKERS:
        return path.read_bytes()
    unpacked = io.BytesIO()
    with UNPACKERS[path.suffix.lower()](path) as stream:
        while unpacked.write(stream.read(16 * _BLOCK)):
            check_size(unpacked.tell(), "bytes of text", 2)
    return unpacked.getvalue()


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    import chardet

    plain = data.isascii()
    if encoding is None:
        accent = None if plain else re.search(rb"[\x80-\xff]", data)
        start = max(accent.start() // 4 * 4 - 256, 0) if accent else 0
        words = re.sub(
            rb"[-+\d.,;\s]+", b" ", data[start : start + 2**17]
        )  # numbers only dilute the evidence
        encoding = chardet.detect(words, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise ValueError("this does not look like text. Check its extension, or pass --encoding.")
    try:
        encoding = codecs.lookup(encoding).name.replace("ascii", "utf-8")
        if not (plain and encoding == "utf-8"):
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it cannot be read as {encoding} ({error}). Pass the right --encoding.") from None
    return data, encoding


def _lines(data: bytes, skip: int) -> Iterator[str]:
    return itertools.islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), skip, None)


def _delimiter(data: bytes, path: Path, reading: Reading) -> str:
    import clevercsv

    if reading.delimiter is not None:
        return reading.delimiter
    lines = itertools.islice(_lines(data, reading.skip or 0), 50)
    sample = "".join(line if len(line) < 2000 else line[:2000].replace('"', "") + "\n" for line in lines)
    commas = reading.decimal != "," or '"' in sample
    choices = "," * commas + ";\t|" + " " * (".txt" in path.name.lower())
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(choices))
    if dialect is None:
        raise ValueError("it is not clear what separates the columns: pass --delimiter.")
    return dialect.delimiter or choices[0]


def _records(data: bytes, delimiter: str, skip: int, strict: bool = False) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK))
    reader, line = csv.reader(_lines(data, skip), delimiter=delimiter, strict=strict), skip + 1
    try:
        for fields in reader:
            if "".join(fields).strip():
                yield Record(line, fields)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quotation mark that is not closed properly ({error}).") from None


def _ragged_end(data: bytes, delimiter: str, first: Record, footer: int | None) -> list[Record]:
    """Return the records from the first of another width, which must be a footer."""
    records = _records(data, delimiter, first.line - 1, strict=True)
    ragged = itertools.dropwhile(lambda record: len(record.fields) == len(first.fields), records)
    end = list(itertools.islice(ragged, (HEAD_ROWS if footer is None else footer) + 1))
    cells = (re.split(rf"{re.escape(delimiter)}(?! )", delimiter.join(fields)) for _, fields in end)
    are_notes = all(is_footnote([text.strip() for text in row if text.strip()]) for row in cells)
    if len(end) > (HEAD_ROWS * are_notes if footer is None else footer):
        raise ValueError(
            f"line {end[0].line} has {len(end[0].fields)} field(s) separated by {delimiter!r}, but line "
            f"{first.line} has {len(first.fields)}. Correct it, or pass --delimiter, --skip for title lines, "
            "or --footer with the number of lines under the data."
        )
    return end


def _offset(data: bytes, line: int) -> int:
    return sum(len(text.encode()) for text in itertools.islice(_lines(data, 0), line - 1))


def _rows(data: bytes, delimiter: str, first: Record, footer: int | None) -> pa.Table:
    """As ``_split``, with each footer line of another width whole in its first cell."""
    try:
        return _split(data, delimiter, first)
    except pa.ArrowInvalid:
        if not (end := _ragged_end(data, delimiter, first, footer)):
            raise
    rows, width = _split(data[: _offset(data, end[0].line)], delimiter, first), len(first.fields)
    padded = [row if len(row) == width else [delimiter.join(row)] + [""] * (width - 1) for _, row in end]
    return pa.concat_tables([rows, pa.table(list(map(list, zip(*padded, strict=True))), rows.column_names)])


def _split(data: bytes, delimiter: str, first: Record) -> pa.Table:
    """Return the rows from ``first`` on that are not empty, as text."""
    names = [str(i) for i in range(len(first.fields))]
    offset = _offset(data, first.line)
    quoted = data.find(b'"', offset + len(next(_lines(data, first.line - 1)).encode())) >= 0
    quoted |= bool(re.search("[\r\n]", "".join(first.fields)))
    rows = pa.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data).slice(offset)),
        pa.csv.ReadOptions(column_names=names, block_size=max(_BLOCK, 4096 * len(names))),
        pa.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=quoted,
            invalid_row_handler=lambda row: "error" if row.text.replace(delimiter, "").strip() else "skip",
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    # Arrow lets a stray quotation mark swallow the lines after it.
    texts = (
        chunk.buffers()[2].to_pybytes() for cells in rows.columns for chunk in cells.chunks if len(chunk)
    )
    breaks = (b"\n" in text or b"\r" in text for text in texts)
    if quoted and (data.count(b'"') % 2 or any(breaks)):
        _ragged_end(data, delimiter, first, 0)
    empty = pa.scalar(True)
    for cells in rows.columns:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not pc.any(empty).as_py():
            return rows
    return rows.filter(pc.invert(empty))


def _load(path: Path, reading: Reading) -> tuple[bytes, Dialect]:
    data, encoding = _as_utf8(_bytes_of(path), reading.encoding)
    delimiter = _delimiter(data, path, reading)
    if delimiter != " " and f'{delimiter} "'.encode() in data[:_BLOCK]:  # Arrow sees no quote after a space
        data = re.sub(rf'("[^"]*")|(?<={re.escape(delimiter)}) +(?=")'.encode(), rb"\1", data)
    return data, Dialect(delimiter, encoding, "\r\n" if b"\r\n" in data[:_BLOCK] else "\n")


def read_delimited(path: Path, reading: Reading) -> Table:
    data, dialect = _load(path, reading)
    head = []
    for record in itertools.islice(_records(data, dialect.delimiter, reading.skip or 0), HEAD_ROWS):
        check_size(len(record.fields), "columns")
        head.append(record)
    start, has_header, notes = find_layout(head, reading)
    first = head[start]
    if len(data) > 64 * _BLOCK:
        check_size(data.count(dialect.delimiter.encode()) + data.count(b"\n"), "cells", 12)
    columns = _rows(data, dialect.delimiter, first, reading.footer).slice(int(has_header)).columns
    decimal = reading.decimal or shared_decimal(columns)
    notes += ["decimal commas"] * (decimal == "," and not reading.decimal)
    notes += [f"read as {dialect.encoding}"] * (
        not reading.encoding and not dialect.encoding.startswith("utf")
    )

    def place(row: int) -> str:
        records = _records(_load(path, reading)[0], dialect.delimiter, first.line - 1)
        return f"line {next(itertools.islice(records, row + has_header, None), first).line}"

    spelling = Spelling(decimal, reading.na, trust_points=dialect.delimiter in ", ")
    return Table(path, columns, first.fields if has_header else None, spelling, notes, place, dialect)
