"""Dispatch and exit codes. A command loads only when it runs, so ``--help`` is instant."""

import gc
import importlib
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from types import ModuleType

from .arguments import parser


def _loaded(arguments: Namespace) -> ModuleType:
    """Libraries make many lasting objects, over which the collector would spend a tenth of a short run."""
    gc.disable()
    try:
        if hasattr(arguments, "file"):
            from .files import start_reading

            arguments.reading = start_reading(arguments)
        return importlib.import_module(f".{arguments.command}", __package__)
    finally:
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if a check failed, 2 for a problem with the request and 130 on Ctrl-C."""
    arguments = parser().parse_args(argv)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a column's name must not end a run on a narrow console
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"gpuclust: warning: {message}", file=sys.stderr
        )
        try:
            code = _loaded(arguments).run(arguments)
            sys.stdout.flush()
            return code
        except BrokenPipeError:  # the reader, such as head, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (ValueError, OSError, MemoryError, RuntimeError) as error:
            print(f"gpuclust: error: {str(error) or 'out of memory'}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
