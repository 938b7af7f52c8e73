"""Bugs planted in copies of the shipped kernels fail under the real host code."""

import numpy as np
import pytest

from tests.emulator import KernelFault, support

pytest.importorskip("cupy")
from gpuclust.engine.cuda.device import CudaDevice

X = np.random.default_rng(0).integers(-4, 5, (70, 19)).astype(np.float32)
SQ_DISTANCES = ((X[:, None] - X) ** 2).sum(axis=2)


def pairwise(gpu):
    np.testing.assert_array_equal(gpu.download(gpu.block(gpu.upload(X)).pairwise(None, True)), SQ_DISTANCES)


def inertia(gpu):
    centers, labels = gpu.upload(X[:1].astype(np.float64)), gpu.zeros(len(X), np.int32)
    assert gpu.block(gpu.upload(X)).inertia(centers, labels) == SQ_DISTANCES[0].sum()


BUGS = {
    "tile read early": (pairwise, "core_tile.cuh", "__syncthreads();", "", "race|uninitialised"),
    "one buffer for two steps": (pairwise, "core_tile.cuh", "buffer ^= 1", "buffer ^= 0", "race"),
    "column past the end": (pairwise, "pairwise.cu", "col >= cols.n", "col > cols.n", "out-of-bounds"),
    "row past the end": (inertia, "rowwise.cu", "row < n;", "row <= n;", "out-of-bounds read"),
    "every lane stores": (inertia, "teams.cuh", "if (warp.lane == 0) of_warp", "of_warp", "race"),
}


@pytest.mark.parametrize(("check", "file", "text", "replacement", "report"), BUGS.values(), ids=BUGS)
def test_a_bug_in_a_shipped_kernel_is_caught(monkeypatch, tmp_path, check, file, text, replacement, report):
    support.need_emulator()
    support.copy_kernels(monkeypatch, tmp_path)
    check(CudaDevice(0))
    support.plant(tmp_path / file, text, replacement)
    with pytest.raises(KernelFault, match=report):
        check(CudaDevice(0))
