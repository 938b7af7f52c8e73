"""A command's files. The input is read on a thread while the libraries load, which takes about as long."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..tables.parquet import is_parquet
from ..tables.read import Reading, faults_of, read_table
from ..tables.table import Table
from ..tables.write import check_destination, check_format, check_piecewise, write_piecewise, write_table
from .console import progress

if TYPE_CHECKING:
    from ..analysis.workers import Remote

_LARGE_FILE = 10_000_000  # bytes


class Input(NamedTuple):
    table: Table  # or a sample of it
    remote: "Remote | None" = None  # if Dask's workers read it

    @property
    def n_rows(self) -> int:
        return self.remote.n_rows if self.remote else self.table.n_rows

    def check_output(self, path: Path) -> None:
        if self.n_rows > self.table.n_rows:
            check_piecewise(path)
        else:
            check_format(path, self.table)

    def write(self, path: Path, added: dict[str, np.ndarray]) -> None:
        if self.remote and self.n_rows > self.table.n_rows:
            names = write_piecewise(path, self.remote.pieces, self.table, added)
        else:
            names = write_table(path, self.table, added)
        if names[0] != "cluster":
            progress(f"the table has a column 'cluster' already, so the new one is {names[0]!r}")


def start_reading(arguments: Namespace) -> Future[Table] | None:
    _check_outputs(arguments)
    if getattr(arguments, "scheduler", None) and arguments.file.exists() and is_parquet(arguments.file):
        return None
    if arguments.file.is_file() and arguments.file.stat().st_size > _LARGE_FILE:
        progress(f"reading {arguments.file}")
    return ThreadPoolExecutor(1).submit(_read, arguments)


@contextlib.contextmanager
def opened(arguments: Namespace) -> Iterator[Input]:
    """Yield the input, connected to any scheduler, once it is known that the output can hold it."""
    with contextlib.ExitStack() as stack:
        if arguments.scheduler:
            from ..analysis.workers import Remote
            from ..engine.rows.cluster import connected

            stack.enter_context(connected(arguments.scheduler))
        if arguments.reading:
            source = Input(arguments.reading.result())
        else:
            with faults_of(arguments.file):
                remote = Remote.of(arguments.file, _reading(arguments), getattr(arguments, "seed", 0))
            source = Input(remote.sample, remote)
        if arguments.output:
            source.check_output(arguments.output)
        yield source


def _reading(arguments: Namespace) -> Reading:
    reading = Reading._make(getattr(arguments, name) for name in Reading._fields)
    return reading._replace(na=tuple(reading.na))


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
    table = read_table(arguments.file, _reading(arguments))
    if table.dialect and not getattr(arguments, "columns", None):
        table.parse_ahead()
    return table
