"""The CPU's side of the contract: each method hands its work to a primitive's file."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..ahead import ahead
from ..contract import (
    Block,
    Device,
    Fuzzy,
    Gaussians,
    Groups,
    LinearMap,
    Measure,
    Moments,
    Move,
    Partition,
    Seeder,
    Spread,
    Statistics,
    Survey,
)
from ..frame import Frame, frame_of, sampled_rows
from ..memory import free_memory
from ..neighbors import Index
from . import all_pairs, mixture, nearest, pair_sums, pairwise, rowwise
from .buffers import plain
from .centers import move_centers
from .group_distances import group_distances
from .index.search import CpuIndex
from .layout import in_row_order, taken
from .moments import residuals_of
from .partition import CpuPartition
from .points import NONE, Points
from .project import projected
from .seeding import CpuSeeder


class CpuDevice:
    name = "cpu"

    def upload(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def free_memory(self) -> int:
        return free_memory()

    def feed(self, arrays: Iterable[np.ndarray], dtype: np.dtype) -> Iterator[np.ndarray]:
        return ahead(in_row_order(array, dtype) for array in arrays)

    def block(self, X: np.ndarray) -> Block:
        return CpuBlock(self, X)

    def move_centers(self, centers: np.ndarray, moments: Moments, spherical: bool) -> Move:
        return move_centers(centers, moments, spherical)


class CpuBlock:
    def __init__(
        self,
        device: Device,
        X: np.ndarray,
        scales: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        frame: Frame | None = None,
    ) -> None:
        self.device, self.X, self.scales, self.weights = device, X, scales, weights
        self.points, self._known_frame = Points.of(X, scales, weights), frame

    @property
    def frame(self) -> Frame:
        if self._known_frame is None:
            rows = sampled_rows(len(self.X))
            sample = self.X[rows].astype(np.float64)
            self._known_frame = frame_of(sample if self.scales is None else sample * self.scales[rows, None])
        return self._known_frame

    def survey(self) -> Survey:
        return rowwise.survey(self.points)

    def on_unit_sphere(self) -> Block:
        return CpuBlock(self.device, self.X, rowwise.unit_scales(self.points), self.weights)

    def weighted(self, weights: np.ndarray | None) -> Block:
        own = None if weights is None else plain(weights)
        return CpuBlock(self.device, self.X, self.scales, own, self._known_frame)

    def take(self, indices: np.ndarray) -> Block:
        scales = None if self.scales is None else self.scales[indices]
        return CpuBlock(self.device, taken(self.X, indices), scales, None, self.frame)

    def pairwise(self, other: Block | None, squared: bool) -> np.ndarray:
        points = None if other is None else Points.of(other.X, other.scales)
        return pairwise.pairwise(self.points, points, self.frame, squared)

    def cosine_distances(self, other: Block | None) -> np.ndarray:
        points = None if other is None else Points.of(other.X, other.scales)
        distances = pairwise.pairwise(self.points, points, self.frame, squared=True, share=0.5)
        distances[self.scales == 0] = distances[:, (other or self).scales == 0] = 1
        if other is None:
            np.fill_diagonal(distances, 0)
        return distances

    def projected(self, mapping: LinearMap) -> np.ndarray:
        return projected(self.points, mapping)

    def nearest(self, centers: np.ndarray) -> np.ndarray:
        return nearest.nearest(self.points, self.frame, centers)

    def own_sq_distances(self, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        each = np.empty(len(labels))
        rowwise.own_distances(self.points, centers, labels, each)
        return each

    def inertia(self, centers: np.ndarray, labels: np.ndarray) -> float:
        return rowwise.own_distances(self.points, centers, labels, NONE)

    def residuals(self, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return residuals_of(self.points, centers, labels)

    def partition(self, n_clusters: int) -> Partition:
        return CpuPartition(self.points, self.frame, n_clusters)

    def seeder(self, n_seeds: int, n_trials: int) -> Seeder:
        return CpuSeeder(self.points, self.frame, n_trials)

    def index(self, p: float, terms: np.ndarray | None = None) -> Index:
        return CpuIndex(self, p, terms)

    def distances(self, other: Block, measure: Measure) -> np.ndarray:
        return all_pairs.distances(self.points, Points.of(other.X, other.scales), measure)

    def condensed(self, measure: Measure) -> np.ndarray:
        return all_pairs.condensed(self.points, measure)

    def capped_sums(self, queries: Block, measure: Measure, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        return pair_sums.capped_sums(self.points, Points.of(queries.X, queries.scales), measure, groups)

    def group_distances(self, measure: Measure, starts: np.ndarray, foreign: bool) -> Spread:
        return group_distances(self.points, self.frame, measure, starts, foreign)

    def gaussian_sums(self, gamma: float, vectors: np.ndarray) -> np.ndarray:
        return pair_sums.gaussian_sums(self.points, gamma, vectors)

    def expectations(
        self, model: Gaussians | Fuzzy, anchors: np.ndarray, kind: str | None = None
    ) -> Statistics:
        return mixture.expectations(self.points, model, anchors, kind)

    def statistics(self, memberships: np.ndarray, anchors: np.ndarray, kind: str) -> Statistics:
        return mixture.statistics(self.points, memberships, anchors, kind)

    def responsibilities(self, model: Gaussians | Fuzzy) -> np.ndarray:
        return mixture.responsibilities(self.points, model)

    def log_likelihoods(self, model: Gaussians, joint: bool) -> np.ndarray:
        return mixture.log_likelihoods(self.points, model, joint)

    def likeliest(self, model: Gaussians) -> np.ndarray:
        return mixture.likeliest(self.points, model)
