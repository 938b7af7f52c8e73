"""Rows under a metric, or their precomputed distances, as one thing that can be searched and remembered."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from ..engine import devices, host
from ..engine.contract import Array, Device
from ..engine.distance_gate import admit_distances
from ..engine.gate import Admitted, admit, admit_weights, to_host
from ..engine.neighbors import Index
from ..estimator import Estimator
from ..metrics.geometry import METRIC, Geometry
from ..parameters import DEVICE, N_JOBS, NONE, Rule, integer, one_of


class Space(NamedTuple):
    geometry: Geometry
    points: Any  # a block, or a matrix of distances
    data: Admitted | None  # None for a matrix
    weights: np.ndarray | None

    @classmethod
    def of(
        cls,
        X: Any,
        geometry: Geometry,
        device: str,
        estimator: Any = None,
        reset: bool = True,
        sample_weight: Any = None,
    ) -> "Space":
        if geometry.metric == "precomputed":
            matrix = admit_distances(X, estimator, reset)
            return cls(geometry, matrix, None, admit_weights(sample_weight, matrix.shape[0], signed=True))
        data = admit(
            X, device, estimator=estimator, reset=reset, sample_weight=sample_weight, signed_weights=True
        )
        return cls(geometry, geometry.points(data), data, data.weights)

    @property
    def n_samples(self) -> int:
        return self.data.rows.n_samples if self.data else self.points.shape[0]

    @property
    def device(self) -> Device:
        return self.data.rows.device if self.data else devices.cpu()

    def check_min_samples(self, min_samples: int) -> None:
        if min_samples > self.n_samples:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({self.n_samples})"
            )

    def new_index(self) -> Index:
        return (
            self.points.index(self.geometry.p) if self.data else host.MatrixIndex(self.points, self.weights)
        )

    def deliver(self, array: Array) -> Array:
        """Return per-row results on the input's device; they may be on ours or on the host."""
        if not self.data:
            return array
        return self.data.home.upload(array) if isinstance(array, np.ndarray) else self.data.deliver(array)

    def copy_of(self, rows: Array) -> Array:
        """Return some rows as they were given, on the input's device."""
        if not self.data:
            return self.points[rows]
        if not len(rows):
            return self.deliver(np.empty((0, self.data.rows.n_features), self.data.dtype))
        taken = self.deliver(self.data.rows.take(rows).X)
        return taken if taken.dtype == self.data.dtype else taken.astype(self.data.dtype)


class Memory:
    """Training rows and a value for each, which ``predict`` searches.
    The index is built at the first need.
    """

    def __init__(self, space: Space, rows: Array, values: Array) -> None:
        self.rows, self.values = rows if space.data else None, values
        self._ready: tuple[Device, Index, Array] | None = None

    def search(self, queries: Space) -> tuple[Index, Array]:
        """Return an index and the values, on the queries' device."""
        device, ready = queries.device, self._ready
        if ready is None or ready[0] is not device:
            if self.rows is None:
                index: Index = host.MatrixIndex(sparse.csr_array((0, 0)))
            else:
                index = Space.of(self.rows, queries.geometry, device.name).new_index()
            ready = self._ready = device, index, device.upload(to_host(self.values))
        return ready[1:]

    def __getstate__(self) -> dict[str, Any]:
        return {"rows": to_host(self.rows), "values": to_host(self.values), "_ready": None}


class NeighborEstimator(Estimator):
    """An estimator that needs only distances between rows."""

    _rules: ClassVar[dict[str, Rule]] = {
        "metric": METRIC,
        "metric_params": Rule(lambda value: isinstance(value, dict), "a dict") | NONE,
        "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": integer(1),
        "n_jobs": N_JOBS,
        "device": DEVICE,
    }
    _learned = "labels_"
    metric: str
    metric_params: dict[str, Any] | None

    def _training_space(self, X: Any, sample_weight: Any = None) -> Space:
        self._begin_fit()
        self._geometry = Geometry.of(self.metric, getattr(self, "p", None), self.metric_params)
        return Space.of(X, self._geometry, self.device, self, sample_weight=sample_weight)

    def _query_space(self, X: Any) -> Space:
        self._require_fit()
        return Space.of(X, self._geometry, self.device, self, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = isinstance(self.metric, str) and self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.sparse = tags.input_tags.positive_only = given
        return tags
