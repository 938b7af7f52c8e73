"""PAM (Kaufman and Rousseeuw 1990), with FasterPAM's swaps (Schubert and Rousseeuw 2021).

One pass over the rows prices a candidate against every medoid, from each row's two nearest. A sweep over
all candidates takes O(n^2) distances and, unless they are held as a matrix, O(n) memory.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine import host
from ..engine.contract import SEED_TIE, Block, Groups, Measure
from ..progress import steps

_VALUES_AT_ONCE = 1 << 21


class Distances(NamedTuple):
    """Among n rows, computed or given. Everything is on the host."""

    n: int
    weights: np.ndarray | None
    between: Callable[[np.ndarray | None, np.ndarray], np.ndarray]  # some rows, or all, by some others
    priced: Callable[
        [Groups], Callable[[int, int], tuple[np.ndarray, np.ndarray]]
    ]  # ``capped_sums`` of a range

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, weights: np.ndarray | None) -> "Distances":
        def between(rows: np.ndarray | None, others: np.ndarray) -> np.ndarray:
            return (matrix[others].T if rows is None else matrix[np.ix_(others, rows)].T).astype(np.float64)

        return cls(
            len(matrix),
            weights,
            between,
            lambda groups: lambda first, end: host.given_capped_sums(matrix, first, end, weights, groups),
        )

    @classmethod
    def of_block(cls, block: Block, measure: Measure, weights: np.ndarray | None) -> "Distances":
        device, block = block.device, block.weighted(weights)

        def between(rows: np.ndarray | None, others: np.ndarray) -> np.ndarray:
            return device.download(
                (block if rows is None else block.take(rows)).distances(block.take(others), measure)
            )

        def priced(groups: Groups) -> Callable[[int, int], tuple[np.ndarray, np.ndarray]]:
            there = Groups(
                device.upload(groups.labels),
                groups.n_groups,
                device.upload(groups.floors),
                device.upload(groups.caps),
            )

            def of_range(first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
                over, under = block.capped_sums(block.take(np.arange(first, end)), measure, there)
                return device.download(over), device.download(under)

            return of_range

        return cls(len(block.X), weights, between, priced)

    def weighed(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def to_row(self, row: int) -> np.ndarray:
        return self.between(None, np.array([row]))[:, 0]


class Assignment(NamedTuple):
    labels: np.ndarray
    nearest: np.ndarray
    runners_up: np.ndarray
    second: np.ndarray


def assign(distances: Distances, medoids: np.ndarray, rows: np.ndarray | None = None) -> Assignment:
    """Return the two nearest medoids of some rows, or of all."""
    rows, parts = np.arange(distances.n) if rows is None else rows, []
    for some in np.array_split(rows, len(rows) * len(medoids) // _VALUES_AT_ONCE + 1):
        table, each, found = np.ascontiguousarray(distances.between(some, medoids)), np.arange(len(some)), []
        for _ in range(2):
            best = table.argmin(axis=1)
            found += [best.astype(np.int32), table[each, best]]
            table[each, best] = np.inf
        parts.append(found)
    return Assignment(*map(np.concatenate, zip(*parts, strict=True)))


def _first_least(costs: np.ndarray) -> int:
    """Exact ties are common, as in a cluster of two, and rounding must not settle them."""
    return int(np.argmax(costs <= costs.min() * (1 + SEED_TIE)))


def _bar(costs: np.ndarray, first: int, medoids: np.ndarray, weights: np.ndarray | None) -> None:
    """Rule out the candidates from ``first`` on that are medoids already, or absent."""
    costs[medoids[(medoids >= first) & (medoids < first + len(costs))] - first] = np.inf
    if weights is not None:
        costs[weights[first : first + len(costs)] == 0] = np.inf


def build(distances: Distances, k: int) -> np.ndarray:
    """PAM's start: add the row that lowers the cost most, k times."""
    n, medoids = distances.n, np.empty(0, np.int64)
    closest, together, nothing = np.full(n, np.inf), np.zeros(n, np.int32), np.zeros(n)
    for _ in range(k):
        costs = distances.priced(Groups(together, 1, nothing, closest))(0, n)[0][:, 0]
        _bar(costs, 0, medoids, distances.weights)
        medoids = np.append(medoids, n - 1 - _first_least(costs[::-1]))  # R's pam takes the last of a tie
        closest = np.minimum(closest, distances.to_row(medoids[-1]))
    return medoids


def spread_out(distances: Distances, k: int, random: np.random.RandomState) -> np.ndarray:
    """k-medoids++: draw each row in proportion to its distance from those before."""
    closest, free, medoids = np.ones(distances.n), np.ones(distances.n), []
    for _ in range(k):
        running = np.cumsum(distances.weighed(closest * free))
        running = running if running[-1] > 0 else np.cumsum(distances.weighed(free))
        medoids.append(int(running.searchsorted(random.random_sample() * running[-1], side="right")))
        found, free[medoids[-1]] = distances.to_row(medoids[-1]), 0
        closest = np.minimum(closest, found) if len(medoids) > 1 else found
    return np.array(medoids)


def _replace(distances: Distances, medoids: np.ndarray, state: Assignment, slot: int, row: int) -> None:
    medoids[slot], found = row, distances.to_row(row)
    orphans = np.flatnonzero((state.labels == slot) | (state.runners_up == slot))
    rows = np.flatnonzero(found < state.second)
    first = found[rows] < state.nearest[rows]
    state.runners_up[rows], state.second[rows] = (
        np.where(first, state.labels[rows], slot),
        np.maximum(state.nearest[rows], found[rows]),
    )
    state.labels[rows[first]], state.nearest[rows[first]] = slot, found[rows[first]]
    if len(orphans):
        for field, values in zip(state, assign(distances, medoids, orphans), strict=True):
            field[orphans] = values


def swap(distances: Distances, medoids: np.ndarray, batch: int, max_iter: int, verbose: int = 0) -> int:
    """Make each batch's best swap, if it lowers the cost, until none does. Return the number of sweeps.

    One batch of all rows is PAM's steepest descent.
    """
    n, k, state, n_idle = distances.n, len(medoids), assign(distances, medoids), 0
    price, cost = (
        distances.priced(Groups(state.labels, k, state.nearest, state.second)),
        distances.weighed(state.nearest).sum(),
    )
    for sweep in steps(max_iter, "k-medoids", verbose, exact=False):
        first = 0
        while first < n:
            # Swaps grow rare, and larger batches then cost less; the table of prices must stay small.
            end = min(first + max(batch, min(n_idle // 2, _VALUES_AT_ONCE // k)), n)
            over, under = price(first, end)
            costs = over.min(axis=1) + under
            _bar(costs, first, medoids, distances.weights)
            best, n_idle = _first_least(costs), n_idle + end - first
            if costs[best] < cost * (1 - SEED_TIE):
                _replace(distances, medoids, state, _first_least(over[best] + under[best]), first + best)
                price, cost = (
                    distances.priced(Groups(state.labels, k, state.nearest, state.second)),
                    distances.weighed(state.nearest).sum(),
                )
                n_idle = 0
            if n_idle >= n:
                return sweep + 1
            first = end
    return max_iter
