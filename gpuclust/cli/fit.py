"""``gpuclust fit``: from a file to clusters, with the reasons for every choice."""

import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..analysis.catalogue import DISTRIBUTED, METHODS, method_name
from ..analysis.fitting import fit
from ..analysis.model import TableModel, confidences, spread_out
from ..analysis.outcome import Outcome
from ..analysis.preparation import Prepared, prepare
from ..analysis.profiles import profiles_of
from ..analysis.request import Request
from ..analysis.scoring import Scores, agreement, scores_of
from ..engine import devices
from ..metrics.space import geometry_of
from ..saving.archive import save
from ..tables.write import atomically
from .console import n_rows, progress, show, show_json
from .files import Input, opened
from .inputs import wishes_of

_MANY_ROWS = 50_000
_MOST_PRINTED, _MOST_REPORTED = 20, 60  # clusters


def run(arguments: Namespace) -> int:
    request = _request(arguments)
    if not arguments.scheduler:
        devices.choose(arguments.device)
    with opened(arguments) as source:
        say = progress if source.n_rows > _MANY_ROWS else lambda stage: None
        outcome = _analyse(arguments, source, request, say)
        model = TableModel(outcome.prepared.features, outcome.fitted.estimator)
        if arguments.output:
            say(f"writing {arguments.output}")
            source.write(arguments.output, _added(outcome, source, model))
        if arguments.model:
            save(model, arguments.model)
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


def _analyse(arguments: Namespace, source: Input, request: Request, say: Callable[[str], None]) -> Outcome:
    table, wishes = source.table, wishes_of(arguments, source.table)
    if request.takes_graph:
        wishes = wishes._replace(metric="precomputed")
    request = request.settled(wishes)._replace(verbose=request.verbose and source.n_rows > _MANY_ROWS // 10)
    prepared, method = prepare(table, wishes, request.takes_any_metric), str(request.method)
    title = METHODS[request.linkage if request.linkage in METHODS else method].title
    say(f"clustering {source.n_rows:,} rows by {title}")
    spread, rows = _on_workers(source, prepared, request) if arguments.scheduler else (None, prepared.rows)
    fitted = fit(prepared, request, spread)
    every = spread_out(fitted.labels, rows, source.n_rows, -1)
    sampled = source.remote.rows if source.remote and source.n_rows > table.n_rows else None
    labels = every if sampled is None else every[sampled]
    with ThreadPoolExecutor(1) as pool:
        profiles = pool.submit(profiles_of, prepared.columns, labels, _MOST_REPORTED)
        own, device = (
            labels if prepared.rows is None else labels[prepared.rows],
            "auto" if arguments.scheduler else request.device,
        )
        if request.takes_graph:  # the other scores need distances
            scores = Scores({"noise": 0.0}, None, labels, None)
        else:
            scores = scores_of(prepared.X, own, geometry_of(fitted.estimator), device, request.seed)
    truth = table.text(arguments.truth) if arguments.truth else None
    if truth is not None:
        scores.values.update(agreement(truth, labels))
    return Outcome(
        arguments.file.name,
        table,
        method,
        title,
        prepared,
        fitted,
        every,
        sampled,
        scores,
        profiles.result(),
        truth,
    )


def _on_workers(source: Input, prepared: Prepared, request: Request) -> tuple[Any, np.ndarray | None]:
    """Return all the rows as a Dask array, and which of the table's they are unless they are all."""
    from ..engine.rows.cluster import spread

    if (
        request.method not in DISTRIBUTED
        or prepared.features.form == "frame"
        or prepared.metric == "precomputed"
    ):
        raise ValueError(
            f"With --scheduler the method is one of {', '.join(DISTRIBUTED)}, and the metric is on numbers."
        )
    if request.method == "dbscan" and "eps" not in request.parameters and source.n_rows > source.table.n_rows:
        raise ValueError("eps cannot be chosen from a sample of the rows: give --eps.")
    return (
        source.remote.encoded(prepared.features, prepared.X)
        if source.remote
        else (spread(prepared.X), prepared.rows)
    )


def _added(outcome: Outcome, source: Input, model: TableModel) -> dict[str, np.ndarray]:
    estimator, prepared, added = model.estimator, outcome.prepared, {"cluster": outcome.every_label}
    if not hasattr(estimator, "predict_proba"):
        found = getattr(estimator, "probabilities_", None)
    elif source.remote:
        return source.remote.labelled(model.label)
    else:
        found = confidences(estimator, prepared.X)
    return (
        added
        if found is None
        else added | {"confidence": spread_out(found, prepared.rows, source.n_rows, np.nan)}
    )


def _print(outcome: Outcome) -> None:
    n, sizes = len(outcome.every_label), outcome.sizes
    largest = sorted(outcome.profiles.clusters, key=lambda profile: -sizes[profile.label])
    clusters = {
        f"Cluster {each.label}": f"{n_rows(sizes[each.label])} ({sizes[each.label] / n:.0%})"
        + ": " * bool(each.traits)
        + ", ".join(each.traits)
        for each in sorted(largest[:_MOST_PRINTED])
    }
    if more := outcome.n_clusters - len(clusters):
        clusters["..."] = f"and {more:,} smaller clusters"
    if noise := sizes.get(-1):
        clusters["Noise"] = f"{n_rows(noise)} ({noise / n:.0%}), labelled -1"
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
