"""Which of a table's columns say something about its rows, and why the others do not."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .source import Source

_MOST_CATEGORIES = 100
_FEWEST_ROWS_TO_JUDGE = 10  # in fewer, every column looks like an identifier
_SHORTEST_EMBEDDING = 16
_IDENTIFIER = re.compile(r"(.* )?(id|uuid|index|key|zip|zipcode|zip code|postcode|postal code|phone)|id .*")
_NUMBERING = re.compile(r"(.* )?(number|no|nr|num|code)")
_DATE_PART = re.compile(r"year|month|day|hour|minute|second|week|weekday|quarter|timestamp")
_OUR_OUTPUT = re.compile(r"(cluster|confidence)( \d+)?")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def choose_columns(
    source: Source, names: list[str], unnamed: set[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the useful columns among these, and the reason against each other one."""
    vectors = {name: source.column(name) for name in names if source.is_vector(name)}
    if embeddings := {name: rows for name, rows in vectors.items() if rows.shape[1] >= _SHORTEST_EMBEDDING}:
        return embeddings, {name: "the embeddings are used" for name in names if name not in embeddings}
    used, left_out = {}, {}
    has_result = any(_words(name) == "cluster" for name in source.names)
    for name in names:
        if name in unnamed:
            left_out[name] = "no name, like a saved index or notes"
        elif has_result and _OUR_OUTPUT.fullmatch(_words(name)):
            left_out[name] = "an earlier result"
        elif (
            _IDENTIFIER.fullmatch(_words(name)) and name not in vectors
        ):  # first, as "17, 18, 18b" is no number
            left_out[name] = "an identifier"
        elif (
            (column := source.column(name)) is not None
            and name not in vectors
            and (reason := _objection(name, column))
        ):
            left_out[name] = reason
        else:
            used[name] = column
    return used, left_out


def _objection(name: str, column: pd.Series) -> str | None:
    present = column.dropna()
    if present.empty:
        return "empty"
    if (present == present.iloc[0]).all():
        return "constant"
    if 2 * len(present) < len(column):
        return f"{1 - len(present) / len(column):.0%} blank"
    if column.dtype.kind == "M":
        return "dates"
    return (
        _objection_to_numbers(name, present.to_numpy())
        if column.dtype.kind == "f"
        else _objection_to_text(present)
    )


def _objection_to_numbers(name: str, values: np.ndarray) -> str | None:
    if (values[:100] != np.rint(values[:100])).any() or (values != np.rint(values)).any():
        return None
    if _DATE_PART.fullmatch(_words(name)):
        return "part of a date"
    n, n_distinct = len(values), len(pd.unique(values))
    counts_rows = n_distinct == n == np.ptp(values) + 1
    if n >= _FEWEST_ROWS_TO_JUDGE and (
        counts_rows or (_NUMBERING.fullmatch(_words(name)) and 4 * n_distinct > n)
    ):
        return "an identifier"
    return None


def _objection_to_text(values: pd.Series) -> str | None:
    n_distinct = values.nunique()
    if n_distinct <= min(
        _MOST_CATEGORIES, len(values) / 2 if len(values) >= _FEWEST_ROWS_TO_JUDGE else len(values) - 1
    ):
        return "dates" if values.head(20).astype(str).str.fullmatch(r"\d+[-/.]\w+[-/.]\d+.*").all() else None
    if values.head(100).astype(str).str.count(" ").mean() >= 2:
        return "free text"
    return "an identifier" if 2 * n_distinct > len(values) else f"{n_distinct:,} different texts"
