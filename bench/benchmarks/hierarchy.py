import gpuclust

from . import harness


class Linkage(harness._Measured):
    params = [harness.DEVICES, [(10_000, 3), (5_000, 128)], ["single", "ward", "average"]]
    param_names = ["device", "shape", "method"]

    def run(self, device, method):
        return gpuclust.linkage(self.X, method, device=device)

    def track_total_height(self, device, shape, method):
        return self.run(device, method)[:, 2].sum()


class KMedoids(harness._Measured):
    params = [harness.DEVICES, [(10_000, 3), (5_000, 128)]]

    def run(self, device):
        return gpuclust.KMedoids(10, random_state=0, device=device).fit(self.X)

    def track_cost(self, device, shape):
        return self.run(device).inertia_


class Spectral(harness._Labelling):
    params = [harness.DEVICES, [(50_000, 3)]]

    def run(self, device):
        return gpuclust.SpectralClustering(
            10, affinity="nearest_neighbors", random_state=0, device=device
        ).fit(self.X)
