"""What the tests of the CUDA layers share: skipping for want of a tool, and kernels of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.emulator import installed, toolchain

ROOT = Path(__file__).resolve().parents[2]
PROBES = Path(__file__).resolve().parent / "probes"


def unavailable(reason):
    """Skip the test, except in CI, where every tool must be present."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_compiler():
    if reason := toolchain.missing_tools():
        unavailable(reason)


def need_emulator():
    if not installed():
        pytest.skip("this process uses a real GPU")
    need_compiler()


def new_runtime(index=0):
    """Return a Runtime that has loaded no kernel yet, on a real GPU if the process uses one."""
    from gpuclust.engine.cuda.runtime import Runtime

    if installed():
        need_compiler()
    return Runtime(index)


def copy_kernels(monkeypatch, folder):
    """Have the compiler read from ``folder``, filled with the shipped kernels and the probes."""
    from gpuclust.engine.cuda import compiler

    for file in [*compiler.KERNELS.glob("*.cu*"), *PROBES.iterdir()]:
        shutil.copy(file, folder)
    monkeypatch.setattr(compiler, "KERNELS", folder)


def plant(file, text, replacement):
    source = file.read_text()
    assert text in source, f"{file.name} no longer contains {text!r}"
    file.write_text(source.replace(text, replacement, 1))


def run_python(*arguments, **environment):
    """Run a fresh interpreter in the checkout. There, ``cupy`` is the real one."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False
    )


def run_with_real_cupy(*arguments, **environment):
    """Like run_python, but skip the test if the child reports that CuPy or its tools are missing."""
    from tests.emulator.nvrtc import UNAVAILABLE

    done = run_python(*arguments, **environment)
    if done.returncode == UNAVAILABLE:
        unavailable(done.stderr)
    return done
