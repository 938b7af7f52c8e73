"""What every benchmark does: make rows on a device, compile, and measure time and peak memory."""

import tracemalloc

import numpy as np

DEVICES = ["cpu", "cuda"]


class _Measured:
    """A subclass gives ``params`` (device, shape, ...) and ``run``, which works on ``self.X``."""

    param_names = ["device", "shape"]

    def setup(self, device, shape, *options):
        self.cupy = _cupy() if device == "cuda" else None
        (n, d), random = shape, np.random.default_rng(0)
        X = random.standard_normal((n, d), np.float32)
        centers, self.groups = 2 * random.standard_normal((50, d), np.float32), random.integers(0, 50, n)
        X += centers[self.groups]
        X = self.cupy.asarray(X) if self.cupy else X
        self.X = X[:2000]
        self.run(device, *options)
        self.X = X

    def time_run(self, device, shape, *options):
        self.run(device, *options)
        if self.cupy:
            self.cupy.cuda.get_current_stream().synchronize()

    def track_peak_memory(self, device, shape, *options):
        """Beyond the input, on the device that runs. ``peakmem_`` would see mostly the compiler."""
        if self.cupy:
            pool = self.cupy.cuda.MemoryPool()
            with self.cupy.cuda.using_allocator(pool.malloc):
                self.run(device, *options)
            return pool.total_bytes()
        tracemalloc.start()
        self.run(device, *options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    track_peak_memory.unit = "bytes"


class _Labelling(_Measured):
    """One whose ``run`` returns a fitted model with labels."""

    def track_disagreement(self, device, shape, *options):
        """1 - the adjusted Rand index against the planted groups, since asv takes larger for worse."""
        from gpuclust import metrics

        return 1 - metrics.adjusted_rand_score(self.groups, self.run(device, *options).labels_)


def _cupy():
    from gpuclust.engine import devices

    if not devices.count_present_gpus():
        raise NotImplementedError("needs a GPU")
    import cupy

    return cupy
