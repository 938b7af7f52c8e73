"""The matrix of distances between two sets of rows."""

from typing import Any

import numpy as np

from ..engine.contract import Array
from ..engine.gate import admit
from ..parameters import DEVICE, check_parameters, one_of

_RULES = {"metric": one_of("euclidean", "l2", "sqeuclidean"), "device": DEVICE}


def pairwise_distances(
    X: Any, Y: Any = None, metric: str = "euclidean", *, n_jobs: int | None = None, device: str = "auto"
) -> Array:
    """Return the distance from each row of X to each row of Y.

    Distances are right to 1e-4 of their own size in float32 and 1e-9 in float64, however far the
    rows lie from the origin. Equal rows give exactly 0.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features)
    Y : array-like of shape (n_samples_Y, n_features), default=None
        None means X, and gives an exactly symmetric matrix.
    metric : {"euclidean", "l2", "sqeuclidean"}, default="euclidean"
    n_jobs : int, default=None
        Has no effect: all cores are used, up to ``OMP_NUM_THREADS``.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Returns
    -------
    array of shape (n_samples_X, n_samples_Y)
        On X's device; float32 if both inputs are, and float64 otherwise.
    """
    check_parameters("pairwise_distances", _RULES, locals())
    data, other = admit(X, device, results_like=np.float32), None
    if Y is not None and Y is not X:
        second = admit(Y, data.rows.device.name, results_like=data.dtype, name="Y")
        if second.rows.n_features != data.rows.n_features:
            raise ValueError(
                "Incompatible dimension for X and Y matrices: "
                f"X.shape[1] == {data.rows.n_features} while Y.shape[1] == {second.rows.n_features}"
            )
        if second.dtype != data.dtype:
            data = admit(X, device, results_like=second.dtype)
        other = second.rows.whole()
    data.check_room(
        data.rows.n_samples if other is None else len(other.X), "Pass the rows of X a slice at a time."
    )
    return data.deliver(data.rows.map(lambda block: block.pairwise(other, squared=metric == "sqeuclidean")))
