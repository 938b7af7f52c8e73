"""A command's files. The input is read on a thread while the libraries load, which takes about as long."""

from argparse import Namespace
from concurrent.futures import Future, ThreadPoolExecutor

from ..tables.read import Reading, read_table
from ..tables.table import Table
from ..tables.write import check_destination
from .console import progress

_LARGE_FILE = 10_000_000  # bytes


def start_reading(arguments: Namespace) -> Future[Table]:
    _check_outputs(arguments)
    if arguments.file.is_file() and arguments.file.stat().st_size > _LARGE_FILE:
        progress(f"reading {arguments.file}")
    return ThreadPoolExecutor(1).submit(_read, arguments)


def _check_outputs(arguments: Namespace) -> None:
    given, predicting = vars(arguments), arguments.command == "predict"
    paths = [
        given[name] for name in ("output", "report", "model")[: 1 if predicting else 3] if given.get(name)
    ]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("Two outputs have the same name.")
    for path in paths:
        check_destination(path, arguments.file, *([arguments.model] if predicting else []))


def _read(arguments: Namespace) -> Table:
    reading = Reading._make(getattr(arguments, name) for name in Reading._fields)
    table = read_table(arguments.file, reading._replace(na=tuple(reading.na)))
    if table.dialect and not getattr(arguments, "columns", None):
        table.parse_ahead()
    return table
