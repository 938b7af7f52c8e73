"""Steps of LOBPCG (Knyazev 2001) in an orthonormal basis (Duersch, Shao, Yang and Gu 2018).

Spare vectors speed it up where the last wanted eigenvalue is close to the next. SciPy's cannot carry any, as
it insists that all converge. For b vectors, O(n b^2) time a step and O(n b) memory.
"""

from collections.abc import Callable

import numpy as np

from ..engine import host
from ..engine.host import tall

Operator = Callable[[np.ndarray], np.ndarray]

_MOST_PASSES = 6
_HARMLESS = 1e4  # times a rounding error


class Subspace:
    """Approximates a symmetric operator's lowest eigenvectors among those orthogonal to ``flat``'s columns.

    The basis has three blocks: the approximations, the directions of their last step, and new directions.
    """

    def __init__(self, times: Operator, flat: np.ndarray, start: np.ndarray) -> None:
        n, b = start.shape
        self._times, self._flat, self._small = times, flat[None], np.empty((0, 0))
        self._basis, self._images = (host.sparse.vectors(3 * n, b).reshape(3, n, b) for _ in range(2))
        self.add(start)

    @property
    def vectors(self) -> np.ndarray:
        return self._basis[0]

    @property
    def values(self) -> np.ndarray:
        return self._small.diagonal()[: self._basis.shape[2]]

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return them, valid until the next step, and their lengths."""
        spare = self._images[2:]
        spare[:] = self._images[0]
        tall.mix(self._basis[:1], -np.diag(self.values), spare, kept=1.0)
        return spare[0], np.sqrt(tall.crossed(spare, spare[0]).diagonal())

    def add(self, directions: np.ndarray) -> None:
        """Move to the best vectors that the basis and these directions span."""
        b = directions.shape[1]
        m = len(self._small) // b
        basis, images = self._basis[: m + 1], self._images[: m + 1]
        basis[m] = directions
        self._orthonormalise(basis[:m], basis[m:])
        images[m] = self._times(basis[m])
        small = np.pad(self._small, (0, b))
        small[:, -b:] = tall.crossed(basis, images[m])
        values, factors = np.linalg.eigh(small, "U")
        # Of the rest, keep what spans the old approximations together with the new ones.
        kept = np.zeros((len(small), min(len(small), 2 * b)))
        kept[:b, :b], kept[b:, b:] = np.eye(b), np.linalg.qr(factors[:b, b:].T)[0]
        for stack in (basis, images):
            tall.mix(stack, factors @ kept, stack[:2])
        self._small = kept.T * values @ kept

    def _orthonormalise(self, known: np.ndarray, new: np.ndarray) -> None:
        """A direction that was nearly spanned already leaves rounding noise, which a later pass cleans."""
        for _ in range(_MOST_PASSES):
            removed = 0.0
            for stack in (self._flat, known)[: 1 + bool(len(known))]:
                overlaps = tall.crossed(stack, new[0])
                tall.mix(stack, -overlaps, new, kept=1.0)
                removed += (overlaps**2).sum(axis=0)
            products = tall.crossed(new, new[0])
            lengths = np.sqrt(products.diagonal()) + 1e-150
            values, axes = np.linalg.eigh(products / np.outer(lengths, lengths))
            values = np.maximum(values, 1e-14)
            tall.mix(new, axes / np.outer(lengths, np.sqrt(values)), new)
            if (1 + (np.sqrt(removed) / lengths).max()) / values[0] < _HARMLESS:
                return
