"""What the options say about a command's files and columns."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from ..analysis.preparation import Wishes
from ..analysis.source import check_names
from ..tables.read import Reading, read_table
from ..tables.table import Table
from ..tables.write import check_destination
from .console import progress

_LARGE_FILE = 10_000_000  # bytes


def table_of(arguments: Namespace) -> Table:
    if arguments.file.is_file() and arguments.file.stat().st_size > _LARGE_FILE:
        progress(f"reading {arguments.file}")
    reading = Reading._make(getattr(arguments, name) for name in Reading._fields)
    return read_table(arguments.file, reading._replace(na=tuple(reading.na)))


def check_outputs(outputs: list[Path | None], *sources: Path) -> None:
    paths = [path for path in outputs if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("Two outputs have the same name.")
    for path in paths:
        check_destination(path, *sources)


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


def labels_of(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Return a column as integers, with -1 for noise and blanks, and the text of each integer."""
    check_names(table, [name], "--labels names")
    column = table.text(name)
    column = column.mask(column == "-1").cat.remove_unused_categories()
    names = sorted(
        column.cat.categories, key=lambda text: (len(text), text) if text.isdecimal() else (np.inf, text)
    )
    return column.cat.reorder_categories(names).cat.codes.to_numpy(np.int32), names
