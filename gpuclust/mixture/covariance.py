"""From a component's sums to its covariance and whitener, for each ``covariance_type``. All float64."""

import math
from typing import NamedTuple

import numpy as np

from ..engine import host
from ..engine.contract import Gaussians, Statistics

KINDS = ("full", "tied", "diag", "spherical")
_NOISE = 2.0**-44  # of a column's variance: a pivot under this is rounding error
_SQ_RESOLUTION = 2.0**-100  # of a squared mean: so is a variance under this
_WORST_CANCELLATION = 2.0**10


class Parameters(NamedTuple):
    kind: str
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    whiteners: np.ndarray  # scikit-learn's precisions_cholesky_, transposed

    def gaussians(self, dtype: np.dtype) -> Gaussians:
        k, d = self.means.shape
        log_dets = np.log(diagonals(self.kind, self.whiteners, k, d)).sum(axis=1)
        with np.errstate(divide="ignore"):
            offsets = np.log(self.weights) + log_dets - d / 2 * math.log(2 * math.pi)
        return Gaussians(self.kind, self.means, self.whiteners, offsets, dtype)


def is_matrix(kind: str) -> bool:
    return kind in ("full", "tied")


def shape_of(kind: str, k: int, d: int) -> tuple[int, ...]:
    return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]


def n_free_parameters(kind: str, k: int, d: int) -> int:
    spread = math.prod(shape_of(kind, k, d))
    return (spread // d * (d + 1) // 2 if is_matrix(kind) else spread) + k * d + k - 1


def diagonals(kind: str, array: np.ndarray, k: int, d: int) -> np.ndarray:
    """Return the (k, d) diagonals that covariances or whiteners stand for."""
    stored = array.diagonal(axis1=-2, axis2=-1).reshape(-1, d) if is_matrix(kind) else array.reshape(k, -1)
    return stored if stored.shape == (k, d) else np.broadcast_to(stored, (k, d))


def covariances_of(
    kind: str, sums: Statistics, counts: np.ndarray, reg_covar: float
) -> tuple[np.ndarray, bool]:
    """Return covariances about the new means, reusing the scatter's memory.

    Also tell whether the means are so far from the anchors that the subtraction has eaten too many digits.
    """
    (k, d), result = sums.residuals.shape, sums.scatter
    roots = sums.residuals / np.sqrt(counts)[:, None]
    totals = {
        "full": counts[:, None, None],
        "tied": counts.sum(),
        "diag": counts[:, None],
        "spherical": counts * d,
    }[kind]
    before = diagonals(kind, result, k, d).copy()
    if kind == "full" and d > 64:
        for matrix, root in zip(result, roots, strict=True):  # one temporary matrix, not k
            matrix -= root[:, None] * root
    else:
        result -= np.einsum(
            {"full": "ki,kj->kij", "tied": "ki,kj->ij", "diag": "ki,ki->ki", "spherical": "ki,ki->k"}[kind],
            roots,
            roots,
        )
    divisor = totals if kind == "tied" else totals.reshape(k, 1)
    cancelled = (before > _WORST_CANCELLATION * (diagonals(kind, result, k, d) + reg_covar * divisor)).any()
    result /= totals
    variances = np.einsum("...ii->...i", result) if is_matrix(kind) else result
    variances[...] = np.maximum(variances, 0) + reg_covar
    return result, bool(cancelled)


def whiteners_of(kind: str, covariances: np.ndarray, means: np.ndarray, reg_covar: float) -> np.ndarray:
    """Return the whiteners, or name a component that has none.

    No pivot is truly under ``reg_covar``, so with any at all, one that rounding has lost is raised to
    the noise level. That keeps collinear columns of any size from failing.
    """
    k, d = means.shape
    variances = diagonals(kind, covariances, k, d)
    floors = np.maximum(_NOISE * variances, reg_covar or _SQ_RESOLUTION * means**2)
    if is_matrix(kind):
        matrices = covariances.reshape(-1, d, d)
        found, singular = host.whiteners(matrices, floors if kind == "full" else floors.min(axis=0)[None])
    else:
        with np.errstate(divide="ignore"):
            found, singular = 1 / np.sqrt(covariances), (variances <= floors).any(axis=1)
    if not reg_covar and singular.any():
        which = (
            "the shared covariance" if kind == "tied" else f"the covariance of component {singular.argmax()}"
        )
        raise ValueError(
            "Fitting the mixture model failed because some components have ill-defined empirical covariance "
            "(for instance caused by singleton or collapsed samples). Try to decrease the number of "
            f"components, increase reg_covar, or scale the input data. Here {which} is singular."
        )
    return found.reshape(covariances.shape)


def whiteners_of_precisions(kind: str, precisions: np.ndarray) -> np.ndarray:
    """Return lower triangular W with W^T W equal to the precisions, or refuse those that have none."""
    if not is_matrix(kind):
        if not (precisions > 0).all():
            raise ValueError(f"'{kind} precision' should be positive")
        return np.sqrt(precisions)
    refusal = ValueError(f"'{kind} precision' should be symmetric, positive-definite")
    if not np.allclose(precisions, precisions.swapaxes(-1, -2), atol=1e-7 * np.abs(precisions).max()):
        raise refusal
    try:
        reversed_factor = np.linalg.cholesky(precisions[..., ::-1, ::-1])
    except np.linalg.LinAlgError:
        raise refusal from None
    return np.ascontiguousarray(reversed_factor[..., ::-1, ::-1].swapaxes(-1, -2))


def precisions_of(kind: str, whiteners: np.ndarray) -> np.ndarray:
    return whiteners.swapaxes(-1, -2) @ whiteners if is_matrix(kind) else whiteners**2
