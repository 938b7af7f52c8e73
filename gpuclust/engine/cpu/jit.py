"""How CPU loops are compiled: without the GIL, without allocation, and cached on disk.

Loops take their outputs and scratch space as arguments. That lets us turn reference counting off,
whose atomic updates would otherwise make threads fight over every array that they pass along.
"""

import contextlib
import gc
import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.rglob("*.py"))))
_jit: Any = numba.njit  # its type stubs lack the options that we use


class _FolderCache(FunctionCache):
    """Numba watches only a function's own file, and would run stale copies of what it calls.

    It also writes the index before the code, without a lock, so workers that compile at once can pair an
    entry with code for other types or from older sources. Each file of code therefore says what it is for.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _SOURCES.digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole library of functions, which loaded loops do not need."""
        key = self._index_key(signature, context.codegen())
        try:
            purpose, code = self._cache_file.load(key)
        except Exception:  # absent, unreadable or cut short
            return None
        return self._impl.rebuild(context, code) if purpose == (_SOURCES.digest(), key) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        key = self._index_key(signature, compiled.codegen)
        entry = (_SOURCES.digest(), key), self._impl.reduce(compiled)
        with contextlib.suppress(OSError):  # a full disk only costs the next process some time
            self._impl.locator.ensure_cache_path()
            try:
                self._cache_file.save(key, entry)
            except Exception:  # the index is damaged, or names types that an upgrade has removed
                self.flush()
                self._cache_file.save(key, entry)


def _without_collection(compile_: Callable[..., Any]) -> Callable[..., Any]:
    """Compiling makes many objects, and the collector's passes over them cost a fifth of its time."""

    def run(signature: Any) -> Any:
        with global_compiler_lock:
            collecting = gc.isenabled()
            gc.disable()
            try:
                return compile_(signature)
            finally:
                if collecting:
                    gc.enable()

    return run


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls."""
    dispatcher = _jit(**_OPTIONS)(function)
    dispatcher.compile = _without_collection(dispatcher.compile)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _FolderCache(function)
    return dispatcher


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _jit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function into its callers, so that vectors stay in registers."""
    return _jit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def by_type(versions: dict[Any, Callable[..., Any]]) -> Any:
    """Return a function that compiles to the version for its first argument: a named tuple's
    class, or None.
    """

    def dispatch(*args: Any) -> Any:
        raise TypeError("only compiled code can call this")

    def choose(*args: Any) -> Any:
        return versions[getattr(args[0], "instance_class", None)]

    choose.__signature__ = inspect.signature(next(iter(versions.values())))  # type: ignore[attr-defined]
    options: Any = {"forceinline": True, **_OPTIONS}
    overload(dispatch, jit_options=options, strict=False)(choose)
    return dispatch


# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
