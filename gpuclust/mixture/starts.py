"""Starting parameters of a mixture, for each ``init_params``, from scikit-learn's random numbers."""

import functools

import numpy as np

from ..centroid.lloyd import Stopping, lloyd, sq_tolerance
from ..centroid.starts import Start, distinct_rows
from ..engine.contract import Statistics
from ..engine.gate import Admitted
from ..engine.rows import host_points
from .covariance import Parameters, shape_of
from .em import Problem, add, maximisation

_RANDOM_AT_ONCE = 1 << 20  # responsibilities


def starting_parameters(
    problem: Problem, data: Admitted, method: str, k: int, random: np.random.RandomState
) -> Parameters:
    if method == "kmeans":
        return _from_kmeans(problem, data, k, random)
    if method == "random":
        return _from_random_shares(problem, data, k, random)
    if method == "k-means++":
        means = Start("k-means++", k, random).centers(data.rows, data.weights)
    elif data.weights is None:
        means = host_points(data.rows.take(random.choice(data.rows.n_samples, k, replace=False)))
    else:
        means = host_points(data.rows.take(distinct_rows(data.rows.n_samples, k, data.weights, random)))
    return _from_single_rows(problem, means)


def _from_kmeans(problem: Problem, data: Admitted, k: int, random: np.random.RandomState) -> Parameters:
    rows, start = data.rows, Start("k-means++", k, random).centers(data.rows, data.weights)
    clusters = lloyd(
        rows, start, np.dtype(np.float64), Stopping(300, sq_tolerance(data, 1e-4)), spherical=False
    )

    def sums_about(anchors: np.ndarray) -> Statistics:
        return rows.reduce(
            lambda block, labels: block.statistics(labels, anchors, problem.kind), add, clusters.labels
        )

    return maximisation(problem, sums_about, clusters.centers)[0]


def _from_random_shares(
    problem: Problem, data: Admitted, k: int, random: np.random.RandomState
) -> Parameters:
    rows, step, state = data.rows, _RANDOM_AT_ONCE // k + 1, random.get_state()

    def sums_of_run(anchors: np.ndarray, first: int) -> Statistics:
        indices = np.arange(first, min(first + step, rows.n_samples))
        shares = random.uniform(size=(len(indices), k))
        shares /= shares.sum(axis=1)[:, None]
        block = rows.take(indices).weighted(None if data.weights is None else data.weights[indices])
        return block.statistics(rows.device.upload(shares), anchors, problem.kind)

    def sums_about(anchors: np.ndarray) -> Statistics:
        random.set_state(state)  # a second pass must see the same shares
        return functools.reduce(
            add, (sums_of_run(anchors, first) for first in range(0, rows.n_samples, step))
        )

    return maximisation(problem, sums_about, np.tile(data.survey.means, (k, 1)))[0]


def _from_single_rows(problem: Problem, means: np.ndarray) -> Parameters:
    """Each component starts on one row, with that row's weight and no spread but ``reg_covar``."""
    (k, d), kind = means.shape, problem.kind
    sums = Statistics(np.ones(k), np.zeros((k, d)), np.zeros(shape_of(kind, k, d)), 0.0)
    parameters = maximisation(problem, lambda _: sums, means)[0]
    return parameters._replace(weights=np.full(k, 1 / problem.rows.n_samples))
