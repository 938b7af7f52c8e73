"""The minimum spanning tree under mutual reachability, by Boruvka's algorithm: O(log n) rounds,
O(n) memory.
"""

import numpy as np

from ..engine import host
from ..engine.contract import Array
from ..engine.neighbors import Index


def spanning_tree(index: Index, cores: Array, ordered: bool = False) -> host.Edges:
    """Return the tree's edges, with reduced weights."""
    n_wanted, n_edges = len(cores) - 1, 0
    forest, edges = (
        index.forest(cores, ordered),
        host.Edges(np.empty((n_wanted, 2), np.int32), np.empty(n_wanted)),
    )
    while n_edges < n_wanted:
        renumbered, n_edges = host.accept_links(forest.cheapest_edges(), edges, n_edges)
        forest.merge(renumbered, n_wanted + 1 - n_edges)
    return edges
