"""Which of a table's columns say something about its rows, and why the others do not."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .source import Source

_MOST_CATEGORIES = 100
_FEWEST_ROWS_TO_JUDGE = 10  # in fewer, every column looks like an identifier
_SHORTEST_EMBEDDING = 16
_THING = (
    "(?:cust|customer|client|user|member|patient|student|emp|employee|account|order|invoice|transaction|session"
    "|product|item|movie|store|row|record)"
)
# By its name a column is an identifier whatever it holds, if its whole numbers are many, or if none repeats.
_IDENTIFIER = re.compile(
    rf"(.* )?({_THING}?id|uuid|guid|zip|zipcode|zip code|postcode|postal code|phone)|id .*|.* key"
)
_NUMBERING = re.compile(r"(.* )?(number|no|nr|num|code|key|sku|ssn|ean|upc|isbn)|.*nummer")
_UNIQUE_NUMBERING = re.compile(rf"({_THING} )?index|{_THING}")
_DATE = re.compile(r"(?!.*to date)(.* )?(date|datetime|timestamp|epoch)( .*)?")
_LEAST_DATE = 10_000  # as a spreadsheet's day, as 20240131 or in seconds
_DATE_PARTS = {
    "year": (1000, 2999), "quarter": (1, 4), "month": (0, 12), "week": (0, 53), "weekday": (0, 7),
    "day": (0, 31), "hour": (0, 24), "minute": (0, 59), "second": (0, 60),
}  # fmt: skip
_OUR_OUTPUT = re.compile(r"(cluster|confidence)( \d+)?")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def choose_columns(
    source: Source, names: list[str], unnamed: set[str], blanks_count: bool = False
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
        elif name not in vectors and _IDENTIFIER.fullmatch(_words(name)) and not _is_flag(source, name):
            left_out[name] = "an identifier"
        elif (
            (column := source.column(name)) is not None
            and name not in vectors
            and (reason := _objection(name, column, blanks_count))
        ):
            left_out[name] = reason
        else:
            used[name] = column
    return used, left_out


def _is_flag(source: Source, name: str) -> bool:
    try:
        column = source.column(name)
    except ValueError:  # "17, 18, 18b" is a fault among numbers, but not among identifiers
        return False
    return bool(column.head(100).nunique() <= 2 and column.nunique() == 2)


def _objection(name: str, column: pd.Series, blanks_count: bool) -> str | None:
    """Among flags a blank is a value like any other: a tick is missing."""
    present = column.dropna()
    if present.empty:
        return "empty"
    if (present == present.iloc[0]).all():
        return None if blanks_count and len(present) < len(column) else "constant"
    if not blanks_count and 2 * len(present) < len(column):
        return f"{1 - len(present) / len(column):.0%} blank"
    if column.dtype.kind == "M":
        return "dates"
    return (
        _objection_to_numbers(name, present.to_numpy())
        if column.dtype.kind == "f"
        else objection_to_text(present)
    )


def _objection_to_numbers(name: str, values: np.ndarray) -> str | None:
    if (values[:100] != np.rint(values[:100])).any() or (values != np.rint(values)).any():
        return None
    words = _words(name)
    if (
        words in _DATE_PARTS
        and _DATE_PARTS[words][0] <= values.min() <= values.max() <= _DATE_PARTS[words][1]
    ):
        return "part of a date"
    if _DATE.fullmatch(words) and values.min() >= _LEAST_DATE:
        return "dates"
    n, n_distinct = len(values), len(pd.unique(values))
    is_key = n_distinct == n and (n == np.ptp(values) + 1 or _UNIQUE_NUMBERING.fullmatch(words))
    if n >= _FEWEST_ROWS_TO_JUDGE and (is_key or (_NUMBERING.fullmatch(words) and 4 * n_distinct > n)):
        return "an identifier"
    return None


def objection_to_text(values: pd.Series) -> str | None:
    n_distinct = values.nunique()
    if n_distinct <= min(
        _MOST_CATEGORIES, len(values) / 2 if len(values) >= _FEWEST_ROWS_TO_JUDGE else len(values) - 1
    ):
        return "dates" if values.head(20).astype(str).str.fullmatch(r"\d+[-/.]\w+[-/.]\d+.*").all() else None
    if values.head(100).astype(str).str.count(" ").mean() >= 2:
        return "free text"
    return "an identifier" if 2 * n_distinct > len(values) else f"{n_distinct:,} different texts"
