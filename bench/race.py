"""Timing gpuclust beside its peers, in one run on one input."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .inputs import MissingError

OURS = "gpuclust"
_ENOUGH_SECONDS = 0.5
_MOST_REPEATS = 200
# These compile or load in their first run, so even a slow one is repeated.
_SLOW_AT_FIRST = {OURS, "intelex", "fast_hdbscan", "FlashLib", "flash-kmeans", "cuML", "torchgmm"}


class Field(NamedTuple):
    """Calls to time, by name. Each returns an answer, which ``judge`` turns into a figure."""

    entrants: Mapping[str, Callable[[], Any]]
    judge: Callable[[Any], float] | None = None
    judged: str = ""  # what that figure is
    per: int = 1  # times are divided by this, to give the time of one iteration


class Job(NamedTuple):
    name: str
    prepare: Callable[[], Field]
    ratio_goal: float | None = None  # the fastest peer's time over ours
    seconds_goal: float | None = None


def _time(call: Callable[[], Any], once: bool, compiles: bool) -> tuple[float, Any]:
    """Return the fastest of several runs. One that is slow anyway is not repeated."""
    time.sleep(0 if once else 0.1)  # the previous library's threads spin for a while
    times: list[float] = []
    while len(times) < _MOST_REPEATS and (sum(times[1:]) < _ENOUGH_SECONDS or len(times) < 2):
        answer, start = None, time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if once or (times[-1] > 1 and (len(times) > 1 or not compiles)):
            break
    return min(times), answer


def race(job: Job, once: bool = False) -> dict[str, Any]:
    """Return a job's times and ratio. A peer that is missing or fails is recorded; our failure is raised."""
    try:
        field = job.prepare()
    except MissingError as error:
        return {"job": job.name, "skipped": str(error)}
    seconds, figures, absent = {}, {}, {}
    for name, call in field.entrants.items():
        try:
            taken, answer = _time(call, once, name in _SLOW_AT_FIRST)
            if field.judge:
                figures[name] = float(field.judge(answer))
            seconds[name] = taken / field.per
        except Exception as error:
            if name == OURS:
                raise
            absent[name] = f"{type(error).__name__}: {error}"[:200]
    result: dict[str, Any] = {"job": job.name, "seconds": seconds, "absent": absent}
    if figures:
        result |= {"judged": field.judged, "figures": figures}
    if peers := [name for name in seconds if name != OURS]:
        fastest = min(peers, key=seconds.__getitem__)
        result |= {"fastest_peer": fastest, "ratio": seconds[fastest] / seconds[OURS]}
    return result | {"ratio_goal": job.ratio_goal, "seconds_goal": job.seconds_goal}


def describe(result: Mapping[str, Any]) -> str:
    """Return one line: our time, and our ratio to each peer."""
    if "skipped" in result:
        return f"{result['job']:52} skipped: {result['skipped']}"
    ours, goal, limit = result["seconds"][OURS], result["ratio_goal"], result["seconds_goal"]
    parts = [f"{name} {taken / ours:.1f}x" for name, taken in result["seconds"].items() if name != OURS]
    if goal and "ratio" in result:
        parts.append(f"goal {goal:g}x {'met' if result['ratio'] >= goal else 'MISSED'}")
    if limit:
        parts.append(f"goal {limit * 1e3:g} ms {'met' if ours <= limit else 'MISSED'}")
    if "figures" in result:
        parts.append(
            f"{result['judged']} {' / '.join(f'{figure:.5g}' for figure in result['figures'].values())}"
        )
    return f"{result['job']:52} {ours * 1e3:9.2f} ms  {', '.join(parts)}"
