"""Tables of any library as pandas frames, and what their columns hold."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..engine.arrays import is_on_dask, is_on_gpu, to_host
from ..engine.inputs import refuse_dask

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIMES = {"datetime64", "datetime", "date"}
_DURATIONS = {"timedelta64", "timedelta"}
_LONG = 2**53  # float64 skips integers from here on
_SPARE = 2**11  # it holds every multiple of this among 64-bit integers


def frame_of(X: Any, name: str = "X") -> pd.DataFrame:
    """Return a pandas, polars or cuDF frame, or a 2-D array or list of anything, as a pandas frame."""
    library = type(X).__module__.partition(".")[0]
    refuse_dask(X, name)
    if issparse(X):
        raise TypeError(f"Sparse input is not supported: pass dense data, such as {name}.toarray().")
    if library == "cudf":
        X = X.to_pandas()
    elif library == "polars" and hasattr(X, "get_columns"):
        X = pd.DataFrame({column.name: _from_polars(column) for column in X.get_columns()})
    if not isinstance(X, pd.DataFrame):
        array = np.array(X, object) if isinstance(X, list | tuple) else np.asanyarray(to_host(X))
        if array.ndim != 2 and not array.dtype.names:
            raise ValueError(f"Expected a 2D table, but {name} has shape {array.shape}.")
        X = pd.DataFrame(array)
    if not X.size:
        raise ValueError(
            f"{name} has shape {X.shape}, while a minimum of 1 sample and 1 feature is required."
        )
    if not X.columns.is_unique:
        raise ValueError(f"{name} has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
    return X


def _from_polars(column: Any) -> Any:
    """polars' own conversion needs pyarrow, and makes floats of integers with blanks."""
    is_rounded = (
        column.dtype.is_integer() and column.null_count() and (column.cast(float).abs() >= _LONG).any()
    )
    if is_rounded or type(column.dtype).__name__ in ("Int128", "UInt128"):
        return np.array(column.to_list(), object)
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), ordered=True)
    return column.to_numpy()


def has_text(X: Any) -> bool:
    """Whether a table has a column that is not of numbers or truth values."""
    if (
        getattr(getattr(X, "dtype", None), "kind", "O") in "fiub"
        or issparse(X)
        or is_on_dask(X)
        or np.ndim(X) != 2
    ):
        return False
    return any(contents(column) not in ("numbers", "flags") for _, column in frame_of(X).items())


def has_long_integers(X: Any) -> bool:
    """Whether a host table has integers, such as hashes, that float64 may round to the same number."""
    if is_on_dask(X) or is_on_gpu(X) or issparse(X) or np.ndim(X) != 2:
        return False
    columns = [X] if isinstance(X, np.ndarray) and X.dtype != object else _typed_columns(X)
    return any(
        each.dtype.kind in "iu" and each.size and max(int(each.max()), -int(each.min())) > _LONG
        for each in columns
    )


def _typed_columns(X: Any) -> list[pd.Series]:
    columns = (column.infer_objects() for _, column in frame_of(X).items())
    return [column.dropna() for column in columns if column.dtype.kind in "iu"]


def without_blanks(column: pd.Series) -> pd.Series:
    """Return a column in which empty text is missing too."""
    if column.dtype.kind != "O":
        return column
    if isinstance(column.dtype, pd.ArrowDtype):  # Arrow refuses to look for text among decimals
        column = column.astype(object)
    return column.mask(column.isin([""]))


def contents(column: pd.Series) -> str:
    """Return "numbers", "times", "durations", "flags", "levels" (ordered categories) or "names"."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "levels" if column.dtype.ordered else "names"
    found = pd.api.types.infer_dtype(column.dropna() if column.dtype == object else column)
    for name, kinds in {
        "numbers": _NUMBERS,
        "times": _TIMES,
        "durations": _DURATIONS,
        "flags": {"boolean"},
    }.items():
        if found in kinds:
            return name
    return "names"


def origin_of(column: pd.Series, values: np.ndarray) -> float:
    """Return the least of a column's ``as_numbers`` if those may have lost digits, and else 0."""
    if column.dtype.kind == "f" or not len(values):
        return 0.0
    is_time = contents(_plain(column)) in ("times", "durations")
    return float(values.min()) if is_time or np.abs(values).max() >= _LONG else 0.0


def _plain(column: pd.Series) -> pd.Series:
    return column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column


def _less(integers: np.ndarray, origin: Fraction) -> np.ndarray:
    """Subtract in two parts, each of which float64 holds. In integers the difference could overflow."""
    low, near = integers % np.uint16(_SPARE), float(origin)
    return ((integers - low) - near) + (low - float(origin - Fraction(near)))


def _seconds(durations: pd.Series, origin: float) -> np.ndarray:
    ticks = durations.to_numpy()
    rate = int(np.timedelta64(1, "s").astype(ticks.dtype).astype(np.int64))
    return np.where(np.isnat(ticks), np.nan, _less(ticks.view(np.int64), Fraction(origin) * rate) / rate)


def as_numbers(column: pd.Series, origin: float = 0.0) -> np.ndarray:
    """Return float64 values with NaN for blanks. Times and durations become seconds.

    The ``origin`` is subtracted before they are rounded.
    """
    column = _plain(column)
    kind = contents(column)
    if kind == "times":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    if kind in ("times", "durations"):
        return _seconds(pd.to_timedelta(column), origin)
    values = _floats(column)
    if not origin:
        return values
    present, moved = ~np.isnan(values), values - origin
    if column.dtype.kind in "iu":
        moved[present] = _less(column[present].to_numpy(), Fraction(origin))
    elif column.dtype == object and kind == "numbers" and origin.is_integer():
        moved[present] = [np.asarray(each).item() - int(origin) for each in column[present]]
    return moved


def _floats(column: pd.Series) -> np.ndarray:
    try:
        values = (
            column.to_numpy() if column.dtype == np.float64 else column.to_numpy(np.float64, na_value=np.nan)
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers: {error}.") from None
    for row in np.flatnonzero(np.abs(values) > 1e300)[:1]:
        raise ValueError(
            f"Column {column.name!r} contains {values[row]:g} at row {row}: rescale it, or blank it."
        )
    return values
