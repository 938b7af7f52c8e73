"""Clusters as valleys between steep areas of a reachability plot (Ankerst et al. 1999, section 4.3).

The predecessor correction is Schubert and Gertz's (2018). Where the papers leave room, this gives
scikit-learn's clusters. Time is the number of steep areas times how deeply they nest.
"""

from typing import NamedTuple

import numpy as np

from .jit import kernel, routine


class _Plot(NamedTuple):
    heights: np.ndarray  # in the walk's order, then one infinity
    slopes: np.ndarray  # to the next point: 2 steeply up, 1 up, 0 level, -1 down, -2 steeply down
    predecessors: np.ndarray  # as places in the walk
    share: float  # 1 - xi
    patience: int
    smallest: int


@routine
def _end_of_area(plot: _Plot, start: int) -> int:
    steep, end = plot.slopes[start], start
    for place in range(start + 1, len(plot.slopes)):
        if plot.slopes[place] == steep:
            end = place
        elif plot.slopes[place] * steep < 0 or place - end > plot.patience:
            break
    return end


@routine
def _valley(plot: _Plot, down_start: int, down_end: int, up_start: int, up_end: int) -> tuple[int, int]:
    """Trim the higher wall to the lower. Return the first and last place, or -1 if nothing is left."""
    heights, first, last = plot.heights, down_start, up_end
    left, right = heights[down_start], heights[up_end + 1]
    if left * plot.share >= right:
        while first < down_end and heights[first + 1] > right:
            first += 1
    elif right * plot.share >= left:
        while last > up_start and heights[last - 1] > left:
            last -= 1
    while (
        len(plot.predecessors)
        and last >= up_start
        and heights[first] <= heights[last]
        and plot.predecessors[last] < first
    ):
        last -= 1
    return (first, last) if last >= up_start and last - first + 1 >= plot.smallest else (-1, -1)


@kernel
def _scan(plot: _Plot, downs: np.ndarray, peaks: np.ndarray, found: np.ndarray) -> int:
    """``downs`` are the areas that may still open a valley, and ``peaks`` the highest point since each."""
    n_downs = n_found = place = 0
    peak = 0.0
    while place < len(plot.slopes):
        peak = max(peak, plot.heights[place])
        if abs(plot.slopes[place]) < 2:
            place += 1
            continue
        n_kept = 0
        for i in range(n_downs if peak < np.inf else 0):
            if peak <= plot.heights[downs[i, 0]] * plot.share:
                downs[n_kept, 0], downs[n_kept, 1], peaks[n_kept] = (
                    downs[i, 0],
                    downs[i, 1],
                    max(peaks[i], peak),
                )
                n_kept += 1
        n_downs, end = n_kept, _end_of_area(plot, np.int64(place))
        if plot.slopes[place] < 0:
            downs[n_downs, 0], downs[n_downs, 1], peaks[n_downs] = place, end, 0.0
            n_downs += 1
        else:
            for i in range(n_downs - 1, -1, -1):
                if not plot.heights[end + 1] * plot.share < peaks[i]:
                    first, last = _valley(plot, downs[i, 0], downs[i, 1], np.int64(place), end)
                    if first >= 0 and n_found < len(found):
                        found[n_found, 0], found[n_found, 1] = first, last
                    n_found += first >= 0
        place, peak = end + 1, 0.0
    return n_found


def valleys(
    heights: np.ndarray, predecessors: np.ndarray | None, xi: float, patience: int, smallest: int
) -> np.ndarray:
    """Return the first and last place of each cluster, inner ones before those that hold them."""
    heights, share, n = np.append(heights, np.inf), np.float64(1 - xi), len(heights)
    with np.errstate(all="ignore"):
        ratios = heights[:-1] / heights[1:]
        slopes = np.select([ratios >= 1 / share, ratios <= share, ratios > 1, ratios < 1], [-2, 2, -1, 1], 0)
    plot = _Plot(
        heights,
        slopes,
        np.empty(0, np.int64) if predecessors is None else predecessors,
        share,
        patience,
        smallest,
    )
    downs, peaks, found = np.empty((n, 2), np.int64), np.empty(n), np.empty((n, 2), np.int64)
    while (n_found := _scan(plot, downs, peaks, found)) > len(found):
        found = np.empty((n_found, 2), np.int64)
    return found[:n_found].copy()


@kernel
def label_innermost(clusters: np.ndarray, labels: np.ndarray) -> None:
    """Label the places of each cluster that overlaps no earlier one; ``labels`` starts at -1."""
    label = 0
    for i in range(len(clusters)):
        place = clusters[i, 1]
        while place >= clusters[i, 0] and labels[place] < 0:
            place -= 1
        if place < clusters[i, 0]:
            for member in range(clusters[i, 0], clusters[i, 1] + 1):
                labels[member] = label
            label += 1
