"""``gpuclust predict``: a saved model's clusters for another file's rows."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.model import TableModel
from ..analysis.source import check_names
from ..engine import devices
from ..metrics.columns import as_numbers
from ..saving.archive import load
from ..tables.table import Table
from ..tables.write import check_format, write_table
from .console import show, show_json


def run(arguments: Namespace) -> int:
    model, device = load(arguments.model), devices.choose(arguments.device).name
    table = arguments.reading.result()
    check_format(arguments.output, table)
    last = (
        model.estimator if isinstance(model, TableModel) else model[-1] if hasattr(model, "steps") else model
    )
    last.set_params(device=device)
    added = (
        model.label(table)
        if isinstance(model, TableModel)
        else {"cluster": model.predict(_as_saved(model, table))}
    )
    write_table(arguments.output, table, added)
    sizes = {
        str(label): int(size)
        for label, size in zip(*np.unique(added["cluster"], return_counts=True), strict=True)
    }
    if arguments.json:
        show_json({"n_rows": table.n_rows, "sizes": sizes})
    else:
        show(
            {
                "Noise" if label == "-1" else f"Cluster {label}": f"{size:,} rows"
                for label, size in sizes.items()
            }
        )
    return 0


def _as_saved(model: Any, table: Table) -> Any:
    """A model from Python takes the columns that it was fitted on as they are or, without names, all."""
    if hasattr(model, "feature_names_in_"):
        check_names(table, model.feature_names_in_.tolist(), "the model uses")
        return pd.DataFrame({name: table.column(name) for name in model.feature_names_in_})
    columns = [table.column(name) for name in table.names]
    return np.column_stack([each if isinstance(each, np.ndarray) else as_numbers(each) for each in columns])
