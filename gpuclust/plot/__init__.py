"""Pictures of clusterings, on matplotlib.

Every function draws on ``ax`` and returns it. Without one it opens a pyplot figure; with one it touches
neither pyplot nor the global settings.
"""

from .colours import colour_of
from .curves import elbow, k_distance, scores
from .overlap import contingency
from .profiles import reachability, silhouette
from .rows import clusters, ellipses
from .trees import condensed_tree, dendrogram

__all__ = [
    "clusters", "colour_of", "condensed_tree", "contingency", "dendrogram", "elbow", "ellipses",
    "k_distance", "reachability", "scores", "silhouette",
]  # fmt: skip
