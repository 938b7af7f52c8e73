"""``gpuclust predict``: a saved model's clusters for another file's rows."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.model import TableModel
from ..analysis.source import check_names
from ..engine import devices
from ..metrics.columns import as_numbers
from ..saving.archive import load
from ..tables.table import Table
from .console import n_rows, show, show_json
from .files import opened


def run(arguments: Namespace) -> int:
    model = load(arguments.model)
    last = (
        model.estimator if isinstance(model, TableModel) else model[-1] if hasattr(model, "steps") else model
    )
    last.set_params(device=arguments.device if arguments.scheduler else devices.choose(arguments.device).name)
    label = partial(_labelled, model)
    with opened(arguments) as source:
        added = source.remote.labelled(label) if source.remote else label(source.table)
        source.write(arguments.output, added)
    sizes = {
        str(label): int(size)
        for label, size in zip(*np.unique(added["cluster"], return_counts=True), strict=True)
    }
    if arguments.json:
        show_json({"n_rows": source.n_rows, "notes": source.table.notes, "sizes": sizes})
    else:
        names = {label: "Noise" if label == "-1" else f"Cluster {label}" for label in sizes}
        show(
            {"Input": "; ".join([f"{arguments.file.name}, {n_rows(source.n_rows)}", *source.table.notes])}
            | {names[label]: n_rows(size) for label, size in sizes.items()}
        )
    return 0


def _labelled(model: Any, table: Table) -> dict[str, np.ndarray]:
    return (
        model.label(table)
        if isinstance(model, TableModel)
        else {"cluster": model.predict(_as_saved(model, table))}
    )


def _as_saved(model: Any, table: Table) -> Any:
    """A model from Python takes the columns that it was fitted on as they are or, without names, all."""
    if hasattr(model, "feature_names_in_"):
        check_names(table, model.feature_names_in_.tolist(), "the model uses")
        return pd.DataFrame({name: table.column(name) for name in model.feature_names_in_})
    columns = [table.column(name) for name in table.names]
    return np.column_stack([each if isinstance(each, np.ndarray) else as_numbers(each) for each in columns])
