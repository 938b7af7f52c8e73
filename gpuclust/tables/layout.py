"""Where the table starts in a text file or a sheet, judged from its first rows that are not empty."""

import re
import statistics
from collections import Counter
from typing import NamedTuple

from .options import Reading
from .values import BLANKS, BLANKS_AMONG_NUMBERS

HEAD_ROWS = 200
VALUE = re.compile(r"(?i)[-+\u2212($€£¥ ]*([.,]?\d[-+\d.,:/'\s]*([et][-+\d.,:]+z?)?|inf)[)%$€£¥\s]*")
_REMARK = re.compile(r"#\s|[*(\[†©]|.*[\s:]")


class Record(NamedTuple):
    line: int  # counted from 1
    fields: list[str]


class Layout(NamedTuple):
    start: int  # the index of the header, or of the first row if there is none
    has_header: bool
    notes: list[str]


def find_layout(head: list[Record], reading: Reading) -> Layout:
    if not head:
        raise ValueError("there are no rows of data in it.")
    rows = blanked_rows([record.fields for record in head], reading)
    width = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
    body = [row for row in rows if len(row) == width]
    body, numeric = body[len(body) // 2 :], numeric_columns(body)
    start = 0 if reading.skip is not None else _count_titles(head, rows, body, numeric)
    has_header = reading.header
    if has_header is None:
        has_header = _is_header(head[start].line, rows[start], numeric)
    above = head[start].line - 1
    notes = [f"skipped {above} line{'s' * (above > 1)} above the {'header' if has_header else 'data'}"] * (
        start > 0
    )
    if reading.header is None and not (has_header and numeric):
        notes.append(f"took line {above + 1} as {'the header' if has_header else 'data, not as a header'}")
    return Layout(start, has_header, notes)


def blanked_rows(rows: list[list[str]], reading: Reading) -> list[list[str]]:
    blanks = {*BLANKS, *BLANKS_AMONG_NUMBERS, *reading.na}
    return [["" if text.strip() in blanks else text.strip() for text in row] for row in rows]


def numeric_columns(rows: list[list[str]]) -> list[int]:
    """Judge by the later half of the rows, which is clear of titles and names."""
    return [i for i, cells in enumerate(zip(*rows[len(rows) // 2 :], strict=True)) if _mostly_values(cells)]


def _mostly_values(cells: tuple[str, ...]) -> bool:
    filled = [text for text in cells if text]
    return 2 * sum(bool(VALUE.fullmatch(text)) for text in filled) >= max(len(filled), 1)


def words_above_numbers(row: list[str], numeric: list[int]) -> int:
    return sum(i < len(row) and row[i] != "" and not VALUE.fullmatch(row[i]) for i in numeric)


def _count_titles(
    head: list[Record], rows: list[list[str]], body: list[list[str]], numeric: list[int]
) -> int:
    """Count the short or sparse rows at the top. Only a header below proves that they are not data."""
    width, usual = len(body[0]), statistics.median(sum(map(bool, row)) for row in body)
    full = next((i for i, row in enumerate(rows) if len(row) == width and 2 * sum(map(bool, row)) > usual), 0)
    if words_above_numbers(rows[full], numeric):
        return full
    for i, row in enumerate(rows[:full]):
        if row[0].startswith(("#", "sep=")):
            continue
        if any(row[1:]) or not row[0] or VALUE.fullmatch(row[0]):
            return i
        if numeric:
            raise ValueError(
                f"line {head[i].line} may be a title, a header or data. Pass --skip with the number of title "
                "lines (0 if none), or --decimal , if this is one column with decimal commas."
            )
    return full


def _is_header(line: int, row: list[str], numeric: list[int]) -> bool:
    words = words_above_numbers(row, numeric)
    numbers = [row[i] for i in numeric if i < len(row) and VALUE.fullmatch(row[i])]
    if not numeric or not numbers:
        return not numeric or words > 0
    # Data often starts 1, 2, 3, but names count from 0, or count beside a column of labels.
    origins = [0] * (len(numbers) > 1) + [1] * (2 < len(numbers) < len(row))
    counting = any(numbers == [str(origin + i) for i in range(len(numbers))] for origin in origins)
    years = all(re.fullmatch(r"(19|20)\d\d", text) for text in numbers) and numbers == sorted(set(numbers))
    if words and (counting or years):
        return True
    if words or counting or (years and len(numbers) > 1):
        raise ValueError(f"line {line} may hold column names or data: pass --header or --no-header.")
    return False


def is_footnote(filled: list[str]) -> bool:
    """Say whether a row's cells that are not empty are a remark alone, or one such as ``Saved:`` and more."""
    is_remark = bool(filled and _REMARK.match(filled[0]) and not VALUE.fullmatch(filled[0]))
    return is_remark and (len(filled) == 1 or filled[0].endswith(":"))
