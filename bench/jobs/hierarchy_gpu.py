"""Linkages, k-medoids and spectral clustering on float32 rows that are on the card already."""

from functools import partial
from typing import Any

import gpuclust

from ..race import OURS, Field, Job
from .on_gpu import gpu_rows, waited


def _fit(estimator: str, n: int, d: int, **options: Any) -> Field:
    model = getattr(gpuclust, estimator)(8, **options)
    return Field({OURS: waited(partial(model.fit, gpu_rows("normal" if d == 3 else "blobs", n, d)[1]))})


def jobs() -> list[Job]:
    return [
        Job("Ward, 1M x 32", partial(_fit, "AgglomerativeClustering", 1_000_000, 32), seconds_goal=2),
        Job(
            "single linkage, 1M x 32",
            partial(_fit, "AgglomerativeClustering", 1_000_000, 32, linkage="single"),
        ),
        Job("k-medoids, 50k x 32", partial(_fit, "KMedoids", 50_000, 32, random_state=0)),
        Job(
            "spectral, rbf, 30k x 3", partial(_fit, "SpectralClustering", 30_000, 3, n_init=1, random_state=0)
        ),
    ]
