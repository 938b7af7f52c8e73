"""Rows on a card. Each method hands its work to a primitive's file.

The first of survey, nearest, partition and seeder waits for the card once, to learn the frame. Blocks
made by ``weighted`` and ``take`` reuse what it found.
"""

from typing import cast

import numpy as np

from ..contract import (
    Array,
    Block,
    Device,
    Fuzzy,
    Gaussians,
    Groups,
    LinearMap,
    Measure,
    Partition,
    Seeder,
    Spread,
    Statistics,
    Survey,
)
from ..neighbors import Index
from . import exhaustive, mixture, pair_sums, rowwise
from .group_distances import group_distances
from .index import CudaIndex
from .nearest import nearest
from .pairwise import cosine_distances, pairwise
from .partition import CudaPartition, residuals
from .points import Points
from .project import projected
from .seeding import CudaSeeder
from .sums import UNWEIGHTED, Weights


class CudaBlock:
    def __init__(self, device: Device, points: Points, weights: Weights = UNWEIGHTED) -> None:
        self.device, self.X, self.scales, self.weights = device, points.X, points.scales, weights.values
        self._points, self._weights = points, weights
        self._grouping: pair_sums.Grouping | None = None  # the latest, which serves many batches of queries

    def survey(self) -> Survey:
        return self._points.findings.survey

    def on_unit_sphere(self) -> Block:
        return CudaBlock(self.device, rowwise.on_unit_sphere(self._points), self._weights)

    def weighted(self, weights: np.ndarray | None) -> Block:
        own = UNWEIGHTED if weights is None else Weights.upload(self._points.device, weights)
        return CudaBlock(self.device, self._points, own)

    def take(self, indices: np.ndarray | Array) -> Block:
        return CudaBlock(self.device, rowwise.take(self._points, indices))

    def index(self, p: float, terms: np.ndarray | None = None) -> Index:
        return CudaIndex(self._points, self.weights, Measure(p, "none", terms))

    def pairwise(self, other: Block | None, squared: bool) -> Array:
        return pairwise(self._points, cast(CudaBlock, self if other is None else other)._points, squared)

    def cosine_distances(self, other: Block | None) -> Array:
        return cosine_distances(self._points, cast(CudaBlock, other)._points if other else None)

    def distances(self, other: Block, measure: Measure) -> Array:
        return exhaustive.all_distances(self._points, cast(CudaBlock, other)._points, measure)

    def condensed(self, measure: Measure) -> np.ndarray:
        return exhaustive.condensed(self._points, measure)

    def capped_sums(self, queries: Block, measure: Measure, groups: Groups) -> tuple[Array, Array]:
        grouping = self._grouping
        if grouping is None or grouping.groups is not groups:
            grouping = self._grouping = pair_sums.Grouping.of(self._points, groups)
        asked = cast(CudaBlock, queries)._points
        return pair_sums.capped_sums(self._points, self.weights, asked, measure, grouping)

    def group_distances(self, measure: Measure, starts: np.ndarray, foreign: bool) -> Spread:
        return group_distances(self._points, measure, starts, foreign)

    def gaussian_sums(self, gamma: float, vectors: Array) -> Array:
        return pair_sums.gaussian_sums(self._points, gamma, vectors)

    def projected(self, mapping: LinearMap) -> Array:
        return projected(self._points, mapping)

    def nearest(self, centers: Array) -> Array:
        return nearest(self._points, centers)

    def own_sq_distances(self, centers: Array, labels: Array) -> Array:
        return rowwise.own_sq_distances(self._points, centers, labels)

    def inertia(self, centers: Array, labels: Array) -> float:
        return rowwise.inertia(self._points, self.weights, centers, labels)

    def residuals(self, centers: Array, labels: Array) -> Array:
        return residuals(self._points, self._weights, centers, labels)

    def partition(self, n_clusters: int) -> Partition:
        return CudaPartition(self._points, self._weights, n_clusters)

    def seeder(self, n_seeds: int, n_trials: int) -> Seeder:
        return CudaSeeder(self._points, self.weights, n_seeds, n_trials)

    def expectations(
        self, model: Gaussians | Fuzzy, anchors: np.ndarray, kind: str | None = None
    ) -> Statistics:
        return mixture.expectations(self._points, self.weights, model, anchors, kind)

    def statistics(self, memberships: Array, anchors: np.ndarray, kind: str) -> Statistics:
        return mixture.statistics(self._points, self.weights, memberships, anchors, kind)

    def responsibilities(self, model: Gaussians | Fuzzy) -> Array:
        return mixture.responsibilities(self._points, model)

    def log_likelihoods(self, model: Gaussians, joint: bool) -> Array:
        return mixture.log_likelihoods(self._points, model, joint)

    def likeliest(self, model: Gaussians) -> Array:
        return mixture.likeliest(self._points, model)
