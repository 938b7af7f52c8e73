"""A card's side of the contract."""

from ..contract import Array, Block, Moments, Move
from .block import CudaBlock
from .centers import move_centers
from .faults import WatchedRuntime
from .points import Points


class CudaDevice(WatchedRuntime):
    def block(self, X: Array) -> Block:
        return CudaBlock(self, Points(self, X))

    def move_centers(self, centers: Array, moments: Moments, spherical: bool) -> Move:
        return move_centers(self, centers, moments, spherical)
