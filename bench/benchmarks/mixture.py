import warnings

import gpuclust

from . import harness


class GaussianMixture(harness._Measured):
    params = [harness.DEVICES, [(200_000, 3), (20_000, 128)], ["full", "tied", "diag", "spherical"]]
    param_names = ["device", "shape", "covariance_type"]

    def run(self, device, kind):
        model = gpuclust.GaussianMixture(
            16, covariance_type=kind, max_iter=5, tol=0, random_state=0, device=device
        )
        with warnings.catch_warnings(action="ignore"):
            return model.fit(self.X)

    def track_negative_log_likelihood(self, device, shape, kind):
        return -self.run(device, kind).lower_bound_


class FuzzyCMeans(harness._Measured):
    params = [harness.DEVICES, [(200_000, 3), (20_000, 128)]]

    def run(self, device):
        return gpuclust.FuzzyCMeans(16, m=1.3, max_iter=10, tol=0, random_state=0, device=device).fit(self.X)

    def track_objective(self, device, shape):
        return self.run(device).inertia_
