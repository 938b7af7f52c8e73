"""A card whose kernels can report a broken error bound without making the host wait for them."""

import numpy as np

from ..contract import Array
from .runtime import Runtime


class WatchedRuntime(Runtime):
    """Kernels set ``fault``; the next download raises, so no result that rests on them reaches the host."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.fault = self.zeros(1, np.int32)
        self.fault_unread = False  # set after each launch of a kernel that may set the flag

    def download(self, array: Array) -> np.ndarray:
        self.check()
        return super().download(array)

    def check(self) -> None:
        """Wait for any kernel that may set the flag, and raise if one has."""
        if self.fault_unread:
            self.fault_unread = False
            self.raise_if(bool(super().download(self.fault)[0]))

    def raise_if(self, faulted: bool) -> None:
        if faulted:
            self.fault = self.zeros(1, np.int32)
            raise RuntimeError(
                f"A fast distance on {self.name} ({self.card}) was outside its error bound, so labels could "
                "be wrong. Please report this with the output of `gpuclust check`, and use device='cpu'."
            )
