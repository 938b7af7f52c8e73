"""The SpectralClustering estimator."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.metrics.pairwise import KERNEL_PARAMS, pairwise_kernels
from sklearn.utils import check_random_state

from ..blockwise import blockwise
from ..centroid.kmeans import KMeans
from ..centroid.plusplus import check_enough_rows
from ..engine import devices, host
from ..engine.arrays import home_of
from ..engine.contract import Array
from ..engine.distance_gate import admit_affinities
from ..engine.gate import check_room
from ..engine.rows import host_points
from ..metrics.space import Memory, Space, SpaceEstimator
from ..parameters import (
    CALLABLE,
    DEVICE,
    DICT,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    integer,
    one_of,
    real,
)
from . import laplacians
from .embedding import embed
from .rounding import by_pivoted_qr, by_rotation

_LARGEST_HELD_MATRIX = 1 << 30  # bytes
_GIVEN = ("precomputed", "precomputed_nearest_neighbors")
_ADVICE = {
    "rbf": "lower gamma or rescale X",
    "nearest_neighbors": "raise n_neighbors",
    _GIVEN[1]: "raise n_neighbors",
}


class SpectralClustering(ClusterMixin, SpaceEstimator):
    """Clusters of any shape, as the groups that a random walk on a graph rarely leaves.

    Parameters
    ----------
    n_clusters : int, default=8
    affinity : str or callable, default="rbf"
        "rbf" is ``exp(-gamma * squared distance)``, in quadratic time and, past 11,585 rows, without a
        matrix. "nearest_neighbors" is sparse, and suits large inputs. "precomputed" takes affinities, dense
        or sparse, and "precomputed_nearest_neighbors" distances. scikit-learn's other kernels, and
        callables, make a matrix on the host, with ``degree``, ``coef0`` and ``kernel_params``.
    gamma : float, default=1.0
    n_neighbors : int, default=10
        A row counts itself.
    n_components : int, default=None
        Eigenvectors to use; None means ``n_clusters``.
    eigen_tol : float or "auto", default="auto"
        Of their residuals. "auto" is a twentieth of the largest eigenvalue found, from 1e-10 to 2e-4.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
    n_init, random_state, verbose, device
        As for :class:`KMeans`.
    eigen_solver, n_jobs
        Have no effect.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Clusters are numbered by their first row. A graph in ``n_clusters`` pieces gives those pieces;
        one in more is an error.
    affinity_matrix_ : ndarray or sparse array of shape (n_samples, n_samples)
        For "rbf" it is computed when asked for.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "eigen_solver": one_of("arpack", "lobpcg", "amg") | NONE,
        "n_components": integer(1) | NONE,
        "random_state": RANDOM_STATE,
        "n_init": integer(1),
        "gamma": real(0),
        "affinity": one_of("nearest_neighbors", *_GIVEN, *sorted(KERNEL_PARAMS)) | CALLABLE,
        "n_neighbors": integer(1),
        "eigen_tol": real(0) | one_of("auto"),
        "assign_labels": one_of("kmeans", "discretize", "cluster_qr"),
        "degree": real(0),
        "coef0": real(-np.inf, closed="neither"),
        "kernel_params": DICT | NONE,
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
        "device": DEVICE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.device = device

    @property
    def metric(self) -> str:
        return "precomputed" if isinstance(self.affinity, str) and self.affinity in _GIVEN else "euclidean"

    @property
    def affinity_matrix_(self) -> Any:
        self._require_fit()
        if self._affinities is None:
            return _rbf_matrix(Space.of(self._training.rows, self._geometry, "cpu"), self.gamma)
        return self._affinities

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X."""
        space = self._training_space(
            X, admit_matrix=admit_affinities if self.affinity == "precomputed" else None
        )
        space.check_enough(2, "SpectralClustering")
        check_enough_rows(space.n_samples, max(self.n_clusters, self.n_components or 1))
        laplacian = self._laplacian(space)
        self._labels = host.numbered_by_first_row(self._label(laplacian, space.device.name).astype(np.int32))[
            0
        ]
        self._training = Memory.of_all(space, np.zeros(space.n_samples))
        self.labels_, self.device_ = space.deliver(self._labels.copy()), space.device.name
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the label of each row's nearest training row; given affinities, of the highest,
        or -1 if none.
        """
        if self.affinity != "precomputed":
            queries = self._query_space(X)
            return queries.deliver(np.append(self._labels, np.int32(-1))[self._training.nearest(queries)])
        self._require_fit()
        matrix = admit_affinities(X, self, reset=False)
        return home_of(X).upload(np.where(matrix.sum(axis=1) > 0, self._labels[matrix.argmax(axis=1)], -1))

    def _laplacian(self, space: Space) -> laplacians.Laplacian:
        n, self._affinities = space.n_samples, None
        if self.affinity == "rbf":
            if 8 * n * n > _LARGEST_HELD_MATRIX:
                return laplacians.of_rbf(space.points, self.gamma)
            return laplacians.of_dense(_rbf_matrix(space, self.gamma))
        self._affinities = self._graph(space)
        if sparse.issparse(self._affinities):
            return laplacians.of_sparse(self._affinities)
        _check_room(n)
        return laplacians.of_dense(self._affinities.astype(np.float64))

    def _graph(self, space: Space) -> Any:
        n = space.n_samples
        if self.affinity == "precomputed":
            return space.points
        if self.affinity in ("nearest_neighbors", _GIVEN[1]):
            if self.n_neighbors > n:
                raise ValueError(
                    f"Expected n_neighbors <= n_samples, but n_neighbors = {self.n_neighbors}, n_samples "
                    f"= {n}"
                )
            rows = space.device.download(space.new_index().nearest_rows(self.n_neighbors)[0]).ravel()
            halves = sparse.csr_array(
                (np.full(len(rows), 0.5), rows, np.arange(n + 1) * self.n_neighbors), (n, n)
            )
            return halves + halves.T
        _check_room(n)
        options = (
            {}
            if callable(self.affinity)
            else {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        )
        kernel = pairwise_kernels(
            host_points(space.points),
            metric=self.affinity,
            filter_params=True,
            **(self.kernel_params or {}) | options,
        )
        return admit_affinities(kernel, None, reset=True)

    def _label(self, laplacian: laplacians.Laplacian, device: str) -> np.ndarray:
        k, n_pieces, pieces = self.n_clusters, laplacian.pieces.max() + 1, laplacian.pieces
        if n_pieces > k > 1:
            advice = (
                _ADVICE.get(self.affinity, "connect them")
                if isinstance(self.affinity, str)
                else "connect them"
            )
            raise ValueError(
                f"The graph is in {n_pieces} pieces, so it does not say how to make n_clusters={k}: "
                f"{advice}, or ask for {n_pieces} clusters."
            )
        if n_pieces > 1 and k > 1:
            warnings.warn(
                f"Graph is not fully connected: the clusters will follow its {n_pieces} pieces.", stacklevel=3
            )
        if k == 1 or n_pieces == k:
            return (pieces if laplacian.order is None else pieces[laplacian.order.argsort()]) * (k > 1)
        random, tolerance = (
            check_random_state(self.random_state),
            None if isinstance(self.eigen_tol, str) else self.eigen_tol,
        )
        coordinates = embed(laplacian, self.n_components or k, tolerance, random)
        if self.assign_labels == "kmeans":
            return KMeans(
                k, n_init=self.n_init, random_state=random, verbose=self.verbose, device=device
            ).fit_predict(coordinates)
        return (
            by_pivoted_qr(coordinates)
            if self.assign_labels == "cluster_qr"
            else by_rotation(coordinates, random)
        )


def _check_room(n: int) -> None:
    check_room(
        devices.cpu(),
        16 * n * n,
        f"A matrix of {n:,} rows' affinities",
        'affinity="nearest_neighbors" is sparse.',
    )


def _rbf_matrix(space: Space, gamma: float) -> np.ndarray:
    _check_room(space.n_samples)
    matrix = space.device.download(space.in_float64().pairwise(None, squared=True))
    host.gaussians_in_place(matrix, gamma)
    return matrix
