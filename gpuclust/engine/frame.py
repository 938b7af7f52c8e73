"""An origin and a unit that put typical rows near 0 and 1, where low precision serves them best."""

import math
from typing import NamedTuple

import numpy as np

N_SAMPLED = 31


class Frame(NamedTuple):
    """Framed coordinates are ``(x - origin) * zoom``. A frame affects speed, never answers."""

    origin: np.ndarray
    zoom: float  # a power of two


def sampled_rows(n_samples: int) -> np.ndarray:
    """Return the evenly spaced rows that a frame is made from."""
    n = min(n_samples, N_SAMPLED)
    return np.arange(n_samples, 2 * n * n_samples, 2 * n_samples) // (2 * n)


def frame_of(sample: np.ndarray) -> Frame:
    """Return a frame for rows like these float64 ones, which a few far outliers do not disturb."""
    n, columns = len(sample), sample.T.copy()
    columns.sort()
    origin = columns[:, n // 4 : n - n // 4].sum(axis=1) / (n - n // 4 * 2)
    reaches = sorted(np.abs(sample - origin).max(axis=1).tolist())
    typical = reaches[n // 2] or reaches[-1] or np.abs(origin).max() or 1.0
    return Frame(origin, math.ldexp(1.0, min(-math.frexp(typical)[1], 500)))
