"""A labelling's scores, as numbers and in plain words."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import metrics
from ..metrics.clusters import Clusters
from ..metrics.geometry import Geometry
from ..metrics.silhouette import silhouettes
from ..metrics.space import Space
from ..selection.sweep import linear_scores

_MOST_COMPARED = 10_000  # rows, for the silhouette
_GRADES = (0.7, "far apart"), (0.5, "well separated"), (0.25, "distinct but touching"), (-1, "overlapping")
_AGREEMENT = {
    "adjusted_rand": metrics.adjusted_rand_score,
    "normalized_mutual_info": metrics.normalized_mutual_info_score,
    "accuracy": metrics.clustering_accuracy,
    "purity": metrics.purity_score,
}


class Scores(NamedTuple):
    values: dict[str, float]  # only those that are defined
    sample_size: int | None  # of the silhouette, if it is not of all rows
    labels: np.ndarray  # of those rows
    silhouettes: np.ndarray | None

    def sentences(self) -> dict[str, str]:
        """Return what each score says, by its title."""
        v, said = self.values, {}
        if "silhouette" in v:
            grade = next(words for least, words in _GRADES if v["silhouette"] >= least)
            sampled = f", in a sample of {self.sample_size:,} rows" if self.sample_size else ""
            said[f"Silhouette {v['silhouette']:.2f}"] = (
                f"The clusters are {grade}{sampled}. 1 is best, and 0 is no separation."
            )
        if "r_squared" in v:
            said[f"R² {v['r_squared']:.2f}"] = (
                f"The clusters account for {v['r_squared']:.0%} of the variation."
            )
        if "davies_bouldin" in v:
            said[f"Davies-Bouldin {v['davies_bouldin']:.2f}"] = (
                "Clusters' widths over the gap to their closest rival. Lower is better."
            )
            said[f"Calinski-Harabasz {v['calinski_harabasz']:,.0f}"] = (
                "Variation between the clusters over that within. Higher is better."
            )
        if v["noise"]:
            said[f"Noise {v['noise']:.1%}"] = (
                "These rows are in no cluster, and are left out of the scores above."
            )
        if "adjusted_rand" in v:
            said[f"Adjusted Rand index {v['adjusted_rand']:.2f}"] = (
                f"Agreement with the true classes: 1 is perfect, and 0 is chance. Matched one to one, "
                f"{v['accuracy']:.0%} of the rows agree."
            )
        return said


def scores_of(X: Any, labels: np.ndarray, geometry: Geometry, device: str, seed: int) -> Scores:
    """Score the rows of X. Labels are integers, with -1 for noise."""
    space, n = Space.of(X, geometry, device), len(labels)
    clusters = Clusters.of(labels, n, -1)
    values = {"noise": 1 - clusters.n_members / n} | (
        linear_scores(space, clusters) if len(clusters.sizes) else {}
    )
    rows = np.sort(np.random.default_rng(seed).choice(n, min(n, _MOST_COMPARED), replace=False))
    sample = clusters.subset(rows)
    each = silhouettes(space.subset(rows, None), sample) if sample.are_comparable else None
    if each is not None:
        values["silhouette"] = float(np.nanmean(each))
    defined = {name: value for name, value in values.items() if np.isfinite(value)}
    return Scores(defined, len(rows) if len(rows) < n else None, labels[rows], each)


def agreement(truth: pd.Series, labels: np.ndarray) -> dict[str, float]:
    """Compare with a category column, on the rows that it covers."""
    codes = truth.cat.codes.to_numpy()
    if (codes < 0).all():
        raise ValueError(f"The column of true classes, {truth.name!r}, is empty.")
    return {name: float(score(codes[codes >= 0], labels[codes >= 0])) for name, score in _AGREEMENT.items()}
