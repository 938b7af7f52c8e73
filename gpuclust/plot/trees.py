"""Hierarchies: the top of a dendrogram, and HDBSCAN's condensed tree. Neither recurses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import LogFormatter, StrMethodFormatter

from ..density.hdbscan import HDBSCAN
from ..engine import host
from ..engine.arrays import to_host
from ..hierarchy.agglomerative import AgglomerativeClustering
from ..parameters import check_parameters, integer
from .canvas import MOST_BADGES, SMALL, badges, check_fitted, mark, size_in_points, titled
from .colours import INK, Groups, colour_of, counted

_MOST_BRANCHES, _STEPS = 1500, 48


def dendrogram(tree: Any, *, n_leaves: int = 40, ax: Axes | None = None) -> Axes:
    """Draw the last merges of a fitted `AgglomerativeClustering`, or of a linkage matrix.

    A leaf shows its number of rows in brackets, or the index of its one row. A model's branches have their
    clusters' colours, and a line shows its cut.
    """
    check_parameters("plot.dendrogram", {"n_leaves": integer(2)}, locals())
    model = tree if hasattr(tree, "fit") else None
    if model is not None:
        check_fitted(model, AgglomerativeClustering, "dendrogram")
    children, heights, sizes = _of_matrix(tree) if model is None else model._tree
    n = len(heights) + 1
    first = max(n - n_leaves, 0)  # of the merges that are drawn
    leaves, note = _leaves(children, first), ""
    if np.isinf(heights).any():
        highest = heights.max(where=np.isfinite(heights), initial=0) or 1
        heights, note = np.minimum(heights, 1.3 * highest), "the top merges are at infinite distance"
    summary = counted(n, "row") if model is None else Groups.of(model.labels_).summary
    truncated = f"the last {counted(n - 1 - first, 'merge')}" if first else ""
    x_name = "Row, or (number of rows)" if first else "Row"
    ax = titled(ax, "Dendrogram", x_name, "Merge height", summary, truncated, note)
    places = {leaf: (float(x), 0.0) for x, leaf in enumerate(leaves)}
    owners = {} if model is None else _owners(model, leaves, first)
    lines, colours = [], []
    for merge in range(first, n - 1):
        pair, y = children[merge].tolist(), heights[merge]
        places[n + merge] = middle = ((places[pair[0]][0] + places[pair[1]][0]) / 2, y)
        lines += [[places[child], (places[child][0], y), middle] for child in pair]
        colours += [colour_of(owners[child]) if child in owners else INK for child in pair]
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.4))
    step = int(len(leaves) * 7 / size_in_points(ax)[0]) + 1
    names = [f"({sizes[leaf]:,})" if leaf >= n else str(leaf) for leaf in leaves[::step]]
    ax.set_xticks(range(0, len(leaves), step), names, rotation=90, size=SMALL - 1)
    ax.set(xlim=(-1, len(leaves)), ylim=(0, 1.05 * heights[first:].max() or 1))
    if model is not None:
        _mark_cut(ax, model, heights, {label: places[node][0] for node, label in sorted(owners.items())})
    return ax


def _of_matrix(matrix: Any) -> host.Dendrogram:
    problem = "plot.dendrogram needs a fitted AgglomerativeClustering or a linkage matrix"
    Z = np.asarray(to_host(matrix))
    if Z.dtype.kind not in "fiu" or Z.ndim != 2 or Z.shape[1] != 4 or not len(Z):
        raise TypeError(f"{problem} of shape (n - 1, 4). Got {type(matrix).__name__} of shape {Z.shape}.")
    n = len(Z) + 1
    each_once = np.array_equal(np.sort(Z[:, :2], axis=None), np.arange(2 * n - 2))
    if not (each_once and (Z[:, :2].max(axis=1) < np.arange(n, 2 * n - 1)).all() and (Z[:, 2] >= 0).all()):
        raise ValueError(f"{problem}, and these rows are not the merges of a tree.")
    return host.Dendrogram(Z[:, :2].astype(int), Z[:, 2], np.append(np.ones(n), Z[:, 3]).astype(int))


def _leaves(children: np.ndarray, first: int) -> list[int]:
    """Return, from left to right, the nodes that are left when the merges from ``first`` on are undone."""
    n = len(children) + 1
    leaves, stack = [], [2 * n - 2]
    while stack:
        if (node := stack.pop()) < n + first:
            leaves.append(node)
        else:
            stack += sorted(children[node - n].tolist(), reverse=True)
    return leaves


def _owners(model: AgglomerativeClustering, leaves: list[int], first: int) -> dict[int, int]:
    """Return the label of each drawn node that is under the cut."""
    n, labels, lower, owners = (
        model.n_leaves_,
        to_host(model.labels_),
        model.children_[:, 0],
        dict[int, int](),
    )
    for node in [*leaves, *range(n + first, 2 * n - 1)]:
        if node < 2 * n - model.n_clusters_:
            below = node
            while below >= n and below not in owners:
                below = int(lower[below - n])
            owners[node] = owners[below] if below in owners else int(labels[below])
    return owners


def _mark_cut(ax: Axes, model: AgglomerativeClustering, heights: np.ndarray, stems: dict[int, float]) -> None:
    k, cut = model.n_clusters_, model.distance_threshold
    if cut is None:
        cut = np.r_[0, heights, 1.06 * heights[-1]][len(heights) + 1 - k :][:2].mean()
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.02 * cut))
    mark(ax, f"cut into {counted(k, 'cluster')}", "black", y=cut)
    rungs = cut + ax.get_ylim()[1] * np.array([0, -0.055, 0.055])
    badges(ax, ((each, colour_of(each), np.column_stack([[x] * 3, rungs])) for each, x in stems.items()))


def condensed_tree(model: HDBSCAN, *, ax: Axes | None = None) -> Axes:
    """Draw HDBSCAN's tree. A branch is as wide as the rows that it still holds at each distance.

    The selected clusters are coloured and numbered, and their own branches are paler. The axis is the
    logarithm of the distance, 1 / lambda: on lambda itself the few densest rows would take all the room.
    """
    check_fitted(model, HDBSCAN, "condensed_tree")
    tree, selected, groups = model._condensed, model._flat.clusters, Groups.of(model._flat.labels)
    owners = np.full(len(tree.parents), -1, np.int32)
    owners[selected] = np.arange(len(selected))
    host.inherit(tree.parents, owners, np.ones(len(owners), bool))
    shown, middles = _shown_branches(tree, selected), _middles(tree)
    heights, widths = _profiles(tree, shown)
    omitted = f"{len(shown):,} of {len(owners):,} branches drawn" if len(shown) < len(owners) else ""
    ax = titled(
        ax, "Condensed tree", "Branches, as wide as their rows", "Distance (1 / λ)", groups.summary, omitted
    )
    x = middles[shown, None] + 0.4 * np.hstack([-widths, widths[:, ::-1]])
    shapes = np.stack([x, np.hstack([heights, heights[:, ::-1]])], axis=-1)
    colours = to_rgba_array([colour_of(owner) for owner in owners[shown]])
    pale = (owners[shown] >= 0) & ~np.isin(shown, selected)
    colours[pale] = (
        colours[pale] + 1
    ) / 2  # halfway to white; transparency would darken where branches overlap
    ends = np.column_stack([middles[shown], middles[tree.parents[shown]]])
    forks = np.stack([ends, heights[:, [0, 0]]], axis=-1)[1:]
    ax.set_yscale("log")
    ax.add_collection(
        LineCollection(
            list(forks),
            colors=colours[shown.searchsorted(tree.parents[shown[1:]])],
            linewidths=0.6,
            rasterized=True,
        )
    )
    ax.add_collection(PolyCollection(list(shapes), color=colours, linewidths=0.6, rasterized=True))
    ax.set(
        xlim=np.array([-0.02, 1.02]) * len(tree.homes), ylim=(heights.min() / 1.1, heights.max()), xticks=[]
    )
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(_MinorLabels(minor_thresholds=(2, 0.5)))
    entries = []
    for label in (groups.names[code] for code in groups.largest(MOST_BADGES)):
        top, foot = heights[shown.searchsorted(selected[label]), [0, -1]]
        levels = top * (foot / top) ** np.array([0.4, 0.2, 0.6, 0, 0.8, 1])
        entries.append((label, colour_of(label), np.column_stack([[middles[selected[label]]] * 6, levels])))
    badges(ax, entries)
    return ax


class _MinorLabels(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def _shown_branches(tree: host.Condensed, selected: np.ndarray) -> np.ndarray:
    """Return the largest branches, and the largest selected clusters with their ancestors, ascending."""
    wanted = np.zeros(len(tree.parents))
    wanted[np.argsort(-tree.sizes, kind="stable")[:_MOST_BRANCHES]] = 1
    wanted[selected[np.argsort(-tree.sizes[selected], kind="stable")[:_MOST_BRANCHES]]] = 1
    host.raise_maxima(tree.parents, wanted)
    return np.flatnonzero(wanted)


def _middles(tree: host.Condensed) -> np.ndarray:
    """Children share out their parent's room by their sizes."""
    parents, sizes = tree.parents.tolist(), tree.sizes.tolist()
    totals = np.bincount(tree.parents[1:], tree.sizes[1:]).tolist()
    rooms, free, middles = [float(sizes[0])], [0.0], [sizes[0] / 2]
    for parent, size in zip(parents[1:], sizes[1:], strict=True):
        rooms.append(rooms[parent] * size / totals[parent])
        free.append(free[parent])
        middles.append(free[parent] + rooms[-1] / 2)
        free[parent] += rooms[-1]
    return np.array(middles)


def _profiles(tree: host.Condensed, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return falling heights along each branch, all positive and finite, and its rows at each."""
    exits = tree.exits[np.lexsort((-tree.exits, tree.homes))]
    counts, splits = np.bincount(tree.homes, minlength=len(tree.parents)), np.full(len(tree.parents), np.inf)
    splits[tree.parents[1:]] = tree.births[1:]
    starts, counts, births = (
        (np.cumsum(counts) - counts)[shown, None],
        counts[shown, None],
        tree.births[shown, None],
    )
    gone = np.ceil((1 - np.cos(np.linspace(0, np.pi, _STEPS))) / 2 * counts).astype(int)
    heights = np.where(gone > 0, exits[(starts + gone - 1).clip(0)], births)
    heights = np.column_stack([heights, np.minimum(heights[:, -1], splits[shown])])
    widths = tree.sizes[shown, None] - np.column_stack([(gone - 1).clip(0), counts])
    usable = heights[(heights > 0) & np.isfinite(heights)]
    low, high = (usable.min(), usable.max()) if len(usable) else (1, 1)
    forks = births[(births > 0) & np.isfinite(births)]
    return heights.clip(
        low / 2 if heights.min() == 0 else low, 1.5 * (forks.max() if len(forks) else high)
    ), widths
