"""Low-precision copies of points, for the filter. Each is a row of 32-bit words.

Narrow points keep their framed coordinates as float32. Wide points are rounded to int16 multiples
of a step of their own, two to a word: half the memory and twice the multiplications a cycle, and
the dot product of two codes is an exact integer. After the coordinates come:

    radius     how far the code may lie from the point; infinite for a point that had to be clamped
    sq_norm    of the code (wide only)
    step       (wide only)
"""

import math
from typing import Any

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
    item,
    largest,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    put,
    reinterpret,
    rint,
    splat,
    sqrt,
    store,
    store_first,
    total,
    transpose,
    where,
)

WIDEST_NARROW = 12
ROUNDOFF = 2.0**-24
TRUSTED = 2.0**38  # framed lengths up to here are clear of the clamp, and their squares of overflow
_CLAMP = 4 * TRUSTED
_UNDERFLOW = 2.0**-45  # covers what float32 loses near zero
_LARGEST_CODE = 32_760
_LONGEST_CODE = 46_300  # just under sqrt(2**31), so that dot products fit int32
_CHUNK = 16  # columns encoded at a time, and rows in a batch
_AHEAD = 512  # values that are being fetched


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
        0.51 * math.sqrt(n_features) / min(_LARGEST_CODE, _LONGEST_CODE - math.sqrt(n_features))
        + 8 * ROUNDOFF
    )


@inlined
def n_coordinate_words(n_features: int) -> int:
    return n_features if n_features <= WIDEST_NARROW else (n_features + 1) // 2


@inlined
def _frame(points: Points, row: int, frame: Frame, framed: np.ndarray, at: int) -> tuple[Any, Any]:
    """Write a point's framed float32 coordinates, and return their squared length and largest magnitude."""
    d, scale = points.X.shape[1], factor(points.scales, row)
    sq_lengths = peaks = splat(np.float32(0), _CHUNK)
    for column in range(0, d, _CHUNK):
        prefetch(points.X, row * d + column + _AHEAD)
        x = convert(load_first(points.X, row * d + column, d - column, _CHUNK), np.float64) * scale
        x = convert((x - load_first(frame.origin, column, d - column, _CHUNK)) * frame.zoom, np.float32)
        x = maximum(minimum(x, _CLAMP), -_CLAMP)
        sq_lengths, peaks = multiply_add(x, x, sq_lengths), maximum(absolute(x), peaks)
        store(framed, at + column, x)
    return total(sq_lengths), largest(peaks) if d > WIDEST_NARROW else np.float32(0)


@inlined
def _quantise(framed: np.ndarray, start: int, d: int, step: float, codes: np.ndarray, at: int) -> float:
    """Write a wide code but for its radius, and return the squared length of its rounding error."""
    sq_errors, sq_lengths, inverse = (
        splat(np.float32(0), _CHUNK),
        splat(np.int32(0), _CHUNK),
        np.float32(1) / step,
    )
    for column in range(0, d, _CHUNK):
        value = load(framed, start + column, _CHUNK)
        code = rint(value * inverse)
        error, whole = multiply_add(code, -step, value), convert(code, np.int32)
        sq_errors, sq_lengths = multiply_add(error, error, sq_errors), sq_lengths + whole * whole
        store_first(
            codes, at + column // 2, (d - column + 1) // 2, reinterpret(convert(whole, np.int16), np.float32)
        )
    put(codes, at + (d + 1) // 2 + 1, np.float64(total(sq_lengths)) * step * step)
    put(codes, at + (d + 1) // 2 + 2, step)
    return total(sq_errors)


@kernel
def encode_at(
    start: int,
    stop: int,
    points: Points,
    frame: Frame,
    codes: np.ndarray,
    at: int,
    framed: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Rows go in batches, so that square roots are taken across a vector and no row waits for another."""
    d = points.X.shape[1]
    end, pitch = n_coordinate_words(d), d + -d % _CHUNK
    words, rounding = end + (1 if d <= WIDEST_NARROW else 3), 1 + (d // _CHUNK + 16) * ROUNDOFF
    for first in range(start, stop, _CHUNK):
        n = min(_CHUNK, stop - first)
        for i in range(n):
            sq_length, peak = _frame(points, first + i, frame, framed, i * pitch)
            put(sizes, i, sq_length)
            put(sizes, _CHUNK + i, peak)
        lengths = multiply_add(sqrt(load_first(sizes, 0, n, _CHUNK)), rounding, _UNDERFLOW)
        radii = multiply_add(lengths, 4 * ROUNDOFF, _UNDERFLOW)
        if d <= WIDEST_NARROW:
            for i in range(n):
                store_first(codes, at + i * words, d, load(framed, i * pitch, _CHUNK))
        else:
            for_peaks = load_first(sizes, _CHUNK, n, _CHUNK) * (1 / _LARGEST_CODE)
            store(sizes, 0, maximum(lengths * (1 / (_LONGEST_CODE - math.sqrt(d))), for_peaks))
            for i in range(n):
                put(sizes, _CHUNK + i, _quantise(framed, i * pitch, d, item(sizes, i), codes, at + i * words))
            radii = multiply_add(sqrt(load_first(sizes, _CHUNK, n, _CHUNK)), rounding, radii)
        store(sizes, 0, where(lengths < TRUSTED, radii, np.inf))
        for i in range(n):
            put(codes, at + i * words + end, item(sizes, i))
        at += n * words


def encoding_space(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the last two arguments of ``encode_at``."""
    framed = scratch("framed", _CHUNK * (n_features + _CHUNK), np.float32)
    return framed, scratch("sizes", 2 * _CHUNK, np.float32)


def encode(start: int, stop: int, points: Points, frame: Frame, codes: np.ndarray, first: int = 0) -> None:
    """Encode a range of points into flat float32 ``codes``, which begin with point ``first``."""
    d = points.X.shape[1]
    encode_at(start, stop, points, frame, codes, (start - first) * n_words(d), *encoding_space(d))


@routine
def gather_panel(codes: np.ndarray, starts: np.ndarray, words: int, panel: np.ndarray, at: int) -> None:
    """Lay the LANES codes that begin at ``starts`` across a panel, rounded up to REGISTER words."""
    for lane in range(0, LANES, REGISTER):
        for word in range(0, words, REGISTER):
            transpose(codes, starts, lane, word, panel, at + word * LANES + lane, LANES)
