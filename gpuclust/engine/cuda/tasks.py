"""The two halves of a search: a finder of pairs (tree.py, cells.py), and a job that uses them (tasks.cuh)."""

import enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..contract import Array
from .metric import Metric
from .places import Leaves
from .points import Points


class Kind(enum.IntEnum):
    """As in tasks.cuh, which says what each reads and writes."""

    WEIGH = 0
    LOWEST = 1
    LINK = 2
    LIST = 3
    FOREIGN = 4
    REACHABLE = 5
    WARD = 6
    RANKED = 7


class Summary(NamedTuple):
    """What a job knows of the rows by place, and so of the nodes."""

    labels: Array | None = None
    numbers: Array | None = None
    label_ranges: Array | None = None
    number_facts: Array | None = None


class Job(NamedTuple):
    kind: Kind
    radius: float = np.inf
    enough: float = np.inf
    size: int = 0
    rank: int = 0
    summary: Summary = Summary()
    values: Array | None = None
    found: Array | None = None
    floors: Array | None = None
    cheapest: Array | None = None
    unfinished: Array | None = None

    @property
    def args(self) -> tuple[Any, ...]:
        """The members of Job, in tasks.cuh."""
        return *self[:5], *self.summary, *self[6:]


class Selection(NamedTuple):
    """The places of the queries to search: those listed, in ascending order, or else a run."""

    listed: Array | None
    first: int
    n_queries: int

    @classmethod
    def of(cls, listed: Array) -> "Selection":
        return cls(listed, 0, len(listed))


class Queries(NamedTuple):
    """Points in an order of their own that keeps neighbours together. Jobs take and give values in it."""

    rows: Array  # int32, by place
    args: tuple[Any, ...]  # what the finder's kernel reads of them

    @property
    def all(self) -> Selection:
        return Selection(None, 0, len(self.rows))


class Finder(Protocol):
    points: Points
    metric: Metric
    own: Queries  # the rows themselves
    leaves: Leaves
    by_place: tuple[Any, ...]  # the rows as AnyPoints of metric.cuh, less the width
    boxes: Array | None  # of the nodes
    spare_neighbors: int  # how many more than asked for are worth listing for Boruvka's algorithm

    def place(self, points: Points) -> Queries:
        """Prepare other points as queries."""

    def search(self, job: Job, queries: Queries, selection: Selection, glance: bool = False) -> None:
        """Do the job for each selected query. A glance may leave queries unfinished, to save time."""


def summarise(finder: Finder, labels: Array | None, numbers: Array | None, ones: bool = False) -> Summary:
    """Summarise whichever is given. With ``ones``, numbers of None are all 1."""
    device, shape = finder.points.device, (2 * finder.leaves.n_leaves, 2)
    label_ranges = None if labels is None else device.empty(shape, np.int32)
    number_facts = None if numbers is None and not ones else device.empty(shape, np.float64)
    finder.leaves.summarise(device, labels, numbers, None, 0, label_ranges, number_facts, None, None)
    return Summary(labels, numbers, label_ranges, number_facts)
