"""The emulated machine: its cards, each thread's current card, and a count of the host's waits."""

import contextlib
import dataclasses
import threading

# The most shared memory that a block can opt in to, in KiB.
_MAX_SHARED = {70: 96, 75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}


@dataclasses.dataclass(frozen=True)
class Settings:
    arch: int = 90
    n_cards: int = 1
    n_multiprocessors: int = 4
    memory: int = 8 << 30  # bytes per card
    seed: int = 1  # orders blocks and threads; 0 is the natural order, without preemption
    checked: bool = True  # check every load and store
    ucontext: bool = False  # switch fibers the portable way on x86-64 too

    @property
    def max_shared(self):
        return _MAX_SHARED[self.arch] << 10


class _Thread(threading.local):
    card = 0


settings = Settings()
this_thread = _Thread()
_n_waits = 0


def configure(**changes):
    global settings
    settings = dataclasses.replace(settings, **changes)


@contextlib.contextmanager
def emulating(**changes):
    """Change fields of ``Settings`` for every thread. Make a new Runtime inside to see new cards."""
    before = dataclasses.asdict(settings)
    configure(**changes)
    try:
        yield
    finally:
        configure(**before)


def wait():
    global _n_waits
    _n_waits += 1


def waits():
    """Return how often the host would have waited for a device so far."""
    return _n_waits
