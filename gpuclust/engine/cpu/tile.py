"""The one tile loop: four rows against a panel, which holds one point in each lane.

A panel is stored column by column, so a reduction over the rows needs no shuffles.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .jit import inlined
from .simd import Vector, broadcast, load

TILE_ROWS = 4


@inlined
def tile(
    step: Callable[..., Any],
    start: Vector,
    panel: np.ndarray,
    panel_at: int,
    lanes: Any,
    rows: np.ndarray,
    rows_at: int,
    pitch: int,
    n_columns: int,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Fold ``step(sums, panel's column, row's element)`` over the columns, for four rows ``pitch`` apart."""
    a = b = c = d = start
    for column in range(n_columns):
        x, at = load(panel, panel_at + column * len(lanes), lanes), rows_at + column
        a = step(a, x, broadcast(rows, at, lanes))
        b = step(b, x, broadcast(rows, at + pitch, lanes))
        c = step(c, x, broadcast(rows, at + 2 * pitch, lanes))
        d = step(d, x, broadcast(rows, at + 3 * pitch, lanes))
    return a, b, c, d
