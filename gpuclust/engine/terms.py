"""Distances whose columns each have a rule of their own: angles, categories, flags and blanks.

A table of terms is a float64 (n_features, 6) array on the host, with a ``Term`` in each row. For a pair's
values a and b in one column:

- the gap is ``min(|a - b|, period - |a - b|)``;
- the column *counts* if ``min(a, b) > blank`` and ``max(a, b) > absent``;
- its term is ``min(gap * factor, cap)`` if it counts and the gap is over 0, and else 0.

Under order 1, the reduced distance is the sum of the terms over the sum of the counting columns' weights.
If none counts, it is 0 between equal rows and 1 between others. Under order 2 only the periods may differ
from the defaults, and it is the sum of the squared gaps. Sums run in column order, without FMA.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

BLANK = -(2.0**100)  # stands for a missing value, since trees cannot sort NaN
LIGHTEST = 1e-100  # of the weights

# Devices add this to the weights where unequal values do not count. Any real weight rounds it away.
UNLIKE = 2.0**-900


class Term(NamedTuple):
    factor: float = 1.0  # infinite for categories, so that any gap reaches the cap
    cap: float = math.inf
    weight: float = 1.0
    period: float = math.inf  # values lie from 0 to it
    blank: float = -math.inf  # or BLANK
    absent: float = -math.inf  # or 0, for flags that count only where one is set


def table_of(terms: Iterable[Term]) -> np.ndarray:
    return np.array(list(terms), np.float64)
