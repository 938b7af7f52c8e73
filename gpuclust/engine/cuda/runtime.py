"""One card: its properties, its memory, and the kernels loaded on it."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import DTypeLike

from gpuclust.engine.contract import Array
from gpuclust.engine.cuda import compiler
from gpuclust.engine.cuda.compiler import Variant
from gpuclust.engine.cuda.launcher import OLDEST_ARCH, Kernel, Launcher, Shape

_INSTALL = (
    "pip install 'gpuclust[cuda13]', or 'gpuclust[cuda12]' if nvidia-smi shows CUDA 12, "
    "installs all but the driver."
)

# cp.asarray does not wait for the card, but stages the whole array in pinned host memory and keeps that.
_LARGEST_STAGED_BYTES = 16 << 20


def count_cards() -> int:
    """Return how many cards the driver shows, however old; 0 without a working driver."""
    try:
        return cp.cuda.runtime.getDeviceCount()
    except RuntimeError:
        return 0


def count_gpus() -> int:
    """Return how many of the cards are new enough for our kernels."""
    return sum(_arch(cp.cuda.runtime.getDeviceProperties(i)) >= OLDEST_ARCH for i in range(count_cards()))


def versions() -> dict[str, str]:
    """Return the versions of CuPy, of the CUDA that the driver supports, and of NVRTC."""
    found = {"cupy": cp.__version__, "driver": "not found", "nvrtc": "not found"}
    with contextlib.suppress(RuntimeError):
        if driver := cp.cuda.runtime.driverGetVersion():
            found["driver"] = f"{driver // 1000}.{driver % 1000 // 10}"
    with contextlib.suppress(RuntimeError, OSError, ImportError):
        found["nvrtc"] = ".".join(map(str, cp.cuda.nvrtc.getVersion()))
    return found


@contextlib.contextmanager
def on_card(index: int) -> Iterator[None]:
    """Make a card this thread's current one, as CuPy's own array methods need."""
    previous = cp.cuda.runtime.getDevice()
    if previous == index:
        yield
        return
    cp.cuda.runtime.setDevice(index)
    try:
        yield
    finally:
        cp.cuda.runtime.setDevice(previous)


class Runtime:
    """Works on its own card whichever is current, on that card's current stream, from any thread."""

    def __init__(self, index: int) -> None:
        properties = _find_card(index)
        self.index = index
        self.name = f"cuda:{index}"
        self.card: str = properties["name"].decode()
        self.arch = _arch(properties)
        self.n_multiprocessors: int = properties["multiProcessorCount"]
        self.max_shared: int = properties["sharedMemPerBlockOptin"]
        self._launchers: dict[tuple[Kernel, Variant], Launcher] = {}
        self._compiling = threading.Lock()
        self._check_usable()

    def _check_usable(self) -> None:
        if self.arch < OLDEST_ARCH:
            raise RuntimeError(
                f"{self.name} ({self.card}) is sm_{self.arch}, and gpuclust needs sm_{OLDEST_ARCH} (Turing) "
                "or newer. Use device='cpu'."
            )
        try:
            with on_card(self.index):
                compiler.check_toolkit()
        except Exception as error:  # CuPy's errors for a missing library or header share no narrower base
            raise RuntimeError(
                f"Kernels cannot be compiled and loaded for {self.name} ({self.card}): {error}\n"
                f"That takes NVRTC, the CUDA headers and a driver as new as they are. {_INSTALL}"
            ) from error

    def upload(self, array: np.ndarray) -> Array:
        """Return a C-contiguous copy on the card."""
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        with on_card(self.index):
            if array.nbytes <= _LARGEST_STAGED_BYTES:
                return cp.asarray(array)
            uploaded = cp.empty(array.shape, array.dtype)
            uploaded.set(array)
            return uploaded

    def download(self, array: Array) -> np.ndarray:
        """Wait for the stream, and return a copy on the host."""
        with on_card(self.index):
            return array.get()

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        with on_card(self.index):
            return cp.empty(shape, dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike) -> Array:
        with on_card(self.index):
            return cp.zeros(shape, dtype)

    def synchronize(self) -> None:
        with on_card(self.index):
            cp.cuda.get_current_stream().synchronize()

    def free_memory(self) -> int:
        """Return the bytes that can still be allocated, counting those that CuPy's pool holds unused."""
        with on_card(self.index):
            return cp.cuda.runtime.memGetInfo()[0] + cp.get_default_memory_pool().free_bytes()

    def launch(
        self, kernel: Kernel, variant: Variant, grid: Shape, block: Shape, *args: Any, shared: int = 0
    ) -> None:
        """Check the arguments and queue the kernel, compiling it on first use. Does not wait.

        Scalars become exactly their parameter's type, and None is a null pointer. ``shared`` is the bytes
        of dynamic shared memory. An empty grid runs nothing.
        """
        launcher = self._launchers.get((kernel, variant)) or self._load(kernel, variant)
        if cp.cuda.runtime.getDevice() == self.index:  # spares most launches the context manager
            launcher(grid, block, args, shared)
        else:
            with on_card(self.index):
                launcher(grid, block, args, shared)

    def _load(self, kernel: Kernel, variant: Variant) -> Launcher:
        with self._compiling, on_card(self.index):
            if (kernel, variant) not in self._launchers:
                launcher = Launcher(kernel, variant, self.index, self.arch, self.max_shared)
                self._launchers[kernel, variant] = launcher
            return self._launchers[kernel, variant]


def _find_card(index: int) -> dict[str, Any]:
    try:
        n_cards = cp.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"No NVIDIA GPU with a working driver was found ({error}). Install or update the driver, "
            f"or use device='cpu'. {_INSTALL}"
        ) from error
    if not 0 <= index < n_cards:
        raise RuntimeError(f"There is no cuda:{index}: the driver shows {n_cards} card(s), numbered from 0.")
    return cp.cuda.runtime.getDeviceProperties(index)


def _arch(properties: dict[str, Any]) -> int:
    return 10 * properties["major"] + properties["minor"]
