"""Print our ratio to each installed peer: ``python -m bench.compare [PATTERN]``."""

import argparse
import json
import platform
import re
import warnings
from pathlib import Path

from .jobs import cpu_jobs, gpu_jobs
from .race import describe, race


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="run the jobs whose names match this expression"
    )
    parser.add_argument("--gpu", action="store_true", help="run the GPU's jobs instead of the CPU's")
    parser.add_argument("--json", type=Path, help="also write the results here, after each job")
    parser.add_argument("--once", action="store_true", help="run each call once, to see that it works")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results, absent = [], {}
    for job in gpu_jobs() if arguments.gpu else cpu_jobs():
        if not re.search(arguments.pattern, job.name):
            continue
        try:
            results.append(race(job, arguments.once))
            print(describe(results[-1]), flush=True)
        except Exception as error:
            results.append({"job": job.name, "failed": f"{type(error).__name__}: {error}"})
            print(f"{job.name:52} FAILED: {results[-1]['failed']}", flush=True)
        absent |= results[-1].get("absent", {})
        if arguments.json:
            arguments.json.write_text(
                json.dumps({"machine": platform.machine(), "jobs": results}, indent=1) + "\n"
            )
    for peer, reason in absent.items():
        print(f"{peer} did not run: {reason}")
    raise SystemExit(any("failed" in result for result in results))


if __name__ == "__main__":
    main()
