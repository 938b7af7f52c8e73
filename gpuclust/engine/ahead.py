"""Making the next item of a slow sequence while the present one is in use."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, none of which is None. Leaving early waits for the one that is being made."""
    rest = iter(items)
    with ThreadPoolExecutor(1, "gpuclust-ahead") as pool:
        coming = pool.submit(next, rest, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, rest, None)
            yield item
