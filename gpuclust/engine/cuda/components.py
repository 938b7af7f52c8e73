"""DBSCAN's searches (Ester et al. 1996): the weight around each row, and the components of the core rows.

Memory is a few words a row. Each pass of linking allows a row four times the links of the pass before, so
there are O(log n) passes at worst, and usually two or three. The host waits once for each.
"""

import numpy as np

from ..contract import Array
from ..neighbors import Clusters
from .launcher import Kernel
from .places import copied, flagged, full, gather, launch_each, running_count, scatter
from .tasks import Finder, Job, Kind, Queries, Selection, summarise

START_SETS = Kernel("components.cu", "start_sets")
FIND_ROOTS = Kernel("components.cu", "find_roots")
FLAG_ROWS = Kernel("components.cu", "flag_rows")
NUMBER_SETS = Kernel("components.cu", "number_sets")

_FIRST_LINKS = 16  # of one row: sparse data needs one pass, and dense data leaves the first one early


def weigh(
    finder: Finder, weights: Array | None, radius: float, enough: float, queries: Queries
) -> tuple[Array, Array]:
    """Return, by place, the weight within the radius up to ``enough``, and whether an own row has company."""
    device, n = finder.points.device, len(queries.rows)
    placed = None if weights is None else gather(device, weights, finder.own.rows)
    totals, has_company = device.empty(n, np.float64), device.empty(n, np.int32)
    summary, unfinished = summarise(finder, None, placed, ones=True), device.empty(n, np.bool_)
    job = Job(Kind.WEIGH, radius, enough, summary=summary, values=totals, found=has_company)
    finder.search(job._replace(unfinished=unfinished), queries, queries.all, glance=True)
    finder.search(job, queries, Selection.of(flagged(device, unfinished)))
    return totals, has_company


def radius_components(finder: Finder, weights: Array | None, radius: float, enough: float) -> Clusters:
    device, n, rows = finder.points.device, finder.points.n, finder.own.rows
    totals, has_company = weigh(finder, weights, radius, enough, finder.own)
    parents, flags = device.empty(n, np.int32), device.empty(n, np.bool_)
    launch_each(device, START_SETS, n, n, totals, enough, parents, flags)
    del totals
    _connect(finder, radius, parents, flags)

    labels, first_rows = device.empty(n, np.int32), full(device, n, -1, np.int32).view(np.uint32)
    launch_each(device, FIND_ROOTS, n, n, parents, rows, labels, first_rows)
    is_core, is_first = device.zeros(n, np.bool_), device.zeros(n, np.bool_)
    launch_each(device, FLAG_ROWS, n, n, labels, rows, first_rows, has_company, is_core, is_first, flags)
    launch_each(device, NUMBER_SETS, n, n, first_rows, running_count(device, is_first), labels)
    _lower(finder, radius, labels, Selection.of(flagged(device, flags)), glance=False)

    labels, core_rows = scatter(device, labels, rows), flagged(device, is_core, np.int64)
    return Clusters(labels, core_rows, gather(device, labels, copied(device, core_rows, np.int32)))


def _connect(finder: Finder, radius: float, parents: Array, unfinished: Array) -> None:
    """Unite the core rows, which are those flagged ``unfinished``, with their core neighbours."""
    device, n = finder.points.device, finder.points.n
    selection, roots = Selection.of(flagged(device, unfinished)), device.empty(n, np.int32)
    # A row's lowest neighbour is a far one, so the first sets span the radius however dense the rows.
    _lower(finder, radius, parents, selection, glance=True)
    links, glance = _FIRST_LINKS, True
    while selection.n_queries:
        launch_each(device, FIND_ROOTS, n, n, parents, None, roots, None)
        summary = summarise(finder, roots, None)
        job = Job(Kind.LINK, radius, size=links, summary=summary, found=parents, unfinished=unfinished)
        finder.search(job, finder.own, selection, glance)
        selection, links, glance = Selection.of(flagged(device, unfinished)), min(4 * links, n), False


def _lower(finder: Finder, radius: float, labels: Array, selection: Selection, glance: bool) -> None:
    """Give each selected row the lowest label that any row within the radius had before."""
    if selection.n_queries:
        summary = summarise(finder, copied(finder.points.device, labels, np.int32), None)
        finder.search(Job(Kind.LOWEST, radius, summary=summary, found=labels), finder.own, selection, glance)
