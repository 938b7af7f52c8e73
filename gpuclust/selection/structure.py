"""Whether rows hold real clusters: a sample is compared with featureless rows of the same spread.

Any method cuts noise into pieces with a fair silhouette, so no fixed threshold can tell. The featureless rows
are uniform, which cuts better than a Gaussian does; this follows the gap statistic (Tibshirani et al. 2001).
"""

from typing import NamedTuple

import numpy as np

from ..centroid.kmeans import KMeans
from ..centroid.kmedoids import KMedoids
from ..engine import host
from ..engine.gate import admit
from ..engine.rows import host_points
from ..engine.terms import BLANK
from ..metrics.clusters import Clusters
from ..metrics.geometry import Geometry
from ..metrics.silhouette import silhouettes
from ..metrics.space import Space

_SAMPLED, _SAMPLED_A_CLUSTER = 1000, 40
_N_DRAWS = 3
_N_NEIGHBORS = 10
_MOST_CATEGORIES = 12
# Uniform boxes, discs and triangles, and Gaussians, of 1 to 100 columns, stay clear of these.
_ERRORS, _LEAST_GAIN = 4.0, 0.06  # of the silhouette: in standard errors, and as a share
_MOST_CROSSING, _CROSSING_ERRORS = 0.45, 6.0  # the second between roots of counts, whose spread is constant
_EUCLIDEAN = Geometry.of("euclidean")
_WEAKEST_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's, for given distances, which have no featureless version


class Cut(NamedTuple):
    """How good a partition looks."""

    silhouette: float
    error: float  # of that mean
    crossing: float  # the share of near neighbours that it parts, over the share that random labels would

    @classmethod
    def of(cls, space: Space, labels: np.ndarray) -> "Cut":
        clusters, n = Clusters.of(labels, space.n_samples, None), space.n_samples
        if not clusters.are_comparable:
            return cls(0, 0, 1)
        values = silhouettes(space, clusters)
        near = space.device.download(space.new_index().nearest_rows(min(_N_NEIGHBORS + 1, n))[0])[:, 1:]
        parted = (clusters.codes[near] != clusters.codes[:, None]).sum() + 1
        error = values.std() * (n + 10 * len(clusters.sizes)) ** 0.5 / n  # rows of small clusters covary
        return cls(values.mean(), error, parted / near.size / (1 - ((clusters.sizes / n) ** 2).sum()))


def _featureless(X: np.ndarray, geometry: Geometry, random: np.random.RandomState) -> list[np.ndarray]:
    if geometry.has_means:
        centred = X - X.mean(axis=0)
        variances = np.linalg.eigvalsh(centred.T @ centred if len(X) > X.shape[1] else centred @ centred.T)
        return list(random.uniform(-1, 1, (_N_DRAWS, len(X), len(variances))) * np.sqrt(variances.clip(0)))
    return [_shuffled(X, geometry, random) for _ in range(_N_DRAWS)]


def _shuffled(X: np.ndarray, geometry: Geometry, random: np.random.RandomState) -> np.ndarray:
    """Categories, flags and blanks keep their shares, and other columns become uniform."""
    columns = [random.permutation(column) for column in X.T]
    for column in columns:
        values = column[present := column > BLANK]
        if len(np.unique(values)) > _MOST_CATEGORIES and geometry.metric != "hamming":
            column[present] = random.uniform(values.min(), values.max(), len(values))
    return np.column_stack(columns)


def _plainest_cut(space: Space, k: int, random: np.random.RandomState) -> Cut:
    k = min(k, len(np.unique(host.first_copies(space.points.X))))
    if space.geometry.has_means:
        labels = KMeans(k, n_init=3, random_state=random, device="cpu").fit_predict(space.data)
    else:
        labels = KMedoids(k, init="k-medoids++", random_state=random).fit_predict(space)
    return Cut.of(space, labels)


def has_structure(
    space: Space, labellings: dict[int, np.ndarray], random: np.random.RandomState, stretchy: bool
) -> bool:
    """Whether, at any of these k, the rows cut better than featureless ones, by these labels or ours.

    If the clusters may be ``stretchy``, as a mixture's are, whitened rows get a try too.
    """
    rows = np.sort(random.permutation(space.n_samples)[: max(_SAMPLED, _SAMPLED_A_CLUSTER * max(labellings))])
    sample, labellings = space.subset(rows, None), {k: labels[rows] for k, labels in labellings.items()}
    if not space.data:
        return any(Cut.of(sample, labels).silhouette > _WEAKEST_SILHOUETTE for labels in labellings.values())
    X = host_points(sample.points)
    if _beats_chance(X, space.geometry, labellings, random):
        return True
    if not stretchy:
        return False
    axes, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return _beats_chance(axes[:, lengths >= 1e-9 * lengths[0]], space.geometry, labellings, random)


def _beats_chance(
    X: np.ndarray, geometry: Geometry, labellings: dict[int, np.ndarray], random: np.random.RandomState
) -> bool:
    def space_of(points: np.ndarray) -> Space:
        data = admit(points, "cpu")
        return Space(_EUCLIDEAN if geometry.has_means else geometry, data.rows.whole(), data, None, data.home)

    real, fakes = space_of(X), [space_of(each) for each in _featureless(X, geometry, random)]
    for k, labels in labellings.items():
        found, chance = (
            _plainest_cut(real, k, random),
            Cut(*np.mean([_plainest_cut(fake, k, random) for fake in fakes], axis=0)),
        )
        if found.silhouette - chance.silhouette > max(
            _ERRORS * chance.error, _LEAST_GAIN * chance.silhouette
        ):
            return True
        crossing = min(found.crossing, Cut.of(real, labels).crossing)
        fewer = (chance.crossing**0.5 - crossing**0.5) * (len(X) * _N_NEIGHBORS) ** 0.5
        if crossing < _MOST_CROSSING * chance.crossing and fewer > _CROSSING_ERRORS:
            return True
    return False
