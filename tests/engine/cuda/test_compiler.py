import numpy as np
import pytest

from tests.emulator import emulating, support
from tests.emulator.catalogue import shipped_kernels

pytest.importorskip("cupy")
from gpuclust.engine.cuda import compiler
from gpuclust.engine.cuda.launcher import Kernel

VARIANTS = {
    compiler.name_expression(kernel.name, variant): (kernel, variant)
    for kernel in shipped_kernels()
    for variant in kernel.variants
}


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "KERNELS", tmp_path)
    (tmp_path / "inner.cuh").write_text('#pragma once\n#include "outer.cuh"\nconstexpr int VALUE = 1;\n')
    (tmp_path / "outer.cuh").write_text('#pragma once\n#include "inner.cuh"\n')
    (tmp_path / "store.cu").write_text(
        '#include "outer.cuh"\n#include "inner.cuh"\n__global__ void store(int* out) { *out = VALUE; }\n'
    )
    return tmp_path


def stored_value():
    gpu = support.new_runtime()
    out = gpu.empty(1, np.int32)
    gpu.launch(Kernel("store.cu", "store"), (), 1, 1, out)
    return gpu.download(out)[0]


def test_an_edited_header_never_runs_a_stale_kernel(folder):
    assert stored_value() == 1
    support.plant(folder / "inner.cuh", "VALUE = 1", "VALUE = 2")
    assert stored_value() == 2


def test_an_error_names_the_file_and_line_as_written(folder):
    support.plant(folder / "store.cu", "= VALUE", "= UNDECLARED")
    with pytest.raises(Exception, match=r"store\.cu[:(]3"):
        stored_value()


def test_name_expressions_are_cpp():
    assert compiler.name_expression("f", ()) == "f"
    assert compiler.name_expression("f", ("long long", 4, True)) == "f<long long, 4, true>"


DECLARATIONS = """
using Offset = long long;
typedef unsigned long long Word;
template <class U> __device__ U find(U x) { return x; }
// __global__ void find(int commented_out) {}
__global__ void find_more(double other) {}
template <int N, typename T, class Label = unsigned char>
__global__ void __launch_bounds__(N * (1 + 1), 2)
find(const T* __restrict__ x,  // rows (n, d)
     Offset n, Word *const sums, /* a, b */ bool exact, volatile Label* labels, T scale) {}
__global__ void vectors(float4* x) {}
__global__ void nested(float** x) {}
"""


def test_parameters_are_read_from_the_declaration():
    assert compiler.read_parameters(DECLARATIONS, "find", (64, "__half")) == [
        ("x", np.float16, True),
        ("n", np.int64, False),
        ("sums", np.uint64, True),
        ("exact", np.bool_, False),
        ("labels", np.uint8, True),
        ("scale", np.float16, False),
    ]


@pytest.mark.parametrize(
    ("name", "error"), [("vectors", TypeError), ("nested", TypeError), ("absent", ValueError)]
)
def test_what_cannot_be_checked_is_refused(name, error):
    with pytest.raises(error, match=name):
        compiler.read_parameters(DECLARATIONS, name, ())


@pytest.mark.parametrize("expression", VARIANTS)
def test_shipped_parameters_are_those_that_a_compiler_sees(expression):
    support.need_emulator()
    kernel, variant = VARIANTS[expression]
    source = compiler.read_source(kernel.file)
    with emulating(arch=max(90, kernel.min_arch)):
        reflected = compiler.compile_kernel(source, expression)._parameters
    assert [(p.dtype, p.pointer) for p in compiler.read_parameters(source, kernel.name, variant)] == reflected
