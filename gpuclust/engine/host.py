"""Work on host arrays, mostly sequential, that algorithms need whichever device holds the rows."""

from .cpu import sparse, tall, triangle
from .cpu.cholesky import whiteners
from .cpu.condensed import Condensed, condense, excess_of_mass, inherit, raise_maxima
from .cpu.copies import first_copies
from .cpu.dendrogram import (
    Dendrogram,
    Edges,
    accept_links,
    by_weight,
    by_weight_and_rows,
    dendrogram_of,
    keep_above_children,
    numbered_by_first_row,
    tops_after,
)
from .cpu.density_tree import density_tree
from .cpu.index.ward_chain import ward_chain
from .cpu.matrix_index import MatrixIndex
from .cpu.pair_sums import gaussians_in_place, given_capped_sums
from .cpu.steep import label_innermost, valleys

__all__ = [
    "Condensed", "Dendrogram", "Edges", "MatrixIndex", "accept_links", "by_weight",
    "by_weight_and_rows", "condense",
    "dendrogram_of", "density_tree",
    "excess_of_mass", "first_copies", "gaussians_in_place",
    "given_capped_sums", "inherit", "keep_above_children", "label_innermost",
    "numbered_by_first_row", "raise_maxima", "sparse", "tall", "tops_after", "triangle", "valleys",
    "ward_chain", "whiteners",
]  # fmt: skip
