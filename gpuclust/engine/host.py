"""Sequential work on host arrays that algorithms need whichever device holds the rows."""

from .cpu.cholesky import whiteners
from .cpu.condensed import Condensed, condense, excess_of_mass, inherit, raise_maxima
from .cpu.dendrogram import Dendrogram, Edges, accept_links, numbered_by_first_row, single_linkage, tops_after
from .cpu.matrix_index import MatrixIndex
from .cpu.steep import label_innermost, valleys

__all__ = [
    "Condensed",
    "Dendrogram",
    "Edges",
    "MatrixIndex",
    "accept_links",
    "condense",
    "excess_of_mass",
    "inherit",
    "label_innermost",
    "numbered_by_first_row",
    "raise_maxima",
    "single_linkage",
    "tops_after",
    "valleys",
    "whiteners",
]
