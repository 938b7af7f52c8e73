"""Scores between codes, and what they prove about the distances between their points.

A score plus the panel row's ``sq_norm`` is the squared distance between two codes x and c, but for
float32 rounding. With u = 2**-24, T the distance between the points and D that between the codes:

    narrow   direct differences: rounding moves D by under (d + 3) u D / 2
    wide     |x|^2 + |c|^2 - 2 x.c with an exact integer product: rounding moves D^2 by under
             4 u (|x| + |c|)^2 <= 32 u |x|^2 + 8 u D^2, since |c| <= |x| + D
    both     |T - D| <= radius(x) + radius(c), by the triangle inequality

radius(c) is at most the largest of any target, and also at most relative_radius * (|x| + T). The
second form keeps one far target from loosening every bound. Clamping only shortens distances, so
lower bounds survive it; upper bounds beyond TRUSTED are infinite. The constants below are at least
1.25 times what is needed, which covers the rounding of the bounds themselves and of the reference.
"""

from typing import NamedTuple

import numpy as np

from .codes import ROUNDOFF, TRUSTED, WIDEST_NARROW, n_coordinate_words, n_words, relative_radius
from .jit import inlined, routine
from .simd import (
    LANES,
    Vector,
    add_pair_products,
    add_sq_difference,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    sqrt,
    store,
    where,
)
from .tile import TILE_ROWS, tile

_OF_SQ_NORM = 40 * ROUNDOFF
_OF_DISTANCE = 24 * ROUNDOFF


class Filter(NamedTuple):
    n_features: int
    words: int
    relative_radius: float
    largest_radius: float  # of any target

    @classmethod
    def of(cls, n_features: int, radii: np.ndarray) -> "Filter":
        share = relative_radius(n_features)
        return cls(n_features, n_words(n_features), share / (1 - share), float(radii.max()))


def radii_of(codes: np.ndarray, n_codes: int, n_features: int) -> np.ndarray:
    """Return a view of the radii of flat codes."""
    words = n_words(n_features)
    return codes[n_coordinate_words.py_func(n_features) : n_codes * words : words]


@routine
def score(
    f: Filter, panel: np.ndarray, at: int, targets: np.ndarray, first: int, n: int, scores: np.ndarray
) -> None:
    """Write LANES scores for each of n targets from ``first``. Both arrays are padded to TILE_ROWS."""
    end, pitch = n_coordinate_words(f.n_features), f.words
    for j in range(first, first + n, TILE_ROWS):
        if f.n_features <= WIDEST_NARROW:
            zero = splat(np.float32(0), LANES)
            sums = tile(
                add_sq_difference,
                zero,
                LANES,
                (panel, at, LANES),
                (targets, j * pitch, 1),
                pitch,
                TILE_ROWS,
                end,
            )
            for i in range(TILE_ROWS):
                store(scores, (j + i) * LANES, sums[i])
        else:
            nought = splat(np.int32(0), LANES)
            dots = tile(
                add_pair_products,
                nought,
                LANES,
                (panel, at, LANES),
                (targets, j * pitch, 1),
                pitch,
                TILE_ROWS,
                end,
            )
            steps = load(panel, at + (end + 2) * LANES, LANES) * -2
            for i in range(TILE_ROWS):
                tail = (j + i) * pitch + end
                scaled = convert(dots[i], np.float32) * targets[tail + 2]
                store(scores, (j + i) * LANES, multiply_add(scaled, steps, targets[tail + 1]))


@inlined
def sq_norms(f: Filter, panel: np.ndarray, at: int) -> Vector:
    """Return what a panel's scores lack of being squared distances."""
    if f.n_features <= WIDEST_NARROW:
        return splat(np.float32(0), LANES)
    return load(panel, at + (f.words - 2) * LANES, LANES)


@inlined
def _error(f: Filter, panel: np.ndarray, at: int, distance: Vector) -> Vector:
    radius = load(panel, at + n_coordinate_words(f.n_features) * LANES, LANES)
    if f.n_features <= WIDEST_NARROW:  # this radius is over twice what the row needs, and covers the target
        return multiply_add(distance, _OF_DISTANCE, radius)
    reach = sqrt(sq_norms(f, panel, at)) + radius * 2 + distance
    return multiply_add(distance, _OF_DISTANCE, radius + minimum(reach * f.relative_radius, f.largest_radius))


@inlined
def lower_bound(f: Filter, panel: np.ndarray, at: int, scores: Vector) -> Vector:
    """Return framed distances that targets with at least these scores cannot be under."""
    distance = sqrt(maximum(multiply_add(sq_norms(f, panel, at), 1 - _OF_SQ_NORM, scores), 0))
    return distance - _error(f, panel, at, distance)


@inlined
def upper_bound(f: Filter, panel: np.ndarray, at: int, scores: Vector) -> Vector:
    """Return framed distances that targets with these scores cannot be over."""
    distance = sqrt(maximum(multiply_add(sq_norms(f, panel, at), 1 + _OF_SQ_NORM, scores), 0))
    return where(distance < TRUSTED, distance + _error(f, panel, at, distance), np.inf)


@inlined
def score_floor(f: Filter, panel: np.ndarray, at: int, distances: Vector) -> Vector:
    """Return scores under which targets are surely within these framed distances."""
    held = minimum(distances, TRUSTED / 2)
    reach = held - _error(f, panel, at, held)
    return where(reach > 0, multiply_add(reach, reach, sq_norms(f, panel, at) * (-1 - _OF_SQ_NORM)), -np.inf)


@inlined
def score_limit(f: Filter, panel: np.ndarray, at: int, distances: Vector) -> Vector:
    """Return the highest scores that targets within these framed distances can have."""
    reach = distances + _error(f, panel, at, distances)
    return multiply_add(reach, reach, sq_norms(f, panel, at) * (_OF_SQ_NORM - 1))
