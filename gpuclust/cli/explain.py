"""``gpuclust explain``: what defines the labels that a file holds?"""

from argparse import Namespace

import numpy as np

from ..analysis.explanation import explained_columns
from ..analysis.outcome import left_out_fact
from ..analysis.preparation import chosen_columns
from .console import show, show_json
from .inputs import label_column, wishes_of


def run(arguments: Namespace) -> int:
    table = arguments.reading.result()
    columns, left_out = chosen_columns(table, wishes_of(arguments, table))
    labels = label_column(table, arguments.labels)
    rows = np.flatnonzero(labels.notna())
    names = labels.cat.categories
    numbered = names.astype(int) if names.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else names
    labelled = (
        {name: column.take(rows, axis=0) for name, column in columns.items()}
        if len(rows) < len(labels)
        else columns
    )
    found = explained_columns(
        labelled, numbered.to_numpy()[labels.cat.codes.to_numpy()[rows]], arguments.method, arguments.seed
    )
    if arguments.json:
        record = {
            name: getattr(found, name)
            for name in ("method", "accuracy", "balanced_accuracy", "f1", "sample_size")
        }
        rules = [rule._asdict() for rule in found.rules]
        show_json(
            record
            | {
                "n_rows": len(rows),
                "notes": table.notes,
                "importances": found.importances.to_dict(),
                "rules": rules,
                "left_out": left_out,
            }
        )
    else:
        show(
            {"Input": "; ".join([f"{arguments.file.name}, {len(rows):,} labelled rows", *table.notes])}
            | left_out_fact(left_out)
            | found.facts()
        )
    return 0
