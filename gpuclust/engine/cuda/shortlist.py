"""Rules out the Gaussians that are negligible for a row, by fp16 products with a proven error bound.

O(k d) time a row, or O(k d^2) for wide matrices. docs/cuda-mixtures.md derives the bound. The frame
comes from a sample of the rows, and affects speed alone.
"""

import enum
from typing import NamedTuple

import numpy as np

from ..contract import Array, Gaussians
from ..frame import sampled_rows
from .faults import WatchedRuntime
from .grids import BLOCK, BOTH_DTYPES, blocks_for_teams, n_parts, round_up, team_size
from .launcher import Kernel, c_type
from .pair_table import PairTable
from .tiles import TENSOR_ARCH, TILE_THREADS, TensorShape

LIFT_ROWS = Kernel("lifting.cu", "lift_rows", BOTH_DTYPES, hot=True)
LIFT_COMPONENTS = Kernel("lifting.cu", "lift_components")
ON_CORES = Kernel("shortlist.cu", "shortlist", [(False, False), (False, True)], hot=True)
ON_TENSOR_CORES = Kernel(
    "shortlist.cu",
    "shortlist",
    [(True, False), (True, True)],
    min_arch=TENSOR_ARCH,
    hot=True,
    tensor_cores=True,
)

_SHAPE = TensorShape(128, 64, 32)
_CORE_SHARED_BYTES = 2 * 8 * (_SHAPE.rows + _SHAPE.cols + 8) * 4  # CoreTile::Shared
_TYPICAL = 4.0  # as in lifting.cu
_CUT_MARGIN = 2.0**-10  # for the float32 rounding of a floor less the cut
_FEWEST_COMPONENTS = 4  # with fewer, there is too little to rule out
_WIDEST = 1 << 15  # the bound neglects the square of the summing error, which needs that to be small


class Form(enum.IntEnum):
    """As in lifting.cuh."""

    ROUND = 0
    QUADRATIC = 1
    WHITENED = 2


class Components(NamedTuple):
    """Gaussians on the card. Component j's whitener starts at element ``j * stride``."""

    means: Array
    whiteners: Array
    stride: int
    triangular: bool
    offsets: Array


class Lifting(NamedTuple):
    """How rows and components become vectors."""

    form: Form
    n_terms: int
    width: int

    @classmethod
    def of(cls, kind: str, k: int, d: int) -> "Lifting | None":
        """Return None where a shortlist would not pay."""
        if k < _FEWEST_COMPONENTS or d > _WIDEST:
            return None
        if kind == "spherical":
            form, n_terms = Form.ROUND, d
        elif kind == "diag":
            form, n_terms = Form.QUADRATIC, 2 * d
        else:
            form, n_terms = (Form.QUADRATIC, d + d * d) if d + d * d <= _SHAPE.depth else (Form.WHITENED, d)
        return cls(form, n_terms, round_up(n_terms, _SHAPE.depth))

    @property
    def bytes_a_row(self) -> int:
        return 2 * self.width + 12


def frame_for(model: Gaussians, sample: np.ndarray) -> np.ndarray:
    """Return an origin and a zoom for each column, from rows in which a few outliers do no harm."""
    (k, d), n = model.means.shape, len(sample)
    origin = np.sort(sample, axis=0)[n // 2]
    reaches = np.sort(np.abs(sample - origin), axis=0)[n * 7 // 8] / 2
    scales = model.whiteners
    if model.kind in ("full", "tied"):
        scales = np.broadcast_to(scales.diagonal(axis1=-2, axis2=-1), (k, d))
    scales = np.sort(np.abs(scales.reshape(k, -1)[sampled_rows(k)]), axis=0)
    sizes = np.maximum(reaches, 1 / np.maximum(scales[len(scales) // 2], 1e-150))
    return np.stack([origin, _TYPICAL / (np.full(d, sizes.max()) if model.kind == "spherical" else sizes)])


class Shortlist:
    """Marks, run by run, every pair that is within ``cut`` of its row's best, and usually few others.

    ``floors`` then holds a lower bound on each row's best.
    """

    def __init__(
        self,
        device: WatchedRuntime,
        table: PairTable,
        components: Components,
        lifting: Lifting,
        frame: np.ndarray,
        cut: float,
    ) -> None:
        self._device, self._table, self._lifting, self._cut = device, table, lifting, cut + _CUT_MARGIN
        uploaded = device.upload(frame)
        self._frame = uploaded[0], uploaded[1]
        self._rows = (
            device.empty((table.pitch, lifting.width), np.float16),
            device.empty((2, table.pitch), np.float32),
        )
        self.floors = device.empty(table.pitch, np.float32)
        self._columns = self._lift(components)

    def _lift(self, components: Components) -> tuple[Array, Array | None, Array, int, int]:
        device, (k, d), width = self._device, components.means.shape, self._lifting.width
        matrices = self._lifting.form == Form.WHITENED
        padded = round_up(k, _SHAPE.cols // _SHAPE.depth if matrices else _SHAPE.cols)
        lifted = (
            device.empty((padded, width if matrices else 1, width), np.float16),
            device.empty((padded, width), np.float32) if matrices else None,
            device.empty((4, padded), np.float32),
        )
        args = *components, k, d, *self._frame, *self._lifting, *lifted
        device.launch(LIFT_COMPONENTS, (), padded, BLOCK if matrices else 32, *args)
        return *lifted, k, padded

    def mark(self, X: Array) -> None:
        device, table, (form, n_terms, width) = self._device, self._table, self._lifting
        (n, d), team = X.shape, team_size(n_terms)
        args = X, n, d, team, *self._frame, *self._lifting, *self._rows, table.pitch
        device.launch(LIFT_ROWS, (c_type(X.dtype),), blocks_for_teams(n, team), BLOCK, *args)
        tensor = device.arch >= TENSOR_ARCH
        device.launch(
            ON_TENSOR_CORES if tensor else ON_CORES,
            (tensor, form == Form.WHITENED),
            n_parts(n, _SHAPE.rows),
            TILE_THREADS,
            *(*self._rows, n, table.pitch, *self._columns, n_terms, width, self._cut),
            *(table.values.view(np.float32), table.marks, self.floors),
            shared=_SHAPE.shared_bytes if tensor else _CORE_SHARED_BYTES,
        )
