"""The points of a block, and what is derived from them once, on first use, for all that work on them.

The filters' copies take 12 bytes a row, and halves that are never larger than the input.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..contract import Array
from ..frame import frame_of
from .faults import WatchedRuntime
from .grids import BLOCK, BOTH_DTYPES, blocks_for_teams, team_size
from .launcher import Kernel, c_type
from .survey import Findings, examine
from .tiles import half_width

PACK_ROWS = Kernel("pack.cu", "pack_rows", BOTH_DTYPES)

# Typical coordinates near 16 are far from both ends of fp16's normal range, 2^-14 to 2^15.
_HALF_ZOOM = 16.0
# Below it, underflow in the reference distance stays under UNDERFLOW_DISTANCE of error_bound.cuh.
_LARGEST_ZOOM = 2.0**440


class Frame(NamedTuple):
    """Framed coordinates are ``(x - origin) * zoom``."""

    origin: Array
    zoom: float


class BitRange(NamedTuple):
    """Every value is a multiple of 2^bottom, and below 2^top in magnitude."""

    bottom: int
    top: int

    @classmethod
    def between(cls, smallest: float, largest: float, precision: int) -> "BitRange":
        """Cover values of ``precision`` bits whose magnitudes, if not 0, lie between the two."""
        return cls(math.frexp(smallest)[1] - precision, math.frexp(largest)[1])


class PackedRows(NamedTuple):
    """See pack_rows. All but the lengths are None where tensor cores are not used."""

    lengths: Array
    halves: Array | None
    biases: Array | None
    residuals: Array | None


class Points:
    """``source`` has all these points among its own. Its frame and range serve, which saves a wait."""

    def __init__(
        self, device: WatchedRuntime, X: Array, scales: Array | None = None, source: "Points | None" = None
    ) -> None:
        self.device, self.X, self.scales, self._source = device, X, scales, source
        self.n, self.d = X.shape
        self.c_type = c_type(X.dtype)
        self.team = team_size(self.d)
        self.half_width = half_width(device.arch, self.d)
        self.args = X, scales, self.n, self.d  # how most kernels' parameters begin

    @cached_property
    def findings(self) -> Findings:
        return examine(self.device, self.X, self.scales)

    @cached_property
    def frame(self) -> Frame:
        if self._source:
            return self._source.frame
        origin, zoom = frame_of(self.findings.sample)
        if self._are_float32:
            origin = origin.astype(np.float32).astype(np.float64)
        return Frame(self.device.upload(origin), min(zoom * _HALF_ZOOM, _LARGEST_ZOOM))

    @cached_property
    def bit_range(self) -> BitRange:
        if self._source:
            return self._source.bit_range
        found = self.findings
        return BitRange.between(found.smallest, found.survey.largest, 24 if self._are_float32 else 53)

    @cached_property
    def packed(self) -> PackedRows:
        device, n, width = self.device, self.n, self.half_width
        packed = PackedRows(
            lengths=device.empty(n, np.float32),
            halves=device.empty((n, width), np.float16) if width else None,
            biases=device.empty(n, np.float32) if width else None,
            residuals=device.empty(n, np.float32) if width else None,
        )
        self.launch_teams(PACK_ROWS, n, *self.args, self.team, *self.frame, *packed, width)
        return packed

    def launch_teams(self, kernel: Kernel, n_items: int, *args: object) -> None:
        """Launch the kernel's variant for our dtype, with a team for each item."""
        self.device.launch(kernel, (self.c_type,), blocks_for_teams(n_items, self.team), BLOCK, *args)

    @property
    def _are_float32(self) -> bool:
        return self.X.dtype == np.float32 and self.scales is None
