"""What a device's neighbour index must do. It finds pairs of points and consumes them; it stores none.

Every distance and radius here is *reduced*: for the Minkowski order p, the float64 sum of |difference| ** p
in column order without FMA, or the largest |difference| if p is infinite. For p = 1, 2 and infinity results
have exactly the reference's bits; for other orders a power may be off by rounding. A point is within a
radius if its distance is at most that, and is its own neighbour. Queries have our width, and either dtype.

Memory is linear in the rows. Duplicates, one huge dense cluster, sorted rows and far outliers must not make
narrow data take quadratic time. Results are the same on every run, unless a method says otherwise.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from .contract import Block

Array: TypeAlias = Any


class Clusters(NamedTuple):
    labels: Array  # int32 (n_samples,)
    core_rows: Array  # int64, ascending
    core_labels: Array  # int32, of those rows


class Links(NamedTuple):
    """An edge out of each component, on the host."""

    foreign: np.ndarray  # int32: the component that it leads to, or -1 for none
    rows: np.ndarray  # int32: its end inside
    others: np.ndarray  # int32: its end outside
    weights: np.ndarray


class Forest(Protocol):
    """Components under mutual reachability: an edge weighs the largest of its length and its ends' cores.

    At first each row is a component, numbered as the index likes.
    """

    def cheapest_edges(self) -> Links:
        """Return a cheapest edge out of each of two or more components; one of them may be left without.

        Unless the forest is ordered, which of several equally cheap edges may vary from run to
        run: the tree's weights, and the
        components that remain when it is cut at any height, do not depend on that.
        """

    def merge(self, renumbered: np.ndarray, n_components: int) -> None:
        """Make component c part of component ``renumbered[c]`` (int32)."""


class Ordering(NamedTuple):
    """On the host; the last two by row."""

    rows: np.ndarray  # int64
    reachability: np.ndarray
    predecessors: np.ndarray  # int64; -1 where the reachability is infinite


class Index(Protocol):
    def weights_within(self, radius: float, enough: float, queries: "Block | None" = None) -> Array:
        """Return the float64 weight within the radius of each query, or any value from ``enough`` up to it.

        None means our own rows. Here, and in ``radius_components``, weights may be negative.
        """

    def radius_components(self, radius: float, enough: float) -> Clusters:
        """Connect the core rows, which have ``enough`` weight within the radius, as DBSCAN does.

        Clusters are numbered by their first core row. Another row takes the lowest label of the core rows
        within the radius, or -1.
        """

    def lowest_within(self, queries: "Block", radius: float, labels: Array) -> Array:
        """Return the lowest of our rows' labels (int32, from 0) within the radius of each query, or -1."""

    def kth_distances(self, k: int, queries: "Block | None" = None) -> Array:
        """Return each query's distance to its k-th nearest row, for any k from 1 to n_samples.

        None means our own rows.
        """

    def nearest_rows(self, k: int, queries: "Block | None" = None) -> tuple[Array, Array]:
        """Return each query's k nearest rows (int32) and their distances, by distance and then by row."""

    def ward_nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for some of our rows (int64), the other row that is cheapest to merge with, and that cost.

        With the block's weights s and t, it is ``distance * (s * t / (s + t))``; ties go to the lower row.
        All are on the host. Only for p = 2, on two or more float64 rows with weights of at least 1.
        """

    def forest(self, cores: Array, ordered: bool = False) -> Forest:
        """Start Boruvka's algorithm. ``cores`` (float64) usually come from ``kth_distances``.

        If ``ordered``, edges of equal weight rank by their lower and then their higher row, so the tree is
        unique. That is asked only with cores of 0 on rows that all differ, where ties are few.
        """

    def nearest_reachable(self, queries: "Block", cores: Array) -> tuple[Array, Array]:
        """Return, for each query, the row (int64) with the least max(core, distance), and that value.

        Ties go to the lower row. Cores may be infinite; if all are, the row is -1.
        """

    def reachability_order(self, cores: Array, radius: float) -> Ordering:
        """Walk the rows as OPTICS does. For p = 2, compare and return the square roots of the values.

        The next row is the unvisited one of least reachability, the lower on a tie. Unless its core is
        infinite, it offers max(core, distance) to the unvisited rows within the radius, and becomes the
        predecessor of those for which that is strictly less.
        """

    def ball_sums(self, centers: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the weight within the radius of each float64 point, and the sum of weight * (row - point).

        All are on the host. Only for p = 2, on a block without scales.
        """
