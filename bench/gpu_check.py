"""Everything that needs a real GPU, offline and unattended: ``python -m bench.gpu_check [PART ...]``.

Each part runs in processes of its own under a time limit, so a crash or a hang costs only that part.
Results are written after each part; running some parts alone keeps the others' from the same commit.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from gpuclust.engine import devices

ROOT = Path(__file__).parent.parent
_BOUND, _HUGE = "tests/engine/cuda/test_filter_bound.py", "tests/test_huge_input.py"
_THREAD_COUNTS = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
# A shell's background job ignores interrupts, and its children would inherit that.
_INTERRUPTIBLY = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


class Part(NamedTuple):
    command: list[str]
    seconds: int  # the limits add up to under 8 minutes
    shares: Sequence[Sequence[str]] = ((),)  # more arguments, for each of the processes that run side by side


def _pytest(*arguments: str) -> list[str]:
    options = "-q", "-p", "no:cacheprovider", "--continue-on-collection-errors", "--junitxml={report}"
    return [sys.executable, "-m", "pytest", *options, *arguments]


def _sanitized(tool: str) -> list[str]:
    check = [sys.executable, "-m", "gpuclust", "check", "--device", "cuda"]
    return ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *check]


def _dealt(files: Sequence[Path], n_shares: int) -> list[list[str]]:
    """Return the options that make each of several pytest processes ignore the others' files."""
    return [
        [f"--ignore={file}" for i, file in enumerate(files) if i % n_shares != share]
        for share in range(n_shares)
    ]


# Compiling and the float64 references keep a core busy and leave the card idle, so the tests share it.
_N_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
_TEST_SHARES = _dealt(sorted(ROOT.glob("tests/**/test_*.py")), min(max(_N_CORES // 2, 1), 6))

PARTS = {
    "tests": Part(
        _pytest("-m", "cuda and not nvrtc", f"--ignore={_BOUND}", f"--ignore={_HUGE}"), 170, _TEST_SHARES
    ),
    "memcheck": Part(_sanitized("memcheck"), 35),
    "racecheck": Part(_sanitized("racecheck"), 35),
    "bound": Part(_pytest(_BOUND), 30),
    "huge": Part(_pytest(_HUGE), 45),
    "speed": Part([sys.executable, "-m", "bench.compare", "--gpu", "--json", "{report}"], 150),
}


def _execute(command: list[str], seconds: int, log: Path, environment: dict[str, str]) -> int | None:
    """Return the exit code, or None after the limit. An interrupt lets pytest write its report first."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", _INTERRUPTIBLY, *command],
            cwd=ROOT,
            env=os.environ | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        return process.wait(seconds - 3)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGINT)
        try:
            process.wait(3)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
        return None


def _read_report(report: Path) -> dict[str, Any]:
    text = report.read_text() if report.exists() else ""
    if text.startswith("{"):
        jobs = json.loads(text)["jobs"]
        failures = [f"{job['job']}: {job['failed']}" for job in jobs if "failed" in job]
        return {"passed": sum("seconds" in job for job in jobs), "failures": failures, "jobs": jobs}
    cases = (
        [case for case in ElementTree.fromstring(text).iter("testcase") if case.get("name")] if text else []
    )
    failures = [
        f"{case.get('classname')}::{case.get('name')}: {outcome.get('message', '')[:300]}"
        for case in cases
        for outcome in case
        if outcome.tag in ("failure", "error")
    ]
    return {"passed": sum(not len(case) for case in cases), "failures": failures}


def run_part(part: Part) -> dict[str, Any]:
    if not shutil.which(part.command[0]):
        return {"passed": 0, "failures": [], "skipped": f"{part.command[0]} is not on the PATH"}
    start, n = time.perf_counter(), len(part.shares)
    threads = dict.fromkeys(_THREAD_COUNTS if n > 1 else (), str(max(_N_CORES // n, 2)))
    with ThreadPoolExecutor(n) as pool:
        first, *rest = pool.map(lambda share: _run_share(part, share, threads), part.shares)
    for other in rest:
        first["passed"] += other["passed"]
        first["failures"] += other["failures"]
    return first | {"seconds": round(time.perf_counter() - start, 1)}


def _run_share(part: Part, share: Sequence[str], environment: dict[str, str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        report, log = Path(folder, "report"), Path(folder, "log")
        command = [word.replace("{report}", str(report)) for word in (*part.command, *share)]
        code = _execute(command, part.seconds, log, environment)
        outcome = _read_report(report) if report.exists() else {"passed": int(code == 0), "failures": []}
        output = log.read_text(errors="replace").replace(str(ROOT), ".")
    if code is None:
        outcome["failures"].append(f"stopped at the limit of {part.seconds} s")
    elif code and not outcome["failures"]:
        outcome["failures"].append(f"exit code {code}: {output[-600:]}")
    print(output[-6000:], flush=True)
    return outcome


def _commit() -> str:
    if named := os.environ.get("GPUCLUST_COMMIT"):
        return named
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40"]
    described = (
        subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
        if shutil.which("git")
        else ""
    )
    return described.strip() or "unknown"


def check(parts: dict[str, Part], card: str, output: Path) -> int:
    """Run the parts, write the results, and return the number of failures."""
    commit, outcomes = _commit(), {}
    output.parent.mkdir(parents=True, exist_ok=True)
    earlier = json.loads(output.read_text()) if output.exists() else {}
    if (earlier.get("commit"), earlier.get("card")) == (commit, card):
        outcomes = earlier["parts"]
    for name, part in parts.items():
        print(f"== {name}", flush=True)
        outcomes[name] = run_part(part)
        passed, failed = (
            sum(o["passed"] for o in outcomes.values()),
            sum(len(o["failures"]) for o in outcomes.values()),
        )
        results = {"commit": commit, "card": card, "passed": passed, "failed": failed, "parts": outcomes}
        output.write_text(json.dumps(results, indent=1) + "\n")
    for name, outcome in outcomes.items():
        for line in outcome["failures"][:20] or [outcome.get("skipped", "ok")]:
            print(f"{name}: {line}")
    print(f"{passed} passed, {failed} failed")
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--output", type=Path, default=ROOT / "bench/results/gpu.json")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    try:
        card = devices.cuda(0).card
    except RuntimeError as error:
        raise SystemExit(f"gpu-check needs a GPU. {error}") from None
    raise SystemExit(
        bool(check({name: PARTS[name] for name in arguments.parts or PARTS}, card, arguments.output))
    )


if __name__ == "__main__":
    main()
