"""What every estimator shares: its parameter checks, its way to the gate, and portable pickles."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .engine.arrays import is_on_dask, to_host
from .engine.gate import Admitted, admit
from .parameters import Rule, check_parameters


class Estimator(BaseEstimator):
    """A subclass lists its ``_rules``, and names the attribute that only a fitted model has."""

    _rules: ClassVar[dict[str, Rule]]
    _learned: ClassVar[str]
    _streams_new_rows = True
    device: str
    device_: str

    def _begin_fit(self) -> None:
        check_parameters(type(self).__name__, self._rules, vars(self))
        self.__dict__.pop(self._learned, None)  # a fit that fails leaves no half of a model

    def _admit_training(self, X: Any, **options: Any) -> Admitted:
        self._begin_fit()
        return admit(X, self.device, estimator=self, **options)

    def _admit_new(self, X: Any, **options: Any) -> Admitted:
        self._require_fit()
        return admit(X, self.device, estimator=self, reset=False, **options)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' with appropriate arguments before using this estimator."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return self._learned in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: each.compute() if is_on_dask(each) else to_host(each) for name, each in state.items()}
