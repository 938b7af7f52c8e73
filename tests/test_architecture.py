"""Imports point one way, and importing the package costs nothing."""

import ast
import importlib.util

import pytest

from tests.processes import ROOT, output_of

LAYERS = [
    {"cli", "__main__"},
    {"report", "saving"},
    {"analysis"},
    {"tables", "plot"},
    {"selection", "functions"},
    {"centroid", "mixture", "density", "hierarchy", "spectral", "classify", "metrics"},
    {"estimator", "blockwise", "parameters", "progress"},
    {"engine"},
]
FILES = [path for path in sorted((ROOT / "gpuclust").rglob("*.py")) if path != ROOT / "gpuclust/__init__.py"]


def layer(name):
    return next(depth for depth, names in enumerate(LAYERS) if name in names)


def imports_of(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT / "gpuclust")))
def test_imports_point_one_way(path):
    own = path.relative_to(ROOT / "gpuclust").with_suffix("").parts
    for name in imports_of(path):
        parts = name.split(".")
        if parts[0] in ("cupy", "cupyx"):
            assert own[:2] == ("engine", "cuda")
        if parts[0] in ("dask", "distributed"):
            assert own == ("engine", "rows", "cluster")
        if parts[0] in ("numba", "llvmlite"):
            assert own[:2] == ("engine", "cpu")
        assert not name.startswith(
            ("sklearn.cluster", "sklearn.mixture", "sklearn.neighbors", "sklearn.discriminant")
        )
        if parts[0] == "gpuclust" and len(parts) > 2:
            assert layer(parts[1]) >= layer(own[0]), name
            assert own[0] in ("engine", "cli") or parts[2] not in ("cpu", "cuda"), name


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, gpuclust; print({'cupy', 'dask', 'matplotlib', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert output_of(code) == "set()"
