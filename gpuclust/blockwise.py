"""Methods that answer row by row, on input that is too large for the device or lies on Dask's workers."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from .engine import devices
from .engine.arrays import check_values, is_on_dask, is_on_gpu, result_dtype, to_host
from .engine.inputs import match_columns
from .engine.rows.sources import ArraySource, ParquetSource, Source
from .engine.rows.streamed import block_rows, gathered, is_better_streamed

_Method = TypeVar("_Method", bound=Callable[..., Any])


def blockwise(method: _Method) -> _Method:
    """Let an estimator's ``method(self, X)`` stream large input, and answer Dask input lazily."""

    @functools.wraps(method)
    def call(self: Any, X: Any) -> Any:
        self._require_fit()
        if is_on_dask(X):
            return _lazily(self, method.__name__, X)
        source: Any = ParquetSource.of(X)
        if not source and isinstance(X, np.ndarray) and not np.ma.isMaskedArray(X):
            source = ArraySource(X) if X.ndim == 2 and X.dtype.kind in "fiub" else None
        if source and self._streams_new_rows:
            device = devices.choose(self.device, None, getattr(self, "device_", None))
            if is_better_streamed(getattr(source, "array", source), result_dtype(source.dtype), device):
                match_columns(self, getattr(source, "columns", X), reset=False)
                return gathered(
                    _answers(_copy_without(self, "feature_names_in_"), method, source, device),
                    source.shape[0],
                )
        elif _is_sliceable(X):
            device, shape = devices.choose(self.device, None, getattr(self, "device_", None)), X.shape
            if is_better_streamed(np.broadcast_to(0.0, shape), np.dtype(np.float64), device):
                size = block_rows(shape[1] + _width_of(self, method), np.dtype(np.float64), device)
                return gathered(_answers_by_slices(self, method, X, size), shape[0])
        return method(self, X)

    return cast(_Method, call)


def _copy_without(model: Any, *names: str) -> Any:
    """Unlike ``copy.copy``, this neither downloads nor computes anything."""
    other = object.__new__(type(model))
    vars(other).update({name: value for name, value in vars(model).items() if name not in names})
    vars(other).setdefault(model._learned, None)
    return other


def _answers(model: Any, method: Callable[..., Any], source: Source, device: Any) -> Iterator[np.ndarray]:
    dtype = result_dtype(source.dtype)
    size = block_rows(source.shape[1] + _width_of(model, method), dtype, device)
    for i, X in enumerate(device.feed(source.blocks(size), dtype)):
        try:
            yield to_host(method(model, X))
        except ValueError as error:
            block = device.block(X)
            check_values(block, block.survey().largest, "X", i * size)
            raise ValueError(f"In the block that starts at row {i * size}: {error}") from None


def _is_sliceable(X: Any) -> bool:
    is_table = hasattr(X, "columns") or isinstance(X, np.ndarray)
    return is_table and len(getattr(X, "shape", ())) == 2 and not is_on_gpu(X)


def _answers_by_slices(model: Any, method: Callable[..., Any], X: Any, size: int) -> Iterator[np.ndarray]:
    """Frames, and arrays that a metric reads on the host, go to the method as they are."""
    for first in range(0, len(X), size):
        try:
            yield method(model, getattr(X, "iloc", X)[first : first + size])
        except ValueError as error:
            raise ValueError(f"In the block that starts at row {first}: {error}") from None


def _lazily(model: Any, name: str, X: Any) -> Any:
    from .engine.rows import cluster

    light, example = _copy_without(model, "labels_"), cluster.example_of(X)
    # An example shows the type of the answers, and meets mistakes before any work.
    like = to_host(getattr(light, name)(example))[:0]
    sent, answer = cluster.constant(light), functools.partial(_answer_chunk, name, like)
    return cluster.lazy_rows(
        [cluster.task(answer, sent, chunk) for chunk in cluster.chunks_of(X)], cluster.lengths_of(X), like
    )


def _width_of(model: Any, method: Callable[..., Any]) -> int:
    is_table = method.__name__ not in ("predict", "score_samples")
    if is_table and hasattr(model, "classes_"):
        return len(model.classes_)
    return (getattr(model, "n_clusters", None) or getattr(model, "n_components", 1) or 1) if is_table else 1


def _answer_chunk(name: str, like: np.ndarray, model: Any, chunk: Any) -> np.ndarray:
    return np.asarray(to_host(getattr(model, name)(chunk))) if len(chunk) else like
