"""Single instructions against NumPy. On a real GPU the same tests hold the emulator to the hardware."""

import platform

import numpy as np
import pytest

from tests.emulator import KernelFault, emulating, installed, support

pytest.importorskip("cupy")
from gpuclust.engine.cuda.launcher import Kernel

pytestmark = pytest.mark.cuda

MULTIPLY_F16 = Kernel("instructions.cu", "multiply_f16", [(0,)], min_arch=80, tensor_cores=True)
MULTIPLY_F64 = Kernel("instructions.cu", "multiply_f64", [(0,)], min_arch=80)
MULTIPLY_F64_PAIR = Kernel("instructions.cu", "multiply_f64_pair", [(0,)], min_arch=80)
READ_GROUP = Kernel("instructions.cu", "read_group", [(0,), (1,)], min_arch=80)
COLLECTIVES = Kernel("instructions.cu", "collectives", [(0,)], min_arch=80)
ATOMICS = Kernel("instructions.cu", "atomics")
ROUND_BOTH_WAYS = Kernel("instructions.cu", "round_both_ways")
THROUGH_HALF = Kernel("instructions.cu", "through_half")
DENORMALS = Kernel("instructions.cu", "denormals")
WIDEN_EACH = Kernel("instructions.cu", "widen_each")


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Launch on copies of host arrays, and return the arrays as the kernel left them."""
    support.copy_kernels(monkeypatch, tmp_path)
    gpu = support.new_runtime()

    def launch(kernel, grid, block, *args, variant=None):
        if gpu.arch < kernel.min_arch:
            pytest.skip(f"needs sm_{kernel.min_arch}")
        args = [gpu.upload(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        gpu.launch(kernel, variant or kernel.variants[0], grid, block, *args)
        return [gpu.download(arg) for arg in args if hasattr(arg, "get")]

    return launch


@pytest.mark.parametrize(
    ("kernel", "m", "k", "narrow", "wide"),
    [
        (MULTIPLY_F16, 16, 16, "f2", "f4"),
        (MULTIPLY_F64, 8, 4, "f8", "f8"),
        (MULTIPLY_F64_PAIR, 16, 4, "f8", "f8"),
    ],
)
def test_fragment_layouts_give_the_matrix_product(run, rng, kernel, m, k, narrow, wide):
    A, B, C = (rng.integers(-9, 10, shape) for shape in [(m, k), (8, k), (m, 8)])
    *_, result = run(kernel, 1, 32, A.astype(narrow), B.astype(narrow), C.astype(wide))
    np.testing.assert_array_equal(result, A @ B.T + C)


def test_mma_drops_the_bits_that_alignment_shifts_out(run):
    support.need_emulator()
    A, B = np.full((16, 16), 2.0**-12, "f2"), np.full((8, 16), 1.999 * 2.0**-12, "f2")
    *_, result = run(MULTIPLY_F16, 1, 32, A, B, np.ones((16, 8), "f4"))
    np.testing.assert_array_equal(result, 1)  # rounding to nearest would add 16 units in the last place


def test_mma_error_is_within_a_unit_for_each_term(run, rng):
    A, B = (rng.normal(size=(rows, 16)).astype("f2").astype(float) for rows in (16, 8))
    *_, result = run(MULTIPLY_F16, 1, 32, A.astype("f2"), B.astype("f2"), np.zeros((16, 8), "f4"))
    assert (np.abs(result - A @ B.T) <= 18 * 2.0**-23 * (np.abs(A) @ np.abs(B).T)).all()


def test_a_wait_lands_all_but_the_latest_groups(run):
    source, out = np.arange(10, 18, dtype="i4"), np.zeros(1, "i4")
    assert run(READ_GROUP, 1, 1, source, 0, out, variant=(1,))[-1] == 10
    assert run(READ_GROUP, 1, 1, source, 1, out, variant=(0,))[-1] == 14
    if installed():
        with pytest.raises(KernelFault, match="uninitialised"):
            run(READ_GROUP, 1, 1, source, 1, out, variant=(1,))


@pytest.mark.parametrize(
    "settings", [{"seed": 0}, {"seed": 7}, {"checked": False}, {"ucontext": True}], ids=str
)
def test_warp_and_block_collectives(run, settings):
    with emulating(**settings):
        (result,) = run(COLLECTIVES, 1, 64, np.zeros((13, 64), "i4"))
    i = np.arange(64)
    lane, second = i % 32, i >= 32
    expected = [
        i ^ 15,
        i // 8 * 8 + 3,
        np.where(lane < 2, i, i - 2),
        np.where(i % 16 < 11, i + 5, i),
        i ^ 1,
        np.where(lane < 16, 0xAAAA, 0xAAAA0000),
        15 << lane // 4 * 4,
        np.where(second, 1, 2),
        np.where(second, -i[32:].sum(), -i[:32].sum()),
        np.where(second, 5 - 63, 5 - 31),
        np.where(second, 5 - 32, -1),
        np.full(64, 22),
        np.full(64, 5),
    ]
    np.testing.assert_array_equal(result, np.array(expected).astype("i4"))


def test_atomics(run):
    narrow, wide, signed = run(ATOMICS, 3, 40, np.zeros(5, "i4"), np.zeros(2, "u8"), np.zeros(1, "i8"))
    assert narrow.tolist() == [sum(range(120)), -120, 7 - 119, 255, 120]
    assert wide.tolist() == [120 << 40, 2**64 - 1]
    assert signed.tolist() == [-119 << 40]


def test_directed_rounding_brackets_the_exact_result(run, rng):
    a, b, wide = rng.normal(size=(3, 256))
    a, b = a.astype("f4"), b.astype("f4")
    *_, result = run(ROUND_BOTH_WAYS, 1, 256, a, b, wide, np.zeros((4, 256, 2), "f4"))
    exact = np.array([a.astype(float) + b, a.astype(float) * b, np.sqrt(np.abs(a), dtype=float), wide])
    near = exact.astype("f4")
    np.testing.assert_array_equal(result[..., 0], np.where(near > exact, np.nextafter(near, -np.inf), near))
    np.testing.assert_array_equal(result[..., 1], np.where(near < exact, np.nextafter(near, np.inf), near))


def test_half_conversions_round_like_numpy(run):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves[1:] + halves[:-1]) / 2
    x = np.concatenate(
        [halves, -ties, np.nextafter(ties, np.inf), [65519, 65520, 1e9, -np.inf, np.nan]], dtype="f4"
    )
    _, narrow, wide = run(THROUGH_HALF, 1, 32, x, len(x), np.zeros(len(x), "f2"), np.zeros_like(x))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(narrow, x.astype("f2"))
    np.testing.assert_array_equal(wide, narrow)


def test_widening_keeps_denormals(run):
    x = np.array([0, 2.0**-149, -(2.0**-127), 2.0**-126, -1.1, 3e38], "f4")
    np.testing.assert_array_equal(run(WIDEN_EACH, 1, len(x), x, np.ones(len(x)))[-1], x.astype(float))


def test_only_float32_denormals_flush(run):
    if installed() and platform.machine() != "x86_64":
        pytest.skip("the emulator flushes denormals only on x86-64")
    (result,) = run(DENORMALS, 1, 1, 2.0**-70, 2.0**-530, 2.0**-140, np.ones(5))
    assert result.tolist() == [0, 2.0**-1060, 0, 2.0**-530, 0]
    assert np.float32(2.0**-70) * np.float32(2.0**-70) > 0, "the host's own arithmetic has changed"
