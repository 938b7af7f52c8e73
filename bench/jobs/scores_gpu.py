"""The silhouette, the choice of k and Gower's dissimilarity on a card."""

from functools import partial

import gpuclust

from ..inputs import mixed_table
from ..race import OURS, Field, Job
from .on_gpu import REHEARSAL_ROWS, fitting, gpu_rows, waited


def _silhouette(kind: str, n: int, d: int, k: int) -> Field:
    X = gpu_rows(kind, n, d)[1]
    labels = gpuclust.KMeans(fitting(k), max_iter=10, random_state=0).fit_predict(X)

    def peer() -> float:
        from cuml.metrics.cluster import silhouette_score

        return silhouette_score(X, labels)

    return Field(
        {OURS: waited(partial(gpuclust.metrics.silhouette_score, X, labels)), "cuML": waited(peer)},
        float,
        "score",
    )


def _choice(n: int, d: int) -> Field:
    model, ks = gpuclust.KMeans(n_init=1 if REHEARSAL_ROWS else 10), range(2, 4 if REHEARSAL_ROWS else 11)
    return Field({OURS: waited(partial(gpuclust.choose_k, gpu_rows("blobs", n, d)[1], model, ks, 0))})


def _dbscan_under_gower(n: int) -> Field:
    model = gpuclust.DBSCAN(0.02, min_samples=10, metric="gower", device="cuda")
    return Field({OURS: waited(partial(model.fit, mixed_table(REHEARSAL_ROWS or n)))})


def jobs() -> list[Job]:
    return [
        *(
            Job(
                f"silhouette, {kind} 1M x 32 k=64",
                partial(_silhouette, kind, 1_000_000, 32, 64),
                seconds_goal=0.35,
            )
            for kind in ("blobs", "normal")
        ),
        Job("choose_k, 1M x 32", partial(_choice, 1_000_000, 32)),
        Job("DBSCAN under Gower, 300k mixed rows", partial(_dbscan_under_gower, 300_000)),
    ]
