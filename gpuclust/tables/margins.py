"""The rows at a table's top and foot that are not data: units, totals and footnotes.

Costs one sum of each of the first few columns of numbers, whose parsing the table keeps.
"""

import contextlib
import itertools
import re
from typing import NamedTuple

import numpy as np

from .layout import HEAD_ROWS, VALUE, blanked_rows, is_footnote, numeric_columns, words_above_numbers
from .options import Reading
from .table import Table
from .values import pc, spelled

_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|average|avg|mean|summe|gesamt|mittelwert|totale|totaal):?"
)
_MOST_UNITS, _MOST_TOTALS, _MOST_SUMMED = 3, 10, 20  # rows, rows and columns
_ROUNDING = 0.002  # of a sum, whose terms may have been rounded after it was taken
_FINE = 0.001  # standard deviations: few rows come this close to a mean by chance
_FEWEST_TERMS = 5  # for one column to prove a total, as 1, 2, 3, 6 does not


class _Column(NamedTuple):
    values: np.ndarray
    total: float
    n_filled: int

    def evidence(self, row: int, body: slice) -> int:
        """Return 3 for the body's sum, 2 for its mean, 1 for either where chance would do, or else 0."""
        rest = np.concatenate([self.values[: body.start], self.values[body.stop :]])
        total, n = self.total - np.nansum(rest), self.n_filled - np.isfinite(rest).sum()
        value = self.values[row]
        slack = 0.5 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2]) + 1e-9 * abs(value)
        is_sum = abs(value - total) <= slack + _ROUNDING * abs(total)
        if n < 2 or not (is_sum or abs(value - total / n) <= slack):
            return 0
        terms = self.values[body]
        low, high = np.nanmin(terms), np.nanmax(terms)
        if is_sum and not low - slack <= value <= high + slack:
            return 3 if n >= _FEWEST_TERMS else 2
        is_centre = np.isclose(value - low, high - value, atol=0)  # as of a grid
        return 2 if slack < _FINE * np.nanstd(terms) and not (is_centre or value in terms) else 1


def _texts(table: Table, rows: slice) -> list[list[str]]:
    columns = (spelled(table.typed(name)[rows]).to_pylist() for name in _scalars(table))
    return [[(text or "").strip() for text in row] for row in zip(*columns, strict=True)]


def _scalars(table: Table) -> list[str]:
    return [name for name in table.names if not table.is_vector(name)]


def _is_unique(table: Table, row: list[str], text: str) -> bool:
    """A text that its column repeats is a category."""
    cells = pc.utf8_trim_whitespace(spelled(table.typed(_scalars(table)[row.index(text)])))
    return pc.sum(pc.equal(cells, text)).as_py() == 1


def _is_named(table: Table, row: list[str]) -> bool:
    label = next((text for text in row if text and not VALUE.fullmatch(text)), "")
    return bool(_TOTAL.fullmatch(label)) and _is_unique(table, row, label)


def _summed(table: Table, names: list[str]) -> list[_Column]:
    columns = []
    for name in names[:_MOST_SUMMED]:
        with contextlib.suppress(ValueError):
            if (column := table.column(name)).dtype == np.float64:
                columns.append(_Column(column.to_numpy(), column.sum(), column.count()))
    return columns


def _adds_up(columns: list[_Column], row: int, body: slice, is_named: bool) -> bool:
    found = [column.evidence(row, body) for column in columns if not np.isnan(column.values[row])]
    n_strong = sum(grade > 1 for grade in found)
    if is_named:
        return n_strong > 0 or 2 * sum(map(bool, found)) > len(found)
    return found == [3] or found.count(3) > 1 or (n_strong > 1 and 2 * n_strong >= len(found))


def _doubt(table: Table, row: int, option: str, count: int) -> ValueError:
    return ValueError(
        f"{table.place(row)} may hold totals or data. Pass {option} {count} to leave it"
        f"{' and the rows after it' * (option == '--footer' and count > 1)} out, or {option} 0 to cluster it."
    )


def _count_units(rows: list[list[str]], numeric: list[int]) -> int:
    def is_units(row: list[str]) -> bool:
        return words_above_numbers(row, numeric) > 0 and not any(map(VALUE.fullmatch, row))

    return len(list(itertools.takewhile(is_units, rows[:-1][:_MOST_UNITS])))


def _count_footnotes(table: Table) -> int:
    def is_note(row: list[str]) -> bool:
        filled = [text for text in row if text]
        return is_footnote(filled) and _is_unique(table, row, filled[0])

    rows = _texts(table, slice(max(table.n_rows - HEAD_ROWS, 0), None))
    count = len(list(itertools.takewhile(is_note, rows[::-1])))
    return count if count < len(rows) else 0


def _count_totals(table: Table, columns: list[_Column], n_notes: int) -> int:
    """Count the rows from the first that sums up those above it."""
    n, first = table.n_rows, max(table.n_rows - _MOST_TOTALS, 2)
    named = {i: _is_named(table, row) for i, row in enumerate(_texts(table, slice(first, n)), first)}
    for row in named:
        body, below = slice(0, row), range(row + 1, n)
        found = _adds_up(columns, row, body, named[row])
        if found and all(named[i] or _adds_up(columns, i, body, False) for i in below):
            return n - row
        has_sums = found and any(column.evidence(row, body) == 3 for column in columns)
        if has_sums or (named[row] and (found or all(named[i] for i in below))):
            raise _doubt(table, row, "--footer", n - row + n_notes)
    return 0


def _starts_with_total(table: Table, columns: list[_Column], stop: int, n_units: int) -> bool:
    is_named = _is_named(table, _texts(table, slice(1))[0])
    found = _adds_up(columns, 0, slice(1, stop), is_named)
    if is_named and not found:
        raise _doubt(table, 0, "--subheader", n_units + 1)
    return found


@np.errstate(all="ignore")
def without_margins(table: Table, reading: Reading) -> Table:
    """Return the rows of data, which remember the whole table for the output."""
    if not (scalars := _scalars(table)):
        return table
    head = blanked_rows(_texts(table, slice(HEAD_ROWS)), reading)
    numeric = numeric_columns(head)
    above = _count_units(head, numeric) if reading.subheader is None else reading.subheader
    below = reading.footer or 0
    if reading.footer is None and (numeric or len(table.names) > 1):
        below = _count_footnotes(table)
    body = table.trimmed(above, below)
    if body.n_rows < 3 or not numeric or None not in (reading.subheader, reading.footer):
        return body
    columns = _summed(body, [scalars[i] for i in numeric])
    last = _count_totals(body, columns, below) if reading.footer is None else 0
    first = reading.subheader is None and _starts_with_total(body, columns, body.n_rows - last, above)
    return table.trimmed(above + first, below + last) if first or last else body
