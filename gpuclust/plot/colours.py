"""The colour and the name of each cluster, the same in every plot."""

import operator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array

from ..metrics.labels import encode

NOISE, INK = "#b0b0b0", "#444444"
# Ten from Okabe and Ito's and Tol's colour-blind-friendly sets; then each is the farthest, in CIELAB, from
# all before it, among colours that show on white and are not grey.
_PALETTE = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255",
    "#e3d232", "#55dd55", "#ff1166", "#9977ff", "#225500", "#cc11aa", "#773311", "#ee9977", "#11dddd",
    "#bbaaff", "#88dd99", "#008800", "#ff88ff", "#bb1122", "#227777", "#776633", "#8855aa", "#ff55aa",
    "#88bb00", "#bb5555", "#cccc88", "#0088ff", "#ff6655", "#0055dd", "#775577", "#eebbdd", "#8811aa",
    "#aa7700", "#334488", "#8888bb", "#55aaaa", "#ff8899", "#00bb66", "#ffbb66", "#889966", "#bb0055",
    "#880077", "#447744", "#88bb55", "#aa7766", "#bb6633", "#bb4488", "#005577", "#557700", "#ff99dd",
    "#0099ee", "#bb55cc", "#bb9966", "#881122", "#ff8811", "#2288aa",
]  # fmt: skip


def colour_of(label: int) -> str:
    """Return the hex colour of an integer cluster label: grey for -1, and one of 60 for any other."""
    return NOISE if label == -1 else _PALETTE[operator.index(label) % len(_PALETTE)]


class Groups(NamedTuple):
    """A labelling. All but ``codes`` are by distinct label."""

    codes: np.ndarray
    names: list[Any]
    sizes: np.ndarray
    colours: np.ndarray  # RGBA
    is_noise: np.ndarray

    @classmethod
    def of(cls, labels: Any, n_samples: int | None = None, name: str = "labels") -> "Groups":
        """Labels that are not all whole numbers take their colours in sorted order."""
        codes, values = encode(labels, name)
        if not len(codes):
            raise ValueError(f"{name} is empty.")
        if n_samples not in (None, len(codes)):
            raise ValueError(f"{name} has {len(codes):,} entries for {n_samples:,} rows.")
        names = list(values) if values.dtype.kind in "Mm" else values.tolist()
        is_noise = np.array([isinstance(value, Real) and value == -1 for value in names])
        whole = all(isinstance(value, Real) and value % 1 == 0 for value in names)
        numbers = names if whole else np.where(is_noise, -1, np.cumsum(~is_noise) - 1).tolist()
        hexes, places = np.unique([colour_of(int(number)) for number in numbers], return_inverse=True)
        return cls(codes, names, np.bincount(codes), to_rgba_array(hexes.tolist())[places], is_noise)

    @property
    def summary(self) -> str:
        noise = self.sizes[self.is_noise].sum() / len(self.codes)
        text = f"{counted(len(self.codes), 'row')} in {counted(int((~self.is_noise).sum()), 'cluster')}"
        return f"{text}; {percent(noise)} noise" if noise else text

    def largest(self, count: int) -> np.ndarray:
        """Return the codes of the largest clusters, largest first."""
        order = np.argsort(-self.sizes, kind="stable")
        return order[~self.is_noise[order]][:count]

    def majorities(self, cells: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the occupied cells and the code that leads in each.

        A row's vote is 1 / sqrt(its cluster's size); equal votes would hide small clusters under large ones.
        """
        pairs, counts = np.unique(cells * len(self.sizes) + codes, return_counts=True)
        cells, codes = divmod(pairs, len(self.sizes))
        order = np.lexsort((-counts / np.sqrt(self.sizes[codes]), cells))
        leaders = order[np.diff(cells[order], prepend=-1) > 0]
        return cells[leaders], codes[leaders]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
