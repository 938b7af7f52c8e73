"""Column statistics, the range of magnitudes and a sample of rows: one pass over the points, one wait."""

from typing import NamedTuple

import numpy as np

from ..contract import Array, Survey
from ..frame import sampled_rows
from .grids import BLOCK, BOTH_DTYPES, blocks_for_teams, n_parts, team_size
from .launcher import Kernel, c_type
from .runtime import Runtime

STRIPES = Kernel("survey.cu", "survey_stripes", BOTH_DTYPES)
COLUMNS = Kernel("survey.cu", "survey_columns", BOTH_DTYPES)

_MOST_THREADS = 1 << 17  # a thousand for each multiprocessor of a large card
_FEWEST_ROWS_PER_THREAD = 16


class Findings(NamedTuple):
    survey: Survey
    smallest: float  # the smallest magnitude above 0; 0 if there is none
    sample: np.ndarray  # the points at ``sampled_rows``


def examine(device: Runtime, X: Array, scales: Array | None) -> Findings:
    n, d = X.shape
    variant, sampled = (c_type(X.dtype),), sampled_rows(n)
    n_stripes = min(n_parts(n, _FEWEST_ROWS_PER_THREAD), n_parts(_MOST_THREADS, d))
    team = team_size(n_stripes)
    partials = device.empty((2, n_stripes, d), np.float64)
    report = device.zeros(2 + (2 + len(sampled)) * d, np.float64)
    stripes = X, scales, n, d, n_stripes, partials
    device.launch(
        STRIPES, variant, n_parts(n_stripes * d, BLOCK), BLOCK, *stripes, report[:2].view(np.uint64)
    )
    sampling = team, device.upload(sampled), len(sampled)
    device.launch(COLUMNS, variant, blocks_for_teams(d, team), BLOCK, *stripes, *sampling, report[2:])

    found = device.download(report)
    smallest = (-found[1:2].view(np.int64)).view(np.float64)
    columns = found[2:].reshape(-1, d)
    return Findings(Survey(float(found[0]), columns[0], columns[1]), float(smallest[0]), columns[2:])
