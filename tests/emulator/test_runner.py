"""``python -m tests.emulator``, and the cache of builds behind it."""

import concurrent.futures

import pytest

from tests.emulator import support

SCRIPT = """
import sys
from gpuclust.engine.cuda.runtime import Runtime
print(__name__, Runtime(0).card, sys.argv[1:], "pytest" in sys.modules, "cupy_backends" in sys.modules)
sys.exit(3)
"""
REPORT = "__main__ Emulated sm_90 ['-k', '5'] False False\n"


@pytest.fixture
def script(tmp_path):
    support.need_compiler()
    (tmp_path / "report.py").write_text(SCRIPT)
    return tmp_path / "report.py"


def test_runs_a_module(script):
    done = support.run_python("-m", "tests.emulator", "-m", "report", "-k", 5, PYTHONPATH=str(script.parent))
    assert (done.stdout, done.returncode) == (REPORT, 3), done.stderr


def test_two_scripts_at_once_share_a_cold_cache(script, tmp_path):
    def run(_):
        return support.run_python(
            "-m", "tests.emulator", script, "-k", 5, GPUCLUST_TEST_CACHE=str(tmp_path / "c")
        )

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert [(done.stdout, done.returncode) for done in pool.map(run, range(2))] == [(REPORT, 3)] * 2
    assert {file.suffix for file in (tmp_path / "c").iterdir()} == {".so"}


def test_a_missing_compiler_is_reported_plainly(script):
    done = support.run_python("-m", "tests.emulator", script, PATH=str(script.parent))
    assert done.returncode == 1
    assert done.stderr.startswith("The CUDA emulator needs g++")
