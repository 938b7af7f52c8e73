"""A metric or a measure as kernels take it. See metric.cuh and measure.cuh."""

from typing import NamedTuple

from ..contract import FINISHES, Array, Measure
from .runtime import Runtime


class Metric(NamedTuple):
    p: float
    terms: Array | None = None

    @classmethod
    def on(cls, device: Runtime, measure: Measure) -> "Metric":
        return cls(float(measure.p), None if measure.terms is None else device.upload(measure.terms))

    @property
    def is_euclidean(self) -> bool:
        return self.p == 2 and self.terms is None


EUCLIDEAN = Metric(2.0)


def measure_args(device: Runtime, measure: Measure) -> tuple[float, Array | None, int]:
    """Return the arguments p, terms and finish."""
    return *Metric.on(device, measure), FINISHES.index(measure.finish)
