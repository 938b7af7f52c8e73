"""Work on small host arrays that algorithms need whichever device holds the rows."""

from .cpu.cholesky import whiteners

__all__ = ["whiteners"]
