"""A file's rows, held as they were typed so that they can be written back, and parsed on demand."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from . import values
from .values import BadCell, Spelling, pc

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class Dialect(NamedTuple):
    delimiter: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"


class Picture(NamedTuple):
    height: int
    width: int
    alpha: np.ndarray | None
    profile: bytes | None


def unique_names(wanted: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the repeats: a, a_2. Case is ignored against ``taken``, as spreadsheets and SQL ignore it."""
    forbidden, reserved, names = {name.casefold() for name in taken}, set(wanted), dict[str, None]()
    counters = {name: itertools.count(2) for name in wanted}
    for name in wanted:
        choice = name
        while choice in names or choice.casefold() in forbidden or (choice != name and choice in reserved):
            choice = f"{name}_{next(counters[name])}"
        names[choice] = None
    return list(names)


@dataclass(eq=False)
class Table:
    """``cells`` holds an Arrow column for each header, or the one 2-D array of an array or an image."""

    path: Path
    cells: list[Any]
    header: list[str] | None
    spelling: Spelling = field(default_factory=Spelling)
    notes: list[str] = field(default_factory=list)
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    dialect: Dialect | None = None  # of a text file
    picture: Picture | None = None
    mixed: dict[str, list[Any]] = field(default_factory=dict)  # a sheet's columns of several types
    metadata: dict[bytes, bytes] | None = None  # of a Parquet file
    whole: "Table | None" = None  # with the rows that are not data, if there are any
    n_above: int = 0  # of those

    def __post_init__(self) -> None:
        if not self.cells or not len(self.cells[0]):
            raise ValueError("there are no rows of data in it.")
        given = [" ".join(values.tidy(text).split()) for text in self.header or [""] * len(self.cells)]
        given = ["" if name.startswith(("Unnamed: ", "__index_level_")) else name for name in given]
        self.names = unique_names([name or f"column {i + 1}" for i, name in enumerate(given)])
        self.unnamed = {
            name for name, text in zip(self.names, given, strict=True) if self.header and not text
        }
        self.n_rows = len(self.cells[0])
        self.is_image = self.picture is not None
        self._by_name = dict(zip(self.names, self.cells, strict=True))
        self._parsed: dict[str, Any] = {}

    def trimmed(self, above: int, below: int) -> "Table":
        """Return this without some rows at its top and foot."""
        if not (above or below):
            return self
        stop = max(self.n_rows - below, 0)
        notes = [
            f"left out {self.place(first)}{f' and {count - 1} more' * (count > 1)} as {what} (see {option})"
            for first, count, what, option in (
                (0, above, "units or totals", "--subheader"),
                (stop, below, "totals or footnotes", "--footer"),
            )
            if count
        ]
        return replace(
            self,
            cells=[cells[above:stop] for cells in self.cells],
            notes=self.notes + notes,
            place=lambda row: self.place(row + above),
            mixed={name: cells[above:stop] for name, cells in self.mixed.items()},
            whole=self,
            n_above=above,
        )

    def typed(self, name: str) -> Any:
        """Return a column as the file has it, but without dictionary encoding."""
        if name not in self._by_name:
            raise ValueError(f"{self.path}: there is no column {name!r}.")
        cells = self._by_name[name]
        return cells if isinstance(cells, np.ndarray) else values.plain(cells)

    def is_vector(self, name: str) -> bool:
        cells = self.typed(name)
        if isinstance(cells, np.ndarray):
            return True
        inner = cells.type.value_type if isinstance(cells.type, _LISTS) else pa.null()
        return pa.types.is_floating(inner) or pa.types.is_integer(inner)

    def parse_ahead(self) -> None:
        """A column's fault is raised only when it is asked for."""
        for name in self.names:
            with contextlib.suppress(ValueError):
                self.column(name)

    def column(self, name: str) -> Any:
        """Return a Series of float64, datetime64 or categories, or a vector column's 2-D array."""
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        return self._parsed[name]

    def _parse(self, name: str) -> Any:
        cells = self.typed(name)
        try:
            if self.is_vector(name):
                return values.blanked(
                    cells if isinstance(cells, np.ndarray) else _stacked(cells), self.spelling
                )
            return values.parsed(cells, self.spelling).rename(name)
        except BadCell as error:
            row, problem = error.args
            value = "a vector" if self.is_vector(name) else repr(str(cells[row].as_py())[:60])
            raise ValueError(
                f"{self.path}: column {name!r} has {value} in {self.place(row)}, {problem}"
            ) from None

    def text(self, name: str) -> pd.Series:
        """Return a scalar column as categories, with each value spelled one way in every format."""
        cells = self.typed(name)
        if values.is_text(cells) and values.unit_of(cells):  # "1 year" may be a category beside "2 years"
            return values.categories(cells, self.spelling).rename(name)
        try:
            column = values.parsed(cells, self.spelling)
        except BadCell:
            return values.categories(cells, self.spelling).rename(name)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            narrow = cells.type == pa.float32()  # widened, 0.1 would be spelled with 17 digits
            column = values.categories(
                pa.chunked_array([column.astype("f4") if narrow else column]), Spelling()
            )
        return column.rename(name)


def _stacked(lists: Any) -> np.ndarray:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = int(np.median(lengths)) or max(int(lengths.max()), 1)
    if (odd := np.flatnonzero(lengths != width)).size:
        raise BadCell(int(odd[0]), f"of {lengths[odd[0]]} numbers where {width} were expected.")
    return pc.list_flatten(lists).to_numpy().reshape(len(lengths), width)
