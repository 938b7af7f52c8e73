import os
from unittest import mock

import gpuclust

from . import harness


class KMeans(harness._Measured):
    params = [harness.DEVICES, [(500_000, 3), (100_000, 32), (20_000, 256)], ["KMeans", "MiniBatchKMeans"]]
    param_names = ["device", "shape", "estimator"]

    def run(self, device, estimator):
        return getattr(gpuclust, estimator)(64, max_iter=20, random_state=0, device=device).fit(self.X)

    def track_inertia(self, device, shape, estimator):
        return self.run(device, estimator).inertia_


class StreamedKMeans(harness._Measured):
    params = [harness.DEVICES, [(2_000_000, 16)]]

    def run(self, device):
        X = self.X.get() if self.cupy else self.X
        with mock.patch.dict(os.environ, GPUCLUST_MEMORY_LIMIT="1e8"):
            return gpuclust.KMeans(64, max_iter=5, random_state=0, device=device).fit(X)

    def track_inertia(self, device, shape):
        return self.run(device).inertia_


class Pairwise(harness._Measured):
    params = [harness.DEVICES, [(4000, 3), (4000, 256)]]

    def run(self, device):
        return gpuclust.metrics.pairwise_distances(self.X, device=device)


def timeraw_import_and_fit():
    return "import gpuclust; gpuclust.KMeans(2, device='cpu').fit([[0.0], [1.0], [2.0]])"
