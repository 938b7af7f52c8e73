"""The neighbour index: one tree, one walk over it, and a file for each use of the pairs."""
