"""Each kind of kernel bug that the emulator claims to catch is planted, and must be caught."""

import numpy as np
import pytest

from tests.emulator import KernelFault, emulating, support, toolchain

pytest.importorskip("cupy")
from gpuclust.engine.cuda.launcher import Kernel

REVERSE_RUNS = Kernel("patterns.cu", "reverse_runs")
SUM_VECTORS = Kernel("patterns.cu", "sum_vectors", [("float",)])
TAKE_TICKETS = Kernel("patterns.cu", "take_tickets")


@pytest.fixture
def patterns(monkeypatch, tmp_path):
    support.need_emulator()
    support.copy_kernels(monkeypatch, tmp_path)
    return tmp_path / "patterns.cu"


def reverses(gpu):
    x, out = np.arange(192, dtype="f4"), gpu.empty(192, "f4")
    gpu.launch(REVERSE_RUNS, (), 2, 64, gpu.upload(x), 192, out)
    np.testing.assert_array_equal(out.get(), x.reshape(3, 64)[:, ::-1].ravel())


def sums(gpu):
    total = gpu.empty(1, "i4")
    gpu.launch(SUM_VECTORS, ("float",), 1, 64, gpu.upload(np.arange(260, dtype="f4")), total, shared=256)
    np.testing.assert_array_equal(total.get(), sum(range(256)))


def deals(gpu):
    slots = gpu.empty(64, "i4")
    gpu.launch(TAKE_TICKETS, (), 1, 64, gpu.zeros(1, "i4"), slots)
    np.testing.assert_array_equal(np.sort(slots.get()), np.arange(64))


@pytest.mark.parametrize("check", [reverses, sums, deals])
@pytest.mark.parametrize("seed", range(4))
def test_the_sound_kernels_pass(patterns, check, seed):
    with emulating(seed=seed):
        check(support.new_runtime())


LAST = "__syncthreads();  // free"
FAULTS = {
    "overread": (reverses, "i < n ? x", "i <= n ? x", r"patterns.cu:8, .*out-of-bounds read"),
    "overwrite": (reverses, "if (i < n)", "if (i <= n)", r"patterns.cu:10, .*out-of-bounds write"),
    "static overrun": (reverses, "tile[64]", "tile[63]", "outside a fixed-size array"),
    "no barrier after filling": (reverses, "__syncthreads();  // full", "", "race|uninitialised"),
    "no barrier before refilling": (reverses, LAST, "", "race"),
    "warp barrier for a block": (reverses, LAST, "__syncwarp();", "race"),
    "early return": (reverses, LAST, "if (i % 2) return; __syncthreads();", "deadlock"),
    "divergent barrier": (reverses, LAST, "if (i % 2) __syncthreads();\nelse __syncthreads();", "divergent"),
    "32-bit offset": (reverses, "(2ll * blockIdx.x + run) * 64", "n * (n << 20)", "signed overflow"),
    "launch bounds": (reverses, "__launch_bounds__(64)", "__launch_bounds__(32, 2)", "64 threads exceed"),
    "dynamic overrun": (sums, "(T*)dynamic", "(T*)dynamic + 1", "past the 256 bytes"),
    "uninitialised": (sums, "if (threadIdx.x == 0) sum = 0;", "", "uninitialised"),
    "misaligned vector": (sums, "4 * threadIdx.x)", "4 * threadIdx.x + 1)", "misaligned"),
    "no __syncwarp": (sums, "__syncwarp();", "", "race|uninitialised"),
    "lane outside the mask": (sums, "(~0u, mine", "(0xffffu, mine", "not in the mask"),
    "plain shared sum": (sums, "atomicAdd(&sum, mine)", "sum += mine", "race"),
    "trap": (sums, "*total = sum", "__trap()", "__trap"),
}


@pytest.mark.parametrize(("check", "text", "replacement", "report"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_reported_under_every_schedule(patterns, check, text, replacement, report):
    support.plant(patterns, text, replacement)
    gpu = support.new_runtime()
    for seed in range(1, 4):
        with emulating(seed=seed), pytest.raises(KernelFault, match=report):
            check(gpu)


def test_a_global_race_gives_a_wrong_answer(patterns):
    support.plant(patterns, "atomicAdd(next, 1)", "(*next)++")
    with pytest.raises(AssertionError, match="not equal"):
        deals(support.new_runtime())


def test_float_atomics_do_not_compile(patterns):
    support.plant(patterns, "atomicAdd(&sum, mine)", "atomicAdd(parts, 1.f)")
    with pytest.raises(toolchain.CompileException, match="deleted"):
        sums(support.new_runtime())


def test_an_instruction_of_a_later_card_does_not_compile(patterns):
    support.plant(patterns, "__shfl_xor_sync(~0u, mine, step)", "__reduce_add_sync(~0u, mine)")
    with emulating(arch=75), pytest.raises(toolchain.CompileException, match="needs sm_80"):
        sums(support.new_runtime())
