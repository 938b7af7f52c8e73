import numpy as np

from gpuclust import metrics


class PartitionScores:
    params = [[20, 2000], ["adjusted_rand_score", "adjusted_mutual_info_score", "clustering_accuracy"]]
    param_names = ["clusters", "score"]

    def setup(self, clusters, score):
        self.labels = np.random.default_rng(0).integers(0, clusters, (2, 1_000_000))

    def time_score(self, clusters, score):
        getattr(metrics, score)(*self.labels)
