"""Every pair's true distance lies within the filters' bounds, on inputs built to break them.

The tensor cores' rounding is an assumption until this has passed on a real card, where it runs larger.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests import emulator

pytest.importorskip("cupy")

from gpuclust.engine.cuda.launcher import Kernel
from gpuclust.engine.cuda.nearest import NearestSearch, Tally
from gpuclust.engine.cuda.points import Frame, Points
from gpuclust.engine.cuda.tiles import TensorShape

NARROW, WIDE = TensorShape(128, 64, 16), TensorShape(256, 64, 32)
PROBE = str(Path(__file__).with_name("filter_probe.cu"))
PROBE_TENSOR = Kernel(PROBE, "probe_tensor", [NARROW, WIDE], min_arch=80)
PROBE_CORES = Kernel(PROBE, "probe_cores", [("float",), ("double",)])

N_ROWS, N_CENTERS, WIDTHS = (
    (70, 40, [16, 64, 200]) if emulator.installed() else (600, 130, [8, 16, 17, 64, 128, 200, 784, 4096])
)


def just_below_midpoints(rng, n, d):
    """Each coordinate rounds to fp16 by almost half a unit, all in one direction."""
    return rng.choice([-1, 1], (n, 1)) * (16 + (rng.integers(0, 4, (n, d)) + 0.4999) / 64)


def one_large_product(rng, n, d):
    """The other products fall just under the last place of the running sum, where truncation drops them."""
    X = np.full((n, d), 1.0) * rng.choice([0.25, 0.3535, 0.4995, 0.707], (n, 1))
    X[:, 0] = 2048 * rng.choice([-1, 1], n)
    return X


def denormal_halves(rng, n, d):
    return rng.uniform(0, 2.0**-13, (n, d)) * rng.choice([-1, 1], (n, 1))


def around_the_box(rng, n, d):
    X = rng.standard_normal((n, d))
    X[:, 0] = rng.choice([-1, 1], n) * 2.0 ** rng.uniform(12, 17, n)
    return X


CASES = {
    "normal": lambda rng, n, d: 5 * rng.standard_normal((n, d)),
    "cancelling": lambda rng, n, d: 100 + rng.standard_normal((n, d)) * 10.0 ** rng.uniform(-4, 0, (n, 1)),
    "exact in fp16": lambda rng, n, d: (2047 - rng.integers(0, 3, (n, d))) / 16,
    "every scale": lambda rng, n, d: rng.standard_normal((n, d)) * 10.0 ** rng.uniform(-25, 17, (n, 1)),
    "midpoints": just_below_midpoints,
    "one large product": one_large_product,
    "denormal halves": denormal_halves,
    "around the box": around_the_box,
}
cases = pytest.mark.parametrize("case", CASES)


class Seen(NamedTuple):
    scores: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    highest_scores: np.ndarray


class Probe:
    """Runs a filter in the identity frame, so that a case decides exactly what gets rounded."""

    def __init__(self, device, case, d, dtype=np.float64):
        both = CASES[case](np.random.default_rng(d), N_ROWS + N_CENTERS, d)
        X, centers = both[:N_ROWS].astype(dtype), both[N_ROWS:]
        self.device, self.points = device, Points(device, device.upload(X))
        self.points.frame = Frame(device.zeros(d, np.float64), 1.0)
        self.distances = cdist(X, centers)
        search = NearestSearch(self.points, N_CENTERS, skipping=False)
        self.tally = device.download(search.run(device.upload(centers)))
        self.rows, self.centers = self.points.packed, search._centers

    def on_tensor_cores(self):
        width, rows, centers = self.points.half_width, self.rows, self.centers
        shape = NARROW if width == 16 else WIDE
        extremes = self.tally[[Tally.LONGEST, Tally.LARGEST_RESIDUAL]].astype(np.uint32).view(np.float32)
        operands = rows.halves, rows.biases, rows.residuals, centers.halves, centers.biases
        args = N_ROWS, *operands, N_CENTERS, width, *extremes
        return self._launch(PROBE_TENSOR, shape, shape.rows, args, shape.shared_bytes)

    def on_cores(self):
        args = *self.points.args, *self.points.frame, self.rows.lengths, self.centers.singles, N_CENTERS
        return self._launch(PROBE_CORES, (self.points.c_type,), 128, args, 0)

    def _launch(self, kernel, variant, tile_rows, args, shared):
        above = self.device.upload(np.nextafter(self.distances.astype(np.float32), np.float32(np.inf)))
        seen = self.device.empty((N_ROWS, N_CENTERS, 4), np.float32)
        self.device.launch(kernel, variant, -(-N_ROWS // tile_rows), 128, *args, above, seen, shared=shared)
        return Seen(*np.moveaxis(self.device.download(seen).astype(np.float64), 2, 0))


def check_bounds(seen, distances):
    bounded = np.isfinite(seen.upper).any(axis=1)  # the search trusts no lower bound of any other row
    assert bounded.any()
    assert (seen.lower <= distances)[bounded].all()
    assert (distances <= seen.upper).all()
    assert (seen.scores <= seen.highest_scores).all()


@cases
@pytest.mark.parametrize("d", WIDTHS)
def test_tensor_filter(tensor_card, case, d):
    probe = Probe(tensor_card, case, d)
    seen = probe.on_tensor_cores()
    check_bounds(seen, probe.distances)

    # The accumulation alone, which the slack for rounding the inputs would otherwise hide.
    rows = tensor_card.download(probe.rows.halves).astype(np.float64)
    centers = tensor_card.download(probe.centers.halves)[:N_CENTERS].astype(np.float64)
    lengths = np.linalg.norm(rows, axis=1)[:, None] + np.linalg.norm(centers, axis=1)
    allowed = (rows.shape[1] // 16 * 20 + 4) * 2.0**-23 * lengths**2
    assert (np.abs(seen.scores - cdist(rows, centers, "sqeuclidean")) <= allowed).all()


@cases
@pytest.mark.parametrize(("d", "dtype"), [(3, np.float32), (3, np.float64), (WIDTHS[-1], np.float32)])
def test_core_filter(cuda, case, d, dtype):
    probe = Probe(cuda, case, d, dtype)
    check_bounds(probe.on_cores(), probe.distances)


def test_the_bands_are_narrow_on_ordinary_data(tensor_card):
    probe = Probe(tensor_card, "normal", 64)
    for seen, share in [(probe.on_tensor_cores(), 2e-3), (probe.on_cores(), 3e-5)]:
        assert (seen.upper - seen.lower <= share * probe.distances).all()


def test_the_check_notices_a_bound_without_the_rows_rounding(tensor_card):
    probe = Probe(tensor_card, "midpoints", 16)
    probe.rows.residuals.fill(0)
    with pytest.raises(AssertionError):
        check_bounds(probe.on_tensor_cores(), probe.distances)
