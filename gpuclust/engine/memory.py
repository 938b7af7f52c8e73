"""How much host memory this process may still take."""

import os
import re
import sys
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def _figure(path: Path, key: str = "") -> int | None:
    found = re.search(rf"^{key}\s*(\d+)", path.read_text(), re.MULTILINE) if path.exists() else None
    return int(found[1]) if found else None


def free_memory() -> int:
    """Return the available bytes on Linux, within a container's limit; elsewhere, the installed bytes."""
    available = _figure(Path("/proc/meminfo"), "MemAvailable:")
    if available is None:  # Windows refuses an allocation that cannot fit by itself
        return (
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            if hasattr(os, "sysconf")
            else sys.maxsize
        )
    limit, used = _figure(_CGROUP / "memory.max"), _figure(_CGROUP / "memory.stat", "anon ")
    return min(available * 1024, sys.maxsize if limit is None else limit - (used or 0))
