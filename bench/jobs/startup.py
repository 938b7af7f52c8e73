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
    for module, estimator in [
        ("sklearn.cluster", "KMeans(8)"),
        ("sklearn.mixture", "GaussianMixture(3)"),
        *(("sklearn.cluster", f"{name}()") for name in ("DBSCAN", "HDBSCAN")),
    ]:
        found.append(
            Job(
                f"start-up, first ever, {estimator}",
                partial(_field, module, estimator, True),
                seconds_goal=10,
            )
        )
        found.append(Job(f"start-up, later, {estimator}", partial(_field, module, estimator, False)))
    return found
