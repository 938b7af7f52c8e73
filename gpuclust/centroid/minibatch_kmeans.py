"""The MiniBatchKMeans estimator."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..engine.contract import Array
from ..engine.gate import Admitted
from ..engine.rows.resident import ResidentRows
from ..parameters import BOOLEAN, NONE, Rule, integer, real
from ..progress import steps
from .lloyd import as_points, inertia_of, rounded_to, sq_tolerance
from .minibatch import BatchSampler, Learner, Plateau
from .starts import Start
from .voronoi import VoronoiEstimator


class MiniBatchKMeans(VoronoiEstimator):
    """K-means from random batches of rows, or from batches that arrive one by one.

    The centres are estimates; the labels and inertia are exact for those centres.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric, device
        As for :class:`KMeans`.
    max_iter : int, default=100
        The most passes over the data.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        If False, there is no ``labels_``, and ``inertia_`` is estimated from the batches.
    tol : float, default=0.0
        As for :class:`KMeans`, for one step; 0 turns it off.
    max_no_improvement : int or None, default=10
        Stop after this many steps without a new low in the smoothed inertia.
    init_size : int or None, default=None
        Rows sampled for each start; None means three batches.
    n_init : "auto" or int, default="auto"
        Starts to compare on a sample; only the best is run. "auto" is 3 for "random" or a callable, else 1.
    reassignment_ratio : float, default=0.01
        A centre that has seen under this share of the busiest one's rows moves to a random row.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, device_, n_features_in_, feature_names_in_
        As for :class:`KMeans`.
    n_steps_ : int
        The number of batches used.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **VoronoiEstimator._rules,
        "batch_size": integer(1),
        "compute_labels": BOOLEAN,
        "max_no_improvement": integer(0) | NONE,
        "init_size": integer(1) | NONE,
        "reassignment_ratio": real(0),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. Batches are drawn in proportion to the weights."""
        data = self._admit_for_fit(X, sample_weight)
        n, random = data.rows.n_samples, check_random_state(self.random_state)
        size, sampler = min(self.batch_size, n), BatchSampler(n, data.weights, random)
        centers = self._best_start(data, sampler, random, self._n_starts(if_random=3))
        self._learner = Learner(np.zeros(self.n_clusters), random)
        plateau, tolerance = (
            Plateau(min(2 * size / (n + 1), 1), self.max_no_improvement),
            sq_tolerance(data, self.tol),
        )
        batches = sampler.batches(data.rows, size)
        for step in steps(self.max_iter * n // size, "mini-batches", self.verbose, exact=False):
            batch = next(batches)
            move, inertia = self._learner.step(batch, centers, self.reassignment_ratio, self._spherical)
            centers = move.centers
            # The first batch's inertia is that of the start, and says nothing of progress.
            if step and (plateau.reached(inertia / size) or 0 < tolerance >= move.sq_shift):
                break
        self.n_steps_, self.n_iter_ = step + 1, -(-(step + 1) * size // n)
        self.inertia_ = self._in_own_metric((plateau.average if step else inertia / size) * data.total_weight)
        return self._publish(data, centers, data.dtype)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on all the rows of X. The first call needs at least ``n_clusters`` of them."""
        if self.__sklearn_is_fitted__():
            data = self._admit_new(X, sample_weight=sample_weight, unit_sphere=self._spherical)
            dtype, precise = self.cluster_centers_.dtype, self._unrounded
            if not np.array_equal(rounded_to(dtype, precise), self.cluster_centers_):  # the user has set them
                precise = self.cluster_centers_
            centers = as_points(data.rows.device, precise, self._spherical)
        else:
            data, random = (
                self._admit_for_fit(X, sample_weight, streams=False),
                check_random_state(self.random_state),
            )
            sampler, dtype = BatchSampler(data.rows.n_samples, data.weights, random), data.dtype
            centers = self._start(data, sampler, random, self._sample_size(data.rows.n_samples))
            self._learner, self.n_steps_ = Learner(np.zeros(self.n_clusters), random), 0
        move, _ = self._learner.step(data.rows.whole(), centers, self.reassignment_ratio, self._spherical)
        self.n_steps_ += 1
        return self._publish(data, move.centers, dtype)

    def _sample_size(self, n_samples: int) -> int:
        size = self.init_size or 3 * min(self.batch_size, n_samples)
        if self.init_size and size < self.n_clusters:
            warnings.warn(
                f"init_size={size} should be larger than n_clusters={self.n_clusters}. "
                "Setting it to min(3*n_clusters, n_samples)",
                RuntimeWarning,
                stacklevel=3,
            )
        return min(size if size >= self.n_clusters else 3 * self.n_clusters, n_samples)

    def _start(
        self, data: Admitted, sampler: BatchSampler, random: np.random.RandomState, size: int
    ) -> Array:
        rows, weights = data.rows, data.weights
        if size < rows.n_samples:
            rows, weights = ResidentRows(rows.take(sampler.for_start(size))), None
        centers = Start(self.init, self.n_clusters, random).centers(rows, weights, data.home)
        return as_points(rows.device, centers, self._spherical)

    def _best_start(
        self, data: Admitted, sampler: BatchSampler, random: np.random.RandomState, n_starts: int
    ) -> Array:
        size = self._sample_size(data.rows.n_samples)
        held_out = sampler.for_start(size)
        starts = [self._start(data, sampler, random, size) for _ in range(n_starts)]
        if n_starts == 1:
            return starts[0]
        judge = data.rows.take(held_out)
        return min(starts, key=lambda centers: judge.inertia(centers, judge.nearest(centers)))

    def _publish(self, data: Admitted, centers: Array, dtype: np.dtype) -> Self:
        # Late steps are smaller than float32 can show, so the next one starts from float64.
        self._unrounded: np.ndarray = data.rows.device.download(centers)
        self.cluster_centers_ = rounded_to(dtype, self._unrounded)
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            points, labels = self._label(data)
            self.labels_, self.inertia_ = (
                data.deliver(labels),
                self._in_own_metric(inertia_of(data.rows, points, labels)),
            )
        self.device_ = data.rows.device.name
        return self
