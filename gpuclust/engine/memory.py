"""How much memory this process may still take."""

import math
import os
import re
import sys
from pathlib import Path
from typing import Any

_CGROUP = Path("/sys/fs/cgroup")
_CAPS = {"Max address space": "VmSize:", "Max data size": "VmData:"}  # ulimit -v and -d, and what each counts
_ALWAYS_FITS = 1 << 26  # bytes of host memory too few to be worth asking about


def _figure(path: Path, key: str = "") -> int | None:
    found = re.search(rf"^{key}\s*(\d+)", path.read_text(), re.MULTILINE) if path.exists() else None
    return int(found[1]) if found else None


def free_memory() -> int:
    """Return the available bytes on Linux, within any limits; elsewhere, the installed bytes."""
    available = _figure(Path("/proc/meminfo"), "MemAvailable:")
    if available is None:  # Windows refuses an allocation that cannot fit by itself
        return (
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            if hasattr(os, "sysconf")
            else sys.maxsize
        )
    limit, used = _figure(_CGROUP / "memory.max"), _figure(_CGROUP / "memory.stat", "anon ")
    rooms = [available * 1024, sys.maxsize if limit is None else limit - (used or 0)]
    for cap, taken in _CAPS.items():
        if (limit := _figure(Path("/proc/self/limits"), cap)) is not None:
            rooms.append(limit - 1024 * (_figure(Path("/proc/self/status"), taken) or 0))
    return max(min(rooms), 0)


def room_on(device: Any, wanted: int) -> float:
    """Return a device's free bytes, up to GPUCLUST_MEMORY_LIMIT; infinity if those wanted surely fit."""
    limit = os.environ.get("GPUCLUST_MEMORY_LIMIT") or "inf"
    try:
        most = float(limit)
    except ValueError:
        most = 0
    if not most > 0:
        raise ValueError(f"GPUCLUST_MEMORY_LIMIT is a number of bytes, such as 4e9. Got {limit!r}.")
    return min(most, math.inf if wanted <= _ALWAYS_FITS and device.name == "cpu" else device.free_memory())
