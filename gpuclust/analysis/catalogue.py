"""The methods by their names on the command line. It imports nothing, so that ``--help`` can list them."""

from typing import Any, NamedTuple


class Method(NamedTuple):
    estimator: str
    title: str
    fixed: dict[str, Any]  # parameters that differ from the library's defaults
    most_swept: int = 20_000  # rows on which k is chosen


def _linkage(name: str, most_swept: int) -> Method:
    return Method(
        "AgglomerativeClustering", f"{name.replace('ward', 'Ward')} linkage", {"linkage": name}, most_swept
    )


METHODS = {
    "kmeans": Method("KMeans", "k-means", {"n_init": 10}),
    "minibatch": Method("MiniBatchKMeans", "mini-batch k-means", {"n_init": 10}),
    "kmedoids": Method("KMedoids", "k-medoids", {}, 4000),
    "gmm": Method("GaussianMixture", "a Gaussian mixture", {"n_init": 3}),
    "fuzzy": Method("FuzzyCMeans", "fuzzy c-means", {"n_init": 3}),
    "dbscan": Method("DBSCAN", "DBSCAN", {}),
    "hdbscan": Method("HDBSCAN", "HDBSCAN", {}),
    "optics": Method("OPTICS", "OPTICS", {"xi": 0.1, "min_cluster_size": 0.05}),
    "meanshift": Method("MeanShift", "mean shift", {"bin_seeding": True}),
    "ward": _linkage("ward", 20_000),
    "single": _linkage("single", 20_000),
    "average": _linkage("average", 8000),
    "complete": _linkage("complete", 8000),
    "spectral": Method("SpectralClustering", "spectral clustering", {"affinity": "nearest_neighbors"}, 4000),
}
DISTRIBUTED = "kmeans", "minibatch", "gmm", "fuzzy", "dbscan"
_ALIASES = {method.estimator.lower(): name for name, method in reversed(METHODS.items())} | {
    "agglomerative": "ward", "hierarchical": "ward", "mixture": "gmm", "pam": "kmedoids", "fcm": "fuzzy",
}  # fmt: skip


def method_name(typed: str) -> str:
    """Accept an estimator's name too, in any case and with any dashes."""
    name = typed.lower().replace("-", "").replace("_", "")
    if name not in METHODS and name not in _ALIASES:
        raise ValueError(f"There is no method {typed!r}. Choose from {', '.join(METHODS)}.")
    return _ALIASES.get(name, name)
