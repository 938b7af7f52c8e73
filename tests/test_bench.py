"""The tools that run unattended on a GPU must not meet their first failure there."""

import importlib
import json
import math
import signal
import sys

import numpy as np
import pytest

from bench import gpu_check, regress
from bench.jobs import cpu_jobs
from bench.race import OURS, Field, Job, describe, race
from tests import emulator
from tests.processes import ROOT, output_of, run_python


def test_the_gpu_check_counts_every_kind_of_outcome_and_goes_on(tmp_path):
    tests, output = tmp_path / "test_two.py", tmp_path / "results" / "gpu.json"
    tests.write_text("def test_good(): assert 1\ndef test_bad(): assert 0")
    parts = {
        "crash": gpu_check.Part([sys.executable, "-c", "import os; os._exit(9)"], 60),
        "hang": gpu_check.Part([sys.executable, "-c", "import time; time.sleep(99)"], 4),
        "absent": gpu_check.Part(["no-such-program"], 60),
        "tests": gpu_check.Part(gpu_check._pytest(str(tests)), 60),
    }
    assert gpu_check.check(parts, "a card", output) == 3
    gpu_check.check({"crash": gpu_check.Part([sys.executable, "-c", ""], 60)}, "a card", output)
    results = json.loads(output.read_text())
    assert (results["card"], results["passed"], results["failed"]) == ("a card", 2, 2)
    assert "test_bad" in results["parts"]["tests"]["failures"][0]


def test_a_file_that_cannot_be_imported_costs_only_its_own_tests(tmp_path):
    (tmp_path / "test_broken.py").write_text("import no_such_package")
    (tmp_path / "test_good.py").write_text("def test_good(): pass")
    outcome = gpu_check.run_part(gpu_check.Part(gpu_check._pytest(str(tmp_path)), 60))
    assert (outcome["passed"], len(outcome["failures"])) == (1, 1)


def test_shares_run_every_file_once(tmp_path):
    files = [tmp_path / f"test_{i}.py" for i in range(3)]
    for i, file in enumerate(files):
        file.write_text(f"def test_it(): assert {i} != 1")
    part = gpu_check.Part(gpu_check._pytest(str(tmp_path)), 60, gpu_check._dealt(files, 2))
    outcome = gpu_check.run_part(part)
    assert (outcome["passed"], len(outcome["failures"])) == (2, 1)


def test_a_bare_host_has_all_that_the_gpu_check_needs():
    code = """
        import sys
        sys.modules.update(dict.fromkeys(["pyarrow", "matplotlib", "jinja2", "PIL", "dask", "psutil"]))
        import bench.compare, gpuclust, gpuclust.cli.check, gpuclust.cli.info, pytest
        gpuclust.save, gpuclust.load, gpuclust.explain
        sys.exit(pytest.main(["-q", "--co", "tests", "--ignore=tests/engine", "--ignore=tests/emulator"]))
    """
    assert "test_check_passes" in output_of(code, CI=None)


def test_a_part_can_be_interrupted_in_a_background_job():
    code = "import signal; assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert not gpu_check.run_part(gpu_check.Part([sys.executable, "-c", code], 60))["failures"]
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_gpu_check_holds_single_instructions_to_the_card():
    done = run_python("-m", "pytest", "-q", "--co", "-m", "cuda", "tests/emulator/test_instructions.py")
    assert "test_fragment_layouts" in done.stdout


def test_the_gpu_check_fits_in_eight_minutes():
    assert sum(part.seconds for part in gpu_check.PARTS.values()) < 470


def test_the_gpu_jobs_run_on_the_emulator(cuda, tmp_path):
    if not emulator.installed():
        pytest.skip("the real jobs run on this machine")
    report = tmp_path / "jobs.json"
    done = run_python(
        "-m",
        "tests.emulator",
        "-m",
        "bench.compare",
        "--gpu",
        "--once",
        "--json",
        report,
        GPUCLUST_REHEARSAL_ROWS="160",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(job["seconds"][OURS] > 0 for job in json.loads(report.read_text())["jobs"])


def test_a_missing_peer_is_recorded():
    result = race(
        Job("sum", lambda: Field({OURS: int, "here": int, "gone": lambda: __import__("gone")}), 2), once=True
    )
    assert result["fastest_peer"] == "here"
    assert list(result["absent"]) == ["gone"]
    assert "goal 2x" in describe(result)


def test_a_numpy_figure_can_be_saved():
    result = race(Job("sum", lambda: Field({OURS: lambda: np.float32([1, 2])}, np.mean, "mean")), once=True)
    assert json.loads(json.dumps(result))["figures"] == {OURS: 1.5}


@pytest.mark.parametrize(
    ("mark", "after", "code"),
    [("", "1.1ms", 0), ("-", "0.5ms", 0), ("+", "3ms", 1), ("!", "failed", 1), ("", "n/a", 2)],
)
def test_a_comparison_fails_on_a_regression(mark, after, code):
    assert (
        regress.verdict(
            f"| Change | Before | After | Ratio | Benchmark |\n| {mark} | 1ms | {after} | 1 | a.b |"
        )
        == code
    )


def _benchmarks():
    for path in sorted((ROOT / "bench/benchmarks").glob("[!_]*.py")):
        module = importlib.import_module(f"bench.benchmarks.{path.stem}")
        yield from (kind for name, kind in vars(module).items() if isinstance(kind, type) and name[0] != "_")


@pytest.mark.parametrize("kind", list(_benchmarks()), ids=lambda kind: kind.__name__)
@pytest.mark.filterwarnings("ignore")
def test_every_asv_benchmark_runs(kind):
    """On few rows, with the first value of each parameter."""
    values = [(300, each[0][1]) if isinstance(each[0], tuple) else each[0] for each in kind.params]
    benchmark = kind()
    benchmark.setup(*values)
    results = {
        name: getattr(benchmark, name)(*values) for name in dir(kind) if name.startswith(("time_", "track_"))
    }
    assert results
    assert all(math.isfinite(value) for name, value in results.items() if name.startswith("track_"))


def test_jobs_have_different_names():
    names = [job.name for job in cpu_jobs()]
    assert len(set(names)) == len(names)
