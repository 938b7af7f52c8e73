"""A value of eps for DBSCAN, from the knee of the sorted k-distances."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import to_host
from ..metrics.geometry import METRIC, Geometry
from ..metrics.space import Space
from ..parameters import DEVICE, DICT, NONE, check_parameters, integer, real
from .dbscan import DBSCAN

_RULES = {
    "min_samples": integer(1),
    "metric": METRIC,
    "p": real(0, closed="right") | NONE,
    "metric_params": DICT | NONE,
    "device": DEVICE,
}
_FARTHEST_SHARE = 0.01  # left out of the chord, or one far outlier would put the knee at the last row
_FEW_DISTINCT = 10


class SuggestedEps(NamedTuple):
    eps: float
    distances: np.ndarray  # each row's distance to its min_samples-th nearest, ascending
    knee: int  # the place of eps among them; the rows up to it are core


def k_distances(
    X: Any, min_samples: int, metric: Any, p: float | None, metric_params: dict[str, Any] | None, device: str
) -> np.ndarray:
    space = Space.of(X, Geometry.of(metric, p, metric_params), device)
    return _curve(space, min_samples)


def _curve(space: Space, min_samples: int) -> np.ndarray:
    space.check_min_samples(min_samples)
    reduced = space.device.download(space.new_index().kth_distances(min_samples))
    return space.geometry.restore(np.sort(reduced))


def _knee(distances: np.ndarray) -> float:
    """Return the distance that lies farthest under the chord, or 0 if none is finite."""
    n_finite = int(np.isfinite(distances).sum())
    if not n_finite:
        return 0.0
    curve = distances[: n_finite - int(_FARTHEST_SHARE * n_finite)]
    under_chord = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return float(curve[::-1][under_chord[::-1].argmax()])


def _among_distinct(space: Space, min_samples: int) -> float:
    """Rows are alike if the metric says so, which comparing their values would miss."""
    alike = DBSCAN(np.finfo(float).tiny, min_samples=1, device=space.device.name).fit_predict(space)
    rows = np.unique(to_host(alike), return_index=True)[1]
    if len(rows) == 1:
        return 1.0
    distinct = space.subset(rows, None)
    if len(rows) <= _FEW_DISTINCT:
        return float(np.nan_to_num(_curve(distinct, 2)[0] / 2, posinf=1.0))
    return _knee(_curve(distinct, max(min(min_samples, len(rows) // 4), 2)))


def suggest_eps(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    device: str = "auto",
) -> SuggestedEps:
    """Return the k-distance curve and its knee, the point that lies farthest under its chord.

    Parameters are as for :class:`DBSCAN`. If duplicates put the knee at distance 0, ``eps`` is the knee
    of the distinct rows' curve. Up to ten distinct rows have no such curve, and ``eps`` keeps them apart.
    """
    check_parameters("suggest_eps", _RULES, locals())
    space = Space.of(X, Geometry.of(metric, p, metric_params), device)
    distances = _curve(space, min_samples)
    eps = _knee(distances) or (np.isfinite(distances[0]) and _among_distinct(space, min_samples))
    if not eps:
        raise ValueError(
            f"No row has a positive, finite distance to its neighbour number {min_samples}: change "
            "min_samples."
        )
    return SuggestedEps(eps, distances, int(distances.searchsorted(eps, "right")) - 1)
