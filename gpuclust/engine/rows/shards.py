"""What streamed and distributed rows share: values for each block are recipes, worked out where the block is.

Nothing is stored for each row, and any block's values can be made again from its rows alone.
"""

import copy
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..contract import Array, Block, Device
from . import PerBlock, T
from .facing import FacingBlock, FacingPartition, HostSide, on_host


class Recipe(NamedTuple):
    key: str
    function: Callable[..., Any]
    states: tuple[PerBlock, ...]


class Dealt:
    """A value for each block. Only its key travels with a recipe; a block is sent its own share."""

    def __init__(self, shares: Sequence[Any], key: str = "") -> None:
        self.shares, self.key = shares, key or uuid.uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        return Dealt, ((), self.key)


class Job(NamedTuple):
    """A recipe, and how to see the block."""

    recipe: Recipe
    spherical: bool
    weights: Dealt | None

    @property
    def dealt(self) -> list[Dealt]:
        def within(state: PerBlock) -> list[Dealt]:
            if isinstance(state, Recipe):
                return [each for inner in state.states for each in within(inner)]
            return [state] if isinstance(state, Dealt) else []

        return within(self.recipe) + within(self.weights)


class Shard:
    """A block's place among the rows, and what is worth remembering from one visit to the next."""

    def __init__(self, first: int) -> None:
        self.first = first
        self._seen: tuple[Any, FacingBlock] | None = None
        self._run: tuple[str, FacingPartition] | None = None

    def visit(self, job: Job, shares: Sequence[Any], load: Callable[[], tuple[Block, bool]]) -> Any:
        """``shares`` are of ``job.dealt``. ``load`` returns the plain block, and whether it may stay."""
        given = {dealt.key: share for dealt, share in zip(job.dealt, shares, strict=True)}
        view, seen = (job.spherical, job.weights and job.weights.key), self._seen
        if seen is None or seen[0] != view:
            block, stays = load()
            block = block.on_unit_sphere() if job.spherical else block
            seen = view, FacingBlock(block.weighted(given[job.weights.key]) if job.weights else block, stays)
            self._seen = seen if stays else None
        try:
            return self._value(job.recipe, seen[1], given)
        finally:
            if self._run and not seen[1].stays:
                self._run[1].block = None

    def _value(self, state: PerBlock, block: FacingBlock, given: dict[str, Any]) -> Any:
        if not isinstance(state, Recipe):
            return given[state.key] if isinstance(state, Dealt) else self.first
        value = state.function(block, *(self._value(inner, block, given) for inner in state.states))
        if not isinstance(value, FacingPartition):
            return value
        if self._run is None or self._run[0] != state.key:
            self._run = state.key, value
        self._run[1].block = block
        return self._run[1]


class ShardedRows:
    """A subclass knows where the blocks are: it has ``reduce`` and ``joined``."""

    is_resident = has_random_access = False
    firsts = "firsts"

    def __init__(self, edges: np.ndarray, n_features: int, device_name: str) -> None:
        """``edges`` are the blocks' first rows, and the end."""
        self.edges, self.n_samples, self.n_features = edges, int(edges[-1]), n_features
        self.device: Device = HostSide(device_name)
        self._spherical = False
        self._weights: Dealt | None = None

    def on_unit_sphere(self) -> Self:
        other = copy.copy(self)
        other._spherical = True
        return other

    def weighted(self, weights: np.ndarray) -> Self:
        other = copy.copy(self)
        other._weights = self.dealt(weights)
        return other

    def map(self, function: Callable[..., Any], *states: PerBlock) -> PerBlock:
        return Recipe(uuid.uuid4().hex, function, states)

    def reduce(self, function: Callable[..., T], merge: Callable[[T, T], T], *states: PerBlock) -> T:
        raise NotImplementedError

    def dealt(self, per_row: np.ndarray) -> PerBlock:
        return self._deal(np.split(per_row, self.edges[1:-1]))

    def take(self, indices: np.ndarray) -> Block:
        order = indices.argsort()
        wanted = self._deal(np.split(indices[order], indices[order].searchsorted(self.edges[1:-1])))
        parts = self.reduce(_rows_of, list.__add__, self.firsts, wanted)
        return on_host(np.concatenate(parts)[order.argsort()], self._spherical)

    def whole(self) -> Block:
        raise TypeError("This needs all rows at once, and they are streamed or on Dask.")

    def _deal(self, shares: list[Any]) -> Dealt:
        return Dealt(shares)

    def _job(self, recipe: Recipe) -> Job:
        return Job(recipe, self._spherical, self._weights)


def _rows_of(block: Block, first: int, wanted: np.ndarray) -> list[Array]:
    return [block.take(wanted - first).X] if len(wanted) else []
