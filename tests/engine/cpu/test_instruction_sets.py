"""The vector width is fixed at import, so each instruction set gets a process."""

import platform
import shutil

import pytest
from llvmlite import binding

from tests.processes import ROOT, output_of

x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")


@x86
@pytest.mark.parametrize(
    ("name", "features"),
    [
        pytest.param("haswell", "+avx,+avx2,+fma", id="AVX2"),
        pytest.param("x86-64", "", id="128-bit vectors as on Arm"),
    ],
)
def test_narrower_vectors_pass_the_self_check(name, features):
    if features and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("needs AVX2")
    code = """
        import numpy as np
        from gpuclust.engine import devices, selfcheck
        print([outcome for outcome in selfcheck.outcomes(devices.cpu(), [np.float32]) if outcome[1]])
    """
    assert output_of(code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features) == "[]"


def test_editing_any_file_of_the_folder_discards_cached_loops(tmp_path):
    shutil.copytree(ROOT / "gpuclust", tmp_path / "gpuclust", ignore=shutil.ignore_patterns("__pycache__"))
    code = f"""
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import numpy as np
        from gpuclust.engine.devices import cpu
        print(cpu().block(np.ones((1, 1))).on_unit_sphere().scales[0])
    """
    assert output_of(code) == "1.0"
    callee = tmp_path / "gpuclust/engine/cpu/points.py"
    callee.write_text(callee.read_text().replace("result += apart * apart", "result += 16 * apart * apart"))
    assert output_of(code) == "0.25"
