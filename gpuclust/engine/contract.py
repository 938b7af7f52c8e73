"""What a device must be able to do with one block of rows. Algorithms use nothing else.

The *reference distance* between two points is the float64 sum of their squared differences, taken
in column order without FMA. Every decision equals the one that it gives, with ties to the lower
index. Sums are float64 in an order fixed by the shapes alone, or integers, so they repeat bit for bit.

``Array`` is a C-contiguous array on the device; ``np.ndarray`` is on the host. No primitive alters
its arguments. Centres are always float64 with shape (n_clusters, n_features), and labels int32.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .neighbors import Index

Array: TypeAlias = Any

# The gate refuses larger magnitudes, so that sums of squares stay finite in float64.
LARGEST_VALUE = 1e140

# Seeding treats two candidates as tied when their costs agree to this share of the lower one.
# Exact ties are common (two outliers that each cover the other), and rounding must not settle them.
SEED_TIE = 1e-12

# Relative accuracy of distance *values*, by the dtype of the result.
DISTANCE_TOLERANCE = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-9}

FINISHES = "none", "root", "half", "arc", "tanimoto"  # of a Measure, in the order that devices number them

NEGLIGIBLE = {np.dtype(np.float32): 1e-10, np.dtype(np.float64): 1e-20}


class Survey(NamedTuple):
    """Unweighted column statistics of the points, on the host."""

    largest: float  # the largest magnitude; NaN or inf if any value is not finite
    means: np.ndarray
    variances: np.ndarray  # accurate far from the origin too


class Moments(NamedTuple):
    """What the rows of each cluster add up to. Moments of several blocks add."""

    weights: Array  # float64 (n_clusters,); exactly 0 where no row of positive weight belongs
    residuals: Array  # float64 (n_clusters, n_features): the sum of weight * (row - centre)
    n_moved: Array  # int64 (1,): rows whose label differs from the previous call's; all at first


class Move(NamedTuple):
    """New centres, and what the host needs to decide whether to go on."""

    centers: Array
    sq_shift: float  # summed over the centres
    n_moved: int
    n_empty: int  # clusters of weight 0


class Gaussians(NamedTuple):
    """A mixture, in float64 on the host.

    A row's joint log-density with component j is ``offsets[j] - |W_j (x - means[j])|^2 / 2``, where the
    whitener W_j is lower triangular ("full": (k, d, d); "tied": (d, d)), diagonal ("diag": (k, d)) or
    a number ("spherical": (k,)). An offset may be -inf.
    """

    kind: str
    means: np.ndarray
    whiteners: np.ndarray
    offsets: np.ndarray
    # Of per-row results. Wherever the rows lie and however ill-conditioned W is, log-densities are right
    # to 1e-5 of max(1, their size) for float32 and to float64 rounding otherwise. A responsibility
    # under NEGLIGIBLE[dtype] may be taken as 0.
    dtype: np.dtype


class Fuzzy(NamedTuple):
    """Fuzzy c-means: a row's memberships are in proportion to its squared distances ** (-1 / (m - 1)).

    A row that lies on some means is shared equally by those. It counts in a cluster's statistics with
    its membership ** m, and its objective is the sum of those times its squared distances.
    """

    means: np.ndarray
    m: float
    dtype: np.dtype  # memberships are right to 1e-5 / (m - 1) for float32


class Statistics(NamedTuple):
    """Sums of weight * responsibility * ..., in float64 on the host. Those of several blocks add.

    A residual is a row less its component's anchor. A scatter is the sum of residuals' outer products:
    whole and symmetric ("full"; "tied" adds up the components), their diagonals ("diag"), their traces
    ("spherical"), or an empty array (Fuzzy). Whole ones keep float64 accuracy in every direction, so that
    collinear float32 columns give the float64 fit.
    """

    weights: np.ndarray  # (k,)
    residuals: np.ndarray  # (k, d)
    scatter: np.ndarray  # shaped like the kind's whiteners
    objective: float  # the weighted sum of the rows' log-likelihoods, or of their fuzzy objectives


class Measure(NamedTuple):
    """A distance: the reduced distance of order p (see ``neighbors``), put through a monotone function.

    ``finish`` is "none", "root" (the p-th), "half", "arc": 2 asin(min(sqrt(reduced) / 2, 1)), or
    "tanimoto": 2 reduced / (n_features + reduced).
    """

    p: float
    finish: str
    terms: np.ndarray | None = None  # see ``terms``


class LinearMap(NamedTuple):
    """``axes @ (row - origin) + offsets``, in float64 on the host. There is at least one axis."""

    origin: np.ndarray
    axes: np.ndarray  # (m, n_features)
    offsets: np.ndarray


class Groups(NamedTuple):
    """Of a block's points, on its device."""

    labels: Array  # int32, from 0
    n_groups: int
    floors: Array  # float64, finite
    caps: Array  # float64, at least the floors; may be infinite


class Spread(NamedTuple):
    """How far each row lies from the groups: float64 (n_samples,), on the device."""

    own_sums: Array  # of the distances to its own group's rows
    farthest: Array  # the largest of those
    foreign_means: Array  # the least mean distance to another group's rows; None unless asked for


class Partition(Protocol):
    """The labels of one block through a run of Lloyd's algorithm.

    It may keep bounds and running sums between calls to skip settled rows. Neither may change a
    label, and a far outlier that joins and then leaves a cluster must not spoil that cluster's sum.
    """

    def assign(self, centers: Array) -> Moments:
        """Give each row its nearest centre, however the centres have moved. Never waits for the device."""

    def labels_for(self, centers: Array) -> Array:
        """Return the labels of the latest call, which had these centres."""


class Seeder(Protocol):
    """Each row's squared distance to its closest seed, right to float64 rounding."""

    def draw(self, uniforms: Array) -> Array:
        """Return an int64 row for each float64 in [0, 1), by inverting the running sum of the costs.

        That is the first row whose running sum exceeds ``uniform * total``; never one that costs 0.
        A row costs its weight times its squared distance to the closest seed. Before the first seed,
        and when those costs are all 0, it costs its weight.
        """

    def add_best(self, candidates: Array) -> None:
        """Make a seed of the first candidate that leaves a total cost within SEED_TIE of the lowest."""

    def chosen(self) -> np.ndarray:
        """Return the seeds' rows, in order. The only call that waits for the device."""


class Block(Protocol):
    """At least one row on one device. Row i is the point ``float64(X[i]) * scales[i]``."""

    device: "Device"
    X: Array  # float32 or float64, (n_samples, n_features)
    weights: Array | None  # float64 (n_samples,), not negative; None means 1
    scales: Array | None  # float64 (n_samples,); None means 1

    def survey(self) -> Survey:
        """Describe the columns of the points. The only primitive that accepts non-finite values."""

    def on_unit_sphere(self) -> "Block":
        """Return a block that shares X, with scales of 1 / sqrt(reference distance to the origin).

        A row at distance 0 gets scale 0.
        """

    def weighted(self, weights: np.ndarray | None) -> "Block":
        """Return a block of the same points with other weights."""

    def take(self, indices: np.ndarray | Array) -> "Block":
        """Return an unweighted copy of the given points. Indices are int64, here or on the host."""

    def pairwise(self, other: "Block | None", squared: bool) -> Array:
        """Return distances to the points of ``other``, which has our dtype, in that dtype.

        They (and their squares) are right to DISTANCE_TOLERANCE wherever the dtype can hold them, and
        0 between equal points. None means our own points, and gives an exactly symmetric matrix.
        """

    def cosine_distances(self, other: "Block | None") -> Array:
        """Return half the squared ``pairwise`` of blocks on the unit sphere, or 1 where a scale is 0.

        With None, the diagonal is 0 all the same.
        """

    def projected(self, mapping: LinearMap) -> Array:
        """Return the float64 (n_samples, m) images of the points: equal for equal points, in any block."""

    def nearest(self, centers: Array) -> Array:
        """Return the label of each row's nearest centre."""

    def own_sq_distances(self, centers: Array, labels: Array) -> Array:
        """Return each row's float64 squared distance to its centre, right to rounding."""

    def inertia(self, centers: Array, labels: Array) -> float:
        """Return the weighted sum of ``own_sq_distances``."""

    def residuals(self, centers: Array, labels: Array) -> Array:
        """Return each cluster's float64 sum of weight * (row - centre), in time linear in the rows."""

    def partition(self, n_clusters: int) -> Partition:
        """Start a run of Lloyd's algorithm."""

    def seeder(self, n_seeds: int, n_trials: int) -> Seeder:
        """Start choosing ``n_seeds`` seeds, each from at most ``n_trials`` candidates."""

    def index(self, p: float, terms: np.ndarray | None = None) -> Index:
        """Prepare to find neighbours by the Minkowski distance of order p > 0, or by a table of ``terms``."""

    def distances(self, other: "Block", measure: Measure) -> Array:
        """Return the float64 matrix of distances to points of either dtype, by the reference's arithmetic."""

    def condensed(self, measure: Measure) -> np.ndarray:
        """Return the upper triangle of our own ``distances``, row by row, on the host.
        We have 2 rows or more.
        """

    def capped_sums(self, queries: "Block", measure: Measure, groups: Groups) -> tuple[Array, Array]:
        """Sum each query's float64 distances d to our points, times their weights, in two parts.

        The first, (n_queries, n_groups), sums ``min(d, cap) - min(d, floor)`` over each group.
        The second, (n_queries,), sums ``min(d, floor)`` over all points.
        """

    def group_distances(self, measure: Measure, starts: np.ndarray, foreign: bool) -> Spread:
        """Measure groups of consecutive rows: group g is those from ``starts[g]`` to ``starts[g + 1]``.

        Starts are int64 and rise strictly from 0 to n_samples; there may be any number. Weights are ignored.
        Results are right to DISTANCE_TOLERANCE of X's dtype, and 0 where all their distances are.
        Without ``foreign`` there are no foreign means; with it there are two groups or more.
        """

    def gaussian_sums(self, gamma: float, vectors: Array) -> Array:
        """Multiply float64 (n_samples, b) vectors by exp(-gamma * squared distances), without its diagonal.

        That matrix is exactly symmetric, right to 1e-12, and 0 where the exponent is under -700.
        """

    # The rest serve soft clustering, on blocks without scales. Only ``responsibilities`` and a given
    # table may take memory in proportion to n_samples * n_components.

    def expectations(
        self, model: Gaussians | Fuzzy, anchors: np.ndarray, kind: str | None = None
    ) -> Statistics:
        """Return the statistics of the model's responsibilities about (k, d) anchors, usually its means.

        ``kind`` asks Gaussians for another kind of scatter than their own.
        """

    def statistics(self, memberships: Array, anchors: np.ndarray, kind: str) -> Statistics:
        """Return the statistics of given labels, or of a float64 (n_samples, k) table. The objective is 0."""

    def responsibilities(self, model: Gaussians | Fuzzy) -> Array:
        """Return the (n_samples, k) posteriors or memberships."""

    def log_likelihoods(self, model: Gaussians, joint: bool) -> Array:
        """Return each row's log-density under the mixture or, if ``joint``, with its likeliest component."""

    def likeliest(self, model: Gaussians) -> Array:
        """Return the label of each row's highest joint log-density, as float64 decides it.

        Identical components tie to the lower; others that agree to float64 rounding may go either way.
        """


class Device(Protocol):
    """A processor and its memory. Safe to share between threads."""

    name: str  # "cpu" or "cuda:N"

    def upload(self, array: np.ndarray) -> Array:
        """Return the array on this device; it may share memory with the argument."""

    def download(self, array: Array) -> np.ndarray:
        """Return the array on the host; it may share memory with the argument.

        Raises if an earlier kernel has found one of its error bounds broken.
        """

    def free_memory(self) -> int:
        """Return the bytes that could be allocated now."""

    def feed(self, arrays: Iterable[np.ndarray], dtype: np.dtype) -> Iterator[Array]:
        """Yield host arrays on this device, in a dtype. Each is fetched while the one before is in use."""

    def block(self, X: Array) -> Block:
        """Wrap rows that are on this device already."""

    def move_centers(self, centers: Array, moments: Moments, spherical: bool) -> Move:
        """Move each centre by ``residuals / weights``, with one wait for the device.

        A centre of weight 0 stays. If ``spherical``, the result is scaled to length 1, and a centre
        whose new position has length 0 stays.
        """
