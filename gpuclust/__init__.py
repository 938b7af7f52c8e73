"""Exact, repeatable clustering on NVIDIA GPUs and CPUs, behind scikit-learn's API.

Names load on first use, so that ``import gpuclust`` and ``gpuclust --help`` are instant.
"""

import importlib
import os
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import metrics as metrics
    from . import plot as plot
    from .analysis.explanation import explain as explain
    from .centroid.kmeans import KMeans as KMeans
    from .centroid.kmedoids import KMedoids as KMedoids
    from .centroid.minibatch_kmeans import MiniBatchKMeans as MiniBatchKMeans
    from .centroid.plusplus import kmeans_plusplus as kmeans_plusplus
    from .classify.linear import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from .classify.neighbors import KNeighborsClassifier as KNeighborsClassifier
    from .classify.quadratic import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
    from .density.dbscan import DBSCAN as DBSCAN
    from .density.hdbscan import HDBSCAN as HDBSCAN
    from .density.knee import suggest_eps as suggest_eps
    from .density.mean_shift import MeanShift as MeanShift
    from .density.mean_shift import estimate_bandwidth as estimate_bandwidth
    from .density.optics import OPTICS as OPTICS
    from .functions import dbscan as dbscan
    from .functions import k_means as k_means
    from .functions import mean_shift as mean_shift
    from .functions import spectral_clustering as spectral_clustering
    from .hierarchy.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from .hierarchy.trees import linkage as linkage
    from .mixture.fuzzy_cmeans import FuzzyCMeans as FuzzyCMeans
    from .mixture.gaussian_mixture import GaussianMixture as GaussianMixture
    from .saving.archive import load as load
    from .saving.archive import save as save
    from .selection.choice import choose_k as choose_k
    from .spectral.spectral_clustering import SpectralClustering as SpectralClustering

__version__ = "0.1.0"

_HOMES = {
    "KMeans": ".centroid.kmeans",
    "MiniBatchKMeans": ".centroid.minibatch_kmeans",
    "kmeans_plusplus": ".centroid.plusplus",
    "GaussianMixture": ".mixture.gaussian_mixture",
    "FuzzyCMeans": ".mixture.fuzzy_cmeans",
    "DBSCAN": ".density.dbscan",
    "HDBSCAN": ".density.hdbscan",
    "OPTICS": ".density.optics",
    "MeanShift": ".density.mean_shift",
    "estimate_bandwidth": ".density.mean_shift",
    "suggest_eps": ".density.knee",
    "AgglomerativeClustering": ".hierarchy.agglomerative",
    "linkage": ".hierarchy.trees",
    "KMedoids": ".centroid.kmedoids",
    "SpectralClustering": ".spectral.spectral_clustering",
    "LinearDiscriminantAnalysis": ".classify.linear",
    "QuadraticDiscriminantAnalysis": ".classify.quadratic",
    "KNeighborsClassifier": ".classify.neighbors",
    "explain": ".analysis.explanation",
    "dbscan": ".functions",
    "k_means": ".functions",
    "mean_shift": ".functions",
    "spectral_clustering": ".functions",
    "choose_k": ".selection.choice",
    "save": ".saving.archive",
    "load": ".saving.archive",
}
__all__ = [*_HOMES, "metrics", "plot"]

# Threads that enter one package by different modules wait for each other's import locks, and Python ends
# the deadlock by handing one of them a half-made module.
_importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_importing=threading.RLock()))


def _first_use(package: dict[str, Any], name: str) -> Any:
    """Import a public name into a package's globals: from its place in ``_HOMES``, or as a module."""
    if name not in package["__all__"]:
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
    home = package["_HOMES"].get(name)
    with _importing:
        module = importlib.import_module(home or f".{name}", package["__name__"])
    package[name] = getattr(module, name) if home else module
    return package[name]


def __getattr__(name: str) -> Any:
    return _first_use(globals(), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
