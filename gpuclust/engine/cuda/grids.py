"""How work is dealt to threads. It depends on shapes alone, so that sums have one order on every card."""

BLOCK = 256  # as in teams.cuh
BOTH_DTYPES = (("float",), ("double",))


def n_parts(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return n_parts(count, multiple) * multiple


def team_size(width: int) -> int:
    """Return how many lanes share an item: a power of two that gives each about four values to read."""
    return min(32, 1 << max(0, (width // 4).bit_length() - 1))


def blocks_for_teams(n_items: int, team: int) -> int:
    return n_parts(n_items * team, BLOCK)
