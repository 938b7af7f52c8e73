"""The plots that suit a fit's method, as pictures that a page can hold."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from .. import plot
from ..analysis.features import EARTH_RADIUS, Feature, Features
from ..analysis.outcome import Outcome
from ..analysis.profiles import scalar_columns
from ..density.knee import SuggestedEps, k_distances


class Picture(NamedTuple):
    address: str  # a data URL
    caption: str


def pictures_of(outcome: Outcome) -> list[Picture]:
    return [Picture(_drawn(draw), caption) for draw, caption in _suitable(outcome)]


def _drawn(draw: Callable[..., Any]) -> str:
    figure, file = Figure(figsize=(6.4, 4.4), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _coordinates(outcome: Outcome) -> tuple[Any, np.ndarray, list[str] | None]:
    """Return rows to draw, their labels, and the names of the axes if they are columns in their own units."""
    prepared, columns = outcome.prepared, scalar_columns(outcome.prepared.columns)
    if outcome.on_globe:
        columns = dict(reversed(columns.items()))
    if len(columns) == len(prepared.columns) <= 2 and all(
        column.dtype.kind == "f" for column in columns.values()
    ):
        X = np.column_stack(list(columns.values()))
        complete = ~np.isnan(X).any(axis=1)
        return X[complete], outcome.labels[complete], list(columns)
    if prepared.features.form == "matrix":
        return prepared.X, outcome.labels, None
    features = Features([Feature.of(name, column, "auto") for name, column in columns.items()], "matrix")
    return features.encode(columns)[0], outcome.labels, None


def _suitable(outcome: Outcome) -> Iterator[tuple[Callable[..., Any], str]]:
    model, (X, labels, names), scores = outcome.fitted.estimator, _coordinates(outcome), outcome.scores
    flattened = (
        "" if names else " The columns are flattened to two, so clusters may overlap more here than they do."
    )
    yield partial(plot.clusters, X, labels, axis_names=names), f"The rows, coloured by cluster.{flattened}"
    if scores.silhouettes is not None:
        draw = partial(plot.silhouette, None, scores.labels, values=scores.silhouettes)
        yield draw, "How well each row fits its cluster. Rows under 0 are closer to another."
    if choice := outcome.fitted.choice:
        by_variance = "Calinski" in choice.reason
        score = "bic" if "bic" in choice.table else "calinski_harabasz" if by_variance else "silhouette"
        yield partial(plot.scores, choice, score), "The score of each number of clusters that was tried."
        if {"inertia", "cost"} & set(choice.table):
            yield (
                partial(plot.elbow, choice),
                "The spread left inside the clusters. Past the elbow, more help little.",
            )
    if outcome.method == "gmm":
        yield partial(plot.ellipses, model, outcome.prepared.X), "The shape of each Gaussian."
    if outcome.method == "dbscan":
        yield _k_distances(outcome), "Rows under the line have enough neighbours to found a cluster."
    if outcome.method == "hdbscan":
        yield partial(plot.condensed_tree, model), "How clusters split as the density rises."
    if outcome.method == "optics":
        yield partial(plot.reachability, model), "Each valley is a cluster."
    if hasattr(model, "children_"):
        yield partial(plot.dendrogram, model), "The order of the merges. Long stems mean distinct clusters."
    if (truth := outcome.truth) is not None:
        known = truth.notna().to_numpy()
        yield (
            partial(plot.contingency, truth[known], outcome.labels[known]),
            "The clusters against the true classes.",
        )


def _k_distances(outcome: Outcome) -> Callable[..., Any]:
    model, unit = outcome.fitted.estimator, EARTH_RADIUS if outcome.on_globe else 1
    options = {name: getattr(model, name) for name in ("metric", "p", "metric_params", "device")}
    k = min(model.min_samples, len(outcome.prepared.X))
    distances = (
        outcome.fitted.knee.distances
        if outcome.fitted.knee
        else k_distances(outcome.prepared.X, k, **options)
    )
    curve = SuggestedEps(model.eps * unit, distances * unit, int(distances.searchsorted(model.eps)))
    return partial(plot.k_distance, curve, k, eps=model.eps * unit)
