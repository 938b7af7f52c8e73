"""A new process that imports and fits: the first ever, which compiles, and a later one."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from ..race import OURS, Field, Job


def _process(module: str, estimator: str, fresh_cache: bool = False) -> None:
    code = f"import numpy, {module}; {module}.{estimator}.fit(numpy.random.default_rng(0).random((2000, 20)))"
    with tempfile.TemporaryDirectory() as empty:
        settings = {"GPUCLUST_DEVICE": "cpu"} | ({"NUMBA_CACHE_DIR": empty} if fresh_cache else {})
        subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)


def _field(module: str, estimator: str, first: bool) -> Field:
    return Field(
        {
            OURS: partial(_process, "gpuclust", estimator, first),
            "scikit-learn": partial(_process, module, estimator),
        }
    )


def jobs() -> list[Job]:
    found = []
    for estimator in (
        "KMeans(8)",
        "GaussianMixture(3)",
        "DBSCAN()",
        "HDBSCAN(copy=True)",
        "AgglomerativeClustering()",
    ):
        module = "sklearn.mixture" if "Mixture" in estimator else "sklearn.cluster"
        for when, first in [("first ever", True), ("later", False)]:
            found.append(Job(f"start-up, {when}, {estimator}", partial(_field, module, estimator, first)))
    return found
