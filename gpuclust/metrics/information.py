"""Scores from the entropies of two partitions, in nats. Linear time, but for the adjustment for chance."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..parameters import check_parameters, one_of, real
from .labels import Overlaps, overlaps_of

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}
_AVERAGE_RULE = {"average_method": one_of(*_AVERAGES)}
_TERMS_AT_ONCE = 1 << 20


class _Entropies(NamedTuple):
    first: float
    second: float
    mutual: float

    @classmethod
    def of(cls, table: Overlaps) -> "_Entropies":
        n = table.row_totals.sum()
        first, second, joint = (
            float(-(sizes / n * np.log(sizes / n)).sum()) + 0.0
            for sizes in (table.row_totals, table.column_totals, table.counts)
        )
        # Where one partition refines the other, the answer is an entropy itself, to the last bit.
        if len(table.counts) in table.shape:
            return cls(first, second, min(first, second))
        return cls(first, second, max(first + second - joint, 0.0))


def mutual_info_score(labels_true: Any, labels_pred: Any, *, contingency: Any = None) -> float:
    """Return the mutual information, from the labels or from their ``contingency`` matrix."""
    if contingency is None:
        return _Entropies.of(overlaps_of(labels_true, labels_pred)).mutual
    cells = sparse.csr_array(contingency).tocoo()
    cells.eliminate_zeros()
    margins = (totals[totals > 0] for totals in (cells.sum(axis=1), cells.sum(axis=0)))
    return _Entropies.of(Overlaps(cells.row, cells.col, cells.data, *margins)).mutual


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Return the mutual information over an average of the two entropies."""
    check_parameters("normalized_mutual_info_score", _AVERAGE_RULE, locals())
    first, second, mutual = _Entropies.of(overlaps_of(labels_true, labels_pred))
    return mutual / _AVERAGES[average_method](first, second) if mutual else float(first == second == 0)


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Return the mutual information, scaled so that chance gives 0 and agreement 1."""
    check_parameters("adjusted_mutual_info_score", _AVERAGE_RULE, locals())
    table = overlaps_of(labels_true, labels_pred)
    if table.shape == (len(table.counts),) * 2:
        return 1.0
    if 1 in table.shape or table.n_samples in table.shape:  # every shuffle then shares as much
        return 0.0
    (first, second, mutual), chance = _Entropies.of(table), _expected_mutual(table)
    return (mutual - chance) / (_AVERAGES[average_method](first, second) - chance)


def _expected_mutual(table: Overlaps) -> float:
    """Vinh, Epps and Bailey (2010). Equal sizes share their sum, and it skips tails of under 1e-20."""
    n, expected = table.n_samples, 0.0
    (sizes_a, times_a), (sizes_b, times_b) = (np.unique(totals, return_counts=True) for totals in table[3:])
    a, b = (grid.ravel().astype(np.float64) for grid in np.meshgrid(sizes_a, sizes_b, indexing="ij"))
    times, means = np.outer(times_a, times_b).ravel(), a * b / n
    reach = 10 * np.sqrt(means) + 25
    lows, highs = (
        np.ceil(np.maximum(np.maximum(a + b - n, 0), means - reach)),
        np.minimum(np.minimum(a, b), means + reach),
    )
    width = int((highs - lows).max()) + 1
    for some in np.array_split(np.arange(len(a)), min(len(a) * width // _TERMS_AT_ONCE + 1, len(a))):
        ours, theirs, shared = a[some, None], b[some, None], lows[some, None] + np.arange(width)
        # Each probability follows from the one before; factorials of millions would lose 8 digits.
        ratios = np.maximum((ours - shared) * (theirs - shared), 0) / (
            (shared + 1) * (n - ours - theirs + shared + 1)
        )
        odds = np.hstack([np.ones((len(some), 1)), np.cumprod(ratios[:, :-1], axis=1)])
        gains = shared / n * np.log(np.maximum(shared, 1) / means[some, None])
        expected += float(((odds * gains).sum(axis=1) / odds.sum(axis=1) * times[some]).sum())
    return expected


def homogeneity_score(labels_true: Any, labels_pred: Any) -> float:
    """Return 1 if each cluster holds one class, falling to 0 as clusters say nothing of classes."""
    first, _, mutual = _Entropies.of(overlaps_of(labels_true, labels_pred))
    return mutual / first if first else 1.0


def completeness_score(labels_true: Any, labels_pred: Any) -> float:
    """Return 1 if each class lies in one cluster, falling to 0 as classes say nothing of clusters."""
    _, second, mutual = _Entropies.of(overlaps_of(labels_true, labels_pred))
    return mutual / second if second else 1.0


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Return the homogeneity, the completeness and the V-measure, from one count of the overlaps."""
    check_parameters("homogeneity_completeness_v_measure", {"beta": real(0)}, locals())
    first, second, mutual = _Entropies.of(overlaps_of(labels_true, labels_pred))
    pure, whole = (mutual / entropy if entropy else 1.0 for entropy in (first, second))
    return pure, whole, (1 + beta) * pure * whole / (beta * pure + whole) if pure * whole else 0.0


def v_measure_score(labels_true: Any, labels_pred: Any, *, beta: float = 1.0) -> float:
    """Return the harmonic mean of homogeneity and completeness, in which the latter weighs ``beta``."""
    check_parameters("v_measure_score", {"beta": real(0)}, locals())
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta)[2]


def variation_of_information(labels_true: Any, labels_pred: Any) -> float:
    """Return Meila's distance between two partitions, in nats: 0 if they agree."""
    first, second, mutual = _Entropies.of(overlaps_of(labels_true, labels_pred))
    return 0.0 if math.isclose(first + second, 2 * mutual, rel_tol=1e-14) else first + second - 2 * mutual
