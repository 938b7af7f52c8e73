"""Which tile loop serves which data, and in what shape.

The shapes come from register and shared-memory arithmetic (docs/cuda-kernels.md), not from a benchmark.
"""

from typing import NamedTuple

from .grids import round_up

TILE_THREADS = 128
CORE_ROWS = 128
TENSOR_ARCH = 80

# Under 8 features the padded halves would outgrow float32 input. Over 2^16 the bound settles nothing.
_TENSOR_WIDTHS = range(8, 2**16 + 1)


class TensorShape(NamedTuple):
    """The template arguments of TensorFilter."""

    rows: int
    cols: int
    depth: int

    @property
    def shared_bytes(self) -> int:
        return 4 * (2 * self.depth * (self.rows + self.cols) + 4 * self.cols)


def half_width(arch: int, n_features: int) -> int:
    """Return the padded width of the fp16 copies, or 0 if tensor cores are not to be used."""
    if arch < TENSOR_ARCH or n_features not in _TENSOR_WIDTHS:
        return 0
    return 16 if n_features <= 16 else round_up(n_features, 32)
