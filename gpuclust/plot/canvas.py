"""What the plots share: titled axes, literal text, numbered badges, and the check of a model."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ..estimator import Estimator
from .colours import INK

MOST_BADGES = 50
SMALL = 8  # points


def titled(ax: Axes | None, title: str, x: str, y: str, *notes: str) -> Axes:
    """Return the axes, or new ones, with their labels, and any notes under the title."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    lines = textwrap.wrap("; ".join(filter(None, notes)), max(int(size_in_points(ax)[0] / 4.4), 20))
    ax.set_title(title, pad=8 + 10 * len(lines))
    if lines:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(
            "\n".join(lines), (0.5, 1), (0, 3), ha="center", size=SMALL, color=INK, parse_math=False, **place
        )
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def size_in_points(ax: Axes) -> np.ndarray:
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def shortened(name: Any, width: int = 18) -> str:
    """Cut from the middle, as long names tend to differ at one end or the other."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def count_along(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def mark(ax: Axes, text: str, colour: str, *, x: float | None = None, y: float = 0) -> None:
    """Draw an upright line at x, or else a level one at y, and name it in the legend."""
    line, place = (ax.axhline, y) if x is None else (ax.axvline, x)
    line(place, color=colour, linestyle="--", linewidth=1.2, label=text)
    ax.legend(fontsize=SMALL, loc="best")


def badges(ax: Axes, entries: Iterable[tuple[Any, Any, np.ndarray]], lift: float = 0) -> None:
    """For each name, colour and candidate places, write the name at the first place that is still free.

    A name with no free place is left out. The limits of the axes must be final.
    """
    taken = np.empty((0, 3))  # centres and half widths, in points
    for name, colour, places in entries:
        text, points = shortened(name), ax.transData.transform(places) * 72 / ax.figure.dpi
        half, gaps = 2.5 * len(text) + 2.5, np.abs(points[:, None] - taken[:, :2])
        free = ((gaps[..., 0] > half + taken[:, 2]) | (gaps[..., 1] > 11)).all(axis=1)
        for at in np.flatnonzero(free)[:1]:
            taken = np.vstack([taken, [*points[at], half]])
            box = {"boxstyle": "round,pad=0.15", "facecolor": (1, 1, 1, 0.8), "edgecolor": colour}
            ax.annotate(
                text, tuple(places[at]), (0, lift), textcoords="offset points", ha="center", va="center",
                size=SMALL, color="black", bbox=box, parse_math=False, in_layout=False,
            )  # fmt: skip


def check_fitted(model: Any, kind: type[Estimator], plot: str) -> None:
    if not isinstance(model, kind):
        given = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"
        raise TypeError(f"plot.{plot} needs a fitted gpuclust.{kind.__name__}. Got {given}.")
    model._require_fit()
