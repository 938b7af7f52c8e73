"""The means and covariances of known classes: the mixture's M step, in O(n d^2) time, with shrinkage."""

import operator
from typing import Any

import numpy as np
from sklearn.base import clone

from ..engine.contract import Array, Block, Gaussians
from ..engine.rows import Rows, host_points
from ..metrics.clusters import Clusters
from ..metrics.scatter import class_means
from ..mixture.em import add


class Spreads:
    def __init__(self, rows: Rows, codes: np.ndarray) -> None:
        self._rows, self._codes, self._labels = rows, codes, rows.dealt(codes)
        self.sizes = np.bincount(codes)
        means, self.offsets = class_means(rows, Clusters(codes, self.sizes), self._labels)
        self.means = means[:-1]

    def each(self, shrinkage: float | str | None, estimator: Any = None) -> np.ndarray:
        """Return the (k, d, d) covariances: of greatest likelihood, shrunk, or an estimator's."""
        if estimator is not None:
            members = (
                host_points(self._rows.take(np.flatnonzero(self._codes == j))) for j in range(len(self.sizes))
            )
            return np.stack([_estimated(estimator, X) for X in members])
        covariances = self._scatter(self._rows, "full")
        covariances /= self.sizes[:, None, None]
        return self._by_ledoit_wolf(covariances) if shrinkage == "auto" else _shrunk(covariances, shrinkage)

    def pooled(
        self, shares: np.ndarray | None, shrinkage: float | str | None = None, estimator: Any = None
    ) -> np.ndarray:
        """Return the mean of ``each``, weighted by shares or else by the sizes."""
        if shrinkage == "auto" or estimator is not None:
            return np.average(self.each(shrinkage, estimator), 0, self.sizes if shares is None else shares)
        if shares is None:
            return _shrunk(self._scatter(self._rows, "tied") / len(self._codes), shrinkage)
        return _shrunk(
            self._scatter(self._rows.weighted((shares / self.sizes)[self._codes]), "tied"), shrinkage
        )

    def _scatter(self, rows: Rows, kind: str) -> np.ndarray:
        means = self.means
        return rows.reduce(
            lambda block, labels: block.statistics(labels, means, kind), add, self._labels
        ).scatter

    def _by_ledoit_wolf(self, covariances: np.ndarray) -> np.ndarray:
        """Shrink each class's correlations by the amount of Ledoit and Wolf (2004)."""
        (k, d), means = self.means.shape, self.means
        variances = np.einsum("kii->ki", covariances).copy()
        units = np.sqrt(np.where(variances > 0, variances, 1))

        def fourth_powers(block: Block, labels: Array) -> np.ndarray:
            codes, sums = block.device.download(labels), np.zeros(k)
            for j in np.unique(codes):
                members = block.take(np.flatnonzero(codes == j))
                model = Gaussians("diag", means[[j]], 1 / units[[j]], np.zeros(1), np.dtype(np.float64))
                sums[j] = np.square(2 * members.device.download(members.log_likelihoods(model, False))).sum()
            return sums

        for j, total in enumerate(self._rows.reduce(fourth_powers, operator.add, self._labels)):
            correlations, n = covariances[j] / np.outer(units[j], units[j]), self.sizes[j]
            squares, mean = np.square(correlations).sum(), correlations.trace() / d
            error, distance = (total / n - squares) / n, squares - d * mean**2
            amount = np.clip(error / distance, 0, 1) if distance > 0 else 0
            covariances[j] = _shrunk(correlations, amount) * np.outer(units[j], units[j])
        return covariances


def _shrunk(matrices: np.ndarray, amount: Any) -> np.ndarray:
    """Move covariances, in place, toward a multiple of the identity with the same trace."""
    if amount:
        variances = np.einsum("...ii->...i", matrices)
        target = variances.mean(axis=-1, keepdims=True)
        matrices *= 1 - amount
        variances += amount * target
    return matrices


def _estimated(estimator: Any, X: np.ndarray) -> np.ndarray:
    fitted = clone(estimator, safe=False)
    fitted.fit(X)
    if not hasattr(fitted, "covariance_"):
        raise ValueError(f"{type(estimator).__name__} does not have a covariance_ attribute")
    return np.atleast_2d(fitted.covariance_)
