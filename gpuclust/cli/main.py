"""Arguments, dispatch and exit codes. A command loads only when it runs, so ``--help`` is instant."""

import argparse
import importlib
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from .. import __version__


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuclust", description="Exact, repeatable clustering on GPUs and CPUs."
    )
    parser.add_argument("--version", action="version", version=f"gpuclust {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    fit = commands.add_parser("fit", help="cluster the rows of a file by k-means")
    fit.add_argument("file", type=Path, help=".npy, .npz (X, or the only array) or a .csv of numbers")
    fit.add_argument("-k", type=int, required=True, help="the number of clusters")
    fit.add_argument("-o", "--output", type=Path, help="write a label for each row to this .npy or .csv")
    fit.add_argument("--metric", choices=["euclidean", "cosine"], default="euclidean")
    fit.add_argument("--seed", type=int, default=0, help="the same seed gives the same clusters (default: 0)")
    fit.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a CSV's first line names the columns"
    )

    commands.add_parser("info", help="show the devices and versions")
    check = commands.add_parser("check", help="compare every kernel with a float64 reference")
    for command in (fit, check):
        command.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if a check failed, 2 for a problem with the request and 130 on Ctrl-C."""
    arguments = _parser().parse_args(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"gpuclust: warning: {message}", file=sys.stderr
        )
        try:
            return importlib.import_module(f".{arguments.command}", __package__).run(arguments)
        except (ValueError, OSError, MemoryError, RuntimeError) as error:
            print(f"gpuclust: error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
