"""Each cluster's cheapest partner by Ward's rule, in linear memory.

At one cost, a small partner lies farther away than a large one. The tree knows the least size in each node.
A filter has one reach for a whole sweep, and with mixed sizes would rule out nothing, so wide rows are
searched in *bands* of like size, each from the best partner of those before.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..contract import Array
from .cells import Cells
from .metric import EUCLIDEAN
from .places import flagged, full, gather, scatter
from .points import Points
from .tasks import Finder, Job, Kind, Queries, Selection, summarise
from .tree import WIDEST, Tree

_BANDS_PER_OCTAVE = 4  # a squared reach is then at most 19% too long
_FEWEST_BAND_ROWS = 256  # fewer are not worth their own launches


def cheapest_partners(
    points: Points, weights: Array | None, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    device, n = points.device, points.n
    weights = full(device, n, 1, np.float64) if weights is None else weights
    finder, searches = _searches(points, device.download(weights))
    asked = np.zeros(n, np.int32)
    asked[rows] = 1
    selection = Selection.of(flagged(device, gather(device, device.upload(asked), finder.own.rows)))
    summary = summarise(finder, finder.own.rows, gather(device, weights, finder.own.rows))
    partners, costs = full(device, n, -1, np.int32), full(device, n, np.inf, np.float64)
    for least_size, search in searches:
        search(
            Job(Kind.WARD, least_size, summary=summary, values=costs, found=partners), finder.own, selection
        )
    partners, costs = (device.download(scatter(device, each, finder.own.rows)) for each in (partners, costs))
    return partners[rows].astype(np.int64), costs[rows]


def _searches(
    points: Points, sizes: np.ndarray
) -> tuple[Finder, list[tuple[float, Callable[[Job, Queries, Selection], None]]]]:
    """Return a finder, and searches that together cover its rows, each with the least size that it meets."""
    if points.d <= WIDEST:
        tree = Tree(points, EUCLIDEAN)
        return tree, [(sizes.min(), tree.search)]
    bands = bands_of(sizes)
    cells, least = Cells(points, EUCLIDEAN, bands), np.full(bands.max() + 1, np.inf)
    np.minimum.at(least, bands, sizes)
    return cells, [(size, partial(cells.search, band=band)) for band, size in enumerate(least)]


def bands_of(sizes: np.ndarray) -> np.ndarray:
    """Return int32 bands that rise with the sizes. A band has like sizes, or few rows."""
    steps = (_BANDS_PER_OCTAVE * np.log2(sizes)).astype(np.intp)
    bands, band, n_rows = [], 0, 0
    for count in np.bincount(steps).tolist():
        if count and n_rows and max(count, n_rows) >= _FEWEST_BAND_ROWS:
            band, n_rows = band + 1, 0
        bands.append(band)
        n_rows += count
    return np.array(bands, np.int32)[steps]
