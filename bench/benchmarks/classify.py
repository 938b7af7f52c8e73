import numpy as np

import gpuclust

from .harness import DEVICES, _Measured


class Classifiers(_Measured):
    params = [
        DEVICES,
        [(100_000, 4), (10_000, 128)],
        ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "KNeighborsClassifier"],
    ]
    param_names = [*_Measured.param_names, "estimator"]

    def run(self, device, estimator):
        self.classes = self.groups[: len(self.X)] % 5
        return getattr(gpuclust, estimator)(device=device).fit(self.X, self.classes).predict(self.X)

    def track_error_rate(self, device, shape, estimator):
        found = self.run(device, estimator)
        return np.mean((found.get() if self.cupy else found) != self.classes)


class Explain(_Measured):
    params = [["cpu"], [(200_000, 8)], ["tree", "forest"]]
    param_names = [*_Measured.param_names, "method"]

    def run(self, device, method):
        return gpuclust.explain(self.X, self.groups[: len(self.X)] % 5, method, random_state=0)

    def track_error_rate(self, device, shape, method):
        return 1 - self.run(device, method).accuracy
