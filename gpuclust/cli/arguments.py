"""The commands and their options."""

import argparse
import ast
from pathlib import Path
from typing import Any

from .. import __version__
from ..analysis.catalogue import METHODS

_FILE = "CSV or TSV (also compressed), Parquet, xlsx, .npy, .npz or an image"
_OUT = "write the table with its clusters: .csv, .tsv, .parquet, .xlsx, .npy (labels alone) or an image"


def _count(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, or auto, and got {text!r}")
    return text if text == "auto" else int(text)


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {2**32 - 1}, and got {text!r}")
    return int(text)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, and got {text!r}")
    name, words = name.replace("-", "_"), {"true": True, "false": False, "none": None, "inf": float("inf")}
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, words.get(value.lower(), value)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group(
        "reading the file", "All are detected; these settle a doubt."
    ).add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first line names the columns")
    add("--skip", type=int, metavar="N", help="lines above the header")
    add("--subheader", type=int, metavar="N", help="rows under the header that are not data, such as units")
    add("--footer", type=int, metavar="N", help="last rows that are not data, such as totals and footnotes")
    add("--delimiter", metavar="CHAR")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add(
        "--na",
        action="append",
        default=[],
        metavar="TEXT",
        help="another spelling of a blank; may be repeated",
    )
    add("--encoding")
    add("--sheet", help="the sheet of a workbook, or the array of an .npz")


def _add_columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("columns").add_argument
    names: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "A,B"}
    add(
        "--columns",
        **names,
        help="use just these (default: all but identifiers, constants, dates and free text)",
    )
    add("--exclude", **names, help="leave these out")


def _add_space(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("distances and scores").add_argument
    add("--metric", help="euclidean (default), cosine, manhattan, gower, hamming, jaccard, precomputed, ...")
    add(
        "--scale",
        choices=["auto", "standard", "none"],
        default="auto",
        help="auto standardises, and logs long tails",
    )
    add(
        "-p", "--param", type=_setting, action="append", default=[], metavar="NAME=VALUE",
        help="a parameter of the metric or the estimator, as in p=3 or covariance_type=diag; may be repeated",
    )  # fmt: skip
    add("--lat", metavar="COLUMN", help="latitude in degrees; lengths such as eps are then in metres")
    add("--lon", metavar="COLUMN", help="longitude in degrees")
    add("--truth", metavar="COLUMN", help="true classes to compare with; never clustered on")


def _add_fit(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("-m", "--method", metavar="M", help=f"{', '.join(METHODS)} (default: to suit the data)")
    fit.add_argument("-k", type=_count, metavar="K|auto", help="the number of clusters (default: auto)")
    fit.add_argument(
        "--eps", type=float, help="DBSCAN's radius, in standardised units or metres (default: the knee)"
    )
    fit.add_argument("--min-samples", type=int, metavar="N")
    fit.add_argument("--min-cluster-size", type=int, metavar="N")
    fit.add_argument("--force", action="store_true", help="run a fit even if it will take hours")
    fit.add_argument("-o", "--output", type=Path, metavar="OUT", help=_OUT)
    fit.add_argument("--report", type=Path, metavar="HTML", help="write a page that explains the clusters")
    fit.add_argument("--model", type=Path, metavar="FILE", help="save the model, for predict")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="gpuclust", description="Exact, repeatable clustering on GPUs and CPUs."
    )
    top.add_argument("--version", action="version", version=f"gpuclust {__version__}")
    command = top.add_subparsers(dest="command", required=True).add_parser
    fit = command("fit", help="find and describe the clusters of a file's rows")
    predict = command("predict", help="label a file's rows with a saved model")
    score = command("score", help="judge the clusters that a column holds")
    explain = command("explain", help="find the rules behind the labels that a column holds")
    command("info", help="show the devices and versions")
    check = command("check", help="compare every kernel with a float64 reference")

    predict.add_argument("model", type=Path, help="from fit --model, or gpuclust.save")
    for each in (fit, predict, score, explain):
        each.add_argument("file", type=Path, help=_FILE)
    _add_fit(fit)
    predict.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help=_OUT)
    score.add_argument("--labels", metavar="COLUMN", required=True, help="-1 and blanks are noise")
    explain.add_argument("--labels", metavar="COLUMN", required=True, help="rows without one are left out")
    explain.add_argument("-m", "--method", choices=["tree", "forest", "boosting", "logistic"], default="tree")
    for each in (fit, score, explain):
        each.add_argument(
            "--seed", type=_seed, default=0, help="the same seed gives the same result (default: 0)"
        )
        _add_columns(each)
    for each in (fit, score):
        _add_space(each)
    for each in (fit, predict):
        each.add_argument(
            "--scheduler",
            metavar="ADDRESS",
            help="work on this Dask cluster, whose workers read Parquet themselves",
        )
    for each in (fit, predict, score, explain):
        each.add_argument("--json", action="store_true", help="print the result as JSON")
        _add_reading(each)
    for each in (fit, predict, score, check):
        each.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    return top
