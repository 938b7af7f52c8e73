"""The order of OPTICS: n steps on the card, in linear memory, with one wait for thousands of them.

A step on narrow rows reads a few thousand boxes and the rows nearby. On wide rows it may read them all.
"""

import numpy as np

from ..contract import Array
from ..neighbors import Ordering
from .grids import n_parts
from .launcher import Kernel
from .places import full, gather
from .tasks import Finder

WALK_OPTICS = Kernel("optics.cu", "walk_optics", hot=True)

_MOST_CHUNKS = 8192  # of one block, as in optics.cu
_MOST_WARPS = 16
_CHUNK_ROWS = 64  # the fewest, on average
_STEPS_PER_WAIT = 4096
# One block takes its steps without a launch between them. That wins while a step reads little: where boxes
# prune well, or one multiprocessor gets through all the values in about the time of a launch.
_WIDEST_WELL_PRUNED, _MOST_VALUES_FOR_ONE_BLOCK = 4, 1 << 18


def reachability_order(finder: Finder, cores: Array, radius: float) -> Ordering:
    device, n, d = finder.points.device, finder.points.n, finder.points.d
    n_chunks, grid, threads = _shape(finder)
    rows = *finder.by_place, d, *finder.metric, finder.own.rows, *finder.leaves, finder.boxes
    given = *rows, gather(device, cores, finder.own.rows), radius
    state = n_chunks, device.empty((n_chunks, 3), np.uint64), full(device, n, np.inf, np.float64)
    bests = [device.empty((grid, 2), np.uint64) for _ in ("previous", "next")]
    results = device.empty(n, np.int64), device.empty(n, np.float64), full(device, n, -1, np.int64)
    n_steps = _STEPS_PER_WAIT if grid == 1 else 1
    for step in range(-1, n, n_steps):
        if step % _STEPS_PER_WAIT == _STEPS_PER_WAIT - 1 and step > 0:
            device.synchronize()  # keeps the queue short, so that an interrupt takes effect
        steps = step, min(step + n_steps, n)
        device.launch(WALK_OPTICS, (), grid, threads, *given, *state, *steps, *bests, *results)
        bests.reverse()
    return Ordering(*map(device.download, results))


def _shape(finder: Finder) -> tuple[int, int, int]:
    """Return the numbers of chunks, of blocks, and of threads in each."""
    n, d = finder.points.n, finder.points.d
    n_chunks = min(1 << (n // _CHUNK_ROWS).bit_length(), finder.leaves.n_leaves)
    if d <= _WIDEST_WELL_PRUNED or n * d <= _MOST_VALUES_FOR_ONE_BLOCK:
        return min(n_chunks, _MOST_CHUNKS), 1, 32 * min(n_parts(n_chunks, 4), _MOST_WARPS)
    grid = min(n_parts(n_chunks, 4), 4 * finder.points.device.n_multiprocessors)
    return n_chunks, max(grid, n_parts(n_chunks, _MOST_CHUNKS)), 4 * 32
