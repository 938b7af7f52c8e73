"""Quadratic discriminant analysis: a Gaussian mixture whose labels are known. O(n k d^2) time to predict."""

from typing import Any, ClassVar, Self

import numpy as np

from ..blockwise import blockwise
from ..engine import devices, host
from ..engine.contract import Array, Block, Gaussians
from ..engine.gate import Admitted, check_room
from ..parameters import Rule, one_of, real
from .discriminant import Discriminant


class QuadraticDiscriminantAnalysis(Discriminant):
    """A classifier with a Gaussian of its own for each class.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        scikit-learn's conventions: "svd" takes ``reg_param``, and "eigen" the other two regularisers.
    shrinkage, priors, store_covariance, covariance_estimator, device
        As for :class:`LinearDiscriminantAnalysis`.
    reg_param : float, default=0.0
        A covariance becomes ``(1 - reg_param) * covariance + reg_param * identity``.
    tol : float, default=1e-4
        A class is refused if the other columns leave less than this share of a column's spread in it.

    Attributes
    ----------
    covariance_, means_, priors_, rotations_, scalings_, classes_
        As in scikit-learn, in float64. ``rotations_`` and ``scalings_`` are worked out when they are read.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Discriminant._rules,
        "solver": one_of("svd", "eigen"),
        "reg_param": real(0, 1, "both"),
    }

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        device: str = "auto",
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each class's mean and covariance."""
        spreads = self._begin(X, y)[1]
        k, d = spreads.means.shape
        if k < 2:
            raise ValueError("The number of classes has to be greater than one. Got 1 class.")
        for alone in self.classes_[spreads.sizes == 1][:1]:
            raise ValueError(f"y has only 1 sample in class {alone}, covariance is ill defined.")
        check_room(
            devices.cpu(),
            24 * k * d * d,
            f"A fit of {k:,} covariances of {d:,} columns",
            "Use fewer columns.",
        )
        covariances = spreads.each(self.shrinkage, self.covariance_estimator)
        variances = np.einsum("kii->ki", covariances)
        if self.solver == "svd" and self.reg_param:
            covariances *= 1 - self.reg_param
            variances += self.reg_param
        regularised = self.reg_param if self.solver == "svd" else self.shrinkage or self.covariance_estimator
        share = 1e-14 if regularised else max(self.tol**2, 1e-14)
        self._whiteners, singular = host.whiteners(covariances, np.maximum(variances * share, 1e-300))
        for name in self.classes_[singular][:1]:
            raise np.linalg.LinAlgError(
                f"The covariance matrix of class {name} is not full rank. Increase the value of "
                f"`{'reg_param' if self.solver == 'svd' else 'shrinkage'}` to reduce the collinearity."
            )
        if self.store_covariance:
            self.covariance_ = list(covariances)
        self.means_ = spreads.means
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the log-posteriors up to a constant; for two classes, the log-odds of the second."""
        data = self._admit_table(X)
        scores = self._scores(data)
        return data.home.upload(
            (scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores).astype(data.dtype)
        )

    @property
    def scalings_(self) -> list[np.ndarray]:
        """Each class's variances along its principal axes, descending."""
        self._require_fit()
        return list(np.linalg.svd(self._whiteners, compute_uv=False)[:, ::-1] ** -2.0)

    @property
    def rotations_(self) -> list[np.ndarray]:
        """Those axes, in columns."""
        self._require_fit()
        return list(np.linalg.svd(self._whiteners).Vh[:, ::-1].swapaxes(1, 2))

    def _as_gaussians(self, data: Admitted) -> tuple[Block, Gaussians]:
        offsets = self._log_priors + np.log(np.einsum("kii->ki", self._whiteners)).sum(axis=1)
        return data.rows.whole(), Gaussians("full", self.means_, self._whiteners, offsets, data.dtype)

    def _scores(self, data: Admitted) -> np.ndarray:
        block, model = self._as_gaussians(data)
        alone = (
            Gaussians("full", mean[None], whitener[None], np.zeros(1), np.dtype(np.float64))
            for mean, whitener in zip(model.means, model.whiteners, strict=True)
        )
        return (
            np.column_stack([block.device.download(block.log_likelihoods(each, False)) for each in alone])
            + model.offsets
        )
