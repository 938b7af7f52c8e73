"""Inputs that are made on the card, and calls that return only when it has finished."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.engine import devices

from ..inputs import load

# A rehearsal on the emulator runs the same jobs on this many rows, to show that they run at all.
REHEARSAL_ROWS = int(os.environ.get("GPUCLUST_REHEARSAL_ROWS", 0))


def gpu_rows(kind: str, n: int, d: int) -> tuple[np.ndarray, Any]:
    """Return float32 rows on the host and on the card."""
    X = load(f"{kind} {REHEARSAL_ROWS or n}x{d}")
    return X, devices.cuda(0).upload(X)


def fitting(k: int) -> int:
    """Return a number of clusters that the rows can hold."""
    return min(k, REHEARSAL_ROWS // 8) if REHEARSAL_ROWS else k


def waited(call: Callable[[], Any]) -> Callable[[], Any]:
    """Every library here works on the default stream, so one wait serves all."""

    def run() -> Any:
        answer = call()
        devices.cuda(0).synchronize()
        return answer

    return run
