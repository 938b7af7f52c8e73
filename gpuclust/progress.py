"""Progress bars on stderr, for ``verbose``."""

from collections.abc import Iterable


def steps(n: int, task: str, verbose: int, exact: bool = True) -> Iterable[int]:
    """Count to n, with a bar if ``verbose``. Unless ``exact``, n is a limit that the work may not reach."""
    if not verbose:
        return range(n)
    from tqdm import tqdm

    return tqdm(range(n), desc=task if exact else f"{task} (at most)")
