"""The GaussianMixture estimator."""

import math
import operator
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ..blockwise import blockwise
from ..engine.contract import SEED_TIE, Array, Block, Gaussians
from ..engine.gate import Admitted
from ..engine.inputs import small_array
from ..estimator import Estimator
from ..parameters import ARRAY, BOOLEAN, DEVICE, NONE, RANDOM_STATE, VERBOSE, Rule, integer, one_of, real
from .covariance import (
    KINDS,
    Parameters,
    diagonals,
    is_matrix,
    n_free_parameters,
    precisions_of,
    shape_of,
    whiteners_of_precisions,
)
from .em import Problem, Run, em
from .starts import starting_parameters


class GaussianMixture(DensityMixin, Estimator):
    """A mixture of Gaussians, fitted by expectation-maximisation on the CPU or a GPU.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float, default=1e-3
        Stop when the mean log-likelihood changes by less.
    reg_covar : float, default=1e-6
        Added to every variance. With 0, a singular covariance is an error that names its component.
    max_iter : int, default=100
    n_init : int, default=1
        Starts to try; the highest likelihood wins.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
    weights_init, means_init, precisions_init : array-like, default=None
        Replace that part of the start.
    random_state : int, RandomState or None, default=None
    warm_start : bool, default=False
        Go on from the previous fit.
    verbose : int, default=0
        Show a progress bar on stderr.
    verbose_interval : int, default=10
        Has no effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        As in scikit-learn, but always float64: float32 cannot hold a nearly singular covariance.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
    lower_bounds_ : list of float
        The mean log-likelihood before each iteration; ``lower_bound_`` is the last.
    device_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": integer(1),
        "covariance_type": one_of(*KINDS),
        "tol": real(0),
        "reg_covar": real(0),
        "max_iter": integer(0),
        "n_init": integer(1),
        "init_params": one_of("kmeans", "k-means++", "random", "random_from_data"),
        "weights_init": ARRAY | NONE,
        "means_init": ARRAY | NONE,
        "precisions_init": ARRAY | NONE,
        "random_state": RANDOM_STATE,
        "warm_start": BOOLEAN,
        "verbose": VERBOSE,
        "verbose_interval": integer(1),
        "device": DEVICE,
    }
    _learned = "precisions_cholesky_"

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        device: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture. A weight counts as that many copies of its row."""
        self._fit(X, sample_weight)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's likeliest component."""
        return self._each_row(self._fit(X, sample_weight), "likeliest")

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return each row's likeliest component."""
        return self._each_row(self._admit_new(X), "likeliest")

    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return each component's posterior probability for each row."""
        data = self._admit_new(X)
        data.check_room(len(self.means_), "Use predict, or pass the rows a slice at a time.")
        return self._each_row(data, "responsibilities")

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """Return each row's log-likelihood."""
        return self._each_row(self._admit_new(X), "log_likelihoods", False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood."""
        return operator.truediv(*self._total(X, sample_weight))

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion. Lower is better."""
        return -2 * self._total(X, sample_weight)[0] + 2 * self._n_parameters()

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion. Lower is better."""
        total, n = self._total(X, sample_weight)
        return -2 * total + self._n_parameters() * math.log(n)

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """Return the integrated completed likelihood: ``bic`` plus a penalty for overlap. Lower is better."""
        total, n = self._total(X, sample_weight, joint=True)
        return -2 * total + self._n_parameters() * math.log(n)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return random rows, ordered by component, and their components."""
        self._require_fit()
        if n_samples < 1:
            raise ValueError(
                f"Invalid value for 'n_samples': {n_samples}. The sampling requires at least one sample."
            )
        (k, d), kind, random = self.means_.shape, self.covariance_type, check_random_state(self.random_state)
        counts = random.multinomial(n_samples, self.weights_ / self.weights_.sum())
        if is_matrix(kind):
            spreads = zip(self.means_, np.broadcast_to(self.covariances_, (k, d, d)), counts, strict=True)
            rows = [random.multivariate_normal(*spread, check_valid="ignore") for spread in spreads]
        else:
            spreads = zip(self.means_, np.sqrt(diagonals(kind, self.covariances_, k, d)), counts, strict=True)
            rows = [
                mean + deviations * random.standard_normal((count, d)) for mean, deviations, count in spreads
            ]
        return np.vstack(rows), np.repeat(np.arange(k), counts)

    def _n_parameters(self) -> int:
        return n_free_parameters(self.covariance_type, *self.means_.shape)

    def _fit(self, X: Any, sample_weight: Any) -> Admitted:
        resumed = self.warm_start is True and self.__sklearn_is_fitted__()
        previous = (self._parameters(), getattr(self, "lower_bound_", -math.inf)) if resumed else None
        data = self._admit_training(X, sample_weight=sample_weight, streams=True)
        n, d, k = data.rows.n_samples, data.rows.n_features, self.n_components
        if n < 2:
            raise ValueError(
                "Found array with 1 sample(s) while a minimum of 2 is required by GaussianMixture."
            )
        if n < k:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {k}, n_samples = {n}"
            )
        if previous and previous[0].means.shape != (k, d):
            raise ValueError(
                f"warm_start needs means of the previous shape, {previous[0].means.shape}, not {(k, d)}."
            )
        problem, best = (
            Problem(data.rows, data.total_weight, self.covariance_type, self.reg_covar, data.dtype),
            None,
        )
        for start, bound in (
            [previous] if previous else ((start, -math.inf) for start in self._starts(problem, data))
        ):
            run = em(problem, start, self.max_iter, self.tol, bound, self.verbose)
            if best is None or not self.max_iter or _improves(run.lower_bounds[-1], best.lower_bounds[-1]):
                best = run
        assert best is not None
        self._store(best, data)
        return data

    def _starts(self, problem: Problem, data: Admitted) -> Iterator[Parameters]:
        given, random = self._given(data.rows.n_features), check_random_state(self.random_state)
        if len(given) == len(Parameters._fields) - 1:
            yield Parameters(problem.kind, **given)
            return
        for _ in range(self.n_init):
            yield starting_parameters(problem, data, self.init_params, self.n_components, random)._replace(
                **given
            )

    def _given(self, d: int) -> dict[str, Any]:
        """Return the parts of the start that the caller has fixed."""
        k, kind, given = self.n_components, self.covariance_type, {}
        if self.weights_init is not None:
            weights = given["weights"] = _of_shape(self.weights_init, "weights", (k,))
            if weights.min() < 0 or weights.max() > 1:
                raise ValueError(
                    "The parameter 'weights' should be in the range [0, 1], "
                    f"but got max value {weights.max():.5f}, min value {weights.min():.5f}"
                )
            if abs(weights.sum() - 1) > 1e-6:
                raise ValueError(
                    "The parameter 'weights' should be normalized, "
                    f"but got sum(weights) = {weights.sum():.5f}"
                )
        if self.means_init is not None:
            given["means"] = _of_shape(self.means_init, "means", (k, d))
        if self.precisions_init is not None:
            precisions = _of_shape(self.precisions_init, f"{kind} precision", shape_of(kind, k, d))
            given["whiteners"] = whiteners_of_precisions(kind, precisions)
            given["covariances"] = np.empty(0)  # an iteration replaces them unread
            if not self.max_iter:
                given["covariances"] = np.linalg.inv(precisions) if is_matrix(kind) else 1 / precisions
        return given

    def _store(self, run: Run, data: Admitted) -> None:
        if self.max_iter and not run.converged:
            warnings.warn(
                "Best performing initialization did not converge. Try different init parameters, "
                "or increase max_iter, tol, or check for degenerate data.",
                ConvergenceWarning,
                stacklevel=4,
            )
        kind, self.weights_, self.means_, self.covariances_, whiteners = run.parameters
        self.precisions_ = precisions_of(kind, whiteners)
        self.precisions_cholesky_ = whiteners.swapaxes(-1, -2) if is_matrix(kind) else whiteners
        self.converged_, self.n_iter_, self.lower_bounds_ = (
            run.converged,
            len(run.lower_bounds),
            run.lower_bounds,
        )
        self.lower_bound_ = run.lower_bounds[-1] if run.lower_bounds else -math.inf
        self.device_ = data.rows.device.name

    def _parameters(self) -> Parameters:
        """Read the public attributes, which people also set themselves."""
        weights, means, factors = (
            np.asarray(a, np.float64) for a in (self.weights_, self.means_, self.precisions_cholesky_)
        )
        kind = self.covariance_type
        if (
            kind not in KINDS
            or factors.shape != shape_of(kind, *means.shape)
            or weights.shape != means.shape[:1]
        ):
            raise ValueError(
                f"The fitted parameters do not have the shapes of covariance_type={kind!r}: fit anew."
            )
        if is_matrix(kind):
            factors = factors.swapaxes(-1, -2)
            if np.any(
                factors, where=~np.tri(means.shape[1], dtype=bool)
            ):  # another square root of the precisions
                factors = whiteners_of_precisions(kind, precisions_of(kind, factors))
        return Parameters(kind, weights, means, getattr(self, "covariances_", np.empty(0)), factors)

    def _model(self, data: Admitted) -> Gaussians:
        model = self._parameters().gaussians(data.dtype)
        if model.means.shape[1] != data.rows.n_features:
            raise ValueError(
                f"X has {data.rows.n_features} features, but the means have {model.means.shape[1]}."
            )
        return model

    def _each_row(self, data: Admitted, primitive: str, *options: Any) -> Array:
        return data.deliver(data.rows.map(operator.methodcaller(primitive, self._model(data), *options)))

    def _total(self, X: Any, sample_weight: Any, joint: bool = False) -> tuple[float, float]:
        """Return the weighted sum of the log-likelihoods, and of the weights."""
        data = self._admit_new(X, sample_weight=sample_weight, streams=True)
        model = self._model(data)

        def of_block(block: Block) -> float:
            values = block.device.download(block.log_likelihoods(model, joint))
            if block.weights is None:
                return float(values.sum(dtype=np.float64))
            weights = block.device.download(block.weights)
            return float((np.where(weights > 0, values, 0) * weights).sum())

        return data.rows.reduce(of_block, operator.add), data.total_weight


def _improves(new: float, old: float) -> bool:
    return new > old + SEED_TIE * abs(old)


def _of_shape(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = small_array(value, name)
    if array.shape != shape:
        raise ValueError(f"The parameter '{name}' should have the shape of {shape}, but got {array.shape}")
    return array
