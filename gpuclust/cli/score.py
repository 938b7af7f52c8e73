"""``gpuclust score``: how good are the clusters that a file holds already?"""

from argparse import Namespace

from ..analysis.outcome import column_facts, column_record
from ..analysis.preparation import prepare
from ..analysis.request import with_metric_params
from ..analysis.scoring import agreement, scores_of
from ..metrics.geometry import Geometry
from .console import show, show_json
from .inputs import labels_of, wishes_of


def run(arguments: Namespace) -> int:
    table = arguments.reading.result()
    labels, names = labels_of(table, arguments.labels)
    if not 1 < len(names) < (labels >= 0).sum():
        raise ValueError(
            f"Column {arguments.labels!r} has {len(names):,} different labels. Scores need two or more, and "
            "fewer than the rows."
        )
    prepared = prepare(table, wishes_of(arguments, table))
    own = labels if prepared.rows is None else labels[prepared.rows]
    given = with_metric_params(dict(arguments.param))
    geometry = Geometry.of(prepared.metric, None, (given.pop("metric_params") or {}) | given)
    scores = scores_of(prepared.X, own, geometry, arguments.device, arguments.seed)
    if arguments.truth:
        scores.values.update(agreement(table.text(arguments.truth), labels))
    if arguments.json:
        counts = {
            "n_rows": table.n_rows,
            "notes": table.notes,
            "n_clusters": len(names),
            "silhouette_sample_size": scores.sample_size,
        }
        show_json(counts | column_record(prepared) | {"scores": scores.values})
        return 0
    size = f"{arguments.file.name}, {table.n_rows:,} rows in {len(names):,} clusters"
    show({"Input": "; ".join([size, *table.notes])} | column_facts(prepared))
    print()
    show(scores.sentences())
    return 0
