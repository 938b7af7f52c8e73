"""The KMeans estimator."""

import warnings
from typing import Any, ClassVar, Self

from sklearn.exceptions import ConvergenceWarning

from ..parameters import BOOLEAN, Rule, one_of
from .lloyd import Stopping, lloyd, sq_tolerance
from .voronoi import VoronoiEstimator


class KMeans(VoronoiEstimator):
    """K-means clustering by Lloyd's algorithm, with exact labels on the CPU or a GPU.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, callable or array-like, default="k-means++"
        A callable is called as ``init(X, n_clusters, random_state=...)``.
    n_init : "auto" or int, default="auto"
        Starts to try; the lowest inertia wins. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when the centres' squared shifts add up to this share of the mean column variance.
    verbose : int, default=0
        Show progress bars on stderr.
    random_state : int, RandomState or None, default=None
    copy_x : bool, default=True
        Has no effect: X is never altered.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both give the same answer, and settled rows are always skipped.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: rows count by direction, and centres have length 1.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
        The nearest of ``cluster_centers_``, on the device that X was on.
    inertia_ : float
        The weighted sum of squared distances to them, or of cosine distances.
    n_iter_ : int
    device_ : str
        The device that ran the fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **VoronoiEstimator._rules,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A weight counts as that many copies of its row."""
        data = self._admit_for_fit(X, sample_weight)
        stopping = Stopping(self.max_iter, sq_tolerance(data, self.tol), data.survey.largest**2)
        best = self._best_run(
            data,
            self._n_starts(if_random=10),
            lambda centers: lloyd(data.rows, centers, data.dtype, stopping, self._spherical, self.verbose),
        )
        if best.n_empty:
            warnings.warn(
                f"Number of distinct clusters ({self.n_clusters - best.n_empty}) found smaller than "
                f"n_clusters ({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.cluster_centers_, self.labels_ = best.centers, data.deliver(best.labels)
        self.inertia_, self.n_iter_ = self._in_own_metric(best.inertia), best.n_iter
        self.device_ = data.rows.device.name
        return self
