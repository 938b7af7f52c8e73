"""Expectation-maximisation for Gaussian mixtures (Dempster, Laird and Rubin 1977).

An iteration is one pass that returns sums about the old means: O(n k d^2) time at worst for full
covariances, and no memory that grows with n.
"""

import math
import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..engine.contract import Block, Fuzzy, Gaussians, Statistics
from ..engine.rows import Rows
from ..progress import steps
from .covariance import Parameters, covariances_of, whiteners_of

_EMPTY = 10 * np.finfo(np.float64).eps  # rows that every component is credited with, as in scikit-learn
_MOST_BETWEEN = 16  # times the scatter within components, in any column
_MOST_PASSES = 20  # each gains 16 digits on the anchors


class Problem(NamedTuple):
    rows: Rows
    total_weight: float
    kind: str
    reg_covar: float
    dtype: np.dtype


class Run(NamedTuple):
    parameters: Parameters
    lower_bounds: list[float]  # the mean log-likelihood before each iteration
    converged: bool


def add(a: Statistics, b: Statistics) -> Statistics:
    return Statistics(*map(operator.add, a, b))


def expectation(
    rows: Rows, model: Gaussians | Fuzzy, anchors: np.ndarray, kind: str | None = None
) -> Statistics:
    return rows.reduce(lambda block: block.expectations(model, anchors, kind), add)


class _TiedShortcut:
    """Overlapping components would each need every row's outer product. Their sum is also the scatter about
    one point, which never changes, less a term in the first moments. That subtraction loses digits where
    the components lie far apart, but there each row has one component, and the direct pass is as cheap.
    """

    def __init__(self, problem: Problem, start: Parameters) -> None:
        self._rows, self._usable = problem.rows, len(start.means) > 1
        self._origin = np.average(start.means, 0, start.weights)

    @cached_property
    def _total(self) -> np.ndarray:
        anchors = self._origin[None]

        def of_block(block: Block) -> Statistics:
            return block.statistics(block.device.upload(np.zeros(len(block.X), np.int32)), anchors, "tied")

        return self._rows.reduce(of_block, add).scatter

    def expectation(self, model: Gaussians, anchors: np.ndarray) -> Statistics:
        if self._usable:
            sums, apart = expectation(self._rows, model, anchors, "diag"), anchors - self._origin
            between = np.einsum("k,ki,ki->i", sums.weights, apart, apart)
            self._usable = bool((between <= _MOST_BETWEEN * sums.scatter.sum(axis=0)).all())
            if self._usable:
                half = np.einsum("ki,kj->ij", apart, sums.residuals + apart * sums.weights[:, None] / 2)
                return sums._replace(scatter=self._total - (half + half.T))
        return expectation(self._rows, model, anchors)


def maximisation(
    problem: Problem, sums_about: Callable[[np.ndarray], Statistics], anchors: np.ndarray
) -> tuple[Parameters, float]:
    """Return the parameters that best explain some responsibilities, and the mean log-likelihood.

    If a mean has moved far compared with its new spread, as when a component collapses onto a repeated
    value, the sums are taken again about the new means. A component without rows stays where it is.
    """
    for _ in range(_MOST_PASSES):
        sums = sums_about(anchors)
        counts = sums.weights + _EMPTY * problem.total_weight / problem.rows.n_samples
        anchors = anchors + sums.residuals / counts[:, None]
        covariances, cancelled = covariances_of(problem.kind, sums, counts, problem.reg_covar)
        if not cancelled:
            break
    whiteners = whiteners_of(problem.kind, covariances, anchors, problem.reg_covar)
    return Parameters(
        problem.kind, counts / counts.sum(), anchors, covariances, whiteners
    ), sums.objective / problem.total_weight


def em(
    problem: Problem,
    parameters: Parameters,
    max_iter: int,
    tol: float,
    previous: float = -math.inf,
    verbose: int = 0,
) -> Run:
    """Iterate until the mean log-likelihood changes by less than ``tol``."""
    lower_bounds = []
    e_step = (
        _TiedShortcut(problem, parameters).expectation
        if problem.kind == "tied"
        else partial(expectation, problem.rows)
    )
    for _ in steps(max_iter, "EM", verbose, exact=False):
        sums_about = partial(e_step, parameters.gaussians(problem.dtype))
        parameters, lower_bound = maximisation(problem, sums_about, parameters.means)
        lower_bounds.append(lower_bound)
        if abs(lower_bound - previous) < tol:
            return Run(parameters, lower_bounds, True)
        previous = lower_bound
    return Run(parameters, lower_bounds, False)
