"""Python values as JSON and a list of arrays, and back. Only the classes named here are ever made.

The names of these classes and of their attributes are part of the file format: changing one needs a new
format version, and a migration.
"""

import datetime
import decimal
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..engine.arrays import to_host

_HOMES = {
    "gpuclust": "KMeans MiniBatchKMeans KMedoids GaussianMixture FuzzyCMeans DBSCAN HDBSCAN OPTICS MeanShift "
    "AgglomerativeClustering SpectralClustering LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis "
    "KNeighborsClassifier",
    "gpuclust.analysis.features": "Features Feature",
    "gpuclust.analysis.model": "TableModel",
    "gpuclust.centroid.minibatch": "Learner",
    "gpuclust.density.stability": "Flat",
    "gpuclust.engine.host": "Condensed Dendrogram",
    "gpuclust.metrics.geometry": "Geometry",
    "gpuclust.metrics.gower": "Coding Gower",
    "gpuclust.metrics.space": "Memory",
    "sklearn.decomposition": "PCA",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing": "MaxAbsScaler MinMaxScaler Normalizer RobustScaler StandardScaler",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}

# Single values that travel as text, and how to read them. A subclass comes before its base.
_SPELLED: dict[type, tuple[str, Callable[[str], Any]]] = {
    float: ("float", float),
    decimal.Decimal: ("decimal", decimal.Decimal),
    datetime.datetime: ("timestamp", pd.Timestamp),
    datetime.date: ("date", datetime.date.fromisoformat),
    datetime.time: ("time", datetime.time.fromisoformat),
    datetime.timedelta: ("duration", pd.Timedelta),
}
_READERS = dict(_SPELLED.values())


def _class_named(name: str) -> Any:
    if name not in _MODULES:
        raise ValueError(f"it holds an unknown kind of object, {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


class Encoder:
    """Anything but a plain value or a list becomes a dict of one tag, or of "class" and "state"."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[int, int] = {}  # by identity: a model may hold one array twice

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if value is None or value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, list | range):
            return [self.encode(each) for each in value]
        for kind, (tag, _) in _SPELLED.items():
            if isinstance(value, kind):
                return {tag: str(value)}
        return self._compound(to_host(value))

    def _compound(self, value: Any) -> dict[str, Any]:
        name = type(value).__name__
        if name in _MODULES and type(value) is _class_named(name):
            state = value._asdict() if hasattr(value, "_asdict") else value.__getstate__()
            fields = {key: self.encode(each) for key, each in state.items() if key != "_sklearn_version"}
            return {"class": name, "state": fields}
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict | pd.Series):
            return {"dict": self.encode([list(pair) for pair in value.items()])}
        if isinstance(value, np.random.RandomState):
            return {"random": self.encode(value.get_state())}
        if sparse.issparse(value):
            graph = sparse.csr_array(value)
            return {"sparse": self.encode([graph.data, graph.indices, graph.indptr, graph.shape])}
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value))
        raise ValueError(
            f"A model file holds data and no code, so it cannot hold {value!r}. Use pickle for that."
        )

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype == object:
            return {"objects": self.encode([list(array.shape), list(array.flat)])}
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._numbers[id(array)]}


class Decoder:
    def __init__(self, read_array: Callable[[int], np.ndarray]) -> None:
        self._read_array, self._arrays = read_array, dict[int, np.ndarray]()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "class" in value:
            return _made(
                _class_named(value["class"]), {key: self.decode(each) for key, each in value["state"].items()}
            )
        ((tag, content),) = value.items()
        if tag == "array" and content not in self._arrays:
            self._arrays[content] = self._read_array(int(content))
        if tag == "array":
            return self._arrays[content]
        return _READERS[tag](content) if tag in _READERS else _BUILDERS[tag](self.decode(content))


def _made(kind: Any, state: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**state)
    # An estimator starts from its defaults, so that a parameter newer than the file has one.
    made = kind() if hasattr(kind, "get_params") and kind.__name__ != "Pipeline" else object.__new__(kind)
    vars(made).update(state)
    return made


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    random = np.random.RandomState()
    random.set_state(state)
    return random


def _graph(parts: list[Any]) -> Any:
    graph = sparse.csr_array(tuple(parts[:3]), parts[3])
    graph.check_format()
    return graph


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "dict": dict,
    "random": _random_state,
    "sparse": _graph,
    "objects": lambda parts: np.fromiter(parts[1], object).reshape(parts[0]),
}
