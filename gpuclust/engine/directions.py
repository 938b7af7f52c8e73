"""Rows as directions, also those too short to square.

Such a row is multiplied by a power of two, in a host copy of the block, which changes none of its digits.
"""

import numpy as np

from .contract import LARGEST_VALUE, Block


def short_rows(sphere: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of zeros in a block on the unit sphere, and the rows whose squares may underflow."""
    scales = sphere.device.download(sphere.scales)
    rows = np.flatnonzero((scales == 0) | (scales > LARGEST_VALUE))
    if not len(rows):
        return rows, rows
    has_direction = sphere.device.download(sphere.take(rows).X).any(axis=1)
    return rows[~has_direction], rows[has_direction]


def directions_of(block: Block) -> tuple[Block, np.ndarray]:
    """Return the points on the unit sphere, and the rows of zeros, which stay at its centre."""
    sphere, device = block.on_unit_sphere(), block.device
    zeros, short = short_rows(sphere)
    if not len(short):
        return sphere, zeros
    X = device.download(block.X).copy()
    X[short] = np.ldexp(X[short], -np.frexp(np.abs(X[short]).max(axis=1, keepdims=True))[1])
    weights = None if block.weights is None else device.download(block.weights)
    return device.block(device.upload(X)).weighted(weights).on_unit_sphere(), zeros
