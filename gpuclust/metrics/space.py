"""Rows under a metric, or their precomputed distances, as one thing that can be searched and remembered."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from ..engine import devices, host
from ..engine.arrays import as_dtype, home_of, to_host
from ..engine.contract import Array, Block, Device
from ..engine.distance_gate import admit_distances
from ..engine.gate import Admitted, admit
from ..engine.inputs import admit_weights, match_columns
from ..engine.neighbors import Index
from ..engine.rows import host_points
from ..estimator import Estimator
from ..parameters import DEVICE, DICT, N_JOBS, NONE, Rule, integer, one_of
from .called import call_on_pairs, rows_for
from .geometry import METRIC, Geometry
from .gower import Gower


class Space(NamedTuple):
    geometry: Geometry  # fitted
    points: Any  # a block, or a matrix of distances
    data: Admitted | None  # None for a matrix
    weights: np.ndarray | None
    home: Device  # where the input was
    table: Any = None  # the rows as given, where ``data`` does not hold them: a frame, or a function's array

    @classmethod
    def of(
        cls,
        X: Any,
        geometry: Geometry,
        device: str,
        estimator: Any = None,
        reset: bool = True,
        sample_weight: Any = None,
        signed_weights: bool = False,
        admit_matrix: Callable[..., Any] | None = None,
        among_themselves: bool = True,
    ) -> "Space":
        """X may be a space of this geometry already, without weights, and then stays where it is.

        Unless distances are wanted ``among_themselves``, a function is not called on the rows.
        """
        if isinstance(X, Space):
            if estimator is not None:
                match_columns(estimator, X.columns, reset)
            return X
        geometry, home, table = geometry.reading(X), home_of(X), None
        if geometry.metric == "callable" and not among_themselves:
            match_columns(estimator, X if hasattr(X, "columns") else rows_for(X, device), reset)
            table = rows_for(X, device)
            return cls(
                geometry.against(table), sparse.csr_array((len(table), len(table))), None, None, home, table
            )
        if geometry.metric == "callable" or "gower" in geometry.options:
            geometry, table, X = _translated(X, geometry, device, estimator, reset)
            if not reset and geometry.metric != "callable":
                device = devices.choose(device, None, estimator.device_).name
            estimator = None
        if geometry.metric in ("precomputed", "callable"):
            matrix = (admit_matrix or admit_distances)(X, estimator, reset)
            if reset and device != "auto":
                devices.choose(device)  # a GPU that was asked for must at least exist
            return cls(
                geometry,
                matrix,
                None,
                admit_weights(sample_weight, matrix.shape[0], signed_weights),
                home,
                table,
            )
        options = {"sample_weight": sample_weight, "signed_weights": signed_weights}
        data = admit(X, device, estimator=estimator, reset=reset, **options)._replace(home=home)
        geometry = geometry.fitted(data)
        return cls(geometry, geometry.points(data), data, data.weights, home, table)

    @property
    def columns(self) -> Any:
        """What an estimator learns its features' number and names from."""
        if self.table is not None:
            return self.table
        return self.data.columns if self.data else self.points

    @property
    def n_samples(self) -> int:
        return len(self.points.X) if self.data else self.points.shape[0]

    @property
    def device(self) -> Device:
        return self.data.rows.device if self.data else devices.cpu()

    def check_min_samples(self, min_samples: int) -> None:
        if min_samples > self.n_samples:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({self.n_samples})"
            )

    def check_enough(self, fewest: int, who: str) -> None:
        if self.n_samples < fewest:
            raise ValueError(
                f"Found array with {self.n_samples} sample(s) while a minimum of {fewest} is required by "
                f"{who}."
            )

    def subset(self, rows: np.ndarray, weights: np.ndarray | None) -> "Space":
        """Return some rows, for their distances alone."""
        return self._replace(
            points=self.points.take(rows) if self.data else self.points[np.ix_(rows, rows)], weights=weights
        )

    def in_float64(self) -> Block:
        """Return the points, for a ``pairwise`` that is right to 1e-9."""
        device, block = self.device, self.points
        return block if block.X.dtype == np.float64 else device.block(device.upload(host_points(block)))

    def new_index(self) -> Index:
        return (
            self.geometry.index_of(self.points) if self.data else host.MatrixIndex(self.points, self.weights)
        )

    def deliver(self, array: Array) -> Array:
        """Return per-row results on the input's device; they may be on ours or on the host."""
        return (
            self.data.deliver(array)
            if self.data and not isinstance(array, np.ndarray)
            else self.home.upload(array)
        )

    def as_given(self, rows: Array, copied: Array) -> Array:
        """Return some rows for users to see, given their ``copy_of``."""
        if self.table is None:
            return copied
        return np.asarray(self.table.take(to_host(rows), axis=0))

    def copy_of(self, rows: Array) -> Array:
        """Return some rows as they were admitted, on the input's device."""
        if not self.data:
            return self.points[rows] if self.table is None else None
        if not len(rows):
            return self.deliver(np.empty((0, self.data.rows.n_features), self.data.dtype))
        return as_dtype(self.deliver(self.data.rows.take(rows).X), self.data.dtype)


def _translated(
    X: Any, geometry: Geometry, device: str, estimator: Any, reset: bool
) -> tuple[Geometry, Any, np.ndarray]:
    """Return the fitted geometry, the rows, and a function's distances or Gower's coordinates."""
    from .columns import frame_of

    table = rows_for(X, device) if geometry.metric == "callable" else frame_of(X)
    if estimator is not None:
        match_columns(estimator, X if hasattr(X, "columns") else table, reset)
    if geometry.metric != "callable":
        return geometry, table, geometry.options["gower"].coordinates(table)
    matrix = call_on_pairs(geometry.options["function"], table, geometry.options.get("rows"))
    return geometry if "rows" in geometry.options else geometry.against(table), table, matrix


class Memory:
    """Training rows and a value for each, which ``predict`` searches.
    The index is built at the first need.
    """

    def __init__(self, space: Space | None, rows: Array, values: Array) -> None:
        """The rows of a space without coordinates are not kept."""
        self.rows, self.values = rows if space is None or space.data else None, values
        self._ready: tuple[Device, Index, Array] | None = None

    @classmethod
    def of_all(cls, space: Space, values: Array) -> "Memory":
        return cls(space, space.copy_of(np.arange(space.n_samples)) if space.data else None, values)

    def nearest(self, queries: Space) -> np.ndarray:
        """Return each query's nearest row, or -1 if a graph gives it none. The values must be 0."""
        index, zeros = self.search(queries)
        return queries.device.download(index.nearest_reachable(queries.points, zeros)[0])

    def as_queries(self, geometry: Geometry, device: str) -> Space:
        if self.rows is None:
            raise ValueError("With precomputed distances or a function, pass the rows to ask about.")
        data = admit(self.rows, device, reset=False)
        return Space(geometry, geometry.points(data), data, None, data.home)

    def points(self, queries: Space) -> Block:
        """Return our rows' points, on the queries' device."""
        return queries.geometry.points(admit(self.rows, queries.device.name, reset=False))

    def search(self, queries: Space) -> tuple[Index, Array]:
        """Return an index and the values, on the queries' device."""
        device, ready = queries.device, self._ready
        if ready is None or ready[0] is not device:
            if self.rows is None:
                index: Index = host.MatrixIndex(sparse.csr_array((0, 0)))
            else:
                index = queries.geometry.index_of(self.points(queries))
            ready = self._ready = device, index, device.upload(to_host(self.values))
        return ready[1:]

    def __getstate__(self) -> dict[str, Any]:
        return {"rows": to_host(self.rows), "values": to_host(self.values), "_ready": None}


def geometry_of(estimator: Any) -> Geometry:
    """Return what an estimator's parameters say of its metric."""
    metric = getattr(estimator, "metric", "euclidean")
    return Geometry.of(metric, getattr(estimator, "p", None), getattr(estimator, "metric_params", None))


class SpaceEstimator(Estimator):
    """An estimator that needs only distances between rows."""

    _learned = "labels_"
    metric: Any

    @property
    def _streams_new_rows(self) -> bool:  # type: ignore[override]
        """Tables, matrices and a function's rows are read on the host, as they are."""
        return (
            self._geometry.metric not in ("precomputed", "callable") and "gower" not in self._geometry.options
        )

    def _training_space(self, X: Any, sample_weight: Any = None, **options: Any) -> Space:
        self._begin_fit()
        space = Space.of(X, geometry_of(self), self.device, self, sample_weight=sample_weight, **options)
        self._geometry = space.geometry
        return space

    def _query_space(self, X: Any) -> Space:
        self._require_fit()
        return Space.of(X, self._geometry, self.device, self, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = isinstance(self.metric, str) and self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.sparse = tags.input_tags.positive_only = given
        tags.input_tags.allow_nan = isinstance(self.metric, Gower) or str(self.metric) == "gower"
        return tags


class NeighborEstimator(SpaceEstimator):
    """One that takes scikit-learn's parameters of a neighbour search."""

    _rules: ClassVar[dict[str, Rule]] = {
        "metric": METRIC,
        "metric_params": DICT | NONE,
        "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": integer(1),
        "n_jobs": N_JOBS,
        "device": DEVICE,
    }
