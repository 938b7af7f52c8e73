"""A value of eps for DBSCAN, from the knee of the sorted k-distances."""

from typing import Any, NamedTuple

import numpy as np

from ..metrics.geometry import METRIC, Geometry
from ..metrics.space import Space
from ..parameters import DEVICE, DICT, NONE, check_parameters, integer, real

_RULES = {
    "min_samples": integer(1),
    "metric": METRIC,
    "p": real(0, closed="right") | NONE,
    "metric_params": DICT | NONE,
    "device": DEVICE,
}
_FARTHEST_SHARE = 0.01  # left out of the chord, or one far outlier would put the knee at the last row


class SuggestedEps(NamedTuple):
    eps: float
    distances: np.ndarray  # each row's distance to its min_samples-th nearest, ascending
    knee: int  # the place of eps among them; the rows up to it are core


def k_distances(
    X: Any, min_samples: int, metric: Any, p: float | None, metric_params: dict[str, Any] | None, device: str
) -> np.ndarray:
    space = Space.of(X, Geometry.of(metric, p, metric_params), device)
    space.check_min_samples(min_samples)
    reduced = space.device.download(space.new_index().kth_distances(min_samples))
    return space.geometry.restore(np.sort(reduced))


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

    Parameters are as for :class:`DBSCAN`. If the knee is at distance 0, as among many duplicates,
    ``eps`` is the first positive distance.
    """
    check_parameters("suggest_eps", _RULES, locals())
    distances = k_distances(X, min_samples, metric, p, metric_params, device)
    n_finite, n_zero = int(np.isfinite(distances).sum()), int((distances == 0).sum())
    if n_zero == n_finite:
        raise ValueError(
            f"No row has a positive, finite distance to its neighbour number {min_samples}: change "
            "min_samples."
        )
    curve = distances[: n_finite - int(_FARTHEST_SHARE * n_finite)]
    under_chord = np.linspace(curve[0], curve[-1], len(curve)) - curve
    knee = max(len(curve) - 1 - int(under_chord[::-1].argmax()), n_zero)
    return SuggestedEps(float(distances[knee]), distances, knee)
