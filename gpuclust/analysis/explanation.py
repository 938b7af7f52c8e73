"""What defines a labelling: a simple model that imitates it, how well it does, and what it looks at."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, recall_score
from sklearn.utils import check_random_state

from ..engine.arrays import to_host
from ..engine.gate import refuse_dask
from ..metrics.columns import frame_of
from ..metrics.labels import encode
from ..parameters import NONE, RANDOM_STATE, check_parameters, integer, one_of
from .features import Feature, Features
from .profiles import scalar_columns
from .roles import objection_to_text
from .rules import Rule, rules_of
from .source import FrameSource
from .surrogates import MOST_ROWS, importances, trained

_RULES = {"method": one_of(*MOST_ROWS), "random_state": RANDOM_STATE, "sample_size": integer(2) | NONE}
_N_FOLDS = 3
_FEWEST_OF_A_CLASS = 30  # in a sample, if it has them
_MOST_VALUES, _FEWEST_ROWS = 1 << 19, 2000
_MOST_SHOWN, _MOST_CLASSES = 8, 1000


@dataclass(frozen=True)
class Explanation:
    """What :func:`explain` found. Printing it gives a summary."""

    method: str
    accuracy: float  # these three by cross-validation
    balanced_accuracy: float
    f1: dict[Any, float]  # by label
    importances: pd.Series  # by input column, in order; they add up to 1 unless none matters
    rules: list[Rule]  # of a tree, by label and then by coverage
    sample_size: int | None  # None if it used every row
    left_out: dict[str, str]  # columns, with the reason
    model: Any = field(repr=False)  # scikit-learn's, on the coordinates that ``features`` makes
    features: Features = field(repr=False)
    classes: np.ndarray = field(repr=False)

    def predict(self, X: Any) -> np.ndarray:
        """Return the surrogate's label for each row of a table like the one that it explains."""
        frame = frame_of(X)
        if not hasattr(X, "columns") and frame.shape[1] != len(self.importances):
            raise ValueError(
                f"X has {frame.shape[1]} columns, and the explanation has {len(self.importances)}."
            )
        source = FrameSource(frame if hasattr(X, "columns") else frame.set_axis(self._names, axis=1))
        return self.classes[self.model.predict(self.features.encode(self.features.read(source))[0])]

    @property
    def _names(self) -> list[str]:
        return [str(name) for name in self.importances.index]

    @property
    def leading(self) -> pd.Series:
        """The columns that matter most."""
        return self.importances[self.importances >= 0.005].nlargest(_MOST_SHOWN)

    def facts(self) -> dict[str, str]:
        """Return a summary, in lines by their titles."""
        sampled = f", on a stratified sample of {self.sample_size:,} rows" if self.sample_size else ""
        facts = {
            "Accuracy": f"{self.accuracy:.1%} ({self.balanced_accuracy:.1%} balanced) for the "
            f"{self.method} model, cross-validated{sampled}",
            "What matters": ", ".join(f"{name} ({share:.0%})" for name, share in self.leading.items())
            or "nothing",
        }
        for label, f1 in self.f1.items():
            rules = "; or ".join(str(rule) for rule in self.rules if rule.label == label)
            facts[f"Label {label}"] = f"F1 {f1:.2f}{f'. {rules}' if rules else ''}"
        return facts

    def __str__(self) -> str:
        return "\n".join(f"{title}: {text}" for title, text in self.facts().items())


def explain(
    X: Any, labels: Any, method: str = "tree", random_state: Any = None, *, sample_size: int | None = None
) -> Explanation:
    """Train a surrogate on any labelling of a table's rows. It runs on the CPU.

    Parameters
    ----------
    X : array-like or frame of shape (n_samples, n_features)
        It may hold text, dates and blanks. Identifiers and free text are left out.
    labels : array-like of shape (n_samples,)
        Of any hashable type; -1 is a label like any other.
    method : {"tree", "forest", "boosting", "logistic"}, default="tree"
        Only the tree gives ``rules``.
    random_state : int, RandomState or None, default=None
    sample_size : int, default=None
        About the most rows to train on. None means up to 20,000, by the method and the columns.

    Returns
    -------
    Explanation
        With ``accuracy``, ``balanced_accuracy``, ``f1``, ``importances``, ``rules``, ``sample_size`` and
        ``predict``.
    """
    check_parameters("explain", _RULES, locals())
    refuse_dask(X, "X")
    table = X if hasattr(X, "shape") and len(X.shape) == 2 else frame_of(X)
    sample = Sample.of(
        labels, table.shape[0], table.shape[1], method, check_random_state(random_state), sample_size
    )
    frame = frame_of(table.iloc[sample.rows] if hasattr(table, "iloc") else to_host(table)[sample.rows])
    if not hasattr(X, "columns"):
        frame = frame.add_prefix("x")
    source = FrameSource(frame)
    columns = {name: source.column(name) for name in source.names}
    left_out = {name: reason for name, column in columns.items() if (reason := _objection(column))}
    found = explained(
        {name: column for name, column in columns.items() if name not in left_out}, sample, method
    )
    every = found.importances.reindex(source.names, fill_value=0.0).set_axis(frame.columns)
    return replace(found, importances=every, left_out=left_out)


def _objection(column: Any) -> str | None:
    if isinstance(column, np.ndarray):
        return "vectors: give their entries as columns"
    if column.isna().all():
        return "empty"
    return objection_to_text(column.dropna()) if isinstance(column.dtype, pd.CategoricalDtype) else None


class Sample(NamedTuple):
    """Rows in the classes' proportions, but with enough of a rare class to learn it."""

    rows: np.ndarray  # ascending
    codes: np.ndarray
    weights: np.ndarray  # the rows that each stands for
    folds: np.ndarray
    classes: np.ndarray
    random: np.random.RandomState

    @classmethod
    def of(
        cls, labels: Any, n: int, d: int, method: str, random: np.random.RandomState, size: int | None = None
    ) -> "Sample":
        codes, classes = encode(labels)
        if len(codes) != n:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: [{n}, {len(codes)}]"
            )
        if not 1 < len(classes) <= min(n // 2, _MOST_CLASSES):
            raise ValueError(
                f"There are {len(classes):,} different labels among {n:,} rows. An explanation needs "
                f"from 2 to {_MOST_CLASSES:,}, and at most one for every two rows."
            )
        size, sizes = size or min(MOST_ROWS[method], max(_MOST_VALUES // d, _FEWEST_ROWS)), np.bincount(codes)
        taken = np.minimum(np.maximum(np.ceil(sizes * (size / n)).astype(int), _FEWEST_OF_A_CLASS), sizes)
        order = random.permutation(n)
        order = order[codes[order].astype(np.int16).argsort(kind="stable")]
        rows = np.concatenate(
            [
                order[first : first + count]
                for first, count in zip(np.cumsum(sizes) - sizes, taken, strict=True)
            ]
        )
        ascending = rows.argsort()
        rows, folds = rows[ascending], ascending % _N_FOLDS
        return cls(rows, codes[rows], (sizes / taken)[codes[rows]], folds, classes, random)


def explained(columns: dict[str, Any], sample: Sample, method: str) -> Explanation:
    """``columns`` hold the sample's rows."""
    if not columns:
        raise ValueError("No column is left to explain the labels with.")
    (_, codes, weights, folds, classes, random), labels = sample, sample.classes.tolist()
    features = Features([Feature.of(name, column, "standard") for name, column in columns.items()], "matrix")
    X, seed, predicted = (
        np.asarray(features.encode(columns)[0], np.float64),
        random.randint(2**31),
        np.empty_like(codes),
    )
    for fold in np.unique(folds):
        predicted[folds == fold] = trained(method, X[folds != fold], codes[folds != fold], seed).predict(
            X[folds == fold]
        )
    model, rules = trained(method, X, codes, seed), []
    if method == "tree":
        rules = [
            rule._replace(label=labels[rule.label])
            for rule in rules_of(model.tree_, features, columns, X, codes, weights)
        ]
    edges = np.cumsum([0, *(len(feature.blank) for feature in features.columns)])
    return Explanation(
        method,
        float(np.average(predicted == codes, weights=weights)),
        float(recall_score(codes, predicted, average="macro")),
        dict(
            zip(labels, f1_score(codes, predicted, average=None, sample_weight=weights).tolist(), strict=True)
        ),
        pd.Series(importances(model, X, edges, random), features.names),
        rules,
        len(codes) if weights.max() > 1 else None,
        {},
        model,
        features,
        classes,
    )


def explained_columns(columns: dict[str, Any], labels: Any, method: str, seed: int) -> Explanation:
    """As :func:`explain`, on a file's chosen columns."""
    width = sum(np.shape(column)[1] if isinstance(column, np.ndarray) else 1 for column in columns.values())
    sample = Sample.of(labels, len(labels), width, method, np.random.RandomState(seed))
    taken = {name: column.take(sample.rows, axis=0) for name, column in columns.items()}
    return explained(
        {name: column for name, column in scalar_columns(taken, math.inf).items() if column.notna().any()},
        sample,
        method,
    )
