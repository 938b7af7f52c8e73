import gpuclust

from .harness import DEVICES, _Measured


class InternalScores(_Measured):
    params = [
        DEVICES,
        [(30_000, 3), (10_000, 128)],
        ["silhouette_score", "davies_bouldin_score", "dunn_index", "dbcv_score"],
    ]
    param_names = [*_Measured.param_names, "score"]

    def run(self, device, score):
        labels = gpuclust.KMeans(20, max_iter=2, random_state=0, device=device).fit_predict(self.X)
        getattr(gpuclust.metrics, score)(self.X, labels, device=device)


class ChooseK(_Measured):
    params = [DEVICES, [(20_000, 8)]]

    def run(self, device):
        return gpuclust.choose_k(self.X, random_state=0, device=device)

    def track_inertia(self, device, shape):
        return self.run(device).table["inertia"].sum()


class Dissimilarities(_Measured):
    params = [
        DEVICES,
        [(4000, 16)],
        ["correlation", "mahalanobis", "hamming", "jaccard", "circular", "gower"],
    ]
    param_names = [*_Measured.param_names, "metric"]

    def run(self, device, metric):
        gpuclust.metrics.pairwise_distances(self.X, metric=metric, device=device)
