"""Where the rows are. An algorithm maps and reduces over their blocks, and never asks."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from ..arrays import check_values
from ..contract import Array, Block, Device, Survey

T = TypeVar("T")
# One value for each block, kept where the block is. Only the rows that made it can open it.
PerBlock: TypeAlias = Any


class Rows(Protocol):
    device: Device  # holds the small arrays, such as centres
    n_samples: int
    n_features: int
    is_resident: bool  # in one block, which alone allows ``whole``
    has_random_access: bool  # whether ``take`` costs less than a pass over the rows
    firsts: PerBlock  # the number of each block's first row

    def on_unit_sphere(self) -> "Rows":
        """Return the rows scaled to length 1."""

    def weighted(self, weights: np.ndarray) -> "Rows":
        """Return the rows with these weights."""

    def map(self, function: Callable[..., Any], *states: PerBlock) -> PerBlock:
        """Call ``function(block, *its states)`` on each block: now, or at each use of the result.

        Functions may be sent to other processes, so they must not hold the rows or change what they hold.
        """

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        """Call ``function(block, *its states)`` on each block, and merge the results in row order."""

    def take(self, indices: np.ndarray) -> Block:
        """Return the given points as one unweighted block on ``device``."""

    def whole(self) -> Block:
        """Return every row as one block, for work that needs them together."""

    def dealt(self, per_row: np.ndarray) -> PerBlock:
        """Return each block's share of a host array, on its device."""

    def joined(self, per_row: PerBlock) -> Array:
        """Return per-row results as one array on ``device``; on Dask, a lazy one."""


def host_points(block: Block) -> np.ndarray:
    """Return a small block's float64 coordinates on the host."""
    points = block.device.download(block.X).astype(np.float64)
    return points if block.scales is None else points * block.device.download(block.scales)[:, None]


def survey_of(rows: Rows, name: str) -> Survey:
    """Describe the columns, and refuse values that are not finite."""

    def of_block(block: Block, first: int) -> tuple[int, Survey]:
        survey = block.survey()
        check_values(block, survey.largest, name, first)
        return len(block.X), survey

    return rows.reduce(of_block, _pooled, rows.firsts)[1]


def _pooled(first: tuple[int, Survey], second: tuple[int, Survey]) -> tuple[int, Survey]:
    (m, a), (n, b) = first, second
    share, apart = n / (m + n), b.means - a.means
    variances = (1 - share) * (a.variances + share * apart**2) + share * b.variances
    return m + n, Survey(max(a.largest, b.largest), a.means + share * apart, variances)


def draws_from(seed: int, place: int) -> np.random.Generator:
    """Return a stream of uniforms from some place on, so that a row's do not depend on the blocks."""
    return np.random.Generator(np.random.PCG64(seed).advance(int(place)))
