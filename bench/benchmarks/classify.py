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
        getattr(gpuclust, estimator)(device=device).fit(self.X, np.arange(len(self.X)) % 5).predict(self.X)
