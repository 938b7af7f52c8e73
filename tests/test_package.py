import shutil
import zipfile

import pytest

from tests import emulator
from tests.processes import ROOT, output_of, run_python


@pytest.mark.skipif(not emulator.installed(), reason="runs the kernels on the emulator")
def test_the_wheel_holds_every_source_and_finds_its_kernels(cuda, tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in ("gpuclust", "kernels"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wanted = {str(path.relative_to(source)) for path in source.glob("gpuclust/**/*.py")}
    wanted.add("gpuclust/report/page.html")
    wanted |= {f"gpuclust/kernels/{path.name}" for path in source.glob("kernels/*")}
    built = run_python(
        "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path, source
    )
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert wanted <= set(wheel.namelist())
        wheel.extractall(installed)
    code = f"""
        import sys; sys.path.insert(0, {str(installed)!r})
        from tests import emulator; emulator.install()
        import gpuclust
        print(gpuclust.metrics.pairwise_distances([[0, 3]], [[4, 0]], device="cuda"), gpuclust.__file__)
    """
    assert output_of(code).startswith(f"[[5.]] {installed}")
