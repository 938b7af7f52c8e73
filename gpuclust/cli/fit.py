"""``gpuclust fit``: from a file to clusters, with the reasons for every choice."""

import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..analysis.catalogue import METHODS, method_name
from ..analysis.fitting import Request, fit
from ..analysis.model import TableModel, confidences, spread_out
from ..analysis.outcome import Outcome
from ..analysis.preparation import prepare
from ..analysis.profiles import profiles_of
from ..analysis.scoring import Scores, agreement, scores_of
from ..engine import devices
from ..metrics.space import geometry_of
from ..saving.archive import save
from ..tables.table import Table
from ..tables.write import atomically, check_format, write_table
from .console import progress, show, show_json
from .inputs import wishes_of

_MANY_ROWS = 50_000
_MOST_PRINTED, _MOST_REPORTED = 20, 60  # clusters


def run(arguments: Namespace) -> int:
    request = _request(arguments)
    devices.choose(arguments.device)
    table = arguments.reading.result()
    if arguments.output:
        check_format(arguments.output, table)
    say = progress if table.n_rows > _MANY_ROWS else lambda stage: None
    outcome = _analyse(arguments, table, request, say)
    if arguments.output:
        say(f"writing {arguments.output}")
        names = write_table(arguments.output, table, _added(outcome))
        if names[:1] not in ([], ["cluster"]):
            progress(f"the table has a column 'cluster' already, so the new one is {names[0]!r}")
    if arguments.model:
        save(TableModel(outcome.prepared.features, outcome.fitted.estimator), arguments.model)
    if arguments.report:
        from ..report.page import render

        say(f"writing {arguments.report}")
        with atomically(arguments.report) as file:
            file.write(render(outcome).encode())
    if arguments.json:
        show_json(outcome.record())
    else:
        _print(outcome)
    return 0


def _request(arguments: Namespace) -> Request:
    named = {name: getattr(arguments, name) for name in ("eps", "min_samples", "min_cluster_size")}
    parameters = dict(arguments.param) | {name: value for name, value in named.items() if value is not None}
    arguments.metric = parameters.pop("metric", arguments.metric)
    method = arguments.method and method_name(arguments.method)
    seed, verbose = parameters.get("random_state"), sys.stderr.isatty()
    seed = seed if isinstance(seed, int) else arguments.seed
    return Request(method, arguments.k, parameters, seed, arguments.device, verbose, arguments.force)


def _analyse(arguments: Namespace, table: Table, request: Request, say: Callable[[str], None]) -> Outcome:
    wishes = wishes_of(arguments, table)
    if request.takes_graph:
        wishes = wishes._replace(metric="precomputed")
    request = request.settled(wishes)._replace(verbose=request.verbose and table.n_rows > _MANY_ROWS // 10)
    prepared, method = prepare(table, wishes, request.takes_any_metric), str(request.method)
    title = METHODS[request.linkage if request.linkage in METHODS else method].title
    say(f"clustering {table.n_rows:,} rows by {title}")
    fitted = fit(prepared, request)
    labels = spread_out(fitted.labels, prepared.rows, table.n_rows, -1)
    with ThreadPoolExecutor(1) as pool:
        profiles = pool.submit(profiles_of, prepared.columns, labels, _MOST_REPORTED)
        scores = (
            Scores({"noise": 0.0}, None, labels, None)  # the others need distances
            if request.takes_graph
            else scores_of(
                prepared.X, fitted.labels, geometry_of(fitted.estimator), request.device, request.seed
            )
        )
    truth = table.text(arguments.truth) if arguments.truth else None
    if truth is not None:
        scores.values.update(agreement(truth, labels))
    return Outcome(
        arguments.file.name, table, method, title, prepared, fitted, labels, scores, profiles.result(), truth
    )


def _added(outcome: Outcome) -> dict[str, np.ndarray]:
    model, prepared = outcome.fitted.estimator, outcome.prepared
    found = (
        confidences(model, prepared.X)
        if hasattr(model, "predict_proba")
        else getattr(model, "probabilities_", None)
    )
    if found is None:
        return {"cluster": outcome.labels}
    return {
        "cluster": outcome.labels,
        "confidence": spread_out(found, prepared.rows, len(outcome.labels), np.nan),
    }


def _print(outcome: Outcome) -> None:
    n, largest = len(outcome.labels), sorted(outcome.profiles.clusters, key=lambda profile: -profile.size)
    clusters = {
        f"Cluster {each.label}": f"{each.size:,} rows ({each.size / n:.0%})"
        + ": " * bool(each.traits)
        + ", ".join(each.traits)
        for each in sorted(largest[:_MOST_PRINTED])
    }
    if more := outcome.n_clusters - len(clusters):
        clusters["..."] = f"and {more:,} smaller clusters"
    if noise := outcome.sizes.get(-1):
        clusters["Noise"] = f"{noise:,} rows ({noise / n:.0%}), labelled -1"
    if not outcome.n_clusters:
        clusters["Noise"] += ". Try a larger --eps, or a smaller --min-samples or --min-cluster-size."
    show(outcome.facts())
    print()
    show(clusters)
    print()
    show(
        {
            title: words
            for title, words in outcome.scores.sentences().items()
            if title.startswith(("Sil", "Adj"))
        }
    )
