"""What the k-means estimators share: their common parameters, and using fitted centres on new rows."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state

from ..blockwise import blockwise
from ..engine.contract import SEED_TIE, Array, Block
from ..engine.gate import Admitted
from ..engine.rows import PerBlock
from ..estimator import Estimator
from ..parameters import ARRAY, CALLABLE, DEVICE, RANDOM_STATE, VERBOSE, Rule, integer, one_of, real
from .lloyd import as_points, inertia_of
from .plusplus import check_enough_rows
from .starts import Start


class _Scored(Protocol):
    @property
    def inertia(self) -> float: ...


_Run = TypeVar("_Run", bound=_Scored)


class VoronoiEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A model whose clusters are the rows nearest to each of ``cluster_centers_``."""

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | CALLABLE | ARRAY,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
        "tol": real(0),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "metric": one_of("euclidean", "cosine"),
        "device": DEVICE,
    }
    _learned = "cluster_centers_"
    n_clusters: int
    init: Any
    n_init: int | str
    tol: float
    verbose: int
    random_state: Any
    metric: str
    cluster_centers_: np.ndarray

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the index of each row's nearest centre."""
        data = self._admit_new(X, unit_sphere=self._spherical)
        return data.deliver(self._label(data)[1])

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return each row's distance to each centre: Euclidean, or 1 - cosine."""
        self._require_fit()
        data = self._admit_new(X, unit_sphere=self._spherical, results_like=self.cluster_centers_.dtype)
        data.check_room(len(self.cluster_centers_), "Use predict, or pass the rows a slice at a time.")
        return data.deliver(data.rows.map(lambda block: self._distances(block, data.dtype)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X about its nearest centres."""
        data = self._admit_new(X, sample_weight=sample_weight, unit_sphere=self._spherical, streams=True)
        return -self._in_own_metric(inertia_of(data.rows, *self._label(data)))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the label of each row."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _spherical(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "cosine"

    def _in_own_metric(self, sq_distances: float) -> float:
        """On the unit sphere, a squared distance is twice the cosine distance."""
        return sq_distances / 2 if self._spherical else sq_distances

    def _label(self, data: Admitted) -> tuple[Array, PerBlock]:
        centers = as_points(data.rows.device, self.cluster_centers_, self._spherical)
        return centers, data.rows.map(lambda block: block.nearest(centers))

    def _distances(self, block: Block, dtype: np.dtype) -> Array:
        device = block.device
        centers = device.block(device.upload(self.cluster_centers_.astype(dtype)))
        if self._spherical:
            return block.cosine_distances(centers.on_unit_sphere())
        return block.pairwise(centers, squared=False)

    def _admit_for_fit(self, X: Any, sample_weight: Any, streams: bool = True) -> Admitted:
        data = self._admit_training(
            X, sample_weight=sample_weight, unit_sphere=self._spherical, streams=streams
        )
        check_enough_rows(data.rows.n_samples, self.n_clusters)
        if data.weights is not None and not data.weights.any():
            raise ValueError(
                'Every row of X with any weight is all zeros, and metric="cosine" needs a direction.'
            )
        return data

    def _best_run(self, data: Admitted, n_starts: int, refine: Callable[[np.ndarray], _Run]) -> _Run:
        """Refine each start in turn. Of runs whose inertia ties to rounding, the first is kept."""
        start = Start(self.init, self.n_clusters, check_random_state(self.random_state), self.verbose)
        runs = (refine(start.centers(data.rows, data.weights, data.home)) for _ in range(n_starts))
        best = next(runs)
        for run in runs:
            if run.inertia < best.inertia * (1 - SEED_TIE):
                best = run
        return best

    def _n_starts(self, if_random: int) -> int:
        if isinstance(self.init, str) or callable(self.init):
            if isinstance(self.n_init, str):
                return 1 if self.init == "k-means++" else if_random
            return self.n_init
        if self.n_init not in ("auto", 1):
            warnings.warn(
                f"Explicit initial center position passed: performing only one init in {type(self).__name__} "
                f"instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return 1
