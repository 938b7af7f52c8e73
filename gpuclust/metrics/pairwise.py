"""The matrix of distances between two sets of rows."""

from typing import Any

import numpy as np

from ..engine.arrays import as_dtype, home_of
from ..engine.contract import Array, Block
from ..engine.directions import directions_of
from ..engine.distance_gate import admit_distances
from ..engine.gate import Admitted, admit
from ..engine.rows import host_points
from ..parameters import DEVICE, check_parameters
from .called import call_on_pairs, rows_for
from .geometry import METRIC, Geometry
from .gower import stacked

_RULES = {"metric": METRIC, "device": DEVICE}
_ADVICE = "Pass the rows of X a slice at a time."


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    device: str = "auto",
    **metric_params: Any,
) -> Array:
    """Return the distance from each row of X to each row of Y.

    Distances are right to 1e-4 of their own size in float32 and 1e-9 in float64, however far the
    rows lie from the origin. Equal rows give exactly 0.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features)
    Y : array-like of shape (n_samples_Y, n_features), default=None
        None means X, and gives an exactly symmetric matrix.
    metric : str, Gower or callable, default="euclidean"
        As for :class:`DBSCAN`. Gower's ranges and Mahalanobis's covariance come from X and Y together,
        unless they are given. Under "cosine", a row of zeros is 1 from every other.
    n_jobs : int, default=None
        Has no effect: all cores are used, up to ``OMP_NUM_THREADS``.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    **metric_params
        Such as ``p``, ``VI`` or ``period``.

    Returns
    -------
    array of shape (n_samples_X, n_samples_Y)
        On X's device; float32 if both inputs are, and float64 otherwise.
    """
    check_parameters("pairwise_distances", _RULES, locals())
    Y = None if Y is X else Y
    geometry = Geometry.of(metric, None, metric_params).reading(X, Y)
    if geometry.metric == "precomputed":
        return home_of(X).upload(admit_distances(X, None, reset=False))
    if geometry.metric == "callable":
        rows, others = rows_for(X, device), None if Y is None else rows_for(Y, device, "Y")
        return home_of(X).upload(call_on_pairs(geometry.options["function"], rows, others))
    if gower := geometry.options.get("gower"):
        home, points = home_of(X), gower.coordinates(X if Y is None else stacked(X, Y))
        data, other = _admit_both(points[: len(X)], None if Y is None else points[len(X) :], device)
        data = data._replace(home=home)
    else:
        data, other = _admit_both(X, Y, device)
        geometry = geometry.fitted(_together(data, other) if geometry.metric == "mahalanobis" else data)
    with np.errstate(over="ignore"):
        found = _distances(geometry, data, other)
    if data.dtype == np.float32:
        _check_float32(found, geometry, data, max(each.survey.largest for each in (data, other or data)))
    return data.deliver(found)


def _check_float32(found: Array, geometry: Geometry, data: Admitted, largest: float) -> None:
    too_small = geometry.metric == "sqeuclidean" and 0 < largest < 1e-18
    if too_small or (largest > 1e15 and data.rows.device.download(found).max() == np.inf):
        raise ValueError(
            f"Values near {largest:g} have distances past float32's range: pass float64, or rescale them."
        )


def _admit_both(X: Any, Y: Any, device: str) -> tuple[Admitted, Admitted | None]:
    data = admit(X, device, results_like=np.float32)
    if Y is None:
        return data, None
    other = admit(Y, data.rows.device.name, results_like=data.dtype, name="Y")
    if other.rows.n_features != data.rows.n_features:
        raise ValueError(
            "Incompatible dimension for X and Y matrices: "
            f"X.shape[1] == {data.rows.n_features} while Y.shape[1] == {other.rows.n_features}"
        )
    return data if other.dtype == data.dtype else admit(X, device, results_like=other.dtype), other


def _together(data: Admitted, other: Admitted | None) -> Admitted:
    return (
        admit(np.vstack([host_points(each.rows.whole()) for each in (data, other)]), "cpu") if other else data
    )


def _distances(geometry: Geometry, data: Admitted, other: Admitted | None) -> Array:
    m, measure = (other or data).rows.n_samples, geometry.measure
    data.check_room(m, _ADVICE)
    if geometry.metric == "cosine":
        sphere = directions_of(data.rows.whole())[0]
        return sphere.cosine_distances(other and directions_of(other.rows.whole())[0])
    block = geometry.points(data)
    others: Block | None = other and geometry.points(other)
    by_products = measure.p == 2 and measure.terms is None and measure.finish in ("none", "root", "half")
    if data.dtype != (block.X.dtype if by_products else np.float64):
        data.check_room(3 * m, _ADVICE)  # for a float64 result on the way
    if not by_products:
        found = block.distances(others or block, measure)
    elif measure.finish == "half":
        found = block.cosine_distances(others)
    else:
        found = block.pairwise(others, squared=measure.finish == "none")
    return as_dtype(found, data.dtype)
