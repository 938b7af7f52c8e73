"""The sizes past which input is refused before it is loaded."""

from ..engine.memory import free_memory

LIMITS = {
    "bytes of text": 4 * 2**30,
    "bytes of unpacked workbook": 2 * 2**30,
    "cells in a sheet": 50_000_000,
    "cells": 2_000_000_000,
    "columns": 20_000,
    "pixels": 150_000_000,
}


def check_size(count: int, unit: str, bytes_each: int = 0) -> None:
    if count > LIMITS[unit]:
        raise ValueError(f"it holds more than the limit of {LIMITS[unit]:,} {unit}.")
    check_memory(count * bytes_each)


def check_memory(n_bytes: int) -> None:
    if n_bytes > (free := free_memory()):
        raise ValueError(
            f"it needs {n_bytes / 1e9:.1f} GB of memory or more, and {free / 1e9:.1f} GB are free."
        )
