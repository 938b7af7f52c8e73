"""What each ``metric`` means to the engine: a change of coordinates, a Minkowski order and a monotone map.

The engine works in reduced distances, such as squares. ``restore`` gives the distances that users know.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.contract import Block, Measure
from ..engine.gate import Admitted
from ..parameters import one_of

_ORDERS = {
    "euclidean": 2, "l2": 2, "sqeuclidean": 2, "cosine": 2, "haversine": 2,
    "manhattan": 1, "l1": 1, "cityblock": 1, "precomputed": 1,
    "chebyshev": math.inf, "infinity": math.inf,
    "minkowski": None, "p": None,
}  # fmt: skip
METRIC = one_of(*_ORDERS)
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


class Geometry(NamedTuple):
    metric: str
    p: float

    @classmethod
    def of(
        cls, metric: str, p: float | None = None, metric_params: dict[str, Any] | None = None
    ) -> "Geometry":
        options, order = dict(metric_params or {}), _ORDERS[metric]
        if order is None:
            order = options.pop("p", 2 if p is None else p)
            if not order > 0:
                raise ValueError(f"The Minkowski order p must be over 0. Got {order}.")
        if options:
            raise ValueError(f"metric={metric!r} does not take the metric_params {sorted(options)}.")
        return cls(metric, float(order))

    @property
    def is_euclidean(self) -> bool:
        return self.measure == (2, "root")

    @property
    def measure(self) -> Measure:
        """``restore``, for the engine to apply."""
        plain = self.metric == "sqeuclidean" or self.p in (1, math.inf)
        return Measure(
            self.p, {"cosine": "half", "haversine": "arc"}.get(self.metric, "none" if plain else "root")
        )

    def points(self, data: Admitted) -> Block:
        """Return the rows in the coordinates where this is a Minkowski distance."""
        block = data.rows.whole()
        if self.metric == "haversine":
            return block.device.block(
                block.device.upload(_on_globe(block.device.download(block.X)))
            ).weighted(data.weights)
        if self.metric == "cosine":
            block = block.on_unit_sphere()
            for row in np.flatnonzero(block.device.download(block.scales) == 0)[:1]:
                raise ValueError(
                    f"Row {row} of X is all zeros, and has no direction for metric='cosine': drop it."
                )
        if (
            2 < self.p < math.inf
            and data.survey.largest
            and abs(math.log10(data.survey.largest)) * self.p > 250
        ):
            raise ValueError(
                f"Values near {data.survey.largest:g} cannot be raised to p={self.p:g} in float64: rescale X."
            )
        return block

    def restore(self, reduced: np.ndarray) -> np.ndarray:
        if self.metric == "cosine":
            return reduced / 2
        if self.metric == "haversine":
            return np.where(reduced < np.inf, 2 * np.arcsin(np.minimum(np.sqrt(reduced) / 2, 1)), np.inf)
        if self.metric == "sqeuclidean" or self.p in (1, math.inf):
            return reduced
        return np.sqrt(reduced) if self.p == 2 else reduced ** (1 / self.p)

    def restore_rooted(self, values: np.ndarray) -> np.ndarray:
        """As ``restore``, for values of which the square root is taken already if the order is 2."""
        if self.p != 2:
            return self.restore(values)
        return self.restore(values**2) if self.metric in ("cosine", "haversine", "sqeuclidean") else values

    def reduce(self, distances: np.ndarray) -> np.ndarray:
        """The inverse of ``restore``, to rounding."""
        if self.metric == "cosine":
            return distances * 2
        if self.metric == "haversine":
            return (2 * np.sin(np.minimum(distances, np.pi) / 2)) ** 2
        return distances if self.metric == "sqeuclidean" or self.p == math.inf else distances**self.p

    def radius(self, distance: float) -> float:
        """Return the largest reduced distance that is within ``distance`` once restored."""
        return _radius(self, float(distance))


@functools.lru_cache(maxsize=64)
def _radius(geometry: Geometry, distance: float) -> float:
    """Squaring the distance would misjudge pairs exactly that far apart, so search the floats' bit
    patterns.
    """
    low, high = 0, _INFINITY_BITS + 1
    while high - low > 1:
        tried = np.arange(low, high, -(-(high - low) // 256), dtype=np.int64)
        with np.errstate(over="ignore"):
            n_within = int((geometry.restore(tried.view(np.float64)) <= distance).sum())
        low, high = int(tried[n_within - 1]), int(tried[n_within]) if n_within < len(tried) else high
    return float(np.int64(low).view(np.float64))


def _on_globe(X: np.ndarray) -> np.ndarray:
    """Return points of the unit sphere, where the poles and the date line are places like any other."""
    if X.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' takes 2 columns, latitude and longitude in radians. Got {X.shape[1]}."
        )
    latitudes, longitudes = X.astype(np.float64).T
    for row in np.flatnonzero(np.abs(latitudes) > math.pi / 2 + 1e-6)[:1]:
        raise ValueError(
            f"Row {row} has latitude {latitudes[row]:g}, which cannot be radians. metric='haversine' takes "
            "latitude and then longitude, in radians: convert degrees with numpy.radians."
        )
    across = np.cos(latitudes)
    return np.column_stack([across * np.cos(longitudes), across * np.sin(longitudes), np.sin(latitudes)])
