"""Expectation-maximisation for Gaussian mixtures (Dempster, Laird and Rubin 1977).

An iteration is one pass that returns sums about the old means: O(n k d^2) time at worst for full
covariances, and no memory that grows with n.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.contract import Fuzzy, Gaussians, Statistics
from ..engine.rows import Rows
from ..progress import steps
from .covariance import Parameters, covariances_of, whiteners_of

_EMPTY = 10 * np.finfo(np.float64).eps  # rows that every component is credited with, as in scikit-learn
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


def expectation(rows: Rows, model: Gaussians | Fuzzy, anchors: np.ndarray) -> Statistics:
    return rows.reduce(lambda block: block.expectations(model, anchors), add)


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
    for _ in steps(max_iter, "EM", verbose, exact=False):
        sums_about = partial(expectation, problem.rows, parameters.gaussians(problem.dtype))
        parameters, lower_bound = maximisation(problem, sums_about, parameters.means)
        lower_bounds.append(lower_bound)
        if abs(lower_bound - previous) < tol:
            return Run(parameters, lower_bounds, True)
        previous = lower_bound
    return Run(parameters, lower_bounds, False)
