"""The one tile loop: four rows against a panel, which holds one point in each lane.

A panel is stored column by column, so a reduction over the rows needs no shuffles.
"""

from typing import Any

import numpy as np

from .jit import by_type, inlined
from .orders import ORDERS, add_pair, closed, opened
from .simd import Vector, broadcast, load

TILE_ROWS = 4

# A step is an instruction, or one of the orders.
_apply = by_type(
    {None: lambda step, sums, x, y, column: step(sums, x, y)}
    | dict.fromkeys(ORDERS, lambda step, sums, x, y, column: add_pair(step, sums, x, y, column))
)


@inlined
def tile(
    step: Any,
    start: Vector,
    lanes: Any,
    panel: tuple[np.ndarray, int, int],
    rows: tuple[np.ndarray, int, int],
    pitch: int,
    n_rows: int,
    n_columns: int,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Fold ``step(sums, panel's column, row's element)`` over the columns, for four rows ``pitch`` apart.

    An operand is an array, an offset and the step between columns. Past ``n_rows``, the last row repeats.
    """
    (across, panel_at, panel_step), (down, at, row_step) = panel, rows
    second, third, fourth = min(1, n_rows - 1) * pitch, min(2, n_rows - 1) * pitch, min(3, n_rows - 1) * pitch
    a = b = c = d = opened(step, start)
    for column in range(n_columns):
        x = load(across, panel_at, lanes)
        a = _apply(step, a, x, broadcast(down, at, lanes), column)
        b = _apply(step, b, x, broadcast(down, at + second, lanes), column)
        c = _apply(step, c, x, broadcast(down, at + third, lanes), column)
        d = _apply(step, d, x, broadcast(down, at + fourth, lanes), column)
        panel_at, at = panel_at + panel_step, at + row_step
    return closed(step, a), closed(step, b), closed(step, c), closed(step, d)
