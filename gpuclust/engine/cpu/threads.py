"""One pool of threads for every CPU loop, safe under concurrent callers and after a fork.

Numba's ``parallel=True`` is neither. The caller works too, and never waits for a thread that has
not started, so a busy pool only makes a loop slower. Ctrl-C gets through between tasks.
"""

import contextlib
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

# Costs are rough counts of processor cycles. Waking a thread takes about 50 microseconds.
_WORTH_A_THREAD = 400_000
_SHORTEST_TASK = 1_000_000
_LONGEST_TASK = 200_000_000
_TASKS_PER_THREAD = 6


def n_threads() -> int:
    """Return the number of cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(asked)) if asked.isdecimal() and int(asked) > 0 else cores


class _Job:
    """Tasks that any thread may claim. Claiming is one ``list.pop``, which is atomic."""

    def __init__(self, run: Callable[[int], None], n_tasks: int) -> None:
        self.run: Callable[[int], None] | None = run
        self.unclaimed = list(reversed(range(n_tasks)))
        self.outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def claim(self) -> int | None:
        try:
            return self.unclaimed.pop()
        except IndexError:
            return None

    def assist(self) -> None:
        while (task := self.claim()) is not None and self.run is not None:
            try:
                self.run(task)
            except BaseException as error:
                self.outcomes.put(error)
            else:
                self.outcomes.put(None)


class _Pool:
    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self.size = 0
        self.growing = threading.Lock()

    def invite(self, job: _Job, n_helpers: int) -> None:
        with self.growing, contextlib.suppress(RuntimeError):  # the system may allow no more threads
            while self.size < n_helpers:
                threading.Thread(target=self._serve, name="gpuclust", daemon=True).start()
                self.size += 1
        for _ in range(min(n_helpers, self.size)):
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get().assist()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_pool=_Pool()))


def parallel(loop: Callable[..., Any], n_items: int, cost: float, *args: Any) -> None:
    """Call ``loop(start, stop, *args)`` on ranges that cover ``n_items``, whose total work is ``cost``.

    The ranges depend on the number of threads, so results must not: a loop that sums writes one
    partial sum an item.
    """
    if cost < 2 * _WORTH_A_THREAD or n_items < 2:
        loop(0, n_items, *args)
        return
    threads = min(n_threads(), int(cost // _WORTH_A_THREAD), n_items)
    rounds = max(
        min(_TASKS_PER_THREAD, cost // (threads * _SHORTEST_TASK)), cost // (threads * _LONGEST_TASK), 1
    )
    n_tasks = min(threads * int(rounds), n_items)

    def run(task: int) -> None:
        loop(n_items * task // n_tasks, n_items * (task + 1) // n_tasks, *args)

    job, n_left = _Job(run, n_tasks), n_tasks
    try:
        _pool.invite(job, threads - 1)
        while (task := job.claim()) is not None:
            run(task)
            n_left -= 1
        for _ in range(n_left):
            if (error := job.outcomes.get()) is not None:
                raise error
    finally:
        job.unclaimed.clear()
        job.run = None  # an invitation still in the queue must not keep the arrays alive
