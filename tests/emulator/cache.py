"""Build products on disk, named by a hash of all that goes into them."""

import hashlib
import os
import tempfile
from pathlib import Path

FOLDER = Path(os.environ.get("GPUCLUST_TEST_CACHE") or Path(__file__).parents[2] / "build" / "kernel-cache")


def cached(inputs, suffix, make):
    """Return the file that ``make(path)`` writes for these inputs; it may use the path's folder too.

    A file gets its name only when complete, so concurrent processes at worst both make it.
    """
    path = FOLDER.resolve() / (hashlib.sha256(repr(inputs).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            make(draft)
            draft.replace(path)
    return path
