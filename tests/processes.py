"""Running Python in a fresh process, from the checkout."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_python(*arguments, **environment):
    """Return the finished process. A variable given as None is unset."""
    merged = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={name: value for name, value in merged.items() if value is not None},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=400,
    )


def output_of(code, **environment):
    done = run_python("-c", textwrap.dedent(code), **environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.strip()
