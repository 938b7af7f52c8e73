import concurrent.futures

import numpy as np
import pytest

from tests.emulator import emulating, support, waits

pytest.importorskip("cupy")
from gpuclust.engine.cuda import compiler
from gpuclust.engine.cuda.launcher import Kernel, c_type

SOURCE = """
#include <cuda_fp16.h>
__global__ void echo(double* out, int a, unsigned b, long long c, unsigned long long d, unsigned char e,
                     bool f, float g, double h, __half i, const float* optional) {
  const double values[] = {(double)a, (double)b, (double)c, (double)d, (double)e, (double)f, g, h,
                           __half2float(i), optional ? *optional : -1};
  for (int j = 0; j < 10; j++) out[j] = values[j];
}
template <class T, bool TWICE> __global__ void count(T* total) { atomicAdd(total, TWICE ? 2 : 1); }
__global__ void use_last(int n, int* out) {
  extern __shared__ int dynamic[];
  __shared__ int fixed[256];
  ((volatile int*)fixed)[255] = ((volatile int*)dynamic)[n - 1] = n;
  *out = ((volatile int*)fixed)[255] + ((volatile int*)dynamic)[n - 1];
}
"""
ECHO = Kernel("launches.cu", "echo")
COUNT = Kernel("launches.cu", "count", [("int", False), ("unsigned", True)])
USE_LAST = Kernel("launches.cu", "use_last")
ONCE = ("int", False)
SCALARS = {
    "a": -(2**31),
    "b": 2**32 - 1,
    "c": -(2**40),
    "d": 2**63,
    "e": 255,
    "f": True,
    "g": 3,
    "h": 0.1,
    "i": 1.5,
}


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    (tmp_path / "launches.cu").write_text(SOURCE)
    monkeypatch.setattr(compiler, "KERNELS", tmp_path)
    return support.new_runtime()


def echo(gpu, optional=None, **changes):
    out = gpu.empty(10, np.float64)
    gpu.launch(ECHO, (), 1, 1, out, *(SCALARS | changes).values(), optional)
    return gpu.download(out).tolist()


def count(gpu, grid, block, variant=ONCE, dtype=np.int32):
    total = gpu.zeros(1, dtype)
    gpu.launch(COUNT, variant, grid, block, total)
    return gpu.download(total)[0]


def test_scalars_become_their_parameters_types(gpu):
    assert echo(gpu) == [*SCALARS.values(), -1]
    changes = {"a": np.int64(7), "f": np.False_, "g": -np.inf, "h": np.float32(0.5)}
    assert echo(gpu, **changes) == [*(SCALARS | changes).values(), -1]
    assert echo(gpu, gpu.upload(np.float32([4])))[-1] == 4


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("a", 2**31, OverflowError),
        ("a", np.int64(2**32 + 1), OverflowError),
        ("b", -1, OverflowError),
        ("c", 2**63, OverflowError),
        ("f", 2, OverflowError),
        ("g", 1e39, OverflowError),
        ("a", 1.0, TypeError),
        ("a", None, TypeError),
        ("h", "1", TypeError),
        ("optional", 0, TypeError),
        ("optional", np.float32([1]), TypeError),
    ],
)
def test_a_bad_argument_is_refused_by_name(gpu, name, value, error):
    with pytest.raises(error, match=f"echo: {name} "):
        echo(gpu, **{name: value})


def test_arrays_are_checked(gpu):
    with pytest.raises(TypeError, match="dtype float32, not float64"):
        echo(gpu, gpu.zeros(1, np.float64))
    with pytest.raises(ValueError, match="C-contiguous"):
        echo(gpu, gpu.zeros(4, np.float32)[::2])
    with pytest.raises(TypeError, match="must be an integer"):
        echo(gpu, a=gpu.zeros((), np.int32))
    with pytest.raises(TypeError, match="takes 1 arguments, not 0"):
        gpu.launch(COUNT, ONCE, 1, 1)


def test_an_array_on_another_card_is_refused(gpu):
    support.need_emulator()
    with emulating(n_cards=2), pytest.raises(ValueError, match="on cuda:0, not cuda:1"):
        echo(gpu, support.new_runtime(1).zeros(1, np.float32))


def test_grids_and_blocks_are_ints_or_tuples(gpu):
    assert count(gpu, np.int64(3), 33) == 99
    assert count(gpu, (2, 3), (4, 5, 2), ("unsigned", True), np.uint32) == 480


@pytest.mark.parametrize("grid", [0, (4, 0)])
def test_an_empty_grid_runs_nothing(gpu, grid):
    assert count(gpu, grid, 32) == 0


@pytest.mark.parametrize(
    ("grid", "block"),
    [
        (-1, 1),
        (2**31, 1),
        ((1, 65536), 1),
        ((1, 1, 1, 1), 1),
        (1, 0),
        (1, 1025),
        (1, (33, 32)),
        (1, (1, 1, 65)),
    ],
)
def test_a_shape_over_the_limits_is_refused(gpu, grid, block):
    with pytest.raises(ValueError, match=r"grid|block"):
        count(gpu, grid, block)


def test_only_declared_variants_and_new_enough_cards_run(gpu):
    with pytest.raises(ValueError, match="no variant"):
        count(gpu, 1, 1, ("int", True))
    with pytest.raises(ValueError, match="needs sm_999"):
        gpu.launch(Kernel("launches.cu", "use_last", min_arch=999), (), 1, 1, 1, None)


def test_all_of_the_cards_shared_memory_is_usable_and_no_more(gpu):
    out, room = gpu.empty(1, np.int32), gpu.max_shared - 1024
    for size in (16, 48 << 10, room, 16):
        gpu.launch(USE_LAST, (), 1, 1, size // 4, out, shared=size)
        assert gpu.download(out)[0] == size // 2
    for size in (room + 16, -1):
        with pytest.raises(ValueError, match="shared memory"):
            gpu.launch(USE_LAST, (), 1, 1, 1, out, shared=size)


def test_threads_compile_only_what_they_launch_and_only_once(gpu, monkeypatch):
    compiled, compile_kernel = [], compiler.compile_kernel
    monkeypatch.setattr(
        compiler, "compile_kernel", lambda *args: compiled.append(args[1]) or compile_kernel(*args)
    )
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda grid: count(gpu, grid, 64), range(40))) == list(range(0, 40 * 64, 64))
    assert compiled == ["count<int, false>"]


def test_a_launch_never_waits(gpu):
    support.need_emulator()
    before = waits()
    gpu.launch(COUNT, ONCE, 1, 1, gpu.upload(np.zeros(1, np.int32)))
    assert waits() == before


def test_c_type():
    assert (c_type(np.float32), c_type(np.dtype("f8"))) == ("float", "double")
