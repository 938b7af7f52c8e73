"""Fuzzy c-means (Bezdek 1981): O(n k d) time an iteration, and no memory that grows with n."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..blockwise import blockwise
from ..centroid.lloyd import sq_tolerance
from ..centroid.voronoi import VoronoiEstimator
from ..engine.contract import Array, Fuzzy
from ..engine.gate import Admitted
from ..parameters import Rule, real
from ..progress import steps
from .em import expectation


class _Run(NamedTuple):
    inertia: float
    centers: np.ndarray
    n_iter: int


class FuzzyCMeans(VoronoiEstimator):
    """Clusters in which every row is a member by degrees.

    Parameters
    ----------
    n_clusters, init, n_init, max_iter, verbose, random_state, device
        As for :class:`KMeans`.
    m : float, default=2.0
        Fuzziness, over 1. Near 1 this is k-means. In many columns use 1.1 to 1.5, as larger values draw
        every centre to the overall mean.
    tol : float, default=1e-6
        Stop when the centres' squared shifts add up to this share of the mean column variance.

    Attributes
    ----------
    cluster_centers_, labels_, n_iter_, device_, n_features_in_, feature_names_in_
        As for :class:`KMeans`. A row's label is its nearest centre, where its membership is highest.
    inertia_ : float
        The objective: the sum of weight * membership ** m * squared distance.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **{name: rule for name, rule in VoronoiEstimator._rules.items() if name != "metric"},
        "m": real(1, closed="neither"),
    }
    metric = "euclidean"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float = 2.0,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-6,
        verbose: int = 0,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A weight counts as that many copies of its row."""
        data = self._admit_for_fit(X, sample_weight)
        tolerance = sq_tolerance(data, self.tol)
        self.inertia_, self.cluster_centers_, self.n_iter_ = self._best_run(
            data, self._n_starts(if_random=10), lambda centers: self._iterate(data, centers, tolerance)
        )
        self.labels_, self.device_ = data.deliver(self._label(data)[1]), data.rows.device.name
        return self

    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return each row's membership of each cluster. They add up to 1."""
        data = self._admit_new(X)
        data.check_room(len(self.cluster_centers_), "Use predict, or pass the rows a slice at a time.")
        model = Fuzzy(self.cluster_centers_.astype(np.float64), self.m, data.dtype)
        return data.deliver(data.rows.map(lambda block: block.responsibilities(model)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on X."""
        return -self._objective(
            self._admit_new(X, sample_weight=sample_weight, streams=True), self.cluster_centers_
        )

    def _objective(self, data: Admitted, centers: np.ndarray) -> float:
        centers = centers.astype(np.float64)
        return expectation(data.rows, Fuzzy(centers, self.m, data.dtype), centers).objective

    def _iterate(self, data: Admitted, centers: np.ndarray, tolerance: float) -> _Run:
        n_iter = 0
        for _ in steps(self.max_iter, "fuzzy c-means", self.verbose, exact=False):
            sums = expectation(data.rows, Fuzzy(centers, self.m, data.dtype), centers)
            shifts = sums.residuals / np.where(sums.weights > 0, sums.weights, 1)[:, None]
            centers, n_iter = centers + shifts, n_iter + 1
            if (shifts**2).sum() <= tolerance:
                break
        rounded = centers.astype(data.dtype)
        return _Run(self._objective(data, rounded), rounded, n_iter)
