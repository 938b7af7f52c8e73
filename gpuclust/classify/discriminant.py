"""What both discriminant analyses share: a Gaussian for each class, and Bayes' rule."""

import warnings
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from ..blockwise import blockwise
from ..engine.arrays import to_host
from ..engine.contract import Array, Block, Gaussians
from ..engine.gate import Admitted
from ..estimator import Estimator
from ..parameters import ARRAY, BOOLEAN, DEVICE, NONE, Rule, one_of, real
from .classes import Classes, accuracy, delivered
from .spreads import Spreads


class Discriminant(ClassifierMixin, Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "shrinkage": one_of("auto") | real(0, 1, "both") | NONE,
        "priors": ARRAY | NONE,
        "store_covariance": BOOLEAN,
        "tol": real(0),
        "covariance_estimator": Rule(lambda value: hasattr(value, "fit"), "an object implementing 'fit'")
        | NONE,
        "device": DEVICE,
    }
    _learned = "means_"
    solver: str
    shrinkage: Any
    priors: Any
    covariance_estimator: Any

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return each row's most probable class."""
        data = self._admit_new(X)
        block, model = self._as_gaussians(data)
        return delivered(self.classes_[block.device.download(block.likeliest(model))], data.home)

    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return each class's posterior probability for each row."""
        data = self._admit_table(X)
        block, model = self._as_gaussians(data)
        return data.deliver(block.responsibilities(model))

    @blockwise
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of ``predict_proba``, also of those too small for a float."""
        data = self._admit_table(X)
        logs = log_softmax(self._scores(data), axis=1).astype(data.dtype)
        return data.home.upload(np.where(np.exp(logs) < 1, logs, 0))  # as a probability rounds to 1

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted."""
        return accuracy(self.predict(X), y, sample_weight)

    def _as_gaussians(self, data: Admitted) -> tuple[Block, Gaussians]:
        raise NotImplementedError

    def _scores(self, data: Admitted) -> np.ndarray:
        """Return the float64 log-posteriors on the host, up to a constant for each row."""
        raise NotImplementedError

    @property
    def _log_priors(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.priors_)

    def _admit_table(self, X: Any) -> Admitted:
        data = self._admit_new(X)
        data.check_room(len(self.classes_), "Use predict, or pass the rows a slice at a time.")
        return data

    def _begin(self, X: Any, y: Any) -> tuple[Admitted, Spreads]:
        """Learn the classes and their priors."""
        data = self._admit_training(X, streams=True)
        self.classes_, codes = Classes.of(y, data.rows.n_samples, type(self).__name__)
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError("shrinkage not supported with 'svd' solver: pass solver='eigen'.")
        if self.covariance_estimator is not None and (self.solver == "svd" or self.shrinkage):
            raise ValueError(
                "A covariance estimator is not supported with the 'svd' solver, or with shrinkage."
            )
        spreads = Spreads(data.rows, codes)
        self.priors_ = (
            spreads.sizes / len(codes) if self.priors is None else np.array(to_host(self.priors), np.float64)
        )
        if (
            self.priors_.shape != self.classes_.shape
            or not (self.priors_ >= 0).all()
            or not 0 < self.priors_.sum() < np.inf
        ):
            raise ValueError(
                f"priors must be non-negative, and one for each of the {len(self.classes_)} classes."
            )
        if abs(self.priors_.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1. Renormalizing", stacklevel=3)
            self.priors_ /= self.priors_.sum()
        self.device_ = data.rows.device.name
        self.__dict__.pop("covariance_", None)
        return data, spreads
