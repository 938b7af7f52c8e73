"""The real compiler, in a child process, on every shipped variant."""

import json

import pytest

from tests.emulator import machine, support
from tests.emulator.catalogue import shipped_kernels
from tests.emulator.nvrtc import DEFAULT_ARCHS

pytest.importorskip("cupy")
from gpuclust.engine.cuda import cells, compiler
from gpuclust.engine.cuda.nearest import NEAREST_TENSOR
from gpuclust.engine.cuda.tiles import TensorShape

pytestmark = pytest.mark.nvrtc

KERNELS = shipped_kernels()


def rows_of(*arguments):
    done = support.run_with_real_cupy(*arguments)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("file", sorted(path.name for path in compiler.KERNELS.glob("*.cu")))
def test_every_variant_compiles_and_keeps_its_promises(file):
    rows = rows_of("-m", "tests.emulator.nvrtc", "--json", file)
    assert [
        f"{row['kernel']} sm_{row['arch']}: {problem}" for row in rows for problem in row["problems"]
    ] == []
    assert {(row["kernel"], row["arch"]) for row in rows} >= {
        (compiler.name_expression(kernel.name, variant), max(arch, kernel.min_arch))
        for kernel in KERNELS
        for variant in kernel.variants
        for arch in DEFAULT_ARCHS
        if kernel.file == file
    }


@pytest.mark.parametrize("arch", [86, 120])
def test_the_tensor_search_fits_the_cards_with_least_shared_memory(arch):
    rows = rows_of("-m", "tests.emulator.nvrtc", "--json", "--arch", arch, NEAREST_TENSOR.file)
    static = {row["kernel"]: row["shared"] for row in rows}
    for variant in NEAREST_TENSOR.variants:
        dynamic = TensorShape(*variant[1:]).shared_bytes
        name = compiler.name_expression(NEAREST_TENSOR.name, variant)
        assert static[name] + dynamic <= machine.Settings(arch=arch).max_shared


def test_the_sweep_of_cells_fits_the_cards_with_least_shared_memory():
    rows = rows_of("-m", "tests.emulator.nvrtc", "--json", "--arch", 86, cells.SEARCH_ON_TENSOR_CORES.file)
    (static,) = (row["shared"] for row in rows if row["kernel"] == "search_cells<0>")
    assert static + cells._TENSOR_SHAPE.shared_bytes <= machine.Settings(arch=86).max_shared


DISASSEMBLE_SUMS = """
import pathlib, subprocess, sys
from tests.emulator import nvrtc
if reason := nvrtc.missing_tools():
    print(reason, file=sys.stderr)
    sys.exit(nvrtc.UNAVAILABLE)
from gpuclust.engine.cuda import compiler
cubin, *_ = nvrtc._compile(compiler.read_source("sums.cu"), ["update_sums<float>"], 90)
pathlib.Path(sys.argv[1]).write_bytes(cubin)
subprocess.run([nvrtc._find_nvdisasm(), "-c", sys.argv[1]], check=True)
"""


def test_sums_in_shared_memory_need_no_compare_and_swap(tmp_path):
    done = support.run_with_real_cupy("-c", DISASSEMBLE_SUMS, tmp_path / "sums.cubin")
    assert "ATOMS.ADD" in done.stdout, done.stderr
    assert "ATOMS.CAS" not in done.stdout


CHECK_OTHERS = """
import json, pathlib, sys
from tests.emulator import nvrtc
if reason := nvrtc.missing_tools():
    print(reason, file=sys.stderr)
    sys.exit(nvrtc.UNAVAILABLE)
from gpuclust.engine.cuda import compiler
from gpuclust.engine.cuda.launcher import Kernel
compiler.KERNELS = pathlib.Path(sys.argv[1])
print(json.dumps(nvrtc.check_kernels([Kernel(**fields) for fields in json.loads(sys.argv[2])], [75, 90])))
"""

FLAWED = """
__global__ void indexed(float* x, int i) {
  float local[999];
  for (int j = 0; j < 999; j++) local[j] = x[j];
  local[i] = 0;
  *x = local[i / 2];
}
__global__ void __launch_bounds__(1024, 1) crowded(volatile float* x) {
  float held[100];
#pragma unroll
  for (int j = 0; j < 100; j++) held[j] = x[j];
#pragma unroll
  for (int j = 0; j < 100; j++) x[j] = held[99 - j];
}
template <int N> __global__ void tiled(float* x) {
  __shared__ float tile[N];
  tile[threadIdx.x] = *x;
  __syncthreads();
  *x = tile[blockIdx.x];
}
"""


def problems_of(folder, *kernels):
    rows = rows_of("-c", CHECK_OTHERS, folder, json.dumps(kernels))
    return {(row["kernel"], row["arch"]): " ".join(row["problems"]) for row in rows}


def test_each_broken_promise_is_found(monkeypatch, tmp_path):
    support.copy_kernels(monkeypatch, tmp_path)
    (tmp_path / "flawed.cu").write_text(FLAWED)
    problems = problems_of(
        tmp_path,
        {"file": "flawed.cu", "name": "indexed", "hot": True},
        {"file": "flawed.cu", "name": "crowded", "hot": True},
        {"file": "flawed.cu", "name": "tiled", "variants": [[64]], "hot": True, "tensor_cores": True},
        {"file": "flawed.cu", "name": "tiled", "variants": [[20000]]},
        {"file": "instructions.cu", "name": "multiply_f16", "variants": [[0]], "tensor_cores": True},
    )
    assert problems["indexed", 90] == "a hot kernel uses a stack"
    assert "spills" in problems["crowded", 90]
    assert problems["tiled<64>", 90] == "a tensor-core kernel has no HMMA"
    assert "shared" in problems["tiled<20000>", 90]
    assert "sm_80" in problems["multiply_f16<0>", 75]
    assert problems["multiply_f16<0>", 90] == ""


def test_the_emulators_probes_are_valid_cuda(monkeypatch, tmp_path):
    support.copy_kernels(monkeypatch, tmp_path)
    templates = [
        {"file": "instructions.cu", "name": name, "variants": [[1]], "min_arch": 80}
        for name in ("multiply_f64", "multiply_f64_pair", "read_group", "collectives")
    ]
    problems = problems_of(
        tmp_path, *templates, {"file": "patterns.cu", "name": "sum_vectors", "variants": [["float"]]}
    )
    assert set(problems.values()) == {""}
