"""``gpuclust fit``: from a file of numbers to a label for each row."""

import sys
from argparse import Namespace

import numpy as np

from ..centroid.kmeans import KMeans
from ..tables.read import read_rows
from ..tables.write import check_destination, write_labels


def run(arguments: Namespace) -> int:
    if arguments.output:
        check_destination(arguments.output, arguments.file)
    X = read_rows(arguments.file, arguments.header)
    model = KMeans(
        arguments.k,
        metric=arguments.metric,
        random_state=arguments.seed,
        device=arguments.device,
        verbose=sys.stderr.isatty(),
    ).fit(X)
    if arguments.output:
        write_labels(arguments.output, model.labels_)
    sizes = np.bincount(model.labels_, minlength=arguments.k)
    print(f"{len(X):,} rows x {X.shape[1]:,} columns, k-means on {model.device_}, {model.n_iter_} iterations")
    print(
        f"{arguments.k:,} clusters of {sizes.min():,} to {sizes.max():,} rows, inertia {model.inertia_:.8g}"
    )
    return 0
