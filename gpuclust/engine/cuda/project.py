"""Rows in other coordinates: O(n m d) time, and no memory but the result."""

import numpy as np

from ..contract import Array, LinearMap
from .grids import n_parts
from .launcher import Kernel
from .places import any_dtype
from .points import Points
from .tiles import TILE_THREADS

PROJECT = Kernel("project.cu", "project", hot=True)


def projected(points: Points, mapping: LinearMap) -> Array:
    device, m = points.device, len(mapping.axes)
    projections = device.empty((points.n, m), np.float64)
    args = *any_dtype(points), points.n, points.d, *map(device.upload, mapping), m, projections
    device.launch(PROJECT, (), n_parts(points.n, TILE_THREADS), TILE_THREADS, *args)
    return projections
