"""What each ``metric`` means to the engine: a change of coordinates, an order or terms, and a monotone map.

The engine works in reduced distances, such as squares. ``restore`` gives the distances that users know.
"""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine.contract import Block, LinearMap, Measure
from ..engine.directions import directions_of
from ..engine.gate import Admitted
from ..engine.neighbors import Index
from ..engine.rows import host_points
from ..engine.terms import Term, table_of
from ..parameters import CALLABLE, Rule, one_of
from . import charts
from .gower import Gower


class _Meaning(NamedTuple):
    p: float | None  # None if the caller gives it
    finish: str = "none"
    options: tuple[str, ...] = ()  # the metric_params that it takes
    chart: Callable[..., np.ndarray] | None = None  # is passed the fitted options
    term: Term | None = None  # of every column


_MEANINGS = {
    "euclidean": _Meaning(2, "root"),
    "sqeuclidean": _Meaning(2),
    "manhattan": _Meaning(1),
    "chebyshev": _Meaning(math.inf),
    "minkowski": _Meaning(None, "root", ("p",)),
    "cosine": _Meaning(2, "half"),
    "correlation": _Meaning(2, "half", chart=charts.centred_rows),
    "mahalanobis": _Meaning(2, "root", ("V", "VI")),
    "haversine": _Meaning(2, "arc", chart=charts.on_globe),
    "circular": _Meaning(2, "root", ("period",), charts.wrapped),
    "hamming": _Meaning(1, term=Term(math.inf, cap=1)),
    "jaccard": _Meaning(1, chart=charts.as_flags, term=Term(absent=0)),
    "rogerstanimoto": _Meaning(2, "tanimoto", chart=charts.as_flags),
    "gower": _Meaning(1, options=("kinds", "weights", "periods")),
    "precomputed": _Meaning(1),
}
_ALIASES = {
    "l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev", "p": "minkowski",
    "matching": "hamming", "seuclidean": "mahalanobis",
}  # fmt: skip
METRIC = one_of(*_MEANINGS, *_ALIASES) | Rule(lambda value: isinstance(value, Gower), "a Gower") | CALLABLE
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


class Geometry(NamedTuple):
    """``metric`` is a name, or "callable". Once fitted, it has a width, and options that it has learned."""

    metric: str
    p: float
    options: dict[str, Any]
    width: int = 0

    @classmethod
    def of(
        cls, metric: Any, p: float | None = None, metric_params: dict[str, Any] | None = None
    ) -> "Geometry":
        options = dict(metric_params or {})
        if callable(metric):
            return cls("callable", 1.0, {"function": functools.partial(metric, **options)})
        name = "gower" if isinstance(metric, Gower) else _ALIASES.get(metric, metric)
        meaning = _MEANINGS[name]
        if unknown := sorted(set(options) - set(() if isinstance(metric, Gower) else meaning.options)):
            raise ValueError(f"metric={metric!r} does not take the metric_params {unknown}.")
        if metric == "seuclidean":
            options = {"V": charts.diagonal_covariance(options.get("V"))}
        if p is not None and options.get("p", p) != p:
            warnings.warn(
                "Parameter p is found in metric_params. "
                "The corresponding parameter from __init__ is ignored.",
                SyntaxWarning,
                stacklevel=2,
            )
        order = meaning.p or options.pop("p", 2 if p is None else p)
        if not order > 0:
            raise ValueError(f"The Minkowski order p must be over 0. Got {order}.")
        if name == "gower":
            options = {"gower": metric if isinstance(metric, Gower) else Gower(**options)}
        return cls(name, float(order), options)

    @property
    def is_euclidean(self) -> bool:
        """Whether distances are Euclidean between the ``points``."""
        return (self.p, self._finish) == (2, "root") and self.metric != "circular"

    @property
    def has_means(self) -> bool:
        """Whether the mean of some ``points`` is a point like any other."""
        return self.metric not in ("precomputed", "callable", "rogerstanimoto") and self._terms is None

    @property
    def measure(self) -> Measure:
        """``restore``, for the engine to apply."""
        return Measure(self.p, self._finish, self._terms)

    def reading(self, X: Any, Y: Any = None) -> "Geometry":
        """Return this, fitted to the tables if it reads columns that are not numbers."""
        gower = self.options.get("gower")
        if self.metric == "hamming" and not self.width:
            from .columns import frame_of, has_long_integers, has_text

            are_names = has_text(X) or has_long_integers(X)
            gower = Gower(dict.fromkeys(frame_of(X).columns, "nominal")) if are_names else None
        if self.width or gower is None:
            return self
        gower = gower.fitted_copy(X, Y)
        return self._replace(options={"gower": gower}, width=len(gower.terms_))

    def fitted(self, data: Admitted) -> "Geometry":
        if self.width:
            return self
        options, d = self.options, data.rows.n_features
        if self.metric == "mahalanobis":
            options = charts.whitening(host_points(data.rows.whole()), **options)
        elif self.metric == "circular":
            given = np.asarray(options.get("period"), object)
            if given.shape not in ((), (d,)):
                raise ValueError(f"Give one period, or one for each of the {d} columns. Got {given}.")
            pairs = zip(host_points(data.rows.whole()).T, np.broadcast_to(given, d), strict=True)
            options = {
                "period": np.array(
                    [charts.checked_period(*pair, "metric_params={'period': ...}") for pair in pairs]
                )
            }
        return self._replace(options=options, width=d)

    def points(self, data: Admitted) -> Block:
        """Return the rows in the coordinates that the engine measures."""
        block, chart = data.rows.whole(), _MEANINGS[self.metric].chart
        device, largest = block.device, data.survey.largest
        if self.metric == "mahalanobis":
            mapping = LinearMap(self.options["origin"], self.options["axes"], np.zeros(self.width))
            block = device.block(block.projected(mapping)).weighted(data.weights)
        if chart:
            block = device.block(device.upload(chart(host_points(block), **self.options))).weighted(
                data.weights
            )
        if self._finish == "half":
            block, zeros = directions_of(block)
            for row in zeros[:1]:
                flaw = (
                    "all zeros, and has no direction"
                    if self.metric == "cosine"
                    else "constant, and has no variance"
                )
                raise ValueError(f"Row {row} of X is {flaw} for metric={self.metric!r}: drop it.")
        if 2 < self.p < math.inf and largest and abs(math.log10(largest)) * self.p > 250:
            raise ValueError(
                f"Values near {largest:g} cannot be raised to p={self.p:g} in float64: rescale X."
            )
        return block

    def against(self, rows: np.ndarray) -> "Geometry":
        """Return a function's geometry, in which queries get their distances to these rows."""
        return self._replace(options=self.options | {"rows": rows})

    def index_of(self, points: Block) -> Index:
        return points.index(self.p, self._terms)

    def restore(self, reduced: np.ndarray) -> np.ndarray:
        return _restore(self.p, self._finish, self.width, reduced)

    def restore_rooted(self, values: np.ndarray) -> np.ndarray:
        """As ``restore``, for values of which the square root is taken already if the order is 2."""
        if self.p != 2:
            return self.restore(values)
        if self._finish == "root":
            return values
        return self.restore(np.rint(values**2) if self._finish == "tanimoto" else values**2)

    def reduce(self, distances: np.ndarray) -> np.ndarray:
        """The inverse of ``restore``, to rounding."""
        if self._finish == "arc":
            return (2 * np.sin(np.minimum(distances, np.pi) / 2)) ** 2
        if self._finish == "tanimoto":
            return self.width * distances / np.maximum(2 - distances, 1e-9)
        return (
            distances**self.p if self._finish == "root" else distances * (2 if self._finish == "half" else 1)
        )

    def radius(self, distance: float) -> float:
        """Return the largest reduced distance that is within ``distance`` once restored."""
        return _radius(self.p, self._finish, self.width, float(distance))

    @property
    def _finish(self) -> str:
        return "none" if self.p in (1, math.inf) else _MEANINGS[self.metric].finish

    @property
    def _terms(self) -> np.ndarray | None:
        if "gower" in self.options:
            return self.options["gower"].terms_
        if self.metric == "circular":
            return table_of(Term(period=period) for period in self.options["period"])
        term = self.metric in _MEANINGS and _MEANINGS[self.metric].term
        return table_of([term] * self.width) if term else None


def _restore(p: float, finish: str, width: int, reduced: np.ndarray) -> np.ndarray:
    if finish == "root":
        return np.sqrt(reduced) if p == 2 else reduced ** (1 / p)
    if finish == "arc":
        return np.where(reduced < np.inf, 2 * np.arcsin(np.minimum(np.sqrt(reduced) / 2, 1)), np.inf)
    if finish == "tanimoto":
        held = np.minimum(reduced, 1e300)
        return np.where(reduced < np.inf, 2 * held / (width + held), np.inf)
    return reduced / 2 if finish == "half" else reduced


@functools.lru_cache(maxsize=64)
def _radius(p: float, finish: str, width: int, distance: float) -> float:
    """Squaring the distance would misjudge pairs exactly that far apart, so search the floats' bits."""
    if finish == "tanimoto" and distance < math.inf:  # of whole numbers, on which alone rounding is monotone
        return float((_restore(p, finish, width, np.arange(width + 1.0)) <= distance).sum() - 1)
    low, high = 0, _INFINITY_BITS + 1
    while high - low > 1:
        tried = np.arange(low, high, -(-(high - low) // 256), dtype=np.int64)
        with np.errstate(over="ignore"):
            n_within = int((_restore(p, finish, width, tried.view(np.float64)) <= distance).sum())
        low, high = int(tried[n_within - 1]), int(tried[n_within]) if n_within < len(tried) else high
    return float(np.int64(low).view(np.float64))
