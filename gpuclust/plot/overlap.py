"""The contingency table of two labellings as a heat map. Memory is linear in the rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import linear_sum_assignment

from .canvas import SMALL, shortened, size_in_points, titled
from .colours import Groups

_MOST_SHOWN = 30


def contingency(labels_true: Any, labels_pred: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the rows of each class in each cluster, with matching clusters on the diagonal and noise last.

    Past 30 classes the smallest are pooled, and past 30 clusters those with least of the classes shown.
    """
    classes = Groups.of(labels_true, name="labels_true")
    clusters = Groups.of(labels_pred, len(classes.codes), "labels_pred")
    rows = np.sort(classes.largest(_MOST_SHOWN))
    row_of, row_names = _places(classes, rows)
    held = np.bincount(clusters.codes, row_of < len(rows))
    columns = np.sort(clusters._replace(sizes=held).largest(_MOST_SHOWN))
    column_of, column_names = _places(clusters, columns)
    shape = len(row_names), len(column_names)
    table = np.bincount(row_of * shape[1] + column_of, minlength=shape[0] * shape[1]).reshape(shape)
    order = np.r_[_matching_order(table[: len(rows), : len(columns)]), len(columns) : shape[1]].astype(int)
    table, column_names = table[:, order], [column_names[column] for column in order]
    shares = table / table.sum(axis=1, keepdims=True)
    ax = titled(ax, "Classes by cluster", "Cluster", "Class", clusters.summary, "shaded by share of class")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", origin="upper")
    width, height = size_in_points(ax) / shape[::-1]
    upright = max(map(len, column_names)) * 0.6 * SMALL > width
    ax.set_xticks(
        range(shape[1]), column_names, size=min(SMALL, width), rotation=90 * upright, parse_math=False
    )
    ax.set_yticks(range(shape[0]), row_names, size=min(SMALL, height), parse_math=False)
    largest = min(SMALL + 1, height, width / 2)
    for row, column in np.argwhere(table):
        text = _count(table[row, column], width)
        size, colour = (
            min(largest, 1.5 * width / len(text)),
            "white" if shares[row, column] > 0.55 else "black",
        )
        ax.text(column, row, text, ha="center", va="center", size=size, color=colour, in_layout=False)
    return ax


def _places(groups: Groups, shown: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's place on an axis of the shown labels, then the others as one, then noise."""
    places, names = np.full(len(groups.sizes), len(shown)), [shortened(groups.names[code]) for code in shown]
    places[shown] = np.arange(len(shown))
    if n_others := int((~groups.is_noise).sum()) - len(shown):
        names.append(f"{n_others:,} more")
    if groups.is_noise.any():
        places[groups.is_noise] = len(names)
        names.append("noise")
    return places[groups.codes], names


def _matching_order(table: np.ndarray) -> np.ndarray:
    """A cluster that is matched with no class follows the match of the class that it holds most of."""
    if not table.size:
        return np.arange(table.shape[1])
    rows, columns = linear_sum_assignment(table, maximize=True)
    keys = table.argmax(axis=0) + 0.5
    keys[columns] = rows
    return np.argsort(keys, kind="stable")


def _count(count: int, width: float) -> str:
    """Round a count that would be too small to read in a cell so many points wide."""
    if count < 1000 or len(f"{count:,}") * 4 <= width:
        return f"{count:,}"
    value, unit = (count / 1e3, "k") if count < 999_500 else (count / 1e6, "M")
    return f"{value:.{int(value < 9.95)}f}{unit}"
