"""Everything that a fit of a table found, and its account of itself as text and as JSON."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .features import EARTH_RADIUS
from .fitting import Fitted
from .preparation import ON_FLAGS, Prepared
from .profiles import Profiles, readable
from .request import LENGTHS
from .scoring import Scores

_MOST_NAMED = 12
_SETTINGS = (
    "n_clusters",
    "n_components",
    "eps",
    "min_samples",
    "min_cluster_size",
    "bandwidth",
    "distance_threshold",
)


def listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def left_out_fact(left_out: dict[str, str]) -> dict[str, str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return (
        {"Left out": "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())}
        if left_out
        else {}
    )


def column_facts(prepared: Prepared) -> dict[str, str]:
    """Return which columns were used and how, and which were not and why."""
    facts = {"Used": "; ".join(f"{listed(names)} ({how})" for how, names in prepared.scaling.items())}
    facts |= left_out_fact(prepared.left_out)
    if count := prepared.n_incomplete:
        fate = {
            "matrix": "a blank counts as its column's average",
            "frame": "rows are compared on what both have",
        }
        if prepared.metric in ON_FLAGS:
            fate["matrix"] = "a blank counts as not set"
        facts["Blanks"] = (
            f"in {count:,} of the rows; {fate.get(prepared.features.form, 'these get cluster -1')}"
        )
    return facts


def column_record(prepared: Prepared) -> dict[str, Any]:
    return {
        "metric": prepared.metric,
        "columns": prepared.features.names,
        "scaling": prepared.scaling,
        "left_out": prepared.left_out,
    }


class Outcome(NamedTuple):
    name: str  # of the file
    table: Any
    method: str
    title: str
    prepared: Prepared
    fitted: Fitted
    every_label: np.ndarray
    sampled: np.ndarray | None  # the rows that ``table`` holds, and that all else describes; None for all
    scores: Scores
    profiles: Profiles
    truth: pd.Series | None

    @property
    def labels(self) -> np.ndarray:
        """Of the rows of ``table``."""
        return self.every_label if self.sampled is None else self.every_label[self.sampled]

    @property
    def sizes(self) -> dict[int, int]:
        return {label: int(size) for label, size in enumerate(np.bincount(self.every_label + 1), -1) if size}

    @property
    def n_clusters(self) -> int:
        return len(self.sizes.keys() - {-1})

    @property
    def notes(self) -> list[str]:
        sampling = f"the scaling, profiles and scores are from a sample of {self.table.n_rows:,} rows"
        return [*self.table.notes, *[sampling] * (self.sampled is not None)]

    @property
    def on_globe(self) -> bool:
        return self.prepared.features.form in ("angles", "sphere")

    @property
    def settings(self) -> dict[str, float]:
        """The parameters that shape the result most. Lengths on the globe are in metres."""
        given = self.fitted.estimator.get_params()
        found = {name: given[name] for name in _SETTINGS if given.get(name) not in (None, np.inf)}
        lengths = LENGTHS if self.on_globe else ()
        return {name: value * EARTH_RADIUS if name in lengths else value for name, value in found.items()}

    def facts(self) -> dict[str, str]:
        """Return what ran, in a few lines by their titles."""
        names, units = {"n_clusters": "k", "n_components": "k"}, dict.fromkeys(LENGTHS, " m" * self.on_globe)
        settings = [
            f"{names.get(name, name)} = {readable(value) if name in LENGTHS else value}{units.get(name, '')}"
            for name, value in self.settings.items()
        ]
        method = ", ".join(
            [self.title, *settings, f"{self.prepared.metric} distance", f"on {self.fitted.estimator.device_}"]
        )
        facts = {
            "Input": "; ".join([f"{self.name}, {len(self.every_label):,} rows", *self.notes]),
            "Method": method,
        }
        return (
            facts
            | ({"Why": " ".join(self.fitted.reasons)} if self.fitted.reasons else {})
            | column_facts(self.prepared)
        )

    def record(self) -> dict[str, Any]:
        choice = self.fitted.choice
        return {
            "file": self.name,
            "n_rows": len(self.every_label),
            "notes": self.notes,
            "method": self.method,
            "parameters": self.settings,
            "device": self.fitted.estimator.device_,
            "reasons": self.fitted.reasons,
            "has_structure": choice and choice.has_structure,
            **column_record(self.prepared),
            "n_clusters": self.n_clusters,
            "sizes": self.sizes,
            "traits": {profile.label: profile.traits for profile in self.profiles.clusters},
            "scores": self.scores.values,
            "silhouette_sample_size": self.scores.sample_size,
        }
