"""The KNeighborsClassifier estimator: a vote among the exact nearest training rows."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from ..blockwise import blockwise
from ..engine.arrays import home_of, to_host
from ..engine.contract import Array, Device
from ..engine.gate import check_room
from ..metrics.space import Memory, NeighborEstimator
from ..parameters import CALLABLE, NONE, Rule, check_parameters, integer, one_of, real
from .classes import Classes, accuracy, delivered

_VOTES_AT_ONCE = 1 << 20


class KNeighborsClassifier(ClassifierMixin, NeighborEstimator):
    """Each row gets the class that is most common among its nearest training rows.

    Equally near rows rank by their order in the training data, and equal votes by the order of the classes.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        With "distance" a vote is the inverse distance, and rows at distance 0 outvote all others.
    metric, metric_params, p, algorithm, leaf_size, n_jobs, device
        As for :class:`DBSCAN`; the default is Euclidean.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    n_samples_fit_, n_features_in_ : int
    outputs_2d_ : bool
    device_ : str
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **NeighborEstimator._rules,
        "n_neighbors": integer(1),
        "weights": one_of("uniform", "distance") | CALLABLE | NONE,
        "p": real(0, closed="right") | NONE,
    }
    _learned = "classes_"

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows, and their classes. A 2-D y has several outputs."""
        space, y = self._training_space(X, among_themselves=False), to_host(y)
        y = y if y is None or sparse.issparse(y) else np.asarray(y)
        self.outputs_2d_ = y is not None and not sparse.issparse(y) and y.ndim == 2 and y.shape[1] > 1
        outputs = [
            Classes.of(each, space.n_samples, type(self).__name__)
            for each in (y.T if self.outputs_2d_ else [y])
        ]
        self._codes, self._training = [each.codes for each in outputs], Memory.of_all(space, np.empty(0))
        self.n_samples_fit_, self.device_ = space.n_samples, space.device.name
        self.classes_: Any = [each.values for each in outputs] if self.outputs_2d_ else outputs[0].values
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances to each row's nearest training rows, ascending, and those rows' indices.

        None means the training rows, and then none is its own neighbour.
        """
        distances, rows, home = self._nearest(X, n_neighbors)
        rows = home.upload(rows.astype(np.intp))
        return (home.upload(distances), rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return ``kneighbors`` as a sparse host matrix: of ones, or by ``mode`` of each "distance"."""
        check_parameters("kneighbors_graph", {"mode": one_of("connectivity", "distance")}, locals())
        distances, rows, _ = self._nearest(X, n_neighbors)
        values, (n, k) = distances.ravel() if mode == "distance" else np.ones(rows.size), rows.shape
        return sparse.csr_matrix((values, rows.ravel(), np.arange(n + 1) * k), (n, self.n_samples_fit_))

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class with the most votes. None means the training rows, each left out of its vote."""
        rows, weights, home = self._ballots(X)
        winners = []
        for values, codes in self._outputs:
            step = _VOTES_AT_ONCE // len(values) + 1
            runs = (slice(first, first + step) for first in range(0, len(rows), step))
            best = [_votes(codes[rows[run]], weights[run], len(values)).argmax(axis=1) for run in runs]
            winners.append(values[np.concatenate(best)])
        return delivered(np.column_stack(winners) if self.outputs_2d_ else winners[0], home)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes; for several outputs, a list of such tables."""
        self._require_fit()
        return self._shares(X) if self.outputs_2d_ else self._shares_of_one(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted."""
        return accuracy(self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    @property
    def _outputs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(zip(self.classes_ if self.outputs_2d_ else [self.classes_], self._codes, strict=True))

    @blockwise
    def _shares_of_one(self, X: Any) -> Array:
        return self._shares(X)[0]

    def _shares(self, X: Any) -> list[Array]:
        rows, weights, home = self._ballots(X)
        tables = []
        for values, codes in self._outputs:
            check_room(home, 8 * len(rows) * len(values), "The table of probabilities", "Use predict.")
            votes = _votes(codes[rows], weights, len(values))
            tables.append(home.upload(votes / votes.sum(axis=1, keepdims=True)))
        return tables

    def _ballots(self, X: Any) -> tuple[np.ndarray, np.ndarray, Device]:
        distances, rows, home = self._nearest(X, None)
        if self.weights in (None, "uniform"):
            return rows, np.ones_like(distances), home
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64)
        else:
            weights = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
        if not weights.any(axis=1).all():
            raise ValueError("All neighbors of some sample is getting zero weights. Please modify 'weights'.")
        return rows, weights, home

    def _nearest(self, X: Any, k: int | None) -> tuple[np.ndarray, np.ndarray, Device]:
        self._require_fit()
        k, own = self.n_neighbors if k is None else k, X is None
        check_parameters("kneighbors", {"n_neighbors": integer(1)}, {"n_neighbors": k})
        if k + own > self.n_samples_fit_:
            raise ValueError(
                f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}"
            )
        queries = self._training.as_queries(self._geometry, self.device) if own else self._query_space(X)
        found = self._training.search(queries)[0].nearest_rows(int(k) + own, queries.points)
        rows, reduced = map(queries.device.download, found)
        if own:  # among many copies a row may not have listed itself, and then its last neighbour goes
            is_other = rows != np.arange(len(rows))[:, None]
            is_other[:, -1] &= ~is_other.all(axis=1)
            rows, reduced = (each[is_other].reshape(-1, k) for each in (rows, reduced))
        return self._geometry.restore(reduced), rows, home_of(X)


def _votes(codes: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    cells = codes + np.arange(len(codes))[:, None] * n_classes
    return np.bincount(cells.ravel(), weights.ravel(), len(codes) * n_classes).reshape(-1, n_classes)
