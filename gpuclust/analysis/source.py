"""What the analysis needs of a table, and that view of a frame or an array in memory."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..engine.arrays import to_host
from ..metrics.columns import as_numbers, contents, frame_of, without_blanks


class Source(Protocol):
    """A file's ``tables.table.Table`` is one."""

    @property
    def names(self) -> list[str]: ...

    @property
    def n_rows(self) -> int: ...

    def is_vector(self, name: str) -> bool: ...

    def column(self, name: str) -> Any:
        """Return a float64, datetime64 or category Series, or the 2-D array of a vector column."""

    def text(self, name: str) -> pd.Series:
        """Return any column of single values as a category Series of str."""


def spelled(value: Any) -> str:
    """Return a value as files spell it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


class FrameSource:
    def __init__(self, frame: Any) -> None:
        self._frame = frame_of(frame).rename(columns=str).reset_index(drop=True)
        self.names, self.n_rows = self._frame.columns.tolist(), len(self._frame)

    def is_vector(self, name: str) -> bool:
        return isinstance(self._frame[name].iloc[0], list | np.ndarray)

    def column(self, name: str) -> Any:
        if self.is_vector(name):
            return np.stack(self._frame[name].tolist())
        column = without_blanks(self._frame[name])
        if contents(column) == "times":
            return pd.to_datetime(column)
        return (
            pd.Series(as_numbers(column), name=name)
            if contents(column) in ("numbers", "durations")
            else self.text(name)
        )

    def text(self, name: str) -> pd.Series:
        codes, values = pd.factorize(without_blanks(self._frame[name]))
        merged, names = pd.factorize(np.array([spelled(value) for value in values], object))
        return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], names), name=name)


class VectorSource:
    def __init__(self, name: str, rows: Any) -> None:
        self._rows = np.asarray(to_host(rows))
        self.names, self.n_rows = [name], len(self._rows)

    def is_vector(self, name: str) -> bool:
        return True

    def column(self, name: str) -> Any:
        return self._rows

    def text(self, name: str) -> pd.Series:
        raise ValueError(f"Column {name!r} holds vectors, not single values.")


def check_names(source: Source, names: list[str], role: str) -> None:
    """Refuse a column that the table lacks. ``role`` says who wants it."""
    import difflib

    for name in names:
        if name not in source.names:
            near = [each for each in source.names if each.casefold() == name.casefold()]
            near = near or difflib.get_close_matches(name, source.names, 1)
            hint = (
                f"Did you mean {near[0]!r}?" if near else f"It has {', '.join(map(repr, source.names[:30]))}."
            )
            if source.names[0] == "column 1":
                hint += " If its first line names the columns, pass --header; if not, add such a line."
            raise ValueError(f"The table has no column {name!r}, which {role}. {hint}")
