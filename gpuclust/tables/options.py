"""What a user can say about a file, where looking at it does not settle the matter."""

from typing import NamedTuple


class Reading(NamedTuple):
    """The command line's options of the same names. None means to look."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    skip: int | None = None
    subheader: int | None = None
    footer: int | None = None
