"""A labelling of rows as the internal scores see it: clusters numbered from 0, and noise set aside."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..engine import devices, host
from ..engine.gate import check_room
from ..parameters import DEVICE, check_parameters
from .geometry import METRIC, Geometry
from .labels import encode
from .space import Space


class Clusters(NamedTuple):
    codes: np.ndarray  # int32; noise has the code after the last cluster's
    sizes: np.ndarray  # of the clusters

    @classmethod
    def of(cls, labels: Any, n_samples: int, noise: Any) -> "Clusters":
        codes, values = encode(labels)
        if len(codes) != n_samples:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: [{n_samples}, {len(codes)}]"
            )
        is_noise = np.array([value == noise for value in values.tolist()] if noise is not None else [], bool)
        k = len(values) - int(is_noise.sum())
        if k < len(values):
            codes = np.where(is_noise, k, np.cumsum(~is_noise) - 1)[codes]
        return cls(codes.astype(np.int32), np.bincount(codes)[:k])

    @property
    def n_members(self) -> int:
        return int(self.sizes.sum())

    @property
    def starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.sizes))

    @property
    def are_comparable(self) -> bool:
        return 1 < len(self.sizes) < self.n_members

    def subset(self, rows: np.ndarray) -> "Clusters":
        return Clusters.of(self.codes[rows], len(rows), len(self.sizes))

    def check_count(self, fewest: int = 2) -> None:
        k = len(self.sizes)
        if k < fewest or (fewest > 1 and not self.are_comparable):
            raise ValueError(
                f"Number of labels is {k}. Valid values are {fewest} to n_samples - 1 (inclusive)"
            )

    def sorted_rows(self, hints: np.ndarray | None = None) -> np.ndarray:
        """Return the rows that are not noise, by cluster, by any hints (cluster numbers), and by row."""
        n, k = len(self.codes), len(self.sizes) + 1
        keys = self.codes.astype(np.int64)
        if hints is not None and k * k * n < 2**63:
            keys = keys * k + hints
        keys *= n
        keys += np.arange(n)
        keys.sort()  # far faster than a stable argsort
        return keys[: self.n_members] % n


def scored_geometry(metric: Any, device: str, metric_params: dict[str, Any]) -> Geometry:
    check_parameters("a score", {"metric": METRIC, "device": DEVICE}, locals())
    return Geometry.of(metric, None, metric_params)


def _completed(graph: Any) -> np.ndarray:
    """Going sparse drops the zeros between copies of a row. Any other gap is unknown, and is not a 0."""
    n, advice = graph.shape[0], "Pass the rows and their metric."
    check_room(devices.cpu(), 8 * n * n, f"A score needs every distance, and holding {n:,} x {n:,}", advice)
    matrix = graph.toarray()
    firsts = host.first_copies(matrix)
    for row in range(n):
        unknown = firsts != firsts[row]
        unknown[graph.indices[graph.indptr[row] : graph.indptr[row + 1]]] = False
        if unknown.any():
            raise ValueError(
                f"A score needs every distance, but row {row} has none to row {unknown.argmax()}. {advice}"
            )
    return matrix


def scored_space(X: Any, metric: Any, device: str, metric_params: dict[str, Any]) -> Space:
    space = Space.of(X, scored_geometry(metric, device, metric_params), device)
    if issparse(space.points):
        space = space._replace(points=_completed(space.points))
    if not space.data and space.points.max() == np.inf:
        raise ValueError("A score needs every distance, and finite.")
    if (
        not space.data
        and space.points.diagonal().max() > 100 * np.finfo(space.points.dtype).eps * space.points[0].max()
    ):
        raise ValueError(
            "The precomputed distance matrix contains non-zero elements on the diagonal. "
            "Use np.fill_diagonal(X, 0)."
        )
    return space
