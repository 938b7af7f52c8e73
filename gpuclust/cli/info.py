"""``gpuclust info``: what would run, and on which versions."""

import platform
from argparse import Namespace
from importlib.metadata import version

from .. import __version__
from ..engine import devices
from ..engine.cpu.simd import REGISTER
from ..engine.cpu.threads import n_threads


def _gpus() -> list[str]:
    try:
        devices.cuda(0)
    except RuntimeError as error:
        return [f"cuda: not usable. {error}"]
    from ..engine.cuda.runtime import Runtime, count_gpus, versions

    cards = [Runtime(index) for index in range(count_gpus())]
    lines = [
        f"{card.name}: {card.card}, sm_{card.arch}, {card.free_memory() / 1e9:.1f} GB free" for card in cards
    ]
    return [*lines, ", ".join(f"{name} {number}" for name, number in versions().items())]


def run(arguments: Namespace) -> int:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "scikit-learn"))
    print(f"gpuclust {__version__}, Python {platform.python_version()}, {libraries}")
    print(f"cpu: {platform.machine()}, {n_threads()} threads, {32 * REGISTER}-bit vectors")
    print(*_gpus(), sep="\n")
    print(f"auto means {devices.choose('auto').name}")
    return 0
