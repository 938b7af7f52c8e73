"""Each cluster in the table's own units: its typical values, what sets it apart, and a row that shows it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.gate import admit
from ..metrics.clusters import Clusters
from ..metrics.columns import as_numbers
from ..metrics.scatter import Scatter
from .features import are_codes, spread_of
from .source import spelled

_NOTABLE = 0.3  # standard deviations between a cluster and all rows
_MOST_TRAITS = 3
_MOST_SPELLED_OUT = 8  # a wider vector has no profile
_CHANNELS = "red", "green", "blue"


class Cell(NamedTuple):
    """One column in one cluster."""

    text: str
    effect: float  # the gap from all rows, in their standard deviations
    trait: str
    is_category: bool = False


class Profile(NamedTuple):
    label: int
    size: int
    cells: dict[str, Cell]
    example: int  # the row nearest to the typical values

    @property
    def traits(self) -> list[str]:
        ranked = sorted(self.cells.values(), key=lambda cell: -abs(cell.effect))
        return [cell.trait for cell in ranked[:_MOST_TRAITS] if abs(cell.effect) >= _NOTABLE]


class Profiles(NamedTuple):
    clusters: list[Profile]  # by label, without the noise
    overall: dict[str, str]


def readable(value: float, spread: float = np.inf) -> str:
    """Return a number to three digits, or to as many as show differences of a tenth of ``spread``."""
    size = min(abs(value) / 100, spread / 10) or 1
    if np.isnan(value) or not 1e-9 < size < 1e15:
        return "blank" if np.isnan(value) else f"{value:.3g}"
    text = f"{value:,.{max(-int(np.floor(np.log10(size))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def scalar_columns(columns: dict[str, Any], widest: float = _MOST_SPELLED_OUT) -> dict[str, pd.Series]:
    """Return the columns with each narrow vector split up, and without the wide ones."""
    found = {}
    for name, column in columns.items():
        if not isinstance(column, np.ndarray):
            found[name] = column
        elif (width := column.shape[1]) <= widest:
            parts = _CHANNELS if (name, width) == ("colour", 3) else [f"{name} {i + 1}" for i in range(width)]
            found |= {part: pd.Series(column[:, i], dtype=np.float64) for i, part in enumerate(parts)}
    return found


def profiles_of(columns: dict[str, Any], labels: np.ndarray, most: int) -> Profiles:
    """Describe the ``most`` largest clusters."""
    sizes = np.bincount(labels + 1)[1:]
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))])
    places = np.full(len(sizes) + 1, len(shown))
    places[shown] = np.arange(len(shown))
    codes, oddness, cells, overall = places[labels], np.zeros(len(labels)), {}, {}
    for name, column in scalar_columns(columns).items():
        if column.dtype.kind == "f" and are_codes(column.dropna().to_numpy()):
            column = column.astype("category").cat.rename_categories(spelled)
        describe = _categories if isinstance(column.dtype, pd.CategoricalDtype) else _numbers
        cells[name], overall[name] = describe(name, column, codes, len(shown), oddness)
    for column in columns.values():
        if len(shown) and np.ndim(column) == 2 and column.shape[1] > _MOST_SPELLED_OUT:
            _add_oddness(column, codes, len(shown), oddness)
    examples = pd.Series(oddness).groupby(codes).idxmin()
    return Profiles(
        [
            Profile(
                int(label),
                int(sizes[label]),
                {name: each[i] for name, each in cells.items()},
                int(examples[i]),
            )
            for i, label in enumerate(shown)
        ],
        overall,
    )


def _numbers(
    name: str, column: pd.Series, codes: np.ndarray, k: int, oddness: np.ndarray
) -> tuple[list[Cell], str]:
    values = as_numbers(column)
    blank = np.isnan(values)
    present, theirs = (values[~blank], codes[~blank]) if blank.any() else (values, codes)
    mean, spread = present.mean(), spread_of(present) or 1.0
    with np.errstate(invalid="ignore"):
        gaps = np.bincount(theirs, present - mean, k + 1) / np.bincount(theirs, minlength=k + 1)
    oddness += np.where(blank, 2, np.square((values - (mean + gaps)[codes]) / spread))

    def shown(value: float) -> str:
        is_time = column.dtype.kind == "M" and not np.isnan(value)
        return f"{pd.Timestamp(value, unit='s'):%Y-%m-%d %H:%M}" if is_time else readable(value, spread)

    def cell(gap: float) -> Cell:
        trait = f"{'high' if gap > 0 else 'low'} {name} ({shown(mean + gap)}; overall {shown(mean)})"
        return Cell(shown(mean + gap), float(np.nan_to_num(gap / spread)), trait)

    return [cell(gap) for gap in gaps[:k]], shown(mean)


def _categories(
    name: str, column: pd.Series, codes: np.ndarray, k: int, oddness: np.ndarray
) -> tuple[list[Cell], str]:
    own, levels = column.cat.codes.to_numpy().astype(np.int64) + 1, ["blank", *column.cat.categories]
    counts = np.bincount(codes * len(levels) + own, minlength=(k + 1) * len(levels)).reshape(k + 1, -1)
    shares, overall = counts / counts.sum(axis=1, keepdims=True).clip(1), counts.sum(axis=0) / len(own)
    oddness += own != counts.argmax(axis=1)[codes]
    effects = (shares - overall) / np.sqrt(overall * (1 - overall)).clip(0.3)  # a rare level must not lead

    def cell(i: int) -> Cell:
        commonest, telling = shares[i].argmax(), effects[i].argmax()
        trait = f"{name} is {levels[telling]} ({shares[i, telling]:.0%}; overall {overall[telling]:.0%})"
        return Cell(
            f"{levels[commonest]} ({shares[i, commonest]:.0%})", float(effects[i, telling]), trait, True
        )

    return [cell(i) for i in range(k)], f"{levels[overall.argmax()]} ({overall.max():.0%})"


def _add_oddness(rows: np.ndarray, codes: np.ndarray, k: int, oddness: np.ndarray) -> None:
    block = admit(rows, "cpu").rows
    means = np.vstack(
        [Scatter.of(block, Clusters(codes.astype(np.int32), np.bincount(codes)[:k])).means, rows[:1]]
    )
    squares = block.whole().own_sq_distances(means, codes.astype(np.int32))
    oddness += squares / (squares.mean() or 1)
