"""Curves that a parameter is read from: the scores by k, and the sorted k-distances."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..density.knee import SuggestedEps, suggest_eps
from ..parameters import NONE, check_parameters, real
from ..selection.choice import Choice
from .canvas import count_along, mark, titled
from .colours import colour_of, counted, percent
from .plane import usual_range

_CURVE, _CHOSEN, _ELBOW = colour_of(0), colour_of(5), colour_of(2)
_SCORES = {
    "inertia": ("Inertia", ""),
    "cost": ("Total distance to the medoids", ""),
    "r_squared": ("R²", ""),
    "semi_partial_r_squared": ("Semi-partial R²", ""),
    "silhouette": ("Silhouette", "higher is better"),
    "calinski_harabasz": ("Calinski-Harabasz score", "higher is better"),
    "davies_bouldin": ("Davies-Bouldin score", "lower is better"),
    "bic": ("BIC", "lower is better"),
    "clusters": ("Clusters found", ""),
    "noise": ("Share of noise", ""),
}
_MOST_POINTS = 2000


def elbow(choice: Choice, *, ax: Axes | None = None) -> Axes:
    """Draw the inertia (for k-medoids, the cost) by k from `choose_k`, with the elbow and the chosen k.

    Under a metric that gives neither, the axes say so.
    """
    _check_choice(choice, "elbow")
    return _by_k(choice, "cost" if "cost" in choice.table else "inertia", ax, "Elbow", choice.elbow)


def scores(choice: Choice, score: str = "silhouette", *, ax: Axes | None = None) -> Axes:
    """Draw a column of `choose_k`'s table by k, with the chosen k. If it is absent, the axes say so."""
    _check_choice(choice, "scores")
    if score not in _SCORES:
        raise ValueError(f"score must be one of {list(_SCORES)}. Got {score!r}.")
    return _by_k(choice, score, ax, f"{_SCORES[score][0]} by k")


def _check_choice(choice: Any, plot: str) -> None:
    if not isinstance(choice, Choice):
        raise TypeError(f"plot.{plot} needs the result of gpuclust.choose_k. Got {type(choice).__name__}.")


def _by_k(choice: Choice, score: str, ax: Axes | None, title: str, bend: int | None = None) -> Axes:
    (name, sense), ks = _SCORES[score], choice.table.index.to_numpy()
    values = choice.table.reindex(columns=[score])[score].to_numpy(float)
    sampled = f"from a sample of {choice.sample_size:,} rows" if choice.sample_size else ""
    doubt = "" if choice.has_structure else "no real clusters were found"
    ax = titled(ax, title, "Number of clusters, k", name, sense, sampled * (score == "silhouette"), doubt)
    ax.plot(ks, values, color=_CURVE, marker="o", markersize=4)
    if not np.isfinite(values).any():
        ax.text(0.5, 0.5, "Not defined for this model and metric", ha="center", transform=ax.transAxes)
        ax.set_yticks([])
    if bend is not None:
        ring: dict[str, Any] = {"markersize": 13, "markeredgewidth": 2, "fillstyle": "none", "color": _ELBOW}
        ax.plot(bend, values[ks.searchsorted(bend)], "o", label=f"elbow at k = {bend}", **ring)
    if failed := list(choice.failures):
        foot = ax.get_xaxis_transform()
        ax.plot(failed, [0.03] * len(failed), "x", color=_CHOSEN, transform=foot, label="fit failed")
    margin = max(0.5, 0.03 * (ks[-1] - ks[0]))
    ax.set_xlim(ks[0] - margin, ks[-1] + margin)
    count_along(ax.xaxis)
    mark(ax, f"recommended k = {choice.k}", _CHOSEN, x=choice.k)
    return ax


def k_distance(
    X: Any, min_samples: int = 5, *, eps: float | None = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw each row's distance to its ``min_samples``-th nearest, sorted, with the knee or the given eps.

    X is rows, which go to `suggest_eps` with the ``options``, or the result of that function.
    """
    check_parameters("plot.k_distance", {"eps": real(0) | NONE}, locals())
    given = isinstance(X, SuggestedEps)
    if given and options:
        raise TypeError(f"{sorted(options)} cannot apply to distances that are already computed.")
    found = X if given else suggest_eps(X, min_samples, **options)
    distances, level = found.distances, found.eps if eps is None else eps
    top = 1.05 * max(usual_range(distances[np.isfinite(distances)])[1], 1.5 * level) or 1
    n, n_core, n_above = len(distances), int((distances <= level).sum()), int((distances > top).sum())
    ax = titled(
        ax,
        "k-distance curve",
        "Rows, sorted by distance",
        "Distance to the k-th nearest row" if given else f"Distance to nearest row number {min_samples}",
        f"{percent(n_core / n)} of the rows are core at this eps",
        f"{counted(n_above, 'row')} above the view" if n_above else "",
    )
    rows = np.unique(np.linspace(0, n - 1, _MOST_POINTS).astype(int))
    ax.plot(rows, distances[rows], color=_CURVE)
    if eps is None:
        ax.plot(found.knee, level, "o", color=_CHOSEN)
    ax.set_ylim(0, top)
    count_along(ax.xaxis)
    mark(ax, f"{'knee at ' if eps is None else ''}eps = {level:.4g}", _CHOSEN, y=level)
    return ax
