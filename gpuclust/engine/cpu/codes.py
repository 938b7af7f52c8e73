"""Low-precision copies of points, for the filter. Each is a row of 32-bit words.

Narrow points keep their framed coordinates as float32. Wide points are rounded to int16 multiples
of a step of their own, two to a word: half the memory and twice the multiplications a cycle, and
the dot product of two codes is an exact integer. After the coordinates come:

    radius     how far the code may lie from the point; infinite for a point that had to be clamped
    sq_norm    of the code (wide only)
    step       (wide only)
"""

import math

import numpy as np

from ..frame import Frame
from .buffers import scratch
from .jit import inlined, kernel, routine
from .points import Points, factor
from .simd import (
    LANES,
    REGISTER,
    absolute,
    convert,
    largest,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    rint,
    splat,
    store,
    store_first,
    total,
    transpose,
)

WIDEST_NARROW = 12
ROUNDOFF = 2.0**-24
TRUSTED = 2.0**38  # framed lengths up to here are clear of the clamp, and their squares of overflow
_CLAMP = 4 * TRUSTED
_UNDERFLOW = 2.0**-45  # covers what float32 loses near zero
_LARGEST_CODE = 32_760
_LONGEST_CODE = 46_300  # just under sqrt(2**31), so that dot products fit int32
_CHUNK = 16  # columns encoded at a time


def n_words(n_features: int) -> int:
    """Return the length of a code."""
    return n_features + 1 if n_features <= WIDEST_NARROW else (n_features + 1) // 2 + 3


def n_padded(n_codes: int, n_features: int) -> int:
    """Return the words to allocate for codes: vector accesses run past the last one."""
    return n_codes * n_words(n_features) + _CHUNK


def relative_radius(n_features: int) -> float:
    """Return a bound on a code's radius as a share of its point's framed length."""
    if n_features <= WIDEST_NARROW:
        return 2 * ROUNDOFF
    return (
        math.sqrt(n_features) / 2 / min(_LARGEST_CODE, _LONGEST_CODE - math.sqrt(n_features)) + 8 * ROUNDOFF
    )


@inlined
def n_coordinate_words(n_features: int) -> int:
    return n_features if n_features <= WIDEST_NARROW else (n_features + 1) // 2


@routine
def _quantise(framed: np.ndarray, d: int, step: float, codes: np.ndarray, at: int) -> float:
    """Write a wide code, and return the length of its rounding error."""
    sq_errors, sq_lengths = splat(np.float32(0), _CHUNK), splat(0.0, _CHUNK)
    for column in range(0, d, _CHUNK):
        value = load(framed, column, _CHUNK)
        code = rint(value * (1 / step))
        error, wide = multiply_add(code, -step, value), convert(code, np.float64)
        sq_errors, sq_lengths = multiply_add(error, error, sq_errors), multiply_add(wide, wide, sq_lengths)
        words = reinterpret(convert(code, np.int16), np.float32)
        store_first(codes, at + column // 2, (d - column + 1) // 2, words)
    end = at + (d + 1) // 2
    codes[end + 1], codes[end + 2] = total(sq_lengths) * step * step, step
    return math.sqrt(total(sq_errors) * (1 + (d + 16) * ROUNDOFF))


@kernel
def _encode(
    start: int, stop: int, points: Points, frame: Frame, codes: np.ndarray, at: int, framed: np.ndarray
) -> None:
    d = points.X.shape[1]
    end = n_coordinate_words(d)
    for row in range(start, stop):
        scale = factor(points.scales, row)
        sq_lengths, peaks = splat(0.0, _CHUNK), splat(np.float32(0), _CHUNK)
        for column in range(0, d, _CHUNK):
            x = convert(load_first(points.X, row * d + column, d - column, _CHUNK), np.float64) * scale
            x = (x - load_first(frame.origin, column, d - column, _CHUNK)) * frame.zoom
            x = maximum(minimum(x, _CLAMP), -_CLAMP)
            single = convert(x, np.float32)
            sq_lengths, peaks = multiply_add(x, x, sq_lengths), maximum(absolute(single), peaks)
            store(framed, column, single)
        length = math.sqrt(total(sq_lengths))
        radius = 4 * ROUNDOFF * length + _UNDERFLOW
        if d <= WIDEST_NARROW:
            store_first(codes, at, d, load(framed, 0, _CHUNK))
        else:
            step = max(length / (_LONGEST_CODE - math.sqrt(d)), largest(peaks) / _LARGEST_CODE, 2.0**-60)
            radius += _quantise(framed, d, np.float64(np.float32(step)), codes, at)
        codes[at + end] = radius if length < TRUSTED else np.inf
        at += end + (1 if d <= WIDEST_NARROW else 3)


def encode(start: int, stop: int, points: Points, frame: Frame, codes: np.ndarray, first: int = 0) -> None:
    """Encode a range of points into flat float32 ``codes``, which begin with point ``first``."""
    d = points.X.shape[1]
    _encode(
        start,
        stop,
        points,
        frame,
        codes,
        (start - first) * n_words(d),
        scratch("framed", d + _CHUNK, np.float32),
    )


@routine
def gather_panel(codes: np.ndarray, starts: np.ndarray, words: int, panel: np.ndarray, at: int) -> None:
    """Lay the LANES codes that begin at ``starts`` across a panel, rounded up to REGISTER words."""
    for lane in range(0, LANES, REGISTER):
        for word in range(0, words, REGISTER):
            transpose(codes, starts, lane, word, panel, at + word * LANES + lane, LANES)
