"""Flat clusters and scores from HDBSCAN's condensed tree (Campello et al. 2015), in linear time.

Density, lambda, is 1 / height, and is infinite where at least ``min_samples`` rows are identical.
"""

from typing import NamedTuple

import numpy as np

from ..engine import host
from ..engine.host import Condensed


class Choice(NamedTuple):
    method: str
    epsilon: float
    max_size: int | None
    allow_root: bool


class Flat(NamedTuple):
    labels: np.ndarray
    clusters: np.ndarray  # each label's cluster in the tree
    reaches: np.ndarray  # and the greatest height at which a row can belong to it


def lambdas(heights: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / heights


def _stabilities(tree: Condensed) -> np.ndarray:
    """Sum, over a cluster's rows, the range of densities for which each stays in it."""
    born, n = lambdas(tree.births), len(tree.parents)
    of_children = np.bincount(tree.parents[1:], (born[1:] - born[tree.parents[1:]]) * tree.sizes[1:], n)
    return np.bincount(tree.homes, lambdas(tree.exits) - born[tree.homes], n) + of_children


def _deaths(tree: Condensed) -> np.ndarray:
    """Return the height at which each cluster splits or runs out of rows."""
    lowest = np.full(len(tree.parents), np.inf)
    np.minimum.at(lowest, tree.homes, tree.exits)
    np.minimum.at(lowest, tree.parents[1:], tree.births[1:])
    return lowest


def _owners(tree: Condensed, choice: Choice) -> np.ndarray:
    """Return the chosen cluster that each cluster is part of, or -1."""
    n = len(tree.parents)
    own = np.arange(n, dtype=np.int32)
    chosen = (
        np.bincount(tree.parents[1:], minlength=n) == 0
        if choice.method == "leaf"
        else tree.sizes <= (choice.max_size or np.inf)
    )
    chosen[0] &= choice.allow_root
    if choice.method == "eom":
        host.excess_of_mass(tree.parents, _stabilities(tree), chosen, np.zeros(n))
    if (
        choice.epsilon
    ):  # a cluster that splits off under epsilon gives way to the first ancestor that does not
        stand_ins = own.copy()
        host.inherit(
            tree.parents,
            stand_ins,
            (tree.births <= choice.epsilon) & ((tree.parents > 0) | choice.allow_root),
        )
        chosen[stand_ins[chosen & (tree.births < choice.epsilon)]] = True
    owners = np.where(chosen, own, -1)
    host.inherit(tree.parents, owners, np.ones(n, bool))
    return owners


def flatten(tree: Condensed, choice: Choice) -> Flat:
    owners, reaches = _owners(tree, choice), np.nextafter(tree.births, 0)
    groups = owners[tree.homes]
    if owners[0] == 0:  # every row is in the root, so it keeps only those that last to its end
        reaches[0] = choice.epsilon or _deaths(tree)[0]
        groups[tree.exits > reaches[0]] = -1
    labels, clusters = host.numbered_by_first_row(groups)
    return Flat(labels, clusters, reaches[clusters])


def _share_of(lowest: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """Return the ratio of two densities, given as heights, capped at 1."""
    return np.divide(lowest, exits, out=np.ones(len(exits)), where=exits > lowest)


def scores(tree: Condensed, flat: Flat) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's strength of membership, and its GLOSH outlier score."""
    deaths = _deaths(tree)
    strengths = _share_of(np.append(deaths[flat.clusters], 0)[flat.labels], tree.exits) * (flat.labels >= 0)
    densest = -deaths
    host.raise_maxima(tree.parents, densest)
    return strengths, 1 - _share_of(-densest[tree.homes], tree.exits)


def as_table(tree: Condensed) -> np.ndarray:
    n = len(tree.homes)
    fields = {
        "parent": np.concatenate([tree.parents[1:], tree.homes]).astype(np.int64) + n,
        "child": np.concatenate([np.arange(1, len(tree.parents)) + n, np.arange(n)]),
        "lambda_val": lambdas(np.concatenate([tree.births[1:], tree.exits])),
        "child_size": np.concatenate([tree.sizes[1:], np.ones(n, np.int64)]),
    }
    table = np.empty(len(fields["child"]), [(name, values.dtype) for name, values in fields.items()])
    for name, values in fields.items():
        table[name] = values
    return table[np.lexsort((table["lambda_val"], table["parent"]))]
