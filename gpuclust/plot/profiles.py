"""A bar for each row, coloured by cluster: the silhouette diagram, and OPTICS's reachability."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from sklearn.utils import check_random_state

from ..density.optics import OPTICS
from ..engine.arrays import to_host
from ..metrics.clusters import Clusters, scored_space
from ..metrics.silhouette import silhouettes
from ..parameters import NONE, RANDOM_STATE, check_parameters, integer
from .canvas import (
    MOST_BADGES,
    SMALL,
    badges,
    check_fitted,
    count_along,
    mark,
    shortened,
    size_in_points,
    titled,
)
from .colours import INK, Groups, counted

_MOST_BARS, _MOST_STEPS = 1000, 200


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    values: Any = None,
    sample_size: int | None = 20_000,
    random_state: Any = 0,
    ax: Axes | None = None,
    **metric_params: Any,
) -> Axes:
    """Draw each cluster's silhouettes, sorted, and their mean. Noise, -1, is left out.

    They are computed within a sample of ``sample_size`` rows (None means all), as in `silhouette_score`,
    unless ``values`` gives them: one for each row, with NaN for those to leave out. X may then be None.
    """
    rules = {"sample_size": integer(3) | NONE, "random_state": RANDOM_STATE}
    check_parameters("plot.silhouette", rules, locals())
    if values is None:
        values = _sampled(X, labels, metric, metric_params, sample_size, random_state)
    values = np.asarray(to_host(values), float)
    if values.ndim != 1:
        raise ValueError(f"values must be 1D: shape is {values.shape}")
    groups = Groups.of(labels, len(values))
    members = ~groups.is_noise[groups.codes]
    rows = np.flatnonzero(members & np.isfinite(values))
    if not len(rows):
        raise ValueError("There is no silhouette to draw: every row is noise or NaN.")
    sampled = f"from a sample of {len(rows):,} clustered rows" if len(rows) < members.sum() else ""
    ax = titled(ax, "Silhouettes", "Silhouette", "Cluster", groups.summary, sampled)
    _knives(ax, values[rows], groups.codes[rows], groups)
    ax.set_xlim(min(values[rows].min(), 0) - 0.05, 1)
    ax.axvline(0, color=INK, linewidth=0.6)
    mark(ax, f"mean {values[rows].mean():.3f}", "black", x=values[rows].mean())
    return ax


def _sampled(
    X: Any, labels: Any, metric: Any, options: dict[str, Any], sample_size: int | None, random_state: Any
) -> np.ndarray:
    if X is None:
        raise ValueError("plot.silhouette needs X, or the silhouettes as values.")
    device = options.pop("device", "auto")
    space = scored_space(X, metric, device, options)
    n, clusters = space.n_samples, Clusters.of(labels, space.n_samples, -1)
    if sample_size is None or n <= sample_size:
        return silhouettes(space, clusters)
    rows, values = check_random_state(random_state).permutation(n)[:sample_size], np.full(n, np.nan)
    values[rows] = silhouettes(space.subset(rows, None), clusters.subset(rows))
    return values


def _knives(ax: Axes, values: np.ndarray, codes: np.ndarray, groups: Groups) -> None:
    """A cluster is as thick as it is large, but a tiny one is given enough to be seen."""
    present, sizes = np.unique(codes, return_counts=True)
    ordered = np.split(values[np.lexsort((-values, codes))], np.cumsum(sizes)[:-1])
    gap = min(0.012, 0.2 / len(sizes))
    widths = np.maximum(sizes / len(values), gap)
    starts, shapes = np.cumsum(widths + gap) - widths, []
    for own, start, width in zip(ordered, starts, widths, strict=True):
        steps = own[np.linspace(0, len(own) - 1, min(len(own), _MOST_STEPS)).round().astype(int)]
        edges = np.linspace(start, start + width, len(steps) + 1)
        shapes.append(np.column_stack([np.r_[0, steps.repeat(2), 0], edges.repeat(2)]))
    ax.add_collection(PolyCollection(shapes, facecolors=groups.colours[present], linewidths=0))
    middles, total, named = starts + widths / 2, starts[-1] + widths[-1] + gap, list[int]()
    for each in np.argsort(-sizes, kind="stable")[:MOST_BADGES]:
        if (np.abs(middles[named] - middles[each]) > total * SMALL / size_in_points(ax)[1]).all():
            named.append(each)
    names = [shortened(groups.names[code]) for code in present[named]]
    ax.set_yticks(middles[named], names, size=SMALL, parse_math=False)
    ax.set_ylim(total, 0)


def reachability(model: OPTICS, *, ax: Axes | None = None) -> Axes:
    """Draw the reachability of the rows in OPTICS's order, in which clusters are valleys.

    Past 1,000 rows a bar stands for several and has the height of the highest, so no peak is lost.
    """
    check_fitted(model, OPTICS, "reachability")
    order = to_host(model.ordering_)
    heights, groups = to_host(model.reachability_)[order], Groups.of(to_host(model.labels_)[order])
    eps = (model.max_eps if model.eps is None else model.eps) if model.cluster_method == "dbscan" else np.inf
    n, finite = len(order), np.append(heights[np.isfinite(heights)], 0)
    top = min(finite.max(), 3 * np.quantile(finite, 0.999, method="lower") or np.inf)
    top = 1.05 * max(top, eps if eps < np.inf else 0) or 1
    n_above = int((heights[1:] > top).sum())  # nothing reaches the first row
    above = f"{counted(n_above, 'row')} above the view" if n_above else ""
    ax = titled(ax, "Reachability", "Rows, in OPTICS order", "Reachability distance", groups.summary, above)
    edges = np.arange(min(n, _MOST_BARS) + 1) * n // min(n, _MOST_BARS)
    tops = np.minimum(np.maximum.reduceat(heights, edges[:-1]), top)
    leaders = groups.majorities(np.arange(len(tops)).repeat(np.diff(edges)), groups.codes)[1]
    bars = [[(a, 0), (a, y), (b, y), (b, 0)] for a, b, y in zip(edges[:-1], edges[1:], tops, strict=True)]
    ax.add_collection(PolyCollection(bars, color=groups.colours[leaders], linewidths=0.4, rasterized=True))
    ax.set(xlim=(0, n), ylim=(0, top))
    count_along(ax.xaxis)
    if eps < np.inf:
        mark(ax, f"eps = {eps:.4g}", "black", y=eps)
    entries = []
    for code in groups.largest(MOST_BADGES):
        middle = np.median(np.flatnonzero(groups.codes == code))
        floor = tops[edges.searchsorted(middle, "right") - 1]
        places = np.column_stack([[middle] * 3, floor + top * np.array([0, 0.055, 0.11])])
        entries.append((groups.names[code], groups.colours[code], places))
    badges(ax, entries, lift=9)
    return ax
