import gpuclust

from . import harness


class Hierarchies(harness._Labelling):
    params = [harness.DEVICES, [(50_000, 3), (10_000, 128)], ["HDBSCAN", "OPTICS"]]
    param_names = ["device", "shape", "estimator"]

    def run(self, device, estimator):
        return getattr(gpuclust, estimator)(min_samples=10, device=device).fit(self.X)


class DBSCAN(harness._Labelling):
    params = [harness.DEVICES, [(1_000_000, 3), (20_000, 128)]]

    def run(self, device):
        return gpuclust.DBSCAN({3: 0.1, 128: 14.0}[self.X.shape[1]], min_samples=10, device=device).fit(
            self.X
        )


class MeanShift(harness._Labelling):
    params = [harness.DEVICES, [(100_000, 3), (5_000, 128)]]

    def run(self, device):
        return gpuclust.MeanShift(
            bandwidth={3: 1.5, 128: 17.0}[self.X.shape[1]], bin_seeding=True, device=device
        ).fit(self.X)
