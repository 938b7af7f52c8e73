"""Work on the centres alone, in O(k d): room for their packed copies, and moving them."""

from typing import NamedTuple

import numpy as np

from ..contract import Array, Moments, Move
from .faults import WatchedRuntime
from .grids import BLOCK, blocks_for_teams, round_up, team_size
from .launcher import Kernel
from .points import Points

MOVE_CENTERS = Kernel("move.cu", "move_centers")


class PackedCenters(NamedTuple):
    """See PackedCenters in frame.cuh."""

    singles: Array
    halves: Array | None
    biases: Array | None
    width: int

    @classmethod
    def empty(cls, points: Points, count: int, tile_cols: int) -> "PackedCenters":
        device, padded, width = points.device, round_up(count, tile_cols), points.half_width
        return cls(
            singles=device.empty((padded, points.d), np.float32),
            halves=device.empty((padded, width), np.float16) if width else None,
            biases=device.empty(padded, np.float32) if width else None,
            width=width,
        )


def move_centers(device: WatchedRuntime, centers: Array, moments: Moments, spherical: bool) -> Move:
    k, d = centers.shape
    team = team_size(d)
    grid = blocks_for_teams(k, team)
    moved, report = device.empty((k, d), np.float64), device.empty((1 + grid, 2), np.float64)
    device.fault_unread = False  # the report carries the flag
    device.launch(
        MOVE_CENTERS, (), grid, BLOCK, centers, *moments, k, d, team, spherical, device.fault, moved, report
    )
    found = device.download(report)
    (fault, n_moved), (sq_shift, n_empty) = found[0], found[1:].sum(axis=0)
    device.raise_if(bool(fault))
    return Move(moved, float(sq_shift), int(n_moved), int(n_empty))
