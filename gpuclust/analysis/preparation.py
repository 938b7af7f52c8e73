"""From a table and the user's wishes to the rows to cluster: the columns, the metric and the scaling."""

from typing import Any, NamedTuple

import numpy as np

from ..metrics.geometry import METRIC
from ..parameters import check_parameters
from .features import Feature, Features
from .roles import choose_columns
from .source import check_names

_STANDARDISED = ("euclidean", "l2", "sqeuclidean", "manhattan", "l1", "cityblock", "chebyshev", "minkowski")
ON_FLAGS = ("jaccard", "rogerstanimoto")
_ON_FRAMES = ("gower", "hamming", "matching")


class Wishes(NamedTuple):
    columns: list[str]  # empty for a choice of ours
    set_aside: dict[str, str]  # columns not to use, and why
    metric: str | None = None
    scale: str = "auto"
    place: tuple[str, str] | None = None  # the columns of latitude and longitude


class Prepared(NamedTuple):
    features: Features
    columns: dict[str, Any]  # in their original units
    left_out: dict[str, str]
    metric: str
    X: Any
    rows: np.ndarray | None  # of the table that X holds; None for all

    @property
    def scaling(self) -> dict[str, list[str]]:
        """The columns, by how they are treated."""
        groups: dict[str, list[str]] = {}
        for feature in self.features.columns:
            groups.setdefault(self._treatment(feature), []).append(feature.name)
        return groups

    @property
    def n_incomplete(self) -> int:
        blanks = [
            column.isna().to_numpy() for column in self.columns.values() if not isinstance(column, np.ndarray)
        ]
        return int(np.any(blanks, axis=0).sum())

    def _treatment(self, feature: Feature) -> str:
        if self.features.form in ("angles", "sphere"):
            return "degrees on the globe"
        if feature.kind == "category":
            return "categories"
        if self.metric == "gower":
            return "scaled by range"
        if feature.log_unit:
            return "long-tailed, so logged and standardised"
        return "as they are" if (feature.centre, feature.scale) == (0, 1) else "standardised"


def prepare(table: Any, wishes: Wishes, takes_any_metric: bool = True) -> Prepared:
    """``table`` is a ``tables.table.Table``. A method that takes no metric gets places as points in space."""
    if wishes.metric is not None:
        check_parameters("the command", {"metric": METRIC}, wishes._asdict())
    columns, left_out = chosen_columns(table, wishes)
    has_vectors = any(isinstance(column, np.ndarray) for column in columns.values())
    if wishes.place:
        metric, form = ("haversine", "angles") if takes_any_metric else ("euclidean", "sphere")
    else:
        metric = wishes.metric or "euclidean"
        form = "frame" if metric in _ON_FRAMES and not has_vectors else "matrix"
    scaling = wishes.scale if metric in _STANDARDISED or wishes.scale == "standard" else "none"
    features = Features(
        [Feature.of(name, column, "none" if wishes.place else scaling) for name, column in columns.items()],
        form,
    )
    if metric in ON_FLAGS:
        features = Features([feature.as_flags() for feature in features.columns], form)
    if wishes.scale == "standard" and has_vectors:
        raise ValueError("Arrays, images and embeddings are used as they are: leave out --scale standard.")
    return Prepared(features, columns, left_out, metric, *features.encode(columns))


def chosen_columns(table: Any, wishes: Wishes) -> tuple[dict[str, Any], dict[str, str]]:
    asked = list(wishes.place or wishes.columns)
    check_names(table, [*asked, *wishes.set_aside], "an option names")
    if wishes.place and (wishes.columns or wishes.metric not in (None, "haversine") or len(set(asked)) < 2):
        raise ValueError("--lat and --lon name two columns, and take neither --columns nor another --metric.")
    if wishes.metric == "haversine" and not wishes.place and not table.is_vector(table.names[0]):
        raise ValueError("For places on the globe, name their columns with --lat and --lon.")
    if clash := [name for name in asked if name in wishes.set_aside]:
        raise ValueError(f"Column {clash[0]!r} cannot be both used and {wishes.set_aside[clash[0]]}.")
    free = [name for name in table.names if name not in wishes.set_aside]
    if asked or wishes.metric == "precomputed":
        used = {name: table.column(name) for name in asked or free}
        left_out = {name: "not asked for" for name in free if name not in used}
        if not asked and len(used) == table.n_rows + 1:
            del used[free[0]]
            left_out[free[0]] = "the rows' names"
    else:
        used, left_out = choose_columns(table, free, table.unnamed, wishes.metric in ON_FLAGS)
    if not used:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:10])
        raise ValueError(f"No column is left to cluster on ({reasons}). Name some with --columns.")
    reasons_by_name = left_out | wishes.set_aside
    return used, {name: reasons_by_name[name] for name in table.names if name in reasons_by_name}
