"""Disjoint sets that several threads may unite at once, without locks.

A parent is always lower than its child, so there are no cycles. Only a root gets a new parent by
``swap_if``, which fails if another thread got there first. Halving a path rewrites only the parent of
a non-root, to one of its ancestors, so every interleaving leaves the same sets.
"""

import numpy as np

from .jit import inlined
from .simd import put_shared, shared_item, swap_if


@inlined
def find(parents: np.ndarray, member: int) -> int:
    parent = np.int64(shared_item(parents, member))
    while True:
        grandparent = np.int64(shared_item(parents, parent))
        if grandparent == parent:
            return parent
        put_shared(parents, member, grandparent)
        member, parent = parent, grandparent


@inlined
def unite(parents: np.ndarray, a: int, b: int) -> int:
    """Return a member of the united set that was lately its root."""
    while True:
        a, b = find(parents, a), find(parents, b)
        if a == b or swap_if(parents, max(a, b), max(a, b), min(a, b)):
            return min(a, b)
