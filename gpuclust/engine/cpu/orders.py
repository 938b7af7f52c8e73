"""How a pair's columns make a reduced distance: the Minkowski orders, and tables of terms.

Each is a type, so a search is compiled for just the one that it uses. A distance is ``opened``, gets
``add_pair`` for each column, and is ``closed``. Rounding never makes a term smaller for a larger
difference, which is why the same arithmetic gives exact bounds from boxes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..terms import UNLIKE, Term
from .elementary import exp, log
from .jit import by_type, inlined
from .simd import (
    Vector,
    absolute,
    add_sq_difference,
    full_like,
    item,
    maximum,
    minimum,
    sqrt,
    where,
)

_N_FIELDS = len(Term._fields)
_FACTOR, _CAP, _WEIGHT, _PERIOD, _BLANK, _ABSENT = range(_N_FIELDS)


class Manhattan(NamedTuple):
    p: float


class Euclidean(NamedTuple):
    p: float


class Chebyshev(NamedTuple):
    p: float


class Minkowski(NamedTuple):
    p: float


class Unequal(NamedTuple):
    """The share of columns that differ: a table of terms that needs no table."""

    p: float
    n_features: float


class Rooted(NamedTuple):
    """Euclidean distances themselves, with FMA: for values, never for decisions."""

    p: float


class Torus(NamedTuple):
    p: float
    terms: np.ndarray


class Mixed(NamedTuple):
    """Its running state is two vectors: the terms' sum and the weights'."""

    p: float
    terms: np.ndarray


_PLAIN = Manhattan, Euclidean, Chebyshev, Minkowski, Unequal
ORDERS = *_PLAIN, Rooted, Torus, Mixed


def order_of(p: float, terms: np.ndarray | None = None) -> Any:
    if terms is not None and p == 1 and (terms == Term(np.inf, cap=1)).all():
        return Unequal(1.0, float(len(terms)))
    if terms is not None:
        return (Torus if p == 2 else Mixed)(float(p), np.array(terms))
    return {1: Manhattan, 2: Euclidean, np.inf: Chebyshev}.get(p, Minkowski)(float(p))


def _power(order: Minkowski, sums: Vector, apart: Vector) -> Vector:
    size = absolute(apart)
    if order.p == int(order.p) and order.p <= 16:  # exact on whole numbers, where distances tie
        term = size
        for _ in range(int(order.p) - 1):
            term = term * size
        return sums + term
    return sums + where(size > 1e-300, exp(log(maximum(size, 1e-300)) * order.p), 0.0)


_add_gap = by_type(
    {
        Manhattan: lambda order, sums, apart: sums + absolute(apart),
        Euclidean: lambda order, sums, apart: sums + apart * apart,
        Chebyshev: lambda order, sums, apart: maximum(sums, absolute(apart)),
        Minkowski: _power,
        Unequal: lambda order, sums, apart: where(apart == 0, sums, sums + 1),
    }
)


@inlined
def _field(order: Torus | Mixed, column: int, field: int) -> float:
    return item(order.terms, column * _N_FIELDS + field)


@inlined
def _add_arc(order: Torus, sums: Vector, near: Vector, far: Vector, column: int) -> Vector:
    arc = minimum(near, _field(order, column, _PERIOD) - far)
    return sums + arc * arc


@inlined
def _term(order: Mixed, near: Vector, far: Vector, column: int) -> Vector:
    gap = minimum(near, _field(order, column, _PERIOD) - far)
    return where(gap > 0, minimum(gap * _field(order, column, _FACTOR), _field(order, column, _CAP)), 0.0)


@inlined
def _where_counts(order: Mixed, a: Vector, b: Any, column: int, value: Any, otherwise: Vector) -> Vector:
    present = where(minimum(a, b) > _field(order, column, _BLANK), value, otherwise)
    return where(maximum(a, b) > _field(order, column, _ABSENT), present, otherwise)


def _add_mixed(order: Mixed, state: Any, a: Vector, b: Any, column: int) -> Any:
    gap, zero, weight = absolute(a - b), full_like(a, 0), _field(order, column, _WEIGHT)
    term = _term(order, gap, gap, column)
    if _field(order, column, _BLANK) == _field(order, column, _ABSENT):  # neither is set
        return state[0] + term, state[1] + weight
    return (
        state[0] + _where_counts(order, a, b, column, term, zero),
        state[1] + _where_counts(order, a, b, column, weight, where(gap > 0, UNLIKE, zero)),
    )


@inlined
def _near(x: Vector, low: float, high: float) -> Vector:
    return x - maximum(low, minimum(x, high))


@inlined
def _far(x: Vector, low: float, high: float) -> Vector:
    return maximum(x - low, high - x)


def _add_nearest_mixed(order: Mixed, state: Any, x: Vector, low: float, high: float, column: int) -> Any:
    """No point of the box has a smaller term or a larger weight."""
    term, zero = _term(order, absolute(_near(x, low, high)), _far(x, low, high), column), full_like(x, 0)
    return (
        state[0] + _where_counts(order, x, low, column, term, zero),
        state[1] + _where_counts(order, x, high, column, _field(order, column, _WEIGHT), zero),
    )


def _mean_term(order: Mixed, state: Any) -> Vector:
    sums, weights = state
    return where(weights > UNLIKE * 2.0**100, sums / weights, where(weights > 0, 1.0, full_like(sums, 0)))


def _same(order: Any, state: Any) -> Any:
    return state


# opened(order, zero): the state before the first column. Anything but an order keeps one vector.
opened = by_type(dict.fromkeys((None, *ORDERS), _same) | {Mixed: lambda order, state: (state, state)})

# closed(order, state): the reduced distances.
closed = by_type(
    dict.fromkeys((None, *ORDERS), _same)
    | {
        Unequal: lambda order, state: state / order.n_features,
        Rooted: lambda order, state: sqrt(state),
        Mixed: _mean_term,
    }
)

# add_pair(order, state, a, b, column): ``a`` is a vector, and ``b`` a vector or a number.
add_pair = by_type(
    dict.fromkeys(_PLAIN, lambda order, state, a, b, column: _add_gap(order, state, a - b))
    | {
        Rooted: lambda order, state, a, b, column: add_sq_difference(state, a, b),
        Torus: lambda order, state, a, b, column: _add_arc(
            order, state, absolute(a - b), absolute(a - b), column
        ),
        Mixed: _add_mixed,
    }
)

# add_nearest(order, state, x, low, high, column): towards distances that no point of a box is under.
add_nearest = by_type(
    dict.fromkeys(
        _PLAIN, lambda order, state, x, low, high, column: _add_gap(order, state, _near(x, low, high))
    )
    | {
        Torus: lambda order, state, x, low, high, column: _add_arc(
            order, state, absolute(_near(x, low, high)), _far(x, low, high), column
        ),
        Mixed: _add_nearest_mixed,
    }
)

# add_farthest(order, sums, x, low, high): towards those that none is over, or NaN if there is no telling.
add_farthest = by_type(
    dict.fromkeys(_PLAIN, lambda order, sums, x, low, high: _add_gap(order, sums, _far(x, low, high)))
    | dict.fromkeys((Unequal, Torus, Mixed), lambda order, sums, x, low, high: full_like(sums, np.nan))
)
