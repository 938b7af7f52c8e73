"""The one file that imports Dask: chunks, tasks and lazy results, on whichever scheduler is current."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

try:
    import dask
    import dask.array
except ImportError as error:
    raise RuntimeError(f'This needs Dask, which did not load ({error}): pip install ".[dask]".') from error

Task: TypeAlias = Any  # a value that will be made on a worker

_FAN_IN = 16


class _Opaque:
    """Dask would search a function's constants for tasks, and rebuild their containers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)


def task(function: Callable[..., Any], *args: Any) -> Task:
    """The arguments are tasks and small constants, or else one list of tasks. The function must be pure."""
    name = getattr(getattr(function, "func", function), "__name__", "task").strip("_<>")
    # Given a list, Dask copies its tasks' graphs without their futures, whose values can then be lost.
    if len(args) == 1 and isinstance(args[0], list):
        function, args = functools.partial(_on_list, function), tuple(args[0])
    return dask.delayed(_Opaque(function), name=f"gpuclust-{name}", traverse=False)(*args)


def _on_list(function: Callable[..., Any], *values: Any) -> Any:
    return function(list(values))


def constant(value: Any) -> Task:
    """Return a large value as a task, so that it is sent once however many tasks take it."""
    return dask.delayed(value, traverse=False)


def merged(merge: Callable[[Any, Any], Any], tasks: Sequence[Task], most: int = 1) -> list[Task]:
    """Merge runs of tasks in order, in a tree, until at most ``most`` are left."""
    tasks, fold = list(tasks), functools.partial(functools.reduce, merge)
    while len(tasks) > most:
        tasks = [task(fold, tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)]
    return tasks


def reduced(merge: Callable[[Any, Any], Any], tasks: Sequence[Task]) -> Any:
    return functools.reduce(merge, compute(merged(merge, tasks, _FAN_IN)))


def compute(tasks: Sequence[Task]) -> list[Any]:
    return list(dask.compute(*tasks, traverse=False, optimize_graph=False))


def has_workers() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info")


def persist(tasks: Sequence[Task]) -> list[Task]:
    """Keep values on the workers. Without any, they stay lazy, as this process may not have room."""
    return list(dask.persist(*tasks, traverse=False, optimize_graph=False) if has_workers() else tasks)


def chunks_of(X: Any) -> list[Task]:
    """Return the runs of whole rows of a Dask array or frame. Some may be empty."""
    if hasattr(X, "columns"):
        return list(X.to_delayed())
    blocks = X.to_delayed()
    return [
        row[0] if len(row) == 1 else task(np.hstack, list(row)) for row in blocks.reshape(len(blocks), -1)
    ]


def spread(X: np.ndarray) -> Any:
    """Return rows of this process as a Dask array of a few chunks at least."""
    return dask.array.from_array(
        X, chunks=(max(min(len(X) // 8, (1 << 24) // X.shape[1]), 1), -1), name=False
    )


def lengths_of(X: Any) -> list[float]:
    """Return the rows in each chunk; NaN where that is not known."""
    return [np.nan] * X.npartitions if hasattr(X, "columns") else list(X.chunks[0])


def example_of(X: Any) -> Any:
    """Return a row with X's columns and types that any metric accepts: 1, 0, 0 and so on."""
    if not hasattr(X, "columns"):
        return np.eye(1, int(np.prod(X.shape[1:])), dtype=X.dtype).reshape(1, *X.shape[1:])
    row = X._meta_nonempty[:1].copy()
    for name in row.select_dtypes("number").columns[1:]:
        row[name] *= 0
    return row


def lazy_rows(tasks: Sequence[Task], lengths: Sequence[float], like: np.ndarray) -> Any:
    """Return a Dask array of host arrays that have the dtype and the width of ``like``."""
    parts = zip(tasks, lengths, strict=True)
    return dask.array.concatenate(
        [dask.array.from_delayed(each, (n, *like.shape[1:]), meta=like[:0]) for each, n in parts]
    )


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """Make a scheduler the current one."""
    import distributed

    with distributed.Client(address, timeout=10) as client:
        client.wait_for_workers(1, timeout=60)
        yield
