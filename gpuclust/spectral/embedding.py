"""The lowest eigenvectors of a normalised Laplacian (Shi and Malik 2000), by LOBPCG.

Those of eigenvalue 0 are the graph's pieces, and are written down, not searched for.
"""

import warnings

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from ..engine import host
from .laplacians import Laplacian
from .lobpcg import Subspace

_MOST_SOLVED_DENSELY = 400
_FEWEST_SPARE = 3
_STEPS_BEFORE_DEAR_INVERSE, _MOST_STEPS = 40, 1000
# A residual means nothing until it is small beside the eigenvalues, which on a long curve are tiny.
_SHARE_OF_EIGENVALUE, _LOOSEST, _TIGHTEST = 2.5e-2, 1e-4, 1e-10


def embed(
    laplacian: Laplacian, n_vectors: int, tolerance: float | None, random: np.random.RandomState
) -> np.ndarray:
    """Return each row's coordinates: at least one for each piece."""
    pieces, n = laplacian.pieces, len(laplacian.pieces)
    roots = np.sqrt(np.where(laplacian.degrees > 0, laplacian.degrees, 1))
    flat = np.zeros((n, pieces.max() + 1))
    flat[np.arange(n), pieces] = roots
    flat /= flat.max(axis=0)
    flat /= np.linalg.norm(flat, axis=0)
    vectors, n_wanted = flat, n_vectors - flat.shape[1]
    if n_wanted > 0 and n <= max(_MOST_SOLVED_DENSELY, 8 * n_vectors):
        matrix = (
            laplacian.entries()
            if laplacian.entries
            else laplacian.times(np.eye(n, host.sparse.padded(n)))[:, :n]
        )
        matrix += 3 * flat @ flat.T
        vectors = np.hstack([flat, linalg.eigh(matrix, subset_by_index=(0, n_wanted - 1))[1]])
    elif n_wanted > 0:
        vectors = np.hstack([flat, _iterate(laplacian, flat, n_wanted, tolerance, random)])
    coordinates = vectors / roots[:, None]
    coordinates /= np.abs(coordinates).max()
    return coordinates if laplacian.order is None else coordinates[laplacian.order.argsort()]


def _iterate(
    laplacian: Laplacian,
    flat: np.ndarray,
    n_wanted: int,
    tolerance: float | None,
    random: np.random.RandomState,
) -> np.ndarray:
    n_vectors = host.sparse.padded(n_wanted + _FEWEST_SPARE + n_wanted // 8)
    subspace = Subspace(laplacian.times, flat, random.random_sample((len(flat), n_vectors)) - 0.5)
    inverse = None
    for step in range(_MOST_STEPS):
        residuals, lengths = subspace.residuals()
        residual, highest = lengths[:n_wanted].max(), subspace.values[n_wanted - 1]
        goal = tolerance or min(max(_SHARE_OF_EIGENVALUE * highest, _TIGHTEST), _LOOSEST)
        if residual <= goal:
            break
        if step == _STEPS_BEFORE_DEAR_INVERSE * laplacian.inverse_is_dear:
            inverse = laplacian.inverse()
        subspace.add(inverse(residuals) if inverse else residuals)
    else:
        warnings.warn(
            f"The eigenvectors reached a residual of {residual:.1e}, not {goal:.1e}. The graph is nearly in "
            'pieces: lower gamma, or use affinity="nearest_neighbors".',
            ConvergenceWarning,
            stacklevel=4,
        )
    return subspace.vectors[:, :n_wanted]
