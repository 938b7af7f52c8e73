"""The lowest eigenvectors of a normalised Laplacian (Shi and Malik 2000), by SciPy's LOBPCG.

Those of eigenvalue 0 are the graph's pieces, and are written down, not searched for.
"""

import warnings

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import lobpcg
from sklearn.exceptions import ConvergenceWarning

from .laplacians import Laplacian

_MOST_SOLVED_DENSELY = 400
_STARTING_STEPS, _STEPS_A_TRY, _MOST_TRIES = 10, 40, 25
# A residual means nothing until it is small beside the eigenvalues, which on a long curve are tiny.
_SHARE_OF_EIGENVALUE, _LOOSEST, _TIGHTEST = 5e-2, 1e-4, 1e-10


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
        matrix = laplacian.entries() if laplacian.entries else laplacian.times(np.eye(n))
        matrix += 3 * flat @ flat.T
        vectors = np.hstack([flat, linalg.eigh(matrix, subset_by_index=(0, n_wanted - 1))[1]])
    elif n_wanted > 0:
        vectors = np.hstack(
            [flat, _iterate(laplacian, flat, _start(laplacian, flat, n_wanted, random), tolerance)]
        )
    coordinates = vectors / roots[:, None]
    coordinates /= np.abs(coordinates).max()
    return coordinates if laplacian.order is None else coordinates[laplacian.order.argsort()]


def _start(
    laplacian: Laplacian, flat: np.ndarray, n_wanted: int, random: np.random.RandomState
) -> np.ndarray:
    """Return random vectors, improved by a few steps of preconditioned inverse iteration if those are cheap.

    Spare vectors make that converge where the last wanted eigenvalue is close to the next. LOBPCG cannot
    have any, as it would insist on their converging too.
    """
    inverse = None if laplacian.inverse_is_dear else laplacian.inverse()
    if inverse is None:
        return random.standard_normal((len(flat), n_wanted))
    x = random.standard_normal((len(flat), n_wanted + 3 + -(n_wanted + 3) % 8))
    for step in range(_STARTING_STEPS):
        x -= flat @ (flat.T @ x)
        products = laplacian.times(x)
        try:
            values, rotation = linalg.eigh(x.T @ products, x.T @ x)
        except linalg.LinAlgError:  # the lowest modes have swamped the rest, and rounding spans those
            x = linalg.qr(x, mode="economic")[0]
            continue
        x = x @ rotation
        if step < _STARTING_STEPS - 1:
            x -= inverse(products @ rotation - x * values)
    return x[:, :n_wanted]


def _iterate(
    laplacian: Laplacian, flat: np.ndarray, vectors: np.ndarray, tolerance: float | None
) -> np.ndarray:
    inverse, goal = None if laplacian.inverse_is_dear else laplacian.inverse(), tolerance or _LOOSEST
    # LOBPCG warns its caller that it has not converged yet. Under catch_warnings, fits in two threads would
    # restore each other's filters, and leave the whole process silenced.
    warnings.filterwarnings("ignore", category=UserWarning, module=f"{__name__}$")
    for _ in range(_MOST_TRIES):
        values, vectors, history = lobpcg(
            laplacian.times,
            vectors,
            M=inverse,
            Y=flat,
            tol=goal,
            maxiter=_STEPS_A_TRY,
            largest=False,
            retResidualNormsHistory=True,
        )
        residual, goal = (
            np.max(history[-1]),
            tolerance or min(max(_SHARE_OF_EIGENVALUE * values.max() / 2, _TIGHTEST), _LOOSEST),
        )
        if residual <= (tolerance or 2 * goal):
            return vectors
        inverse = inverse or laplacian.inverse()
    warnings.warn(
        f"The eigenvectors reached a residual of {residual:.1e}, not {goal:.1e}. The graph is nearly in "
        'pieces: lower gamma, or use affinity="nearest_neighbors".',
        ConvergenceWarning,
        stacklevel=4,
    )
    return vectors
