"""Gower's (1971) dissimilarity of mixed tables: each column becomes one coordinate and one engine term."""

import copy
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..engine.terms import BLANK, LIGHTEST, Term, table_of
from .charts import checked_period, wrapped

if TYPE_CHECKING:
    import pandas as pd

KINDS = "numeric", "ordinal", "nominal", "asymmetric", "circular"
_INFERRED = {"flags": "nominal", "names": "nominal", "levels": "ordinal"}
_FARTHEST = 2.0**90  # clear of BLANK
_WIDEST_CODES = 8  # trees cut the widest column first, which pays for a few categories only


class Coding(NamedTuple):
    """How a column's values become coordinates."""

    kind: str
    span: float  # the gap that counts as 1; 0 if any gap does
    levels: np.ndarray | None = None  # the categories, or an ordinal column's sorted numbers
    origin: float = 0.0  # is taken from times and long integers before float64 rounds them
    is_crowded: bool = False  # an ordinal column's numbers round together all the same, and are kept as given

    @classmethod
    def of(cls, column: "pd.Series", kind: str, levels: Any, period: float | None) -> "Coding":
        """``levels`` are the ordered categories that the column was declared with, if any."""
        from .columns import as_numbers, contents, origin_of

        if kind == "nominal":
            return cls(kind, 0, np.asarray(column.dropna().unique(), object))
        if kind == "asymmetric":
            return cls(kind, 0)
        if kind == "ordinal" and levels is not None:
            seen = np.flatnonzero(levels.isin(column.unique()))
            return cls(kind, float(np.ptp(seen)) if len(seen) else 0, levels.to_numpy(object))
        if kind == "ordinal" and contents(column.astype(object)) == "names":
            raise ValueError(
                f"Ordinal column {column.name!r} holds text, which has no order of its own: make it an "
                "ordered pandas Categorical or a polars Enum."
            )
        values = as_numbers(column)
        present = ~np.isnan(values)
        values = values[present]
        origin = origin_of(column, values)
        if kind == "circular":
            period = checked_period(values, period, f"periods={{{column.name!r}: ...}}")
            return cls(kind, period / 2, None, origin)
        values = as_numbers(column, origin)[present] if origin else values
        if kind == "ordinal" and len(ranked := np.unique(values)) > 1:
            is_crowded = len(ranked) < len(distinct := column[present].unique())
            ranked = np.sort(np.asarray(distinct, object)) if is_crowded else ranked
            return cls(kind, len(ranked) - 1, ranked, origin, is_crowded)
        return cls(kind, float(np.ptp(values)) if len(values) else 0, None, origin)

    @property
    def zoom(self) -> float:
        """A power of two, which changes no difference's digits, and gives the columns like widths."""
        if self.kind == "nominal" and self.levels is not None:
            return _WIDEST_CODES / max(len(self.levels), _WIDEST_CODES)
        return math.ldexp(1.0, min(1 - math.frexp(self.span)[1], 1000)) if self.span else 1.0

    def term(self, weight: float) -> Term:
        return Term(
            factor=weight / (self.span * self.zoom) if self.span else math.inf,
            cap=math.inf if self.span and self.kind == "numeric" else weight,
            weight=weight,
            period=2 * self.span * self.zoom if self.kind == "circular" else math.inf,
            blank=BLANK,
            absent=0 if self.kind == "asymmetric" else -math.inf,
        )

    def coordinates(self, column: "pd.Series") -> np.ndarray:
        from .columns import as_numbers

        named = self.levels is not None and self.levels.dtype == object and not self.is_crowded
        values = self._codes(column) if named else as_numbers(column, self.origin)
        if self.kind == "circular":
            values = wrapped(values, 2 * self.span)
        elif self.kind == "asymmetric":
            for row in np.flatnonzero((values != 0) & (values != 1) & ~np.isnan(values))[:1]:
                raise ValueError(
                    f"Asymmetric column {column.name!r} must hold True and False, or 1 and 0, but has "
                    f"{values[row]:g} at row {row}."
                )
        elif self.levels is not None and not named:
            values = self._ranks(column, values, self.levels)
        with np.errstate(over="ignore"):
            return np.where(np.isnan(values), BLANK, (values * self.zoom).clip(-_FARTHEST, _FARTHEST))

    def _ranks(self, column: "pd.Series", values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """An unseen number lies between its neighbours' ranks."""
        import pandas as pd

        from .columns import as_numbers

        numbers = as_numbers(pd.Series(levels), self.origin) if self.is_crowded else levels
        ranks = np.interp(values, numbers, np.arange(len(levels)))
        return np.where((codes := self._codes(column)) >= 0, codes, ranks) if self.is_crowded else ranks

    def _codes(self, column: "pd.Series") -> np.ndarray:
        """An unseen category lies a whole span from every other."""
        import pandas as pd

        own, met = pd.factorize(column)
        codes = (
            pd.Index(self.levels, object)
            .get_indexer(pd.Index(np.asarray(met, object), object))
            .astype(np.float64)
        )
        unseen = codes < 0
        codes[unseen] = -(self.span + 1) * np.arange(1, unseen.sum() + 1)
        return np.append(codes, np.nan)[own]


class Gower:
    """The mean of the columns' dissimilarities, each from 0 to 1, over the columns that both rows have.

    Pass it as ``metric``; ``metric="gower"`` means ``Gower()``. An estimator fits a copy on its training
    rows, unless this one is fitted already. Rows with no column in common are 1 apart, or 0 if equal.

    Parameters
    ----------
    kinds : dict, default=None
        By column name, or by position for an array. Other columns are inferred: numbers and times are
        numeric, ordered categories ordinal, and the rest nominal.

        - "numeric": the difference over the fitted range. New rows beyond that range can score over 1.
        - "ordinal": the same, on the ranks of the distinct numbers or on the ordered categories.
        - "nominal": 0 if equal, else 1. An unseen category differs from all.
        - "asymmetric": as nominal, for flags that count only where at least one row has them.
        - "circular": the shorter arc over half the period.
    weights : dict or sequence, default=None
        By column; 1 where not given. A column of weight 0 is left out.
    periods : dict, default=None
        Of circular columns, such as 24 for hours; 2 pi where not given.

    Attributes
    ----------
    kinds_ : dict
        Of every column that is used.
    ranges_ : dict
        Of the numeric ones.
    """

    def __init__(
        self,
        kinds: Mapping[Hashable, str] | None = None,
        weights: Mapping[Hashable, float] | Sequence[float] | None = None,
        periods: Mapping[Hashable, float] | None = None,
    ) -> None:
        self.kinds, self.weights, self.periods = kinds, weights, periods

    def __repr__(self) -> str:
        given = {"kinds": self.kinds, "weights": self.weights, "periods": self.periods}
        return (
            f"Gower({', '.join(f'{name}={value!r}' for name, value in given.items() if value is not None)})"
        )

    def fit(self, X: Any, Y: Any = None) -> Self:
        """Learn the kinds from X, and the ranges and categories from X and Y."""
        from .columns import contents, frame_of, without_blanks

        first = frame_of(X)
        frame, names = first if Y is None else stacked(first, Y), first.columns.tolist()
        kinds, periods = _by_column("kinds", self.kinds, names), _by_column("periods", self.periods, names)
        codings, weights = {}, self._weights(names)
        for name in weights:
            declared = contents(without_blanks(first[name]))
            kind = kinds.get(name, "circular" if name in periods else _INFERRED.get(declared, "numeric"))
            if kind not in KINDS or (name in periods and kind != "circular"):
                allowed = "'circular', as it has a period" if name in periods else f"one of {KINDS}"
                raise ValueError(f"The kind of column {name!r} must be {allowed}. Got {kind!r}.")
            levels = first[name].cat.categories if declared == "levels" else None
            codings[name] = Coding.of(without_blanks(frame[name]), kind, levels, periods.get(name))
        self._names, self._codings = names, codings
        self.terms_ = table_of(coding.term(weights[name]) for name, coding in codings.items())
        self.kinds_ = {name: coding.kind for name, coding in codings.items()}
        self.ranges_ = {name: coding.span for name, coding in codings.items() if coding.kind == "numeric"}
        return self

    def fitted_copy(self, X: Any, Y: Any = None) -> "Gower":
        return copy.copy(self) if hasattr(self, "terms_") else copy.copy(self).fit(X, Y)

    def coordinates(self, X: Any) -> np.ndarray:
        """Return the points on which ``terms_`` give this dissimilarity."""
        from .columns import frame_of, without_blanks

        frame = _aligned(frame_of(X), self._names)
        return np.column_stack(
            [coding.coordinates(without_blanks(frame[name])) for name, coding in self._codings.items()]
        )

    def _weights(self, names: list[Hashable]) -> dict[Hashable, float]:
        """Return the positive weights, with the largest near 1."""
        given: Any = self.weights
        if given is not None and not hasattr(given, "keys"):
            if len(given) != len(names):
                raise ValueError(f"Got {len(given)} weights for {len(names)} columns.")
            given = dict(zip(names, given, strict=True))
        given = _by_column("weights", given, names)
        weights = np.array([given.get(name, 1) for name in names], np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(f"Weights must be finite, not negative and not all 0. Got {self.weights}.")
        weights = np.ldexp(weights, 1 - math.frexp(weights.max())[1])
        return {
            name: max(weight, LIGHTEST)
            for name, weight in zip(names, weights.tolist(), strict=True)
            if weight
        }


def stacked(X: Any, Y: Any) -> "pd.DataFrame":
    """Return the rows of two tables of the same columns as one."""
    import pandas as pd

    from .columns import frame_of, has_long_integers

    first = frame_of(X)
    parts = [first, _aligned(frame_of(Y, "Y"), first.columns.tolist())]
    for name in first.columns:  # the dtype that pandas finds for two that differ may be float64
        if first[name].dtype != parts[1][name].dtype and any(has_long_integers(t[[name]]) for t in parts):
            parts = [table.astype({name: object}) for table in parts]
    return pd.concat(parts, ignore_index=True)


def _aligned(frame: "pd.DataFrame", names: list[Hashable]) -> "pd.DataFrame":
    """Match columns by name, or by position if either side has no names."""
    own, positions = frame.columns.tolist(), list(range(len(names)))
    if own == positions or (names == positions and len(own) == len(names) and set(own) != set(names)):
        return frame.set_axis(names, axis=1)
    if set(own) != set(names):
        raise ValueError(f"The tables must have the same columns, but have {names} and {own}.")
    return frame


def _by_column(what: str, given: Any, names: list[Hashable]) -> dict[Hashable, Any]:
    if given is not None and not hasattr(given, "keys"):
        raise TypeError(f"Gower's {what} must be a dict by column. Got {given!r}.")
    values = {} if given is None else dict(given)
    if unknown := [name for name in values if name not in names]:
        raise ValueError(f"Gower's {what} name {unknown[0]!r}, which is not among the columns {names}.")
    return values
