"""Starting parameters of a mixture, for each ``init_params``, from scikit-learn's random numbers."""

import functools

import numpy as np

from ..centroid.lloyd import Stopping, lloyd, sq_tolerance
from ..centroid.starts import Start, distinct_rows
from ..engine.contract import Block, Statistics
from ..engine.gate import Admitted
from ..engine.rows import draws_from, host_points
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
    elif data.weights is None and data.rows.is_resident:
        means = host_points(data.rows.take(random.choice(data.rows.n_samples, k, replace=False)))
    else:
        means = host_points(data.rows.take(distinct_rows(data.rows.n_samples, k, data.weights, random)))
    return _from_single_rows(problem, means)


def _from_kmeans(problem: Problem, data: Admitted, k: int, random: np.random.RandomState) -> Parameters:
    rows, start = data.rows, Start("k-means++", k, random).centers(data.rows, data.weights)
    kind = problem.kind
    clusters = lloyd(
        rows, start, np.dtype(np.float64), Stopping(300, sq_tolerance(data, 1e-4)), spherical=False
    )

    def sums_about(anchors: np.ndarray) -> Statistics:
        return rows.reduce(
            lambda block, labels: block.statistics(labels, anchors, kind), add, clusters.labels
        )

    return maximisation(problem, sums_about, clusters.centers)[0]


def _from_random_shares(
    problem: Problem, data: Admitted, k: int, random: np.random.RandomState
) -> Parameters:
    """Resident rows take scikit-learn's random numbers. Others each have theirs, whatever the blocks."""
    rows, kind, step = data.rows, problem.kind, _RANDOM_AT_ONCE // k + 1
    state, seed = random.get_state(), None if rows.is_resident else int(random.randint(2**31))

    def sums_of_block(block: Block, first: int, anchors: np.ndarray) -> Statistics:
        if seed is None:
            random.set_state(state)  # a second pass must see the same shares
        draws, n, parts = random if seed is None else draws_from(seed, first * k), len(block.X), []
        weights = None if block.weights is None else block.device.download(block.weights)
        for indices in np.split(np.arange(n), range(step, n, step)):
            shares, run = draws.random((len(indices), k)), block.take(indices)
            shares /= shares.sum(axis=1)[:, None]
            run = run.weighted(None if weights is None else weights[indices])
            parts.append(run.statistics(run.device.upload(shares), anchors, kind))
        return functools.reduce(add, parts)

    def sums_about(anchors: np.ndarray) -> Statistics:
        return rows.reduce(functools.partial(sums_of_block, anchors=anchors), add, rows.firsts)

    return maximisation(problem, sums_about, np.tile(data.survey.means, (k, 1)))[0]


def _from_single_rows(problem: Problem, means: np.ndarray) -> Parameters:
    """Each component starts on one row, with that row's weight and no spread but ``reg_covar``."""
    (k, d), kind = means.shape, problem.kind
    sums = Statistics(np.ones(k), np.zeros((k, d)), np.zeros(shape_of(kind, k, d)), 0.0)
    parameters = maximisation(problem, lambda _: sums, means)[0]
    return parameters._replace(weights=np.full(k, 1 / problem.rows.n_samples))
