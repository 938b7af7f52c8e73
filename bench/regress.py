"""Compare two commits with asv, and fail on a regression: ``python -m bench.regress BASE HEAD [PATTERN]``.

Each commit's package runs in this environment, so nothing is installed and an offline GPU host will do. Both
run the working tree's benchmarks. The exit code is 1 for a regression, and 2 if nothing could be compared.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

BENCH = Path(__file__).parent


def _git(*words: str) -> str:
    return subprocess.run(
        ["git", *words], cwd=BENCH.parent, check=True, capture_output=True, text=True
    ).stdout.strip()


def _asv(*words: str, package: Path | None = None) -> subprocess.CompletedProcess[str]:
    environment = os.environ | ({"ASV_PYTHONPATH": str(package)} if package else {})
    return subprocess.run(
        [sys.executable, "-m", "asv", *words],
        cwd=BENCH,
        env=environment,
        text=True,
        capture_output=not package,
    )


def _unpacked(commit: str) -> Path:
    """Return a folder with the commit's package. It is kept, with the loops that it compiles."""
    folder = BENCH / ".asv" / "commits" / commit
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        _git("archive", f"--output={draft / 'files.tar'}", commit, "gpuclust", "kernels")
        with tarfile.open(draft / "files.tar") as archive:
            archive.extractall(draft, filter="data")
        draft.rename(folder)
    return folder


def verdict(table: str) -> int:
    """Read the marks of ``asv compare``: + is worse, and ! has started to fail."""
    rows = [
        [cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines() if line.count("|") > 5
    ]
    marks = [mark for mark, before, after in rows if before[:1].isdigit() and after != "n/a"]
    return 2 if not marks else int(any(mark in ("+", "!") for mark in marks))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base")
    parser.add_argument("head")
    parser.add_argument("pattern", nargs="?", default="", help="run the benchmarks whose names match")
    parser.add_argument("--factor", default="1.3", help="the ratio that counts as a change (default: 1.3)")
    arguments = parser.parse_args()
    commits = [_git("rev-parse", f"{name}^{{commit}}") for name in (arguments.base, arguments.head)]
    _asv("machine", "--yes")
    for commit in commits:
        options = (
            "--python=same",
            "--record-samples",
            f"--set-commit-hash={commit}",
            f"--bench={arguments.pattern}",
        )
        _asv("run", *options, package=_unpacked(commit))
    table = _asv("compare", "--factor", arguments.factor, "--python=same", *commits)
    print(table.stdout + table.stderr)
    return verdict(table.stdout)


if __name__ == "__main__":
    raise SystemExit(main())
