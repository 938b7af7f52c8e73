"""A Parquet table that Dask's workers read for themselves. This process sees a sample, and the labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..engine.rows import cluster
from ..tables.options import Reading
from ..tables.parquet import Piece, pieces_of, table_from
from ..tables.table import Table
from .features import Features

_SAMPLED_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 23, 5000, 100_000


def _sampled(piece: Piece, rows: np.ndarray) -> Any:
    return piece.read().take(rows)


def _table(piece: Piece, reading: Reading) -> Table:
    return table_from(piece.file, [piece.read()], reading)


def _encoded(features: Features, piece: Piece, reading: Reading) -> tuple[Any, np.ndarray | None]:
    return features.encode(features.read(_table(piece, reading)))


class Remote(NamedTuple):
    pieces: list[Piece]
    reading: Reading
    sample: Table
    rows: np.ndarray  # of the sample, ascending

    @classmethod
    def of(cls, path: Path, reading: Reading, seed: int) -> "Remote":
        pieces = pieces_of(path)
        edges = np.cumsum([0, *(piece.n_rows for piece in pieces)])
        n, width = int(edges[-1]), sum(piece.n_values for piece in pieces) // int(edges[-1])
        size = min(max(_SAMPLED_VALUES // max(width, 1), _FEWEST_SAMPLED), _MOST_SAMPLED, n)
        rows = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
        shares = zip(pieces, np.split(rows, rows.searchsorted(edges[1:-1])), edges, strict=False)
        parts = cluster.compute(
            [cluster.task(partial(_sampled, piece, own - first)) for piece, own, first in shares]
        )
        return cls(pieces, reading, table_from(path, parts, reading), rows)

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def encoded(self, features: Features, like: np.ndarray) -> tuple[Any, np.ndarray | None]:
        """As ``Features.encode``, with a Dask array."""
        pairs = [cluster.task(partial(_encoded, features, piece, self.reading)) for piece in self.pieces]
        X = cluster.lazy_rows(
            [cluster.task(lambda pair: pair[0], pair) for pair in pairs], [np.nan] * len(pairs), like
        )
        if features.form == "matrix":
            return X, None
        own, first, rows = (
            cluster.compute([cluster.task(lambda pair: pair[1], pair) for pair in pairs]),
            0,
            [],
        )
        for piece, kept in zip(self.pieces, own, strict=True):
            rows.append(first + (np.arange(piece.n_rows) if kept is None else kept))
            first += piece.n_rows
        return X, np.concatenate(rows)

    def labelled(self, label: Callable[[Table], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Return the columns that ``label`` gives the pieces. It is sent once, as it holds a model."""
        sent = cluster.constant([label])
        parts = cluster.compute(
            [cluster.task(partial(_label, piece, self.reading), sent) for piece in self.pieces]
        )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _label(piece: Piece, reading: Reading, sent: list[Any]) -> dict[str, np.ndarray]:
    return sent[0](_table(piece, reading))
