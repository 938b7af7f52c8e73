"""The preprocessing: how a table's columns become the rows that an estimator takes, at fit and ever after."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine import devices
from ..engine.gate import check_room
from ..metrics.charts import on_globe
from ..metrics.columns import as_numbers
from .source import Source, check_names

EARTH_RADIUS = 6_371_008.8  # metres, the mean

_CACHED_VALUES = 1 << 18
_SKEWED = 2.0
_MOST_LEVELS = 100  # that get a coordinate of their own
_FAR = 50  # standard deviations, which a change of units passes and a drift does not
_UNSET = "false", "no", "n"
_MOST_CODES, _FEWEST_ROWS_FOR_CODES = 3, 20
# Two categories are 1 apart, where two standardised numbers are about 1.4. Any more, and the gaps between
# categories would draw every boundary.
_CATEGORY_SCALE = math.sqrt(2)


class Feature(NamedTuple):
    """A number becomes ``(asinh(x / log_unit) - centre) / scale``, without the asinh if the unit is 0."""

    name: str
    kind: str  # "number", "category" or "vector"
    centre: float = 0.0
    scale: float = 1.0
    log_unit: float = 0.0
    levels: tuple[str, ...] = ()
    blank: np.ndarray = np.zeros(1)  # the coordinates of a missing value: the mean. As wide as the feature

    @classmethod
    def of(cls, name: str, column: Any, scaling: str) -> "Feature":
        if isinstance(column, np.ndarray):
            return cls(name, "vector", blank=np.zeros(column.shape[1]))
        if column.isna().all():
            raise ValueError(f"Column {name!r} is empty.")
        if isinstance(column.dtype, pd.CategoricalDtype):
            shares = (
                column.value_counts(normalize=True, sort=False)
                .rename(str)
                .sort_index(key=lambda levels: levels.astype(str))
            )
            shares, scale = (
                shares[shares > 0].nlargest(_MOST_LEVELS),
                1 if scaling == "none" else _CATEGORY_SCALE,
            )
            return cls(
                name, "category", scale=scale, levels=tuple(shares.index), blank=shares.to_numpy() / scale
            )
        values = as_numbers(column)
        values = values[~np.isnan(values)]
        if scaling == "none":
            return cls(name, "number", blank=values.mean(keepdims=True))
        unit = _log_unit(values) if scaling == "auto" else 0.0
        values = np.arcsinh(values / unit) if unit else values
        spread = np.ptp(values) if scaling == "auto" and are_codes(values) else spread_of(values)
        return cls(name, "number", float(values.mean()), float(spread) or 1.0, unit)

    def as_flags(self) -> "Feature":
        """Return this for a metric of flags, in which a blank or a "no" sets none."""
        levels = tuple(level for level in self.levels if level.lower() not in _UNSET)
        width = len(levels) if self.kind == "category" else len(self.blank)
        return self._replace(centre=0.0, scale=1.0, levels=levels, blank=np.zeros(width))

    def read(self, source: Source) -> Any:
        """Return this column of another table, or raise if it holds another kind of value."""
        if source.is_vector(self.name) != (self.kind == "vector"):
            raise ValueError(
                f"Column {self.name!r} must hold a {self.kind} in each row, as it did at the fit."
            )
        column = source.text(self.name) if self.kind == "category" else source.column(self.name)
        if self.kind == "vector" and column.shape[1:] != self.blank.shape:
            raise ValueError(
                f"The model takes rows of {len(self.blank)} numbers, and these have shape {column.shape}."
            )
        if self.kind != "vector" and (doubt := self._doubt(column)):
            warnings.warn(f"Column {self.name!r} {doubt}", stacklevel=2)
        return column

    def _doubt(self, column: pd.Series) -> str | None:
        """Say why the column may not mean what it did at the fit."""
        present = column.dropna()
        if present.empty:
            return "is blank in every row, so the other columns decide."
        if self.kind == "category":
            unset = [] if self.blank.any() else [w for w in column.cat.categories if w.lower() in _UNSET]
            unseen = present[~present.isin([*self.levels, *unset])]
            if len(unseen) and len(self.levels) < _MOST_LEVELS:
                return (
                    f"has values that the fit did not see in {len(unseen):,} of the rows, such as "
                    f"{unseen.iloc[0]!r}. It saw {', '.join(map(repr, self.levels[:5]))}"
                    f"{' and more' * (len(self.levels) > 5)}."
                )
        elif (self.centre, self.scale) != (0, 1):
            scaled = np.empty((min(len(present), 1000), 1))
            self.encode(present[: len(scaled)], scaled)
            if np.median(np.abs(scaled)) > _FAR:
                return f"is far from its values at the fit, with {present.iloc[0]}: are the units the same?"
        return None

    def encode(self, column: Any, out: np.ndarray) -> None:
        """A category that the fit did not see has no coordinate, and so is equally far from all."""
        if self.kind == "vector":
            out[:] = column
        elif self.kind == "category":
            table = np.eye(len(self.levels) + 1, len(self.levels)) / self.scale
            places = pd.Index(self.levels).get_indexer(column.cat.categories)
            out[:] = np.vstack([self.blank, table])[
                np.append(np.where(places < 0, -1, places + 1), 0)[column.cat.codes]
            ]
        else:
            values = as_numbers(column)
            scaled = (
                (np.arcsinh(values / self.log_unit) if self.log_unit else values) - self.centre
            ) / self.scale
            scaled[np.isnan(values)] = self.blank[0]
            out[:, 0] = scaled


def spread_of(values: np.ndarray) -> float:
    """Return the standard deviation, even of values whose squares are out of range."""
    size = max(values.max(), -values.min())
    return float(values.std() if 1e-100 < size < 1e100 or not size else (values / size).std() * size)


def _skew(values: np.ndarray) -> float:
    centred = (values - values.mean()) / (spread_of(values) or 1)
    return float((centred * centred * centred).mean())


def are_codes(values: np.ndarray) -> bool:
    """Flags and small codes are categories in disguise."""
    few = len(values) >= _FEWEST_ROWS_FOR_CODES and len(np.unique(values[:200])) <= _MOST_CODES
    return bool(few and len(pd.unique(values)) <= _MOST_CODES and (values == np.rint(values)).all())


def _log_unit(values: np.ndarray) -> float:
    """Amounts with a long tail are compared by ratio, or a few large rows would be all that clusters show."""
    if values.min() < 0 or (skew := _skew(values)) < _SKEWED or are_codes(values):
        return 0.0
    unit = float(np.median(values[values > 0])) / 4
    return unit if abs(_skew(np.arcsinh(values / unit))) < skew / 2 else 0.0


class Features(NamedTuple):
    """``form`` is "matrix", "frame" (for Gower), or "angles" or "sphere" (from degrees on the globe)."""

    columns: list[Feature]
    form: str

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.columns]

    def read(self, source: Source) -> dict[str, Any]:
        check_names(source, self.names, "the model uses")
        return {feature.name: feature.read(source) for feature in self.columns}

    def encode(self, columns: dict[str, Any]) -> tuple[Any, np.ndarray | None]:
        """Return what the estimator takes, and its rows unless they are all: a blank is no place."""
        if self.form == "frame":
            return pd.DataFrame(columns), None
        if self.form != "matrix":
            return self._places(*(as_numbers(columns[name]) for name in self.names))
        first = columns[self.names[0]]
        if [feature.kind for feature in self.columns] == ["vector"]:
            return first, None
        edges = np.cumsum([0, *(len(feature.blank) for feature in self.columns)])
        what = f"A table of {len(first):,} rows and {edges[-1]:,} coordinates"
        check_room(devices.cpu(), 8 * len(first) * int(edges[-1]), what, "Choose fewer columns.")
        X, step = np.empty((len(first), edges[-1])), max(_CACHED_VALUES // edges[-1], 4096)
        for top in range(0, len(X), step):
            for feature, begin, end in zip(self.columns, edges, edges[1:], strict=False):
                feature.encode(columns[feature.name][top : top + step], X[top : top + step, begin:end])
        return X, None

    def _places(self, latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        for name, values, limit in zip(self.names, (latitudes, longitudes), (90, 360), strict=True):
            for row in np.flatnonzero(np.abs(values) > limit)[:1]:
                raise ValueError(
                    f"Column {name!r} has {values[row]:g} in row {row + 1}, beyond {limit} degrees. "
                    "Are --lat and --lon swapped, or not in degrees?"
                )
        angles = np.radians(np.column_stack([latitudes, longitudes]))
        rows = np.flatnonzero(~np.isnan(angles).any(axis=1))
        points = on_globe(angles[rows]) if self.form == "sphere" else angles[rows]
        return points, rows if len(rows) < len(angles) else None
