"""Linear discriminant analysis (Fisher 1936; Rao 1948): Gaussians that share one covariance.

Whitened, the classes' means span at most k - 1 directions, and nothing else bears on a decision. So new rows
are projected onto those, in O(n k d) time, where the Gaussians are spherical.
"""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..blockwise import blockwise
from ..engine import host
from ..engine.arrays import as_dtype
from ..engine.contract import Array, Block, Gaussians, LinearMap
from ..engine.gate import Admitted
from ..parameters import NONE, Rule, integer, one_of
from .discriminant import Discriminant
from .spreads import Spreads

_ROUNDING = 1e-7  # of singular values that come from a covariance, and so from their squares


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """A classifier with linear borders, and the projection that separates the classes best.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        scikit-learn's conventions: "svd" pools the classes by size and centres ``transform``; the others
        pool them by ``priors`` and allow shrinkage; "lsqr" has no ``transform``.
    shrinkage : "auto" or float, default=None
        "auto" is the amount of Ledoit and Wolf.
    priors : array-like of shape (n_classes,), default=None
        None means the classes' shares of the rows.
    n_components : int, default=None
        Of ``transform``; at most, and by default, min(n_classes - 1, n_features).
    store_covariance : bool, default=False
    tol : float, default=1e-4
        For "svd": directions in which the standardised rows spread less are ignored.
    covariance_estimator : estimator, default=None
        Replaces the covariance of each class, on the host.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    coef_, intercept_, covariance_, explained_variance_ratio_, means_, priors_, scalings_, xbar_, classes_
        As in scikit-learn, in float64. The sign of an axis makes its largest entry positive.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Discriminant._rules,
        "solver": one_of("svd", "lsqr", "eigen"),
        "n_components": integer(1) | NONE,
    }

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        device: str = "auto",
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the classes' means and their shared covariance."""
        data, spreads = self._begin(X, y)
        (k, d), n, by_svd = spreads.means.shape, data.rows.n_samples, self.solver == "svd"
        if n == k:
            raise ValueError(
                f"The number of samples must be more than the number of classes. Got n_samples={n}."
            )
        if (self.n_components or 0) > min(k - 1, d):
            raise ValueError("n_components cannot be larger than min(n_features, n_classes - 1).")
        shares = None if self.priors is None else self.priors_
        covariance = spreads.pooled(None if by_svd else shares, self.shrinkage, self.covariance_estimator)
        if self.store_covariance or not by_svd:
            self.covariance_ = spreads.pooled(shares) if by_svd and shares is not None else covariance
        tolerance = max(self.tol * by_svd, _ROUNDING)
        whitening, apart = _whitening(covariance, tolerance), spreads.offsets - self.priors_ @ spreads.offsets
        _, lengths, directions = np.linalg.svd(
            np.sqrt(self.priors_)[:, None] * (apart @ whitening), full_matrices=False
        )
        self.scalings_ = _signed(whitening @ directions[lengths > tolerance * lengths[:1]].T)
        self.xbar_, self._centers = self.priors_ @ spreads.means, apart @ self.scalings_
        self._axes, powers = self.scalings_.T.copy(), lengths**2
        if self.solver == "eigen":
            total = Spreads(data.rows, np.zeros(n, np.int32)).each(self.shrinkage, self.covariance_estimator)[
                0
            ]
            powers, vectors = (
                each[..., ::-1] for each in np.linalg.eigh(whitening.T @ (total - covariance) @ whitening)
            )
            self.scalings_ = _signed(whitening @ vectors)
        self._n_features_out = min(self.n_components or k - 1, self.scalings_.shape[1])
        self.explained_variance_ratio_ = (powers / (powers.sum() or 1))[: self.n_components or k - 1]
        self._set_coefficients(None if by_svd or k == 2 else spreads.means @ whitening, whitening)
        self.means_ = spreads.means
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``; for two classes, the log-odds of the second."""
        data = self._admit_table(X)
        scores = self._mapped(data, LinearMap(self.xbar_, self.coef_, self._biases))
        return scores.reshape(-1) if len(self.classes_) == 2 else scores

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the rows along the axes that separate the classes best."""
        if self.solver == "lsqr":
            raise NotImplementedError("transform not implemented for 'lsqr' solver (use 'svd' or 'eigen').")
        data, axes = self._admit_table(X), self.scalings_.T[: self._n_features_out].copy()
        return self._mapped(data, LinearMap(self.xbar_, axes, axes @ self.xbar_ * (self.solver == "eigen")))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _set_coefficients(self, uncentred: np.ndarray | None, whitening: np.ndarray) -> None:
        """scikit-learn's other solvers score from the origin, which adds a term that all classes share."""
        if uncentred is not None:
            self.coef_, self.intercept_ = (
                uncentred @ whitening.T,
                self._log_priors - (uncentred**2).sum(axis=1) / 2,
            )
            self._biases = self.intercept_ + self.coef_ @ self.xbar_
            return
        coef, biases = self._centers @ self._axes, self._log_priors - (self._centers**2).sum(axis=1) / 2
        self.coef_, self._biases = (
            np.diff(each, axis=0) if len(each) == 2 else each for each in (coef, biases)
        )
        self.intercept_ = self._biases - self.coef_ @ self.xbar_

    def _mapped(self, data: Admitted, mapping: LinearMap) -> Array:
        if not len(mapping.axes):
            return data.home.upload(np.empty((data.rows.n_samples, 0), data.dtype))
        return data.deliver(as_dtype(data.rows.whole().projected(mapping), data.dtype))

    def _as_gaussians(self, data: Admitted) -> tuple[Block, Gaussians]:
        axes, centers = self._axes, self._centers
        if not len(axes):  # the means coincide, and the priors decide
            axes, centers = np.zeros((1, len(self.xbar_))), np.zeros((len(centers), 1))
        block = data.rows.whole()
        projected = block.device.block(block.projected(LinearMap(self.xbar_, axes, np.zeros(len(axes)))))
        return projected, Gaussians("spherical", centers, np.ones(len(centers)), self._log_priors, data.dtype)

    def _scores(self, data: Admitted) -> np.ndarray:
        biases, block = self._log_priors - (self._centers**2).sum(axis=1) / 2, data.rows.whole()
        return block.device.download(
            block.projected(LinearMap(self.xbar_, self._centers @ self._axes, biases))
        )


def _whitening(covariance: np.ndarray, tolerance: float) -> np.ndarray:
    """Return (d, rank) axes of variance 1, without those in which the standardised rows hardly spread."""
    units = np.sqrt(covariance.diagonal())
    varied, axes = np.flatnonzero(units), np.zeros((len(units), 0))
    if len(varied):
        correlations = covariance[np.ix_(varied, varied)] / np.outer(units[varied], units[varied])
        (whitener,), floored = host.whiteners(correlations[None], np.full((1, len(varied)), tolerance**2))
        with np.errstate(all="ignore"):
            is_regular = (
                not floored[0] and np.square(whitener).sum() * tolerance**2 < 1
            )  # then every variance is larger
        if not is_regular:
            variances, vectors = np.linalg.eigh(correlations)
            kept = variances > max(tolerance**2, 1e-15 * len(varied) * variances[-1])
            whitener = vectors.T[kept] / np.sqrt(variances[kept, None])
        axes = np.zeros((len(units), len(whitener)))
        axes[varied] = whitener.T / units[varied, None]
    return axes


def _signed(axes: np.ndarray) -> np.ndarray:
    return axes * np.where(axes.max(axis=0) < -axes.min(axis=0), -1, 1)
