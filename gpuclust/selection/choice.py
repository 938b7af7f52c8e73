"""The choice of k: a sweep, its table of scores, and the rule that reads it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state

from ..centroid.kmeans import KMeans
from ..metrics.geometry import METRIC
from ..metrics.space import Space, geometry_of
from ..parameters import DEVICE, NONE, RANDOM_STATE, VERBOSE, check_parameters, integer
from ..progress import steps
from .structure import has_structure
from .sweep import Trial, fitter, merged, scores_of

_RULES = {
    "random_state": RANDOM_STATE,
    "sample_size": integer(3) | NONE,
    "device": DEVICE | NONE,
    "verbose": VERBOSE,
}
_COLUMNS = [
    "inertia", "cost", "r_squared", "semi_partial_r_squared", "silhouette", "calinski_harabasz",
    "davies_bouldin", "bic", "clusters", "noise",
]  # fmt: skip
_SIGNS = {"bic": -1, "calinski_harabasz": 1, "silhouette": 1}  # of the scores that can decide
_NAMES = {
    "bic": "lowest BIC",
    "calinski_harabasz": "highest Calinski-Harabasz score",
    "silhouette": "highest silhouette",
}
_FAIR_SHARE, _CLOSE_SHARE = 0.75, 0.9  # of the best silhouette, with and without a sharp bend in the inertia


@dataclass(frozen=True)
class Choice:
    """What :func:`choose_k` found. Printing it shows the table and the reason."""

    k: int
    reason: str
    model: Any = field(repr=False)  # fitted at k
    labels: np.ndarray = field(repr=False)  # its own, on the host
    table: pd.DataFrame = field(repr=False)  # the scores by k; NaN where one is undefined or the fit failed
    elbow: int | None
    has_structure: bool
    sample_size: int | None  # of the rows that the silhouettes are from; None means all
    failures: dict[int, str]

    def __str__(self) -> str:
        return f"{self.table.to_string(float_format='{:.4g}'.format)}\n{self.reason}"


def choose_k(
    X: Any,
    estimator: Any = None,
    ks: Iterable[int] = range(2, 11),
    random_state: Any = None,
    *,
    sample_size: int | None = 20_000,
    device: str | None = None,
    verbose: int = 0,
) -> Choice:
    """Fit at each k, score the fits, and recommend one.

    A mixture gets its lowest BIC. Others get the highest Calinski-Harabasz score, unless that is at the
    lowest k or its silhouette is well under the best; then, and under metrics that have no means, they get
    the highest silhouette.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    estimator : estimator with ``n_clusters`` or ``n_components``, default=None
        None means ``KMeans(n_init=10)``. It is copied, and its metric serves the silhouette too.
    ks : iterable of int, default=range(2, 11)
    random_state : int, RandomState or None, default=None
        Seeds the samples, and replaces the estimator's if given.
    sample_size : int or None, default=20000
        The most rows for the silhouette, which takes quadratic time. None means all.
    device : str, default=None
        Replaces the estimator's if given.
    verbose : int, default=0

    Returns
    -------
    Choice
        With ``k``, ``reason``, ``model``, ``labels``, ``table``, ``elbow``, ``has_structure``,
        ``sample_size`` and ``failures``.
    """
    check_parameters("choose_k", _RULES, locals())
    ks = list(ks)
    if not ks or not all(map(integer(1).accepts, ks)):
        raise ValueError(f"ks must hold at least one int, and each must be 1 or more. Got {ks}.")
    ks, estimator = sorted(set(map(int, ks))), clone(KMeans(n_init=10) if estimator is None else estimator)
    if getattr(estimator, "affinity", None) == "precomputed":
        raise ValueError("The scores need distances, and affinities are not: pass the rows themselves.")
    for name, value in {"random_state": random_state, "device": device}.items():
        if value is not None and name in estimator.get_params():
            estimator.set_params(**{name: value})
    check_parameters(
        type(estimator).__name__, {"metric": METRIC}, {"metric": getattr(estimator, "metric", "l2")}
    )
    space, random = (
        Space.of(X, geometry_of(estimator), device or getattr(estimator, "device", "auto")),
        check_random_state(random_state),
    )
    sample = (
        random.permutation(space.n_samples)[:sample_size]
        if space.n_samples > (sample_size or math.inf)
        else None
    )
    scores, leaders, failures = _sweep(fitter(estimator, X, space), ks, space, sample, verbose)
    if isinstance(estimator, KMeans):
        _descend(scores, leaders, space, sample)
    table = _table(scores, ks)
    decider = _decider(table, leaders)
    best, candidates = (
        leaders[decider],
        {trial.k: trial.labels for trial in leaders.values() if 1 < trial.k < space.n_samples},
    )
    real = best.k > 1 and bool(candidates) and has_structure(space, candidates, random, "bic" in table)
    sampled = None if sample is None else len(sample)
    exact = scores[best.k].get("r_squared") == 1 or scores[best.k].get("silhouette") == 1
    reason = _reason(best, decider, real, exact, ks, sampled, failures)
    return Choice(best.k, reason, best.model, best.labels, table, _elbow(table), real, sampled, failures)


def _sweep(
    fit: Any, ks: list[int], space: Space, sample: np.ndarray | None, verbose: int
) -> tuple[dict[int, dict[str, float]], dict[str, Trial], dict[int, str]]:
    """Return the scores by k, the best trial by each deciding score, and the failures."""
    scores, leaders, errors = {}, dict[str, Trial](), {}
    for k in (ks[i] for i in steps(len(ks), "choosing k", verbose)):
        try:
            trial = fit(k)
            scores[k] = trial.scores | scores_of(space, trial.labels, sample)
        except (ValueError, ArithmeticError, MemoryError) as error:
            errors[k] = error.with_traceback(None)
            continue
        _compete(trial, scores, leaders)
    if not scores:
        raise next(iter(errors.values()))
    if not leaders:
        raise ValueError(f"No k among {ks} gives two clusters or more to compare: are all the rows equal?")
    return scores, leaders, {k: str(error) for k, error in errors.items()}


def _compete(trial: Trial, scores: dict[int, dict[str, float]], leaders: dict[str, Trial]) -> None:
    """Only the leaders' models are kept."""
    for name, sign in _SIGNS.items():
        held = (
            sign * scores[leaders[name].k][name]
            if name in leaders and leaders[name].k != trial.k
            else -math.inf
        )
        if sign * scores[trial.k].get(name, math.nan) > held:
            leaders[name] = trial


def _descend(
    scores: dict[int, dict[str, float]], leaders: dict[str, Trial], space: Space, sample: np.ndarray | None
) -> None:
    """Among dozens of clusters every start may miss one, and a k too high then wins. Its merge shows that."""
    name = "calinski_harabasz"
    while (k := leaders[name].k - 1) in scores and k > 1:
        trial = merged(leaders[name], space)
        found = scores_of(space, trial.labels, sample)
        if not found[name] > scores[k + 1][name]:
            return
        scores[k] = found
        _compete(trial, scores, leaders)


def _table(scores: dict[int, dict[str, float]], ks: list[int]) -> pd.DataFrame:
    if any("r_squared" in row for row in scores.values()):
        explained = {0: 0.0, 1: 0.0} | {k: row["r_squared"] for k, row in scores.items()}
        scores = {
            k: row | {"semi_partial_r_squared": row["r_squared"] - explained.get(k - 1, math.nan)}
            for k, row in scores.items()
        }
    names = [name for name in _COLUMNS if name in next(iter(scores.values()))]
    rows = [[scores.get(k, {}).get(name, math.nan) for name in names] for k in ks]
    return pd.DataFrame(np.array(rows), pd.Index(ks, name="k"), names)


def _decider(table: pd.DataFrame, leaders: dict[str, Trial]) -> str:
    """The silhouette favours coarse groups. Calinski-Harabasz falls with k if wide, and rises in 1-D."""
    if "bic" in leaders or len(leaders) == 1:
        return next(name for name in _SIGNS if name in leaders)
    k, silhouettes = leaders["calinski_harabasz"].k, table["silhouette"].dropna()
    with np.errstate(all="ignore"):
        gain_to, gain_past = -np.diff(np.log(table["inertia"].reindex([k - 1, k, k + 1]).to_numpy()))
    share = _FAIR_SHARE if gain_to > 2 * gain_past else _CLOSE_SHARE
    trusted = k > silhouettes.index[0] and silhouettes.get(k, 0) >= share * silhouettes.max()
    return "calinski_harabasz" if trusted else "silhouette"


def _elbow(table: pd.DataFrame) -> int | None:
    """Return the k farthest under the chord of the logarithm of the inertia, from k = 1 if known."""
    name = "cost" if "cost" in table else "inertia"
    curve = table[name].dropna().to_dict() if name in table else {}
    first = min(curve, default=1)
    if name == "inertia" and first == 2 and table.at[2, "r_squared"] < 1:
        curve = {1: curve[2] / (1 - table.at[2, "r_squared"])} | curve
    if len(curve) < 3 or not max(curve.values()) > 0:
        return None
    ks, values = np.array(list(curve)), np.array(list(curve.values()))
    heights = np.log(np.maximum(values / values.max(), 1e-12))
    under = np.interp(ks, ks[[0, -1]], heights[[0, -1]]) - heights
    return int(ks[under.argmax()]) if under.max() > 0 else None


def _reason(
    best: Trial,
    decider: str,
    real: bool,
    exact: bool,
    ks: list[int],
    sampled: int | None,
    failures: dict[int, str],
) -> str:
    parts = [f"k = {best.k} has the {_NAMES[decider]} among k = {ks[0]} to {ks[-1]}."]
    if not real:
        parts.insert(0, "No real clusters were found: the rows divide no better than featureless data does.")
    elif best.k == ks[-1] > ks[0] and not exact:
        parts.append("That is the end of the range, so try larger k too.")
    if share := (best.labels == -1).mean():
        parts.append(f"{share:.1%} of the rows are noise, and are left out of the scores.")
    if sampled:
        parts.append(f"Silhouettes are from a sample of {sampled:,} rows.")
    if failures:
        parts.append(f"The fit failed at k = {', '.join(map(str, failures))}.")
    return " ".join(parts)
