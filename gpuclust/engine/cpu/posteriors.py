"""Turning a (k, rows) table of squared distances into responsibilities or memberships, in place."""

from typing import NamedTuple

import numpy as np

from .elementary import exp, log
from .jit import kernel
from .mahalanobis import WIDTH
from .simd import bits, load, maximum, minimum, multiply_add, splat, store, where


class RowResults(NamedTuple):
    objectives: np.ndarray  # log-likelihoods, or fuzzy objectives
    tops: np.ndarray  # the highest joint log-densities
    labels: np.ndarray  # whose they are, as floats


@kernel
def gaussian(
    table: np.ndarray, start: int, stop: int, offsets: np.ndarray, cut: float, out: RowResults
) -> None:
    """Log-sum-exp. Components more than ``cut`` under the best get 0; if that is 0, only find the best."""
    k, pitch = table.shape
    for at in range(start, stop, WIDTH):
        top, label, total = splat(-np.inf, WIDTH), splat(0.0, WIDTH), splat(0.0, WIDTH)
        for j in range(k):
            joint = multiply_add(load(table, j * pitch + at, WIDTH), -0.5, offsets[j])
            label, top = where(joint > top, j, label), maximum(joint, top)
        store(out.tops, at, top)
        store(out.labels, at, label)
        if not cut:
            continue
        for j in range(k):
            below = multiply_add(load(table, j * pitch + at, WIDTH), -0.5, offsets[j]) - top
            share = where(below > -cut, exp(below), 0.0) if bits(below > -cut) else splat(0.0, WIDTH)
            store(table, j * pitch + at, share)
            total = total + share
        store(out.objectives, at, top + log(total))
        inverse = 1 / total
        for j in range(k):
            store(table, j * pitch + at, load(table, j * pitch + at, WIDTH) * inverse)


@kernel
def fuzzy(table: np.ndarray, start: int, stop: int, m: float, raised: bool, out: RowResults) -> None:
    """Leave memberships or, if ``raised``, their m-th powers. Ratios to the nearest cannot overflow."""
    k, pitch = table.shape
    for at in range(start, stop, WIDTH):
        nearest, total = splat(np.inf, WIDTH), splat(0.0, WIDTH)
        for j in range(k):
            nearest = minimum(load(table, j * pitch + at, WIDTH), nearest)
        for j in range(k):
            square = load(table, j * pitch + at, WIDTH)
            share = ratio = where(square > nearest, nearest / square, 1.0)
            if m != 2:
                share = where(ratio > 1e-300, exp(log(maximum(ratio, 1e-300)) * (1 / (m - 1))), 0.0)
            store(table, j * pitch + at, share * ratio if raised else share)
            total = total + share
        factor = exp(log(total) * -m)
        store(out.objectives, at, nearest * total * factor)
        if not raised:
            factor = 1 / total
        for j in range(k):
            store(table, j * pitch + at, load(table, j * pitch + at, WIDTH) * factor)
