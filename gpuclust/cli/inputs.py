"""What the options say about a table's columns."""

from argparse import Namespace

import numpy as np
import pandas as pd

from ..analysis.preparation import Wishes
from ..analysis.source import check_names
from ..tables.table import Table

_MOST_DECIMAL_LABELS = 50  # fewer may number subgroups, as 2.1 and 2.2 do


def _names(words: list[str], table: Table) -> list[str]:
    """A name may itself hold a comma."""
    split = ([word] if word in table.names else [part.strip() for part in word.split(",")] for word in words)
    return list(dict.fromkeys(name for names in split for name in names if name))


def wishes_of(arguments: Namespace, table: Table) -> Wishes:
    given, aside = vars(arguments), dict.fromkeys(_names(arguments.exclude, table), "excluded")
    roles = {"truth": "the true classes", "labels": "the labels"}
    aside |= {given[option]: role for option, role in roles.items() if given.get(option)}
    place = given.get("lat"), given.get("lon")
    if any(place) and not all(place):
        raise ValueError("--lat and --lon go together.")
    columns = _names(arguments.columns, table)
    return Wishes(
        columns,
        aside,
        given.get("metric"),
        given.get("scale", "auto"),
        (arguments.lat, arguments.lon) if all(place) else None,
    )


def label_column(table: Table, name: str) -> pd.Series:
    """Return a column as categories, unless it is plainly a measurement."""
    check_names(table, [name], "--labels names")
    column = table.text(name)
    values = column.cat.categories
    if values.str.fullmatch(r"-?\d*[.,]\d+").sum() > _MOST_DECIMAL_LABELS:
        raise ValueError(
            f"Column {name!r} holds {len(values):,} different decimal numbers, which are measurements and "
            "not labels. Give --labels the column that names each row's group."
        )
    return column


def labels_of(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Return a column as integers, with -1 for noise and blanks, and the text of each integer."""
    column = label_column(table, name)
    column = column.mask(column == "-1").cat.remove_unused_categories()
    names = sorted(
        column.cat.categories, key=lambda text: (len(text), text) if text.isdecimal() else (np.inf, text)
    )
    return column.cat.reorder_categories(names).cat.codes.to_numpy(np.int32), names
