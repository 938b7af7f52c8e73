"""Time and bytes of an iteration on Dask, against the rows and the workers: ``python -m bench.traffic``."""

import time
import warnings
from typing import Any

import psutil

from .inputs import load
from .jobs.scaling import held_rows, model_for, workers

_FEW, _MANY = 2, 12  # iterations; the difference leaves out what a fit costs once


def _measured(model: Any, rows: Any) -> tuple[float, int]:
    def sent() -> int:
        return next(
            each for name, each in psutil.net_io_counters(pernic=True).items() if name.startswith("lo")
        ).bytes_sent

    before, start = sent(), time.perf_counter()
    model.fit(rows)
    return time.perf_counter() - start, sent() - before


def main() -> None:
    warnings.simplefilter("ignore")
    print("fit, workers, chunks, rows, ms an iteration, kB an iteration over loopback")
    for n_workers in (1, 2):
        with workers(n_workers) as client:
            for name, n, n_chunks in [
                *(("k-means", n, 4) for n in (4000, 1_000_000, 4_000_000)),
                ("k-means", 64_000, 64),
                *(("mixture", n, 4) for n in (250_000, 1_000_000)),
            ]:
                X = load(f"normal {n}x32")
                rows = held_rows(client, X, n_chunks)
                _, few, many = (_measured(model_for(name, X, each), rows) for each in (1, _FEW, _MANY))
                seconds, size = ((b - a) / (_MANY - _FEW) for a, b in zip(few, many, strict=True))
                print(
                    f"{name}, {n_workers}, {n_chunks}, {n}, {seconds * 1e3:.0f}, {size / 1e3:.0f}", flush=True
                )


if __name__ == "__main__":
    main()
